"""The lab itself: a denial proves nothing unless the mocks answer and record."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import dns.message
import dns.query
import pytest

from lab import client, log, net, pattern, seal
from lab.client import wait_for


def fetch(*arguments):
    return subprocess.check_output(["curl", "-fsS", *arguments], text=True)


def test_every_mocked_address_answers_and_records(lab):
    for address in net.MOCKED:
        with socket.create_connection((address, net.BANNER)) as connection:
            assert connection.recv(100) == b"220 lab\r\n"
        assert lab.seen("tcp", address=address, port=net.BANNER)
        assert len(lab.seen("packet", address=address, protocol="tcp")) == 1


def test_https_is_trusted_and_recorded(lab):
    assert fetch("https://ok.test/") == "hello from ok.test\n"
    assert lab.seen("dns", name="ok.test") and lab.seen("tls", sni="ok.test")
    assert lab.seen("http", host="ok.test", port=443, path="/")
    lab.forget()
    assert lab.seen() == []


@pytest.mark.parametrize("flaw", ["expired", "untrusted", "wrong-name"])
def test_bad_certificates(flaw):
    assert subprocess.run(["curl", "-s", f"https://{flaw}.ok.test/"]).returncode == 60


def test_downloads_have_a_known_checksum():
    echoed = subprocess.check_output("curl -s ok.test/bytes/3000000 | curl -sT- ok.test/upload",
                                     shell=True, text=True)
    assert echoed == f"3000000 {pattern.sha256(3000000)}\n"


@pytest.mark.parametrize("address", [net.DEAD4, net.DEAD6])
def test_packets_to_a_dead_address_are_recorded(lab, address):
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET,
                       socket.SOCK_DGRAM) as sender:
        sender.sendto(b"x", (address, 5))
    wait_for(lambda: lab.seen("packet", address=address, protocol="udp", port=5))


def test_the_zone_is_programmable(lab):
    lab.dns("alias.test", cname="v4.test", truncate=True)
    query = dns.message.make_query("alias.test", "A")
    reply, used_tcp = dns.query.udp_with_fallback(query, net.RESOLVER6, timeout=client.PATIENCE)
    assert used_tcp and [str(rrset[0]) for rrset in reply.answer] == ["v4.test.", net.OK4]


def test_git_is_served_over_https_and_ssh(lab, outgate):
    path = lab.repository("project.git")
    outgate.write("key", Path(net.SSH_KEY).read_text(), 0o600)
    for url in ("https://ok.test/git/project.git", f"git@ok.test:{path}"):
        listing = outgate.spawn("git", "ls-remote", url, env={"GIT_SSH_COMMAND": "ssh -i key"})
        assert "refs/heads/main" in listing.wait().ok()


def test_a_test_can_run_its_own_server(lab):
    address, pem = lab.site("own.test")
    lab.serve(["openssl", "s_server", "-www", "-accept", f"{address}:443", "-cert", pem],
              address, 443)
    assert "s_server" in fetch("https://own.test/")


def test_nobody_has_no_privilege(outgate):
    status = outgate.spawn("cat", "/proc/self/status").wait().ok()
    assert "CapEff:\t0000000000000000" in status and "Uid:\t0\t" not in status


def test_a_foreign_link_breaks_the_seal(lab):
    lab.admin("ip", "link", "add", "stray", "type", "veth")
    lab.undo.callback(lab.admin, "ip", "link", "delete", "stray")
    with pytest.raises(seal.Broken, match="is not the lab's"):
        client.check_seal()


def test_the_suite_refuses_another_namespace(request):
    unshare = ["unshare", "-Urn" if os.getuid() else "-n"]
    done = subprocess.run([*unshare, sys.executable, "-m", "pytest", "--co", __file__],
                          cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 2 and "only in a sealed lab" in done.stdout + done.stderr


def test_no_proxy_variable_comes_in():
    assert not [name for name in os.environ if "proxy" in name.lower()]


def test_the_log_reader_sees_a_broken_chain():
    line = b'{"time":"","task":"","task_id":"1","seq":%d,"event":"%s"}\n'
    with pytest.raises(AssertionError, match="chain breaks"):
        log.parse(line % (0, b"start") + line % (1, b"end"))
