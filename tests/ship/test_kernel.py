"""outgate on Debian 12's own kernel, in a qemu guest that reaches the mocks through qemu's NAT."""

import json
import re
import subprocess

import pytest

from lab import net
from runtimes import guest, image

pytestmark = [pytest.mark.root, pytest.mark.timeout(1800)]

MACHINE = "virtio_pci virtio_net virtio_blk"
# The guest has no /sbin/modprobe, so no module loads by itself.
STEPS = {"bare": "", "links": "veth nf_tables",
         "all": "nft_tproxy nft_log nft_limit nft_objref nft_reject_inet nfnetlink_log"}

# bubblewrap calls pivot_root(), which the kernel's first root does not allow.
INIT = """#!/bin/sh
mkdir /new
mount -t tmpfs -o mode=755 root /new
cp -a $(ls -d /* | grep -vx /new) /new/
exec switch_root /new /host
"""
HOST = f"""#!/bin/sh
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroups /sys/fs/cgroup
for module in {MACHINE}; do modprobe $module; done
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2
echo nameserver {net.RESOLVER4} >/etc/resolv.conf
mkdir -p /usr /disk
mount -t ext4 /dev/vda /disk
mkdir /disk/root /disk/nobody
chown nobody /disk/nobody

step() {{
    for module in $2; do modprobe $module; done
    echo "@$1 $(outgate doctor --json)"
}}
{"; ".join(f"step {name} '{modules}'" for name, modules in STEPS.items())}
for user in root nobody; do su $user -c "/job $user" </dev/null 2>&1 | cat; done
poweroff -f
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
"""


def failed(report):
    return {check["name"]: check["cure"] for check in json.loads(report)["checks"]
            if check["status"] == "failed"}


def boot(outgate):
    kernel = guest.kernel(outgate.work)
    root = image.rootfs(outgate.work / "guest", ("outgate", "bwrap"))
    guest.add_modules(root, *MACHINE.split(), *" ".join(STEPS.values()).split())
    for name, script in {"init": INIT, "host": HOST, "job": JOB}.items():
        outgate.write(f"guest/{name}", script, 0o755)
    subprocess.run(["mke2fs", "-q", "-t", "ext4", outgate.work / "disk", "16M"], check=True)
    return outgate.spawn(
        "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-m", "512", "-nodefaults",
        "-no-reboot", "-display", "none", "-serial", "stdio", "-kernel", kernel,
        "-initrd", image.initramfs(root, outgate.work / "initramfs"),
        "-drive", "file=disk,format=raw,if=virtio", "-nic", "user,model=virtio-net-pci,ipv6=off",
        "-append", "console=ttyS0 quiet panic=-1").wait().ok()


def test_on_linux_6_1(lab, outgate):
    said = dict(re.findall(r"@(\S+) (.*?)\r*$", boot(outgate), re.M))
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
    assert {event["host"] for event in lab.seen("http")} == {"ok.test"}
