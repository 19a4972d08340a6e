"""What a workload of `outgate run` can see and change of the host's files."""

import os
import socket
from pathlib import Path

import pytest

from lab import log, net

pytestmark = pytest.mark.each_user


def succeeding(outgate, commands, *options, **keywords):
    """Those of the shell commands that succeed, each tried in turn in one sandbox."""
    script = "".join(f"if ({command}) >&2; then echo {number}; fi\n"
                     for number, command in enumerate(commands))
    return [commands[int(number)]
            for number in outgate.sh(script, *options, **keywords).ok().split()]


def host(outgate, script):
    return outgate.spawn("sh", "-ec", script).wait().ok()


def test_only_the_system_and_the_working_folder_show(outgate):
    (outgate.home / "private").write_text("mine")
    beside = outgate.mkdir("beside")
    outgate.write("input", "data\n")
    fine = ["test -x /bin/sh", "cat /etc/os-release", "cp input output", "touch /tmp/marker",
            "touch ~/marker /var/tmp/marker /dev/shm/marker", "mkdir -p ~/.cache/a", ": >/dev/null"]
    barred = ["cat ~/private", f"ls {beside}", "ls /var/log", "ls /run/lab", "ls /sys/class",
              "touch /new", "touch /dev/new"]
    assert succeeding(outgate, fine + barred) == fine
    assert (outgate.work / "output").stat().st_uid == outgate.account.pw_uid
    assert os.listdir(outgate.home) == ["private"]
    assert not os.path.exists("/tmp/marker")


def test_system_folders_are_read_only_and_fresh_ones_bounded(outgate):
    outgate.python("""
        import os
        for path in "/", "/usr", "/etc", "/opt", "/dev", "/etc/resolv.conf":
            assert os.statvfs(path).f_flag & os.ST_RDONLY, path
        for path in "/tmp", "/var/tmp", "/run", "/dev/shm", os.environ["HOME"]:
            assert 0 < os.statvfs(path).f_blocks <= os.sysconf("SC_PHYS_PAGES") // 4 + 1, path
        """).ok()


DEVICES = {"full", "null", "pts", "random", "tty", "urandom", "zero"}


@pytest.mark.parametrize("options", [[], ["--ro", "/"]])
def test_no_device_opens_but_the_harmless_ones(outgate, options):
    assert set(outgate.sh("ls -A /dev", *options).ok().split()) == DEVICES | {
        "fd", "ptmx", "shm", "stderr", "stdin", "stdout"}
    mounts = map(str.split, outgate.sh("cat /proc/self/mountinfo", *options).ok().splitlines())
    assert {mount[4] for mount in mounts if "nodev" not in mount[5]} == {
        f"/dev/{name}" for name in DEVICES}


def test_terminals_are_the_sandboxs_own_but_for_the_callers(outgate, terminal):
    outgate.python("""
        import os
        assert os.listdir("/dev/pts") == ["ptmx"]
        print(os.ttyname(1), os.ttyname(os.openpty()[1]), open("/dev/zero", "rb").read(1))
    """, stdout=terminal.slave).ok()
    assert terminal.expect("\n").text == "/dev/console /dev/pts/0 b'\\x00'\r\n"


def test_a_share_inside_shared_memory_shows(outgate, tmp_path):
    folder = Path("/dev/shm") / tmp_path.name
    folder.mkdir()
    (folder / "file").write_text("text")
    assert succeeding(outgate, [f"cat {folder}/file", "touch /dev/shm/new", f"touch {folder}/new"],
                      "--ro", folder) == [f"cat {folder}/file", "touch /dev/shm/new"]


def test_ro_and_rw_share_folders_files_and_links(outgate):
    readable, writable = outgate.mkdir("readable"), outgate.mkdir("writable")
    (readable / "file").write_text("text")
    (outgate.base / "link").symlink_to("readable")
    outgate.write("deep/frozen/file", "text", 0o600)
    outgate.write("single", "text")
    fine = ["cat ../link/file", f"cat {readable}/file", f"touch {writable}/new",
            "cat deep/frozen/file", "touch deep/new"]
    barred = [f"touch {readable}/new", "touch deep/frozen/new", "mv deep moved", "echo >single"]
    assert succeeding(outgate, fine + barred, "--ro", "../link", "--rw", writable,
                      "--ro", "deep/frozen/", "--ro", "single") == fine
    assert (writable / "new").exists()


def test_a_read_only_working_folder_stays_readable(outgate):
    outgate.write("file", "text", 0o600)
    outgate.write("out/old", "")
    outgate.work.chmod(0o700)
    fine = ["cat file", "touch out/new"]
    assert succeeding(outgate, fine + ["touch new"], "--ro", ".", "--rw", "out") == fine


