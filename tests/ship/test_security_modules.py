"""AppArmor and SELinux, each in a qemu guest. No profile or policy is loaded anywhere else."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from runtimes import guest, image

pytestmark = [pytest.mark.root, pytest.mark.timeout(1800)]

HERE = Path(__file__).parent

# Only Ubuntu's kernel can restrict a program that has no profile. So here every such program gets
# this one, which allows all but a user namespace.
RESTRICTED = """abi <abi/4.0>,
profile restricted /** flags=(attach_disconnected,mediate_deleted) {
  /** pix, /{,**} rwlkm, capability, network, unix, signal, ptrace, mount, umount, pivot_root,
}
"""
APPARMOR = f"""
modprobe -a {" ".join(guest.FENCE_MODULES)}
mount -t securityfs security /sys/kernel/security
mkdir -p /usr/bin /var/lib /home/root/work /home/nobody/work /run/nobody /copy
chown -R nobody /home/nobody /run/nobody
cp /bin/outgate /copy/
load() {{ /parser/ld-linux-x86-64.so.2 --library-path /parser /parser/apparmor_parser -K -r $1; }}
as() {{ su $1 -c "/job $1 '$2'" </dev/null 2>&1 | cat; }}
FETCH='outgate run --quiet --allow ok.test -- wget -qO- http://ok.test/'

echo 0 >/proc/sys/kernel/unprivileged_userns_clone
for user in root nobody; do echo @unprofiled-$user $(as $user "$FETCH"); done
echo 1 >/proc/sys/kernel/unprivileged_userns_clone

load /profile
for user in root nobody; do
    echo "@doctor-$user $(as $user 'outgate doctor --json')"
    echo @held-$user $(as $user 'outgate run --quiet -- /bin/sh /bin/held 2>/dev/null; ls -A')
done
echo @started $(as nobody 'TMPDIR=/kept outgate oci /bin/try list')
echo @workload $(as nobody 'outgate run --quiet -- try')
echo @no-new-privs $(as nobody "setpriv --nnp $FETCH")
echo @denials $(dmesg | grep DENIED | grep -vc 'no new privs')

load /restricted
echo @restricted-other $(as nobody try)
echo @restricted-copy $(as nobody "/copy/$FETCH")
echo @restricted-outgate $(as nobody "$FETCH")
echo @restricted-started $(as nobody 'outgate oci /bin/try list')
"""
JOB = """#!/bin/sh
export PATH=/bin HOME=/home/$1 XDG_RUNTIME_DIR=/run/$1
cd $HOME/work
eval "$2"
"""
TRY = """#!/bin/sh
echo $(cat /proc/self/attr/apparmor/current) $TMPDIR $(unshare -U echo made 2>&1)
"""


def check_of(report, name):
    return next(check for check in json.loads(report)["checks"] if check["name"] == name)


def add_parser(outgate, root):
    """Debian 13's, which is of AppArmor 4, with the C library that it needs."""
    trixie = guest.unpacked("trixie")
    (root / "parser").mkdir()
    for path in ("sbin/apparmor_parser", "lib/x86_64-linux-gnu/libc.so.6",
                 "lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"):
        shutil.copy(trixie / "usr" / path, root / "parser")
    for folder in ("abi", "tunables"):
        shutil.copytree(trixie / "etc/apparmor.d" / folder, root / "etc/apparmor.d" / folder)
    for folder in ("home.d", "xdg-user-dirs.d", "multiarch.d"):
        (root / "etc/apparmor.d/tunables" / folder).mkdir(exist_ok=True)


def test_apparmor(lab, outgate):
    root = image.rootfs(outgate.work / "guest", ("outgate", "bwrap"))
    add_parser(outgate, root)
    profile = (HERE.parents[1] / "packaging/apparmor.in").read_text()
    outgate.write("guest/profile", profile.replace("@BINDIR@", "/bin"))
    outgate.write("guest/restricted", RESTRICTED)
    outgate.write("guest/job", JOB, 0o755)
    outgate.write("guest/bin/try", TRY, 0o755)
    outgate.write("guest/bin/held", "echo task | tee plain .envrc >/dev/null; cat .envrc\n")
    said = guest.said(guest.boot_as_host(outgate, root, APPARMOR, release="trixie"))

    # Like Ubuntu's, this sysctl spares only a process with CAP_SYS_ADMIN.
    assert said["unprofiled-root"] == "hello from ok.test"
    assert "turned off for ordinary users" in said["unprofiled-nobody"]
    for user in ("root", "nobody"):
        assert json.loads(said[f"doctor-{user}"])["ok"]
        assert check_of(said[f"doctor-{user}"], "apparmor")["detail"].endswith("outgate (enforce)")
        assert said[f"held-{user}"] == "task plain"
    assert said["started"] == "unconfined /kept made"
    assert said["workload"].startswith("unconfined") and "No space left" in said["workload"]
    assert "without no_new_privs" in said["no-new-privs"]
    assert said["denials"] == "0"

    for name in ("other", "started"):
        assert said[f"restricted-{name}"].startswith("restricted (enforce)")
        assert said[f"restricted-{name}"].endswith("Permission denied")
    assert "cannot create a user namespace" in said["restricted-copy"]
    assert said["restricted-outgate"] == "hello from ok.test"


SELINUX = f"""
modprobe -a {" ".join(guest.FENCE_MODULES)}
mount -t selinuxfs selinux /sys/fs/selinux
dd if=/policy of=/sys/fs/selinux/load bs=1M
echo 1 >/sys/fs/selinux/enforce
mount -t tmpfs -o rootcontext=system_u:object_r:var_run_t:s0,mode=755 run /run
echo "@doctor $(outgate doctor --json)"
for bundle in unlabelled labelled; do
    echo @$bundle $(outgate oci --allow 'ok.test inspect' runc run --bundle /$bundle $bundle \\
        </dev/null 2>&1)
done
"""
READ = ("cat /proc/self/attr/current | tr -d '\\0'; echo; "
        "for file in /etc/resolv.conf /run/outgate/ca-bundle.pem /run/outgate/cacerts; do "
        "head -c 1 $file >/dev/null && echo read; done")
LEVEL = "s0:c1,c2"


def test_selinux(lab, outgate):
    root = image.rootfs(outgate.work / "guest", ("outgate", "bwrap", "runc"))
    image.rootfs(root / "container", ())
    (root / "usr/bin").mkdir(parents=True, exist_ok=True)
    (root / "etc/ssl/certs").mkdir(parents=True)
    shutil.copy("/etc/lab/ca.pem", root / "etc/ssl/certs/ca-certificates.crt")
    subprocess.run(["secilc", "-o", root / "policy", "-f", "/dev/null", HERE / "containers.cil"],
                   check=True)
    for name, label in (("unlabelled", ""),
                        ("labelled", f"system_u:object_r:container_file_t:{LEVEL}")):
        outgate.write(f"guest/{name}/config.json", json.dumps({
            "ociVersion": "1.0.2", "root": {"path": "/container"},
            "process": {"args": ["sh", "-c", READ], "cwd": "/", "env": ["PATH=/bin"],
                        "selinuxLabel": f"system_u:system_r:container_t:{LEVEL}"},
            "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                       {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}],
            "linux": {"mountLabel": label,
                      "namespaces": [{"type": kind} for kind in ("pid", "mount", "network")]}}))
    said = guest.said(guest.boot_as_host(outgate, root, SELINUX, append="lsm=selinux"))

    assert json.loads(said["doctor"])["ok"]
    assert check_of(said["doctor"], "selinux")["detail"].startswith("it is enforcing")
    assert said["unlabelled"].count("Permission denied") == 3
    assert said["labelled"] == f"system_u:system_r:container_t:{LEVEL} read read read"
