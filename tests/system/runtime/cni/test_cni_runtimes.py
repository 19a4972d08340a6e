"""The CNI plugin under containerd and kubelet, as the only network of a node."""

import contextlib
import json
import os
from pathlib import Path

import pytest

import pages
from lab import log, net
from lab.client import kill_all, processes, wait_for
from runtimes import cell, cni, conformance, image, kubernetes, need

pytestmark = [pytest.mark.runtimes, pytest.mark.root, pytest.mark.timeout(600)]

KUBELET = pages.ROOT / "build/kubernetes/bin/kubelet"
IMAGE = "localhost/lab:1"
LOGS = "/var/log/outgate"
PATIENCE = 240

CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
containerd.snapshotter = "native"
cni.bin_dir = "/opt/cni/bin"
"""


class Node:
    """A cell with folders of its own, the plugin and a running containerd."""

    def __init__(self, lab, outgate):
        need("containerd", "ctr", "runc", "/usr/lib/cni/loopback")
        self.outgate, self.cell = outgate, cell.Cell(lab)
        self.before = conformance.prepare(lab)
        self.run("sh", "-ec", """
            for folder in /opt /etc/cni /etc/outgate /run/netns /run/containerd /var/lib /var/log
            do
                mkdir -p $folder && mount -t tmpfs node $folder
            done
            mkdir -p /opt/cni/bin && cp /usr/lib/cni/loopback /opt/cni/bin
            mount --bind /opt/cni/bin /usr/lib/cni""")
        self.install(f"{conformance.POLICY}.example.com\n")
        self.containerd = self.start("containerd", "--config", outgate.write("c.toml", CONTAINERD))
        wait_for(lambda: self.start("ctr", "version").wait().returncode == 0, "containerd")
        self.add_image(image.rootfs(lab.folder()), IMAGE)

    def start(self, *command):
        return self.outgate.spawn(*self.cell.enter(), *command)

    def run(self, *command):
        return self.start(*command).wait().ok()

    def path(self, path):
        return Path(f"/proc/{self.cell.holder.pid}/root{path}")

    def add_image(self, root, name):
        archive = image.archive(root, self.outgate.work / "image.tar", name, Cmd=["sleep", "3600"])
        self.run("ctr", "-n", "k8s.io", "image", "import", "--snapshotter", "native", archive)

    def install(self, ceiling, **keys):
        policies = cni.project(self.outgate.work / "policies", {
            "sandboxes/conformance": conformance.POLICY, "other/theirs": "*\n",
            "sandboxes/example": "example.com\n"})
        self.path("/etc/outgate/ceiling.policy").write_text(ceiling)
        self.run("sh", "-ec", f"mkdir -p /etc/cni/net.d; cp {net.OUTGATE} /opt/cni/bin")
        self.path("/etc/cni/net.d/00-outgate.conflist").write_text(json.dumps({
            "cniVersion": "1.0.0", "name": "outgate", "plugins": [{
                "type": "outgate", "capabilities": {cni.ANNOTATIONS: True},
                "policyFolder": str(policies), **keys}]}))

    def ctr_run(self, *command):
        resolver = self.outgate.write("resolv.conf", f"nameserver {net.GATEWAY4}\n")
        return self.start(
            "ctr", "-n", "k8s.io", "run", "--rm", "--cni", "--snapshotter", "native", "--cap-add",
            "CAP_NET_ADMIN", f"--mount=type=bind,src={resolver},dst=/etc/resolv.conf,options=bind",
            IMAGE, "job", *command)

    def start_kubelet(self):
        """kubelet writes the whole machine's sysctls, unless it is in a user namespace."""
        need(str(KUBELET))
        assert not os.access(self.path("/proc/sys/kernel/panic"), os.W_OK)
        self.pods = self.outgate.mkdir("pods")
        configuration = {**kubernetes.KUBELET, "staticPodPath": str(self.pods)}
        self.kubelet = self.start(
            "unshare", "-Urm", KUBELET, "--config",
            self.outgate.write("kubelet.json", json.dumps(configuration)))

    def add_pod(self, name, policy, **container):
        pod = {"apiVersion": "v1", "kind": "Pod",
               "metadata": {"name": name, "namespace": "sandboxes",
                            "annotations": {"outgate.policy": policy}},
               "spec": {"dnsPolicy": "None", "dnsConfig": {"nameservers": [net.GATEWAY4]},
                        "restartPolicy": "Never", "terminationGracePeriodSeconds": 1,
                        "containers": [{"name": name, "image": IMAGE, **container}]}}
        self.outgate.write(name, json.dumps(pod)).rename(self.pods / name)

    def output(self, name):
        return "".join(line.split(" ", 3)[3]
                       for path in self.path("/var/log/pods").glob(f"*_{name}-lab_*/*/*.log")
                       for line in path.read_text().splitlines(True) if line.endswith("\n"))

    def expect(self, condition):
        with contextlib.suppress(AssertionError):
            wait_for(lambda: condition() or self.kubelet.returncode is not None, seconds=PATIENCE)
        assert condition(), self.output("*") + self.kubelet.stderr[-4000:]

    def find(self, *names):
        """The processes in this node's own cgroups whose names begin so."""
        ours = {int(pid) for subtree in self.cell.subtrees
                for file in subtree.rglob("cgroup.procs") for pid in file.read_text().split()}
        return [pid for pid, (_, name) in processes().items()
                if pid in ours and name.startswith(names)]

    def kill(self, *names):
        kill_all(self.find(*names))

    def ended(self):
        return conformance.ended(self.path(LOGS))


