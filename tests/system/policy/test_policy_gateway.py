"""The policy as a running gateway applies it."""

import json
import random

import pytest

from lab import net

NAMES = {"ok.test": net.OK4, "a.ok.test": net.OK4, "b.a.ok.test": net.OK4, "no.test": net.NO4,
         "private.test": net.PRIVATE4}
HOSTS = [*NAMES, net.OK4, net.PRIVATE4]
PORTS = [7, 80, 443, 9999]
PATTERNS = ["*", "*.test", ".ok.test", "*.ok.test", "a.ok.test", "private.test", "198.51.100.0/24",
            "10.0.0.0/8"]

CONNECT_TO_EACH = """
import socket
for target in %r:
    with socket.create_connection((%r, %d)) as proxy:
        proxy.sendall(f"CONNECT {target} HTTP/1.1\\r\\nHost: {target}\\r\\n\\r\\n".encode())
        print(proxy.makefile().readline().split()[1])
"""


def connect_to_each(outgate, targets, *options):
    return outgate.python(CONNECT_TO_EACH % (targets, net.GATEWAY4, net.PROXY), *options)


def random_policy(chance):
    return "".join(chance.choice(["allow ", "allow ", "allow ", "allow ", "deny "]) + pattern +
                   chance.choice(["", ":*", ":7", ":80-9999"]) + "\n"
                   for pattern in chance.sample(PATTERNS, 5))


@pytest.mark.parametrize("seed", range(9))
def test_explain_agrees_with_the_gateway(lab, outgate, seed):
    for name, address in NAMES.items():
        lab.dns(name, address)
    chance = random.Random(seed)
    outgate.write("a.policy", random_policy(chance))
    outgate.write("top.policy", random_policy(chance))
    options = ["--policy", "a.policy"] + [[], ["--audit"], ["--ceiling", "top.policy"]][seed % 3]
    task = connect_to_each(outgate, [f"{host}:{port}" for host in HOSTS for port in PORTS],
                           *options)
    statuses = iter(task.ok().split())
    for host in HOSTS:
        said = outgate("policy", "explain", "--json", "--resolves-to", NAMES.get(host, host),
                       *options, *[f"{host}:{port}" for port in PORTS])
        assert len(said.stdout.splitlines()) == len(PORTS)
        for answer in map(json.loads, said.stdout.splitlines()):
            key = "host" if "host" in answer else "address"
            record = task.log.one("connect", port=answer["port"], **{key: host})
            assert next(statuses) == ("200" if answer["verdict"] == "allow" else "403")
            for field in "verdict", "reason", "audit", "rule":
                assert record.get(field) == answer.get(field), (record, answer)


def test_a_saved_list_with_an_international_name_works(lab, outgate):
    lab.dns("xn--bcher-kva.test", net.OK4)
    outgate.write("a.policy", "\ufeff# hosts\r\nBücher.test".encode())
    task = outgate.run("--policy", "a.policy", "--", "curl", "-f", "http://xn--bcher-kva.test/")
    assert "hello from xn--bcher-kva.test" in task.ok()
    assert task.log.one("connect")["rule"] == "a.policy:2"


@pytest.mark.parametrize("line", ["ok.test/x", net.METADATA4])
def test_a_bad_line_stops_the_task_before_it_starts(outgate, line):
    outgate.write("a.policy", f"ok.test\n{line}\n")
    task = outgate.run("--policy", "a.policy", "--", "echo", "ran")
    assert (task.returncode, task.stdout) == (125, "")
    assert "a.policy:2: " in task.stderr
