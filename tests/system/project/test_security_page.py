"""SECURITY.md and docs/limits.md cite only tests that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


def citations(page):
    """In a table's column `Tests`, a file's name is followed by names of tests in it."""
    for table in re.findall(r"^\|.*\| Tests \|\n\|[-|]+\n((?:\|.*\n)+)", page.read_text(), re.M):
        for row in table.splitlines():
            words = re.findall(r"`([^`]+)`", row.split("|")[-2])
            assert words and words[0].endswith((".py", ".c")), f"no test in {row}"
            for word in words:
                if word.endswith((".py", ".c")):
                    file = word
                else:
                    yield file, word


@pytest.mark.parametrize("page", ["SECURITY.md", "docs/limits.md"])
def test_every_cited_test_exists(page):
    known = {(path.name, name) for path in ROOT.glob("tests/**/test_*.*") if path.suffix != ".pyc"
             for name in re.findall(r"^(?:def test_|\w*TEST\()(\w+)", path.read_text(), re.M)}
    cited = set(citations(ROOT / page))
    assert cited and not cited - known
