"""A `*` for one segment of a path, and a `deny` with methods or paths."""

import json

import pytest

from inspected import Inspected
from lab.sandbox import request


def reasons(outgate, policy, *paths, method="GET", host="ok.test", options=()):
    shown = outgate("policy", "explain", "--json", "--policy", outgate.write("p", policy), *options,
                    "--method", method, *(f"https://{host}{path}" for path in paths))
    assert len(shown.stdout.splitlines()) == len(paths), shown
    return {path: json.loads(line).get("reason")
            for path, line in zip(paths, shown.stdout.splitlines())}


def allowed(*arguments, **keywords):
    return [path for path, reason in reasons(*arguments, **keywords).items() if not reason]


def test_a_star_is_one_segment_to_every_server(outgate):
    good = ["/repos/a/issues", "/repos/a.b%20c/issues", "/u/a/b/", "/u/a/b/c/d"]
    bad = ["/repos//issues", "/repos/issues", "/repos/a/b/issues", "/repos/a/issues/1",
           "/repos/a%2Fb/issues", "/repos/a%252fb/issues", "/repos/a%5Cb/issues",
           "/repos/keys%3F/issues", "/repos/;x/issues", "/repos/../issues", "/u/a/b"]
    assert allowed(outgate, "ok.test paths=/repos/*/issues,/u/*/*/*", *good, *bad) == good


@pytest.mark.parametrize("pattern, denied, others", [
    ("/admin", ["/admin", "/admin/", "//admin", "/ADMIN", "/%61dmin", "/%2561dmin", "/admin;x=1",
                "/;x/admin", "/admin.", "/admin%20", "/%2Fadmin", "/%5Cadmin", "/admin%3Fx",
                "/admin%23/x", "/x/../admin", "/./admin", "/admin%00", "//host/admin",
                "/admin;a%2Fb"],
     ["/", "/admins", "/admin/x", "/x/admin", "/adm"]),
    ("/a/b/*", ["/a/b", "/a/b/", "/a//b/c", "/a%2fb/c", "/a;x/B/c/d", "/a;x%2Fy/b/c"],
     ["/a", "/a/bc", "/a/c/b"]),
    ("/p/*/keys", ["/p/a/keys", "/p/a%2Fb/keys", "/p%2Fa/keys/", "/p//a//keys", "/p//keys"],
     ["/p/a/b/keys", "/p/a", "/p/a/keys/1", "/p/keys"]),
    ("/a/Key.*", ["/a/key.pem", "/a/KEY.x/y"], ["/a/keys", "/a/b/key.pem"]),
    ("/", ["/", "//", "/;x"], ["/a"]),
    ("/*", ["/", "/a/b"], []),
])
def test_a_deny_holds_for_every_spelling(outgate, pattern, denied, others):
    assert allowed(outgate, f"ok.test\ndeny ok.test paths={pattern}", *denied, *others) == others


def test_methods_and_paths_go_together_and_get_covers_head(outgate):
    policy = "ok.test\ndeny ok.test methods=GET,PUT paths=/a"
    for method, passed in [("GET", ["/b"]), ("HEAD", ["/b"]), ("PUT", ["/b"]),
                           ("POST", ["/a", "/b"])]:
        assert allowed(outgate, policy, "/a", "/b", method=method) == passed


@pytest.mark.parametrize("allow", ["a.ok.test:*", "a.ok.test:8443 as=tcp", "*:8443",
                                   "a.ok.test:8443 methods=GET paths=/a,/b"])
def test_no_allow_outranks_it_in_a_policy_or_a_ceiling(outgate, allow):
    deny, host = "deny .test paths=/a", "a.ok.test:8443"
    assert reasons(outgate, f"allow {allow}\n{deny}", "/a", "/b", host=host) == \
        {"/a": "denied_by_rule", "/b": None}
    ceiling = ["--ceiling", outgate.write("c", f"allow *:*\n{deny}")]
    assert reasons(outgate, f"allow {allow}", "/a", "/b", host=host, options=ceiling) == \
        {"/a": "ceiling", "/b": None}


def test_it_allows_nothing_and_holds_under_audit_and_for_names_of_an_address(outgate):
    assert not allowed(outgate, "deny ok.test paths=/a", "/a", "/b")
    assert allowed(outgate, "deny ok.test paths=/a", "/a", "/b", options=["--audit"]) == ["/b"]
    policy = "ok.test\n198.51.100.0/24\ndeny 198.51.100.10 paths=/a"
    assert allowed(outgate, policy, "/a", "/b", host="198.51.100.10") == ["/b"]
    assert not allowed(outgate, policy, "/a", options=["--resolves-to", "198.51.100.10"])


