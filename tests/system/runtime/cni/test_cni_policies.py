"""Which policy the CNI plugin gives a container."""

import os

import pytest

from lab import net
from runtimes import cni


@pytest.fixture
def plugin(outgate):
    made = cni.Plugin(outgate)
    made.config["policyFolder"] = outgate.work
    return made


@pytest.fixture
def container(outgate):
    return cni.Container(outgate)


def reached(container):
    return [host for host in ("ok.test", "no.test", "example.com") if container.reaches(host)]


def test_with_no_policy_all_is_denied(lab, outgate, plugin, container):
    outgate.spawn("curl", "-f", "http://ok.test/").wait().ok()
    lab.forget()
    plugin("ADD", container, **cni.pod())
    assert (reached(container), lab.seen()) == ([], [])
    assert plugin.log.one("connect", host="ok.test")["reason"] == "not_listed"


@pytest.mark.parametrize("annotation, hosts", [(None, ["example.com"]), ("own", ["ok.test"])])
def test_a_pods_policy_replaces_the_default(outgate, plugin, container, annotation, hosts):
    outgate.write("team/own", "ok.test\n")
    plugin("ADD", container, defaultPolicy=outgate.write("default", "example.com\n"),
           **cni.pod(annotation))
    assert reached(container) == hosts


def test_both_kinds_of_ceiling_bound_a_pod(lab, outgate, plugin, container):
    lab.etc("outgate/ceiling.policy", "ok.test\nno.test\n")
    outgate.write("team/all", "*\n")
    plugin("ADD", container, ceilings=[outgate.write("ceiling", "ok.test\nexample.com\n")],
           **cni.pod("all"))
    assert reached(container) == ["ok.test"]
    assert plugin.log.attempts("connect", reason="ceiling") == 2


def test_a_ceiling_that_cannot_be_read_stops_the_pod(lab, plugin, container):
    assert "/missing" in plugin.fails(7, "ADD", container, ceilings=["/missing"])
    lab.etc("outgate/ceiling.policy", "not a/rule\n")
    assert "ceiling.policy:1" in plugin.fails(7, "ADD", container)
    assert container.links == []


def test_the_configuration_sets_the_tasks_options(lab, outgate, plugin, container):
    key = outgate.work / "key.pem"
    outgate.spawn("openssl", "genpkey", "-algorithm", "ed25519", "-out", key).wait().ok()
    plugin("ADD", container, audit=True, labels={"pool": "a=b", "pod": "not-this"}, signKey=key,
           resolvers=[net.OTHER_RESOLVER4], addressPool="100.97.0.0/16",
           group=str(outgate.account.pw_gid), **cni.pod())
    assert container.network.standin("ok.test").startswith("100.97.")
    assert {event["address"] for event in lab.seen("dns")} == {net.OTHER_RESOLVER4}
    plugin("DEL", container)
    assert plugin.log.one("start")["labels"] == {"pool": "a=b", "pod": "job-1", "namespace": "team"}
    assert plugin.log.one("dns")["audit"] and plugin.log.one("end")["signature"]
    assert [path.stat().st_mode & 0o777 for path in outgate.logs.rglob("*.jsonl")] == [0o640]


def test_the_configuration_names_an_upstream_proxy(lab, outgate, plugin, container):
    plugin("ADD", container, defaultPolicy=outgate.write("default", "ok.test\n"),
           upstreamProxy=f"http://{net.EXAMPLE4}:8080", upstreamResolves=True)
    container.network.get("connect", "ok.test")
    assert {event["address"] for event in lab.seen()} == {net.EXAMPLE4}


@pytest.mark.parametrize("volume, prefix", [("team", ""), (".", "team/")])
def test_a_configmap_volume_serves_as_the_folder(outgate, plugin, container, volume, prefix):
    for host in ("ok.test", "example.com"):
        cni.project(outgate.work / volume, {f"{prefix}build": "include hosts\n",
                                            f"{prefix}hosts": f"{host}\n"})
        plugin("ADD", container, **cni.pod("build"))
        assert reached(container) == [host]
        plugin("DEL", container)


