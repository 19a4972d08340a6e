"""The tools that read logs, on the rarer records as a real worker writes them."""

import csv
import io
import json
import os
import signal
import socket
from pathlib import Path

import pytest

import running
from lab import net
from lab.client import wait_for

FLOOD, UPLOAD = 30000, 200_000


def ask(outgate, *arguments):
    return json.loads(outgate(*arguments, "--json").stdout)


def stage(outgate):
    """A signed task with a reload, a gap, and an upload that is still open at a checkpoint."""
    outgate.spawn("sh", "-ec", "openssl genpkey -algorithm ed25519 -out key.pem; "
                  "openssl pkey -in key.pem -pubout -out public.pem").wait().ok()
    task = running.create(outgate, "--sign-key", "key.pem", "--label", "phase=fetch",
                          "--allow", "ok.test:80")
    box = task.sandbox()
    assert [box.get("absolute", host).status for host in ("ok.test", "v4.test")] == [200, 403]
    task("reload", "--allow", "v4.test:9", "--label", "phase=test").ok()
    box.open("connect", "v4.test", 9).send(bytes(UPLOAD))
    with box.socket(net.NO4, socket.SOCK_DGRAM) as sender:
        for port in range(1000, 1000 + FLOOD):
            sender.sendto(b"x", (net.NO4, port))
    wait_for(lambda: [record for record in task.log.find("checkpoint")
                      if record["totals"]["sent"] > UPLOAD and record["totals"]["denied"] > FLOOD])
    assert task.log.find("gap")
    return task


def check_show(outgate, path):
    rows = outgate("log", "show", "--event", "policy,gap", path).ok()
    assert "phase=test" in rows and "cause=" in rows and "count=" in rows
    for option in (["--host", "v4.test"], ["--address", net.OK4]):
        assert "open=1: 200.0 kB to v4.test" in outgate(
            "log", "show", "--event", "checkpoint", *option, path).ok()
    assert outgate("log", "show", "--event", "checkpoint", "--host", "no.test", path).ok() == ""
    assert "v4.test:9" not in outgate("log", "show", "--label", "phase=fetch", path).ok()


def check_summary(outgate, path, *more_findings):
    summary = ask(outgate, "log", "summary", path)
    assert {finding["kind"] for finding in summary["findings"]} == {
        "upload_after_denial", "port_scan", "gap", *more_findings}
    assert "a gap whose cause is" in json.dumps(summary["findings"])
    buckets = ask(outgate, "log", "report", path)["timeline"]["buckets"]
    assert sum(sent for _, _, sent in buckets) == summary["totals"]["sent"]
    assert summary["totals"]["denied"] + summary["totals"]["undescribed"] == FLOOD + 1
    assert summary["destinations"][0].items() >= {"destination": "v4.test", "sent": UPLOAD}.items()


def check_exports(outgate, path):
    def export(form):
        return outgate("log", "export", "--format", form, "--event", "policy,gap,checkpoint",
                       path).ok()

    rows = list(csv.DictReader(io.StringIO(export("csv"))))
    ecs, ocsf = (list(map(json.loads, export(form).splitlines())) for form in ("ecs", "ocsf"))
    events = [row["event"] for row in rows]
    assert set(events) == {"policy", "gap", "checkpoint"}
    assert [document["event"]["action"] for document in ecs] == events
    assert [document["metadata"]["event_code"] for document in ocsf] == events
    policy, gap = events.index("policy"), events.index("gap")
    assert ecs[policy]["outgate"]["policy"] == ["allow v4.test:9"]
    assert int(rows[gap]["count"]) == ecs[gap]["outgate"]["count"] == ocsf[gap]["count"]
    assert ecs[-1]["outgate"]["open"] == ocsf[-1]["unmapped"]["open"] != []