def test_a_task_cannot_get_round_it(lab, outgate):
    task = Inspected(outgate, "ok.test:* as=tcp\ndeny ok.test methods=DELETE\n"
                              "deny ok.test paths=/status/*")
    assert task.ask("/echo").status == 200
    for path, headers, method in [
            ("/Status//200", [], "GET"), ("/echo", [], "DELETE"), ("/echo", [], "delete"),
            ("/echo?_method=delete", [], "POST"), ("/echo", ["X-HTTP-Method: DELETE"], "POST"),
            ("/echo", ["X-Original-URL: /status/200"], "GET"),
            ("/echo", ["X-Original-URL: https://ok.test/status/200"], "GET")]:
        assert task.ask(path, *headers, method=method).status in (400, 403)
    tunnel = task.box.open("connect", "ok.test", 80)
    assert tunnel.send(request("/status/200")).response().status == 403
    task.box.finish()
    assert [seen["method"] for seen in lab.seen("http")] == ["GET"]
    log = task.box.task.log_path
    outgate("policy", "replay", "--policy", "task.policy", log).ok()
    assert "deny ok.test:443 paths=/status/*" in outgate("policy", "suggest", log).ok()


@pytest.mark.parametrize("allow, deny, inspected", [
    ("ok.test:*", "ok.test", [21, 23, 443]), ("ok.test:*", ".test:*", [21, 22, 23, 443]),
    ("ok.test:* as=http", "ok.test", [21, 22, 23, 443]), ("ok.test:*", "ok.test:22", [22])])
def test_ssh_is_spared_unless_a_rule_says_that_its_port_has_requests(outgate, allow, deny,
                                                                     inspected):
    ports = [21, 22, 23, 443]
    policy = outgate.write("p", f"allow {allow}\ndeny {deny} methods=PUT")
    shown = outgate("policy", "explain", "--json", "--policy", policy,
                    *(f"ok.test:{port}" for port in ports)).ok()
    assert [port for port, line in zip(ports, shown.splitlines())
            if json.loads(line).get("inspect")] == inspected


def test_ssh_works_beside_it(outgate):
    assert "ssh-ed25519" in outgate.run(
        "--policy", outgate.write("p", "ok.test:22,443\ndeny ok.test methods=DELETE"), "--",
        "ssh-keyscan", "-T", "60", "-t", "ed25519", "ok.test").ok()


def test_diff_and_check_understand_both(outgate):
    def diff(old, new):
        files = outgate.write("a", old), outgate.write("b", new)
        shown = outgate("policy", "diff", "--json", *files)
        return {(change["effect"], change.get("method"), change.get("path"))
                for change in map(json.loads, shown.stdout.splitlines())}

    base = "ok.test inspect\ndeny .test paths=/a/*"
    assert diff(base, "ok.test inspect\ndeny .test paths=/a/*/b") == {("opens", None, "/a/*")}
    assert diff(base, base + "\ndeny ok.test methods=PUT") == {("closes", "PUT", None)}
    assert not diff(base, base + "\ndeny ok.test methods=PUT paths=/a/b")
    assert diff("ok.test paths=/a/b/c", "ok.test paths=/a/*/c") == {("opens", None, "/a/*/c")}
    for policy, shadowed in [(base + "\ndeny ok.test", [1]), (base + "\ndeny ok.test paths=/b", []),
                             (base + "\ndeny ok.test paths=/a/b", [3]),
                             ("ok.test paths=/a/b\ndeny ok.test paths=/a/*", [1])]:
        found = json.loads(outgate("policy", "check", "--json", outgate.write("p", policy)).ok())
        assert [finding["line"] for finding in found["findings"]] == shadowed


def test_github_read_fetches_and_does_not_push(outgate):
    assert allowed(outgate, "use github:read", "/acme/app.git/git-upload-pack",
                   "/acme/app/git-receive-pack", "/acme/app/git-receive-pack/git-upload-pack",
                   "/acme/app.git%2Fgit-receive-pack%3F/git-upload-pack", "/session",
                   method="POST", host="github.com") == ["/acme/app.git/git-upload-pack"]
    assert not allowed(outgate, "use github:read", "/gists", method="POST", host="api.github.com")


def test_real_git_under_the_rules_of_github_read(lab, outgate):
    lab.repository("app.git")
    preset = json.loads(outgate("policy", "presets", "--json", "github:read").ok())["statements"]
    rules = [rule.replace("github.com", "ok.test") for rule in preset if " github.com" in rule]
    task = outgate.sh("cd /tmp && git clone -q https://ok.test/git/app.git && cat app/README && "
                      "! git -C app push -q origin main:other",
                      "--policy", outgate.write("p", "\n".join(rules)))
    assert task.ok() == "app.git\n"
    assert task.log.one("http", verdict="deny")["path"].endswith("git-receive-pack")
