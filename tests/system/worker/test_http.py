"""Plain HTTP: every request is framed, judged and logged, and nothing else is changed."""

import hashlib
import json

import pytest

from lab import net
from lab.sandbox import WAYS_IN, request

pytestmark = pytest.mark.parametrize("via", WAYS_IN)
HIDDEN = request("/hidden", "no.test")


class Client:
    """Connections to ok.test by one way in, and requests in the form that it takes."""

    def __init__(self, box, via):
        self.box, self.via = box, via
        self.origin = "http://ok.test" * (via == "absolute")

    def open(self):
        return self.box.open(self.via, "ok.test", 80)

    def head(self, path, *headers, method="GET", host="ok.test"):
        return request(self.origin + path, host, *headers, method=method)


@pytest.fixture
def client(outgate, via):
    return Client(outgate.sandbox("--allow", "ok.test", "--allow", "example.com"), via)


def digest(body):
    return f"{len(body)} {hashlib.sha256(body.encode()).hexdigest()}\n"


def test_every_kind_of_response_on_one_connection(lab, client):
    connection = client.open()
    assert connection.send(client.head("/chunked")).response().text == "one\ntwo\nthree\n"
    head = connection.send(client.head("/bytes/99", method="HEAD")).response(body=False)
    assert head.headers["Content-Length"] == "99"
    for status in (204, 304, 404):
        assert connection.send(client.head(f"/status/{status}")).response().status == status
    assert connection.send(client.head("/unframed")).response().text == "until the end\n"
    assert len(lab.seen("tcp")) == 1
    assert [record["path"] for record in client.box.finish().find("http")] == [
        event["path"] for event in lab.seen("http")]


def test_pipelined_requests_whose_bodies_look_like_requests(lab, client):
    connection = client.open().send(
        client.head("/upload", f"Content-Length: {len(HIDDEN)}", method="POST") + HIDDEN +
        client.head("/upload", "Transfer-Encoding: chunked", method="PUT") +
        f"{len(HIDDEN):x};name=value\r\n{HIDDEN}\r\n0\r\nTrailer-Field: 1\r\n\r\n" +
        client.head("/last"))
    assert [connection.response().text for _ in range(3)] == [digest(HIDDEN), digest(HIDDEN),
                                                              "hello from ok.test\n"]
    assert [record["method"] for record in client.box.finish().find("http")] == ["POST", "PUT",
                                                                                 "GET"]


def test_a_request_that_comes_a_byte_at_a_time(client):
    connection = client.open()
    for byte in client.head("/upload", "Transfer-Encoding: chunked", method="POST") + \
            "2\r\nab\r\n0\r\n\r\n":
        connection.send(byte)
    assert connection.response().text == digest("ab")


def test_100_continue(client):
    connection = client.open().send(
        client.head("/upload", "Content-Length: 4", "Expect: 100-continue", method="POST"))
    assert connection.response().status == 100
    assert connection.send("body").response().text == digest("body")


def test_a_reply_after_the_clients_half_close(client):
    connection = client.open().send(client.head("/bytes/300000"))
    connection.socket.shutdown(1)
    assert len(connection.response().text) == 300000


def test_only_hop_by_hop_parts_are_rewritten(client, via):
    path = "/echo/a%2Fb//../c?x=%20&y"
    headers = ["X-Odd-CASE:  kept  as\tis", "Cookie: a=1", "Cookie: b=\xe9",
               "Proxy-Connection: keep-alive", "Proxy-Authorization: Basic eDp5"]
    echo = json.loads(client.open().send(client.head(path, *headers)).response().text)
    expected = {"host": "ok.test", "x-odd-case": "kept  as\tis", "cookie": "a=1, b=\xe9"}
    if via != "absolute":
        expected.update({"proxy-connection": "keep-alive", "proxy-authorization": "Basic eDp5"})
    assert (echo["path"], echo["headers"]) == (path, expected)


def test_large_headers(client):
    cookie = "c" * 30000
    echo = client.open().send(client.head("/echo", f"Cookie: {cookie}")).response().text
    assert json.loads(echo)["headers"]["cookie"] == cookie


@pytest.mark.parametrize("host", ["no.test", "example.com"])
def test_another_host_header(lab, client, host):
    response = client.open().send(client.head("/", host=host)).response()
    assert response.status == 403 and "name_mismatch" in response.text
    client.box.finish().one("http", reason="name_mismatch", host="ok.test", host_header=host)
    assert not lab.seen("data")


def test_another_host_header_behind_a_good_request(lab, client):
    connection = client.open().send(client.head("/first") + client.head("/second", host="no.test"))
    assert [connection.response().status for _ in range(2)] == [200, 403]
    assert connection.rest() == b""
    assert [event["path"] for event in lab.seen("http")] == ["/first"]


def test_another_host_in_the_target(lab, client):
    assert client.open().send(request("http://no.test/", "ok.test")).response().status == 403
    assert not lab.seen("data")


