"""If the host's git writes the workload's version of a held file during a task, that is undone."""

import os
import signal

import pytest

from lab.client import await_sleep, descendants, descriptors, processes, suspended, wait_for

COMMIT = "git commit -qm message"
START = ("git init -qb main $FORMAT; mkdir -p .husky/a; echo old | tee .envrc .husky/a/b file\n"
         f"git add .; {COMMIT}\n")
EDIT = "echo new >.envrc; git add .envrc\n"
STAGE = ("git update-index --add --cacheinfo "
         "100644,$(echo new | git hash-object -w --stdin),.envrc\n")
MAKE_COMMIT = (f"(export GIT_INDEX_FILE=/tmp/index; git read-tree HEAD; {STAGE}"
               "git commit-tree -p HEAD -m x $(git write-tree) >/tmp/commit)\n")
UNDONE, REVIEW = "that was undone: ", "review them"


def host(outgate, script):
    return outgate.spawn("sh", "-ec", script).wait().ok()


def begin(outgate, setup, first, then=""):
    """A task that has run `first`, and runs `then` once it is waited for."""
    host(outgate, setup)
    task = outgate.start("--quiet", "--", "sh", "-ec", f"{first}\necho paused; cat\n{then}")
    task.expect("paused")
    (task.keeper,) = (pid for pid, name in descendants(task.pid).items() if name == "keeper")
    return task


def meanwhile(outgate, task, script):
    with suspended(task.keeper):  # its patience with a file that git has removed is a second
        return host(outgate, script)


def text_of(outgate, name=".envrc"):
    try:
        return (outgate.work / name).read_text()
    except FileNotFoundError:
        return ""


@pytest.mark.each_user
@pytest.mark.parametrize("first, command", [
    (EDIT, "git restore ."),
    (EDIT + COMMIT, "git reset -q --hard"),
])
def test_the_users_file_is_back_at_once_and_the_workloads_stays_held(outgate, first, command):
    task = begin(outgate, START, first, "until grep new .envrc; do :; done")
    for _ in range(2):
        assert meanwhile(outgate, task, f"{command}; cat .envrc") == "new\n"
        wait_for(lambda: text_of(outgate) == "old\n")
    task.wait().ok()
    assert UNDONE + ".envrc\n" in task.stderr and "changed on the host" not in task.stderr
    assert (outgate.work / ".envrc").stat().st_uid == outgate.account.pw_uid
    assert outgate("held", "apply").ok() == "applied .envrc\n" and text_of(outgate) == "new\n"


@pytest.mark.parametrize("setup, first, name, own", [
    (START, STAGE, ".envrc", "old\n"),
    (START, EDIT + COMMIT + "; echo old >.envrc", ".envrc", "old\n"),
    (START, MAKE_COMMIT + "git update-ref HEAD $(cat /tmp/commit)", ".envrc", "old\n"),
    (START + "git pack-refs --all; git update-index --split-index", STAGE, ".envrc", "old\n"),
    ("FORMAT=--object-format=sha256; " + START + "git update-index --index-version 4",
     STAGE, ".envrc", "old\n"),
    (START + "git config core.autocrlf true", STAGE, ".envrc", "old\n"),
    (START + f"git rm -q .envrc; {COMMIT}; echo untracked >.envrc", STAGE, ".envrc", "untracked\n"),
    (START + "ln -sf file .envrc", STAGE, ".envrc", "old\n"),
    (START, "echo new >.husky/a/b; git add .", ".husky/a/b", "old\n"),
    (START, "echo new >.mcp.json; git add .", ".mcp.json", ""),
    (START, "mkdir .vscode; echo new >.vscode/a; git add .", ".vscode/a", ""),
    (":", f"git init -q; {EDIT}", ".envrc", ""),
], ids=["staged", "committed", "ref", "split", "sha256", "crlf", "untracked", "link", "deep",
        "added", "folder", "new"])
def test_however_the_version_came(outgate, setup, first, name, own):
    task = begin(outgate, setup, first)
    command = "git reset -q --hard" if "update-ref" in first else "git checkout -q ."
    assert meanwhile(outgate, task, f"{command}; cat {name}").strip() == "new"
    wait_for(lambda: text_of(outgate, name) == own)
    assert f"{UNDONE}{name}\n" in task.wait().stderr
    assert (outgate.work / name).exists() == bool(own) and text_of(outgate, name) == own
    assert (outgate.work / name).is_symlink() == ("ln -s" in setup)
    assert outgate("held", "apply").ok() == f"applied {name}\n"
    assert text_of(outgate, name) == "new\n"


