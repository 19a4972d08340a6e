"""examples/kubernetes/install-node, with the ConfigMaps of the manifest beside it."""

import json
import os
import re
from pathlib import Path

import pytest

from lab import net
from lab.client import wait_for
from runtimes import cni

SCRIPT = cni.EXAMPLES / "install-node"
SETTINGS = cni.manifest("ConfigMap", "outgate-node")["data"]
POLICIES = cni.manifest("ConfigMap", "outgate-policies")["data"]


class Node:
    def __init__(self, outgate):
        self.outgate, self.root = outgate, outgate.mkdir("node")
        self.settings = cni.project(outgate.work / "settings", SETTINGS)
        self.policies = cni.project(outgate.work / "policies", POLICIES)
        self.etc = self.root / "etc/outgate/kubernetes"
        self.conflist = self.root / "etc/cni/net.d/00-outgate.conflist"

    def install(self, *arguments, **env):
        return self.outgate.spawn("sh", "-c", SCRIPT.read_text(), "install-node", *arguments, env={
            "SETTINGS": self.settings, "POLICIES": self.policies, "NODE": self.root, **env})


@pytest.fixture
def node(outgate):
    return Node(outgate)


def test_the_manifest_mounts_what_the_script_uses():
    pod = cni.manifest("DaemonSet", "outgate-installer")["spec"]["template"]["spec"]
    default = dict(re.findall(r"\$\{(\w+):?=([^}]+)\}", SCRIPT.read_text()))
    volumes = {volume.pop("name"): volume for volume in pod["volumes"]}
    mounts = {mount["mountPath"]: volumes[mount["name"]]
              for mount in pod["containers"][0]["volumeMounts"]}
    for name in ("CNI_BIN", "CNI_CONF", "OUTGATE_ETC"):
        assert mounts[default["NODE"] + default[name]]["hostPath"]["path"] == default[name]
    assert mounts[default["SETTINGS"]] == {"configMap": {"name": "outgate-node"}}
    assert mounts[default["POLICIES"]]["projected"]["sources"] == [
        {"configMap": {"name": "outgate-policies"}}]


@pytest.mark.root
def test_the_plugin_works_on_a_node_without_libraries_or_shell(outgate, node):
    for _ in range(2):
        node.install().wait().ok()
    assert len(list(node.root.glob("opt/cni/bin/outgate.d/*"))) == 1
    assert sorted(os.listdir(node.root)) == ["etc", "opt"]
    (node.root / "etc/resolv.conf").write_text(Path("/etc/resolv.conf").read_text())
    plugin = cni.Plugin(outgate, outgate.write("on-node", f"""#!/bin/sh
        exec unshare --mount sh -ec 'for name in proc dev {net.REPORTS[1:]}; do
                mkdir -p "$0/$name"; mount --rbind "/$name" "$0/$name"
            done
            exec chroot "$0" /opt/cni/bin/outgate' {node.root}""", 0o755))
    conflist = json.loads(node.conflist.read_text())
    plugin.config = {**conflist.pop("plugins")[0], **conflist}
    container = cni.Container(outgate)
    plugin("ADD", container, **cni.pod("fetch.policy", "sandboxes"))
    assert container.reaches("example.com") and not container.reaches("www.example.com")
    plugin("DEL", container)
    assert len(list(node.root.glob("var/log/outgate/*/*.jsonl"))) == 1


def test_it_follows_the_configmaps(node):
    watcher = node.install("--watch", INTERVAL=0.05)
    wait_for(lambda: "installed the settings" in watcher.stderr)
    assert (node.etc / "policies/sandboxes/fetch.policy").read_text() == "example.com\n"
    cni.project(node.policies, {"b.faulty": "ok.test/path\n", "nameless": "*\n", "b...": "*\n"})
    wait_for(lambda: "will not start" in watcher.stderr and "left out nameless" in watcher.stderr)
    cni.project(node.policies, {})
    wait_for(lambda: not list(node.root.glob("etc/outgate/*/policies/*")))
    watcher.popen.terminate()
    watcher.wait().ok()
    assert "b/faulty:1" in watcher.stderr and "left out b..." in watcher.stderr
    assert sorted(os.listdir(node.etc)) == sorted([*SETTINGS, "policies"])
    assert len(os.listdir(node.etc.parent)) == 2


def test_it_fails_if_another_network_comes_first(outgate, node):
    outgate.write("../node/etc/cni/net.d/00-bridge.conf", "{}")
    install = node.install().wait()
    assert install.returncode == 1 and "00-bridge.conf comes before" in install.stderr
