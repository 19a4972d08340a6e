"""A flow that is denied is logged with the plain HTTP request that asked for it."""

import json
import time

import pytest
from lab import net
from lab.client import suspended, wait_for
from lab.sandbox import request
from running import create

PATH = "/latest/meta-data/iam/"


@pytest.mark.parametrize("host, reason", [
    ("no.test", "not_listed"), ("ok.test:8080", "port_not_listed"), (net.NO4, "direct_address"),
    (net.METADATA4, "metadata"), ("metadata.test", "metadata"), ("a..b", "bad_name"),
    ("private.test", "private_address")])
def test_by_proxy(lab, outgate, host, reason):
    box = outgate.sandbox(*(f"--allow={name}.test" for name in ("ok", "metadata", "private")))
    head = request(f"http://{host}{PATH}?token=hush", host, method="PUT")
    assert box.proxy().send(head).response().status == 403
    log = box.finish()
    record = log.one(verdict="deny")
    assert [record[key] for key in ("event", "reason", "method", "path", "query_bytes")] == [
        "connect", reason, "PUT", PATH, 10]
    assert log[-1]["totals"]["denied"] == 1 and "hush" not in json.dumps(list(log))
    assert not lab.seen("tcp")


def test_transparently(lab, outgate):
    task = outgate.run("--allow", "ok.test:443", "--", "curl", "-f", "--noproxy", "*",
                       f"http://ok.test{PATH}")
    assert task.returncode != 0 and not lab.seen("tcp")
    record = task.log.one(verdict="deny")
    assert [record[key] for key in ("via", "port", "method", "path")] == [
        "transparent", 80, "GET", PATH]


def test_transparently_on_another_port(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test:443")
    standin = box.standin("ok.test")
    with suspended(box.task.worker_pid):  # here it waits only briefly for a request
        connection = box.connect(standin, 8080).send(request(PATH, "ok.test:8080"))
    assert not connection.rest().startswith(b"HTTP/1.1 2") and not lab.seen("tcp")
    box.finish().one(verdict="deny", via="transparent", port=8080, method="GET", path=PATH)


def test_a_name_that_turns_to_metadata_after_its_look_up(lab, outgate):
    lab.dns("turn.test", net.OK4, ttl=0)
    box = outgate.sandbox("--allow", "turn.test")
    standin = box.standin("turn.test")
    lab.dns("turn.test", net.METADATA4, ttl=0)
    wait_for(lambda: box.connect(standin, 80).send(request(PATH, "turn.test")).response().status
             == 403)
    box.finish().one("connect", reason="metadata", method="GET", path=PATH)


def test_a_client_that_sends_no_request_is_still_one_attempt(outgate):
    box = outgate.sandbox("--allow", "ok.test:443")
    assert box.is_cut("ok.test", 25)
    standin = box.standin("ok.test")
    with suspended(box.task.worker_pid):
        other_protocol = box.connect(standin, 22).send("SSH-2.0-x\r\n")
        box.connect(standin, 80).send("GET /half")
    assert other_protocol.rest() == b""
    assert box.proxy().send(request("no.test:80", method="CONNECT") + request()).rest()
    denials = box.finish().find(verdict="deny")
    assert sorted(record["port"] for record in denials) == [22, 25, 80, 80]
    assert not any("method" in record for record in denials)


def test_a_denial_that_waits_outlives_its_policy(outgate):
    task = create(outgate, "--policy", outgate.write("p", "allow ok.test\ndeny ok.test:80"))
    connection = task.sandbox().connect("ok.test", 80)
    task("reload").ok()
    connection.offer(request()).rest()
    assert task.stop().one("connect", reason="denied_by_rule")["rule"].endswith("/p:2")


def test_a_malformed_request_is_logged_with_its_first_line(outgate):
    box = outgate.sandbox("--allow", "ok.test")
    assert box.proxy().send(request("http://no.test/a", "no.test", "no colon")).rest()
    assert box.connect("ok.test", 80).send(request("/b", "ok.test", "no colon")).rest()
    assert [(record["method"], record["path"]) for record in box.finish().find(verdict="deny")] == [
        ("GET", "/a"), ("GET", "/b")]


def test_a_crawl_of_a_denied_host_keeps_its_counts(outgate):
    box = outgate.sandbox("--allow", "ok.test")
    count, began = 0, time.monotonic()
    # Past the 2,000 requests that are described, of which ten grow back each second.
    while count < 2100 + 10 * (time.monotonic() - began):
        clients = [box.proxy().send(request(f"http://no.test/{count + number}", "no.test"))
                   for number in range(50)]
        for client in clients:
            with client.socket:
                assert client.response().status == 403
        count += len(clients)
    for _ in range(100):
        box.get("absolute", net.METADATA4, path=PATH)
    log, path = box.finish(), box.task.log_path
    assert log.attempts("connect", host="no.test") == count > len(log.find(host="no.test"))
    assert log.attempts("connect", path=PATH) == 100 and not log.find("gap")
    summary = json.loads(outgate("log", "summary", "--json", path).ok())
    assert summary["totals"]["denied"] == count + 100
    replay = outgate("policy", "replay", "--json", "--allow", "no.test", path).stdout
    assert [change["count"] for change in json.loads(replay)["changes"]] == [count]
    assert outgate("policy", "suggest", path).ok().count("no.test") <= 2
