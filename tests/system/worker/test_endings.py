"""`error` in a `close` record means that something failed, however the two sides hang up."""

import fcntl
import json
import select
import socket
import struct
import termios

import pytest

from inspected import Inspected
from lab import net
from lab.client import wait_for
from lab.sandbox import request

RULES = {"relayed": "ok.test", "inspected": "ok.test inspect"}
each_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)

PYTHON = """
import urllib.request
for size in 10, 3000000:
    assert len(urllib.request.urlopen(f"https://ok.test/bytes/{size}").read()) == size
"""
NODE = """
const get = size => new Promise(done => require("https").get(`https://ok.test/bytes/${size}`,
    {agent: false}, response => response.resume().on("end", done)));
get(10).then(() => get(3000000)).then(() => fetch("https://ok.test/")).then(reply => reply.text())
    .then(() => process.exit(0));
"""
CLIENTS = {
    "curl": "for n in 10 3000000; do for c in close keep-alive; do "
            'curl -fsSo /dev/null -H "Connection: $c" https://ok.test/bytes/$n; done; done',
    "git": "git clone -q https://ok.test/git/project",
    "python": f"/usr/bin/python3 -c '{PYTHON}'",
    "node": f"node -e '{NODE}'",
}

# It answers, waits until the client's alert has arrived, and closes with that unread.
CURT_SERVER = """
import select, socket, ssl, struct, sys
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[2])
listener = socket.create_server((sys.argv[1], 443))
while True:
    try:
        with context.wrap_socket(listener.accept()[0], server_side=True) as client:
            whole = b"/whole" in client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: 400\\r\\n\\r\\n")
            client.sendall(bytes(400 if whole else 200))
            select.select([client], [], [], 60 if whole else 0.1)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    except OSError:
        pass
"""


def errors(log):
    return [close.get("error") for close in log.find("close")]


def open_tls(outgate, rule):
    if "inspect" in rule:
        task = Inspected(outgate, f"allow {rule}\n")
        return task.box, task.open()
    box = outgate.sandbox("--allow", rule)
    return box, box.open("connect", "ok.test", 443).tls("ok.test")


def error_at_close(box):
    wait_for(lambda: box.task.log.find("close"))
    return box.task.log.one("close").get("error")


@each_rule
@pytest.mark.parametrize("client", CLIENTS)
def test_real_clients_end_without_an_error(lab, outgate, rule, client):
    lab.repository("project")
    trust = ["--env", "NODE_EXTRA_CA_CERTS"] * ("inspect" not in rule)
    task = outgate.sh(f"set -e; {CLIENTS[client]}", "--allow", rule, *trust,
                      env={"NODE_EXTRA_CA_CERTS": net.CA})
    task.ok()
    assert set(errors(task.log)) == {None}


@each_rule
@pytest.mark.parametrize("size", [10, 3000000])
@pytest.mark.parametrize("header", ["Connection: close", "Connection: keep-alive"])
def test_a_client_that_resets_after_its_response(outgate, rule, size, header):
    box, connection = open_tls(outgate, rule)
    connection.send(request(f"/bytes/{size}", "ok.test", header))
    assert len(connection.response().text) == size
    connection.abort()
    assert error_at_close(box) is None


@each_rule
def test_a_client_that_breaks_a_download_off(outgate, rule):
    box, connection = open_tls(outgate, rule)
    assert connection.send(request("/bytes/1000000000")).response(body=False).status == 200
    connection.read(100000)
    connection.abort()
    assert error_at_close(box) == "reset"


@each_rule
def test_a_client_that_breaks_an_upload_off(lab, outgate, rule):
    box, connection = open_tls(outgate, rule)
    assert connection.send(request("/")).response().status == 200
    connection.send(request("/upload", "ok.test", "Content-Length: 9000", method="PUT"))
    connection.send(bytes(4000))
    wait_for(lambda: lab.seen("http", path="/upload"))
    connection.abort()
    assert error_at_close(box) == "reset"


@pytest.mark.parametrize("option", ["", " inspect"], ids=RULES)
@pytest.mark.parametrize("path, error", [("whole", None), ("half", "reset")])
def test_a_server_that_resets(lab, outgate, option, path, error):
    address, pem = lab.site("curt.test")
    lab.serve(["/usr/bin/python3", "-c", CURT_SERVER, address, pem], address, 443)
    task = outgate.run("--allow", f"curt.test{option}", "--",
                       "curl", "-so", "/dev/null", f"https://curt.test/{path}")
    assert (task.returncode == 0, errors(task.log)) == (not error, [error])


def test_a_plain_client_that_leaves_the_servers_last_words_unread(outgate):
    box = outgate.sandbox("--allow", "ok.test:9")
    connection = box.connect("ok.test", net.DIGEST).send("\0")
    connection.socket.shutdown(socket.SHUT_WR)
    select.select([connection.socket], [], [])
    connection.socket.close()
    assert error_at_close(box) is None


@each_rule
def test_an_idle_connection_at_the_tasks_end(outgate, rule):
    box, connection = open_tls(outgate, rule)
    assert connection.send(request("/")).response().status == 200
    assert errors(box.task.wait().log) == [None]


def test_at_the_tasks_end_only_what_was_under_way_has_ended(outgate):
    def is_backed_up():
        """Until then the server has only paused, which under TLS looks like a whole answer."""
        received = json.loads(outgate("status", "--json", "t").ok())["totals"]["received"]
        (arrived,) = struct.unpack("i", fcntl.ioctl(secure.socket, termios.FIONREAD, bytes(4)))
        return received > arrived + 20_000

    box = outgate.sandbox("--task", "t", "--allow", "ok.test")
    assert box.connect("ok.test", 80).send(request("/")).response().status == 200
    assert box.connect("ok.test", 80).send(request("/events")).response(body=False).status == 200
    secure = box.connect("ok.test", 443).tls("ok.test").send(request("/bytes/1000000000"))
    assert secure.response(body=False).status == 200
    wait_for(is_backed_up)
    closes = sorted(box.task.wait().log.find("close"), key=lambda close: close["flow"])
    assert [close.get("error") for close in closes] == [None, "ended", "ended"]
