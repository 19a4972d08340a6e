"""`secret=` and `query=` in a policy, git without a token in its URL, and the `response` record."""

import json

import pytest
from inspected import TOKEN, Inspected, basic
from lab.sandbox import request


def test_the_option_says_what_two_lines_do(outgate):
    outgate.write("one.policy", """
        allow ok.test methods=GET secret=A,B header=Authorization
        allow *.ok.test:8443 secret=A query=key""")
    outgate.write("two.policy", """
        allow ok.test methods=GET
        secret A ok.test header=Authorization
        secret B ok.test header=Authorization
        allow *.ok.test:8443
        secret A *.ok.test:8443 query=key""")
    outgate.write("header.policy", "allow *.ok.test:8443 secret=A")
    outgate("policy", "diff", "one.policy", "two.policy").ok()
    outgate("policy", "diff", "two.policy", "one.policy").ok()
    assert "in the query" in outgate("policy", "diff", "header.policy", "one.policy").stdout


@pytest.mark.parametrize("rule, cause", [
    ("* secret=A", "any host"),
    ("ok.test secret=A as=tcp", "as=tcp"),
    (f"ok.test secret={TOKEN}", "never stands in a policy"),
    ("ok.test query=key", "without secret="),
    ("ok.test secret=A query=key header=X-Key", "not both"),
    ("ok.test secret=A query=a&b", "one parameter"),
    ("ok.test secret=A query=_method", "cannot hold a secret"),
])
def test_a_rule_that_cannot_hold_is_refused(outgate, rule, cause):
    outgate.write("bad.policy", f"allow {rule}")
    check = outgate("policy", "check", "bad.policy")
    assert check.returncode and cause in check.stdout + check.stderr
    assert TOKEN not in check.stdout + check.stderr


def test_a_secret_goes_in_its_parameter_alone(lab, outgate):
    value = "tok/3f9a+1c7e&5b2d=4086 #"
    client = Inspected(outgate, "allow ok.test secret=TOKEN query=key", value=value)
    placeholder = client.env["TOKEN"]
    echoed = client.ask(f"/echo?a=1&key={placeholder}&b=2").text
    assert lab.seen("http")[0]["path"] == "/echo?a=1&key=tok%2F3f9a%2B1c7e%265b2d%3D4086%20%23&b=2"
    assert json.loads(echoed)["path"] == f"/echo?a=1&key={placeholder}&b=2"
    lab.forget()
    targets = ["/?q={}", "/?KEY={}", "/?key={0}&q={0}", "/?key=1;q={}", "/?{}=1", "/?{}",
               "/{0}?key={0}", "/?q=?key={}"]
    assert {client.ask(target.format(placeholder)).status for target in targets} == {403}
    assert client.ask("/", f"Key: {placeholder}").status == 403
    assert not lab.seen("http")
    log = client.box.finish()
    assert log.one("http", verdict="allow")["secrets"] == ["TOKEN"]
    assert "tok%" not in str(list(log)) and "tok/" not in str(list(log))
    assert "query=key" in outgate("policy", "suggest", client.box.task.log_path).ok()


def test_a_secret_that_no_rule_uses_is_named(outgate):
    task = outgate.run("--allow", "ok.test secret=USED", "--secret", "USED", "--secret", "IDLE",
                       "--", "true", env={"USED": TOKEN, "IDLE": TOKEN})
    task.ok()
    assert "no rule uses the secret IDLE" in task.stderr and "USED" not in task.stderr


@pytest.mark.parametrize("rule, host", [("ok.test", "ok.test"),
                                        (".ok.test:8443", "a.ok.test:8443")])
def test_a_plain_git_clone_uses_the_secret(lab, outgate, rule, host):
    lab.repository("acme/app.git")
    task = outgate.sh(f"""
        git clone -q https://{host}/acme/app.git && cd app || exit
        git -c user.name=a -c user.email=a@ok.test commit -q --allow-empty -m change
        git push -q && ! grep -r -e "$TOKEN" -e tok- .git ~ || exit
        ! git clone -q https://no.test/acme/app.git other""",
                      "--allow", f"{rule} secret=TOKEN", "--allow", "no.test", "--secret", "TOKEN",
                      env={"TOKEN": TOKEN})
    task.ok()
    sent = {(event["headers"]["host"], event["headers"].get("authorization"))
            for event in lab.seen("http")}
    assert sent == {(host, None), (host, basic(f"x-access-token:{TOKEN}")), ("no.test", None)}
    assert task.log.find("response", status=401) and "answered" not in task.stderr


def test_a_servers_refusal_is_logged_and_named(outgate):
    task = outgate.sh("""for status in 200 399 401 401 503; do
        curl -s https://ok.test/status/$status; done; curl -s http://no.test/status/404""",
                      "--allow", "ok.test inspect", "--allow", "no.test")
    task.ok()
    first = task.log.find("response")[0]
    assert (first["status"], first["host"], first["method"], first["path"]) == (
        401, "ok.test", "GET", "/status/401")
    assert task.log.one("http", flow=first["flow"])["path"] == "/status/401"
    assert "ok.test:443 answered 401 (2 times); a credential" in task.stderr
    assert "no.test:80 answered 404" in task.stderr and "answered 399" not in task.stderr
    summary = json.loads(outgate("log", "summary", "--json", task.log_path).ok())
    assert [(row["status"], row["count"]) for row in summary["responses"]] == [
        (401, 2), (404, 1), (503, 1)]
    assert summary["totals"]["denied"] == 0
    assert "STATUS" in outgate("log", "summary", task.log_path).ok()
    assert "503" in outgate("log", "show", "--event", "response", task.log_path).ok()
    assert '"status_code":503' in outgate("log", "export", "--format", "ecs", task.log_path).ok()
    outgate("log", "verify", task.log_path).ok()


@pytest.mark.stress
def test_a_flood_of_refusals_is_counted_and_is_no_denial(outgate):
    client = Inspected(outgate, "allow ok.test inspect")
    connection, total = client.open(), 0
    while total < 40000 and not client.box.task.log.find("response", cause="flood"):
        for total in range(total + 1, total + 4001):
            path = f"/status/{'0' * (total // 200)}{400 + total % 200}"
            connection.send(request(path)).response()
    log = client.box.finish()
    assert log.find("response", cause="flood") and not log.find("gap")
    assert log.attempts("response") == total > len(log.find("response"))
