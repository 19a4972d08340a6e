"""Inspection where either side speaks HTTP/2, with real clients and servers."""

import hashlib
import json
import os
import random
import shutil

import pytest

from http2 import HOST, Client, Nginx, head, serve
from inspected import TOKEN, Inspected
from lab import pattern
from lab.client import wait_for

URL = f"https://{HOST}"
INSPECT = ("--allow", f"{HOST} inspect")
MIXES = pytest.mark.parametrize("client, server", [("2", "2.0"), ("2", "1.1"), ("1.1", "2.0")])


def nginx_for(lab, client, server):
    """A client of HTTP/1.1 gets HTTP/2 to a server only if that takes nothing else."""
    return Nginx(lab, server == "2.0" and (client == "2" or "only"))


def used_flows(task):
    return [close for close in task.log.find("close") if close["sent"]]


def with_secret(outgate, rule=f"allow {HOST}"):
    outgate.write("task.policy", f"{rule}\nsecret TOKEN {HOST}\n")
    outgate.write("token", TOKEN)
    return "--policy", "task.policy", "--secret", "TOKEN=@token"


@MIXES
def test_curl_and_nginx_in_every_mix(lab, outgate, client, server):
    nginx, data = nginx_for(lab, client, server), random.Random(1).randbytes(2 << 20)
    (nginx.folder / "file").write_bytes(data)
    (outgate.work / "data").write_bytes(data)
    digest = hashlib.sha256(data).hexdigest()
    task = outgate.sh(f"""
        get() {{ curl -sS --http{client} "$@"; }}
        get -w ' %{{http_version}} %{{num_connects}}\\n' {URL}/version {URL}/version
        get {URL}/file | sha256sum
        get --data-binary @data {URL}/mock/upload
        get -T - -X POST {URL}/mock/upload <data
        get -I {URL}/file | grep -i ^content-length
        get -r 1-3 {URL}/file | wc -c
        get -o /dev/null -w '%{{http_code}}\\n' {URL}/missing
        get -H "Authorization: $TOKEN" -i {URL}/say | grep -c "$TOKEN"
    """, *with_secret(outgate))
    assert task.ok().split() == [
        f"HTTP/{server}", client, "1", f"HTTP/{server}", client, "0", digest, "-",
        *[str(len(data)), digest] * 2, "content-length:", str(len(data)), "3", "404", "2"]
    assert nginx.seen()[-1]["authorization"] == TOKEN
    assert [record["status"] for record in task.log.find("response")] == [404]
    closes = used_flows(task)
    assert len(closes) == 8 and not any("error" in close for close in closes)
    assert {record["flow"] for record in task.log.find("http")} == {c["flow"] for c in closes}
    for way in ("sent", "received"):
        assert sum(close[way] for close in closes) == task.log.one("end")["totals"][way] > len(data)


@pytest.mark.parametrize("http2", [True, False])
def test_many_streams_at_once(lab, outgate, http2):
    Nginx(lab, http2)
    task = outgate.run(*INSPECT, "--", "h2load", "-n100", "-m50", f"{URL}/mock/bytes/70000")
    assert "100 succeeded, 0 failed" in task.ok() and "(7000000) data" in task.stdout
    assert len(task.log.find("http", verdict="allow")) == 100
    assert (len(task.log.find("connect")) == 1) == http2


def test_a_server_that_takes_few_streams_refuses_none(lab, outgate):
    Nginx(lab, settings="http2_max_concurrent_streams 4;")
    task = outgate.run(*INSPECT, "--", "h2load", "-n100", "-m50", f"{URL}/version")
    assert "100 2xx" in task.ok()


def test_streams_share_the_flows_that_a_limit_leaves(lab, outgate):
    Nginx(lab, http2=False)
    outgate.write("task.policy", f"allow {HOST} inspect\nlimit connections 2\n")
    task = outgate.run("--policy", "task.policy", "--", "h2load", "-n60", "-m30", f"{URL}/version")
    assert "60 2xx" in task.ok() and len(task.log.find("connect")) == 2


