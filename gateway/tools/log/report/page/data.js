// Reads the page's three blocks: the summary, and the tables and rows that row_index.c has written.

let data, tables; // as in the blocks, but for what readTables() adds
let tasks, shapes, destinations;
const rows = {}; // an array for each column. A task's rows are task.from up to task.to.

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text),
    bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

// Text as it stands, or a promise of the bytes of a block that is deflated.
function takeBlock(id) {
  const text = byId(id).textContent;
  byId(id).textContent = "";
  if (text[0] !== "~") return text;
  const stream = new DecompressionStream("deflate"),
    writer = stream.writable.getWriter();
  writer.write(fromBase64(text.slice(1)));
  writer.close();
  return new Response(stream.readable).arrayBuffer();
}

function readTables() {
  const numbers = new Map();
  let next = 0;
  tasks = tables.tasks.map((it, index) => ({
    index,
    name: it[0],
    id: it[1],
    state: it[2],
    from: next,
    to: (next += it[3]),
    groups: it[4],
    rank: Infinity,
    findings: 0,
  }));
  shapes = tables.shapes.map((it) => {
    let place = numbers.get(it[5]);
    if (place === undefined) numbers.set(it[5], (place = numbers.size));
    return {
      event: it[0],
      attempted: it[1],
      verdict: it[2],
      shown: it[3],
      reason: it[4],
      destination: it[5],
      port: it[6],
      hosts: it[7],
      addresses: it[8],
      exe: it[9],
      status: it[10],
      allowed: it[11],
      denied: it[12],
      listed: it[13],
      place,
    };
  });
  tables.tasks = tables.shapes = null;
  destinations = [...numbers.keys()];
  tables.labels = [{}, ...tables.labels.map((labels) => labels ?? {})];
  rows.length = next;
}

// The columns are those of `enum column`.
function readRows(bytes) {
  for (const name of ["task", "shape", "detail", "labels", "pid", "folded"])
    rows[name] = new Uint32Array(rows.length);
  for (const name of ["time", "span", "attempts", "sent", "received", "duration"])
    rows[name] = new Float64Array(rows.length);
  let at = 0;
  function take() {
    let value = 0,
      scale = 1,
      byte;
    do {
      byte = bytes[at++];
      value += (byte & 127) * scale;
      scale *= 128;
    } while (byte & 128);
    return value;
  }
  for (const task of tasks) {
    for (let row = task.from, time = 0, labels = 0; row < task.to; row++) {
      const mask = take();
      if (mask & 1) rows.shape[row] = take();
      if (mask & 2) rows.detail[row] = take();
      if (mask & 4) time += take();
      if (mask & 8) rows.sent[row] = take();
      if (mask & 16) rows.received[row] = take();
      if (mask & 32) rows.duration[row] = take();
      if (mask & 64) rows.pid[row] = take();
      if (mask & 128) time -= take();
      if (mask & 256) rows.span[row] = take();
      rows.attempts[row] = mask & 512 ? take() + 1 : 1;
      if (mask & 1024) labels = take();
      if (mask & 2048) rows.folded[row] = take();
      rows.task[row] = task.index;
      rows.time[row] = time;
      rows.labels[row] = labels;
    }
  }
}

// Gives each finding a key of its own for the URL, and each task the rank of its first.
const findingsByKey = new Map();
function readFindings() {
  for (const list of ["findings", "accepted", "routine"]) {
    data[list].forEach((finding, rank) => {
      finding.key = findingsByKey.has(finding.id) ? `${finding.id}-${list}-${rank}` : finding.id;
      finding.tasks = (finding.members ?? []).map((index) => tasks[index]);
      findingsByKey.set(finding.key, finding);
      if (list !== "findings") return;
      finding.rank = rank + 1;
      for (const task of finding.tasks) {
        task.rank = Math.min(task.rank, finding.rank);
        task.findings++;
      }
    });
  }
}

// Calls `then` at once unless a block is deflated.
function load(then) {
  const parse = (block) =>
    JSON.parse(typeof block === "string" ? block : new TextDecoder().decode(block));
  function read([summary, lists, packed]) {
    [data, tables] = [parse(summary), parse(lists)];
    readTables();
    readRows(typeof packed === "string" ? fromBase64(packed) : new Uint8Array(packed));
    readFindings();
    then();
  }
  const blocks = ["data", "tables", "rows"].map(takeBlock);
  if (blocks.every((block) => typeof block === "string")) read(blocks);
  else Promise.all(blocks).then(read);
}

const labelPairs = (labels) =>
  Object.entries(labels)
    .filter(([, value]) => typeof value === "string")
    .map((pair) => pair.join("="));
const labelsOf = (task) => (task.to > task.from ? tables.labels[rows.labels[task.to - 1]] : {});
