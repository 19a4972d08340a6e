"""What the report of 100,000 tasks takes to write, to open and to narrow. Part of `make bench-log`.

An argument names a folder of logs to use in place of a generated fleet.
"""

import sys
import time
from pathlib import Path

sys.path[1:1] = [str(Path(__file__).parents[1] / folder) for folder in ("", "system")]
from fleet import Fleet  # noqa: E402
from lab.client import Lab  # noqa: E402
from lab.runner import Outgate  # noqa: E402
from log import TASKS, measure  # noqa: E402
from report_page import Chromium  # noqa: E402

ROUNDS = 3


def timed(page, action):
    """Seconds until the page is laid out."""
    began = time.monotonic()
    action()
    page.evaluate("document.body.offsetHeight")
    return time.monotonic() - began


def main(outgate):
    folder = sys.argv[1] if sys.argv[1:] else outgate.work / "logs"
    if not sys.argv[1:]:
        Fleet(1000, TASKS).write(folder)
    seconds, memory, html = measure("outgate", "log", "report", folder, rounds=1)
    print(f"report: {seconds:.1f} s of CPU, {memory:.0f} MiB, {len(html) / 1e6:.1f} MB", flush=True)
    path, page = outgate.write("report.html", html), Chromium(outgate)
    for _ in range(ROUNDS):
        opened = timed(page, lambda: page.load(path))
        scope, narrowed = page.text("#status"), timed(page, lambda: page.click("#reasons a"))
        print(f"{scope}: opens in {opened:.2f} s in Chromium; a filter takes {narrowed:.2f} s")
    page.close()


if __name__ == "__main__":
    lab = Lab()
    with lab.undo:
        main(outgate := Outgate(lab, "nobody"))
        outgate.started.clear()
