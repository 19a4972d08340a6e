"""`until=` ends a rule, and the end of an allow opens nothing."""

import datetime
import json

import pytest

from lab import net
from logbook import Task

PAST, FAR = "until=2020-01-01", "until=2999-01-01"


def explain(outgate, policy, *arguments):
    return json.loads(outgate("policy", "explain", "--json", "--policy", outgate.write("p", policy),
                              *arguments).stdout)


def from_now(**delta):
    return datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(**delta)


@pytest.mark.parametrize("policy, get, post", [
    (f"ok.test {FAR}", None, None),
    (f"ok.test {PAST}", "expired", "expired"),
    (f"ok.test {PAST}\nok.test", None, None),
    (f"ok.test {PAST}\n*.test", None, None),
    (f"ok.test {PAST}\n*.test methods=GET", None, "expired"),
    (f"ok.test methods=POST {PAST}\nok.test methods=GET", None, "expired"),
    (f"ok.test methods=GET,POST {PAST}\n*.test methods=GET", None, "expired"),
    (f"ok.test methods=GET {PAST}\nok.test", "expired", "expired"),
    (f"ok.test methods=GET {PAST}\n*.test", "expired", "expired"),
    (f"ok.test {PAST}\n*.test methods=GET {PAST}\n*", "expired", "expired"),
    (f"ok.test upload=1MB {PAST}\n*.test", "expired", "expired"),
    (f"ok.test {PAST}\n*.test private", "expired", "expired"),
    (f"ok.test {PAST}\n*.test as=tcp", "expired", "expired"),
    (f"ok.test push=refs/heads/a {PAST}\n*.test", "expired", "expired"),
    (f"ok.test\ndeny ok.test {FAR}", "denied_by_rule", "denied_by_rule"),
    (f"ok.test\ndeny ok.test {PAST}\ndeny ok.test methods=POST {PAST}", None, None),
    (f"ok.test {PAST}\nask ok.test", "not_approved", "not_approved"),
    (f"ask ok.test {PAST}", "not_listed", "not_listed"),
])
def test_what_is_left_after_the_end(outgate, policy, get, post):
    for lines in policy.splitlines(), policy.splitlines()[::-1]:
        assert [explain(outgate, "\n".join(lines), "--method", method, "https://ok.test/")
                .get("reason") for method in ("GET", "POST")] == [get, post]


def test_what_an_ended_rule_restricted_stays_so(outgate):
    assert explain(outgate, f"ok.test\nok.test upload=1kB {PAST}", "ok.test")["upload"] == 1000
    assert "secrets" not in explain(outgate, f"*.test\nok.test secret=T {PAST}", "ok.test")
    assert explain(outgate, f"ok.test methods=GET {PAST}", "--audit", "ok.test")["reason"]
    outgate("policy", "check", outgate.write("p", f"""
        ok.test methods=POST
        ok.test push=refs/heads/a {PAST}
        expect deny https://ok.test/a.git ref=refs/heads/a
        expect deny https://ok.test/a.git ref=refs/heads/main
        expect allow no.test {PAST}""")).ok()


@pytest.mark.parametrize("policy, starts", [
    (f"ok.test {PAST}\nexpect allow ok.test", True),
    (f"ok.test {PAST}\nask ok.test\nexpect allow ok.test", True),
    (f"ok.test {PAST}\ndeny ok.test until=2019-01-01\nexpect allow ok.test", True),
    (f"ok.test {PAST}\nexpect allow no.test", False),
    (f"ok.test\ndeny ok.test {PAST}\nexpect deny ok.test", False),
])
def test_an_exception_that_ends_fails_the_review_and_not_every_task(outgate, policy, starts):
    file = outgate.write("p", policy)
    assert outgate("policy", "check", file).returncode == 1
    assert (outgate.run("--policy", file, "--", "true").returncode == 0) == starts


def test_the_cure_names_the_date_in_a_ceiling_too(outgate):
    assert PAST in explain(outgate, f"ok.test {PAST}", "ok.test")["cure"]
    ceiling = outgate.write("c", f"*.test {PAST}")
    answer = explain(outgate, "ok.test", "--ceiling", ceiling, "ok.test")
    assert answer["reason"] == "ceiling" and "expired" in answer["cure"]


