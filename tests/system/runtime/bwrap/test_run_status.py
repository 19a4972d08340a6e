"""The exit statuses of `outgate run`, and set-ups that fail."""

import errno
import os
import resource
import signal
import struct

import pytest

from lab import net

MARK = ("--", "touch", "ran")
SCMP_CMP_NE, SCMP_CMP_EQ, SET_MODE_FILTER = 1, 4, 1


def assert_refused(outgate, task, *words):
    """Status 125, one message that holds the words, and no command."""
    assert task.returncode == 125, task
    assert not (outgate.work / "ran").exists()
    assert task.stdout == "" and len(task.stderr.splitlines()) == 1, task
    assert task.stderr.startswith("outgate: ") and all(word in task.stderr for word in words), task


@pytest.mark.each_user
@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 1", 1), ("exit 7", 7),
                                            ("kill -KILL $$", 137), ("kill -PIPE $$", 141)])
def test_the_status_is_the_commands(outgate, script, status):
    task = outgate.sh(script, "--quiet")
    assert (task.returncode, task.stderr) == (status, "")
    assert task.log.one("end", cause="exit")["exit"] == status


def test_streams_and_words_pass_unchanged(outgate):
    command = ["sh", "-c", 'cat; printf "[%s]" "$@" >&2', "-", "", "--quiet", "a b"]
    task = outgate.run("--quiet", "--", *command, input="text")
    assert (task.ok(), task.stderr) == ("text", "[][--quiet][a b]")
    assert task.log.one("start")["command"] == command


@pytest.mark.each_user
def test_a_command_that_cannot_run_gives_126_or_127(outgate):
    outgate.write("plain", "echo ran\n")
    outgate.mkdir("work/closed").chmod(0)
    for command, status in ("./plain", 126), ("/usr", 126), ("absent", 127), ("./\x1b[2J", 127):
        task = outgate.run("--", command, env={"PATH": f"{outgate.work}/closed:/usr/bin"})
        assert (task.returncode, len(task.stderr.splitlines())) == (status, 1), task
        assert task.stderr.startswith("outgate: cannot run ") and "\x1b" not in task.stderr


def test_fail_on_deny_changes_only_a_success_with_a_denial(outgate):
    options = "--allow", "ok.test", "--fail-on-deny"
    assert outgate.sh("curl -fsS https://ok.test/", *options).returncode == 0
    assert outgate.sh("curl https://no.test/; exit 3", *options).returncode == 3
    assert outgate.sh("curl https://no.test/; true", *options[:2]).returncode == 0
    task = outgate.sh("curl -s https://no.test/; true", *options)
    assert task.returncode == 123
    assert "no.test" in task.stderr and str(task.log_path) in task.stderr


@pytest.mark.each_user
def test_a_timeout_ends_even_a_workload_that_ignores_sigterm(outgate):
    task = outgate.sh("trap '' TERM; setsid sleep 600 & sleep 600", "--timeout", "500ms")
    assert task.returncode == 124 and "timed out" in task.stderr
    assert task.log.one("end")["cause"] == "timeout"


def test_a_lifetime_gives_124_too(outgate):
    task = outgate.sh("sleep 600", "--policy", outgate.write("policy", "limit lifetime 1s\n"))
    assert task.returncode == 124
    assert task.log.one("end")["cause"] == "lifetime"


