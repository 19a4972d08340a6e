"""What is measured, beside whom, and the target."""

import dataclasses
from functools import partial

from . import approval, fleet, http2, jobs, measures, sites
from .contenders import dnsmasq, haproxy, kernel, nginx, nginx_inspecting, outgate, squid
from .rig import FAR_NAME

OURS, LIMIT, NO_NAT = "outgate", "kernel", "CNI, no NAT"
UNFENCED, SANDBOX_RUNTIME = "no sandbox", "sandbox-runtime"
BASE = "outgate at BASE"
FOR_SCALE = (LIMIT, NO_NAT, BASE)  # shown, but never the best peer


@dataclasses.dataclass
class Cost:
    """One figure of a row that has two sizes."""
    title: str
    most: float = None  # the target at the larger size...
    growth: float = None  # ...or as a multiple of the figure at the smaller


@dataclasses.dataclass
class Row:
    name: str
    title: str
    unit: str
    turns: dict  # for each contender or size, a measure and its arguments
    higher_is_better: bool = True
    peer: str = None  # whom outgate is compared with, if not the best
    ratio: float = None  # the target, as a multiple of the peer...
    most: float = None  # ...or in the row's unit
    added: float = None  # ...or as what it adds to a named peer, else to BASE, else to the best
    each: str = ""  # the operation that processor time is given for
    most_rounds: int = 100
    fewer_rounds: dict = dataclasses.field(default_factory=dict)  # for slow contenders
    pinned: bool = True
    setting: object = None  # given the rig, a context that the whole row runs in
    growth: dict = None  # for a row of two sizes, a Cost for each figure


def rates(kind, contenders, scale=1):
    return {name: (measures.rate, contender, kind, scale) for name, contender in contenders.items()}


def sizes(few, many, noun, turn):
    return {f"{size:,} {noun}": turn(size) for size in (few, many)}


def job_rows(name, title, job, plain=None, inspecting=None):
    """A job through tunnels and under inspection, each beside a rival that does the same."""
    for suffix, terms, rival, fence, ratio in [
            ("", "", SANDBOX_RUNTIME, jobs.sandbox_runtime, plain),
            ("-inspect", " inspect", "mitmproxy", jobs.mitmproxy, inspecting)]:
        yield Row(name + suffix, title + ", inspected" * bool(terms), "ms",
                  {OURS: (jobs.times, job, partial(jobs.outgate, terms=terms)),
                   UNFENCED: (jobs.times, job, jobs.unfenced),
                   rival: (jobs.times, dataclasses.replace(job, runs=1), fence)},
                  higher_is_better=False, peer=UNFENCED, ratio=ratio, each="job",
                  most_rounds=15 if ratio else 3, fewer_rounds={rival: 1}, pinned=False,
                  setting=partial(sites.site, name=job.host, content=job.content))


BY_SNI = {OURS: outgate, "HAProxy": haproxy, "nginx": nginx}
BULK = {OURS: outgate, "HAProxy": partial(haproxy, bulk=True), "nginx": partial(nginx, bulk=True),
        "Squid": squid, LIMIT: kernel}

ROWS = [
    *job_rows("fetch", "One fetch of 30 kB", jobs.Fetches("page", runs=measures.STARTS), 1.5, 1.65),
    *job_rows("connections", "400 connections, 8 at a time", jobs.Fetches("reply", 400, 400, 8),
              1.05, 1.1),
    *job_rows("requests", "4,000 requests on 8 connections", jobs.Fetches("reply", 4000, 8, 8),
              1.4, 1.7),
    *job_rows("blob", "512 MiB", jobs.Fetches("blob"), 1.2, 1.5),
    *job_rows("far", "20 connections in turn, 20 ms away",
              jobs.Fetches("reply", 20, 20, host=FAR_NAME), 1.02, 0.7),
    *job_rows("clone", "`git clone`, 20 ms away", jobs.CLONE),
    *job_rows("install", "`npm install`, 20 ms away", jobs.INSTALL),
    Row("sni", "New tunnels by SNI", "/s", rates("tunnels", {**BY_SNI, LIMIT: kernel}),
        peer="nginx", ratio=1.1, each="tunnel"),
    Row("sni-unpinned", "New tunnels by SNI, on shared cores", "/s", rates("tunnels", BY_SNI),
        peer="nginx", ratio=1, each="tunnel", pinned=False),
    Row("connect", "New tunnels by CONNECT", "/s",
        rates("tunnels", {OURS: partial(outgate, via="connect"), "Squid": squid}),
        ratio=2, each="tunnel"),
    Row("naming", "New tunnels, with their program named", "/s",
        rates("tunnels", {OURS: outgate, "no naming": partial(outgate, naming=False)}),
        ratio=0.9, each="tunnel"),
    Row("download", "Bulk download", "MiB/s", rates("download", BULK, measures.BLOCK_MIB),
        ratio=1.15, each="MiB"),
    Row("upload", "Bulk upload", "MiB/s", rates("upload", BULK, measures.BLOCK_MIB),
        peer="HAProxy", ratio=1, each="MiB"),
    Row("trips", "Small round trips", "/s",
        rates("trips", {**BY_SNI, "Squid": squid, LIMIT: kernel}),
        peer="nginx", ratio=1, each="round trip"),
    Row("dns", "Cached DNS answers", "/s",
        rates("questions", {OURS: partial(outgate, via="dns"), "dnsmasq": dnsmasq}), each="answer"),
    Row("inspect", "Inspected requests", "/s",
        rates("requests", {OURS: partial(outgate, via="inspect"), "nginx": nginx_inspecting}),
        ratio=1.1, each="request"),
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
         "bubblewrap": (measures.starts, measures.bubblewrap)},
        higher_is_better=False, ratio=2, each="start"),
    Row("run-inspect", "`run -- true` with a rule that inspects", "ms",
        {OURS: (measures.starts, partial(measures.run, terms=" inspect")),
         "no inspection": (measures.starts, measures.run)},
        higher_is_better=False, peer="no inspection", added=3, each="start"),
    Row("checkout", "`run -- true` in a repository of 100,000 files", "ms",
        {OURS: (measures.starts, measures.run, 100_000),
         "empty folder": (measures.starts, measures.run),
         "empty folder with a bare /etc": (measures.starts, measures.run_with_bare_etc)},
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
        higher_is_better=False, most=1.5, most_rounds=1),
    Row("flows", "Idle tunnels", "KiB",
        sizes(900, 9000, "flows", lambda size: (measures.idle_tunnels, outgate, size, True)),
        most_rounds=3,
        growth={"value": Cost("memory for each, KiB"),
                "cpu": Cost("CPU for a new tunnel beside them, µs")}),
    Row("names", "Names", "KiB",
        sizes(1000, 10_000, "names", lambda size: (measures.names, size)), most_rounds=3,
        growth={"value": Cost("memory for each, KiB"), "first": Cost("CPU for a first answer, µs"),
                "cpu": Cost("CPU for a later answer, µs")}),
    Row("tasks", "Idle tasks", "MiB",
        sizes(20, 1000, "tasks", lambda size: (measures.idle_tasks, size, True)), most_rounds=1,
        growth={"value": Cost("proportional memory for each, MiB", most=1.5),
                "kernel": Cost("kernel memory for each, KiB"),
                "create": Cost("`create` beside them, ms", growth=1.1),
                "run": Cost("`run -- true` beside them, ms", growth=1.1),
                "bubblewrap": Cost("bubblewrap alone beside them, ms")}),
]
