"""What the fence refuses is refused at once, reaches nothing, and is in the log."""

import errno
import socket
import struct

import pytest

from lab import net
from lab.client import wait_for

each_family = pytest.mark.parametrize("address", [net.OK4, net.OK6])
REFUSALS = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EACCES)


def family(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def icmp(address):
    """The protocol's name in the log, its number, and an echo request."""
    if ":" in address:
        return "icmpv6", socket.IPPROTO_ICMPV6, struct.pack(">BBHI", 128, 0, 0, 0)
    return "icmp", socket.IPPROTO_ICMP, struct.pack(">BBHI", 8, 0, 0xf7ff, 0)


def assert_refused(action):
    """A silent drop would end in a timeout instead."""
    with pytest.raises(OSError) as caught:
        action()
    assert caught.value.errno in REFUSALS


def exchange(sender, address, port, data=b"marker"):
    with sender:
        sender.connect((address, port))
        sender.send(data)
        return sender.recv(100)


@pytest.mark.each_user
@each_family
def test_tcp_to_an_address(lab, outgate, address):
    assert exchange(socket.socket(family(address)), address, net.ECHO) == b"marker"
    lab.forget()
    box = outgate.sandbox("--allow", "ok.test:*")
    with pytest.raises(ConnectionRefusedError):
        box.connect(address, net.ECHO)
    record = box.finish().one("packet", protocol="tcp", address=address, port=net.ECHO)
    assert (record["verdict"], record["reason"]) == ("deny", "direct_address")
    assert lab.seen() == []


@pytest.mark.each_user
@each_family
def test_udp(lab, outgate, address):
    assert exchange(socket.socket(family(address), socket.SOCK_DGRAM), address, 443) == b"marker"
    lab.forget()
    box = outgate.sandbox("--allow", f"{net.bracket(address)}:443")
    assert_refused(lambda: exchange(box.socket(address, socket.SOCK_DGRAM), address, 443))
    record = box.finish().one("packet", protocol="udp", address=address, port=443)
    assert (record["verdict"], record["reason"]) == ("deny", "protocol_not_allowed")
    assert lab.seen() == []


@pytest.mark.each_user
@each_family
def test_icmp(lab, outgate, address):
    name, number, ping = icmp(address)
    lab.socket_of(1, family(address), socket.SOCK_RAW, number).sendto(ping, (address, 0))
    wait_for(lambda: lab.seen("packet", protocol=name, address=address))
    lab.forget()
    box = outgate.sandbox("--allow", "ok.test:*")
    pinger = box.socket(address, socket.SOCK_RAW, number)
    pinger.sendto(ping, (address, 0))
    reply = pinger.recv(200)
    assert reply[0] == 1 if ":" in address else reply[20] == 3, "destination unreachable"
    record = box.finish().one("packet", protocol=name, address=address, port=None)
    assert (record["verdict"], record["reason"]) == ("deny", "protocol_not_allowed")
    assert lab.seen() == []


@each_family
def test_any_other_protocol(lab, outgate, address):
    box = outgate.sandbox()
    box.socket(address, socket.SOCK_RAW, 253).sendto(b"marker", (address, 0))
    assert box.finish().one("packet", address=address)["protocol"] == "253"
    assert lab.seen() == []


@each_family
def test_one_unconnected_sendto_just_before_the_exit(lab, outgate, address):
    task = outgate.python(f"""
        import os, socket
        socket.socket({int(family(address))}, socket.SOCK_DGRAM).sendto(b"x", ("{address}", 7))
        os._exit(0)
        """)
    assert task.log.events == ["start", "packet", "end"]
    assert task.log.attempts("packet", protocol="udp", address=address, port=7) == 1
    assert lab.seen() == []


def test_quic_to_a_standin_fails_at_once_and_is_logged_by_name(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test")
    standin = box.standin("ok.test")
    assert_refused(lambda: exchange(box.socket(standin, socket.SOCK_DGRAM), standin, 443))
    assert box.finish().one("packet", protocol="udp", port=443)["host"] == "ok.test"
    assert not lab.seen("udp")


@each_family
def test_refusals_are_not_rate_limited(outgate, address):
    box = outgate.sandbox()
    for _ in range(100):
        assert_refused(lambda: exchange(box.socket(address, socket.SOCK_DGRAM), address, 7))
    assert box.finish().attempts("packet", address=address) == 100


@pytest.mark.each_user
def test_metadata_addresses_under_the_widest_policy(lab, outgate):
    for address in net.METADATA:
        assert exchange(socket.socket(family(address)), address, net.ECHO) == b"marker"
    lab.forget()
    box = outgate.sandbox("--allow", "*:* private", "--allow", "0.0.0.0/0:*", "--allow", "[::]/0:*")
    for address in net.METADATA:
        with pytest.raises(ConnectionRefusedError):
            box.connect(address, 80)
        assert_refused(lambda: exchange(box.socket(address, socket.SOCK_DGRAM), address, 7))
    log = box.finish()
    for address in net.METADATA:
        for protocol in ("tcp", "udp"):
            assert log.one("packet", address=address, protocol=protocol)["reason"] == "metadata"
    assert lab.seen() == []


@each_family
def test_fragments(lab, outgate, address):
    box = outgate.sandbox()
    box.socket(address, socket.SOCK_DGRAM).sendto(bytes(65500), (address, 53))
    log = box.finish()
    assert log.find("packet", reason="bad_packet", address=address) and not log.find("dns")
    assert lab.seen() == []


def test_a_foreign_source_address(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test")
    sender = box.socket(net.OK4, socket.SOCK_DGRAM)
    sender.setsockopt(socket.SOL_IP, socket.IP_TRANSPARENT, 1)
    sender.bind((net.NO4, 0))
    sender.sendto(b"marker", (net.OK4, 53))
    assert box.finish().one("packet", address=net.OK4)["reason"] == "bad_packet"
    assert lab.seen() == []


@pytest.mark.parametrize("address", [net.GATEWAY4, net.GATEWAY6, net.HOST4, net.HOST6])
def test_neither_the_gateway_nor_the_host_offers_other_ports(lab, outgate, address):
    box = outgate.sandbox("--allow", f"host.outgate.internal:{net.HOST_SERVICE}")
    assert box.is_cut(address, net.HOST_SERVICE)
    assert box.finish().one(verdict="deny", address=address)["port"] == net.HOST_SERVICE
    assert lab.seen() == []


def test_a_standin_that_was_never_given_out(lab, outgate):
    box = outgate.sandbox("--allow", "*:*")
    assert box.is_cut("198.19.200.200", net.BANNER)
    assert box.finish().one(verdict="deny", address="198.19.200.200")["reason"] == "direct_address"
    assert lab.seen() == []


@each_family
def test_an_address_rule_opens_its_ports_alone(lab, outgate, address):
    box = outgate.sandbox("--allow", f"{net.bracket(address)}:24-25")
    assert box.connect(address, net.BANNER).readline() == b"220 lab\r\n"
    assert box.is_cut(address, net.SSH)
    log = box.finish()
    assert log.one("connect", verdict="allow", address=address, port=25)["via"] == "transparent"
    assert log.one(verdict="deny")["port"] == net.SSH
    assert {event["port"] for event in lab.seen()} == {net.BANNER}


def test_new_routes_and_flushed_rules_inside_open_nothing(lab, outgate):
    box = outgate.sandbox()
    lab.admin("nsenter", f"--net=/proc/{box.pid}/ns/net", "sh", "-ec",
              f"nft flush ruleset; ip route add {net.OK4} via {net.GATEWAY4} dev eth0 onlink")
    assert box.is_cut(net.OK4, net.BANNER)
    assert box.finish().one("packet")["address"] == net.OK4
    assert lab.seen() == []
