"""`outgate oci` under the real Docker and Podman."""

import json
from pathlib import Path

import pytest

from lab import net
from lab.client import kill_all, processes, wait_for
from runtimes import cell, conformance, engines, need
from runtimes.bundle import Bundle
from runtimes.engines import IMAGE, SECRET_FETCH

pytestmark = [pytest.mark.runtimes, pytest.mark.timeout(600)]

every_engine = pytest.mark.parametrize(
    "name, user", [(name, user) for name in ("Docker", "Podman") for user in ("root", "nobody")],
    ids=["docker", "rootless-docker", "podman", "rootless-podman"])
both_podmans = pytest.mark.parametrize(
    "name, user", [("Podman", "root"), ("Podman", "nobody")], ids=["podman", "rootless-podman"])

RUN = ("run", "--runtime", "outgate", "--network", "none")


def secret_options(outgate):
    outgate.write("token", "s3cret-value\n", 0o600)
    outgate.write("secret.policy", "ok.test\nsecret TOKEN ok.test\n")
    return ("--policy", "secret.policy", "--secret", "TOKEN=@token")


def authorizations(lab):
    return [event["headers"].get("authorization") for event in lab.seen("http")]


@every_engine
@pytest.mark.parametrize("runtime", ["runc", "crun"])
def test_conformance(lab, outgate, engine, runtime):
    need(runtime)
    engine.install("--allow", "ok.test", runtime)
    before = conformance.prepare(lab)
    output = engine(*RUN, "--cap-add", "NET_ADMIN", "--name", "box", IMAGE).ok()
    container = engine("inspect", "--format", "{{.Id}}", "box").ok().strip()
    records = conformance.ended(engine.logs)
    conformance.check(lab, output, records, {"id": container, "runtime": runtime})
    assert records[0]["task"] == container[:12]
    conformance.nothing_left(lab, before, engine.tasks)


@every_engine
def test_the_example(lab, outgate, engine):
    engine.install("--label", "setup=kept", "runc")
    conformance.prepare(lab)
    output = engine.example(outgate.write("policy", conformance.POLICY), IMAGE).ok()
    records = conformance.ended(engine.logs)
    conformance.check(lab, output, records, {}, net_admin=False)
    assert records.one("start")["labels"] == {"setup": "kept"}


@every_engine
def test_secrets_reach_run_exec_and_a_restart(lab, outgate, engine):
    engine.install(*secret_options(outgate), "runc")
    options = outgate.write("options", "--task job\n")
    engine(*RUN, "-d", "--name", "box", "-v", f"{options}:/run/outgate/options:ro", IMAGE,
           "sh", "-c", f"{SECRET_FETCH}; exec sleep 500").ok()
    wait_for(lambda: lab.seen("http"))
    assert "s3cret" not in engine("exec", "box", "sh", "-c", f"env; {SECRET_FETCH}").ok()
    assert json.loads(outgate("status", "--json", "job").ok())["task"] == "job"
    engine("restart", "-t", "0", "box").ok()
    wait_for(lambda: len(lab.seen("http")) == 3)
    engine("exec", "box", "sh", "-c", SECRET_FETCH).ok()
    assert authorizations(lab) == ["s3cret-value"] * 4
    engine("kill", "box").ok()
    conformance.ended(engine.logs, tasks=2)


@every_engine
def test_refusals_reach_the_user(lab, outgate, engine):
    engine.install("runc")
    engine.load("localhost/volume:1", Volumes={"/run/outgate/policy": {}})
    engine("run", "-d", "--network", "none", "--name", "peer", IMAGE, "sleep", "500").ok()
    bad = outgate.write("bad.policy", "ok.test/x\n")
    for words, why in [
            (("--network", "host", IMAGE), "its only network"),
            (("--network", "container:peer", IMAGE), "the network at"),
            (("--network", "none", "localhost/volume:1"), "not a regular file"),
            (("--network", "none", "-v", f"{bad}:/run/outgate/policy:ro", IMAGE), "bad.policy:1")]:
        run = engine("run", "--rm", "--runtime", "outgate", *words, "echo", "started")
        assert run.returncode != 0 and run.stdout == "" and why in run.stderr, run
    engine("kill", "peer").ok()


@pytest.mark.parametrize("name, user", [("Docker", "root")])
def test_the_default_bridge_of_docker_is_refused(lab, outgate, name):
    engine = engines.Docker(lab, outgate, bridge=True)
    engine.install("runc")
    run = engine("run", "--rm", "--runtime", "outgate", IMAGE, "echo", "hi")
    assert run.stdout == "" and "another way out" in run.stderr, run