def test_the_status_survives_a_caller_that_ignores_sigchld(outgate):
    task = outgate.sh("exit 7", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert task.returncode == 7


@pytest.mark.parametrize("options, words", [
    (["--bogus"], ["--bogus"]),
    (["--timeout", "soon"], ["--timeout soon"]),
    (["--timeout", "0s"], ["--timeout", "above zero"]),
    (["--memory", "much"], ["--memory much"]),
    (["--pids", "1.5"], ["--pids 1.5", "whole number"]),
    (["--env", "=value"], ["--env", "NAME=VALUE"]),
    (["--env", "HOME", "--secret", "HOME"], ["--env HOME", "placeholder"]),
    (["--ro", "absent"], ["--ro 'absent'", "No such file"]),
    (["--rw", ""], ["--rw ''"]),
    (["--ro", "/proc/1"], ["has its own"]),
    (["--ro", ".", "--rw", "../work"], ["both --ro and --rw"]),
])
def test_wrong_usage_gives_125_before_any_task(outgate, options, words):
    task = outgate.run(*options, *MARK)
    assert_refused(outgate, task, *words)
    assert not task.log_path.exists()


def test_a_command_is_required(outgate):
    assert_refused(outgate, outgate.run("--"), "--help")


def test_a_folder_as_standard_input_is_refused(lab, outgate):
    folder = os.open(outgate.home, os.O_RDONLY)
    lab.undo.callback(os.close, folder)
    assert_refused(outgate, outgate.run(*MARK, stdin=folder), "is a folder")


@pytest.mark.each_user
def test_a_bad_policy(outgate):
    outgate.write("bad.policy", "ok.test\nok.test/path\n")
    assert_refused(outgate, outgate.run("--policy", "bad.policy", *MARK), "bad.policy:2")


@pytest.mark.each_user
def test_an_unwritable_log(outgate):
    outgate.write("file", "")
    assert_refused(outgate, outgate.run("--log", "file/log", *MARK), "file/log")


@pytest.mark.each_user
def test_a_missing_bubblewrap(outgate):
    """One that a workload could have written does not count."""
    outgate.write("bin/bwrap", f"#!/bin/sh\n>{outgate.work}/ran\n", 0o755)
    task = outgate.run(*MARK, env={"PATH": f"{outgate.work}/bin:bin"})
    assert_refused(outgate, task, "not on PATH", "install")
    assert not task.log_path.exists()


@pytest.mark.each_user
@pytest.mark.parametrize("script, words", [("echo 'bwrap: no luck' >&2; exit 1", "no luck"),
                                           ("exit 0", "before the command started")])
def test_a_failure_of_bubblewrap_is_not_the_commands(outgate, script, words):
    fake = outgate.mkdir("bin") / "bwrap"
    fake.write_text(f"#!/bin/sh\n{script}\n")
    fake.chmod(0o755)
    task = outgate.run(*MARK, env={"PATH": fake.parent})
    assert_refused(outgate, task, "bubblewrap", words)
    assert task.log.one("end")["cause"] == "failure"


def run_after(outgate, script, *namespaces, arguments=MARK):
    """The script runs with privilege in a user namespace of the test's own; outgate without."""
    script += '; exec setpriv --inh-caps -all --ambient-caps -all "$@"'
    return outgate.spawn("unshare", "--map-current-user", "--keep-caps", *namespaces, "sh", "-ec",
                         script, "-", net.OUTGATE, "run", "--log", outgate.logs, *arguments).wait()


def test_a_link_at_dev_shm_does_not_lead_to_the_host(outgate):
    task = run_after(outgate, f"""
        mkdir dev
        for name in null zero full random urandom tty; do
            touch dev/$name
            mount -n --bind /dev/$name dev/$name
        done
        ln -s {outgate.mkdir("shm")} dev/shm
        mount -n --rbind dev /dev""", "--mount", arguments=("--ro", "/", *MARK))
    assert_refused(outgate, task, "cannot mount /dev/shm")


@pytest.mark.parametrize("kind, needed", [("user", 3), ("net", 2), ("pid", 2), ("mnt", 2),
                                          ("ipc", 1), ("uts", 1)])
def test_each_namespace_is_forbidden_in_turn(outgate, kind, needed):
    for most in range(needed):
        task = run_after(outgate, f"echo {most} >/proc/sys/user/max_{kind}_namespaces")
        assert_refused(outgate, task, "namespace")


def test_descriptors_run_out_at_each_step_in_turn(outgate):
    for most in range(8, 200):
        task = outgate.run(*MARK, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE,
                                                                        (most, most)))
        if task.returncode == 0:
            break
        assert_refused(outgate, task)
    assert most > 8 and (outgate.work / "ran").exists()


