"""A name and a port get the same verdict at every way in, and each denial its own reason."""

import pytest
from dns.name import Name
from dns.rcode import NXDOMAIN

from hellos import assert_cut_unheard, crafted_hello, server_name
from lab import net
from lab.sandbox import WAYS_IN, request

each_way = pytest.mark.parametrize("via", WAYS_IN)
PROXIED = ("connect", "absolute")


@each_way
def test_an_allowed_flow_from_connect_to_close(lab, outgate, via):
    box = outgate.sandbox("--allow", "example.com", "--allow", "v4.test")
    assert box.get(via, "v4.test", path="/page?q=private").text == "hello from v4.test\n"
    log = box.finish()
    connect = log.one("connect", verdict="allow", host="v4.test", port=80, rule="--allow:2",
                      via="transparent" if via == "transparent" else "proxy", addresses=[net.OK4])
    log.one("http", verdict="allow", flow=connect["flow"], method="GET", host="v4.test", port=80,
            path="/page", query_bytes=len("q=private"), host_header=None)
    close = log.one("close", flow=connect["flow"], host="v4.test", port=80, address=net.OK4)
    assert lab.seen("tcp", source_address=close["source_address"], source_port=close["source_port"])
    assert close["sent"] > 0 and close["received"] > 0 and close["duration_ms"] >= 0
    assert "q=private" not in box.task.log_path.read_text()


@pytest.mark.parametrize("via", PROXIED)
@pytest.mark.parametrize("host, port, reason, cure", [
    ("no.test", 80, "not_listed", "no.test"),
    ("sub.ok.test", 80, "not_listed", "sub.ok.test"),
    ("ok.test.no.test", 80, "not_listed", "ok.test.no.test"),
    ("ok.test", 9999, "port_not_listed", "ok.test:9999"),
    (net.OK4, 80, "direct_address", net.OK4),
    ("bad.example.com", 80, "denied_by_rule", None),
])
def test_a_refusal_names_host_reason_and_cure(lab, outgate, via, host, port, reason, cure):
    outgate.write("policy", "ok.test\n*.example.com\ndeny bad.example.com\n")
    box = outgate.sandbox("--policy", "policy")
    response = box.get(via, host, port)
    assert response.status == 403 and host in response.text and reason in response.text
    assert f"allow {cure}" in response.text if cure else f"allow {host}" not in response.text
    record = box.finish().one(verdict="deny", reason=reason, port=port)
    assert host in (record.get("host"), record.get("address"))
    assert record.get("rule") == (None if cure else "policy:3")
    assert lab.seen() == []


