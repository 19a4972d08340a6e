"""What the tests of every container runtime share. docs/runtimes.md says how to run them."""

import shutil

import pytest

pytest.register_assert_rewrite("runtimes.conformance")


def need(*programs):
    """Skips the test, naming what is missing. `make check-runtimes` counts that as a failure."""
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        pytest.skip(f"{', '.join(missing)} could not run: not installed")
