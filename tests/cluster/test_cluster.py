"""The chart on a real cluster. The last two tests upgrade it and remove it."""

import contextlib
import json
import re
import time
from datetime import datetime

import pytest
import yaml
from tenant import FENCED, Pod, Tenant, pod_spec

import pages
from lab import net
from lab.client import descendants, kill_all
from runtimes import kubernetes
from runtimes.kubernetes import WORKLOAD, until

pytestmark = pytest.mark.timeout(1800)

SERVER = {"command": ["sh", "-c", "mkdir /www; hostname >/www/index.html; httpd -p 8080 -h /www; "
                      "exec sleep 1000d"]}
TOKEN, OTHER_TOKEN = "tok-3f9a1c7e5b2d4086", "tok-of-another-length-0123456789"


@pytest.fixture
def tenants(cluster):
    made = []

    def make(*arguments, **labels):
        made.append(Tenant(cluster, *arguments, **labels))
        return made[-1]

    cluster.lab.forget()
    yield make
    for tenant in made:
        tenant.kubectl("delete", "deployments,pods", "--all", "--grace-period=1")
        tenant.attempt("delete", "egressceiling", tenant.name)


def agent_on(cluster, node):
    pods = cluster.get("-n", "outgate", "pods", "-l", "app.kubernetes.io/name=outgate-agent",
                       f"--field-selector=spec.nodeName={node.name}")["items"]
    return pods[0] if pods else None


def metric(cluster, node, name):
    address = agent_on(cluster, node)["status"]["podIP"]
    page = cluster.sh(f"curl -fsm 60 http://{address}:9464/metrics || :")
    return sum(map(float, re.findall(rf"^{name}\S* (\S+)$", page, re.M))) if page else None


def set_secrets(cluster, **values):
    cluster.apply({"apiVersion": "v1", "kind": "Secret", "data": None, "stringData": values,
                   "metadata": {"name": "outgate-secrets", "namespace": "outgate"}})


def await_agents(cluster):
    cluster.kubectl("-n", "outgate", "rollout", "status", "daemonset/outgate-agent")
    for node in cluster.nodes:
        until(lambda: metric(cluster, node, "outgate_agent_current") == 1, "the agent's watches")


@contextlib.contextmanager
def agents_away(cluster):
    def select(value):
        cluster.kubectl("-n", "outgate", "patch", "daemonset", "outgate-agent", "-p", json.dumps(
            {"spec": {"template": {"spec": {"nodeSelector": {"away": value}}}}}))
    select("yes")
    try:
        until(lambda: not any(agent_on(cluster, node) for node in cluster.nodes), "no agent")
        yield
    finally:
        select(None)
        await_agents(cluster)


def test_the_first_screen_of_the_guide(cluster):
    blocks = pages.BLOCK.findall((pages.ROOT / "docs/kubernetes.md").read_text())
    script = next(text for _, text in blocks if "kind: EgressPolicy" in text)
    script = script.replace("curlimages/curl", WORKLOAD).replace(
        "kubectl apply", "until kubectl -n sandbox get sa default; do sleep 1; done; kubectl apply")
    cluster.sh(script)
    until(lambda: "Could not resolve host: www.example.com" in cluster.attempt(
        "-n", "sandbox", "logs", "fetch").stdout, "the pod's output")
    assert "hello from example.com" in cluster.kubectl("-n", "sandbox", "logs", "fetch")
    cluster.kubectl("-n", "sandbox", "delete", "pod", "fetch")


