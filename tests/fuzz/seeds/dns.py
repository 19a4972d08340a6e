"""Queries, replies to the target's question for ok.test, and the resolver's two files."""

import struct

A, CNAME, SOA, TXT, AAAA, SRV, OPT = 1, 5, 6, 16, 28, 33, 41
ASKED = b"\xc0\x0c"
ALIAS = b"\5alias" + ASKED


def record(owner, kind, data):
    return owner + struct.pack(">HHIH", kind, 1, 60, len(data)) + data


def message(flags, kind, answers=(), authorities=(), extras=(), name=b"\2ok\4test\0"):
    counts = map(len, (answers, authorities, extras))
    return (struct.pack(">6H", 0x1234, flags, 1, *counts) + name + struct.pack(">HH", kind, 1) +
            b"".join([*answers, *authorities, *extras]))


def seeds():
    edns = b"\0" + struct.pack(">HHIH", OPT, 1232, 0, 12) + b"\0\x0a\0\x08" + bytes(8)
    soa = record(ASKED, SOA, ALIAS + ALIAS + struct.pack(">5I", 1, 2, 3, 4, 5))
    for kind in (A, AAAA, TXT):
        yield message(0x0100, kind)
        yield message(0x0120, kind, extras=[edns],
                      name=b"\3O.k" + (b"\x3f" + b"a" * 63) * 3 + b"\0")
    for kind, address in ((A, b"\xc0\0\2\1"), (AAAA, b"\x20\1\x0d\xb8" + bytes(12))):
        yield message(0x8180, kind, [record(ASKED, kind, address)] * 2, extras=[edns])
        yield message(0x8180, kind, [record(ASKED, CNAME, ALIAS), record(ALIAS, kind, address)])
    yield message(0x8180, A, [record(ASKED, CNAME, ALIAS), record(ALIAS, CNAME, ASKED)])
    yield message(0x8180, SRV, [record(ASKED, SRV, bytes(6) + name) for name in (ALIAS, b"\0")])
    yield message(0x8180, TXT, [record(ASKED, TXT, b"\1a\2bc")])
    for flags in (0x8180, 0x8181, 0x8183, 0x8380):
        yield message(flags, A, authorities=[soa])
    yield b"192.0.2.1\tok.test OK.test. a # b\r\n2001:db8::1 ok.test\n"
    yield b"; a\nsearch test\nnameserver 192.0.2.53\nnameserver 2001:db8::53%1\n"
