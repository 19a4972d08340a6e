"""`delegate`: a pod in the cluster's network, which Debian's CNI plugins make."""

import json
import os
import signal
import socket

import pytest

from lab import net
from lab.client import wait_for
from runtimes import delegate
from runtimes.delegate import Pod, network

pytestmark = pytest.mark.root
PORTMAP = {"type": "portmap", "capabilities": {"portMappings": True}}
HOST_PORT = {"portMappings": [{"hostPort": 8080, "containerPort": 3000, "protocol": "tcp"}]}
PASS_ON = """[ $CNI_COMMAND != ADD ] || echo "$request" | /usr/bin/python3 -c '
import json, sys
result = json.load(sys.stdin)["prevResult"]
%s
json.dump(result, sys.stdout)'"""


@pytest.fixture
def node(lab, outgate):
    return delegate.Node(lab, outgate)


@pytest.mark.parametrize("kind, families", [("ptp", (4,)), ("ptp", (6,)), ("bridge", (4, 6))])
def test_a_pod_has_the_clusters_address_both_ways(lab, node, kind, families):
    node.use(network(kind, families))
    pod = node.add("allow v4.test\nallow v6.test\ninbound 3000",
                   resolvers=[net.RESOLVER4 if 4 in families else net.RESOLVER6])
    (link,) = json.loads(pod.sh("ip -j address show eth0"))
    assert [each["local"] for each in link["addr_info"]] == \
        ["198.18.0.2"] * (4 not in families) + pod.addresses
    assert pod.result["interfaces"][-1] == {"name": "eth0", "mac": link["address"],
                                            "sandbox": pod.netns}
    listener = pod.serve("::", 3000)
    for family, address in zip(families, pod.addresses, strict=True):
        lab.forget()
        assert pod.network.get("transparent", f"v{family}.test").status == 200
        assert {each["source_address"] for each in lab.seen("tcp")} == {address}
        client = node.await_open(address, 3000).send("hello")
        served, caller = listener.accept()
        with served:
            assert caller[0].removeprefix("::ffff:") == client.socket.getsockname()[0]
            served.sendall(served.recv(5).upper())
        assert client.rest() == b"HELLO"
    assert not pod.reaches("no.test")
    node("CHECK", pod, prevResult=pod.result)
    assert node.leftovers()
    node("DEL", pod)
    assert (node.leftovers(), pod.links) == ([], [])
    assert [each["host"] for each in node.log.find(None, verdict="deny")] == ["no.test"]
