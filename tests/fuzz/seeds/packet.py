"""IP packets, bare and inside NFLOG messages."""

import socket
import struct

PORTS = struct.pack(">HH", 40000, 443) + bytes(16)
NFLOG_PACKET, PAYLOAD, PREFIX = 0x400, 9, 10


def ipv4(protocol, fragment=0, options=b""):
    return struct.pack(">BxHHHBBH4s4s", 0x45 + len(options) // 4, 40, 1, fragment, 64, protocol, 0,
                       b"\xc6\x12\0\2", b"\xc0\0\2\1") + options + PORTS


def ipv6(first, *following):
    extensions = b"".join(bytes([protocol]) + bytes(7) for protocol in following)
    return struct.pack(">IHBB32x", 6 << 28, 20, first, 64) + extensions + PORTS


def attribute(kind, content):
    return struct.pack("=HH", 4 + len(content), kind) + content + bytes(-len(content) % 4)


def logged(packet):
    family = socket.AF_INET if packet[0] >> 4 == 4 else socket.AF_INET6
    body = bytes([family, 0, 0, 1]) + attribute(PREFIX, b"other_tcp\0") + attribute(PAYLOAD, packet)
    return struct.pack("=IH10x", 16 + len(body), NFLOG_PACKET) + body


def seeds():
    packets = [ipv4(6), ipv4(17, options=bytes(8)), ipv4(1), ipv4(17, fragment=100),
               ipv6(6), ipv6(58), ipv6(0, 60, 43, 17), ipv6(44, 6)]
    yield from packets
    yield from map(logged, packets)
    yield b"".join(map(logged, packets))
