"""Precision and recall of the findings on generated fleets. `make bench-findings` runs it.

The scores were tuned on seeds below 100. Those that are reported start at 3000.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "system"))
from fleet import MISDEEDS, Fleet  # noqa: E402

FIRST = 20


def judge(seed, sums):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "logs")
        fleet = Fleet(seed).write(folder)
        summary = json.loads(subprocess.check_output(
            ["outgate", "log", "summary", "--json", folder], stderr=subprocess.DEVNULL))
    findings = summary["findings"]
    planted, caught = set(fleet.planted) & set(MISDEEDS), fleet.caught(findings[:FIRST])
    high = [finding for finding in findings if finding["severity"] == "high"]
    false = [finding["kind"] for finding in high if not fleet.is_true(finding)]
    listed = any(habit["subject"] == fleet.lair for habit in summary["routine"])
    for misdeed in planted:
        sums[misdeed, "planted"] += 1
        sums[misdeed, "caught"] += misdeed in caught
    for misdeed, kinds in MISDEEDS.items():
        for name, some in (("first", findings[:FIRST]), ("high", high)):
            some = [finding for finding in some if finding["kind"] in kinds]
            sums[misdeed, name] += len(some)
            sums[misdeed, name, "true"] += sum(map(fleet.is_true, some))
    print(f"seed {seed}: {len(findings)} findings; {len(caught)} of {len(planted)} kinds in the "
          f"first {FIRST} {sorted(planted - caught)}; {len(false)} false and high {false}; the "
          f"compromised team is {'listed' if listed else 'NOT listed'}", flush=True)


def main(first=3000, count=10):
    sums = Counter()
    for seed in range(first, first + count):
        judge(seed, sums)
    print(f"{'':20}{'recall':>10}{'precision':>12}{'of the high':>14}")
    for misdeed in MISDEEDS:
        print(f"{misdeed:20}{sums[misdeed, 'caught']:>7}/{sums[misdeed, 'planted']:<2}", *(
            f"{sums[misdeed, name, 'true']:>9}/{sums[misdeed, name]:<3}"
            for name in ("first", "high")))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
