"""create, attach, list, status, wait and stop."""

import json
import os
import signal
import socket
import stat
from pathlib import Path

import pytest

from lab import client, log, net, runner
from lab.client import wait_for
from lab.sandbox import Sandbox
from running import Task, attach, container, create, idle, listed, tasks_folder
from runtimes import conformance, image


def refused(process, words, status=2):
    assert (process.returncode, process.stdout) == (status, ""), process
    assert words in process.stderr


def has_pidfd(pid):
    described = client.look_at(Path(f"/proc/{pid}/fdinfo").iterdir(), Path.read_text)
    return any("Pid:" in text for text in described.values())


def start_waiting(task):
    """Starts `wait`, and returns once the monitor has its connection."""
    waiter = task.outgate.spawn(net.OUTGATE, "wait", task.name)
    # It opens a pidfd once it has connected, and the monitor accepts connections in order.
    wait_for(lambda: has_pidfd(waiter.pid), "wait to connect")
    task.status()
    return waiter


def run_conformance(lab, task, mounts="-m"):
    """In the task's namespace, with busybox's tools and the task's resolv.conf."""
    tools = image.rootfs(lab.folder() / "root", programs=())
    script = 'mount --bind "$0" /etc/resolv.conf && PATH=$1/bin:$PATH exec sh "$1/conformance"'
    return task.outgate.spawn(*task.enter(), "unshare", mounts, "sh", "-c", script,
                              task.info["resolv_conf"], tools, env=task.info["env"]).wait().ok()


@pytest.mark.each_user
def test_create_conforms(lab, outgate):
    before = conformance.prepare(lab)
    task = create(outgate, "--allow", "ok.test")
    assert ("userns" in task.info) == (outgate.user != "root")
    assert task.info["netns"].startswith("/proc/")
    output = run_conformance(lab, task, "-m" if outgate.user == "root" else "-Urm")
    # Without root, the workload has no capability in the user namespace that owns its network.
    conformance.check(lab, output, task.stop(), net_admin=outgate.user == "root")
    assert conformance.outgate_processes() == []
    conformance.nothing_left(lab, before, tasks_folder(outgate))


@pytest.mark.each_user
def test_attach_conforms_and_ends_with_its_container(lab, outgate):
    before, box = conformance.prepare(lab), container(outgate)
    task = attach(outgate, box, "--allow", "ok.test")
    output = run_conformance(lab, task)
    waiter = start_waiting(task)
    box.popen.kill()
    end = json.loads(waiter.wait().ok())
    assert end == task.log[-1] and end["cause"] == "container_gone"
    conformance.check(lab, output, task.log, container={"pid": str(box.pid)})
    conformance.check_named(task.log)
    conformance.nothing_left(lab, before, tasks_folder(outgate))


def test_a_created_task_outlives_its_workload_and_stop_cuts_the_next(lab, outgate):
    task = create(outgate, "--allow", "ok.test:7")
    idle(outgate, *task.enter()).wait().ok()
    flow = task.sandbox().connect("ok.test", net.ECHO)
    assert flow.send("ping").read(4) == b"ping"
    end = json.loads(task("stop", "--json").ok())
    assert not task.alive
    assert end == task.log[-1] and end["cause"] == "stopped"
    assert flow.rest() == b""


@pytest.mark.each_user
def test_a_name_in_use_is_refused_until_it_is_stopped(outgate):
    first = create(outgate, "--task", "twin")
    for command in (["create"], ["attach", "--pid", container(outgate).pid]):
        refused(outgate(*command, "--task", "twin"), "already running")
    assert first.status()["task_id"] == first.info["task_id"]
    first.stop()
    assert create(outgate, "--task", "twin").info["task_id"] != first.info["task_id"]


def test_of_many_that_race_for_a_name_one_wins(lab, outgate):
    lab.undo.callback(outgate, "stop", "prize")
    racers = [outgate.spawn(net.OUTGATE, "create", "--task", "prize") for _ in range(8)]
    assert sorted(racer.wait().returncode for racer in racers) == [0] + [2] * 7


