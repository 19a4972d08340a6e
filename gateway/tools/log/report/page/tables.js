// The lists of a view: destinations, reasons, programs, refusals, tasks, records and policies.

const denials = (item) => make("span." + (item.denied ? "deny" : "low"), number(item.denied));
const stateOf = (task) =>
  task.state === "exit" ? "ended" : task.state === "no_end" ? "no end record" : task.state;
const ALLOWED = ["Allowed", "number", (item) => number(item.allowed)];
const DENIED = ["Denied", "number", denials];
const SENT = ["Sent", "number", (item) => size(item.sent)];
const RECEIVED = ["Received", "number", (item) => size(item.received)];

function place({ destination, port }) {
  const brackets = port && destination.includes(":");
  return destination
    ? [
        brackets ? "[" : "",
        filterLink("destination", destination),
        brackets ? "]" : "",
        port ? ":" + port : "",
      ]
    : "";
}

function drawDestinations() {
  const items = sumBy((shape) => shape.destination),
    most = items.reduce((a, b) => Math.max(a, b.sent), 1);
  function named(item) {
    const bar = make("div.bar");
    bar.style.width = item.sent ? `max(2px, ${(100 * item.sent) / most}%)` : 0;
    return [filterLink("destination", item.key), bar];
  }
  put(
    "destinations",
    table(
      [
        ["Destination", "main", named],
        SENT,
        RECEIVED,
        DENIED,
        ["Tasks", "number", (item) => number(chosen.users[item.shape.place])],
      ],
      sorted(items, largest("sent", "denied", "allowed")),
      8,
    ),
  );
}

function drawBreakdowns() {
  const programs = sumBy((shape) => shape.exe);
  const responses = sumBy(
    (shape) =>
      shape.event === "response" &&
      shape.status &&
      shape.destination &&
      `${shape.status} ${shape.port} ${shape.destination}`,
  );
  put(
    "reasons",
    table(
      [
        [
          "Reason",
          "main",
          ({ key }) => [
            filterLink("reason", key),
            make("small", Object.hasOwn(data.meanings, key) ? data.meanings[key] : ""),
          ],
        ],
        ["Attempts", "number", denials],
      ],
      sorted(
        sumBy((shape) => shape.denied && shape.reason),
        largest("denied"),
      ),
      6,
    ),
  );
  byId("programs-section").hidden = !programs.length;
  put(
    "programs",
    table(
      [["Program", "main", (item) => filterLink("process", item.key)], ALLOWED, DENIED, SENT],
      sorted(programs, largest("denied", "sent")),
      6,
    ),
  );
  byId("responses-section").hidden = !responses.length;
  // A 401 first, since it tells of a credential that has failed.
  for (const item of responses) item.unauthorized = item.shape.status === "401";
  put(
    "responses",
    table(
      [
        ["Server", "main", (item) => place(item.shape)],
        ["Status", "number", (item) => item.shape.status],
        ["Responses", "number", (item) => number(item.attempts)],
      ],
      sorted(responses, largest("unauthorized", "attempts")),
      6,
    ),
  );
}

function drawTasks() {
  const busiest = largest("denied", "sent");
  put(
    "tasks",
    table(
      [
        ["Task", "main", ({ task }) => [taskLink(task), make("small", labelLinks(labelsOf(task)))]],
        ["First seen", "tight", (item) => moment(item.first)],
        ["State", "tight", ({ task }) => stateOf(task)],
        [
          "Findings",
          "number",
          ({ task }) => make(task.findings ? "b.high" : "span.low", task.findings),
        ],
        ALLOWED,
        DENIED,
        SENT,
        RECEIVED,
      ],
      sorted(chosen.tasks, (a, b) => a.task.rank - b.task.rank || busiest(a, b)),
      8,
    ),
  );
}

function recordDetail(row) {
  const shape = shapes[rows.shape[row]],
    detail = tables.details[rows.detail[row]];
  return joined(
    [
      shape.reason && filterLink("reason", shape.reason),
      shape.status,
      shape.event === "close" &&
        `sent=${size(rows.sent[row])} received=${size(rows.received[row])}`,
      rows.duration[row] && `ms=${rows.duration[row]}`,
      rows.folded[row]
        ? make("b", `${number(rows.folded[row] + 1)} records over ${duration(rows.span[row])}`)
        : rows.attempts[row] > 1 && `count=${rows.attempts[row]}`,
      detail ?? make("i", "(no detail)"),
      shape.exe && filterLink("process", shape.exe),
      rows.pid[row] && `pid=${rows.pid[row]}`,
    ].filter(Boolean),
    " ",
  );
}

