"""`doctor` on cgroup v2, in a qemu guest, whose cgroups are the test's to divide."""

import json
import re

import pytest

from runtimes import guest, image

pytestmark = [pytest.mark.root, pytest.mark.timeout(600)]

SCRIPT = """
cd /sys/fs/cgroup
echo +memory >cgroup.subtree_control
mkdir own
echo "@alone $(sh -c 'echo 0 >own/cgroup.procs; exec outgate doctor --json')"
echo "@shared $(sh -c 'echo 0 >own/cgroup.procs; outgate doctor --json; exit')"
echo "@left $(cat own/cgroup.subtree_control; find own -mindepth 1 -type d)."
"""


def test_doctor_passes_once_its_cure_is_followed(outgate):
    root = image.rootfs(outgate.work / "guest", ("outgate",))
    console = guest.boot_as_host(outgate, root, SCRIPT)
    said = dict(re.findall(r"@(\S+) (.*?)\r*$", console, re.M))
    alone, shared = ({check["name"]: check for check in json.loads(said[case])["checks"]}["cgroups"]
                     for case in ("alone", "shared"))
    assert alone["status"] == "ok", alone
    assert shared["status"] == "warning" and "cgroup of its own" in shared["cure"]
    assert said["left"] == "."
