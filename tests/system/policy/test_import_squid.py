"""Debian's Squid runs each configuration. What is imported from it must never allow a probe that
Squid refuses, and must allow all the others unless the import named something as not kept."""

import json
import os
import random
import shutil
import socket
import ssl
import subprocess
from pathlib import Path

import pytest

from lab import net

SQUID = os.environ.get("LAB_SQUID", "squid")
NAMES = ["ok.test", "a.ok.test", "b.ok.test", "x.a.ok.test", "y.x.a.ok.test", "no.test",
         "a.no.test", "example.com"]
PORTS = [80, 443, 8080, 8443]
METHODS = ["GET", "POST"]


def address_of(name):
    return net.OK4 if name.endswith("ok.test") else net.NO4 if "no." in name else net.EXAMPLE4


def start_squid(lab, config, port_options=""):
    address, _ = lab.site("proxy.test")
    folder = lab.folder()
    folder.chmod(0o777)
    (folder / "hosts").write_text("".join(f"{address_of(name)} {name}\n" for name in NAMES))
    (folder / "squid.conf").write_text(f"""{config}
        http_port {address}:3128 {port_options}
        hosts_file {folder}/hosts
        dns_nameservers {net.RESOLVER4}
        cache deny all
        cache_mem 0
        max_filedescriptors 256
        pinger_enable off
        pid_filename none
        netdb_filename none
        mime_table /dev/null
        visible_hostname proxy.test
        cache_log {folder}/cache.log
        access_log none
        """)
    name = "".join(filter(str.isalnum, folder.name))
    lab.serve([SQUID, "-N", "-n", name, "-f", folder / "squid.conf"], address, 3128)
    return address


def status_of(connection, method, target, host):
    connection.sendall(f"{method} {target} HTTP/1.1\r\nHost: {host}\r\n"
                       f"{'Content-Length: 0' if method == 'POST' else 'Accept: */*'}\r\n\r\n"
                       .encode())
    head = b""
    while b"\r\n\r\n" not in head and (more := connection.recv(65536)):
        head += more
    return int(head.split()[1]) if head else None


def squid_allows(proxy, method, name, port):
    """An upstream that fails, as one does that is spoken to in the wrong protocol, was allowed."""
    authority = f"{name}:{port}"
    with socket.create_connection((proxy, 3128), timeout=60) as connection:
        target = authority if method == "CONNECT" else f"http://{authority}/"
        return status_of(connection, method, target, authority) != 403


def outgate_allows(outgate, probes, scheme="http"):
    allowed = set()
    for method, address in sorted({(method, address_of(name)) for method, name, _ in probes}):
        asked = [probe for probe in probes if (probe[0], address_of(probe[1])) == (method, address)]
        tunnel = method == "CONNECT"
        targets = [f"{name}:{port}" if tunnel else f"{scheme}://{name}:{port}/"
                   for _, name, port in asked]
        result = outgate("policy", "explain", "--json", "--policy", "out", "--resolves-to", address,
                         *([] if tunnel else ["--method", method]), *targets)
        answers = [json.loads(line) for line in result.stdout.splitlines()]
        assert len(answers) == len(asked), result.stderr
        wrong_check = "tls" if scheme == "http" and not tunnel else "http"
        allowed |= {probe for probe, answer in zip(asked, answers)
                    if answer["verdict"] == "allow" and answer["check"] != wrong_check}
    return allowed


def convert(outgate, config):
    result = outgate("policy", "import", "--from", "squid", "--client", net.HOST4,
                     outgate.write("in", config))
    assert result.returncode in (0, 1), result.stderr
    check = outgate("policy", "check", "--json", outgate.write("out", result.stdout))
    assert {finding["code"] for finding in json.loads(check.ok())["findings"]} <= \
        {"any_host", "wide_range"}, result.stdout
    return result


def compare(lab, outgate, config):
    """Returns what Squid allows and outgate does not, and the import's exit status."""
    result = convert(outgate, config)
    proxy = start_squid(lab, config)
    probes = [(method, name, port) for method in ["CONNECT", *METHODS] for name in NAMES
              for port in PORTS if method == "CONNECT" or port != 443]
    theirs = {probe for probe in probes if squid_allows(proxy, *probe)}
    ours = outgate_allows(outgate, probes)
    assert ours <= theirs, f"{config}\n{result.stdout}"
    # Port 80 is held to HTTP in any policy, as 443 is to TLS.
    lost = {probe for probe in theirs - ours if (probe[0], probe[2]) != ("CONNECT", 80)}
    assert not lost or "not kept" in result.stderr, f"{config}\n{result.stdout}"
    return lost, result.returncode


