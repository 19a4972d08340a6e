#!/usr/bin/python3
"""A warm pool: sandboxes that are fenced and running before any job needs one.

    examples/warm-pool.py 'example.com=curl -sS https://example.com/' 'example.org=...'

Each argument is a job, HOSTS=SCRIPT, with commas between the hosts. A sandbox waits with no
policy, so it reaches nothing. A job claims it by loading a policy and a label, and it is never
used again. Prints one line of JSON a job. Needs bubblewrap and nsenter.
"""

import collections
import json
import subprocess
import sys
from typing import Any

POOL_SIZE = 2
# Stands in for your runtime. It must not show the workload the host's Unix sockets.
RUNTIME = """bwrap --unshare-user --disable-userns --unshare-pid --unshare-ipc --cap-drop ALL
    --die-with-parent --new-session --ro-bind /usr /usr --ro-bind /etc/ssl/certs /etc/ssl/certs
    --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
    --proc /proc --dev /dev --tmpfs /tmp --chdir /tmp""".split()


def outgate(*arguments: str) -> Any:
    return json.loads(subprocess.check_output(["outgate", *arguments, "--json"]))


class Sandbox:
    def __init__(self) -> None:
        task = outgate("create", "--label", "pool=example")
        self.name: str = task["task"]
        enter = ["nsenter", f"--net={task['netns']}"]
        if "userns" in task:
            enter += [f"--user={task['userns']}", "--preserve-credentials"]
        self.shell = subprocess.Popen(
            [*enter, *RUNTIME, "--ro-bind", task["resolv_conf"], "/etc/resolv.conf", "sh"],
            env={"PATH": "/usr/bin:/bin", **task["env"]}, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def run(self, job: str, hosts: list[str], script: str) -> dict[str, Any]:
        # --allow-host takes one exact public name, so a job's own list cannot ask for more.
        outgate("reload", self.name, f"--label=job={job}", *(f"--allow-host={h}" for h in hosts))
        output, _ = self.shell.communicate(script)
        return {"job": job, "task": self.name, "status": self.shell.returncode, "output": output}

    def destroy(self) -> Any:
        """Returns the task's end record."""
        self.shell.kill()
        self.shell.wait()
        return outgate("stop", self.name)


def main(jobs: list[str]) -> None:
    pool: collections.deque[Sandbox] = collections.deque()
    try:
        for number, job in enumerate(jobs, 1):
            while len(pool) < POOL_SIZE:
                pool.append(Sandbox())
            hosts, _, script = job.partition("=")
            result = pool[0].run(str(number), [host for host in hosts.split(",") if host], script)
            print(json.dumps({**result, "totals": pool.popleft().destroy()["totals"]}))
    finally:
        for sandbox in pool:
            sandbox.destroy()


if __name__ == "__main__":
    main(sys.argv[1:])
