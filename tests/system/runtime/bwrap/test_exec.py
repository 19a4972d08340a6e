"""`outgate exec` and --ready-fd."""

import fcntl
import json
import os
import signal
import struct
import termios

import pytest

from lab import net
from lab.client import processes, wait_for
from running import create


def ready(outgate, *options, command=("cat",)):
    """A task named `box`, once its sandbox stands."""
    reading, writing = os.pipe()
    task = outgate.start("--task", "box", "--ready-fd", writing, *options, "--", *command,
                         pass_fds=[writing])
    os.close(writing)
    with open(reading) as line:
        assert json.loads(line.read())["task"] == "box"
    return task


def sh(outgate, script, **keywords):
    return outgate("exec", "box", "--", "sh", "-c", script, **keywords)


def start(outgate, script, **keywords):
    return outgate.spawn(net.OUTGATE, "exec", "box", "--", "sh", "-c", script, **keywords)


PORTRAIT = """
readlink /proc/self/ns/*; grep -E '^(Cap|NoNew|Seccomp|Uid|Gid|Groups|Umask|Cpus_all|SigBlk)' \\
    /proc/self/status; cat /proc/self/limits /proc/self/cgroup; env | sort; ls /proc/self/fd; pwd
"""


@pytest.mark.each_user
def test_the_command_is_confined_as_the_workload_is(outgate):
    outgate.write("portrait", PORTRAIT)
    task = ready(outgate, "--pids", "50", "--env", "GIVEN=1",
                 command=("sh", "-c", "sh portrait >/tmp/1; echo done; cat"))
    task.expect("done")
    first = sh(outgate, "cat /tmp/1").ok()
    assert "GIVEN=1" in first and "Seccomp_filters" in first
    with open(os.devnull) as extra:
        assert sh(outgate, "sh portrait; true", env={"MINE": "1"},
                  pass_fds=[extra.fileno()]).ok() == first


@pytest.mark.root
def test_it_shares_the_tasks_memory_and_processes(outgate):
    if "cannot be enforced" in outgate.run("--memory", "64MiB", "--", "true").stderr:
        pytest.skip("this machine has no memory cgroup")
    task = ready(outgate, "--memory", "64MiB", "--pids", "20")
    assert sh(outgate, "exec python3 -c 'b\"x\" * (256 << 20)'").returncode == 137
    assert "fork" in sh(outgate, "trap 'kill 0' EXIT; for i in $(seq 30); do sleep 9 & done").stderr
    sh(outgate, "true").ok()
    task.wait().ok()


@pytest.mark.each_user
def test_it_has_the_tasks_network_keeper_and_closed_sockets(lab, outgate):
    outgate.spawn("python3", "-c", "import socket; s = socket.socket(1); s.bind('s'); s.listen();"
                  "print('up', flush=True); input()").expect("up")
    task = ready(outgate, "--allow", "ok.test")
    assert sh(outgate, "curl -sf http://ok.test/; ! curl -sf http://no.test/").ok() == (
        "hello from ok.test\n")
    sh(outgate, "echo a >plain; echo b >.envrc").ok()
    assert sh(outgate, "cat .envrc").ok() == "b\n"
    assert "PermissionError" in sh(
        outgate, "python3 -c \"import socket; socket.socket(1).connect('s')\"").stderr
    assert (outgate.work / "plain").read_text() == "a\n"
    task.wait().log.one("connect", host="no.test", verdict="deny")
    assert not (outgate.work / ".envrc").exists()


@pytest.mark.each_user
def test_streams_status_and_records(outgate):
    task = ready(outgate)
    data = "0123456789\n" * 100000
    done = sh(outgate, "cat; echo fault >/dev/stderr; exit 7", input=data)
    assert (done.returncode, done.stdout == data, done.stderr) == (7, True, "fault\n")
    missing = outgate("exec", "box", "nothing", "--all")
    assert missing.returncode == 127 and "cannot run nothing" in missing.stderr
    assert outgate.spawn("sh", "-c", '"$0" exec box -- yes | head -1; "$0" exec box -- sh -c '
                         '"echo 1; echo 2 >&2; echo 3; sleep 600 &" 2>&1', net.OUTGATE
                         ).wait().ok() == "y\n1\n2\n3\n"
    log = task.wait().log
    log.one("exec", exec_id=2, command=["nothing", "--all"])
    assert [record["exit"] for record in log.find("exec_end")] == [7, 127, 141, 0]
    assert "$ nothing --all" in outgate("log", "show", "--event", "exec", outgate.logs).ok()


