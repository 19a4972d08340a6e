"""What crosses between HTTP/2 and HTTP/1.1, echoes in it, and the limits on a connection."""

import contextlib
import json
import struct
from pathlib import Path

import pytest

import http2
from http2 import HOST, Client, Frames, Nginx, frame, head, serve
from inspected import TOKEN, Inspected
from lab.client import wait_for
from lab.sandbox import request
from memory import is_sanitized

OK = {":status": "200"}
GRPC = {**OK, "content-type": "application/grpc"}


class Scripted:
    """A task with a secret, and its client of http2_server.py."""

    def __init__(self, lab, outgate, value=TOKEN):
        self.output = serve(lab, "http2_server.py")
        self.task = Inspected(outgate, f"allow {HOST}\nsecret TOKEN {HOST}", value=value)
        self.client, self.placeholder = Client(self.task), self.task.env["TOKEN"]

    def start(self, *steps):
        return self.client.start(head("/", ("authorization", self.placeholder),
                                      ("x-do", json.dumps(steps))))

    def ask(self, *steps):
        return self.client.wait(self.start(*steps))

    def seen(self):
        return [json.loads(line) for line in self.output.read_text().splitlines()]


def envelope(message):
    return struct.pack(">BI", 0, len(message)) + message.encode()


@pytest.mark.parametrize("secret", [True, False])
def test_trailers_pass_both_ways_with_and_without_a_length(lab, outgate, secret):
    output = serve(lab, "http2_server.py")
    client = Client(Inspected(outgate, f"allow {HOST} inspect\n" + f"secret TOKEN {HOST}" * secret))
    for body, length in [("abc", {}), ("abc", {"content-length": "3"}), ("", {}),
                         ("", {"content-length": "0"})]:
        steps = [["head", {":status": "103"}], ["head", {**OK, **length}], ["data", body],
                 ["last", {"after": "down"}]]
        answer = client.ask(head("/", ("x-do", json.dumps(steps)), *length.items(), method="PUT"),
                            body.encode(), [("after", "up")])
        seen = json.loads(output.read_text().splitlines()[-1])
        assert (answer.headers, answer.body) == ({**OK, **length}, body.encode())
        assert (answer.interim, answer.trailers) == ([{":status": "103"}], {"after": "down"})
        assert (seen["body"], seen["trailers"]) == (body, {"after": "up"})


