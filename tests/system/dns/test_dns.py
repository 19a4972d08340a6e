"""The sandbox's DNS server."""

import ipaddress
import socket
import struct

import dns.message
import dns.name
import dns.query
import pytest
from dns.rcode import NOERROR, NXDOMAIN

from lab import net
from lab.client import PATIENCE, peak_memory

each_transport = pytest.mark.parametrize("tcp", [False, True], ids=["udp", "tcp"])
SERVERS = [net.GATEWAY4, net.GATEWAY6, net.OTHER_RESOLVER4, net.OTHER_RESOLVER6, net.METADATA4]


def in_pool(address, pool=net.POOL):
    return ipaddress.ip_address(address) in ipaddress.ip_network(pool)


@pytest.mark.each_user
@each_transport
def test_a_denied_name_is_never_sent_upstream(lab, outgate, tcp):
    for resolver in (net.RESOLVER4, net.OTHER_RESOLVER6):
        assert dns.query.udp(dns.message.make_query("marker.no.test", "A"), resolver,
                             timeout=PATIENCE).answer
    lab.forget()
    box = outgate.sandbox("--allow", "ok.test")
    kinds = ("A", "AAAA", "TXT", "TYPE65280")
    for server in SERVERS:
        for kind in kinds:
            assert box.lookup("marker.no.test", kind, server, tcp).rcode() == NXDOMAIN
    log = box.finish()
    for kind in kinds:
        assert log.attempts("dns", host="marker.no.test", type=kind, verdict="deny",
                            reason="not_listed", rcode="NXDOMAIN") == len(SERVERS)
    assert not log.find("resolve")
    assert lab.seen() == []


@each_transport
def test_ours_answers_for_any_server(lab, outgate, tcp):
    box = outgate.sandbox("--allow", "ok.test")
    answers = {box.lookup("ok.test", "A", server, tcp).answer[0][0].address for server in SERVERS}
    assert len(answers) == 1 and in_pool(answers.pop())
    assert [record.get("server") for record in box.finish().find("dns")] == [None, None,
                                                                             *SERVERS[2:]]
    assert {event["address"] for event in lab.seen()} == {net.RESOLVER4}


def test_the_records_of_an_allowed_name(lab, outgate):
    lab.dns("ok.test", net.OK4, net.OK6, last="A")  # a late AAAA is hardly waited for
    box = outgate.sandbox("--allow", "ok.test")
    standin = box.standin("ok.test")
    log = box.finish()
    assert log.events == ["start", "resolve", "dns", "end"]
    assert log.one("resolve", host="ok.test")["rule"] == "--allow:1"
    record = log.one("dns", verdict="allow", host="ok.test", type="A", rcode="NOERROR")
    assert record["standin"] == standin and set(record["addresses"]) == {net.OK4, net.OK6}


def test_a_standin_belongs_to_one_name_for_good(lab, outgate):
    lab.dns("a.ok.test", net.OK4, ttl=0)
    box = outgate.sandbox("--allow", "*.ok.test")
    first = box.standin("a.ok.test")
    assert box.standin("b.ok.test") != first
    lab.dns("a.ok.test", net.EXAMPLE4, ttl=0)
    assert box.standin("A.Ok.TEST") == first


