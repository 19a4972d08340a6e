#!/usr/bin/python3
"""An --ask-command that puts each question in a desktop notice, with two buttons.

    outgate run --ask --ask-command ~/bin/ask-desktop.py -- COMMAND

It needs notify-send (Debian: libnotify-bin). A notice that is dismissed leaves the question open,
for `outgate watch` or the timeout.
"""

import getpass
import html
import json
import signal
import subprocess
import sys

question = json.load(sys.stdin)
lines = [warning["message"] for warning in question["warnings"]]
# The workload chose these. They are never given to a shell, and a notice's body is markup.
if "process" in question:
    lines.append(f"Program: {question['process'].get('exe', 'unknown')}")
if "method" in question:
    lines.append(f"Request: {question['method']} {question.get('path', '')[:200]}")

pressed = subprocess.run(
    ["notify-send", "--app-name=outgate", "--urgency=critical", "--action=approve=Approve",
     "--action=refuse=Refuse", "--", f"{question['task']} asks for {question['target']}",
     html.escape("\n".join(lines), quote=False)],
    stdout=subprocess.PIPE, text=True, check=False).stdout.strip()
if pressed not in ("approve", "refuse"):
    signal.pause()  # outgate ends this program when the question is settled.
print(f"{getpass.getuser()} pressed {pressed}")  # The first line is logged as `why`.
sys.exit(0 if pressed == "approve" else 1)
