"""Between equal patterns, rules that name methods or paths decide; a plain rule adds nothing."""

import json

import pytest

from lab import net

NARROW, SAID = "ok.test methods=GET", "adds nothing"
GET_THEN_POST = "curl -sf https://ok.test/ && curl -sf -d x https://ok.test/"


def verdicts(outgate, *options, url="https://ok.test/"):
    return [json.loads(outgate("policy", "explain", "--json", *options, "--method", method,
                               url).stdout)["verdict"] for method in ("GET", "POST")]


@pytest.mark.parametrize("options", [
    ["--allow", NARROW, "--allow", "ok.test"],
    ["--allow", "ok.test:* methods=GET", "--allow-host", "ok.test"],
    ["--policy", "plain", "--allow", NARROW],
    ["--allow", "ok.test", "--ceiling", "both"],
], ids=["options", "every port", "file", "ceiling"])
def test_a_plain_rule_lets_no_post_through(lab, outgate, options):
    outgate.write("plain", ".ok.test inspect\n")
    outgate.write("both", f"ok.test\n{NARROW}\n")
    task = outgate.sh(GET_THEN_POST, *options)
    assert [seen["method"] for seen in lab.seen("http")] == ["GET"]
    assert task.log.one("http", method="POST")["verdict"] == "deny"
    assert task.stderr.count(SAID) == 1


@pytest.mark.parametrize("narrow, plain", [
    (NARROW, "ok.test"), (NARROW, ".ok.test"), (".ok.test methods=GET", "ok.test:443"),
    (NARROW, "ok.test inspect"), (NARROW, "ok.test websocket upload=1MB"),
    ("ok.test:* methods=GET", "ok.test"), ("ok.test:* methods=GET", "ok.test:*"),
    ("ok.test:* methods=GET", "ok.test:443 as=tcp"), ("*.test methods=GET", "*.test"),
])
def test_in_either_order_and_policy_check_says_so(outgate, narrow, plain):
    for lines in [narrow, plain], [plain, narrow]:
        path = outgate.write("p", "\n".join(lines))
        assert verdicts(outgate, "--policy", path) == ["allow", "deny"]
        findings = json.loads(outgate("policy", "check", "--json", path).ok())["findings"]
        assert [(found["line"], found["code"]) for found in findings
                if SAID in found["message"]] == [(lines.index(narrow) + 1, "shadowed")]


def test_what_a_plain_rule_keeps(outgate):
    """Other ports, other patterns, and its budget."""
    options = ["--allow=ok.test:443 methods=GET", "--allow=.ok.test upload=1kB"]
    assert verdicts(outgate, *options, url="http://ok.test/") == ["allow", "allow"]
    assert verdicts(outgate, *options, url="https://a.ok.test/") == ["allow", "allow"]
    assert "at most 1kB" in outgate("policy", "explain", *options, "ok.test").ok()
    assert verdicts(outgate, "--allow=*.test methods=GET", "--allow=ok.test") == ["allow", "allow"]
    assert verdicts(outgate, "--allow", NARROW, "--allow=ok.test paths=/*") == ["allow", "allow"]
    assert SAID not in outgate.run("--allow=ok.test:*", "--allow", NARROW, "--", "true").stderr


def test_a_plain_rule_adds_no_websocket(outgate):
    box = outgate.sandbox("--allow", NARROW, "--allow", "ok.test websocket")
    connection = box.open("transparent", "ok.test", 80)
    connection.send(b"GET /websocket HTTP/1.1\r\nHost: ok.test\r\nConnection: Upgrade\r\n"
                    b"Upgrade: websocket\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n")
    assert connection.response().status == 403
    box.finish()


def test_both_forms_of_a_preset(outgate):
    both = outgate.write("both", "use python\nuse python:read\n")
    assert verdicts(outgate, "--policy", both, url="https://pypi.org/") == ["allow", "deny"]
    assert outgate("policy", "check", "--strict", both).returncode == 1
    outgate("policy", "diff", both, outgate.write("read", "use python:read\n")).ok()
    assert "closes" in outgate("policy", "diff", outgate.write("all", "use python\n"), both).stdout
    for quiet, times in ([], 2), (["--quiet"], 0):
        task = outgate.run("--use=python", "--use=python:read", *quiet, "--", "true")
        assert task.stderr.count(SAID) == times


def test_create_and_reload_say_so(outgate):
    created = outgate("create", "--task", "t", "--allow", NARROW, "--allow", "ok.test")
    try:
        assert json.loads(created.ok())["task"] == "t" and SAID in created.stderr
        assert SAID not in outgate("reload", "t", "--allow", NARROW).stderr
        added = outgate("reload", "t", "--add", "--allow-host", "ok.test")
        assert added.returncode == 0 and SAID in added.stderr
    finally:
        outgate("stop", "t").ok()


def write_log(outgate, policy, requests, **start):
    place = {"flow": 1, "host": "ok.test", "port": 443, "verdict": "allow"}
    records = [{"event": "start", "format": 1, "policy": policy, **start},
               {"event": "connect", **place, "addresses": [net.OK4]},
               *({"event": "http", **place, "method": method, "path": path}
                 for method, path in requests)]
    return outgate.write("log.jsonl", "".join(
        json.dumps({"time": "2026-01-02T03:04:05.000000Z", "task": "t", "task_id": "0" * 16,
                    "seq": seq, **record}) + "\n" for seq, record in enumerate(records)))


def test_each_log_replays_as_it_was_judged(outgate):
    policy = [f"allow {NARROW}", "allow ok.test"]
    same = outgate.write("same", "\n".join(policy))
    old = write_log(outgate, policy, [("POST", "/")])
    assert "no verdict changes" in outgate("policy", "replay", old).ok()
    assert "1 now denied" in outgate("policy", "replay", "--policy", same, old).stdout
    assert "methods=POST" in outgate("policy", "suggest", old).ok()

    new = outgate.mkdir("new") / "log.jsonl"
    assert outgate.sh(GET_THEN_POST, "--policy", same, "--log", new).returncode != 0
    assert "no verdict changes" in outgate("policy", "replay", new).ok()
    assert "no verdict changes" in outgate("policy", "replay", "--policy", same, new).ok()


def test_suggest_writes_no_plain_rule_that_a_narrow_one_would_void(outgate):
    log = write_log(outgate, ["allow ok.test inspect"], [("GET", "/a"), ("odd", "/../b")],
                    narrow_wins=True)
    suggested = outgate.write("suggested", outgate("policy", "suggest", log).ok())
    assert "no verdict changes" in outgate("policy", "replay", "--policy", suggested, log).ok()
