"""reload: all or nothing, logged, and never a way round a ceiling or a budget."""

import json
import threading

import pytest

from lab import log, net
from lab.client import wait_for
from lab.sandbox import request
from running import create


def reaches(sandbox, host):
    return sandbox.get("connect", host).status == 200


def echoes(flow):
    return flow.send("ping").read(4) == b"ping"


@pytest.mark.each_user
def test_reload_replaces_and_add_extends_and_both_are_logged(outgate):
    task = create(outgate, "--label", "pool=warm", "--label", "job=none")
    sandbox = task.sandbox()

    def reached():
        return [host for host in ("ok.test", "no.test", "example.com") if reaches(sandbox, host)]
    assert reached() == []
    reply = task("reload", "--allow", "ok.test", "--label", "job=7", "--json").ok()
    assert json.loads(reply)["labels"] == {"pool": "warm", "job": "7"}
    assert len(task.log.find("policy")) == 1
    assert reached() == ["ok.test"]
    outgate.write("more.policy", "# More\nexample.com\n")
    task("reload", "--add", "--policy", "more.policy").ok()
    assert reached() == ["ok.test", "example.com"]
    task("reload", "--allow-host", "no.test").ok()
    assert reached() == ["no.test"]
    assert "denies everything" in task("reload").stderr
    assert reached() == []
    records = task.stop()
    reloads = records.find("policy")
    assert [len(record["policy"]) for record in reloads] == [1, 2, 1, 0]
    assert all(record["labels"] == {"pool": "warm", "job": "7"} for record in reloads)
    assert reloads[3]["policy_sha256"] == records[0]["policy_sha256"]
    assert reloads[3]["policy_sha256"] != reloads[0]["policy_sha256"]
    assert records.one("connect", host="example.com", verdict="allow")["rule"] == "more.policy:2"


@pytest.mark.parametrize("via", ["connect", "transparent"])
@pytest.mark.parametrize("change", ["allow example.com:7", "allow *:7\ndeny ok.test",
                                    f"allow *:7\ndeny {net.OK4}\ndeny [{net.OK6}]"])
def test_revoked_flows_are_closed_and_others_kept(outgate, via, change):
    task = create(outgate, "--allow", "ok.test:7", "--allow", "example.com:7")
    sandbox = task.sandbox()
    revoked, kept = (sandbox.open(via, host, net.ECHO) for host in ("ok.test", "example.com"))
    assert echoes(revoked) and echoes(kept)
    task("reload", "--policy", outgate.write("next.policy", change)).ok()
    assert task.log.one("close")["error"] == "revoked"
    assert revoked.rest() == b"" and echoes(kept)
    assert [flow["host"] for flow in task.status()["open"]] == ["example.com"]


def test_a_flow_is_closed_when_its_rule_becomes_stricter(outgate):
    task = create(outgate, "--allow", "ok.test", "--allow", "private.test:7 private",
                  "--inspectable", "ok.test")
    sandbox = task.sandbox()
    opaque = sandbox.connect("ok.test", 443).tls("ok.test")
    private = sandbox.connect("private.test", net.ECHO)
    assert opaque.send(request()).response().status == 200 and echoes(private)
    task("reload", "--allow", "ok.test methods=GET", "--allow", "private.test:7").ok()
    assert len(task.log.find("close", error="revoked")) == 2


def test_a_standin_address_from_before_opens_nothing(lab, outgate):
    task = create(outgate, "--allow", "ok.test:25")
    sandbox = task.sandbox()
    standin = sandbox.standin("ok.test")
    task("reload").ok()
    lab.forget()
    assert sandbox.is_cut(standin, net.BANNER) and lab.seen() == []
    assert task.stop().one("connect", host="ok.test")["reason"] == "not_listed"


@pytest.mark.each_user
@pytest.mark.parametrize("address", [net.OK4, net.OK6])
def test_address_rules_come_and_go(outgate, address):
    task = create(outgate)
    sandbox = task.sandbox()
    with pytest.raises(ConnectionRefusedError):
        sandbox.connect(address, net.ECHO)
    task("reload", "--allow", f"{net.bracket(address)}:7").ok()
    flow = sandbox.connect(address, net.ECHO)
    assert echoes(flow)
    task("reload", "--add", "--allow", f"{net.NO4}:7").ok()
    assert echoes(flow)
    task("reload").ok()
    assert flow.rest() == b""
    with pytest.raises(ConnectionRefusedError):
        sandbox.connect(address, net.ECHO)
    assert task.stop().attempts("packet", address=address, reason="direct_address") == 2


@pytest.mark.parametrize("options, text, words", [
    ([], "no.test\nno.test/path\n", "next.policy:2"),
    ([], "no.test\nexpect deny no.test\n", "expected no.test"),
    (["--policy", "absent.policy"], "no.test\n", "absent.policy"),
    (["--add"], "no.test\nallow ok.test:7 private\n", "ok.test"),
    ([], "no.test\nsecret TOKEN no.test\n", "--secret TOKEN"),
    ([], "no.test\nallow example.com inspect\n", "--inspectable 'example.com'"),
    ([], "allow *.no.test inspect\nno.test\n", "--inspectable '*.no.test'"),
    (["--ceiling", "next.policy"], "no.test\n", "no option --ceiling"),
    (["--label", "bare"], "no.test\n", "KEY=VALUE")])
