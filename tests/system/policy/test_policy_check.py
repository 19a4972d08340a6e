"""`outgate policy check`: errors, warnings, waivers, includes, and lists as people save them."""

import json

import pytest


def check(outgate, text, *options):
    """The exit status, and each finding as (line, code)."""
    outgate.write("a.policy", text)
    done = outgate("policy", "check", "--json", *options, "a.policy")
    return done.returncode, [(each.get("line"), each["code"])
                             for each in json.loads(done.stdout)["findings"]
                             if each["level"] != "waived"]


def test_a_clean_policy_passes_strictly(outgate):
    outgate.write("a.policy", """\
ok.test
*.corp.internal
.example.com
api.example.com methods=GET
deny gist.example.com
allow 10.20.0.0/16:8000-8100
allow my-bucket.s3.amazonaws.com
allow storage.googleapis.com paths=/my-bucket/*
allow host.outgate.internal:11434
use python
use github
deny raw.githubusercontent.com
secret TOKEN api.github.com
secret OTHER *.pythonhosted.org
limit upload 50MB
expect deny pastebin.com
""")
    assert outgate("policy", "check", "--strict", "a.policy").ok() == "ok: 0 errors, 0 warnings\n"


WARNINGS = [
    ("*", "any_host"),
    ("*.com", "public_suffix"),
    (".co.uk", "public_suffix"),
    ("*.github.io", "public_suffix"),
    ("pastebin.com", "shared_host"),
    ("webhook.site methods=GET", "shared_host"),
    ("*.github.com", "shared_host"),
    ("s3.eu-west-1.amazonaws.com", "shared_host"),
    ("storage.googleapis.com paths=/*", "shared_host"),
    ("*.loca.lt", "shared_host"),
    ("dns.google", "shared_host"),
    ("8.8.8.8", "shared_host"),
    ("ok.test:443 as=tcp", "unchecked_tcp"),
    ("10.0.0.0/8", "wide_range"),
    ("[2001:db8::]/32", "wide_range"),
    ("host.outgate.internal:*", "host_ports"),
    ("allow localhost:8080", "localhost"),
    ("ok.test:53", "dns_port"),
    ("secret TOKEN ok.test", "unused_secret"),
    ("secret TOKEN ok.test:80\nok.test", "unused_secret"),
    ("a.ok.test\ndeny .ok.test", "shadowed"),
    ("ok.test:443\n.ok.test", "shadowed"),
    ("deny a.ok.test\ndeny *.ok.test", "shadowed"),
    ("api.github.com methods=GET\nuse github", "shadowed"),
    ("limit idle 1h\nlimit idle 1m", "shadowed"),
]


def test_each_warning_has_its_code_and_can_be_waived(outgate):
    for text, code in WARNINGS:
        assert check(outgate, text) == (0, [(1, code)]), text
        waived = (text + "\n").replace("\n", f"  # accept: {code} we need it\n", 1)
        assert check(outgate, waived, "--strict") == (0, []), text


def test_strict_fails_on_a_warning_that_is_not_waived(outgate):
    text = "# accept: any_host\n*:53  # accept: dns_port\n"
    assert check(outgate, text, "--strict") == (1, [(2, "any_host")])
    assert check(outgate, "*:53  # accept: dns_port,any_host lab only", "--strict") == (0, [])


def test_a_name_that_serves_everyone_is_shared_and_a_customer_s_own_is_not(outgate):
    shared = ["s3.dualstack.eu-west-1.amazonaws.com", "*.eu-west-1.amazonaws.com",
              "s3-accelerate.amazonaws.com", "nyc3.digitaloceanspaces.com", "f005.backblazeb2.com",
              "*.us-east-005.backblazeb2.com", "s3.us-east-2.wasabisys.com", "store1.gofile.io",
              "chrome.cloudflare-dns.com", "dns.quad9.net", "dns11.quad9.net", "*.quad9.net",
              "*.oast.pro", "[2606:4700:4700::1111]"]
    own = ["ours.s3.eu-west-1.amazonaws.com", "sts.eu-west-1.amazonaws.com", "www.quad9.net",
           "ours.nyc3.digitaloceanspaces.com", "ours.s3.us-east-2.wasabisys.com", "ours.ngrok.io"]
    assert check(outgate, "\n".join(own)) == (0, [])
    assert [line for line, code in check(outgate, "\n".join(shared))[1]
            if code == "shared_host"] == list(range(1, len(shared) + 1))


def test_a_denied_shared_host_is_no_warning(outgate):
    assert check(outgate, "*.github.com\ndeny gist.github.com") == (0, [])


def test_of_two_equal_rules_only_the_second_is_shadowed(outgate):
    assert check(outgate, "ok.test\nOK.test.\n") == (0, [(2, "shadowed")])


