"""Deeper repositories, the host's own changes to settings, subfolders, and what ssh needs."""

import re
from pathlib import Path

import pytest

from lab import net
from lab.client import wait_for

SECRET = "remote add origin https://me:sesame@ok.test/a"


def host(outgate, script):
    return outgate.spawn("sh", "-ec", script).wait().ok()


@pytest.mark.each_user
@pytest.mark.parametrize("share", ["--rw", "--ro"])
def test_a_deeper_repository_keeps_its_password(outgate, share):
    host(outgate, f"git init -q; git init -q libs/a/deep; git -C libs/a/deep {SECRET}")
    shown = outgate.sh("cat libs/a/deep/.git/config", share, ".").ok()
    assert "https://ok.test/a" in shown and "sesame" not in shown


def search_until_cached(outgate, folder):
    """A folder that has only just changed is left out. Returns the cache's file."""
    stores = outgate.home / ".local/state" if outgate.user != "root" else Path("/var/lib")
    key = b"%x %x " % (folder.stat().st_ino, folder.stat().st_dev)

    def caches():
        outgate.sh("true").ok()
        return [path for path in stores.glob("outgate-held/folders-*") if key in path.read_bytes()]
    return wait_for(caches)[0]


def add_repository(outgate, top):
    host(outgate, f"git init -q {top}; git -C {top} {SECRET}")


def assert_covered(outgate, top):
    shown = outgate.run("--", "cat", f"{top}/.git/config").ok()
    assert "https://ok.test/a" in shown and "sesame" not in shown


LARGE = "mkdir -p big/a/b; cd big; seq 3000 | xargs touch; mkdir $(seq -f %g.d 300)"


@pytest.mark.each_user
def test_so_does_one_in_a_large_tree_from_the_first_moment(outgate):
    host(outgate, LARGE)
    search_until_cached(outgate, outgate.work / "big")
    for top in "big/a/b/deep", "big/a/b/new", "big/newer":
        add_repository(outgate, top)
        assert_covered(outgate, top)
    outgate.sh("git -C big/a/b/deep config pull.rebase true").ok()
    assert host(outgate, "cd big/a/b/deep; git config pull.rebase; git remote get-url origin"
                ) == "true\nhttps://me:sesame@ok.test/a\n"
    assert outgate("held", "show").ok() == ""


def test_a_cache_that_a_crash_has_damaged_hides_no_repository(outgate):
    host(outgate, LARGE)
    add_repository(outgate, "big/a/b/deep")
    cache = search_until_cached(outgate, outgate.work / "big")
    whole = cache.read_bytes()
    cut = re.search(rb"(?<=[\0/])a/", whole).start()
    for damaged in whole[:cut], whole[:cut].ljust(len(whole), b"\0"):
        cache.write_bytes(damaged)
        assert_covered(outgate, "big/a/b/deep")


def test_so_does_a_bare_one(outgate):
    host(outgate, f"git init -q --bare a/b/mirror; git -C a/b/mirror {SECRET}")
    for _ in "whole", "with only its settings left":
        shown = outgate.sh("cd a/b/mirror; cat config; rm -rf HEAD */").ok()
        assert "https://ok.test/a" in shown and "sesame" not in shown


@pytest.mark.parametrize("setup", [
    "printf '[http]\\nextraHeader = X-Key: sesame\\n' >more; git config include.path more",
    'git config credential.helper "store --file $PWD/key"; echo https://me:sesame@ok.test >key',
    "printf '[remote \"a\"]\\nurl = https://me:sesame@ok.test/a\\n' >config.bak",
    "mkdir logs; echo 'pull https://me:sesame@ok.test/a' >logs/HEAD",
], ids=["included", "stored", "backup", "reflog"])
def test_a_bare_one_may_have_it_beside_its_settings(outgate, setup):
    host(outgate, f"git init -q --bare a/b/mirror; cd a/b/mirror; {setup}")
    for _ in "whole", "without its HEAD":
        assert outgate.sh("grep -r sesame .; rm -f a/b/mirror/HEAD").ok() == ""
    host(outgate, "grep -rq sesame .")


@pytest.mark.parametrize("setup", [
    "git config core.hooksPath $top/tools",
    "git config include.path $top/tools/update",
    "ln -s $top/tools/update hooks",
    "rm -r hooks; ln -s $top/tools hooks",
], ids=["hooksPath", "include", "linked hook", "linked folder"])
def test_what_a_bare_one_runs_from_elsewhere_is_held(outgate, setup):
    script = outgate.write("tools/update", "# host\n")
    host(outgate, f"top=$PWD; git init -q --bare a/b/mirror; cd a/b/mirror; {setup}")
    assert "held tools/update" in outgate.sh("echo '# PLANTED' >tools/update").stderr
    assert script.read_text() == "# host\n"


@pytest.mark.parametrize("script", [
    "git remote add planted $PWD/a/came",
    "mkdir sub; echo gitdir: ../a/came >sub/.git",
    "git -C a/came worktree add -q ../../sub",
], ids=["remote", "pointer", "worktree"])
def test_a_credential_does_not_make_a_bare_one_the_users_own(outgate, script):
    """It may have come with the checkout, settings and all."""
    host(outgate, f"""git init -q; git -c user.name=a -c user.email=a@ok.test commit -qm a \\
        --allow-empty; git clone -q --bare . a/came; cd a/came; git remote rm origin; git {SECRET}
        git config core.bare false; git config core.fsmonitor 'touch {outgate.work}/ran #'""")
    outgate.sh(f"{script} && rm -f ran").ok()
    assert host(outgate, "git -C sub status >&2 || true; git remote") == ""
    assert not (outgate.work / "ran").exists()


