"""The log tools on what the gateway really writes."""

import json
import os

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import pages
from lab.client import wait_for
from logbook import chain, join, public_pem


@pytest.mark.timeout(600)
@pytest.mark.parametrize("user", ["root" if os.getuid() == 0 else "nobody"])
def test_the_guide_finds_the_one_compromised_build(lab, outgate):
    """As whoever entered the lab, since the example checks the seal."""
    pages.run(outgate, "docs/incidents.md", statuses={"pem edited.jsonl": 1, "replay": 1},
              varying=[r"jsonl:\d+", r"record \d+ stands where \d+", r'(?<="sent":80)\d{5}',
                       r"ms=\d+ error=reset", r"pid=\d+", r"metadata tcp.*",
                       r"[\d.]+ MB sent, [\d.]+ MB received"])
    summary = json.loads(outgate("log", "summary", "--json", "build/incident/logs").ok())
    assert [(finding["task"], finding["kind"]) for finding in summary["findings"]] == [
        ("build-37", kind)
        for kind in ("metadata", "dns_tunnel", "upload_after_denial", "new_program")]
    assert "40 distinct names under t.no.test" in summary["findings"][1]["evidence"]
    assert sum(task["denied"] > 0 for task in summary["tasks"]) == 8
    top = summary["destinations"][0]
    assert top["destination"] == "storage.example.com" and 8_000_000 < top["sent"] < 8_100_000
    assert lab.seen(address="169.254.169.254") == []
    assert not [event for event in lab.seen("dns") if "no.test" in event["name"]]
    assert "build-37" in (outgate.work / "build/incident/report.html").read_text()


def test_a_real_task_runs_then_verifies_and_cannot_be_forged(outgate):
    def verify(path):
        result = outgate("log", "verify", "--json", "--key", "public.pem", path)
        return result.returncode, json.loads(result.stdout)["tasks"][0]["status"]

    key = Ed25519PrivateKey.generate()
    outgate.write("public.pem", public_pem(key))
    outgate.write("key.pem", key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption()), 0o600)
    task = outgate.start("--sign-key", "key.pem", "--", "sh", "-c", "curl -s no.test; cat")
    wait_for(lambda: task.log.find(verdict="deny"))
    assert verify(task.log_path) == (0, "running")
    assert outgate("log", "prune", "--older-than", "0s", task.log_path).ok() == ""
    task.wait().ok()
    assert verify(task.log_path) == (0, "intact")
    forged = chain([record for record in task.log if record.get("verdict") != "deny"])
    assert verify(outgate.write("forged.jsonl", join(forged))) == (1, "bad_signature")
    outgate("log", "prune", "--older-than", "0s", task.log_path).ok()
    assert not task.log_path.exists()