function drawRecords() {
  const shapeOf = (row) => shapes[rows.shape[row]],
    { records } = chosen.total;
  const compare =
    chosen.tasks.length > 1 ? (a, b) => rows.time[a] - rows.time[b] || a - b : (a, b) => a - b;
  const each = (visit) => eachChosenRow((row) => shapeOf(row).listed && visit(row));
  const tone = ({ shown }) => (["allow", "deny", "audit", "ask"].includes(shown) ? shown : "");
  put(
    "records-note",
    `${count(records, "record")} in this view.`,
    chosen.folded
      ? ` To fit, ${number(chosen.folded)} are folded into earlier rows like them, which a time filter takes whole.`
      : "",
    chosen.bare
      ? ` ${count(chosen.bare, "row")} of tasks without findings lack details such as the path. The command prints them.`
      : "",
  );
  put(
    "records",
    table(
      [
        ["Time", "tight", (row) => moment(rows.time[row], 23)],
        ["Task", "wide", (row) => taskLink(tasks[rows.task[row]])],
        ["Event", "tight", (row) => shapeOf(row).event],
        ["Verdict", "tight", (row) => make("span." + tone(shapeOf(row)), shapeOf(row).shown)],
        ["Destination", "wide", (row) => place(shapeOf(row))],
        ["Detail", "main", recordDetail],
      ],
      { length: records - chosen.folded, first: (amount) => firstOf(each, compare, amount) },
      25,
    ),
  );
}

function statements(lines, total = lines.length) {
  const shown =
    total > lines.length ? [...lines, `... and ${number(total - lines.length)} more`] : lines;
  return make(
    "pre",
    (total ? shown : ["(empty: everything is denied)"]).map((line) => make("div", String(line))),
  );
}

function drawPolicies() {
  const inView = new Uint8Array(tasks.length),
    list = make("div");
  for (const { task } of chosen.tasks) inView[task.index] = 1;
  const items = data.policies
    .map((policy, index) => ({
      policy,
      index,
      users: policy.members.filter((member) => inView[member]),
    }))
    .filter((item) => item.users.length);
  const more = paged(
    list,
    inOrder(items),
    ({ policy, index, users }) =>
      foldable(
        "policy " + index,
        [
          count(policy.statement_count, "statement"),
          policy.audit ? " in audit mode" : "",
          ", for ",
          someNames(users, (user) => tasks[user].name),
        ],
        () => [
          statements(policy.statements ?? [], policy.statement_count),
          make("small", "SHA-256 " + (policy.sha256 ?? "unknown")),
          [policy.ceilings]
            .flat()
            .filter(Array.isArray)
            .map((ceiling) => [make("p", "Under this ceiling:"), statements(ceiling)]),
        ],
      ),
    5,
  );
  const unlisted = data.policy_count - data.policies.length;
  put(
    "policies",
    list,
    more,
    unlisted
      ? make(
          "p.note",
          `${number(unlisted)} more did not fit in this ` +
            "report. A task's start record has its policy.",
        )
      : items.length
        ? ""
        : make("p.note", "None in this view."),
  );
}

function drawIntegrity() {
  const [word, , tone] = integrity(),
    { conclusion, problems } = data.verification;
  put(
    "integrity",
    make("p", make("b." + tone, word + ". "), conclusion),
    problems.length
      ? table(
          [
            ["Status", "tight", (item) => make("span.high", item.status)],
            ["Task", "wide", (item) => item.task ?? ""],
            ["First bad line", "", (item) => `${item.file}:${item.line ?? 1}`],
            ["Why", "main", (item) => item.detail],
          ],
          inOrder(problems),
          10,
        )
      : "",
    make(
      "p.note",
      data.read.unreadable_files
        ? count(data.read.unreadable_files, "file") + " could not be read. "
        : "",
      "This covers every file, whatever the view. Only a copy kept elsewhere can show that a task's whole log was deleted.",
    ),
  );
}
