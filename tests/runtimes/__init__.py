"""What the tests of every container runtime share. docs/runtimes.md says how to run them."""

import os
import shutil

import pytest

pytest.register_assert_rewrite("runtimes.conformance")

TUN = "/dev/net/tun"


def need(*programs):
    """Skips the test, naming what is missing. `make check-runtimes` counts that as a failure."""
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        pytest.skip(f"{', '.join(missing)} could not run: not installed")


def open_tun(lab):
    """Open to all users inside the lab, as udev makes it on an ordinary host."""
    if os.getuid() != 0 or not os.path.exists(TUN):
        if not os.access(TUN, os.R_OK | os.W_OK):
            pytest.skip(f"a tap could not be made: no access to {TUN}")
        return
    node = lab.folder() / "tun"
    lab.admin("sh", "-ec", 'cp -a "$0" "$1"; chmod 666 "$1"; mount --bind "$1" "$0"', TUN, node)
    lab.undo.callback(lab.admin, "umount", "--lazy", TUN)
