"""A connection to an inspected server outlasts its flow, and serves the task's next one."""

import contextlib
import datetime
import json
import ssl
import time

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from http2 import HOST, Client, Nginx, head, serve
from inspected import Inspected
from lab import net, pki
from lab.client import wait_for
from lab.sandbox import request

RULE = f"allow {HOST} inspect"
each_version = pytest.mark.parametrize("version", [1, 2])


class Task(Inspected):
    def __init__(self, outgate, policy=RULE, *options, **more):
        super().__init__(outgate, policy, *options, **more)
        self.lab = self.box.lab

    @property
    def log(self):
        return self.box.task.log

    def settle(self):
        wait_for(lambda: len((log := self.log).find("close")) == len(
            log.find("connect", verdict="allow")), "each flow's close")

    def fetch(self, path="/", *headers, version=1, method="GET", host=HOST, body=""):
        """One client, from its handshake to its `close`. Returns the body, or None if it failed."""
        headers += (f"content-length: {len(body)}",) * bool(body)
        if version == 2:
            client = Client(self, host)
            fields = [(name.lower(), value) for name, value in (h.split(": ") for h in headers)]
            answer = client.ask(head(path, *fields, method=method, host=host),
                                body.encode() or None)
            status, text = answer.status, answer.body.decode()
        else:
            self.context.set_alpn_protocols(["http/1.1"])
            client = self.open(host).send(request(path, host, *headers, method=method) + body)
            status, _, text = client.response()
        client.socket.close()
        self.settle()
        return text if status == 200 else None

    def sockets(self):
        """The ports of the host's open connections to servers of HTTPS."""
        lines = self.lab.admin("ss", "-Htn", "state", "established", "dport = :443").splitlines()
        return sorted(int(line.split()[2].rpartition(":")[2]) for line in lines)


def counting(lab, *options):
    output = serve(lab, "counting_server.py", *options)
    return lambda: [json.loads(line) for line in output.read_text().splitlines()]


@pytest.mark.parametrize("flags, http2", [
    ("--http1.1", False), ("--http2", False), ("--http2", True), ("--noproxy '*'", True),
    ("--http1.1 -H 'Connection: close'", False)])
def test_clients_in_turn_share_a_connection_and_each_has_its_records(lab, outgate, flags, http2):
    nginx = Nginx(lab, http2)
    task = outgate.start("--allow", RULE.removeprefix("allow "), "--", "sh", "-c",
                         f"while read _; do curl -sS {flags} https://{HOST}/version; done")
    for count in 1, 2, 3:
        task.send("\n")
        wait_for(lambda: len(task.log.find("close")) == count)
    assert task.wait().ok() == f"HTTP/{'2.0' if http2 else '1.1'}" * 3
    assert len({seen["connection"] for seen in nginx.seen()}) == 1
    assert [(record["event"], record["flow"]) for record in task.log if "flow" in record] == [
        (event, flow) for flow in (1, 2, 3) for event in ("connect", "http", "close")]
    closes, totals = task.log.find("close"), task.log.one("end")["totals"]
    assert len({tuple(close[key] for key in ("address", "source_port", "sni", "sent", "received"))
                for close in closes}) == 1 and not any("error" in close for close in closes)
    assert (totals["flows"], totals["sent"]) == (3, 3 * closes[0]["sent"])
    summary = json.loads(outgate("log", "summary", "--json", task.log_path).ok())
    assert summary["totals"]["received"] == totals["received"] == 3 * closes[0]["received"]
    outgate("policy", "replay", "--allow", f"{HOST} methods=GET", task.log_path).ok()


def test_a_client_that_says_close_is_closed_and_its_server_is_not(lab, outgate):
    seen = counting(lab)
    task = Task(outgate, f"{RULE}\nsecret TOKEN {HOST}")
    for _ in range(2):
        client = task.open(HOST).send(request("/", HOST, "Connection: close") * 2)
        response = client.response()
        assert response.headers.get_all("Connection") == ["close"] and response.text == "1"
        assert "Keep-Alive" not in response.headers and client.rest() == b""
    assert [event["headers"].get("Connection") for event in seen()] == [None, None]


