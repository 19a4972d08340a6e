"""Measures outgate beside its peers. Start it with `make bench`; docs/performance.md explains."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from . import chart, machine, report
from .rig import Failure, Rig
from .rows import BASE, OURS, ROWS, SANDBOX_RUNTIME
from .verdict import judge, summarise

FAULTS = (Failure, AssertionError, OSError, subprocess.TimeoutExpired)


def parse_options():
    def words(text):
        return [word.strip() for word in text.split(",")]

    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--load", type=Path, required=True, help="the load generator")
    parser.add_argument("--out", type=Path, required=True, help="the folder for results")
    parser.add_argument("--page", type=Path, help="the page that a whole run rewrites")
    parser.add_argument("--logs", type=Path, help="a folder on the file system for all logs")
    parser.add_argument("--base", type=Path, help="another outgate, to take turns with this one")
    parser.add_argument("--peers", type=Path, help="the folder with sandbox-runtime")
    parser.add_argument("--rows", type=words, default=[])
    parser.add_argument("--only", type=words, default=[], help="contenders")
    parser.add_argument("--rounds", type=int, default=41)
    parser.add_argument("--seconds", type=float, default=0.2, help="of one turn")
    parser.add_argument("--attach", default="", help="a profiler, to be given -p PID")
    parser.add_argument("--unpinned", action="store_true", help="lets all share every core")
    options = parser.parse_args()
    options.logs = options.logs or options.out
    for given, known in ((options.rows, [row.name for row in ROWS]),
                         (options.only, {name: 0 for row in ROWS if not row.growth
                                         for name in row.turns})):
        if unknown := [word for word in given if word not in known]:
            parser.error(f"{unknown[0]} is not one of: {', '.join(known)}")
    if options.rounds < 1:
        parser.error("it takes at least one round")
    if os.getuid():
        parser.error("it takes root, for the peers' namespaces and the CNI plugin")
    return options


@contextlib.contextmanager
def with_base(rig, measure, *arguments):
    """The same measure, during all of which `outgate` is the other one."""
    def turn():
        with rig.finding_base():
            return take()

    with rig.finding_base():
        undo = contextlib.ExitStack()
        take = undo.enter_context(measure(rig, *arguments))
    try:
        yield turn
    finally:
        with rig.finding_base():
            undo.close()


def entrants(row, options):
    chosen = {name: turn for name, turn in row.turns.items()
              if row.growth or name in (options.only or [name])}
    if not options.peers:
        chosen.pop(SANDBOX_RUNTIME, None)
    return chosen | ({BASE: (with_base, *chosen[OURS])} if options.base and OURS in chosen else {})


def take_turns(rig, row):
    """Returns each contender's samples, and why those that have none failed."""
    options, samples, failures, turns = rig.options, {}, {}, {}

    @contextlib.contextmanager
    def blaming(name):
        try:
            yield
        except FAULTS as error:
            failures.setdefault(name, str(error))

    with contextlib.ExitStack() as undo:
        rig.share_cores(row.pinned)
        if row.setting:
            undo.enter_context(row.setting(rig))
        for name, (measure, *arguments) in entrants(row, options).items():
            own = undo.enter_context(contextlib.ExitStack())
            own.enter_context(blaming(name))  # for what it checks as it stops
            with blaming(name):
                turns[name], samples[name] = own.enter_context(measure(rig, *arguments)), []
        order = list(turns)
        for past in range(min(options.rounds, row.most_rounds)):
            for name in order:
                if name not in failures and past < row.fewer_rounds.get(name, options.rounds):
                    with blaming(name):
                        samples[name].append(turns[name]())
            order = order[1:] + order[:1]
    return {name: taken for name, taken in samples.items() if name not in failures}, failures


def measure_row(rig, row):
    began = time.monotonic()
    samples, failures = take_turns(rig, row)
    figures = {name: summarise(taken) for name, taken in samples.items()}
    result = {"figures": figures, "failures": failures, "seconds": time.monotonic() - began,
              **judge(row, figures, failures)}
    print(report.text(row, result), flush=True)
    return result


def main():
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "attach.txt").unlink(missing_ok=True)
    rows = [row for row in ROWS if row.name in (options.rows or [row.name])]
    with contextlib.ExitStack() as undo:
        rig = Rig(options, undo)
        run = {"machine": machine.describe(rig),
               "rows": {row.name: measure_row(rig, row) for row in rows}}
    (options.out / "results.json").write_text(json.dumps(run, indent=1) + "\n")
    (options.out / "results.md").write_text(report.markdown(run))
    (options.out / "performance.svg").write_text(chart.draw(run))
    print(f"Results are in {options.out}.")
    if any(result["failures"] for result in run["rows"].values()):
        return "A contender failed, so nothing is published."
    if options.page and not (options.rows or options.only or options.attach or options.base):
        report.publish(report.markdown(run), options.page)
        options.page.with_suffix(".svg").write_text(chart.draw(run))
        print(f"Rewrote {options.page} and its chart.")


if __name__ == "__main__":
    sys.exit(main())