def test_a_refused_reload_changes_nothing(outgate, options, text, words):
    task = create(outgate, "--allow", "ok.test:7", "--inspectable", "no.test")
    sandbox = task.sandbox()
    flow = sandbox.connect("ok.test", net.ECHO)
    outgate.write("next.policy", f"{text}allow {net.NO4}:7\nlimit lifetime 1ms\n")
    result = task("reload", "--policy", "next.policy", "--label", "job=7", *options)
    assert result.returncode == 2 and words in result.stderr, result
    assert echoes(flow) and not reaches(sandbox, "no.test")
    with pytest.raises(ConnectionRefusedError):
        sandbox.connect(net.NO4, net.ECHO)
    assert task.status()["labels"] == {}
    assert task.stop().find("policy") == []


def test_no_attempt_sees_a_policy_between_two(outgate):
    """Both policies allow ok.test, and deny no.test in spite of a wide allow."""
    filler = "".join(f"host{number}.example.com\n" for number in range(2000))
    policies = [outgate.write("a.policy", f"allow *\n{filler}deny no.test\n"),
                outgate.write("b.policy", f"{filler}ok.test\n")]
    task = create(outgate, "--policy", policies[0])
    sandbox, answers = task.sandbox(), set()
    reloads = threading.Thread(
        target=lambda: [task("reload", "--policy", policies[turn % 2]) for turn in range(1, 9)])
    reloads.start()
    for _ in range(2000):
        answers.add((reaches(sandbox, "ok.test"), reaches(sandbox, "no.test")))
        if not reloads.is_alive():
            break
    reloads.join()
    assert answers == {(True, False)}
    assert len(task.stop().find("policy")) == 8


def test_a_ceiling_holds_though_its_file_changes(lab, outgate):
    ceiling = outgate.write("ceiling.policy", "ok.test\n")
    task = create(outgate, "--ceiling", ceiling)
    outgate.write("ceiling.policy", "allow *\n")
    task("reload", "--allow", "*").ok()
    sandbox = task.sandbox()
    assert reaches(sandbox, "ok.test") and not reaches(sandbox, "no.test")
    assert lab.seen(address=net.NO4) == lab.seen(address=net.NO6) == []
    assert task.stop().one("connect", host="no.test")["reason"] == "ceiling"


@pytest.mark.parametrize("detour", ["", "ok.test\n"], ids=["same", "away-and-back"])
@pytest.mark.parametrize("text", ["allow ok.test:7\nlimit upload 1000\n",
                                  "allow ok.test:7 upload=1000\n"], ids=["task", "rule"])
def test_an_upload_budget_is_not_reset(outgate, text, detour):
    policy = outgate.write("budget.policy", text)
    task = create(outgate, "--policy", policy)
    sandbox, data = task.sandbox(), b"x" * 600
    assert sandbox.connect("ok.test", net.ECHO).send(data).read(600) == data
    if detour:
        task("reload", "--policy", outgate.write("detour.policy", detour)).ok()
    task("reload", "--policy", policy).ok()
    sandbox.connect("ok.test", net.ECHO).send(data)
    wait_for(lambda: task.log.find("close", error="limit"), "the budget to run out", seconds=20)
    assert task.stop()[-1]["totals"]["sent"] <= 1000


def test_a_reload_cannot_lift_a_ceilings_lifetime(outgate):
    longer, path = outgate.write("long.policy", "limit lifetime 1h\n"), outgate.logs / "log.jsonl"
    # On a loaded machine a short lifetime can run out before the reload.
    for seconds in (1, 5, 25):
        ceiling = outgate.write("ceiling.policy", f"limit lifetime {seconds}s\n")
        outgate("create", "--task", "capped", "--ceiling", ceiling, "--log", path)
        reloaded = outgate("reload", "capped", "--policy", longer).returncode == 0
        outgate("wait", "capped")
        if reloaded:
            break
    assert reloaded and log.read(path)[-1]["cause"] == "lifetime"


@pytest.mark.parametrize("via", ["connect", "transparent"])
def test_a_reserved_name_is_inspected_and_gets_a_secret_given_at_the_start(outgate, via):
    task = create(outgate, "--inspectable", "*.ok.test", "--secret", "TOKEN",
                  env={"TOKEN": "the-real-token"})
    policy = outgate.write("job.policy", "allow api.ok.test methods=GET\nsecret TOKEN api.ok.test")
    task("reload", "--policy", policy).ok()
    standin = task.sandbox().standin("api.ok.test")
    route = ["--noproxy", "*", "--resolve", f"api.ok.test:443:{standin}"]

    def curl(*options):
        return outgate.spawn(
            *task.enter(), "curl", "-sS", *(route if via == "transparent" else []), *options,
            "-H", f"X-Token: {task.info['env']['TOKEN']}", "https://api.ok.test/",
            env=task.info["env"]).wait().ok()
    assert curl() == "hello from api.ok.test\n"
    curl("-X", "DELETE")
    (seen,) = outgate.lab.seen("http")
    assert seen["headers"]["x-token"] == "the-real-token"
    assert task.stop().one("http", method="DELETE")["reason"] == "request_not_listed"


def test_a_task_from_run_can_be_reloaded(outgate):
    sandbox = outgate.sandbox("--task", "job")
    assert not reaches(sandbox, "ok.test")
    outgate("reload", "job", "--allow", "ok.test").ok()
    assert reaches(sandbox, "ok.test")


def test_reloads_cannot_pile_up_labels(outgate):
    task = create(outgate, *(f"--label=key{number}=x" for number in range(64)))
    task("reload", "--label", "key0=changed").ok()
    result = task("reload", "--label", "one=more")
    assert result.returncode == 2 and "up to 64 labels" in result.stderr
    assert len(task.stop().one("policy")["labels"]) == 64
