"""Builds a lab and runs one command in it.

The caller's process makes the namespaces and waits. Its child is PID 1 of the lab: it checks the
seal, wires the host to the internet, starts the mocks, then the command. When the command ends or
the caller dies, PID 1 goes, and the kernel takes every process, mount and link with it.
"""

import os
import pwd
import signal
import socket
import subprocess
import sys
import traceback
from pathlib import Path

from . import files, linux, net, seal

CHECKOUT = Path(__file__).resolve().parents[2]
FAILED = 125
PATH = f"{net.STATE}/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin"
INHERITED = ("TERM", "LANG", "LC_", "COLUMNS", "NO_COLOR", "PYTEST_", "OUTGATE_", "LAB_",
             "ASAN_", "UBSAN_", "LSAN_", "GCOV_")

# A new link loses its first solicitation, and a packet held for the retry would arrive a second
# late. So the neighbours are permanent.
HOST_MAC, ROUTER_MAC = "02:6c:61:62:00:01", "02:6c:61:62:00:02"
HOST_SETUP = f"""
link set lo up
link add uplink address {HOST_MAC} type veth peer downlink address {ROUTER_MAC} netns {net.INTERNET}
link set uplink addrgenmode none
address add {net.HOST4}/30 dev uplink
address add {net.HOST6}/64 dev uplink nodad
link set uplink up
neighbour add {net.ROUTER6} lladdr {ROUTER_MAC} dev uplink nud permanent
route add default via {net.ROUTER4}
route add default via {net.ROUTER6}
"""
INTERNET_SETUP = f"""
link set lo up
link set downlink addrgenmode none
address add {net.ROUTER4}/30 dev downlink
address add {net.ROUTER6}/64 dev downlink nodad
link set downlink up
neighbour add {net.HOST6} lladdr {HOST_MAC} dev downlink nud permanent
route add local {net.SPARE} dev lo
""" + "".join(f"address add {address} dev lo{' nodad' * (':' in address)}\n"
              for address in net.MOCKED)


def unshare():
    uid, gid = os.getuid(), os.getgid()
    flags = linux.NEWNET | linux.NEWNS | linux.NEWPID | linux.NEWUTS | linux.NEWIPC
    linux.call("unshare", flags | (linux.NEWUSER if uid else 0))
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
        linux.keep_capabilities_across_exec()


def clean_environment():
    kept = {name: value for name, value in os.environ.items() if name.startswith(INHERITED)}
    os.environ.clear()
    os.environ.update(kept, PATH=PATH, HOME=files.HOME, OUTGATE=net.OUTGATE,
                      NODE_EXTRA_CA_CERTS=net.CA, PYTHONDONTWRITEBYTECODE="1")


def wire(machine):
    with open("/proc/self/ns/net") as host:
        seal.check(machine)
        linux.call("unshare", linux.NEWNET)
        seal.check(machine)
        Path(net.INTERNET).touch()
        linux.mount("/proc/self/ns/net", net.INTERNET, flags=linux.BIND)
        linux.call("setns", host.fileno(), linux.NEWNET)
    subprocess.run(["ip", "-batch", "-"], input=HOST_SETUP, text=True, check=True)
    subprocess.run(["nsenter", f"--net={net.INTERNET}", "ip", "-batch", "-"],
                   input=INTERNET_SETUP, text=True, check=True)


def fork(function, *args):
    """Runs the function in a child, which exits with what it returns."""
    pid = os.fork()
    if pid:
        return pid
    status = FAILED
    try:
        status = function(*args)
    except seal.Broken as error:
        print(f"lab: not sealed: {error}", file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    os._exit(status)


def supervise(child):
    """Passes signals on and reaps orphans until the child ends. The terminal sends it its own."""
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: os.kill(child, number))
    while True:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def run_mocks(machine, ready):
    from . import mocks
    os.setsid()
    mocks.serve(machine, lambda: os.write(ready, b"."))


def start_mocks(machine):
    reader, writer = os.pipe()
    fork(run_mocks, machine, writer)
    os.close(writer)
    with open(reader, "rb", buffering=0) as ready:
        return bool(ready.read(1))


def run_command(command):
    if os.getuid():
        linux.set_capabilities(0)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.environ.update(USER=pwd.getpwuid(os.getuid()).pw_name, PS1=r"lab:\w\$ ")
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"lab: {command[0]}: {error.strerror}", file=sys.stderr)
        return 127


def be_init(machine, binary, command):
    linux.call("prctl", linux.PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    socket.sethostname("lab")
    files.build(CHECKOUT, binary)
    wire(machine)
    if not start_mocks(machine):
        return FAILED
    return supervise(fork(run_command, command))


def main():
    binary = Path(os.environ.get("OUTGATE") or CHECKOUT / "build/outgate").absolute()
    if os.environ.get("OUTGATE") and not binary.exists():
        sys.exit(f"lab: OUTGATE names {binary}, which does not exist")
    machine = seal.network_id()
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # an inherited socket would be a way out
    os.umask(0o022)
    clean_environment()
    try:
        unshare()
    except OSError as error:
        sys.exit(f"lab: needs root or unprivileged user namespaces: {error.strerror}")
    return supervise(fork(be_init, machine, binary, sys.argv[1:] or ["bash", "--norc"]))


if __name__ == "__main__":
    sys.exit(main())
