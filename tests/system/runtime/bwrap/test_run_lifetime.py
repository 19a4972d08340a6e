"""Signals, the terminal, resource limits and the end of a workload of `outgate run`."""

import contextlib
import os
import signal
import termios
import time
from pathlib import Path

import pytest

from lab.client import descendants, processes, wait_for

pytestmark = pytest.mark.each_user

REPORTER = """
import os, signal, subprocess
numbers = signal.valid_signals() - {signal.SIGTSTP, signal.SIGCHLD}
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print("ready", flush=True)
while (number := signal.sigwait(numbers)) != signal.SIGTERM:
    size = "%dx%d" % tuple(os.get_terminal_size(0)) if os.isatty(0) else ""
    print("got", signal.Signals(number).name, size, flush=True)
subprocess.run(["curl", "-fsS", "https://ok.test/"])
raise SystemExit(7)
"""
REPORT = "--allow", "ok.test", "--", "/usr/bin/python3", "-c", REPORTER


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def named(name):
    return [pid for pid, entry in processes().items() if entry[1] == name]


def test_signals_to_outgate_reach_the_command(outgate):
    task = outgate.start(*REPORT).expect("ready")
    for name in "SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGWINCH":
        os.killpg(task.pid, getattr(signal, name))
        task.expect(f"got {name}")
    task.popen.terminate()
    assert task.wait().returncode == 7
    assert task.stdout.count("got") == 6 and "hello from ok.test" in task.stdout


def test_the_command_starts_with_the_callers_signal_state(outgate):
    def as_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    command = "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"
    assert (outgate.run("--", *command, preexec_fn=as_nohup).ok() ==
            outgate.spawn(*command, preexec_fn=as_nohup).wait().ok())


def test_without_a_terminal_kill_0_stays_inside(outgate):
    task = outgate.sh("kill -KILL 0")
    assert task.returncode == task.log.one("end")["exit"] == 137


def test_ctrl_c_and_a_resize_arrive_once_and_the_network_stays(outgate, terminal):
    task = outgate.start(*REPORT, **terminal.attached)
    terminal.expect("ready").type("\x03").expect("got SIGINT").type("\x1c").expect("got SIGQUIT")
    termios.tcsetwinsize(terminal.master, (50, 132))
    terminal.expect("got SIGWINCH 132x50")
    task.popen.terminate()
    terminal.expect("hello from ok.test")
    assert task.wait().returncode == 7 and terminal.text.count("got") == 3


@pytest.mark.parametrize("hang_up", [False, True])
def test_ctrl_c_or_a_hangup_ends_a_plain_command(outgate, terminal, hang_up):
    task = outgate.start("--", "sleep", "600", **terminal.attached)
    wait_for(lambda: named("sleep"))
    terminal.master.close() if hang_up else terminal.type("\x03")
    status = 129 if hang_up else 130
    assert task.wait().returncode == task.log.one("end")["exit"] == status


def start_shell(outgate, terminal):
    shell = outgate.spawn("bash", "--norc", "-i", env={"PS1": "prompt>"}, **terminal.attached)
    terminal.expect("prompt>")
    return shell


def test_ctrl_z_stops_the_job_and_fg_resumes_it(outgate, terminal):
    shell = start_shell(outgate, terminal)
    terminal.type(f"outgate run --log {outgate.logs} -- sed -u s/in/out/\n")
    terminal.type("in1\n").expect("out1").type("\x1a").expect("Stopped").expect("prompt>")
    wait_for(lambda: state(*named("sed")) == "T")
    terminal.type("bg; wait %1; echo at$((1+1))\n").expect("at2").type("fg\n")
    wait_for(lambda: os.tcgetpgrp(terminal.master.fileno()) != shell.pid)
    terminal.type("in2\n").expect("out2").type("\x04").expect("prompt>").type("exit\n")
    shell.wait().ok()


def test_a_job_that_suspends_itself_still_times_out(outgate, terminal):
    shell = start_shell(outgate, terminal)
    outgate.write("stubborn", "kill -STOP 0; trap '' TSTP; sleep 600 & trap - TSTP; kill -TSTP 0\n")
    terminal.type(f"outgate run --log {outgate.logs} --timeout 2s -- sh stubborn\n")
    terminal.expect("not permitted").expect("Stopped").expect("timed out").type("exit\nexit\n")
    assert not named("sleep")
    shell.wait()


def test_a_lifetime_from_a_reload_ends_a_job_that_suspends_itself(outgate, terminal):
    shell = start_shell(outgate, terminal)
    outgate.write("stubborn", "echo ready; read line; kill -STOP $$\n")
    terminal.type(f"outgate run --log {outgate.logs} --task job -- sh stubborn\n").expect("ready")
    outgate("reload", "job", "--policy", outgate.write("short", "limit lifetime 2s\n")).ok()
    terminal.type("\n").expect("lifetime ran out").type("exit\nexit\n")
    shell.wait()


def test_a_job_that_suspends_itself_can_be_stopped(outgate, terminal):
    shell = start_shell(outgate, terminal)
    outgate.write("stubborn", "trap '' TERM; while :; do kill -STOP $$; done\n")
    terminal.type(f"outgate run --log {outgate.logs} --task job -- sh stubborn\n")
    terminal.expect("Stopped")
    assert '"cause":"stopped"' in outgate("stop", "job", "--json").ok()
    terminal.type("exit\nexit\n")
    shell.wait()


