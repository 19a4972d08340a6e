"""Requests to the CNI plugin."""

import json

ARGS = "IgnoreUnknown=1;K8S_POD_NAMESPACE=team;K8S_POD_NAME=job;K8S_POD_UID=1"
PREVIOUS = {"interfaces": [{"name": "eth0", "mac": "02:6f:75:74:00:02",
                            "sandbox": "/run/netns/pod"}],
            "ips": [{"address": "198.18.0.2/32", "interface": 0}],
            "routes": [{"dst": "::/0", "gw": "fd6f:7574::1"}]}
SETTINGS = {"defaultPolicy": "/d", "ceilings": ["/c"], "audit": True, "labels": {"a": "b"},
            "logFolder": "/l", "resolvers": ["192.0.2.1"], "ipam": {}, "cni.dev/x": None}


def request(command, version="1.1.0", **keys):
    return f"{command}\n{ARGS}\n{json.dumps({'cniVersion': version, 'name': 'n', **keys})}".encode()


def seeds():
    for version in ("0.3.0", "0.4.0", "1.1.0"):
        yield request("ADD", version, **SETTINGS)
        yield request("CHECK", version, prevResult=PREVIOUS)
    for name in ("build.policy", "../other/build.policy", "..data"):
        yield request("ADD", policyFolder="/p", runtimeConfig={
            "io.kubernetes.cri.pod-annotations": {"outgate.policy": name}})
    for command in ("DEL", "STATUS", "GC", "VERSION"):
        yield request(command)
