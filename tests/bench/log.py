"""The log tools against jq on a million records, and against 1.0.0 on 100,000 tasks.

`make bench-log` runs it, and gives the path of a build of 1.0.0.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "system"))
from fleet import Fleet  # noqa: E402
from logbook import Task  # noqa: E402

RECORDS, FILES, HOSTS, ROUNDS = 1_000_000, 2000, 200, 3
TASKS = 100_000

SHOW = 'select(.verdict == "deny" and (.host == "h7.test" or (.host | endswith(".h7.test"))))'
# Only the two sums: jq is spared the findings, the tasks and the time order.
SUMMARY = """reduce inputs as $r ({};
    if $r.event == "close" then .sent[$r.host] += $r.sent
    elif $r.verdict == "deny" then .denied[$r.reason] += ($r.count // 1) else . end)"""


def write_logs(folder, records):
    """Fifty tasks run at any moment. A fifth of their records are denials."""
    folder.mkdir()
    for number in range(FILES):
        task = Task(f"build-{number}", at=number, step=50 * FILES / records)
        while len(task.records) < records // FILES - 1:
            task.flow(f"h{(number + len(task.records)) % HOSTS}.test").flow()
            task.deny(host=f"api.h{number % HOSTS}.test", port=443)
        del task.records[records // FILES - 1:]
        (folder / f"{number:04}.jsonl").write_bytes(bytes(task.end()))
    return sorted(folder.iterdir())


def measure(*command, rounds=ROUNDS):
    """The least CPU time of some rounds, the peak memory in MiB, and the output."""
    times = []
    for _ in range(rounds):
        with tempfile.TemporaryFile() as out, tempfile.NamedTemporaryFile("r") as usage:
            subprocess.run(["/usr/bin/time", "-o", usage.name, "-f", "%U %S %M", *command],
                           stdout=out, stderr=subprocess.DEVNULL, check=True)
            user, system, memory = map(float, usage.read().split())
            times.append(user + system)
            out.seek(0)
            output = out.read()
    return min(times), memory / 1024, output


def compare(folder, files):
    ours, _, shown = measure("outgate", "log", "show", "--json", "--verdict", "deny",
                             "--host", "h7.test", folder)
    theirs, _, selected = measure("jq", "-c", SHOW, *files)
    assert shown and sorted(shown.splitlines()) == sorted(selected.splitlines())
    print(f"filtered show: {ours:.2f} s of CPU; jq takes {theirs / ours:.1f} times as much")
    ours, _, summary = measure("outgate", "log", "summary", "--json", folder)
    theirs, _, sums = measure("jq", "-n", SUMMARY, *files)
    assert json.loads(sums)["sent"] == {item["destination"]: item["sent"] for item in
                                        json.loads(summary)["destinations"] if item["sent"]}
    print(f"summary: {ours:.2f} s of CPU; jq takes {theirs / ours:.1f} times as much")


def compare_fleets(released):
    """A fleet takes about 8 kB a task, and is removed before the next is made."""
    costs = []
    for tasks in (TASKS // 10, TASKS):
        with tempfile.TemporaryDirectory() as scratch:
            Fleet(1000, tasks).write(folder := Path(scratch, "logs"))
            for options in (["--json"], []):
                ours, memory, _ = measure("outgate", "log", "summary", *options, folder, rounds=2)
                theirs, _, _ = measure(released, "log", "summary", *options, folder, rounds=2)
                print(f"{' '.join(['summary', *options])} of {tasks} tasks: {ours:.2f} s of CPU, "
                      f"{ours / theirs:.2f} times 1.0.0's; {memory:.0f} MiB", flush=True)
            costs.append((ours, memory))
    print("ten times the tasks take {:.1f} times the time and {:.1f} times the memory".format(
        *(large / small for small, large in zip(*costs))))


def main():
    compare_fleets(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        write_logs(small, RECORDS // 4)
        files = write_logs(large, RECORDS)
        version = subprocess.check_output(["jq", "--version"], text=True).strip()
        print(f"{RECORDS} records in {FILES} files; {version}; {os.cpu_count()} cores")
        compare(large, files)
        for command in (["show", "--verdict", "deny"], ["summary"], ["verify"], ["report"]):
            _, before, _ = measure("outgate", "log", *command, small, rounds=1)
            seconds, after, output = measure("outgate", "log", *command, large, rounds=1)
            print(f"{command[0]}: {before:.0f} MiB for a quarter of the records, {after:.0f} MiB "
                  f"for all; {seconds:.2f} s; {len(output) / 1e6:.1f} MB of output")


if __name__ == "__main__":
    main()
