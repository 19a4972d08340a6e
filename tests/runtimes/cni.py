"""Plays the runtime's part towards the CNI plugin, and kubelet's towards a ConfigMap."""

import json
import os
import secrets

from lab import log, net
from lab.sandbox import Sandbox

ANNOTATIONS = "io.kubernetes.cri.pod-annotations"


class Container:
    """A process in a network namespace of its own. It runs `command` once it is sent a line."""

    def __init__(self, outgate, *command):
        own_user = [] if outgate.user == "root" else ["--user", "--map-root-user"]
        self.process = outgate.spawn(
            "unshare", *own_user, "--net", "sh", "-c", 'echo ready; read -r _ && exec "$@"', "sh",
            *command).expect("ready")
        self.enter = ["nsenter", "-t", self.process.pid, "--net",
                      *(["--user", "--preserve-credentials"] if own_user else [])]
        self.outgate, self.id = outgate, secrets.token_hex(32)
        self.netns = f"/proc/{self.process.pid}/ns/net"
        self.network = Sandbox(outgate.lab, self.process.pid)

    def sh(self, script):
        return self.outgate.spawn(*self.enter, "sh", "-ec", script).wait().ok()

    @property
    def links(self):
        return [link["ifname"] for link in json.loads(self.sh("ip -j link"))
                if link["link_type"] == "ether"]

    def reaches(self, host):
        return self.network.get("absolute", host).status == 200


class Plugin:
    """Keywords are keys of the configuration, where None leaves one out."""

    def __init__(self, outgate, program=net.OUTGATE):
        self.outgate, self.program = outgate, program
        self.config = {"cniVersion": "1.1.0", "name": "sandboxes", "type": "outgate",
                       "logFolder": str(outgate.logs)}

    def start(self, command, container=None, env={}, **keys):
        variables = {"CNI_CONTAINERID": container.id, "CNI_NETNS": container.netns,
                     "CNI_IFNAME": "eth0"} if container else {}
        config = {key: value for key, value in {**self.config, **keys}.items() if value is not None}
        process = self.outgate.spawn(self.program, env={"CNI_COMMAND": command, **variables, **env})
        return process, json.dumps(config, default=str)

    def __call__(self, *arguments, **keys):
        """Asserts success, and returns the result if there is one."""
        process, config = self.start(*arguments, **keys)
        return json.loads(process.wait(config).ok() or "null")

    def fails(self, code, *arguments, input=None, **keys):
        """Asserts the error's code, and returns its message."""
        process, config = self.start(*arguments, **keys)
        error = json.loads(process.wait(config if input is None else input).stdout)
        assert (process.returncode, error["code"]) == (1, code), error
        assert error.keys() == {"cniVersion", "code", "msg"}
        return error["msg"]

    @property
    def tasks(self):
        return {json.loads(line)["task"]
                for line in self.outgate("list", "--json").ok().splitlines()}

    @property
    def log(self):
        return log.read(self.outgate.logs)


def pod(policy=None, namespace="team", **annotations):
    """The keywords with which containerd would call the plugin for a pod."""
    annotations["kubernetes.io/config.source"] = "api"
    if policy is not None:
        annotations["outgate.policy"] = policy
    return {"runtimeConfig": {ANNOTATIONS: annotations},
            "env": {"CNI_ARGS": f"K8S_POD_NAMESPACE={namespace};K8S_POD_NAME=job-1;"
                                "K8S_POD_INFRA_CONTAINER_ID=a;K8S_POD_UID=4-2;IgnoreUnknown=1"}}


def project(folder, files):
    """Writes or updates a folder as kubelet does a ConfigMap's volume."""
    version = folder / f"..{secrets.token_hex(4)}"
    version.mkdir(parents=True)
    for name, text in files.items():
        (version / name).parent.mkdir(exist_ok=True)
        (version / name).write_text(text)
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").rename(folder / "..data")
    for name in set(os.listdir(version)) - set(os.listdir(folder)):
        (folder / name).symlink_to(f"..data/{name}")
    for link in folder.iterdir():
        if not link.exists():
            link.unlink()
    return folder
