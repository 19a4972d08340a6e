"""A proxy request for an https:// URL is served over TLS that the gateway verifies."""

import json
from pathlib import Path

import pytest
from inspected import TOKEN, Inspected
from lab import net, pattern
from lab.client import wait_for
from lab.sandbox import request

BUNDLE = "ssl/certs/ca-certificates.crt"


def ask(box, url, *headers, method="GET"):
    return box.proxy().send(request(url, url.split("/")[2], *headers, method=method)).response()


@pytest.mark.each_user
def test_busybox_wget_in_a_task_without_a_ca(lab, outgate):
    task = outgate.sh("""test -z "$SSL_CERT_FILE" &&
        busybox wget -qO- 'http://ok.test/redirect?to=https://ok.test/bytes/3000000' | sha256sum &&
        busybox wget -qO- --post-data=abc https://ok.test/upload &&
        ! busybox wget -qO- https://no.test/a""", "--allow", "ok.test")
    assert task.ok().split()[:3] == [pattern.sha256(3000000), "-", "3"]
    assert [event["sni"] for event in lab.seen("tls")] == ["ok.test"] * 2
    task.log.one("http", port=443, path="/upload", verdict="allow")
    task.log.one("connect", host="no.test", port=443, path="/a", reason="not_listed")
    assert [record.get("error") for record in task.log.find("close")] == [None] * 3


def test_rules_and_secrets_hold(lab, outgate):
    client = Inspected(outgate, "allow ok.test methods=GET\nsecret TOKEN ok.test\nallow no.test")
    header = f"Authorization: Bearer {client.env['TOKEN']}"
    assert ask(client.box, "https://ok.test/", header).status == 200
    assert ask(client.box, "https://ok.test/", method="PUT").status == 403
    assert ask(client.box, "https://no.test/", header).status == 403
    assert [(event["port"], event["headers"]["authorization"]) for event in lab.seen("http")] == [
        (443, f"Bearer {TOKEN}")]


def test_a_server_that_does_not_verify_gets_no_request(lab, outgate):
    box = outgate.sandbox("--allow", "*.ok.test")
    for host in ("expired.ok.test", "untrusted.ok.test", "wrong-name.ok.test"):
        response = ask(box, f"https://{host}/")
        assert (response.status, response.headers["X-Outgate-Reason"]) == (502, "upstream_tls")
    assert len(box.finish().find("close", error="upstream_tls")) == 3
    assert not lab.seen("http")


def test_the_scheme_never_changes_within_a_flow(lab, outgate):
    box = outgate.sandbox("--allow", "ok.test:80,443,8080,8443")
    assert ask(box, "https://ok.test:80/").headers["X-Outgate-Reason"] == "wrong_protocol"
    assert box.proxy().send(request("https://ok.test/", "no.test")).response().status == 403
    kept = box.proxy()
    for url in ("https://ok.test/echo", "https://ok.test/echo", "http://ok.test:8080/echo"):
        assert json.loads(kept.send(request(url)).response().text)["path"] == "/echo"
    assert len(lab.seen("tls")) == 1
    assert kept.send(request("https://ok.test:8080/clear")).response().status == 502
    secure = box.proxy()
    assert secure.send(request("https://ok.test/")).response().status == 200
    assert secure.send(request("http://ok.test:443/clear")).response().status == 403
    assert not lab.seen("http", path="/clear")


def test_upstream_ca_counts_and_a_bundle_that_shrinks_does_no_harm(lab, outgate):
    lab.etc(BUNDLE, Path("/etc", BUNDLE).read_text())
    boxes = [outgate.sandbox("--allow", "ok.test", *options)
             for options in ((), ("--upstream-ca", net.CA))]
    lab.admin("truncate", "--size=0", f"/etc/{BUNDLE}")
    assert [ask(box, "https://ok.test/").status for box in boxes] == [502, 200]


def test_flows_under_our_tls_are_limited_and_give_their_places_back(outgate):
    box = outgate.sandbox("--allow", "ok.test")
    for _ in range(512):
        assert ask(box, "https://ok.test/").status == 200
    assert "inspected" in ask(box, "https://ok.test/").text
    box.connections[0].socket.close()
    wait_for(lambda: ask(box, "https://ok.test/").status == 200)


def test_a_task_whose_ca_is_not_in_use_verifies_servers_too(outgate):
    box = outgate.sandbox("--allow", "ok.test", "--inspectable", "example.com")
    assert ask(box, "https://ok.test/").status == 200
