"""Ordinary programs work behind the gateway, with and without the proxy variables."""

import base64
import hashlib
import subprocess
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from lab import net

PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
UNSET = ["env", *(f"-u{name}" for name in (*PROXY_VARIABLES, "all_proxy", "ALL_PROXY"))]
PREFIX = {"proxy": [], "transparent": UNSET}
each_way = pytest.mark.parametrize("via", PREFIX)

MUSL_CLIENT = r"""
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
    char line[64];
    int error = getaddrinfo(argv[1], "25", &hints, &found), fd;

    if (error)
        return puts(error == EAI_NONAME ? "no such name" : gai_strerror(error)), 1;
    fd = socket(found->ai_family, SOCK_STREAM, 0);
    if (connect(fd, found->ai_addr, found->ai_addrlen))
        return perror("connect"), 1;
    return write(1, line, read(fd, line, sizeof(line))) <= 0;
}
"""

JAVA_CLIENT = """
public class Fetch {
    public static void main(String[] arguments) throws Exception {
        new java.net.URL(arguments[0]).openStream().transferTo(System.out);
    }
}
"""


def fetch(outgate, via, *command, options=()):
    """Runs a client that is allowed ok.test, and checks which way it came in."""
    task = outgate.run("--allow", "ok.test", *options, "--", *PREFIX[via], *command)
    task.ok()
    assert {record["via"] for record in task.log.find("connect")} == {via}
    assert not task.log.find(verdict="deny")
    return task.stdout


@pytest.mark.each_user
def test_the_main_job(lab, outgate):
    task = outgate.run("--allow", "example.com", "--", "curl", "https://example.com/")
    assert task.ok() == "hello from example.com\n"
    assert task.log.events == ["start", "resolve", "connect", "close", "end"]
    assert {event["address"] for event in lab.seen()} <= {net.RESOLVER4, net.EXAMPLE4, net.EXAMPLE6}


@pytest.mark.each_user
@each_way
def test_curl(outgate, via):
    output = fetch(outgate, via, "curl", "-fsS", "https://ok.test/", "http://ok.test/")
    assert output == "hello from ok.test\n" * 2


@pytest.mark.each_user
@each_way
def test_python(outgate, via):
    code = ("from urllib.request import urlopen\n"
            "for url in 'https://ok.test/', 'http://ok.test/': print(urlopen(url).read())")
    assert fetch(outgate, via, "/usr/bin/python3", "-c", code) == "b'hello from ok.test\\n'\n" * 2


@pytest.mark.each_user
@each_way
def test_git_over_https(lab, outgate, via):
    lab.repository("project.git")
    script = ("git clone -q https://ok.test/git/project.git && cd project && cat README && "
              "git commit -q --allow-empty -m pushed && git push -q")
    assert fetch(outgate, via, "sh", "-c", script) == "project.git\n"
    assert lab.seen("http", method="POST", path="/git/project.git/git-receive-pack")


@pytest.mark.each_user
@each_way
def test_git_over_ssh(lab, outgate, via):
    path = lab.repository("project.git")
    outgate.write("key", Path(net.SSH_KEY).read_text(), 0o600)
    task = outgate.run("--allow", "ok.test:22", "--env", "GIT_SSH_COMMAND=ssh -i key", "--",
                       *PREFIX[via], "git", "clone", "-q", f"git@ok.test:{path}")
    task.ok()
    assert (outgate.work / "project/README").read_text() == "project.git\n"
    assert task.log.one("connect", host="ok.test", port=22)["via"] == "transparent"


@pytest.mark.each_user
@each_way
def test_node_fetch(outgate, via):
    code = "fetch('https://ok.test/').then(r => r.text()).then(t => process.stdout.write(t))"
    task = outgate.run("--allow", "ok.test", "--env", "NODE_EXTRA_CA_CERTS", "--",
                       *PREFIX[via], "node", "-e", code)
    assert task.ok() == "hello from ok.test\n"
    assert task.log.one("close")["sni"] == "ok.test"


@pytest.fixture(scope="module")
def musl_client(tmp_path_factory):
    path = tmp_path_factory.mktemp("musl") / "client"
    subprocess.run(["musl-gcc", "-static", "-xc", "-", "-o", path], input=MUSL_CLIENT, text=True,
                   check=True)
    return path.read_bytes()


