"""What fencing costs a pod, on a node that fills up with them. `make bench-pods` runs it.

Fenced and plain pods are added in turn, to the same network, so that both meet the same machine.
Each fenced pod has a server behind `inbound`, and has made one request.
"""

import contextlib
import io
import os
import statistics
import sys
import time
from pathlib import Path

from bench.compare.rig import memory
from lab import client, runner
from runtimes import delegate

IDLE_SECONDS = 5


def timed_add(node, pod, config=None, **keys):
    """Milliseconds from the plugin's start to its exit, by the clock and of the processor."""
    began, used = time.perf_counter(), sum(os.times()[2:4])
    process, own = node.start("ADD", pod, **keys)
    process.popen.stdin.write((config or own).encode())
    process.popen.stdin.close()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    took = time.perf_counter() - began
    assert process.popen.wait() == 0, process.stdout
    return took * 1000, (sum(os.times()[2:4]) - used) * 1000


def processor_seconds(pids):
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e9


def measure(lab, count):
    outgate = runner.Outgate(lab, "root")
    node = delegate.Node(lab, outgate)
    policy = outgate.write("pod.policy", "allow ok.test\ninbound 3000")
    fenced, plain, pods, starts = [], [], [], []
    for _ in range(count):
        plain.append(timed_add(node, delegate.Pod(outgate), delegate.plain_request(),
                               program=f"{delegate.PLUGINS}/ptp"))
        pods.append(delegate.Pod(outgate))
        lab.undo.callback(node, "DEL", pods[-1])
        fenced.append(timed_add(node, pods[-1], defaultPolicy=policy))
        starts.append(processor_seconds(node.processes(pods[-1])) * 1000)
        pods[-1].serve("0.0.0.0", 3000)
        assert pods[-1].reaches("ok.test")
    pids = [pid for pod in pods for pid in node.processes(pod)]
    before = processor_seconds(pids)
    time.sleep(IDLE_SECONDS)
    idle = (processor_seconds(pids) - before) / IDLE_SECONDS
    (fenced, fenced_work), (plain, plain_work) = zip(*fenced), zip(*plain)
    work = (sum(fenced_work) + sum(starts) - sum(plain_work)) / count
    added = sorted(one - other for one, other in zip(fenced, plain))
    return (f"{count} fenced pods, beside as many plain ones\n"
            f"ADD, median:  {statistics.median(fenced):.1f} ms fenced, "
            f"{statistics.median(plain):.1f} ms plain\n"
            f"added:        {statistics.median(added):.1f} ms, and "
            f"{added[len(added) * 9 // 10]:.1f} ms at the 90th percentile (target: under 50)\n"
            f"added work:   {work:.1f} ms of a processor, in the plugin and the new task\n"
            f"memory (PSS): {memory(pids, 'Pss') / 1024 / count:.2f} MiB a pod (target: under 2)\n"
            f"idle:         {idle:.1%} of a core for all")


def main(count=110):
    client.check_seal()
    lab = client.Lab()
    # The lab shows every command's output as it unwinds.
    with contextlib.redirect_stdout(io.StringIO()), lab.undo:
        report = measure(lab, count)
    print(report)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
