"""`make lint` holds each folder to what mk/layers.txt lets it include."""

import shutil
import subprocess

import pytest

from pages import ROOT


@pytest.fixture
def tree(tmp_path):
    for folder in "base", "policy", "dns", "netns", "gateway", "mk":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def faults(tree):
    done = subprocess.run([ROOT / "scripts/check-layers"], cwd=tree, capture_output=True, text=True)
    assert done.returncode == bool(done.stderr)
    return done.stderr.splitlines()


def test_the_tree_keeps_to_its_layers():
    assert faults(ROOT) == []


@pytest.mark.parametrize("folder, header", [
    ("gateway/monitor", "gateway/worker/client/conn.h"),
    ("gateway/worker/client", "gateway/monitor/task/monitor.h"),
    ("gateway/worker/io", "gateway/worker/io/../client/conn.h"),
    ("gateway/worker/verdict", "netns/nft/ruleset.h"),
    ("gateway/options", "gateway/cli/commands.h"),
    ("policy", "policy/analysis/lint.h")])
def test_a_wrong_include_is_a_fault(tree, folder, header):
    (tree / folder / "new.c").write_text(f'#include "base/error.h"\n#include "{header}"\n')
    assert faults(tree) == [f"{folder}/new.c: may not include {header}"]


def test_a_folder_needs_a_row(tree):
    (tree / "gateway/new").mkdir()
    (tree / "gateway/new/new.c").touch()
    assert faults(tree) == ["gateway/new/new.c: its folder has no row in mk/layers.txt"]


def test_the_table_cannot_allow_a_circle(tree):
    table = tree / "mk/layers.txt"
    table.write_text(table.read_text().replace("\nbase\n", "\nbase policy\n"))
    assert faults(tree) == ["mk/layers.txt: base names policy, which has no row above it"]