def test_a_standin_opens_only_the_listed_ports(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test")
    assert box.is_cut("ok.test", 9999)
    record = box.finish().one("connect", host="ok.test", port=9999, via="transparent")
    assert record["reason"] == "port_not_listed"
    assert not lab.seen(port=9999)


def test_no_spelling_gets_past_a_deny(lab, outgate):
    outgate.write("policy", "allow *\ndeny no.test\n")
    box = outgate.sandbox("--policy", "policy")
    spellings = ["NO.test", "no.test.", "no.test..", "[no.test]", "no%2etest", "no.test\0.ok.test",
                 "ok.test@no.test", "no.test#.ok.test", "no.test\\.ok.test",
                 "ｎo.test".encode().decode("latin-1"), "no。test".encode().decode("latin-1")]
    for name in spellings:
        assert box.proxy().tunnel(f"{name}:80").status in (400, 403), name
        response = box.proxy().send(request(f"http://{name}/", name)).response()
        assert response.status in (400, 403), name
        labels = filter(None, name.encode("latin-1").split(b"."))
        assert box.lookup(Name([*labels, b""])).rcode() == NXDOMAIN, name
    assert box.lookup(Name([b"no.test", b""])).rcode() == NXDOMAIN, "a dot inside a label"
    assert lab.seen() == []

    # On a flow to an allowed name, whose server may be the denied one's too.
    for name in "no.test", *spellings:
        hello = crafted_hello(server_name(name.encode("latin-1")))
        for port, opening in (443, hello), (80, request("/", name, "Connection: close")):
            assert_cut_unheard(lab, box.connect("ok.test", port).send(opening))
    log = box.finish()
    assert log.attempts("tls", verdict="deny", host="ok.test") == len(spellings) + 1
    assert log.attempts("dns", verdict="deny") == len(spellings) + 1
    assert log.attempts(verdict="deny") == 5 * len(spellings) + 3
    assert log.attempts(host="no.test", reason="denied_by_rule") >= 7


def test_case_and_a_final_dot_do_not_hinder_an_allow(outgate):
    box = outgate.sandbox("--allow", "ok.test")
    for via in WAYS_IN:
        assert box.get(via, "OK.Test.").status == 200
    assert len(box.finish().find("connect", host="ok.test", verdict="allow")) == 3


@pytest.mark.parametrize("policy", [None, "", "# ok.test\n\n"])
def test_an_empty_policy_denies_everything(lab, outgate, policy):
    options = [] if policy is None else ["--policy", outgate.write("policy", policy)]
    box = outgate.sandbox(*options)
    assert [box.get(via, "ok.test").status for via in PROXIED] == [403, 403]
    assert box.lookup("ok.test").rcode() == NXDOMAIN
    assert box.finish().attempts(verdict="deny", reason="not_listed") == 3
    assert lab.seen() == []


def test_allow_host_is_one_exact_name(outgate):
    box = outgate.sandbox("--allow-host", "ok.test")
    assert [box.get("connect", name).status for name in ("ok.test", "a.ok.test")] == [200, 403]


def test_each_absolute_request_brings_its_own_name(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test", "--allow", "example.com")
    proxy = box.proxy()
    names = ["ok.test", "ok.test", "example.com", "ok.test", "no.test"]
    statuses = [proxy.send(request(f"http://{name}/", name)).response().status for name in names]
    assert statuses == [200, 200, 200, 200, 403]
    assert [event["address"] in (net.OK4, net.OK6) for event in lab.seen("http")] == [
        True, True, False, True]
    flows = [record["flow"] for record in box.finish().find("http", verdict="allow")]
    assert flows[0] == flows[1] and len(set(flows)) == 3


def test_connect_to_a_standin_knows_its_name(lab, outgate):
    """A client may resolve the name itself, and still use the proxy."""
    box = outgate.sandbox("--allow", "ok.test:25")
    tunnel = box.open("connect", box.standin("ok.test"), net.BANNER)
    assert tunnel.readline() == b"220 lab\r\n"
    assert box.finish().one("connect")["host"] == "ok.test"


@pytest.mark.parametrize("head", [
    "CONNECT ok.test HTTP/1.1", "CONNECT ok.test:0 HTTP/1.1", "CONNECT ok.test:65616 HTTP/1.1",
    "CONNECT ok.test:+80 HTTP/1.1", "CONNECT :80 HTTP/1.1", "GET / HTTP/1.1",
    "GET ftp://ok.test/ HTTP/1.1", "GET http://ok.test/ HTTP/2.0", "\x05\x01\x00",
])
def test_a_bad_proxy_request(lab, outgate, head):
    box = outgate.sandbox("--allow", "ok.test:*")
    answer = box.proxy().send(head + "\r\nHost: ok.test\r\n\r\n").rest()
    assert answer.startswith((b"HTTP/1.1 400 ", b"HTTP/1.1 403 ", b"HTTP/1.1 505 "))
    assert box.finish().one(verdict="deny")["reason"] in ("bad_request", "bad_name",
                                                          "wrong_protocol")
    assert lab.seen() == []


def test_tasks_do_not_share_a_policy(outgate):
    boxes = {name: outgate.sandbox("--allow", name) for name in ("ok.test", "example.com")}
    for allowed, box in boxes.items():
        assert box.get("transparent", allowed).text == f"hello from {allowed}\n"
        for name in boxes:
            assert box.get("connect", name).status == (200 if name == allowed else 403)