def test_a_valid_request_with_one_meaning_is_served(client):
    def echo(head, body=""):
        return json.loads(client.open().send(head + body).response().text)
    padded = echo(client.head("/echo", "Content-Length: 010", method="PUT"), "0123456789")
    assert (padded["headers"]["content-length"], padded["body"]) == ("10", "0123456789")
    listed = echo(client.head("/echo", "Transfer-Encoding: gzip,", "Transfer-Encoding: chunked",
                              method="PUT"), "2 ; a = b\r\nab\r\n0\r\n\r\n")
    assert (listed["headers"]["transfer-encoding"], listed["body"]) == ("gzip, chunked", "ab")
    assert echo(client.head("/echo").replace("HTTP/1.1", "HTTP/1.2"))["path"] == "/echo"
    assert echo(client.head("/echo", host="ok.test:"))["path"] == "/echo"
    assert echo(f"GET {client.origin}/echo HTTP/1.0\r\n\r\n")["host"] == "ok.test"
    assert client.open().send(client.head("/", method="get.2")).response().status == 501


AMBIGUOUS = [
    ["Content-Length: 4", "Content-Length: 40"], ["Content-Length: 4, 40"],
    ["Content-Length: 4", "Transfer-Encoding: chunked"],
    ["Transfer-Encoding: chunked", "Content-Length: 4"], ["Content-Length: +4"],
    ["Content-Length: -1"], ["Content-Length: 0x4"], ["Content-Length: 18446744073709551620"],
    ["Content-Length : 4"], ["Transfer-Encoding: chunked, identity"],
    ["Transfer-Encoding: xchunked"], ["Transfer-Encoding: chunked", "Transfer-Encoding: chunked"],
    ["Transfer-Encoding:\vchunked"], ["X: folded", " Content-Length: 4"],
    ["X: a\nContent-Length: 4"], ["X: a\rContent-Length: 4"], ["X: a\0b"], ["Host: no.test"],
    ["no colon"],
]


def test_ambiguous_framing_is_a_400_and_a_close(lab, client):
    for headers in AMBIGUOUS:
        connection = client.open().send(client.head("/", *headers, method="POST") + "0\r\n\r\n")
        assert connection.response().status == 400, headers
        assert connection.rest() == b"", headers
    assert client.box.finish().attempts(verdict="deny", reason="bad_request") == len(AMBIGUOUS)
    assert not lab.seen("data")


def test_no_request_hides_behind_a_bad_chunk(lab, client):
    bodies = ["1\r\nab\r\n0\r\n\r\n", "0x0\r\n\r\n", "0\n\n", "10000000000000000\r\n\r\n",
              "0;a\n\r\n", "-0\r\n\r\n"]
    for body in bodies:
        head = client.head("/upload", "Transfer-Encoding: chunked", method="POST")
        client.open().send(head + body + HIDDEN).rest()
    assert client.box.finish().attempts(verdict="deny", reason="bad_request") == len(bodies)
    assert not lab.seen("http", path="/hidden")


def test_endless_headers_are_refused(lab, client):
    connection = client.open().send(client.head("/")[:-2] + f"X: {'x' * 10000}\r\n" * 10)
    assert connection.response().status == 400
    assert client.box.finish().one(verdict="deny")["reason"] == "bad_request"
    assert not lab.seen("data")


def test_a_101_turns_the_flow_into_a_relay(client):
    connection = client.open().send(client.head(
        "/websocket", "Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: a2V5"))
    assert connection.response().status == 101
    assert connection.send(b"\x81\x82\0\0\0\0hi").read(4) == b"\x81\x02hi"


def test_an_upgrade_that_the_server_ignores_opens_nothing(lab, client):
    connection = client.open().send(client.head("/", "Connection: Upgrade", "Upgrade: websocket") +
                                    client.head("/hidden", host="no.test"))
    assert [connection.response().status for _ in range(2)] == [200, 403]
    assert not lab.seen("http", path="/hidden")


def test_an_event_is_passed_on_before_the_next_one_exists(lab, client):
    connection = client.open().send(client.head("/events"))
    assert connection.response(body=False).status == 200
    assert connection.read(18) == b"d\r\ndata: first\n\n\r\n"
    lab.release()
    assert connection.read(24) == b"e\r\ndata: second\n\n\r\n0\r\n\r\n"


def test_the_client_sees_a_server_die_mid_body(outgate, via):
    flag = {"connect": "--proxytunnel", "absolute": "", "transparent": "--noproxy '*'"}[via]
    task = outgate.sh(f"for path in die die/chunked; do curl -so /dev/null {flag} ok.test/$path; "
                      "echo $?; done", "--allow", "ok.test")
    assert set(task.ok().split()) <= {"18", "56"}  # curl's "partial file" and "failure to receive"


def test_an_address_rule_takes_any_host(outgate, via):
    box = outgate.sandbox("--allow", f"{net.OK4}:80")
    target = f"http://{net.OK4}/" if via == "absolute" else "/"
    assert box.open(via, net.OK4, 80).send(request(target, "any.test")).response().status == 200
    assert box.finish().one("http")["host_header"] == "any.test"
