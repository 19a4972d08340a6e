"""The network and the processes that every contender shares.

    clients ==veth== the lab's host ==veth== origin

A peer runs on the host. outgate's clients sit in its own sandbox namespace instead, behind a veth
that this one copies. The origin has a namespace and link of its own, which keeps the lab's mocks
and packet recorder out of the path.
"""

import contextlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

from lab import client, linux, net

NAME, DOMAIN = "n00000.bench.test", "bench.test"
FRONT, CLIENT = "10.9.0.1", "10.9.0.2"
BACK, ORIGIN = "198.51.100.129", "198.51.100.130"
FAR_ROUTER, FAR, FAR_NAME = "198.51.100.133", "198.51.100.134", f"far.{DOMAIN}"
TUNNEL_PORT, HTTPS_PORT = 443, 8443
CLIENTS, ORIGINS = "/run/netns/clients", "/run/netns/origin"
WORK = Path("/run/bench")
PEERS = Path("/run/peers")  # those that are not Debian's
BASE_FOLDER = Path(net.STATE) / "base"
NOBODY = 65534


class Failure(Exception):
    """A contender did not do the work. It gets no figure."""


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120,
                          **options)
    if done.returncode:
        raise Failure(f"{(done.stderr or done.stdout).strip()[-600:]} (status {done.returncode})")
    return done.stdout


def inside(namespace):
    return ["nsenter", f"--net={namespace}"] if namespace else []


def cpu_seconds(pids):
    """User and system time, from each process's clock, as clock_getcpuclockid() names it."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def kibibytes(path, *fields):
    text = Path(path).read_text()
    return sum(int(re.search(rf"^{field}:\s*(\d+)", text, re.M)[1]) for field in fields)


def memory(pids, field):
    return sum(kibibytes(f"/proc/{pid}/smaps_rollup", field) for pid in pids)


def kernel_memory():
    """Of the whole machine, in KiB. Stacks are part of VmallocUsed."""
    caches = map(str.split, Path("/proc/slabinfo").read_text().splitlines()[2:])
    in_use = sum(int(cache[1]) * int(cache[3]) for cache in caches)
    return in_use / 1024 + kibibytes("/proc/meminfo", "PageTables", "Percpu", "VmallocUsed")


def listening(pid, protocol, port):
    """Whether the process's namespace has a socket that waits on the port."""
    table = Path(f"/proc/{pid}/net/{protocol}").read_text()
    return f":{port:04X} 00000000:0000" in table


@contextlib.contextmanager
def running(command, output, stop=signal.SIGTERM, **options):
    with open(output, "ab") as file:
        process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=file,
                                   stderr=file, start_new_session=True, **options)
    try:
        yield process
    finally:
        process.send_signal(stop)
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextlib.contextmanager
def serving(command, output, port, protocol="tcp", **options):
    with running(command, output, **options) as process:
        client.wait_for(lambda: process.poll() is not None
                        or listening(process.pid, protocol, port), f"{command[0]} to listen")
        if process.returncode is not None:
            raise Failure(Path(output).read_text()[-600:])
        yield process


def join(name, near, far, link):
    call("ip", "netns", "add", name)
    call("ip", "-batch", "-", input=f"link add {name} {link} type veth peer name eth0 {link} "
         f"netns {name}\naddress add {near}/30 dev {name}\nlink set {name} up\n")
    call("ip", "-netns", name, "-batch", "-", input=f"address add {far}/30 dev eth0\n"
         f"link set lo up\nlink set eth0 up\nroute add default via {near}\n")


def set_tcp(namespace):
    """Gives a namespace of the lab the TCP that outgate uses towards its sandbox."""
    call(*inside(namespace), "sh", "-ec", "cd /proc/sys/net/ipv4; "
         "echo reno >tcp_congestion_control; echo 0 >tcp_slow_start_after_idle")


def sandbox_link():
    """The settings of the veth that outgate makes."""
    task = json.loads(call("outgate", "create", "--log", WORK / "probe.jsonl"))
    link, = json.loads(call(*inside(task["netns"]), "ip", "-json", "-details", "link", "show",
                            "eth0"))
    call("outgate", "stop", task["task"])
    return (f"mtu {link['mtu']} numtxqueues {link['num_tx_queues']} "
            f"numrxqueues {link['num_rx_queues']} gso_max_size {link['gso_max_size']}")


