"""Puts a task under load, and measures what that costs its two processes."""

import contextlib
import json
import os
import time
from pathlib import Path

import crowd
from lab import net
from lab.client import descendants, peak_memory, wait_for
from lab.sandbox import Sandbox

MEMORY_MAX = 64_000_000
# A sanitizer's shadow and quarantine would be all that a measure of memory shows.
SANITIZED = b"__asan_init" in Path(net.OUTGATE).read_bytes()

# What a slow client sends of a request's head, a ClientHello and a DNS question.
HALF_A_HEAD = "GET http://ok.test/ HTTP/1.1\r\nHost: ok.test\r\nX: "
HALF_A_HELLO = "\x16\x03\x01\x40\x00\x01\x00\x3f\xfc\x03\x03"
HALF_A_QUESTION = "\x00\x40\x00"


class Crowded(Sandbox):
    """A sandbox whose workload is crowd.py."""

    def __init__(self, outgate, *options, **keywords):
        script = outgate.write("crowd.py", Path(crowd.__file__).read_text())
        task = outgate.start(*options, "--", "/usr/bin/python3", script, **keywords).expect("ready")
        (pid,) = (pid for pid, name in descendants(task.pid).items() if name == "python3")
        super().__init__(outgate.lab, pid, task)
        self.lines = 1

    def begin(self, *call):
        self.task.send(json.dumps(call) + "\n")
        self.lines += 1

    def is_busy(self):
        assert self.task.returncode is None, self.task
        return self.task.stdout.count("\n") < self.lines

    def result(self):
        wait_for(lambda: not self.is_busy(), "the workload", seconds=900)
        return json.loads(self.task.stdout.splitlines()[-1])

    def do(self, *call):
        self.begin(*call)
        return self.result()


def serves(box):
    with contextlib.suppress(ConnectionError):
        return box.get("transparent", "ok.test").status == 200


def serve_crowd(lab, name, port):
    address, _ = lab.site(name)
    lab.serve(["/usr/bin/python3", crowd.__file__, address, port], address, port)


def status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def resident(pid):
    return int(status(pid)["VmRSS"].split()[0]) << 10


def processor_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def figure(text):
    test = os.environ["PYTEST_CURRENT_TEST"].partition("::test_")[2].split()[0]
    print(f"\nfigure: {test}: {text}")


def assert_bounded(task):
    """Neither process has ever passed MEMORY_MAX."""
    monitor, worker = peak_memory(task.pid), peak_memory(task.worker_pid)
    figure(f"peak memory: monitor {monitor / 1e6:.1f} MB, worker {worker / 1e6:.1f} MB")
    assert SANITIZED or max(monitor, worker) < MEMORY_MAX


def assert_comes_to_rest(task, is_loaded=lambda: True):
    """A process that spins is always ready to run, however loaded the machine is.

    A load that the worker ends by a timer would take its spin with it, so a rest counts only if
    `is_loaded()` still holds afterwards.
    """
    pids = task.pid, task.worker_pid

    def rests():
        before = sum(map(processor_seconds, pids))
        time.sleep(0.3)  # the span over which a spin would show
        return (sum(map(processor_seconds, pids)) - before < 0.06 and
                all(status(pid)["State"].startswith("S") for pid in pids))
    wait_for(lambda: rests() and is_loaded(), "the task to rest under its load")


def assert_totals_add_up(log):
    assert log[-1]["totals"]["denied"] == log.attempts(verdict="deny") + log.attempts("gap")
