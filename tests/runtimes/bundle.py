"""An OCI bundle, for runc, crun and runsc."""

import functools
import json

from lab import net

from . import image

CAPABILITIES = ["CAP_NET_ADMIN", "CAP_NET_RAW"]


class Bundle:
    """Change `spec`, then call write(). Without root, the container gets a user namespace."""

    def __init__(self, outgate, programs=("nft",)):
        self.outgate, self.path = outgate, outgate.mkdir("bundle")
        self.root = image.rootfs(self.path / "rootfs", programs)
        self.namespaces = [{"type": kind} for kind in ("pid", "ipc", "uts", "mount", "network")]
        self.process = {
            "user": {"uid": 0, "gid": 0}, "args": ["/conformance"], "cwd": "/",
            "env": ["PATH=/bin"],
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), CAPABILITIES)}
        self.spec = {
            "ociVersion": "1.0.2", "root": {"path": "rootfs"}, "process": self.process,
            "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                       {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
                       {"destination": "/dev/pts", "type": "devpts", "source": "devpts",
                        "options": ["newinstance"]}],
            "linux": {"namespaces": self.namespaces}}
        if outgate.account.pw_uid:
            self.namespaces.append({"type": "user"})
            for key, number in (("uid", outgate.account.pw_uid), ("gid", outgate.account.pw_gid)):
                self.spec["linux"][f"{key}Mappings"] = [
                    {"containerID": 0, "hostID": number, "size": 1}]
            for path in (self.root, *self.root.glob("*/")):
                outgate.own(path)

    def mount(self, source, destination, access="ro"):
        self.spec["mounts"].append({"destination": destination, "type": "bind",
                                    "source": str(source), "options": ["bind", access]})

    def hook(self, stage, *command):
        self.spec.setdefault("hooks", {}).setdefault(stage, []).append(
            {"path": str(command[0]), "args": list(map(str, command)),
             "env": [f"{name}={value}" for name, value in self.outgate.env.items()]})

    def write(self, script=None):
        if script:
            self.process["args"] = ["sh", "-c", script]
        (self.path / "config.json").write_text(json.dumps(self.spec))
        return self.path


class Wrapped:
    """`outgate oci OPTIONS RUNTIME`, with a state folder of its own, and in the cell if any."""

    def __init__(self, outgate, cell, runtime):
        self.outgate = outgate
        self.spawn = functools.partial(cell.spawn, outgate) if cell else outgate.spawn
        self.runtime = [*runtime, "--root", outgate.mkdir("state")]
        self.tasks = "/run/outgate" if outgate.user == "root" else outgate.base / "run/outgate"

    def start(self, *words, options=(), wrapped=True, **keywords):
        log = [] if "--log" in options else ["--log", self.outgate.logs]
        wrapper = [net.OUTGATE, "oci", *log, *options] * wrapped
        return self.spawn(*wrapper, *self.runtime, *words, log_path=self.outgate.logs, **keywords)

    def __call__(self, *words, **keywords):
        return self.start(*words, **keywords).wait()
