// Links, buttons, lists and tables. Each control has a key, by which main.js finds it again after
// the page is drawn anew.

function keyed(element, key) {
  element.dataset.key = key;
  return element;
}

function button(kind, label, action, key = label) {
  const element = keyed(make("button." + kind, label), key);
  element.addEventListener("click", action);
  return element;
}

// `section` is the id of what the link leads to, if that is not where the link is.
function viewLink(kind, label, filters, key, section) {
  const link = keyed(make("a." + kind, label), key);
  link.href = addressOf(filters);
  if (section) link.dataset.section = section;
  return link;
}

// Adds a filter to the view.
const filterLink = (name, value, label = value) =>
  OPTIONS[name].takes(value)
    ? viewLink("", label, viewWith(name, value), `${name} ${value}`)
    : label;
const taskLink = (task) => filterLink("task", task.id, task.name);
const labelLinks = (labels) =>
  joined(
    labelPairs(labels).map((pair) => filterLink("label", pair)),
    " ",
  );

// The first `amount` by `compare` of what `each` visits, without sorting it all.
function firstOf(each, compare, amount) {
  let kept = [],
    worst;
  const trim = () => (kept = kept.sort(compare).slice(0, amount));
  each((item) => {
    if (worst !== undefined && compare(item, worst) >= 0) return;
    if (kept.push(item) >= 2 * amount) worst = trim().at(-1);
  });
  return trim();
}

// A list is { length, first(amount) }.
const inOrder = (items) => ({ length: items.length, first: (amount) => items.slice(0, amount) });
const sorted = (items, compare) => ({
  length: items.length,
  first: (amount) => firstOf((visit) => items.forEach(visit), compare, amount),
});
const largest =
  (...measures) =>
  (a, b) => {
    for (const measure of measures) if (a[measure] !== b[measure]) return b[measure] - a[measure];
    return 0;
  };

// Puts `step` items in `parent`, and more at each press of a button. Returns the line with that.
function paged(parent, list, draw, step) {
  const note = make("span.note"),
    more = button("", "Show more", () => {
      const last = parent.lastElementChild;
      show(Math.min(shown * 3, 1000));
      focusOn(last.nextElementSibling);
    });
  const line = make("p.more", more, note);
  let shown = 0;
  function show(amount) {
    const items = list.first(shown + amount).slice(shown);
    fill(parent, items.map(draw));
    shown += items.length;
    note.textContent = `${number(shown)} of ${number(list.length)} shown`;
    line.hidden = shown >= list.length;
  }
  show(step);
  return line;
}

function focusOn(element, options) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus(options);
}

// `columns` holds [title, class, function from an item to its cell].
function table(columns, list, step, rowKind = () => "") {
  if (!list.length) return make("p.note", "None in this view.");
  const head = make(
    "tr",
    columns.map(([title, kind]) => make("th." + kind, title)),
  );
  const body = make("tbody");
  const more = paged(
    body,
    list,
    (item) =>
      make(
        "tr." + rowKind(item),
        columns.map(([title, kind, cell]) => {
          const element = make("td." + kind, cell(item));
          element.dataset.title = title;
          return element;
        }),
      ),
    step,
  );
  return [make("table", make("thead", head), body), more];
}

// `contents` is called when it is first opened. It stays open when the page is drawn anew.
const unfolded = new Set();
function foldable(key, title, contents) {
  const element = make("details", keyed(make("summary", title), key));
  const draw = () => element.children.length > 1 || fill(element, contents());
  element.addEventListener("toggle", () => {
    unfolded[element.open ? "add" : "delete"](key);
    draw();
  });
  if (unfolded.has(key)) draw().open = true;
  return element;
}