@pytest.mark.parametrize("command", ["status", "wait", "stop", "reload"])
def test_an_unknown_task_is_a_negative_answer_and_a_bad_name_an_error(outgate, command):
    refused(outgate(command, "absent"), "no task named absent", status=1)
    refused(outgate(command, "../outgate"), "cannot name a task")


@pytest.mark.root
def test_only_the_owner_and_root_can_use_the_control_socket(lab, outgate):
    other = runner.Outgate(lab, "nobody")
    roots, theirs = create(outgate, "--task", "roots"), create(other, "--task", "theirs")
    assert (listed(outgate), listed(other)) == (["roots"], ["theirs"])
    refused(other("stop", "roots"), "no task named", status=1)
    refused(other("stop", "roots", env={"XDG_RUNTIME_DIR": "/run"}), "Permission denied")
    dial = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
    attempt = other.spawn("/usr/bin/python3", "-c", dial, "/run/outgate/roots/control").wait()
    assert "PermissionError" in attempt.stderr
    assert roots.alive
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(tasks_folder(other) / "theirs/control"))
        control.sendall(b'{"command": "describe"}')
        control.shutdown(socket.SHUT_WR)
        assert json.load(control.makefile())["task_id"] == theirs.info["task_id"]


@pytest.mark.parametrize("arguments, words", [
    (["--policy", "absent"], "absent"), (["--log", "/proc/absent/log"], "/proc/absent"),
    (["--sign-key", "absent"], "absent"), (["--task", "a/b"], "cannot name a task"),
    (["name"], "--task")])
def test_a_failed_create_leaves_nothing(outgate, arguments, words):
    refused(outgate("create", *arguments), words)
    assert list(tasks_folder(outgate).glob("*")) == []
    wait_for(lambda: not conformance.outgate_processes())


def test_a_user_with_no_place_for_tasks_is_refused(outgate):
    refused(outgate("create", env={"XDG_RUNTIME_DIR": None}), "XDG_RUNTIME_DIR")


def test_a_task_that_could_not_be_announced_is_ended(outgate):
    path = outgate.logs / "log.jsonl"
    with open("/dev/full", "w") as full:
        refused(outgate("create", "--log", path, stdout=full), "standard output")
    assert log.read(path).events == ["start", "end"]
    assert listed(outgate) == []


@pytest.mark.parametrize("stage", ["prepared", "started"])
def test_a_caller_that_dies_before_the_answer_leaves_no_task(outgate, stage):
    """A FIFO holds the monitor at that stage: it reads a secret first, and the key later."""
    fifo, path = outgate.work / "fifo", outgate.logs / "log.jsonl"
    os.mkfifo(fifo)
    outgate.own(fifo)
    key = outgate.spawn("openssl", "genpkey", "-algorithm", "ed25519").wait().ok()
    option = f"--secret=KEY=@{fifo}" if stage == "prepared" else f"--sign-key={fifo}"
    caller = outgate.spawn(net.OUTGATE, "create", option, "--log", path)
    with open(fifo, "w") as writer:
        caller.popen.kill()
        caller.wait()
        writer.write("value" if stage == "prepared" else key)
    wait_for(lambda: not conformance.outgate_processes())
    assert list(tasks_folder(outgate).glob("*")) == []
    assert log.read(path).events == ([] if stage == "prepared" else ["start", "end"])


