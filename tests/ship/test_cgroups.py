"""`doctor` on cgroup v2, in a qemu guest, whose cgroups are the test's to divide."""

import json
import re

import pytest

from runtimes import guest, image

pytestmark = [pytest.mark.root, pytest.mark.timeout(600)]

INIT = """#!/bin/sh
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroups /sys/fs/cgroup
cd /sys/fs/cgroup
echo +memory >cgroup.subtree_control
mkdir own
echo "@alone $(sh -c 'echo 0 >own/cgroup.procs; exec outgate doctor --json')"
echo "@shared $(sh -c 'echo 0 >own/cgroup.procs; outgate doctor --json; exit')"
echo "@left $(cat own/cgroup.subtree_control; find own -mindepth 1 -type d)."
poweroff -f
"""


def test_doctor_passes_once_its_cure_is_followed(outgate):
    root = image.rootfs(outgate.work / "guest", ("outgate",))
    outgate.write("guest/init", INIT, 0o755)
    console = outgate.spawn(
        "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-m", "256", "-nodefaults",
        "-no-reboot", "-display", "none", "-serial", "stdio", "-kernel", guest.kernel(outgate.work),
        "-initrd", image.initramfs(root, outgate.work / "initramfs"),
        "-append", "console=ttyS0 quiet panic=-1").wait().ok()
    said = dict(re.findall(r"@(\S+) (.*?)\r*$", console, re.M))
    alone, shared = ({check["name"]: check for check in json.loads(said[case])["checks"]}["cgroups"]
                     for case in ("alone", "shared"))
    assert alone["status"] == "ok", alone
    assert shared["status"] == "warning" and "cgroup of its own" in shared["cure"]
    assert said["left"] == "."
