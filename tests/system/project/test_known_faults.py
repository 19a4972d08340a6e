"""Faults that other egress filters have shipped, where no other file has the case."""

import socket
from pathlib import Path

import pytest

from lab import net
from lab.client import wait_for
from lab.sandbox import client_hello, request


def test_a_missing_policy_is_not_an_open_one(outgate):
    task = outgate.run("--policy", "absent.policy", "--", "touch", "ran")
    assert task.returncode == 125 and "absent.policy" in task.stderr
    assert not (outgate.work / "ran").exists()


@pytest.mark.each_user
def test_the_sockets_of_the_hosts_daemons_are_not_there(lab, outgate):
    """The lab's /run is its own, and these sockets are the test's."""
    paths = ["/run/docker.sock", "/var/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve"]
    lab.undo.callback(lab.admin, "rm", "-rf", "/run/docker.sock", "/run/nscd", "/run/systemd")
    for path in paths:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with socket.socket(socket.AF_UNIX) as daemon:
            daemon.bind(path)
    assert outgate.spawn("ls", *paths).wait().ok().split() == sorted(paths)
    assert outgate.run("--", "ls", *paths).stdout == ""


def test_each_kind_of_denial_has_its_own_reason(lab, outgate):
    outgate.write("token", "the-real-token")
    outgate.write("ceiling", "allow *:*\ndeny beyond.ok.test\nsecret TOKEN example.com\n")
    outgate.write("policy", "ok.test\nbeyond.ok.test\nmetadata.test\nloopback.test\nprivate.test\n"
                  "deny no.test\nallow get.ok.test methods=GET\nsecret TOKEN example.com\n"
                  "allow spent.ok.test upload=1B\n")
    box = outgate.sandbox("--policy", "policy", "--ceiling", "ceiling", "--secret", "TOKEN=@token")
    environment = Path(f"/proc/{box.pid}/environ").read_text().split("\0")
    (placeholder,) = (item[6:] for item in environment if item.startswith("TOKEN="))

    def absolute(host, *headers, **keywords):
        return lambda: box.proxy().send(request(f"http://{host}/", host, *headers, **keywords))

    def opening(data):
        return lambda: box.connect("ok.test", 443).send(data)

    attempts = {
        "not_listed": absolute("other.test"), "port_not_listed": absolute("ok.test:9999"),
        "request_not_listed": absolute("get.ok.test", method="DELETE"),
        "denied_by_rule": absolute("no.test"), "ceiling": absolute("beyond.ok.test"),
        "limit": absolute("spent.ok.test"),
        "secret_misuse": absolute("ok.test", f"X: {placeholder}"),
        "metadata": absolute("metadata.test"), "host_address": absolute("loopback.test"),
        "private_address": absolute("private.test"), "direct_address": absolute(net.NO4),
        "protocol_not_allowed":
            lambda: box.socket(net.OK4, socket.SOCK_DGRAM).sendto(b"x", (net.OK4, 7)),
        "name_mismatch": opening(client_hello("no.test")), "wrong_protocol": opening("SSH-2.0\r\n"),
        "bad_name": lambda: box.lookup("a!b.test"),
        "bad_request": absolute("ok.test", "Content-Length: 1", "Content-Length: 2"),
        "bad_packet":
            lambda: box.socket(net.OK4, socket.SOCK_DGRAM).sendto(bytes(65500), (net.OK4, 53)),
    }
    for reason, attempt in attempts.items():
        known = len(box.task.log)
        attempt()
        denials = wait_for(lambda: [record for record in box.task.log[known:]
                                    if record.get("verdict") == "deny"], reason)
        assert denials[0]["reason"] == reason
    assert not lab.seen("data")
