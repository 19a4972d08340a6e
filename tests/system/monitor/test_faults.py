"""Faults in mid-traffic: it stops, the log stays readable, and nothing is left behind.

The `lab` fixture fails a test that leaves a process, a mount or a link. SECURITY.md names the
tests of the other faults.
"""

import contextlib
import fcntl
import json
import os
import random
import signal
import time
from pathlib import Path

import pytest

from lab import net
from lab.client import descendants, processes, wait_for
from lab.sandbox import request

REQUESTS = 'curl -s "http://ok.test/$0-[1-100000]" >/dev/null'


def assert_readable_and_complete(lab, outgate, task):
    """outgate's own reader finds every request that a mock has seen."""
    arrived = {event["path"] for event in lab.seen("http")}
    shown = outgate("log", "show", "--json", "--event", "http", task.log_path).stdout
    assert arrived <= {json.loads(line)["path"] for line in shown.splitlines()}
    assert task.log[0]["event"] == "start"


@pytest.mark.each_user
@pytest.mark.parametrize("victim", ["pid", "worker_pid", "dialler_pid"])
def test_sigkill_at_random_moments_of_traffic(lab, outgate, victim):
    before, chance = lab.host_state(), random.Random(victim)
    for n in range(5):
        lab.forget()
        task = outgate.start("--task", "doomed", "--allow", "ok.test",
                             "--", "sh", "-c", REQUESTS, n)
        wait_for(lambda: lab.seen("http"))
        family, pid = {task.pid, *descendants(task.pid)}, getattr(task, victim)
        time.sleep(chance.uniform(0, 0.05))  # picks the moment; any is a fair one
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not family & processes().keys(), "the task's processes to end")
        assert task.wait().returncode == (-signal.SIGKILL if victim == "pid" else 125)
        assert_readable_and_complete(lab, outgate, task)
        # A worker that outlives its monitor closes the log.
        assert victim != "pid" or task.log[-1]["cause"] == "failure"
    assert lab.host_state() == before
    assert outgate("list", "--json").ok() == ""


@pytest.mark.each_user
def test_sigkill_of_the_worker_during_the_set_up(lab, outgate):
    for n in range(10):
        task = outgate.start("--task", "doomed", "--", "sleep", "1000")
        children = Path(f"/proc/{task.pid}/task/{task.pid}/children")
        worker = int(wait_for(lambda: children.read_text().split())[0])
        time.sleep(n * 0.002)  # picks the stage; any is a fair one
        os.kill(worker, signal.SIGKILL)
        assert task.wait().returncode == 125 and "worker" in task.stderr


def test_a_log_that_a_full_disk_tore_is_readable(lab, outgate):
    lab.admin("mount", "-t", "tmpfs", "-o", "size=32k", "small", outgate.logs)
    lab.undo.callback(lab.admin, "umount", "--lazy", outgate.logs)
    task = outgate.run("--allow", "ok.test", "--", "sh", "-c", REQUESTS, 0)
    assert task.returncode == 125 and lab.seen("http")
    assert_readable_and_complete(lab, outgate, task)
    assert outgate("log", "verify", task.log_path).returncode == 1


@pytest.fixture
def stall(lab, outgate):
    """Starts a task, and fills its log, which is a pipe that nobody reads."""
    def start(*options):
        path = outgate.logs / "pipe"
        os.mkfifo(path)
        pipe = os.open(outgate.own(path), os.O_RDWR | os.O_NONBLOCK)
        lab.undo.callback(os.close, pipe)
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        box = outgate.sandbox("--allow", "ok.test", "--log", path, *options)
        with contextlib.suppress(BlockingIOError):
            while os.write(pipe, b"\n"):
                pass
        box.proxy().send(request("http://ok.test/"))
        return box.task
    return start


def test_a_worker_that_is_stuck_in_its_log_does_not_outlive_the_monitor(lab, stall):
    task = stall()
    worker = task.worker_pid
    task.popen.kill()
    wait_for(lambda: worker not in processes(), "the worker to end")
    assert lab.seen() == []


@pytest.mark.stress
def test_a_log_that_stays_stalled_does_not_hold_up_the_timeout(lab, stall):
    task = stall("--timeout", "5s")
    assert task.popen.wait() == 125 and "stalled" in task.stderr
    assert lab.seen() == []


def test_a_slow_resolver_delays_only_its_own_flow(lab, outgate):
    lab.dns("slow.ok.test", net.OK4, delay=1)
    box = outgate.sandbox("--allow", ".ok.test")
    slow = box.proxy().send(request("http://slow.ok.test/", "slow.ok.test"))
    assert box.get("absolute", "ok.test").status == 200
    assert slow.response().status == 200
    assert len(box.finish().find("resolve", host="slow.ok.test")) == 1