def test_a_command_that_handles_ctrl_z_goes_on(outgate, terminal):
    shell = start_shell(outgate, terminal)
    outgate.write("handler", "trap 'echo handled; exit 7' TSTP; echo ready; read line\n")
    terminal.type(f"outgate run --log {outgate.logs} -- sh handler; exit\n")
    terminal.expect("ready").type("\x1a").expect("handled")
    assert shell.wait().returncode == 7


def test_the_terminal_comes_back_from_a_shell_in_the_sandbox(outgate, terminal):
    script = f"outgate run --log {outgate.logs} -- bash --norc -i; echo back; read a; echo read $a"
    caller = outgate.spawn("sh", "-c", script, **terminal.attached)
    terminal.expect("$ ").type("sleep 600\n")
    wait_for(lambda: named("sleep"))
    terminal.type("\x1a").expect("Stopped").type("kill -9 $$\n").expect("back")
    terminal.type("line\n").expect("read line")
    caller.wait().ok()


def test_what_the_command_left_running_dies_with_it(outgate):
    outgate.sh("setsid sleep 600 & until pidof sleep; do :; done").ok()
    assert not named("sleep")


def test_the_workload_dies_with_the_worker(outgate):
    task = outgate.start("--", "sh", "-c", "setsid sleep 600 & echo ready; wait").expect("ready")
    os.kill(task.worker_pid, signal.SIGKILL)
    assert task.wait().returncode == 125 and len(task.stderr.splitlines()) == 1
    assert not named("sleep")


def test_nothing_is_left_whenever_the_monitor_is_killed(outgate):
    """The kills are spread over the time that one start takes."""
    before, began = set(processes()), time.monotonic()
    outgate.run("--", "true").ok()
    span = time.monotonic() - began
    for step in range(30):
        task = outgate.start("--", "sh", "-c", "setsid sleep 600 & sleep 600")
        time.sleep(span * step / 25)
        task.popen.kill()
        task.wait()
    wait_for(lambda: set(processes()) <= before, "the sandboxes to die")


def test_pids_counts_exactly_the_sandboxs_processes(outgate):
    outgate.spawn("sleep", "600")
    task = outgate.python("""
        import os, signal
        count = 1
        try:
            while count < 50:
                os.fork() or signal.pause()
                count += 1
        except BlockingIOError:
            print(count)
        """, "--pids", "5")
    assert task.ok() == "5\n"


def memory_cgroup():
    """The folder of this process's memory cgroup, and whether a task could divide it."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {controllers: path for _, controllers, path in lines}
    if "memory" in paths:
        return Path("/sys/fs/cgroup/memory" + paths["memory"]), True
    folder = Path("/sys/fs/cgroup" + paths[""])
    return folder, "memory" in (folder / "cgroup.subtree_control").read_text()


def test_memory_is_enforced_or_refused(outgate):
    folder, divisible = memory_cgroup()
    grow = "print('ran'); print(len(b'x' * (%d << 20)) >> 20)"
    task = outgate.python(grow % 256, "--memory", "64MiB")
    if not divisible or outgate.spawn("test", "-w", folder).wait().returncode:
        assert (task.returncode, task.stdout) == (125, "")
        assert "--memory cannot be enforced" in task.stderr
        return
    assert (task.returncode, task.stdout) == (137, "ran\n") and "--memory 64MiB" in task.stderr

    killed = outgate.start("--memory", "64MiB", "--", "sh", "-c", "echo ready; sleep 600")
    killed.expect("ready")
    lines = Path(f"/proc/{wait_for(lambda: named('sleep'))[0]}/cgroup").read_text()
    (left,) = (path for path in folder.glob("outgate-*") if path.name in lines)
    killed.popen.kill()
    with contextlib.suppress(OSError):  # a task in another lab may sweep it first
        wait_for(lambda: not (left / "cgroup.procs").read_text())
    assert outgate.python(grow % 16, "--memory", "64MiB").ok() == "ran\n16\n"
    assert not left.exists()


@pytest.fixture
def held_back(lab, outgate):
    """A task whose sandbox is ready while its log, a full pipe, cannot take `start`."""
    path = outgate.logs / "pipe"
    os.mkfifo(path)
    pipe = os.open(outgate.own(path), os.O_RDWR | os.O_NONBLOCK)
    lab.undo.callback(os.close, pipe)
    filled = os.write(pipe, bytes(1 << 20))
    task = outgate.start("--log", path, "--", "touch", "ran")

    def waiting_stubs():
        return [pid for pid, (_, name) in processes().items()
                if name == "stub" and ") S " in Path(f"/proc/{pid}/stat").read_text()]

    stub, = wait_for(waiting_stubs, "the stub to wait", seconds=20)
    assert not descendants(stub) and not (outgate.work / "ran").exists()
    return task, lambda: os.read(pipe, filled)


def test_the_command_waits_until_start_is_in_the_log(outgate, held_back):
    task, drain = held_back
    drain()
    task.wait().ok()
    assert (outgate.work / "ran").exists()


def test_a_signal_cancels_a_command_that_has_not_started(outgate, held_back):
    task, drain = held_back
    task.popen.terminate()
    drain()
    assert task.wait().returncode == -signal.SIGTERM
    assert not (outgate.work / "ran").exists()
