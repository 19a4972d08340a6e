"""TLS inspection and request rules."""

import hashlib
import json
import os
import ssl
import subprocess

import pytest
from inspected import Inspected
from lab import net, pattern
from lab.client import peak_memory, suspended, wait_for
from lab.sandbox import request
from memory import is_sanitized

UPGRADE = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
           "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==")
each_way = pytest.mark.parametrize("via", ["connect", "transparent"])


@each_way
def test_each_request_on_a_connection_is_judged(lab, outgate, via):
    client = Inspected(outgate, "allow ok.test methods=GET paths=/open/*", via=via)
    connection = client.open()
    assert connection.send(request("/open/a?q=1")).response().status == 200
    assert connection.send(request("/open/b")).response().status == 200
    refusal = connection.send(request("/closed")).response()
    assert refusal.status == 403 and "request_not_listed" in refusal.text
    assert "paths=/closed" in refusal.text
    log = client.box.finish()
    assert [(record["path"], record["verdict"]) for record in log.find("http")] == [
        ("/open/a", "allow"), ("/open/b", "allow"), ("/closed", "deny")]
    assert [event["path"] for event in lab.seen("http")] == ["/open/a?q=1", "/open/b"]
    assert log.one("close")["error"] == "denied"


def test_other_hosts_stay_end_to_end(outgate):
    client = Inspected(outgate, "allow ok.test inspect\nallow example.com")
    with pytest.raises(ssl.SSLCertVerificationError):
        client.open("example.com")
    direct = client.box.open("connect", "example.com", 443).tls("example.com")
    assert direct.send(request("/", "example.com")).response().status == 200
    assert not client.box.finish().find("http")


def test_the_chain_is_strict_constrained_and_offers_http_2(outgate):
    client = Inspected(outgate, "allow *.ok.test inspect")
    client.context.set_alpn_protocols(["h2", "http/1.1"])
    tls = client.open("a.ok.test").socket
    assert tls.selected_alpn_protocol() == "h2"
    leaf = outgate.write("leaf.pem", ssl.DER_cert_to_PEM_cert(tls.getpeercert(True)))
    ca = outgate.write("ca.pem", client.ca)
    subprocess.run(["openssl", "verify", "-x509_strict", "-CAfile", ca, leaf], check=True)
    text = subprocess.check_output(["openssl", "x509", "-in", ca, "-noout", "-text"], text=True)
    assert "Name Constraints: critical" in text and "ok.test" in text
    assert Inspected(outgate, "allow *.ok.test inspect").ca != client.ca


def test_a_task_with_nothing_to_inspect_has_no_ca(outgate):
    assert "SSL_CERT_FILE" not in outgate.run("--allow", "ok.test", "--", "env").ok()
    assert "SSL_CERT_FILE" in outgate.run("--inspectable", "ok.test", "--", "env").ok()


@pytest.mark.parametrize("host", ["expired.ok.test", "untrusted.ok.test", "wrong-name.ok.test"])
def test_a_server_that_does_not_verify_gets_no_request(lab, outgate, host):
    client = Inspected(outgate, "allow *.ok.test inspect")
    response = client.ask("/", host=host)
    assert response.status == 502 and "upstream_tls" in response.text
    close = client.box.finish().one("close")
    assert close["error"] == "upstream_tls" and close["detail"]
    assert lab.seen("tls", sni=host) and not lab.seen("http")


def test_upstream_ca_adds_roots(lab, outgate):
    stranger = Inspected(outgate, "allow ok.test inspect").ca
    lab.etc("ssl/certs/ca-certificates.crt", stranger)
    assert Inspected(outgate, "allow ok.test inspect").ask("/").status == 502
    trusting = Inspected(outgate, "allow ok.test inspect", "--upstream-ca", net.CA)
    assert trusting.ask("/").status == 200
    refused = outgate.run("--upstream-ca", outgate.write("notes.txt", "no PEM"), "--", "true")
    assert refused.returncode == 125 and "holds no certificate" in refused.stderr


