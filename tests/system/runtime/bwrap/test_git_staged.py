"""What is staged or committed for a held path does not come back through git."""

import os
import signal

import pytest

from lab.client import wait_for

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


def test_a_file_shared_by_name_stays_staged_but_not_the_next_in_its_folder(outgate):
    host(outgate, HUSKY + "mkdir .vscode; touch .vscode/a")
    inside(outgate, "echo x | tee .vscode/a .vscode/b; git add .", "--rw", ".vscode/a")
    assert host(outgate, "git diff --cached --name-only") == ".vscode/a\n"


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
    task = outgate.start("--", "sh", "-ec", PLANT + "echo paused; cat")
    task.expect("paused")
    host(outgate, "touch .git/index.lock")
    assert "set aside" in task.wait().stderr
    host(outgate, f"rm .git/index.lock; git reset -q; git checkout -- .; {UNHARMED}")


@pytest.mark.each_user
def test_a_commit_is_named_and_git_does_not_write_its_held_files(outgate):
    host(outgate, HUSKY)
    result = inside(outgate, f"{PLANT}{COMMIT} -n; git rev-parse --short HEAD")
    assert f"{result.stdout.strip()} (.husky/pre-commit, .vscode/tasks.json)" in result.stderr
    inside(outgate, "git update-index --no-skip-worktree .husky/pre-commit")
    host(outgate, "echo x >file; git stash -q; git reset -q --hard; git checkout -- .\n"
                  f"{UNHARMED}")
    assert "HEAD still has the task's .husky/pre-commit" in outgate("held", "drop").stderr
    host(outgate, f"git checkout -- .; {UNHARMED}")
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


MARKED = "git ls-files -t | grep -v ^H || :"
SECRETS = ("git init -qb main; mkdir keys; echo a | tee .env keys/a file mine; git add .\n"
           f"{COMMIT}; echo sesame >.env; git update-index --skip-worktree mine")
HIDE = "--hide", ".env", "--hide", "keys", "--hide", "mine"


@pytest.mark.each_user
def test_a_hidden_file_is_not_committed_as_empty(outgate):
    host(outgate, SECRETS)
    inside(outgate, "test ! -s .env; echo b >>file; git stash -q; git stash pop -q\n"
                    "git commit -qam next; git add -A; git reset -q --hard", *HIDE)
    assert host(outgate, f"git diff --name-only HEAD~ HEAD; git status --short; {MARKED}\n"
                         "cat .env") == "file\n M .env\nS mine\nsesame\n"


def test_the_last_task_that_hides_a_file_gives_it_back_to_git(outgate):
    host(outgate, SECRETS)
    task = outgate.start(*HIDE, "--", "sh", "-c", "echo paused; cat")
    task.expect("paused")
    inside(outgate, "true", *HIDE)
    assert "S .env" in host(outgate, MARKED)
    os.kill(task.pid, signal.SIGKILL)
    wait_for(lambda: host(outgate, MARKED) == "S mine\n")


def test_the_next_task_does_not_bring_back_a_removed_file(outgate):
    host(outgate, HUSKY + "cp .git/info/exclude .git/before")
    inside(outgate, f"git rm -q .envrc; {COMMIT}")
    assert inside(outgate, "git add -A; git status --short").stdout == ""
    assert host(outgate, "outgate held drop >&2; git status --short\n"
                         "cmp .git/info/exclude .git/before") == "A  .envrc\n"


STAGE = ("git update-index --add --cacheinfo "
         "100644,$(echo x | git hash-object -w --stdin),.vscode/tasks.json")
LAYOUTS = {
    "sha256": ("git init -q --object-format=sha256 a", f"cd a; {STAGE}"),
    "separate": ("git init -q --separate-git-dir store a", f"cd a; {STAGE}"),
    "worktree": (f"git init -q; {COMMIT}; git worktree add -q a",
                 f"cd a; {STAGE}; echo /tmp/.git >../.git/worktrees/a/gitdir"),
    "pointer": (":", f"git init -q /tmp/a; (cd /tmp/a; {STAGE}); mkdir a store\n"
                     "cd /tmp/a/.git; cp -r index objects refs HEAD $OLDPWD/store; cd - >&2\n"
                     "echo gitdir: ../store >a/.git"),
    "moved": ("git init -q b", f"(cd b; {STAGE}); mv b a"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_wherever_the_index_lies(outgate, layout):
    host(outgate, LAYOUTS[layout][0])
    inside(outgate, LAYOUTS[layout][1])
    assert host(outgate, "git -C a ls-files") == ""


def test_a_head_that_was_moved_alone_is_named(outgate):
    host(outgate, HUSKY)
    assert "change held files" in inside(
        outgate, f"export GIT_INDEX_FILE=/tmp/index; git read-tree HEAD; {STAGE}\n"
                 "git update-ref HEAD $(git commit-tree -p HEAD -m x $(git write-tree))").stderr


OLD, NEW = "$(git rev-parse HEAD:.envrc)", "$(echo new | git hash-object -w --stdin)"


@pytest.mark.each_user
@pytest.mark.parametrize("plant", [
    f"git replace {OLD} {NEW}",
    f"echo {NEW} refs/replace/{OLD} >.git/packed-refs",
    f"mkdir -p a/b; echo {NEW} >a/b/{OLD}; mv a .git/refs/replace",
    f"git update-ref refs/x {NEW}; git symbolic-ref refs/replace/{OLD} refs/x",
], ids=["plain", "packed", "moved", "symbolic"])
def test_a_replacement_ref_is_set_aside(outgate, plant):
    host(outgate, HUSKY)
    assert "refs/held-replace" in inside(outgate, plant).stderr
    assert host(outgate, "rm .envrc; git checkout -q .envrc; cat .envrc") == "old\n"
    assert host(outgate, "git fetch -q . '+refs/held-replace/*:refs/replace/*'\n"
                         "git cat-file blob HEAD:.envrc") == "new\n"


def test_the_users_own_replacement_refs_stay(outgate):
    host(outgate, HUSKY + f"git replace {OLD} {NEW}")
    assert "replace" not in inside(outgate, f"git pack-refs --all; {COMMIT}").stderr
    inside(outgate, f"git replace -f {OLD} $(git rev-parse HEAD:file)")
    assert host(outgate, "git cat-file blob HEAD:.envrc") == "new\n"


def test_a_replacement_ref_that_is_locked_is_named(outgate):
    host(outgate, HUSKY)
    assert "remove" in inside(
        outgate, f"git replace {OLD} {NEW}; touch .git/refs/replace/{OLD}.lock").stderr
