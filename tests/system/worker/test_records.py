"""How a task writes its log: every attempt, in order, or no traffic."""

import contextlib
import datetime
import fcntl
import os
import re
import socket
import stat

import pytest

from lab import log as logs
from lab import net
from lab.client import suspended, wait_for
from lab.sandbox import request


@pytest.mark.each_user
def test_a_task_that_does_nothing(lab, outgate):
    task = outgate.run("--task", "build-42", "--label", "job=a=b", "--allow", "ok.test", "--",
                       "sh", "-c", "exit 3")
    start, end = task.log
    assert (start["event"], start["format"], start["task"]) == ("start", 1, "build-42")
    assert (start["labels"], start["command"]) == ({"job": "a=b"}, ["sh", "-c", "exit 3"])
    assert start["node"] == "lab" and start["version"] and "ok.test" in str(start["policy"])
    assert re.fullmatch("[0-9a-f]{64}", start["policy_sha256"])
    assert (end["event"], end["exit"], end["cause"]) == ("end", 3, "exit") and "totals" in end
    assert stat.S_IMODE(task.log_path.stat().st_mode) == 0o600
    assert lab.seen() == []


def test_the_sandboxs_kernel_makes_no_attempt_of_its_own(outgate):
    """Router solicitations and the like would come within its first second."""
    assert outgate.run("--", "sleep", "1.5").log.events == ["start", "end"]


def test_times_are_utc(outgate):
    before = datetime.datetime.utcnow()
    log = outgate.run("--", "true", env={"TZ": "JST-9"}).log
    start, end = (datetime.datetime.strptime(record["time"], "%Y-%m-%dT%H:%M:%S.%fZ")
                  for record in log)
    assert before <= start <= end <= datetime.datetime.utcnow()


@pytest.mark.each_user
def test_the_default_place(outgate):
    folder = "/var/log/outgate" if outgate.user == "root" else outgate.home / ".local/state/outgate"
    task = outgate("run", "--task", "placed", "--", "true")
    start = logs.read(folder).one("start", task="placed")
    path = f"{folder}/{start['time'][:10]}/placed.{start['task_id']}.jsonl"
    assert os.path.isfile(path) and path in task.stderr


def test_tasks_follow_each_other_in_one_file(outgate):
    path = outgate.logs / "shared.jsonl"
    for _ in range(2):
        task = outgate.run("--log", path, "--task", "same", "--", "true")
    assert task.log.events == ["start", "end"] * 2
    assert len({record["task_id"] for record in task.log}) == 2


def test_a_task_starts_on_a_line_of_its_own_after_a_torn_one(outgate):
    path = outgate.logs / "torn.jsonl"
    path.write_text('{"time":"20')
    outgate("run", "--log", outgate.own(path), "--", "true").ok()
    torn, _, rest = path.read_bytes().partition(b"\n")
    assert torn == b'{"time":"20' and logs.parse(rest).events == ["start", "end"]


def test_a_file_in_use_is_refused(outgate):
    path = outgate.logs / "shared.jsonl"
    first = outgate.sandbox("--log", path)
    second = outgate.run("--log", path, "--", "echo", "ran")
    assert (second.returncode, second.stdout) == (125, "") and "folder" in second.stderr
    assert first.finish().events == ["start", "end"]


def test_a_folder_takes_many_tasks_at_once(outgate):
    boxes = [outgate.sandbox("--log", outgate.logs) for _ in range(3)]
    for box in boxes:
        box.task.wait().ok()
    assert logs.read(outgate.logs).events == ["start", "end"] * 3


def test_an_allow_is_written_before_its_first_byte_leaves(lab, outgate):
    lab.dns("dead.test", net.DEAD4)
    box = outgate.sandbox("--allow", "dead.test:7", "--allow", "ok.test")
    box.connect("dead.test", net.ECHO)
    wait_for(lambda: lab.seen("packet", address=net.DEAD4))
    assert box.task.log.find("connect", host="dead.test", verdict="allow")
    box.connect("ok.test", 80).send(request("/events"))
    wait_for(lambda: lab.seen("http"))
    assert box.task.log.find("http", path="/events", verdict="allow")


def test_one_request_then_exit(outgate):
    task = outgate.python("""
        import os, socket
        proxy = socket.create_connection(("198.18.0.1", 3128))
        proxy.send(b"CONNECT no.test:443 HTTP/1.1\\r\\nHost: no.test:443\\r\\n\\r\\n")
        os._exit(0)
        """)
    assert task.log.one("connect")["host"] == "no.test"


