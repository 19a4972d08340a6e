"""The hooks that Husky and pre-commit install run nothing that a workload left for them."""

import pytest

COMMIT = "git commit -q --allow-empty -m message"
# How each starts its hook: Husky with the project's programs first, pre-commit as a module.
HUSKY = r"""git init -q; mkdir -p .husky/_ node_modules/.bin; git config core.hooksPath .husky/_
printf '#!/bin/sh\nPATH=node_modules/.bin:$PATH\nsh -e .husky/pre-commit' >.husky/_/pre-commit
chmod +x .husky/_/pre-commit; echo 'git status' >.husky/pre-commit"""
PRE_COMMIT = r"""git init -q; touch .pre-commit-config.yaml; mkdir .git/lib
echo 'import argparse, copy, json, sqlite3, subprocess' >.git/lib/pre_commit.py
printf '#!/bin/sh\nPYTHONPATH=.git/lib exec /usr/bin/python3 -Bmpre_commit' >.git/hooks/pre-commit
chmod +x .git/hooks/pre-commit"""
PROGRAM = r"printf '#!/bin/sh\n: >ran' >x; chmod +x x; "
MODULE = "echo 'open(\"ran\", \"w\")' >x; "


def host(outgate, script):
    return outgate.spawn("sh", "-ec", script).wait().ok()


@pytest.mark.parametrize("setup, plant", [
    (HUSKY, PROGRAM + "cp x node_modules/.bin/sh"),
    (HUSKY, PROGRAM + "mkdir -p a/.bin; cp x a/.bin/git; rm -r node_modules; mv a node_modules"),
    (PRE_COMMIT, MODULE + "rm .pre-commit-config.yaml; cp x json.py; cp x _sqlite3.py"),
    (PRE_COMMIT, MODULE + "mkdir a; cp x a/__init__.py; mv a pre_commit"),
    (PRE_COMMIT, MODULE + "mkdir a; cp x a/__init__.py; ln -s a argparse"),
    (PRE_COMMIT, MODULE + "mkdir -p org/python; cp x org/python/core.py"),
], ids=["sh", "moved-git", "modules", "moved-package", "link", "jython"])
def test_the_hosts_commit_runs_nothing_that_shadows_the_managers_own(outgate, setup, plant):
    host(outgate, setup)
    result = outgate.sh(f"set -e; {plant}")
    result.ok()
    host(outgate, f"{COMMIT} || :; test ! -e ran")
    assert "held" in result.stderr


@pytest.mark.parametrize("setup, paths", [
    (HUSKY, "node_modules/.bin/tsc node_modules/a/index.js"),
    (PRE_COMMIT, "app.py __init__.py json.txt token src/json.py app/__init__.py http/server.py"),
    ("git init -q", "json.py node_modules/.bin/sh"),
], ids=["husky", "pre-commit", "neither"])
def test_the_projects_own_code_is_live(outgate, setup, paths):
    host(outgate, setup)
    result = outgate.sh(f"set -e; for path in {paths}; do install -D /dev/null $path; done")
    result.ok()
    assert "held" not in result.stderr
    host(outgate, f"ls {paths}")


def test_what_gits_front_ends_keep_in_its_folder_is_held(outgate):
    paths = ".git/lazygit.yml", ".git/info/lefthook-remotes/a/lefthook.yml", ".git/sl/config"
    host(outgate, "git init -q")
    outgate.sh("set -e; " + "; ".join(f"install -D /dev/null {path}" for path in paths)).ok()
    assert not [path for path in paths if (outgate.work / path).exists()]