def run_with_failing_call(outgate, call, error=errno.EPERM, arguments=MARK):
    """Runs outgate under a seccomp filter that answers one system call with an error."""
    # Only the loading of a filter: libseccomp would get round a call that fails its probes too.
    conditions = [(0, SCMP_CMP_EQ, SET_MODE_FILTER), (2, SCMP_CMP_NE, 0)] * (call == "seccomp")
    packed = b"".join(struct.pack("IIQQ", *condition, 0) for condition in conditions)
    code = f"""if True:
        import ctypes, os, sys
        seccomp = ctypes.CDLL("libseccomp.so.2")
        seccomp.seccomp_init.restype = ctypes.c_void_p
        rules = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))
        number = seccomp.seccomp_syscall_resolve_name(b"{call}")
        assert seccomp.seccomp_rule_add_array(rules, {0x50000 | error}, number, {len(conditions)},
                                              {packed}) == 0
        assert seccomp.seccomp_load(rules) == 0
        os.execv(sys.argv[1], sys.argv[1:])"""
    return outgate.spawn("/usr/bin/python3", "-c", code, net.OUTGATE, "run", "--log", outgate.logs,
                         *arguments).wait()


def test_a_kernel_before_5_9_is_refused(outgate):
    assert_refused(outgate, run_with_failing_call(outgate, "close_range", errno.ENOSYS), "5.14")


def test_without_mount_setattr_a_share_is_still_read_only(outgate):
    shared = outgate.mkdir("shared")
    task = run_with_failing_call(outgate, "mount_setattr", errno.ENOSYS, (
        "--ro", shared, "--", "sh", "-c", f"touch own .envrc; ! touch {shared}/new"))
    assert task.returncode == 0 and "Read-only file system" in task.stderr
    assert [path.name for path in outgate.work.iterdir()] == ["own"]


def test_a_call_that_libseccomp_does_not_know_cannot_get_past_the_keeper(outgate):
    """As fchmodat2() with the libseccomp of Ubuntu 22.04 and RHEL 9."""
    source = outgate.write("old.c", """
        #include <dlfcn.h>
        #include <string.h>
        int seccomp_syscall_resolve_name(const char *name) {
            int (*real)(const char *) = dlsym(RTLD_NEXT, __func__);
            return strcmp(name, "fchmodat2") ? real(name) : -1;
        }""")
    outgate.spawn("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", "old.so", source).wait().ok()
    task = outgate.python(
        "import ctypes; libc = ctypes.CDLL(None, use_errno=True)\n"
        "print(libc.syscall(452, -100, b'old.c', 0o600, 0), ctypes.get_errno())",
        env={"LD_PRELOAD": outgate.work / "old.so", "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert task.ok().split() == ["-1", str(errno.ENOSYS)]


@pytest.mark.each_user
def test_each_step_of_the_set_up_fails_in_turn(outgate):
    for call in ("unshare", "setns", "signalfd4", "mount", "open_tree", "mount_setattr",
                 "move_mount", "memfd_create", "execveat", "pivot_root", "pidfd_open"):
        assert_refused(outgate, run_with_failing_call(outgate, call))
    # The worker's confinement. A later step that needs the same call must not be what refuses.
    as_root = ["setresuid"] * (outgate.user == "root")
    for call in "fsopen", "fsmount", "chroot", "capset", "seccomp", *as_root:
        assert_refused(outgate, run_with_failing_call(outgate, call), "the worker")


def test_a_user_namespace_without_privilege_as_on_ubuntu(outgate):
    """AppArmor there grants the namespace, but refuses all that takes a capability in it."""
    outgate.write("kernel/apparmor_restrict_unprivileged_userns", "1\n")
    outgate.write("closed", "", 0o444)
    task = run_after(outgate, "mount --bind kernel /proc/sys/kernel; "
                              "mount --bind closed /proc/$$/uid_map", "--mount")
    assert_refused(outgate, task, "AppArmor", "apparmor_restrict_unprivileged_userns")
