// The top of the page: the headline, the figures and the findings.

const distinctTasks = (items) => [...new Set(items.flatMap((item) => item.tasks))];

function someNames(list, draw, most = 3) {
  const rest = list.length - most;
  return [joined(list.slice(0, most).map(draw), ", "), rest > 0 ? ` and ${number(rest)} more` : ""];
}

// A missing end is below high where tasks are killed, or copied while they run, all the time.
const isUntrusted = (finding) => isTampering(finding) && finding.severity === "high";

// How many logs lack an end in that way, if no other fault was found.
function countUnended() {
  const faults = [...data.findings, ...data.accepted].filter(isTampering);
  if (!data.verification.only_cut || faults.some(isUntrusted)) return 0;
  return distinctTasks(faults).length;
}

// Whatever the view, a log that cannot be trusted comes first.
function headline(found) {
  const faults = [...data.findings, ...data.accepted].filter(isUntrusted);
  const broken = distinctTasks(faults),
    flagged = distinctTasks(found);
  const nameOf = (task) => task.name,
    total = count(chosen.tasks.length, "task");
  if (broken.length)
    return [
      broken.length > 1 ? `The logs of ${number(broken.length)} tasks` : "The log of 1 task",
      " cannot be trusted: ",
      someNames(broken, nameOf),
    ];
  if (faults.length) return ["Logs are damaged: ", someNames(faults, (fault) => fault.file)];
  if (!data.verification.ok && !countUnended()) return "The logs do not verify";
  if (!chosen.tasks.length) return "No record matches the filters";
  const narrowed = data.filters.length || pairsOf(view).length;
  if (!found.length) return `No findings in ${narrowed ? "the matching records of " : ""}${total}`;
  if (chosen.tasks.length === 1)
    return `${count(found.length, "finding")} in task ${flagged[0].name}`;
  if (flagged.length === 1) return `1 of ${total} needs attention: ${flagged[0].name}`;
  const urgent = distinctTasks(found.filter((item) => item.finding.severity === "high"));
  const first = urgent.length ? urgent : flagged,
    many = first.length > 1;
  const attention = first.length < flagged.length ? "urgent attention" : "attention";
  return (
    `${number(first.length)} of ${total} ${many ? "need" : "needs"} ${attention}` +
    `${many ? ", starting with" : ":"} ${first[0].name}`
  );
}

function integrity() {
  const { ok, running, signatures_checked } = data.verification;
  if (countUnended())
    return ["Incomplete", "logs were cut, or their tasks killed or running", "medium"];
  if (!ok || data.findings.some(isTampering))
    return ["Failed", "some logs cannot be trusted", "high"];
  if (!signatures_checked) return ["Chain intact", "no signature was checked", "medium"];
  return [
    "Verified",
    running ? `so far; ${count(running, "task")} running` : "hash chains and signatures",
    "good",
  ];
}

function drawHeader(found) {
  const { totals, read, baseline } = data,
    scope = [];
  if (totals.tasks) scope.push(`${moment(totals.first_seen)} to ${moment(totals.last_seen)} UTC`);
  scope.push(`${count(read.records, "record")} in ${count(read.files, "file")}`);
  if (read.skipped_lines) scope.push(count(read.skipped_lines, "damaged line") + " skipped");
  if (baseline.earlier_tasks)
    scope.push("compared with " + count(baseline.earlier_tasks, "earlier task"));
  if (data.filters.length) scope.push("made with " + data.filters.join(" "));
  const unended = countUnended() ? `. ${count(countUnended(), "log")} without an end` : "";
  put("headline", headline(found), unended).className = integrity()[2] === "high" ? "high" : "";
  put("scope", scope.join(" \u00b7 "));
  put("caveats", data.caveats.join(" "));
}

function drawFigures(found) {
  const { total } = chosen,
    attempts = (test) => sumBy((shape) => test(shape) && "all")[0]?.attempts;
  const counted = attempts((shape) => shape.event === "gap");
  const audited = attempts((shape) => shape.allowed && shape.shown === "audit");
  const high = found.filter((item) => item.finding.severity === "high").length;
  put(
    "figures",
    [
      [
        "Findings",
        number(found.length),
        `${number(high)} high; in ${count(distinctTasks(found).length, "task")}`,
        high ? "high" : found.length ? "medium" : "good",
      ],
      [
        "Denied attempts",
        number(total.denied),
        counted ? `and ${number(counted)} only counted` : "stopped at the gateway",
      ],
      [
        "Allowed attempts",
        number(total.allowed),
        audited ? `${number(audited)} only by audit mode` : "look-ups, flows, requests",
      ],
      ["Data sent out", size(total.sent), size(total.received) + " received"],
      ["Log integrity", ...integrity()],
    ].map(([title, value, note, tone = ""]) =>
      make("div", make("dt", title), make("dd", make("b." + tone, value), make("small", note))),
    ),
  );
}

function outcome(finding) {
  if (finding.outcome === "got_out") return make("span.outcome.high", "Got out");
  return finding.outcome === "blocked" ? make("span.outcome.good", "Blocked") : "";
}

function drawFinding({ finding, tasks: inView }) {
  const { key, rank, severity } = finding,
    [first] = inView,
    all = finding.tasks.length;
  const steps = [
    viewLink(
      "step",
      all ? "Its records" : "How to check",
      { finding: [key] },
      "records " + key,
      "records-section",
    ),
    first
      ? viewLink(
          "step",
          all > 1 ? "First task's story" : "The task's story",
          { task: [first.id] },
          "story " + key,
          "story-section",
        )
      : "",
  ];
  return make(
    "article.finding",
    make(
      "span.badge." + (rank ? severity : "low"),
      rank ? severity : finding.reason ? "accepted" : "routine",
    ),
    make(
      "div",
      make("h3", rank ? `${rank}. ` : "", finding.title + " ", rank ? outcome(finding) : ""),
      make(
        "p.who",
        someNames(inView, taskLink),
        all ? "" : finding.file,
        inView.length < all ? ` (of ${count(all, "task")})` : "",
      ),
      make("p", all > 1 ? `In ${finding.task}: ` : "", finding.evidence + "."),
      make("p.note", make("b", "Usual: "), finding.usual + "."),
      finding.reason
        ? make("p.note", `Accepted until ${finding.until.slice(0, 10)}: ${finding.reason}`)
        : "",
      foldable("about " + key, "Threshold, place and id", () =>
        make(
          "p.note",
          `Raised by ${finding.threshold}. Starts at ${finding.file}:${finding.line}. Its id for --accept is `,
          make("code", finding.id),
          ".",
        ),
      ),
    ),
    make("div.next", steps, make("small", all ? moment(finding.time) : "")),
  );
}

function findingList(items, step) {
  const list = make("div");
  return [list, paged(list, inOrder(items), drawFinding, step)];
}

function drawFindings(found) {
  const hidden = data.findings.length - found.length;
  const aside = (name, words) => {
    const items = findingsInView(data[name]);
    return items.length
      ? foldable(name, `${number(items.length)} ${words}`, () => findingList(items, 10))
      : "";
  };
  put(
    "findings",
    found.length
      ? findingList(found, 10)
      : make(
          "p.note",
          hidden
            ? "None in this view."
            : data.baseline.used
              ? "No task stands out from its peers."
              : "Nothing crossed a threshold. There are too few tasks to compare them with each other.",
        ),
    hidden
      ? make(
          "p.note.outside",
          `${count(hidden, "finding")} outside this view. `,
          viewLink("", "Clear the filters", {}, "clear"),
        )
      : "",
    aside("accepted", "accepted after review"),
    aside("routine", "set aside as routine"),
  );
}
