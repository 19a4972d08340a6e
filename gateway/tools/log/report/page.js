// Draws the report from the JSON in #data. Text from a log only ever becomes a text node.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { totals, verification } = data;

// Controls, and characters that hide or reorder text, are shown by their codes.
const visible = (text) => String(text).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
  (c) => "\\u" + c.codePointAt(0).toString(16).padStart(4, "0"));
const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const moment = (time) => time.slice(0, 19).replace("T", " ");

function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  let unit = 0;
  for (; bytes >= 999.95 && unit < units.length - 1; unit++) bytes /= 1000;
  return `${unit ? bytes.toFixed(1) : bytes} ${units[unit]}`;
}

function fill(parent, ...children) {
  parent.append(...children.map((child) => child instanceof Node ? child : visible(child)));
  return parent;
}

// make("p.note", ...children)
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, ...children);
}

function button(kind, label, action) {
  const element = make("button." + kind, label);
  element.addEventListener("click", action);
  return element;
}

// Shows `step` items, and four times as many at each press of a button. `total` may be more than
// the report had room for.
function paged(parent, list, items, draw, step, total = items.length) {
  let shown = 0;
  const more = button("more", "", () => show(Math.min(shown * 3, 1000)));
  function show(amount) {
    list.append(...items.slice(shown, shown + amount).map((item, i) => draw(item, shown + i)));
    shown = Math.min(shown + amount, items.length);
    more.textContent = `Show more (${number(total - shown)} left)`;
    if (shown < items.length) return;
    more.replaceWith(total > shown ? make("p.note", `${number(total - shown)} more did not fit ` +
      "in this report. outgate log summary --all lists them.") : "");
  }
  parent.append(more);
  show(step);
}

// `columns` holds [title, class, function from an item to its cell].
function table(parent, columns, items, step, total) {
  const head = make("tr", ...columns.map(([title, kind]) => make("th." + kind, title)));
  const body = make("tbody");
  parent.replaceChildren(items.length ? make("table", make("thead", head), body) :
    make("p.note", "None."));
  paged(parent, body, items, (item) =>
    make("tr", ...columns.map(([, kind, cell]) => make("td." + kind, cell(item)))), step, total);
}

function searchLink(label, words = label) {
  return button("link", label, () => {
    byId("search").value = words;
    byId("verdict").value = byId("event").value = "";
    drawRecords();
    byId("records-section").scrollIntoView();
  });
}

function headline() {
  if (!totals.tasks) return "No record matches the filters";
  const chosen = data.filters.length ? "the matching records of " : "";
  if (!totals.findings) return `No findings in ${chosen}${count(totals.tasks, "task")}`;
  const findings = count(totals.findings, "finding");
  if (totals.tasks === 1) return `${findings} in task ${data.tasks[0].task}`;
  if (totals.tasks_with_findings === 1)
    return `1 of ${count(totals.tasks, "task")} needs attention: ${data.tasks[0].task}`;
  return `${number(totals.tasks_with_findings)} of ${count(totals.tasks, "task")} need attention`;
}

function integrity() {
  if (!verification.ok) return ["Failed", "see the end of this report", "high"];
  if (!verification.signatures_checked) return ["Chain intact", "no signature was checked", "medium"];
  if (verification.running)
    return ["Verified", `so far; ${count(verification.running, "task")} running`, "good"];
  return ["Verified", "hash chains and signatures", "good"];
}

function drawHeader() {
  const scope = [];
  if (totals.tasks) scope.push(`${moment(totals.first_seen)} to ${moment(totals.last_seen)} UTC`);
  scope.push(`${count(data.read.records, "record")} in ${count(data.read.files, "file")}`);
  if (data.read.skipped_lines) scope.push(count(data.read.skipped_lines, "damaged line") + " skipped");
  if (data.filters.length) scope.push("filtered by " + data.filters.join(" "));
  fill(byId("headline"), headline());
  fill(byId("scope"), scope.join(" \u00b7 "));
  fill(byId("caveats"), data.caveats.join(" "));
  fill(byId("footer"), `Made by outgate ${data.version} at ${moment(data.generated)} UTC. ` +
    "All times are UTC. This page loads nothing from outside.");
}

