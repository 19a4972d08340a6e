"""`policy import` and `policy presets`."""

import json

import pytest

TOKEN = "s3cr3tT0ken"
OF_HOSTS = {"any_host", "public_suffix", "shared_host", "wide_range"}


def statements(text):
    return [code for line in text.splitlines() if (code := line.partition("#")[0].strip())]


@pytest.fixture
def convert(outgate):
    """Imports text. Whatever comes of it, no credential is printed, and the result loads."""
    def run(kind, content, *options):
        outgate.write("in", content)
        result = outgate("policy", "import", "--from", kind, *options, "in")
        assert TOKEN.lower() not in (result.stdout + result.stderr).lower()
        if result.returncode == 2:
            assert result.stdout == ""
        elif "--json" not in options:
            check = outgate("policy", "check", "--json", outgate.write("out", result.stdout))
            assert {finding["code"] for finding in json.loads(check.ok())["findings"]} <= OF_HOSTS
        return result
    return run


SQUID = """\
acl localnet src 10.0.0.0/8
acl SSL_ports port 443
acl Safe_ports port 80 443 1025-65535
acl sites dstdomain -n exact.test \\
    .tree.test  # and below
acl blocked dstdomain bad.tree.test
acl tools dstdomain tools.test
acl high port 8000-8002 22
http_access deny !Safe_ports
http_access allow localhost manager
http_access deny manager
http_access deny blocked
http_access allow localnet sites
http_access allow tools high
http_access deny all
http_access allow all
"""
SMOKESCREEN = """\
version: v1
services:
  - &web
    name: web
    action: enforce
    allowed_domains: [exact.test, "*.below.test"]
  - <<: *web
    name: copy
  - name: loose
    action: report
default:
  action: enforce
global_allow_list:
  - shared.test
global_deny_list:
  - bad.test
"""
DEB822 = f"""\
Types: deb
URIs: https://user:{TOKEN}@one.test/debian
  http://two.test:3142/debian
Suites: stable
Signed-By:
 -----BEGIN PGP PUBLIC KEY BLOCK-----
 .
 {TOKEN}

URIs: https://off.test/debian
Enabled: no

uris: file:/srv/mirror https://three.test
"""
CONDA = f"""\
channels: [defaults, extras, nodefaults, "https://direct.test/t/{TOKEN}/ours"]
default_channels:
  - https://main.test/pkgs/main
channel_alias: https://user:{TOKEN}@alias.test:8443
custom_channels:
  lab: http://lab.test
"""
WEB = ["allow exact.test:*", "allow *.below.test:*", "deny bad.test", "allow shared.test:*"]
CLEAN = [
    ("squid", [], "exact.test\n.tree.test\n# a remark\nEXACT.test.\n",
     ["allow exact.test", "allow .tree.test"]),
    ("squid", ["--client", "localnet"], SQUID,
     ["allow .tree.test:80,443,1025-65535", "deny bad.tree.test",
      "allow exact.test:80,443,1025-65535", "allow tools.test:8000-8002"]),
    ("squid", ["--client", "192.0.2.1"], SQUID, ["allow tools.test:8000-8002"]),
    ("squid", [], "http_port 3128\nacl unused dstdomain a.test\n", []),
    ("squid", [], "acl ok dstdomain a.test\nacl tls port 443\nhttp_access deny !tls\n"
     "http_access deny !ok\nhttp_access allow all\n", ["allow a.test:443"]),
    ("squid", [], "acl ok dstdomain a.b.test\nacl no dstdomain .b.test\nhttp_access allow ok\n"
     "http_access deny no\nhttp_access deny all\n", ["allow a.b.test:*"]),
    ("squid", [], "acl ok dstdomain a.test\nhttp_access deny !ok\n", ["allow a.test:*"]),
    ("squid", [], "acl one src 10.1.0.0/16\nacl two src 10.2.0.1-10.2.0.9\nacl bar src 10.1.0.0\n"
     "acl ok dstdomain a.test\nhttp_access deny bar\nhttp_access allow one ok\n"
     "http_access allow two ok\n", ["allow a.test:*"]),
    ("smokescreen", ["--service", "web"], SMOKESCREEN, WEB),
    ("smokescreen", ["--service", "copy"], SMOKESCREEN, WEB),
    ("smokescreen", ["--service", "default"], SMOKESCREEN, WEB[2:]),
    ("smokescreen", ["--service", "loose"], SMOKESCREEN, [*WEB[2:], "allow *:*"]),
    ("sandbox-runtime", [], json.dumps({"network": {
        "allowedDomains": ["exact.test", "*.below.test:8443", "[2001:db8::1]:443"],
        "deniedDomains": ["bad.below.test", "*:22"]}, "env": {"KEY": TOKEN}}, indent=1),
     ["allow exact.test:*", "allow *.below.test:8443", "allow [2001:db8::1]:443",
      "deny bad.below.test", "deny *:22"]),
    ("gh-aw-firewall", [], "a.test, *.b.test,.c.test\nhttps://d.test,bücher.test,\n",
     ["allow .a.test", "allow *.b.test", "allow .c.test", "allow .d.test:443",
      "allow .xn--bcher-kva.test"]),
    ("gh-aw-firewall", [], "--allow-domains 'a.test,b.test'", ["allow .a.test", "allow .b.test"]),
    ("harden-runner", [], "allowed-endpoints: >\n  a.test b.test:80,*.c.test:443\n",
     ["allow a.test:443", "allow b.test:80", "allow *.c.test:443"]),
    ("apt", [], f"deb [ arch=amd64 signed-by=/k.gpg ] https://u:{TOKEN}@one.test/d stable main\n"
     "# deb http://off.test/d stable main\ndeb-src http://two.test/d stable main\n"
     "deb cdrom:[Some disc]/ stable main\n", ["allow one.test:443", "allow two.test:80"]),
    ("apt", [], DEB822, ["allow one.test:443", "allow two.test:3142", "allow three.test:443"]),
    ("npm", [], f'registry=https://old.test/\nregistry = "https://u:{TOKEN}@new.test/npm/"\n'
     f"@acme:registry=https://acme.test:4873/feed@Local/\n//acme.test/:_authToken={TOKEN}\n"
     f"; registry=https://off.test\nproxy=http://u:{TOKEN}@proxy.test\n",
     ["allow new.test:443", "allow acme.test:4873"]),
    ("pip", [], f"[global]\nindex-url = https://{TOKEN}@one.test/simple\nextra_index_url:\n"
     "    https://two.test/simple\n    http://nexus:8081/simple\ntimeout = 60\n",
     ["allow one.test:443", "allow two.test:443", "allow nexus:8081"]),
    ("pip", [], "global.extra-index-url='\\nhttps://one.test\\nhttps://two.test'\n",
     ["use python", "allow one.test:443", "allow two.test:443"]),
    ("pip", [], "--index-url https://one.test/simple\n-f ./wheels\nrequests==2.0\n",
     ["allow one.test:443"]),
    ("conda", [], CONDA, ["allow direct.test:443", "allow main.test:443", "allow alias.test:8443",
                          "allow lab.test:80"]),
]