class Rig:
    def __init__(self, options, undo):
        client.check_seal()
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.options = options
        self.program = shutil.copy(options.load, f"{net.STATE}/bin/load")
        if options.base:
            BASE_FOLDER.mkdir()
            shutil.copy(options.base, BASE_FOLDER / "outgate")
        if options.peers:
            PEERS.mkdir()
            linux.mount(str(options.peers), str(PEERS), flags=linux.BIND)
        self.origins = []
        self.share_cores(pinned=True)
        self.mount_work(undo)
        self.link = sandbox_link()
        join("clients", FRONT, CLIENT, self.link)
        join("origin", BACK, ORIGIN, "mtu 1500")
        for namespace in (None, CLIENTS, ORIGINS):
            set_tcp(namespace)
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")  # of the lab's host
        self.pem = WORK / "site.pem"
        self.pem.write_text(client.ask("certificate", name=NAME))
        self.origins = [process.pid for process in self.start_origins(undo)]

    def share_cores(self, pinned):
        """Gives the contender the last core and the load the others, or both all of them."""
        cpus = sorted(os.sched_getaffinity(0))
        pinned = pinned and len(cpus) > 1 and not self.options.unpinned
        self.contender_cpus, self.load_cpus = (cpus[-1:], cpus[:-1]) if pinned else (cpus, cpus)
        for pid in self.origins:
            os.sched_setaffinity(pid, self.load_cpus)

    def mount_work(self, undo):
        """Every log goes below one folder, at a path that every user can reach."""
        folder = undo.enter_context(tempfile.TemporaryDirectory(dir=self.options.logs))
        os.chmod(folder, 0o755)
        WORK.mkdir()
        linux.mount(folder, str(WORK), flags=linux.BIND)

    def start_origins(self, undo):
        for port, protocol, command in [
            (TUNNEL_PORT, "tcp", [self.program, "origin", f"--port={TUNNEL_PORT}"]),
            (HTTPS_PORT, "tcp", [self.program, "https-origin", f"--port={HTTPS_PORT}", self.pem]),
            (53, "udp", ["dnsmasq", "--keep-in-foreground", "--conf-file=", "--pid-file=",
                         "--no-resolv", "--no-hosts", f"--local=/{DOMAIN}/", "--local-ttl=3600",
                         f"--address=/{DOMAIN}/{ORIGIN}", f"--address=/{FAR_NAME}/{FAR}",
                         "--log-facility=-"]),
        ]:
            yield undo.enter_context(serving(self.beside(ORIGINS, *command), WORK / "origin.out",
                                             port, protocol))

    def finding_base(self):
        return mock.patch.dict(os.environ, PATH=f"{BASE_FOLDER}:{os.environ['PATH']}")

    def folder(self):
        path = Path(tempfile.mkdtemp(dir=WORK))
        path.chmod(0o777)
        return path

    def beside(self, namespace, *command):
        """The command, in a namespace and on the processors of the load."""
        return ["taskset", "--cpu-list", ",".join(map(str, self.load_cpus)), *inside(namespace),
                *map(str, command)]

    def pin(self, pids):
        for pid in pids:
            for thread in os.listdir(f"/proc/{pid}/task"):
                os.sched_setaffinity(int(thread), self.contender_cpus)

    def load_command(self, way, kind, *arguments):
        return self.beside(way.namespace, self.program, kind, f"--address={way.address}",
                           f"--port={way.port}", *["--proxy"] * way.proxy, *way.options,
                           *arguments)

    def load(self, way, kind, *arguments):
        """Runs a client. Returns its count and seconds, and the processor time of each side."""
        output = call(*self.load_command(way, kind, *arguments),
                      *(f"--contender={pid}" for pid in way.pids),
                      *(f"--origin={pid}" for pid in self.origins))
        result = json.loads(output.splitlines()[-1])
        operations = result["count"] if kind in ("tunnels", "questions", "requests") else 1
        way.records += operations * (1 if kind in ("questions", "requests") else way.tunnel_lines)
        return result

    @contextlib.contextmanager
    def holding(self, way, count):
        """Keeps idle tunnels open, and afterwards checks that each still works."""
        with subprocess.Popen(self.load_command(way, "hold", f"--most={count}"), text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE) as holder:
            if json.loads(holder.stdout.readline() or "{}").get("count") != count:
                raise Failure(holder.communicate()[1].strip() or "too slow to open the tunnels")
            yield
            errors = holder.communicate()[1]
            if holder.returncode:
                raise Failure(errors.strip())
        way.records += count * way.tunnel_lines

    def time(self, *command, flags=(), wrapper=(), **options):
        """Runs a command. Returns its seconds and processor time, and what it printed."""
        output, _, result = call(*wrapper, self.program, "time", *flags, "--", *command,
                                 **options).rstrip().rpartition("\n")
        return json.loads(result), output
