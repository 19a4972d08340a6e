"""How the gateway resolves names upstream, and dials what it found."""

import time

import pytest
from dns.rcode import NXDOMAIN, SERVFAIL

from lab import net
from lab.client import suspended, wait_for
from lab.sandbox import WAYS_IN


def reached(lab):
    return {event["address"] for event in lab.seen("packet", protocol="tcp", port=80)}


@pytest.mark.parametrize("chase", [True, False], ids=["whole chain", "one link a reply"])
def test_cnames_are_followed_and_logged_but_not_judged(lab, outgate, chase):
    lab.dns("alias.test", cname="middle.test", chase=chase)
    lab.dns("middle.test", cname="v4.test", chase=chase)
    box = outgate.sandbox("--allow", "alias.test")
    assert box.get("transparent", "alias.test").text == "hello from alias.test\n"
    assert box.lookup("v4.test").rcode() == NXDOMAIN
    record = box.finish().one("dns", host="alias.test")
    assert (record["cnames"], record["addresses"]) == (["middle.test", "v4.test"], [net.OK4])


def test_a_cname_loop_ends(lab, outgate):
    lab.dns("a.test", cname="b.test")
    lab.dns("b.test", cname="a.test")
    assert outgate.sandbox("--allow", "a.test").lookup("a.test").rcode() == SERVFAIL


def test_a_truncated_reply_is_asked_again_over_tcp(lab, outgate):
    lab.dns("big.test", net.OK4, truncate=True)
    assert outgate.sandbox("--allow", "big.test").get("connect", "big.test").status == 200
    assert lab.seen("dns", name="big.test", transport="tcp")


def test_a_reply_with_many_addresses(lab, outgate):
    lab.dns("big.test", *(f"203.0.113.{n}" for n in range(1, 201)), truncate=True)
    box = outgate.sandbox("--allow", "big.test")
    assert box.standin("big.test")


def test_upstream_failures_pass_through(lab, outgate):
    lab.dns("broken.test", rcode="SERVFAIL")
    box = outgate.sandbox("--allow", "absent.test", "--allow", "broken.test")
    assert lab.seen() == [], "there is no DNS at load"
    assert box.lookup("absent.test").rcode() == NXDOMAIN
    assert box.lookup("broken.test").rcode() == SERVFAIL
    assert box.get("connect", "absent.test").status == 502
    log = box.finish()
    assert log.one("dns", host="absent.test")["rcode"] == "NXDOMAIN"
    assert log.one("dns", host="broken.test")["rcode"] == "SERVFAIL"
    assert log.one("connect")["host"] == "absent.test"
    assert log.one("close")["error"] == "unreachable"


@pytest.mark.parametrize("fault", [{"rcode": "SERVFAIL"}, {"silent": True}], ids=str)
def test_a_broken_aaaa_does_not_hide_the_a(lab, outgate, fault):
    lab.dns("half.test", net.OK4, only="AAAA", **fault)
    assert outgate.sandbox("--allow", "half.test").get("connect", "half.test").status == 200


@pytest.mark.parametrize("lie", ["id", "question", "owner"])
def test_a_lying_reply_is_not_believed(lab, outgate, lie):
    lab.dns("target.test", net.OK4, lie=lie)
    box = outgate.sandbox("--allow", "target.test")
    assert box.get("connect", "target.test").status == 200
    assert box.finish().one("connect")["addresses"] == [net.OK4]
    assert reached(lab) == {net.OK4}


def test_ids_and_ports_vary(lab, outgate):
    box = outgate.sandbox("--allow", "*.ok.test")
    for n in range(20):
        box.standin(f"n{n}.ok.test")
    for field in ("id", "source_port"):
        values = [event[field] for event in lab.seen("dns", type="A")]
        assert len({after - before for before, after in zip(values, values[1:])}) > 15