def test_the_root_and_the_home_are_shared_only_by_name(outgate):
    for folder in "/", "/etc", outgate.home, outgate.base:
        task = outgate.sh("echo ran", cwd=folder)
        assert (task.returncode, task.stdout) == (125, "")
        assert "--ro ." in task.stderr
    outgate.sh("touch made", "--rw", ".", cwd=outgate.home).ok()
    assert (outgate.home / "made").exists()
    fine = ["ls /var/log", "touch /tmp/new"]
    assert succeeding(outgate, fine + ["cat /etc/shadow", "ls /run/lab", "touch /var/log/new"],
                      "--ro", "/", cwd="/") == fine


def test_a_host_socket_is_there_only_if_it_is_shared(outgate):
    folder = outgate.mkdir("daemon")
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect({str(folder / 'socket')!r})"
    with socket.socket(socket.AF_UNIX) as daemon, socket.socket(socket.AF_UNIX) as abstract:
        daemon.bind(str(folder / "socket"))
        abstract.bind("\0lab-daemon")
        daemon.listen(), abstract.listen()
        (folder / "socket").chmod(0o777)
        outgate.python(connect, "--ro", folder / "socket").ok()
        assert "FileNotFoundError" in outgate.python(connect).stderr
        assert "ConnectionRefusedError" in outgate.python(
            r"import socket; socket.socket(socket.AF_UNIX).connect('\0lab-daemon')").stderr


@pytest.mark.parametrize("form", ["link", "dangling", "missing"])
def test_the_resolver_files_are_ours_whatever_the_host_has(lab, outgate, form):
    for name in "resolv.conf", "hosts", "nsswitch.conf":
        target = lab.folder() / name
        if form == "link":
            target.write_text(Path("/etc", name).read_text())
        path = lab.etc(name, link=target)
        if form == "missing":
            path.unlink()
    options = [] if form == "link" else ["--resolver", net.RESOLVER4]
    output = outgate.sh("cat /etc/resolv.conf; getent hosts localhost $(hostname) >&2 && "
                        "! touch /etc/new && curl -fsS --noproxy '*' https://ok.test/",
                        "--allow", "ok.test", "--fail-on-deny", *options).ok()
    assert output.startswith("nameserver 198.18.0.1\nhello from ok.test")


def test_the_workload_has_an_account(outgate):
    fields = outgate.sh("getent passwd $(id -u) && id -gn >&2").ok().split(":")
    assert fields[0] == ("outgate" if outgate.user == "root" else outgate.account.pw_name)
    assert fields[5] == str(outgate.home)
    outgate.sh('touch "$HOME/file"', env={"HOME": None}).ok()
    outgate.sh('touch "$HOME/file" && ls /usr/sbin/*', env={"HOME": "/usr/sbin"}).ok()


def test_keys_secrets_and_the_log_are_hidden(outgate):
    host(outgate, "umask 077; mkdir -p keys/real; ln -s real keys/link; echo hunter2 >token\n"
                  "openssl genpkey -algorithm ed25519 -out keys/real/key.pem; mkdir logs")
    policy = outgate.write("policy", "ok.test\nsecret TOKEN ok.test\n")
    barred = ["grep PRIVATE keys/real/key.pem", "grep hunter2 token", "grep start logs/log",
              "echo >>logs/log", "rm logs/log", "mv logs moved", "rm keys/link", "mv keys moved",
              "mv keys/real keys/moved", "chmod 666 token"]
    assert succeeding(outgate, barred, "--sign-key", "keys/link/key.pem", "--policy", policy,
                      "--secret", "TOKEN=@token", "--log", "logs/log") == []
    assert log.read(outgate.work / "logs/log").events == ["start", "end"]


def test_state_and_other_logs_are_hidden_in_a_shared_home(outgate):
    state = "/var/log/outgate" if outgate.user == "root" else outgate.home / ".local/state/outgate"
    runtime = outgate.env["XDG_RUNTIME_DIR"]
    outgate("run", "--", "true").ok()
    assert list(Path(state).rglob("*.jsonl"))
    barred = [f"ls -A {state} | grep .", f"ls -A {runtime}/outgate | grep .", f"mv {state} ~/moved"]
    assert succeeding(outgate, barred, "--rw", outgate.home, "--rw", runtime,
                      "--ro", "/var/log") == []


def test_policies_are_read_only_through_links_and_includes(outgate):
    outgate.write("rules/real/main.policy", "include more.policy\n")
    outgate.write("rules/real/more.policy", "ok.test\n")
    outgate.write("ceiling", "*\n")
    host(outgate, "ln -s real rules/current")
    fine = ["cat rules/current/main.policy", "touch rules/real/notes"]
    barred = ["echo no.test >>rules/real/main.policy", "echo no.test >>rules/real/more.policy",
              "rm ceiling", "ln -sfn /tmp rules/current", "mv rules/real rules/old", "mv rules old"]
    assert succeeding(outgate, fine + barred, "--policy", "rules/current/main.policy",
                      "--ceiling", "ceiling") == fine
