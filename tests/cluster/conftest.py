"""One cluster for every test here, with the chart installed."""

import os

import pytest

from lab import client
from runtimes import kubernetes
from system.conftest import pytest_sessionstart  # noqa: F401


@pytest.fixture(scope="session")
def cluster():
    assert os.getuid() == 0, "a cluster needs a lab that root started"
    lab = client.Lab()
    with lab.undo:
        made = kubernetes.Cluster(lab)
        made.files_before = [node.files() for node in made.nodes]
        made.build_image("localhost/outgate:1")
        made.helm("install", "outgate", kubernetes.CHART, "--create-namespace", "--wait",
                  "--set=image=localhost/outgate:1").ok()
        yield made
