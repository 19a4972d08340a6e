"""Runs a release's commands, and asks the binary for its names."""

import csv
import io
import json
import re
from dataclasses import dataclass
from pathlib import Path

from runtimes.cni import Container

from . import compare

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/commands.txt"))
RECORDED = ("log.jsonl", "public.pem", "floods.jsonl")


@dataclass
class Case:
    status: int
    mode: str
    command: str

    def keep(self, output):
        """What must last of the standard output."""
        if self.mode == "status":
            return None
        if self.mode == "csv":
            rows = csv.DictReader(io.StringIO(output))
            return [dict.fromkeys(rows.fieldnames, "column"),
                    *({name: cell for name, cell in row.items() if cell} for row in rows)]
        documents = list(map(json.loads, output.splitlines()))
        assert documents and all(isinstance(document, dict) for document in documents), self
        return {"types": compare.shape, "values": compare.values}[self.mode](documents)

    def lost(self, old, new):
        return list((compare.lost_types if self.mode == "types" else compare.lost_values)(old, new))


def lines(path):
    """Without comments, and with each indented line joined to the one before."""
    text = re.sub(r"\n +", " ", path.read_text())
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def cases(release):
    return [Case(int(status), mode, command) for status, mode, command in
            (line.split(None, 2) for line in lines(release / "commands.txt"))]


def stage(outgate, release):
    """Copies the inputs to the working folder, where the user can read them."""
    for path in [*(release / "input").iterdir(), *(release / name for name in RECORDED)]:
        if path.exists():
            outgate.write(path.name, path.read_bytes())


def run(outgate, release):
    """Yields each case with what must last of its output, once its status is checked."""
    stage(outgate, release)
    env = {"TOKEN": "not-a-secret", "LOGS": outgate.logs,
           "CONTAINER": Container(outgate).process.pid, "POD": Container(outgate).netns}
    outgate.lab.undo.callback(stop_tasks, outgate)
    for case in cases(release):
        process = outgate.spawn("bash", "-o", "pipefail", "-c", f". ./prelude.sh; {case.command}",
                                env=env).wait()
        assert process.returncode == case.status, f"{case.command}: {process}"
        yield case, case.keep(process.stdout)


def stop_tasks(outgate):
    for line in outgate("list", "--json").stdout.splitlines():
        outgate("stop", json.loads(line)["task"])


def names(outgate):
    """{command: {option: "flag", "value" or "values"}}, from the help."""
    def options(command):
        entries = re.findall(r"^  (--[\w-]+) (\S?)(.*(?:\n {8}.*)*)",
                             outgate(*command.split(), "--help").ok(), re.M)
        return {name: "values" if "(repeats)" in words else "value" if value else "flag"
                for name, value, words in entries}

    commands = re.findall(r"^  (\w+(?: \w+)?)  ", outgate("--help").ok(), re.M)
    return {command: options(command) for command in commands}
