"""The servers of the whole jobs: nginx next door or 20 ms away, with files, git and npm."""

import base64
import contextlib
import hashlib
import io
import json
import os
import random
import shutil
import tarfile
from pathlib import Path

from lab import client

from .contenders import nginx_origin
from .rig import (DOMAIN, FAR, FAR_NAME, FAR_ROUTER, ORIGIN, ORIGINS, WORK, call, inside, running,
                  serving, set_tcp)

NEAR_NAME = f"near.{DOMAIN}"
PORT = 9443
ROUND_TRIP = 0.02
ROOT = Path("/run/site")
SIZES = {"page": 30_000, "reply": 1024, "blob": 512 << 20}
PACKAGES = 40
LINKS = {NEAR_NAME: ORIGINS, FAR_NAME: "/run/netns/far"}


def source_files(seed, count):
    """Text that compresses about as well as code does."""
    chance = random.Random(seed)
    words = [f"{chance.getrandbits(32):x}" for _ in range(500)]
    return {f"src/{number // 20}/{number}.js": " ".join(chance.choices(words, k=500)).encode()
            for number in range(count)}


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def make_file(name):
    with open(ROOT / name, "wb") as file:
        for offset in range(0, SIZES[name], 1 << 20):
            file.write(random.randbytes(min(1 << 20, SIZES[name] - offset)))


def make_repository(name):
    write_files(ROOT / name, source_files(name, 500))
    call("sh", "-ec", "git init; git add .; git commit -m files; git gc", cwd=ROOT / name)


def make_registry(name):
    """Each package needs three more. `name` holds what an install of p0 must give."""
    for number in range(PACKAGES):
        package = f"p{number}"
        manifest = {"name": package, "version": "1.0.0", "dependencies": {
            f"p{other}": "^1.0.0" for other in range(PACKAGES)[3 * number + 1:3 * number + 4]}}
        files = {"package.json": json.dumps(manifest).encode(), **source_files(package, 10)}
        write_files(ROOT / name / package, files)
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
            tar.add(ROOT / name / package, "package")
        digest = base64.b64encode(hashlib.sha512(archive.getvalue()).digest()).decode()
        manifest["dist"] = {"tarball": f"https://{FAR_NAME}:{PORT}/registry/{package}.tgz",
                            "integrity": f"sha512-{digest}"}
        write_files(ROOT / "registry", {f"{package}.tgz": archive.getvalue(), package: json.dumps(
            {"name": package, "dist-tags": {"latest": "1.0.0"},
             "versions": {"1.0.0": manifest}}).encode()})


MAKERS = {**dict.fromkeys(SIZES, make_file), "project": make_repository, "packages": make_registry}


@contextlib.contextmanager
def delayed_link(rig):
    with running([rig.program, "delay", f"--seconds={ROUND_TRIP}", "far", "near"],
                 WORK / "delay.out"):
        client.wait_for(lambda: os.path.exists("/sys/class/net/near"), "the delayed link")
        call("ip", "-batch", "-", input="netns add far\nlink set near netns far\n"
             f"address add {FAR_ROUTER}/30 dev far\nlink set far txqueuelen 20000 up\n")
        call("ip", "-netns", "far", "-batch", "-", input=f"address add {FAR}/30 dev near\n"
             f"link set near txqueuelen 20000 up\nroute add default via {FAR_ROUTER}\n")
        set_tcp(LINKS[FAR_NAME])
        yield
    call("ip", "netns", "delete", "far")


@contextlib.contextmanager
def site(rig, name, content):
    """Serves one of MAKERS as the name, which the lab's host then resolves."""
    folder, resolv_conf = rig.folder(), Path("/etc/resolv.conf")
    (folder / "pem").write_text(client.ask("certificate", name=name))
    nginx = nginx_origin(folder, PORT, "@/pem", f"""
        root {ROOT};
        location /project/ {{
            include /etc/nginx/fastcgi_params;
            fastcgi_param SCRIPT_FILENAME /usr/lib/git-core/git-http-backend;
            fastcgi_param GIT_PROJECT_ROOT {ROOT};
            fastcgi_param GIT_HTTP_EXPORT_ALL 1;
            fastcgi_param PATH_INFO $uri;
            fastcgi_pass unix:@/git;
        }}""")
    with contextlib.ExitStack() as undo:
        ROOT.mkdir()
        undo.callback(shutil.rmtree, ROOT)
        MAKERS[content](content)
        undo.callback(resolv_conf.write_text, resolv_conf.read_text())
        resolv_conf.write_text(f"nameserver {ORIGIN}\n")
        if name == FAR_NAME:
            undo.enter_context(delayed_link(rig))
        undo.enter_context(running(["fcgiwrap", "-s", f"unix:{folder}/git"], folder / "output"))
        client.wait_for((folder / "git").exists, "fcgiwrap to listen")
        undo.enter_context(serving([*inside(LINKS[name]), *nginx], folder / "output", PORT))
        yield
