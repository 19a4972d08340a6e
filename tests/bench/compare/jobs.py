"""Whole jobs, from start to exit, with a sandbox and without.

A fence is a context that yields what to put before a job's command, variables for it, and the
processes that work for it from outside.
"""

import collections
import contextlib
import dataclasses
import filecmp
import json
import os
import shlex
import shutil

from lab import net, pki

from . import contenders, sites
from .measures import milliseconds
from .rig import DOMAIN, FAR_NAME, FRONT, NOBODY, PEERS, Failure, call, cpu_seconds

# OpenSSL 3.0 takes longer over the machine's roots than any sandbox to start, which would flatter
# them all. So curl gets the end of its bundle, where the one CA is that it needs.
CURL = (f'tail -n 30 "${{CURL_CA_BUNDLE:-{pki.BUNDLE}}}" >/tmp/bench-ca.pem; '
        "exec curl --cacert /tmp/bench-ca.pem --no-progress-meter --http1.1 "
        "-w '%{http_code} %{size_download} %{num_connects}\\n'")


@dataclasses.dataclass
class Fetches:
    """curl gets one file many times. A trial keeps each copy, and the timed runs count bytes."""
    content: str
    requests: int = 1
    connections: int = 1
    parallel: int = 1
    host: str = sites.NEAR_NAME
    runs: int = 1  # in one turn

    def script(self, trial):
        return " ".join([
            CURL, "-o 'copy#1'" if trial else "-o /dev/null",
            *["-H 'Connection: close'"] * (1 < self.requests == self.connections),
            *[f"-Z --parallel-immediate --parallel-max {self.parallel}"] * (self.parallel > 1),
            f"'https://{self.host}:{sites.PORT}/{self.content}?[1-{self.requests}]'"])

    def check(self, output, work, trial):
        lines = [line.split() for line in output.splitlines()]
        answers = collections.Counter(" ".join(line[:2]) for line in lines)
        if answers != {f"200 {sites.SIZES[self.content]}": self.requests}:
            raise Failure(f"of {self.requests} requests, the statuses and sizes are {answers}")
        # nginx ends a connection after 1,000 requests, and curl may share them out unevenly.
        made = sum(int(line[2]) for line in lines)
        if not self.connections <= made <= self.connections + self.requests // 1000:
            raise Failure(f"{made} connections, for {self.connections}")
        for number in range(self.requests * trial):
            if not filecmp.cmp(work / f"copy{number + 1}", sites.ROOT / self.content, False):
                raise Failure(f"answer {number + 1} has wrong bytes")


@dataclasses.dataclass
class Download:
    """A command that must leave a copy of the content in a folder."""
    content: str
    command: str
    folder: str
    host: str = FAR_NAME
    runs: int = 1

    def script(self, trial):
        return f"exec {self.command}"

    def check(self, output, work, trial):
        call("diff", "--recursive", "--brief", "--exclude=.*", sites.ROOT / self.content,
             work / self.folder)


FAR_SITE = f"https://{FAR_NAME}:{sites.PORT}"
CLONE = Download("project", f"git clone -q {FAR_SITE}/project/.git project", "project")
INSTALL = Download("packages", "npm install --silent --no-audit --no-fund --no-update-notifier "
                   f"--prefix . --cache cache --registry {FAR_SITE}/registry/ p0", "node_modules")


def unfenced(rig, folder):
    return contextlib.nullcontext(([], {}, []))


def outgate(rig, folder, terms=""):
    command = ["outgate", "run", "--allow", f"*.{DOMAIN}:{sites.PORT}{terms}",
               "--log", f"{folder}/logs/", *["--env", "NODE_EXTRA_CA_CERTS"] * (not terms), "--"]
    return contextlib.nullcontext((command, {}, []))


def sandbox_runtime(rig, folder):
    (folder / "settings").write_text(json.dumps({
        "network": {"allowedDomains": [f"*.{DOMAIN}"], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": [".", "/tmp"], "denyWrite": []}}))
    return contextlib.nullcontext(([PEERS / "bin/node", PEERS / "npm/node_modules/.bin/srt",
                                    "--settings", folder / "settings", "--"], {}, []))


@contextlib.contextmanager
def mitmproxy(rig, folder):
    """It is already running, and fences nothing: the job is only told of it."""
    port = next(contenders.PORTS)
    with contenders.peer(rig, f"mitmdump --set confdir={folder} --listen-host {FRONT} "
                         f"--listen-port {port} --set stream_large_bodies=1m "
                         f"--set ssl_verify_upstream_trusted_ca={net.CA}", "", port,
                         log="output") as way:
        yield [], {"https_proxy": f"http://{FRONT}:{port}", **dict.fromkeys(
            ["CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"],
            f"{folder}/mitmproxy-ca-cert.pem")}, way.pids


@contextlib.contextmanager
def times(rig, job, fence):
    """Each run is nobody's, in an empty folder."""
    def run(trial=False):
        work.mkdir()
        os.chown(work, NOBODY, NOBODY)
        before = cpu_seconds(pids)
        result, output = rig.time(
            *prefix, "sh", "-c", job.script(trial), flags=[f"--user={NOBODY}", "--orphans"],
            cwd=work, env={**os.environ, "HOME": str(home), **variables},
            wrapper=shlex.split(rig.options.attach) * (prefix[:1] == ["outgate"] and not trial))
        result["cpu"] += cpu_seconds(pids) - before
        job.check(output.strip(), work, trial)
        shutil.rmtree(work)
        return result

    folder = rig.folder()
    work, home = folder / "work", folder / "home"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    with fence(rig, folder) as (prefix, variables, pids):
        run(trial=True)
        yield lambda: milliseconds([run() for _ in range(job.runs)])
