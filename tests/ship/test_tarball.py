"""The tarballs of `make dist`, in guests that have little but a C library and bubblewrap."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from runtimes import guest, image

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / os.environ.get("LAB_BUILD", "build")

pytestmark = [pytest.mark.root, pytest.mark.timeout(3600)]

HOST = f"""
modprobe -a {" ".join(guest.FENCE_MODULES)}
mkdir -p /disk /run/nobody
mount -t ext4 /dev/vda /disk
mkdir -p /disk/root/work /disk/nobody/work
chown -R nobody /disk/nobody /run/nobody
tar -xzf /outgate.tar.gz -C /opt
echo "@system $(uname -mr) $($(find /lib* -name libc.so.6 | head -n 1) | head -n 1)"
echo "@first-call $(first_call)"
for user in root nobody; do su $user -c "/job $user" </dev/null 2>&1 | cat; done
"""
# Root can share no folder for writing before Linux 5.12.
JOB = """#!/bin/sh
export PATH=/bin:$(echo /opt/outgate-*/bin) HOME=/disk/$1 XDG_RUNTIME_DIR=/run/$1
cd $HOME/work
echo "@doctor-$1 $(outgate doctor --json)"
printf 'allow ok.test\\nallow b\\303\\274cher.test\\nallow www.ok.test methods=GET\\n' >../policy
outgate run --ro . --policy ../policy -- sh -c '
    echo "@proxy-$0 $(wget -qO- http://ok.test/)"
    echo "@direct-$0 $(wget -qO- -Y off http://ok.test/)"
    echo @inspected-$0 $(https GET www.ok.test; https DELETE www.ok.test)
    wget -qO- http://no.test/' $1
echo @denied-$1 $(outgate log show --json --verdict deny | grep -o "[a-z_]*not_listed")
echo "@report-$1 $(outgate log verify >/dev/null && outgate log report | grep -c no.test)"
outgate create --task made --allow ok.test >/dev/null
for name in outgate-worker outgate-dialler; do
    echo "@$name-$1 $(grep -lx "Name:.$name" /proc/*/status | xargs grep ^Seccomp: | cut -f 2)"
done
outgate stop made >/dev/null
"""


def tarball(machine, build=BUILD):
    (path,) = build.glob(f"dist/outgate-*-linux-{machine}.tar.gz")
    return path


def add_tree(source, root, *left_out):
    shutil.copytree(source, root, symlinks=True, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("share", "gconv", "locale", "*.a", *left_out))


def debian_11(root):
    add_tree(BUILD / "roots/bullseye-amd64", root, "busybox")


def enterprise_linux_9(root):
    """Its glibc, and Debian 11's bubblewrap, which is the same release as its first."""
    add_tree(BUILD / "roots/bullseye-amd64", root, "busybox", "lib", "lib64")
    add_tree(next(BUILD.glob("roots/el9/*/sysroot/lib64")), root / "lib64")
    for name in ("libcap", "libselinux", "libpcre2-8"):
        for library in BUILD.glob(f"roots/bullseye-amd64/**/{name}.so.?"):
            shutil.copy(library, root / "lib64")


def debian_12(root):
    add_tree(BUILD / "roots/bookworm-arm64", root)


def add_helpers(machine, root):
    def build(name, *more):
        subprocess.run([BUILD / f"dist/{machine}/sysroot/tools/cc", "-D_GNU_SOURCE", "-s",
                        "-o", root / "bin" / name, TOP / f"tests/ship/{name}.c", *more, "-ldl"],
                       check=True)

    (root / "list").write_text('FUNCTION("libc.so.6", false, dprintf)\n')
    build("first_call", "-iquote", TOP, f'-DDELAYED_LIST="{root}/list"', TOP / "base/delayed.c",
          TOP / "base/error.c")
    build("https", "-lssl", "-lcrypto", "-lpthread")


@pytest.mark.parametrize("machine, fill, release, system", [
    ("x86_64", debian_11, "bullseye", ("5.10.", "2.31")),
    ("x86_64", enterprise_linux_9, "bullseye", ("5.10.", "2.34")),
    ("aarch64", debian_12, "bookworm-arm64", ("6.1.", "2.36"))],
    ids=["glibc-2.31", "glibc-2.34", "aarch64"])
def test_its_main_job(lab, outgate, machine, fill, release, system):
    root = image.rootfs(outgate.work / "guest", ())
    fill(root)
    (root / "bin/bwrap").symlink_to("../usr/bin/bwrap")
    (root / "opt").mkdir()
    (root / "etc/pki/tls/certs").mkdir(parents=True)
    shutil.copy("/etc/lab/ca.pem", root / "etc/pki/tls/certs/ca-bundle.crt")
    shutil.copy(tarball(machine), root / "outgate.tar.gz")
    add_helpers(machine, root)
    outgate.write("guest/job", JOB, 0o755)
    subprocess.run(["mke2fs", "-q", "-t", "ext4", outgate.work / "disk", "16M"], check=True)
    console = guest.boot_as_host(outgate, root, HOST, "-drive", "file=disk,format=raw,if=virtio",
                                 release=release)
    said = guest.said(console)
    assert all(part in said["system"] for part in (machine, *system))
    assert said["first-call"].split() == ["12345678", "123456789"] * 2
    for user in ("root", "nobody"):
        assert json.loads(said[f"doctor-{user}"])["ok"]
        assert said[f"proxy-{user}"] == said[f"direct-{user}"] == "hello from ok.test"
        assert said[f"inspected-{user}"] == "HTTP/1.1 200 HTTP/1.1 403"
        assert set(said[f"denied-{user}"].split()) == {"request_not_listed", "not_listed"}
        assert int(said[f"report-{user}"]) > 0
        assert said[f"outgate-worker-{user}"] == said[f"outgate-dialler-{user}"] == "2"
    assert {(event["method"], event["host"]) for event in lab.seen("http")} == {
        ("GET", "ok.test"), ("GET", "www.ok.test")}


def test_the_checksums():
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=BUILD / "dist")
    assert all(tarball(machine).name.encode() in checked for machine in ("x86_64", "aarch64"))


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_another_folder_and_umask_give_the_same_bytes(lab, machine):
    """The lab has no mirror, so the second build gets a copy of the packages."""
    other, sysroot = lab.folder() / "elsewhere", f"dist/{machine}/sysroot"
    subprocess.run(["git", "clone", "-q", TOP, other], check=True, umask=0o077)
    shutil.copytree(BUILD / sysroot, other / "build" / sysroot, symlinks=True)
    (other / "build" / sysroot / "made").touch()
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", f"build/dist/{tarball(machine).name}"],
                   cwd=other, check=True, umask=0o077)
    assert tarball(machine, other / "build").read_bytes() == tarball(machine).read_bytes()