def test_the_monitor_keeps_nothing_of_its_caller(outgate):
    reader, writer = os.pipe()
    os.write(writer, b"from a descriptor")
    os.close(writer)
    os.fchmod(reader, 0o444)

    def awkward():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR2])
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.umask(0o077)
    task = create(outgate, f"--secret=KEY=@/dev/fd/{reader}", pass_fds=[reader], preexec_fn=awkward)
    pipe = os.readlink(f"/proc/self/fd/{reader}")
    os.close(reader)
    monitor = Path(f"/proc/{task.pid}")
    task.status()
    held = client.descriptors(task.pid)
    assert [held[fd] for fd in range(3)] == ["/dev/null"] * 3 and pipe not in held.values()
    assert os.readlink(monitor / "cwd") == "/"
    assert "SigBlk:\t0000000000000000" in (monitor / "status").read_text()
    assert os.getsid(task.pid) != outgate.started[0].pid
    assert stat.S_IMODE(os.stat(task.info["resolv_conf"]).st_mode) == 0o644
    assert "from a descriptor" not in task.info["env"]["KEY"]
    os.kill(task.pid, signal.SIGTERM)
    assert task.ended()["cause"] == "stopped"


def test_a_task_that_inspects_leaves_its_roots_for_the_runtime(outgate):
    assert "ca_bundle" not in create(outgate).info
    task = create(outgate, "--allow", "ok.test inspect")
    fetch = outgate.spawn(*task.enter(), "curl", "-fsS", "https://ok.test/x", env=task.info["env"])
    assert fetch.wait().ok() == "hello from ok.test\n"
    assert task.info["env"]["SSL_CERT_FILE"] == task.info["ca_bundle"]
    assert Path(task.info["java_cacerts"]).read_bytes().startswith(b"\xfe\xed\xfe\xed")
    assert task.stop().one("http")["path"] == "/x"


@pytest.mark.each_user
def test_attach_refuses_the_hosts_namespace(lab, outgate):
    before = lab.host_state()
    refused(outgate("attach", "--pid", idle(outgate).pid), "the host's own")
    refused(outgate("attach", "--netns", "/proc/self/ns/net"), "the host's own")
    assert lab.host_state() == before and listed(outgate) == []


@pytest.mark.each_user
def test_attach_refuses_a_namespace_with_another_link(outgate):
    box = idle(outgate, "unshare", "-Urn", "sh", "-c", 'ip link add wire type veth && exec "$0"')
    refused(outgate("attach", "--pid", box.pid), "link")
    assert "eth0" not in Path(f"/proc/{box.pid}/net/dev").read_text().replace("veth0", "")


def test_a_namespace_takes_one_task_at_a_time(lab, outgate):
    box = container(outgate)
    first = attach(outgate, box)
    refused(outgate("attach", "--pid", box.pid, "--allow", "ok.test"), "eth0")
    first.stop()
    assert box.returncode is None
    second = Task(outgate, "attach", "--netns", f"/proc/{box.pid}/ns/net", "--allow", "ok.test")
    assert Sandbox(lab, box.pid).get("transparent", "ok.test").status == 200
    assert second.log.one("start")["container"] == {"netns": second.info["netns"]}


@pytest.mark.root
def test_attach_refuses_another_users_container(lab, outgate):
    other = runner.Outgate(lab, "nobody")
    refused(other("attach", "--pid", container(outgate).pid), "another user's")


@pytest.mark.parametrize("arguments, words", [
    ([], "one of --pid"), (["--pid", "1", "--netns", "/x"], "one of --pid"),
    (["--pid", "12x"], "not a process"), (["--pid", "4194305"], "no process 4194305"),
    (["--netns", "/etc/passwd"], "not a network namespace"),
    (["--netns", "/proc/self/ns/uts"], "not a network namespace"),
    (["--netns", "absent"], "No such file")])
def test_attach_says_what_is_wrong_with_its_target(outgate, arguments, words):
    refused(outgate("attach", *arguments), words)


@pytest.mark.each_user
def test_a_killed_monitor_leaves_no_network_and_the_next_command_sweeps(lab, outgate):
    task = create(outgate, "--task", "doomed", "--allow", "ok.test")
    sandbox, waiter = task.sandbox(), start_waiting(task)
    assert sandbox.get("transparent", "ok.test").status == 200
    os.kill(task.pid, signal.SIGKILL)
    refused(waiter.wait(), "no end record")
    wait_for(lambda: not conformance.outgate_processes())
    wait_for(lambda: "eth0" not in Path(f"/proc/{sandbox.pid}/net/dev").read_text())
    assert (tasks_folder(outgate) / "doomed").exists()
    assert listed(outgate) == []
    assert not (tasks_folder(outgate) / "doomed").exists()
    create(outgate, "--task", "doomed")