def test_answers_are_cached_for_their_ttl(lab, outgate):
    lab.dns("short.test", net.OK4, ttl=1)
    lab.dns("long.test", net.OK4, net.OK6, ttl=3600)
    box = outgate.sandbox("--allow", "long.test", "--allow", "short.test")
    for via in WAYS_IN:
        assert box.get(via, "long.test").status == 200
    assert box.get("connect", "short.test").status == 200
    lab.dns("short.test", net.EXAMPLE4, ttl=1)
    wait_for(lambda: net.EXAMPLE4 in box.get("connect", "short.test", path="/echo").text)
    assert box.standin("long.test")
    assert len(box.finish().find("resolve", host="long.test")) == 1


@pytest.mark.parametrize("via", WAYS_IN)
def test_a_rotating_answer_is_no_denial(lab, outgate, via):
    lab.dns("cdn.test", net.OK4, net.EXAMPLE4, rotate=True, ttl=0)
    box = outgate.sandbox("--allow", "cdn.test")
    assert [box.get(via, "cdn.test").status for _ in range(6)] == [200] * 6
    assert not box.finish().find(verdict="deny")


def test_a_lost_question_is_repeated(lab, outgate):
    lab.dns("lossy.test", net.OK4, lose=1)
    assert outgate.sandbox("--allow", "lossy.test").standin("lossy.test")


def test_a_silent_name_holds_up_no_other(lab, outgate):
    lab.dns("silent.test", silent=True)
    box = outgate.sandbox("--allow", "silent.test", "--allow", "ok.test")
    box.proxy().send("CONNECT silent.test:443 HTTP/1.1\r\nHost: silent.test:443\r\n\r\n")
    wait_for(lambda: lab.seen("dns", name="silent.test"))
    assert box.task.log.find("resolve", host="silent.test"), "logged before it left"
    assert box.get("connect", "ok.test").status == 200
    assert box.finish().find("connect", host="silent.test"), "an attempt, though never answered"


@pytest.mark.stress
@pytest.mark.parametrize("server", [net.DEAD4, net.RESOLVER4], ids=["replaced", "back again"])
def test_a_silent_resolver_ends_in_servfail(lab, outgate, server):
    lab.etc("resolv.conf", f"nameserver {server}\n")
    lab.dns("late.test", silent=True)
    box = outgate.sandbox("--allow", "late.test")
    assert box.lookup("late.test").rcode() == SERVFAIL
    assert lab.seen("packet", address=server, port=53)
    wait_for(lambda: box.task.log.find("dns"), "the question's record")
    assert box.task.log.one("resolve")["host"] == "late.test"
    box.task.log.one("dns", host="late.test", verdict="allow", rcode="SERVFAIL", standin=None)

    lab.dns("late.test", net.OK4)
    if server == net.DEAD4:
        lab.etc("resolv.conf", f"nameserver {net.RESOLVER4}\n")
    standin = wait_for(lambda: box.lookup("late.test").answer, "an answer")[0][0].address
    assert box.get("transparent", "late.test").status == 200
    log = box.finish()
    assert log.find("dns", rcode="NOERROR", addresses=[net.OK4], standin=standin)
    assert not log.find(verdict="deny")


@pytest.mark.parametrize("first", [net.DEAD4, net.ROUTER4], ids=["silent", "refusing"])
def test_the_next_server_is_tried(lab, outgate, first):
    lab.etc("resolv.conf", f"nameserver {first}\nnameserver {net.OTHER_RESOLVER6}\n")
    assert outgate.sandbox("--allow", "ok.test").standin("ok.test")
    assert {event["address"] for event in lab.seen("dns")} == {net.OTHER_RESOLVER6}


@pytest.mark.parametrize("option, address", [
    (net.OTHER_RESOLVER4, net.OTHER_RESOLVER4), (net.OTHER_RESOLVER6, net.OTHER_RESOLVER6),
    (f"[{net.OTHER_RESOLVER6}]:53", net.OTHER_RESOLVER6), (f"{net.PRIVATE4}:53", net.PRIVATE4),
])
def test_the_resolver_option(lab, outgate, option, address):
    assert outgate.sandbox("--allow", "ok.test", "--resolver", option).standin("ok.test")
    assert {event["address"] for event in lab.seen()} == {address}


