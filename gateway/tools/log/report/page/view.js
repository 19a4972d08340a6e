// A view is the filters in the URL: { option of `log show`: [values] }, and perhaps a finding.
// This file chooses a view's rows, exactly as read/filter.h would, and adds them up.

const isTime = (value) =>
  /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/.test(value) &&
  Date.parse(value) >= 0 &&
  iso(Date.parse(value)) === value;
const isText = (value) => value !== "" && !value.includes("\0");
const isAtOrBelow = (name, domain) => ("." + name).endsWith("." + domain);
// "=" stands for the destination alone.
const hostsOf = (shape) =>
  (shape.hosts === "=" ? shape.destination + ":" : shape.hosts)
    .replace(/[A-Z]/g, (c) => c.toLowerCase())
    .split(/\.?:/);

// `takes` is whether the command would accept a value. `test` is for what a shape decides.
const OPTIONS = {
  finding: { takes: (value) => findingsByKey.has(value), single: true },
  task: { takes: isText },
  label: { takes: (value) => isText(value) && value[0] !== "=" },
  destination: { takes: isText, test: (shape, value) => shape.destination === value },
  host: {
    takes: (value) => /^([a-z0-9_-]{1,63}\.)*(?!\d+$)[a-z0-9_-]{1,63}$/.test(value),
    test: (shape, value) => hostsOf(shape).some((name) => isAtOrBelow(name, value)),
  },
  address: {
    takes: (value) => /^[0-9a-f.:]+$/.test(value),
    ofFlow: true,
    test: (shape, value) => (" " + shape.addresses).includes(` ${value} `),
  },
  process: {
    takes: isText,
    ofFlow: true,
    test: (shape, value) =>
      [value, value + " (deleted)"].includes(
        value.includes("/") ? shape.exe : shape.exe.slice(shape.exe.lastIndexOf("/") + 1),
      ),
  },
  event: {
    takes: (value) => data.events.includes(value),
    test: (shape, value) => shape.event === value || shape.attempted === value,
  },
  verdict: {
    takes: (value) => ["allow", "deny", "ask"].includes(value),
    test: (shape, value) => shape.verdict === value,
  },
  reason: {
    takes: (value) => Object.hasOwn(data.meanings, value),
    test: (shape, value) => shape.reason === value,
  },
  since: { takes: isTime, single: true },
  until: { takes: isTime, single: true },
};

let view = {},
  ignored = []; // what the URL holds, and the parts of it that are no filter
let chosen; // the sums of the view: see choose()

function readView() {
  [view, ignored] = [{}, []];
  for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
    if (Object.hasOwn(OPTIONS, name) && OPTIONS[name].takes(value)) view = viewWith(name, value);
    else ignored.push(`${name}=${value}`);
  }
}

const viewWith = (name, value) => ({
  ...view,
  [name]: OPTIONS[name].single ? [value] : [...new Set([...(view[name] ?? []), value])],
});
const viewWithout = (name, value) => ({
  ...view,
  [name]: view[name].filter((other) => other !== value),
});
const pairsOf = (filters) =>
  Object.keys(OPTIONS).flatMap((name) => (filters[name] ?? []).map((value) => [name, value]));
const addressOf = (filters) => "#" + new URLSearchParams(pairsOf(filters));
const viewedFinding = () => findingsByKey.get(view.finding?.[0]);
const periodOf = (filters) => [
  filters.since ? Date.parse(filters.since[0]) : -Infinity,
  filters.until ? Date.parse(filters.until[0]) : Infinity,
];

function shapeTest(filters) {
  const tests = Object.entries(filters).filter(([name]) => OPTIONS[name].test);
  if (!tests.length) return () => true;
  return (shape) =>
    tests.every(([name, values]) => values.some((value) => OPTIONS[name].test(shape, value)));
}

function hasLabel(labels, wanted) {
  const [key] = wanted.split("=", 1);
  return (
    Object.hasOwn(labels, key) &&
    typeof labels[key] === "string" &&
    (wanted === key || wanted === `${key}=${labels[key]}`)
  );
}

function namedTasks() {
  const names = new Set(view.task),
    among = viewedFinding()?.tasks ?? tasks;
  if (!names.size && !view.finding) return tasks;
  return names.size
    ? among.filter((task) => names.has(task.id) || names.has(task.name))
    : [...new Set(among)];
}