@pytest.mark.parametrize("value", ["2027-02-30", "01/03/2027", "27-03-01", "2027-03-01T10:00", "7d",
                                   "2027-03-01T25:00Z", "0000-01-01", "2027-03-01x"])
def test_an_unclear_date_is_an_error(outgate, value):
    checked = outgate("policy", "check", outgate.write("p", f"ok.test until={value}"))
    assert checked.returncode == 1 and "until= takes" in checked.stdout


def test_check_warns_ahead_and_after(outgate):
    policy = (f"a.test until={from_now(days=3):%F}\nb.test until={from_now(days=30):%F}\n"
              f"*.github.io {PAST}\ndeny d.test {PAST}\nb.test:443")
    found = json.loads(outgate("policy", "check", "--json", outgate.write("p", policy)).ok())
    assert [(each["line"], each["code"]) for each in found["findings"]] == \
        [(1, "expiring"), (3, "expired"), (4, "expired")]
    assert "no longer stops" in found["findings"][2]["message"]


@pytest.mark.parametrize("old, new, status", [
    (f"ok.test {FAR}", "ok.test until=2999-01-02", 1), (f"ok.test {FAR}", "ok.test", 1),
    (f"ok.test {PAST}", f"ok.test {FAR}", 1), ("ok.test", f"ok.test {FAR}", 0),
    (f"ok.test {PAST}", "", 0), ("*.test\ndeny ok.test", f"*.test\ndeny ok.test {FAR}", 1),
    (f"*.test\nok.test methods=GET {PAST}", "*.test", 1), ("ok.test", "no.test", 1),
    (f"ok.test\nsecret T ok.test {FAR}", "ok.test\nsecret T ok.test", 1),
])
def test_diff_fails_on_what_opens_now_or_later(outgate, old, new, status):
    files = outgate.write("a", old), outgate.write("b", new)
    assert outgate("policy", "diff", "--fail-on", "opens", *files).returncode == status


@pytest.mark.parametrize("until, denied", [
    ("2026-03-01", 1), ("2026-03-02", 0), ("2026-02-28", 2), ("2026-03-02T01:00+01:00", 1),
    ("2026-03-01T23:59:59Z", 2), ("2026-03-01T19:00:01-05:00", 0)])
def test_replay_judges_by_each_records_time(outgate, until, denied):
    """One connection in the last second of March 1st, and one in the first of the next day."""
    task = Task("t", at=12 * 3600 - 2)
    for flow in 1, 2:
        task.add("connect", verdict="allow", flow=flow, host="ok.test", port=443)
    shown = outgate("policy", "replay", "--json", f"--allow=ok.test until={until}",
                    outgate.write("t.jsonl", bytes(task)), env={"TZ": "Asia/Tokyo"})
    assert json.loads(shown.stdout)["now_denied"] == denied


def test_suggest_keeps_the_date(outgate):
    log = outgate.write("t.jsonl", bytes(Task("t", policy=[f"allow *.test {FAR}"]).flow()))
    assert f"allow ok.test:443 {FAR}" in outgate("policy", "suggest", log).ok()


def test_a_running_task_loses_what_the_rule_allowed(outgate):
    """The date comes by a reload, once the flow is open, so a slow machine changes nothing."""
    box = outgate.sandbox("--task=ending", f"--allow=ok.test:80,{net.ECHO}")
    flow = box.open("transparent", "ok.test", net.ECHO)
    assert flow.send(b"x").read(1) == b"x"
    outgate("reload", "ending",
            f"--allow=ok.test:80,{net.ECHO} until={from_now(seconds=2):%FT%TZ}").ok()
    with pytest.raises(ConnectionError):
        flow.read(1)
    refusal = box.get("connect", "ok.test")
    assert refusal.status == 403 and "expired" in refusal.text
    box.finish()
    assert box.task.log.one("close")["error"] == "revoked"
    assert box.task.log.one("connect", verdict="deny")["reason"] == "expired"
    outgate("policy", "replay", box.task.log_path).ok()
