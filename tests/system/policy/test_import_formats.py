"""Whole files of other tools: what comes out, and which lines are named as not kept."""

import json

import pytest

WORKFLOW = """\
env:
  SHARED: shared.test:443
jobs:
  build:
    steps:
      - uses: step-security/harden-runner@v2
        with:
          allowed-endpoints: >
            one.test:443
            ${{ env.SHARED }}
            *.two.test:80
      - run: python setup.py && curl https://no.test
  watch:
    steps:
      - uses: step-security/harden-runner@v2
        with:
          egress-policy: audit
          allowed-endpoints: one.test ${{ inputs.region }}.no.test
  bare:
    steps: [run: make]
"""
LOCK = r"""jobs:
  agent:
    steps:
      - run: |
          # awf --allow-domains no.test
          sudo awf --env-all --allow-domains 'one.test,https://two.test' \
            --block-domains=bad.one.test,ads*.two.test -- agent notes.md
  review:
    steps:
      - run: |
          echo "{\"network\":{\"allowDomains\":[\"c.test\"],\"blockDomains\":[\"a.c.test\"]}}"
          awf --config c.json -- agent
"""
SETTINGS = """{
 "permissions": {
  "allow": ["Bash(curl no.test)", "WebFetch(domain:docs.test)"],
  "deny": ["WebFetch(domain:bad.one.test)", "Read(.env)"],
  "ask": ["WebFetch(domain:ask.one.test)"]},
 "sandbox": {"network": {"allowedDomains": ["*.one.test", "bad.one.test"]}}}
"""
CILIUM = """\
kind: CiliumNetworkPolicy
metadata: {name: web}
spec:
  endpointSelector: {matchLabels: {app: web}}
  egress:
  - toFQDNs:
    - matchName: one.test
    - matchPattern: "**.two.test"
    - matchPattern: "*.three.test"
    - matchName: unresolved.example
    toPorts: [{ports: [{port: "443"}]}]
  - toCIDRSet: [{cidr: 10.0.0.0/22, except: [10.0.1.0/24]}]
    toPorts: [{ports: [{port: "8000", endPort: 8009, protocol: TCP}]}]
  - toFQDNs: [{matchName: one.test}]
    toPorts:
    - ports: [{port: "80"}, {port: "443"}]
      rules:
        http:
        - {method: ^(GET|HEAD)$, path: /v1/.*}
        - {method: POST, path: /search}
        - {method: PUT, headers: ["X-Key: 1"]}
    - ports: [{port: "123", protocol: UDP}]
---
kind: CiliumNetworkPolicy
metadata: {name: batch}
spec:
  endpointSelector: {matchLabels: {"k8s:app": batch}}
  egress:
  - toEntities: [world]
    toPorts: [{ports: [{port: "443"}], serverNames: [four.test]}]
  egressDeny: [{toCIDR: [10.0.0.0/8]}]
---
kind: CiliumClusterwideNetworkPolicy
metadata: {name: base}
spec:
  endpointSelector: {}
  egress:
  - toEndpoints: [{matchLabels: {k8s-app: kube-dns}}]
    toPorts:
    - ports: [{port: "53", protocol: ANY}]
      rules: {dns: [{matchPattern: "*.test"}, {matchPattern: "**.two.test"}]}
  egressDeny: [{toCIDR: [203.0.113.7/32], toPorts: [{ports: [{port: "443"}]}]}]
"""
OPENSHELL = """\
network_policies:
  first:
    binaries: [{path: /usr/bin/git}]
    endpoints:
    - {host: "**.one.test", ports: [80, 443]}
    - {host: "*.two.test", port: 443}
    - {host: audited.test, port: 443, protocol: rest, access: read-only}
    - {host: pinned.test, port: 443, allowed_ips: [10.0.0.0/8]}
    - {host: graph.test, port: 443, protocol: graphql, enforcement: enforce, access: read-only}
    - host: api.test
      port: 443
      protocol: rest
      enforcement: enforce
      rules:
      - allow: {method: GET, path: "/**"}
      - allow: {method: "*", path: "/repos/**"}
      - allow: {method: POST, path: /search*}
      - allow: {method: PUT, path: "/files/*"}
      - allow: {method: PUT, path: /tags, query: {v: "1*"}}
      deny_rules: [{method: POST, path: "/repos/*/hooks"}]
  second:
    binaries: [{path: "/**"}]
    endpoints:
    - {host: graph.test, port: 443}
  unused:
    binaries: []
    endpoints: [{host: no.test, port: 443}]
"""
SEGMENTS = """\
network_policies:
  one:
    binaries: [{path: "/**"}]
    endpoints:
    - host: api.test
      port: 443
      protocol: rest
      enforcement: enforce
      rules: [{allow: {method: "*", path: "/repos/*/*/issues/**"}}]
      deny_rules: [{method: DELETE, path: "/repos/**/comments"}]
"""
CASES = {
    "segments": ("openshell", None, SEGMENTS, [10], {
        "allow api.test:443 methods=GET,HEAD,OPTIONS,POST,PUT,PATCH paths=/repos/*/*/issues/*": 9}),
    "a job": ("harden-runner", "build", WORKFLOW, [],
              {"allow one.test:443": 9, "allow shared.test:443": 2, "allow *.two.test:80": 11}),
    "a job in audit": ("harden-runner", "watch", WORKFLOW, [17, 18], {"allow one.test:443": 18}),
    "a step": ("harden-runner", None, "- uses: step-security/harden-runner@v2\n", [], {}),
    "options": ("gh-aw-firewall", "agent", LOCK, [7], {
        "allow .one.test": 6, "allow .two.test:443": 6, "deny .bad.one.test": 7,
        "deny *.two.test": 7}),
    "JSON in a script": ("gh-aw-firewall", "review", LOCK, [],
                         {"allow .c.test": 11, "deny .a.c.test": 11}),
    "a command": ("gh-aw-firewall", None, "awf --allow-domains one.test -- sh build.sh\n", [],
                  {"allow .one.test": 1}),
    "a configuration": ("gh-aw-firewall", None, '{"network": {"allowDomains": []}}\n', [], {}),
    "front matter": ("gh-aw-firewall", None,
                     "---\nnetwork:\n  allowed:\n  - python\n  - one.test\n---\nRead: no.test\n",
                     [0, 4], {"allow .one.test": 5}),
    "only the host": ("gh-aw-firewall", None, "host.docker.internal\n", [1], {}),
    "an agent": ("sandbox-runtime", None, SETTINGS, [5], {
        "allow *.one.test:*": 6, "allow docs.test:*": 3, "deny bad.one.test": 4,
        "deny ask.one.test": 5}),
    "no network": ("sandbox-runtime", None, '{"network": {"allowedDomains": []}}\n', [], {}),
    "a pod": ("cilium", "web", CILIUM, [9, 10, 20, 21, 22], {
        "allow one.test:443": 7, "allow *.two.test:443": 8, "allow 10.0.0.0/24:8000-8009": 12,
        "allow 10.0.2.0/23:8000-8009": 12, "deny 203.0.113.7:443": 42,
        "allow one.test:80 as=http methods=GET,HEAD paths=/v1/*": 19}),
    "server names": ("cilium", "batch", CILIUM, [], {
        "allow four.test:443 as=tls": 30, "deny 10.0.0.0/8": 31, "deny 203.0.113.7:443": 42}),
    "endpoints": ("openshell", None, OPENSHELL, [3, 6, 8, 9, 17, 18, 19, 24, 26], {
        "allow *.one.test:80,443": 5, "allow audited.test:443": 7,
        "allow api.test:443 methods=GET,HEAD": 15,
        "allow api.test:443 paths=/repos/*": 16,
        "deny api.test:443 methods=POST paths=/repos/*/hooks": 20,
        "allow api.test:443 methods=POST paths=/search": 17}),
}


