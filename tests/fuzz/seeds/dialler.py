"""Orders of each kind, to each class of address, alone and in a full packet."""

import ipaddress
import socket
import struct

DIAL, QUERY, FORGET = 1, 2, 3
ADDRESSES = ["203.0.113.7", "2001:db8::1", "10.0.0.1", "10.0.0.9", "10.1.0.1", "127.0.0.1", "::1",
             "169.254.169.254", "::ffff:169.254.169.254", "64:ff9b::a01:1", "2002:a00:9::"]


def order(address, port, kind=DIAL, data=b""):
    ip = ipaddress.ip_address(address)
    family = socket.AF_INET if ip.version == 4 else socket.AF_INET6
    return struct.pack("BxHB16s11xH282s", kind, port, family, ip.packed, len(data), data)


def seeds():
    for address in ADDRESSES:
        for port in (53, 443, 5432, 11434):
            yield order(address, port, DIAL)
        yield order(address, 53, QUERY, b"question") + order(address, 53, FORGET)
    yield order(ADDRESSES[0], 443) * 64