@pytest.mark.each_user
def test_the_workload_gains_nothing_of_the_callers_or_the_stubs(outgate):
    ready(outgate)
    with open(outgate.write("../private", "word\n"), "r+") as private:
        output = sh(outgate, "readlink /proc/self/fd/0; cat; echo changed >/dev/stdin",
                    stdin=private).ok()
        assert output.startswith("pipe:") and output.endswith("word\n")
    assert open(private.name).read() == "word\n"
    sh(outgate, "kill -9 1 2; kill -STOP 2; ! ls /proc/2/fd && ! (: <>/proc/2/mem) && "
       "! (: <>/proc/1/task/2/mem)").ok()
    sh(outgate, "true").ok()


def test_signals_pass_and_the_command_dies_with_its_client(outgate):
    task = ready(outgate)
    client = start(outgate, "trap 'exit 9' TERM; echo up; while :; do sleep 0.01; done")
    client.expect("up").popen.send_signal(signal.SIGTERM)
    assert client.wait().returncode == 9
    before = set(processes())
    client = start(outgate, "sleep 600 & echo up; wait").expect("up")
    client.popen.kill()
    client.wait()
    wait_for(lambda: set(processes()) <= before, "the command to die")
    client = start(outgate, "echo up; exec sleep 600").expect("up")
    log = task.wait().log
    assert client.wait().returncode == 137 and "has ended" in client.stderr
    assert [record["exit"] for record in log.find("exec_end")] == [9, 137, 137]


@pytest.mark.each_user
def test_a_shell_on_a_terminal(outgate, terminal):
    task = ready(outgate)
    modes = termios.tcgetattr(terminal.slave)
    client = outgate.spawn(net.OUTGATE, "exec", "box", "--", "env", "PS1=> ", "bash", "--norc",
                           env={"TERM": "vt100"}, **terminal.attached)
    terminal.expect("> ").type("echo $TERM-$(tty)\n").expect("vt100-/dev/pts/0")
    terminal.type("sh -c 'echo $((6*7)); exec sleep 600'\n").expect("42")
    terminal.type("\x1a").expect("Stopped").type("kill -9 %1; disown -a\n")
    fcntl.ioctl(terminal.slave, termios.TIOCSWINSZ, struct.pack("4H", 33, 111, 0, 0))
    terminal.type("until [ \"$(stty size)\" = '33 111' ]; do :; done; exit 3\n")
    wait_for(lambda: terminal.unseen() is None or client.returncode is not None)
    assert client.returncode == 3 and termios.tcgetattr(terminal.slave) == modes
    task.wait().log.one("exec", terminal=True)


@pytest.mark.stress
def test_sessions_have_a_limit(outgate):
    ready(outgate)
    script = 'for i in $(seq 128); do "$0" exec box -- sh -c "echo; exec sleep 600" & done; wait'
    crowd = outgate.spawn("sh", "-c", script, net.OUTGATE).expect("\n" * 128)
    assert "at most 128" in sh(outgate, "true").stderr
    outgate("stop", "box").ok()
    crowd.wait()


def test_refusals(outgate):
    create(outgate, "--task", "made")
    for words, why in ((["made", "true"], "only a task of `run`"), (["none", "true"], "no task"),
                       (["made", "--"], "needs TASK"), (["made", *["x" * 70000] * 2], "longer")):
        done = outgate("exec", *words)
        assert done.returncode == 125 and why in done.stderr
    for number in "0", "1", "9", "x":
        assert "--ready-fd takes" in outgate.run("--ready-fd", number, "--", "true").stderr


def test_a_failed_start_closes_the_ready_descriptor_unwritten(outgate):
    reading, writing = os.pipe()
    outgate.run("--ready-fd", writing, "--policy", "missing", "--", "true", pass_fds=[writing])
    os.close(writing)
    with open(reading) as line:
        assert line.read() == ""
