"""A namespace of the lab's cluster, and what its tests do there."""

import json
import secrets

from runtimes.kubernetes import WORKLOAD, until

FENCED = "outgate.internal/fenced"
GROUP = "outgate.internal/v1alpha1"


def pod_spec(node=None, container={}, **spec):
    return {"terminationGracePeriodSeconds": 0, **({"nodeName": node} if node else {}),
            "containers": [{"name": "main", "image": WORKLOAD, **container}], **spec}


class Tenant:
    def __init__(self, cluster, fenced=True, **labels):
        self.cluster, self.name = cluster, f"team-{secrets.token_hex(3)}"
        cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {
            "name": self.name, "labels": {**labels, **({FENCED: "true"} if fenced else {})}}})
        until(lambda: self.attempt("get", "sa", "default").returncode == 0, "an account")

    def attempt(self, *arguments, **keywords):
        return self.cluster.attempt("-n", self.name, *arguments, **keywords)

    def kubectl(self, *arguments):
        return self.attempt(*arguments).ok()

    def get(self, *arguments):
        return self.cluster.get("-n", self.name, *arguments)

    def object(self, version, kind, name, spec, **metadata):
        return {"apiVersion": version, "kind": kind, "spec": spec,
                "metadata": {"name": name, "namespace": self.name, **metadata}}

    def write(self, kind, name, spec):
        """Returns the resource's condition, once that is about this text."""
        def condition():
            resource = self.get(kind, name)
            (found,) = resource.get("status", {}).get("conditions", [{}])
            return found.get("observedGeneration") == resource["metadata"]["generation"] and found
        self.cluster.apply(self.object(GROUP, kind, name, spec))
        return until(condition, "a status")

    def policy(self, text, name="main", selector={}):
        return self.write("EgressPolicy", name, {"podSelector": selector, "policy": text})

    def ceiling(self, text, labels=None):
        return self.write("EgressCeiling", self.name, {"policy": text, "namespaceSelector": {
            "matchLabels": labels or {"kubernetes.io/metadata.name": self.name}}})

    def create(self, name, labels={}, **spec):
        pod = self.object("v1", "Pod", name, pod_spec(**spec), labels=labels)
        self.attempt("create", "-f", "-", input=json.dumps(pod)).ok()
        return Pod(self, name)

    def run(self, name="job", **keywords):
        return self.create(name, **keywords).started()


class Pod:
    def __init__(self, tenant, name):
        self.tenant, self.name, self.cluster = tenant, name, tenant.cluster

    def get(self):
        return self.tenant.get("pod", self.name)

    def started(self):
        until(lambda: self.get()["status"]["phase"] == "Running", f"{self.name} to run")
        self.json = self.get()
        self.node, self.address = self.cluster.node_of(self.json), self.json["status"]["podIP"]
        listing = self.node.sh("ctr -n k8s.io containers ls -q 'labels.\"io.kubernetes.pod.uid\"=="
                               f"{self.json['metadata']['uid']},"
                               "labels.\"io.kubernetes.container.name\"==main'")
        self.container = listing.split()[-1]
        return self

    def start(self, script):
        """In the container, with its variables. It needs no API server."""
        return self.node.start("ctr", "-n", "k8s.io", "task", "exec", "--exec-id",
                               secrets.token_hex(4), self.container, "sh", "-c", script)

    def sh(self, script):
        return self.start(script).wait().ok()

    def reaches(self, *hosts):
        """Those of the hosts that answer."""
        return self.sh(f"for host in {' '.join(hosts)}; do "
                       "! curl -fsm 20 -o /dev/null http://$host/ || echo $host; done").split()

    def comes_to_reach(self, *hosts, among=("ok.test", "no.test", "example.com")):
        until(lambda: set(self.reaches(*among)) == set(hosts), f"{self.name} to reach {hosts}")

    @property
    def log(self):
        return self.node.log(self.json)

    def events(self, reason):
        return [event["message"] for event in self.tenant.get(
            "events", f"--field-selector=involvedObject.name={self.name},reason={reason}")["items"]]

    def expect_event(self, reason, text):
        until(lambda: any(text in message for message in self.events(reason)), f"{reason}: {text}")

    def has_started_nothing(self):
        (status,) = self.get()["status"]["containerStatuses"]
        return "waiting" in status["state"] and not status["restartCount"]
