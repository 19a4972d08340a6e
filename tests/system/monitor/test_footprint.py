"""An idle task gives back what it needed only to start, and can still do all of its work."""

import ctypes
import os
import re
import signal
from pathlib import Path

import pytest

from lab import client
from memory import is_sanitized
from running import create

PR_SET_CHILD_SUBREAPER = 36
OPENSSL_3_0_KIB = 404


def children(pid):
    return {name: child for child, (parent, name) in client.processes().items() if parent == pid}


def written_kib(pid):
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(r"^Pss_Anon: +(\d+)", rollup, re.M)[1])


def openssl_kib(pid):
    """Its tables of pointers, which the loader writes. Their size is the system's doing."""
    mappings = re.findall(r"/libcrypto\.so.*?^Anonymous: +(\d+)",
                          Path(f"/proc/{pid}/smaps").read_text(), re.M | re.S)
    return sum(map(int, mappings))


def idle_kib(task):
    """Of all its processes, each of which gives back what it can before it first sleeps."""
    task.status()
    pids = [task.pid, *client.descendants(task.pid)]
    assert len(pids) == 4
    client.await_sleep(*pids)
    return sum(map(written_kib, pids))


@pytest.mark.root
def test_an_idle_task_holds_under_one_and_a_half_mebibytes_with_openssl_3_0(outgate):
    task = create(outgate, "--allow", "ok.test")
    if is_sanitized(task.pid):
        pytest.skip("a sanitizer has memory of its own")
    tables = openssl_kib(children(task.pid)["outgate-worker"])
    assert idle_kib(task) - tables + OPENSSL_3_0_KIB < 1536


@pytest.mark.root
def test_a_task_listens_for_no_news_of_its_own_link(outgate):
    """Each such listener on the machine slows every later start."""
    table = Path(f"/proc/{create(outgate).pid}/net/netlink").read_text().splitlines()[1:]
    groups = [int(line.split()[3], 16) for line in table if line.split()[1] == "0"]
    assert groups and not any(groups)


@pytest.fixture
def adopting():
    """Makes detached monitors our children, so that their exit status can be seen."""
    prctl = ctypes.CDLL(None).prctl
    assert prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    yield
    prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


# With a CA the monitor has used OpenSSL, whose clean-up at exit would read the tables.
@pytest.mark.parametrize("rule", ["ok.test", "ok.test methods=GET"])
def test_a_monitor_reloads_ends_the_log_and_exits_without_openssl(adopting, outgate, rule):
    task = create(outgate, "--allow", rule)
    task("reload", "--add", "--allow", "bücher.test").ok()
    os.kill(children(task.pid)["outgate-worker"], signal.SIGKILL)
    assert os.waitpid(task.pid, 0)[1] == 0
    assert task.log.one("end")["cause"] == "failure"


def libraries_of(pid):
    return set(re.findall(r"/(lib[a-z0-9]+)[^/]*\.so", Path(f"/proc/{pid}/maps").read_text()))


@pytest.mark.root
def test_a_plain_task_loads_no_library_that_it_will_not_call(outgate):
    if not outgate("--libraries").ok().split():
        pytest.skip("this build delays no library")
    task = create(outgate, "--allow", "ok.test")
    assert not libraries_of(task.pid) & {"libcrypto", "libssl", "libldns", "libyaml", "libpsl"}
    assert not libraries_of(children(task.pid)["outgate-worker"]) & {"libyaml", "libnftnl"}


@pytest.mark.root
def test_the_worker_fills_the_files_of_roots_and_keeps_none_open(outgate):
    task = outgate.start("--allow", "ok.test inspect", "--", "sh", "-c",
                         "cd /run/outgate; test -s cacerts && stat -c 'on %d.' cacerts; cat")
    task.expect(".")
    device = int(re.search(r"on (\d+)", task.stdout)[1])
    assert device not in {fd.stat().st_dev for fd in Path(f"/proc/{task.worker_pid}/fd").iterdir()}
    if outgate("--libraries").ok().split():
        assert "libcrypto" not in libraries_of(task.pid)
    task.wait().ok()


def test_with_a_library_path_no_library_waits_for_a_workload_to_plant_it(outgate):
    (outgate.work / "libidn2.so.0").write_text("")
    outgate.env["LD_LIBRARY_PATH"] = str(outgate.work)
    result = outgate("--version")
    assert (result.returncode, f"{outgate.work}/libidn2.so.0" in result.stderr) == (125, True)


@pytest.mark.root
def test_a_ca_that_no_rule_uses_yet_costs_an_idle_task_little(outgate):
    tasks = [create(outgate, "--allow", "ok.test", *more) for more in ((), ("--inspectable=*",))]
    if is_sanitized(tasks[0].pid):
        pytest.skip("a sanitizer has memory of its own")
    plain, with_ca = map(idle_kib, tasks)
    assert with_ca - plain < 256