@pytest.mark.parametrize("http2", [True, False])
def test_a_client_outlasts_its_servers_connections(lab, outgate, http2):
    nginx = Nginx(lab, http2, "keepalive_requests 2;")
    task = Inspected(outgate, f"allow {HOST} inspect")
    client = Client(task)
    assert [client.ask(head("/version")).status for _ in range(5)] == [200] * 5
    log = task.box.finish()
    assert len({seen["connection"] for seen in nginx.seen()}) == len(log.find("close")) == 3
    assert not any("error" in close for close in log.find("close"))
    outgate("log", "verify", task.box.task.log_path).ok()


@pytest.mark.parametrize("http2", [True, False])
def test_a_denied_stream_leaves_the_others(lab, outgate, http2):
    nginx = Nginx(lab, http2)
    task = Inspected(outgate, f"allow {HOST} methods=GET paths=/mock/*\nsecret TOKEN ok.test")
    client = Client(task)
    events = client.start(head("/mock/events"))
    client.until(lambda: client.answers[events].body)
    for fields, reason in [
        (head("/version"), "request"), (head("/mock/", method="DELETE"), "request"),
        (head("/mock/", host="no.test"), "name_mismatch"),
        (head("/mock/", ("x-http-method-override", "PUT")), "request"),
        (head("/mock/", ("authorization", task.env["TOKEN"])), "secret_misuse"),
    ]:
        answer = client.ask(fields)
        assert answer.status == 403 and reason in answer.headers["x-outgate-reason"]
        assert b"outgate denied" in answer.body
    lab.release()
    assert client.wait(events).ended and client.ask(head("/mock/")).status == 200
    assert len(task.box.finish().find("http", verdict="deny")) == 5
    assert [seen["line"].split()[1] for seen in nginx.seen()] == ["/mock/events", "/mock/"]


@pytest.mark.parametrize("http2", [True, False])
def test_a_stalled_stream_holds_back_its_server_and_no_other(lab, outgate, http2):
    nginx = Nginx(lab, http2)
    with open(nginx.folder / "file", "wb") as file:
        file.truncate(1 << 30)
    task = Inspected(outgate, f"allow {HOST} inspect")
    client = Client(task)
    stalled = client.start(head("/file"))
    client.stalled.add(stalled)
    body = client.ask(head("/mock/bytes/2000000")).body
    assert hashlib.sha256(body).hexdigest() == pattern.sha256(2000000)
    assert len(client.answers[stalled].body) <= 65535
    assert task.box.finish().one("end")["totals"]["received"] < 2200000


@MIXES
def test_a_budget_holds_to_the_byte(lab, outgate, client, server):
    nginx_for(lab, client, server)
    task = outgate.sh(f"head -c 3000000 /dev/zero | curl --http{client} --data-binary @- "
                      f"{URL}/mock/upload", "--allow", f"{HOST} inspect upload=100KiB")
    close, = used_flows(task)
    assert task.returncode and "upload" in task.stderr
    assert (close["sent"], close["error"], close["limit"]) == (102400, "limit", "upload")


@MIXES
def test_a_body_that_breaks_off_is_not_taken_for_whole(lab, outgate, client, server):
    nginx_for(lab, client, server)
    task = outgate.run(*INSPECT, "--", "curl", f"--http{client}", f"{URL}/mock/die/chunked")
    assert task.returncode in (18, 56, 92) and [c["error"] for c in used_flows(task)] == ["reset"]


def test_streams_share_the_tasks_rate(lab, outgate):
    """A loaded machine is only slower, so this asserts no more than a lower bound."""
    Nginx(lab)
    outgate.write("task.policy", f"allow {HOST} inspect\nlimit rate 1MB/s\n")
    task = outgate.run("--policy", "task.policy", "--", "h2load", "-n4", "-m4",
                       f"{URL}/mock/bytes/100000")
    assert "4 succeeded" in task.ok() and task.log.one("close")["duration_ms"] > 250


@pytest.mark.stress
def test_git_clones_and_pushes(lab, outgate):
    nginx = Nginx(lab)
    lab.repository("app")
    task = outgate.sh(f"git clone -q {URL}/mock/git/app && cd app && seq 900000 >a && git add a"
                      " && git -c user.name=a -c user.email=a@ok.test commit -qm a && "
                      "git push -q origin HEAD:agent/a && ! git push -q origin HEAD:main",
                      "--allow", f"{HOST} push=refs/heads/agent/*")
    task.ok()
    assert task.log.one("http", verdict="deny")["refs"] == ["refs/heads/main"]
    assert {seen["line"].split()[2] for seen in nginx.seen()} == {"HTTP/2.0"}