def test_the_guard_does_not_apply_to_the_resolver(lab, outgate):
    lab.etc("resolv.conf", f"nameserver {net.METADATA4}\n")
    assert outgate.sandbox("--allow", "ok.test").standin("ok.test")
    assert {(event["address"], event["port"]) for event in lab.seen()} == {(net.METADATA4, 53)}


def test_the_search_list_is_not_used(lab, outgate):
    lab.etc("resolv.conf", f"search ok.test\noptions ndots:5\nnameserver {net.RESOLVER4}\n")
    assert outgate.sandbox("--allow", "absent.test").lookup("absent.test").rcode() == NXDOMAIN
    assert {event["name"] for event in lab.seen("dns")} == {"absent.test"}


@pytest.mark.each_user
def test_a_symlinked_resolv_conf(lab, outgate):
    target = lab.folder() / "stub-resolv.conf"
    target.write_text(f"nameserver {net.OTHER_RESOLVER4}\n")
    lab.etc("resolv.conf", link=f"..{target}")
    task = outgate.sh("curl -fsS --noproxy '*' https://ok.test/", "--allow", "ok.test")
    assert task.ok() == "hello from ok.test\n"
    assert {event["address"] for event in lab.seen("dns")} == {net.OTHER_RESOLVER4}
    assert target.read_text() == f"nameserver {net.OTHER_RESOLVER4}\n"


def test_a_changed_resolv_conf_is_followed(lab, outgate):
    box = outgate.sandbox("--allow", "*.ok.test")
    lab.etc("resolv.conf", f"nameserver {net.OTHER_RESOLVER4}\n")
    names = (f"n{n}.ok.test" for n in range(1000))
    wait_for(lambda: box.standin(next(names)) and lab.seen("dns", address=net.OTHER_RESOLVER4))


def test_the_hosts_file_comes_first_and_is_vetted(lab, outgate):
    lab.etc("hosts", f"{net.EXAMPLE4} other OK.test # pinned\n{net.PRIVATE4} inner.test\n")
    box = outgate.sandbox("--allow", "ok.test", "--allow", "inner.test")
    assert box.get("transparent", "ok.test").status == 200
    assert box.get("connect", "inner.test").status == 403
    assert reached(lab) == {net.EXAMPLE4} and not lab.seen("dns")


@pytest.mark.parametrize("addresses", [
    (net.DEAD4, net.OK4), (net.DEAD6, net.OK4), (net.DEAD4, net.OK6), (net.ROUTER4, net.OK4),
], ids="-".join)
def test_dialling_moves_on_from_a_dead_address(lab, outgate, addresses):
    lab.dns("pair.test", *addresses, last="A")  # a late AAAA is hardly waited for
    box = outgate.sandbox("--allow", "pair.test")
    assert box.get("connect", "pair.test").status == 200
    assert box.finish().one("close")["address"] == addresses[1]


def test_a_slow_dialler_is_not_taken_for_a_slow_address(lab, outgate):
    lab.dns("pair.test", net.OK4, net.EXAMPLE4)
    box = outgate.sandbox("--allow", "pair.test:25")
    standin = box.standin("pair.test")
    with suspended(box.task.dialler_pid):
        flow = box.connect(standin, net.BANNER)
        wait_for(lambda: box.task.log.find("connect"))
        time.sleep(0.4)  # the span in which the next address would get its turn
    assert flow.readline() == b"220 lab\r\n"
    box.finish()
    assert [event["address"] for event in lab.seen("packet", port=net.BANNER)] == [net.OK4]


@pytest.mark.parametrize("via", WAYS_IN)
def test_a_closed_port_is_an_error_and_no_denial(outgate, via):
    box = outgate.sandbox("--allow", "ok.test:81")
    if via == "transparent":
        assert box.is_cut("ok.test", 81)
    else:
        assert box.get(via, "ok.test", 81).status == 502
    log = box.finish()
    assert log.one("close")["error"] == "refused" and not log.find(verdict="deny")
