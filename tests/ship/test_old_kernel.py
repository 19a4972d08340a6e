"""outgate on Debian 11's Linux 5.10 and bubblewrap 0.4.1, below every supported system."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from runtimes import guest, image

pytestmark = [pytest.mark.root, pytest.mark.timeout(1800)]

HOST = f"""
echo ID=rhel >/etc/os-release
echo "@bare $(outgate doctor | grep -A1 veth | tr -d '\\n')"
modprobe -a overlay {" ".join(guest.FENCE_MODULES)}
mkdir -p /usr/bin /disk /var/lib "/data/with space" /data/twice/below /data/devices
mount -t ext4 /dev/vda /disk
mkdir -p /disk/root/work /disk/nobody/work /run/nobody
chown -R nobody /disk/nobody /run/nobody
chmod 777 /data
for place in "with space" twice/below twice devices; do mount -t tmpfs fresh "/data/$place"; done
mknod -m 666 /data/devices/zero c 1 5
echo "@bwrap $(bwrap --version)"
for user in root nobody; do su $user -c "/job $user" </dev/null 2>&1 | cat; done
su nobody -c /user </dev/null 2>&1 | cat
cd /disk/root/work
echo @writable-root $(outgate run -- true 2>&1)
"""
JOB = """#!/bin/sh
export PATH=/bin HOME=/disk/$1 XDG_RUNTIME_DIR=/run/$1
cd $HOME/work
echo "@doctor-$1 $(outgate doctor --json)"
outgate run --ro . --ro /data --allow ok.test -- sh -c '
    echo "@proxy-$0 $(wget -qO- http://ok.test/)"
    echo "@direct-$0 $(wget -qO- -Y off http://ok.test/)"
    wget -qO- http://no.test/
    echo @written-$0 $(for place in /data /data/* / /dev; do touch "$place/new" && echo "$place"
                       done 2>/dev/null; head -c 1 /data/devices/zero 2>&1)
    echo @userns-$0 $(unshare -U true 2>&1; grep ^Cap /proc/self/status | cut -f2 | sort -u)
    echo @descriptors-$0 $(ls /proc/self/fd)' $1
echo "@denied-$1 $(outgate log show --json --host no.test | grep -c not_listed)"
probe serve host sh -c 'echo "@closed-$0 $(outgate run --quiet --ro . -- probe reach host)"' $1
made=$(outgate create --task made --allow ok.test)
field() { echo "$made" | sed -n 's/.*"'$1'": *"\\([^"]*\\)".*/\\1/p'; }
user=$(field userns)
echo @created-$1 $(enter --net=$(field netns) ${user:+--user=$user --preserve-credentials} \\
    env http_proxy=$(field http_proxy) wget -qO- http://ok.test/ http://no.test/ 2>&1)
outgate stop made >/dev/null
"""
USER = """#!/bin/sh
export PATH=/bin HOME=/disk/nobody
cd $HOME/work
rm host.*; echo host >.envrc
echo @held $(outgate run --quiet -- sh -c '
    echo task | tee plain .mcp.json >/dev/null; rm .envrc; ls -A' 2>/dev/null) / $(ls -A)
echo @pids $(outgate run --pids 10 -- true 2>&1)
mkdir ../other
echo @cow $(outgate run --cow ../other -- true 2>&1)
"""


def test_on_linux_5_10_with_bubblewrap_0_4(lab, outgate):
    root = image.rootfs(outgate.work / "guest", ("outgate", "bwrap", "nsenter"))
    (root / "bin/nsenter").rename(root / "bin/enter")
    shutil.copy(guest.unpacked("bullseye") / "usr/bin/bwrap", root / "bin")
    guest.add_modules(root, "overlay", release="bullseye")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-o", root / "bin/probe",
                    Path(__file__).with_name("probe.c")], check=True)
    outgate.write("guest/job", JOB, 0o755)
    outgate.write("guest/user", USER, 0o755)
    subprocess.run(["mke2fs", "-q", "-t", "ext4", outgate.work / "disk", "16M"], check=True)
    console = guest.boot_as_host(outgate, root, HOST, "-drive", "file=disk,format=raw,if=virtio",
                                 release="bullseye")
    said = guest.said(console)
    assert "dnf install kernel-modules-extra-$(uname -r)" in said["bare"]
    assert said["bwrap"] == "bubblewrap 0.4.1"
    for user in ("root", "nobody"):
        report = json.loads(said[f"doctor-{user}"])
        assert report["ok"] and report["checks"][0]["status"] == "warning"
        assert report["checks"][0]["detail"].startswith("Linux 5.10.")
        assert said[f"proxy-{user}"] == said[f"direct-{user}"] == "hello from ok.test"
        assert said[f"denied-{user}"] == "1"
        assert said[f"written-{user}"] == "head: /data/devices/zero: Permission denied"
        assert said[f"userns-{user}"].endswith("No space left on device " + "0" * 16)
        assert said[f"descriptors-{user}"] == "0 1 2 3"
        assert said[f"closed-{user}"].split() == ["EACCES"] * 3
        assert said[f"created-{user}"].startswith("hello from ok.test")
        assert "403" in said[f"created-{user}"]
    assert said["held"] == ".mcp.json plain / .envrc plain"
    assert "Linux 5.12" in said["writable-root"]
    assert "it takes 5.14" in said["pids"]
    assert "Linux 5.11" in said["cow"]
    assert {event["host"] for event in lab.seen("http")} == {"ok.test"}
