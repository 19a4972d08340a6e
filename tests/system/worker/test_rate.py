"""`limit rate`. A loaded machine is only slower, so these bound only what has passed by now."""

import json
import time

import pytest

from http2 import HOST, Nginx
from lab import net, pattern
from lab.client import wait_for
from lab.sandbox import request
from running import create

DOWNLOAD = "curl -sSf {}://ok.test/bytes/150000 | sha256sum"
UPLOAD = "head -c 150000 /dev/zero | curl -sSf --data-binary @- {}://ok.test/upload"
ENDLESS = "curl -s -o /dev/null {}://ok.test/bytes/1000000000"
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
    down, up = DOWNLOAD.format(scheme), UPLOAD.format(scheme)
    began = time.monotonic()
    task = outgate.start("--task", "slow", *options, "--", "sh", "-c", f"""
        {down} & {up}; wait; echo whole; {ENDLESS.format(scheme)} & {ENDLESS.format(scheme)} &
        curl -s -T /dev/zero {scheme}://ok.test/upload""").expect("whole")
    assert pattern.sha256(150000) in task.stdout and "150000 " in task.stdout

    def moved():
        totals = json.loads(outgate("status", "slow", "--json").ok())["totals"]
        both = totals["sent"], totals["received"]
        assert max(both) <= 1e6 * (time.monotonic() - began) + 200000
        return min(both) > 400000

    wait_for(moved)
    outgate("stop", "slow").ok()
    task.wait()


@pytest.mark.parametrize("client, server", [("2", True), ("2", False), ("1.1", True)])
def test_uploads_and_downloads_are_paced_where_a_side_speaks_http2(lab, outgate, client, server):
    Nginx(lab, server)
    curl = f"curl -sSf --http{client} https://{HOST}/mock"
    task = outgate.sh(f"{curl}/bytes/300000 | sha256sum & head -c 300000 /dev/zero | "
                      f"{curl}/upload --data-binary @-; wait",
                      "--policy", outgate.write("p", f"{HOST} inspect\nlimit rate 1MB/s"))
    assert pattern.sha256(300000) in task.ok() and "300000 " in task.stdout
    assert [close["duration_ms"] > 150 for close in task.log.find("close")] == [True, True]


@pytest.mark.parametrize("freed", [False, True])
def test_a_head_that_waits_for_its_turn_counts_only_when_it_leaves(lab, outgate, freed):
    task = create(outgate, "--policy", outgate.write("p", "ok.test\nlimit rate 10B/s"))
    head = request("/", "ok.test", "X-Long: " + "x" * 7000)
    client = task.sandbox().connect("ok.test", 80).send(head)
    wait_for(lambda: task.log.find("http"))
    task("reload", "--allow", "ok.test" if freed else "example.com").ok()
    if freed:
        assert client.response().status == 200
    assert task.stop().one("close")["sent"] == len(head) * freed
    assert len(lab.seen("http")) == freed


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
