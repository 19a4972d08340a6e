"""`outgate agent` between a mock of the API server and the CNI plugin."""

import base64
import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from api_server import ApiServer
from lab import net
from lab.client import descendants, kill_all, suspended, wait_for
from runtimes import cni

UID = "4-2"  # as cni.pod() has it
HOSTS = ("ok.test", "no.test", "example.com")


class Node:
    def __init__(self, lab, outgate):
        self.outgate, self.api, self.state = outgate, ApiServer(lab), outgate.mkdir("state")
        self.volume = outgate.write(f"pods/{UID}/volumes/kubernetes.io~empty-dir/outgate/fenced",
                                    "stale").parent
        self.plugin = cni.Plugin(outgate)
        self.plugin.config["agent"] = str(self.state / "socket")
        outgate.write("token", "first\n")
        outgate.write("namespace", "outgate")
        shutil.copy(net.CA, outgate.work / "ca.crt")
        self.api.put("namespaces", "team", labels={"tier": "low"})
        self.api.put("pods", "job-1", "team", {"app": "job"}, UID)

    def agent(self, *options):
        return self.outgate.spawn(net.OUTGATE, "agent", f"--account={self.outgate.work}", *options,
                                  env={"KUBERNETES_SERVICE_HOST": "127.0.0.1",
                                       "KUBERNETES_SERVICE_PORT": self.api.server_address[1]})

    def start(self):
        self.process = self.agent("--node=one", f"--state={self.state}", "--inspectable=ok.test",
                                  f"--log={self.outgate.logs}", f"--kubelet={self.outgate.work}")
        wait_for(lambda: "answering" in self.process.stderr or self.process.returncode)
        assert self.process.returncode is None, self.process

    def policy(self, text, name="main", namespace="team", **selector):
        self.api.put("egresspolicies", name, namespace,
                     spec={"podSelector": selector, "policy": text})

    def ceiling(self, text, name="top", **selector):
        self.api.put("egressceilings", name, spec={"namespaceSelector": selector, "policy": text})

    def secrets(self, **values):
        self.api.put("secrets", "outgate-secrets", "outgate", data={
            key: base64.b64encode(value.encode()).decode() for key, value in values.items()})

    def begin(self, text=None, **members):
        with socket.socket(socket.AF_UNIX) as asker:
            asker.connect(str(self.state / "socket"))
            question = {"version": 1, "namespace": "team", "name": "job-1", "uid": UID, **members}
            asker.sendall(text or json.dumps(question).encode())
            asker.shutdown(socket.SHUT_WR)
            return asker.makefile()

    def ask(self, *text, **members):
        with self.begin(*text, **members) as answer:
            return json.load(answer)

    def add_pod(self):
        self.pod = cni.Container(self.outgate)
        self.plugin("ADD", self.pod, **cni.pod())
        self.outgate.lab.undo.callback(self.plugin, "DEL", self.pod)

    def comes_to_reach(self, *hosts):
        def reaches(host):
            try:
                return self.pod.reaches(host)
            except (OSError, AssertionError):  # a reload has closed the flow
                return False
        wait_for(lambda: tuple(filter(reaches, HOSTS)) == hosts, f"the pod to reach {hosts}")


@pytest.fixture
def node(lab, outgate):
    return Node(lab, outgate)


def texts(statements):
    return [text for _, text in statements]


def test_the_policies_that_select_a_pod_add_up(node):
    def has(key, operator, *values):
        return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}
    selecting = [{}, {"matchLabels": {"app": "job"}}, has("app", "In", "web", "job"),
                 has("app", "NotIn", "web"), has("none", "NotIn", "job"), has("app", "Exists"),
                 has("none", "DoesNotExist")]
    others = [{"matchLabels": {"app": "job", "none": ""}}, has("app", "In", "web"),
              has("none", "In", ""), has("app", "NotIn", "job"), has("none", "Exists"),
              {"matchLabels": {"app": "job"}, **has("app", "DoesNotExist")}]
    for number, selector in enumerate(selecting + others):
        node.policy(f"\ufeffp{number}.test\r\nexpect deny p{number + 1}.test\r\n", f"p{number:02}",
                    **selector)
    node.policy("not a/rule", namespace="other")
    node.ceiling("not a/rule", matchLabels={"tier": "high"})
    node.start()
    terms = node.ask()
    assert texts(terms["statements"]) == [f"allow p{at}.test" for at in range(len(selecting))]
    assert terms["statements"][1][0] == "EgressPolicy/p01:1"
    assert list(map(texts, terms["ceilings"])) == [["allow *:*", "inbound 1-65535"]]


