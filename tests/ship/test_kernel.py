"""outgate on Debian 12's own kernel, in a qemu guest that reaches the mocks through qemu's NAT."""

import json
import subprocess
from pathlib import Path

import pytest

from runtimes import guest, image

pytestmark = [pytest.mark.root, pytest.mark.timeout(1800)]

HOST = f"""
mkdir -p /usr/bin /disk
mount -t ext4 /dev/vda /disk
mkdir /disk/root /disk/nobody
chown nobody /disk/nobody

step() {{
    for module in $2; do modprobe $module; done
    echo "@$1 $(outgate doctor --json)"
}}
step bare
step links "veth nf_tables"
step all "{" ".join(guest.FENCE_MODULES)}"
for user in root nobody; do su $user -c "/job $user" </dev/null 2>&1 | cat; done
echo 2 >/proc/sys/kernel/yama/ptrace_scope
for user in root nobody; do su $user -c "/hardened $user" </dev/null 2>&1 | cat; done
"""
HARDENED = """#!/bin/sh
export PATH=/bin HOME=/disk/$1
cd $HOME/work
echo "@hardened-$1" $(outgate run --quiet -- sh -c '
    probe serve again probe reach again; grep ^Cap /proc/self/status | cut -f2 | sort -u')
"""
JOB = """#!/bin/sh
export PATH=/bin HOME=/disk/$1
mkdir $HOME/work && cd $HOME/work
echo "@doctor-$1 $(outgate doctor --json)"
outgate run --allow ok.test -- sh -c '
    echo "@proxy-$0 $(wget -qO- http://ok.test/)"
    echo "@direct-$0 $(wget -qO- -Y off http://ok.test/)"
    wget -qO- http://no.test/ || touch denied' $1
echo "@denied-$1 $(ls) $(outgate log show --json --host no.test | grep -c not_listed)"
echo "@report-$1 $(outgate log verify >/dev/null && outgate log report | grep -c no.test)"
probe serve host sh -c '
    echo "@closed-$0 $(outgate run --quiet -- probe reach host)"
    echo "@named-$0 $(outgate run --quiet --ro host.stream -- probe reach host)"' $1
echo "@own-$1 $(outgate run --quiet -- probe serve own probe reach own)"
outgate run --quiet -- sh -c '
    mkdir team && chmod 2775 team
    echo "@files-$0 $(probe openat2 plain 644; probe openat2 program 4755)$(stat -c %a team)" \\
        $(cat /sys/devices/system/cpu/online) >/dev/stderr' $1 2>output
cat output
"""


def failed(report):
    return {check["name"]: check["cure"] for check in json.loads(report)["checks"]
            if check["status"] == "failed"}


def boot(outgate):
    root = image.rootfs(outgate.work / "guest", ("outgate", "bwrap"))
    subprocess.run(["cc", "-D_GNU_SOURCE", "-o", root / "bin/probe",
                    Path(__file__).with_name("probe.c")], check=True)
    outgate.write("guest/hardened", HARDENED, 0o755)
    outgate.write("guest/job", JOB, 0o755)
    subprocess.run(["mke2fs", "-q", "-t", "ext4", outgate.work / "disk", "16M"], check=True)
    return guest.boot_as_host(outgate, root, HOST, "-drive", "file=disk,format=raw,if=virtio")


def test_on_linux_6_1(lab, outgate):
    said = guest.said(boot(outgate))
    assert json.loads(said["all"])["checks"][0]["detail"].startswith("Linux 6.1.")
    assert failed(said["bare"]) == {"veth": "run `modprobe veth` as root",
                                    "nflog": "run `modprobe nfnetlink_log` as root"}
    assert set(failed(said["links"])) == {"nftables", "nflog"}
    assert "nft_tproxy" in failed(said["links"])["nftables"]
    for user in ("root", "nobody"):
        assert failed(said[f"doctor-{user}"]) == {}
        assert said[f"proxy-{user}"] == said[f"direct-{user}"] == "hello from ok.test"
        assert said[f"denied-{user}"] == "denied 1"
        assert int(said[f"report-{user}"]) > 0
        assert said[f"closed-{user}"].split() == ["EACCES"] * 3
        assert said[f"named-{user}"].split() == ["done", "EACCES", "EACCES"]
        assert said[f"own-{user}"].split() == ["done"] * 3
        assert said[f"hardened-{user}"].split() == ["done"] * 3 + ["0" * 16]
    assert (said["files-root"], said["files-nobody"]) == ("done EPERM 2775 0", "done done 2775 0")
    assert {event["host"] for event in lab.seen("http")} == {"ok.test"}
