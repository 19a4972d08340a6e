"""How each figure is taken.

A measure is a context that yields a function. Each call of it is one turn, and returns figures.
"""

import contextlib
import json
import os
import shlex
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from lab import client

from . import contenders
from .rig import (DOMAIN, FRONT, NOBODY, Failure, call, cpu_seconds, inside, kernel_memory,
                  listening, memory, running)

BLOCK_MIB = 64
STARTS = 7  # in one turn
BUBBLEWRAP = ("bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --ro-bind /etc /etc "
              "--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 "
              "--proc /proc --dev /dev --tmpfs /tmp").split()
BARE_ETC = "group hosts ld.so.cache nsswitch.conf passwd resolv.conf".split()
NODE = "/run/netns/node"  # the plugin's host: its connection tracking must not slow the others
BRIDGE = {"cniVersion": "1.0.0", "name": "bench", "type": "bridge", "bridge": "bench0",
          "isGateway": True, "ipam": {"type": "host-local", "subnet": "10.10.0.0/16",
                                      "routes": [{"dst": "0.0.0.0/0"}]}}


@contextlib.contextmanager
def rate(rig, contender, kind, scale=1):
    """Operations a second, processor time for each, and how busy each side was."""
    def turn(seconds=rig.options.seconds):
        result = rig.load(way, kind, f"--seconds={seconds}", way.answer)
        done = result["count"] * scale
        figures = {"value": done / result["seconds"],
                   "load_busy": 100 * result["load_cpu"] / result["seconds"]}
        if way.pids:
            figures.update(cpu=1e6 * result["cpu"] / done,
                           busy=100 * result["cpu"] / result["seconds"])
        return figures

    with contender(rig) as way:
        turn(0.1)
        yield turn


def afresh(take):
    """Makes a measure of a function that starts its own contender for each turn."""
    return lambda rig, *arguments: contextlib.nullcontext(lambda: take(rig, *arguments))


@afresh
def idle_tunnels(rig, contender, count, then_churn=False):
    with contender(rig) as way:
        rig.load(way, "tunnels", "--most=20", "--parallel=1")
        before = memory(way.pids, "Anonymous")
        with rig.holding(way, count):
            figures = {"value": (memory(way.pids, "Anonymous") - before) / count}
            if then_churn:
                result = rig.load(way, "tunnels", f"--seconds={rig.options.seconds}")
                figures["cpu"] = 1e6 * result["cpu"] / result["count"]
    return figures


@afresh
def names(rig, count):
    with contenders.outgate(rig, "dns") as way:
        rig.load(way, "questions", "--most=1", way.answer)
        before = memory(way.pids, "Anonymous")
        first, again = (rig.load(way, "questions", f"--names={count}", f"--most={most}", way.answer)
                        for most in (count, 20000))
        return {"value": (memory(way.pids, "Anonymous") - before) / count,
                "first": 1e6 * first["cpu"] / first["count"],
                "cpu": 1e6 * again["cpu"] / again["count"]}


def milliseconds(results):
    return {"value": 1e3 * statistics.median(result["seconds"] for result in results),
            "cpu": 1e6 * statistics.median(result["cpu"] for result in results)}


def make_repository(work, files):
    for number in range(files):
        path = work / f"{number // 1000}/{number // 20}/{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    call("sh", "-ec", "git init; git add .; git -c user.name=lab -c user.email=lab@ok.test "
         f"commit -qm files; chown -R {NOBODY}:{NOBODY} .", cwd=work)


@contextlib.contextmanager
def starts(rig, start, files=0):
    """The median of several starts. `start` is given a folder for logs, with `work` in it."""
    folder = rig.folder()
    if files:
        make_repository(folder / "work", files)
    start(rig, folder)
    yield lambda: milliseconds([start(rig, folder) for _ in range(STARTS)])


def as_nobody(rig, folder, *command, **options):
    work = folder / "work"
    work.mkdir(exist_ok=True)
    os.chown(work, NOBODY, NOBODY)
    return rig.time(*command, flags=[f"--user={NOBODY}", "--orphans"], cwd=work,
                    **options)[0]


