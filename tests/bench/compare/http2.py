"""Requests over HTTP/2, made by h2load: 16 at a time on each of two connections."""

import contextlib
import re
import resource
from pathlib import Path

from lab import net

from . import contenders
from .rig import FRONT, HTTPS_PORT, NAME, ORIGIN, ORIGINS, Failure, call, cpu_seconds, serving

BODY_SIZE = 1024  # as the origin of HTTP/1.1 sends


def outgate(rig, port):
    return contenders.outgate(rig, "inspect", port=port)


def nginx(rig, port):
    return contenders.nginx_inspecting(rig, listen="ssl http2", port=port,
                                       module="proxy" if port == HTTPS_PORT else "grpc")


@contextlib.contextmanager
def mitmproxy(rig, port):
    """It prints each request, which is its log. It finds the origin in the lab's hosts file."""
    hosts, listen = Path("/etc/hosts"), next(contenders.PORTS)
    before = hosts.read_text()
    hosts.write_text(f"{before}{ORIGIN} {NAME}\n")
    with contenders.peer(rig, f"mitmdump --mode reverse:https://{NAME}:{port} --set confdir=@ "
                         f"--listen-host {FRONT} --listen-port {listen} "
                         "--set connection_strategy=lazy "
                         f"--set ssl_verify_upstream_trusted_ca={net.CA}", "", listen,
                         log="output") as way, contextlib.ExitStack() as undo:
        undo.callback(hosts.write_text, before)
        yield way


@contextlib.contextmanager
def origin(rig):
    """nginx, which yields its port and its process."""
    folder, port = rig.folder(), next(contenders.PORTS)
    command = contenders.nginx_origin(
        folder, port, rig.pem, f"keepalive_requests 100000000; return 200 {'x' * BODY_SIZE};",
        listen="ssl http2")
    with serving(rig.beside(ORIGINS, *command), folder / "output", port) as process:
        yield port, [process.pid]


def count_answers(output):
    """Only whole answers of the right size count, and any other fails the turn."""
    done, failed = map(int, re.search(r"(\d+) succeeded, (\d+) failed", output).groups())
    received = int(re.search(r"\((\d+)\) data", output)[1])
    if "protocol: h2" not in output or failed or not done or received < done * BODY_SIZE:
        raise Failure(output[-600:])
    return done


def load_seconds(origins):
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime + cpu_seconds(origins)


@contextlib.contextmanager
def rate(rig, contender, both, least_seconds):
    def turn():
        seconds = max(rig.options.seconds, least_seconds)
        before, load_before = cpu_seconds(way.pids), load_seconds(origins)
        done = count_answers(call(*rig.beside(
            way.namespace, "h2load", "-c2", "-m16", f"--duration={round(seconds * 1000)}ms",
            f"--connect-to={way.address}:{way.port}", f"https://{NAME}:{port}/0123456789")))
        cpu = cpu_seconds(way.pids) - before
        way.records += done
        return {"value": done / seconds, "cpu": 1e6 * cpu / done, "busy": 100 * cpu / seconds,
                "load_busy": 100 * (load_seconds(origins) - load_before) / seconds}

    with origin(rig) if both else contextlib.nullcontext((HTTPS_PORT, rig.origins)) as found:
        port, origins = found
        with contender(rig, port) as way:
            turn()
            yield turn


def turns(named, both=True, least_seconds=1):
    """A turn makes its own connections, so it must be long beside their handshakes."""
    return {name: (rate, contender, both, least_seconds) for name, contender in named.items()}
