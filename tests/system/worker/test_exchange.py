"""The edges of an HTTP exchange, none of which may open a way past the checks."""

import socket
import sys

import pytest
from lab import net
from lab.client import suspended, wait_for
from lab.sandbox import request

# Answers the first bytes with its second argument, and prints all that follows.
SERVER = """
import socket, sys
listener = socket.create_server((sys.argv[1], 80))
while True:
    client, _ = listener.accept()
    try:
        if client.recv(65536):
            client.sendall(sys.argv[2].encode())
            print("then:", client.recv(65536), flush=True)
    except OSError:
        print("then: reset", flush=True)
    client.close()
"""


@pytest.fixture
def talk(lab, outgate):
    """Returns a connection to a server that gives this answer, and what that hears next."""
    def start(answer):
        address, _ = lab.site("odd.test")
        output = lab.serve([sys.executable, "-c", SERVER, address, answer], address, 80)
        connection = outgate.sandbox("--allow", "odd.test").open("transparent", "odd.test", 80)
        return connection, lambda: wait_for(output.read_text)
    return start


def test_a_101_that_nobody_asked_for_opens_no_relay(talk):
    connection, heard = talk("HTTP/1.1 101 Switching\r\nUpgrade: x\r\nConnection: upgrade\r\n\r\n")
    assert connection.send(request("/", "odd.test")).response().status == 502
    connection.offer(request("/hidden", "no.test"))
    assert "hidden" not in heard()


def test_a_body_ends_with_an_answer_that_came_early(talk):
    """The server might read the rest of it as a new request."""
    connection, heard = talk("HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n")
    hidden = request("/hidden", "no.test")
    head = request("/", "odd.test", f"Content-Length: {len(hidden)}", method="POST")
    assert connection.send(head).response().status == 401
    assert connection.offer(hidden).rest() == b""
    assert "hidden" not in heard()


def test_a_reply_that_is_not_http_is_a_502(talk):
    connection, _ = talk("SSH-2.0-x\r\n\r\n")
    assert connection.send(request("/", "odd.test")).response().status == 502


def test_a_proxy_request_cannot_go_in_the_clear_to_a_tls_port(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test")
    for url in ("http://ok.test:443/", "https://ok.test:80/"):
        response = box.proxy().send(request(url)).response()
        assert response.status == 403 and "wrong_protocol" in response.text
    assert box.finish().attempts("http", reason="wrong_protocol") == 2
    assert not lab.seen("data")


def test_a_head_that_does_not_fit_the_budget_is_not_sent(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test upload=100")
    assert box.get("transparent", "ok.test", path="/" + "x" * 100).status == 403
    assert box.finish().one("http")["limit"] == "upload"
    assert not lab.seen("data")


@pytest.mark.parametrize("via", ["connect", "transparent"])
def test_a_late_word_to_a_client_that_closed_in_order_is_no_error(outgate, via):
    box = outgate.sandbox("--allow", "ok.test:9")
    box.open(via, "ok.test", 9).send("\0").socket.close()
    assert "error" not in wait_for(lambda: box.task.log.find("close"))[0]


def test_a_server_that_accepts_early_still_gets_the_body(talk):
    connection, heard = talk("HTTP/1.1 202 Yes\r\nContent-Length: 0\r\n\r\n")
    head = request("/", "odd.test", "Content-Length: 4", method="POST")
    assert connection.send(head).response().status == 202
    assert connection.send("body").rest() == b""
    assert "body" in heard()


def test_a_malformed_proxy_request_is_logged_under_its_own_host(outgate):
    box = outgate.sandbox("--allow", "ok.test")
    connection = box.proxy()
    assert connection.send(request("http://ok.test/")).response().status == 200
    twice = request("http://no.test/", "no.test", "Content-Length: 1", "Content-Length: 2")
    assert connection.send(twice).response().status == 400
    assert box.proxy().send(request("http://me:pw@no.test/", "no.test")).response().status == 400
    log = box.finish()
    assert log.attempts(verdict="deny") == log.attempts(host="no.test", reason="bad_request") == 2
    assert "pw" not in str(log.find(verdict="deny"))


def test_a_client_that_gives_up_on_a_stalled_server_frees_its_flow(outgate):
    box = outgate.sandbox("--allow", f"ok.test:{net.HOLD} as=tcp")
    connection = box.open("transparent", "ok.test", net.HOLD)
    connection.socket.settimeout(1)
    with pytest.raises(TimeoutError):
        for _ in range(1000):
            connection.send(bytes(1 << 20))
    connection.abort()
    assert wait_for(lambda: box.task.log.find("close"))[0]["error"] == "reset"


def test_an_urgent_byte_cuts_nothing_off(outgate):
    box = outgate.sandbox("--allow", f"ok.test:{net.DIGEST} as=tcp")
    connection = box.open("connect", "ok.test", net.DIGEST)
    with suspended(box.task.worker_pid):
        connection.send(bytes(20000)).socket.send(b"!", socket.MSG_OOB)
        connection.send(bytes(1000)).socket.shutdown(socket.SHUT_WR)
    assert connection.rest().split()[0] == b"21000"


def test_an_offer_of_h2c_stays_whole_in_a_proxy_request(lab, outgate):
    offer = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAEAAEAA")
    box = outgate.sandbox("--allow", "ok.test")
    assert box.proxy().send(request("http://ok.test/", "ok.test", *offer)).response().status == 200
    got = {f"{name}: {value}".lower() for name, value in lab.seen("http")[0]["headers"].items()}
    assert got >= {line.lower() for line in offer}
