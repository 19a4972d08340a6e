"""Pods and Compose projects, under the real engines."""

import json
import re
import select
import shutil
import socket
from pathlib import Path

import pytest

from lab import log, net
from lab.client import wait_for
from runtimes import conformance, engines, image, need
from runtimes.engines import IMAGE, SECRET_FETCH

pytestmark = [pytest.mark.runtimes, pytest.mark.timeout(900)]

dockers = pytest.mark.parametrize("name, user", [("Docker", "root"), ("Docker", "nobody")],
                                  ids=["docker", "rootless-docker"])
podmans = pytest.mark.parametrize("name, user", [("Podman", "root"), ("Podman", "nobody")],
                                  ids=["podman", "rootless-podman"])
docker = pytest.mark.parametrize("name, user", [("Docker", "root")], ids=["docker"])

SERVE = "mkdir -p /tmp/www; hostname >/tmp/www/index.html; exec httpd -f -h /tmp/www"


def fetch(engine, client, host):
    """The host name of the container that answers, or None."""
    run = engine("exec", client, "curl", "-fsS", "--max-time", "60", f"http://{host}/")
    assert run.returncode in (0, 6, 7), run
    return run.stdout.strip() or None


def log_of(engine, container):
    """Of the container's one task."""
    task = engine("inspect", "--format", "{{.Id}}", container).ok()[:12]
    path, = engine.logs.rglob(f"{task}.*.jsonl")
    return path


def denials(engine):
    return [record.get("host") for record in log.read(engine.logs).find(verdict="deny")]


def make_pod(engine, *options):
    need("catatonit")
    engine("--runtime", "outgate", "pod", "create", "--name", "pod", "--network", "none",
           *options).ok()


def in_pod(engine, *words):
    return engine("run", "--runtime", "outgate", "--pod", "pod", *words)


@podmans
def test_conformance_in_a_pod(lab, outgate, engine):
    engine.install("runc")
    before = conformance.prepare(lab)
    make_pod(engine, "-v", f"{outgate.write('policy', conformance.POLICY)}:/run/outgate/policy:ro")
    output = in_pod(engine, "--cap-add", "NET_ADMIN", IMAGE).ok()
    engine("pod", "rm", "-f", "-t", "0", "pod").ok()
    conformance.check(lab, output, conformance.ended(engine.logs), {}, variables=False)
    conformance.nothing_left(lab, before, engine.tasks)


@podmans
def test_a_pod_shares_names_secrets_and_one_task(lab, outgate, engine):
    outgate.write("token", "s3cret-value\n", 0o600)
    engine.install("--policy", outgate.write("policy", "ok.test\nsecret TOKEN ok.test\n"),
                   "--secret", "TOKEN=@token", "runc")
    make_pod(engine)
    in_pod(engine, "-d", "--name", "agent", IMAGE, "sleep", "900").ok()
    in_pod(engine, "-d", "--name", "db", IMAGE, "sh", "-c", f"{SECRET_FETCH}; {SERVE}").ok()
    wait_for(lambda: fetch(engine, "agent", "db"))
    engine("restart", "-t", "0", "db").ok()
    wait_for(lambda: fetch(engine, "agent", "db"))
    engine("exec", "agent", "sh", "-c", SECRET_FETCH).ok()
    assert len(log.read(engine.logs).find("start")) == 1
    engine("pod", "stop", "-t", "0", "pod").ok()
    engine("pod", "start", "pod").ok()
    wait_for(lambda: fetch(engine, "agent", "db"))
    assert [event["headers"]["authorization"] for event in lab.seen("http")] == ["s3cret-value"] * 4
    assert denials(engine) == []
    engine("pod", "rm", "-f", "-t", "0", "pod").ok()
    conformance.ended(engine.logs, tasks=2)


