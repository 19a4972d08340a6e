"""A server that repeats a secret hands the sandbox only its placeholder."""

import html
import json
import sys
import urllib.parse
from pathlib import Path

import pytest
from echo_server import filler
from inspected import TOKEN, Inspected, basic
from lab import pattern
from lab.sandbox import request
from memory import is_sanitized

HOST = "echo.test"
POLICY = f"allow {HOST} websocket\nallow ok.test inspect\nsecret TOKEN {HOST}"
SHORT, ESCAPED = "hunter2!", "wJalr/K7M+DENG<b>\"Px&Rfi\\CY KEY'="


class Client(Inspected):
    def __init__(self, outgate, value=TOKEN, policy=POLICY):
        super().__init__(outgate, policy, "--task", "echo", value=value)
        self.placeholder = self.env["TOKEN"]
        self.header = f"Bearer {self.placeholder}"

    def start(self, path, *headers, method="GET"):
        return self.open(HOST).send(
            request(path, HOST, f"Authorization: {self.header}", *headers, method=method))

    def get(self, path, *headers):
        return self.start(path, *headers).response()

    def page(self, pad=0):
        return "{0}<{1}>{0}".format(filler(pad).decode(), self.header)


@pytest.fixture(autouse=True)
def server(lab):
    address, pem = lab.site(HOST)
    lab.serve([sys.executable, Path(__file__).parents[1] / "echo_server.py", address, pem],
              address, 443)


@pytest.mark.parametrize("value", [TOKEN, SHORT, ESCAPED])
def test_an_echo_is_the_placeholder_in_every_framing_and_coding(outgate, value):
    client = Client(outgate, value)
    codings = [f"/coded?in={names}" for names in ("gzip", "deflate", "raw", "gzip,deflate")]
    for path in ["/sized?", "/unframed?", "/coded?in=gzip&transfer=1", *codings]:
        for pad in (0, 100_000):
            response = client.get(f"{path}&pad={pad}")
            assert response.text == client.page(pad), path
            assert "Content-Encoding" not in response.headers
    assert client.get("/trickle").text == client.page()
    wide = client.get("/charset?name=utf-16").text.encode("latin-1")
    assert wide.decode("utf-16") == client.page()
    assert client.get("/charset?name=%27utf-8%27").text == client.page()
    assert client.get("/sized").headers["Content-Length"] == str(len(client.page()))

    old = client.open(HOST).send(f"GET /coded?in=gzip HTTP/1.0\r\nHost: {HOST}\r\n\r\n").response()
    assert old.text == client.page() and "Transfer-Encoding" not in old.headers

    whole = client.start("/heads", "Connection: close").rest().decode()
    assert whole == (f"HTTP/1.1 103 {client.header}\r\nLink: {client.header}\r\n\r\n"
                     f"HTTP/1.1 401 {client.header}\r\nX-Got: {client.header}\r\n"
                     f"Connection: close\r\nTransfer-Encoding: chunked\r\n\r\n"
                     f"1\r\na\r\n0\r\nGot: {client.header}\r\n\r\n")

    for user in ("", "a", "me", "you"):
        client.header = basic(f"{user}:{client.placeholder}")
        assert client.get("/trickle").text == client.page()
        assert client.get("/sized?as=decoded").text == f"<{user}:{client.placeholder}>"


def test_an_error_page_may_escape_the_value(outgate):
    client = Client(outgate, ESCAPED)
    for spelling, read in [("json", json.loads), ("percent", urllib.parse.unquote_plus),
                           ("html", html.unescape)]:
        for pad in (0, 100_000):
            text = client.get(f"/sized?as={spelling}&pad={pad}").text
            assert read(text[pad + 1:-pad - 1]) == client.header


def test_a_server_may_take_a_value_apart(outgate):
    client = Client(outgate, basic("me:correct horse battery").split()[1])
    client.header = f"Basic {client.placeholder}"
    for spelling in ("decoded", "password"):
        assert client.get(f"/sized?as={spelling}").text == f"<{client.placeholder}>"


def test_a_later_response_is_checked_on_any_port_and_after_a_reload(outgate):
    client = Client(outgate)
    client.get("/sized")
    assert client.ask("/sized", host=HOST).text == client.page()
    for via in ("absolute", "transparent"):
        assert client.box.get(via, HOST, path="/sized").text == client.page()
    outgate("reload", "echo", "--allow", f"{HOST} inspect").ok()
    assert client.ask("/sized", host=HOST).text == client.page()


def test_a_reload_ends_a_response_that_it_could_not_check(outgate):
    client = Client(outgate, policy=f"allow {HOST} inspect\nallow ok.test\nsecret TOKEN ok.test")
    stream = client.open(HOST).send(request("/say?text=a", HOST))
    stream.response(body=False)
    outgate.write("new.policy", POLICY)
    outgate("reload", "echo", "--policy", "new.policy").ok()
    assert client.box.finish().one("close")["error"] == "revoked"


def test_lengths_stay_right_on_one_connection(outgate):
    client = Client(outgate)
    connection = client.start("/sized?pad=100000")
    length = connection.response().headers["Content-Length"]
    assert length == str(len(client.page(100_000)))
    for path, expected in [("/sized?pad=100000", length), ("/coded?in=gzip", None)]:
        head = connection.send(request(path, HOST, method="HEAD")).response(body=False)
        assert head.headers["Content-Length"] == expected
    head = connection.send(request("/unchanged", HOST)).response().headers
    assert (head["Content-Length"], head["ETag"]) == ("99", client.header)
    assert connection.send(request("/sized", HOST)).response().text == client.page()


