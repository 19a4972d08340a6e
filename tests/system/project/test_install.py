"""`make install` into a staging folder, and what it puts there. tests/ship/ has the slow tests."""

import json
import os
import re
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest

from lab import net

TOP = Path(__file__).resolve().parents[3]
PREFIX = "/opt/gate"


def output(*command, **keywords):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **keywords)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def make(target, stage):
    output("make", "-C", TOP, target, f"BUILD={os.environ.get('LAB_BUILD', 'build')}",
           f"DESTDIR={stage}", f"PREFIX={PREFIX}", umask=0o077)


@pytest.fixture(scope="module")
def prefix():
    with tempfile.TemporaryDirectory(prefix="a stage ") as stage:
        make("install", stage)
        yield Path(stage + PREFIX)


@pytest.fixture(scope="module")
def commands():
    """Each command's options, as its --help has them."""
    names = re.findall(r"^  ([a-z]+(?: [a-z]+)?) ", output(net.OUTGATE, "--help"), re.M)
    assert {"run", "doctor", "log show"} <= set(names)
    return {name: set(re.findall(r"^  (--[a-z-]+)", output(net.OUTGATE, *name.split(), "--help"),
                                 re.M)) for name in names}


def test_everyone_can_use_it_whatever_the_umask(prefix):
    for path in prefix.rglob("*"):
        assert path.stat().st_mode & 0o777 in (0o644, 0o755), path
    assert output(prefix / "bin/outgate", "--version") == output(net.OUTGATE, "--version")


def test_uninstall_removes_all_of_it_and_no_more(tmp_path):
    make("install", tmp_path)
    other = tmp_path / PREFIX[1:] / "share/doc/outgate/notes"
    other.write_text("mine")
    make("uninstall", tmp_path)
    assert {path for path in tmp_path.rglob("*") if "outgate" in str(path.relative_to(tmp_path))
            or not path.is_dir()} == {other, other.parent}


def test_the_installed_pages_find_each_other(prefix):
    pages = list((prefix / "share/doc/outgate").rglob("*.md"))
    linked = {(page.parent / link).resolve() for page in pages
              for link in re.findall(r"\]\(([\w./-]+\.(?:md|png|svg))[#)]", page.read_text())}
    assert len(linked) > 20
    assert [path.name for path in linked if not path.exists()] == []


def test_help_takes_a_command_or_a_group(outgate):
    for words in ([], ["log"], ["log", "show"], ["run"]):
        assert outgate("help", *words).ok() == outgate(*words, "--help").ok()
    for words in (["help", "nothing"], ["help", "log", "nothing"], ["log"]):
        refused = outgate(*words)
        assert (refused.returncode, refused.stdout) == (2, "")


def test_the_pieces_name_the_installed_program(prefix):
    hook = json.loads((prefix / "share/outgate/hooks.d/outgate.json").read_text())
    assert hook["hook"]["path"] == f"{PREFIX}/bin/outgate"
    network = json.loads((prefix / "share/outgate/net.d/00-outgate.conflist").read_text())
    versions = output(prefix / "lib/cni" / network["plugins"][0]["type"], input=json.dumps(network),
                      env={**os.environ, "CNI_COMMAND": "VERSION"})
    assert network["cniVersion"] in json.loads(versions)["supportedVersions"]


def test_the_apparmor_profile_parses(prefix):
    profile = (prefix / "share/outgate/apparmor/outgate").read_text()
    assert f"profile outgate {PREFIX}/bin/outgate " in profile and "\n  userns,\n" in profile
    if not Path("/etc/apparmor.d/abi/4.0").exists():
        profile = profile.replace("abi/4.0", "abi/3.0").replace("  userns,\n", "")
    assert subprocess.check_output(["apparmor_parser", "--skip-kernel-load", "--skip-cache",
                                    "--stdout"], input=profile.encode()).count(b"outgate")


def manual(prefix, page):
    return output("man", "--warnings", "-M", prefix / "share/man", page,
                  env={**os.environ, "MANWIDTH": "80", "LC_ALL": "C.UTF-8"})


