"""Under a flood the counts stay exact, memory stays bounded, and service goes on or returns."""

import hashlib
import socket
from pathlib import Path

import pytest

from crowd import is_waiting, question
from lab import net
from lab.client import wait_for
from load import (HALF_A_HEAD, HALF_A_HELLO, HALF_A_QUESTION, Crowded, assert_bounded,
                  assert_comes_to_rest, assert_totals_add_up, figure, serve_crowd, serves)

# Each flood runs at its full size under `make check-stress`, and at a twentieth by default.
each_size = pytest.mark.parametrize("share", [
    pytest.param(20, id="small"),
    pytest.param(1, id="full", marks=[pytest.mark.stress, pytest.mark.timeout(1800)])])


@each_size
def test_a_flood_of_packets_is_counted_exactly(lab, outgate, share):
    half = 150_000 // share
    box = Crowded(outgate, "--allow", "ok.test:7,9")
    assert box.do("open_flows", "ok.test", net.ECHO, 1) == 1
    transfer, digest, block = box.connect("ok.test", net.DIGEST), hashlib.sha256(), bytes(10_000)
    box.begin("scan", net.NO4, 0, half)
    box.begin("scan", net.METADATA4, 0, 1)
    box.begin("scan_beside_echoes", net.NO4, half, half, 20)
    sent = 0

    def carry_on():
        nonlocal sent
        transfer.send(block)
        digest.update(block)
        sent += len(block)
        return not box.is_busy()
    wait_for(carry_on, "the flood to end", seconds=900)
    count = half + box.result()
    transfer.socket.shutdown(socket.SHUT_WR)
    assert transfer.rest().decode() == f"{sent} {digest.hexdigest()}\n"
    assert_bounded(box.task)

    log = box.finish()
    assert log.attempts(reason="protocol_not_allowed") == count
    assert log.one(reason="metadata") == log.one("packet", address=net.METADATA4, port=1024)
    assert log[-1]["totals"]["denied"] == count + 1
    assert {event["address"] for event in lab.seen()} <= {net.OK4, net.OK6, net.RESOLVER4}
    size = box.task.log_path.stat().st_size
    figure(f"{count} datagrams, {len(log)} records, {size / 1e6:.1f} MB of log")


def has_unread_questions(box):
    """A worker that waits for the ident process seems at rest, and its full queue drops one."""
    sockets = Path(f"/proc/{box.task.pid}/net/udp").read_text().splitlines()[1:]
    return any(int(line.split()[4].split(":")[1], 16) for line in sockets)


def weather(outgate, box, *calls, is_loaded=lambda: True):
    """Runs the workload's calls while a second task is served, and sees the first recover."""
    beside = outgate.sandbox("--allow", "ok.test")
    for call in calls:
        box.begin(*call)

    def is_over():
        assert serves(beside)
        return not box.is_busy()
    wait_for(is_over, "the flood to end", seconds=900)
    assert_comes_to_rest(box.task, is_loaded)
    assert serves(beside) and not beside.finish().find(verdict="deny")
    box.do("hang_up")
    wait_for(lambda: not has_unread_questions(box) and serves(box), "service to return")
    assert_bounded(box.task)
    log = box.finish()
    assert_totals_add_up(log)
    return log


@each_size
def test_a_flood_of_denied_names(lab, outgate, share):
    count = 300_000 // share
    box = Crowded(outgate, "--allow", "ok.test")
    log = weather(outgate, box, ("ask", "n%d.no.test", 0, count))
    assert log[-1]["totals"]["denied"] == count
    assert {event["name"] for event in lab.seen("dns")} == {"ok.test"}


@each_size
def test_a_flood_of_allowed_names_for_a_resolver_that_is_silent(lab, outgate, share):
    count, askers = 100_000 // share, []

    def is_resolving():
        """The worker soon gives up on a name, and is then asked again."""
        if askers and is_waiting(askers[-1]):
            return True
        askers.append(box.socket(net.GATEWAY4, socket.SOCK_DGRAM))
        askers[-1].sendto(question("n0.ok.test"), (net.GATEWAY4, 53))
        return False
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.bind(("127.0.0.1", 0))
        lab.etc("hosts", f"{net.OK4} ok.test\n")
        box = Crowded(outgate, "--allow", ".ok.test",
                      "--resolver", "%s:%d" % resolver.getsockname())
        assert serves(box)
        log = weather(outgate, box, ("ask", "n%d.ok.test", 0, count), is_loaded=is_resolving)
    asked = log.attempts("dns") - log.attempts("dns", host="ok.test")
    assert asked + log.attempts("gap") == count + len(askers)


@each_size
def test_a_flood_of_connections(lab, outgate, share):
    count = 20_000 // share
    serve_crowd(lab, "many.test", 7)
    box = Crowded(outgate, "--allow", "ok.test", "--allow", "many.test:7")
    log = weather(outgate, box, ("churn", "many.test", 7, count), ("churn", "many.test", 8, count),
                  ("churn", net.GATEWAY4, net.PROXY, count))
    assert log.attempts("connect", port=7) == count
    assert len(log.find("close", port=7)) == len(log.find("connect", port=7, verdict="allow"))
    assert log.attempts(reason="port_not_listed") == count
    assert log.attempts("connect", host=None) == count


@each_size
def test_a_flood_of_slow_clients(lab, outgate, share):
    count = 3000 // share
    serve_crowd(lab, "many.test", 443)
    box = Crowded(outgate, "--allow", "ok.test", "--allow", "many.test")
    # At the full size the heads take all the memory for buffers, so that every hello is reset.
    ports = {net.PROXY, 53} if share == 1 else {net.PROXY, 443, 53}
    log = weather(outgate, box, ("stall", net.GATEWAY4, net.PROXY, HALF_A_HEAD, 60_000, count),
                  ("stall", "many.test", 443, HALF_A_HELLO, 16_000, count),
                  ("stall", net.GATEWAY4, 53, HALF_A_QUESTION, 0, count),
                  is_loaded=lambda: ports <= set(box.do("waiting_ports")))
    assert log.attempts("connect", host=None) + log.attempts("http", verdict="deny") == count
    assert len(log.find("close", host="many.test", sent=0)) == count
    assert log.attempts("dns", verdict="deny") == count