@pytest.mark.parametrize("kind, options, content, expected", CLEAN, ids=[row[0] for row in CLEAN])
def test_meaning_is_kept_however_the_file_was_saved(convert, kind, options, content, expected):
    clean = convert(kind, content, *options).ok()
    assert statements(clean) == expected
    saved = "\ufeff" + content.rstrip("\n").replace("\n", "\r\n").replace(" ", "\xa0")
    assert convert(kind, saved, *options).ok() == clean


LOST = [
    ("squid", "a.test\n*.b.test\n", 2, "no meaning"),
    ("squid", "acl a dstdomain a.test\nacl b dstdomain b.test *.c.test\nhttp_access deny b\n"
     "http_access allow a\n", 2, "no meaning"),
    ("gh-aw-firewall", "a.test\nhost.docker.internal\n", 2, "host.outgate.internal:PORT"),
    ("squid", "acl a dstdomain a.test\nacl b dstdomain b.test\nacl day time 09:00-17:00\n"
     "http_access allow a\nhttp_access allow b day\n", 5, "condition"),
    ("smokescreen", "default:\n  action: enforce\n  allowed_domains:\n  - a.test\n  - .b.test\n", 5,
     "leading dot"),
    ("sandbox-runtime", '{"network": {"allowedDomains": [\n"a.test",\n"localhost"]}}', 3,
     "host.outgate.internal"),
    ("gh-aw-firewall", "a.test\napi-*.b.test\n", 2, "wildcard"),
    ("harden-runner", f"a.test\n{TOKEN}\n", 2, "without a dot"),
    ("harden-runner", f"a.test\nuser:{TOKEN}@b.test\n", 2, "not a host"),
    ("harden-runner", "a.test\n169.254.169.254:80\n", 2, "metadata"),
    ("apt", "deb http://a.test/ x y\ndeb mirror+file:/list x y\n", 2, "list of mirrors"),
    ("apt", f"deb http://a.test/ x y\nmachine b.test password {TOKEN}\n", 2, "neither"),
    ("npm", f"registry=https://a.test\n@x:registry=https://{TOKEN}/x@b.test/\n", 2, "unclear"),
    ("npm", f"registry=https://a.test\n@x:registry=https://{TOKEN}.x#y@b.test/\n", 2, "unclear"),
    ("npm", "registry=https://a.test\n@x:registry=https://${HOST}/\n", 2, "variable"),
    ("pip", "-i https://a.test\n-r more.txt\n", 2, "another file"),
    *(("pip", f"-i https://a.test\n{line}\n    --hash=sha256:00\n-e ./x\nx @ file:///x\n"
       "y==1  # see https://y.test/@me\n", 2, "URL of its own")
      for line in (f"-e git+https://{TOKEN}@b.test/b.git@v1", "b[x] @ https://b.test/b.whl",
                   "https://b.test/b.whl")),
    ("conda", "channels:\n- https://a.test/x\n- community\n", 3, "conda config --show"),
]