def test_rules_that_a_ceiling_would_block(outgate):
    outgate.write("top.policy", "*.test\napi.test methods=GET\nsecret A ok.test\n"
                                "limit upload 5MB\nlimit idle 1m\n")
    text = """\
ok.test methods=PUT
api.test methods=GET paths=/a
secret A ok.test header=X-Key
example.com
ok.test:22
db.test private
api.test methods=PUT
secret B ok.test
limit upload 6MB
limit idle 60s
use python  # accept: ceiling
"""
    assert check(outgate, text, "--ceiling", "top.policy") == (
        0, [(line, "ceiling") for line in range(4, 10)])


def test_every_error_is_reported_with_file_and_line(outgate):
    outgate.write("a.policy", "ok.test\nok.test/x\n169.254.169.254\n")
    done = outgate("policy", "check", "a.policy")
    first, second, summary = done.stdout.splitlines()
    assert done.returncode == 1
    assert first.startswith("a.policy:2: error: ") and "paths=/x" in first
    assert second.startswith("a.policy:3: error: ") and "metadata" in second
    assert summary == "failed: 2 errors, 0 warnings"


def test_conflicts_and_failed_expects_are_errors(outgate):
    assert check(outgate, "ok.test\nok.test private\nexpect deny ok.test\n") == (
        1, [(2, "conflict"), (3, "expect")])


def test_a_file_that_cannot_be_opened_is_status_2(outgate):
    outgate.write("a.policy", "include gone.policy\n")
    missing = outgate("policy", "check", "gone.policy")
    assert missing.returncode == 2 and "gone.policy" in missing.stderr
    assert outgate("policy", "check", "a.policy").returncode == 1
    assert outgate("policy", "check", "--ceiling", "gone.policy", "a.policy").returncode == 2


def test_a_line_stays_text(outgate):
    outgate.write("a\x1b.policy", b"ok.test \xc2\x9b31m\xff\n")
    for options in [], ["--json"]:
        done = outgate("policy", "check", *options, "a\x1b.policy")
        assert done.returncode == 1
        assert all(line.isprintable() for line in done.stdout.splitlines())


@pytest.mark.parametrize("saved", [
    b"\xef\xbb\xbfok.test\r\nb\xc3\xbccher.test\r\n",
    b"ok.test\nxn--bcher-kva.test",
    b"# caf\xe9\n\n\tOK.Test.,\xc2\xa0\nB\xc3\x9cCHER.test ,\n\n",
    b"# hosts\rok.test\rb\xc3\xbccher.test\r",
])
def test_a_list_as_people_save_it_is_the_same_policy(outgate, saved):
    outgate.write("clean.policy", "ok.test\nxn--bcher-kva.test\n")
    outgate.write("saved.policy", saved)
    assert outgate("policy", "diff", "--json", "clean.policy", "saved.policy").ok() == ""


def test_includes_are_relative_and_read_once(outgate):
    folder = outgate.mkdir("team")
    (folder / "one list.policy").write_text("include base.policy\ninclude ./base.policy\n")
    (folder / "base.policy").write_text("\n*\n")
    outgate.write("a.policy", f"include {folder}/one list.policy  # ours\n")
    report = json.loads(outgate("policy", "check", "--json", "a.policy").ok())
    assert [(each["file"], each["line"]) for each in report["findings"]] == [
        (f"{folder}/base.policy", 2)]


def test_a_cycle_is_an_error(outgate):
    outgate.write("b.policy", "ok.test\ninclude ./a.policy\n")
    assert check(outgate, "include b.policy") == (1, [(2, "syntax")])
    assert "b.policy:2: error: a.policy includes itself" in outgate(
        "policy", "check", "a.policy").stdout


def test_includes_nest_16_deep(outgate):
    for depth in range(17):
        outgate.write(f"{depth}.policy", f"include {depth + 1}.policy\n" * 2)
    outgate.write("17.policy", "ok.test\n")
    outgate("policy", "check", "1.policy").ok()
    assert "at most 16 deep" in outgate("policy", "check", "0.policy").stdout


def test_what_is_too_large_is_refused(outgate):
    endless = outgate("policy", "check", "/dev/zero")
    assert endless.returncode == 1 and "32.0 MB" in endless.stdout
    status, findings = check(outgate, "title\n" * 1000)
    assert status == 1 and findings[99:] == [(100, "syntax"), (None, "too_large")]
    for number in range(1024):
        outgate.write(f"{number}.policy", "")
    assert check(outgate, "".join(f"include {number}.policy\n" for number in range(1024))) == (
        1, [(1024, "syntax")])


@pytest.mark.parametrize("hidden, status", [("deny no.test", 1), ("# a\rinclude more # b", 1),
                                            ("", 0), ("just \xff words", 0)])
def test_a_lone_cr_hides_no_statement_in_a_comment(outgate, hidden, status):
    outgate.write("a.policy", f".test\n# from an old list\r{hidden}\n".encode("latin-1"))
    result = outgate("policy", "check", "a.policy")
    assert result.returncode == status
    assert ("a.policy:2: error: a statement follows a lone CR" in result.stdout) == bool(status)


def test_a_range_that_only_starts_among_private_addresses_is_public(outgate):
    assert "/24 or longer" in outgate("policy", "check", outgate.write("a", "0.0.0.0/0")).ok()
