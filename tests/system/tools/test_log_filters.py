"""No filter turns a figure or a finding silently wrong."""

import csv
import json

import pytest

from logbook import Task


def summarise(outgate, task, *filters):
    outgate.write("a.jsonl", bytes(task))
    return json.loads(outgate("log", "summary", "--json", *filters, "a.jsonl").ok())


def upload():
    """As 1.0 wrote it: only the `close` has bytes, and the request has no address."""
    flow = {"flow": 1, "host": "ok.test", "port": 80}
    task = Task("a", labels={"phase": "fetch"}).deny(host="no.test", port=443)
    task.add("connect", verdict="allow", addresses=["198.51.100.10"], **flow)
    task.add("http", verdict="allow", method="POST", path="/", **flow)
    task.add("policy", policy=[], labels={"phase": "test"})
    return task.add("close", address="198.51.100.10", sent=200_000, received=5, **flow).end()


@pytest.mark.parametrize("filters, allowed", [
    ("--verdict allow", 2), ("--event connect", 1), ("--event http", 1), ("--host ok.test", 2),
    ("--address 198.51.100.10", 2), ("--label phase=fetch", 2),
    ("--until 2026-03-01T12:00:03Z", 2), ("--since 2026-03-01T12:00:02Z", 2),
])
def test_an_upload_keeps_its_bytes_and_its_finding(outgate, filters, allowed):
    summary = summarise(outgate, upload(), *filters.split())
    assert (summary["totals"]["sent"], summary["totals"]["allowed"]) == (200_000, allowed)
    assert summary["destinations"][0]["sent"] == 200_000
    assert [finding["kind"] for finding in summary["findings"]] == ["upload_after_denial"]


@pytest.mark.parametrize("filters", ["--verdict deny", "--reason not_listed", "--host no.test"])
def test_what_a_filter_leaves_out_is_stated(outgate, filters):
    summary = summarise(outgate, upload(), *filters.split())
    assert (summary["totals"]["sent"], summary["findings"]) == (0, [])
    assert summary["left_out"].items() >= {"findings": 1, "sent": 200_000, "allowed": 2}.items()
    for command in ("summary", "report"):
        text = outgate("log", command, *filters.split(), "a.jsonl").ok()
        assert "left out 1 finding, 2 allowed, 0 denied, 200.0 kB sent" in text


def test_an_export_of_what_was_allowed_has_its_bytes(outgate):
    outgate.write("a.jsonl", bytes(upload()))
    text = outgate("log", "export", "--format", "csv", "--verdict", "allow", "a.jsonl").ok()
    assert sum(int(row["sent"] or 0) for row in csv.DictReader(text.splitlines())) == 200_000


def test_a_long_flow_is_divided_at_its_checkpoints(outgate):
    flow = {"flow": 1, "host": "ok.test", "port": 443, "received": 0}
    task = Task("a", step=60).add("connect", verdict="allow", **flow)
    for minute in range(2, 10):
        task.add("checkpoint", open=[{**flow, "sent": 1000 * (minute - 1)}])
    task.add("close", sent=9000, **flow).end()
    summary = summarise(outgate, task, "--since", "2026-03-01 12:03:30",
                        "--until", "2026-03-01 12:06:30")
    assert summary["totals"]["sent"] == 4000
    assert any("Up to 2.0 kB of these bytes" in caveat for caveat in summary["caveats"])


def test_a_tunnel_that_got_out_is_not_blocked_by_a_filter(outgate):
    task = Task("a")
    for number in range(8):
        task.add("resolve", host=f"{number:032}.ok.test")
        task.deny("dns", host=f"{number:033}.ok.test")
    (finding,) = summarise(outgate, task.end(), "--verdict", "deny")["findings"]
    assert finding["outcome"] == "got_out"


def test_a_gap_is_denied_and_may_hide_what_is_sought(outgate):
    task = Task("a").add("gap", count=70, cause="flood", reason="not_listed")
    task.add("gap", count=5, cause="flood", reason="not_listed", attempted="dns", domain="no.test")
    assert summarise(outgate, task.end(), "--verdict", "deny")["totals"]["undescribed"] == 75
    for host, hidden in ("other.test", 70), ("www.no.test", 75):
        for command in ("show", "summary"):
            result = outgate("log", command, "--host", host, "a.jsonl")
            assert f"Up to {hidden} more attempts may match" in result.stderr
    assert "Up to" not in outgate("log", "show", "--reason", "metadata", "a.jsonl").stderr


def test_a_piece_without_its_labels_says_so(outgate):
    outgate.write("a.jsonl", b"".join(bytes(upload()).splitlines(keepends=True)[1:4]))
    result = outgate("log", "show", "--label", "phase=fetch", "a.jsonl")
    assert "--label may have missed 1 task" in result.stderr
