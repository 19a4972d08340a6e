"""`outgate watch`, driven through a terminal and read back from an emulated screen."""

import fcntl
import os
import signal
import socket
import struct
import termios
import threading
from concurrent.futures import ThreadPoolExecutor

import pyte
import pytest

from lab import net
from lab.client import wait_for
from questions import asked, attempt, outcome
from running import create

DOWN, PAGE_DOWN = "\x1b[B", "\x1b[6~"


class Watch:
    def __init__(self, outgate, terminal):
        self.terminal, self.screen = terminal, pyte.Screen(80, 24)
        self.stream, self.fed = pyte.Stream(self.screen), 0
        self.resize(24, 80)
        self.process = outgate.spawn(net.OUTGATE, "watch", env={"TERM": "linux"},
                                     **terminal.attached)

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.terminal.slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def lines(self):
        text = self.terminal.unseen()
        self.stream.feed(text[self.fed:])
        self.fed = len(text)
        return [" ".join(line.split()) for line in self.screen.display]

    def shows(self, text):
        try:
            wait_for(lambda: any(text in line for line in self.lines()), repr(text))
        finally:
            print("\n".join(self.screen.display))
        return self

    def type(self, keys):
        self.terminal.type(keys)
        return self

    def quit(self):
        self.type("q")
        wait_for(lambda: self.lines() and self.process.popen.poll() is not None, "watch to end")
        assert self.process.returncode == 0
        assert termios.tcgetattr(self.terminal.slave)[3] & termios.ECHO


def test_each_question_is_answered_with_one_key(outgate, terminal):
    watch = Watch(outgate, terminal).shows("TASKS (0)")
    task = create(outgate, "--task", "agent", "--ask")
    sandbox = task.sandbox()
    held = [attempt(sandbox, f"{name}.ok.test", path="/\u009b2J".encode().decode("latin-1"))
            for name in "abcd"]
    watch.shows("QUESTIONS (4)").type(DOWN).shows("Answer for b.ok.test:80").type("r")
    for name, key in zip("cda", "toa"):
        watch.shows(f"Answer for {name}.ok.test:80").type(key)
    watch.shows("agent: approved a.ok.test:80 (1 waiting)").shows("QUESTIONS (0)")
    assert list(map(outcome, held)) == [200, "not_approved", 200, 200]
    watch.shows("denied b.ok.test:80 not_approved (1)").shows("open a.ok.test:80")
    watch.shows(">agent 0 3 3 1").quit()
    assert "\x9b" not in terminal.text
    assert [(record["host"][0], record["decision"], "until" in record, "once" in record)
            for record in task.stop().find("approval")] == [
        ("b", "refused", False, False), ("c", "approved", True, False),
        ("d", "approved", False, True), ("a", "approved", False, False)]


def test_the_choice_stays_put_beside_a_suspended_task_and_in_a_tiny_window(lab, outgate, terminal):
    first, asleep, last = (create(outgate, "--task", name, "--ask") for name in ("a", "m", "z"))
    os.kill(asleep.pid, signal.SIGSTOP)
    lab.undo.callback(os.kill, asleep.pid, signal.SIGCONT)
    held = attempt(last.sandbox(), "ok.test")
    watch = Watch(outgate, terminal).shows("Answer for ok.test:80")
    attempt(first.sandbox(), "x" * 60 + "." + "y" * 60 + ".no.test")
    watch.shows("QUESTIONS (2)").resize(2, 10)
    watch.shows("a approve>").resize(24, 80)
    watch.shows("Answer for ok.test:80").type("a")
    assert outcome(held) == 200
    watch.shows("yyy.no.test:80").quit()
    assert not first.log.find("approval")


def test_it_needs_a_terminal_that_can_show_it(outgate, terminal):
    assert "needs a terminal" in outgate("watch").stderr
    for name in "dumb", "no-such-terminal":
        process = outgate.spawn(net.OUTGATE, "watch", env={"TERM": name}, **terminal.attached)
        terminal.expect("TERM names no terminal")
        assert process.wait().returncode == 2


@pytest.mark.stress
def test_it_stays_usable_with_200_tasks_and_a_flood(lab, outgate, terminal):
    def start(number):
        outgate("create", "--task", f"idle-{number:03}", "--log", outgate.logs).ok()
        lab.undo.callback(outgate, "stop", f"idle-{number:03}")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(start, range(199)))
    sandbox, over = create(outgate, "--task", "loud", "--ask").sandbox(), threading.Event()
    held = attempt(sandbox, "ok.test")
    asked(outgate, "ok.test:80")
    for number in range(63):
        attempt(sandbox, f"h{number}.no.test")

    def flood(sender):
        for number in range(2_000_000):
            if over.is_set():
                return
            sender.sendto(b"x", (net.NO4, 1024 + number % 60000))
    flooder = threading.Thread(target=flood, args=[sandbox.socket(net.NO4, socket.SOCK_DGRAM)])
    flooder.start()
    try:
        watch = Watch(outgate, terminal).shows("TASKS (200)").shows("QUESTIONS (64)")
        watch.shows("protocol_not_allowed").shows("Answer for ok.test:80").type("a")
        assert outcome(held) == 200
        watch.type("\t" + "k" * 199 + PAGE_DOWN * 10).shows("FLOWS AND DENIALS OF idle-100").quit()
    finally:
        over.set()
        flooder.join()
