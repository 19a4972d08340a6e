"""What a task takes of the host's TCP: the kernel's socket memory, and source ports."""

import contextlib
import hashlib
import re
import resource
import select
import socket
import time
from pathlib import Path

import pytest

import source
from inspected import Inspected
from lab import net
from lab.client import accepts, wait_for
from lab.sandbox import request
from load import figure, serve_crowd

MIB = 1 << 20
LIMIT = 128 * MIB
PORT = 5000


@pytest.fixture
def box(lab, outgate):
    """A sandbox that may reach source.py at `box.source`."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, limits[1:] * 2)
    lab.undo.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
    address, _ = lab.site("source.test")
    lab.serve(["/usr/bin/python3", source.__file__, address, PORT], address, PORT)
    box = outgate.sandbox("--allow", f"source.test:{PORT}", "--allow", "ok.test:*")
    box.source = box.standin("source.test")
    return box


def socket_memory(box):
    """What the kernel holds for the gateway: towards the servers, and towards the sandbox."""
    sockets = box.lab.admin("sh", "-c", f"ss -Htnm; nsenter -t {box.task.pid} -n ss -Htnm")
    counts = re.findall(r"skmem:\(r(\d+),.*?,f(\d+),w(\d+),", sockets)
    assert counts
    return sum(int(count) for each in counts for count in each)


def settled_memory(box):
    """The peak, once it has stopped growing."""
    peak = 0
    while (now := socket_memory(box)) > peak * 1.01:
        peak = now
        time.sleep(0.3)  # the span over which growth would show
    figure(f"{max(peak, now) / MIB:.0f} MiB of socket memory")
    return max(peak, now)


def download(box, size):
    return box.connect(box.source, PORT).send(f"{size}\n").socket


def discard(connection, size=1 << 62):
    """Reads so many bytes, or up to the end, and returns how many came."""
    count, scratch = 0, bytearray(MIB)
    while count < size and (got := connection.recv_into(scratch, min(MIB, size - count))):
        count += got
    return count


def fill(connections):
    """Sends until none takes any more, and returns how much each took."""
    poll, by_fd = select.poll(), {each.fileno(): each for each in connections}
    sent = dict.fromkeys(connections, 0)
    for each in connections:
        poll.register(each, select.POLLOUT)
    while ready := poll.poll(300):
        for fd, _ in ready:
            sent[by_fd[fd]] += by_fd[fd].send(bytes(1 << 18))
    return sent


@pytest.mark.parametrize("count, size, read_first", [
    (60, 16 * MIB, 0), (60, 16 * MIB, 6 * MIB), (1000, 400_000, 0),
    pytest.param(3000, MIB, 0, marks=pytest.mark.stress),
    pytest.param(250, 4 * MIB, MIB, marks=pytest.mark.stress),
])
def test_unread_downloads_hold_little_and_arrive_whole(box, count, size, read_first):
    flows = []
    for _ in range(count):
        flows.append(download(box, size))
        assert discard(flows[-1], read_first) == read_first
    assert settled_memory(box) < LIMIT
    assert discard(download(box, 8 * MIB)) == 8 * MIB
    for flow in flows[::max(1, count // 30)]:
        assert discard(flow) == size - read_first
    assert not box.task.log.find("close", error="limit")


@pytest.mark.parametrize("count", [60, pytest.param(3000, marks=pytest.mark.stress)])
def test_uploads_to_a_server_that_does_not_read(box, count):
    flows = [box.connect(box.source, PORT).send("hold\n").socket for _ in range(count)]
    for flow in flows * (count > 1000):
        flow.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 32768)  # spares the test's own memory
    fill(flows)
    assert settled_memory(box) < LIMIT
    assert not box.task.log.find("close")


def test_flows_that_closed_with_data_unsent_count_and_lose_nothing(box):
    flows = []
    for _ in range(300):
        flows.append(download(box, MIB))
        flows[-1].shutdown(socket.SHUT_WR)
    assert settled_memory(box) < LIMIT
    assert box.task.log.find("close"), "some are over but for what the kernel holds"
    assert all(discard(flow) == MIB for flow in flows[:20] + flows[-5:])


def test_an_upload_that_was_held_back_arrives_whole(lab, box):
    connection = box.connect("ok.test", net.HOLD)
    (size,) = fill([connection.socket]).values()
    connection.socket.shutdown(socket.SHUT_WR)
    lab.release()
    assert connection.rest().decode() == f"{size} {hashlib.sha256(bytes(size)).hexdigest()}\n"


SLOW_READER = """
import socket, sys, time
listener = socket.create_server((sys.argv[1], int(sys.argv[2])))
listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
while True:
    client, size = listener.accept()[0], 0
    while data := client.recv(16384):
        size += len(data)
        time.sleep(0.01)
    print(size, flush=True)
