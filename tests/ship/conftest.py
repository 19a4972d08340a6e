"""The fixtures of the system tests, and their check of the seal."""

from system.conftest import *  # noqa: F401, F403