def test_a_client_of_http1_reaches_a_server_of_http2_alone(lab, outgate):
    peers = Scripted(lab, outgate)
    peers.task.context.set_alpn_protocols(["http/1.1"])
    steps = json.dumps([["head", OK], ["data", "hi"], ["last", {"after": "down"}]])
    reply = peers.task.open(HOST).send(request(
        "/a?b", HOST, "Connection: close, X-Hop", "X-Hop: 1", "Keep-Alive: 1", "TE: trailers, gzip",
        f"X-Do: {steps}", "Transfer-Encoding: chunked", method="POST"))
    assert reply.send(b"1;x=y\r\na\r\n0\r\nAfter: up\r\n\r\n").rest() == (
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nafter: down\r\n\r\n")
    assert peers.seen() == [{"body": "a", "trailers": {"after": "up"}, "fields": dict(head(
        "/a?b", ("x-do", steps), ("accept-encoding", "identity"), ("te", "trailers"),
        method="POST"))}]


@pytest.mark.parametrize("server_speaks_first", [True, False])
def test_a_body_is_sent_again_to_such_a_server(lab, outgate, server_speaks_first):
    output = serve(lab, "http2_server.py", *["first"] * server_speaks_first)
    connection = Inspected(outgate, f"allow {HOST} inspect").open(HOST)
    for body in "first", "second":
        connection.send(request("/", HOST, f"Content-Length: {len(body)}", method="PUT") + body)
        assert connection.response().text == "hello"
    assert [json.loads(line)["body"] for line in output.read_text().splitlines()] == [
        "first", "second"]


@pytest.mark.parametrize("length, error", [("2", None), ("3", "reset")])
def test_a_client_may_leave_once_it_has_the_whole_body(lab, outgate, length, error):
    """As curl does, where the end of the stream comes in a later frame."""
    peers = Scripted(lab, outgate)
    stream = peers.start(["head", {**OK, "content-length": length}], ["data", "hi"])
    peers.client.until(lambda: peers.client.answers[stream].body == b"hi")
    peers.client.socket.close()
    assert wait_for(lambda: peers.task.box.task.log.find("close"))[0].get("error") == error


def test_a_grpc_call_that_fails_is_a_response_record(lab, outgate):
    peers = Scripted(lab, outgate)
    for status in "0", "7", "99":
        peers.ask(["head", GRPC], ["message", "a"], ["last", {"grpc-status": status}])
    peers.ask(["last", {**GRPC, "grpc-status": "16"}])
    assert [(record["status"], record["grpc_status"]) for record in
            peers.task.box.finish().find("response")] == [(403, 7), (500, 99), (401, 16)]


def test_no_request_hides_in_another(lab, outgate):
    task = Inspected(outgate, "allow ok.test paths=/open/*\nsecret TOKEN ok.test")
    client, hidden = Client(task, "ok.test"), "GET /hidden HTTP/1.1\r\nHost: ok.test\r\n\r\n"

    def post(*more, path="/open/", method="POST"):
        return head(path, *more, method=method, host="ok.test")

    cases = [
        (post(("a", "b\r\n\r\n" + hidden)),), (post(("a", "b\nc: d")),), (post(("a", "b\0")),),
        (post(("a: b\r\nc", "d")),), (post(("Upper", "b")),), (post(("host", "no.test")),),
        (post(path="/open/ HTTP/1.1\r\n\r\nGET /hidden"),), (post(path="/open/ x"),),
        (post(path="https://no.test/open/"),), (post(method="GET /hidden HTTP/1.1\r\nA:"),),
        (post((":path", "/hidden")),), (post(("connection", "upgrade")),),
        (post(("upgrade", "websocket")),), (post(("content_length", "0")), hidden.encode()),
        (post(("transfer-encoding", "chunked")), b"0\r\n\r\n" + hidden.encode()),
        (post(("transfer_encoding", "chunked")), b"0\r\n\r\n" + hidden.encode()),
        (post(("content-length", "0")), hidden.encode()), (post(("content-length", "5")),),
        (post(("content-length", "+1")), b"a"), (post(*[("content-length", "1")] * 2), b"a"),
        (post(), b"a", [("a", "b\r\n\r\n" + hidden)]), (post(), b"a", [("host", "no.test")]),
        (post(), b"a", [("a", task.env["TOKEN"])]),
        (post(("content-length", "9")), b"a"), (post(*[("a", "b" * 4000)] * 17),),
        ([(":method", "CONNECT"), (":authority", "ok.test:443")],),
    ]
    for case in cases:
        answer = client.ask(*case)
        assert answer.status in (400, 403) or answer.reset == http2.PROTOCOL_ERROR, case
    answer = client.ask(post(("cookie", "a=1"), ("cookie", "b=2")), hidden.encode())
    assert answer.status == 200 and lab.seen("http")[-1]["headers"]["cookie"] == "a=1; b=2"
    assert {seen["path"] for seen in lab.seen("http")} == {"/open/"}
    assert task.box.finish().attempts("http", verdict="deny") == len(cases)


def test_resets_pass_both_ways(lab, outgate):
    peers = Scripted(lab, outgate)
    for code in http2.REFUSED_STREAM, http2.HTTP_1_1_REQUIRED:
        assert peers.ask(["reset", code]).reset == code
    assert peers.ask(["head", OK], ["data", "half"], ["reset", 0]).reset == http2.INTERNAL_ERROR
    stream = peers.start(["head", OK])
    peers.client.until(lambda: peers.client.answers[stream].headers)
    peers.client.h2.reset_stream(stream, 0x12345678)
    assert peers.client.ask(head("/")).body == b"hello"
    wait_for(lambda: http2.CANCEL in [seen.get("reset") for seen in peers.seen()])
    assert peers.ask(["head", {**OK, "a": "b\r\nc: d"}], ["end"]).status == 502


def test_echoes_are_masked_everywhere(lab, outgate):
    peers = Scripted(lab, outgate)
    echo, masked = {"x-echo": "TOKEN"}, {"x-echo": peers.placeholder}
    for more, step in [({}, "drip"), ({"content-length": str(len(TOKEN))}, "data"),
                       ({"content-encoding": "gzip"}, "gzip")]:
        answer = peers.ask(["head", {":status": "103", **echo}], ["head", {**OK, **more, **echo}],
                           [step, "TOKEN"], ["last", echo])
        assert answer.body.decode() == answer.headers["x-echo"] == peers.placeholder
        assert (answer.interim, answer.trailers) == ([{":status": "103", **masked}], masked)
    assert peers.seen()[0]["fields"]["authorization"] == TOKEN


@pytest.mark.parametrize("value", [TOKEN, "s3cr3t"])
def test_grpc_messages_keep_their_lengths_and_none_waits_for_the_next(lab, outgate, value):
    peers = Scripted(lab, outgate, value)
    stand_in = peers.placeholder[:len(value)]
    expected = b"".join(map(envelope, [f"<{stand_in}>", stand_in * 9000, "", value[:5]]))
    stream = peers.start(["head", {**GRPC, "grpc-encoding": "gzip"}], ["message", "<TOKEN>"],
                         ["gzip message", "TOKEN", 9000], ["message", ""], ["message", value[:5]])
    peers.client.until(lambda: len(peers.client.answers[stream].body) >= len(expected))
    assert peers.client.answers[stream].body == expected


@pytest.mark.parametrize("fields, step, cause", [
    ({**OK, "content-encoding": "br"}, ["data", "TOKEN"], "in a coding"),
    ({**GRPC, "grpc-encoding": "snappy"}, ["gzip message", "TOKEN", 1], "in a coding"),
    ({**GRPC, "grpc-encoding": "gzip"}, ["gzip message", "a", 5 << 20], "more than 4 MiB"),
    ({**OK, "grpc-encoding": "gzip"}, ["gzip message", "TOKEN", 1], "in a coding"),
    (GRPC, ["data", "TOKEN"], "not made of gRPC messages"),
])
def test_what_cannot_be_checked_does_not_pass(lab, outgate, fields, step, cause):
    peers = Scripted(lab, outgate)
    answer = peers.ask(["head", fields], step, ["end"])
    assert answer.status == 502 or (answer.reset and not answer.body)
    close, = wait_for(lambda: peers.task.box.task.log.find("close"))
    assert close["error"] == "uncheckable" and cause in close["detail"]
    assert peers.client.ask(head("/")).body == b"hello"


def resets(client):
    return b"".join(client.request(stream, head("/version"))
                    + frame(http2.RST_STREAM, 0, stream, struct.pack(">I", http2.CANCEL))
                    for stream in range(1, 16000, 2))


def provoked_resets(client):
    return b"".join(client.request(stream, head("/version", ("te", "x")))
                    for stream in range(1, 16000, 2))


def continuations(client):
    return client.request(1, head("/version"), 0) + frame(http2.CONTINUATION, 0, 1) * 20000


def ignored_continuations(client):
    """Of a head that is refused at its first frame."""
    return (client.request(1, head("/version", ("te", "x")), 0)
            + frame(http2.CONTINUATION, 0, 1) * 20000)


def pings(client):
    return frame(http2.PING, 0, 0, bytes(8)) * 600000


@pytest.mark.parametrize("flood, limit", [
    (resets, "http2_resets"), (provoked_resets, "http2_resets"),
    (continuations, "http2_continuations"), (ignored_continuations, "http2_continuations"),
    (pings, "http2_acks")])
def test_a_flood_ends_its_own_connection(lab, outgate, flood, limit):
    nginx, task = Nginx(lab), Inspected(outgate, f"allow {HOST} inspect")
    other, client = Client(task), Frames(task)
    with contextlib.suppress(OSError):
        client.socket.sendall(flood(client))
    wait_for(lambda: task.box.task.log.find("http", limit=limit))
    if flood is not pings:
        assert client.goaway() == http2.ENHANCE_YOUR_CALM
    assert other.ask(head("/version")).status == 200 and len(nginx.seen()) < 2000
    assert_small(task)


def assert_small(task):
    pid = task.box.task.worker_pid
    peak_kb = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    print(f"figure: {peak_kb} kB")
    assert peak_kb < 64000 or is_sanitized(pid)


def test_streams_beyond_the_limit_are_refused(lab, outgate):
    Nginx(lab)
    client = Client(Inspected(outgate, f"allow {HOST} inspect"))
    streams = [client.start(head("/mock/upload", method="POST"), end=False) for _ in range(129)]
    assert client.wait(streams[-1]).reset == http2.REFUSED_STREAM
    assert [client.answers[stream].reset for stream in streams[:-1]] == [None] * 128


@pytest.mark.stress
def test_unread_streams_share_one_budget_of_memory(lab, outgate):
    with open(Nginx(lab).folder / "file", "wb") as file:
        file.truncate(1 << 30)
    task = Inspected(outgate, f"allow {HOST} inspect")
    for client in [Frames(task) for _ in range(16)]:
        client.socket.sendall(b"".join(client.request(stream, head("/file"))
                                       for stream in range(1, 256, 2)))
    wait_for(lambda: task.box.task.log.find("close", limit="http2_memory"))
    assert_small(task)
    task.box.finish()
