"""What is staged or committed for a held path does not come back through git."""

import shutil

import pytest

COMMIT = "git commit -q --allow-empty -m message"
HUSKY = ("git init -qb main; mkdir .husky; echo true >.husky/pre-commit; echo old >.envrc\n"
         "chmod +x .husky/pre-commit; git config core.hooksPath .husky; echo text >file\n"
         f"git add .; {COMMIT}\n")
PLANT = ("echo 'touch ran' >.husky/pre-commit; mkdir .vscode; echo x >.vscode/tasks.json\n"
         "echo more >>file; git add .\n")
UNHARMED = f"{COMMIT}; test ! -e ran; test ! -e .vscode/tasks.json"


def host(outgate, script):
    return outgate.spawn("sh", "-ec", script).wait().ok()


def inside(outgate, script, *options):
    result = outgate.sh("set -e\n" + script, *options)
    result.ok()
    return result


@pytest.fixture(autouse=True)
def roots_store_starts_empty():
    yield
    shutil.rmtree("/var/lib/outgate-held", ignore_errors=True)


@pytest.mark.each_user
@pytest.mark.parametrize("setup, then", [
    ("", "outgate held drop; git checkout -- ."),
    ("git update-index --index-version 4 --split-index", "git stash -q; git stash pop -q --index"),
])
def test_what_is_staged_is_held(outgate, setup, then):
    host(outgate, HUSKY + "echo mine >.envrc; git add .envrc\n" + setup)
    inside(outgate, PLANT)
    assert host(outgate, "git status --short") == "M  .envrc\nM  file\n"
    host(outgate, f"{then}; {UNHARMED}")


def test_apply_stages_again_only_what_was_shown(outgate):
    host(outgate, HUSKY)
    inside(outgate, PLANT + "echo : >.husky/pre-commit")
    assert host(outgate, "outgate held apply >&2; git status --short") == (
        " M .husky/pre-commit\nA  .vscode/tasks.json\nM  file\n")


def test_an_entry_without_a_file_is_unstaged_too(outgate):
    host(outgate, HUSKY)
    inside(outgate, "git update-index --add --cacheinfo "
                    "100644,$(echo x | git hash-object -w --stdin),.vscode/tasks.json")
    host(outgate, f"git checkout -- .; {UNHARMED}")


def test_a_lock_that_was_left_does_not_keep_it_staged(outgate):
    host(outgate, HUSKY)
    assert "set aside" in inside(outgate, PLANT + "touch .git/index.lock").stderr
    host(outgate, f"rm .git/index.lock; git reset -q; git checkout -- .; {UNHARMED}")


@pytest.mark.each_user
def test_a_commit_is_named_and_git_does_not_write_its_held_files(outgate):
    host(outgate, HUSKY)
    result = inside(outgate, f"{PLANT}{COMMIT} -n; git rev-parse --short HEAD")
    assert f"{result.stdout.strip()} (.husky/pre-commit, .vscode/tasks.json)" in result.stderr
    inside(outgate, "git update-index --no-skip-worktree .husky/pre-commit")
    host(outgate, "echo x >file; git stash -q; git reset -q --hard; git checkout -- .\n"
                  f"{UNHARMED}; outgate held drop; git checkout -- .; {UNHARMED}")
    assert host(outgate, "git status --short; git ls-files -t | grep -v ^H || :") == ""


@pytest.mark.each_user
def test_the_next_task_does_not_undo_a_merge(outgate):
    host(outgate, HUSKY + "git switch -qc b; echo new >.envrc; mkdir .vscode; echo x >.vscode/a\n"
                          f"git add .; {COMMIT}; git switch -q main")
    inside(outgate, "git merge -q b")
    inside(outgate, "echo more >>file; git commit -qam next; git add -A; " + COMMIT)
    assert host(outgate, "git diff --name-only b HEAD; cat .envrc") == "file\nold\n"
    assert host(outgate, "outgate held apply >&2; git status --short; echo mine >>.envrc\n"
                         "git status --short") == " M .envrc\n"
