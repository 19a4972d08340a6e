"""Writes logs independently of outgate's own writer, for the tests of the tools that read them."""

import datetime
import hashlib
import json

from cryptography.hazmat.primitives import serialization

NOON = datetime.datetime(2026, 3, 1, 12)
HOSTILE = ["\x1b]0;title\x07\x1b[2J", "\u009b31m\x7f", "a\nb\rc", "\u202egpj.exe", "=1+1",
           "@SUM(A1)", "/a;=1+1", '"><img src=x onerror=document.title=1>', "$data$ %s%n \\",
           "</script><script>document.title=1</script><!--", "</pre></noscript><h1>"]


def public_pem(key):
    return key.public_key().public_bytes(serialization.Encoding.PEM,
                                         serialization.PublicFormat.SubjectPublicKeyInfo)


def encode(record):
    return json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode()


def sign(record, key):
    digest = hashlib.sha256(encode(record)[:-1]).digest()
    return key.sign(b"outgate log 1\n" + record["task_id"].encode() + digest).hex()


def chain(records, key=None):
    """Lines with fresh `seq` and `prev`. Without a key, any signatures stay as they are."""
    lines = []
    for seq, original in enumerate(records):
        record = {name: value for name, value in original.items()
                  if name not in ("prev", "signature")}
        record["seq"] = seq
        if lines:
            record["prev"] = hashlib.sha256(lines[-1]).hexdigest()
        if key and record["event"] in ("checkpoint", "end"):
            record["signature"] = sign(record, key)
        elif "signature" in original:
            record["signature"] = original["signature"]
        lines.append(encode(record))
    return lines


def join(lines):
    return b"".join(line + b"\n" for line in lines)


class Task:
    """A task whose records are `step` seconds apart, from `at` seconds after NOON."""

    def __init__(self, name, at=0, step=1, key=None, **start):
        self.name, self.at, self.step, self.key, self.records = name, at, step, key, []
        self.id = hashlib.sha256(f"{name} {at}".encode()).hexdigest()[:16]
        self.add("start", **{"format": 1, "version": "1", "node": "runner", "command": ["make"],
                             "policy": ["allow ok.test"], "policy_sha256": "ab" * 32,
                             **({"signed": True} if key else {}), **start})

    def add(self, event, **fields):
        time = NOON + datetime.timedelta(seconds=self.at + len(self.records) * self.step)
        self.records.append({"time": time.isoformat(timespec="microseconds") + "Z",
                             "task": self.name, "task_id": self.id, "seq": len(self.records),
                             "event": event, **fields})
        return self

    def deny(self, event="connect", reason="not_listed", **fields):
        return self.add(event, verdict="deny", reason=reason, **fields)

    def flow(self, host="ok.test", sent=700, received=9000, **fields):
        flow = {"flow": len(self.records), "host": host, "port": 443}
        self.add("connect", verdict="allow", via="proxy", addresses=["198.51.100.10"],
                 rule="--allow:1", **flow, **fields)
        return self.add("close", **flow, address="198.51.100.10", source_address="198.51.100.2",
                        source_port=40000, sni=host, sent=sent, received=received, duration_ms=12)

    def end(self):
        return self.add("end", exit=0, cause="exit")

    def __bytes__(self):
        return join(chain(self.records, self.key))


def of_everything(name="every", **start):
    """A task with a record of each shape."""
    task = Task(name, labels={"repo": "web", "k8s.pod": "p"}, ceilings=[["allow *"]], **start)
    task.add("resolve", host="www.ok.test", rule="--allow:1")
    task.add("dns", verdict="allow", host="www.ok.test", type="A", rcode="NOERROR",
             addresses=["198.51.100.10", "2001:db8:1::10"], cnames=["edge.cdn.test"],
             standin="198.19.0.1", server="198.51.100.54")
    task.deny("dns", host="no.test", type="TXT", rcode="NXDOMAIN", count=3,
              last_time="2026-03-01T12:00:03.500000Z")
    task.deny("dns", "bad_name", raw_hex="00ff", type="A", rcode="NXDOMAIN")
    task.flow()
    for method in ("POST", "PROPFIND"):
        task.add("http", verdict="allow", flow=9, method=method, host="ok.test", port=80,
                 path="/a", query_bytes=3, secrets=["TOKEN"])
    task.deny("http", "name_mismatch", method="GET", host="ok.test", port=80, path="/",
              host_header="Front.Test:80")
    task.deny("http", "bad_request", detail="two lengths")
    task.deny("tls", "name_mismatch", flow=9, host="ok.test", port=443, sni="Hidden.Test.")
    task.add("close", flow=9, host="ok.test", port=443, sent=0, received=0, error="reset")
    task.deny("packet", "metadata", protocol="tcp", address="64:ff9b::a9fe:a9fe", port=80)
    task.deny("packet", "protocol_not_allowed", protocol="47", address="198.51.100.20")
    task.add("policy", policy=["allow other.test"], labels={"repo": "web", "phase": "test"})
    task.add("gap", count=5, cause="overrun")
    task.add("checkpoint", totals={"allowed": 4, "sent": 700}, open=[])
    return task.add("novelty", colour="teal").end()


def of_hostility():
    """Tasks with hostile text in every place that takes any."""
    for at, text in enumerate(HOSTILE):
        task = Task(text, at, labels={text: text}, command=[text], node=text, policy=[text],
                    ceilings=[[text]])
        task.deny("http", "name_mismatch", host=text, port=80, method=text, path=text, sni=text)
        yield task.deny(text, text).flow(text).add("end", cause=text)