def test_no_other_spelling_gets_past_a_rule(lab, outgate):
    client = Inspected(outgate, "allow ok.test methods=GET paths=/open/*\nallow no.test")
    paths = ["/open/../closed", "/open/%2e%2e/closed", "/open/.%2E/closed", "/open/..;/closed",
             "/open/..%2fclosed", "/open/..\\closed", "/open/%252e%252e/closed", "//closed",
             "/OPEN/a", "/open", "/closed?/open/", "/closed#/open/", "https://ok.test/closed",
             "https://no.test/open/a", "*"]
    heads = [request(path) for path in paths]
    heads += [request("/open/a", method=method) for method in ("get", "POST", "GET\t", "TRACE")]
    heads += [request("/open/a", host) for host in ("no.test", "ok.test@no.test", "ok.test.x")]
    heads += [request("/open/a", "ok.test", header) for header in (
        "Host: no.test", "X-HTTP-Method-Override: DELETE", "X_Http_Method_Override: PUT",
        "X-Original-URL: /closed", "X-Rewrite-URL: /open/../closed")]
    heads += [request("no.test:443", method="CONNECT"), "GET /closed HTTP/1.0\r\n\r\n"]
    for head in heads:
        assert client.open().send(head).response().status in (400, 403), head
    assert not lab.seen("http")
    assert client.ask("/open/a", "X-HTTP-Method-Override: GET").status == 200
    assert client.box.finish().attempts("http", verdict="deny") == len(heads)


def test_no_request_hides_inside_another(lab, outgate):
    client = Inspected(outgate, "allow ok.test paths=/open/*")
    hidden = request("/hidden")
    outer = [("Content-Length: 0",), ("Content-Length: 0", f"Content-Length: {len(hidden)}"),
             ("Content-Length: 5", "Transfer-Encoding: chunked"), ("Transfer-Encoding: xchunked",),
             ("Transfer-Encoding : chunked",), (f"Content_Length: {len(hidden)}",), UPGRADE,
             ("Connection: Upgrade", "Upgrade: h2c")]
    for headers in outer:
        client.open().send(request("/open/a", "ok.test", *headers, method="POST") + hidden).rest()
    assert client.box.finish().attempts("http", verdict="deny") == len(outer)
    assert not lab.seen("http", path="/hidden")


def test_sni_must_be_the_dialled_name(lab, outgate):
    client = Inspected(outgate, "allow ok.test inspect\nallow no.test inspect")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        client.open("ok.test", sni="no.test")
    assert client.box.finish().one("tls")["reason"] == "name_mismatch"
    assert not lab.seen("tls")


def test_an_inspected_port_takes_only_http(lab, outgate):
    client = Inspected(outgate, "allow ok.test:7,8080,8443 methods=GET")
    assert client.box.get("connect", "ok.test", 8080).status == 200
    assert client.open(port=8443).send(request("/", method="PUT")).response().status == 403
    assert b"SSH" not in client.box.open("connect", "ok.test", 7).send("SSH-2.0-x\r\n").rest()
    assert client.box.finish().one("http", port=7)["reason"] in ("wrong_protocol", "bad_request")
    assert not lab.seen("data", port=7)


def test_http_as_clients_use_it(lab, outgate):
    connection = Inspected(outgate, "allow ok.test inspect").open()
    head = request("/echo", "ok.test", "Transfer-Encoding: chunked", method="POST")
    echoed = connection.send(head + "2\r\nab\r\n1;x=y\r\nc\r\n0\r\n\r\n").response()
    assert json.loads(echoed.text)["body"] == "abc"
    assert connection.send(request("/chunked")).response().text == "one\ntwo\nthree\n"

    head = request("/echo", "ok.test", "Content-Length: 2", "Expect: 100-continue", method="PUT")
    assert connection.send(head).response().status == 100
    assert json.loads(connection.send("hi").response().text)["body"] == "hi"

    sized = connection.send(request("/bytes/5000", method="HEAD")).response(body=False)
    assert sized.headers["Content-Length"] == "5000"
    moved = connection.send(request("/redirect?to=https://no.test/")).response()
    assert (moved.status, moved.headers["Location"]) == (302, "https://no.test/")

    connection.send(request("/events")).response(body=False)
    assert b"first" in connection.readline() + connection.readline()
    lab.release()
    assert b"second" in b"".join(connection.readline() for _ in range(8))
    assert connection.send(request("/unframed")).response().text == "until the end\n"


def test_websocket_only_where_the_rule_says_so(outgate):
    client = Inspected(outgate, "allow ok.test inspect websocket\nallow example.com inspect")
    connection = client.open().send(request("/websocket", "ok.test", *UPGRADE))
    assert connection.response().status == 101
    assert connection.send(b"\x81\x82\0\0\0\0hi").read(4) == b"\x81\x02hi"
    assert client.ask("/websocket", *UPGRADE, host="example.com").status == 403


def test_a_server_that_dies_mid_body_is_an_error_to_the_client(outgate):
    for path in ("die", "die/chunked"):
        task = outgate.run("--allow", "ok.test inspect", "--", "curl", f"https://ok.test/{path}")
        assert task.returncode != 0 and task.log.one("close")["error"] == "reset"