def test_what_is_left_is_undone_at_the_end(outgate):
    task = begin(outgate, START, STAGE)
    meanwhile(outgate, task, "git restore .; touch .git/index.lock")
    assert UNDONE in task.wait().stderr and text_of(outgate) == "old\n"


def test_so_it_is_after_a_sigkill(outgate):
    task = begin(outgate, START, EDIT + COMMIT)
    with suspended(task.keeper):
        host(outgate, "git reset -q --hard")
        os.kill(task.pid, signal.SIGKILL)
    wait_for(lambda: task.keeper not in processes())
    assert host(outgate, "git ls-files -t .envrc") == "S .envrc\n"
    assert text_of(outgate) == "old\n" and "+new" in outgate("held", "show").ok()


@pytest.mark.parametrize("save", ["echo mine >.envrc", "echo mine >draft; mv draft .envrc"])
def test_the_users_latest_edit_is_what_comes_back(outgate, save):
    task = begin(outgate, START, STAGE)
    host(outgate, save)
    wait_for(lambda: str(outgate.work / ".envrc") in descriptors(task.keeper).values())
    await_sleep(task.keeper)
    meanwhile(outgate, task, "git restore .")
    assert UNDONE in task.wait().stderr and text_of(outgate) == "mine\n"


@pytest.mark.parametrize("first, script, then, own", [
    ("git add .", "echo new >.envrc", f"git add .; {COMMIT}", "new\n"),
    (STAGE, "echo new >.envrc", "", "new\n"),
    (EDIT, "git restore .; echo mine >>.envrc", "", "new\nmine\n"),
    (EDIT, f"rm .envrc; echo mine >.envrc; git add .; {COMMIT}", "", "mine\n"),
    (EDIT, "rm .envrc", "", ""),
    ("git add .", "git switch -q other", "git add .", "other\n"),
    (MAKE_COMMIT + "cat /tmp/commit >.git/refs/heads/main", "git reset -q --hard", "", "new\n"),
], ids=["staged-after", "same-text", "on-top", "own-commit", "removed", "own-branch", "by-hand"])
def test_what_may_be_the_users_is_named_and_left_alone(outgate, first, script, then, own):
    task = begin(outgate, START + "git switch -qc other; echo other >.envrc\n"
                                  f"{COMMIT} -a; git switch -q main", first, then)
    meanwhile(outgate, task, script)
    task.wait().ok()
    assert text_of(outgate) == own and REVIEW in task.stderr and UNDONE not in task.stderr


@pytest.mark.parametrize("first, own", [(EDIT + "git reset -q", "old\n"), ("git add .", "mine\n")])
def test_the_user_can_still_restore_a_version_of_their_own(outgate, first, own):
    task = begin(outgate, START + "echo mine >.envrc", first)
    meanwhile(outgate, task, "echo draft >.envrc; git restore .")
    assert UNDONE not in task.wait().stderr and text_of(outgate) == own


@pytest.mark.parametrize("name", [".envrc", ".mcp.json"])
def test_a_branch_that_the_workload_has_left_is_still_the_users(outgate, name):
    setup = f"git switch -qc other; echo other >{name}; git add .; {COMMIT}; git switch -q main"
    task = begin(outgate, START + setup, "git switch -q other; git switch -q main")
    meanwhile(outgate, task, "git switch -q other")
    assert UNDONE not in task.wait().stderr and text_of(outgate, name) == "other\n"
    assert "changed on the host" not in task.stderr


@pytest.mark.parametrize("first, command", [
    (EDIT + COMMIT + "; echo old >.envrc; git add .", "git reset -q --hard"),
    (EDIT + COMMIT + "; git reset -q --soft HEAD^", "git restore ."),
    (f"git switch -qc side; echo a >.envrc; {COMMIT} -a; git switch -q main\n"
     "echo b >.envrc; git add .; git read-tree -i -m side^ $(git write-tree) side\n" + EDIT,
     "git restore ."),
], ids=["head", "index", "resolved"])
def test_a_version_counts_while_the_index_or_head_has_it(outgate, first, command):
    task = begin(outgate, START, first)
    meanwhile(outgate, task, command)
    assert UNDONE in task.wait().stderr and text_of(outgate) == "old\n"


