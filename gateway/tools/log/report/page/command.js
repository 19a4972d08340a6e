// The command that prints a view's records, in a form that is safe to paste into a shell.

// Whatever is not printable ASCII goes by its bytes, so no paste holds a control or a line's end.
function quoted(word) {
  if (/^[\w./:,@-][\w./:,@=-]*$/.test(word)) return word;
  if (/^[ -[\]-~]*$/.test(word)) return `'${word.replaceAll("'", "'\\''")}'`;
  const spell = (byte) =>
    /[\w./ -]/.test(String.fromCharCode(byte))
      ? String.fromCharCode(byte)
      : "\\" + byte.toString(8).padStart(3, "0");
  return `$'${Array.from(new TextEncoder().encode(word), spell).join("")}'`;
}

const literally = (pattern) => pattern.replace(/[*?[\\]/g, "\\$&");
const optionText = ([name, value]) => `--${name}${value[0] === "-" ? "=" : " "}${quoted(value)}`;
const logWords = () => data.logs.map((path) => quoted(/^-./s.test(path) ? "./" + path : path));

// The filters that the report was made with.
function reportFilters() {
  const filters = {};
  for (const [, name, value] of data.filters.map((text) => text.match(/^--(\w+) (.*)$/s)))
    (filters[name] ??= []).push(value);
  return filters;
}

// Repeats of an option are alternatives. So where the report, the finding and the view each want
// their own, the records pass through a `log show` for each. Those that follow a flow from its
// `connect` go first, and so do labels, which come from a task's `start`.
function stagesOfView() {
  const made = reportFilters(),
    finding = viewedFinding(),
    stages = [[]];
  const exact = (filters) => ({ ...filters, process: filters.process?.map(literally) });
  const layers = [made, exact(finding?.filter ?? {}), exact(view)];
  const add = (stage, name, values = []) =>
    values.forEach((value) => (stages[stage] ??= []).push([name, value]));
  const names =
    view.task && !finding && !made.task && view.task.every((name) => literally(name) === name);
  add(
    0,
    "task",
    names ? view.task : view.task || finding ? chosen.named.map((task) => task.id) : made.task,
  );
  add(0, "label", [...(made.label ?? []), ...(view.label ?? [])]);
  for (const ofFlow of [true, undefined]) {
    const start = stages.length - 1;
    for (const [name, option] of Object.entries(OPTIONS)) {
      if (!option.test || option.ofFlow !== ofFlow) continue;
      const choices = new Map(
        layers
          .filter((layer) => layer[name])
          .map((layer) => [JSON.stringify(layer[name]), layer[name]]),
      );
      [...choices.values()].forEach((values, i) => add(start + i, name, values));
    }
  }
  const since = [data.since, view.since?.[0].replace("Z", "000Z")].filter(Boolean).sort().at(-1);
  const until = [data.until, view.until?.[0].replace("Z", "999Z")].filter(Boolean).sort()[0];
  if (since) add(stages.length - 1, "since", [since.replace(/000Z$/, "Z")]);
  if (until) add(stages.length - (since > until ? 0 : 1), "until", [until.replace(/999Z$/, "Z")]);
  return stages;
}

// Null if the view names no task, which no option can say.
function commandOfView() {
  if (viewedFinding()?.tasks.length === 0) return ["outgate log verify", ...logWords()].join(" ");
  if ((view.task || view.finding) && !chosen.named.length) return null;
  return stagesOfView()
    .map((options, i, all) =>
      [
        "outgate log show",
        ...options.map(optionText),
        ...(i < all.length - 1 ? ["--json"] : []),
        ...(i ? ["-"] : logWords()),
      ].join(" "),
    )
    .join(" | ");
}
