"""The tasks behind a release's log.jsonl, which has every event and every reason."""

import socket
import ssl

from lab import log, net
from lab.client import suspended, wait_for
from lab.sandbox import client_hello, request
from runtimes import cni

from . import scenario_2_0

EVENTS = {"start", "resolve", "dns", "connect", "http", "tls", "close", "packet", "policy", "gap",
          "checkpoint", "end"}
REASONS = {"not_listed", "port_not_listed", "request_not_listed", "denied_by_rule", "ceiling",
           "limit", "secret_misuse", "metadata", "host_address", "private_address",
           "direct_address", "protocol_not_allowed", "name_mismatch", "wrong_protocol", "bad_name",
           "bad_request", "bad_packet"}
SIGNED = "--sign-key", "key.pem", "--log", "written.jsonl"
VLAN_FRAME = bytes.fromhex("026f75740001" "026f75740002" "81000005" "0800") + bytes(46)


def ask_names(lab, box):
    lab.dns("alias.ok.test", cname="v4.test")
    for name, address in (("inner", net.PRIVATE4), ("cloud", net.METADATA4), ("self", net.HOST4)):
        lab.dns(f"{name}.ok.test", address)
    for name in ("alias.ok.test", "inner.ok.test", "cloud.ok.test", "self.ok.test", "a\\032b.test",
                 "blocked.ok.test", "capped.ok.test", *["no.test"] * 10):
        box.lookup(name)
    box.lookup("ok.test", "TXT", server=net.OTHER_RESOLVER4)


def connect(box):
    assert box.get("absolute", "ok.test", path="/a?b=c").status == 200
    assert box.get("transparent", net.PRIVATE4, 8080).status == 200
    assert box.get("connect", "ok.test", 81).status == 403
    assert box.get("connect", net.NO4).status == 403
    assert box.get("connect", "v4.test", 8001).status == 502
    box.open("transparent", "ok.test", 443).tls("ok.test").send(
        request("/", "ok.test", "Connection: close")).rest()
    box.open("connect", "ok.test", 443).send(client_hello("no.test")).rest()
    box.open("connect", "ok.test", 443).send("SSH-2.0-client\r\n").rest()
    box.open("connect", "ok.test", 80).send(request("/", "no.test")).response()
    box.proxy().send("GET\r\n\r\n").response()
    box.open("connect", "v4.test", net.DIGEST).send(bytes(2000)).rest()


def inspect(box, placeholder):
    trusting = ssl.create_default_context(
        cafile=f"/proc/{box.pid}/root/run/outgate/ca-bundle.pem")
    token = f"Authorization: Bearer {placeholder}"
    upgrade = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13",
               "Sec-WebSocket-Key: " + "A" * 22 + "==")
    for host, method, path, headers, status in [
            ("api.example.com", "GET", "/repos/a", [token], 200),
            ("api.example.com", "DELETE", "/repos/a", [], 403),
            ("chat.example.com", "GET", "/", [token], 403),
            ("chat.example.com", "GET", "/websocket", upgrade, 101)]:
        connection = box.open("connect", host, 443)
        connection.socket = trusting.wrap_socket(connection.socket, server_hostname=host)
        connection.send(request(path, host, *headers, method=method))
        assert connection.response().status == status
        connection.socket.close()


def send_packets(lab, box):
    for address, port in [(net.METADATA4, 80), (net.NO6, 443), (box.standin("ok.test"), 443)]:
        box.socket(address, socket.SOCK_DGRAM).sendto(b"x", (address, port))
    lab.socket_of(box.pid, socket.AF_PACKET, socket.SOCK_RAW).sendto(VLAN_FRAME, ("eth0", 0))


def placeholder_of(box):
    with open(f"/proc/{box.pid}/environ") as environ:
        return dict(item.split("=", 1) for item in environ.read().split("\0") if item)["TOKEN"]


def build(lab, outgate, checkpoint):
    box = outgate.sandbox(*SIGNED, "--task", "build", "--label", "job=42", "--secret", "TOKEN",
                          "--secret", "AWS", "--policy", "every.policy",
                          "--ceiling", "ceiling.policy",
                          env={"TOKEN": "not-a-secret", "AWS": scenario_2_0.KEYS})
    ask_names(lab, box)
    connect(box)
    inspect(box, placeholder_of(box))
    send_packets(lab, box)
    assert box.open("connect", "ok.test", net.ECHO).send("open").read(4) == b"open"
    if checkpoint:
        wait_for(lambda: any(record["open"] for record in box.task.log.find("checkpoint")))
    outgate("reload", "build", "--allow", "example.com", "--label", "phase=test").ok()
    assert box.get("absolute", "example.com").status == 200
    box.finish()


def overflow(outgate):
    """A task that `limit log` ends, with a flow open and with attempts that are only counted."""
    outgate.write("small.policy", "allow ok.test:7\nlimit log 2kB\n")
    box = outgate.sandbox(*SIGNED, "--task", "full", "--policy", "small.policy")
    assert box.open("connect", "ok.test", net.ECHO).send("open").read(4) == b"open"
    with suspended(box.task.pid):
        assert not all(box.lookup("ok.test").answer for _ in range(10))
    assert box.task.wait().returncode == 125


def write(lab, outgate, checkpoint):
    """Returns the log's path. Waiting for a checkpoint takes ten seconds."""
    outgate.spawn("sh", "-ec", "openssl genpkey -algorithm ed25519 -out key.pem; "
                  "openssl pkey -in key.pem -pubout -out written.pem").wait().ok()
    build(lab, outgate, checkpoint)
    audit = outgate.sandbox(*SIGNED, "--task", "audit", "--audit")
    assert audit.get("absolute", "no.test").status == 200
    audit.finish()
    overflow(outgate)
    scenario_2_0.write(lab, outgate, SIGNED)

    plugin, pod = cni.Plugin(outgate), cni.Container(outgate)
    plugin("ADD", pod, signKey=outgate.work / "key.pem", **cni.pod())
    assert not pod.reaches("ok.test")
    plugin("DEL", pod)
    path = outgate.work / "written.jsonl"
    (theirs,) = outgate.logs.glob("*/*.jsonl")
    path.write_bytes(path.read_bytes() + theirs.read_bytes())
    check(log.read(path), checkpoint)
    scenario_2_0.check(log.read(path))
    return path


def check(records, checkpoint=True):
    assert set(records.events) >= EVENTS - (set() if checkpoint else {"checkpoint"})
    assert {record.get("reason") for record in records} >= REASONS
    assert {record.get("cause") for record in records} >= {"overrun", "flood", "log_full"}
    assert records.attempts("dns", host="no.test", verdict="deny") == 10
    assert any("last_time" in record for record in records)
