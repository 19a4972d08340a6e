"""`doctor` and `run` on cgroup v2, in a qemu guest, whose cgroups are the test's to divide."""

import json
import os
import re

import pytest

from runtimes import guest, image

pytestmark = [pytest.mark.root, pytest.mark.timeout(600)]

ENABLE = "echo +memory >cgroup.subtree_control; mkdir own"
# What systemd does for Delegate=yes.
DELEGATE = f"{ENABLE}; chown nobody own own/cgroup.procs own/cgroup.subtree_control"

DOCTOR = f"""
cd /sys/fs/cgroup
{ENABLE}
echo "@alone $(sh -c 'echo 0 >own/cgroup.procs; exec outgate doctor --json')"
echo "@shared $(sh -c 'echo 0 >own/cgroup.procs; outgate doctor --json; exit')"
echo "@left $(cat own/cgroup.subtree_control; find own -mindepth 1 -type d)."
"""

# The swap has room for any workload, so a limit that left it open would kill none.
MACHINE = f"""
modprobe -a {" ".join(guest.FENCE_MODULES)}
mkswap /dev/vda && swapon /dev/vda || poweroff -f
mkdir -p /usr/bin
cd /sys/fs/cgroup
"""
JOB = """#!/bin/sh
export PATH=/bin HOME=/tmp/home
cd /work && exec outgate run --ro . --memory 64MiB --pids 5 -- sh $1
"""
WORK = {
    "over": "echo ran; exec dd if=/dev/zero of=/dev/null bs=128M count=1",
    "under": "exec dd if=/dev/zero of=/dev/null bs=32M count=1",
    "forks": "for count in 2 3 4 5 6 7; do sleep 600 & echo $count; done",
}


def test_doctor_passes_once_its_cure_is_followed(outgate):
    root = image.rootfs(outgate.work / "guest", ("outgate",))
    said = guest.said(guest.boot_as_host(outgate, root, DOCTOR))
    alone, shared = ({check["name"]: check for check in json.loads(said[case])["checks"]}["cgroups"]
                     for case in ("alone", "shared"))
    assert alone["status"] == "ok", alone
    assert shared["status"] == "warning" and "cgroup of its own" in shared["cure"]
    assert said["left"] == "."


def run_limited(outgate, setup, cgroup, who):
    """Returns each WORK's status and output, on one line. None may leave the cgroups changed."""
    root = image.rootfs(outgate.work / "guest", ("outgate", "bwrap"))
    outgate.write(root / "job", JOB, 0o755)
    (root / "work").mkdir()
    for name, text in WORK.items():
        outgate.write(root / "work" / name, text)
    os.truncate(outgate.write("swap", ""), 256 << 20)
    said = guest.said(guest.boot_as_host(outgate, root, f"""{MACHINE}{setup}
        cgroups() {{ echo $(find . -type d; cat {cgroup}/cgroup.subtree_control); }}
        echo "@before $(cgroups)"
        for work in {" ".join(WORK)}; do
            output=$(echo 0 >{cgroup}/cgroup.procs; exec su {who} -c "exec /job $work" 2>&1)
            echo "@$work $?" $output
            echo "@after-$work $(cgroups)"
        done </dev/null
        """, "-drive", "file=swap,format=raw,if=virtio"))
    assert {said[f"after-{name}"] for name in WORK} == {said["before"]}
    return [said[name] for name in WORK]


@pytest.mark.parametrize("setup, cgroup, who", [
    pytest.param(ENABLE, ".", "root", id="root-at-the-top"),
    pytest.param(ENABLE, "own", "root", id="root-alone"),
    pytest.param(DELEGATE, "own", "nobody", id="nobody-delegated")])
def test_memory_and_pids_are_enforced(outgate, setup, cgroup, who):
    over, under, forks = run_limited(outgate, setup, cgroup, who)
    assert over.startswith("137 ran outgate: a process was killed for passing --memory 64MiB")
    assert under.startswith("0 1+0 records in") and "killed" not in under
    assert re.match(r"2 2 3 4 5 forks: .*can't fork", forks)  # the shell's status, then its counts


@pytest.mark.parametrize("setup, cgroup, who", [
    pytest.param("", ".", "root", id="root-without-the-controller"),
    pytest.param(ENABLE, "own", "nobody", id="nobody-not-delegated")])
def test_nothing_runs_where_memory_cannot_be_enforced(outgate, setup, cgroup, who):
    for result in run_limited(outgate, setup, cgroup, who):
        assert result.startswith("125 outgate: --memory cannot be enforced")


def test_cpus_is_a_quota_where_the_controller_is_delegated(outgate):
    root = image.rootfs(outgate.work / "guest", ("outgate", "bwrap"))
    outgate.write(root / "job", "#!/bin/sh\nexport PATH=/bin HOME=/tmp/home\ncd /work\n"
                  'exec outgate run --quiet --ro . "$@" -- cat /sys/fs/cgroup/cpu.max\n', 0o755)
    (root / "work").mkdir()
    said = guest.said(guest.boot_as_host(outgate, root, f"""
        modprobe -a {" ".join(guest.FENCE_MODULES)}
        mkdir -p /usr
        cd /sys/fs/cgroup
        job() {{ echo $(echo 0 >own/cgroup.procs; exec su nobody -c "exec /job $*" 2>&1); }}
        {DELEGATE}
        echo "@refused $(job --cpus 0.5 </dev/null)"
        echo +cpu >cgroup.subtree_control
        echo "@alone $(job --cpus 0.5 </dev/null)"
        echo "@both $(job --cpus 0.5 --memory 64MiB </dev/null)"
        echo "@left $(cat own/cgroup.subtree_control; find own -mindepth 1 -type d)."
        """))
    assert "the cpu controller is not delegated" in said["refused"]
    assert (said["alone"], said["both"], said["left"]) == ("50000 100000", "50000 100000", ".")
