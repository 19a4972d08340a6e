"""An engine's -p, and a container's own name, under the real Docker and Podman."""

import json
import os
import socket
import urllib.request

import pytest

from lab import net
from lab.client import PATIENCE, wait_for
from runtimes import conformance, engines
from runtimes.engines import IMAGE

pytestmark = [pytest.mark.runtimes, pytest.mark.timeout(600),
              pytest.mark.skipif(os.getuid() != 0, reason="an engine needs root's lab"),
              pytest.mark.parametrize("user", ["root", "nobody"])]

RUN = ("run", "--runtime", "outgate")
SERVE = (IMAGE, "sh", "-c", "echo served >/tmp/index.html; exec httpd -f -h /tmp")


def serves(host, port):
    try:
        with urllib.request.urlopen(f"http://{host}:{port}/", timeout=PATIENCE) as response:
            return response.read() == b"served\n"
    except OSError:
        return False


def is_free(port):
    try:
        socket.create_server(("", port)).close()
    except OSError:
        return False
    return True


def refused(engine, why, *words):
    run = engine(*RUN, "--rm", *words, IMAGE, "echo", "started")
    assert run.returncode != 0 and run.stdout == "" and why in run.stderr, run


def test_dockers_p_is_published_by_the_task(lab, outgate):
    docker = engines.Docker(lab, outgate)
    docker.install("runc")
    before = lab.host_state()
    run = docker(*RUN, "--network", "none", "-d", "--name", "box", "-p", "8080:80",
                 "-p", "0.0.0.0:8081:80", "-p", "[::]:8081:80", "-p", "80", *SERVE)
    task = run.ok()[:12]
    wait_for(lambda: serves("127.0.0.1", 8080))
    assert serves("[::1]", 8080) and not serves(net.HOST4, 8080)
    assert serves(net.HOST4, 8081) and serves(f"[{net.HOST6}]", 8081)
    published = json.loads(outgate("status", "--json", task).ok())["published"]
    (chosen,) = {each["host_port"] for each in published} - {8080, 8081}
    assert serves("127.0.0.1", chosen)
    assert run.log.attempts("inbound", verdict="allow", port=80) >= 5
    docker("restart", "-t", "0", "box").ok()
    wait_for(lambda: serves("127.0.0.1", 8080))
    docker("rm", "-f", "box").ok()
    conformance.ended(docker.logs, tasks=2)
    conformance.nothing_left(lab, before, docker.tasks)
    assert is_free(8080) and is_free(8081)


def test_a_p_that_cannot_work_stops_the_container(lab, outgate):
    docker = engines.Docker(lab, outgate, bridge=True)
    docker.install("--ceiling", outgate.write("ceiling", "inbound 80\n"), "runc")
    none = ("--network", "none")
    refused(docker, "add --network none, and keep any -p", "-p", "8080:80")
    refused(docker, "add --network none")
    refused(docker, "name each with -p", *none, "-P")
    refused(docker, "only TCP", *none, "-p", "8080:80/udp")
    refused(docker, "name one", *none, "-p", "8080-8090:80")
    refused(docker, "the line `inbound 81`", *none, "-p", "8080:81")
    if not docker.is_root:
        refused(docker, "name 127.0.0.1", *none, "-p", f"{net.HOST4}:8080:80")
    with socket.create_server(("127.0.0.1", 8080)):
        refused(docker, "in use", *none, "-p", "8080:80")
    wait_for(lambda: not conformance.outgate_processes())


def test_podmans_p_leads_to_the_options_file(lab, outgate):
    podman = engines.Podman(lab, outgate)
    podman.install("runc")
    refused(podman, "the line `--publish 8080:80`", "-p", "8080:80")
    run = podman(*RUN, "--rm", "--network", "none", "-p", "8080:80", IMAGE, "true")
    assert "Port mappings have been discarded" in run.stderr
    options = outgate.write("options", "--publish 8080:80\n")
    run = podman(*RUN, "--network", "none", "-d", "--name", "box",
                 "-v", f"{options}:/run/outgate/options:ro", *SERVE)
    run.ok()
    wait_for(lambda: serves("127.0.0.1", 8080))
    assert run.log.find("inbound", verdict="allow", port=80)
    podman("rm", "-f", "-t", "0", "box").ok()
    conformance.ended(podman.logs, tasks=2)


@pytest.mark.parametrize("name", ["Docker", "Podman"])
def test_a_container_reaches_itself_by_name(lab, outgate, engine):
    engine.install("runc")
    script = """echo served >/tmp/index.html; httpd -h /tmp; hostname -i >&2; hostname -f >&2
                curl -fsS "http://$(hostname)/" """
    for words in (), ("--hostname", "Web-1.example.com"), ("--uts", "host"):
        run = engine(*RUN, "--rm", "--network", "none", *words, IMAGE, "sh", "-ec", script)
        assert run.ok() == "served\n"
    assert conformance.ended(engine.logs, tasks=3).find(verdict="deny") == []
    assert lab.seen() == []