@pytest.fixture
def node(lab, outgate):
    return Node(lab, outgate)


def test_containerd_conforms(lab, outgate, node):
    node.install(conformance.POLICY, defaultPolicy=str(outgate.write("own", conformance.POLICY)))
    output = node.ctr_run("/conformance").wait().ok()
    conformance.check(lab, output, node.ended(), {"id": "k8s.io-job"}, variables=False)
    conformance.nothing_left(lab, node.before)


def test_the_configuration_and_the_command_in_the_guide(node):
    blocks = pages.BLOCK.findall((pages.ROOT / "docs/cni.md").read_text())
    (conflist,) = (text for _, text in blocks if "build.policy" in text)
    (script,) = (text for _, text in blocks if "ctr run" in text)
    node.path("/etc/cni/net.d/00-outgate.conflist").write_text(conflist)
    node.path("/etc/outgate/build.policy").write_text("example.com\n")
    assert node.run("env", "CONTAINERD_NAMESPACE=k8s.io", "CONTAINERD_SNAPSHOTTER=native",
                    "sh", "-ec", script.replace("IMAGE", IMAGE)) == "hello from example.com\n"
    assert node.ended().one("connect")["rule"] == "/etc/outgate/build.policy:1"


def test_containerd_starts_no_container_if_outgate_cannot(lab, outgate, node):
    node.install("not a/rule\n")
    refused = node.ctr_run("echo", "started").wait()
    assert refused.returncode != 0 and "ceiling.policy:1" in refused.stderr
    assert "started" not in refused.stdout
    conformance.nothing_left(lab, node.before)


def test_nothing_is_left_when_containerd_is_killed(lab, node):
    client = node.ctr_run("sh", "-c", "echo started; exec sleep 3600").expect("started")
    assert len(conformance.outgate_processes()) == 4
    client.popen.kill()
    node.kill("containerd", "sleep")
    assert node.ended().one("end")["cause"] == "container_gone"
    conformance.nothing_left(lab, node.before)


def test_kubelet_conforms(lab, node):
    node.start_kubelet()
    node.add_pod("job", "conformance", command=["/conformance"],
                 securityContext={"capabilities": {"add": ["NET_ADMIN"]}})
    node.expect(lambda: "conformance end" in node.output("job"))
    conformance.check(lab, node.output("job"), node.ended(),
                      {"pod": "job-lab", "namespace": "sandboxes"}, variables=False)
    conformance.nothing_left(lab, node.before)


def test_kubelet_starts_no_container_if_outgate_cannot(lab, node):
    node.start_kubelet()
    node.add_pod("job", "theirs", command=["echo", "started"])
    node.expect(lambda: "sandboxes/theirs: No such file" in node.kubelet.stderr)
    assert node.run("ctr", "-n", "k8s.io", "task", "list", "-q") == ""
    assert (node.output("job"), log.read(node.path(LOGS))) == ("", [])


def test_a_pod_outlives_a_killed_kubelet_and_then_leaves_nothing(lab, node):
    node.start_kubelet()
    node.add_pod("job", "example", command=["sh", "-c", "echo started; exec sleep 3600"])
    node.expect(lambda: "started" in node.output("job"))
    node.kill("kubelet", "containerd")
    pid = node.find("sleep")[0]
    fetch = node.start("nsenter", "-t", pid, "--net", "curl", "-f", "http://example.com/")
    assert "hello from example.com" in fetch.wait().ok()
    node.kill("sleep")
    # containerd pins each pod's namespace with a mount.
    node.run("sh", "-c", "umount /run/netns/cni-*")
    assert node.ended().one("end")["cause"] == "container_gone"
    conformance.nothing_left(lab, node.before)
