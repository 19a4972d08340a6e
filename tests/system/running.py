"""Tasks from `create` and `attach`, and the processes that stand in for their containers."""

import json
from pathlib import Path

from lab import client, log
from lab.sandbox import Sandbox


def tasks_folder(outgate):
    return Path("/run" if outgate.user == "root" else outgate.env["XDG_RUNTIME_DIR"], "outgate")


def listed(outgate):
    return [json.loads(line)["task"] for line in outgate("list", "--json").ok().splitlines()]


def idle(outgate, *wrapper):
    """Starts `cat` under the wrapper, and waits until it runs."""
    process = outgate.spawn(*wrapper, "cat")
    process.send("ready\n")
    return process.expect("ready")


def container(outgate):
    """An idle process in a network namespace of its own."""
    return idle(outgate, "unshare", "-n" if outgate.user == "root" else "-Urn")


class Task:
    """`outgate create` or `attach`, which is stopped when the test ends."""

    def __init__(self, outgate, *arguments, **keywords):
        self.outgate = outgate
        folder = outgate.logs / str(len(outgate.started))
        self.info = json.loads(outgate(*arguments, "--log", f"{folder}.jsonl", **keywords).ok())
        self.name, self.pid = self.info["task"], self.info["pid"]
        outgate.lab.undo.callback(outgate, "stop", self.name)

    log = property(lambda self: log.read(self.info["log"]))
    alive = property(lambda self: self.pid in client.processes())

    def __call__(self, command, *arguments):
        return self.outgate(command, self.name, *arguments)

    def enter(self):
        """The start of a command that runs in the task's namespace."""
        user = self.info.get("userns")
        return ["nsenter", f"--net={self.info['netns']}",
                *([f"--user={user}", "--preserve-credentials"] if user else [])]

    def sandbox(self):
        return Sandbox(self.outgate.lab, idle(self.outgate, *self.enter()).pid)

    def status(self):
        return json.loads(self("status", "--json").ok())

    def stop(self):
        self("stop").ok()
        return self.log

    def ended(self):
        """The end record, once the task has gone by itself."""
        client.wait_for(lambda: not self.alive, "the monitor to exit")
        return self.log.one("end")


def create(outgate, *options, **keywords):
    return Task(outgate, "create", *options, **keywords)


def attach(outgate, process, *options):
    return Task(outgate, "attach", "--pid", process.pid, *options)
