"""How long a held connection still waits once a person has answered."""

import contextlib
import itertools
import json
import statistics
import subprocess
import time

from lab import client, net

from .contenders import create_command
from .rig import DOMAIN, TUNNEL_PORT, Failure, call, inside

ANSWERS = 7  # in one turn
CLIENT = f"""
import socket, sys
for target in map(bytes.strip, sys.stdin.buffer):
    with socket.create_connection(("{net.GATEWAY4}", {net.PROXY})) as proxy:
        proxy.sendall(b"CONNECT %s HTTP/1.1\\r\\nHost: %s\\r\\n\\r\\n" % (target, target))
        print(proxy.recv(12).decode(), flush=True)
"""


def delay(name, held, target):
    print(target, file=held.stdin, flush=True)
    client.wait_for(lambda: target in call("outgate", "pending", name), "the question")
    began = time.perf_counter()
    with subprocess.Popen(["outgate", "approve", name, target], stdout=subprocess.DEVNULL):
        status = held.stdout.readline()
        seconds = time.perf_counter() - began
    if status != "HTTP/1.1 200\n":
        raise Failure(f"the held tunnel got {status!r}")
    return seconds


@contextlib.contextmanager
def delays(rig):
    task = json.loads(call(*create_command(rig.folder() / "log", "--ask")))
    targets = (f"a{number}.{DOMAIN}:{TUNNEL_PORT}" for number in itertools.count())
    try:
        with subprocess.Popen([*inside(task["netns"]), "/usr/bin/python3", "-c", CLIENT], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as held:
            yield lambda: {"value": 1e3 * statistics.median(
                delay(task["task"], held, next(targets)) for _ in range(ANSWERS))}
    finally:
        call("outgate", "stop", task["task"])
