"""`outgate doctor`. tests/ship/test_kernel.py runs it on a kernel that lacks modules."""

import json
import os
import shutil
from pathlib import Path

import pytest

from lab import net

NAMES = ["kernel", "apparmor", "selinux", "seccomp", "namespaces", "veth", "nftables", "nflog",
         "bubblewrap", "cgroups", "resolver", "ceiling", "log_folder", "task_folder", "fence",
         "run"]


def findings(process):
    """All that is not ok, but for cgroups, which depend on the machine."""
    report = json.loads(process.stdout)
    failed = any(check["status"] == "failed" for check in report["checks"])
    assert (report["ok"], process.returncode, process.stderr) == (not failed, int(failed), "")
    assert [check["name"] for check in report["checks"]] == NAMES
    for check in report["checks"]:
        assert check["detail"]
        assert bool(check.get("cure")) == (check["status"] in ("warning", "failed"))
    assert report["checks"][NAMES.index("cgroups")]["status"] in ("ok", "warning")
    return {check["name"]: check for check in report["checks"]
            if check["status"] != "ok" and check["name"] != "cgroups"}


def statuses(found):
    return {name: check["status"] for name, check in found.items()}


def examine(outgate, **env):
    return findings(outgate("doctor", "--json", env=env))


@pytest.mark.each_user
def test_a_sound_machine_passes_and_nothing_leaves(lab, outgate):
    before = lab.host_state()
    assert examine(outgate) == {}
    assert lab.seen() == []
    assert lab.host_state() == before
    assert os.listdir(outgate.home) == os.listdir(outgate.work) == []


def test_the_text_names_each_check_and_cure(outgate):
    lines = outgate("doctor", env={"XDG_RUNTIME_DIR": None}).ok().splitlines()
    assert [line.split()[1] for line in lines[:-2] if line[0] != " "] == NAMES
    (at,) = (at for at, line in enumerate(lines) if line.startswith("warning  task_folder"))
    assert lines[at + 1].split()[0] == "cure:"
    assert f"ok       resolver     look-ups will go to {net.RESOLVER4}" in lines
    assert lines[-1].endswith("works here.")


def test_without_bubblewrap_the_fence_is_still_proved(outgate):
    found = examine(outgate, PATH="/nowhere")
    assert statuses(found) == {"bubblewrap": "failed", "run": "skipped"}
    assert found["bubblewrap"]["cure"] == "run `apt install bubblewrap` as root"


def test_a_broken_bubblewrap(outgate):
    old = outgate.mkdir("bin") / "bwrap"
    old.symlink_to("/usr/bin/false")
    found = examine(outgate, PATH=f"{old.parent}:/usr/bin")
    assert statuses(found) == {"run": "failed"}
    assert "bubblewrap" in found["run"]["detail"]


@pytest.mark.parametrize("release, cure", [
    ('ID="rocky"\nID_LIKE="rhel centos fedora"\n', "run `dnf install bubblewrap` as root"),
    ("ID='amzn'\r\nID_LIKE='fedora'\r\n", "run `dnf install bubblewrap` as root"),
    ('VARIANT_ID=debian\nID="other"\n', "install the package bubblewrap")])
def test_an_old_bubblewrap_on_each_distribution(lab, outgate, release, cure):
    lab.etc("os-release", release)
    old = outgate.write("bin/bwrap", "#!/bin/sh\necho bubblewrap 0.3.3\n", 0o755)
    found = examine(outgate, PATH=f"{old.parent}:/usr/bin")
    assert statuses(found) == {"bubblewrap": "failed", "run": "skipped"}
    assert "0.3.3" in found["bubblewrap"]["detail"] and found["bubblewrap"]["cure"] == cure


def examine_over(outgate, files, program=net.OUTGATE):
    """With these in place of the kernel's files. tests/ship has the real security modules."""
    script = ""
    for folder in ("/proc/sys/kernel", "/sys/fs"):
        stand_in = outgate.mkdir(folder.split("/")[-1])
        script += f"mount -n --bind {stand_in} {folder}; "
    for path, text in {"kernel/seccomp/actions_avail": "trap user_notif\n", **files}.items():
        outgate.write(stand_in.parent / path, text)
    # Not as nobody, which is who owns root's files in there.
    return findings(outgate.spawn(
        "unshare", "--map-user=1000", "--map-group=1000", "--keep-caps", "--mount", "sh", "-ec",
        f"{script}exec setpriv --ambient-caps=-all --inh-caps=-all {program} doctor --json"
    ).wait())


