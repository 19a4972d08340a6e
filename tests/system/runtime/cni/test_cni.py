"""The CNI plugin's protocol, with the test as the runtime."""

import json
import os
import signal

import pytest

from lab import net
from lab.client import wait_for
from runtimes import cni, conformance, image

VERSIONS = ["0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"]
ROUTES = [{"dst": "0.0.0.0/0", "gw": net.GATEWAY4}, {"dst": "::/0", "gw": net.GATEWAY6}]
IPS = [{"address": "198.18.0.2/32", "gateway": net.GATEWAY4},
       {"address": "fd6f:7574::2/128", "gateway": net.GATEWAY6}]
DNS = {"nameservers": [net.GATEWAY4]}


@pytest.fixture
def plugin(outgate):
    return cni.Plugin(outgate)


@pytest.fixture
def container(outgate):
    return cni.Container(outgate)


@pytest.mark.each_user
def test_conformance(lab, outgate, plugin):
    root = image.rootfs(lab.folder())
    (root / "etc/resolv.conf").write_text(f"nameserver {net.GATEWAY4}\n")
    folder = cni.project(outgate.work / "team", {"build": conformance.POLICY}).parent
    before = conformance.prepare(lab)
    container = cni.Container(outgate, "chroot", root, "/bin/sh", "-c", "/conformance; read -r _")
    plugin("ADD", container, policyFolder=folder, **cni.pod("build"))
    container.process.send()
    container.process.expect("conformance end")
    plugin("DEL", container)
    assert not conformance.outgate_processes()
    conformance.check(lab, container.process.stdout, plugin.log, variables=False, container={
        "id": container.id, "runtime": "cni", "network": "sandboxes", "interface": "eth0",
        "pod": "job-1", "namespace": "team", "pod_uid": "4-2"})
    conformance.check_named(plugin.log)
    conformance.nothing_left(lab, before)
    assert (container.links, plugin.tasks) == ([], set())
    shown = outgate("log", "show", "--json", "--label", "pod=job-1", "--label", "namespace=team",
                    outgate.logs).ok()
    assert len(shown.splitlines()) == len(plugin.log)


def test_version_echoes_the_version_asked_for(outgate, plugin):
    assert plugin("VERSION", cniVersion="9.0.0") == {"cniVersion": "9.0.0",
                                                     "supportedVersions": VERSIONS}
    assert json.loads(outgate(env={"CNI_COMMAND": "VERSION"}).ok())["cniVersion"] == "1.1.0"


@pytest.mark.parametrize("version", VERSIONS)
def test_each_version_has_its_own_result(plugin, container, version):
    result = plugin("ADD", container, cniVersion=version, env={"CNI_IFNAME": "net7"})
    (link,) = json.loads(container.sh("ip -j link show net7"))
    expected = {
        "interfaces": [{"name": "net7", "mac": link["address"], "sandbox": container.netns,
                        **({"mtu": link["mtu"]} if version >= "1.1.0" else {})}],
        "ips": [{**ip, "interface": 0, **({"version": family} if version < "1" else {})}
                for ip, family in zip(IPS, "46")],
        "routes": ROUTES}
    assert result == {"cniVersion": version, "dns": DNS, **expected}


def test_the_result_adds_to_the_previous_one(plugin, container):
    lo, address = {"name": "lo"}, {"address": "127.0.0.1/8", "interface": 0}
    result = plugin("ADD", container, prevResult={"interfaces": [lo], "ips": [address]})
    assert result["interfaces"][0] == lo
    assert result["ips"] == [address, *({**ip, "interface": 1} for ip in IPS)]
    plugin("CHECK", container, prevResult=result)


def test_the_result_has_no_ipv6_where_the_container_has_none(plugin, container):
    container.sh("echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6")
    result = plugin("ADD", container)
    assert (result["ips"], result["routes"]) == ([{**IPS[0], "interface": 0}], ROUTES[:1])
    plugin("CHECK", container, prevResult=result)