function drawFigures() {
  const figures = [
    ["Findings", number(totals.findings), "in " + count(totals.tasks_with_findings, "task"),
      totals.findings ? data.findings[0].severity : "good"],
    ["Denied attempts", number(totals.denied), totals.undescribed ?
      `and ${number(totals.undescribed)} only counted` : "stopped at the gateway"],
    ["Allowed attempts", number(totals.allowed), totals.audited ?
      `${number(totals.audited)} only by audit mode` : "look-ups, flows, requests"],
    ["Data sent out", size(totals.sent), size(totals.received) + " received"],
    ["Log integrity", ...integrity()],
  ];
  for (const [title, value, note, tone = ""] of figures)
    fill(byId("figures"),
      make("div", make("dt", title), make("dd", make("b." + tone, value), make("small", note))));
}

function outcome(finding) {
  if (finding.outcome === "got_out") return make("span.outcome.high", "Got out");
  return finding.outcome === "blocked" ? make("span.outcome.good", "Blocked") : "";
}

function drawFindings() {
  const list = make("div");
  fill(byId("findings"), totals.findings ? list : make("p.note", "Nothing crossed a threshold " +
    "for metadata attempts, name mismatches, DNS tunnels, scans, uploads or gaps in the record."));
  paged(byId("findings"), list, data.findings, (finding, index) => make("div.finding",
    make("span.badge." + finding.severity, finding.severity),
    make("div", make("h3", `${index + 1}. ${finding.title} `, outcome(finding)),
      make("p", finding.evidence + "."),
      make("small", `Threshold: ${finding.threshold}.`)),
    make("div", searchLink(finding.task, finding.task_id), make("small", moment(finding.time)),
      make("small", `line ${finding.line} of its log`))), 10, totals.findings);
}

function shape(tag, attributes, text, tip) {
  const space = byId("timeline").namespaceURI;
  const element = document.createElementNS(space, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) fill(element, text);
  if (tip) element.append(fill(document.createElementNS(space, "title"), tip));
  byId("timeline").append(element);
}

// The next of 2, 4, 6, 8, 10, 20, 40...
function roundUp(value) {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(Math.max(value, 1))));
  return Math.max(1, Math.ceil(value / step)) * step;
}

function duration(milliseconds) {
  const [length, unit] = [[864e5, "day"], [36e5, "hour"], [6e4, "minute"], [1e3, "second"],
    [1, "millisecond"]].find(([length]) => milliseconds >= length);
  return count(milliseconds / length, unit);
}

const LEFT = 62, RIGHT = 1090, TOP = 30, FLOOR = 160, SENT_TOP = 180, SENT_FLOOR = 224;

function drawAxes(attempts, bytes, slot) {
  const { start, width, buckets } = data.timeline;
  const levels = [[TOP, number(attempts)], [(TOP + FLOOR) / 2, number(attempts / 2)], [FLOOR, "0"],
    [SENT_TOP, size(bytes)], [SENT_FLOOR, "0"]];
  const tick = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600,
    7200, 10800, 21600, 43200, 86400, 172800].map((seconds) => seconds * 1e3)
    .find((length) => length % width === 0 && length / width * slot >= 110) ??
    Math.ceil(110 / slot) * width;
  const [from, to] = tick < 1e3 ? [11, 22] : tick < 6e4 ? [11, 19] : tick < 36e5 ? [11, 16] :
    tick < 864e5 ? [5, 16] : [0, 10];
  for (const [y, label] of levels) {
    shape("line", { x1: LEFT, x2: RIGHT, y1: y, y2: y });
    shape("text", { x: LEFT - 8, y: y + 4, "text-anchor": "end" }, label);
  }
  buckets.forEach((_, i) => {
    const x = LEFT + i * slot, time = start + i * width;
    if (time % tick || x > RIGHT - 35) return;
    shape("line", { x1: x, x2: x, y1: SENT_FLOOR, y2: SENT_FLOOR + 6 });
    shape("text", { x, y: SENT_FLOOR + 20, "text-anchor": "middle" },
      new Date(time).toISOString().slice(from, to).replace("T", " "));
  });
}