@pytest.mark.parametrize("kind, content, line, cause", LOST, ids=[row[0] for row in LOST])
def test_an_allow_that_cannot_be_kept_is_named_and_left_out(convert, kind, content, line, cause):
    result = convert(kind, content)
    assert result.returncode == 1
    (message,) = result.stderr.splitlines()
    assert f"in:{line}: not kept: " in message and cause in message
    (kept,) = statements(result.stdout)
    assert "a.test" in kept


REFUSED = [
    ("squid", SQUID, "--client: other localhost localnet"),
    ("squid", "include /etc/none/more.conf\nhttp_access allow all\n", "--root DIR"),
    ("squid", "if true\nhttp_access deny all\nendif\nhttp_access allow all\n", "in:2: conditional"),
    ("squid", "acl a dstdomain a.test\nhttp_access deny nowhere\n", "in:2: this line uses an acl"),
    ("squid", 'acl a dstdomain "missing"\n', "in:1: "),
    ("squid", "include in\n", "nest too deeply"),
    ("smokescreen", SMOKESCREEN, "--service: web copy loose default"),
    ("smokescreen", "default: {action: open}\nglobal_deny_list: ['ads/x.test']\n",
     "in:2: this denial cannot be kept"),
    ("smokescreen", "default: {action: open}\nglobal_deny_list: [a.test]\nglobal_deny_list: []\n",
     "in:3: a key appears twice"),
    ("smokescreen", "default: &a\n  <<: *a\n", "merge"),
    ("conda", f"channels: [\n'{TOKEN}\n", "not valid YAML"),
    ("sandbox-runtime", f'{{\n"key": {TOKEN}}}', "in:2: this is not valid JSON"),
    ("npm", f"//a.test/:_authToken={TOKEN}\n", "npm config list -l"),
    ("pip", "", "no host"),
    ("squid", "a.test\n".encode("utf-16"), "UTF-16"),
    ("squid", b"#" * (17 << 20), "in"),
    ("nginx", "a.test\n", "--from must be one of squid"),
]


@pytest.mark.parametrize("kind, content, cause", REFUSED, ids=[row[0] for row in REFUSED])
def test_input_that_cannot_be_imported_safely_gives_no_policy(convert, kind, content, cause):
    result = convert(kind, content)
    assert result.returncode == 2 and cause in result.stderr


def test_an_exception_to_a_denial_is_reported_and_the_denial_stays(convert):
    result = convert("smokescreen", "default: {action: open, allowed_domains: [ok.ads.test]}\n"
                     "global_deny_list: ['*.ads.test']\n")
    assert result.returncode == 1 and "in:2: not kept" in result.stderr
    assert "deny *.ads.test" in statements(result.stdout)


def test_squid_follows_includes_and_files_of_domains(outgate, convert):
    outgate.write("conf.d/sites.conf", 'acl sites dstdomain "sites.txt"\n')
    outgate.write("conf.d/sites.txt", "# ours\n.a.test\n")
    result = convert("squid", "include conf.d/*.conf\nhttp_access allow sites\n", "--json")
    assert json.loads(result.ok())["rules"] == [
        {"statement": "allow .a.test:*", "file": "conf.d/sites.txt", "line": 2}]


def test_a_file_name_cannot_add_a_statement(outgate):
    outgate.write("x\nallow no.test", "a.test\n")
    result = outgate("policy", "import", "--from", "squid", "x\nallow no.test", "-", input="b.test")
    assert statements(result.ok()) == ["allow a.test", "allow b.test"]


def test_every_preset_has_a_source_and_loads(outgate):
    presets = [json.loads(row) for row in outgate("policy", "presets", "--json").ok().splitlines()]
    whole = {"gitlab", "anthropic", "openai", "gemini"}
    names = {"python", "rust", "go", "java", "ruby", "dockerhub", "ghcr", "huggingface", "nuget",
             "terraform", "playwright", "github"}
    assert {preset["name"] for preset in presets} == \
        whole | names | {f"{name}:read" for name in names}
    for preset in presets:
        name = preset["name"]
        assert preset["source"] and preset["read"] and preset["summary"]
        assert statements(outgate("policy", "presets", name).ok()) == preset["statements"]
        outgate("policy", "check", outgate.write("p", f"use {name}\n")).ok()
        assert all("*" not in rule.split()[1] for rule in preset["statements"])
        if name.endswith(":read"):
            assert all("methods=GET,HEAD" in rule or rule.endswith("/git-upload-pack")
                       for rule in preset["statements"])
    assert outgate("policy", "presets", "cobol").returncode == 2


@pytest.mark.parametrize("preset, method, url, status", [
    ("python", "POST", "https://pypi.org/", 0),
    ("python:read", "GET", "https://pypi.org/simple/x/", 0),
    ("python:read", "POST", "https://pypi.org/", 1),
    ("go", "GET", "https://storage.googleapis.com/proxy-golang-org-prod/x.zip", 0),
    ("go", "GET", "https://storage.googleapis.com/other-bucket/x", 1),
    ("go", "PUT", "https://storage.googleapis.com/proxy-golang-org-prod/x.zip", 1),
])
def test_what_a_preset_lets_through(outgate, preset, method, url, status):
    result = outgate("policy", "explain", "--use", preset, "--method", method, url)
    assert result.returncode == status
