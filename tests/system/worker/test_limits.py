"""The limits of docs/limits.md: past each comes a refusal that is logged, and service returns."""

import contextlib
import json
import resource
import select
import socket
import ssl
import struct
import time

import pytest
from dns.rcode import SERVFAIL

from crowd import question
from hellos import in_records
from inspected import Inspected
from lab import net
from lab.client import suspended, wait_for
from lab.sandbox import client_hello, request
from load import (HALF_A_HEAD, HALF_A_HELLO, HALF_A_QUESTION, Crowded, assert_bounded,
                  assert_totals_add_up, serve_crowd, serves)


def few_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))


def test_connections_stop_short_of_the_limit_on_descriptors(outgate):
    box = outgate.sandbox("--allow", "*.ok.test:25", "--allow", "ok.test",
                          preexec_fn=few_descriptors)
    standin, fit = box.standin("a.ok.test"), (200 - 96) // 2
    for _ in range(fit):
        assert box.connect(standin, net.BANNER).readline()
    assert box.is_cut(standin, net.BANNER)
    assert box.is_cut(net.GATEWAY4, net.PROXY)
    assert box.standin("b.ok.test"), "look-ups still have descriptors"
    assert box.connections[0].send("\0").read(1) == b"\0"
    assert box.task.log.attempts("connect", reason="limit", limit="connections") == 2
    box.hang_up()
    wait_for(lambda: serves(box))


def test_unfinished_heads_share_one_budget_of_memory(outgate):
    box = Crowded(outgate, "--allow", "ok.test:7,80")
    assert box.do("open_flows", "ok.test", net.ECHO, 1) == 1
    box.do("stall", net.GATEWAY4, net.PROXY, HALF_A_HEAD, 60_000, 1200)
    fit = (16 << 20) // 60_000
    wait_for(lambda: box.task.log.attempts("connect", limit="buffers") >= 1200 - fit)
    assert_bounded(box.task)
    assert box.connect("ok.test", net.ECHO).send("\0").read(1) == b"\0", "a relay needs no buffer"
    box.do("hang_up")
    wait_for(lambda: box.task.log.attempts(verdict="deny") == 1200, "each to be logged")
    assert serves(box)


@pytest.mark.stress
def test_inspected_flows(lab, outgate):
    task = Inspected(outgate, "allow ok.test inspect\nallow example.com\n", via="transparent")
    standin = task.box.standin("ok.test")
    flows = [task.context.wrap_socket(task.box.connect(standin, 443).socket,
                                      server_hostname="ok.test") for _ in range(512)]
    with pytest.raises(ssl.SSLError, match="ALERT"):
        task.open()
    assert task.box.task.log.one("tls", reason="limit")["limit"] == "inspected"
    assert_bounded(task.box.task)
    assert task.box.connect("example.com", 443).tls("example.com")
    flows.pop().close()
    wait_for(lambda: len(task.box.task.log.find("close", host="ok.test")) == 2)
    assert task.ask("/").status == 200
    for flow in flows:
        flow.close()


def hello_with(extension, body):
    """A real client's hello for ok.test, with one more extension."""
    hello, at = client_hello("ok.test")[9:], 34
    for width in (1, 2, 1):  # the session, the suites, the compressions
        at += width + int.from_bytes(hello[at:at + width], "big")
    extensions = hello[at + 2:] + struct.pack(">HH", extension, len(body)) + body
    hello = hello[:at] + struct.pack(">H", len(extensions)) + extensions
    return in_records(b"\1" + len(hello).to_bytes(3, "big") + hello, 16384)


