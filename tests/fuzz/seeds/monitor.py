"""Each type of message with bodies of the sizes that matter, alone and before and after others."""

import struct

TYPES = range(32)  # a few more than there are


def message(kind, size):
    return struct.pack("II", kind, size) + b"x" * size


def seeds():
    for kind in TYPES:
        for requests, size in enumerate((32, 0, 4, 32)):
            yield bytes([requests * 0x55]) + message(kind, size) * 2
        # The type that asks for a signature comes two after the reply.
        yield b"\xff" + (message(kind + 2, 32) + message(kind, 0)) * 4
