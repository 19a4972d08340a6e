// The controls of a view: its filters as chips, the box that finds anything, and its command.

function chipText(name, value) {
  if (name === "finding") return findingsByKey.get(value).title;
  if (name === "task") return tasks.find((task) => task.id === value)?.name ?? value;
  if (name === "host") return value + " and below";
  return OPTIONS[name].takes === isTime ? moment(value, 23).replace(/\.(000|999)$/, "") : value;
}

function drawFilters() {
  const pairs = pairsOf(view),
    command = commandOfView();
  put(
    "chips",
    pairs.map(([name, value]) => {
      const chip = viewLink(
        "chip",
        [make("span", name + " "), chipText(name, value)],
        viewWithout(name, value),
        `remove ${name} ${value}`,
      );
      chip.setAttribute("aria-label", `Remove the filter ${visible(chip.textContent)}`);
      return chip;
    }),
    pairs.length > 1 ? viewLink("clear", "Clear all", {}, "clear") : "",
    ignored.length ? make("span.medium", "Ignored in the URL: " + ignored.join(", ")) : "",
  );
  put("command", command ?? "# no task is in this view");
  put("copy", "Copy");
  put(
    "command-note",
    data.logs.includes("-")
      ? "This report was read from standard input, so give the command the same."
      : "Run it in the folder where this report was made.",
  );
  put(
    "status",
    viewLink(
      "",
      `${count(chosen.total.records, "record")} of ` + count(chosen.tasks.length, "task"),
      view,
      "status",
      "records-section",
    ),
  );
  for (const name of ["since", "until"]) byId(name).value = view[name]?.[0].slice(0, 19) ?? "";
  for (const name of ["verdict", "event"])
    byId(name).value = view[name]?.length === 1 ? view[name][0] : "";
}

// All that can be found, as [the words to search, option, value, a remark].
let findable;
function listFindable() {
  const distinct = (values) => [...new Set(values)];
  const entries = (name, values) =>
    distinct(values)
      .filter(OPTIONS[name].takes)
      .map((value) => [value.toLowerCase(), name, value]);
  return [
    tasks
      .filter((task) => task.to > task.from)
      .map((task) => [task.name.toLowerCase(), "task", task.id, task]),
    entries("destination", destinations),
    entries("label", tables.labels.flatMap(labelPairs)),
    entries(
      "reason",
      shapes.map((shape) => shape.reason),
    ),
    entries(
      "process",
      shapes.map((shape) => shape.exe),
    ),
  ].flat();
}

// Words in a path, a rule or a command lead to the records of that task and destination.
function findDetails(words) {
  const hits = tables.details.map((detail) => detail?.toLowerCase().includes(words)),
    links = new Map();
  for (let row = 0; row < rows.length && links.size < 5; row++) {
    if (!hits[rows.detail[row]]) continue;
    const task = tasks[rows.task[row]],
      { destination } = shapes[rows.shape[row]];
    const filters = { task: [task.id], destination: destination ? [destination] : [] };
    links.set(
      addressOf(filters),
      viewLink(
        "",
        [
          make("span", "record "),
          tables.details[rows.detail[row]],
          make("small", `${task.name} ${destination}`),
        ],
        filters,
        "found",
        "records-section",
      ),
    );
  }
  return [...links.values()];
}

function drawMatches() {
  const typed = byId("search").value.trim(),
    words = typed.toLowerCase();
  byId("matches").hidden = !words;
  if (!words) return;
  const hits = (findable ??= listFindable()).filter(
    ([text, , value]) => text.includes(words) || value === typed,
  );
  const links = sorted(hits, (a, b) => a[0].length - b[0].length)
    .first(12)
    .map(([, name, value, task]) =>
      viewLink(
        "",
        [
          make("span", name + " "),
          task?.name ?? value,
          task ? make("small", `${moment(rows.time[task.from])} \u00b7 ${task.id}`) : "",
        ],
        viewWith(name, value),
        "found",
      ),
    );
  const unlisted = hits.length - links.length,
    below = { host: [words] };
  if (words.includes(".") && OPTIONS.host.takes(words) && shapes.some(shapeTest(below)))
    links.push(
      viewLink(
        "",
        [make("span", "host "), chipText("host", words)],
        viewWith("host", words),
        "found",
      ),
    );
  const sameName = hits.filter((hit) => hit[3]?.name === typed).length;
  if (sameName > 1)
    links.unshift(
      viewLink(
        "",
        [make("span", "task "), `all ${number(sameName)} named ${typed}`],
        viewWith("task", typed),
        "found",
      ),
    );
  links.push(...findDetails(words));
  put(
    "matches",
    links,
    unlisted ? make("p.note", `${number(unlisted)} more match. Keep typing.`) : "",
    links.length ? "" : make("p.note", "Nothing in this report matches."),
  );
}

function closeMatches() {
  byId("search").value = "";
  byId("search").focus({ preventScroll: true });
  drawMatches();
}

function onFinderKey(event) {
  const stops = [byId("search"), ...byId("matches").querySelectorAll("a")];
  const at = stops.indexOf(document.activeElement),
    step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) stops[at + step]?.focus();
  else if (event.key === "Escape") closeMatches();
  else if (event.key === "Enter" && at === 0 && !byId("matches").hidden) stops[1]?.click();
  else return;
  event.preventDefault();
}

async function copyCommand() {
  getSelection().selectAllChildren(byId("command"));
  try {
    await navigator.clipboard.writeText(byId("command").textContent);
    put("copy", "Copied");
  } catch {
    put("copy", "Selected");
  }
}

function setUpFilters() {
  const set = (name, value) =>
    (location.hash = addressOf({ ...view, [name]: value ? [value] : [] }));
  byId("search").addEventListener("input", drawMatches);
  byId("search").addEventListener("focus", drawMatches);
  byId("finder").addEventListener("keydown", onFinderKey);
  byId("matches").addEventListener("click", (event) => event.target.closest("a") && closeMatches());
  for (const type of ["focusin", "pointerdown"])
    addEventListener(
      type,
      (event) => (byId("matches").hidden ||= !byId("finder").contains(event.target)),
    );
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    byId("search").focus();
  });
  byId("copy").addEventListener("click", copyCommand);
  fill(
    byId("event"),
    data.events.map((event) => make("option", event)),
  );
  for (const name of ["verdict", "event"])
    byId(name).addEventListener("change", () => set(name, byId(name).value));
  byId("period").addEventListener("click", () => {
    const typed = (name, more) =>
      byId(name).value ? [iso(Date.parse(byId(name).value + "Z") + more)] : [];
    location.hash = addressOf({ ...view, since: typed("since", 0), until: typed("until", 999) });
  });
  for (const name of ["since", "until"])
    byId(name).addEventListener(
      "keydown",
      (event) => event.key === "Enter" && byId("period").click(),
    );
}
