"""`outgate policy explain` and `policy diff`. Neither resolves or dials anything."""

import json

import pytest

from lab import net


def explain(outgate, *words):
    done = outgate("policy", "explain", "--json", *words)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == any(each["verdict"] == "deny" for each in answers), done.stderr
    return answers


def reasons(outgate, *words):
    return [each.get("reason") for each in explain(outgate, *words)]


def diff(outgate, old, new):
    outgate.write("old.policy", old)
    outgate.write("new.policy", new)
    done = outgate("policy", "diff", "old.policy", "new.policy")
    assert done.returncode == 1, done.stderr
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_it_says_which_rule_decided_or_what_is_missing(lab, outgate):
    outgate.write("team.policy", "# ours\n.ok.test upload=5MB\ndeny a.ok.test\n")
    done = outgate("policy", "explain", "--policy", "team.policy",
                   "OK.test", "a.ok.test", "ok.test:9999")
    assert done.returncode == 1
    assert done.stdout == """\
allow ok.test:443
  rule     team.policy:2: allow .ok.test upload=5MB
  upload   at most 5MB
deny a.ok.test:443
  reason   denied_by_rule: a deny rule matches
  rule     team.policy:3: deny a.ok.test
deny ok.test:9999
  reason   port_not_listed: no rule allows this port
  missing  allow ok.test:9999
"""
    assert lab.seen() == []


def test_options_add_up_and_name_their_origin(outgate):
    answers = explain(outgate, "--allow", "a.test", "--allow", "b.test:22", "--use", "python",
                      "--allow-host", "bücher.test", "b.test:22", "xn--bcher-kva.test", "pypi.org")
    assert [each["rule"] for each in answers[:2]] == ["--allow:2", "--allow-host:1"]
    assert answers[2]["rule"].startswith("preset:python:")


def test_an_empty_policy_denies_and_a_bad_one_does_not_load(outgate):
    outgate.write("empty.policy", "# nothing yet\n")
    outgate.write("wrong.policy", "ok.test\nexpect deny ok.test\n")
    assert reasons(outgate, "ok.test") == ["not_listed"]
    assert reasons(outgate, "--policy", "empty.policy", "ok.test") == ["not_listed"]
    for words, cause in [(["--policy", "gone.policy"], "gone.policy"),
                         (["--policy", "wrong.policy"], "wrong.policy:2: "),
                         (["--allow-host", "*.test"], "--allow-host:1"),
                         (["--use", "cobol"], "python"),
                         (["ok.test", "ok.test:0"], "ports")]:
        done = outgate("policy", "explain", *words, "ok.test")
        assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_no_spelling_of_a_denied_name_passes(outgate):
    outgate.write("a.policy", "*\ndeny no.test\n")
    assert reasons(outgate, "--policy", "a.policy", "NO.test", "no.test.", "https://No.Test./",
                   "[no.test]") == ["denied_by_rule"] * 3 + ["bad_name"]


def test_an_address_is_judged_as_what_is_inside_it(outgate):
    outgate.write("a.policy", "*\n0.0.0.0/0\n[::]/0\ndeny 10.0.0.0/8\n")
    wanted = {"64:ff9b::a00:1": "denied_by_rule", "[2002:a00:1::]": "denied_by_rule",
              "[::ffff:10.0.0.1]:80": "denied_by_rule", "0.0.0.0": "host_address",
              net.HOST4: "host_address", "127.1": "bad_name", "2130706433": "bad_name",
              "0x7f000001": "bad_name", net.METADATA4: "metadata", net.OK4: None}
    assert reasons(outgate, "--policy", "a.policy", *wanted) == list(wanted.values())


def test_a_name_can_be_judged_with_its_address(outgate):
    first, second = explain(outgate, "--allow", "a.test", "--allow", "b.test private",
                            "--resolves-to", net.PRIVATE4, "a.test", "b.test")
    assert (first["reason"], first["missing"]) == ("private_address", "a.test:443 private")
    assert second["verdict"] == "allow"
    assert "caveat   Add private to the rule that is there" in outgate(
        "policy", "explain", "--allow", "a.test", "--resolves-to", net.PRIVATE4, "a.test").stdout


def test_requests_and_secrets(outgate):
    outgate.write("a.policy", "ok.test methods=GET paths=/acme/*\nsecret TOKEN ok.test\n")
    assert explain(outgate, "--policy", "a.policy", "https://ok.test/acme/x?q=/..") == [{
        "target": "https://ok.test/acme/x?q=/..", "verdict": "allow", "host": "ok.test",
        "port": 443, "method": "GET", "path": "/acme/x", "rule": "a.policy:1",
        "statement": "allow ok.test methods=GET paths=/acme/*", "check": "tls", "inspect": True,
        "secrets": ["TOKEN"]}]
    assert reasons(outgate, "--policy", "a.policy", "https://ok.test/acme/%2e%2e/x",
                   "https://ok.test/") == ["bad_request", "request_not_listed"]
    outgate.write("plain.policy", "ok.test\nsecret TOKEN ok.test:*\n")
    assert "secrets" not in explain(outgate, "--policy", "plain.policy", "http://ok.test/")[0]
    push = "--policy", "a.policy", "--method", "post", "https://ok.test/acme/x"
    missing = explain(outgate, *push)[0]["missing"]
    assert missing == "ok.test:443 methods=POST paths=/acme/x"
    assert reasons(outgate, "--allow", missing, *push) == [None]


