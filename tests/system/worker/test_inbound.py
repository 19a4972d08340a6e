"""--publish, the statement `inbound` and its record."""

import contextlib
import hashlib
import json
import os
import socket
import sys

import pytest

from browser import Browser
from lab import net
from lab.client import PATIENCE, wait_for
from lab.sandbox import Sandbox
from running import Task, attach, container, create, idle
from runtimes import cell, conformance, need
from runtimes.bundle import Bundle, Wrapped

HOST_PORT = 18080
PUBLISH = ("--publish", f"{HOST_PORT}:3000")


def listen(lab, sandbox, address="127.0.0.1"):
    server = lab.undo.enter_context(sandbox.socket(address))
    server.bind((address, 3000))
    server.listen()
    server.settimeout(PATIENCE)
    return server


def call(lab, address="127.0.0.1", port=HOST_PORT):
    return lab.undo.enter_context(socket.create_connection((address, port), PATIENCE))


def pair(lab, server, **where):
    """A client on the host, and its connection in the sandbox, which have exchanged a word."""
    client = call(lab, **where)
    inside = lab.undo.enter_context(server.accept()[0])
    inside.settimeout(PATIENCE)
    inside.sendall(b"ping")
    assert client.recv(4) == b"ping"
    client.sendall(b"pong")
    assert inside.recv(4) == b"pong"
    return client, inside


def rest(connection):
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while more := connection.recv(1 << 16):
            data += more
    return data


def turned_away(lab):
    with contextlib.suppress(ConnectionResetError):
        return rest(call(lab)) == b""
    return True


@pytest.mark.each_user
@pytest.mark.parametrize("address, seen", [
    ("127.0.0.1", "127.0.0.1"), ("::1", "::1"), ("0.0.0.0", net.GATEWAY4)])
def test_a_server_is_reached_and_takes_no_client_for_local_needlessly(lab, outgate, address, seen):
    sandbox = outgate.sandbox(*PUBLISH)
    client, inside = pair(lab, listen(lab, sandbox, address))
    assert inside.getpeername()[0] == seen
    port = client.getsockname()[1]
    inside.close()
    client.close()
    log = sandbox.finish()
    assert log.one("start")["policy"] == ["inbound 3000"]
    opened = log.one("inbound", verdict="allow", address="127.0.0.1", source_port=port, port=3000,
                     rule="--publish:1")
    assert "error" not in log.one("close", flow=opened["flow"], via="inbound", sent=4, received=4)
    assert log.one("end")["totals"]["denied"] == 0


def test_only_the_hosts_loopback_listens_unless_an_address_is_given(lab, outgate):
    sandbox = outgate.sandbox(*PUBLISH, "--publish", f"{net.HOST4}:18081:3000",
                              "--publish", f"[{net.HOST6}]:18081:3000")
    server = listen(lab, sandbox)
    for address, port in ("::1", HOST_PORT), (net.HOST4, 18081), (net.HOST6, 18081):
        pair(lab, server, address=address, port=port)
    for address, port in (net.HOST4, HOST_PORT), (net.HOST6, HOST_PORT), ("127.0.0.1", 18081):
        with pytest.raises(ConnectionRefusedError):
            call(lab, address, port)


def test_a_reply_follows_a_half_close_in_either_direction(lab, outgate):
    server = listen(lab, outgate.sandbox(*PUBLISH))
    data = os.urandom(50000)
    for first, second in pair(lab, server), pair(lab, server)[::-1]:
        first.sendall(data)
        first.shutdown(socket.SHUT_WR)
        second.sendall(hashlib.sha256(rest(second)).digest())
        second.close()
        assert rest(first) == hashlib.sha256(data).digest()


def test_what_goes_back_counts_against_limit_upload(lab, outgate):
    sandbox = outgate.sandbox(*PUBLISH, "--policy", outgate.write("p", "limit upload 1000"))
    client, inside = pair(lab, listen(lab, sandbox))
    inside.sendall(bytes(2000))
    assert len(rest(client)) <= 996
    assert turned_away(lab)
    log = sandbox.finish()
    log.one("close", sent=1000, error="limit", limit="upload")
    log.one("inbound", verdict="deny", reason="limit", limit="upload")


def test_a_port_without_a_server(lab, outgate):
    sandbox = outgate.sandbox(*PUBLISH)
    assert turned_away(lab)
    log = sandbox.finish()
    log.one("close", error="refused")
    assert log.one("end")["totals"]["denied"] == 0
    assert "clients of port 3000, but nothing listens" in sandbox.task.stderr


def test_the_sandbox_gains_no_way_to_the_gateways_other_ports(outgate):
    sandbox = outgate.sandbox(*PUBLISH)
    with pytest.raises(ConnectionRefusedError):
        sandbox.connect(net.GATEWAY4, 40000)
    sandbox.finish().one("packet", verdict="deny", port=40000)


