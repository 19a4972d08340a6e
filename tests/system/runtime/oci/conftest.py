import os

import pytest

from runtimes import engines


@pytest.fixture
def engine(lab, outgate, name):
    """The class of runtimes.engines that the parameter `name` names."""
    if os.getuid():
        pytest.skip(f"{name} could not run: it needs a lab that root started")
    return getattr(engines, name)(lab, outgate)