def test_a_server_that_is_not_trusted_gets_nothing(lab, outgate):
    task = outgate.run("--allow", "*.ok.test inspect", "--", "curl", "--http2", "-w",
                       "%{http_version} %{http_code}", "https://untrusted.ok.test/")
    assert task.ok().endswith("2 502") and "upstream_tls" in task.stdout
    assert task.log.one("close")["error"] == "upstream_tls" and not lab.seen("http")


def test_a_reload_ends_only_the_streams_that_it_denies(lab, outgate):
    Nginx(lab)
    task = Inspected(outgate, f"allow {HOST} methods=GET,POST", "--task", "both")
    client = Client(task)
    stays, goes = client.start(head("/mock/events")), client.start(
        head("/mock/upload", method="POST"), b"begun", end=False)
    client.until(lambda: client.answers[stays].body)
    wait_for(lambda: len(task.box.task.log.find("http")) == 2)
    outgate.write("task.policy", f"allow {HOST} methods=GET")
    outgate("reload", "both", "--policy", "task.policy").ok()
    assert client.wait(goes).reset
    lab.release()
    assert client.wait(stays).ended and client.ask(head("/version")).status == 200
    outgate("reload", "both", "--allow", "ok.test").ok()
    assert client.ask(head("/version")).headers["x-outgate-reason"] == "not_listed"
    assert [close["error"] for close in task.box.finish().find("close")] == ["revoked"] * 2


def test_a_client_of_http1_keeps_it_to_the_server(lab, outgate):
    Nginx(lab)
    task = outgate.sh(f"curl -s --http1.0 {URL}/version; curl -si --http1.1 {URL}/version",
                      *INSPECT)
    assert task.ok().startswith("HTTP/1.0HTTP/1.1 200") and task.stdout.endswith("HTTP/1.1")
    assert "\nContent-Length: " in task.stdout and len(task.log.find("connect")) == 2


def test_what_only_http1_can_carry_gets_a_flow_of_its_own(lab, outgate):
    Nginx(lab)
    task = outgate.run(*INSPECT, "--", "curl", "-H", "Authorization: NTLM TlRM", f"{URL}/version")
    assert task.ok() == "HTTP/1.1"


def test_a_stream_that_never_gets_a_flow_is_in_the_log(lab, outgate):
    nginx = Nginx(lab, http2=False)
    task = Inspected(outgate, f"allow {HOST} paths=/mock/*\nsecret TOKEN {HOST}\n"
                     "limit connections 1")
    client = Client(task)
    events = client.start(head("/mock/events"))
    client.until(lambda: client.answers[events].body)
    client.start(head("/mock/waits"))
    for fields in (head("/mock/reset", ("authorization", task.env["TOKEN"])), head("/denied"),
                   head("/mock/other", host="no.test")):
        client.h2.reset_stream(client.start(fields))
    client.flush()
    wait_for(lambda: len(task.box.task.log.find("http")) == 4)
    log = task.box.task.wait().log
    assert {record["path"]: record.get("reason") for record in log.find("http")} == {
        "/mock/events": None, "/mock/waits": None, "/mock/reset": None,
        "/denied": "request_not_listed", "/mock/other": "name_mismatch"}
    assert len(log.find("http")) == 5 and "/mock/reset" not in str(nginx.seen())


PAGE = """<body><script>
const socket = new WebSocket(`wss://${location.host}/mock/websocket`);
socket.onopen = () => socket.send("ping");
socket.onmessage = async event => {
  const versions = await Promise.all([1, 2, 3, 4, 5, 6, 7, 8].map(
      async number => (await fetch(`/version?${number}`)).text()));
  const ours = performance.getEntriesByType("navigation")[0].nextHopProtocol;
  fetch(`/result/${event.data},${ours},${[...new Set(versions)]}`);
};
</script>"""