def test_inspected_handshakes_share_one_budget_of_memory(outgate):
    """OpenSSL keeps 3 MB for each of these lists of empty names."""
    task = Inspected(outgate, "allow ok.test inspect")
    box, established = task.box, task.open()
    hello = hello_with(47, struct.pack(">H", 60_000) + b"\0\2\x30\0" * 15_000)
    stalled = [box.open("connect", "ok.test", 443).send(hello) for _ in range(40)]
    for connection in stalled:
        with contextlib.suppress(ConnectionError):
            connection.read(1)
    assert_bounded(box.task)
    assert box.task.log.find("tls", reason="limit", limit="inspected")
    assert established.send(request()).response().status == 200
    for connection in stalled:
        connection.socket.close()
    wait_for(lambda: len(box.task.log.find("close")) == len(stalled))
    assert task.ask("/").status == 200


def test_names_in_flight(lab, outgate):
    """The test holds the resolver's socket, and never answers."""
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.bind(("127.0.0.1", 0))
        box = outgate.sandbox("--allow", "*.ok.test", "--resolver",
                              "%s:%d" % resolver.getsockname())
        asker = box.socket(net.GATEWAY4, socket.SOCK_DGRAM)
        asker.connect((net.GATEWAY4, 53))
        for first in range(0, 600, 100):  # no more at once than any socket holds
            for n in range(first, first + 100):
                asker.send(question(f"n{n}.ok.test"))
            box.lookup("no.test")
        assert asker.recv(512)[3] & 15 == SERVFAIL
        log = box.finish()
    refused = log.attempts("dns", limit="lookups", rcode="SERVFAIL")
    assert 0 < refused <= 600 - 512
    assert len(log.find("resolve")) == len(log.find("dns", verdict="allow")) == 600 - refused


def test_dns_clients(outgate):
    box = outgate.sandbox("--allow", "ok.test")
    idle = [box.socket(net.GATEWAY4) for _ in range(257)]
    for client in idle:
        client.connect((net.GATEWAY4, 53))
    assert idle[-1].recv(1) == b""
    assert box.task.log.one("dns", reason="limit")["limit"] == "dns_clients"
    assert serves(box), "UDP is not held up"
    idle[0].shutdown(socket.SHUT_WR)
    assert idle[0].recv(1) == b""
    assert box.lookup("ok.test", tcp=True).answer


@pytest.mark.parametrize("opening", ["", HALF_A_QUESTION], ids=["silent", "unfinished"])
@pytest.mark.parametrize("still_open", [False, True])
def test_a_dns_client_that_never_asks_is_an_attempt(lab, outgate, opening, still_open):
    box = outgate.sandbox("--allow", "ok.test")
    assert box.lookup("ok.test", tcp=True).answer
    box.connect(net.NO4, 53).send(opening)
    log = box.task.wait().log if still_open else box.finish()
    assert log.one(verdict="deny") == log.one("dns", reason="bad_request", server=net.NO4)
    assert not lab.seen(address=net.NO4)


@pytest.mark.parametrize("server", [net.GATEWAY4, net.GATEWAY6])
def test_questions_that_overflow_their_queue_are_counted_in_a_gap(lab, outgate, server):
    box = outgate.sandbox("--allow", "ok.test")
    asker, worker = box.socket(server, socket.SOCK_DGRAM), box.task.worker_pid
    with suspended(worker):
        for _ in range(8000):
            asker.sendto(question("no.test"), (server, 53))
    log = box.finish()
    assert log.attempts("dns") + log.one("gap", cause="overrun", reason="limit")["count"] == 8000
    assert_totals_add_up(log)


@pytest.mark.root  # on older kernels only root gets so long a backlog
def test_dns_clients_that_still_wait_at_the_end_are_logged(outgate):
    box, count = Crowded(outgate), 12_000
    with suspended(box.task.worker_pid):
        box.do("churn", net.GATEWAY4, 53, count)
        box.task.end_input()
        box.task.await_workload()
    assert box.finish().attempts("dns", verdict="deny") == count