@pytest.mark.parametrize("name, user", [("Podman", "nobody")])
@pytest.mark.parametrize("userns", ["host", "keep-id"])
def test_slirp_is_refused(engine, userns):
    """With a user namespace of its own, the container is wired only after `create`."""
    need("slirp4netns")
    engine.install("runc")
    run = engine("run", "--rm", "--runtime", "outgate", "--network", "slirp4netns",
                 "--userns", userns, IMAGE, "echo", "hi")
    assert run.returncode != 0 and run.stdout == "", run
    wait_for(lambda: not conformance.outgate_processes())


@both_podmans
def test_a_container_with_its_own_user_namespace(lab, outgate, engine):
    engine.install(*secret_options(outgate), "runc")
    mapping = ("--uidmap", "0:200000:65536") if engine.is_root else ("--userns", "keep-id")
    engine(*RUN, "--rm", *mapping, IMAGE, "sh", "-c", SECRET_FETCH).ok()
    assert authorizations(lab) == ["s3cret-value"]


@every_engine
def test_the_lifetime_ends_the_container(outgate, engine):
    engine.install("--policy", outgate.write("policy", "limit lifetime 5s\n"), "runc")
    assert engine(*RUN, "--rm", IMAGE, "sleep", "5000").returncode != 0
    assert conformance.ended(engine.logs).one("end")["cause"] == "lifetime"


@every_engine
def test_nothing_is_left_when_the_engine_is_killed(lab, engine):
    engine.install("runc")
    before = lab.host_state()
    run = engine(*RUN, "-d", IMAGE, "sleep", "500")
    container = int(run.log.one("start")["container"]["pid"])
    supervisor = processes()[container][0]
    daemon = [engine.pid] if engine.name == "docker" else []
    kill_all([*daemon, supervisor, container])
    assert conformance.ended(engine.logs).one("end")["cause"] == "container_gone"
    conformance.nothing_left(lab, before, engine.tasks)


def add_hook(outgate, *options):
    folder = outgate.mkdir("hooks")
    Path(folder, "outgate.json").write_text(json.dumps({
        "version": "1.0.0", "when": {"always": True}, "stages": ["precreate"],
        "hook": {"path": net.OUTGATE,
                 "env": [f"{name}={outgate.env[name]}" for name in ("HOME", "XDG_RUNTIME_DIR")],
                 "args": ["outgate", "oci", "--hook", "precreate", *map(str, options)]}}))
    return ("--hooks-dir", folder)


@both_podmans
def test_conformance_as_a_hook(lab, outgate, engine):
    hooks = add_hook(outgate, "--allow", "ok.test")
    before = conformance.prepare(lab)
    output = engine(*hooks, "run", "--network", "none", "--cap-add", "NET_ADMIN", IMAGE).ok()
    container = engine("ps", "-aq", "--no-trunc").ok().strip()
    conformance.check(lab, output, conformance.ended(engine.logs), {"id": container})
    conformance.nothing_left(lab, before, engine.tasks)
    run = engine(*hooks, "run", "--network", "host", IMAGE, "echo", "started")
    assert run.returncode != 0 and run.stdout == ""


@both_podmans
def test_secrets_under_a_hook(lab, outgate, engine):
    secret_options(outgate)
    hooks = add_hook(outgate, "--policy", outgate.work / "secret.policy",
                     "--secret", f"TOKEN=@{outgate.work}/token")
    engine(*hooks, "run", "--network", "none", IMAGE, "sh", "-c", SECRET_FETCH).ok()
    assert authorizations(lab) == ["s3cret-value"]


@every_engine
def test_the_hosts_own_addresses_stay_closed(lab, engine):
    """Rootless Docker's network namespace has none of them, and a way to each."""
    engine.install("--allow", "*:*", "runc")
    engine(*RUN, "-d", "--name", "box", IMAGE, "sleep", "500").ok()

    def answer(address):
        name = f"{address.replace(':', '-')}.ok.test"
        lab.dns(name, address)
        return engine("exec", "box", "curl", "-sS", f"http://{name}:{net.HOST_SERVICE}/").stdout

    for address in net.HOST4, net.HOST6:
        assert "host_address" in answer(address)
    assert lab.seen("tcp") == []
    lab.admin("ip", "address", "add", "203.0.113.77", "dev", "lo")
    lab.undo.callback(lab.admin, "ip", "address", "delete", "203.0.113.77/32", "dev", "lo")
    wait_for(lambda: "host_address" in answer("203.0.113.77"))
    engine("kill", "box").ok()
    conformance.ended(engine.logs)


@pytest.mark.parametrize("user", ["nobody"])
def test_a_daemon_that_cannot_see_the_host_is_refused(lab, outgate):
    need("rootlesskit", "slirp4netns", "newuidmap")
    engines.allow_rootless(lab)
    run = cell.Cell(lab).spawn(
        outgate, "rootlesskit", "--net=slirp4netns", "--pidns", "outgate", "oci", "runc", "run",
        "--bundle", Bundle(outgate).write("echo started"), "box").wait()
    assert run.stdout == "" and "--pidns hides the host's addresses" in run.stderr, run
