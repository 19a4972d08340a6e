"""A pytest plugin for `make check-runtimes`: a test that could not run has not passed."""

import pytest


def not_run(config):
    return config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])


def pytest_sessionfinish(session):
    if not_run(session.config) and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    for report in not_run(config):
        terminalreporter.write_line(f"NOT RUN {report.nodeid}: {report.longrepr[2]}", red=True)