EXACT = {
    "stock ports": """
        acl tls port 443 8443
        acl safe port 80 443 1025-65535
        acl sites dstdomain .ok.test
        acl bad dstdomain .x.a.ok.test b.ok.test
        acl near dst 10.0.0.0/8 169.254.0.0/16
        http_access deny !safe
        http_access deny CONNECT !tls
        http_access deny near
        http_access deny bad
        http_access allow sites
        http_access deny all""",
    "clients, groups and expressions": rf"""
        acl ours src {net.HOST4}
        acl theirs src 192.0.2.0/255.255.255.0
        acl sites dstdom_regex -i (^|\.)A\.(ok|no)\.test$ ^example\.com$
        acl literal dstdom_regex ^[0-9.]+$
        acl read method GET HEAD
        acl web port 80 8080
        acl tls port 443
        acl reading all-of read web
        acl secure all-of CONNECT tls
        acl either any-of reading secure
        acl far dst {net.NO4}
        http_access deny literal
        http_access deny far
        http_access allow theirs
        http_access allow ours sites either""",
    "the opposite of the last line": """
        acl sites dstdomain .a.ok.test
        acl inner dstdomain y.x.a.ok.test
        acl odd port 8080
        http_access deny inner odd
        http_access deny !sites""",
}


@pytest.mark.parametrize("case", EXACT)
def test_outgate_agrees_with_squid(lab, outgate, case):
    assert compare(lab, outgate, EXACT[case]) == (set(), 0)


def test_what_a_policy_cannot_state_is_narrower_and_named(lab, outgate):
    lost, status = compare(lab, outgate, """
        acl sites dstdomain .ok.test
        acl bad dstdomain .a.ok.test
        acl spared dstdomain x.a.ok.test
        acl programs urlpath_regex exe$
        http_access deny programs
        http_access allow spared
        http_access deny bad
        http_access allow sites""")
    assert status == 1
    assert {name for method, name, port in lost if port == 443} == {"x.a.ok.test"}


SITES = "acl sites dstdomain ok.test no.test\nacl spared dstdomain ok.test\n"


def test_replies_that_squid_refuses_are_not_asked_for(lab, outgate):
    assert compare(lab, outgate, SITES + """
        acl text rep_mime_type .
        http_access allow sites
        http_reply_access allow spared
        http_reply_access deny text
        http_reply_access allow all""") == (set(), 1)


@pytest.mark.parametrize("lines, kept", [
    ("url_rewrite_program /bin/guard", []),
    ("url_rewrite_program /bin/guard\nurl_rewrite_access deny spared", ["ok.test"]),
    ("url_rewrite_access allow all", ["ok.test", "no.test"]),
    ("adaptation_access scan deny spared\nadaptation_access scan allow all", ["ok.test"]),
    ("adaptation_access scan deny spared\nadaptation_access other allow spared", []),
])
def test_what_a_filter_may_refuse_is_left_out(outgate, lines, kept):
    result = convert(outgate, f"{SITES}http_access allow sites\n{lines}")
    assert [line.split()[1] for line in result.stdout.splitlines() if line[0] != "#"] == \
        [f"{name}:*" for name in kept]
    assert ("filter" in result.stderr) == result.returncode == (len(kept) < 2)


@pytest.mark.parametrize("flag", ["", "-n"])
def test_an_address_that_its_reverse_name_may_deny_is_left_out(lab, outgate, flag):
    config = f"""
        acl bad dstdomain {flag} .no.test
        acl near dst {net.NO4}
        http_access deny bad
        http_access allow near
        http_access deny all"""
    result = convert(outgate, config)
    theirs = squid_allows(start_squid(lab, config), "CONNECT", net.NO4, 443)
    assert (f"allow {net.NO4}" in result.stdout) == theirs == bool(flag)
    assert ("reverse DNS" in result.stderr) != theirs


