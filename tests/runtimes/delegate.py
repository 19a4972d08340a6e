"""A node whose pods are wired by Debian's CNI plugins, with outgate in front of them.

The node is a network and a mount namespace of its own, behind the lab's host, which routes for it.
All that the plugins leave goes with it.
"""

import json
import socket
import subprocess
from pathlib import Path

from lab import net
from lab.client import wait_for
from lab.sandbox import Connection, Sandbox

from . import cni

PLUGINS = "/usr/lib/cni"
NODE4, NODE6 = "10.240.0.2", "fd00:240::2"
RANGES = {4: "10.244.0.0/24", 6: "fd00:244::/64"}
SEARCH = ["team.svc.cluster.local", "svc.cluster.local", "cluster.local"]
FORWARDING = ["/proc/sys/net/ipv4/ip_forward", "/proc/sys/net/ipv6/conf/all/forwarding"]
HOST_MAC, NODE_MAC = "02:6c:61:62:01:01", "02:6c:61:62:01:02"
ROUTES = [f"{RANGES[4]} via {net.HOST4}", f"{RANGES[6]} via {net.HOST6}",
          f"{NODE4} via {net.HOST4}"]
HOST_SETUP = f"""
link add node address {HOST_MAC} type veth peer eth0 address {NODE_MAC} netns {{pid}}
address add 10.240.0.1/30 dev node
address add fd00:240::1/64 dev node nodad
link set node up
neighbour add {NODE6} lladdr {NODE_MAC} dev node nud permanent
route add {RANGES[4]} via {NODE4}
route add {RANGES[6]} via {NODE6}
"""
NODE_SETUP = f"""
link set lo up
address add {NODE4}/30 dev eth0
address add {NODE6}/64 dev eth0 nodad
link set eth0 up
neighbour add fd00:240::1 lladdr {HOST_MAC} dev eth0 nud permanent
route add default via 10.240.0.1
route add default via fd00:240::1
"""


def ip(script, *enter):
    subprocess.run([*map(str, enter), "ip", "-batch", "-"], input=script, text=True, check=True)


def network(kind="ptp", families=(4,), version="1.0.0", more=(), **keys):
    """A list as a cluster would have it."""
    ipam = {"type": "host-local", "ranges": [[{"subnet": RANGES[each]}] for each in families],
            "routes": [{"dst": {4: "0.0.0.0/0", 6: "::/0"}[each]} for each in families]}
    first = {"type": kind, "ipam": ipam, "isGateway": True, **keys}
    return {"cniVersion": version, "name": "cluster", "plugins": [first, *more]}


def plain_request():
    """What a runtime would send `ptp` itself."""
    listed = network()
    return json.dumps({**listed.pop("plugins")[0], **listed})


class Pod(cni.Container):
    result = None

    @property
    def addresses(self):
        return [each["address"].split("/")[0] for each in self.result["ips"]]

    def serve(self, address, port):
        """A listening socket in the pod. `::` takes both families."""
        listener = self.network.socket(address)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((address, port))
        listener.listen()
        return listener


class Node(cni.Plugin):
    """Needs root. Is called as cni.Plugin is."""

    def __init__(self, lab, outgate):
        super().__init__(outgate)
        self.lab, self.folder, self.programs = lab, outgate.mkdir("net.d"), outgate.mkdir("bin")
        # Addresses are usable at once, as CNI plugins would otherwise wait a second for each.
        self.holder = outgate.spawn("unshare", "--net", "--mount", "sh", "-ec", """
            for each in all default; do echo 0 >/proc/sys/net/ipv6/conf/$each/accept_dad; done
            mount -t tmpfs state /var/lib; mount -t tmpfs pins /run/netns; echo ready; exec cat
            """).expect("ready")
        self.enter = ["nsenter", "-t", self.holder.pid, "--net", "--mount"]
        self.network = Sandbox(lab, self.holder.pid)
        self.root = Path(f"/proc/{self.holder.pid}/root")
        ip(HOST_SETUP.format(pid=self.holder.pid))
        lab.undo.callback(ip, "link delete node")
        ip(NODE_SETUP, *self.enter)
        internet = ["nsenter", f"--net={net.INTERNET}"]
        ip("".join(f"route add {route}\n" for route in ROUTES), *internet)
        lab.undo.callback(ip, "".join(f"route del {route}\n" for route in ROUTES), *internet)
        for path in map(Path, FORWARDING):
            lab.undo.callback(path.write_text, path.read_text())
            path.write_text("1")
        self.config.update(delegate=self.folder, resolvers=[net.RESOLVER4])
        self.use(network())

    def use(self, listed, name="10-cluster.conflist"):
        (self.folder / name).write_text(json.dumps(listed))

    def plugin(self, name, script):
        """Adds a plugin. The script has the request in $request."""
        (self.programs / name).write_text(f"#!/bin/sh\nrequest=$(cat)\n{script}\n")
        (self.programs / name).chmod(0o755)
        return {"type": name}

    def sh(self, script):
        return self.outgate.spawn(*self.enter, "sh", "-ec", script).wait().ok()

    def start(self, command, container=None, env={}, program=None, **keys):
        variables = {"CNI_CONTAINERID": container.id, "CNI_NETNS": container.netns,
                     "CNI_IFNAME": "eth0"} if container else {}
        config = {key: value for key, value in {**self.config, **keys}.items() if value is not None}
        return self.outgate.spawn(*self.enter, program or self.program, env={
            **cni.pod()["env"], "CNI_COMMAND": command, "CNI_PATH": f"{self.programs}:{PLUGINS}",
            **variables, **env}), json.dumps(config, default=str)

    def add(self, policy="", **keys):
        """A new pod under this policy."""
        pod = Pod(self.outgate)
        path = self.outgate.write("pod.policy", policy)
        pod.result = self("ADD", pod, defaultPolicy=path, **keys)
        return pod

    def add_plain(self):
        """A new pod that is not fenced."""
        pod = Pod(self.outgate)
        process, _ = self.start("ADD", pod, program=f"{PLUGINS}/ptp")
        pod.result = json.loads(process.wait(plain_request()).ok())
        return pod

    def connect(self, address, port):
        """As kubelet probes. None if it is refused."""
        client = self.network.socket(address)
        try:
            client.connect((address, port))
        except ConnectionError:
            client.close()
            return None
        return Connection(client)

    def await_open(self, address, port):
        return wait_for(lambda: self.connect(address, port))

    def processes(self, pod):
        """Of its task: the monitor, and then its children."""
        monitor = json.loads(self.outgate("status", "--json", pod.id).ok())["pid"]
        children = Path(f"/proc/{monitor}/task/{monitor}/children").read_text().split()
        return [monitor, *map(int, children)]

    def leftovers(self):
        """All that a pod may have left: tasks, links, rules, leases, pins and saved lists."""
        shown = self.sh("ip -o link show type veth; iptables-save -t nat; ip6tables-save -t nat")
        files = [path.name for folder in ("var/lib/cni/networks/cluster", "var/lib/outgate/cni",
                                          "run/netns") for path in (self.root / folder).glob("*")
                 if not path.name.startswith(("lock", "last_reserved"))]
        return [*self.tasks, *files,
                *(line for line in shown.splitlines() if ": veth" in line or "cluster" in line)]
