"""The allowlist guide, and the helper that runs pages. test_log_incident.py has the other."""

import os

import pytest

import pages


@pytest.mark.parametrize("user", ["root" if os.getuid() == 0 else "nobody"])
def test_the_allowlist_guide(lab, outgate):
    """As whoever entered the lab, who can read the checkout."""
    steps = pages.run(outgate, "docs/allowlists.md",
                      statuses={"explain": 1, "diff": 1, "next.policy audit.jsonl": 1})
    assert "reached git.example.com:443 (2 connections" in steps[-1].output
    assert len(lab.seen("http", method="POST", path="/acme/app/pack")) == 4


def test_a_page_runs_in_one_shell(outgate):
    steps = pages.run_text(outgate, "\n".join([
        "```", "# a comment", "mkdir a", "tests/lab/enter  # a shell", "cd a", "cat >b <<END",
        "one", "", "END", "make install", "```", "```text", "not a command", "```",
        "```console", "$ tests/lab/enter cat \\", "    ../a/b", "one", "$ false", "$ echo $?", "1",
        "$ date +'%F   it is'", "2001-02-03 it is", "```"]), skip=["^make"])
    assert [step.status for step in steps] == [0, 0, 0, 0, 0, 1, 0, 0]


@pytest.mark.parametrize("block", ["false | cat", "$ echo 1\n2", "$ seq 2\n2\n1", "# nothing"])
def test_a_page_that_is_wrong_fails(outgate, block):
    with pytest.raises(AssertionError):
        pages.run_text(outgate, f"```\n{block}\n```")
