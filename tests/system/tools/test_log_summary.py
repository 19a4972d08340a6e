"""`log summary`: the sums, and each finding on both sides of its threshold."""

import fcntl
import gzip
import json

import pytest

from logbook import Task, of_everything


def summarise(outgate, *arguments):
    return json.loads(outgate("log", "summary", "--json", *arguments).ok())


def look_up(task, count, size, domain="no.co.uk"):
    for number in range(count):
        task.deny("dns", host=f"{number:a>{size}}.{domain}", type="TXT")
    return task


def probe(task, targets):
    for address, port in targets:
        task.deny("packet", "direct_address", protocol="tcp", address=address, port=port)
    return task


def cases():
    """Tasks that are named for the finding they must raise, or `quiet`."""
    yield Task("metadata").deny("packet", "metadata", address="169.254.169.254", port=80)
    yield Task("name_mismatch").deny("tls", "name_mismatch", host="ok.test", sni="no.test")
    yield Task("secret_misuse").deny("http", "secret_misuse", host="ok.test")
    yield Task("other_credentials").deny("http", "other_credentials", host="ok.test")
    served = Task("quiet clients")
    for last in range(20):
        served.add("close", via="inbound", address=f"10.0.1.{last}", port=80, sent=1)
    yield served
    yield Task("gap").add("gap", count=7, cause="flood")
    yield look_up(Task("dns_tunnel long"), 8, 32)
    yield look_up(Task("dns_tunnel many"), 100, 2, "many.co.uk")
    yield look_up(Task("quiet few"), 7, 32)
    yield look_up(Task("quiet short"), 99, 31)
    yield look_up(Task("quiet unrelated"), 100, 32, "co.uk")
    invalid = Task("dns_tunnel invalid")
    for number in range(8):
        invalid.deny("dns", "bad_name", raw_hex=f"{number:064x}")
    yield invalid
    for name, count in (("port_scan", 20), ("quiet ports", 19)):
        yield probe(Task(name), [("10.0.0.1", port + 1) for port in range(count)] * 2)
    for name, count in (("address_scan", 20), ("quiet addresses", 19)):
        yield probe(Task(name), [(f"10.0.0.{last}", 22) for last in range(count)] * 2)
    yield Task("large_upload").flow(sent=5_000_000).flow(sent=5_000_000)
    yield Task("quiet uploads").flow(sent=9_999_999).flow("other.test", sent=9_999_999)
    yield Task("upload_after_denial").deny(host="no.test").flow(sent=50_000).flow(sent=50_000)
    yield Task("quiet small").deny(host="no.test").flow(sent=99_999)
    yield Task("quiet before").flow(sent=500_000).deny(host="no.test")
    yield Task("quiet download").deny(host="no.test").flow(sent=500_000, received=900_000_000)


def test_each_finding_has_its_threshold(outgate):
    tasks = [task.end() for task in cases()] + [Task("missing_end")]
    for task in tasks:
        outgate.write(f"logs/{task.id}.jsonl", bytes(task))
    findings = summarise(outgate, "logs")["findings"]
    assert sorted((f["task"], f["kind"]) for f in findings) == sorted(
        (task.name, task.name.split()[0]) for task in tasks if not task.name.startswith("quiet"))
    assert {f["kind"] for f in findings if f["outcome"] == "got_out"} == {
        "large_upload", "upload_after_denial"}
    severities = [finding["severity"] for finding in findings]
    assert severities == sorted(severities, key=["high", "medium", "low"].index)
    (upload,) = (finding for finding in findings if finding["kind"] == "upload_after_denial")
    assert "no.test" in upload["evidence"] and "100" in upload["threshold"] and upload["line"] == 4
    assert not summarise(outgate, "--task", "large_upload", "--large-upload", "1GB",
                         "logs")["findings"]


def test_sums_count_folded_attempts_and_copies_once(outgate):
    outgate.write("logs/a.jsonl", bytes(of_everything()))
    outgate.write("logs/a.jsonl.gz", gzip.compress(bytes(of_everything())))
    outgate.write("logs/b.jsonl", bytes(Task("b", at=60).flow().flow("big.test", sent=5000).end()))
    summary = summarise(outgate, "logs")
    assert summary["totals"].items() >= {
        "tasks": 2, "allowed": 6, "denied": 9, "undescribed": 5, "sent": 6400, "received": 27000,
        "duplicates": 20, "first_seen": "2026-03-01T12:00:00.000000Z",
        "last_seen": "2026-03-01T12:01:05.000000Z"}.items()
    assert [(d["destination"], d["sent"], d["tasks"], d["ports"])
            for d in summary["destinations"][:2]] == [("big.test", 5000, 1, [443]),
                                                      ("ok.test", 1400, 2, [443, 80])]
    assert [(r["reason"], r["denied"]) for r in summary["reasons"][:2]] == [
        ("not_listed", 3), ("name_mismatch", 2)]
    text = outgate("log", "summary", "logs").ok()
    assert text.startswith("3 findings in 1 of 2 tasks\n\n[high] ")
    assert text.index("threshold") < text.index("DESTINATION") < text.index("REASON")


