"""A qemu guest: Debian's cloud kernel, which scripts/guest-kernel unpacks, and busybox."""

import shutil
from pathlib import Path

import pytest

from . import need

FOLDER = Path(__file__).resolve().parents[2] / "build/guest"


def kernel(folder):
    """Copies the kernel to a folder that the VMM's user can read."""
    need("qemu-system-x86_64")
    if not (FOLDER / "vmlinuz").exists():
        pytest.skip("qemu could not run: no guest kernel; run `make build/guest/vmlinuz`")
    return Path(shutil.copy(FOLDER / "vmlinuz", folder))


def add_modules(root, *names):
    """Copies these modules, and those that they need, for the guest's `modprobe`."""
    (source,) = FOLDER.glob("lib/modules/*")
    target = Path(root, source.relative_to(FOLDER))
    for line in (source / "modules.dep").read_text().splitlines():
        paths = line.replace(":", "").split()
        for path in paths if Path(paths[0]).stem in names else ():
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / path, target / path)
    for index in source.glob("modules.*"):
        shutil.copy(index, target)
