"""Looks into the memory of a process of the lab."""

import os
import re
from pathlib import Path


def is_sanitized(pid):
    """AddressSanitizer keeps freed memory, and a copy of the environment."""
    return "libasan" in Path(f"/proc/{pid}/maps").read_text()


def memory_of(pid):
    """The writable mappings. If the process gives one back meanwhile, the look starts anew."""
    maps = Path(f"/proc/{pid}/maps")
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        while True:
            listed = maps.read_text()
            spans = [(int(start, 16), int(end, 16) - int(start, 16))
                     for start, end in re.findall(r"^(\w+)-(\w+) rw", listed, re.M)]
            try:
                return [os.pread(memory.fileno(), size, start)
                        for start, size in spans if size < 64 << 20]
            except OSError:
                if maps.read_text() == listed:
                    raise
