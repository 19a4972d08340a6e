"""Root file systems and images, made from this machine's busybox. No registry is needed."""

import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from . import conformance

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def add_program(root, name, folder=None):
    """Copies a program of this machine to /bin, and the libraries that it needs."""
    path = shutil.which(name, path=folder)
    late = subprocess.check_output([path, "--libraries"], text=True) if name == "outgate" else ""
    libraries = subprocess.run(["ldd", path], capture_output=True, text=True,
                               env=os.environ | {"LD_PRELOAD": late.strip()}).stdout
    (root / "bin" / name).unlink(missing_ok=True)
    shutil.copy(path, root / "bin" / name)
    for library in re.findall(r"(/\S+) \(0x", libraries):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def rootfs(root, programs=("nft",)):
    """Fills a folder with busybox, the programs and /conformance, and returns it."""
    root = Path(root)
    for folder in ("bin", "dev", "etc", "proc", "run", "sys", "tmp"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    add_program(root, "busybox")
    for applet in subprocess.check_output(["busybox", "--list"], text=True).split():
        if applet != "busybox":
            (root / "bin" / applet).symlink_to("busybox")
    for program in programs:
        add_program(root, program)
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")
    shutil.copy(conformance.SCRIPT, root / "conformance")
    return root


def tarball(root, path):
    """For `docker import` and `podman import`."""
    with tarfile.open(path, "w") as archive:
        archive.add(root, ".")
    return Path(path)


def archive(root, path, name, **config):
    """For `docker load`, `podman load` and `ctr image import`. Keywords such as Cmd, Env and
    Volumes go into the image's configuration."""
    layer = tarball(root, path).read_bytes()
    files = {
        "layer.tar": layer,
        "config.json": json.dumps({
            "architecture": ARCHITECTURES[platform.machine()], "os": "linux",
            "config": {"Env": ["PATH=/bin"], "Cmd": ["/conformance"], **config},
            "history": [{"created": "2000-01-01T00:00:00Z"}],
            "rootfs": {"type": "layers",
                       "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}}).encode(),
        "manifest.json": json.dumps(
            [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]).encode()}
    with tarfile.open(path, "w") as output:
        for member, content in files.items():
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            output.addfile(entry, io.BytesIO(content))
    return Path(path)


def initramfs(root, path):
    """For a guest's kernel. The caller has put an /init in the folder."""
    with open(path, "wb") as output:
        subprocess.run("find . | busybox cpio -o -H newc", shell=True, cwd=root, stdout=output,
                       stderr=subprocess.DEVNULL, check=True)
    return Path(path)
