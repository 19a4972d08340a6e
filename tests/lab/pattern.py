"""The bytes of a big transfer."""

import hashlib
import random

# Its length is prime, so that a lost or repeated buffer cannot go unnoticed.
BLOCK = memoryview(random.Random(0).randbytes(1_048_573))


def blocks(size):
    for offset in range(0, size, len(BLOCK)):
        yield BLOCK[:size - offset]


def sha256(size):
    digest = hashlib.sha256()
    for block in blocks(size):
        digest.update(block)
    return digest.hexdigest()
