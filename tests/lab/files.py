"""The lab's private view of the file system. Nothing written here reaches the machine."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path

from . import linux, net

PRIVATE = {"/run": "755", "/tmp": "1777", "/var/tmp": "1777", "/var/log": "755",
           "/var/lib": "755", "/dev/shm": "1777"}
HOME = "/var/lib/lab/home"
SSH_UID = 65000


def make_private(keep):
    """Covers the writable folders. Those of `keep` that lie below one stay where they were."""
    below = {path: os.open(path, os.O_PATH) for path in keep
             if any(path.startswith(folder + "/") for folder in PRIVATE)}
    for folder, mode in PRIVATE.items():
        linux.mount("lab", folder, "tmpfs", options=f"mode={mode}")
    for path, descriptor in sorted(below.items()):
        os.makedirs(path, exist_ok=True)
        linux.mount(f"/proc/self/fd/{descriptor}", path, flags=linux.BIND | linux.REC)
        os.close(descriptor)
    for folder in (net.STATE + "/bin", net.REPORTS, "/run/netns", "/run/sshd", HOME):
        os.makedirs(folder)
    os.chmod(net.REPORTS, 0o1777)


def mount_kernel_views():
    flags = linux.NOSUID | linux.NODEV | linux.NOEXEC
    linux.mount("proc", "/proc", "proc", flags)
    if os.getuid() != 0:
        return
    cgroups = os.open("/sys/fs/cgroup", os.O_PATH)
    linux.mount("sysfs", "/sys", "sysfs", flags)
    linux.mount(f"/proc/self/fd/{cgroups}", "/sys/fs/cgroup", flags=linux.BIND | linux.REC)
    os.close(cgroups)
    # These settings belong to the whole machine, and container runtimes like to write them.
    for path in ("/proc/sys/kernel", "/proc/sys/vm", "/proc/sys/fs"):
        linux.mount(path, path, flags=linux.BIND)
        linux.mount(None, path, flags=linux.REMOUNT | linux.BIND | linux.RDONLY | flags)
    # A user namespace may mount /proc only while some mount of it is wholly uncovered.
    os.mkdir(net.STATE + "/hidden", 0o700)
    os.mkdir(net.STATE + "/hidden/proc")
    linux.mount("proc", net.STATE + "/hidden/proc", "proc", flags)


def replace(path, data, mode=0o644):
    """Writes a new file, never through a link, which could lead out of the lab's copy."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    path.chmod(mode)


def copy_etc():
    copy = net.STATE + "/etc"
    # cp complains of what an ordinary user may not read, and copies the rest.
    subprocess.run(["cp", "-a", "/etc", copy], stderr=subprocess.DEVNULL)
    linux.mount(copy, "/etc", flags=linux.BIND)
    shutil.rmtree("/etc/outgate", ignore_errors=True)
    replace("/etc/resolv.conf", f"nameserver {net.RESOLVER4}\n")
    replace("/etc/hosts", "127.0.0.1 localhost lab\n::1 localhost\n")
    replace("/etc/hostname", "lab\n")
    replace("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
    replace("/etc/gitconfig", "[user]\nname = lab\nemail = lab@example.com\n")
    add_accounts()


def add_accounts():
    """The caller needs a name, and sshd an account. Without root there is one uid for both."""
    uid, gid = os.getuid(), os.getgid()
    lines = [line for line in Path("/etc/passwd").read_text().splitlines()
             if not line.startswith("git:")]
    if uid not in {entry.pw_uid for entry in pwd.getpwall()}:
        lines.append(f"lab:*:{uid}:{gid}::{HOME}:/bin/sh")
    lines.append(f"git:*:{uid or SSH_UID}:{gid if uid else SSH_UID}::/var/lib/lab:/bin/sh")
    replace("/etc/passwd", "\n".join(lines) + "\n")


def build(checkout, binary):
    program = binary.read_bytes() if binary.exists() else None
    folder = os.getcwd()
    linux.mount(None, "/", flags=linux.REC | linux.PRIVATE)
    make_private({str(checkout), folder})
    mount_kernel_views()
    copy_etc()
    if program:
        replace(net.OUTGATE, program, 0o755)
    # Shared, as on a systemd host, so that a mount which leaks out of a task shows.
    linux.mount(None, "/", flags=linux.REC | linux.SHARED)
    os.chdir(folder)
