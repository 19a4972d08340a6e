"""Replay, `policy suggest` and the closing lines judge a service name as the worker does."""

import json

import pytest

from lab import net

APT = "unset http_proxy HTTP_PROXY; /usr/lib/apt/apt-helper download-file http://ok.test/ page"


def save(outgate, records):
    outgate.write("log.jsonl", "".join(json.dumps(record) + "\n" for record in records))


def changes(outgate, *options):
    replayed = json.loads(outgate("policy", "replay", "--json", *options, "log.jsonl").stdout)
    return {change["host"]: change.get("reason", change["verdict"])
            for change in replayed["changes"] if change["event"] == "dns"}


def suggested(outgate):
    return outgate("policy", "suggest", "--json", "--lookups", "log.jsonl").ok()


def asked(outgate, names, *options):
    box = outgate.sandbox(*options)
    for name in names:
        box.lookup(name, "SRV")
    log = box.finish()
    save(outgate, log)
    return log


@pytest.mark.parametrize("options", [["--allow", "ok.test"], ["--allow", ".ok.test"], ["--audit"]])
def test_what_apt_asks_needs_no_rule_of_its_own(outgate, options):
    task = outgate.sh(APT, *options)
    assert task.log.find("dns", host="_http._tcp.ok.test", verdict="allow")
    save(outgate, task.log)
    assert changes(outgate) == {}
    assert changes(outgate, "--policy", outgate.write("one", "ok.test\nlimit names 1\n")) == {}
    assert changes(outgate, "--allow", "no.test")["_http._tcp.ok.test"] == "not_listed"
    assert "allow ok.test:80" in suggested(outgate) and "_http" not in suggested(outgate)


def test_a_denied_service_name_is_about_its_host(lab, outgate):
    lab.dns("inner.test", net.PRIVATE4)
    log = asked(outgate, ["_http._tcp.no.test", "_http._tcp.inner.test"], "--allow", "inner.test")
    assert log.one("dns", host="_http._tcp.inner.test")["reason"] == "private_address"
    assert changes(outgate) == {}
    assert changes(outgate, "--allow", "no.test", "--allow", "inner.test private") == {
        "_http._tcp.no.test": "allow", "_http._tcp.inner.test": "allow"}
    assert {denial["statement"] for denial in json.loads(suggested(outgate))["denied"]} == {
        "allow no.test", "allow inner.test private"}


def test_a_rule_for_the_name_alone_is_not_widened_to_the_host(outgate):
    asked(outgate, ["_http._tcp.ok.test"], "--allow", "_http._tcp.ok.test")
    assert [rule["statement"] for rule in json.loads(suggested(outgate))["rules"]] == [
        "allow _http._tcp.ok.test:9"]


def test_a_log_of_1_0_replays_as_it_was_judged(outgate):
    common = {"time": "2026-01-02T03:04:05.000000Z", "task": "t", "task_id": "1" * 16}
    save(outgate, [
        {**common, "seq": 0, "event": "start", "format": 1, "policy": ["allow ok.test"]},
        {**common, "seq": 1, "event": "dns", "verdict": "deny", "reason": "not_listed",
         "host": "_http._tcp.ok.test", "type": "SRV"}])
    assert changes(outgate) == {}
    assert changes(outgate, "--allow", "ok.test") == {"_http._tcp.ok.test": "allow"}


@pytest.mark.parametrize("name", ["_own._tcp.ok.test", "key._domainkey.ok.test"])
def test_the_hint_for_a_service_name_has_no_port(outgate, name):
    script = f"import dns.resolver; dns.resolver.resolve({name!r}, 'SRV', search=False)"
    denied = outgate.python(script, "--allow", "ok.test")
    assert f"denied {name}: not_listed; --allow '{name}' would allow it\n" in denied.stderr
    assert outgate.python(script, "--allow", name).log.find("dns", host=name, verdict="allow")
