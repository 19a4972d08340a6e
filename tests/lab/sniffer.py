"""Records every IP packet that arrives from the host, but of TCP only the SYNs."""

import ctypes
import socket
import struct

from . import record

ETH_P_ALL, ETH_P_IP, ETH_P_IPV6, SO_ATTACH_FILTER = 3, 0x800, 0x86dd, 26
PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmpv6"}
NEIGHBOUR_DISCOVERY = range(133, 138)
# By protocol: the type and code, and where the quoted packet's source port lies.
PORT_UNREACHABLE = {1: (b"\3\3", 28), 58: (b"\1\4", 48)}

# Classic BPF, as (code, jump if true, jump if false, constant). It keeps bulk data out of Python.
FILTER = [
    (0x30, 0, 0, 0), (0x45, 5, 0, 0x20),                                   # IPv6?
    (0x30, 0, 0, 9), (0x15, 0, 7, 6), (0xb1, 0, 0, 0), (0x50, 0, 0, 13),   # IPv4: TCP's flags
    (0x05, 0, 0, 3),
    (0x30, 0, 0, 6), (0x15, 0, 2, 6), (0x30, 0, 0, 53),                    # IPv6: TCP's flags
    (0x45, 0, 1, 0x02), (0x06, 0, 0, 128), (0x06, 0, 0, 0),                # SYN? keep : drop
]


class Sniffer:
    def __init__(self, link):
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in FILTER))
        self.socket.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER,
                               struct.pack("HP", len(FILTER), ctypes.addressof(code)))
        self.socket.bind((link, ETH_P_ALL))
        self.socket.setblocking(False)

    def drain(self):
        while True:
            try:
                packet, (_, ethertype, direction, _, _) = self.socket.recvfrom(128)
            except BlockingIOError:
                return
            if direction != socket.PACKET_OUTGOING and ethertype in (ETH_P_IP, ETH_P_IPV6):
                note(packet, ethertype)


def is_about_a_late_answer(number, payload):
    """The host's kernel tells a slow resolver that the asker has gone, often in a later test."""
    start, quoted_port = PORT_UNREACHABLE.get(number, (None, 0))
    return payload[:2] == start and payload[quoted_port:quoted_port + 2] == b"\0\x35"


def note(packet, ethertype):
    if ethertype == ETH_P_IP:
        address = socket.inet_ntop(socket.AF_INET, packet[16:20])
        number, payload = packet[9], packet[(packet[0] & 15) * 4:]
    else:
        address = socket.inet_ntop(socket.AF_INET6, packet[24:40])
        number, payload = packet[6], packet[40:]
        if address.startswith("ff02:") or number == 58 and payload[0] in NEIGHBOUR_DISCOVERY:
            return
    if is_about_a_late_answer(number, payload):
        return
    port = int.from_bytes(payload[2:4], "big") if number in (6, 17) else None
    record.note("packet", (address, port), protocol=PROTOCOLS.get(number, str(number)))
