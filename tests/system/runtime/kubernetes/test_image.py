"""The chart's image, and the installer in it."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
import yaml

from lab import net
from pages import ROOT
from runtimes import cni, need

CRI = 'plugins."io.containerd.grpc.v1.cri"'
CRI_3 = "plugins.'io.containerd.cri.v1.runtime'"
RUNC = """[{0}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[{0}.containerd.runtimes.runc.options]
SystemdCgroup = true
""".format
# Debian has no containerd 2. This dumps a file of version 3 in its manner.
MODEL = """#!/usr/bin/python3
import sys, tomllib
def dump(table, path):
    for key, value in table.items():
        if not isinstance(value, dict):
            print("  " * len(path) + key, "=", repr(value).replace("True", "true"))
    for key, value in table.items():
        if isinstance(value, dict):
            below = [*path, repr(key) if "." in key else key]
            print("\\n" + "  " * len(path) + "[" + ".".join(below) + "]")
            dump(value, below)
dump(tomllib.load(open(sys.argv[2], "rb")), [])
"""
VERSION_3 = f"""version = 3
[{CRI_3}.cni]
bin_dir = ''
bin_dirs = ['/tmp/plugins', '/other']
conf_dir = '/etc/net.d'
[{CRI_3}.containerd]
default_runtime_name = 'runc'
{RUNC(CRI_3)}"""


@pytest.fixture(scope="module")
def image():
    """Its root."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([ROOT / "packaging/image/build", net.OUTGATE, "a/b:1", "0", folder / "tar"],
                       check=True)
        with tarfile.open(folder / "tar") as archive:
            archive.extractall(folder)

        def blob(descriptor):
            path = folder / "blobs" / descriptor["digest"].replace(":", "/")
            assert hashlib.sha256(path.read_bytes()).hexdigest() == path.name
            assert path.stat().st_size == descriptor["size"]
            return path
        (manifest,) = json.loads((folder / "index.json").read_text())["manifests"]
        (layer,) = json.loads(blob(manifest).read_text())["layers"]
        with tarfile.open(blob(layer)) as archive:
            archive.extractall(folder / "root")
        yield folder / "root"


class Node:
    """The lab's host, whose /etc and /tmp are its own, with the image's programs."""

    def __init__(self, outgate, image, containerd, files):
        self.outgate, self.etc = outgate, outgate.mkdir("etc")
        for name, text in files.items():
            outgate.write(f"../etc/{name}", text, 0o600)
        self.env = {"NODE": "", "PATH": image / "bin", "CONFIG": self.etc / "config.toml",
                    "LIBRARIES": image / "usr/share/outgate/libraries", "CONTAINERD": containerd,
                    "RESTART": f"echo >>{outgate.work}/restarts"}
        self.script = image / "bin/outgate-node"
        for folder in ("/etc/cni/outgate.d", "/tmp/plugins"):
            outgate.lab.undo.callback(shutil.rmtree, folder, ignore_errors=True)

    def __call__(self, command, **env):
        return self.outgate.spawn(self.script.parent / "sh", self.script, command,
                                  env={**self.env, **env}).wait()

    def files(self):
        return {path: (path.read_bytes(), path.stat().st_mode)
                for path in self.etc.rglob("*") if path.is_file()}

    def round_trip(self, **env):
        """Returns the handler's settings, as containerd sees them."""
        before = self.files()
        self("install", **env).ok()
        installed = self.files()
        dump = self.outgate.spawn(self.env["CONTAINERD"], "--config", self.env["CONFIG"], "config",
                                  "dump").wait().ok()
        self("install", **env).ok()
        assert self.files() == installed and (self.outgate.work / "restarts").read_text() == "\n"
        self.conflist = json.loads(Path("/etc/cni/outgate.d/00-outgate.conflist").read_text())
        assert os.access("/tmp/plugins/outgate", os.X_OK)
        self("uninstall", **env).ok()
        assert self.files() == before and os.listdir("/tmp/plugins") == []
        assert not os.path.exists("/etc/cni/outgate.d")
        return "".join(re.findall(r"runtimes\.outgate[].][^[]*", dump.replace("[]", "")))