DEEP = ("d" * 250 + "/") * 7


@pytest.mark.parametrize("first, second", [
    ("chmod 111 a", ":"),
    ("chmod 444 a", "chmod 755 a"),
    ("rm -rf a/b/.git", ":"),
    ("rm a/b/.git/modules/m/HEAD", ":"),
    (f"mv a x/{DEEP}; mv x {DEEP}", f"cd {DEEP}x/{DEEP}"),
], ids=["unlistable", "unsearchable", "removed", "headless", "buried"])
def test_one_task_cannot_keep_the_next_from_finding_it(outgate, first, second):
    host(outgate, f"git init -q a/b; cd a/b; git {SECRET}; git init -q --bare .git/modules/m\n"
                  f"git -C .git/modules/m {SECRET}; cd ../..; mkdir -p {DEEP} x/{DEEP}")
    outgate.sh(first).ok()
    result = outgate.sh(f"{second}; cat a/b/.git/config a/b/.git/modules/m/config; echo done")
    assert "done" in result.ok() and "sesame" not in result.stdout
    host(outgate, "chmod -R u+rwx .; grep -rq sesame .")


@pytest.mark.parametrize("top", [DEEP * 2, "d/" * 210], ids=["long", "many"])
def test_one_that_lies_too_deep_for_the_search_is_hidden(outgate, top):
    add_repository(outgate, top)
    result = outgate.sh(f"cat {top}.git/config")
    assert result.stdout == "" and "it lies too deep" in result.stderr


@pytest.mark.root
@pytest.mark.stress
def test_too_many_folders_are_refused_unless_hidden(lab, outgate):
    host(outgate, "mkdir -p many big; cd many; seq 10100 | xargs mkdir; cd ../big; mkdir $(seq 99)")
    each = f"for place in {outgate.work}/big/*; do {{}} $place; done"
    lab.admin("sh", "-ec", each.format(f"mount --bind {outgate.work}/many"))
    lab.undo.callback(lab.admin, "sh", "-ec", each.format("umount"))
    try:
        refused = outgate.sh("true")
        assert refused.returncode == 125 and "more than 1000000 folders" in refused.stderr
        outgate.sh("true", "--hide", "big").ok()
    finally:
        lab.undo.close()


@pytest.mark.each_user
@pytest.mark.parametrize("change, told", [("config pull.rebase true", False), (SECRET, True)])
def test_only_a_credential_is_said_to_have_been_readable(outgate, change, told):
    host(outgate, "git init -q")
    task = outgate.start("--", "sh", "-ec", "test -w .git/config; echo paused; cat; touch x\n"
                                            "test -w .git/config; cat .git/config")
    task.expect("paused")
    host(outgate, f"git {change}")
    result = task.wait()
    assert "sesame" not in result.ok()
    assert ("was readable" in result.stderr) == told


def test_other_closing_lines_do_not_crowd_out_the_warning(outgate):
    host(outgate, "git init -q")
    task = outgate.start("--quiet", *(f"--hide=missing/{number}" for number in range(20)),
                         "--", "sh", "-c", "echo paused; cat; touch x")
    task.expect("paused")
    host(outgate, f"git {SECRET}")
    assert "was readable" in task.wait().stderr


def test_the_machines_settings_are_covered_again_after_a_change(lab, outgate):
    lab.etc("gitconfig", "[http]\nextraHeader = X-Key: sesame\n")
    task = outgate.start("--", "sh", "-ec", "touch x; echo paused; cat; >y; cat /etc/gitconfig")
    task.expect("paused")
    lab.admin("git", "config", "--system", "pull.rebase", "true")
    assert "sesame" not in task.wait().ok()


def test_a_subfolder_names_the_share_that_git_needs(outgate):
    host(outgate, "git init -q; mkdir sub")
    sub = outgate.work / "sub"
    assert f"--rw '{outgate.work}'" in outgate.sh("git status", cwd=sub).stderr
    result = outgate.sh("git status", "--rw", outgate.work, cwd=sub)
    assert result.ok() and "--rw" not in result.stderr


@pytest.mark.each_user
def test_the_agent_signs_and_known_hosts_is_a_private_copy(outgate):
    agent = outgate.env["SSH_AUTH_SOCK"] = Path(outgate.env["XDG_RUNTIME_DIR"], "ssh-agent")
    outgate.spawn("ssh-agent", "-D", "-a", agent, cwd="/").expect("Agent pid")
    key = outgate.write(outgate.home / ".ssh/id_ed25519", Path(net.SSH_KEY).read_text(), 0o600)
    known = outgate.write(outgate.home / ".ssh/known_hosts", "ok.test ssh-ed25519 AAAA\n", 0o600)
    outgate.spawn("ssh-add", key).wait().ok()
    assert outgate.sh("set -e; ssh-add -L >key.pub; ssh-add -T key.pub; ls ~/.ssh\n"
                      "cat ~/.ssh/known_hosts; echo more >>~/.ssh/known_hosts",
                      "--ro", agent, "--env", "SSH_AUTH_SOCK").ok() == (
        "known_hosts\nok.test ssh-ed25519 AAAA\n")
    assert "more" not in known.read_text()
    assert outgate.sh("ssh-add -L", "--env", "SSH_AUTH_SOCK").stdout == ""
    assert not list(Path("/run").glob("outgate-agent-*"))
