"""From no list to an enforced one, with real clients; and that the tools agree with the gateway."""

import hashlib
import io
import json
import random
import subprocess
import tarfile

import pytest

from lab import net

MIRROR = """
import functools, http.server, ssl, sys
folder, address, port, pem = sys.argv[1:]
http.server.socket.getfqdn = str
server = http.server.ThreadingHTTPServer(
    (address, int(port)), functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder))
if port == "443":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
server.serve_forever()
"""

APT = ("apt-get -o Dir=/tmp/apt -o Dir::State::status=/dev/null "
       "-o Dir::Etc::SourceList=$WORK/sources.list")
CLIENTS = {
    "git": "git clone -q https://git.ok.test/git/project && cat project/README",
    "apt": "mkdir -p apt/var/lib/apt/lists/partial apt/var/cache/apt/archives/partial && "
           f"{APT} update --error-on=any && {APT} download greeting && ls greeting_1_all.deb",
    "npm": "npm install --userconfig $WORK/npmrc --fetch-retries 0 --no-audit --no-update-notifier "
           "greeting && cat node_modules/greeting/package.json",
}
NEEDS = {"apt-mirror.test:80": "apt", "npm-files.test:443": "npm", "npm-index.test:443": "npm",
         "git.ok.test:443": "git"}


def serve(lab, name, port, files):
    folder = lab.folder()
    for path, content in files.items():
        (folder / path).write_bytes(content)
    address, pem = lab.site(name)
    lab.serve(["/usr/bin/python3", "-c", MIRROR, folder, address, port, pem], address, port)


def serve_apt(lab):
    source = lab.folder()
    control = ("Package: greeting\nVersion: 1\nArchitecture: all\nMaintainer: none\n"
               "Description: a test\n")
    (source / "DEBIAN").mkdir(0o755)
    (source / "DEBIAN/control").write_text(control)
    package = lab.folder() / "greeting.deb"
    subprocess.run(["dpkg-deb", "-b", source, package], check=True)
    deb = package.read_bytes()
    index = (f"{control}Filename: ./greeting.deb\nSize: {len(deb)}\n"
             f"SHA256: {hashlib.sha256(deb).hexdigest()}\n")
    serve(lab, "apt-mirror.test", 80, {"greeting.deb": deb, "Packages": index.encode()})


def serve_npm(lab):
    manifest = {"name": "greeting", "version": "1.0.0"}
    content, archive = json.dumps(manifest).encode(), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        member = tarfile.TarInfo("package/package.json")
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))
    dist = {"tarball": "https://npm-files.test/greeting.tgz",
            "shasum": hashlib.sha1(archive.getvalue()).hexdigest()}
    index = {"name": "greeting", "dist-tags": {"latest": "1.0.0"},
             "versions": {"1.0.0": {**manifest, "dist": dist}}}
    serve(lab, "npm-index.test", 443, {"greeting": json.dumps(index).encode()})
    serve(lab, "npm-files.test", 443, {"greeting.tgz": archive.getvalue()})


def test_audit_then_suggest_then_enforce(lab, outgate):
    lab.repository("project")
    serve_apt(lab)
    serve_npm(lab)
    outgate.write("sources.list", "deb [trusted=yes] http://apt-mirror.test/ ./\n")
    outgate.write("npmrc", f"registry=https://npm-index.test/\ncafile={net.CA}\n")

    def build(clients, *options):
        script = " && ".join(["WORK=$PWD", "cd /tmp", *(CLIENTS[name] for name in clients)])
        return outgate.sh(script, *options)

    audit = build(CLIENTS, "--audit")
    audit.ok()
    suggested = outgate("policy", "suggest", audit.log_path).ok()
    rules = [line for line in suggested.splitlines() if line and not line.startswith("#")]
    assert [rule.split()[1] for rule in rules] == list(NEEDS)
    policy = outgate.write("suggested.policy", suggested)
    outgate("policy", "check", "--strict", policy).ok()
    outgate("policy", "replay", "--policy", policy, audit.log_path).ok()

    enforced = build(CLIENTS, "--policy", policy, "--fail-on-deny")
    enforced.ok()
    assert not enforced.log.find(verdict="deny") and not enforced.log.find(audit=True)

    for rule, (target, client) in zip(rules, NEEDS.items()):
        less = outgate.write("less.policy", suggested.replace(rule, ""))
        assert target in outgate("policy", "replay", "--policy", less, audit.log_path).stdout
        task = build([client], "--policy", less)
        assert task.returncode != 0
        assert {each["host"] for each in task.log.find(verdict="deny")} == {target.split(":")[0]}
    outgate("policy", "replay", outgate.logs).ok()


def test_the_loop_narrows_an_inspected_host_to_its_requests(lab, outgate):
    calls = ('curl -fsS -H "X-Key: $KEY" https://ok.test/echo && '
             "curl -fsS -d x https://ok.test/upload")
    secret = dict(env={"KEY": "a-value-for-the-test"})
    wide = outgate.write("wide", "allow .ok.test inspect\nsecret KEY .ok.test header=X-Key\n")
    first = outgate.sh(calls, "--policy", wide, "--secret", "KEY", **secret)
    first.ok()
    narrow = outgate.write("narrow", outgate("policy", "suggest", first.log_path).ok())
    second = outgate.sh(f"{calls} && ! curl -f -X PUT https://ok.test/upload", "--policy", narrow,
                        "--secret", "KEY", **secret)
    assert "a-value-for-the-test" not in second.ok()
    assert lab.seen("http", path="/echo")[-1]["headers"]["x-key"] == "a-value-for-the-test"
    assert second.log.one(verdict="deny")["reason"] == "request_not_listed"
    changes = outgate("policy", "replay", "--json", "--policy", wide, second.log_path).stdout
    assert [(change["method"], change["verdict"]) for change in json.loads(changes)["changes"]] == [
        ("PUT", "allow")]


