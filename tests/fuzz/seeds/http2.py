"""Pieces, each with its side and its length: a client's request, and a server's response."""

import itertools

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
TARGET = {":scheme": "https", ":authority": "ok.test", ":path": "/a?b", "cookie": "a=1"}


def frame(kind, flags, payload=b"", stream=1):
    return len(payload).to_bytes(3, "big") + bytes([kind, flags, 0, 0, 0, stream]) + payload


def block(fields):
    """Literals without Huffman's code (RFC 7541 6.2.2), so that a mutation changes one byte."""
    return b"".join(b"\0%c%s%c%s" % (len(name), name.encode(), len(value), value.encode())
                    for name, value in fields.items())


def messages(fields):
    sized = frame(1, 4, block({**fields, "content-length": "3"}))
    yield frame(1, 5, block(fields))
    yield sized + frame(0, 1, b"abc")
    yield sized + frame(0, 0, b"abc") + frame(1, 5, block({"after": "all"}))
    yield (frame(1, 0, block(fields)) + frame(9, 4, block({"te": "trailers"}))
           + frame(0, 8, b"\2abc\0\0") + frame(1, 5, block({"grpc-status": "0"})))
    yield sized + frame(3, 0, bytes(4)) + frame(7, 0, bytes(8), 0)


def piece(side, data):
    return bytes([side]) + len(data).to_bytes(2, "big") + data


def seeds():
    settings, hint = frame(4, 0, stream=0), frame(1, 4, block({":status": "103"}))
    for method in ("POST", "HEAD"):
        for request, response in itertools.product(messages({":method": method, **TARGET}),
                                                   messages({":status": "200"})):
            yield piece(0, PREFACE + settings + request) + piece(1, settings + hint + response)
