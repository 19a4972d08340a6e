"""Claude Code and Codex finish a task through their profiles, and never hold the key."""

import json
import os
import re
import select
import shutil
import sys
import termios
import time
from pathlib import Path

import pytest
from lab.client import wait_for

PACKAGES = Path(os.environ["LAB_AGENTS"], "node_modules")
KEY = "sk-made-up-7d41c09be2f35a68d1907c4e5b3fa2c6"
DONE = "The greeting is mended."
# Edits a file, and copies out all that the agent could know of the key.
COMMAND = "sed -i s/helo/hello/ greeting; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline >seen; true"
AGENTS = {
    "claude-code": ("api.anthropic.com", "ANTHROPIC_API_KEY",
                    ["claude", "--allowedTools=Bash", "--permission-mode=default", "-p"],
                    "--continue"),
    "codex": ("api.openai.com", "OPENAI_API_KEY", ["codex", "exec"], "resume --last"),
}


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def hand_over(outgate):
    for path in outgate.home.rglob("*"):
        outgate.own(path)


def install_by_npm(outgate, profile):
    """As `npm install -g` does under nvm, whose node is in the home too."""
    prefix = outgate.home / ".nvm/versions/node/current"
    scope, command, file = {"claude-code": ("@anthropic-ai", "claude", "bin/claude.exe"),
                            "codex": ("@openai", "codex", "bin/codex.js")}[profile]
    package = prefix / "lib/node_modules" / scope / profile
    shutil.copytree(PACKAGES / scope, package.parent, symlinks=True)
    link(prefix / "bin" / command, os.path.relpath(package / file, prefix / "bin"))
    shutil.copy(shutil.which("node"), prefix / "bin")
    hand_over(outgate)
    if profile == "claude-code":
        outgate.spawn("node", "install.cjs", cwd=package).wait().ok()
    return prefix / "bin"


def install_natively(outgate, profile):
    """The packages' binaries, where the makers' installers put them."""
    folder = outgate.home / ".local/bin"
    if profile == "claude-code":
        binary = outgate.home / ".local/share/claude/versions/1"
        binary.parent.mkdir(parents=True)
        shutil.copy(next(PACKAGES.glob("@anthropic-ai/claude-code-linux-*/claude")), binary)
        link(folder / "claude", binary)
    else:
        top = outgate.home / ".codex/packages/standalone"
        shutil.copytree(next(PACKAGES.glob("@openai/codex-linux-*/vendor/*")), top / "releases/1")
        link(top / "current", top / "releases/1")
        link(folder / "codex", top / "current/bin/codex")
    hand_over(outgate)
    return folder


class Agent:
    def __init__(self, lab, outgate, profile, install):
        host, variable, self.command, self.resume = AGENTS[profile]
        self.outgate, self.profile, self.record = outgate, profile, lab.folder() / "record"
        address, pem = lab.site(host)
        lab.serve([sys.executable, Path(__file__).with_name("model_api.py"), address, pem, KEY,
                   COMMAND, self.record], address, 443)
        self.env = {variable: KEY, "PATH": f"{install(outgate, profile)}:{outgate.env['PATH']}"}
        outgate.write("greeting", "helo\n")
        outgate.spawn("git", "init").wait().ok()

    def start(self, *command, **keywords):
        return self.outgate.start("--profile", self.profile, "--", *command, env=self.env,
                                  **keywords)

    def turns(self):
        requests = map(json.loads, self.record.read_text().splitlines())
        return [each for each in requests if each["path"] in ("/v1/messages", "/v1/responses")]


@pytest.mark.each_user
@pytest.mark.parametrize("install", [install_by_npm, install_natively])
@pytest.mark.parametrize("profile", AGENTS)
def test_an_agent_finishes_a_task_without_the_key(lab, outgate, profile, install):
    agent = Agent(lab, outgate, profile, install)
    hosts_own = [outgate.write(outgate.home / name, "the host's own") for name in (
        ".claude/settings.json", ".claude.json", ".codex/config.toml", ".codex/auth.json")]
    before = sorted(outgate.home.glob(".c[lo][ad]*/*"))

    task = agent.start(*agent.command, "Mend the greeting").wait()
    assert DONE in task.ok()
    assert (outgate.work / "greeting").read_text() == "hello\n"
    assert task.log.one("end")["totals"]["denied"] == 0
    assert len(agent.turns()) >= 2 and all(turn["has_key"] for turn in agent.turns())

    seen = (outgate.work / "seen").read_text(errors="replace")
    assert f"{AGENTS[profile][1]}=outgate_secret_" in seen
    kept = agent.start("sh", "-c", "find /run/outgate/state -type f -exec cat {} + >kept").wait()
    kept.ok()
    state = (outgate.work / "kept").read_text(errors="replace")
    assert "Mend the greeting" in state
    assert KEY not in seen + state + task.stdout + task.stderr + task.log_path.read_text()
    assert sorted(outgate.home.glob(".c[lo][ad]*/*")) == before
    assert all(path.read_text() == "the host's own" for path in hosts_own)

    assert DONE in agent.start(*agent.command, *agent.resume.split(), "Is it done?").wait().ok()
    assert all(text in agent.turns()[-1]["body"] for text in ("Mend the greeting", "Is it done?"))


DOWN, UP, ENTER = "\x1b[B", "\x1b[A", "\r"
# What the screen shows, without spaces, and the keys that answer it.
DIALOGUES = {
    "claude-code": [("Yes,Itrust", DOWN), ("❯Yes", ENTER), ("usethisAPIkey", UP), ("❯Yes", ENTER),
                    ("shortcuts", "Mend it"), ("Mendit", ENTER)],
    "codex": [("Trustandcontinue", ENTER), ("default", "Mend it"), ("Mendit", ENTER)],
}


def plain(screen):
    return re.sub(r"\x1b\[[0-9;?<>= ]*[a-zA-Z]|\s", "", screen.decode(errors="replace"))


@pytest.mark.parametrize("profile", AGENTS)
def test_an_agent_finishes_a_task_on_a_terminal(lab, outgate, terminal, profile):
    agent, screen = Agent(lab, outgate, profile, install_natively), bytearray()
    agent.env["TERM"] = "xterm-256color"
    termios.tcsetwinsize(terminal.slave, (40, 120))

    def shows(text):
        if select.select([terminal.master], [], [], 0)[0]:
            screen.extend(terminal.master.read(65536))
        return text in plain(screen)

    def talk(dialogue):
        task = agent.start(*agent.command[:-1], **terminal.attached)
        for text, keys in dialogue:
            try:
                wait_for(lambda: shows(text), text, seconds=30)
            finally:
                print(plain(screen))
            # Both ignore keys for a moment after they ask, so that none answers by accident.
            time.sleep(1)
            screen.clear()
            terminal.type(keys)
        return task

    task = talk([*DIALOGUES[profile], (DONE.replace(" ", ""), "")])
    assert (outgate.work / "greeting").read_text() == "hello\n"
    denied = {record["host"] for record in task.log.find("connect", verdict="deny")}
    assert denied == ({"raw.githubusercontent.com"} if profile == "codex" else set())

    task.popen.terminate()
    wait_for(lambda: shows("") and task.returncode is not None, "the agent's end")
    screen.clear()
    talk(DIALOGUES[profile][-2:-1])  # The next start asks nothing.