def test_no_other_task_host_port_or_address_gets_it(lab, outgate):
    policy = "allow *.ok.test:443,8443 inspect"
    lab.dns("a.ok.test", net.OK4, ttl=0)
    lab.dns("b.ok.test", net.OK4)
    task = Task(outgate, policy)
    task.fetch(host="a.ok.test")
    task.fetch(host="b.ok.test")
    Task(outgate, policy).fetch(host="a.ok.test")
    assert task.open("a.ok.test", 8443).send(request("/", "a.ok.test")).response().status == 200
    assert len({(event["port"], event["source_port"]) for event in lab.seen("http")}) == 4
    task.box.hang_up()
    lab.dns("a.ok.test", net.EXAMPLE4, ttl=0)
    wait_for(lambda: json.loads(task.fetch("/echo", host="a.ok.test"))["address"] == net.EXAMPLE4,
             seconds=15)
    connects = {record["flow"]: record["addresses"] for record in task.log.find("connect")}
    assert all(close["address"] in connects[close["flow"]] for close in task.log.find("close"))


def test_each_client_gets_the_version_that_a_new_connection_would_speak(lab, outgate):
    nginx, task = Nginx(lab), Task(outgate)
    assert [task.fetch("/version", version=version) for version in (1, 2, 1, 2)] == [
        "HTTP/1.1", "HTTP/2.0"] * 2
    assert len({seen["connection"] for seen in nginx.seen()}) == 2


@pytest.mark.parametrize("alpn", [True, False])
def test_a_server_of_http2_alone_is_still_found_out(lab, outgate, alpn):
    Nginx(lab, "only") if alpn else serve(lab, "http2_server.py")
    task = Task(outgate)
    assert all(task.fetch("/version", version=version) for version in (2, 1, 1))
    assert len(task.sockets()) == 1


def test_plain_http_on_the_same_port_is_dialled(lab, outgate):
    task = Task(outgate, "allow ok.test:8443 inspect")
    assert task.open(port=8443).send(request()).response().status == 200
    task.box.hang_up()
    task.settle()
    task.box.open("connect", "ok.test", 8443).send(request("/plain")).rest()
    assert len(lab.seen("tcp", port=8443)) == 2 and len(lab.seen("http")) == 1


@each_version
@pytest.mark.parametrize("header", ["Authorization: NTLM TlRM", "Authorization: $TOKEN",
                                    "Proxy-Authorization: negotiate YQ=="])
def test_one_that_a_client_has_authenticated_is_its_own(lab, outgate, version, header):
    counting(lab)
    task = Task(outgate, f"{RULE}\nsecret TOKEN {HOST}", value="Negotiate YWJjZGVmZ2hpams=")
    assert task.fetch("/", header.replace("$TOKEN", task.env["TOKEN"]), version=version) == "1"
    assert task.fetch("/", "Authorization: Bearer a", version=version) == "2"
    assert task.fetch(version=version) == "2"


@pytest.mark.parametrize("path, more", [
    ("/surplus", ""), ("/last", ""), ("/endless", ""), ("/early", "Content-Length: 9\r\n")])
