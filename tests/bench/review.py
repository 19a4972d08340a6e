"""`policy check` on 50 policies, and `policy usage` beside `log summary`: `make bench-review`."""

import json
import tempfile
import time
from pathlib import Path

from log import HOSTS, RECORDS, measure, write_logs

TEAMS, RULES = 50, 200


def write_policies(folder):
    folder.mkdir()
    (folder / "base").write_text("use github:read\nuse python:read\nlimit upload 50MB\n")
    kinds = ["allow h{}.test", "allow *.h{}.test:443 until=2099-01-01",
             "allow api{}.test methods=GET paths=/v1/*/items", "deny api{}.test paths=/admin/*"]
    for team in range(TEAMS):
        rules = [kinds[number % len(kinds)].format(number % HOSTS) for number in range(RULES)]
        (folder / f"{team}.policy").write_text("\n".join(["include base", "ok.test", *rules]))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        write_policies(teams := Path(scratch, "teams"))
        began = time.monotonic()
        seconds, _, _ = measure("outgate", "policy", "check", teams, rounds=1)
        print(f"check of {TEAMS} policies of {RULES} rules: {seconds:.2f} s of CPU, "
              f"{time.monotonic() - began:.2f} s in all", flush=True)
        write_logs(logs := Path(scratch, "logs"), RECORDS)
        ours, _, usage = measure("outgate", "policy", "usage", "--json", "--policy",
                                 teams / "0.policy", logs)
        assert sum(rule["hits"] for rule in json.loads(usage)["rules"]) > RECORDS // 5
        theirs, _, _ = measure("outgate", "log", "summary", "--json", logs)
        print(f"usage over {RECORDS} records: {ours:.2f} s of CPU, "
              f"{ours / theirs:.2f} times summary's")


if __name__ == "__main__":
    main()
