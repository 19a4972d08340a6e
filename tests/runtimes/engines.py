"""Docker and Podman, each with its own daemon or store inside a cell, and the image IMAGE."""

import shutil
import signal
from pathlib import Path

from lab.client import wait_for

from . import cell, image, need

IMAGE = "localhost/lab:1"
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

PODMAN_SETTINGS = """
[containers]
default_ulimits = []
default_sysctls = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "runc"
"""


class Engine:
    """engine("run", ...) is the client's command, to its end."""

    def __init__(self, lab, outgate):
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
    name = "docker"

    def __init__(self, lab, outgate):
        need("dockerd", "docker", "containerd", "runc")
        super().__init__(lab, outgate)
        lab.etc("docker/daemon.json", '{"bridge": "none", "iptables": false, "ip-forward": false, '
                                      '"ip-masq": false, "storage-driver": "vfs"}')
        self.daemon = self.spawn("dockerd", "--data-root", outgate.base / "docker")
        lab.undo.callback(self.stop)
        wait_for(lambda: self.daemon.returncode is not None or "API listen" in self.daemon.stderr)
        self.load()

    def install(self, *options):
        super().install(*options)
        reloads = self.daemon.stderr.count("Reloaded configuration")
        self.daemon.popen.send_signal(signal.SIGHUP)
        wait_for(lambda: self.daemon.stderr.count("Reloaded configuration") > reloads)

    def stop(self):
        self.daemon.popen.terminate()
        self.daemon.wait()


class Podman(Engine):
    name = "podman"

    def __init__(self, lab, outgate):
        need("podman", "newuidmap", "runc")
        super().__init__(lab, outgate)
        lab.etc("containers/containers.conf", PODMAN_SETTINGS)
        lab.etc("containers/storage.conf", f'[storage]\ndriver = "vfs"\n'
                f'runroot = "{outgate.base}/run/store"\ngraphroot = "{outgate.base}/store"\n')
        for name in ("subuid", "subgid"):
            lab.etc(name, "nobody:200000:65536\n")
        lab.undo.callback(shutil.rmtree, "/etc/containers/containers.conf.d", ignore_errors=True)
        self.load()