def test_one_in_doubt_is_not_used_again(lab, outgate, path, more):
    seen, task = counting(lab), Task(outgate)
    client = task.open(HOST).send(f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\n{more}\r\n")
    client.response(body=False)
    assert client.read(1) == b"1"
    client.socket.close()
    task.settle()
    assert task.fetch() == "2"
    assert [event["connection"] for event in seen()] == [1, 2]


@each_version
@pytest.mark.parametrize("path", ["/drop", "/408"])
def test_a_safe_request_is_repeated_once_and_logged_twice(lab, outgate, version, path):
    seen, task = counting(lab), Task(outgate)
    assert [task.fetch(path, version=version) for _ in range(2)] == ["1", "2"]
    assert [event["connection"] for event in seen()] == [1, 1, 2]
    assert [record["flow"] for record in task.log.find("http")] == [1, 2, 3]
    assert not task.log.find("response") and not any("error" in r for r in task.log.find("close"))


@each_version
def test_any_other_request_gets_a_new_connection_and_is_sent_once(lab, outgate, version):
    seen, task = counting(lab), Task(outgate)
    task.fetch(version=version)
    for path, headers, more in [
        ("/drop", (), {"method": "POST"}), ("/drop", (), {"method": "DELETE"}),
        ("/drop", (), {"body": "x"}), ("/drop?_method=PUT", (), {}),
        ("/drop", ("X-HTTP-Method-Override: POST",), {}),
    ]:
        assert task.fetch(path, *headers, version=version, **more)
    assert [event["connection"] for event in seen()] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("version, fate", [(2, "reject with tcp reset"), (1, "drop")])
def test_one_that_the_network_has_forgotten_fails_no_request(lab, outgate, version, fate):
    Nginx(lab)
    task = Task(outgate)
    task.fetch("/version", version=version)
    lab.admin("nft", "table inet lost { chain out { type filter hook output priority 0; "
              f"tcp sport {task.sockets()[0]} tcp flags psh {fate}; }}; }}")
    lab.undo.callback(lab.admin, "nft", "delete table inet lost")
    client = Client(task) if version == 2 else None
    if client:
        streams = [client.start(head("/version")), client.start(head("/version", method="POST"))]
        assert [client.wait(stream).status for stream in streams] == [200, 200]
    else:
        assert task.fetch("/version") == "HTTP/1.1"
    assert len(task.log.find("http", method="GET")) == 3


@each_version
def test_each_flow_and_request_on_it_is_judged(lab, outgate, version):
    seen = counting(lab)
    task = Task(outgate, f"allow {HOST} paths=/open upload=200", "--task", "t")
    assert task.fetch("/open", version=version) == "1"
    assert not task.fetch("/closed", version=version)
    while task.fetch("/open", "X-Pad: " + "x" * 40, version=version):
        pass
    assert [record["reason"] for record in task.log.find(verdict="deny")] == [
        "request_not_listed", "limit"]
    assert {event["path"] for event in seen()} == {"/open"}


def test_no_request_leaves_on_it_whose_record_cannot_be_written(lab, outgate):
    seen, task = counting(lab), Task(outgate)
    task.fetch()
    client, process = task.open(HOST), task.box.task
    outgate.spawn("prlimit", "--pid", str(process.worker_pid), "--fsize=1").wait().ok()
    with contextlib.suppress(OSError):
        client.send(request("/unlogged", HOST)).rest()
    assert process.wait().returncode == 125
    assert [event["path"] for event in seen()] == ["/"]


@pytest.mark.parametrize("policy", ["allow ok.test", f"{RULE}\ndeny ADDRESS"])
def test_a_reload_closes_what_it_no_longer_allows(lab, outgate, policy):
    Nginx(lab)
    task = Task(outgate, RULE, "--task", "t")
    task.fetch("/version", version=2)
    task.fetch("/version", version=1)
    outgate("reload", "t", "--allow", f"{HOST} methods=GET").ok()
    assert len(task.sockets()) == 2
    waiting = task.open(HOST)  # its flow is allowed, and has yet to be dialled
    outgate.write("task.policy", policy.replace("ADDRESS", task.log.find("close")[0]["address"]))
    lab.forget()
    outgate("reload", "t", "--policy", "task.policy").ok()
    assert not task.sockets()
    if "deny" in policy:
        assert waiting.send(request("/version", HOST)).response().status == 502
    assert [close.get("error") for close in task.box.finish().find("close")] == [
        None, None, "revoked"]
    assert not lab.seen("packet", port=443)


def test_the_end_of_an_approval_closes_it(lab, outgate):
    counting(lab)
    task = Task(outgate, f"ask {HOST}\nsecret TOKEN {HOST}", "--task", "t")
    outgate("approve", "t", f"{HOST}:443", "--once").ok()
    assert task.fetch() == "1" and not task.sockets()
    outgate("approve", "t", f"{HOST}:443", "--for", "1h").ok()
    assert [task.fetch(), task.fetch()] == ["2", "2"]
    outgate("approve", "t", f"{HOST}:443", "--for", "20ms").ok()
    wait_for(lambda: not task.sockets(), seconds=15)


def test_the_end_of_a_rule_closes_it(lab, outgate):
    counting(lab)
    task = Task(outgate, RULE, "--task", "t")
    assert task.fetch() == "1"
    soon = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=1)
    outgate("reload", "t", "--allow", f"{HOST} inspect until={soon:%Y-%m-%dT%H:%M:%SZ}").ok()
    wait_for(lambda: not task.sockets(), seconds=15)


def test_they_are_bounded_in_number(lab, outgate):
    counting(lab)
    task = Task(outgate)
    clients = [task.open(HOST) for _ in range(66)]
    assert all(client.send(request("/", HOST)).response().status == 200 for client in clients)
    task.box.hang_up()
    task.settle()
    wait_for(lambda: len(task.sockets()) == 64, seconds=15)


def test_they_count_towards_a_limit_and_give_way(lab, outgate):
    task = Task(outgate, "allow *.ok.test inspect\nlimit connections 1")
    for host in "a", "a", "b":
        assert task.fetch(host=f"{host}.ok.test")
    assert len(lab.seen("tcp")) == 2
    assert task.sockets() == [task.log.find("close")[2]["source_port"]]


