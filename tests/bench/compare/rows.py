"""What is measured, beside whom, and the target."""

import dataclasses
from functools import partial

from . import approval, fleet, http2, measures
from .contenders import dnsmasq, haproxy, kernel, nginx, nginx_inspecting, outgate, squid

OURS, LIMIT, NO_NAT, WITH_CA = "outgate", "kernel", "CNI, no NAT", "with a CA"
BASE = "outgate at BASE"
FOR_SCALE = (LIMIT, NO_NAT, WITH_CA, BASE)  # shown, but never the best peer


@dataclasses.dataclass
class Row:
    name: str
    title: str
    unit: str
    turns: dict  # for each contender or size, a measure and its arguments
    higher_is_better: bool = True
    ratio: float = None  # the target, as a multiple of the best peer...
    most: float = None  # ...or in the row's unit
    added: float = None  # ...or as what it adds to BASE, or without one to the best peer
    each: str = ""  # the operation that processor time is given for
    most_rounds: int = 100
    growth: dict = None  # for a row of two sizes, the titles of its figures


def rates(kind, contenders, scale=1):
    return {name: (measures.rate, contender, kind, scale) for name, contender in contenders.items()}


def sizes(count, noun, turn):
    return {f"{size:,} {noun}": turn(size) for size in (count, 10 * count)}


BY_SNI = {OURS: outgate, "HAProxy": haproxy, "nginx": nginx}
BULK = {OURS: outgate, "HAProxy": partial(haproxy, bulk=True), "nginx": partial(nginx, bulk=True),
        "Squid": squid, LIMIT: kernel}

ROWS = [
    Row("sni", "New tunnels by SNI", "/s", rates("tunnels", {**BY_SNI, LIMIT: kernel}),
        ratio=1, each="tunnel"),
    Row("connect", "New tunnels by CONNECT", "/s",
        rates("tunnels", {OURS: partial(outgate, via="connect"), "Squid": squid}),
        ratio=2, each="tunnel"),
    Row("naming", "New tunnels, with their program named", "/s",
        rates("tunnels", {OURS: outgate, "no naming": partial(outgate, naming=False)}),
        ratio=0.9, each="tunnel"),
    Row("download", "Bulk download", "MiB/s", rates("download", BULK, measures.BLOCK_MIB),
        ratio=1.15, each="MiB"),
    Row("upload", "Bulk upload", "MiB/s", rates("upload", BULK, measures.BLOCK_MIB), each="MiB"),
    Row("trips", "Small round trips", "/s",
        rates("trips", {**BY_SNI, "Squid": squid, LIMIT: kernel}), ratio=1, each="round trip"),
    Row("dns", "Cached DNS answers", "/s",
        rates("questions", {OURS: partial(outgate, via="dns"), "dnsmasq": dnsmasq}), each="answer"),
    Row("inspect", "Inspected requests", "/s",
        rates("requests", {OURS: partial(outgate, via="inspect"), "nginx": nginx_inspecting}),
        each="request"),
    Row("secret", "Inspected requests with a secret, responses checked", "/s",
        rates("requests", {OURS: partial(outgate, via="secret"),
                           "nginx": partial(nginx_inspecting, secret=True)}), each="request"),
    Row("http2", "Inspected HTTP/2, to a server of HTTP/1.1", "/s",
        http2.turns({OURS: http2.outgate, "nginx": http2.nginx}, both=False),
        ratio=0.9, each="request", most_rounds=15),
    Row("http2-both", "Inspected HTTP/2 on both sides", "/s",
        http2.turns({OURS: http2.outgate, "nginx": http2.nginx}),
        ratio=0.9, each="request", most_rounds=15),
    Row("http2-mitmproxy", "The same, beside mitmproxy", "/s",
        http2.turns({OURS: http2.outgate, "mitmproxy": http2.mitmproxy}, least_seconds=2),
        ratio=10, each="request", most_rounds=7),
    Row("run", "`run -- true`, start to exit", "ms",
        {OURS: (measures.starts, measures.run),
         "bubblewrap": (measures.starts, measures.bubblewrap),
         WITH_CA: (measures.starts, partial(measures.run, terms=" inspect"))},
        higher_is_better=False, ratio=2, each="start"),
    Row("checkout", "`run -- true` in a repository of 100,000 files", "ms",
        {OURS: (measures.starts, measures.run, 100_000),
         "empty folder": (measures.starts, measures.run)},
        higher_is_better=False, added=10, each="start"),
    Row("create", "`create`", "ms",
        {OURS: (measures.starts, measures.create),
         "CNI bridge": (measures.starts, measures.bridge),
         NO_NAT: (measures.starts, partial(measures.bridge, masquerade=False))},
        higher_is_better=False, ratio=0.25, each="start"),
    Row("approve", "An approval, until the held tunnel is open", "ms", {OURS: (approval.delays,)},
        higher_is_better=False, most=50),
    Row("exec", "`exec -- true`, start to exit", "ms", {OURS: (fleet.execs,)},
        higher_is_better=False, most=10),
    Row("refresh", "`refresh --all` over 200 tasks", "ms", {OURS: (fleet.refreshes, 200)},
        higher_is_better=False, most=2000),
    Row("tunnel-memory", "Memory for each idle tunnel", "KiB",
        {name: (measures.idle_tunnels, contender, 2000)
         for name, contender in {**BY_SNI, "Squid": squid}.items()},
        higher_is_better=False, most=1, most_rounds=3),
    Row("task-memory", "Memory for each of 200 idle tasks", "MiB",
        {OURS: (measures.idle_tasks, 200), "HAProxy": (measures.idle_haproxies, 200)},
        higher_is_better=False, most=1.5, most_rounds=2),
    Row("flows", "Idle tunnels", "KiB",
        sizes(900, "flows", lambda size: (measures.idle_tunnels, outgate, size, True)),
        most_rounds=3,
        growth={"value": "memory for each, KiB", "cpu": "CPU for a new tunnel beside them, µs"}),
    Row("names", "Names", "KiB", sizes(1000, "names", lambda size: (measures.names, size)),
        most_rounds=3,
        growth={"value": "memory for each, KiB", "first": "CPU for a first answer, µs",
                "cpu": "CPU for a later answer, µs"}),
    Row("tasks", "Idle tasks", "MiB", sizes(20, "tasks", lambda size: (measures.idle_tasks, size)),
        most_rounds=2,
        growth={"value": "proportional memory for each, MiB",
                "kernel": "kernel memory for each, KiB", "create": "`create`, ms"}),
]