@pytest.mark.parametrize("policies, ceilings, cause", [
    (["ok.test\nno.test/path"], [], "EgressPolicy/0:2: "),
    (["ok.test"], ["\n\nallow"], "EgressCeiling/0:3: "),
    (["ok.test\0\ndeny ok.test"], [], "EgressPolicy/0:1: "),
    (["include /etc/hostname"], [], "only in a policy file"),
    (["use ../../hostname"], [], "there is no preset"),
    (["ok.test private", "ok.test"], [], "EgressPolicy/1:1"),
    (["ok.test"] * 65, [], "more than 64"),
    (["ok.test secret=TOKEN"], [], "takes an EgressCeiling"),
    (["ok.test secret=TOKEN"], ["secret TOKEN ok.test", "allow *"], "takes an EgressCeiling"),
    (["ok.test secret=THEIRS"], ["secret THEIRS ok.test"], "no value for team.THEIRS"),
])
def test_a_fault_refuses_the_pod(node, policies, ceilings, cause):
    node.secrets(TOKEN="a-token-of-some-length", **{"other.THEIRS": "another-token"})
    for add, given in ((node.policy, policies), (node.ceiling, ceilings)):
        for number, text in enumerate(given):
            add(text, str(number))
    node.start()
    assert cause in node.plugin.fails(100, "ADD", cni.Container(node.outgate), **cni.pod())
    assert node.plugin.tasks == set() and not list(node.state.glob("secrets/*"))


def test_only_a_ceiling_raises_the_limit_of_a_pods_log(node):
    def limits():
        return [text for each in node.ask()["ceilings"] for text in texts(each) if "log" in text]
    node.policy("limit log 900GB")
    node.start()
    assert limits() == ["limit log 4GiB"]
    node.add_pod()
    node.ceiling("limit log 20GB")
    wait_for(lambda: limits() == ["limit log 20GB"])
    node.ceiling("ok.test")
    wait_for(lambda: limits() == ["limit log 4GiB"])


def test_no_answer_no_pod(node):
    assert "not running" in node.plugin.fails(100, "ADD", cni.Container(node.outgate), **cni.pod())
    node.start()
    for refused in (node.ask(version=2), node.ask(uid=None), node.ask(b"\xff[")):
        assert "questions of version 1" in refused["error"]
    assert node.state.stat().st_mode & 0o777 == 0o700


def test_a_question_waits_for_news_of_its_pod(node):
    node.api.put("pods", "job-1", "team", uid="an-earlier-pod")
    node.policy("ok.test", matchLabels={"app": "job"})
    node.start()
    assert node.ask(uid="an-earlier-pod")["statements"] == []
    with node.begin() as waiting:
        node.ask(version=2)  # by now the first has been read
        node.api.put("pods", "job-1", "team", {"app": "job"}, UID)
        assert texts(json.load(waiting)["statements"]) == ["allow ok.test"]
    node.add_pod()
    assert (node.volume / "fenced").read_text() == f"{Path(node.pod.netns).readlink()}\n"


@pytest.mark.root
def test_a_pods_files_get_the_selinux_label_of_its_volume(node):
    label = b"system_u:object_r:container_file_t:s0:c1,c2\0"
    os.setxattr(node.volume, "security.selinux", label)
    node.api.put("pods", "job-1", "team", {"app": "job"}, UID)
    node.start()
    node.add_pod()
    assert [os.getxattr(path, "security.selinux") for path in node.volume.iterdir()] == [label] * 3


def test_edits_follow_and_a_faulty_one_closes_the_pod(node, outgate):
    node.policy("ok.test\nno.test")
    node.start()
    node.add_pod()
    node.comes_to_reach("ok.test", "no.test")
    node.ceiling("ok.test\nexample.com", matchLabels={"tier": "low"})
    node.comes_to_reach("ok.test")
    node.policy("ok.test\nno.test/path")
    node.comes_to_reach()
    node.api.put("namespaces", "team")
    node.policy("no.test")
    node.comes_to_reach("no.test")
    # This one loads, and the monitor refuses it.
    node.policy("no.test methods=GET")
    node.comes_to_reach()
    wait_for(lambda: len(node.api.events("EgressClosed")) > 1)
    assert "EgressPolicy/main:2" in node.api.events("EgressClosed")[0]
    assert "--inspectable" in node.api.events("EgressClosed")[-1]
    node.policy("example.com")
    node.comes_to_reach("example.com")
    node.api.delete("pods", "job-1", "team")
    node.comes_to_reach()
    assert ["allow ok.test", "allow example.com"] in [
        record.get("ceilings", [None])[0] for record in node.plugin.log.find("policy")]
    wait_for(lambda: node.api.events("EgressDenied"))