@pytest.mark.parametrize("excerpt", ["a.jsonl", "z.jsonl"])
def test_an_excerpt_beside_its_log_hides_nothing(outgate, excerpt):
    """A folded record is dated before the lines above it, so the excerpt's copy is read first."""
    task = Task("a", step=0.1).deny(host="no.test").flow(sent=200_000).deny(host="no.test", count=2)
    task.records[-1]["time"] = task.records[1]["time"]
    outgate.write("logs/m.jsonl", bytes(task.end()))
    alone = summarise(outgate, "logs")
    outgate.write(f"logs/{excerpt}",
                  outgate("log", "show", "--json", "--verdict", "deny", "logs").ok())
    both = summarise(outgate, "logs")
    assert both["totals"] == {**alone["totals"], "duplicates": 2}
    assert [finding["kind"] for finding in both["findings"]] == ["upload_after_denial"]


def test_a_damaged_seq_hides_no_record_of_its_file(outgate):
    log = bytes(Task("a").flow(sent=5).flow(sent=7).end())
    outgate.write("a.jsonl", log.replace(b'"seq":2', b'"seq":4'))
    assert summarise(outgate, "a.jsonl")["totals"]["sent"] == 12


def test_a_killed_task_counts_its_open_flows(outgate):
    flows = [{"flow": flow, "host": "ok.test", "port": 443, "sent": 20_000_000, "received": 1}
             for flow in (1, 2)]
    task = Task("killed").add("checkpoint", open=flows).add("close", **{**flows[0], "sent": 5})
    outgate.write("a.jsonl", bytes(task))
    for filters in ([], ["--host", "ok.test"]):
        summary = summarise(outgate, *filters, "a.jsonl")
        assert summary["totals"]["sent"] == 20_000_005
        assert [f["kind"] for f in summary["findings"]] == ["missing_end", "large_upload"]


def test_only_the_last_task_of_a_locked_file_runs(outgate):
    path = outgate.write("a.jsonl", bytes(Task("killed")) + bytes(Task("alive", at=9)))
    with open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        summary = summarise(outgate, "a.jsonl")
    assert {t["task"]: t["state"] for t in summary["tasks"]} == {"killed": "no_end",
                                                                 "alive": "running"}
    assert [finding["task"] for finding in summary["findings"]] == ["killed"]


def test_a_removed_record_is_a_gap_but_a_filtered_one_is_not(outgate):
    lines = bytes(Task("a").flow().deny(host="no.test").end()).splitlines(keepends=True)
    outgate.write("whole.jsonl", b"".join(lines))
    outgate.write("holed.jsonl", b"".join(lines[:1] + lines[3:]))
    assert summarise(outgate, "--verdict", "deny", "whole.jsonl")["findings"] == []
    edit, finding = summarise(outgate, "holed.jsonl")["findings"]
    assert (edit["kind"], edit["subject"]) == ("tampering", "edited")
    assert finding["kind"] == "gap" and finding["evidence"].startswith("2 records missing")


def test_no_findings_under_a_filter_is_not_a_clean_task(outgate):
    outgate.write("a.jsonl", bytes(Task("a").deny(reason="metadata").flow().end()))
    outgate.write("b.jsonl", bytes(Task("b").flow().end()))
    first, second = outgate("log", "summary", "--host", "ok.test", ".").ok().splitlines()[:2]
    assert first == "No findings in 2 tasks" and second.startswith("Only the records that match")
    assert "Only the records" not in outgate("log", "summary", "--task", "b", ".").ok()


def test_a_larger_upload_does_not_hide_a_smaller_one(outgate):
    task = Task("a").deny(host="no.test").flow("drop.test", sent=200_000).flow(sent=900_000)
    outgate.write("a.jsonl", bytes(task.end()))
    (finding,) = summarise(outgate, "a.jsonl")["findings"]
    assert "got out to ok.test" in finding["evidence"] and "drop.test" in finding["evidence"]


def test_a_tunnel_that_worked_outranks_one_that_did_not(outgate):
    task = look_up(Task("a"), 50, 60)
    for number in range(8):
        task.add("resolve", host=f"{number:032}.ok.test")
    outgate.write("a.jsonl", bytes(task.end()))
    (finding,) = summarise(outgate, "a.jsonl")["findings"]
    assert finding["outcome"] == "got_out" and "8 got out" in finding["evidence"]
