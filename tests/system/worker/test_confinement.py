"""The live worker is confined. tests/unit/worker/test_confine.c shows what each stage refuses."""

import os
import re
from pathlib import Path

import pytest

from lab.client import descriptors
from load import SANITIZED, status


@pytest.mark.each_user
def test_the_worker_has_no_privilege_and_a_filter(outgate):
    task = outgate.sandbox("--allow", "ok.test").task
    worker = status(task.worker_pid)
    for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb"):
        assert int(worker[name], 16) == 0, name
    assert "0" not in " ".join(worker[name] for name in ("Uid", "Gid", "Groups")).split()
    assert worker["NoNewPrivs"] == "1"
    assert int(worker["Seccomp_filters"]) == int(status(task.pid)["Seccomp_filters"]) + 1


def test_the_workers_own_user_cannot_look_inside_it(outgate):
    other = outgate.spawn("cat")
    worker = outgate.sandbox().task.worker_pid
    for name in ("mem", "environ"):
        opener = "sh", "-c", f': < "/proc/$0/{name}"'
        outgate.spawn(*opener, other.pid).wait().ok()
        assert "Permission denied" in outgate.spawn(*opener, worker).wait().stderr


@pytest.mark.root  # it takes root to look
@pytest.mark.parametrize("user", ["root", "nobody"])
def test_the_worker_holds_no_file_but_its_log(outgate):
    with open(outgate.write("inherited", "")) as inherited:
        task = outgate.sandbox(env={"TOKEN": "marker"}, pass_fds=[inherited.fileno()]).task
    inside = Path(f"/proc/{task.worker_pid}")
    assert os.listdir(inside / "root") == os.listdir(inside / "cwd") == []
    assert os.statvfs(inside / "root").f_flag & os.ST_RDONLY
    assert not (inside / "environ").read_bytes().strip(b"\0")

    files = {link: str(fd) for fd, link in descriptors(task.worker_pid).items()
             if link.startswith("/") and not (SANITIZED and fd == 2)}
    assert files.keys() == {"/dev/null", str(task.log_path)}
    described = (inside / "fdinfo" / files[str(task.log_path)]).read_text()
    flags = int(re.search(r"flags:\s*(\d+)", described)[1], 8)
    assert flags & (os.O_ACCMODE | os.O_APPEND) == os.O_WRONLY | os.O_APPEND