@pytest.mark.stress
def test_they_give_way_to_clients_that_have_yet_to_dial(lab, outgate):
    counting(lab)
    task = Task(outgate)
    task.fetch()
    assert len([task.open(HOST) for _ in range(512)]) == 512


@pytest.mark.parametrize("limit", ["limit idle 1s", pytest.param("", marks=pytest.mark.stress)])
def test_they_are_bounded_in_time(lab, outgate, limit):
    counting(lab)
    task, began = Task(outgate, RULE, "--task", "t"), time.monotonic()
    task.fetch()
    outgate("reload", "t", "--policy", outgate.write("next", f"{RULE}\n{limit}")).ok()
    wait_for(lambda: not task.sockets(), seconds=15 if limit else 45)
    assert time.monotonic() - began > (1 if limit else 30)
    assert len(task.box.finish().find("close")) == 1


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_a_new_connection_resumes_the_session_of_its_own_task_and_host(lab, outgate, version):
    seen, task = counting(lab, version), Task(outgate, f"{RULE}\nallow other.test inspect")
    for _ in range(3):
        task.fetch(method="POST")
    Task(outgate).fetch()
    assert [event["resumed"] for event in seen()] == [False, True, True, False]
    lab.dns("other.test", task.log.find("close")[0]["address"])
    assert not task.fetch(host="other.test") and len(seen()) == 4


@pytest.mark.parametrize("version, tls", [(1, "TLSv1_2"), (1, "TLSv1_3"), (2, "TLSv1_3")])
def test_a_server_that_cannot_resume_fails_no_request(lab, outgate, version, tls):
    seen, task = counting(lab, tls, "intolerant"), Task(outgate)
    # A client dials at once if nothing is warm, as after NTLM, or else for its request.
    assert task.fetch("/", "Authorization: NTLM TlRM", version=version) == "1"
    assert [task.fetch(method="POST", version=version) for _ in range(4)] == list("2345")
    url = task.box.proxy().send(request(f"https://{HOST}/", HOST))
    assert url.response().text == "6"
    assert [event.get("connection") for event in seen()] == [1, None, 2, 3, None, 4, 5, None, 6]
    log = task.box.finish()
    assert [len(log.find(event)) for event in ("connect", "http")] == [6, 6]
    assert [close.get("error") for close in log.find("close")] == [None] * 6


@pytest.mark.parametrize("brief", ["leaf", "ca"])
def test_a_session_ends_with_any_certificate_of_its_chain(lab, outgate, brief):
    for seconds in 2, 10, 50:  # a busy machine may miss the first
        pem = lab.folder() / "site.pem"
        days = {"leaf": 1, "ca": 1, brief: seconds / 86400}
        ca = pki.sign("outgate lab CA", pki.CA_KEY, [x509.BasicConstraints(True, None)],
                      days=days["ca"])
        leaf = pki.sign(HOST, pki.LEAF_KEY, [x509.SubjectAlternativeName([x509.DNSName(HOST)])],
                        days=days["leaf"])
        end = time.time() + seconds + 1
        pem.write_bytes(leaf.public_bytes(Encoding.PEM) + pki.LEAF_KEY.private_bytes(
            Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        serve(lab, "counting_server.py", pem=pem)
        task = Task(outgate, RULE, "--upstream-ca",
                    outgate.write("ca.pem", ca.public_bytes(Encoding.PEM).decode()))
        if task.fetch(method="POST"):
            break
    wait_for(lambda: time.time() > end)
    assert not task.fetch(method="POST")
    assert [close.get("detail") for close in task.log.find("close")] == [
        None, "certificate has expired"]


def test_sessions_are_bounded_in_number(lab, outgate):
    seen, task = counting(lab), Task(outgate, f"{RULE}\nallow *.ok.test inspect")
    task.fetch(method="POST")
    for hosts in range(63), range(63, 64):
        assert all(task.ask("/", host=f"h{n}.ok.test").status == 200 for n in hosts)
        task.fetch(method="POST")
    assert [event["resumed"] for event in seen()] == [False, True, False]


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_a_client_resumes_its_session_with_that_host_alone(outgate, version):
    def visit(host, session=None):
        client = task.box.open("connect", host, 443)
        client.socket = task.context.wrap_socket(client.socket, server_hostname=host,
                                                 session=session)
        assert client.send(request("/", host)).response().status == 200
        return client.socket

    task = Task(outgate, "allow *.ok.test inspect")
    task.context.maximum_version = ssl.TLSVersion[version]
    first = visit("a.ok.test")
    assert [visit(host, first.session).session_reused for host in ("a.ok.test", "b.ok.test")] == [
        True, False]
