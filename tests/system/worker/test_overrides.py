"""A request passes only if all that a server might take it for would."""

import json

import pytest
from inspected import Inspected
from lab.sandbox import request
from running import create

RULES = "allow ok.test methods=GET paths=/a/*,/b/*\nallow ok.test methods=DELETE paths=/a/*\n"
DELETE, TO_B = "X-HTTP-Method-Override: DELETE", "X-Original-URL: /b/y"


def test_every_method_is_judged_with_every_path(lab, outgate):
    client = Inspected(outgate, RULES)
    crossed = [(DELETE, TO_B), (TO_B, DELETE), ("x_http_method: DELETE", "X.Rewrite.URL: /b/y?q"),
               ("X-Method-Override: GET", "X-Method-Override: DELETE", "X-Forwarded-Uri: /b/y"),
               ("X-Forwarded-Method: GET, DELETE", "X-Original-URL: /a/z", TO_B),
               (DELETE, "X-Original-URL: /a/z?q=1,/b/y")]
    for headers in crossed:
        response = client.ask("/a/x", *headers)
        assert response.status == 403 and "methods=DELETE paths=/b/y" in response.text, headers
    assert not lab.seen("http")
    for headers in [(DELETE,), (TO_B,), (DELETE, "X-Original-URL: /a/y?ids=1,2")]:
        assert client.ask("/a/x", *headers).status == 200
    log = client.box.finish()
    assert log.attempts("http", method="GET", path="/a/x", refused_as="DELETE /b/y") == len(crossed)
    assert log.one(override_paths=["/a/y"], verdict="allow")["override_methods"] == ["DELETE"]


def test_prefixes_and_joined_fields_make_paths_too(lab, outgate):
    client = Inspected(outgate, "allow ok.test paths=/a/*,/b,/c")
    for headers in [("X-Forwarded-Prefix: /admin",), ("SCRIPT_NAME: /a",),
                    ("X-Original-URL: /b", "X-Original-URL: /c")]:
        assert client.ask("/a/x", *headers).status == 403
    assert client.ask("/a/x", *(f"X-HTTP-Method: M{n}" for n in range(9))).status == 400
    assert not lab.seen("http")
    assert [record.get("refused_as") for record in client.box.finish().find("http")] == [
        "GET /admin/a/x", "GET /x", "GET /b, /c", None]


def test_the_query_can_override_the_method(lab, outgate):
    client = Inspected(outgate, RULES)
    for query in ("_method=DELETE", "a=1&%5Fmethod=%64elete", "a;.method=PUT", "$httpMethod=PUT"):
        assert client.ask(f"/b/y?{query}").status == 403, query
    assert not lab.seen("http")
    assert client.ask("/a/x?_method=delete").status == 200
    assert client.ask("/b/y?method=DELETE&payment_method=card&_method=").status == 200


def test_a_ceiling_and_a_websocket_rule_see_every_reading(lab, outgate):
    ceiling = outgate.write("ceiling", RULES)
    bounded = Inspected(outgate, "allow ok.test", "--ceiling", ceiling)
    assert bounded.ask("/a/x", DELETE, TO_B).headers["X-Outgate-Reason"] == "ceiling"
    sockets = Inspected(outgate, "allow ok.test paths=/websocket websocket\n" + RULES)
    upgrade = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: a2V5")
    assert sockets.ask("/websocket", *upgrade, TO_B).status == 403
    assert not lab.seen("http")


def test_no_secret_goes_in_an_override_or_with_a_trace(lab, outgate):
    client = Inspected(outgate, "allow ok.test\nsecret TOKEN ok.test")
    token = client.env["TOKEN"]
    for headers in [(f"X-Original-URL: /{token}",),
                    (f"Authorization: Bearer {token}", "X-HTTP-Method-Override: TRACE")]:
        assert client.ask("/", *headers).headers["X-Outgate-Reason"] == "secret_misuse"
    assert not lab.seen("http")


@pytest.mark.parametrize("trailer", [DELETE, "x_original_url: /c"])
def test_an_override_in_a_trailer_is_refused(outgate, trailer):
    client = Inspected(outgate, "allow ok.test methods=POST paths=/upload")
    head = request("/upload", "ok.test", "Transfer-Encoding: chunked", method="POST")
    assert client.open().send(f"{head}0\r\n{trailer}\r\n\r\n").response().status == 400
    client.box.finish().one("http", reason="bad_request", method="POST", path="/upload")


def test_a_reload_judges_every_reading_again(outgate):
    task = create(outgate, "--allow", "ok.test methods=GET,DELETE")
    connection = task.sandbox().open("transparent", "ok.test", 80)
    assert connection.send(request("/events", "ok.test", DELETE)).response(body=False).status == 200
    task("reload", "--allow", "ok.test methods=GET").ok()
    assert task.stop().one("close")["error"] == "revoked"


def test_replay_and_suggest_see_every_reading(outgate):
    script = f"curl -f -H '{DELETE}' -H '{TO_B}' http://ok.test/a/x"
    wide, narrow = outgate.write("wide", "allow ok.test inspect"), outgate.write("narrow", RULES)
    passed, refused = (outgate.sh(script, "--policy", policy) for policy in (wide, narrow))

    def changes(task, policy):
        result = outgate("policy", "replay", "--json", "--policy", policy, task.log_path)
        return [change["verdict"] for change in json.loads(result.stdout)["changes"]]
    assert (changes(passed, narrow), changes(refused, wide)) == (["deny"], ["allow"])
    suggested = outgate.write("suggested", outgate("policy", "suggest", passed.log_path).ok())
    outgate.sh(script, "--policy", suggested).ok()
    assert "methods=DELETE paths=/b/y" in outgate("policy", "suggest", refused.log_path).ok()