def test_a_kernel_without_seccomp_under_a_confining_selinux(outgate):
    found = examine_over(outgate, {"kernel/seccomp/actions_avail": "trap\n",
                                   "fs/selinux/enforce": "1"})
    assert statuses(found) == {"selinux": "warning", "seccomp": "failed", "fence": "skipped",
                               "run": "skipped"}
    assert "ausearch" in found["selinux"]["cure"]


@pytest.mark.parametrize("fault", [None, "no profile", "writable", "owned"])
def test_ubuntus_restriction_without_the_profile(lab, outgate, fault):
    """No command is given that would fail, or give the right to whatever the user puts there."""
    if os.getuid():
        pytest.skip("it needs a lab that root started")
    top = Path("/run/installed")
    program, profile = top / "prefix/bin/outgate", top / "prefix/share/outgate/apparmor/outgate"
    lab.undo.callback(shutil.rmtree, top)
    for path in (program, profile):
        path.parent.mkdir(parents=True)
    shutil.copy(net.OUTGATE, program)
    if fault != "no profile":
        profile.touch()
    program.chmod(0o555)
    top.chmod(0o777 if fault == "writable" else 0o755)
    if fault == "owned":
        outgate.own(program)
    found = examine_over(outgate, {"kernel/apparmor_restrict_unprivileged_userns": "1\n"}, program)
    assert (found["apparmor"]["status"], found["namespaces"]["status"]) == ("failed", "skipped")
    assert ("/usr/local" if fault else f"profile outgate {program}|") in found["apparmor"]["cure"]


@pytest.mark.parametrize("kind", ["user", "net"])
def test_namespaces_that_are_turned_off(outgate, kind):
    """The limit is that of a user namespace of the test's own."""
    found = findings(outgate.spawn(
        "unshare", "--map-current-user", "--keep-caps", "sh", "-c",
        f"echo 0 >/proc/sys/user/max_{kind}_namespaces && exec setpriv --ambient-caps=-all "
        f"--inh-caps=-all {net.OUTGATE} doctor --json").wait())
    assert statuses(found) == {"namespaces": "failed", **dict.fromkeys(
        ["veth", "nftables", "nflog", "fence", "run"], "skipped")}
    assert f"user.max_{kind}_namespaces" in found["namespaces"]["cure"]


def test_a_resolver_without_servers_only_warns(lab, outgate):
    lab.etc("resolv.conf", "# nameserver 192.0.2.1\n")
    assert statuses(examine(outgate)) == {"resolver": "warning"}


def test_an_unreadable_resolver_file(lab, outgate):
    lab.etc("resolv.conf", "nameserver 192.0.2.1\n").chmod(0)
    found = examine(outgate)
    assert found["resolver"]["status"] == "failed"
    assert "/etc/resolv.conf" in found["resolver"]["detail"]


@pytest.mark.parametrize("text, expected", [
    ("example.com\n", {}),
    ("allow\n", {"ceiling": "failed", "run": "skipped"})])
def test_the_machines_ceiling(lab, outgate, text, expected):
    lab.etc("outgate", link=outgate.write("etc/ceiling.policy", text).parent)
    assert statuses(examine(outgate)) == expected


def test_folders_that_cannot_be_written(outgate):
    closed = outgate.mkdir("closed\033[2J")
    closed.chmod(0o500)
    found = examine(outgate, XDG_STATE_HOME=closed / "state", XDG_RUNTIME_DIR=closed)
    assert statuses(found) == {"log_folder": "failed", "task_folder": "failed",
                               "fence": "skipped", "run": "skipped"}
    assert "--log" in found["log_folder"]["cure"]
    text = outgate("doctor", env={"XDG_STATE_HOME": closed}).stdout
    assert "closed\\x1b[2J" in text and "\033" not in text
