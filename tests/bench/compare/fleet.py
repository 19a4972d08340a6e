"""What a pool waits for: a further command in a task, and new rules for all of its tasks."""

import contextlib
import itertools
import json
import subprocess

from .contenders import create_command
from .measures import STARTS, milliseconds, stop_all
from .rig import Failure, call


@contextlib.contextmanager
def execs(rig):
    folder = rig.folder()
    (folder / "work").mkdir()
    with subprocess.Popen(["outgate", "run", "--quiet", "--task", "pool", "--log", folder / "log",
                           "--", "sh", "-c", "echo; exec cat"], cwd=folder / "work",
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as task:
        task.stdout.readline()
        yield lambda: milliseconds(
            [rig.time("outgate", "exec", "pool", "--", "true")[0] for _ in range(STARTS)])


@contextlib.contextmanager
def refreshes(rig, count):
    folder, tasks, numbers = rig.folder(), [], itertools.count()
    ceiling = folder / "ceiling"

    def turn():
        ceiling.write_text(f"allow *:*\ndeny host{next(numbers)}.test\n")
        result, output = rig.time("outgate", "refresh", "--all")
        if output.count(": refreshed") != count:
            raise Failure(f"not all of {count} tasks were refreshed")
        return milliseconds([result])

    ceiling.write_text("allow *:*\n")
    try:
        for _ in range(count):
            command = create_command(folder, "--ceiling", ceiling)
            tasks.append(json.loads(call(*command))["task"])
        yield turn
    finally:
        stop_all(tasks)
