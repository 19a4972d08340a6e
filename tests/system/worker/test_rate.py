"""`limit rate`. A loaded machine is only slower, so these assert no more than lower bounds."""

import time

import pytest

from lab import net, pattern
from running import create

DOWNLOAD = "curl -sSf {}://ok.test/bytes/150000 | sha256sum"
UPLOAD = "head -c 150000 /dev/zero | curl -sSf --data-binary @- {}://ok.test/upload"
WAYS = {
    "a tunnel": ("ok.test", "https", []),
    "plain HTTP": ("ok.test", "http", []),
    "inspected": ("ok.test inspect", "https", []),
    "checked for a secret": ("ok.test\nsecret KEY ok.test", "https", ["--secret", "KEY"]),
}


@pytest.mark.parametrize("way", WAYS)
def test_all_flows_share_the_bandwidth_of_each_direction(outgate, way):
    rules, scheme, options = WAYS[way]
    outgate.env["KEY"] = "a-value-that-is-long-enough"
    options = [*options, "--policy", outgate.write("p", f"{rules}\nlimit rate 1GB/s"),
               "--ceiling", outgate.write("c", "*\nsecret KEY ok.test\nlimit rate 1MB/s")]
    for command, result in (DOWNLOAD, pattern.sha256(150000)), (UPLOAD, "150000 "):
        one = command.format(scheme)
        script = f"a=$(date +%s%N); {one} & {one} & {one}; wait; echo; echo $(($(date +%s%N) - a))"
        output = outgate.sh(script, *options).ok()
        assert output.count(result) == 3
        assert int(output.split()[-1]) > 0.3e9  # 450 kB, less a burst of 100 and one piece


def test_a_bulk_transfer_starves_no_other_and_a_reload_frees_it(outgate):
    task = create(outgate, "--policy", outgate.write("p", "ok.test:80,7\nlimit rate 20kB/s"))
    sandbox = task.sandbox()
    bulk = sandbox.connect("ok.test", 80)
    bulk.send(b"GET /bytes/5000000 HTTP/1.1\r\nHost: ok.test\r\nConnection: close\r\n\r\n")
    bulk.read(3000)
    echo = sandbox.connect("ok.test", net.ECHO)
    echo.send(b"\0hello")
    assert echo.read(6) == b"\0hello"
    assert task.status()["totals"]["received"] < 1000000
    task("reload", "--allow", "ok.test").ok()
    assert len(bulk.rest()) > 4990000


def test_new_connections_past_the_rate_are_denied(outgate):
    task = create(outgate, "--allow", "ok.test", "--ceiling",
                  outgate.write("c", "*\nlimit rate 2/s"))
    sandbox, began = task.sandbox(), time.monotonic()
    for _ in range(40):
        sandbox.get("absolute", "ok.test", 80, "/")
    most = 2 + 2 * (time.monotonic() - began)
    assert "limit rate 2/s" in task.status()["denied"][0]["cure"]
    log = task.stop()
    allowed = log.attempts("connect", verdict="allow")
    assert 2 <= allowed <= most + 1
    assert log.attempts("connect", reason="limit", limit="rate") == 40 - allowed


def test_spellings(outgate):
    policy = outgate.write("p", "limit rate 1.5MB/s\nlimit rate 20 connections/s")
    assert outgate.run("--policy", policy, "--", "true").log.one("start")["policy"] == [
        "limit rate 1500kB/s", "limit rate 20/s"]
    for amount in "20", "10MB", "5/m", "fast/s", "/s", "0/s":
        assert outgate("policy", "check", outgate.write("p", f"limit rate {amount}")).returncode