def test_the_case_of_a_question_does_not_go_upstream(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test")
    assert box.lookup("oK.TeSt").question[0].name.to_text() == "oK.TeSt."
    assert box.finish().one("dns")["host"] == "ok.test"
    assert {event["spelling"] for event in lab.seen("dns")} == {"ok.test."}


def test_a_name_with_only_ipv6_gets_a_standin(lab, outgate):
    box = outgate.sandbox("--allow", "v6.test")
    assert box.get("transparent", "v6.test").text == "hello from v6.test\n"
    assert box.finish().one("close")["address"] == net.OK6


@pytest.mark.parametrize("labels", [
    [b"no.test", b"ok", b"test"], [b"no\0", b"ok", b"test"], [b"a b", b"ok", b"test"],
    [b"\xff\n\"", b"ok", b"test"], [b"ok.test"], [b"127", b"1"], [b"2130706433"],
], ids=repr)
def test_a_bad_name_under_any_policy(lab, outgate, labels):
    box = outgate.sandbox("--allow", "*")
    assert box.lookup(dns.name.Name([*labels, b""])).rcode() == NXDOMAIN
    record = box.finish().one("dns", verdict="deny", reason="bad_name", host=None)
    assert labels[0] in bytes.fromhex(record["raw_hex"])
    assert lab.seen() == []


def test_malformed_questions_are_logged_and_do_no_harm(lab, outgate):
    good = dns.message.make_query("no.test", "A").to_wire()
    malformed = [b"x", good[:12], good[:-3], good[:12] + b"\xc0\x0c\0\1\0\1",
                 good[:4] + b"\xff\xff" + good[6:]]
    box = outgate.sandbox("--allow", "ok.test")
    for wire in malformed:
        box.socket(net.GATEWAY4, socket.SOCK_DGRAM).sendto(wire, (net.GATEWAY4, 53))
    assert in_pool(box.standin("ok.test"))
    assert box.finish().attempts(verdict="deny") == len(malformed)
    assert {event["name"] for event in lab.seen("dns")} == {"ok.test"}


def test_several_questions_on_one_connection_in_any_pieces(outgate):
    box = outgate.sandbox("--allow", "ok.test")
    queries = [dns.message.make_query(name, "A", id=n).to_wire()
               for n, name in enumerate(["ok.test", "no.test", "ok.test"])]
    stream = box.connect(net.GATEWAY4, 53)
    for byte in b"".join(struct.pack(">H", len(wire)) + wire for wire in queries):
        stream.send(bytes([byte]))
    replies = [dns.message.from_wire(stream.read(int.from_bytes(stream.read(2), "big")))
               for _ in queries]
    assert {reply.id: reply.rcode() for reply in replies} == {0: NOERROR, 1: NXDOMAIN, 2: NOERROR}


def test_the_address_pool_can_be_moved(outgate):
    box = outgate.sandbox("--allow", "ok.test", "--address-pool", "192.0.2.0/24")
    assert in_pool(box.standin("ok.test"), "192.0.2.0/24")
    assert box.get("transparent", "ok.test").status == 200


def test_a_full_pool_refuses_new_names_and_keeps_the_old(outgate):
    box = outgate.sandbox("--allow", "*.ok.test", "--address-pool", "192.0.2.0/24")
    replies = [box.lookup(f"n{n}.ok.test") for n in range(260)]
    standins = [reply.answer[0][0].address for reply in replies if reply.answer]
    assert 250 <= len(set(standins)) == len(standins) <= 256
    assert box.get("transparent", "n0.ok.test").status == 200
    assert box.finish().attempts("dns", verdict="deny", reason="limit") == 260 - len(standins)


@pytest.mark.stress
@pytest.mark.timeout(1800)
def test_100000_new_names_under_one_wildcard(outgate):
    box = outgate.sandbox("--allow", "*.ok.test")
    asker, answered = box.socket(net.GATEWAY4, socket.SOCK_DGRAM), 0
    asker.connect((net.GATEWAY4, 53))
    for n in range(100_000):
        asker.send(dns.message.make_query(f"n{n}.ok.test", "A").to_wire())
        answered += asker.recv(512)[3] & 15 == NOERROR
    assert peak_memory(box.task.worker_pid) < 64_000_000
    assert box.get("transparent", "n0.ok.test").status == 200
    assert 0 < box.finish().attempts(reason="limit") == 100_000 - answered


def test_an_international_rule_matches_its_ascii_form(outgate):
    box = outgate.sandbox("--allow", "bücher.test")
    assert box.get("transparent", "xn--bcher-kva.test").status == 200
