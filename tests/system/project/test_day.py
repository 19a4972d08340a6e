"""A developer's day, day.sh, gives the same results in a sandbox as outside.

Both run at one path, against the same servers, on an /etc and a home as people have them.
"""

import contextlib
import pwd
import shutil
import sys
from pathlib import Path

import pytest

from lab import net
from lab.client import PATIENCE

HERE = Path(__file__).parent
SHORT = ("clone", "branch", "rebase")
PARTS = {"git": (*SHORT, "stash", "lfs", "submodules", "worktrees", "sparse", "hooks"),
         "packages": ("pip", "npm"), "browser": ("browser",)}
PASSWORD = "made-up-password"
ETC = {
    "gitconfig": '[filter "lfs"]\nclean = git-lfs clean -- %f\nsmudge = git-lfs smudge -- %f\n'
                 "process = git-lfs filter-process\nrequired = true\n",
    "ssh/ssh_config": "Include /etc/ssh/ssh_config.d/*.conf\nHost *\n    SendEnv LANG LC_*\n",
    "ssh/ssh_config.d/50-company.conf": "Host code\n    HostName ok.test\n    User git\n",
    "pip.conf": f"[global]\nindex-url = https://me:{PASSWORD}@packages.test/simple\n",
    "npmrc": f"//packages.test/npm/:_authToken={PASSWORD}\n",
    "environment": 'PATH="/usr/local/bin:/usr/bin:/bin"\n',
}
HOME = {
    "dotfiles/gitconfig": '[user]\n\tname = Developer\n\temail = home@example.com\n'
                          '[alias]\n\tst = status --short\n[pull]\n\trebase = true\n'
                          '[init]\n\tdefaultBranch = main\n[credential]\n\thelper = store\n'
                          '[core]\n\teditor = vim\n[rerere]\n\tenabled = true\n'
                          '[include]\n\tpath = ~/.gitconfig.local\n',
    ".gitconfig.local": "[user]\n\temail = work@example.com\n",
    ".config/git/ignore": "*.swp\n",
    ".git-credentials": f"https://me:{PASSWORD}@no.test\n",
}
# What a folder holds, and what git makes of each repository in it.
SURVEY = """
find . -name .git -prune -o -name __pycache__ -prune -o -printf '%p %y %m %u %l\\n' | sort
for link in $(find . -name .git | sort); do (
    cd "${link%.git}"; pwd
    git status --short --branch; git for-each-ref; git config --local --list | sort
    ls "$(git rev-parse --git-path hooks)"; git fsck --no-dangling
) done
"""


def move_in(lab, outgate):
    """Furnishes /etc and the home, and starts an ssh agent. Returns the options that share it."""
    for name, text in ETC.items():
        lab.etc(name, text)
    lab.etc("passwd", "".join(
        f"{each.pw_name}:x:{each.pw_uid}:{each.pw_gid}::"
        f"{outgate.home if each == outgate.account else each.pw_dir}:/bin/sh\n"
        for each in pwd.getpwall()))
    for name, text in HOME.items():
        outgate.write(outgate.home / name, text)
    (outgate.home / ".gitconfig").symlink_to("dotfiles/gitconfig")
    agent = outgate.env["SSH_AUTH_SOCK"] = Path(outgate.env["XDG_RUNTIME_DIR"], "ssh-agent")
    outgate.spawn("ssh-agent", "-D", "-a", agent, cwd="/").expect("Agent pid")
    key = outgate.write(outgate.home / ".ssh/id_ed25519", Path(net.SSH_KEY).read_text(), 0o600)
    outgate.spawn("ssh-add", key).wait().ok()
    return "--ro", agent, "--env", "SSH_AUTH_SOCK"


def compare(lab, outgate, steps):
    """Lives the day outside and inside. Returns what it printed."""
    repositories = [lab.repository(name) for name in ("app.git", "library.git")]
    ssh = move_in(lab, outgate)
    address, pem = lab.site("packages.test")
    lab.serve([sys.executable, HERE / "registry.py", address, pem], address, 443)
    script = shutil.copy(HERE / "day.sh", lab.folder())
    outgate.env["APP_BY_SSH"] = f"code:{repositories[0]}"

    with restored(lab, repositories[0]):
        outside = outgate.spawn(script, *steps).wait().ok()
    left = outgate.spawn("sh", "-ec", SURVEY).wait().ok()
    shutil.rmtree(outgate.work)
    outgate.mkdir("work")

    task = outgate.run("--allow", "ok.test", "--allow", "ok.test:22", "--allow", "packages.test",
                       *ssh, "--env", "NODE_EXTRA_CA_CERTS",
                       "--ro", script, "--env", "APP_BY_SSH", "--", script, *steps)
    assert task.ok().splitlines() == outside.splitlines()
    if steps in (SHORT, PARTS["browser"]):
        assert "held" not in task.stderr
    else:
        outgate("held", "apply").ok()
    assert outgate.spawn("sh", "-ec", SURVEY).wait().ok().splitlines() == left.splitlines()
    return outside


@contextlib.contextmanager
def restored(lab, repository):
    """Takes back what is pushed meanwhile."""
    saved = lab.folder() / "saved"
    lab.admin("cp", "-a", repository, saved)
    yield
    shutil.rmtree(repository)
    lab.admin("cp", "-a", saved, repository)


@pytest.mark.each_user
def test_a_short_day(lab, outgate):
    assert "Developer <work@example.com>\n" in compare(lab, outgate, SHORT)


@pytest.mark.stress
@pytest.mark.timeout(15 * PATIENCE)
@pytest.mark.each_user
@pytest.mark.parametrize("part", PARTS)
def test_a_whole_day(lab, outgate, part):
    printed = compare(lab, outgate, PARTS[part])
    expected = {"git": ("hook in .git", "hook in .husky", "* data.bin", "library.git"),
                "packages": ("hello from a wheel", "hello from npm"),
                "browser": ("42\n42\n",)}[part]
    assert [text for text in expected if text not in printed] == []
