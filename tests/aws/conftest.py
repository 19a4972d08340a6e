"""The fixtures and the leak check of the system tests."""

from system.conftest import *  # noqa: F401,F403