def convert(outgate, kind, content, *options):
    return outgate("policy", "import", "--json", "--from", kind, *options,
                   outgate.write("in", content))


@pytest.mark.parametrize("case", CASES)
def test_a_whole_file_keeps_its_meaning_however_it_was_saved(outgate, case):
    kind, client, content, lost, rules = CASES[case]
    options = ["--client", client] if client else []
    result = convert(outgate, kind, content, *options)
    assert result.returncode == bool(lost), result.stderr
    answer = json.loads(result.stdout)
    assert {rule["statement"]: rule["line"] for rule in answer["rules"]} == rules
    assert sorted({remark.get("line", 0) for remark in answer["not_kept"]}) == lost
    outgate("policy", "check", "--strict", outgate.write("out", answer["policy"])).ok()
    saved = "\ufeff" + content.rstrip("\n").replace("\n", "\r\n").replace(" ", "\xa0")
    assert convert(outgate, kind, saved, *options).stdout == result.stdout


@pytest.mark.parametrize("kind, content, cause", [
    ("harden-runner", WORKFLOW, "--client: build watch\n"),
    ("harden-runner", LOCK, "no step here uses Harden-Runner"),
    ("harden-runner", "- uses: a/harden-runner\n  with:\n    denied-endpoints: ${{ vars.A }}\n",
     "this denial comes from an expression"),
    ("gh-aw-firewall", LOCK, "--client: agent review\n"),
    ("gh-aw-firewall", WORKFLOW, "nothing here gives the firewall"),
    ("gh-aw-firewall", "awf --allow-domains a.test --block-domains $MORE", "cannot be kept"),
    ("gh-aw-firewall", "awf --allow-domains a.test --allow-urls a.test/x", "cannot be kept"),
    ("cilium", CILIUM, "--client: web batch base\n"),
    ("cilium", OPENSHELL, "is it in the cilium format"),
    ("openshell", WORKFLOW, "is it in the openshell format"),
    ("sandbox-runtime", '{"name": "a.test"}', "there is no `network`"),
], ids=lambda value: value[:20])
def test_no_policy_is_guessed(outgate, kind, content, cause):
    result = convert(outgate, kind, content)
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr


