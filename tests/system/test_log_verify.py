"""`log verify` and `log prune`."""

import fcntl
import gzip
import itertools
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from logbook import Task, chain, join, public_pem

KEY = Ed25519PrivateKey.from_private_bytes(b"k" * 32)
OTHER_KEY = Ed25519PrivateKey.from_private_bytes(b"o" * 32)


def signed_task(name="a"):
    task = Task(name, key=KEY).deny(host="no.test").add("checkpoint")
    return task.flow().end()


LINES = bytes(signed_task()).splitlines()


@pytest.fixture
def verify(outgate):
    """Verifies each of many logs, and returns for each its faults as (status, line)."""
    outgate.write("public.pem", public_pem(KEY))
    folders = itertools.count()

    def run(*logs, options=("--key", "public.pem")):
        folder = next(folders)
        for number, log in enumerate(logs):
            outgate.write(f"{folder}/{number}.jsonl", log)
        result = outgate("log", "verify", "--json", *options, folder)
        report, faults = json.loads(result.stdout), {}
        for task in report["tasks"]:
            faults.setdefault(task["file"], [])
            if task["status"] != "intact":
                faults[task["file"]].append((task["status"], task.get("line")))
        assert report["ok"] == (result.returncode == 0) == (not any(faults.values()))
        return [faults[f"{folder}/{number}.jsonl"] for number in range(len(logs))]

    return run


def test_a_log_verifies_however_it_was_saved(verify):
    log = join(LINES)
    assert verify(log, gzip.compress(log), b"\xef\xbb\xbf" + log.replace(b"\n", b"\r\n"), log[:-1],
                  log + bytes(signed_task("b"))) == [[]] * 5


def test_every_changed_byte_is_caught(verify):
    log = join(LINES)
    edits = [log[:at] + bytes([log[at] ^ (1, 0x20)[at % 2]]) + log[at + 1:]
             for at in range(len(log))]
    assert all(verify(*edits))


def test_every_cut_is_caught(verify):
    log = join(LINES)
    sizes = range(len(LINES[0]) + 1, len(log) - 1, 7)
    assert all(faults == [("cut", log[:size + 1].count(b"\n") + 1)]
               for size, faults in zip(sizes, verify(*(log[:size] for size in sizes))))
    assert verify(b"", log[:9], gzip.compress(log)[:-3], log) == [
        [("cut", 1)], [("damaged", 1)], [("damaged", 7)], []]


def test_every_removal_repetition_insertion_and_reordering_is_caught(verify):
    places = range(len(LINES))
    logs = [LINES[:at] + LINES[at + 1:] for at in places]
    logs += [LINES[:at] + [line] + LINES[at:] for at in range(len(LINES) + 1)
             for line in [*LINES, b"junk"]]
    logs += list(itertools.permutations(LINES))[1:]
    assert all(verify(*map(join, logs)))


def test_the_first_bad_line_is_named(verify):
    edited = join(LINES).replace(b'"sent":700', b'"sent":1')
    assert verify(edited, join(LINES[:1] + LINES[2:]), join(LINES[:2] + [b"junk"] + LINES[2:]),
                  join(LINES[1:]), join(LINES[:4]), options=()) == [
        [("edited", 5)], [("edited", 2)], [("edited", 3)], [("edited", 1)], [("cut", 5)]]


def test_a_rechained_forgery_passes_without_the_key_and_fails_with_it(verify):
    records = [json.loads(line) for line in LINES]
    unsigned = [{name: value for name, value in record.items() if name != "signature"}
                for record in records]
    forgeries = {
        ("bad_signature", 1): [chain(records[:1] + records[2:]), chain(records, OTHER_KEY),
                               chain([{**record, "task_id": "f" * 16} for record in records])],
        ("bad_signature", 4): [chain(records[:4] + [{**records[4], "sent": 1}] + records[5:]),
                               chain(records[:3] + records[5:])],
        ("unsigned", 1): [chain(unsigned),
                          chain([{**unsigned[0], "signed": False}, *unsigned[1:]])],
        ("unsigned", 4): [chain(records[:3] + unsigned[5:])],
    }
    for fault, logs in forgeries.items():
        assert verify(*map(join, logs), options=()) == [[]] * len(logs)
        assert verify(*map(join, logs)) == [[fault]] * len(logs)


def test_nothing_can_follow_the_last_signature(verify):
    assert verify(join(LINES)[:-2] + b',"note":1}\n') == [[("bad_signature", 4)]]


def test_an_unsigned_task_fails_before_its_first_checkpoint(verify):
    assert verify(bytes(Task("a"))) == [[("unsigned", 1)]]


def test_a_running_task_is_no_cut(outgate):
    outgate.write("public.pem", public_pem(KEY))
    path = outgate.write("a.jsonl", join(LINES[:4]) + LINES[4][:30])
    with open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        text = outgate("log", "verify", "--key", "public.pem", "a.jsonl").ok()
    assert "a.jsonl:4: running: task a" in text and "signed up to line 3" in text
    result = outgate("log", "verify", "a.jsonl")
    assert result.returncode == 1 and "a.jsonl:5: cut: task a" in result.stdout
    assert "give --key" in result.stdout


def test_any_of_several_keys_will_do_and_a_bad_one_is_an_error(outgate, verify):
    outgate.write("other.pem", public_pem(OTHER_KEY))
    assert verify(join(LINES), options=("--key", "other.pem", "--key", "public.pem")) == [[]]
    result = outgate("log", "verify", "--key", "0/0.jsonl", "0")
    assert result.returncode == 2 and "Ed25519 public key" in result.stderr


def test_prune_removes_only_old_ended_logs(outgate):
    old, years = -3e8, 3e9
    ended = bytes(Task("a", at=old).end())
    gone = {"2016-08-27/a.jsonl": ended, "b.jsonl.gz": gzip.compress(ended)}
    kept = {
        "recent.jsonl": bytes(Task("a", at=old, step=years).end()),
        "unended.jsonl": bytes(Task("a", at=old)),
        "mixed.jsonl": bytes(Task("killed", at=old)) + ended,
        "edited.jsonl": ended.replace(b"make", b"bake"),
        "notes.jsonl": ended + b"my notes\n",
        "locked.jsonl": ended, "empty.jsonl": b"", "notes.txt": b"text\n",
    }
    for name, content in {**gone, **kept}.items():
        outgate.write(f"logs/{name}", content)
    logs, outside = outgate.work / "logs", outgate.write("elsewhere/a.jsonl", ended)
    (logs / "link").symlink_to(outside.parent)
    with open(logs / "locked.jsonl") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        listed = outgate("log", "prune", "--older-than", "30d", "--dry-run", "logs").ok()
        assert listed.split() == [f"logs/{name}" for name in gone]
        report = outgate("log", "prune", "--older-than", "30 days", "--json", "logs").ok()
    assert json.loads(report)["removed"] == 2
    assert {path.name for path in logs.iterdir()} == {*kept, "link"} and outside.exists()
    assert outgate("log", "prune", "logs").returncode == 2
    assert outgate("log", "prune", "--older-than", "30", "logs").returncode == 2