def test_ceilings_and_audit(outgate):
    outgate.write("top.policy", ".ok.test\n")
    bounded = "--ceiling", "top.policy", "--allow", "no.test"
    blocked, hopeless, unlisted = explain(outgate, *bounded, "no.test", "example.com", "ok.test")
    assert blocked["reason"] == "ceiling"
    assert hopeless["above_ceiling"] and "missing" not in hopeless
    assert unlisted["missing"] == "ok.test:443"
    waived, still = explain(outgate, *bounded, "--audit", "ok.test", "example.com")
    assert waived["audit"] and still["reason"] == "ceiling"
    assert outgate("policy", "explain", *["--ceiling", "top.policy"] * 9, "ok.test").returncode == 2


@pytest.fixture
def machine_ceiling(lab):
    lab.admin("mkdir", "/etc/outgate")
    yield "/etc/outgate/ceiling.policy"
    lab.admin("rm", "-r", "/etc/outgate")


def test_the_machines_ceiling_applies_or_nothing_does(lab, outgate, machine_ceiling):
    source = outgate.work / "top.policy"
    lab.admin("ln", "-s", str(source), machine_ceiling)
    dangling = outgate("policy", "explain", "--allow", "*", "ok.test")
    assert dangling.returncode == 2 and machine_ceiling in dangling.stderr
    outgate.write(source.name, "ok.test\n")
    assert reasons(outgate, "--allow", "*", "ok.test", "no.test") == [None, "ceiling"]


def test_diff_ignores_spelling(outgate):
    outgate.write("part.policy", "*.ok.test:443,80\n")
    outgate.write("old.policy", ".ok.test\nlimit idle 60s\n")
    outgate.write("new.policy", "limit idle 1m\ninclude part.policy\nOK.test\na.ok.test\n")
    assert outgate("policy", "diff", "old.policy", "new.policy").ok().startswith("No change")
    assert outgate("policy", "diff", "old.policy", "gone.policy").returncode == 2


def test_diff_of_hosts_and_ports(outgate):
    assert diff(outgate, "*.test\ndeny no.test\nok.test:20-30\n",
                "*.test\ndeny a.test:80\nok.test:22-40\ndeny 203.0.113.0/24\n") == [
        "closes a.test:80",
        "opens no.test:80,443",
        "closes ok.test:20-21",
        "opens ok.test:31-40",
        "closes 203.0.113.0/24:* as the address of an allowed name"]
    assert "opens pypi.org:443" in diff(outgate, "", "use python")


def test_diff_of_terms(outgate):
    assert diff(outgate, "a.test:443 upload=1MB\nb.test:443\nlimit names 9\n",
                "a.test:443 as=tcp private\nb.test:443 methods=GET\nlimit idle 5m\n") == [
        "opens a.test:443 private addresses",
        "opens a.test:443 any protocol, with no check of SNI or Host (as=tcp)",
        "opens a.test:443 upload budget from 1MB to none",
        "closes b.test:443 traffic that is not inspected",
        "closes b.test:443 any request, other than GET on any path",
        "closes b.test:443 WebSocket upgrades of any request",
        "opens limit names from 9 to none",
        "closes limit idle from none to 5m"]


def test_diff_of_requests_and_secrets(outgate):
    assert diff(outgate, "a.test:443 methods=GET paths=/a/b\nsecret K a.test header=X-Key\n",
                "a.test:443 methods=GET,PUT paths=/a/*\nsecret K a.test\n") == [
        "opens a.test:443 GET on /a/*, other than GET on /a/b",
        "opens a.test:443 PUT on /a/*",
        "opens a.test:443 the secret K, in any header"]
    done = outgate("policy", "diff", "--json", "new.policy", "old.policy")
    assert json.loads(done.stdout.splitlines()[1]) == {
        "effect": "closes", "aspect": "request", "pattern": "a.test", "ports": "443",
        "detail": "PUT on /a/*", "method": "PUT", "path": "/a/*"}


def test_diff_gives_programs_what_its_words_say(outgate):
    outgate.write("old", "a.test:443 inspect upload=1kB\nlimit names 9\n")
    outgate.write("new", "a.test:443 inspect websocket upload=1KiB\nsecret K a.test header=X-Key\n"
                         "limit idle 5m\n")
    lines = outgate("policy", "diff", "--json", "old", "new").stdout.splitlines()
    assert [{name: value for name, value in json.loads(line).items()
             if name not in ("pattern", "ports", "detail")} for line in lines] == [
        {"effect": "opens", "aspect": "request", "websocket": True},
        {"effect": "opens", "aspect": "secret", "secret": "K", "header": "x-key"},
        {"effect": "opens", "aspect": "upload", "limit": "upload", "old": 1000, "new": 1024},
        {"effect": "opens", "aspect": "limit", "limit": "names", "old": 9},
        {"effect": "closes", "aspect": "limit", "limit": "idle", "new": 300_000}]


def test_diff_knows_that_the_log_has_a_default_size(outgate):
    assert diff(outgate, "", "limit log 10GiB") == ["opens limit log from 4GiB to 10GiB"]
    assert diff(outgate, "limit log 10GiB", "") == ["closes limit log from 10GiB to 4GiB"]
