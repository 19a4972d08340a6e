"""The worker is a fresh exec without a network, and the monitor ends its log if it dies."""

import json
import os
import signal
from pathlib import Path

import pytest

from lab.client import wait_for

SIGNED = "--sign-key", "key.pem"


@pytest.fixture
def keys(outgate):
    outgate.spawn("sh", "-ec", "openssl genpkey -algorithm ed25519 -out key.pem; "
                  "openssl pkey -in key.pem -pubout -out public.pem").wait().ok()


def start_of_stack(pid):
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return next(line for line in maps if line.endswith("[stack]")).split()[0].split("-")[1]


@pytest.mark.root
def test_the_worker_is_a_fresh_exec(outgate):
    task = outgate.sandbox("--allow", "ok.test").task
    worker = task.worker_pid
    assert Path(f"/proc/{worker}/cmdline").read_bytes() == b"outgate-worker\0"
    assert start_of_stack(worker) != start_of_stack(task.pid)


@pytest.mark.each_user
def test_the_worker_has_no_link_but_loopback(outgate):
    task = outgate.sandbox().task

    def links(pid):
        rows = Path(f"/proc/{pid}/net/dev").read_text().splitlines()[2:]
        return {row.split(":")[0].strip() for row in rows}

    assert links(task.dialler_pid) == links("self")
    assert "lo" in links(task.worker_pid) < links("self")
    assert Path(f"/proc/{task.worker_pid}/net/route").read_text().count("\n") <= 1


def kill_after_a_flow(outgate, path, before_kill=lambda: None):
    box = outgate.sandbox(*SIGNED, "--task", "doomed", "--allow", "ok.test:7", "--log", path)
    assert box.open("connect", "ok.test", 7).send("\0abc").read(4) == b"\0abc"
    before_kill()
    for _ in range(2):  # the second is answered in a later turn of the worker's loop
        outgate("status", "doomed").ok()
    os.kill(box.task.worker_pid, signal.SIGKILL)
    assert wait_for(lambda: box.task.returncode) == 125 and "died" in box.task.stderr


def assert_ended(outgate, *pieces):
    end = json.loads(pieces[-1].read_text().splitlines()[-1])
    assert (end["event"], end["cause"]) == ("end", "failure")
    assert (end["totals"]["sent"], end["totals"]["received"]) == (4, 4)
    outgate("log", "verify", "--key", "public.pem", *pieces).ok()


@pytest.mark.each_user
def test_the_monitor_ends_the_log_of_a_killed_worker(outgate, keys):
    path = outgate.logs / "task.jsonl"
    kill_after_a_flow(outgate, path)
    assert_ended(outgate, path)


def test_the_monitor_ends_a_log_that_was_rotated(outgate, keys):
    path, old = outgate.logs / "task.jsonl", outgate.logs / "task.jsonl.1"

    def rotate():
        path.rename(old)
        wait_for(lambda: path.exists() and path.stat().st_size)

    kill_after_a_flow(outgate, path, rotate)
    assert_ended(outgate, old, path)
    path.write_bytes(old.read_bytes() + path.read_bytes())  # the lab checks the whole chain


def test_the_monitor_ends_a_log_that_is_a_pipe(outgate, keys):
    path = outgate.logs / "pipe"
    os.mkfifo(path)
    with open(os.open(outgate.own(path), os.O_RDWR | os.O_NONBLOCK), "rb", 0) as pipe:
        kill_after_a_flow(outgate, path)
        copy = outgate.logs / "copy.jsonl"
        copy.write_bytes(pipe.read(65536))
    assert_ended(outgate, outgate.own(copy))
