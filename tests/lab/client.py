"""The tests' side of the lab: the `lab` fixture, and waiting."""

import contextlib
import ipaddress
import json
import os
import pwd
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from . import files, net, seal

# In seconds; generous, since a loaded machine must not fail a test. An emulated one needs more.
PATIENCE = int(os.environ.get("LAB_PATIENCE", 60))
# For a folder's name, which shows in messages: it spells no word or number that a test seeks there.
CONSONANTS = "bcdfghjklmnpqrstvwxzBCDFGHJKLMNPQRSTVWXZ"


def wait_for(condition, what=None, seconds=PATIENCE):
    """Polls until the condition returns something true, and returns that."""
    deadline, pause = time.monotonic() + seconds, 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def processes():
    """The lab's live processes, as {pid: (parent, name)}."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            head, _, tail = Path(f"/proc/{pid}/stat").read_text().rpartition(")")
            state, parent = tail.split()[:2]
            if state not in "ZX":
                found[int(pid)] = (int(parent), head.partition("(")[2])
    return found


def descendants(ancestor):
    """The live processes below one, as {pid: name}."""
    table = processes()

    def below(pid):
        return pid in table and (table[pid][0] == ancestor or below(table[pid][0]))
    return {pid: name for pid, (_, name) in table.items() if below(pid)}


def look_at(keys, look):
    """{key: look(key)} for pids or descriptors, without those that have left /proc meanwhile."""
    found = {}
    for key in keys:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found[key] = look(key)
    return found


def descriptors(pid):
    """{number: what it leads to}, without those that the process has closed meanwhile."""
    return look_at(map(int, os.listdir(f"/proc/{pid}/fd")),
                   lambda number: os.readlink(f"/proc/{pid}/fd/{number}"))


def await_sleep(*pids):
    """Waits until none of the processes has work to do."""
    wait_for(lambda: all("State:\tS" in Path(f"/proc/{pid}/status").read_text() for pid in pids),
             "them to sleep")


def whereabouts(pid):
    """Where a process that should have ended is waiting, for a failure's report."""
    with contextlib.suppress(OSError):
        return " ".join(Path(f"/proc/{pid}/{name}").read_text().strip()
                        for name in ("comm", "wchan", "syscall"))


def kill_all(pids):
    """Kills each that is still there: the end of one may take the next with it."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def suspended(pid):
    """Holds a process still, so that what is sent to it queues up."""
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_for(lambda: "State:\tT" in Path(f"/proc/{pid}/status").read_text(), "it to stop")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def peak_memory(pid):
    """The most that a process has had resident, in bytes."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def ask(method, /, **arguments):
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(net.CONTROL)
        control.sendall(json.dumps([method, arguments]).encode() + b"\n")
        head, descriptors, _, _ = socket.recv_fds(control, 4096, 1)
        if descriptors:
            return socket.socket(fileno=descriptors[0])
        with control.makefile("rb") as stream:
            answer = json.loads(head + stream.read())
    assert "error" not in answer, f"the lab could not {method}: {answer['error']}"
    return answer["value"]


def check_seal():
    networks = ask("networks")
    if seal.network_id() != networks["host"]:
        raise seal.Broken("this is not the lab's host namespace")
    seal.check(networks["machine"], "uplink")


def accepts(address, port):
    with contextlib.suppress(OSError), socket.create_connection((address, port), PATIENCE):
        return True


class Lab:
    """One test's hold on the lab. What it changes is undone when the test ends."""

    def __init__(self):
        self.undo = contextlib.ExitStack()
        self.spare = ipaddress.ip_network(net.SPARE).hosts()

    def seen(self, kind=None, **fields):
        """The events at the mocks that have these values."""
        return ask("seen", wanted={**fields, "kind": kind} if kind else fields)

    def forget(self):
        ask("forget")

    def release(self):
        """Lets /events and the HOLD port go on."""
        ask("release")

    def dns(self, name, *addresses, **behaviour):
        """Sets a name, or `*.name`, in the zone. `resolver.Entry` lists the behaviours."""
        ask("dns", name=name, addresses=addresses, **behaviour)

    def folder(self):
        """A new folder that every user may read."""
        path = Path("/tmp", "lab-" + "".join(random.SystemRandom().choices(CONSONANTS, k=8)))
        path.mkdir()
        path.chmod(0o755)
        self.undo.callback(subprocess.run, ["sh", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', path])
        return path

    def etc(self, name, text=None, link=None):
        """Replaces /etc/NAME by a file with this text, or by a symbolic link."""
        path = Path("/etc", name)
        if not path.parent.exists():
            path.parent.mkdir(0o755)
            self.undo.callback(path.parent.rmdir)
        if os.path.lexists(path):
            saved = tempfile.mkdtemp(dir="/etc/lab")
            path.rename(f"{saved}/file")
            self.undo.callback(os.rmdir, saved)
            self.undo.callback(os.rename, f"{saved}/file", path)
        self.undo.callback(path.unlink, missing_ok=True)
        if link:
            path.symlink_to(link)
        else:
            files.replace(path, text)
        return path

    def admin(self, *command):
        """Runs a command on the host with the lab's privilege, and returns its output."""
        status, output, errors = ask("admin", command=list(map(str, command)))
        assert status == 0, errors
        return output

    def site(self, name):
        """Gives a name a free address. Returns it, and a PEM file with its certificate and key."""
        address, pem = str(next(self.spare)), self.folder() / "site.pem"
        self.dns(name, address)
        pem.write_text(ask("certificate", name=name))
        return address, pem

    def serve(self, command, address, port):
        """Starts a server on the internet and waits for its port. Returns its output's path."""
        output = self.folder() / "output"
        pid = ask("spawn", command=list(map(str, command)), output=str(output))
        self.undo.callback(kill_group, pid)
        wait_for(lambda: accepts(address, port) or pid not in processes(), f"{command[0]} to start")
        assert pid in processes(), output.read_text()
        return output

    def repository(self, name):
        """Makes a git repository with a README, served at /git/NAME and by its path over ssh."""
        path, source = Path(net.REPOSITORIES, name), self.folder()
        (source / "README").write_text(f"{name}\n")
        subprocess.run(["sh", "-ec", 'git init -qb main; git add .; git commit -qm "Add a README"; '
                        'git clone -q --bare . "$0"', path], cwd=source, check=True)
        subprocess.run(["chown", "-R", str(pwd.getpwnam("git").pw_uid), net.REPOSITORIES],
                       check=True)
        self.undo.callback(shutil.rmtree, path)
        return path

    def socket_of(self, pid, family, kind, protocol=0):
        """A new socket, raw ones included, in the network namespace of a process of the lab."""
        made = self.undo.enter_context(
            ask("open_socket", pid=pid, arguments=[family, kind, protocol]))
        made.set_inheritable(False)
        made.settimeout(PATIENCE)
        return made

    def host_state(self):
        """The host's links, addresses, routes, ruleset, network sysctls and mounts."""
        return self.admin("sh", "-c", "ip -d link; ip address; ip rule; ip route show table all; "
                          "ip -6 route show table all; nft list ruleset; cat /proc/1/mountinfo; "
                          "grep -rs '' /proc/sys/net /proc/sys/user --exclude='*_count'; "
                          "true").splitlines()


def kill_group(pid):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
