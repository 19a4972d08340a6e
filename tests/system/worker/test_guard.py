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


def configure(lab, line):
    """Runs `ip LINE` on the host, and deletes what it adds after the test."""
    lab.admin("ip", *line.split())
    lab.undo.callback(lab.admin, "ip", *line.replace(" add ", " del ").split())


def is_the_hosts(box, address):
    response = box.get("connect", address, net.HOST_SERVICE)
    return response.status == 403 and "host_address" in response.text


LOCAL_ROUTES = {
    "198.51.100.130": ["route add local 198.51.100.128/28 dev lo"],
    "198.51.100.150": ["route add local 198.51.100.144/28 dev lo table 1000"],
    "198.51.100.165": ["route add 198.51.100.160/28 dev lo"],
    "198.51.100.180": ["route add broadcast 198.51.100.180 dev uplink"],
    "198.51.100.181": ["route add anycast 198.51.100.181 dev uplink"],
    "198.51.100.200": ["address add 198.51.100.193/28 dev lo"],
    "198.51.100.210": ["route add local default dev lo table 7",
                       "rule add to 198.51.100.208/28 lookup 7"],
    "2001:db8:5::9": ["-6 route add local 2001:db8:5::/64 dev lo"],
    "2001:db8:6::9": ["-6 route add local 2001:db8:6::/64 dev lo table 9"],
    "2001:db8:7::": ["-6 route add anycast 2001:db8:7:: dev uplink"],
    "2001:db8:8::9": ["-6 route add local default dev lo table 8",
                      "-6 rule add to 2001:db8:8::/64 lookup 8"],
}


@pytest.mark.parametrize("when", ["before", "during"])
def test_addresses_that_routes_make_the_hosts(lab, outgate, when):
    box = outgate.sandbox(*EVERYTHING) if when == "during" else None
    for address, lines in LOCAL_ROUTES.items():
        for line in lines:
            configure(lab, line)
        if box:
            wait_for(lambda: is_the_hosts(box, address), address)
    box = box or outgate.sandbox(*EVERYTHING)
    for n, address in enumerate([*LOCAL_ROUTES, "198.51.100.3", "64:ff9b::c633:6482"]):
        lab.dns(f"n{n}.test", address)
        assert is_the_hosts(box, f"n{n}.test") and is_the_hosts(box, address), address
    assert box.get("connect", "v4.test").status == box.get("connect", "v6.test").status == 200
    assert "host_address" in outgate("policy", "explain", *EVERYTHING, "198.51.100.130:80").stdout


def test_a_local_route_that_is_deleted_counts_no_more(lab, outgate):
    lab.admin("ip", "route", "add", "local", net.OK4, "dev", "lo")
    box = outgate.sandbox(*EVERYTHING)
    was_the_hosts = is_the_hosts(box, net.OK4)
    lab.admin("ip", "route", "del", "local", net.OK4, "dev", "lo")
    assert was_the_hosts
    wait_for(lambda: box.get("connect", net.OK4).status == 200)


def test_a_transparent_proxys_table_does_not_make_everything_the_hosts(lab, outgate):
    for family in "-4", "-6":
        configure(lab, f"{family} route add local default dev lo table 100")
        configure(lab, f"{family} rule add fwmark 1 lookup 100")
        configure(lab, f"{family} rule add iif uplink ipproto sctp lookup 100")
    box = outgate.sandbox(*EVERYTHING)
    assert box.get("connect", "v4.test").status == box.get("connect", "v6.test").status == 200