@podmans
def test_a_pod_member_of_another_runtime_is_behind_the_fence(lab, engine):
    engine.install("--allow", "ok.test", "runc")
    conformance.prepare(lab)
    make_pod(engine)
    in_pod(engine, IMAGE, "true").ok()
    run = engine("run", "--runtime", "runc", "--pod", "pod", IMAGE, "wget", "-O-",
                 f"http://{conformance.FORBIDDEN[1]}/")
    assert "refused" in run.stderr and lab.seen() == [], run
    engine("pod", "rm", "-f", "-t", "0", "pod").ok()
    assert conformance.ended(engine.logs).attempts("packet", reason="direct_address")


class Project:
    """compose("up", "-d"). Each service is the lab's image, fenced, and serves its host name."""

    def __init__(self, engine, networks={"default": {"internal": True}}, **services):
        self.engine, self.program = engine, f"{engine.name}-compose"
        need(self.program)
        engine.outgate.write("compose.yaml", json.dumps({
            "version": "2.4", "networks": networks, "services": {
                name: {"image": IMAGE, "runtime": "outgate", "container_name": f"the-{name}",
                       "hostname": f"{name}-host", "command": ["sh", "-c", SERVE],
                       "stop_signal": "SIGKILL", "tmpfs": ["/proc/outgate"], **own}
                for name, own in services.items()}}))
        engine.lab.undo.callback(self, "down")

    def __call__(self, *words):
        runtime = ["--podman-run-args=--runtime outgate"] * (self.engine.name == "podman")
        return self.engine.spawn(self.program, *runtime, "-p", "project", "-f", "compose.yaml",
                                 *words).wait()


def conformance_in_a_project(lab, outgate, engine):
    engine.install("runc")
    before = conformance.prepare(lab)
    policy = outgate.write("policy", conformance.POLICY)
    compose = Project(engine, db={}, agent={"cap_add": ["NET_ADMIN"],
                                            "extra_hosts": ["me:127.0.0.1"],
                                            "volumes": [f"{policy}:/run/outgate/policy:ro"]})
    compose("up", "-d").ok()
    wait_for(lambda: fetch(engine, "the-agent", "db") == "db-host")
    wait_for(lambda: fetch(engine, "the-db", "agent") == "agent-host")
    assert fetch(engine, "the-agent", "me") == "agent-host"
    assert engine("exec", "the-agent", "grep", "-c", "agent-host", "/etc/hosts").ok() == "1\n"
    address = engine("exec", "the-db", "hostname", "-i").ok().strip()
    assert address in engine("exec", "the-agent", "nslookup", "db").ok()
    assert denials(engine) == []
    output = engine("exec", "the-agent", "/conformance").ok()
    assert fetch(engine, "the-db", "ok.test") is None
    path = log_of(engine, "the-agent")
    compose("down").ok()
    conformance.check(lab, output, conformance.ended(path), {"network": "project_default"},
                      variables=False)
    return before


@dockers
def test_conformance_under_docker_compose(lab, outgate, engine):
    conformance.nothing_left(lab, conformance_in_a_project(lab, outgate, engine), engine.tasks)


@podmans
def test_conformance_under_podman_compose(lab, outgate, engine):
    conformance_in_a_project(lab, outgate, engine)
    wait_for(lambda: not conformance.outgate_processes())


@pytest.mark.parametrize("name, user", [("Docker", "root"), ("Podman", "nobody")])
def test_a_service_that_lacks_the_runtime_does_not_start(engine):
    """As under podman-compose 1.0.3, which ignores `runtime:`."""
    compose = Project(engine, agent={"runtime": "runc"})
    run = engine.spawn(compose.program, "-p", "project", "-f", "compose.yaml", "up", "-d").wait()
    assert "proc/outgate" in run.stderr and engine("ps", "-q").ok() == "", run


