"""DNS questions for records other than addresses, and service names."""

import socket

import dns.flags
import dns.message
import pytest
from dns.rcode import NOERROR, NXDOMAIN, SERVFAIL

from lab import net

RECORDS = {
    "SRV": ["0 5 27017 db.ok.test.", "1 5 27017 no.test.", "2 0 0 ."],
    "TXT": ['"authSource=admin" "\\000\\255"'],
    "MX": ["10 mail.ok.test."],
    "NS": ["ns.ok.test."],
    "CAA": ['0 issue "ca.test"'],
    "SSHFP": ["4 1 " + "ab" * 20],
}
MONGODB = """
const dns = require("dns").promises, net = require("net");
(async () => {
    const [server] = await dns.resolveSrv("_mongodb._tcp.cluster.ok.test");
    console.log((await dns.resolveTxt("cluster.ok.test")).flat().join());
    net.connect(server.port, server.name).end("hello").pipe(process.stdout);
})();
"""


def texts(reply):
    return [record.to_text() for records in reply.answer for record in records]


def ask_by_udp(box, query):
    asker = box.socket(net.GATEWAY4, socket.SOCK_DGRAM)
    asker.sendto(query.to_wire(), (net.GATEWAY4, 53))
    return dns.message.from_wire(asker.recv(65535))


def test_an_allowed_name_has_its_records(lab, outgate):
    lab.dns("ok.test", net.OK4, records=RECORDS, ttl=600)
    lab.dns("alias.test", cname="ok.test", chase=False)
    box = outgate.sandbox("--allow", "ok.test", "--allow", "alias.test")
    for name in ("ok.test", "ok.test", "alias.test"):
        for kind, values in RECORDS.items():
            reply = box.lookup(name, kind)
            assert sorted(texts(reply)) == values
            assert (reply.answer[0].name.to_text(True), reply.answer[0].ttl) == (name, 30)
    assert texts(box.lookup("alias.test", "CNAME")) == ["ok.test."]
    log = box.finish()
    asked = lab.seen("dns", name="ok.test", type="MX")
    assert len({(event["id"], event["source_port"]) for event in asked}) == 2  # repeats aside
    assert len(log.find("resolve", host="ok.test", type="MX")) == 2
    record = log.one("dns", host="alias.test", type="SRV")
    assert (record["answers"], record["targets"]) == (3, ["db.ok.test", "no.test"])


def test_a_record_shows_no_address_that_was_not_given(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test")
    for kind in ("AAAA", "HTTPS", "ANY", "TYPE65280", "MX"):
        reply = box.lookup("ok.test", kind)
        assert (reply.rcode(), reply.answer) == (NOERROR, [])
    assert len(box.finish().find("dns", verdict="allow", addresses=None)) == 5
    assert {event["type"] for event in lab.seen("dns")} == {"A", "AAAA", "MX"}


def test_node_finds_a_cluster_as_the_mongodb_driver_does(lab, outgate):
    lab.dns("cluster.ok.test", records={"TXT": ['"replicaSet=one"']})
    lab.dns("_mongodb._tcp.cluster.ok.test", records={"SRV": ["0 0 7 db.ok.test."]})
    command = ("--allow", "cluster.ok.test", "--fail-on-deny", "--", "node", "-e", MONGODB)
    assert outgate.run("--allow", "db.ok.test:7", *command).ok() == "replicaSet=one\nhello"
    lab.forget()
    unlisted = outgate.run(*command)
    assert unlisted.returncode == 1 and unlisted.log.find("dns", host="db.ok.test", verdict="deny")
    assert lab.seen("tcp") == lab.seen("dns", name="db.ok.test") == []


def test_apt_is_denied_nothing(lab, outgate):
    task = outgate.sh("unset http_proxy HTTP_PROXY; /usr/lib/apt/apt-helper download-file "
                      "http://ok.test/ page >&2 && cat page",
                      "--allow", "ok.test", "--fail-on-deny")
    assert task.ok() == "hello from ok.test\n"
    assert task.log.one("dns", host="_http._tcp.ok.test", verdict="allow")["rule"] == "--allow:1"


def test_only_well_known_labels_go_upstream(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test", "--allow", "host.outgate.internal:80")
    for name in ("_marker._tcp.ok.test", "_http._marker.ok.test", "_http._tcp.marker.ok.test",
                 "marker._http._tcp.ok.test", "_http._tcp._http._tcp.ok.test", "_http._tcp.no.test",
                 "_99999._https.ok.test"):
        for kind in ("SRV", "TXT", "A"):
            assert box.lookup(name, kind).rcode() == NXDOMAIN
    assert lab.seen() == []
    for name, kind in [("_8443._https.ok.test", "HTTPS"), ("_4711._tcp.ok.test", "TXT"),
                       ("_http._tcp.ok.test", "A"), ("_http._tcp.host.outgate.internal", "SRV")]:
        reply = box.lookup(name, kind)
        assert (reply.rcode(), reply.answer) == (NOERROR, [])
    assert {event["name"] for event in lab.seen("dns")} == {"ok.test"}
    assert box.get("absolute", "_http._tcp.ok.test").status == 403
    assert box.finish().attempts("dns", verdict="deny") == 21


@pytest.mark.parametrize("option, reason",
                         [("--policy", "denied_by_rule"), ("--ceiling", "ceiling")])
def test_a_deny_holds_for_a_service_name(lab, outgate, option, reason):
    rules = outgate.write("rules", "ok.test\ndeny _ldap._tcp.ok.test\n")
    box = outgate.sandbox("--allow", "ok.test", option, rules)
    assert box.lookup("_ldap._tcp.ok.test", "SRV").rcode() == NXDOMAIN
    assert box.finish().one("dns")["reason"] == reason
    assert lab.seen() == []


def test_a_name_that_the_guard_closes_tells_nothing(lab, outgate):
    box = outgate.sandbox("--allow", "private.test")
    for name in ("private.test", "_ldap._tcp.private.test"):
        assert box.lookup(name, "TXT").rcode() == NXDOMAIN
    assert box.finish().attempts("dns", reason="private_address") == 2
    assert lab.seen("dns", type="TXT") == []


def test_a_large_answer_comes_by_tcp_up_to_its_limit(lab, outgate):
    for count in (3, 30, 40):
        lab.dns(f"n{count}.ok.test", records={"TXT": [f'"{n:0250}"' for n in range(count)]})
    box = outgate.sandbox("--allow", "*.ok.test")
    for name, payload, count in [("n3", None, 0), ("n3", 4096, 3), ("n30", 65535, 0)]:
        reply = ask_by_udp(box, dns.message.make_query(f"{name}.ok.test", "TXT", payload=payload))
        assert (len(texts(reply)), bool(reply.flags & dns.flags.TC)) == (count, not count)
    assert len(texts(box.lookup("n30.ok.test", "TXT", tcp=True))) == 30
    assert box.lookup("n40.ok.test", "TXT", tcp=True).rcode() == SERVFAIL


@pytest.mark.parametrize("name", ["ok.test", "no.test"])
def test_the_do_bit_is_copied(outgate, name):
    box = outgate.sandbox("--allow", "ok.test")
    for flags, copied in [(0, 0), (0x8000, 0x8000), (0xffff, 0x8000)]:
        query = dns.message.make_query(name, "A")
        query.use_edns(0, flags)
        assert ask_by_udp(box, query).ednsflags == copied
