"""A task's log reads the same however rotation and shippers have dealt it out."""

import gzip
import json
import random
import re

import pytest

from logbook import Task, join


def tasks():
    for number in range(3):
        task = Task(f"t{number}", at=number / 3, labels={"phase": "fetch"})
        task.flow().deny(host="no.test", port=443).flow(sent=200_000)
        task.add("policy", policy=["allow ok.test"], labels={"phase": "test"})
        for _ in range(10):
            task.flow().deny(host="other.test", port=443)
        yield task.end()


def ship(lines, chance):
    """Interleaved, in batches that are retried and overtake each other, into three files."""
    lines = sorted(lines, key=lambda line: json.loads(line)["time"])
    batches = [lines[at:at + 7] for at in range(0, len(lines), 7)]
    batches += chance.sample(batches, 5)
    chance.shuffle(batches)
    return [join(line for batch in batches[first::3] for line in batch) for first in range(3)]


def task_of(line):
    return re.findall(r"\bt\d\b", line)[:1]


def without_places(value):
    if isinstance(value, list):
        return [without_places(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "filter" in value:  # a finding, whose command ends with the logs' folder
        value = {**value, "command": value["command"].rpartition(" ")[0]}
    return {name: without_places(item) for name, item in value.items()
            if name not in ("file", "line", "read", "duplicates")}


@pytest.mark.parametrize("seed", range(3))
def test_every_reader_gives_what_it_gives_for_the_originals(outgate, seed):
    lines = []
    for task in tasks():
        outgate.write(f"plain/{task.name}.jsonl", bytes(task))
        lines += bytes(task).splitlines()
    for number, data in enumerate(ship(lines, random.Random(seed))):
        outgate.write(f"shipped/{number}.jsonl.gz", gzip.compress(data))
    for command in (["log", "show", "--json"], ["log", "show", "--label", "phase=test"],
                    ["log", "export", "--format", "csv"]):
        shipped, plain = (outgate(*command, folder).ok().splitlines()
                          for folder in ("shipped", "plain"))
        assert sorted(shipped, key=task_of) == sorted(plain, key=task_of)
    for command in (["log", "summary"], ["log", "summary", "--label", "phase=fetch"],
                    ["policy", "replay", "--allow", "no.test"]):
        shipped, plain = (json.loads(outgate(*command, "--json", folder).stdout)
                          for folder in ("shipped", "plain"))
        assert without_places(shipped) == without_places(plain)
    assert "3 tasks: 3 intact" in outgate("log", "verify", "shipped").ok()
    assert json.loads(outgate("log", "report", "--json", "shipped").ok())["verification"]["ok"]


@pytest.mark.parametrize("target", ["logs", "logs/a.jsonl"])
@pytest.mark.parametrize("rotate", ["mv a.jsonl a.jsonl.1", "cp a.jsonl a.jsonl.1",
                                    "mv a.jsonl a.jsonl.1; gzip a.jsonl.1"])
def test_a_follower_misses_nothing_at_a_rotation(outgate, target, rotate):
    task = Task("a")
    for _ in range(4):
        task.flow()
    lines = bytes(task.end()).splitlines()
    outgate.write("logs/a.jsonl", join(lines[:2]))
    outgate.write("before", join(lines[2:4]))
    outgate.write("after", join(lines[4:]))
    follower = outgate.spawn("outgate", "log", "show", "--json", "--follow", target)
    follower.expect('"seq":1')
    outgate.spawn("sh", "-ec", f"cd logs; cat ../before >>a.jsonl; {rotate}; cat ../after >a.jsonl"
                  ).wait().ok()
    follower.expect('"cause":"exit"')
    assert [line.encode() for line in follower.stdout.splitlines()][:-1] == lines[:-1]
