"""Parts of the suite on Debian 12's own kernel: a qemu guest makes a lab of its own, and runs them.

The guest reads this machine's /usr and the checkout through virtiofs.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import net
from lab.client import wait_for
from runtimes import guest, image

pytestmark = [pytest.mark.root, pytest.mark.timeout(7200)]

CHECKOUT = Path(__file__).resolve().parents[2]
PARTS = {
    **{f"day-{part}": f"tests/system/project/test_day.py -m stress -k 'whole_day and {part}'"
       for part in ("git", "packages", "browser")},
    "hostile-git": "tests/system/runtime/bwrap/test_git_hostile.py "
                   "tests/system/runtime/bwrap/test_git_forgery.py",
    "hostile-held": "tests/system/runtime/bwrap/test_held.py "
                    "-k 'no_listed_name or every_way or hosts_rename'",
    "agents": "tests/agents -k 'without_the_key and natively'",
}
SHARE = """
mount -o bind,ro /usr usr
mount -o bind,ro /etc etc
mount -o bind,ro "$0" checkout
exec /usr/lib/qemu/virtiofsd --socket-path=../virtiofs -o source="$PWD",cache=always
"""
HOST = f"""
modprobe -a virtiofs overlay {" ".join(guest.FENCE_MODULES)}
mkdir -p /machine /disk /usr /checkout /run /tmp /dev/shm /dev/pts /var/tmp /var/log /var/lib
mount -t virtiofs -o ro machine /machine
mount -t ext4 /dev/vda /disk
mount -t devpts -o ptmxmode=666 devpts /dev/pts
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
mount -o bind /machine/usr /usr
mount -o bind /machine/checkout /checkout
rm -r /etc; cp -a /machine/etc /etc; rm -r /etc/lab
for name in lib lib64 sbin bin; do
    /usr/bin/busybox rm -rf /$name; /usr/bin/busybox ln -s usr/$name /$name
done
cd /checkout
echo "@kernel $(uname -r)"
OUTGATE=/machine/outgate LAB_AGENTS=/checkout/build/agents LAB_PATIENCE=900 \\
    tests/lab/enter sh -e /suite </dev/null 2>&1 | cat
busybox poweroff -f
"""
# Under root a task's folders are id-mapped, which a tmpfs cannot be before Linux 6.3.
SUITE = """
for folder in /tmp /var/lib/outgate /var/lib/outgate-held; do
    mkdir -p $folder /disk$folder
    mount --bind /disk$folder $folder
done
chmod 1777 /tmp
chmod 700 /var/lib/outgate /var/lib/outgate-held
/usr/bin/python3 -m pytest -v --timeout 3000 {}
echo "@suite passed"
"""


@pytest.mark.parametrize("part", PARTS)
def test_on_linux_6_1(outgate, part):
    if part == "agents" and not (CHECKOUT / "build/agents/installed").exists():
        pytest.skip("the agents are not installed; run `make build/agents/installed`")
    shared = outgate.mkdir("shared")
    for name in ("usr", "etc", "checkout"):
        os.mkdir(shared / name)
    shutil.copy(net.OUTGATE, shared)
    server = outgate.spawn("unshare", "--mount", "sh", "-ec", SHARE, CHECKOUT, cwd=shared)
    wait_for(lambda: (outgate.base / "virtiofs").exists() or server.returncode is not None)
    assert server.returncode is None, server

    root = image.rootfs(outgate.work / "guest", ())
    guest.add_modules(root, "virtiofs", "overlay")
    outgate.write("guest/suite", SUITE.format(PARTS[part]))
    subprocess.run(["mke2fs", "-q", "-t", "ext4", outgate.work / "disk", "4G"], check=True)
    console = guest.boot_as_host(
        outgate, root, HOST, "-drive", "file=disk,format=raw,if=virtio,cache=unsafe",
        "-m", "3G", "-object", "memory-backend-memfd,id=memory,size=3G,share=on",
        "-numa", "node,memdev=memory", "-chardev", "socket,id=machine,path=../virtiofs",
        "-device", "vhost-user-fs-pci,chardev=machine,tag=machine",
        "-append", "console=ttyS0 quiet panic=-1 no_timer_check")
    print(console)
    server.wait()
    assert guest.said(console)["kernel"].startswith("6.1.")
    assert guest.said(console).get("suite") == "passed"
