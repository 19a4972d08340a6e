"""The tasks behind the events, fields and reasons that came with release 2.0."""

import contextlib
import json
import os
import signal
import socket

import http2
from crowd import question
from inspected import Inspected
from lab import net
from lab.client import wait_for
from lab.sandbox import Connection, request
from lab.terminal import Terminal
from questions import asked, attempt, outcome

KEYS = json.dumps({"AccessKeyId": "MADEUPKEYID7Q2M4X9ZB", "SecretAccessKey": "made-up-key"})
REASONS = {"expired", "not_approved", "other_credentials", "ref_not_listed"}
FIELDS = {
    "start": "ask narrow_wins",
    "resolve": "type",
    "dns": "answers targets process",
    "connect": "approved method path path_bytes query_bytes host_header process",
    "http": "override_methods override_paths refused_as sigv4 refs ref_count process",
    "packet": "process",
    "response": "flow status grpc_status host port method path",
    "secret": "secrets cause detail",
    "inbound": "verdict reason flow via address source_port port",
    "policy": "ceilings",
    "exec": "exec_id command terminal",
    "exec_end": "exec_id exit",
    "question": "flow via host address port rule process method path query_bytes",
    "approval": "decision host address port by why until once waiting flow"}
FLOOD_FIELDS = {"attempted", "domain", "network", "ports"}
PROGRAMS = f"""(exec >/dev/udp/{net.NO4}/$0 2>&1; echo; exec sleep infinity) &
    getent hosts $0.no.test; curl -s http://$0.no.test/
    curl -sX DELETE https://api.example.com/repos/a/$0; curl -s "http://$0.ask.example.com/a?b"
"""


def push(client, *refs):
    lines = [f"{'0' * 40} {'1' * 40} {ref}" for ref in refs]
    body = "".join(f"{len(line) + 4:04x}{line}" for line in lines) + "0000"
    client.open("code.example.com").send(request(
        "/git/app/git-receive-pack", "code.example.com", f"Content-Length: {len(body)}",
        method="POST") + body).response()


def send_requests(client):
    box = client.box
    assert outcome(attempt(box, "old.example.com")) == "expired"
    box.proxy().send(request(f"http://no.test/{'a' * 8200}?b", "v4.test")).response()
    assert box.get("absolute", "ok.test", path="/status/404").status == 404
    assert client.ask("/user?_method=DELETE", "X-Original-URL: /repos/a",
                      host="api.example.com").status == 403
    push(client, "refs/heads/main", *(f"refs/tags/{number}" for number in range(256)))
    for key_id, status in (client.env["AWS"], 200), ("MADEUPKEYID2ND5T8W3C", 403):
        assert client.ask(
            "/a", "X-Amz-Date: 20991231T000000Z", "X-Amz-Content-SHA256: UNSIGNED-PAYLOAD",
            f"Authorization: AWS4-HMAC-SHA256 Credential={key_id}/20991231/eu-west-1/s3/"
            f"aws4_request, SignedHeaders=host;x-amz-date, Signature={'0' * 64}",
            host="aws.example.com").status == status


def call_over_http2(lab, client):
    http2.serve(lab, "http2_server.py")
    caller = http2.Client(client)
    failed = [["last", {":status": "200", "content-type": "application/grpc", "grpc-status": "16"}]]
    uncheckable = [["head", {":status": "200", "content-encoding": "br"}], ["data", "a"], ["end"]]
    for steps in failed, uncheckable:
        caller.wait(caller.start(http2.head("/", ("authorization", client.env["TOKEN"]),
                                            ("x-do", json.dumps(steps)))))
    caller.socket.close()


def name_programs(outgate, box):
    """A busy machine may not name a program in time, and then further hosts are tried."""
    wanted = {event for event, names in FIELDS.items() if "process" in names}
    for number in range(1, 21):
        command = outgate.spawn(net.OUTGATE, "exec", "agent", "--", "bash", "-c", PROGRAMS, number)
        asked(outgate, f"{number}.ask.example.com:80")
        outgate("refuse", "agent", f"{number}.ask.example.com").ok()
        command.wait().ok()
        if wanted <= {record["event"] for record in box.task.log if "process" in record}:
            return


