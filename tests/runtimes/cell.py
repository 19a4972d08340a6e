"""A cell: mount and cgroup namespaces inside the lab, for a runtime to litter.

Cgroups belong to the whole machine. In a cell, /sys/fs/cgroup shows only a new subtree of each
hierarchy, so a runtime needs no option to stay inside it. The network, the processes and the files
are the lab host's. When the test ends, all that still runs in the cell is killed, and its cgroups
and mounts go.
"""

import contextlib
import os
import secrets
import shlex
import signal
import subprocess
from pathlib import Path

from lab.client import wait_for
from lab.runner import Outgate

CGROUPS = "/sys/fs/cgroup"


def hierarchies():
    """Yields each one's mount point, the arguments that mount it, and this process's cgroup."""
    mounts = {point: (kind, options) for _, point, kind, options, *_ in
              map(str.split, Path("/proc/self/mounts").read_text().splitlines())
              if kind.startswith("cgroup") and point.startswith(CGROUPS)}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        for point, (kind, options) in mounts.items():
            if (set(controllers.split(",")) <= set(options.split(",")) if controllers
                    else kind == "cgroup2"):
                yield point, f"-t {kind} -o {options} cgroup {point}", Path(point + path)


def remove(subtree):
    for folder, _, _ in os.walk(subtree, topdown=False):
        with contextlib.suppress(OSError):
            for pid in map(int, Path(folder, "cgroup.procs").read_text().split()):
                if pid:  # 0 stands for a process outside the lab
                    os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            os.rmdir(folder)
    return not subtree.exists()


class Cell:
    """Needs root. `outgate.spawn(*cell.enter(), "dockerd", ...)` starts a command in it."""

    def __init__(self, lab):
        # Not outgate-*: a task in any lab sweeps away the empty cgroups of that name.
        name, self.subtrees = f"lab-{secrets.token_hex(4)}", []
        # Podman unmounts each mount listed in /sys/kernel, and fails at one that the lab covers.
        mounts = ["while umount -lq /sys; do :; done", "mount -t sysfs -o nosuid,nodev sysfs /sys",
                  f"mount -t tmpfs -o mode=755 cgroups {CGROUPS}"]
        lab.undo.callback(self.close)
        self.admin = Outgate(lab, "root")
        for point, arguments, own in hierarchies():
            (own / name).mkdir()
            self.subtrees.append(own / name)
            mounts += [f"mkdir -p {point}", f"mount {arguments}"]
            if "cpuset" in arguments:
                for setting in ("cpuset.cpus", "cpuset.mems"):
                    (own / name / setting).write_text((own / setting).read_text())
        script = "; ".join([*mounts, "mount --make-rshared /", "echo ready", "exec cat"])
        self.holder = subprocess.Popen(
            [*self.join(), "unshare", "--mount", "--cgroup", "sh", "-ec", script],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"ready\n"

    def join(self):
        files = shlex.join(f"{subtree}/cgroup.procs" for subtree in self.subtrees)
        return ["sh", "-ec", f'for file in {files}; do echo 0 >"$file"; done; exec "$@"', "cell"]

    def enter(self, user=None):
        """The words that, put before a command, run it in the cell and in the same folder."""
        become = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}",
                  "--clear-groups"] if user else []
        return [*self.join(), "sh", "-c",
                f'exec nsenter -t {self.holder.pid} --mount --cgroup env -C "$PWD" "$@"', "cell",
                *become]

    def spawn(self, outgate, *command, env={}, **keywords):
        """As `outgate.spawn`, for any user: root enters the cell, and becomes that user there."""
        return self.admin.spawn(*self.enter(outgate.account), *command,
                                env={**outgate.env, **env}, **{"cwd": outgate.work, **keywords})

    def close(self):
        wait_for(lambda: all([remove(subtree) for subtree in self.subtrees]), "cgroups to empty")
        if hasattr(self, "holder"):
            self.holder.communicate()
