"""Looks into the memory of a process of the lab."""

import re
from pathlib import Path


def is_sanitized(pid):
    """AddressSanitizer keeps freed memory, and a copy of the environment."""
    return "libasan" in Path(f"/proc/{pid}/maps").read_text()


def memory_of(pid):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        maps = Path(f"/proc/{pid}/maps").read_text()
        for start, end in re.findall(r"^(\w+)-(\w+) rw", maps, re.M):
            if int(end, 16) - int(start, 16) < 64 << 20:
                memory.seek(int(start, 16))
                yield memory.read(int(end, 16) - int(start, 16))
