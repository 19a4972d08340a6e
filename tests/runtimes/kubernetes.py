"""A Kubernetes cluster inside the lab.

The lab's host runs the control plane and CoreDNS, and routes between the nodes and the internet. A
node is a cell with a network namespace of its own, containerd and kubelet. kube-proxy would set the
whole machine's sysctls, so nftables rules stand in for it.
"""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from lab import log, net
from lab.client import wait_for
from lab.runner import Outgate

from . import cell, image

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build/cluster/bin"
CHART = ROOT / "packaging/helm"
CONTROL, API_SERVICE, DNS_SERVICE = "10.240.0.1", "10.96.0.1", "10.96.0.10"
WORKLOAD = "localhost/lab:1"
PATIENCE = 420

CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{WORKLOAD}"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/opt/cni/bin"
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "featureGates": {"KubeletInUserNamespace": True},
    "authentication": {"webhook": {"enabled": False}}, "authorization": {"mode": "AlwaysAllow"},
    "enableServer": False, "healthzPort": 0, "readOnlyPort": 0, "makeIPTablesUtilChains": False,
    "cgroupsPerQOS": False, "enforceNodeAllocatable": [], "failSwapOn": False,
    "evictionHard": {"memory.available": "0%"}, "imageGCHighThresholdPercent": 100,
    "localStorageCapacityIsolation": False, "fileCheckFrequency": "1s",
}
# The lab has no systemd. The loop that runs containerd starts it again.
SYSTEMCTL = """#!/bin/sh -e
[ "$*" = "restart containerd" ]
old=$(cat /run/containerd.pid)
echo restart >>/run/restarts
kill "$old"
while [ "$(cat /run/containerd.pid)" = "$old" ] || ! ctr version >/dev/null 2>&1; do sleep 0.2; done
"""
# containerd could not see a tmpfs that kubelet mounts in its user namespace. /var/lib is one.
MOUNT = """#!/bin/sh
case " $* " in *" tmpfs "*) exit 0 ;; esac
exec /usr/bin/mount "$@"
"""
COREFILE = f""".:53 {{
    bind {CONTROL}
    kubernetes cluster.local {{
        kubeconfig admin.json lab
    }}
    forward . {net.RESOLVER4}
}}
"""


def until(condition, what):
    return wait_for(condition, what, PATIENCE)


class Node:
    def __init__(self, cluster, number):
        self.cluster, self.name, self.address = cluster, f"node{number}", f"10.240.0.{10 + number}"
        self.cell, admin = cell.Cell(cluster.lab), cluster.admin
        self.holder = admin.spawn(*self.cell.enter(), "unshare", "--net", "--uts", "sh", "-ec", f"""
            hostname {self.name}
            for folder in /opt /etc/cni /etc/containerd /run /var/lib /var/log /usr/local/bin; do
                mkdir -p $folder && mount -t tmpfs -o mode=755 node $folder
            done
            mkdir -p /opt/cni/bin /etc/cni/net.d /opt/kubelet
            cd /usr/lib/cni && cp loopback ptp host-local /opt/cni/bin
            echo ready; exec cat""").expect("ready")
        pods = f"10.244.{number}.0/24"
        cluster.sh(f"""ip link add {self.name} type veth peer eth0 netns {self.holder.pid}
                       ip link set {self.name} master nodes up
                       ip route add {pods} via {self.address}""")
        self.sh(f"""ip link set lo up; ip link set eth0 up
                    ip address add {self.address}/24 dev eth0
                    ip route add default via {CONTROL}; echo 1 >/proc/sys/net/ipv4/ip_forward""")
        self.write("/etc/cni/net.d/10-lab.conflist", json.dumps({
            "cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": {
                "type": "host-local", "subnet": pods, "routes": [{"dst": "0.0.0.0/0"}]}}]}))
        self.write("/etc/containerd/config.toml", CONTAINERD)
        self.write("/usr/local/bin/systemctl", SYSTEMCTL, 0o755)
        self.write("/opt/kubelet/mount", MOUNT, 0o755)
        self.containerd = self.start(
            "sh", "-c", "while :; do containerd & echo $! >/run/containerd.pid; wait; done")
        until(lambda: self.start("ctr", "version").wait().returncode == 0, "containerd")

    def start_kubelet(self):
        """kubelet writes the whole machine's sysctls, unless it is in a user namespace."""
        assert not os.access(self.path("/proc/sys/kernel/panic"), os.W_OK)
        self.write("/opt/kubelet/config.json", json.dumps({
            **KUBELET, "enableServer": True, "clusterDNS": [DNS_SERVICE],
            "clusterDomain": "cluster.local", "authentication": {
                "webhook": {"enabled": False}, "anonymous": {"enabled": True}}}))
        self.kubelet = self.start(
            "env", "PATH=/opt/kubelet:/usr/sbin:/usr/bin", "unshare", "-Urm", PROGRAMS / "kubelet",
            "--config=/opt/kubelet/config.json", f"--node-ip={self.address}",
            f"--kubeconfig={self.cluster.kubeconfig(self.name)}")

    def start(self, *command):
        return self.cluster.admin.spawn(*self.cell.enter(), "nsenter", "-t", self.holder.pid,
                                        "--net", "--uts", *command)

    def sh(self, script):
        return self.start("sh", "-ec", script).wait().ok()

    def path(self, path):
        return Path(f"/proc/{self.holder.pid}/root{path}")

    def write(self, path, text, mode=0o644):
        self.path(path).write_text(text)
        self.path(path).chmod(mode)

    def load(self, archive):
        self.sh(f"ctr -n k8s.io image import {archive}")

    def files(self):
        """All that an installer might touch, with each file's digest."""
        return self.sh("""cd /; find opt/cni etc/cni etc/containerd run/outgate* var/lib/outgate \
            \\( -type f -exec sha256sum {} + -o -print \\) 2>/dev/null | sort""")

    def log(self, pod):
        for path in self.path("/var/log/outgate").glob("*/*.jsonl"):
            if f'"pod_uid":"{pod["metadata"]["uid"]}"' in path.read_text():
                return log.read(path)