def test_a_secret_has_a_known_placeholder_and_closes_its_host_when_it_goes(node, lab):
    node.secrets(TOKEN="not-for-this-team", **{"team.TOKEN": "the-first-token\n"})
    node.ceiling("allow *\nsecret TOKEN ok.test")
    node.policy("ok.test secret=TOKEN\nexample.com")
    node.start()
    node.add_pod()

    def arrives():
        node.pod.sh(f"curl -fsS --cacert {node.volume}/ca-bundle.pem -x {net.GATEWAY4}:{net.PROXY} "
                    f"-H 'Key: outgate_secret_token_{UID}' https://ok.test/")
        return lab.seen("http")[-1]["headers"]["key"]
    assert arrives() == "the-first-token"
    node.secrets(**{"team.TOKEN": "second"})
    wait_for(lambda: arrives() == "second")
    node.secrets(**{"team.TOKEN": "two\nlines"})
    node.comes_to_reach("example.com")
    assert not list(node.state.glob("secrets/*"))
    node.secrets(TOKEN="third", LATE="a-later-token")
    node.ceiling("allow *\nsecret TOKEN ok.test\nsecret LATE no.test")
    node.policy("ok.test secret=TOKEN\nno.test secret=LATE")
    node.comes_to_reach("ok.test")
    wait_for(lambda: any("make the pod anew" in message
                         for message in node.api.events("EgressSecretUnusable")))


def test_a_new_agent_takes_over_what_was_edited_meanwhile(node):
    node.policy("ok.test")
    node.start()
    node.add_pod()
    kill_all([node.process.pid, *descendants(node.process.pid)])
    node.policy("example.com")
    node.comes_to_reach("ok.test")
    node.start()
    node.comes_to_reach("example.com")
    assert len(node.plugin.log.find("policy")) == 1


def test_a_task_that_hangs_holds_up_nothing(node, outgate):
    node.start()
    node.add_pod()
    with suspended(json.loads(outgate("list", "--json").ok())["pid"]):
        for host in HOSTS:
            node.policy(host)
            wait_for(lambda: texts(node.ask()["statements"]) == [f"allow {host}"])
    node.comes_to_reach("example.com")


def test_watches_resume_from_bookmarks_list_anew_and_take_new_tokens(node, outgate):
    api = node.api

    def asked():
        return [query.get("resourceVersion") for plural, query in api.requests
                if plural == "egresspolicies"]
    node.policy("ok.test")
    node.start()
    assert texts(node.ask()["statements"]) == ["allow ok.test"]
    api.send("egresspolicies", "BOOKMARK", {})
    api.token = "second"
    api.end_watches()
    wait_for(lambda: "status 401: Unauthorized" in node.process.stderr)
    outgate.write("token", "second")
    node.ask()
    assert asked().count(None) == 1 and asked()[-1] == str(api.version)

    # The deletion is in no event that the agent gets.
    api.objects["egresspolicies"].clear()
    api.watches["egresspolicies"].put({"type": "ERROR", "object": {"code": 410}})
    api.watches["egresspolicies"].put(None)
    wait_for(lambda: node.ask()["statements"] == [])
    assert asked().count(None) == 2


def test_a_server_with_another_certificate_gets_no_token(node, outgate):
    outgate.spawn("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=other",
                  "-keyout", "key", "-out", "other.crt").wait().ok()
    (outgate.work / "other.crt").rename(outgate.work / "ca.crt")
    agent = node.agent("--write-status")
    wait_for(lambda: "certificate" in agent.stderr)
    assert node.api.requests == []


def test_each_status_is_written_once(node):
    node.policy("ok.test")
    node.ceiling("ok.test\nallow\n")
    agent = node.agent("--write-status")
    wait_for(lambda: len(node.api.written) == 2)
    written = {path.split("v1alpha1/")[1]: body["status"] for path, body in node.api.written}
    (good,) = written["namespaces/team/egresspolicies/main/status"]["conditions"]
    (bad,) = written["egressceilings/top/status"]["conditions"]
    assert (good["status"], bad["status"]) == ("True", "False")
    assert bad["message"].startswith("EgressCeiling/top:2: ")
    node.api.send("egressceilings", "MODIFIED", {
        **node.api.objects["egressceilings"][None, "top"], "status": {"conditions": [bad]}})
    node.api.put("egressceilings", "last", spec={"policy": ""})
    wait_for(lambda: "/last/" in node.api.written[-1][0])
    agent.popen.terminate()
    agent.wait().ok()
    assert len(node.api.written) == 3


def test_outside_a_pod_it_says_so(outgate):
    assert "--node NAME" in outgate("agent").stderr
    for option in ("--node=one", "--write-status"):
        refused = outgate("agent", option)
        assert refused.returncode == 2 and "runs in a pod" in refused.stderr
