"""A held file cannot be changed by another of its names, wherever in the share that lies."""

import pytest

from lab.client import wait_for

FILES = "mkdir -p scripts a/notes a/b/mise/conf.d; echo host >scripts/env\n"
SYMBOLIC = FILES + "ln -s ../../scripts/env a/notes/.envrc\n"
HARD = FILES + "ln scripts/env a/notes/.envrc\n"
PLANT = "echo PLANTED >scripts/env"
# Makes a census take long enough to be used again.
CROWD = "mkdir many; (cd many; seq 20000 | xargs touch)\n"


def host(outgate, script):
    return outgate.spawn("sh", "-ec", script).wait().ok()


def inside(outgate, script):
    task = outgate.sh("set -e\n" + script)
    task.ok()
    return task


@pytest.mark.each_user
@pytest.mark.parametrize("setup", [
    SYMBOLIC,
    SYMBOLIC + "chmod 0 a/notes",
    SYMBOLIC + "chmod 0 a",
    FILES + "ln -s ../b a/notes/.vscode; ln -s ../../scripts/env a/b/tasks.json",
    FILES + "ln -s ../../../../scripts/env a/b/mise/conf.d/x",
    FILES + "ln scripts/env a/env; ln -s ../env a/notes/.envrc",
    HARD,
    HARD + "chmod 0 a/notes",
    FILES + "git init -q a/b; ln scripts/env a/b/.git/hooks/pre-commit",
], ids=["symbolic", "closed", "hidden", "chain", "below", "both", "hard", "hard-closed", "hook"])
def test_another_name_is_held_too(outgate, setup):
    host(outgate, setup)
    task = inside(outgate, f"{PLANT}; cat scripts/env; echo live >scripts/other")
    assert task.stdout == "PLANTED\n" and "held scripts/env\n" in task.stderr
    assert host(outgate, "chmod 755 a a/notes; cat scripts/*") == "host\nlive\n"


@pytest.mark.parametrize("setup, trick", [
    (SYMBOLIC, "mkdir -p x/y x/scripts; echo PLANTED >x/scripts/env; mv a/notes x/y"),
    (SYMBOLIC, "mv scripts old; mkdir scripts; " + PLANT),
    (HARD, "echo own >a/notes/.envrc; " + PLANT),
    (HARD, "exec 3<scripts/env; rm scripts/env; echo PLANTED >/proc/self/fd/3 || :"),
    (HARD, "to=$(printf 'x/%.0s' $(seq 260)); mkdir -p $to; mv a $to\n" + PLANT + "; mv $to/a ."),
    (HARD + CROWD, "touch p; ln p q; echo >q; mv a c; " + PLANT),
], ids=["link-moved", "target-moved", "copied", "removed", "buried", "moved"])
def test_it_cannot_be_kept_from_notice(outgate, setup, trick):
    host(outgate, setup)
    inside(outgate, trick)
    assert host(outgate, "find . -name .envrc -exec cat {} +") == "host\n"


@pytest.mark.each_user
@pytest.mark.parametrize("link", ["../.envrc", "~/.bashrc", "~/.claude/settings.json",
                                  "~/.codex/config.toml", "~/.claude/commands/a.md"])
def test_so_is_the_target_of_a_link_above_the_share_or_in_the_home(outgate, link):
    host(outgate, f"mkdir -p app ~/.claude/commands ~/.codex; cd app; {FILES}"
                  f"ln -s $PWD/scripts/env {link}; ln -s $PWD/scripts/other ../other")
    outgate.run("--", "sh", "-ec", f"{PLANT}; echo live >scripts/other",
                cwd=outgate.work / "app").ok()
    assert host(outgate, "cat app/scripts/*") == "host\nlive\n"


def test_other_links_stay_live(outgate):
    host(outgate, FILES + "ln scripts/env a/twin; ln -s ../../scripts/env a/notes/link")
    task = inside(outgate, "echo one >scripts/env; ln a/twin a/third; echo two >>a/third")
    assert host(outgate, "cat a/twin") == "one\ntwo\n" and "held" not in task.stderr


def test_so_does_a_file_that_was_a_held_one_at_the_census(outgate):
    host(outgate, HARD + CROWD + "ln scripts/env a/twin")
    task = outgate.start("--", "sh", "-ec",
                         f"touch p; ln p q; echo >q; echo go; read _; {PLANT}")
    task.expect("go")
    (outgate.work / "a/notes/.envrc").unlink()
    task.send("\n")
    task.wait().ok()
    assert host(outgate, "cat a/twin") == "PLANTED\n"


def test_a_link_that_is_newer_than_the_cache_is_found(outgate):
    host(outgate, FILES + "for name in $(seq 150); do echo many/$name; done | xargs mkdir -p")
    key = b"%x " % (outgate.work / "a/notes").stat().st_ino

    def is_cached():
        inside(outgate, ": >>scripts/env")
        return any(key in path.read_bytes()
                   for path in outgate.home.glob(".local/state/outgate-held/links-*"))
    wait_for(is_cached)
    host(outgate, "ln -s ../../scripts/env a/notes/.envrc")
    assert "held scripts/env" in inside(outgate, PLANT).stderr


@pytest.mark.root
def test_the_same_number_on_another_file_system_is_another_file(lab, outgate):
    for name in "a", "b":
        (outgate.work / name).mkdir()
        lab.admin("mount", "-t", "tmpfs", "none", outgate.work / name)
        lab.undo.callback(lab.admin, "umount", outgate.work / name)
    host(outgate, "touch a/.envrc b/file; ln b/file b/twin")
    assert (outgate.work / "a/.envrc").stat().st_ino == (outgate.work / "b/file").stat().st_ino
    outgate.sh("echo live >b/file", "--rw", "a", "--rw", "b").ok()
    assert host(outgate, "cat b/twin") == "live\n"