class Cluster:
    """Needs root. It ends with the `lab` that it was given."""

    def __init__(self, lab, node_count=2):
        self.lab, self.admin, self.services = lab, Outgate(lab, "root"), {}
        self.work = self.admin.work
        self.admin.env.update(KUBECONFIG=str(self.work / "admin.json"),
                              PATH=f"{os.environ['PATH']}:{PROGRAMS}")
        self.sh(f"""
            ip link add nodes type bridge; ip address add {CONTROL}/24 dev nodes
            ip link set nodes up
            echo 1 >/proc/sys/net/ipv4/ip_forward
            nsenter --net={net.INTERNET} ip route add 10.240.0.0/12 via {net.HOST4}
            openssl genrsa -out accounts.key 2048""")
        names = [f"node{number + 1}" for number in range(node_count)]
        self.admin.write("tokens", "admin,admin,admin,system:masters\n" + "".join(
            f"{name},system:node:{name},{name},system:nodes\n" for name in names))
        self.admin.spawn("etcd", "--data-dir=etcd", "--logger=zap", "--log-level=error")
        self.kubeconfig("admin")
        self.start_api_server()
        client = ["--kubeconfig=admin.json", "--leader-elect=false", "--secure-port=0"]
        self.admin.spawn("kube-controller-manager", *client, "--root-ca-file=pki/apiserver.crt",
                         "--service-account-private-key-file=accounts.key",
                         "--node-monitor-grace-period=10m")
        self.admin.spawn("kube-scheduler", *client)
        self.admin.spawn("coredns", "-conf", self.admin.write("Corefile", COREFILE))
        self.nodes = [Node(self, number + 1) for number in range(node_count)]
        self.route_service(API_SERVICE, 443, [f"{CONTROL} . 6443"])
        self.route_service(DNS_SERVICE, 53, [f"{CONTROL} . 53"])
        workload = image.archive(image.rootfs(lab.folder(), ("curl",)), self.work / "lab.tar",
                                 WORKLOAD, Cmd=["sleep", "1000d"])
        for node in self.nodes:
            node.load(workload)
            node.start_kubelet()
        until(lambda: self.kubectl("get", "nodes").count(" Ready") == node_count, "the nodes")

    def kubeconfig(self, user):
        return self.admin.write(f"{user}.json", json.dumps({
            "current-context": "lab", "users": [{"name": user, "user": {"token": user}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "clusters": [{"name": "lab", "cluster": {
                "server": f"https://{CONTROL}:6443",
                "certificate-authority": str(self.work / "pki/apiserver.crt")}}]}), 0o600)

    def start_api_server(self):
        self.api_server = self.admin.spawn(
            "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=pki",
            f"--advertise-address={CONTROL}", "--service-cluster-ip-range=10.96.0.0/24",
            "--token-auth-file=tokens", "--authorization-mode=Node,RBAC", "--allow-privileged",
            "--service-account-issuer=https://lab", "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--kubelet-preferred-address-types=InternalIP",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
        until(lambda: self.api_server.returncode is not None or
              self.attempt("get", "--raw=/readyz").returncode == 0, "the API server")
        assert self.api_server.returncode is None, self.api_server.stderr[-4000:]

    @contextlib.contextmanager
    def api_server_down(self):
        self.api_server.popen.send_signal(signal.SIGKILL)
        self.api_server.wait()
        try:
            yield
        finally:
            self.start_api_server()

    def route_service(self, address, port, endpoints):
        """What kube-proxy would do. Each endpoint is "ADDRESS . PORT", and they take turns."""
        turns = ", ".join(f"{turn} : {endpoint}" for turn, endpoint in enumerate(endpoints))
        self.services[address] = (
            f"ip daddr {address} meta l4proto {{ tcp, udp }} th dport {port} "
            f"dnat ip addr . port to numgen inc mod {len(endpoints)} map {{ {turns} }}")
        rules = "\n".join(self.services.values())
        for node in self.nodes:
            node.start("nft", "-f", "-").wait(
                "table ip services\ndelete table ip services\ntable ip services {\n" + "".join(
                    f"chain {hook} {{ type nat hook {hook} priority -100\n{rules}\n}}\n"
                    for hook in ("prerouting", "output")) + "}\n").ok()

    def build_image(self, name, program=net.OUTGATE):
        """Builds the chart's image as `make image` does, and gives it to every node."""
        archive = self.work / "outgate.tar"
        subprocess.run([ROOT / "packaging/image/build", program, name, "0", archive], check=True)
        for node in self.nodes:
            node.load(archive)

    def sh(self, script):
        return self.admin.spawn("sh", "-ec", script).wait().ok()

    def attempt(self, *arguments, input=""):
        return self.admin.spawn("kubectl", *arguments).wait(input)

    def kubectl(self, *arguments, **keywords):
        return self.attempt(*arguments, **keywords).ok()

    def helm(self, *arguments):
        return self.admin.spawn("helm", *arguments, "--namespace=outgate",
                                f"--timeout={PATIENCE}s").wait()

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json"))

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", input="\n".join(map(json.dumps, objects)))

    def node_of(self, pod):
        return next(node for node in self.nodes if node.name == pod["spec"]["nodeName"])