def agent(lab, outgate, signed):
    outgate.write("keys", KEYS)
    client = Inspected(outgate, (outgate.work / "every.policy").read_text(), *signed,
                       "--task", "agent", "--label", "job=43", "--secret", "AWS=@keys")
    box = client.box
    name_programs(outgate, box)
    send_requests(client)
    call_over_http2(lab, client)

    lab.dns("mail.ok.test", records={"MX": ["10 ok.test."]})
    box.lookup("mail.ok.test", "MX")
    box.lookup("yes.ask.example.com")
    waiting = attempt(box, "yes.ask.example.com")
    asked(outgate, "yes.ask.example.com:80")
    outgate("approve", "agent", "yes.ask.example.com", "--for", "1h", "--why", "for docs").ok()
    assert outcome(waiting) == 200

    terminal = Terminal(lab)
    outgate.spawn(net.OUTGATE, "exec", "agent", "--", "true", **terminal.attached).wait().ok()
    outgate.write("token.new", "the-next-value\n").rename(outgate.work / "token")
    wait_for(lambda: box.task.log.find("secret", cause="replaced"))
    box.finish()


def server(outgate, signed):
    """A task that is asked about an address, loses its published port, and then its worker."""
    ceiling = outgate.home / "ceiling.policy"
    ceiling.write_text(f"allow {net.NO4}\ninbound 3000\n")
    box = outgate.sandbox(*signed, "--task", "server", "--ask", "--publish", "0:3000",
                          "--ceiling", ceiling)
    waiting = attempt(box, net.NO4)
    asked(outgate, f"{net.NO4}:80")
    outgate("approve", "server", net.NO4, "--once").ok()
    assert outcome(waiting) == 200

    listener = box.socket("0.0.0.0")
    listener.bind(("0.0.0.0", 3000))
    listener.listen()
    port = json.loads(outgate("status", "--json", "server").ok())["published"][0]["host_port"]
    with socket.create_connection(("127.0.0.1", port)) as visitor:
        listener.accept()[0].close()
        assert Connection(visitor).rest() == b""
    wait_for(lambda: box.task.log.find("close", via="inbound"))
    ceiling.write_text(f"allow {net.NO4}\n")
    outgate("refresh", "server").ok()
    with contextlib.suppress(ConnectionResetError):
        socket.create_connection(("127.0.0.1", port)).close()
    wait_for(lambda: box.task.log.find("inbound", verdict="deny"))
    os.kill(box.task.worker_pid, signal.SIGKILL)
    wait_for(lambda: box.task.returncode is not None)


def write(lab, outgate, signed):
    agent(lab, outgate, signed)
    server(outgate, signed)
    assert outgate.run(*signed, "--task", "unready", "--allow", "ok.test secret=TOKEN",
                       "--secret-command", "TOKEN=false", "--", "true").returncode == 125


def floods(outgate):
    """Returns only the lines of the gaps, since each flood takes 10,000 lines before its first."""
    box = outgate.sandbox("--task", "flood")
    asker, sender = (box.socket(net.GATEWAY4, socket.SOCK_DGRAM) for _ in range(2))
    for batch in range(250):
        for number in range(60):
            sender.sendto(b"x", (f"10.1.{batch}.{number}", 9))
            asker.sendto(question(f"n{batch}-{number}.no.test"), (net.GATEWAY4, 53))
        for _ in range(60):
            asker.recv(512)
    box.finish()
    lines = [line for line in box.task.log_path.read_text().splitlines(keepends=True)
             if "attempted" in json.loads(line)]
    assert {name for line in lines for name in json.loads(line)} >= FLOOD_FIELDS
    return "".join(lines)


def check(records):
    for event, names in FIELDS.items():
        assert set(names.split()) - {name for each in records.find(event) for name in each} == set()
    assert {record.get("reason") for record in records} >= REASONS
    assert {record.get("cause") for record in records} >= {"replaced", "failed", "failure"}
    assert records.find("dns", verdict="ask") and records.find("close", error="uncheckable")