def test_a_pod_cannot_name_a_file_outside_its_folder(outgate, plugin, container):
    theirs = outgate.write("other/wide", "*\n")
    outgate.write("wide", "*\n")
    cni.project(outgate.work / "team", {"own": "ok.test\n"})
    for name in ("../other/wide", str(theirs), "..", ".", "", "..data", "..data/own", "a" * 254,
                 "own\n", 1):
        assert "must be a file's name" in plugin.fails(100, "ADD", container, **cni.pod(name))
    for namespace in (".", "team/../other", ""):
        assert "K8S_POD_NAMESPACE" in plugin.fails(4, "ADD", container,
                                                   **cni.pod("wide", namespace))
    assert "team/wide" in plugin.fails(100, "ADD", container, **cni.pod("wide"))
    assert "/new/" in plugin.fails(100, "ADD", container, **cni.pod("wide", "new"))
    assert container.links == []


def test_links_and_includes_cannot_leave_the_folder(outgate, plugin, container):
    theirs = outgate.write("team-b/wide", "*\n")
    outgate.write("team/include-relative", "include ../team-b/wide\n")
    outgate.write("team/include-absolute", f"include {theirs}\n")
    outgate.write("team/include-link", "include link-relative\n")
    outgate.write("team/include-slashes", f"include {outgate.work}/team/{theirs}\n")
    (outgate.work / "team/link-relative").symlink_to("../team-b/wide")
    (outgate.work / "team/link-absolute").symlink_to(theirs)
    for name in os.listdir(outgate.work / "team"):
        assert "leads out of" in plugin.fails(100, "ADD", container, **cni.pod(name))
    os.mkfifo(outgate.work / "team/pipe")
    assert "not a regular file" in plugin.fails(100, "ADD", container, **cni.pod("pipe"))


def test_an_annotation_is_never_passed_over(outgate, plugin, container):
    plugin.config["defaultPolicy"] = outgate.write("default", "*\n")
    assert "policyFolder" in plugin.fails(7, "ADD", container, policyFolder=None, **cni.pod("own"))
    assert "capabilities" in plugin.fails(7, "ADD", container, env=cni.pod()["env"])
    for misspelt in ("outgate.polcy", "outgate/policy", "Outgate.Policy"):
        assert misspelt in plugin.fails(2, "ADD", container, **cni.pod(**{misspelt: "own"}))
    assert container.links == []


@pytest.mark.parametrize("policy, named", [
    ("ok.test\nok.test/path\n", "team/own:2"),
    ("ok.test\nsecret TOKEN ok.test\n", "secret TOKEN, but a CNI plugin cannot"),
    ("allow ok.test methods=GET\n", "inspects ok.test, but a CNI plugin cannot"),
    ("no.test\n", "a ceiling inspects no.test"),
])
def test_a_policy_that_cannot_serve_a_pod_is_refused(outgate, plugin, container, policy, named):
    plugin.config["ceilings"] = [outgate.write("ceiling", "ok.test\nallow no.test inspect\n")]
    outgate.write("team/own", policy)
    assert named in plugin.fails(100, "ADD", container, **cni.pod("own"))
    outgate.write("team/own", "ok.test\n")
    plugin("ADD", container, **cni.pod("own"))
    assert reached(container) == ["ok.test"]


def test_a_refresh_keeps_a_pods_policy_within_its_folder(outgate, plugin, container):
    outgate.write("team/own", "ok.test\n")
    plugin("ADD", container, **cni.pod("own"))
    outgate.write("team/own", "no.test\n")
    outgate("refresh", "--all").ok()
    outgate.write("team/own", f"include {outgate.write('other', 'example.com')}\n")
    assert "cannot open" in outgate("refresh", "--all").stdout
    assert reached(container) == ["no.test"]
