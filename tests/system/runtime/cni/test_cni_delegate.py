"""`delegate`: a pod in the cluster's network, which Debian's CNI plugins make."""

import json
import os
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest

from lab import net
from lab.client import wait_for
from runtimes import cell, delegate
from runtimes.delegate import Pod, network

pytestmark = pytest.mark.root
PORTMAP = {"type": "portmap", "capabilities": {"portMappings": True}}
HOST_PORT = {"portMappings": [{"hostPort": 8080, "containerPort": 3000, "protocol": "tcp"}]}
SYN, ACK = 0x02, 0x10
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


@pytest.mark.parametrize("ports", ["3000-3002", "1-3999"])
def test_only_an_inbound_port_answers_and_only_while_the_pod_listens(outgate, node, ports):
    pod = node.add(f"inbound {ports}")
    (address,) = pod.addresses
    listeners = [pod.serve("127.0.0.1", 3001), pod.serve("0.0.0.0", 4000), pod.serve(address, 3000)]
    node.await_open(address, 3000)
    assert [node.connect(address, port) for port in (3001, 3002, 4000, 53, net.PROXY)] == [None] * 5
    # `kubectl port-forward` dials the pod's loopback from inside.
    pod.network.connect("127.0.0.1", 3001)
    listeners.pop().close()
    wait_for(lambda: not node.connect(address, 3000))
    listeners.append(pod.serve("0.0.0.0", 3000))
    node.await_open(address, 3000)
    outgate("reload", pod.id, "--policy", outgate.write("next.policy", "inbound 4000")).ok()
    node.await_open(address, 4000)
    assert not node.connect(address, 3000)
    outgate("reload", pod.id, "--policy", outgate.write("next.policy", "")).ok()
    wait_for(lambda: not node.connect(address, 4000))
    node("DEL", pod)
    assert {each["address"] for each in node.log.find("inbound")} == {"10.244.0.1"}


def test_a_host_port_keeps_the_clients_address_even_if_a_rule_names_it(lab, node):
    node.use(network(more=[PORTMAP], ipMasq=True))
    pod = node.add("inbound 3000\nallow 10.240.0.0/24:*", runtimeConfig=HOST_PORT)
    listener = pod.serve("0.0.0.0", 3000)
    node.await_open(pod.addresses[0], 3000)
    listener.accept()[0].close()
    with socket.create_connection((delegate.NODE4, 8080), 30) as client:
        served, caller = listener.accept()
        with served:
            served.sendall(b"hello")
        assert (caller[0], client.recv(5)) == ("10.240.0.1", b"hello")
    assert any("8080" in each for each in node.leftovers())
    # DEL undoes what ADD did, whatever the folder holds by now and the runtime repeats.
    (node.folder / "10-cluster.conflist").unlink()
    node("DEL", pod, delegate=None)
    assert node.leftovers() == []
    assert not node.log.find(verdict="deny")


def test_the_node_and_other_pods_are_closed_unless_a_rule_opens_them(lab, node):
    other = node.add_plain()
    other.serve("0.0.0.0", 5432)
    lab.etc("hosts", f"{net.OK4} only-on-the-node.test\n")
    lab.dns("db.ok.test", *other.addresses)
    lab.dns("open.ok.test", *other.addresses)
    lab.dns("node.ok.test", delegate.NODE4)
    lab.dns("later.ok.test", "10.240.1.1")
    pod = node.add("allow *:*\nallow host.outgate.internal:*\n" + "".join(
        f"allow {name}.ok.test:* private\n" for name in ("open", "node", "later")))
    pod.network.open("connect", "open.ok.test", 5432)
    assert pod.network.lookup("later.ok.test").answer
    node.sh("ip address add 10.240.1.1 dev lo")
    wait_for(lambda: not pod.network.lookup("later.ok.test").answer)
    for name in ("db.ok.test", "node.ok.test", "only-on-the-node.test", "host.outgate.internal"):
        assert not pod.network.lookup(name).answer
    assert pod.network.is_cut(*other.addresses, 5432)
    node("DEL", pod)
    assert {each.get("host") or each["address"]: each["reason"]
            for each in node.log.find(verdict="deny")} == {
        "db.ok.test": "private_address", "node.ok.test": "host_address",
        "later.ok.test": "host_address", other.addresses[0]: "direct_address"}