def check_policy_tools(outgate, path):
    replay = ask(outgate, "policy", "replay", path)
    assert (replay["changes"], replay["attempts"] + replay["undescribed"]) == ([], FLOOD + 4)
    assert [rule["statement"] for rule in ask(outgate, "policy", "suggest", path)["rules"]] == [
        "allow ok.test:80", "allow v4.test:9"]
    policy = ("--allow", "ok.test:80", "--allow")
    outgate("policy", "replay", *policy, f"v4.test:9 upload={UPLOAD}", path).ok()
    (change,) = ask(outgate, "policy", "replay", *policy, "v4.test:9 upload=1kB", path)["changes"]
    assert change.items() >= {"host": "v4.test", "verdict": "deny", "limit": "upload"}.items()


def test_reloads_gaps_and_checkpoints(outgate):
    task = stage(outgate)
    path = task.info["log"]
    check_show(outgate, path)
    check_summary(outgate, path)
    check_exports(outgate, path)
    killed = outgate.write("killed.jsonl", Path(path).read_bytes())
    task.stop()
    check_summary(outgate, killed, "missing_end")
    check_summary(outgate, path)
    for log, status in ((killed, "cut"), (path, "intact")):
        check_policy_tools(outgate, log)
        (verified,) = ask(outgate, "log", "verify", "--key", "public.pem", log)["tasks"]
        assert verified["status"] == status and verified["signed_through_line"] > 10


@pytest.mark.parametrize("form", ["csv", "ecs", "ocsf"])
def test_export_follows_a_task_with_its_labels(outgate, form):
    box = outgate.sandbox("--label", "team=blue")
    follower = outgate.spawn("outgate", "log", "export", "--format", form, "--follow",
                             "--verdict", "deny", outgate.logs)
    for host in ("first.no.test", "second.no.test"):
        box.lookup(host)
        follower.expect(host)
    box.finish()
    outgate.sh("curl -s third.no.test", "--label", "team=blue")
    wait_for(lambda: "third.no.test" in follower.stdout and follower.stdout.endswith("\n"))
    lines = follower.stdout.splitlines()
    assert len(lines) == 3 + (form == "csv") and all("blue" in line for line in lines[-3:])


@pytest.mark.parametrize("logged, path", [
    ("inspect", "/a/" + "x" * 9000 + "/../y"), ("inspect", "/a/" + "x" * 17000),
    ("paths=/a/*", "/a/" + "%41" * 3000), ("inspect", "/a/\xff"), ("paths=/a/*", "/a/.\xe9"),
], ids=["ambiguous past the cut", "too long to judge", "cut in an escape", "ff", "latin-1"])
def test_a_path_that_the_log_cannot_hold(outgate, logged, path):
    """`suggest` still covers the request, and `replay` does not guess."""
    box = outgate.sandbox("--allow", f"ok.test:80 {logged}")
    assert box.get("absolute", "ok.test", path=path).status == 200
    assert box.finish().one("http")["path"] != path
    log = box.task.log_path
    outgate("policy", "replay", log).ok()
    assert ask(outgate, "policy", "replay", "--allow", "ok.test paths=/a/*", log)["unknown"] == 1
    policy = outgate("policy", "suggest", log).ok()
    assert ("paths=/a/* " in policy) == (logged != "inspect")
    box = outgate.sandbox("--policy", outgate.write("next.policy", policy))
    assert box.get("absolute", "ok.test", path=path).status == 200
    box.finish()


def test_a_killed_worker_hides_no_upload_from_the_summary(outgate):
    box = outgate.sandbox("--allow", "ok.test:7")
    flow = box.open("transparent", "ok.test", 7)
    for _ in range(20):
        flow.send(bytes(10_000))
        flow.read(10_000)
    box.standin("ok.test")  # the worker has finished a turn since
    os.kill(box.task.worker_pid, signal.SIGKILL)
    summary = ask(outgate, "log", "summary", box.task.wait().log_path)
    assert (summary["totals"]["sent"], summary["totals"]["received"]) == (200_000, 200_000)
    (finding,) = summary["findings"]
    assert (finding["kind"], finding["outcome"]) == ("failure", "got_out")