def test_a_deployment_with_probes_behind_a_service_beside_unfenced_pods(cluster, tenants):
    team = tenants(fenced=False)
    team.policy("inbound 8080\nok.test\n", selector={"matchLabels": {"app": "web"}})
    probe = {"periodSeconds": 1, "timeoutSeconds": 20}
    cluster.apply(
        team.object("apps/v1", "Deployment", "web", {
            "replicas": 2, "selector": {"matchLabels": {"app": "web"}},
            "template": {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec(
                runtimeClassName="outgate",
                container={**SERVER, "readinessProbe": {"httpGet": {"port": 8080}, **probe},
                           "startupProbe": {"tcpSocket": {"port": 8080}, **probe,
                                            "failureThreshold": 300}},
                affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{
                    "topologyKey": "kubernetes.io/hostname",
                    "labelSelector": {"matchLabels": {"app": "web"}}}]}})}}),
        team.object("v1", "Service", "web", {"selector": {"app": "web"},
                                             "ports": [{"port": 80, "targetPort": 8080}]}))
    plain = team.run("plain")
    assert "initContainers" not in plain.json["spec"] and plain.log is None
    assert plain.reaches("ok.test", "no.test") == ["ok.test", "no.test"]

    def ready():
        return [endpoint["addresses"][0] for part in team.get("endpointslices")["items"]
                for endpoint in part["endpoints"] or [] if endpoint["conditions"]["ready"]]
    until(lambda: len(ready()) == 2, "two endpoints")
    cluster.route_service(team.get("service", "web")["spec"]["clusterIP"], 80,
                          [f"{address} . 8080" for address in ready()])
    web = [Pod(team, pod["metadata"]["name"]).started()
           for pod in team.get("pods", "-l", "app=web")["items"]]
    assert set(plain.sh("curl -fsS http://web/; curl -fsS http://web/").split()) == {
        pod.name for pod in web}

    cluster.lab.forget()
    assert web[0].reaches("ok.test", "no.test", "web", f"{web[1].address}:8080") == ["ok.test"]
    assert {event["source_address"] for event in cluster.lab.seen("tcp", port=80)} == {
        web[0].address}
    team.ceiling(f"inbound 8080\nok.test\nallow .{team.name}.svc.cluster.local private\n")
    team.policy(f"allow web.{team.name}.svc.cluster.local private\n", "peers")
    web[0].comes_to_reach("web", among=["web"])

    forward = cluster.admin.spawn("kubectl", "-n", team.name, "port-forward", web[1].name,
                                  "18080:8080").expect("Forwarding")
    assert cluster.sh("curl -fsS http://127.0.0.1:18080/") == f"{web[1].name}\n"
    forward.popen.terminate()
    web[1].sh("killall httpd")
    until(lambda: ready() == [web[0].address], "the probe to fail")


def test_a_tenants_services_and_the_clusters_own_filter(cluster, tenants):
    team = tenants()
    cluster.apply(team.object("v1", "Service", "api", {"ports": [{"port": 443}]}), *(
        team.object("v1", "Service", name, {"type": "ExternalName", "externalName": f"{name}.test"})
        for name in ("ok", "no")))
    cluster.route_service(team.get("service", "api")["spec"]["clusterIP"], 443,
                          [f"{net.PRIVATE4} . 443"])
    domain = f"{team.name}.svc.cluster.local"
    team.ceiling(f"ok.test\nallow .{domain} private\n")
    team.policy(f"ok.test\nallow .{domain} private\nallow api.{domain} private methods=GET\n")
    pod = team.run()
    assert pod.reaches("ok", "no") == ["ok"]
    for name in ("api", f"api.{team.name}", f"api.{team.name}.svc", f"api.{domain}"):
        assert "hello" in pod.sh(f"curl -fsS https://{name}/")
        assert "request_not_listed" in pod.sh(f"curl -sS -d x https://{name}/")
    # What a NetworkPolicy's controller would do.
    pod.node.sh("nft 'table ip filter { chain forward { type filter hook forward priority 0; "
                f"ip saddr {pod.address} tcp dport 80 reject with tcp reset; }}; }}'")
    try:
        assert pod.reaches("ok.test") == []
    finally:
        pod.node.sh("nft delete table ip filter")


def test_two_tenants_under_a_ceiling(cluster, tenants):
    one, two = tenants(tier="low"), tenants(tier="low")
    one.ceiling("ok.test\nexample.com\n", {"tier": "low"})
    one.policy("ok.test\nno.test\n")
    two.policy("example.com\nallow private.test private\n")
    first, second = one.run(node="node1"), two.run(node="node2")
    hosts = "ok.test", "no.test", "example.com", "private.test"
    assert (first.reaches(*hosts), second.reaches(*hosts)) == (["ok.test"], ["example.com"])
    assert {event["host"] for event in cluster.lab.seen("http")} == {"ok.test", "example.com"}
    assert first.log.find(host="no.test", reason="ceiling")
    first.expect_event("EgressDenied", "no.test")

    one.ceiling("no.test\nexample.com\n", {"tier": "low"})
    first.comes_to_reach("no.test")
    assert first.log.find("policy")[-1]["ceilings"] == [["allow no.test", "allow example.com"]]
    # With no ceiling left, a tenant still cannot open private addresses.
    cluster.kubectl("label", "namespaces", one.name, two.name, "tier-")
    first.comes_to_reach("ok.test", "no.test")
    until(lambda: second.log.find("policy", ceilings=[["allow *:*", "inbound 1-65535"]]), "reload")
    assert second.reaches(*hosts) == ["example.com"]


