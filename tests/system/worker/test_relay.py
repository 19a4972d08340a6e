"""The relay: bulk data, back-pressure, half-closes, resets, and running out of descriptors."""

import contextlib
import hashlib
import os
import select
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from lab import net, pattern
from lab.client import peak_memory, wait_for
from lab.sandbox import request

each_way = pytest.mark.parametrize("via", ["connect", "transparent"])
MIB = 1 << 20


def descriptors(pid):
    find = ["find", f"/proc/{pid}/fd", "-type", "l", "-printf", "%l\n"]
    return subprocess.run(find, capture_output=True, text=True).stdout.splitlines()


def processor_ticks(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def download(connection, origin, size):
    assert connection.send(request(f"{origin}/bytes/{size}")).response(body=False).status == 200
    for block in pattern.blocks(size):
        assert connection.read(len(block)) == block.tobytes()


def upload(connection, origin, size):
    connection.send(request(f"{origin}/upload", "ok.test", f"Content-Length: {size}", method="PUT"))
    for block in pattern.blocks(size):
        connection.send(block)
    assert connection.response().text == f"{size} {pattern.sha256(size)}\n"


@pytest.mark.parametrize("via, port, size", [
    ("transparent", 80, 1024 * MIB), ("absolute", 80, 32 * MIB), ("connect", 443, 32 * MIB),
    pytest.param("transparent", 443, 1024 * MIB, marks=pytest.mark.stress),
    pytest.param("absolute", 80, 4100 * MIB, marks=pytest.mark.stress),
])
@pytest.mark.timeout(900)
def test_a_big_transfer_each_way_in_constant_memory(outgate, via, port, size):
    box = outgate.sandbox("--allow", "ok.test")
    connection, origin = box.open(via, "ok.test", port), "http://ok.test" * (via == "absolute")
    if port == 443:
        connection.tls("ok.test")
    download(connection, origin, MIB)
    before = peak_memory(box.task.worker_pid)
    download(connection, origin, size)
    upload(connection, origin, size)
    assert peak_memory(box.task.worker_pid) - before < 8 * MIB
    close = box.finish().one("close")
    assert size < close["sent"] < 1.01 * size and size + MIB < close["received"] < 1.1 * size


@each_way
def test_a_server_that_speaks_first(outgate, via):
    box = outgate.sandbox("--allow", "ok.test:25")
    connection = box.open(via, "ok.test", net.BANNER)
    assert connection.readline() == b"220 lab\r\n"
    assert connection.send("EHLO x\r\n").readline() == b"EHLO x\r\n"
    connection.socket.shutdown(socket.SHUT_WR)
    assert connection.rest() == b""
    box.finish().one("close", sent=8, received=17, error=None)


@each_way
@pytest.mark.parametrize("data", [b"", b"G", b"question"], ids=repr)
def test_a_late_reply_after_a_half_close(outgate, via, data):
    connection = outgate.sandbox("--allow", "ok.test:9").open(via, "ok.test", net.DIGEST)
    connection.send(data).socket.shutdown(socket.SHUT_WR)
    assert connection.rest().decode() == f"{len(data)} {hashlib.sha256(data).hexdigest()}\n"


@each_way
def test_a_servers_reset_stays_a_reset(outgate, via):
    box = outgate.sandbox("--allow", f"ok.test:{net.RESET}")
    with pytest.raises(ConnectionResetError):
        box.open(via, "ok.test", net.RESET).send("\0").read(1)
    assert box.finish().one("close")["error"] == "reset"


def test_a_clients_reset_stays_a_reset(outgate):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        box = outgate.sandbox("--allow", f"host.outgate.internal:{port}")
        connection = box.connect("host.outgate.internal", port).send("\0")
        with server.accept()[0] as accepted:
            assert accepted.recv(1) == b"\0"
            connection.abort()
            with pytest.raises(ConnectionResetError):
                accepted.recv(1)


def test_both_directions_at_once(outgate):
    connection = outgate.sandbox("--allow", "ok.test:7").connect("ok.test", net.ECHO)
    blocks = list(pattern.blocks(32 * MIB))
    sender = threading.Thread(target=lambda: [connection.send(block) for block in blocks])
    sender.start()
    assert all(connection.read(len(block)) == block.tobytes() for block in blocks)
    sender.join()


def test_a_server_that_does_not_read_holds_the_client_back(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test:*")
    connection, size = box.connect("ok.test", net.HOLD), 0
    while select.select([], [connection.socket], [], 0.3)[1]:
        size += connection.socket.send(bytes(65536))
        assert size < 128 * MIB, "more than the kernel's buffers hold"
    assert box.get("transparent", "ok.test").status == 200
    lab.release()
    connection.socket.shutdown(socket.SHUT_WR)
    assert connection.rest().decode() == f"{size} {hashlib.sha256(bytes(size)).hexdigest()}\n"


@pytest.mark.root  # no other user may see the worker's descriptors
def test_idle_flows_hold_no_pipe_and_closed_ones_nothing(outgate):
    box = outgate.sandbox("--allow", "ok.test:7")
    standin, worker = box.standin("ok.test"), box.task.worker_pid

    def count(kind):
        return sum(link.startswith(kind) for link in descriptors(worker))

    sockets = count("socket:")
    flows = [box.connect(standin, net.ECHO) for _ in range(200)]
    for flow in flows * 2:
        assert flow.send(bytes(20000)).read(20000) == bytes(20000)
    assert count("pipe:") < 100 and count("socket:") >= 400
    for flow in flows:
        flow.socket.close()
    wait_for(lambda: count("socket:") <= sockets)
    assert len(box.finish().find("close", sent=40000, received=40000, error=None)) == 200


@pytest.mark.root
def test_stalled_flows_share_a_few_pipes_and_the_rest_copy(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test:*")
    worker = box.task.worker_pid
    before = sum(link.startswith("pipe:") for link in descriptors(worker))
    sent = {box.connect("ok.test", net.HOLD).socket: 0 for _ in range(20)}
    while ready := select.select([], sent, [], 0.3)[1]:
        for sender in ready:
            sent[sender] += sender.send(bytes(65536))
    assert sum(link.startswith("pipe:") for link in descriptors(worker)) - before <= 2 * 16
    lab.release()
    for flow in box.connections:
        flow.socket.shutdown(socket.SHUT_WR)
        assert int(flow.rest().split()[0]) == sent[flow.socket]


def test_a_flow_that_is_open_at_the_end_is_closed_in_the_log(outgate):
    box = outgate.sandbox("--allow", "ok.test:7")
    assert box.connect("ok.test", net.ECHO).send("\0").read(1) == b"\0"
    box.task.wait().log.one("close", error="ended", sent=1, received=1)


@pytest.mark.root
def test_descriptors_run_out_then_free_up(outgate):
    box = outgate.sandbox("--allow", "ok.test:25")
    standin, worker = box.standin("ok.test"), box.task.worker_pid
    owner = os.stat(f"/proc/{worker}")
    subprocess.run(["prlimit", f"--pid={worker}", f"--nofile={len(descriptors(worker)) + 20}:"],
                   user=owner.st_uid, group=owner.st_gid, check=True)
    flows = []
    for number in range(60):
        flows.append(box.connect(standin, net.BANNER))
        if number < 10:  # one at a time, or a dial that failed would free a descriptor again
            assert flows[-1].readline()
    before = processor_ticks(worker)
    time.sleep(1)  # the span over which a spin would show
    assert processor_ticks(worker) - before < os.sysconf("SC_CLK_TCK") / 5
    assert box.task.log.attempts("connect") < 60, "some wait in the backlog"
    for flow in flows:
        flow.abort()

    def serves():
        with contextlib.suppress(ConnectionError):
            return box.connect(standin, net.BANNER).readline()
    wait_for(serves)
    assert box.finish().attempts("connect") > 60


@pytest.mark.stress
@pytest.mark.timeout(900)
def test_a_quiet_stream_lives_and_an_abandoned_flow_does_not(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test:*")
    stream = box.connect("ok.test", 80).send(request("/events"))
    assert stream.response(body=False).status == 200
    box.connect("ok.test", net.HOLD).send("\0").socket.close()
    time.sleep(180)  # the pause under test
    wait_for(lambda: box.task.log.find("close", port=net.HOLD), seconds=600)
    lab.release()
    assert stream.body({"Transfer-Encoding": "chunked"}) == b"data: first\n\ndata: second\n\n"
