"""`policy usage`, and the log's filters on the commands that judge logs again."""

import json
import random

import pytest

from logbook import Task

INSPECTED = ["allow *.test inspect"]


def ask(task, method, path, host="api.test", **fields):
    flow = {"flow": len(task.records), "host": host, "port": 443}
    task.add("dns", verdict="allow", host=host, type="A")
    task.add("connect", verdict="allow", **flow)
    return task.add("http", verdict="allow", method=method, path=path, **flow, **fields)


def usage(outgate, policy, *tasks, options=()):
    outgate.write("p", policy)
    outgate.write("t.jsonl", b"".join(map(bytes, tasks)))
    shown = outgate("policy", "usage", "--json", "--policy", "p", *options, "t.jsonl")
    return json.loads(shown.ok())["rules"]


def unused(outgate, policy, *tasks):
    return [rule["statement"] for rule in usage(outgate, policy, *tasks, options=["--unused"])]


def test_hits_tasks_last_use_and_narrower_rules(outgate):
    first = Task("a").flow("a.ok.test").flow("b.ok.test").deny(host="no.test", port=443, count=3)
    second = ask(Task("b", at=86400, policy=INSPECTED).flow("a.ok.test"), "GET", "/v1/x")
    rules = usage(outgate, "*.ok.test\nidle.test\ndeny no.test\napi.test methods=GET,PUT\n"
                           "deny other.test\nlimit upload 1MB", first, second)
    assert [(rule["hits"], rule["tasks"], rule.get("last_used", "")[:10], rule["unused"])
            for rule in rules] == [(3, 2, "2026-03-02", False), (0, 0, "", True),
                                   (3, 1, "2026-03-01", False), (1, 1, "2026-03-02", False),
                                   (0, 0, "", False)]
    assert rules[0]["narrower"] == ["allow a.ok.test:443", "allow b.ok.test:443"]
    assert rules[3]["narrower"] == ["allow api.test:443 methods=GET paths=/v1/x"]
    text = outgate("policy", "usage", "--policy", "p", "t.jsonl").ok()
    assert "allow idle.test  # can go" in text and "p:1 could be only:" in text


@pytest.mark.parametrize("policy, gone", [
    ("api.test methods=PUT\napi.test methods=GET", ["allow api.test methods=PUT"]),
    ("api.test\napi.test\n*.test", ["allow api.test", "allow *.test"]),
    ("*.test\nb.test methods=GET\nc.test upload=1kB\nd.test", ["allow d.test"]),
    ("api.test methods=PUT\napi.test methods=POST", ["allow api.test methods=POST"]),
    ("api.test\nb.test\nexpect allow b.test\nask c.test\ndeny d.test", []),
    ("api.test\nb.test push=refs/a\nb.test push=refs/b\n"
     "expect allow https://b.test/r ref=refs/a,refs/b", []),
    ("api.test\nb.test methods=POST\nb.test methods=PUT\n"
     "expect allow https://b.test/?_method=PUT method=POST", []),
    ("api.test\nb.test secret=T", ["allow b.test", "secret T b.test"]),
    ("api.test\nuse python", ["allow pypi.org:443", "allow files.pythonhosted.org:443"]),
    ("api.test\nb.test until=2020-01-01", ["allow b.test until=2020-01-01"]),
    ("api.test until=2026-03-01", []),
])
def test_unused_lists_only_what_can_go(outgate, policy, gone):
    assert unused(outgate, policy, ask(Task("t", policy=INSPECTED), "GET", "/")) == gone


def test_what_the_log_does_not_show_keeps_a_rule(outgate):
    both = "ok.test methods=GET\nok.test methods=PUT"
    assert not unused(outgate, both, Task("opaque").flow())
    assert not unused(outgate, both, ask(Task("t", policy=INSPECTED), "GET", "/", "ok.test",
                                         override_methods=["PUT"]))
    assert not unused(outgate, "ok.test", Task("t").add("dns", verdict="allow", host="ok.test"))
    assert not unused(outgate, "use python", Task("t").flow("pypi.org"))


def test_removing_all_the_unused_changes_no_verdict_and_opens_nothing(outgate):
    chance, removed = random.Random(20), 0
    for _ in range(25):
        lines = [chance.choice(["allow"] * 5 + ["deny"]) + " " +
                 chance.choice(["a.test", "b.test", ".a.test", "x.a.test", "*.test"]) +
                 chance.choice(["", "", ":443", ":*"]) +
                 chance.choice(["", "", " methods=GET", " methods=PUT", " paths=/a/*/c"]) +
                 chance.choice(["", "", "", " until=2020-01-01", " until=2026-03-01"])
                 for _ in range(8)]
        task = Task("t", policy=INSPECTED, step=6000)
        for _ in range(4):
            ask(task, chance.choice(["GET", "PUT"]), chance.choice(["/", "/a/b/c"]),
                chance.choice(["a.test", "b.test", "x.a.test"]))
        gone = {rule["rule"] for rule in usage(outgate, "\n".join(lines), task,
                                               options=["--unused"])}
        outgate.write("q", "\n".join(line for number, line in enumerate(lines, 1)
                                     if f"p:{number}" not in gone))
        before, after = (sorted(
            (each["event"], each["host"], each.get("method"), each.get("path"), each["verdict"])
            for each in json.loads(outgate("policy", "replay", "--json", "--policy", name,
                                           "t.jsonl").stdout)["changes"]
            for _ in range(each["count"])) for name in "pq")
        assert before == after, lines
        outgate("policy", "diff", "--fail-on", "opens", "p", "q").ok()
        removed += len(gone)
    assert removed > 25


def test_one_teams_policy_meets_that_teams_tasks(outgate):
    web = Task("w", labels={"team": "web"}).flow("web.test")
    data = Task("d", labels={"team": "data"}).flow("data.test")
    label = ["--label", "team=web"]
    assert [rule["hits"] for rule in usage(outgate, "web.test\ndata.test", web, data,
                                           options=label)] == [1, 0]
    assert outgate("policy", "replay", "--allow=web.test", "t.jsonl").returncode == 1
    outgate("policy", "replay", "--allow=web.test", *label, "t.jsonl").ok()
    suggested = outgate("policy", "suggest", *label, "t.jsonl").ok()
    assert "web.test" in suggested and "data.test" not in suggested and "1 task." in suggested
    for command in ["usage", "--policy=p", "--unused"], ["replay"], ["suggest"]:
        missed = outgate("policy", *command, "--label", "team=wbe", "t.jsonl")
        assert (missed.returncode, missed.stdout) == (2, "")


def test_a_period_is_judged_by_the_policy_of_a_start_before_it(outgate):
    task = Task("t", step=3600).flow().add("policy", policy=["allow b.test"]).flow("b.test")
    log = outgate.write("t.jsonl", bytes(task))
    for period in ["--since", "2026-03-01T16:00"], ["--host", "test"]:
        outgate("policy", "replay", *period, log).ok()
    assert "ok.test" not in outgate("policy", "suggest", "--since", "2026-03-01T16:00", log).ok()
