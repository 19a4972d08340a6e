"""Ceilings and --audit under `run`."""


import pytest

from lab import net

MACHINE = "outgate/ceiling.policy"


def fetch(outgate, url, *options, curl=()):
    return outgate.run(*options, "--", "curl", "-fsS", *curl, url)


def assert_denied(lab, outgate, url, reason, *options, curl=()):
    outgate.spawn("curl", "-fsS", *curl, url).wait().ok()
    lab.forget()
    task = fetch(outgate, url, *options, curl=curl)
    assert task.returncode not in (0, 125)
    assert lab.seen("http") == []
    assert {record["reason"] for record in task.log.find(verdict="deny")} == {reason}
    outgate("policy", "replay", task.log_path).ok()
    return task


@pytest.fixture
def machine_ceiling(lab):
    return lambda text=None, link=None: lab.etc(MACHINE, text, link)


@pytest.mark.parametrize("curl", [(), ("--noproxy", "*")], ids=["proxy", "transparent"])
def test_a_ceiling_bounds_the_policy_and_grants_nothing(lab, outgate, curl):
    options = ["--allow", "ok.test", "--allow", "no.test",
               "--ceiling", outgate.write("top", "ok.test\nexample.com\n")]
    assert "hello" in fetch(outgate, "https://ok.test/", *options, curl=curl).ok()
    task = assert_denied(lab, outgate, "https://no.test/", "ceiling", *options, curl=curl)
    assert lab.seen() == [] and len(task.log[0]["ceilings"]) == 1
    assert_denied(lab, outgate, "https://example.com/", "not_listed", *options, curl=curl)


def test_every_ceiling_must_allow_it(lab, outgate, machine_ceiling):
    machine_ceiling("ok.test\nno.test\n")
    options = ["--allow", "*", "--ceiling", outgate.write("top", "ok.test\nexample.com\n")]
    fetch(outgate, "https://ok.test/", *options).ok()
    for url in ("https://no.test/", "https://example.com/"):
        assert_denied(lab, outgate, url, "ceiling", *options)


@pytest.mark.parametrize("rule, bound, url, curl, reason", [
    ("private.test private", "private.test", "http://private.test/", (), "ceiling"),
    ("ok.test:8080", "ok.test", "http://ok.test:8080/", (), "ceiling"),
    ("ok.test", "ok.test methods=GET", "https://ok.test/", ("-d", "x"), "ceiling"),
    ("ok.test as=tcp", "ok.test", "https://no.test/", ("-k", "--connect-to", "::ok.test:"),
     "name_mismatch"),
])
def test_a_ceiling_must_itself_grant_each_option(lab, outgate, rule, bound, url, curl, reason):
    fetch(outgate, url, "--allow", rule, "--ceiling", outgate.write("same", f"allow {rule}"),
          curl=curl).ok()
    assert_denied(lab, outgate, url, reason, "--allow", rule,
                  "--ceiling", outgate.write("top", f"allow {bound}"), curl=curl)


@pytest.mark.parametrize("fault", ["unreadable", "dangling", "invalid", "missing option"])
def test_a_ceiling_that_cannot_be_read_stops_the_task(outgate, machine_ceiling, fault):
    options = ["--ceiling", "ceiling.policy"] if fault == "missing option" else []
    if fault == "unreadable":
        machine_ceiling("*\n").chmod(0)
    elif fault == "dangling":
        machine_ceiling(link="/etc/outgate/gone")
    elif fault == "invalid":
        machine_ceiling("allow *ok.test\n")
    task = outgate.sh("echo started", "--allow", "ok.test", *options)
    assert (task.returncode, task.stdout) == (125, "") and "ceiling.policy" in task.stderr


def test_audit_lets_unlisted_names_through_and_marks_only_those(outgate):
    task = outgate.sh("curl -fsS https://ok.test/ http://ok.test:8080/ && "
                      "curl -fsS --noproxy '*' https://no.test/", "--audit", "--allow", "ok.test")
    assert task.ok().count("hello") == 3 and task.log[0]["audit"] is True
    flows = task.log.find("connect")
    assert [(flow["host"], flow["port"], flow.get("audit")) for flow in flows] == [
        ("ok.test", 443, None), ("ok.test", 8080, True), ("no.test", 443, True)]
    assert task.log.find("dns", host="no.test", audit=True)


@pytest.mark.parametrize("url, curl, reason", [
    ("https://no.test/", (), "denied_by_rule"),
    ("http://private.test/", (), "private_address"),
    ("http://metadata.test/", (), "metadata"),
    (f"http://loopback.test:{net.HOST_SERVICE}/", (), "host_address"),
    (f"http://{net.OK4}/", (), "direct_address"),
    ("http://ok.test/", ("-d", "x"), "request_not_listed"),
    ("https://no.test/", ("-k", "--connect-to", "::example.com:"), "name_mismatch"),
])
def test_audit_waives_nothing_else(lab, outgate, url, curl, reason):
    policy = outgate.write("policy", "deny no.test\nallow ok.test methods=GET\n")
    assert_denied(lab, outgate, url, reason, "--audit", "--policy", policy, curl=curl)


def test_audit_stays_under_the_ceiling(lab, outgate):
    options = ["--audit", "--ceiling", outgate.write("top", "ok.test\n")]
    fetch(outgate, "https://ok.test/", *options).ok()
    assert_denied(lab, outgate, "https://no.test/", "ceiling", *options)
    assert lab.seen() == []