@pytest.mark.each_user
@each_way
def test_musl(outgate, via, musl_client):
    outgate.write("client", musl_client, 0o755)
    task = outgate.run("--allow", "ok.test:25", "--", *PREFIX[via], "./client", "ok.test")
    assert task.ok() == "220 lab\r\n"


def test_musl_gets_through_a_search_list(lab, outgate, musl_client):
    """musl gives up at the first REFUSED. An image's own resolv.conf stands in front of ours."""
    client = outgate.write("client", musl_client, 0o755)
    box = outgate.sandbox("--allow", "ok.test:25")
    lab.etc("resolv.conf", f"nameserver {net.OTHER_RESOLVER4}\noptions ndots:5\n"
            "search default.svc.cluster.test svc.cluster.test\n")
    output = lab.admin("nsenter", f"--net=/proc/{box.pid}/ns/net", "sh", "-c",
                       f"{client} ok.test; {client} no.test; true")
    assert output.splitlines() == ["220 lab", "no such name"]
    assert box.finish().find("dns", host="ok.test.svc.cluster.test", rcode="NXDOMAIN")
    assert {event["name"] for event in lab.seen("dns")} == {"ok.test"}


def test_java(outgate):
    outgate.write("Fetch.java", JAVA_CLIENT)
    task = outgate.run("--allow", "ok.test", "--", "java", "-XX:TieredStopAtLevel=1",
                       "-XX:+UseSerialGC", "Fetch.java", "https://ok.test/")
    assert task.ok() == "hello from ok.test\n"
    assert task.log.one("connect", host="ok.test")["via"] == "transparent"


@each_way
def test_chromium(lab, outgate, via):
    """Its hello spans several segments, and carries a dummy ECH extension."""
    key = x509.load_pem_x509_certificate(lab.site("pin.test")[1].read_bytes()).public_key()
    pin = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
    task = outgate.run(  # Chromium's own sandbox needs a user namespace, which `run` forbids.
        "--allow", "ok.test", "--", *PREFIX[via], "chromium", "--headless", "--no-sandbox",
        "--disable-gpu", "--disable-background-networking", "--no-first-run", "--dump-dom",
        f"--ignore-certificate-errors-spki-list={base64.b64encode(pin.digest()).decode()}",
        "--user-data-dir=/tmp/profile", "https://ok.test/")
    assert "hello from ok.test" in task.ok()
    assert task.log.find("connect", host="ok.test", via=via, verdict="allow")
    assert task.log.find("close", sni="ok.test", ech=True)
    assert {event["name"] for event in lab.seen("dns")} == {"ok.test"}


def test_the_proxy_variables_are_ours_in_both_cases(outgate):
    task = outgate.run("--", "env", env=dict.fromkeys(PROXY_VARIABLES, "http://no.test:1"))
    env = dict(line.split("=", 1) for line in task.ok().splitlines())
    assert {env[name].rstrip("/") for name in PROXY_VARIABLES} == {"http://198.18.0.1:3128"}
    assert env["no_proxy"] == env["NO_PROXY"]
    assert {"localhost", "127.0.0.1", "::1"} <= set(env["no_proxy"].split(","))


def test_a_server_on_localhost_stays_inside(lab, outgate):
    task = outgate.python(f"""
        import http.server, os, threading, urllib.request
        server = http.server.HTTPServer(("127.0.0.1", {net.HOST_SERVICE}),
                                        http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        open("page", "w").write("inside")
        for host in "localhost", "127.0.0.1":
            print(urllib.request.urlopen(f"http://{{host}}:{net.HOST_SERVICE}/page").read())
        """)
    assert task.ok() == "b'inside'\n" * 2
    assert task.log.events == ["start", "end"]
    assert lab.seen() == []


def test_a_redirect_to_another_name_is_judged(lab, outgate):
    task = outgate.sh("curl -fsSL 'https://ok.test/redirect?to=https://no.test/'",
                      "--allow", "ok.test")
    assert task.returncode != 0 and "403" in task.stderr
    assert task.log.one("connect", host="no.test")["reason"] == "not_listed"
    assert not lab.seen(address=net.NO4) + lab.seen(address=net.NO6)
