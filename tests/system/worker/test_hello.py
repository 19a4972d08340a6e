"""What a client must send first on each kind of port."""

import socket

import pytest

from hellos import assert_cut_unheard, crafted_hello, extension, server_name
from lab import net
from lab.sandbox import client_hello, request

each_way = pytest.mark.parametrize("via", ["connect", "transparent"])


@each_way
def test_a_matching_hello(lab, outgate, via):
    box = outgate.sandbox("--allow", "ok.test")
    connection = box.open(via, "ok.test", 443).tls("OK.test")
    assert connection.send(request()).response().text == "hello from ok.test\n"
    log = box.finish()
    assert log.one("close")["sni"] == "ok.test" and not log.find("http")


@each_way
@pytest.mark.parametrize("sni", ["no.test", "example.com", "sub.ok.test", None])
def test_another_sni_or_none(lab, outgate, via, sni):
    box = outgate.sandbox("--allow", ".ok.test", "--allow", "example.com")
    assert_cut_unheard(lab, box.open(via, "ok.test", 443).send(client_hello(sni)))
    log = box.finish()
    log.one("tls", verdict="deny", reason="name_mismatch", host="ok.test", port=443, sni=sni)
    assert log.one("close")["error"] == "denied"


@pytest.mark.parametrize("first", [
    pytest.param(crafted_hello(server_name(b"ok.test", b"no.test")), id="two names"),
    pytest.param(crafted_hello(server_name(b"ok.test"), server_name(b"no.test")), id="twice"),
    pytest.param(crafted_hello(server_name(b"ok.test\0.no.test")), id="NUL"),
    pytest.param(crafted_hello(server_name(b"no.test"), record_size=7), id="small records"),
    pytest.param(crafted_hello(extension(21, bytes(20000)), server_name(b"no.test")), id="late"),
    pytest.param(b"\x16\3\1\0\4\1\1\0\1", id="over 64 KiB"),
    pytest.param(request().encode(), id="HTTP"),
    pytest.param(b"SSH-2.0-OpenSSH_9.2\r\n", id="ssh"),
])
def test_what_is_no_plain_hello_for_that_name(lab, outgate, first):
    box = outgate.sandbox("--allow", "ok.test")
    assert_cut_unheard(lab, box.connect("ok.test", 443).send(first))
    assert box.finish().one(verdict="deny")["reason"] in ("name_mismatch", "wrong_protocol",
                                                          "bad_name", "bad_request")


@pytest.mark.parametrize("hello", [
    pytest.param(crafted_hello(server_name(b"ok.test"), record_size=1), id="one byte a record"),
    pytest.param(crafted_hello(extension(21, bytes(60000)), server_name(b"ok.test")), id="60 kB"),
    pytest.param(crafted_hello(extension(0xfe0d, bytes(200)), server_name(b"ok.test")), id="ECH"),
])
def test_an_odd_but_valid_hello_is_relayed_as_it_came(outgate, hello):
    box = outgate.sandbox("--allow", "ok.test:7 as=tls")
    connection = box.connect("ok.test", net.ECHO)
    for at in range(0, len(hello), 97):
        connection.send(hello[at:at + 97])
    assert connection.read(len(hello)) == hello
    assert box.finish().one("close").get("ech", False) == (b"\xfe\x0d" in hello)


def test_a_hello_sent_along_with_connect_is_checked(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test")
    head = request("ok.test:443", "ok.test:443", method="CONNECT").encode()
    box.proxy().send(head + client_hello("no.test")).rest()
    assert box.finish().one("tls")["reason"] == "name_mismatch"
    assert not lab.seen("data")


def test_an_unfinished_hello_is_not_relayed(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test")
    connection = box.connect("ok.test", 443).send(client_hello("ok.test")[:-1])
    connection.socket.shutdown(1)
    assert_cut_unheard(lab, connection)


def test_tls_on_port_80(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test")
    assert_cut_unheard(lab, box.connect("ok.test", 80).send(client_hello("ok.test")))
    assert box.finish().one(verdict="deny")["reason"] == "wrong_protocol"


@pytest.mark.parametrize("port, first", [(8443, client_hello("no.test")),
                                         (8080, request("/", "no.test"))], ids=["tls", "http"])
def test_other_ports_are_checked_when_the_client_opens_with_tls_or_http(lab, outgate, port, first):
    box = outgate.sandbox("--allow", "ok.test:*")
    assert_cut_unheard(lab, box.connect("ok.test", port).send(first))
    assert box.finish().one(verdict="deny")["reason"] == "name_mismatch"


def test_other_ports_carry_other_protocols(outgate):
    box = outgate.sandbox("--allow", "ok.test:7")
    for first in (b"x", b"\0", b"GET key\r\n", b"PING\r\n", b"*1\r\n$4\r\nPING\r\n", b"\x16\0\0\0"):
        assert box.connect("ok.test", net.ECHO).send(first).read(len(first)) == first


def test_as_tcp_checks_nothing(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test:443 as=tcp")
    assert box.connect("ok.test", 443).tls("no.test").send(request()).response().status == 200


def test_an_address_rule_takes_any_hello_but_only_a_hello(lab, outgate):
    box = outgate.sandbox("--allow", f"{net.OK4}:443")
    assert_cut_unheard(lab, box.connect(net.OK4, 443).send("SSH-2.0-OpenSSH_9.2\r\n"))
    assert box.connect(net.OK4, 443).tls("any.test").send(request()).response().status == 200
    assert box.finish().one("close", sni="any.test")["address"] == net.OK4


def test_no_pause_gets_a_hello_past_the_check_on_another_port(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test:7")
    hello = client_hello("no.test")
    paused = box.open("transparent", "ok.test", 7).send(hello[:10])
    # Bytes that only might be HTTP are held, and then passed on: by then the timer has run out.
    for _ in range(2):
        assert box.open("transparent", "ok.test", 7).send("GET").read(3) == b"GET"
    assert hello[:10] not in paused.send(hello[10:]).rest()
    assert box.finish().one("tls")["reason"] == "name_mismatch"


def test_half_a_hello_is_not_passed_on_at_a_half_close(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test:7")
    connection = box.open("transparent", "ok.test", 7).send(client_hello("no.test")[:-1])
    connection.socket.shutdown(socket.SHUT_WR)
    assert connection.rest() == b"" and not lab.seen("data")
    assert box.finish().one("tls")["reason"] == "wrong_protocol"
