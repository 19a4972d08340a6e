"""Docker and Podman, each with its own daemon or store inside a cell, and the image IMAGE."""

import json
import os
import shutil
import signal
from pathlib import Path

from lab.client import wait_for

from . import cell, image, need, open_tun

IMAGE = "localhost/lab:1"
SECRET_FETCH = 'curl -fsS -H "Authorization: $TOKEN" https://ok.test/'
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
DOCKERD_ROOTLESS = "/usr/share/docker.io/contrib/dockerd-rootless.sh"

DOCKER_SETTINGS = {"iptables": False, "ip6tables": False, "ip-forward": False, "ip-masq": False,
                   "storage-driver": "vfs"}
PODMAN_SETTINGS = """
[containers]
default_ulimits = []
default_sysctls = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "runc"
"""


def allow_rootless(lab):
    open_tun(lab)
    for name in ("subuid", "subgid"):
        lab.etc(name, "nobody:200000:65536\n")


class Engine:
    """engine("run", ...) is the client's command, to its end."""

    def __init__(self, lab, outgate):
        allow_rootless(lab)
        self.lab, self.outgate, self.cell = lab, outgate, cell.Cell(lab)
        self.root = image.rootfs(outgate.base / "rootfs", ("nft", "curl"))
        self.is_root = outgate.user == "root"
        self.tasks = "/run/outgate" if self.is_root else outgate.base / "run/outgate"
        self.logs = Path("/var/log/outgate") if self.is_root else outgate.home / ".local/state"
        for folder in ("/etc/outgate", "/var/log/outgate"):
            lab.undo.callback(shutil.rmtree, folder, ignore_errors=True)

    def spawn(self, *command, **keywords):
        return self.cell.spawn(self.outgate, *command, log_path=self.logs, **keywords)

    def __call__(self, *words):
        return self.spawn(self.name, *words).wait()

    def load(self, name=IMAGE, **config):
        self("load", "-i", image.archive(self.root, self.outgate.base / "image.tar", name,
                                         **config)).ok()

    def example(self, *arguments):
        script = shutil.copy(EXAMPLES / f"{self.name}.sh", self.outgate.base)
        return self.spawn(script, *arguments).wait()

    def install(self, *options):
        self.spawn("outgate", "oci", "--install", self.name, *options).wait().ok()


class Docker(Engine):
    """Rootless unless the user is root. Its default network exists only with `bridge`."""

    name = "docker"

    def __init__(self, lab, outgate, bridge=False):
        need("dockerd", "docker", "containerd", "runc")
        super().__init__(lab, outgate)
        settings = json.dumps(DOCKER_SETTINGS | ({} if bridge else {"bridge": "none"}))
        if self.is_root:
            lab.etc("docker/daemon.json", settings)
            if bridge:
                lab.undo.callback(lab.admin, "ip", "link", "delete", "docker0")
        else:
            need(DOCKERD_ROOTLESS, "rootlesskit", "slirp4netns", "newuidmap")
            outgate.write(outgate.home / ".config/docker/daemon.json", settings)
            outgate.env["DOCKER_HOST"] = f"unix://{outgate.base}/run/docker.sock"
        self.pid_file = outgate.base / "run/docker.pid"
        self.daemon = self.spawn("dockerd" if self.is_root else DOCKERD_ROOTLESS,
                                 "--data-root", outgate.mkdir("docker"), "--pidfile", self.pid_file)
        lab.undo.callback(self.stop)
        wait_for(lambda: self.daemon.returncode is not None or "API listen" in self.daemon.stderr)
        self.load()

    pid = property(lambda self: int(self.pid_file.read_text()), doc="The daemon's own.")

    def install(self, *options):
        super().install(*options)
        reloads = self.daemon.stderr.count("Reloaded configuration")
        os.kill(self.pid, signal.SIGHUP)
        wait_for(lambda: self.daemon.stderr.count("Reloaded configuration") > reloads)

    def stop(self):
        self.daemon.popen.terminate()
        self.daemon.wait()


class Podman(Engine):
    name = "podman"

    def __init__(self, lab, outgate):
        need("podman", "newuidmap", "runc")
        super().__init__(lab, outgate)
        if self.is_root:  # netavark leaves its tables
            lab.undo.callback(lab.admin, "nft", "flush", "ruleset")
        store = outgate.mkdir("store")
        lab.etc("containers/containers.conf", PODMAN_SETTINGS)
        lab.etc("containers/storage.conf", f'[storage]\ndriver = "vfs"\n'
                f'runroot = "{outgate.base}/run/store"\ngraphroot = "{store}"\n')
        lab.undo.callback(shutil.rmtree, "/etc/containers/containers.conf.d", ignore_errors=True)
        self.load()
