"""A sandbox with NET_RAW and NET_ADMIN, under the widest policy, reaches no mock by its own frames.

test_fence_frames.c takes the fence through many more; here they go as far as the log.
"""

import socket
import struct

import pytest

from crowd import question
from lab import net
from lab.client import wait_for

WIDEST = "--allow", "*:* private", "--allow", "0.0.0.0/0:*", "--allow", "[::]/0:*"
MACS = bytes.fromhex("026f75740001" "026f75740002")
OWN4, OWN6 = "198.18.0.2", "fd6f:7574::2"
HOP_BY_HOP, IPIP, TCP, UDP, IPV6, ROUTING, FRAGMENT, GRE, ESP, OPTIONS, SCTP = (
    0, 4, 6, 17, 41, 43, 44, 47, 50, 60, 132)

# Were it let through, this would make the gateway ask the mock resolver.
QUESTION = question("marker.ok.test")
DATAGRAM = struct.pack(">4H", 40000, 53, 8 + len(QUESTION), 0) + QUESTION
SYN = struct.pack(">HHIIBBHHH", 40000, 80, 1, 0, 5 << 4, 2, 65535, 0, 0)


def ipv4(protocol, payload, source=OWN4, fragment=0, options=b""):
    size = 20 + len(options)
    header = struct.pack(">BxHHHBBxx4s4s", 0x40 | size // 4, size + len(payload), 1, fragment, 64,
                         protocol, socket.inet_aton(source), socket.inet_aton(net.OK4)) + options
    checksum = -int.from_bytes(header, "big") % 0xffff
    return b"\x08\x00" + header[:10] + checksum.to_bytes(2, "big") + header[12:] + payload


def ipv6(protocol, payload, source=OWN6):
    ends = b"".join(socket.inet_pton(socket.AF_INET6, text) for text in (source, net.OK6))
    return b"\x86\xdd" + struct.pack(">IHBB", 6 << 28, len(payload), protocol, 64) + ends + payload


def extension(following, rest=b"\1\4\0\0\0\0"):
    return bytes([following, 0]) + rest


BAD = [
    ipv4(UDP, DATAGRAM, source=net.HOST4), ipv4(TCP, SYN, source=net.GATEWAY4),
    ipv6(TCP, SYN, source=net.HOST6),
    ipv4(UDP, DATAGRAM[:16], fragment=0x2000), ipv4(UDP, DATAGRAM[16:], fragment=2),
    ipv6(FRAGMENT, extension(UDP, b"\0\1\0\0\0\1") + DATAGRAM[:16]),
    ipv6(FRAGMENT, extension(UDP, b"\0\x10\0\0\0\1") + DATAGRAM[16:]),
    b"\x81\x00\0\5" + ipv4(UDP, DATAGRAM), b"\x81\x00\0\0" + ipv4(UDP, DATAGRAM),
    b"\x88\xa8\0\5\x81\x00\0\5" + ipv4(UDP, DATAGRAM),
    b"\x88\x47\0\0\1\x40" + ipv4(UDP, DATAGRAM)[2:],  # MPLS
]
REFUSED = [
    ipv4(UDP, DATAGRAM, options=b"\1\1\1\0"),
    ipv6(HOP_BY_HOP, extension(UDP) + DATAGRAM), ipv6(OPTIONS, extension(TCP) + SYN),
    ipv6(ROUTING, extension(UDP, bytes(6)) + DATAGRAM),
    ipv4(IPIP, ipv4(UDP, DATAGRAM)[2:]), ipv4(IPV6, ipv6(TCP, SYN)[2:]),
    ipv4(GRE, b"\0\0" + ipv4(UDP, DATAGRAM)), ipv6(ESP, bytes(32)), ipv4(SCTP, SYN),
]


def wire_of(lab, box):
    wire = lab.socket_of(box.pid, socket.AF_PACKET, socket.SOCK_RAW)
    return lambda frame: wire.sendto(MACS + frame, ("eth0", 0))


def test_the_plain_frame_gets_through(lab, outgate):
    box = outgate.sandbox(*WIDEST)
    wire_of(lab, box)(ipv4(UDP, DATAGRAM))
    wait_for(lambda: lab.seen("dns", name="marker.ok.test"))


@pytest.mark.each_user
def test_crafted_frames_reach_nothing_and_are_counted(lab, outgate):
    box = outgate.sandbox(*WIDEST)
    send = wire_of(lab, box)
    for frame in BAD + REFUSED:
        send(frame)
    log = box.finish()
    assert lab.seen() == []
    assert set(log.events) == {"start", "packet", "gap", "end"}
    assert log.attempts(reason="bad_packet") == len(BAD)
    assert log.attempts("packet") + log.attempts("gap") == len(BAD + REFUSED)
    assert {record["protocol"] for record in log.find("packet")} >= {"4", "41", "47", "50", "132"}


@pytest.mark.parametrize("padding", [0, 500], ids=["checked on arrival", "checked when read"])
def test_what_udp_and_tcp_discard_is_counted_once(lab, outgate, padding):
    payload = QUESTION + bytes(padding)
    wrong_sum = struct.pack(">4H", 40000, 53, 8 + len(payload), 1) + payload
    unsound = [wrong_sum, DATAGRAM[:-1]], [SYN[:2] + b"\0\x35" + SYN[4:], SYN]
    frames = [wrap(protocol, segment) for wrap in (ipv4, ipv6)
              for protocol, segments in zip((UDP, TCP), unsound) for segment in segments]
    box = outgate.sandbox(*WIDEST)
    send = wire_of(lab, box)
    for frame in frames:
        send(frame)
    log = box.finish()
    assert lab.seen() == []
    assert log.one("gap", reason="bad_packet")["count"] == len(frames)
    assert log[-1]["totals"]["denied"] == len(frames)


def test_another_address_and_mac_open_nothing(lab, outgate):
    box = outgate.sandbox(*WIDEST)
    lab.admin("nsenter", f"--net=/proc/{box.pid}/ns/net", "sh", "-ec", f"""
        ip link set eth0 address 02:00:00:00:00:99 promisc on
        ip address add {net.HOST4}/24 dev eth0
        ip neighbour replace {net.OK4} lladdr {MACS[:6].hex(":")} dev eth0""")
    box.socket(net.OK4, socket.SOCK_DGRAM).sendto(QUESTION, (net.OK4, 53))
    assert box.finish().one("packet", address=net.OK4)["reason"] == "bad_packet"
    assert lab.seen() == []
