"""A qemu guest: Debian's cloud kernel, which scripts/guest-kernel unpacks, and busybox.

`release` chooses the kernel: Debian 12's by default, or that of `make build/guest-RELEASE/vmlinuz`,
such as "bullseye" (Linux 5.10), "trixie" (6.12) or "bookworm-arm64"."""

import re
import shutil
from pathlib import Path

import pytest

from lab import net

from . import image, need

FOLDER = Path(__file__).resolve().parents[2] / "build/guest"
# In later kernels the last two are part of nf_tables, and `modprobe -a` passes over them.
FENCE_MODULES = ("veth", "nf_tables", "nft_tproxy", "nft_log", "nft_limit", "nft_reject_inet",
                 "nfnetlink_log", "nft_objref", "nft_counter")
DEVICE_MODULES = ("virtio_pci", "virtio_net", "virtio_blk")

# Runtimes call pivot_root(), which the kernel's first root does not allow.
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
ln -s /proc/self/fd /dev/fd
mount -t cgroup2 cgroups /sys/fs/cgroup
modprobe -a {" ".join(DEVICE_MODULES)}
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2
echo nameserver {net.RESOLVER4} >/etc/resolv.conf
"""


def unpacked(release):
    folder = FOLDER.with_name(f"guest-{release}") if release else FOLDER
    if not (folder / "vmlinuz").exists():
        pytest.skip(f"qemu could not run: no guest kernel; run `make build/{folder.name}/vmlinuz`")
    return folder


def machine(release):
    """qemu's command, and the name of the guest's console."""
    if release and release.endswith("-arm64"):
        return ["qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a57"], "ttyAMA0"
    return ["qemu-system-x86_64", "-cpu", "max"], "ttyS0"


def kernel(folder, release=None):
    """Copies the kernel to a folder that the VMM's user can read."""
    need(machine(release)[0][0])
    return Path(shutil.copy(unpacked(release) / "vmlinuz", folder))


def add_modules(root, *names, release=None):
    """Copies these modules, and those that they need, for the guest's `modprobe`."""
    (source,) = unpacked(release).glob("lib/modules/*")
    target = Path(root, source.relative_to(unpacked(release)))
    for line in (source / "modules.dep").read_text().splitlines():
        paths = line.replace(":", "").split()
        for path in paths if Path(paths[0]).stem in names else ():
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / path, target / path)
    for index in source.glob("modules.*"):
        shutil.copy(index, target)


def boot_as_host(outgate, root, script, *options, release=None, append=""):
    """Runs the script in a guest that stands in for the host, and returns its console's text.

    The guest reaches the mocks through qemu's NAT. It has FENCE_MODULES, but no /sbin/modprobe,
    so none loads by itself. The options are qemu's, and `append` is for the kernel's command line.
    """
    vmlinuz, (qemu, console) = kernel(outgate.work, release), machine(release)
    add_modules(root, *DEVICE_MODULES, *FENCE_MODULES, release=release)
    outgate.write(root / "init", INIT, 0o755)
    outgate.write(root / "host", f"{HOST}{script}poweroff -f\n", 0o755)
    return outgate.spawn(
        *qemu, "-accel", "tcg", "-m", "1024", "-nodefaults",
        "-no-reboot", "-display", "none", "-serial", "stdio", "-kernel", vmlinuz,
        "-initrd", image.initramfs(root, outgate.work / "initramfs"),
        "-nic", "user,model=virtio-net-pci,ipv6=off",
        "-append", f"console={console} quiet panic=-1 {append}", *options).wait().ok()


def said(console):
    """The console's lines of the form `@NAME TEXT`, by name."""
    return dict(re.findall(r"@(\S+) (.*?)\r*$", console, re.M))