// The first findings, by their numbers. Pins that would overlap move right, as far as they fit.
function drawPins(slot) {
  const { start, width } = data.timeline;
  const pins = data.findings.slice(0, 9).map((finding, index) => ({ finding, index,
    x: LEFT + (Math.floor((Date.parse(finding.time) - start) / width) + 0.5) * slot }));
  let free = 0;
  for (const [place, { finding, index, x }] of pins.sort((a, b) => a.x - b.x).entries()) {
    const at = Math.min(Math.max(x, free), RIGHT - 10 - 20 * (pins.length - 1 - place));
    free = at + 20;
    shape("line", { class: "pin", x1: x, x2: x, y1: 20, y2: SENT_FLOOR });
    shape("circle", { cx: at, cy: 11, r: 10 }, undefined, finding.title);
    shape("text", { class: "pin", x: at, y: 15, "text-anchor": "middle" }, index + 1);
  }
}

function drawTimeline() {
  const { start, width, buckets } = data.timeline;
  const attempts = roundUp(Math.max(0, ...buckets.map(([allowed, denied]) => allowed + denied)));
  const bytes = roundUp(Math.max(0, ...buckets.map((bucket) => bucket[2])));
  const slot = (RIGHT - LEFT) / Math.max(buckets.length, 12);
  // One denial among a million allows still shows.
  const scale = (value, most, room) => value ? Math.max(value / most * room, 2) : 0;
  drawAxes(attempts, bytes, slot);
  drawPins(slot);
  buckets.forEach(([allowed, denied, sent], i) => {
    const tip = `${moment(new Date(start + i * width).toISOString())}: ${number(allowed)} ` +
      `allowed, ${number(denied)} denied, ${size(sent)} sent`;
    const bar = (kind, floor, height) => height && shape("rect", { class: kind, height,
      x: LEFT + (i + 0.1) * slot, y: floor - height, width: slot * 0.8 }, undefined, tip);
    const below = scale(allowed, attempts, FLOOR - TOP);
    bar("allow", FLOOR, below);
    bar("deny", FLOOR - below, scale(denied, attempts, FLOOR - TOP));
    bar("sent", SENT_FLOOR, scale(sent, bytes, SENT_FLOOR - SENT_TOP));
  });
  fill(byId("timeline-note"), `Each bar is ${duration(width)}. Bytes count when a flow or log ends.` +
    (totals.findings ? " Numbers mark findings." : ""));
}

const denials = (item) => make("span." + (item.denied ? "deny" : "low"), number(item.denied));

function drawDestinations() {
  const reached = data.destinations.filter((item) => item.sent || item.received);
  const bar = (item) => {
    const element = make("div.bar");
    element.style.width = `max(2px, ${100 * item.sent / (reached[0].sent || 1)}%)`;
    return element;
  };
  const complete = reached.length < data.destinations.length;
  table(byId("destinations"), [
    ["Destination", "", (item) => searchLink(item.destination)],
    ["", "wide", bar],
    ["Sent", "number", (item) => size(item.sent)],
    ["Received", "number", (item) => size(item.received)],
    ["Tasks", "number", (item) => number(item.tasks)],
  ], reached, 8, complete ? reached.length : totals.destinations);
}

function drawReasons() {
  table(byId("reasons"), [
    ["Reason", "", (item) => make("div", searchLink(item.reason), make("small", item.meaning ?? ""))],
    ["Attempts", "number", denials],
  ], data.reasons, 6);
}

function drawResponses() {
  if (!data.responses.length) return byId("responses-section").remove();
  table(byId("responses"), [
    ["Server", "", (item) => searchLink(item.destination)],
    ["Status", "number", (item) => String(item.status)],
    ["Responses", "number", (item) => number(item.count)],
  ], data.responses, 6);
}

