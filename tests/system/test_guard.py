"""The address guard: only vetted addresses are dialled, and metadata never."""

import pytest
from dns.rcode import NXDOMAIN

from lab import net
from lab.client import accepts, wait_for
from lab.sandbox import WAYS_IN, request

EVERYTHING = ["--allow", "*:* private", "--allow", "0.0.0.0/0:*", "--allow", "[::]/0:*"]
METADATA = [*net.METADATA, *net.WRAPPED_METADATA, f"::ffff:{net.METADATA4}"]
PRIVATE = [net.PRIVATE4, net.PRIVATE6, *net.WRAPPED_PRIVATE, f"::ffff:{net.PRIVATE4}"]
HOST = ["127.0.0.1", "::1", "0.0.0.0", "::", "::ffff:127.0.0.1", net.HOST4, net.HOST6]
CLASSES = [
    pytest.param(METADATA, net.BANNER, EVERYTHING, "metadata", id="metadata"),
    pytest.param(HOST, net.HOST_SERVICE, EVERYTHING, "host_address", id="host"),
    pytest.param(PRIVATE, 80, ["--allow", "*"], "private_address", id="private"),
]


def show_alive(lab, addresses, port):
    for address in addresses:
        before = len(lab.seen("tcp"))
        assert accepts(address, port), address
        wait_for(lambda: len(lab.seen("tcp")) > before)
    lab.forget()


def dialled(lab):
    return {event["address"] for event in lab.seen() if event["port"] != 53}


@pytest.mark.parametrize("addresses, port, options, reason", CLASSES)
def test_a_name_that_resolves_to_a_guarded_address(lab, outgate, addresses, port, options, reason):
    show_alive(lab, addresses, port)
    box = outgate.sandbox(*options)
    for n, address in enumerate(addresses):
        lab.dns(f"n{n}.test", address)
        assert box.lookup(f"n{n}.test").rcode() == NXDOMAIN, address
        for via in ("connect", "absolute"):
            response = box.get(via, f"n{n}.test", port)
            assert response.status == 403 and reason in response.text, address
    log = box.finish()
    assert log.attempts(verdict="deny", reason=reason) == 3 * len(addresses)
    assert not dialled(lab)


@pytest.mark.parametrize("addresses, port, options, reason", CLASSES[:2])
def test_no_address_rule_opens_metadata_or_the_host(lab, outgate, addresses, port, options, reason):
    box = outgate.sandbox(*options)
    for address in addresses:
        for via in ("connect", "absolute"):
            response = box.get(via, address, port)
            assert response.status == 403 and reason in response.text, address
    routed = net.WRAPPED_METADATA if reason == "metadata" else [net.HOST4, net.HOST6]
    for address in routed:
        assert box.is_cut(address, port)
    log = box.finish()
    assert log.attempts(verdict="deny", reason=reason) == 2 * len(addresses) + len(routed)
    assert lab.seen() == []


def test_a_wrapped_address_is_judged_as_the_one_inside(lab, outgate):
    outgate.write("policy", "allow [::]/0:80\nallow 0.0.0.0/0:80\ndeny 10.0.0.0/8\n")
    box = outgate.sandbox("--policy", "policy")
    wrapped = [*net.WRAPPED_PRIVATE, f"::ffff:{net.PRIVATE4}"]
    for address in wrapped:
        assert "denied_by_rule" in box.get("connect", address).text, address
    assert lab.seen() == []


def test_numbers_that_libc_reads_as_addresses_are_no_names(lab, outgate):
    box = outgate.sandbox(*EVERYTHING)
    numbers = ["127.1", "2130706433", "0x7f000001", "0177.0.0.1", "0x7f.0.0.1", "127.0.0.1.", "0"]
    for number in numbers:
        authority = f"{number}:{net.HOST_SERVICE}"
        assert box.proxy().tunnel(authority).status in (400, 403), number
        response = box.proxy().send(request(f"http://{authority}/", authority)).response()
        assert response.status in (400, 403), number
    assert box.finish().attempts(verdict="deny") == 2 * len(numbers)
    assert lab.seen() == []


def test_of_a_mixed_answer_only_the_vetted_are_dialled(lab, outgate):
    lab.dns("mixed.test", net.METADATA4, net.PRIVATE4, net.ROUTER4, net.PRIVATE6, net.METADATA6)
    box = outgate.sandbox("--allow", "mixed.test")
    assert box.get("absolute", "mixed.test").status == 502
    assert box.finish().one("connect")["addresses"] == [net.ROUTER4]
    assert dialled(lab) == {net.ROUTER4}


@pytest.mark.parametrize("later, reason", [(net.PRIVATE4, "private_address"),
                                           (net.METADATA4, "metadata")])
def test_rebinding(lab, outgate, later, reason):
    lab.dns("rebind.test", net.OK4, ttl=0)
    box = outgate.sandbox("--allow", "rebind.test:25")
    standin = box.standin("rebind.test")
    assert box.connect(standin, net.BANNER).readline() == b"220 lab\r\n"
    lab.dns("rebind.test", later, ttl=0)

    def is_denied():
        try:
            return not box.connect(standin, net.BANNER).readline()
        except ConnectionError:
            return True
    wait_for(is_denied)
    assert box.finish().one("connect", verdict="deny")["reason"] == reason
    assert dialled(lab) == {net.OK4}


def test_a_cname_to_metadata(lab, outgate):
    lab.dns("alias.test", cname="metadata.test")
    box = outgate.sandbox("--allow", "alias.test private")
    assert box.lookup("alias.test").rcode() == NXDOMAIN
    assert box.finish().one("dns", reason="metadata")["cnames"] == ["metadata.test"]


def test_an_address_deny_applies_to_what_a_name_resolves_to(lab, outgate):
    outgate.write("policy", f"v4.test\ndeny {net.OK4}\n")
    box = outgate.sandbox("--policy", "policy")
    assert box.get("connect", "v4.test").status == 403
    assert box.finish().one("connect", reason="denied_by_rule")["rule"] == "policy:2"
    assert not dialled(lab)


def test_private_opens_a_private_service(outgate):
    box = outgate.sandbox("--allow", "private.test private", "--allow", "10.0.0.0/8:8080")
    for via in WAYS_IN:
        assert box.get(via, "private.test").status == 200
        assert box.get(via, net.PRIVATE4, 8080).status == 200


@pytest.mark.each_user
def test_the_host_is_reached_by_its_one_name(lab, outgate):
    box = outgate.sandbox("--allow", f"host.outgate.internal:{net.HOST_SERVICE}")
    for via in WAYS_IN:
        assert box.get(via, "host.outgate.internal", net.HOST_SERVICE).status == 200
    assert box.get("connect", "host.outgate.internal", 22).status == 403
    assert {event["address"] for event in lab.seen()} <= {"127.0.0.1", "::1"}


def test_no_wildcard_matches_the_hosts_name(lab, outgate):
    box = outgate.sandbox(*EVERYTHING)
    assert box.get("connect", "host.outgate.internal", net.HOST_SERVICE).status == 403
    assert lab.seen() == []


def test_an_address_that_the_host_gains_is_guarded(lab, outgate):
    box = outgate.sandbox(*EVERYTHING)
    assert box.get("connect", net.EXAMPLE4).status == 200
    lab.admin("ip", "address", "add", net.EXAMPLE4, "dev", "lo")
    lab.undo.callback(lab.admin, "ip", "address", "delete", f"{net.EXAMPLE4}/32", "dev", "lo")
    wait_for(lambda: "host_address" in box.get("connect", net.EXAMPLE4).text)
