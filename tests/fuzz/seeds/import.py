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
]


def seeds():
    for number, text in enumerate(FILES):
        yield bytes([number]) + text.encode()
        yield bytes([number]) + ("\ufeff" + text.replace("\n", "\r\n")).encode()
