"""Reads a task's log, independently of outgate's own reader, and checks its chain."""

import hashlib
import json
from pathlib import Path


class Log(list):
    """Records, as dicts."""

    def find(self, event=None, **fields):
        """The records that have these values. None stands for a field that is absent."""
        wanted = {**fields, "event": event} if event else fields
        return Log(record for record in self
                   if all(record.get(name) == value for name, value in wanted.items()))

    def one(self, event=None, **fields):
        found = self.find(event, **fields)
        assert len(found) == 1, f"{len(found)} records match {event} {fields} in\n{self}"
        return found[0]

    def attempts(self, event=None, **fields):
        """How many attempts the matching records stand for, folded ones included."""
        return sum(record.get("count", 1) for record in self.find(event, **fields))

    @property
    def events(self):
        return [record["event"] for record in self]

    def __str__(self):
        dull = ("time", "task", "task_id", "prev")
        return "\n".join(json.dumps({name: value for name, value in record.items()
                                     if name not in dull}) for record in self[:60])


def parse(data):
    """Checks `seq` and `prev` of every task in the bytes. A line still being written is left."""
    log, last = Log(), {}
    for line in data.split(b"\n")[:-1]:
        record = json.loads(line.decode())
        assert {"time", "task", "task_id", "seq", "event"} <= record.keys(), line
        seq, prev = last.get(record["task_id"], (0, None))
        assert (record["seq"], record.get("prev")) == (seq, prev), f"the chain breaks at {line}"
        assert (record["event"] == "start") == (seq == 0), line
        last[record["task_id"]] = (seq + 1, hashlib.sha256(line).hexdigest())
        log.append(record)
    return log


def read(path):
    """The log in a file, or in all the files below a folder. Empty if there is none."""
    path = Path(path)
    paths = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path] * path.is_file()
    return Log(record for path in paths for record in parse(path.read_bytes()))