def test_only_an_address_rule_opens_the_pods_own_node(lab, outgate, node):
    lab.dns("node.ok.test", delegate.NODE4)
    listeners = [node.network.socket(delegate.NODE4) for _ in range(2)]
    for listener, port in zip(listeners, (6443, 10250)):
        listener.bind(("0.0.0.0", port))
        listener.listen()
    pod = node.add(f"allow {delegate.NODE4}:6443\nallow node.ok.test:* private")
    for mode in ("transparent", "connect"):
        pod.network.open(mode, delegate.NODE4, 6443)
        served, caller = listeners[0].accept()
        served.close()
        assert caller[0] == pod.addresses[0]
    assert not pod.network.lookup("node.ok.test").answer
    assert pod.network.is_cut(delegate.NODE4, 10250)
    outgate("reload", pod.id, "--policy", outgate.write("next.policy", "allow 0.0.0.0/0:*")).ok()
    pod.network.open("connect", delegate.NODE4, 10250)
    listeners[1].accept()[0].close()
    for closed in (net.METADATA4, "127.0.0.1", "0.0.0.0"):
        assert pod.network.get("absolute", closed).status == 403
    node("DEL", pod)
    assert [each["reason"] for each in node.log.find(verdict="deny")] == [
        "host_address", "direct_address", "metadata", "host_address", "host_address"]


def tcp_frame(source, destination, port, flags=SYN):
    """To the gateway's MAC. Only the IP header's checksum is looked at before the fence."""
    head = struct.pack(">BBHIBBH4s4s", 0x45, 0, 40, 0, 64, socket.IPPROTO_TCP, 0,
                       socket.inet_aton(source), socket.inet_aton(destination))
    checksum = 0xffff - sum(struct.unpack(">10H", head)) % 0xffff
    return b"".join([bytes.fromhex("026f75740001 026f75740002 0800"), head[:10],
                     checksum.to_bytes(2, "big"), head[12:],
                     struct.pack(">HHIIBBHI", 40000, port, 1, 0, 0x50, flags, 1024, 0)])


def test_net_admin_and_net_raw_reach_nothing_and_each_try_is_logged(lab, node):
    other = node.add_plain()
    listener = other.serve("0.0.0.0", 80)
    targets = [net.NO4, net.METADATA4, *other.addresses]
    for target in targets:
        assert node.connect(target, 80)
    listener.accept()[0].close()
    pod = node.add("allow ok.test\ninbound 3000")
    lab.forget()
    pod.sh("nft flush ruleset; ip route replace default dev eth0 via 198.18.0.1 onlink mtu 1400;"
           "ip rule add fwmark 7 lookup main; ip address add 10.244.0.99/32 dev eth0")
    raw = lab.socket_of(pod.process.pid, socket.AF_PACKET, socket.SOCK_RAW)
    for target in targets:
        marked = pod.network.socket(target)
        marked.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 7)
        with pytest.raises(ConnectionRefusedError):
            marked.connect((target, 80))
        raw.sendto(tcp_frame(pod.addresses[0], target, 81), ("eth0", 0))
        # These look like answers to a client.
        raw.sendto(tcp_frame(pod.addresses[0], target, 40001, ACK), ("eth0", 0))
        raw.sendto(tcp_frame(pod.addresses[0], target, 40002, SYN | ACK), ("eth0", 0))
        raw.sendto(tcp_frame("10.244.0.99", target, 82), ("eth0", 0))
    assert not pod.network.lookup("no.test", server=net.RESOLVER4).answer
    node("DEL", pod)
    assert lab.seen() == []
    listener.setblocking(False)
    pytest.raises(BlockingIOError, listener.accept)
    denied = node.log.find(verdict="deny")
    assert {(each.get("address"), each.get("port")) for each in denied} >= {
        (target, port) for target in targets for port in (80, 81, 82, 40001, 40002)}
    assert denied.one("dns")["host"] == "no.test"


FAULTS = {
    "the policy": (100, "pod.policy"),
    "no list": (103, "is its CNI installed"),
    "a broken list": (103, "10-cluster.conflist:1"),
    "no program": (103, "the plugin absent is not in CNI_PATH"),
    "the state": (5, "cannot"),
    "the pin": (103, "cannot pin"),
    "the first plugin": (103, "ADD of the cluster's plugin ptp"),
    "a later plugin": (103, "plugin last: no room; really"),
    "a crash": (103, "died of signal 9: dying"),
    "no result": (103, "printed no result"),
    "no address": (103, "no address"),
    "two networks": (103, "second network"),
    "two addresses": (103, "one address of each family"),
    "the log": (101, "/proc/logs"),
    "the fence": (101, "another way out"),
}
SCRIPTS = {
    "a later plugin": """[ $CNI_COMMAND = DEL ] || { echo '{"msg": "no room", "details": "really"}'
                         exit 1; }""",
    "a crash": "[ $CNI_COMMAND = DEL ] || { echo dying >&2; kill -9 $$; }",
    "no result": "",
    "no address": PASS_ON % 'result["ips"] = []',
    "two networks": PASS_ON % 'result["interfaces"] += [{**result["interfaces"][1], "name": "n1"}]',
    "two addresses": PASS_ON % 'result["ips"] += [{"address": "10.9.9.9/32"}]',
}