@pytest.mark.parametrize("lookups, clients", [(150, 5), (0, 256)])
def test_using_up_the_descriptors_hides_no_last_attempt(lab, outgate, lookups, clients):
    lab.dns("*.silent.test", silent=True)
    box = outgate.sandbox("--allow", "*.silent.test", preexec_fn=few_descriptors)
    asker, hosts = box.socket(net.GATEWAY4, socket.SOCK_DGRAM), [f"{n}.no.test" for n in range(9)]
    for n in range(lookups):
        asker.sendto(question(f"n{n}.silent.test"), (net.GATEWAY4, 53))
    for _ in range(clients):
        box.connect(net.NO4, 53)
    for _ in range(20):  # turns of the worker's loop, in which it takes all that it can
        box.lookup("no.test")
    for host in hosts:
        box.proxy().send(request(f"{host}:443", f"{host}:443", method="CONNECT"))
    log = box.task.wait().log
    assert log.attempts("dns", server=net.NO4) == clients
    assert [record["host"] for record in log.find("connect")] == hosts


def test_distinct_denials_have_an_allowance_for_each_reason(outgate):
    box, began = outgate.sandbox(), time.monotonic()
    asker = box.socket(net.GATEWAY4, socket.SOCK_DGRAM)
    asker.connect((net.GATEWAY4, 53))
    for first in range(0, 20_000, 100):
        for n in range(first, first + 100):
            asker.send(question(f"n{n}.no.test"))
        for _ in range(100):
            asker.recv(512)
    assert box.is_cut(net.METADATA4, 80)
    log = box.finish()
    described = len(log.find("dns"))
    assert 10_000 <= described <= 10_000 + 100 * (time.monotonic() - began)
    assert log.attempts("gap", cause="flood", reason="not_listed") == 20_000 - described
    assert log.one("packet")["reason"] == "metadata"
    assert "metadata" in box.task.stderr
    assert_totals_add_up(log)


def test_long_text_and_long_lists_are_cut(outgate):
    box = outgate.sandbox("--task", "wordy", "--allow", ".ok.test")
    for n in range(40):
        assert box.get("absolute", f"n{n}.ok.test").status == 200
        box.lookup(f"n{n}.no.test")
    box.proxy().send(request("http://ok.test" + "/" * 9000, "h" * 600)).response()
    box.proxy().send(request("http://" + "!" * 300)).response()
    status = json.loads(outgate("status", "--json", "wordy").ok())
    assert len(status["reached"]) == 32
    assert [entry["reason"] for entry in status["denied"]] == (
        ["not_listed"] * 32 + ["name_mismatch", "bad_name"])
    log = box.finish()
    log.one("http", path="/" * 8192, path_bytes=9000, host_header="h" * 512)
    log.one("connect", raw_hex="21" * 256)


@pytest.mark.stress
def test_handshakes_that_never_finish_are_ended_and_quiet_flows_are_not(lab, outgate):
    serve_crowd(lab, "quiet.test", 7)
    lab.dns("dead.ok.test", net.DEAD4)
    box = outgate.sandbox("--allow", ".ok.test", "--allow", "quiet.test:7", "--allow",
                          "example.com inspect")
    quiet = box.connect("quiet.test", 7).send("\0")
    between_requests = box.connect("ok.test", 80)
    assert between_requests.send(request()).response().status == 200
    began, dribbler = time.monotonic(), box.proxy().send(HALF_A_HEAD)
    stalled = [box.proxy(), box.connect("ok.test", 80).send(HALF_A_HEAD),
               box.connect("ok.test", 443), box.connect("ok.test", 443).send(HALF_A_HELLO),
               box.connect("example.com", 443).send(client_hello("example.com")),
               box.connect("dead.ok.test", 443),
               box.connect(net.GATEWAY4, 53).send(HALF_A_QUESTION)]
    with contextlib.suppress(ConnectionError):
        while not select.select([dribbler.socket], [], [], 1)[0]:
            dribbler.send("a")
    assert 29 < time.monotonic() - began
    for connection in stalled:
        connection.rest()
    assert quiet.send("\1").read(2) == b"\0\1"
    assert between_requests.send(request()).response().status == 200
    log = box.finish()
    assert len(log.find("close", error="timeout")) == 5
    assert log.attempts(reason="bad_request") == 3
