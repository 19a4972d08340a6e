"""ClientHellos that no real client sends."""

import struct


def in_records(handshake, size):
    pieces = [handshake[at:at + size] for at in range(0, len(handshake), size)]
    return b"".join(struct.pack(">BHH", 22, 0x301, len(piece)) + piece for piece in pieces)


def extension(kind, body):
    return struct.pack(">HH", kind, len(body)) + body


def server_name(*names):
    entries = b"".join(struct.pack(">BH", 0, len(name)) + name for name in names)
    return extension(0, struct.pack(">H", len(entries)) + entries)


def crafted_hello(*extensions, record_size=16384):
    block = b"".join(extensions)
    body = b"\3\3" + bytes(32) + b"\0" + b"\0\2\xc0\x2b" + b"\1\0"
    body += struct.pack(">H", len(block)) + block
    return in_records(b"\1" + len(body).to_bytes(3, "big") + body, record_size)


def assert_cut_unheard(lab, connection):
    answer = connection.rest()
    assert answer == b"" or answer[0] == 21 or answer.startswith(b"HTTP/1.1 4")  # 21: a TLS alert
    assert not lab.seen("data")