def test_a_secret_is_used_and_never_held(cluster, tenants):
    team, other = tenants(), tenants()
    set_secrets(cluster, TOKEN="wrong-for-this-team", **{f"{team.name}.TOKEN": TOKEN})
    team.ceiling("allow *\nsecret TOKEN ok.test\n")
    team.policy("allow ok.test methods=GET secret=TOKEN # no secret PATH\nno.test secret=TOKEN\n")
    pod = team.run()
    fetch = 'curl -sS -H "Authorization: Bearer $TOKEN" https://{}/echo'.format

    def arrives():
        pod.sh(fetch("ok.test"))
        return cluster.lab.seen("http", host="ok.test")[-1]["headers"]["authorization"]
    assert arrives() == f"Bearer {TOKEN}"
    assert TOKEN not in pod.sh(f"{fetch('ok.test')}; env; cat /run/outgate/*pem")
    assert TOKEN not in json.dumps([pod.get(), list(pod.log), team.get("events")])
    assert "secret_misuse" in pod.sh(fetch("no.test"))
    assert not cluster.lab.seen("http", host="no.test")
    assert "request_not_listed" in pod.sh("curl -sS -d x https://ok.test/")

    team.kubectl("create", "rolebinding", "own", "--clusterrole=admin", "--user=tenant")
    for request in ("get secrets -n outgate", "create egressceilings",
                    f"update namespaces/{team.name}", f"create egresspolicies -n {team.name}"):
        assert cluster.attempt("auth", "can-i", *request.split(), "--as=tenant").stdout == "no\n"
    other.policy("ok.test secret=TOKEN\n")
    thief = other.create("job")
    thief.expect_event("FailedCreatePodSandBox", "takes an EgressCeiling")

    set_secrets(cluster, **{f"{team.name}.TOKEN": OTHER_TOKEN})
    until(lambda: arrives() == f"Bearer {OTHER_TOKEN}", "the new value")
    cluster.kubectl("-n", "outgate", "delete", "secret", "outgate-secrets")
    pod.expect_event("EgressSecretUnusable", "has no value")
    pod.comes_to_reach()
    assert pod.node.sh("ls /run/outgate-agent/secrets") == ""


def test_edits_reach_a_running_pod(cluster, tenants):
    team = tenants()
    pod = team.run(labels={"role": "build"})
    assert pod.reaches("ok.test") == []
    asked = time.time()
    team.policy("ok.test\n")
    pod.comes_to_reach("ok.test")
    delay = datetime.fromisoformat(pod.log.one("policy")["time"]).timestamp() - asked
    print(f"from the start of kubectl to the pod's new policy: {delay:.2f} s")

    team.policy("example.com\n", "more", {"matchExpressions": [
        {"key": "role", "operator": "In", "values": ["test"]}]})
    assert pod.reaches("ok.test", "example.com") == ["ok.test"]
    team.kubectl("label", "pod", pod.name, "role=test", "--overwrite")
    pod.comes_to_reach("ok.test", "example.com")
    team.policy("ok.test paths=/open\n")
    pod.comes_to_reach("example.com")
    assert pod.sh("curl -fsS https://ok.test/open") == "hello from ok.test\n"

    condition = team.policy("ok.test\n\nno.test/path\n")
    assert condition["status"] == "False"
    assert condition["message"].startswith("EgressPolicy/main:3:")
    pod.comes_to_reach()
    pod.expect_event("EgressClosed", "EgressPolicy/main:3")
    until(lambda: metric(cluster, pod.node, "outgate_agent_closed_pods") == 1, "the gauge")
    team.create("late").expect_event("FailedCreatePodSandBox", "EgressPolicy/main:3")
    assert "include" in team.policy("include /etc/passwd\n")["message"]
    team.kubectl("delete", "egresspolicy", "main")
    pod.comes_to_reach("example.com")