def test_the_man_page_has_every_command_and_option(prefix, commands):
    page = manual(prefix, "outgate").split("\nCOMMANDS\n")[1]
    sections = re.split(r"^   outgate ", page, flags=re.M)[1:]
    assert len(sections) == len(commands)
    for section, (name, options) in zip(sections, commands.items()):
        assert section.startswith(name)
        assert options <= set(re.findall(r"--[a-z-]+", section))


@pytest.mark.parametrize("name", ["policy", "log"])
def test_a_reference_loses_no_code_as_a_man_page(prefix, name):
    page = re.sub(r"\s", "", manual(prefix, f"outgate-{name}"))
    source = re.sub(r"^\|.*\n\|---.*$|^#.*$", "", (TOP / f"docs/{name}.md").read_text(), flags=re.M)
    spans = re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", source, flags=re.S))
    assert len(spans) > 100
    assert [span for span in spans if re.sub(r"\s", "", span.replace("\\|", "|")) not in page] == []
    assert "`" not in page and not re.search(r"\]\((#|\w+\.md)", page)


def test_whatis_finds_each_page(prefix):
    for page in (prefix / "share/man").glob("*/*"):
        assert f': "{page.stem} - ' in output("lexgrog", page)


def test_a_wide_table_keeps_its_first_title(prefix):
    assert re.search(r"\n +event:\n\n +start\n +When: ", manual(prefix, "outgate-log"))


# Each types a line at a real shell's prompt, and has it list what could follow.
SHELLS = {
    "bash": ("bash --norc -i", r"""
. /usr/share/bash-completion/bash_completion; . "$SHARE/bash-completion/completions/outgate"
bind 'set completion-query-items 0'; bind 'set page-completions off'
stty discard undef; bind '"\C-o": possible-completions'; bind '"\C-g": unix-line-discard'"""),
    "zsh": ("zsh -f -i", r"""
fpath=("$SHARE/zsh/site-functions" $fpath); autoload compinit; compinit -u -D; LISTMAX=999
zstyle ':completion:*' verbose no; bindkey -e; stty discard undef
bindkey '^O' list-choices; bindkey '^G' kill-whole-line"""),
}


def offered(prefix, shell, lines, folder):
    program, setup = SHELLS[shell]
    terminal, far = os.openpty()
    termios.tcsetwinsize(far, (200, 200))

    def type_until(keys, awaited):
        screen = b""
        os.write(terminal, keys.encode())
        while awaited not in screen:
            screen += os.read(terminal, 65536)
        return set(re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|=", " ", screen.decode()).split())

    with subprocess.Popen(["setsid", "--ctty", *program.split()], stdin=far, stdout=far, stderr=far,
                          cwd=folder, env={**os.environ, "SHARE": prefix / "share", "TERM": "xterm",
                                           "XDG_RUNTIME_DIR": folder}) as process:
        os.close(far)
        try:
            type_until("; ".join(setup.strip().splitlines()) + "; PS1=READY$((1))\n", b"READY1")
            return [type_until(f"{line}\x0f\x07PS1=READY$(({number}))\n", b"READY%d" % number)
                    for number, line in enumerate(lines, 100)]
        finally:
            process.kill()
            os.close(terminal)


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(prefix, commands, shell, tmp_path):
    (tmp_path / "team.policy").touch()
    cases = {
        "outgate ": {name.split()[0] for name in commands},
        "outgate log ": {name.split()[1] for name in commands if name.startswith("log ")},
        **{f"outgate {name} --": options for name, options in commands.items()},
        "outgate run --use pyth": {"python"},
        "outgate run --use python:r\t": {"python:read"},
        "outgate run --allow a.test:22 --policy t": {"team.policy"},
        "outgate run --policy=t": {"team.policy"},
        "outgate policy check --strict t": {"team.policy"},
        "outgate run --env A=b -- whoam": {"whoami"},
    }
    screens = offered(prefix, shell, cases, tmp_path)
    for (line, expected), words in zip(cases.items(), screens):
        assert expected <= words, line
    assert "--policy" not in screens[list(cases).index("outgate doctor --")]