def test_only_what_can_be_checked_is_asked_for(outgate):
    client = Client(outgate)
    asked = ["Accept-Encoding: br, zstd", "TE: gzip, trailers", "Range: bytes=0-1,2-3"]
    got = json.loads(client.get("/headers", *asked).text)
    assert (got["Accept-Encoding"], got["TE"], got.get("Range")) == ("identity", "trailers", None)
    # A host that gets no secret is left alone.
    assert client.echoed(*asked)["accept-encoding"] == "br, zstd"


def test_what_cannot_be_checked_does_not_pass(outgate):
    client = Client(outgate)
    upgrade = ("Connection: Upgrade", "Upgrade: websocket")
    refusals = [client.get("/coded?in=br"), client.get("/coded?in=zstd&transfer=1"),
                client.get("/coded?in=gzip,gzip,gzip,gzip"), client.get("/charset?name=cp037"),
                client.get("/file", "Request-Range: bytes=0-15"),
                client.get("/websocket?extension=1", *upgrade)]
    assert all(r.status == 502 and "secret" in r.text for r in refusals), refusals
    assert not client.start("/coded?in=gzip&cut=1").rest().endswith(b"0\r\n\r\n")
    assert TOKEN[:4].encode() not in client.start("/cut").rest()
    assert len(client.box.finish().find("close", error="uncheckable")) == len(refusals) + 1


def test_ranges_cannot_slice_an_echo(outgate):
    client = Client(outgate)
    page, connection = client.page(5000), client.start("/sized")
    connection.response()

    def part(wanted):
        return connection.send(request("/file?pad=5000", HOST, f"Range: bytes={wanted}")).response()

    for first in (0, *range(5000, 5035, 3), len(page) - 3):
        response = part(f"{first}-{first + 2}")
        assert (response.status, response.text) == (206, page[first:first + 3])
        assert response.headers["Content-Range"] == f"bytes {first}-{first + 2}/{len(page)}"
        assert "Content-MD5" not in response.headers
    assert part("5020-").text == page[5020:] and part("-5010").text == page[-5010:]
    past = part(f"{len(page)}-")
    assert (past.status, past.headers["Content-Range"]) == (416, f"bytes */{len(page)}")


def test_what_is_held_back_does_not_spell_out_the_value(outgate):
    client = Client(outgate)

    def passed(text):
        stream = client.start("/say?" + urllib.parse.urlencode({"text": text}))
        stream.response(body=False)
        return stream.read(int(stream.readline(), 16)).decode()

    assert passed(f"data: {TOKEN[:10]}\n\n") == f"data: {TOKEN[:10]}\n\n"
    assert passed("no line end.") == "no line end."
    assert passed(f"guess {TOKEN[:10]}") == passed(f"guess {TOKEN[:9]}#") == "guess "


def read_message(stream):
    """Returns the payloads of the control frames that came in its middle, then its own."""
    controls, message = [], b""
    while True:
        kind, size = stream.read(2)
        if size > 125:
            size = int.from_bytes(stream.read(2 if size == 126 else 8), "big")
        if kind & 8:
            controls.append(stream.read(size).decode())
            continue
        message += stream.read(size)
        if kind & 0x80:
            return [*controls, message.decode()]


@pytest.mark.parametrize("value", [TOKEN, SHORT])
def test_websocket_frames(outgate, value):
    client = Client(outgate, value)
    stream = client.start("/websocket?pad=100000", "Connection: Upgrade", "Upgrade: websocket",
                          "Sec-WebSocket-Extensions: permessage-deflate")
    assert stream.response().status == 101
    assert read_message(stream) == [client.header, client.header]
    assert read_message(stream) == [client.page(100_000)]
    assert stream.send("a").rest() == b""
    assert client.box.finish().one("close")["error"] == "uncheckable"


def test_a_compression_bomb_costs_no_memory_and_stops_no_other_flow(outgate):
    client = Client(outgate)
    bombs = [client.start("/bomb") for _ in range(4)]
    assert bombs[0].response(body=False).status == 200
    assert len(bombs[0].read(80 << 20)) == 80 << 20
    assert client.get("/sized").text == client.page()
    worker = client.box.task.worker_pid
    peak = Path(f"/proc/{worker}/status").read_text().split("VmHWM:")[1].split()[0]
    assert int(peak) < 24_000 or is_sanitized(worker)


def test_curl_wget_and_python_download_resume_and_stream(lab, outgate):
    outgate.write("task.policy", f"allow {HOST}\nallow ok.test\n"
                                 f"secret TOKEN {HOST}\nsecret TOKEN ok.test")
    task = outgate.start("--policy", "task.policy", "--secret", "TOKEN", "--", "sh", "-ec", f"""
        url='https://{HOST}/file?pad=500000'
        curl -fsS -u "me:$TOKEN" --compressed 'https://{HOST}/coded?in=gzip&as=decoded' >page
        test "$(cat page)" = "<me:$TOKEN>"
        curl -fsS -H "Authorization: $TOKEN" "$url" >whole
        grep -qF "<$TOKEN>" whole
        head -c 500010 whole | tee by-curl >by-wget
        curl -fsS -C - -o by-curl "$url"
        wget -q -c -O by-wget "$url"
        cmp whole by-curl
        cmp whole by-wget
        python3 -c 'import hashlib, urllib.request as u
r = u.urlopen("https://ok.test/bytes/3000000")
print(r.length, hashlib.sha256(r.read()).hexdigest())'
        curl -fsSN https://ok.test/events""", env={"TOKEN": TOKEN})
    task.expect("data: first")
    lab.release()
    assert task.wait().ok() == (f"3000000 {pattern.sha256(3000000)}\n"
                                "data: first\n\ndata: second\n\n")
