"""Fixtures of the system tests. docs/testing.md describes them."""

import contextlib
import os
from pathlib import Path

import pytest

from lab import client, runner, seal
from lab.terminal import Terminal


def pytest_sessionstart():
    try:
        client.check_seal()
    except (OSError, seal.Broken) as error:
        pytest.exit(f"these tests run only in a sealed lab ({error}):\n"
                    "    tests/lab/enter /usr/bin/python3 -m pytest tests/system", returncode=2)


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("each_user"):
        metafunc.parametrize("user", [pytest.param("root", marks=pytest.mark.root), "nobody"])


def pytest_collection_modifyitems(config, items):
    """LAB_PART=N/COUNT keeps one part of the files, so that several labs can share the suite."""
    part, count = map(int, os.environ.get("LAB_PART", "1/1").split("/"))
    mine = set(sorted({item.path for item in items})[part - 1::count])
    config.hook.pytest_deselected(items=[item for item in items if item.path not in mine])
    items[:] = [item for item in items if item.path in mine]


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.getuid() != 0:
        pytest.skip(f"{item.name} needs a lab that root started")


@pytest.fixture
def user(request):
    return "root" if request.node.get_closest_marker("root") else "nobody"


def end_strays(before):
    """Gives the processes that a test left behind time to end. Kills and returns the rest."""
    def strays():
        return {pid: name for pid, (_, name) in client.processes().items() if pid not in before}

    with contextlib.suppress(AssertionError):
        client.wait_for(lambda: not strays(), seconds=15)
    left = {pid: client.whereabouts(pid) or name for pid, name in strays().items()}
    client.kill_all(left)
    return left


def mounts_and_links():
    devices = Path("/proc/net/dev").read_text().splitlines()[2:]
    return (Path("/proc/self/mountinfo").read_text().splitlines() +
            [line.split(":")[0].strip() for line in devices])


@pytest.fixture(autouse=True)
def lab():
    """The mocks, as new. Afterwards: no process, mount or link left, and no sanitizer report."""
    client.ask("reset")
    processes, host = client.processes(), mounts_and_links()
    handle = client.Lab()
    try:
        with handle.undo:
            yield handle
    finally:
        strays, reports = end_strays(processes), runner.take_sanitizer_reports()
    assert not reports, reports
    assert not strays, "processes outlived the test"
    assert mounts_and_links() == host


@pytest.fixture
def outgate(lab, user):
    return runner.Outgate(lab, user)


@pytest.fixture
def terminal(lab):
    return Terminal(lab)