function drawTasks() {
  const states = { exit: "ended", no_end: "no end record" };
  const labels = (task) => Object.entries(task.labels ?? {}).map((pair) => pair.join("=")).join(", ");
  table(byId("tasks"), [
    ["Task", "wide", (task) => searchLink(task.task, task.task_id)],
    ["Labels", "", labels],
    ["First seen", "tight", (task) => moment(task.first_seen)],
    ["State", "tight", (task) => Object.hasOwn(states, task.state) ? states[task.state] : task.state],
    ["Findings", "number", (task) => make(task.findings ? "b.high" : "span.low", task.findings)],
    ["Allowed", "number", (task) => number(task.allowed)],
    ["Denied", "number", denials],
    ["Sent", "number", (task) => size(task.sent)],
    ["Received", "number", (task) => size(task.received)],
  ], data.tasks, 5, totals.tasks);
}

const records = data.rows.map(([time, task, id, event, verdict, destination, detail], i) =>
  ({ time, task, id, event, verdict, destination, detail,
    text: data.rows[i].join(" ").toLowerCase() }));

function drawRecords() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const [verdict, event] = [byId("verdict").value, byId("event").value];
  const found = records.filter((row) => (!verdict || row.verdict === verdict) &&
    (!event || row.event === event) && words.every((word) => row.text.includes(word)));
  const tone = (row) => ["allow", "deny", "audit"].includes(row.verdict) ? row.verdict : "";
  byId("records-note").textContent = `${number(found.length)} of ${count(records.length, "record")}.` +
    (data.row_count > records.length ? ` The logs have ${number(data.row_count)}: this table keeps ` +
      "each task's first records of every kind, and favours denials and uploads. The figures " +
      "above count them all, and outgate log show lists them." : "");
  table(byId("records"), [
    ["Time", "tight", (row) => row.time],
    ["Task", "wide", (row) => row.task],
    ["Event", "tight", (row) => row.event],
    ["Verdict", "tight", (row) => make("span." + tone(row), row.verdict)],
    ["Destination", "wide", (row) => row.destination],
    ["Detail", "", (row) => row.detail],
  ], found, 25);
}

function statements(lines, total = lines.length) {
  const block = make("pre");
  block.textContent = lines.map(visible).join("\n") || "(empty: everything is denied)";
  if (total > lines.length) block.append(`\n... and ${number(total - lines.length)} more`);
  return block;
}

function drawPolicies() {
  const list = make("div");
  fill(byId("policies"), data.policies.length ? list : make("p.note", "No start record was read."));
  paged(byId("policies"), list, data.policies, (policy, index) => {
    const others = policy.task_count - policy.tasks.length;
    const element = make("details",
      make("summary", `${count(policy.statement_count, "statement")}` +
        `${policy.audit ? " in audit mode" : ""}, for ${policy.tasks.join(", ")}` +
        (others ? ` and ${count(others, "other task")}` : "")),
      statements(policy.statements ?? [], policy.statement_count),
      make("small", "SHA-256 " + (policy.sha256 ?? "unknown")),
      ...(policy.ceilings ?? []).filter(Array.isArray).flatMap((ceiling) =>
        [make("p", "Under this ceiling:"), statements(ceiling)]));
    element.open = index === 0;
    return element;
  }, 5, data.policy_count);
}

function drawIntegrity() {
  const [word, , tone] = integrity();
  const problems = make("div");
  fill(byId("integrity"), make("p", make("b." + tone, word + ". "), verification.conclusion), problems,
    make("p.note", (data.read.unreadable_files ? count(data.read.unreadable_files, "file") +
      " could not be read. " : "") + "Only a copy kept elsewhere can show that a task's whole log " +
      "was deleted."));
  if (verification.problems.length)
    table(problems, [
      ["Status", "tight", (item) => make("span.high", item.status)],
      ["Task", "wide", (item) => item.task ?? ""],
      ["First bad line", "", (item) => `${item.file}:${item.line ?? 1}`],
      ["Why", "", (item) => item.detail],
    ], verification.problems, 10);
}

for (const event of new Set(records.map((row) => row.event)))
  byId("event").append(Object.assign(make("option", event), { value: event }));
for (const id of ["search", "verdict", "event"]) byId(id).addEventListener("input", drawRecords);
document.querySelector("main").hidden = false;
for (const draw of [drawHeader, drawFigures, drawFindings, drawTimeline, drawDestinations,
  drawReasons, drawResponses, drawTasks, drawRecords, drawPolicies, drawIntegrity]) draw();
