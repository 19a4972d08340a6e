"""Many flows, many tasks and a long time. docs/limits.md has the figures that these print."""

import os
import re
import resource
import shutil
import sysconfig

import pytest

import crowd
from lab import net
from lab.client import wait_for
from load import (MEMORY_MAX, SANITIZED, Crowded, assert_bounded, assert_comes_to_rest,
                  assert_totals_add_up, figure, resident, serve_crowd)
from runtimes import guest, image

pytestmark = [pytest.mark.stress, pytest.mark.timeout(1800)]
FLOWS = 10_000
FIT = min(FLOWS, (resource.getrlimit(resource.RLIMIT_NOFILE)[1] - 96) // 2)


def test_10000_open_flows_or_as_many_as_descriptors_allow(lab, outgate):
    serve_crowd(lab, "many.test", 7)
    box = Crowded(outgate, "--allow", "many.test:7")
    assert box.do("open_flows", "many.test", 7, FLOWS) == FIT
    assert_comes_to_rest(box.task)
    assert box.do("use_flows") == FIT
    assert_bounded(box.task)
    figure(f"{FIT} flows")
    box.do("hang_up")
    log = box.finish()
    assert len(log.find("close", error=None)) == FIT
    assert log.attempts("connect", limit="connections") == FLOWS - FIT


# A guest's root can raise the limit on descriptors, where the machine's may not.
GUEST_INIT = f"""#!/bin/sh -e
mount -t proc proc /proc; mount -t devtmpfs dev /dev; ip link set lo up; ulimit -n 65536
echo nameserver {net.GATEWAY4} >/etc/resolv.conf
python3 /crowd.py 127.0.0.1 7 &
until netstat -ltn | grep -q :7; do sleep 0.1; done
netns=$(outgate create --task many --log /log --allow host.outgate.internal:7 |
    python3 -c 'import json; print(json.loads(input())["netns"])')
printf '%s\\n' '["open_flows", "host.outgate.internal", 7, {FLOWS}]' '["use_flows"]' |
    nsenter -n"$netns" python3 /crowd.py | sed 's/^/flows: /'
grep -l '^Name:.outgate' /proc/[0-9]*/status | xargs grep VmHWM
outgate stop many
echo "closed: $(grep -c '"event":"close"' /log)"
outgate log verify /log && echo verified
poweroff -f
"""


def guest_root(root):
    root = image.rootfs(root, programs=("outgate", "python3"))
    shutil.copytree(sysconfig.get_path("stdlib"), root / sysconfig.get_path("stdlib")[1:],
                    symlinks=True, ignore=shutil.ignore_patterns("test", "config-*"))
    guest.add_modules(root, "veth", "nf_tables", "nft_tproxy", "nft_reject_inet", "nft_log",
                      "nft_objref", "nfnetlink_log", "crc32c_generic")
    (root / "sbin").symlink_to("bin")  # where the kernel looks for modprobe
    shutil.copy(crowd.__file__, root)
    (root / "init").write_text(GUEST_INIT)
    (root / "init").chmod(0o755)
    return root


def guest_kernel(folder):
    """The guest may be skipped only where the machine itself holds all the flows."""
    try:
        return guest.kernel(folder)
    except pytest.skip.Exception as skip:
        if FIT < FLOWS:
            pytest.fail(f"`ulimit -Hn` fits only {FIT} of {FLOWS} flows, and {skip}")
        raise


@pytest.mark.timeout(3600)
def test_10000_open_flows_in_a_guest(lab, outgate):
    """The guest has no network device: its client and its server are both inside."""
    folder = lab.folder()
    kernel = guest_kernel(folder)
    initramfs = image.initramfs(guest_root(folder / "root"), folder / "initramfs")
    output = outgate.spawn("qemu-system-x86_64", "-accel", "tcg", "-m", "2048", "-nographic",
                           "-no-reboot", "-nic", "none", "-kernel", kernel, "-initrd", initramfs,
                           "-append", "console=ttyS0 quiet panic=-1").wait().ok()
    assert re.findall(r"(?:flows|closed): (\d+)", output) == [str(FLOWS)] * 3, output
    peaks = [int(size) << 10 for size in re.findall(r"VmHWM:\s*(\d+)", output)]
    figure(f"peak memory of each process: {peaks}")
    assert len(peaks) == 4 and max(peaks) < MEMORY_MAX and "verified" in output


def test_200_tasks_at_once(lab, outgate):
    """Each may reach only its own name, and all run until the last has been used."""
    before, script = lab.host_state(), 'echo ready; read _; curl -s "$0" "$1"; echo done; cat'
    tasks = [outgate.start("--allow", f"t{n}.ok.test", "--", "sh", "-c", script,
                           f"http://t{n}.ok.test/", f"https://t{(n + 1) % 200}.ok.test/")
             for n in range(200)]
    for task in tasks:
        task.expect("ready")
    shares = [sum(map(share, (task.pid, task.worker_pid, task.dialler_pid, task.ident_pid)))
              for task in tasks[::20]]
    figure(f"{sum(shares) / len(shares) / 1e6:.1f} MB of proportional set size a task")
    for first in range(0, 200, 10):  # no more at once than the mock resolver can answer
        for task in tasks[first:first + 10]:
            task.send()
        for task in tasks[first:first + 10]:
            task.expect("done")
    for n, task in enumerate(tasks):
        assert f"hello from t{n}.ok.test" in task.wait().ok()
        assert task.log.one("connect", verdict="deny")["host"] == f"t{(n + 1) % 200}.ok.test"
    assert len(lab.seen("tcp")) == 200
    assert lab.host_state() == before


def share(pid):
    """Resident bytes, with shared pages divided among their users. Only root may read this."""
    if os.getuid() != 0:
        return resident(pid)
    with open(f"/proc/{pid}/smaps_rollup") as lines:
        return next(int(line.split()[1]) << 10 for line in lines if line.startswith("Pss:"))


@pytest.mark.root  # no other user may see the worker's descriptors
def test_ten_minutes_leave_memory_and_descriptors_flat(lab, outgate):
    lab.dns("*.ok.test", net.OK4, net.OK6, ttl=1)
    box = Crowded(outgate, "--allow", ".ok.test:7,80,443", "--allow", "example.com paths=/bytes/*")
    pids, rounds, sizes = (box.task.pid, box.task.worker_pid, box.task.dialler_pid), 0, []

    def sockets_and_files():
        return [len(os.listdir(f"/proc/{pid}/fd")) for pid in pids]

    at_first = sockets_and_files()
    for _ in range(10):
        rounds += box.do("work", 60, net.NO4)
        wait_for(lambda: sockets_and_files() == at_first, "descriptors to be closed")
        sizes.append([*map(resident, pids)])
        assert not lab.seen(address=net.NO4)
        lab.forget()
    figure(f"{rounds} rounds. Monitor and worker: {at_first} descriptors; bytes {sizes}")
    assert SANITIZED or all(last - second < 1e6 for last, second in zip(sizes[-1], sizes[1]))
    log = box.finish()
    assert len(log.find("close")) == len(log.find("connect", verdict="allow")) >= 5 * rounds
    assert_totals_add_up(log)