"""


@pytest.mark.stress
def test_an_upload_that_still_moves_outlasts_the_workload(lab, outgate):
    address, _ = lab.site("slow.test")
    output = lab.serve(["/usr/bin/python3", "-c", SLOW_READER, address, PORT], address, PORT)
    task = outgate.python(f"""
import socket
client = socket.create_connection(("slow.test", {PORT}))
client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 1 << 30)
client.sendall(bytes(5000000))
""", "--allow", f"slow.test:{PORT}")
    task.log.one("close", sent=5000000, error=None)
    wait_for(lambda: "5000000" in output.read_text())


@pytest.mark.stress
def test_past_the_limit_new_flows_are_refused(box):
    peak = 0
    for n in range(8000):
        with contextlib.suppress(ConnectionError):
            flow = box.socket(box.source)
            flow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            flow.connect((box.source, PORT))
            flow.sendall(b"%d\n" % MIB)
        if n % 1000 == 999:
            peak = max(peak, socket_memory(box))
    assert max(peak, settled_memory(box)) < LIMIT
    refused = box.task.log.attempts("connect", limit="socket_memory")
    figure(f"{len(box.task.log.find('connect', verdict='allow'))} flows were allowed")
    assert refused


def set_sysctl(lab, name, value):
    path, write = Path("/proc/sys", name), ["sh", "-c", 'printf %s "$0" > "$1"']
    lab.undo.callback(lab.admin, *write, path.read_text(), path)
    lab.admin(*write, value, path)


def waiting_ports(lab, port):
    lines = lab.admin("ss", "-Htan", f"dport = {port}").splitlines()
    return {line.split()[3] for line in lines}


def close_first(connection, data):
    """A short flow that the client ends, and that still gets its whole reply."""
    connection.send(data).socket.shutdown(socket.SHUT_WR)
    with connection.socket:
        return connection.rest()


@pytest.mark.parametrize("host, port", [("v4.test", 9999), ("v6.test", 9)])
def test_short_flows_leave_few_ports_waiting(lab, outgate, host, port):
    box, before = outgate.sandbox("--allow", f"{host}:{port}"), waiting_ports(lab, port)
    standin = box.standin(host)
    for n in range(600):
        data = b"\0%d" % n
        digest = f"{len(data)} {hashlib.sha256(data).hexdigest()}\n".encode()
        assert close_first(box.connect(standin, port), data) == (digest if port == 9 else data)
    assert len(waiting_ports(lab, port) - before) < 150
    assert len(box.finish().find("close", error=None)) == 600


def test_short_http_connections_leave_few_ports_waiting(lab, outgate):
    box, before = outgate.sandbox("--allow", "ok.test:8080"), waiting_ports(lab, 8080)
    for n in range(400):
        with (connection := box.proxy()).socket:
            assert connection.send(request("http://ok.test:8080/", "ok.test:8080")).response().text
    assert len(waiting_ports(lab, 8080) - before) < 150
    assert len(box.finish().find("close", error=None)) == 400


def test_open_flows_leave_the_host_half_its_ports(lab, outgate):
    serve_crowd(lab, "crowd.test", PORT)
    set_sysctl(lab, "net/ipv4/ip_local_port_range", "20000 20199")
    box = outgate.sandbox("--allow", f"crowd.test:{PORT}")
    statuses = [box.proxy().tunnel(f"crowd.test:{PORT}").status for _ in range(200)]
    assert statuses == [200] * 100 + [403] * 100
    assert accepts(socket.gethostbyname("crowd.test"), PORT)
    box.hang_up()
    wait_for(lambda: box.proxy().tunnel(f"crowd.test:{PORT}").status == 200)
    assert box.finish().attempts("connect", limit="ports") >= 100


def test_warm_connections_give_way_before_the_ports_run_out(lab, outgate):
    set_sysctl(lab, "net/ipv4/ip_local_port_range", "22000 22039")
    task = Inspected(outgate, "allow ok.test inspect\nallow v4.test:7")
    assert task.ask("/").status == 200
    wait_for(lambda: task.box.task.log.find("close"))
    warm = ["ss", "-Htn", "state", "established", "dport = :443"]
    assert lab.admin(*warm)
    assert [task.box.proxy().tunnel("v4.test:7").status for _ in range(15)] == [200] * 15
    assert not lab.admin(*warm)


def test_ports_that_cannot_be_used_again_count_too(lab, outgate):
    set_sysctl(lab, "net/ipv4/tcp_timestamps", "0")
    set_sysctl(lab, "net/ipv4/ip_local_port_range", "21000 21199")
    box, replies = outgate.sandbox("--allow", "v4.test:7"), []
    for _ in range(200):
        if (connection := box.proxy()).tunnel("v4.test:7").status == 200:
            replies.append(close_first(connection, b"\0"))
    assert 100 <= len(replies) <= 101 and set(replies) == {b"\0"}
    assert accepts(net.OK4, net.ECHO)