def test_a_denial_is_written_at_once_and_its_repeats_are_folded(outgate):
    box = outgate.sandbox()
    assert box.get("connect", "no.test").status == 403
    assert box.task.log.attempts("connect") == 1
    for _ in range(99):
        box.get("connect", "no.test")
    for _ in range(100):
        box.lookup("no.test")
        box.is_cut(net.NO4, 80)
    box.get("connect", "no.test", 81)
    log = box.finish()
    for wanted in ({"event": "connect", "port": 80}, {"event": "dns"}, {"event": "packet"}):
        assert log.attempts(**wanted) == 100 and len(log.find(**wanted)) < 50
    assert log.attempts("connect", port=81) == 1
    assert all(record["last_time"] for record in log if record.get("count", 1) > 1)


def test_allowed_attempts_are_never_folded(outgate):
    box = outgate.sandbox("--allow", "ok.test")
    for _ in range(20):
        box.get("absolute", "ok.test")
    assert len({record["flow"] for record in box.finish().find("http")}) == 20


def test_what_overruns_the_worker_is_counted_in_a_gap(lab, outgate):
    box = outgate.sandbox()
    sender, worker = box.socket(net.NO4, socket.SOCK_DGRAM), box.task.worker_pid
    with suspended(worker):
        for n in range(60000):
            sender.sendto(b"x", (net.NO4, 1000 + n))
            if n == 50000:
                sender.sendto(b"x", (net.METADATA4, 80))
    log = box.finish()
    assert log.find("gap") and {gap["cause"] for gap in log.find("gap")} <= {"overrun", "flood"}
    assert log.attempts("packet") + log.attempts("gap") == 60001
    assert log.one("packet", address=net.METADATA4)["reason"] == "metadata"
    assert lab.seen() == []


def test_text_from_the_sandbox_stays_text(outgate):
    box = outgate.sandbox("--allow", "ok.test")
    for path in ('/"},{\\', "/\xff\xfe", "/\x1b[2J"):
        box.get("transparent", "ok.test", path=path)
    box.proxy().tunnel("\x9b2J\xff.test:443")
    log = box.finish()
    assert len(log.find("http")) >= 3 and log.find("http", path='/"},{\\')
    assert not re.search("[\x1b\x9b]", box.task.stderr + box.task.log_path.read_text())


def test_the_summary_names_what_was_reached_and_denied(outgate):
    script = "curl -s https://ok.test/ https://no.test/ >/dev/null"
    task = outgate.sh(script, "--allow", "ok.test")
    assert task.stdout == ""
    for part in ("ok.test", "no.test", "not_listed", str(task.log_path)):
        assert part in task.stderr
    assert outgate.sh(script, "--allow", "ok.test", "--quiet").stderr == ""


def send_burst(box, count):
    """Sends requests without waiting for their replies."""
    standin = box.standin("ok.test")
    for n in range(count):
        with contextlib.suppress(ConnectionError):
            box.connect(standin, 80).send(request(f"/{n}/{'x' * 500}"))


def assert_all_that_left_is_logged(lab, log):
    arrived = {event["path"] for event in lab.seen("http")}
    assert arrived <= {record["path"] for record in log.find("http", verdict="allow")}
    assert len(lab.seen("tcp")) <= len(log.find("connect", verdict="allow"))


def test_a_stalled_log_stalls_the_traffic(lab, outgate):
    path = outgate.logs / "pipe"
    os.mkfifo(path)
    with open(os.open(outgate.own(path), os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 16384)
        box = outgate.sandbox("--allow", "ok.test", "--log", path)
        send_burst(box, 100)
        wait_for(lambda: lab.seen("tcp"))
        arrived = {event["path"] for event in lab.seen("http")}
        written = bytearray(pipe.read(1 << 20))
        assert arrived <= {record["path"] for record in logs.parse(bytes(written)).find("http")}

        def drained():
            written.extend(pipe.read(1 << 20) or b"")
            return len(lab.seen("http")) == 100
        wait_for(drained)
        box.hang_up()
        box.task.popen.stdin.close()
        os.set_blocking(pipe.fileno(), True)
        log = logs.parse(bytes(written + pipe.readall()))
    assert_all_that_left_is_logged(lab, log)
    assert log[-1]["event"] == "end"


def test_a_full_disk_ends_the_task(lab, outgate):
    lab.admin("mount", "-t", "tmpfs", "-o", "size=16k", "small", outgate.logs)
    lab.undo.callback(lab.admin, "umount", "--lazy", outgate.logs)
    box = outgate.sandbox("--allow", "ok.test")
    standin = box.standin("ok.test")
    connections = [box.socket(standin) for _ in range(100)]
    with contextlib.suppress(OSError):
        for n, connection in enumerate(connections):
            connection.settimeout(5)
            connection.connect((standin, 80))
            connection.sendall(request(f"/{n}").encode())
            connection.recv(1)
    assert box.task.popen.wait() == 125 and "log" in box.task.stderr
    assert 0 < len(lab.seen("http")) < 100
    assert_all_that_left_is_logged(lab, box.task.log)