def test_bad_requests_get_their_codes_and_start_nothing(plugin, container):
    for code, command, keys, named in [
        (1, "ADD", {"cniVersion": "2.0.0"}, "2.0.0"),
        (1, "ADD", {"cniVersion": "0.2.0"}, "0.3.0 to 1.1.0"),
        (1, "ADD", {"cniVersion": None}, "0.3.0 or later"),
        (1, "CHECK", {"cniVersion": "0.3.1"}, "0.4.0"),
        (1, "GC", {"cniVersion": "1.0.0"}, "1.1.0"),
        (1, "STATUS", {"cniVersion": "1.0.0"}, "1.1.0"),
        (2, "ADD", {"ceiling": "/c"}, '"ceiling": "/c"'),
        (2, "STATUS", {"ceiling": "/c"}, '"ceiling": "/c"'),
        (2, "ADD", {"ipam": {"type": "host-local"}}, "host-local"),
        (2, "ADD", {"ipMasq": True}, "ipMasq"),
        (2, "ADD", {"upstreamproxy": "http://a:b@c"}, "may hold a password"),
        (2, "ADD", {"runtimeConfig": {"portMappings": [{"hostPort": 80}]}}, "portMappings"),
        (2, "ADD", {"\x1b[2J": 1}, "\\x1b[2J"),
        (3, "CHECK", {"prevResult": {}}, container.id),
        (4, "ATTACH", {}, "CNI_COMMAND"),
        (4, "ADD", {"env": {"CNI_CONTAINERID": None}}, "CNI_CONTAINERID"),
        (4, "DEL", {"env": {"CNI_CONTAINERID": "../a"}}, "CNI_CONTAINERID"),
        (4, "ADD", {"env": {"CNI_CONTAINERID": "a" * 129}}, "CNI_CONTAINERID"),
        (4, "ADD", {"env": {"CNI_IFNAME": "a" * 16}}, "CNI_IFNAME"),
        (4, "ADD", {"env": {"CNI_IFNAME": "eth%d"}}, "CNI_IFNAME"),
        (4, "ADD", {"env": {"CNI_NETNS": None}}, "CNI_NETNS"),
        (4, "ADD", {"env": {"CNI_NETNS": "/run/netns/missing"}}, "CNI_NETNS"),
        (4, "ADD", {"env": {"CNI_ARGS": "IP=10.0.0.5"}}, "CNI_ARGS"),
        (4, "ADD", {"env": {"CNI_ARGS": "word"}}, "CNI_ARGS"),
        (4, "ADD", {"env": {"CNI_ARGS": "K8S_POD_NAMESPACE=a;K8S_POD_NAMESPACE=b"}}, "twice"),
        (5, "ADD", {"args": "a" * (4 << 20)}, "limit"),
        (6, "ADD", {"input": ""}, "JSON"),
        (6, "ADD", {"input": "[]"}, "JSON"),
        (6, "ADD", {"input": '{"name": "a", "name": "b"}'}, "duplicate"),
        (6, "ADD", {"cniVersion": 1}, "cniVersion"),
        (6, "ADD", {"prevResult": {"ips": 1}}, "prevResult"),
        (7, "ADD", {"name": None}, "name"),
        (7, "ADD", {"defaultPolicy": "relative.policy"}, "absolute"),
        (7, "ADD", {"ceilings": "/c"}, "list"),
        (7, "ADD", {"audit": "false"}, "true or false"),
        (7, "ADD", {"labels": {"a": 1}}, "strings"),
        (7, "CHECK", {}, "prevResult"),
        (7, "GC", {}, "valid-attachments"),
        (101, "ADD", {"logFolder": "/proc/logs"}, "/proc/logs"),
        (101, "ADD", {"signKey": "/missing.pem"}, "/missing.pem"),
        (101, "ADD", {"env": {"CNI_NETNS": "/proc/self/ns/net"}}, "host's own"),
        (101, "ADD", {"env": {"CNI_NETNS": "/etc/passwd"}}, "not a network namespace"),
    ]:
        assert named in plugin.fails(code, command, container, **keys)
    assert (container.links, plugin.tasks) == ([], set())


def test_keys_that_runtimes_add_are_accepted(plugin, container):
    plugin("ADD", container, ipam={}, dns={}, ipMasq=False, args={"cni": {}}, cniVersions=VERSIONS,
           capabilities={cni.ANNOTATIONS: True}, **{"cni.dev/later": 1},
           env={"CNI_ARGS": "IgnoreUnknown=true;OTHER=1"})
    assert container.links == ["eth0"]


def test_audit_cannot_open_the_pods_that_an_agent_closes(plugin, container):
    assert '"audit"' in plugin.fails(7, "ADD", container, agent="/run/agent.sock", audit=True)
    assert container.links == []


def test_a_namespace_with_another_link_is_refused(plugin, container):
    container.sh("ip link add eth0 type veth peer name far")
    assert "another way out" in plugin.fails(101, "ADD", container)
    assert plugin.tasks == set()


