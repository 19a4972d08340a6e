"""Runs the commands of a Markdown page as they stand, in order, in one shell.

A fenced block holds commands if it has no language, or `sh` or `console`. If its first line starts
with `$ `, it is a transcript: the lines that follow a command must appear in its output, in order.
Spacing, `...` lines and what VARYING matches make no difference. A command must succeed, unless the
next one is `echo $?`. Tests are in the lab already, so `tests/lab/enter` is left out of commands.
"""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
ENTER = re.compile(r"\btests/lab/enter\b *")
VARYING = (r"\d{4}-\d\d-\d\d([ T][\d:.]+Z?)?", r"\b[0-9a-f]{16,}\b", r"\btask-[0-9a-f]{8}\b",
           r"\b[\d.]+ k?B\b", r"\bms=\d+", r"(?<=log: )\S+")


@dataclass
class Step:
    command: str
    shown: list = field(default_factory=list)
    output: str = ""
    status: int = None


def is_complete(command):
    """False within a quotation or a here-document, or after a backslash."""
    check = subprocess.run(["bash", "-n"], input=command + "\n", text=True, capture_output=True)
    return not command.endswith("\\") and not check.stderr


def steps_of_block(text):
    steps, prompt = [], "$ " if text.startswith("$ ") else ""
    for line in text.splitlines():
        if steps and not steps[-1].shown and not is_complete(steps[-1].command):
            steps[-1].command += "\n" + line
        elif not line.startswith(prompt):
            steps[-1].shown.append(line)
        elif line.removeprefix(prompt).strip()[:1] not in ("", "#"):
            steps.append(Step(line.removeprefix(prompt)))
    return steps


def steps_of(text, skip=()):
    """Without the commands in which one of the `skip` patterns is found."""
    steps = [step for language, block in BLOCK.findall(text) if language in ("", "sh", "console")
             for step in steps_of_block(block)]
    for pattern in skip:
        kept = [step for step in steps if not re.search(pattern, step.command)]
        assert len(kept) < len(steps), f"no command to skip has {pattern!r}"
        steps = kept
    return steps


def execute(outgate, steps):
    results = outgate.mkdir(f"page-{len(outgate.started)}")
    script = "set -o pipefail\n" + "".join(
        f"{{ {ENTER.sub('command ', step.command)}\n}} >{results}/{number} 2>&1\n"
        f"page_status=$?; echo $page_status >{results}/{number}.status; (exit $page_status)\n"
        for number, step in enumerate(steps))
    outgate.spawn("bash", "-c", script).wait()
    for number, step in enumerate(steps):
        step.output = (results / str(number)).read_text()
        step.status = int((results / f"{number}.status").read_text())


def check_output(step, varying):
    def steady(line):
        return " ".join(re.sub("|".join(varying), "_", line).split())

    printed = map(steady, step.output.splitlines())
    for line in step.shown:
        assert line.strip() in ("", "...") or steady(line) in printed, \
            f"$ {step.command}\ndid not print, or not in its turn:\n{line}\nbut:\n{step.output}"


def run_text(outgate, text, skip=(), varying=(), statuses={}):
    """Returns the steps. `statuses` gives the exit status of the commands that hold some text."""
    steps = steps_of(text, skip)
    assert steps, "the page has no command"
    execute(outgate, steps)
    for step, following in zip(steps, [*steps[1:], Step("")]):
        expected = next((status for part, status in statuses.items() if part in step.command), 0)
        assert step.status == expected or following.command == "echo $?", \
            f"$ {step.command}\nexited with {step.status}:\n{step.output}"
        check_output(step, (*varying, *VARYING))
    return steps


def run(outgate, page, links=("examples", "tests"), **keywords):
    """run_text() on a page of the checkout, in a working folder with links to parts of that."""
    for name in links:
        (outgate.work / name).symlink_to(ROOT / name)
    return run_text(outgate, (ROOT / page).read_text(), **keywords)