def test_replay_keeps_denials_that_came_from_the_bytes(outgate):
    rules = ["--allow", "ok.test methods=GET paths=/a/*", "--allow", "example.com"]
    task = outgate.sh("""
        curl -H 'X-HTTP-Method-Override: PUT' http://ok.test/a/
        curl --path-as-is http://ok.test/a/../b
        curl -H 'Content-Length: 1' -H 'Content-Length: 2' http://ok.test/a/
        curl -H 'Host: no.test' http://ok.test/a/
        curl -H "X-Key: $KEY" http://example.com/
        curl http://example.com:443/
        curl --noproxy '*' http://example.com:443/
        curl --noproxy '*' https://example.com:80/
    """, *rules, "--policy", outgate.write("key", "secret KEY ok.test"), "--secret", "KEY",
                      env={"KEY": "a-value-for-the-test"})
    assert task.log.attempts(verdict="deny") == 8
    outgate("policy", "replay", task.log_path).ok()
    result = outgate("policy", "replay", "--json", *rules, "--policy", "key", "--allow", "v4.test",
                     task.log_path)
    assert json.loads(result.stdout)["changes"] == []


HOSTS = ["ok.test", "a.ok.test", "b.a.ok.test", "no.test", "a.no.test", net.OK4, net.PRIVATE4]
PATTERNS = [*HOSTS, "*.ok.test", ".ok.test", "*.a.ok.test", ".no.test", "*", "198.51.100.0/24"]
REQUESTS = [(method, f"http://{host}:{port}{path}") for host in HOSTS for port in (80, 8080)
            for method, path in (("GET", "/a/1"), ("GET", "/b"), ("DELETE", "/a/1"))]
CLIENT = """
    import http.client, json, os, sys, urllib.parse
    proxy = urllib.parse.urlsplit(os.environ["http_proxy"])
    for method, url in json.load(sys.stdin):
        connection = http.client.HTTPConnection(proxy.hostname, proxy.port)
        connection.request(method, url)
        print(connection.getresponse().status)
        connection.close()
"""


def random_policy(rng, allows):
    def ports():
        return rng.choice(["", ":80", ":8080", ":*", ":80,8000-9000"])

    options = ["", "", "", " methods=GET", " paths=/a/*", " methods=GET,DELETE paths=/b"]
    return "".join([f"allow {pattern}{ports()}{rng.choice(options)}\n"
                    for pattern in rng.sample(PATTERNS, allows)] +
                   [f"deny {rng.choice(HOSTS[:5])}{ports()}\n"])


def random_terms(outgate, rng, name):
    """Options for a policy that loads, under a ceiling and perhaps --audit."""
    for _ in range(50):
        options = ["--policy", outgate.write(name, random_policy(rng, 6)),
                   "--ceiling", outgate.write(f"{name}.top", random_policy(rng, 11)),
                   *["--audit"] * (rng.random() < 0.3)]
        if outgate("policy", "explain", *options, "ok.test").returncode != 2:
            return options
    raise AssertionError("no policy loaded")


def explain(outgate, options):
    """Each request's reason for denial, or None."""
    reasons = {}
    for method in {method for method, _ in REQUESTS}:
        urls = [url for each, url in REQUESTS if each == method]
        rows = outgate("policy", "explain", "--json", *options, "--method", method, *urls).stdout
        for url, row in zip(urls, rows.splitlines(), strict=True):
            reasons[method, url] = json.loads(row).get("reason")
    return reasons


@pytest.mark.parametrize("seed", range(6))
def test_explain_replay_and_the_gateway_agree(lab, outgate, seed):
    rng = random.Random(seed)
    old, new = random_terms(outgate, rng, "old"), random_terms(outgate, rng, "new")
    before, after = explain(outgate, old), explain(outgate, new)
    task = outgate.python(CLIENT, *old, input=json.dumps(REQUESTS))

    assert task.ok().split() == ["403" if before[request] else "200" for request in REQUESTS]
    passed = [request for request in REQUESTS if not before[request]]
    assert 0 < len(lab.seen("http")) == len(passed) < len(REQUESTS)
    for reason in set(before.values()) - {None}:
        assert task.log.attempts(reason=reason) == list(before.values()).count(reason)
    ceiling_alone = explain(outgate, ["--policy", old[3]])
    assert not any(ceiling_alone[request] for request in passed)

    outgate("policy", "replay", task.log_path).ok()
    outgate("policy", "replay", *old, task.log_path).ok()
    result = json.loads(outgate("policy", "replay", "--json", *new, task.log_path).stdout)
    changed = {(change["method"], "http://{}:{port}{path}".format(
        change.get("host") or change["address"], **change)): change.get("reason")
        for change in result["changes"] if "method" in change and change["verdict"] != "unknown"}
    assert all(after[request] == reason for request, reason in changed.items())
    assert all(request in changed for request in passed if after[request])