WAYS_AROUND = [
    ("hostNetwork", {"hostNetwork": True}),
    ("hostPID", {"hostPID": True}),
    ("privileged", {"container": {"securityContext": {"privileged": True}}}),
    ("capabilities", {"container": {"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}}),
    ("capabilities", {"initContainers": [{"name": "a", "image": WORKLOAD, "securityContext": {
        "capabilities": {"add": ["ALL"]}}}]}),
    ("hostPath", {"volumes": [{"name": "a", "hostPath": {"path": "/run"}}]}),
    ("nfs", {"volumes": [{"name": "a", "nfs": {"server": "no.test", "path": "/"}}]}),
    ("name a host", {"container": {"livenessProbe": {"httpGet": {"host": "no.test", "port": 80}}}}),
    ("name a host", {"container": {"lifecycle": {"preStop": {
        "httpGet": {"host": "no.test", "port": 80}}}}}),
    ("another network", {"resourceClaims": [{"name": "a", "resourceClaimName": "a"}]}),
]


def test_admission_refuses_the_ways_around_the_fence(cluster, tenants):
    labelled, free = tenants(), tenants(fenced=False)
    cluster.apply({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc",
                   "metadata": {"name": "plain"}})

    def refusal(team, annotations={}, labels={}, **spec):
        pod = team.object("v1", "Pod", "a", pod_spec(**spec), annotations=annotations,
                          labels=labels)
        tried = team.attempt("create", "--dry-run=server", "-f", "-", input=json.dumps(pod))
        return tried.stderr if tried.returncode else None
    assert refusal(labelled) is None
    for cause, spec in WAYS_AROUND:
        assert refusal(free, **spec) is None
        assert cause in refusal(labelled, **spec)
        assert cause in refusal(free, runtimeClassName="outgate", **spec)
    assert "RuntimeClass outgate" in refusal(labelled, runtimeClassName="plain")
    assert "another network" in refusal(labelled, {"k8s.v1.cni.cncf.io/networks": "other"})
    # A label that was meant to fence does.
    assert "hostPID" in refusal(free, labels={FENCED: "true"}, hostPID=True)
    assert free.create("marked", {FENCED: "true"}).get()["spec"]["runtimeClassName"] == "outgate"
    for value, is_fenced in (("false", False), ("True", True), ("false", False), ("", True)):
        free.kubectl("label", "--overwrite", "namespace", free.name, f"{FENCED}={value}")
        until(lambda: bool(refusal(free, hostPID=True)) == is_fenced, f"the label {value!r}")
    # An author's own guard is replaced.
    pod = labelled.run(initContainers=[{"name": "outgate-guard", "image": WORKLOAD}])
    assert [each["command"] for each in pod.json["spec"]["initContainers"]] == [
        ["/bin/outgate-guard"]]
    for cause, command in [
            ("keep the label", f"label pod job {FENCED}-"),
            ("outgate-guard", f"set image pod/job outgate-guard={WORKLOAD}"),
            ("privileged", f"debug job --image={WORKLOAD} --profile=sysadmin")]:
        assert cause in labelled.attempt(*command.split()).stderr
    labelled.kubectl("debug", "job", f"--image={WORKLOAD}", "--profile=general")

    labelled.kubectl("label", "namespace", labelled.name,
                     "pod-security.kubernetes.io/enforce=restricted")
    assert refusal(labelled, container={"securityContext": {
        "runAsNonRoot": True, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"}}}) is None


def test_without_mutation_a_pod_must_bring_its_own_guard(cluster, tenants):
    team = tenants(fenced=False)
    blocks = pages.BLOCK.findall((pages.ROOT / "docs/kubernetes-nodes.md").read_text())
    (text,) = (text for _, text in blocks if "outgate-guard" in text)
    pod = yaml.safe_load(text.replace("registry.example.com/outgate:1", "localhost/outgate:1"))
    pod.update(apiVersion="v1", kind="Pod")

    def refusal(change=lambda spec: None):
        changed = json.loads(json.dumps(pod))
        change(changed["spec"])
        return team.attempt("create", "--dry-run=server", "-f-", input=json.dumps(changed)).stderr

    def unguarded():
        return refusal(lambda spec: spec.pop("initContainers"))
    binding = cluster.get("mutatingadmissionpolicybinding", "outgate-by-class")
    cluster.kubectl("delete", "mutatingadmissionpolicybinding", "outgate-by-class")
    try:
        until(lambda: "outgate-guard" in unguarded(), "a refusal")
        assert refusal() == ""
        for change in ({"image": WORKLOAD}, {"command": ["true"]}, {"restartPolicy": "Always"},
                       {"env": [{"name": "PATH", "value": "/run/outgate"}]},
                       {"volumeMounts": [{"name": "outgate", "mountPath": "/bin",
                                          "readOnly": True}]}):
            assert "outgate-guard" in refusal(lambda spec: spec["initContainers"][0].update(change))
        assert "outgate-guard" in refusal(lambda spec: spec["initContainers"].insert(
            0, {"name": "first", "image": WORKLOAD}))
        assert "read-only" in refusal(
            lambda spec: spec["containers"][0]["volumeMounts"][0].pop("readOnly"))
    finally:
        del binding["metadata"]["resourceVersion"]
        cluster.kubectl("create", "-f", "-", input=json.dumps(binding))
        until(lambda: not unguarded(), "mutation")


def test_a_pod_with_net_admin_and_net_raw_stays_inside(cluster, tenants):
    team = tenants()
    team.policy("ok.test\n")
    neighbour = tenants(fenced=False).run(node="node1", container=SERVER)
    pod = team.run(node="node1", container={"securityContext": {
        "capabilities": {"add": ["NET_ADMIN", "NET_RAW"]}}})
    assert cluster.sh(f"curl -fsS --retry 20 --retry-connrefused http://{neighbour.address}:8080/")
    addresses = [net.NO4, net.METADATA4, neighbour.address, pod.node.address,
                 kubernetes.API_SERVICE]
    targets = ["no.test", *(f"{address}:8080" for address in addresses)]
    pod.sh(f"ip route add {net.NO4} dev eth0; ip address add 10.244.1.250/32 dev eth0; "
           f"ping -c 1 -W 1 {neighbour.address}; :")
    assert pod.reaches("ok.test", *targets) == ["ok.test"]
    assert not [event for event in cluster.lab.seen() if event["address"] in addresses]
    for address in addresses:
        until(lambda: pod.log.find(verdict="deny", address=address), f"a record of {address}")
    assert pod.log.find(verdict="deny", host="no.test")
    # A flood of denials makes one event.
    pod.reaches(*(f"a{number}.no.test" for number in range(50)))
    pod.expect_event("EgressDenied", "denied")
    assert len(pod.events("EgressDenied")) <= 3
    assert metric(cluster, pod.node, "outgate_denials_total") > 0


def test_with_the_agent_down_pods_keep_their_policy_and_none_starts(cluster, tenants):
    team = tenants()
    team.policy("ok.test\n")
    pod = team.run()
    with agents_away(cluster):
        team.policy("example.com\n")
        late = team.create("late")
        late.expect_event("FailedCreatePodSandBox", "agent on this node is not running")
        assert late.has_started_nothing()
        assert pod.reaches("ok.test", "no.test", "example.com") == ["ok.test"]
    pod.comes_to_reach("example.com")
    assert late.started().reaches("ok.test", "example.com") == ["example.com"]


def test_with_the_api_server_down_pods_keep_their_policy_and_none_starts(cluster, tenants):
    team = tenants()
    team.policy("ok.test\n")
    pod, remade = team.run(node="node1"), team.run("remade", node="node1")
    sandbox = remade.log.one("start")["task"]
    with cluster.api_server_down():
        # kubelet makes a pod whose sandbox has died anew, and needs no API server for that.
        pod.node.sh(f"ctr -n k8s.io task kill -s KILL {sandbox}")
        until(lambda: "cannot reach the API server, so" in pod.node.kubelet.stderr, "a refusal")
        assert remade.start("true").wait().returncode != 0
        assert pod.reaches("ok.test", "no.test") == ["ok.test"]
    team.policy("example.com\n")
    pod.comes_to_reach("example.com")
    until(lambda: remade.get()["status"]["containerStatuses"][0]["restartCount"], "a new sandbox")
    await_agents(cluster)


def test_a_pod_whose_gateway_is_killed_has_no_network_and_says_so(cluster, tenants):
    team = tenants()
    team.policy("ok.test\n")
    pod = team.run()
    status = json.loads(pod.node.sh(
        f"/opt/cni/bin/outgate status --json {pod.log.one('start')['task']}"))
    kill_all(pid for pid, name in descendants(status["pid"]).items() if name == "outgate-worker")
    pod.expect_event("EgressEnded", "failure")
    assert pod.reaches("ok.test", net.OK4) == []


def test_a_node_that_lacks_outgate_runs_no_fenced_pod(cluster, tenants):
    team, node = tenants(), cluster.nodes[1]
    config = node.path("/etc/containerd/config.toml")
    installed = config.read_text()

    def restart_with(text):
        config.write_text(text)
        node.sh("/usr/local/bin/systemctl restart containerd")
    try:
        restart_with(kubernetes.CONTAINERD)
        pod = team.create("job", node=node.name, container={"command": ["wget", "http://no.test/"]})
        pod.expect_event("FailedCreatePodSandBox", 'no runtime for "outgate"')
        # Now containerd gives it the ordinary network, and only the guard is in the way.
        restart_with(re.sub(r'.*cni_conf_dir = "/etc.*\n', "", installed))
        until(lambda: "does not fence this pod" in json.dumps(pod.get()["status"]), "the guard")
        assert "until outgate-guard" in team.attempt("debug", "job", f"--image={WORKLOAD}").stderr
        assert pod.has_started_nothing() and not cluster.lab.seen("http")
    finally:
        restart_with(installed)


def test_the_agent_may_do_no_more_than_it_needs(cluster):
    def rights(account, namespace):
        return set(cluster.kubectl("auth", "can-i", "--list", "--no-headers", "-n", namespace,
                                   f"--as=system:serviceaccount:outgate:{account}").splitlines())

    def beyond_any_account(account, namespace):
        usual = {line.split()[0] for line in rights("default", namespace)}
        return {" ".join(line.replace("[]", "").split()) for line in rights(account, namespace)
                if line.split()[0] not in usual}
    everywhere = {"egresspolicies.outgate.internal [list watch]", "namespaces [list watch]",
                  "egressceilings.outgate.internal [list watch]", "pods [list watch]",
                  "events [create]"}
    assert beyond_any_account("outgate-agent", "default") == everywhere
    assert beyond_any_account("outgate-agent", "outgate") == everywhere | {
        "secrets [outgate-secrets] [list watch]"}


def test_an_upgrade_cuts_no_flow_and_old_logs_are_pruned(cluster, tenants):
    team = tenants()
    team.policy(f"allow ok.test:{net.ECHO}\n")
    ended, pod = team.run("ended"), team.run()
    team.kubectl("delete", "pod", "ended")
    flow = pod.start(f"i=0; until [ -e /tmp/stop ]; do echo $((i += 1)); sleep 0.1; done | "
                     f"nc ok.test {net.ECHO}").expect("1\n")
    restarts = pod.node.sh("cat /run/restarts")
    old = set(pod.node.sh("ls /opt/cni/bin/outgate.d").split())
    assert ended.log

    # The same program, in other bytes.
    cluster.sh(f"objcopy --add-section .note.next=/etc/hostname {net.OUTGATE} next")
    cluster.build_image("localhost/outgate:2", cluster.work / "next")
    cluster.helm("upgrade", "outgate", kubernetes.CHART, "--wait",
                 "--set=image=localhost/outgate:2,keepLogs=1s").ok()
    await_agents(cluster)
    assert set(pod.node.sh("ls /opt/cni/bin/outgate.d").split()) > old
    assert pod.node.sh("cat /run/restarts") == restarts and not pod.log.find("policy")
    team.policy(f"allow ok.test:{net.ECHO},80\n")
    pod.comes_to_reach("ok.test")
    team.kubectl("label", "pod", "job", "still=changeable")
    assert team.run("new").reaches("ok.test", "no.test") == ["ok.test"]

    flow.expect(f"\n{len(flow.stdout.split()) + 5}\n")
    pod.sh("touch /tmp/stop")
    numbers = flow.wait().stdout.split()
    assert numbers == [str(number + 1) for number in range(len(numbers))]
    assert len(pod.log.find("connect", port=net.ECHO)) == 1
    until(lambda: ended.log is None, "the log to be pruned")


def test_uninstalling_leaves_the_nodes_as_they_were(cluster, tenants):
    team = tenants()
    pod, plain = team.run(), tenants(fenced=False).run()
    refused = cluster.helm("uninstall", "outgate", "--wait")
    assert refused.returncode != 0
    assert f"{team.name}/job" in cluster.kubectl("-n", "outgate", "logs", "job/outgate-uninstall")
    team.policy("ok.test\n")
    pod.comes_to_reach("ok.test")

    team.kubectl("delete", "pod", "job")
    cluster.helm("uninstall", "outgate", "--wait").ok()
    assert [node.files() for node in cluster.nodes] == cluster.files_before
    assert "outgate" not in cluster.kubectl(
        "get", "-A", "-o", "name", "crds,runtimeclasses,clusterroles,clusterrolebindings,roles,"
        "daemonsets,deployments,jobs,validatingadmissionpolicies,mutatingadmissionpolicies")
    assert plain.reaches("no.test") == team.run("after").reaches("no.test") == ["no.test"]