def test_a_failure_at_any_step_of_add_leaves_nothing(outgate, node):
    for step, (code, cause) in FAULTS.items():
        pod, keys = Pod(outgate), {}
        more = [node.plugin("last", SCRIPTS[step])] if step in SCRIPTS else []
        node.use(network(more=[{"type": "absent"}] if step == "no program" else more,
                         ipMasq=step == "the fence", mtu=1 if step == "the first plugin" else 1500))
        full = {"the state": "/var/lib", "the pin": "/run/netns"}.get(step)
        if full:
            node.sh(f"mount -o remount,ro {full}")
        elif step == "the policy":
            keys["defaultPolicy"] = outgate.write("pod.policy", "permit all")
        elif step == "no list":
            keys["delegate"] = outgate.logs
        elif step == "a broken list":
            (node.folder / "10-cluster.conflist").write_text("{")
        elif step == "the log":
            keys["logFolder"] = "/proc/logs"
        elif step == "the fence":
            pod.sh("ip link add extra type veth")
        assert cause in node.fails(code, "ADD", pod, **keys), step
        if full:
            node.sh(f"mount -o remount,rw {full}")
        assert node.leftovers() == [], step
        assert "eth0" not in pod.links


def test_del_cleans_up_after_an_add_that_was_killed_and_is_tried_until_it_works(outgate, node):
    stuck = node.plugin("stuck", f"""[ $CNI_COMMAND = DEL ] || kill -9 $PPID
                                     [ -e {outgate.work}/mended ]""")
    node.use(network(more=[stuck]))
    pod = Pod(outgate)
    process, config = node.start("ADD", pod)
    assert process.wait(config).returncode == -signal.SIGKILL
    assert "10.244.0.2" in node.leftovers()
    assert "DEL of the cluster's plugin stuck" in node.fails(103, "DEL", pod)
    assert "10.244.0.2" not in node.leftovers()
    outgate.write("mended", "")
    node("DEL", pod)
    node("DEL", pod)
    assert node.leftovers() == []


def test_a_pod_whose_task_died_is_never_attached_again(node):
    pod = node.add("allow ok.test")
    os.kill(node.processes(pod)[1], signal.SIGKILL)
    wait_for(lambda: not node.tasks)
    node.fails(3, "CHECK", pod, prevResult=pod.result)
    assert "attached before" in node.fails(101, "ADD", pod)
    assert pod.links == []
    node("DEL", pod)
    assert node.leftovers() == []


def test_gc_and_a_restart_of_the_node_leave_only_valid_pods(node):
    asked = node.plugin("asked", f"echo $CNI_COMMAND >>{node.folder}/asked; " + PASS_ON % "")
    node.use(network(more=[asked]))
    kept, forgotten, restarted = node.add("allow ok.test"), node.add(), node.add()
    restarted.process.popen.kill()
    restarted.process.wait()
    wait_for(lambda: restarted.id not in node.tasks)
    node.sh(f"umount /run/netns/*{restarted.id}*; rm /run/netns/*{restarted.id}*")
    node("GC", name="another", **{"cni.dev/valid-attachments": []})
    assert forgotten.id in node.tasks
    node("GC", **{"cni.dev/valid-attachments": [{"containerID": kept.id, "ifname": "eth0"}]})
    assert kept.reaches("ok.test")
    node("DEL", kept)
    assert node.leftovers() == []
    # The cluster's plugins would take every pod that is not fenced for garbage.
    assert "GC" not in (node.folder / "asked").read_text()


def test_check_and_status_ask_the_clusters_plugins(node):
    node("STATUS")
    pod = node.add()
    node("CHECK", pod, prevResult=pod.result)
    pod.sh("ip route del default")
    assert "default route" in node.fails(102, "CHECK", pod, prevResult=pod.result)
    pod.sh("ip address flush eth0")  # as gVisor does
    node("CHECK", pod, prevResult=pod.result)
    node.sh("nsenter --net=$(ls /run/netns/*) ip address flush eth0")
    assert "plugin ptp" in node.fails(103, "CHECK", pod, prevResult=pod.result)
    node("DEL", pod)
    node.use(network(more=[{"type": "absent"}]))
    assert "absent" in node.fails(50, "STATUS")


