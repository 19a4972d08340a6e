"""Secrets: the sandbox holds a placeholder, and the gateway puts the value in."""

from pathlib import Path

import pytest
from inspected import TOKEN, Inspected, basic
from lab.client import descendants
from lab.sandbox import request
from memory import is_sanitized, memory_of

POLICY = "allow ok.test\nallow example.com inspect\nallow no.test\nsecret TOKEN ok.test"


def test_the_value_is_swapped_in_headers_and_in_basic_authentication(lab, outgate):
    client = Inspected(outgate, POLICY)
    placeholder = client.env["TOKEN"]
    assert TOKEN not in placeholder and placeholder != Inspected(outgate, POLICY).env["TOKEN"]
    got = client.echoed(f"X-Key: a {placeholder} b", f"Authorization: {basic('me:' + placeholder)}")
    sent = lab.seen("http")[0]["headers"]
    assert sent["x-key"] == f"a {TOKEN} b" and sent["authorization"] == basic("me:" + TOKEN)
    assert got["x-key"] == f"a {placeholder} b"
    assert got["authorization"] == basic("me:" + placeholder)
    assert client.box.finish().one("http")["secrets"] == ["TOKEN"]


def test_a_placeholder_anywhere_else_is_misuse(lab, outgate):
    client = Inspected(outgate, POLICY)
    placeholder, box = client.env["TOKEN"], client.box
    header = f"Authorization: Bearer {placeholder}"
    refusals = [
        client.ask("/", header, host="example.com"),
        client.ask("/", f"Authorization: {basic(placeholder + ':')}", host="example.com"),
        client.ask(f"/{placeholder}"),
        client.ask(f"/?token={placeholder}"),
        box.open("transparent", "ok.test", 80).send(request("/", "ok.test", header)).response(),
        box.proxy().send(request("http://no.test/", "no.test", header)).response(),
        box.proxy().send(request("ok.test:443", "ok.test", header, method="CONNECT")).response(),
    ]
    assert all(r.status == 403 and "secret_misuse" in r.text for r in refusals), refusals
    assert not lab.seen("http")

    # Inside TLS that is not opened it cannot be seen, and so is never replaced.
    unopened = box.open("connect", "no.test", 443).tls("no.test")
    unopened.send(request("/", "no.test", header)).response()
    assert lab.seen("http")[0]["headers"]["authorization"] == f"Bearer {placeholder}"
    assert box.finish().attempts(reason="secret_misuse") == len(refusals)


def test_a_placeholder_in_a_trailer_or_a_chunks_line_is_misuse(outgate):
    client = Inspected(outgate, POLICY)
    placeholder = client.env["TOKEN"]

    def post(host, ending):
        head = request("/echo", host, "Transfer-Encoding: chunked", method="POST")
        return client.open(host).send(f"{head}1\r\na\r\n0{ending}\r\n\r\n").response()

    endings = [f"\r\nX-Key: {placeholder}", f"\r\nAuthorization: {basic(placeholder + ':')}",
               f";key={placeholder}"]
    for host in ("ok.test", "example.com"):
        assert post(host, "\r\nX-Key: other").status == 200
        assert [post(host, ending).status for ending in endings] == [403] * len(endings)
    log = client.box.finish()
    assert log.attempts("http", reason="secret_misuse", secrets=["TOKEN"]) == 2 * len(endings)


def test_header_narrows_a_secret(lab, outgate):
    client = Inspected(outgate, "allow ok.test\nsecret TOKEN ok.test header=Authorization")
    client.ask("/", f"authorization: {client.env['TOKEN']}")
    assert lab.seen("http")[0]["headers"]["authorization"] == TOKEN
    assert client.ask("/echo", f"User-Agent: {client.env['TOKEN']}").status == 403


def test_no_value_goes_to_a_server_that_does_not_verify(lab, outgate):
    client = Inspected(outgate, "allow *.ok.test\nsecret TOKEN *.ok.test")
    assert client.ask("/", f"X-Key: {client.env['TOKEN']}", host="wrong-name.ok.test").status == 502
    assert not lab.seen("http")