@pytest.mark.root
def test_a_configuration_of_version_3(outgate, image):
    node = Node(outgate, image, outgate.write("model", MODEL, 0o755), {"config.toml": VERSION_3})
    handler = node.round_trip(PLUGIN_KEYS='"audit":true')
    assert "SystemdCgroup = true" in handler and "'/etc/cni/outgate.d'" in handler
    assert {"delegate": "/etc/net.d", "audit": True}.items() <= node.conflist["plugins"][0].items()


@pytest.mark.root
def test_a_failed_restart_restores_the_configuration(outgate, image):
    node = Node(outgate, image, outgate.write("model", MODEL, 0o755), {"config.toml": VERSION_3})
    before, failed = node.files(), node("install", RESTART="false")
    assert failed.returncode == 1 and "taken out again" in failed.stderr and node.files() == before


@pytest.mark.root
@pytest.mark.runtimes
@pytest.mark.parametrize("files", [
    {},
    {"config.toml": 'disabled_plugins = []\n[plugins.cri]\nsandbox_image = "old"'},
    {"config.toml": "version = 2"},
    {"config.toml": f"version = 2\n{RUNC(CRI)}".replace("\n", "\r\n")},
    {"config.toml": 'version = 2\nimports = ["ETC/conf.d/*.toml"]\n',
     "conf.d/a.toml": "version = 2\n[debug]\nlevel = 'warn'\n",
     "conf.d/b.toml": f"version = 2\n{RUNC(CRI)}"},
    {"config.toml": f"version = 2\nimports = ['own.toml']\n[{CRI}]\nsandbox_image = 'unused'\n",
     "own.toml": f"version = 2\n{RUNC(CRI)}"},
], ids=["none", "version-1", "defaults", "crlf", "imports", "overridden"])
def test_containerds_own_configurations(outgate, image, files):
    need("containerd")
    node = Node(outgate, image, "containerd", {
        name: text.replace("ETC", f"{outgate.base}/etc") for name, text in files.items()})
    handler = node.round_trip(CNI_BIN="/tmp/plugins")
    assert 'cni_conf_dir = "/etc/cni/outgate.d"' in handler
    assert ("SystemdCgroup = true" in handler) == ("Systemd" in str(files))


@pytest.mark.root
def test_the_plugin_works_on_a_node_without_libraries(outgate, image):
    installed = outgate.mkdir("root")
    Node(outgate, image, "", {})("install", CONFIG="", CNI_BIN="/tmp/plugins").ok()
    shutil.copytree("/tmp/plugins", installed / "tmp/plugins")
    outgate.write("../root/etc/resolv.conf", Path("/etc/resolv.conf").read_text())
    outgate.write("../root/policy", "example.com\n")
    plugin = cni.Plugin(outgate, outgate.write("on-node", f"""#!/bin/sh
        exec unshare --mount sh -ec 'for name in proc dev {net.REPORTS[1:]}; do
                mkdir -p "$0/$name"; mount --rbind "/$name" "$0/$name"
            done
            exec chroot "$0" /tmp/plugins/outgate' {installed}""", 0o755))
    container = cni.Container(outgate)
    plugin("ADD", container, defaultPolicy="/policy")
    assert container.reaches("example.com") and not container.reaches("www.example.com")
    plugin("DEL", container)


def test_the_chart_agrees_with_the_program(outgate):
    chart = ROOT / "packaging/helm"
    version = yaml.safe_load((chart / "Chart.yaml").read_text())["version"]
    assert outgate("--version").ok() == f"outgate {version}\n"
    given = outgate.sh("env", "--allow", "ok.test inspect").ok()
    bundle = re.search(r"^SSL_CERT_FILE=(.*)", given, re.M)[1]
    listed = (chart / "templates/_helpers.tpl").read_text().split('"outgate.variables"')[1]
    assert set(re.findall(r'"([A-Z0-9_]+)"', listed)) == set(
        re.findall(rf"^(\w+)={re.escape(bundle)}$", given, re.M))