@pytest.mark.parametrize("taken", ["127.0.0.1", "::1"])
def test_a_port_in_use_stops_the_start(lab, outgate, taken):
    family = socket.AF_INET6 if ":" in taken else socket.AF_INET
    lab.undo.enter_context(socket.create_server((taken, HOST_PORT), family=family))
    task = outgate.run(*PUBLISH, "--", "echo", "started")
    assert (task.returncode, task.stdout) == (125, "")
    assert f":{HOST_PORT} is in use" in task.stderr


def test_faulty_options(outgate):
    for given in "3000", ":80:80", "80:0", "80:65536", "localhost:80:80", "8080:80/udp", "", "1:":
        task = outgate.run("--publish", given, "--", "true")
        assert task.returncode == 125 and "write it like 8080:3000" in task.stderr, given
    assert "not an address of this host" in outgate.run(
        "--publish", f"{net.OK4}:8080:80", "--", "true").stderr


def test_each_ceiling_must_have_the_port(outgate):
    wide, other = outgate.write("wide", "inbound 80,2000-4000"), outgate.write("other", "allow *:*")
    outgate.run(*PUBLISH, "--ceiling", wide, "--", "true").ok()
    task = outgate.run(*PUBLISH, "--ceiling", wide, "--ceiling", other, "--audit", "--", "true")
    assert task.returncode == 125 and "`inbound 3000`" in task.stderr
    check = outgate("policy", "check", outgate.write("p", "inbound 3999-4001"), "--ceiling", wide)
    assert "has no `inbound 4001`" in check.stdout + check.stderr
    assert outgate("policy", "diff", wide, "p").stdout.split("\n") == [
        "opens   inbound 4001", "closes  inbound 80", "closes  inbound 2000-3998", ""]


def test_a_reload_keeps_the_port_and_a_ceiling_closes_it(lab, outgate):
    task = create(outgate, *PUBLISH, "--ceiling", outgate.write("c", "*\ninbound 3000"))
    server = listen(lab, task.sandbox())
    client, inside = pair(lab, server)
    task("reload", "--policy", outgate.write("p", "ok.test")).ok()
    assert "unchanged" in task("refresh").ok()
    inside.sendall(b"!")
    assert client.recv(1) == b"!"
    outgate.write("c", "*")
    task("refresh").ok()
    assert "port 3000 is closed" in task("reload", "--allow", "ok.test").stderr
    assert rest(client) == rest(inside) == b"" and turned_away(lab)
    server.setblocking(False)
    with pytest.raises(BlockingIOError):
        server.accept()
    server.settimeout(PATIENCE)
    outgate.write("c", "*\ninbound *")
    task("refresh").ok()
    pair(lab, server)
    log = task.stop()
    log.one("close", error="revoked")
    log.one("inbound", verdict="deny", reason="ceiling")


@pytest.mark.each_user
def test_an_attached_task_publishes_a_free_port_and_ends_with_its_container(lab, outgate):
    process = container(outgate)
    task = attach(outgate, process, "--publish", "0:3000")
    port, = {entry["host_port"] for entry in task.info["published"]}
    assert f"port {port}, to port 3000" in task("status").ok()
    pair(lab, listen(lab, Sandbox(lab, process.pid)), port=port)
    process.wait()
    assert task.ended()["cause"] == "container_gone"
    assert conformance.outgate_processes() == []


@pytest.mark.root
def test_a_named_namespace_keeps_its_task_until_it_is_deleted(lab, outgate):
    name = outgate.write("box", "")
    lab.admin("unshare", f"--net={name}", "true")
    task = Task(outgate, "attach", "--netns", name, *PUBLISH)
    inside = idle(outgate, "nsenter", f"--net={name}")
    server = listen(lab, Sandbox(lab, inside.pid))
    inside.wait()
    pair(lab, server)
    lab.admin("umount", name)
    assert task.ended()["cause"] == "container_gone"


@pytest.mark.each_user
def test_an_oci_container(lab, outgate):
    need("runc", "busybox")
    oci = Wrapped(outgate, cell.Cell(lab) if os.getuid() == 0 else None, ["runc"])
    bundle = Bundle(outgate).write("busybox nc -ll -p 3000 -e echo served & echo ready; exec cat")
    run = oci.start("run", "--bundle", bundle, "box", options=PUBLISH).expect("ready")
    with contextlib.ExitStack() as stack:
        stack.callback(run.wait)
        wait_for(lambda: not turned_away(lab))
        assert rest(call(lab)) == b"served\n"