@docker
def test_members_come_and_go(outgate, engine):
    engine.install("runc")
    healthy = {"test": ["CMD", "wget", "-qO-", "http://db/"], "interval": "1s", "retries": 300}
    compose = Project(engine, db={"healthcheck": healthy}, cache={},
                      agent={"depends_on": {"db": {"condition": "service_healthy"}}})
    compose("up", "-d").ok()
    address = engine("exec", "the-db", "hostname", "-i").ok()
    for words in [("restart", "db"), ("up", "-d", "--force-recreate", "--no-deps", "db"),
                  ("restart", "agent"), ("restart",)]:
        compose(*words).ok()
        for name in ("db", "the-db", "cache", "agent-host"):
            wait_for(lambda: fetch(engine, "the-agent", name))
    assert engine("exec", "the-db", "hostname", "-i").ok() == address
    assert denials(engine) == []
    # A member whose task is stopped can use no peer as its way out.
    outgate("stop", engine("inspect", "--format", "{{.Id}}", "the-agent").ok()[:12]).ok()
    wait_for(lambda: "link/ether" not in engine("exec", "the-agent", "ip", "link").ok())
    assert fetch(engine, "the-cache", "db") == "db-host"


@docker
def test_only_fenced_members_of_a_shared_network_are_reached(lab, engine):
    engine.install("runc")
    Project(engine, {"front": {"internal": True}, "back": {"internal": True}},
            agent={"networks": ["front"], "cap_add": ["NET_ADMIN"]},
            api={"networks": ["front", "back"]}, db={"networks": ["back"]},
            loose={"networks": ["front"], "runtime": "runc", "tmpfs": []})("up", "-d").ok()
    for client, server in [("the-agent", "api"), ("the-api", "db"), ("the-loose", "loose")]:
        wait_for(lambda: fetch(engine, client, server) == f"{server}-host")
    lab.forget()
    db = engine("exec", "the-db", "hostname", "-i").ok().strip()
    assert fetch(engine, "the-api", db) == "db-host"
    loose, = json.loads(engine("inspect", "the-loose").ok())
    front, = loose["NetworkSettings"]["Networks"].values()
    bridge = engine("network", "inspect", "-f", "{{(index .IPAM.Config 0).Gateway}}",
                    "project_front").ok().strip()
    assert socket.create_connection((front["IPAddress"], 80)).close() is None
    for host in ("db", db, "loose", front["IPAddress"], f"{bridge}:11434"):
        assert fetch(engine, "the-agent", host) is None
    assert engine("exec", "the-agent", "nslookup", "ok.test", "127.0.0.11").returncode != 0
    assert lab.seen() == []
    assert {"db", "loose"} <= set(denials(engine))


@docker
def test_a_network_that_is_not_internal_gives_no_way_out(lab, engine):
    """With a resolver on the host's loopback, Docker's own asks from the host's side."""
    lab.etc("resolv.conf", "nameserver 127.0.0.53\n")
    engine.install("--resolver", net.RESOLVER4, "runc")
    engine("network", "create", "side").ok()
    lab.undo.callback(engine, "network", "rm", "side")
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.bind(("127.0.0.53", 53))
        run = engine("run", "--rm", "--runtime", "outgate", "--network", "side", IMAGE, "sh", "-c",
                     "ip route; nslookup no.test 127.0.0.11")
        assert select.select([resolver], [], [], 0)[0] == []
    if int(engine("version", "-f", "{{.Server.Version}}").ok().split(".")[0]) >= 28:
        assert run.stdout == "" and "failed to set gateway" in run.stderr, run
    else:
        assert re.findall(r"via (\S+)", run.stdout) == [net.GATEWAY4], run


@docker
def test_ports_and_a_service_in_the_network_of_another(engine):
    engine.install("runc")
    sidecar = {"network_mode": "service:web", "hostname": "", "command": ["sleep", "900"]}
    Project(engine, web={"ports": ["127.0.0.1:8099:80"]}, db={}, sidecar=sidecar)("up", "-d").ok()
    wait_for(lambda: fetch(engine, "the-sidecar", "db") == "db-host")
    wait_for(lambda: fetch(engine, "the-sidecar", "localhost") == "web-host")
    assert engine.spawn("curl", "-fsS", "http://127.0.0.1:8099/").wait().ok() == "web-host\n"


@podmans
def test_the_ports_of_podman_are_not_lost_in_silence(engine):
    engine.install("runc")
    engine("network", "create", "side").ok()
    run = engine("run", "--rm", "--runtime", "outgate", "--network", "side", "-p", "8099:80", IMAGE,
                 "echo", "started")
    engine("network", "rm", "side").ok()
    assert run.stdout == "" and "--publish 8080:80" in run.stderr, run