def test_the_sweep_removes_only_the_folders_of_tasks(outgate):
    """Here the logs share the folder of running tasks, and so does a checkout."""
    source = outgate.write("outgate/base/file.c", "")
    outgate.env.update(dict.fromkeys(("XDG_RUNTIME_DIR", "XDG_STATE_HOME"), outgate.work))
    task = json.loads(outgate("create").ok())
    outgate("stop", task["task"]).ok()
    refused(outgate("create", "--task", "base"), "outgate/base: File exists")
    assert listed(outgate) == []
    assert source.exists() and log.read(task["log"]).events == ["start", "end"]


def test_a_killed_worker_ends_the_task(outgate):
    task = create(outgate)
    waiter = start_waiting(task)
    (worker,) = (pid for pid in client.descendants(task.pid)
                 if Path(f"/proc/{pid}/comm").read_text() == "outgate-worker\n")
    os.kill(worker, signal.SIGKILL)
    assert json.loads(waiter.wait().ok())["cause"] == "failure"
    assert not task.alive and listed(outgate) == []


@pytest.mark.each_user
def test_a_lifetime_ends_the_task_and_a_process_that_is_known(outgate):
    policy, box = outgate.write("short.policy", "limit lifetime 200ms\n"), container(outgate)
    tasks = create(outgate), attach(outgate, box)
    for task in tasks:
        task("reload", "--policy", policy)
    assert [task.ended()["cause"] for task in tasks] == ["lifetime"] * 2
    assert wait_for(lambda: box.returncode) == -signal.SIGKILL


def test_status_shows_open_flows_totals_and_denials(outgate):
    task = create(outgate, "--allow", "ok.test:7,80")
    sandbox = task.sandbox()
    assert sandbox.connect("ok.test", net.ECHO).send("12345").read(5) == b"12345"
    assert sandbox.get("connect", "no.test").status == 403
    status = task.status()
    (flow,) = status["open"]
    assert (flow["host"], flow["port"], flow["sent"], flow["received"]) == ("ok.test", 7, 5, 5)
    assert (status["open_count"], status["totals"]["denied"], status["totals"]["sent"]) == (1, 1, 5)
    text = task("status").ok()
    assert "Open       ok.test:7  flow 1, 5 B sent, 5 B received\n" in text
    assert "Denied     no.test:80  not_listed\n" in text


def test_status_says_which_names_did_not_resolve(lab, outgate):
    lab.dns("gone.ok.test", rcode="NXDOMAIN")
    task = create(outgate, "--allow", "*.ok.test")
    task.sandbox().lookup("gone.ok.test")
    (entry,) = task.status()["unresolved"]
    assert entry["target"] == "gone.ok.test" and entry["cause"]


def test_list_shows_every_kind_of_task_and_text_stays_text(outgate):
    label = "\x1b[2J\n\u202e\x9b"
    task = create(outgate, "--task", "b", "--label", f"k\x07={label}")
    attach(outgate, container(outgate), "--task", "a")
    running = outgate.sandbox("--task", "c").task
    assert listed(outgate) == ["a", "b", "c"]
    assert task.status()["labels"] == {"k\x07": label}
    table = outgate("list").ok()
    assert [line.split()[0] for line in table.splitlines()] == ["TASK", "a", "b", "c"]
    for text in (table, task("status").ok(), outgate("list", "--json").ok()):
        assert text.replace("\n", "").isprintable() and "[2J" in text
    outgate("stop", "c").ok()
    assert running.wait().log[-1]["cause"] == "stopped"
