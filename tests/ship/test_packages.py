"""outgate as a user gets it: from each package, or built from a clone. `make check-ship`."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import net, runner

TOP = Path(__file__).resolve().parents[2]
DEBS = TOP / os.environ.get("LAB_BUILD", "build") / "deb"
DIST = DEBS.with_name("dist")
PATH = "/usr/local/bin:/usr/sbin:/usr/bin"

pytestmark = [pytest.mark.root, pytest.mark.timeout(3600)]


def run(*command, **keywords):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(autouse=True)
def own_usr(lab):
    """/usr takes writes, and the machine's sees none. The lab's /etc and /var/lib are its own."""
    upper, work = lab.folder(), lab.folder()
    upper.chmod(0o755)
    run("mount", "-t", "overlay", "-o", f"lowerdir=/usr,upperdir={upper},workdir={work}", "usr",
        "/usr")
    lab.undo.callback(run, "umount", "--lazy", "/usr")


def does_its_job(lab, program, user):
    outgate = runner.Outgate(lab, user)

    def typed(line):
        return outgate.spawn("sh", "-c", line, env={"PATH": PATH}).wait()

    lab.dns("github.com", net.OK4)
    lab.forget()
    assert typed("command -v outgate").ok() == f"{program}\n"
    typed("outgate doctor").ok()
    fetch = "outgate run --log task.jsonl --allow ok.test --use github -- curl -fsS"
    assert "hello from ok.test" in typed(f"{fetch} https://ok.test/").ok()
    assert "hello from github.com" in typed(f"{fetch} https://github.com/").ok()
    assert typed(f"{fetch} https://no.test/").returncode != 0
    assert {event["host"] for event in lab.seen("http")} == {"ok.test", "github.com"}
    denied = json.loads(typed("outgate log show --json --verdict deny task.jsonl").ok())
    assert (denied["host"], denied["reason"]) == ("no.test", "not_listed")
    assert "python" in typed("outgate policy presets").ok()
    page = typed("outgate log report task.jsonl").ok()
    assert page.lower().startswith("<!doctype html>") and "no.test" in page
    typed("outgate log verify task.jsonl").ok()
    typed("outgate run -- true && outgate log summary").ok()
    assert "outgate doctor" in typed("man outgate").ok()


def test_lintian_finds_nothing():
    (changes,) = DEBS.glob("*.changes")
    report = run("lintian", "--allow-root", "--fail-on", "error,warning", changes,
                 env={**os.environ, "DPKG_ADMINDIR": str(DEBS)})
    assert report.stdout == ""


def test_from_the_package(lab):
    (package,) = DEBS.glob("outgate_*.deb")
    database = lab.folder()
    shutil.copy(DEBS / "status", database)
    dpkg = ("dpkg", f"--admindir={database}", "--no-triggers", "--path-include=*")
    run(*dpkg, "--install", package)
    for user in ("root", "nobody"):
        does_its_job(lab, "/usr/bin/outgate", user)
    run(*dpkg, "--purge", "outgate")
    assert not shutil.which("outgate", path=PATH)


def test_from_the_tarball(lab):
    (package,) = DIST.glob("outgate-*-linux-x86_64.tar.gz")
    run("tar", "-xf", package, "-C", "/usr/local", "--strip-components=1")
    for user in ("root", "nobody"):
        does_its_job(lab, "/usr/local/bin/outgate", user)


def use_rpm(lab, package):
    """This machine has bubblewrap and the libraries, but not as RPMs."""
    rpm = ("rpm", "--dbpath", lab.folder(), "--nodeps")
    run(*rpm, "--install", package)
    for user in ("root", "nobody"):
        does_its_job(lab, "/usr/bin/outgate", user)
    assert Path("/usr/libexec/cni/outgate").samefile("/usr/bin/outgate")
    run(*rpm, "--erase", "outgate")
    assert not shutil.which("outgate", path=PATH)


def test_from_the_rpm(lab):
    (package,) = DIST.glob("outgate-*.x86_64.rpm")
    needs = re.sub(r"[( ].*", "", run("rpm", "--query", "--requires", package).stdout)
    assert set(needs.split()) == {
        "bubblewrap", "ca-certificates", "rpmlib", "rtld", "libc.so.6", "libdl.so.2",
        "libpthread.so.0", "librt.so.1"}
    use_rpm(lab, package)


def test_from_an_rpm_that_is_built_from_source(lab):
    top, version = lab.folder(), run("outgate", "--version").stdout.split()[1]
    (top / "SOURCES").mkdir()
    run("git", "-C", TOP, "archive", f"--prefix=outgate-{version}/",
        f"--output={top}/SOURCES/outgate-{version}.tar.gz", "HEAD")
    run("rpmbuild", "-bb", "--nodeps", "--define", f"_topdir {top}",
        "--define", f"outgate_version {version}", TOP / "packaging/outgate.spec")
    use_rpm(lab, *top.glob(f"RPMS/*/outgate-{version}-*.rpm"))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_from_a_clone_that_builds_without_a_warning(lab, compiler):
    clone = lab.folder() / "outgate"
    run("git", "clone", f"file://{TOP}", clone)
    build = run("make", "-C", clone, f"-j{os.cpu_count()}", f"CC={compiler}", "install")
    assert build.stderr == ""
    shutil.rmtree(clone)
    for user in ("root", "nobody"):
        does_its_job(lab, "/usr/local/bin/outgate", user)