def test_a_failed_second_add_and_its_del_leave_the_first(plugin, container):
    result = plugin("ADD", container)
    for other in ({"env": {"CNI_IFNAME": "eth1"}}, {"name": "other"}):
        plugin.fails(101, "ADD", container, **other)
        plugin("DEL", container, **other)
        plugin("CHECK", container, prevResult=result)


def test_del_is_repeatable_and_needs_neither_namespace_nor_settings(plugin, container):
    plugin("ADD", container)
    for _ in range(2):
        assert plugin("DEL", container, env={"CNI_NETNS": None}, misspelt=1) is None
        assert plugin.log.one("end")["cause"] == "container_gone"
        assert (container.links, plugin.tasks) == ([], set())
    plugin("DEL", container, env={"CNI_CONTAINERID": "a" * 129})
    plugin("ADD", container)


def test_a_task_ends_with_its_namespace_if_no_del_comes(plugin, container):
    plugin("ADD", container)
    container.process.popen.kill()
    assert conformance.ended(plugin.outgate.logs).one("end")["cause"] == "container_gone"
    wait_for(lambda: not conformance.outgate_processes())
    plugin("DEL", container)


def test_a_killed_monitor_takes_the_link_and_fails_check(outgate, plugin, container):
    result = plugin("ADD", container)
    os.kill(json.loads(outgate("list", "--json").ok())["pid"], signal.SIGKILL)
    wait_for(lambda: not container.links and not conformance.outgate_processes())
    plugin.fails(3, "CHECK", container, prevResult=result)
    plugin("DEL", container)


@pytest.mark.parametrize("change, named", [
    ("link set eth0 down", "down"),
    ("link set eth0 address 02:00:00:00:00:09", "MAC"),
    ("address del fd6f:7574::2/128 dev eth0", "fd6f:7574::2"),
    ("route del default", net.GATEWAY4),
])
def test_check_finds_a_change(plugin, container, change, named):
    result = plugin("ADD", container)
    assert plugin("CHECK", container, prevResult=result) is None
    container.sh(f"ip {change}")
    assert named in plugin.fails(102, "CHECK", container, prevResult=result)


def test_check_goes_by_the_previous_result(plugin, container):
    result = plugin("ADD", container)
    container.sh("ip -6 route del default")
    plugin("CHECK", container, prevResult={**result, "routes": ROUTES[:1]})
    plugin.fails(102, "CHECK", container, prevResult={**result, "interfaces": []})


@pytest.mark.each_user
def test_status_says_whether_add_could_work(outgate, plugin):
    assert plugin("STATUS") is None
    for keys in ({"ceilings": ["/missing"]}, {"defaultPolicy": outgate.write("bad", "a/b\n")},
                 {"logFolder": "/proc/logs"}, {"resolvers": ["nowhere"]}):
        plugin.fails(50, "STATUS", **keys)
    assert (plugin.tasks, plugin.log) == (set(), [])


@pytest.mark.root
def test_status_fails_without_the_privilege(outgate, plugin):
    status = outgate.spawn("setpriv", "--bounding-set=-net_admin", net.OUTGATE,
                           env={"CNI_COMMAND": "STATUS"}).wait(json.dumps(plugin.config))
    assert json.loads(status.stdout)["code"] == 50
    assert "CAP_NET_ADMIN" in status.stdout


def test_gc_ends_only_the_stale_tasks_of_its_network(outgate, plugin):
    kept, stale, moved, foreign, attached = (cni.Container(outgate) for _ in range(5))
    adding = [plugin.start("ADD", container) for container in (kept, stale, moved)]
    for process, config in adding:
        process.send(config)
    for process, _ in adding:
        process.wait().ok()
    plugin("ADD", foreign, name="other")
    outgate("attach", "--task", attached.id, "--netns", attached.netns).ok()
    plugin("DEL", attached)
    key, everyone = "cni.dev/valid-attachments", plugin.tasks
    plugin.fails(7, "GC", **{key: [{"containerId": kept.id, "ifname": "eth0"}]})
    assert plugin.tasks == everyone
    assert plugin("GC", **{key: [{"containerID": kept.id, "ifname": "eth0"},
                                 {"containerID": moved.id, "ifname": "eth1"}]}) is None
    assert plugin.tasks == {kept.id, foreign.id, attached.id}
    plugin("GC", **{"cni.dev/attachments": []})
    assert plugin.tasks == {foreign.id, attached.id}