def test_root_finds_squids_absolute_paths_in_a_checkout(outgate):
    config = ('acl sites dstdomain "/etc/squid/sites.txt"\ninclude /etc/squid/conf.d/*.conf\n'
              "http_access allow sites\n")
    outgate.write("checkout/squid/sites.txt", ".one.test\n")
    outgate.write("checkout/conf.d/a.conf", "acl bad dstdomain a.one.test\nhttp_access deny bad\n")
    found = json.loads(convert(outgate, "squid", config, "--root", "checkout").ok())
    assert [row["statement"] for row in found["rules"]] == ["allow .one.test:*", "deny a.one.test"]
    result = convert(outgate, "squid", config)
    assert result.returncode == 1 and "--root DIR" in result.stderr
    assert json.loads(result.stdout)["rules"] == []


def test_a_given_client_may_be_in_a_list_that_cannot_be_read(outgate):
    result = convert(outgate, "squid", 'acl barred src "/etc/none"\nacl sites dstdomain a.test\n'
                     "http_access deny barred\nhttp_access allow sites\n", "--client", "10.0.0.1")
    assert result.returncode == 1 and json.loads(result.stdout)["rules"] == []


def import_endpoints(outgate, endpoints, **more):
    source = {"network_policies": {"p": {"endpoints": endpoints, "binaries": [{"path": "/**"}]}}}
    result = outgate("policy", "import", "--json", "--from", "openshell",
                     outgate.write("in", json.dumps(source | more)))
    return result.returncode, [rule["statement"] for rule in json.loads(result.stdout)["rules"]]


