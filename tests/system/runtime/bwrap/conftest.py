import shutil

import pytest


@pytest.fixture(autouse=True)
def roots_store_starts_empty():
    yield
    shutil.rmtree("/var/lib/outgate-held", ignore_errors=True)