def generate(chance):
    def some(values, most=2):
        return " ".join(chance.sample(values, chance.randint(1, most)))

    def domains():
        """Squid refuses a list in which one domain lies inside another."""
        trees = [[name for name in NAMES if name.endswith(end)] for end in ("ok.test", "no.test")]
        return " ".join(chance.choice(["", "."]) + chance.choice(tree)
                        for tree in chance.sample(trees, chance.randint(1, 2)))

    kinds = [
        *[lambda: "dstdomain " + domains()] * 6,
        *[lambda: "port " + some(["80", "443", "8080", "8400-8500"], 3)] * 3,
        lambda: "method " + some(["GET", "POST", "CONNECT"]),
        lambda: "src " + some([net.HOST4, "192.0.2.0/24"], 1),
        lambda: "dst " + some([net.NO4, net.OK4, "10.0.0.0/8"], 1),
        lambda: "proto " + some(["HTTP", "HTTPS", "FTP"]),
        lambda: "dstdom_regex " + some([r"\.ok\.test$", r"^(a|b)\.ok\.test$", r"^x\.", "no",
                                        r"^[a-z]+\.ok\.test$", "ok.test$", r"^(.*\.)?no\.test$"]),
        lambda: "url_regex " + some(["^http://", r"a\.ok", ":8443", "test$", r"^no\."], 1),
        lambda: chance.choice(["urlpath_regex ^/", "time 00:00-24:00", "browser curl"]),
    ]
    names, lines = ["CONNECT", "sites"], [f"acl sites dstdomain {domains()}"]
    for number in range(chance.randint(3, 6)):
        group = f"{chance.choice(['any-of', 'all-of'])} {chance.choice(['', '!'])}{some(names)}"
        lines.append(f"acl a{number} {group if chance.random() < .1 else chance.choice(kinds)()}")
        names.append(f"a{number}")
    for _ in range(chance.randint(2, 5)):
        terms = [chance.choice(["", "", "", "!"]) + name for name in some(names[1:], 2).split()]
        action = chance.choice(["allow", "deny"])
        terms += ["sites"] * (action == "allow" and chance.random() < .5)
        lines.append(f"http_access {action} {'CONNECT ' * (chance.random() < .2)}{' '.join(terms)}")
    return "\n".join(lines + ["http_access deny all"] * (chance.random() < .8))


@pytest.mark.parametrize("seed", [
    pytest.param(seed, marks=[pytest.mark.stress] * (seed > 2)) for seed in range(150)])
def test_a_generated_configuration(lab, outgate, seed):
    compare(lab, outgate, generate(random.Random(seed)))


STEPS = """
    acl one at_step SslBump1
    acl two at_step SslBump2
    acl sites dstdomain .ok.test
    acl named ssl::server_name .a.ok.test
    acl read method GET CONNECT
    http_access allow sites read
    http_access deny all
"""
BUMPS = {
    "splice some": ("peek one\nsplice named\nterminate all", {"GET", "POST"}, set()),
    "peek twice": ("peek one\npeek two named\nsplice named\nterminate all", {"GET", "POST"}, set()),
    "bump the rest": ("peek one\nsplice named\nbump all", {"GET", "POST"}, {"GET"}),
    "no line matches": ("peek one\nterminate named", set(), {"GET", "POST"}),
    "stare": ("stare all\nsplice all", {"GET"}, {"GET"}),
}
BUMP_PROBES = [(method, name, 443) for method in METHODS for name in NAMES]


def bump_config(case):
    return STEPS + "".join(f"ssl_bump {line}\n" for line in BUMPS[case][0].splitlines())


def bump_expected(case):
    _, named, others = BUMPS[case]
    return {(method, name, port) for method, name, port in BUMP_PROBES if name.endswith("ok.test")
            and method in (named if name.endswith("a.ok.test") else others)}


@pytest.mark.parametrize("case", BUMPS)
def test_ssl_bump_decides_what_passes_inside_tls(outgate, case):
    convert(outgate, bump_config(case))
    assert outgate_allows(outgate, BUMP_PROBES, "https") == bump_expected(case)


@pytest.mark.stress
@pytest.mark.parametrize("case", BUMPS)
def test_squid_does_the_same_inside_tls(lab, case):
    if "--with-openssl" not in subprocess.run([SQUID, "-v"], capture_output=True, text=True).stdout:
        pytest.skip("ssl_bump needs Debian's squid-openssl, which `make check-squid` unpacks")
    _, certificate = lab.site("bump.test")
    generator = Path(shutil.which(SQUID)).parents[1] / "lib/squid/security_file_certgen"
    proxy = start_squid(lab, f"{bump_config(case)}sslcrtd_program {generator}\n"
                        "sslcrtd_children 1 startup=1", f"ssl-bump tls-cert={certificate}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE

    def reaches(method, name, port):
        with socket.create_connection((proxy, 3128), timeout=60) as connection:
            try:
                return status_of(connection, "CONNECT", f"{name}:{port}", name) == 200 and \
                    status_of(context.wrap_socket(connection, server_hostname=name), method, "/",
                              name) == 200
            except OSError:
                return False

    assert {probe for probe in BUMP_PROBES if reaches(*probe)} == bump_expected(case)