@pytest.mark.each_user
def test_git_clones_one_repository_with_a_token_that_it_never_sees(lab, outgate):
    lab.repository("private-ours")
    lab.repository("private-theirs")
    outgate.write("git.policy", """
        allow ok.test methods=GET paths=/git/private-ours/info/refs
        allow ok.test methods=POST paths=/git/private-ours/git-upload-pack
        secret TOKEN ok.test header=Authorization""")
    task = outgate.run("--policy", "git.policy", "--secret", "TOKEN", "--", "sh", "-ec", """
        ldd "$(git --exec-path)/git-remote-https" | grep -q gnutls
        git clone -q "https://me:$TOKEN@ok.test/git/private-ours" ours
        cat ours/README
        cd ours
        git -c user.name=a -c user.email=a@ok.test commit -q --allow-empty -m change
        git push -q || echo no push
        git clone -q "https://me:$TOKEN@ok.test/git/private-theirs" || echo no other""",
                       env={"TOKEN": TOKEN})
    assert task.ok() == "private-ours\nno push\nno other\n"
    seen = {(event["path"], event["headers"].get("authorization")) for event in lab.seen("http")}
    assert ("/git/private-ours/git-upload-pack", basic(f"me:{TOKEN}")) in seen
    assert not [path for path, _ in seen if "theirs" in path or "/git-receive-pack" in path]
    assert task.log.attempts(reason="request_not_listed") == 2


@pytest.mark.root
@pytest.mark.parametrize("source", ["TOKEN", "TOKEN=@token"])
def test_the_value_is_nowhere_to_be_found(outgate, source):
    outgate.write("task.policy", POLICY)
    if "@" in source:
        outgate.write("token", TOKEN)
    options = ["--task", "holder", "--policy", "task.policy", "--secret", source]
    task = outgate.start(*options, "--", "sh", "-c", """
        curl -sf -H "X-Key: $TOKEN" https://ok.test/
        env; cat token /proc/[0-9]*/environ /proc/[0-9]*/cmdline
        grep -rs tok- . /tmp /run ~ /etc/outgate
        echo searched; read _""", env={"TOKEN": TOKEN if source == "TOKEN" else None})
    task.expect("searched")
    status = outgate("status", "--json", "holder").ok()
    for pid in {task.pid, *descendants(task.pid)}:
        for name in ("environ", "cmdline"):
            assert TOKEN.encode() not in Path(f"/proc/{pid}/{name}").read_bytes()
    # Only the gateway holds it, and that cannot dump core.
    assert any(TOKEN.encode() in part for part in memory_of(task.worker_pid))
    assert is_sanitized(task.pid) or not any(TOKEN.encode() in part for part in memory_of(task.pid))
    task.send("\n")
    task.wait().ok()
    assert task.log.one("http")["secrets"] == ["TOKEN"]
    assert TOKEN not in task.stdout + task.stderr + status + str(list(task.log))


@pytest.mark.parametrize("options, cause", [
    ([], "--secret TOKEN"),
    (["--secret", "TOKEN"], "not set"),
    (["--secret", f"TOKEN={TOKEN}"], "takes no value"),
    (["--secret", "TOKEN=@missing"], "missing"),
    (["--secret", "TOKEN=@two-lines"], "TOKEN"),
])
def test_a_secret_that_cannot_be_had_stops_the_task(outgate, options, cause):
    outgate.write("two-lines", f"{TOKEN}\r\nX-Injected: 1\n")
    outgate.write("task.policy", POLICY)
    task = outgate.run("--policy", "task.policy", *options, "--", "echo", "ran")
    assert (task.returncode, task.stdout) == (125, "")
    assert cause in task.stderr and TOKEN not in task.stderr


def test_no_value_travels_in_the_clear_even_to_its_own_port(lab, outgate):
    client = Inspected(outgate, "allow ok.test:8080\nsecret TOKEN ok.test:8080")
    head = request("/", "ok.test", f"X-Key: {client.env['TOKEN']}")
    assert "secret_misuse" in client.box.open("connect", "ok.test", 8080).send(head).response().text
    assert not lab.seen("data")
