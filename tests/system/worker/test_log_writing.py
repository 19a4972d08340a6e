"""The writer's side of the log: signatures, checkpoints, --group, and a log that is full."""

import base64
import grp
import json
import stat

import pytest
from lab import net
from lab.client import wait_for
from memory import memory_of


@pytest.fixture
def keys(outgate):
    outgate.spawn("sh", "-ec", "openssl genpkey -algorithm ed25519 -out key.pem; "
                  "openssl pkey -in key.pem -pubout -out public.pem").wait().ok()


def test_a_running_task_signs_checkpoints_of_its_open_flows(outgate, keys):
    path = outgate.logs / "task.jsonl"
    box = outgate.sandbox("--sign-key", "key.pem", "--allow", "ok.test:7", "--log", path)
    assert box.open("connect", "ok.test", 7).send("\0abc").read(4) == b"\0abc"
    checkpoint = wait_for(lambda: box.task.log.find("checkpoint"))[0]
    assert checkpoint["open"] == [{"flow": 1, "host": "ok.test", "address": net.OK4, "port": 7,
                                   "sent": 4, "received": 4}]
    assert checkpoint["totals"]["sent"] == 4 and len(checkpoint["signature"]) == 128
    assert "running" in outgate("log", "verify", "--json", "--key", "public.pem", path).stdout
    box.finish()
    outgate("log", "verify", "--key", "public.pem", path).ok()


@pytest.mark.root
def test_only_the_monitor_holds_the_key(outgate, keys):
    pem = (outgate.work / "key.pem").read_bytes().split()[3]
    seed = base64.b64decode(pem)[-32:]
    task = outgate.start("--sign-key", "key.pem", "--", "sh", "-c", "cat key.pem; echo read; cat")
    task.expect("read")
    assert any(seed in part for part in memory_of(task.pid))
    assert not any(seed in part or pem in part for part in memory_of(task.worker_pid))
    assert task.wait().ok() == "read\n"


def test_a_key_of_the_wrong_kind_stops_the_task(outgate, keys):
    task = outgate.run("--sign-key", "public.pem", "--", "echo", "ran")
    assert (task.returncode, task.stdout) == (125, "") and "openssl genpkey" in task.stderr
    assert not list(outgate.logs.iterdir())


@pytest.mark.root
def test_a_group_can_read_the_log_and_others_cannot(outgate):
    outgate.logs.chmod(0o755)
    outgate.run("--task", "shared", "--group", "nogroup", "--log", outgate.logs, "--", "true").ok()
    outgate.run("--task", "private", "--log", outgate.logs, "--", "true").ok()
    files = {path.name.split(".")[0]: path.stat() for path in outgate.logs.glob("*/*.jsonl")}
    assert stat.S_IMODE(files["private"].st_mode) == 0o600
    assert stat.S_IMODE(files["shared"].st_mode) == 0o640
    assert files["shared"].st_gid == grp.getgrnam("nogroup").gr_gid
    shown = outgate.spawn("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups",
                          "outgate", "log", "show", "--json", outgate.logs).wait()
    assert {json.loads(line)["task"] for line in shown.stdout.splitlines()} == {"shared"}, shown
    refused = outgate.run("--group", "no-such-group", "--", "true")
    assert refused.returncode == 125 and "no-such-group" in refused.stderr


@pytest.mark.parametrize("event, leaves",
                         [("resolve", "dns"), ("connect", "tcp"), ("http", "data")])
def test_nothing_leaves_on_a_record_that_did_not_fit(lab, outgate, event, leaves):
    def fetch(limit):
        outgate.write("task.policy", f"allow ok.test\nlimit log {limit}")
        path = outgate.logs / f"{limit}.jsonl"
        task = outgate.run("--log", path, "--policy", "task.policy", "--", "curl", "ok.test")
        return task, path.read_text()

    _, whole = fetch(9999)
    assert lab.seen(leaves)
    lab.forget()
    task, _ = fetch(whole.index(f'"event":"{event}"'))
    assert task.returncode == 125 and task.log[-1]["cause"] == "log_full"
    assert not lab.seen(leaves)


def test_a_link_where_the_log_goes_is_not_followed(outgate):
    victim = outgate.write("victim", "")
    (outgate.work / "task.jsonl").symlink_to(victim)
    task = outgate.spawn(net.OUTGATE, "run", "--log", "task.jsonl", "--", "true").wait()
    assert task.returncode == 125 and "symbolic link" in task.stderr
    assert victim.read_text() == ""