@pytest.mark.stress
@pytest.mark.parametrize("client, server", [("2", "2.0"), ("2", "1.1"), ("1.1", "1.1")])
def test_chromium_and_nginx_with_a_websocket(lab, outgate, client, server):
    (Nginx(lab, (client, server) != ("2", "1.1")).folder / "page.html").write_text(PAGE)
    task = outgate.start(
        "--allow", f"{HOST} methods=GET websocket", "--", "chromium", "--headless", "--no-sandbox",
        "--disable-gpu", "--disable-background-networking", "--ignore-certificate-errors",
        "--remote-debugging-port=0", "--user-data-dir=/tmp/profile",
        *["--disable-http2"] * (client == "1.1"), f"{URL}/page.html")
    result, = wait_for(lambda: [record["path"] for record in task.log.find("http", host=HOST)
                                if "result" in record["path"]], "the page", 15)
    assert result == f"/result/ping,{'h2' if client == '2' else 'http/1.1'},HTTP/{server}"
    assert task.log.one("http", upgrade="websocket")["verdict"] == "allow"


GRPC = f"""
import json, os, queue, grpc
channel = grpc.secure_channel("{HOST}:443", grpc.ssl_channel_credentials())
token, said = [("authorization", os.environ["TOKEN"])], queue.Queue()

def failure(method):
    try:
        channel.unary_unary(method)(b"", metadata=token)
    except grpc.RpcError as error:
        return [error.code().name, error.details()]

talk, heard = channel.stream_stream("/lab.Echo/Talk")(iter(said.get, None)), []
for word in (b"a", b"b", b"outgate"):
    said.put(word)
    heard.append(next(talk).decode())
    denied = failure("/lab.Admin/Erase")
said.put(None)
large = os.urandom(3000000)
told, call = channel.unary_unary("/lab.Echo/Tell").with_call(b"", metadata=token)
print(json.dumps(dict(
    one=channel.unary_unary("/lab.Echo/One")(large) == large[::-1],
    split=[word.decode() for word in channel.unary_stream("/lab.Echo/Split")(b"c d")],
    join=channel.stream_unary("/lab.Echo/Join")(iter([b"e", b"", b"f"])).decode(),
    first=channel.stream_unary("/lab.Echo/First")(iter(lambda: b"g", None)).decode(),
    talk=heard + list(talk), denied=denied, failed=failure("/lab.Echo/Fail"), token=token[0][1],
    told=[os.fsdecode(text) for text in (
        told, *dict(call.initial_metadata() + call.trailing_metadata()).values())])))
"""


def test_grpc_in_its_four_forms(lab, outgate):
    output = serve(lab, "grpc_server.py")
    task = outgate.python(GRPC, *with_secret(outgate, f"allow {HOST} paths=/lab.Echo/*"))
    got = json.loads(task.ok())
    placeholder, (code, message) = got.pop("token"), got.pop("denied")
    assert got == dict(one=True, split=["c", "d"], join="ef", first="g", talk=["A", "B", "OUTGATE"],
                       failed=["UNAUTHENTICATED", f"no such token: {placeholder}"],
                       told=[placeholder] * 4)
    assert code == "PERMISSION_DENIED" and message.startswith(f"outgate denied {HOST}:443")
    assert TOKEN in output.read_text() and TOKEN not in task.stdout + task.stderr
    assert task.log.one("http", path="/lab.Echo/Tell")["secrets"] == ["TOKEN"]
    assert "error" not in task.log.one("close")
    assert task.log.one("response", status=401, grpc_status=16)["path"] == "/lab.Echo/Fail"
    assert "answered 401" in task.stderr
    assert "grpc_status=16" in outgate("log", "show", task.log_path).ok()


@pytest.mark.stress
@pytest.mark.skipif("OUTGATE_H2SPEC" not in os.environ, reason="see docs/http2.md")
@pytest.mark.parametrize("http2", [True, False])
def test_h2spec(lab, outgate, http2):
    serve(lab, "http2_server.py") if http2 else Nginx(lab, http2)
    shutil.copy(os.environ["OUTGATE_H2SPEC"], outgate.work / "h2spec")
    task = outgate.run(*INSPECT, "--", "./h2spec", "--strict", "-tk", "-h", HOST, "-P",
                       "/mock/echo")
    summary = task.stdout.partition("Failures:")[2]
    print(summary)
    assert "147 tests, 146 passed" in summary and "numerically smaller than previous" in summary