@pytest.mark.parametrize("name, user", [("Podman", "root")])
def test_a_pool_that_overlaps_the_peers_is_refused(engine):
    engine("network", "create", "side").ok()
    engine.lab.undo.callback(engine, "network", "rm", "side")
    run = ("run", "--rm", "--runtime", "outgate", "--network")
    for pool in ("198.18.128.0/17", "198.18.255.0/24"):
        engine.install("--address-pool", pool, "runc")
        refused = engine(*run, "side", IMAGE, "echo", "started")
        assert refused.stdout == "" and f"{pool} overlaps the addresses of" in refused.stderr
    assert engine(*run, "none", IMAGE, "echo", "started").ok() == "started\n"
    engine.install("--address-pool", "198.18.64.0/18", "runc")
    assert engine(*run, "side", IMAGE, "echo", "started").ok() == "started\n"


@docker
def test_a_joiner_is_refused_where_its_own_terms_would_not_hold(outgate, engine):
    policy = outgate.write(outgate.mkdir("policies") / "policy", "ok.test\n")
    engine.install("--ask-command", "true", "runc")
    engine.install("--name", "strict", "--ceiling", policy, "runc")
    engine("run", "-d", "--runtime", "outgate", "--network", "none", "--name", "owner",
           "-v", f"{policy}:/run/outgate/policy:ro", IMAGE, "sleep", "900").ok()
    join = ("run", "--rm", "--network", "container:owner", "--runtime")
    for words, why in [
            (("strict",), "other options"),
            (("outgate", "-v", f"{outgate.write('own', '')}:/run/outgate/policy:ro"), "its own"),
            (("outgate", "-v", f"{policy.parent}:/mnt"), "could change"),
            (("outgate", "-v", f"{outgate.mkdir('bin')}:/mnt"), "runs a command on the host")]:
        run = engine(*join, *words, IMAGE, "echo", "started")
        assert run.stdout == "" and why in run.stderr, run
    assert engine(*join, "outgate", IMAGE, "echo", "started").ok() == "started\n"
    engine("kill", "owner").ok()


POSTGRES = """#!/bin/sh -e
echo "$POSTGRES_PASSWORD" >/tmp/password
PATH={}:$PATH
initdb --no-sync --username postgres --auth scram-sha-256 --pwfile /tmp/password /tmp/data
echo host all all all scram-sha-256 >>/tmp/data/pg_hba.conf
exec postgres -D /tmp/data -h '*' -k /tmp
"""


@docker
def test_the_compose_example(outgate, engine):
    """With Debian's PostgreSQL in an image, in place of the registry's."""
    need("docker-compose", "psql")
    programs = next(Path("/usr/lib/postgresql").glob("*/bin"))
    for name in ("initdb", "postgres", "psql", "pg_isready"):
        image.add_program(engine.root, name, programs)
    shutil.copytree(programs.parent, engine.root / programs.parent.relative_to("/"))
    for folder in ("usr/share/postgresql", "usr/share/zoneinfo"):
        shutil.copytree(f"/{folder}", engine.root / folder, ignore_dangling_symlinks=True)
    (engine.root / "serve").write_text(POSTGRES.format(programs))
    engine.load("localhost/postgres:1", Cmd=["sh", "-e", "/serve"], User="nobody")
    engine.install("runc")
    folder = shutil.copytree(engines.EXAMPLES / "compose", outgate.work / "compose")
    images = {name: "localhost/postgres:1" for name in ("AGENT_IMAGE", "DB_IMAGE")}

    def compose(*words):
        return engine.spawn("docker-compose", *words, cwd=folder, env=images).wait()

    engine.lab.undo.callback(compose, "down", "-t", "0")
    assert "the agent reached its database" in compose("run", "-T", "agent").ok()
    assert denials(engine) == []
    fetched = compose("run", "-T", "agent", "curl", "-sS", "http://example.com/", "http://no.test/")
    assert fetched.stdout.strip() == "hello from example.com", fetched
    assert set(denials(engine)) == {"no.test"}
