"""`limit log`: past it the log takes only what settles the account, whatever the sandbox does."""

import json
import socket
import time

import pytest
from dns.rcode import SERVFAIL

from crowd import question
from lab import net
from lab.client import suspended, wait_for
from lab.log import Log
from lab.sandbox import request
from load import assert_totals_add_up

LIMIT = 100_000


@pytest.fixture
def box(outgate):
    policy = f"allow ok.test:7,80\nallow *.ok.test:7\nlimit log {LIMIT}\n"
    return outgate.sandbox("--policy", outgate.write("policy", policy))


def size(box):
    return box.task.log_path.stat().st_size


def fill(box, up_to):
    """A reply comes before its record, so each is awaited: no question follows the last."""
    box.lookup("ok.test")
    box.lookup(f"{up_to}.no.test")  # a new denial is written at once, with all before it
    while (before := size(box)) <= up_to:
        box.lookup("ok.test")
        wait_for(lambda: size(box) > before, "the record")


def past_the_limit(outgate, box):
    """Waits for the end. Returns the records behind the one that passed the limit."""
    assert box.task.wait().returncode == 125 and "reached `limit log`" in box.task.stderr
    outgate("log", "verify", box.task.log_path).ok()
    log = box.task.log
    assert_totals_add_up(log)
    assert log[-1]["totals"]["allowed"] == log.attempts(verdict="allow")
    assert len(log.find("close")) == len(log.find("connect", verdict="allow"))
    tail = Log(log[box.task.log_path.read_bytes()[:LIMIT].count(b"\n") + 1:])
    assert set(tail.events[:-1]) <= {"close", "gap"} and tail[-1]["cause"] == "log_full"
    gaps = [(gap["cause"], gap["reason"]) for gap in tail.find("gap")]
    assert len(gaps) == len(set(gaps))
    return tail


def test_a_full_log_does_not_grow_while_the_monitor_is_suspended(lab, outgate, box):
    flow, standin = box.connect("ok.test", net.ECHO), box.standin("ok.test")
    assert flow.send("\0").read(1) == b"\0"
    sender = box.socket(net.NO4, socket.SOCK_DGRAM)
    with suspended(box.task.pid):
        fill(box, LIMIT)
        assert flow.rest() == b""
        wait_for(lambda: box.task.log.find("close"))
        lab.forget()
        full, rounds, until = size(box), 0, time.monotonic() + 2.5  # counts fall due each second
        while not rounds or time.monotonic() < until:
            rounds += 1
            assert box.lookup("ok.test").rcode() == SERVFAIL
            assert box.lookup(f"n{rounds}.ok.test").rcode() == SERVFAIL
            assert box.is_cut(standin, net.ECHO)
            assert "limit" in box.get("connect", "ok.test").text
            assert not box.lookup(f"n{rounds}.no.test").answer
            assert box.is_cut(net.METADATA4, 80)
            sender.sendto(b"x", (net.NO4, rounds + 1000))
            box.hang_up()
            time.sleep(0.02)  # a pace that the test's own descriptors can keep up with
        assert size(box) == full
    tail = past_the_limit(outgate, box)
    assert {gap["reason"]: gap["count"] for gap in tail.find("gap", limit="log")} == {
        "limit": 4 * rounds, "not_listed": rounds, "metadata": rounds,
        "protocol_not_allowed": rounds}
    assert lab.seen() == []
    assert f"denied {net.METADATA4}:80" in box.task.stderr and "log: " in box.task.stderr
    summary = json.loads(outgate("log", "summary", "--json", box.task.log_path).ok())
    evidence = {finding["kind"]: finding["evidence"] for finding in summary["findings"]}
    assert "metadata" in evidence and "`limit log`" in evidence["gap"]


def questions(pattern):
    def prepare(box):
        asker = box.socket(net.GATEWAY4, socket.SOCK_DGRAM)
        return lambda n: asker.sendto(question(pattern.format(n)), (net.GATEWAY4, 53))
    return prepare


def connections(box):
    standin = box.standin("ok.test")
    return lambda n: box.connect(standin, net.ECHO)


def requests(box):
    standin = box.standin("ok.test")
    flows = [box.connect(standin, 80) for _ in range(BURST)]
    assert all(flow.send(request()).response().status == 200 for flow in flows)
    return lambda n: flows[n].send(request("/" + "x" * 8000))


BURST = 25  # sockets that one turn of the event loop serves
BURSTS = {"known names": questions("ok.test"), "new names": questions("n{}.ok.test"),
          "denied names": questions("n{}.no.test"), "connections": connections,
          "requests": requests}


@pytest.mark.parametrize("kind", BURSTS)
def test_a_burst_that_passes_the_limit_in_one_turn_is_counted(outgate, box, kind):
    attempt = BURSTS[kind](box)
    fill(box, LIMIT - 1500)
    before = sum("verdict" in record for record in box.task.log)
    with suspended(box.task.worker_pid):
        for n in range(BURST):
            attempt(n)
    wait_for(lambda: box.task.returncode)
    assert past_the_limit(outgate, box).attempts("gap") > BURST - 10
    totals = box.task.log[-1]["totals"]
    assert totals["allowed"] + totals["denied"] == before + BURST


def test_repeats_that_are_held_at_the_limit_are_counted(outgate, box):
    with suspended(box.task.pid):
        fill(box, LIMIT - 8000)
        for n in 2 * list(range(10)):
            box.lookup(f"n{n}.no.test")
        fill(box, LIMIT)
    past_the_limit(outgate, box)
    assert box.task.log.attempts(reason="not_listed") == 20 + 2  # and one from each fill()


def test_a_full_log_is_the_cause_though_the_workloads_exit_is_heard_first(outgate, box):
    asker, monitor = box.socket(net.GATEWAY4, socket.SOCK_DGRAM), box.task.pid
    asker.connect((net.GATEWAY4, 53))
    with suspended(monitor):
        box.task.end_input()
        box.task.await_workload()
        for _ in range(LIMIT // 200):
            asker.send(question("ok.test"))
            asker.recv(512)
    past_the_limit(outgate, box)


def test_a_log_that_the_last_waiting_attempts_fill_is_the_cause_too(outgate, box):
    asker, worker = box.socket(net.GATEWAY4, socket.SOCK_DGRAM), box.task.worker_pid
    fill(box, LIMIT - 20_000)
    with suspended(worker):
        for n in range(150):
            asker.sendto(question(f"n{n}.no.test"), (net.GATEWAY4, 53))
        box.task.end_input()
        box.task.await_workload()
    assert past_the_limit(outgate, box).one("gap")["reason"] == "not_listed"


def test_a_reload_may_raise_the_limit_with_a_record_that_passes_the_old_one(outgate, box):
    fill(box, LIMIT - 1000)
    rules = "".join(f"allow n{n}.ok.test:7\n" for n in range(100))
    outgate("reload", box.task.log[0]["task"], "--policy",
            outgate.write("next", f"{rules}limit log 1GB\n")).ok()
    assert size(box) > LIMIT and box.standin("n1.ok.test")
    assert box.finish()[-1]["cause"] == "exit"


def test_a_reload_whose_record_fills_the_log_is_not_called_refused(outgate, box):
    fill(box, LIMIT - 1000)
    rules = [f"--allow=n{n}.ok.test:7" for n in range(100)]
    outgate("reload", box.task.log[0]["task"], "--add", *rules).ok()
    wait_for(lambda: box.task.returncode)
    assert past_the_limit(outgate, box).events == ["end"] and box.task.log.one("policy")
