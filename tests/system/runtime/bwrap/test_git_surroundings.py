"""Deeper repositories, the host's own changes to settings, subfolders, and what ssh needs."""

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


@pytest.mark.each_user
def test_so_does_one_that_the_start_has_no_time_to_find(outgate):
    host(outgate, "mkdir -p big/a; (cd big; seq 13000 | xargs touch); git init -q big/a/b/deep\n"
                  f"git -C big/a/b/deep {SECRET}")
    result = outgate.sh("grep -r ok.test . && git -C big/a/b/deep config pull.rebase true")
    assert "https://ok.test/a" in result.ok() and "sesame" not in result.stdout
    assert host(outgate, "cd big/a/b/deep; git config pull.rebase; git remote get-url origin"
                ) == "true\nhttps://me:sesame@ok.test/a\n"


@pytest.mark.each_user
def test_it_is_found_unasked_and_from_then_on_before_the_start(outgate):
    host(outgate, "mkdir -p big/a; (cd big; seq 13000 | xargs touch); git init -q big/a/b/deep\n"
                  f"git -C big/a/b/deep {SECRET}")
    config = "big/a/b/deep/.git/config"
    first = outgate.sh(f"while grep -q sesame {config}; do :; done", "--timeout", "60s")
    assert first.returncode == 0 and "big/a/b/deep were found only after" in first.stderr
    second = outgate.run("--", "cat", config)
    assert "sesame" not in second.ok() and "found only after" not in second.stderr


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
    outgate.spawn("ssh-agent", "-D", "-a", agent, cwd="/")
    wait_for(agent.exists)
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