def bubblewrap(rig, folder):
    work = folder / "work"
    return as_nobody(rig, folder, *BUBBLEWRAP, "--bind", work, work, "true")


def run(rig, folder, terms="", wrapper=()):
    return as_nobody(rig, folder, "outgate", "run", "--allow", f"*.{DOMAIN}{terms}",
                     "--log", f"{folder}/logs/", "--", "true",
                     wrapper=[*wrapper, *shlex.split(rig.options.attach)])


def run_with_bare_etc(rig, folder):
    """With nothing to search and next to nothing to copy. The clock starts after the mount."""
    etc = folder / "etc"
    if not etc.exists():
        etc.mkdir(0o755)
        call("cp", "-L", *BARE_ETC, etc, cwd="/etc")
    return run(rig, folder, wrapper=["unshare", "--mount", "sh", "-ec",
                                     'mount --bind "$0" /etc; exec "$@"', etc])


def create(rig, folder):
    others = contenders.outgate_processes()
    result, output = rig.time(*contenders.create_command(folder))
    result["cpu"] += cpu_seconds(contenders.outgate_processes().keys() - others.keys())
    call("outgate", "stop", json.loads(output)["task"])
    return result


def bridge(rig, folder, masquerade=True):
    """The container's namespace is made before the clock starts, as a runtime would make it."""
    def plugin(verb):
        return rig.time("/usr/lib/cni/bridge", wrapper=inside(NODE),
                        input=json.dumps({**BRIDGE, "ipMasq": masquerade}),
                        env={"CNI_COMMAND": verb, "CNI_CONTAINERID": "bench", "CNI_IFNAME": "eth0",
                             "CNI_NETNS": "/run/netns/container", "CNI_PATH": "/usr/lib/cni",
                             "PATH": os.environ["PATH"]})

    if not os.path.exists(NODE):
        call("ip", "netns", "add", os.path.basename(NODE))
    call("ip", "netns", "add", "container")
    result, output = plugin("ADD")
    plugin("DEL")
    call("ip", "netns", "delete", "container")
    if not json.loads(output).get("ips"):
        raise Failure(f"no address in {output}")
    return result


def settled_kernel_memory():
    """The kernel frees namespaces in the background. Waits, a few seconds at most, for that."""
    now = kernel_memory()
    for _ in range(12):
        time.sleep(0.25)
        before, now = now, kernel_memory()
        if abs(before - now) < 128:
            break
    return now


def stop_all(tasks):
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda task: call("outgate", "stop", task), tasks))
    client.wait_for(lambda: not contenders.outgate_processes(), "the tasks to end")


@afresh
def idle_tasks(rig, count, then_start=False):
    folder, tasks, before = rig.folder(), [], settled_kernel_memory()
    try:
        for _ in range(count):
            tasks.append(json.loads(call(*contenders.create_command(folder)))["task"])
        pids = contenders.outgate_processes()
        if len(pids) < 2 * count:
            raise Failure(f"{count} tasks have only {len(pids)} processes")
        figures = {"value": memory(pids, "Pss") / 1024 / count,
                   "kernel": (settled_kernel_memory() - before) / count}
        for start in (create, run, bubblewrap) * then_start:
            results = [start(rig, folder) for _ in range(3 * STARTS)]
            figures[start.__name__] = milliseconds(results)["value"]
        return figures
    finally:
        stop_all(tasks)


@afresh
def idle_haproxies(rig, count):
    folder, ports = rig.folder(), [next(contenders.PORTS) for _ in range(count)]
    with contextlib.ExitStack() as undo:
        peers = []
        for port in ports:
            (folder / f"{port}").write_text(
                contenders.haproxy_configuration(f"{FRONT}:{port}", 1000))
            peers.append(undo.enter_context(
                running(["haproxy", "-db", "-f", folder / f"{port}"], os.devnull)))
        for port in ports:
            client.wait_for(lambda: listening("self", "tcp", port), "HAProxy to listen")
        total = memory([peer.pid for peer in peers], "Pss")
        for peer in peers:
            peer.terminate()  # all at once, which is quicker
    return {"value": total / 1024 / count}