def test_bodies_stream_both_ways_in_constant_memory(outgate):
    size = 128 << 20
    task = outgate.start("--allow", "ok.test inspect", "--", "sh", "-c", f"""
        curl -sf https://ok.test/; read _
        curl -sf https://ok.test/bytes/{size} | curl -sf -T - https://ok.test/upload; read _""")
    task.expect("hello")
    before = peak_memory(task.worker_pid)
    task.send("\n")
    task.expect(f"{size} {pattern.sha256(size)}")
    assert peak_memory(task.worker_pid) - before < 4 << 20 or is_sanitized(task.pid)
    task.send("\n")
    task.wait().ok()
    assert max(record["sent"] for record in task.log.find("close")) > size


def test_an_upload_budget_holds_inside_tls(lab, outgate):
    client = Inspected(outgate, "allow ok.test inspect upload=1000")
    body = "x" * 500
    head = request("/upload", "ok.test", "Content-Length: 500", method="PUT")
    connection = client.open()
    assert hashlib.sha256(body.encode()).hexdigest() in connection.send(head + body).response().text
    with pytest.raises((ConnectionError, ssl.SSLError, AssertionError)):
        connection.send(head + body).response()
    close = client.box.finish().one("close")
    assert (close["sent"], close["error"], close["reason"]) == (1000, "limit", "limit")


CLIENTS = {
    "curl": ["curl", "-sf", "https://ok.test/"],
    "python": ["python3", "-c", "import urllib.request as r;"
               "print(r.urlopen('https://ok.test/').read().decode(), end='')"],
    "node": ["node", "-e", "fetch('https://ok.test/').then(r => r.text())"
             ".then(t => process.stdout.write(t))"],
    "java": ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "Fetch.java"],
}


@pytest.mark.parametrize("name", CLIENTS)
def test_clients_trust_the_ca_with_no_flag(outgate, name):
    outgate.write("Fetch.java", """class Fetch {
        public static void main(String[] arguments) throws Exception {
            new java.net.URL("https://ok.test/").openStream().transferTo(System.out); } }""")
    task = outgate.run("--allow", "ok.test methods=GET", "--", *CLIENTS[name])
    assert task.ok() == "hello from ok.test\n"
    assert task.log.one("http")["verdict"] == "allow"


@pytest.mark.parametrize("flags", [[], ["--noproxy", "*"]])
def test_curls_offer_of_h2c_is_dropped(lab, outgate, flags):
    task = outgate.run("--allow", "ok.test methods=GET", "--", "curl", "-f", "--http2", *flags,
                       "http://ok.test/")
    assert task.ok() == "hello from ok.test\n"
    assert set(lab.seen("http")[0]["headers"]) == {"host", "user-agent", "accept"}
    assert "upgrade" not in task.log.one("http", verdict="allow")


def test_a_dropped_offer_opens_no_relay(lab, outgate):
    client = Inspected(outgate, "allow ok.test inspect websocket")
    for offer in ("h2c", "h2c, websocket", "TLS/1.2"):
        headers = ("Connection: Upgrade", f"Upgrade: {offer}", "Sec-WebSocket-Key: a2V5")
        assert client.ask("/", *headers).status == 200
        assert client.ask("/websocket", *headers).status == 502  # it switches unasked
    assert not any("upgrade" in event["headers"] for event in lab.seen("http"))


HASTY_SERVER = r"""
import contextlib, socket, ssl, struct, sys
address, pem, cue = sys.argv[1:]
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(pem)
listener = socket.create_server((address, 443))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
while True:
    with contextlib.suppress(OSError):
        with context.wrap_socket(listener.accept()[0], server_side=True) as tls:
            tls.recv(4096)
            open(cue).read()
            tls.sendall(b"HTTP/1.1 413 Too large\r\nContent-Length: 0\r\n\r\n")
            tls.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        print("closed", flush=True)
"""


def test_an_answer_arrives_though_the_server_takes_no_more_of_the_body(lab, outgate):
    address, pem = lab.site("hasty.test")
    os.mkfifo(cue := lab.folder() / "cue")
    output = lab.serve(["/usr/bin/python3", "-c", HASTY_SERVER, address, pem, cue], address, 443)
    task = Inspected(outgate, "allow hasty.test inspect")
    connection = task.open("hasty.test")
    connection.send(request("/", "hasty.test", "Content-Length: 8", method="PUT"))
    with open(cue, "w") as waiting, suspended(task.box.task.worker_pid):
        connection.send("body")
        waiting.close()
        wait_for(lambda: "closed" in output.read_text())
    assert connection.response().status == 413
