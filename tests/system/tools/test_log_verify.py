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
NAMES = (f"{number:04}" for number in itertools.count())


def fresh():
    """The lines of another task, of one size. Logs of one task would be joined as its pieces."""
    return bytes(signed_task(next(NAMES))).splitlines()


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
        return [faults.get(f"{folder}/{number}.jsonl", []) for number in range(len(logs))]

    return run


def test_a_log_verifies_however_it_was_saved(verify):
    log = join(LINES)
    assert verify(log, gzip.compress(log), b"\xef\xbb\xbf" + log.replace(b"\n", b"\r\n"), log[:-1],
                  log + bytes(signed_task("b"))) == [[]] * 5


def test_every_changed_byte_is_caught(verify):
    logs = [join(fresh()) for _ in join(fresh())]
    assert all(verify(*(log[:at] + bytes([log[at] ^ (1, 0x20)[at % 2]]) + log[at + 1:]
                        for at, log in enumerate(logs))))


def test_every_cut_is_caught(verify):
    lines = fresh()
    log = join(lines)
    sizes = range(len(lines[0]) + 1, len(log) - 1, 7)
    assert all(faults == [("cut", log[:size + 1].count(b"\n") + 1)]
               for size, faults in zip(sizes, verify(*(join(fresh())[:size] for size in sizes))))
    assert verify(b"", log[:9], gzip.compress(log)[:-3], log) == [
        [("cut", 1)], [("damaged", 1)], [("damaged", 7)], []]


def test_every_removal_and_insertion_is_caught(verify):
    logs = []
    for at in range(len(LINES)):
        short, junked, forged = fresh(), fresh(), fresh()
        del short[at]
        junked.insert(at + 1, b"junk")
        forged.append(forged[at].replace(b":00:", b":01:"))
        logs += [short, junked, forged]
    assert all(verify(*map(join, logs)))


def test_lines_may_come_twice_and_in_any_order(verify):
    orders = [*itertools.permutations(range(len(LINES))), (0, 1, 2, 1, 2, 3, 4, 5, 5, 0)]
    logs = [join(map(fresh().__getitem__, order)) for order in orders]
    assert not any(verify(*logs))


def test_the_first_bad_line_is_named(verify):
    a, b, c, d, e = (fresh() for _ in range(5))
    assert verify(join(a).replace(b'"sent":700', b'"sent":1'), join(b[:1] + b[2:]),
                  join(c[:2] + [b"junk"] + c[2:]), join(d[1:]), join(e[:4]), options=()) == [
        [("edited", 5)], [("edited", 2)], [("edited", 3)], [("edited", 1)], [("cut", 5)]]


def test_a_task_is_verified_across_its_pieces(verify):
    def change(lines, at):
        return [line.replace(b":00:", b":01:") if line is lines[at] else line for line in lines]

    def pieces(*parts):
        return verify(*map(join, parts), options=())

    assert pieces(LINES[4:], LINES[:2], LINES[1:4]) == [[], [], []]
    assert pieces(LINES[::2], LINES[1::2]) == [[], []]
    assert verify(join(LINES[:3]) + LINES[3][:20], join(LINES[3:])) == [[], []]
    assert pieces(LINES[4:], LINES[:2]) == [[("edited", 1)], []]
    assert pieces(LINES[2:5], LINES[:2]) == [[("cut", 4)], []]
    assert pieces(LINES[3:], change(LINES[:3], 2)) == [[], [("edited", 3)]]
    assert pieces(LINES[3:], LINES[:3] + [b"junk"]) == [[], [("edited", 4)]]
    assert pieces(change(LINES[2:3], 0), LINES) == [[("edited", 1)], []]
    assert pieces(LINES[:3], change(LINES[5:], 0), LINES[3:]) != [[], [], []]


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


def test_prune_takes_a_tasks_pieces_together_or_not_at_all(outgate):
    old = bytes(Task("old", at=-3e8).flow().end()).splitlines()
    long = bytes(Task("long", at=-3e8, step=1e9).flow().end()).splitlines()
    for name, lines in {"a.jsonl.1": old[:2], "a.jsonl": old[2:],
                        "b.jsonl.1": long[:1], "b.jsonl": long[1:]}.items():
        outgate.write(f"logs/{name}", join(lines))
    result = outgate("log", "prune", "--older-than", "30d", "logs")
    assert result.ok().split() == ["logs/a.jsonl", "logs/a.jsonl.1"] and "kept" not in result.stderr
    outgate("log", "verify", "logs").ok()
