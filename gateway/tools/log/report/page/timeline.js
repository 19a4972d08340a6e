// Attempts and bytes over the view's time. Dragging across it narrows the view to that time.

const WIDTHS = [1, 2, 5, 10, 20, 50, 100, 200, 500].concat(
  [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400].map(
    (seconds) => seconds * 1e3,
  ),
);
const LEFT = 58,
  TOP = 30,
  FLOOR = 130,
  SENT_TOP = 150,
  SENT_FLOOR = 190,
  HEIGHT = 214;
let axis; // { start, width, length, slot, right }: `length` bars of `width` ms and `slot` pixels

function draw(tag, attributes, text, tip) {
  const space = byId("timeline").namespaceURI,
    element = document.createElementNS(space, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) fill(element, text);
  if (tip) element.append(fill(document.createElementNS(space, "title"), tip));
  return byId("timeline").appendChild(element);
}

// The next of 2, 4, 6, 8, 10, 20, 40...
function roundUp(value) {
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(Math.max(value, 1))));
  return Math.max(1, Math.ceil(value / step)) * step;
}

const widthOf = (least, unit = 1) =>
  WIDTHS.find((width) => width >= least && width % unit === 0) ??
  Math.ceil(least / Math.max(unit, 864e5)) * Math.max(unit, 864e5);

function placeAxis() {
  const [since, until] = periodOf(view),
    right = Math.max(byId("timeline").clientWidth, 260) - 10;
  const first = view.since ? since : chosen.first,
    last = Math.max(view.until ? until : chosen.last, first);
  const width = widthOf((last - first + 1) / ((right - LEFT) / 8));
  const start = Math.floor(first / width) * width;
  const length = Math.max(Math.floor((last - start) / width) + 1, 12);
  axis = { start, width, length, right, slot: (right - LEFT) / length };
}

const barAt = (time) =>
  Math.min(Math.max(Math.floor((time - axis.start) / axis.width), 0), axis.length - 1);

function drawAxes(attempts, bytes) {
  const { start, width, length, slot, right } = axis,
    tick = widthOf((100 / slot) * width, width);
  const [from, to] =
    tick < 1e3
      ? [11, 23]
      : tick < 6e4
        ? [11, 19]
        : tick < 36e5
          ? [11, 16]
          : tick < 864e5
            ? [5, 16]
            : [0, 10];
  for (const [y, label] of [
    [TOP, number(attempts)],
    [(TOP + FLOOR) / 2, number(attempts / 2)],
    [FLOOR, "0"],
    [SENT_TOP, size(bytes).replace(".0", "")],
    [SENT_FLOOR, "0"],
  ]) {
    draw("line", { x1: LEFT, x2: right, y1: y, y2: y });
    draw("text", { x: LEFT - 6, y: y + 4, "text-anchor": "end" }, label);
  }
  for (let i = 0; i < length; i++) {
    const x = LEFT + i * slot,
      time = start + i * width;
    if (time % tick || x > right - 30) continue;
    draw("line", { x1: x, x2: x, y1: SENT_FLOOR, y2: SENT_FLOOR + 6 });
    draw("text", { x, y: SENT_FLOOR + 19, "text-anchor": "middle" }, moment(time, to).slice(from));
  }
}

// The first findings, by their numbers. Pins that would overlap move right, as far as they fit.
function drawPins(found) {
  const { start, width, length, slot, right } = axis;
  const pins = found
    .map(({ finding }) => ({ finding, time: Date.parse(finding.time) }))
    .filter(({ time }) => time >= start && time < start + length * width)
    .slice(0, 9);
  let free = 0;
  for (const [place, { finding, time }] of pins.sort((a, b) => a.time - b.time).entries()) {
    const x = LEFT + (barAt(time) + 0.5) * slot;
    const at = Math.min(Math.max(x, free), right - 10 - 20 * (pins.length - 1 - place));
    free = at + 20;
    draw("line", { class: "pin", x1: x, x2: x, y1: 20, y2: SENT_FLOOR });
    draw("circle", { class: finding.severity, cx: at, cy: 11, r: 10 }, undefined, finding.title);
    draw("text", { class: "pin", x: at, y: 15, "text-anchor": "middle" }, finding.rank);
  }
}

function drawTimeline(found) {
  put("timeline").classList.toggle("empty", !chosen.tasks.length);
  if (!chosen.tasks.length) return put("timeline-note", "Nothing in this view.");
  placeAxis();
  const { start, width, length, slot, right } = axis,
    bars = Array.from({ length }, () => newSums());
  eachChosenRow((row) => addRow(bars[barAt(rows.time[row])], shapes[rows.shape[row]], row));
  const attempts = roundUp(Math.max(...bars.map((bar) => bar.allowed + bar.denied)));
  const bytes = roundUp(Math.max(...bars.map((bar) => bar.sent)));
  // One denial among a million allows still shows.
  const scale = (value, most, room) => (value ? Math.max((value / most) * room, 2) : 0);
  byId("timeline").setAttribute("viewBox", `0 0 ${right + 10} ${HEIGHT}`);
  drawAxes(attempts, bytes);
  drawPins(found);
  bars.forEach(({ allowed, denied, sent }, i) => {
    const tip = `${moment(start + i * width)}: ${number(allowed)} allowed, ${number(denied)} denied, ${size(sent)} sent`;
    const bar = (kind, floor, height) =>
      height &&
      draw(
        "rect",
        { class: kind, height, x: LEFT + (i + 0.1) * slot, y: floor - height, width: slot * 0.8 },
        undefined,
        tip,
      );
    const below = scale(allowed, attempts, FLOOR - TOP);
    bar("allow", FLOOR, below);
    bar("deny", FLOOR - below, scale(denied, attempts, FLOOR - TOP));
    bar("sent", SENT_FLOOR, scale(sent, bytes, SENT_FLOOR - SENT_TOP));
  });
  put(
    "timeline-note",
    `Each bar is ${duration(width)}. A flow's bytes count when it ends. `,
    found.length ? "Numbers mark findings. " : "",
    make("span.hint", "Drag across it to narrow the page."),
  );
}

function setUpTimeline() {
  const picture = byId("timeline");
  let drag; // { from, to, brush }, in bars
  const barUnder = (event) =>
    barAt(
      axis.start +
        ((event.clientX - picture.getBoundingClientRect().left - LEFT) / axis.slot) * axis.width,
    );
  const ends = () => [Math.min(drag.from, drag.to), Math.max(drag.from, drag.to) + 1];
  const drop = () => (drag = void drag?.brush.remove());
  picture.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    drop();
    drag = {
      from: barUnder(event),
      brush: draw("rect", { class: "brush", y: TOP, height: SENT_FLOOR - TOP }),
    };
    picture.setPointerCapture(event.pointerId);
  });
  picture.addEventListener("pointermove", (event) => {
    if (!drag || (drag.to === undefined && barUnder(event) === drag.from)) return;
    drag.to = barUnder(event);
    const [from, to] = ends();
    drag.brush.setAttribute("x", LEFT + from * axis.slot);
    drag.brush.setAttribute("width", (to - from) * axis.slot);
  });
  picture.addEventListener("pointerup", () => {
    if (drag?.to !== undefined) {
      const [from, to] = ends().map((bar) => axis.start + bar * axis.width),
        [since, until] = periodOf(view);
      location.hash = addressOf({
        ...view,
        since: [iso(Math.max(from, since))],
        until: [iso(Math.min(to - 1, until))],
      });
    }
    drop();
  });
  picture.addEventListener("pointercancel", drop);
}