@pytest.mark.parametrize("selector, kept", [
    ({"include": ["*.a.test"], "exclude": ["y.a.test"]}, ["y.a.test", "z.y.a.test", "b.test"]),
    ({"include": ["**.*.test"]}, []),
    ({"include": ["B.test"]}, ["x.a.test", "y.a.test", "z.y.a.test"]),
    ({"include": ["**"]}, []), ({}, []),
])
def test_openshell_hosts_behind_a_middleware_are_left_out(outgate, selector, kept):
    hosts = [{"host": host, "port": 443}
             for host in ("x.a.test", "y.a.test", "z.y.a.test", "b.test")]
    status, rules = import_endpoints(outgate, hosts,
                                     network_middlewares={"m": {"endpoints": selector}})
    assert (status, rules) == (1, [f"allow {host}:443" for host in kept])


def test_openshells_usual_rules_for_git_still_fetch(outgate):
    status, rules = import_endpoints(outgate, [{
        "host": "a.test", "port": 443, "protocol": "rest", "enforcement": "enforce",
        "rules": [{"allow": {"method": "GET", "path": "/**/info/refs*"}},
                  {"allow": {"method": "POST", "path": "/**/git-upload-pack"}}]}])
    assert status == 1
    outgate("policy", "check", "--strict", outgate.write("p", "\n".join(rules) + """
        expect allow https://a.test/acme/app.git/info/refs
        expect allow https://a.test/acme/team/app.git/git-upload-pack method=POST
        expect deny https://a.test/acme/app.git/git-receive-pack method=POST""")).ok()


def pod(name, labels, **spec):
    return json.dumps({"kind": "CiliumNetworkPolicy", "metadata": {"name": name},
                       "spec": {"endpointSelector": {"matchLabels": labels}} | spec}) + "\n---\n"


def web(*egress, **more):
    return pod("web", {"app": "web"}, egress=[{"toFQDNs": [{"matchName": "ok.test"}]}, *egress],
               **more)


def shell(**endpoint):
    endpoint |= {"host": "no.test", "port": 443, "protocol": "rest", "enforcement": "enforce"}
    return json.dumps({"network_policies": {"p": {"binaries": [{"path": "/**"}],
                                                  "endpoints": [endpoint]}}})


NO = {"toFQDNs": [{"matchName": "no.test"}]}
SQUID = "acl no dstdomain no.test\n"
DOUBTS = {
    "a denial of what is elsewhere": ("cilium", web(NO, egressDeny=[{"toGroups": [{"aws": {}}]}])),
    "a denial of a named port": ("cilium", web(NO, egressDeny=[
        {"toEntities": ["world"], "toPorts": [{"ports": [{"port": "https"}]}]}])),
    "a listener": ("cilium", web(NO | {"toPorts": [{"ports": [{"port": "443"}], "listener": {}}]})),
    "a further condition": ("cilium", web(NO | {"toRequires": [{"matchLabels": {"a": "b"}}]})),
    "what may deny this pod": ("cilium", web(NO) + pod("other", {"tier": "x"},
                                                       egressDeny=[{"toEntities": ["world"]}])),
    "what may allow this pod": ("cilium", web() + pod("other", {"tier": "x"}, egress=[NO])),
    "a rule outside its endpoint's path": ("openshell", shell(
        path="/v1/**", rules=[{"allow": {"method": "GET", "path": "/"}}])),
    "a list of denials that is missing": (
        "squid", 'acl bad dstdomain "gone"\nhttp_access deny bad\nhttp_access allow all\n'),
    "miss_access": ("squid", SQUID + "http_access allow all\nmiss_access deny no\n"),
    "adapted_http_access": ("squid",
                            SQUID + "http_access allow all\nadapted_http_access deny no\n"),
}


@pytest.mark.parametrize("case", DOUBTS)
def test_what_the_source_may_deny_is_denied(outgate, case):
    kind, content = DOUBTS[case]
    result = convert(outgate, kind, content, *["--client", "web"] * (kind == "cilium"))
    assert result.returncode in (0, 1), result.stderr
    policy = json.loads(result.stdout)["policy"] + "expect deny https://no.test/\n"
    outgate("policy", "check", outgate.write("out", policy)).ok()
