// One task's story: what it did, in order, and how many of its peers did each thing.

const PHRASES = {
  start: "Started",
  end: "Ended",
  policy: "Got a new policy",
  exec: "Ran a command",
  exec_end: "The command ended",
  question: "Asked to reach",
  approval: "Got an answer for",
  inbound: "Had a client from",
  response: "Was refused by",
  gap: "Attempts only counted",
  secret: "A secret's source changed",
};

// The records of one allowed visit are one deed: its look-up, its flow and its requests.
function deedOf(shape) {
  if (shape.denied) return `deny ${shape.reason} ${shape.destination}`;
  const visit = shape.verdict === "allow" && shape.event !== "inbound";
  return visit
    ? `allow ${shape.destination}`
    : `${shape.event} ${shape.status} ${shape.destination}`;
}

// A step is a run of one deed. A flow's bytes go to the last step that reached its destination.
function stepsOf(task) {
  const steps = [],
    latest = new Map();
  for (let row = task.from; row < task.to; row++) {
    const shape = shapes[rows.shape[row]],
      deed = deedOf(shape);
    if (!chosen.marks[row] || shape.event === "checkpoint") continue;
    const goesOn = shape.event === "close" || (steps.at(-1)?.deed === deed && shape.verdict);
    let step = goesOn && latest.get(deed);
    if (!step)
      steps.push(
        (step = { ...newSums(shape), deed, row, programs: new Set(), flows: 0, others: 0 }),
      );
    latest.set(deed, step);
    addRow(step, shape, row);
    step.flows += ["connect", "http", "close"].includes(shape.event);
    if (shape.exe) step.programs.add(shape.exe);
  }
  return steps;
}

// A run of look-ups in one domain that no peer made, as of a DNS tunnel, reads as one step.
function joinLookUps(steps, theirs) {
  const runOf = ({ shape, flows, deed }) =>
    shape.event === "dns" &&
    !flows &&
    !theirs.has(deed) &&
    `${shape.verdict} ${shape.reason} ${shape.destination.split(".").slice(-2)}`;
  let first;
  return steps.filter((step) => {
    if (!first || !runOf(step) || runOf(step) !== runOf(first)) return (first = step);
    first.others++;
    first.attempts += step.attempts;
    return false;
  });
}

// For each deed, the bytes that each of the tasks that did it sent in all.
function deedsOf(group) {
  const deeds = new Map(),
    known = [];
  for (const task of group) {
    for (let row = task.from; row < task.to; row++) {
      const index = rows.shape[row];
      if (!known[index]) {
        const deed = deedOf(shapes[index]);
        if (!deeds.has(deed)) deeds.set(deed, { shape: shapes[index], sent: [], last: null });
        known[index] = deeds.get(deed);
      }
      const entry = known[index];
      if (entry.last !== task) entry.sent.push(0);
      entry.last = task;
      entry.sent[entry.sent.length - 1] += rows.sent[row];
    }
  }
  return deeds;
}

function peersOf(task) {
  const [group] = task.groups,
    name = tables.groups[group];
  const others = tasks.filter((other) => other !== task && other.to > other.from);
  const alike = name ? others.filter((other) => other.groups.includes(group)) : [];
  return alike.length ? [alike, `with ${name}`] : [others, "in this report"];
}

function stepText({ shape, row, programs, attempts, flows, others }) {
  const verb = shape.denied
    ? make("span.deny", "Was denied")
    : Object.hasOwn(PHRASES, shape.event)
      ? PHRASES[shape.event]
      : shape.verdict !== "allow"
        ? shape.event
        : flows
          ? "Reached"
          : "Looked up";
  const notes = [
    shape.reason,
    shape.status,
    shape.shown === "audit" ? "only by audit mode" : "",
    shape.verdict === "deny" && attempts > 1 ? `${number(attempts)} times` : "",
    shape.verdict === "allow" ? "" : tables.details[rows.detail[row]],
    ...[...programs].map((exe) => filterLink("process", exe)),
  ];
  return [
    verb,
    " ",
    filterLink("destination", shape.destination),
    others ? ` and ${count(others, "more name")} in its domain` : "",
    make("small", joined(notes.filter(Boolean), " \u00b7 ")),
  ];
}

function drawStory() {
  const task = chosen.tasks.length === 1 && chosen.tasks[0].task;
  byId("story-section").hidden = !task;
  if (!task) return put("story");
  const [peers, kinship] = peersOf(task),
    theirs = deedsOf(peers),
    own = deedsOf([task]);
  const median = (entry) =>
    (entry.median ??= Float64Array.from(entry.sent).sort()[entry.sent.length >> 1]);
  const compared = (step) => peers.length && step.shape.destination;
  const isRare = (step) => (theirs.get(step.deed)?.sent.length ?? 0) * 20 < peers.length;
  const isLarge = (step) =>
    own.get(step.deed).sent[0] > Math.max(1e5, 10 * median(theirs.get(step.deed)));
  const standsOut = (step) => compared(step) && (isRare(step) || isLarge(step));
  function beside(step) {
    const entry = theirs.get(step.deed);
    if (!compared(step)) return "";
    if (!entry) return make("b", "No peer did");
    return [
      make(
        standsOut(step) ? "b" : "span",
        `${number(entry.sent.length)} of ${number(peers.length)} did`,
      ),
      step.sent
        ? make(
            "small",
            `median ${size(median(entry))} in all; this task ${size(own.get(step.deed).sent[0])}`,
          )
        : "",
    ];
  }
  const missed = [...theirs].filter(
    ([deed, entry]) =>
      !own.has(deed) &&
      entry.shape.destination &&
      entry.shape.verdict === "allow" &&
      entry.sent.length * 2 > peers.length,
  );
  const steps = joinLookUps(stepsOf(task), theirs),
    unusual = steps.filter(standsOut).length;
  put("story-title", "The story of ", task.name);
  put(
    "story",
    make(
      "p.note",
      joined(
        [
          task.id,
          stateOf(task),
          ...labelPairs(labelsOf(task)).map((pair) => filterLink("label", pair)),
        ],
        " \u00b7 ",
      ),
    ),
    make(
      "p",
      peers.length
        ? `Beside ${count(peers.length, "other task")} ${kinship}: ` +
            `${number(unusual)} of ${count(steps.length, "step")} ${unusual === 1 ? "stands" : "stand"} out.`
        : "This report has no other task to compare it with.",
    ),
    table(
      [
        ["Time", "tight", (step) => moment(rows.time[step.row])],
        ["What it did", "main", stepText],
        ["Sent", "number", (step) => (step.sent ? size(step.sent) : "")],
        ["Received", "number", (step) => (step.received ? size(step.received) : "")],
        ["Its peers", "peers", beside],
      ],
      inOrder(steps),
      40,
      (step) => (standsOut(step) ? "unusual" : ""),
    ),
    missed.length
      ? make(
          "p.note",
          "Most of its peers also reached ",
          someNames(missed, ([, entry]) => entry.shape.destination, 8),
          ".",
        )
      : "",
  );
}