// All have the same members, which keeps the loops over millions of rows fast.
const newSums = (shape = null, key = "", task = null, first = 0) => ({
  records: 0,
  attempts: 0,
  allowed: 0,
  denied: 0,
  sent: 0,
  received: 0,
  shape,
  key,
  task,
  first,
});

function addRow(sums, shape, row) {
  const attempts = rows.attempts[row];
  sums.records += shape.listed * (rows.folded[row] + 1);
  sums.attempts += attempts;
  sums.allowed += shape.allowed * attempts;
  sums.denied += shape.denied * attempts;
  sums.sent += rows.sent[row];
  sums.received += rows.received[row];
}

// Sums for the whole view, and for each task, shape and destination that has a row in it.
function choose() {
  const tests = [shapeTest(view), shapeTest(viewedFinding()?.filter ?? {})];
  const fits = shapes.map((shape) => tests[0](shape) && tests[1](shape));
  const labelled = tables.labels.map(
    (labels) => !view.label || view.label.every((wanted) => hasLabel(labels, wanted)),
  );
  const [since, until] = periodOf(view),
    named = namedTasks();
  const marks = new Uint8Array(rows.length),
    byTask = [],
    byShape = shapes.map(() => null);
  const users = new Uint32Array(destinations.length),
    lastUser = users.slice();
  let first = Infinity,
    last = -Infinity,
    folded = 0,
    bare = 0;
  for (const task of named) {
    let own = null;
    for (let row = task.from; row < task.to; row++) {
      const index = rows.shape[row],
        time = rows.time[row],
        shape = shapes[index];
      if (
        !fits[index] ||
        !labelled[rows.labels[row]] ||
        time > until ||
        time + rows.span[row] < since
      )
        continue;
      marks[row] = 1;
      addRow((own ??= newSums(null, "", task, time)), shape, row);
      addRow((byShape[index] ??= newSums(shape)), shape, row);
      if (lastUser[shape.place] !== task.index + 1) users[shape.place]++;
      lastUser[shape.place] = task.index + 1;
      if (time < first) first = time;
      if (time > last) last = time;
      folded += rows.folded[row];
      if (tables.details[rows.detail[row]] === null) bare++;
    }
    if (own) byTask.push(own);
  }
  chosen = {
    marks,
    named,
    first,
    last,
    folded,
    bare,
    users,
    tasks: byTask,
    shapes: byShape.filter(Boolean),
  };
  chosen.total = sumBy(() => "all")[0] ?? newSums();
}

// Adds up the chosen shapes by a key, but for those whose key is empty.
function sumBy(keyOf) {
  const all = new Map();
  for (const part of chosen.shapes) {
    const key = keyOf(part.shape);
    if (!key) continue;
    let sums = all.get(key);
    if (!sums) all.set(key, (sums = newSums(part.shape, key)));
    sums.records += part.records;
    sums.attempts += part.attempts;
    sums.allowed += part.allowed;
    sums.denied += part.denied;
    sums.sent += part.sent;
    sums.received += part.received;
  }
  return [...all.values()];
}

function eachChosenRow(visit) {
  for (const { task } of chosen.tasks)
    for (let row = task.from; row < task.to; row++) if (chosen.marks[row]) visit(row);
}

const isTampering = (finding) => ["tampering", "missing_end"].includes(finding.kind);

// The findings that have a record in the view, as { finding, tasks that have one }. An edit may be
// what keeps a task out of a view, so only a choice of tasks leaves tampering out.
function findingsInView(list) {
  if (!pairsOf(view).length) return list.map((finding) => ({ finding, tasks: finding.tasks }));
  const named = new Set(chosen.named);
  return list
    .map((finding) => {
      const test = shapeTest(finding.filter);
      return {
        finding,
        tasks: finding.tasks.filter((task) => {
          if (isTampering(finding)) return named.has(task);
          for (let row = task.from; row < task.to; row++)
            if (chosen.marks[row] && test(shapes[rows.shape[row]])) return true;
          return false;
        }),
      };
    })
    .filter((item) => item.tasks.length || !item.finding.tasks.length);
}
