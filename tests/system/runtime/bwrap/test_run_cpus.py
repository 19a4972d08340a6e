"""`run --cpus`."""

import os
from pathlib import Path

import pytest

COUNT = "nproc; getconf _NPROCESSORS_ONLN"
several = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two processors")


@several
@pytest.mark.each_user
def test_programs_size_themselves_by_it(outgate):
    assert outgate.sh(COUNT, "--cpus", "1").ok() == "1\n1\n"


def test_more_than_the_machine_has_is_all_of_it(outgate):
    assert int(outgate.sh("nproc", "--cpus", "8000.5").ok()) == len(os.sched_getaffinity(0))


@several
def test_without_a_cgroup_the_workload_cannot_spread(outgate):
    if outgate.run("--cpus", "0.5", "--", "true").returncode == 0:
        pytest.skip("this user has a cgroup")
    assert outgate.sh("taskset -c 0-1023 nproc", "--cpus", "1").ok() == "1\n"


@pytest.mark.each_user
@pytest.mark.parametrize("more", [(), ("--memory", "256MiB")])
def test_a_fraction_is_enforced_or_refused(outgate, more):
    before = set(Path("/sys/fs/cgroup").glob("cpu/outgate-*"))
    task = outgate.sh("nproc; cd /sys/fs/cgroup; cat cpu.max || cat cpu*/cpu.cfs_quota_us",
                      "--cpus", ".25", *more)
    if task.returncode == 125:
        assert "cannot be enforced" in task.stderr and not task.stdout
        assert "it takes root" in task.stderr or "systemd-run" in task.stderr
    else:
        assert task.ok().split()[:2] == ["1", "25000"]
    assert set(Path("/sys/fs/cgroup").glob("cpu/outgate-*")) <= before


@pytest.mark.parametrize("text", ["0", "0.001", "-1", "1.", "1,5", "1.5x", "two", "99999"])
def test_a_bad_number_is_refused(outgate, text):
    task = outgate.run(f"--cpus={text}", "--", "true")
    assert task.returncode == 125 and "such as 2 or 0.5" in task.stderr