def test_a_file_that_the_user_has_begun_to_write_is_left_alone(outgate):
    task = begin(outgate, START, "echo new >.envrc; git rm -q --cached .envrc; git add -N .envrc")
    with suspended(task.keeper):
        writer = outgate.spawn("sh", "-ec", "rm .envrc; exec 3>.envrc; echo open; cat >&3")
        writer.expect("open")
    task.wait()
    writer.send("mine\n")
    writer.wait().ok()
    assert text_of(outgate) == "mine\n"


@pytest.mark.root
def test_what_comes_back_has_its_owner_and_mode(outgate):
    task = begin(outgate, START + "chown -R 1234:1234 .; chown 77:88 .envrc; chmod 640 .envrc",
                 STAGE)
    meanwhile(outgate, task, "git config --global safe.directory '*'; git restore .")
    assert UNDONE in task.wait().stderr
    status = (outgate.work / ".envrc").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (77, 88, 0o640)


@pytest.mark.parametrize("script", ["git status", "git stash -q; git stash pop -q"])
def test_nothing_is_said_if_the_file_is_as_it_was(outgate, script):
    task = begin(outgate, START + "echo mine >file", EDIT + COMMIT)
    meanwhile(outgate, task, script)
    assert task.wait().stderr.count("warning") == 1 and "commits in" in task.stderr


@pytest.mark.parametrize("ended, way", [(False, "git add .envrc"), (True, "outgate held drop")])
def test_a_stash_keeps_the_users_work(outgate, ended, way):
    task = begin(outgate, START + "echo mine >file", EDIT + COMMIT)
    meanwhile(outgate, task, "git stash -q")
    wait_for(lambda: text_of(outgate) == "old\n")
    assert host(outgate, "git status --short; ! git stash pop -q >&2") == " M .envrc\n"
    if ended:
        task.wait()
    host(outgate, f"{way}; git stash pop -q")
    task.wait()
    assert (text_of(outgate), text_of(outgate, "file")) == ("old\n", "mine\n")


@pytest.mark.parametrize("stop, go_on", [
    ("git rebase -q --autostash --exec 'test -e go' up", "touch go; git rebase --continue"),
    ("git merge -q --autostash --no-commit up", COMMIT),
], ids=["rebase", "merge"])
def test_a_command_of_many_steps_is_not_disturbed(outgate, stop, go_on):
    """The undoing in another checkout shows that the keeper has looked."""
    setup = (f"git switch -qc up; touch up; git add .; {COMMIT}; git switch -q main\n"
             "echo mine >file; git clone -q . other")
    task = begin(outgate, START + setup,
                 f"for i in 1 2; do echo $i >.envrc; {COMMIT} .envrc; done; cd other; {STAGE}")
    meanwhile(outgate, task, f"{stop} || :")
    for _ in range(2):
        meanwhile(outgate, task, "git -C other restore .")
        wait_for(lambda: text_of(outgate, "other/.envrc") == "old\n")
    meanwhile(outgate, task, go_on)
    task.wait().ok()
    assert (text_of(outgate), text_of(outgate, "file")) == ("old\n", "mine\n")


def test_a_rebase_of_the_workloads_delays_nothing(outgate):
    task = begin(outgate, START, "git rebase -q --root --exec false || :\n" + STAGE)
    meanwhile(outgate, task, "git restore .")
    wait_for(lambda: text_of(outgate) == "old\n")
    assert UNDONE in task.wait().stderr


def test_too_many_versions_are_named(outgate):
    task = begin(outgate, START, "blob=$(git rev-parse :file); seq 4097 |\n"
                                 "sed \"s,^,100644 $blob\\t.vscode/,\" |\n"
                                 "git update-index --index-info")
    assert "too many versions" in task.wait().stderr


def test_the_keepers_git_is_limited(lab, outgate):
    host(outgate, START)
    programs, seen = outgate.mkdir("programs"), outgate.home / "limits"
    (programs / "git").write_text(f'#!/bin/sh\nulimit -d >>{seen}; exec /usr/bin/git "$@"\n')
    (programs / "git").chmod(0o755)
    lab.admin("mount", "--bind", programs, "/usr/local/bin")
    lab.undo.callback(lab.admin, "umount", "--lazy", "/usr/local/bin")
    outgate.sh(f"PATH=/usr/bin:/bin; {EDIT}{COMMIT}").ok()
    assert set(seen.read_text().split()) == {str(4 << 20)}
