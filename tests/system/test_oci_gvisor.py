"""`outgate oci` around gVisor's runsc.

Debian's runsc cannot use its own network stack on a recent kernel, so that runs in a qemu guest
with Debian's kernel. The guest stands in for the host, and reaches the mocks through qemu's NAT.
"""

import shutil

import pytest

from lab import log, net
from runtimes import conformance, guest, image, need
from runtimes.engines import EXAMPLES

pytestmark = [pytest.mark.runtimes, pytest.mark.root, pytest.mark.timeout(1800)]

MODULES = ("virtio_pci", "virtio_net", "veth", "nf_tables", "nft_tproxy", "nft_log", "nft_limit",
           "nft_objref", "nft_reject_inet", "nfnetlink_log")

# runsc calls pivot_root(), which the kernel's first root does not allow.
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
for module in {" ".join(MODULES)}; do modprobe $module; done
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2
echo nameserver {net.RESOLVER4} >/etc/resolv.conf
echo ok.test >/policy

/gvisor.sh /policy /container /conformance </dev/null 2>&1 | cat
for second in $(seq 60); do pidof outgate >/dev/null && sleep 1; done
echo "left: [$(pidof outgate)] [$(ls /run/outgate)] [$(ls /sys/class/net | xargs)]"
stty -F /dev/ttyS1 raw
cat /var/log/outgate/*/*.jsonl >/dev/ttyS1
poweroff -f
"""


def test_conformance_with_gvisors_own_stack(lab, outgate):
    need("runsc")
    kernel = guest.kernel(outgate.work)
    root = image.rootfs(outgate.work / "guest", ("outgate", "runsc"))
    image.rootfs(root / "container", ())
    guest.add_modules(root, *MODULES)
    shutil.copy(EXAMPLES / "gvisor.sh", root)
    outgate.write("guest/init", INIT, 0o755)
    outgate.write("guest/host", HOST, 0o755)
    initramfs, records = image.initramfs(root, outgate.work / "initramfs"), outgate.work / "log"
    conformance.prepare(lab)
    output = outgate.spawn(
        "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-m", "1024", "-nodefaults",
        "-no-reboot", "-display", "none", "-serial", "stdio", "-serial", f"file:{records}",
        "-nic", "user,model=virtio-net-pci,ipv6=off", "-kernel", kernel, "-initrd", initramfs,
        "-append", "console=ttyS0 quiet panic=-1").wait().ok()
    conformance.check(lab, output, log.read(records), {"runtime": "runsc"}, net_admin=False)
    assert log.read(records).one("end")["cause"] == "container_gone"
    assert "left: [] [] [eth0 lo]" in output