# A guest in a namespace of its own, whose frames pass between the task's tap and one in there.
GUEST = """
import fcntl, os, select, socket, struct, subprocess, sys
own = os.open("/dev/net/tun", os.O_RDWR)
fcntl.ioctl(own, 0x400454ca, struct.pack("16sH22x", b"eth0", 0x1002))
subprocess.run("ip address add 198.18.0.2/30 dev eth0; ip link set eth0 up", shell=True)
server = socket.create_server(("198.18.0.2", 3000))
print("ready", flush=True)
while (ready := select.select([0, 3, own, server], [], [])[0][0]) != 0:
    if ready is server:
        server.accept()[0].sendall(b"guest")
    else:
        os.write(3 + own - ready, os.read(ready, 2000))
"""


@pytest.mark.root
@pytest.mark.skipif(not os.path.exists("/dev/net/tun"), reason="a tap could not be made")
def test_a_guest_behind_a_tap(lab, outgate):
    vmm = outgate.spawn(net.OUTGATE, "create", "--tap", *PUBLISH, "--log", outgate.logs / "log",
                        "--", "unshare", "-n", sys.executable, "-c", GUEST).expect("ready")
    assert rest(call(lab)) == b"guest"
    vmm.wait()
    wait_for(lambda: not conformance.outgate_processes())


def test_the_readers_know_the_records(lab, outgate):
    task = create(outgate, *PUBLISH)
    client, inside = pair(lab, listen(lab, task.sandbox()))
    inside.sendall(b"!")
    assert client.recv(1) == b"!"
    task.stop()

    def read(*words):
        return outgate(*words, task.info["log"]).stdout

    assert "via=inbound" in read("log", "show", "--event", "inbound")
    assert json.loads(read("log", "summary", "--json"))["totals"]["sent"] == 5
    ecs = json.loads(read("log", "export", "--format", "ecs", "--event", "close"))
    assert (ecs["network"]["direction"], ecs["source"]["ip"], ecs["destination"]) == (
        "ingress", "127.0.0.1", {"port": 3000, "bytes": 5})
    ocsf = json.loads(read("log", "export", "--format", "ocsf", "--event", "inbound"))
    assert ocsf["src_endpoint"] == {"ip": "127.0.0.1", "port": client.getsockname()[1]}
    assert (ocsf["dst_endpoint"]["port"], ocsf["connection_info"]["direction_id"]) == (3000, 1)
    assert "127.0.0.1" not in read("policy", "suggest")
    for options, denied in (["--allow", "ok.test"], 0), (["--ceiling", outgate.write("c", "")], 1):
        replay = json.loads(read("policy", "replay", "--json", *options))
        assert (replay["attempts"], replay["now_denied"], replay["unknown"]) == (1, denied, 0)


def test_many_clients_are_no_scan_and_the_metrics_count_them(lab, outgate):
    task = create(outgate, *PUBLISH, "--policy", outgate.write("p", "limit connections 15"))
    server = listen(lab, task.sandbox())
    for number in range(2, 32):
        client = lab.undo.enter_context(socket.socket())
        client.bind((f"127.0.0.{number}", 0))
        client.connect_ex(("127.0.0.1", HOST_PORT))  # a refusal's reset may come first
        if number < 17:
            lab.undo.enter_context(server.accept()[0])
    wait_for(lambda: task.status()["totals"]["denied"] == 15)
    task.stop()
    assert json.loads(outgate("log", "summary", "--json", task.info["log"]).ok())["findings"] == []
    metrics = outgate("log", "metrics", task.info["log"]).ok().splitlines()
    assert {'outgate_flows_total{via="inbound"} 15',
            'outgate_denials_total{reason="limit"} 15'} <= set(metrics)


# Serves a page on its own loopback, and pushes an update to it over a WebSocket.
DEV_SERVER = """
import base64, hashlib, http.server
PAGE = b'''<h1>old</h1><script>new WebSocket(`ws://${location.host}/`).onmessage =
    event => document.querySelector("h1").textContent = event.data</script>'''
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if not (key := self.headers["Sec-WebSocket-Key"]):
            return self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + PAGE)
        digest = hashlib.sha1(key.encode() + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest()
        self.wfile.write(b"HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\n"
                         b"Sec-WebSocket-Accept: %s\\r\\n\\r\\n" % base64.b64encode(digest))
        self.wfile.write(b"\\x81\\3new")
        self.rfile.read()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 3000), Handler)
print("ready", flush=True)
server.serve_forever()
"""


def test_chromium_uses_a_published_dev_server(outgate):
    need("chromium")
    task = outgate.start("--task", "dev", *PUBLISH, "--", "python3", "-c", DEV_SERVER)
    task.expect("ready")
    browser = Browser(outgate)
    browser.call("Page.navigate", url=f"http://localhost:{HOST_PORT}/")
    wait_for(lambda: browser.texts("h1") == ["new"])
    browser.close()
    outgate("stop", "dev").ok()
    assert len(task.wait().log.find("inbound", verdict="allow")) >= 2