@pytest.mark.parametrize("theirs, ours", [("0.3.1", "1.1.0"), ("1.0.0", "0.4.0")])
def test_the_first_list_of_another_is_run_and_its_result_converted(node, theirs, ours):
    (node.folder / "10-cluster.conflist").write_text("{")
    node.use({**network(), "plugins": [{"type": "outgate"}]}, "00-outgate.conflist")
    (node.folder / "01-notes.txt").write_text("{")
    (plugin,) = network()["plugins"]
    (node.folder / "05-one.conf").write_text(
        "\ufeff" + json.dumps({**plugin, "name": "cluster", "cniVersion": theirs}))
    pod = node.add(cniVersion=ours)
    assert pod.result["cniVersion"] == ours
    assert pod.result["ips"][0].get("version") == ("4" if ours < "1" else None)
    node("DEL", pod)
    assert node.leftovers() == []


def test_a_result_in_calicos_form_is_one_network(node):
    node.use(network(more=[node.plugin("calico", PASS_ON % (
        'result["interfaces"] = [{**result["interfaces"][1], "name": "cali0123"}]\n'
        'del result["ips"][0]["interface"]'))]))
    pod = node.add("allow ok.test")
    assert pod.reaches("ok.test")
    node("DEL", pod)


def test_a_task_outlives_its_program_and_refuses_a_newer_protocol(outgate, node):
    program = shutil.copy(net.OUTGATE, outgate.work)
    pod = node.add(program=program)
    os.unlink(program)
    outgate("reload", pod.id, "--policy",
            outgate.write("next.policy", "allow ok.test\ninbound 3000")).ok()
    pod.serve("0.0.0.0", 3000)
    assert pod.reaches("ok.test") and node.await_open(*pod.addresses, 3000)
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(next(path for path in Path("/run/outgate", pod.id).iterdir()
                                 if path.is_socket())))
        control.sendall(b'{"protocol": 2, "command": "stop"}')
        control.shutdown(socket.SHUT_WR)
        assert "older outgate" in json.loads(control.recv(999))["error"]
    assert pod.reaches("ok.test")
    node("DEL", pod)


def test_a_task_runs_below_its_pods_cgroup(lab, outgate, node):
    home = cell.Cell(lab)
    for subtree in home.subtrees:
        (subtree / "pod").mkdir()
    # The cell's cgroups, with the node's network and the lab's files.
    node.enter = [*home.enter(), "nsenter", "-t", node.holder.pid, "--net"]
    lab.undo.callback(shutil.rmtree, "/var/lib/cni")
    pod = node.add(runtimeConfig={"cgroupPath": "/pod"})
    for pid in node.processes(pod):
        lines = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
        assert all(line.endswith("/pod/outgate") for line in lines
                   if line.startswith("0::") or ":memory:" in line)
    node("DEL", pod)
    assert not any((subtree / "pod/outgate").exists() for subtree in home.subtrees)


def test_a_pod_has_at_most_256_listeners(node):
    pod = node.add("inbound 3000-3999")
    listeners = [pod.serve("0.0.0.0", port) for port in range(3000, 3260)]

    def open_ports():
        return len(node.sh("nsenter --net=$(ls /run/netns/*) ss -Hltn").splitlines())

    wait_for(lambda: open_ports() >= 256)
    assert open_ports() == 256
    for listener in listeners:
        listener.close()
    wait_for(lambda: open_ports() == 0)
    node("DEL", pod)


def test_no_pod_starts_without_the_agents_answer(outgate, node):
    assert "not running" in node.fails(100, "ADD", Pod(outgate), agent=outgate.work / "socket")
    assert node.leftovers() == []


def test_a_client_that_could_get_no_answer_appears_as_the_gateway(node):
    pod = node.add("inbound 3000")
    listener = pod.serve("0.0.0.0", 3000)
    node.await_open(*pod.addresses, 3000)
    listener.accept()[0].close()
    node.sh("ip address add 198.19.0.7 dev lo")  # among the stand-ins
    client = node.network.socket("198.19.0.7")
    client.bind(("198.19.0.7", 0))
    client.connect((*pod.addresses, 3000))
    served, caller = listener.accept()
    served.close()
    node("DEL", pod)
    assert caller[0] == net.GATEWAY4
    assert node.log.one("inbound", address="198.19.0.7")


def test_clients_get_in_after_more_addresses_than_the_fence_remembers(node):
    pod = node.add("inbound 3000")
    listener = pod.serve("0.0.0.0", 3000)
    node.await_open(*pod.addresses, 3000)
    listener.accept()[0].close()
    node.sh("ip route add local 10.250.0.0/16 dev lo")
    for number in range(1, 1030):
        address = f"10.250.{number // 256}.{number % 256}"
        with node.network.socket(address) as client:
            client.bind((address, 0))
            client.connect((*pod.addresses, 3000))
            served, caller = listener.accept()
            served.close()
        assert caller[0] == address
    node("DEL", pod)
    assert not node.log.find(verdict="deny")
