"""A small file of each format, behind the byte that chooses its reader."""

FILES = [
    """acl good dstdomain .ok.test example.com
acl bad dstdomain a.ok.test
acl near dst 10.0.0.0/8
acl tls port 443 8000-8100
acl CONNECT method CONNECT
http_access deny bad
http_access deny CONNECT !tls
http_access allow good tls
http_access allow near
http_access deny all
""",
    """version: v1
default:
  name: default
  action: enforce
  allowed_domains: [ok.test, "*.example.com"]
global_allow_list: [b.ok.test]
global_deny_list: [a.example.com]
""",
    '{"network": {"allowedDomains": ["ok.test", "*.no.test"], "deniedDomains": ["a.no.test"]}}',
    "# hosts\nok.test, *.example.com\nhttps://b.ok.test\n",
    "allowed-endpoints: >\n  ok.test:443\n  *.example.com:80\n",
    "deb [arch=amd64] http://ok.test/debian stable main\n\nTypes: deb\nURIs: https://b.ok.test/\n",
    "registry=https://me:pw@ok.test:8443/\n@a:registry=https://b.ok.test/\nproxy=http://no.test\n",
    "[global]\nindex-url = https://ok.test/simple\nextra-index-url =\n  https://b.ok.test/\n",
    "channels:\n  - https://ok.test/main\n  - extra\nchannel_alias: https://b.ok.test\n",
    """kind: CiliumNetworkPolicy
spec:
  endpointSelector: {matchLabels: {app: a}}
  egress:
  - toFQDNs: [{matchName: ok.test}, {matchPattern: "**.example.com"}]
    toPorts:
    - ports: [{port: "80", endPort: 90}]
      rules: {http: [{method: GET|PUT, path: '/a\\.b/.*'}]}
    - {ports: [{port: "443"}], serverNames: [a.example.com]}
    - {ports: [{port: "53"}], rules: {dns: [{matchPattern: "*"}]}}
  - toCIDRSet: [{cidr: 10.0.0.0/8, except: [10.1.0.0/16]}]
  egressDeny: [{toEntities: [world], toPorts: [{ports: [{port: "25"}]}]}]
""",
    """network_policies:
  a:
    binaries: [{path: /bin/a}]
    endpoints:
    - {host: "**.ok.test", ports: [80, 443]}
    - host: a.ok.test
      port: 443
      protocol: rest
      enforcement: enforce
      rules: [{allow: {method: "*", path: "/a/**"}}]
      deny_rules: [{method: PUT, path: "/a/*/b"}]
""",
]
# Further files, each with the number of its format.
MORE = [
    (0, r"""acl us src 10.0.0.0/255.0.0.0 192.0.2.1-192.0.2.9
acl me proxy_auth -i me
acl some dstdom_regex -i (^|\.)(a|b)?ok\.test$ ^[0-9.]+$
acl url url_regex ^http://[^/]+/a
acl get method GET
acl one at_step SslBump1
acl both all-of some !url
ssl_bump peek one
ssl_bump bump both
http_access allow us me both get
"""),
    (2, '{"sandbox": {}, "permissions": {"deny": ["WebFetch(domain:a*.ok.test)"]}}'),
    (3, """jobs:
  a:
    steps:
    - run: |
        echo '{"allowDomains":["ok.test"]}'
        awf --allow-domains a.test --block-domains='*x.a.test' -- true
"""),
    (3, "---\nnetwork: {allowed: [defaults, ok.test], blocked: [a.ok.test]}\n---\n# Title\n"),
    (4, """env: {MORE: b.test}
jobs:
  a:
    steps:
    - uses: step-security/harden-runner@v2
      with: {allowed-endpoints: "a.test:443 ${{ env.MORE }}"}
"""),
]


def seeds():
    for number, text in [*enumerate(FILES), *MORE]:
        yield bytes([number]) + text.encode()
        yield bytes([number]) + ("\ufeff" + text.replace("\n", "\r\n")).encode()
