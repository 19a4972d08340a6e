"""`run --profile`: where profiles come from, what they mean, and their state."""

import json
import os
import shutil
from pathlib import Path

import pytest
from lab import net

KEY = "made-up-key-5f0c9b27d1e84a63"


def write_profile(outgate, name, text):
    return outgate.write(outgate.home / f".config/outgate/profiles/{name}.profile", text)


@pytest.fixture
def machine(lab):
    """Writes the machine's profiles."""
    folder = Path("/etc/outgate/profiles")
    lab.undo.callback(shutil.rmtree, folder if folder.parent.exists() else folder.parent)
    folder.mkdir(parents=True)
    return lambda name, text: (folder / f"{name}.profile").write_text(text)


def refused(task):
    assert task.returncode == 125
    return task.stderr


def test_a_profile_gives_options_and_rules(lab, outgate):
    outgate.write(outgate.home / "my tools/note", "shared\n")
    path = write_profile(outgate, "mine",
                         "\ufeff# mine\r\n--env=A=one two\r\n\r\nallow .ok.test\r\n"
                         'deny bad.ok.test  # why\r\n--ro "~/my tools"\r\n\tlabel team=a')
    task = outgate.sh('echo $A; cat ~/my*/note; curl -s https://ok.test/ https://no.test/ '
                      'https://bad.ok.test/; true', "--profile", "mine", "--allow", "no.test")
    assert task.ok() == "one two\nshared\nhello from ok.test\nhello from no.test\n"
    assert task.log.one("connect", host="bad.ok.test")["rule"] == f"{path}:5"
    assert task.log.one("start")["labels"] == {"team": "a"}


def test_the_command_line_overrides_a_profile(outgate):
    write_profile(outgate, "mine", "env A=1\nenv B=1\nenv B=2\nlabel k=1\ntask one\nro .\n")
    assert outgate.sh("touch made", "--profile", "mine").returncode == 1
    task = outgate.sh("touch made && echo $A $B", "--profile", "mine", "--env", "A=3", "--label",
                      "k=2", "--task", "two", "--rw", outgate.work)
    assert task.ok() == "3 2\n"
    assert (task.log.one("start")["task"], task.log.one("start")["labels"]) == ("two", {"k": "2"})


def test_the_users_profile_stands_before_the_machines_and_may_extend_it(outgate, machine):
    machine("codex", "profile codex\nenv A=machine\nenv B=machine\n")
    write_profile(outgate, "codex", "profile codex\nenv B=user\n")
    task = outgate.sh("echo $A $B $CODEX_HOME", "--profile", "codex", env={"OPENAI_API_KEY": KEY})
    assert task.ok() == "machine user /run/outgate/state/CODEX_HOME\n"


@pytest.mark.parametrize("name", ["claude", "./local", "../work/local", "local", ""])
def test_an_unknown_name_lists_the_profiles(outgate, machine, name):
    machine("site", "")
    write_profile(outgate, "mine", "")
    outgate.write("local.profile", "")
    assert "one of claude-code, codex, mine, site," in refused(outgate.sh("", "--profile", name))


@pytest.mark.parametrize("text, message", [
    ("\nalow ok.test", "bad.profile:2: `run` has no option --alow"),
    ("ro", "bad.profile:1: --ro needs a value"),
    ("audit false", "bad.profile:1: --audit takes no value"),
    ("allow ok.test:99999", "bad.profile:1: "),
    ("profile other", "names one that names it in turn"),
    ("state ../A", "the name of a variable"),
    ("state A\nseed A/../b c", "seed VARIABLE/FILE"),
    ("ro .".encode("utf-16"), "UTF-16"),
    ("#" * 70000, "bad.profile"),
], ids=range(9))
def test_a_bad_profile_is_refused_with_its_cause(outgate, text, message):
    write_profile(outgate, "bad", text)
    write_profile(outgate, "other", "profile bad")
    assert message in refused(outgate.sh("", "--profile", "bad"))


def test_a_profile_that_anyone_may_write_is_refused(outgate):
    write_profile(outgate, "mine", "").chmod(0o666)
    assert "anyone may write" in refused(outgate.sh("", "--profile", "mine"))


def test_no_profile_comes_from_a_folder_that_the_workload_writes(outgate):
    planted = outgate.write("config/outgate/profiles/codex.profile", "allow no.test\n")
    task = outgate.sh("", "--profile", "codex", env={"XDG_CONFIG_HOME": outgate.work / "config"})
    assert f"depends on {planted}" in refused(task)
    named = write_profile(outgate, "named", f"policy {planted}\n")
    named.with_name("linked.profile").symlink_to(planted)
    for name in "named", "linked":
        assert f"depends on {planted}" in refused(outgate.sh("", "--profile", name))
    outgate.sh("", "--profile", "linked", "--ro", planted.parent).ok()


def test_a_relative_policy_lies_beside_the_profile(outgate):
    outgate.write("rules", "allow no.test\n")
    outgate.write(write_profile(outgate, "mine", "policy rules\n").with_name("rules"), "ok.test\n")
    task = outgate.sh("curl -s https://no.test/ https://ok.test/", "--profile", "mine")
    assert task.ok() == "hello from ok.test\n"


@pytest.mark.each_user
def test_a_workload_cannot_plant_or_change_a_profile(outgate):
    script = """cd; mv .config moved; mv .config/outgate .config/moved
        mkdir -p .config/outgate/profiles; echo audit >.config/outgate/profiles/codex.profile
        echo audit >dotfiles/mine; touch ran"""
    # Not the folder of today's XDG_CONFIG_HOME alone: a later shell may lack the variable.
    outgate.sh(script, "--rw", outgate.home, env={"XDG_CONFIG_HOME": "/nowhere"}).ok()
    folder = outgate.home / ".config/outgate/profiles"
    assert (outgate.home / "ran").exists() and not list(folder.iterdir())
    kept = outgate.write(outgate.home / "dotfiles/mine", "quiet\n")
    (folder / "mine.profile").symlink_to(kept)
    outgate.sh(script, "--rw", outgate.home).ok()
    assert kept.read_text() == "quiet\n" and os.listdir(folder) == ["mine.profile"]


def test_a_profile_takes_whichever_of_its_keys_is_there(lab, outgate):
    write_profile(outgate, "mine", "allow ok.test\nsecret ONE ok.test\nsecret TWO ok.test\n")
    assert "export ONE or TWO" in refused(outgate.sh("", "--profile", "mine"))
    key = outgate.write(outgate.home / "key", KEY, 0o600)
    for options, env in ((), {"TWO": KEY}), (("--secret", f"TWO=@{key}"), {}):
        lab.forget()
        task = outgate.sh('env; curl -s -H "x-key: $TWO" https://ok.test/', "--profile", "mine",
                          *options, env=env)
        assert "TWO=" in task.ok() and KEY not in task.stdout
        assert [seen["headers"]["x-key"] for seen in lab.seen("http")] == [KEY]


@pytest.mark.parametrize("profile, variable, host, header", [
    ("claude-code", "ANTHROPIC_API_KEY", "api.anthropic.com", "x-api-key"),
    ("claude-code", "CLAUDE_CODE_OAUTH_TOKEN", "api.anthropic.com", "authorization"),
    ("codex", "OPENAI_API_KEY", "api.openai.com", "authorization"),
])
def test_a_built_in_profile_sends_its_key_there(lab, outgate, profile, variable, host, header):
    lab.dns(host, net.OK4)
    task = outgate.sh(f'curl -s -H "{header}: ${variable}" https://ok.test/ https://{host}/; env',
                      "--profile", profile, env={variable: KEY})
    assert KEY not in task.ok()
    assert [(seen["host"], seen["headers"][header]) for seen in lab.seen("http")] == [(host, KEY)]


@pytest.mark.each_user
def test_state_lasts_for_one_project_and_one_profile(outgate):
    def visit(profile="claude-code", folder=outgate.work):
        return outgate.sh("cd ${CLAUDE_CONFIG_DIR:-$CODEX_HOME} && echo x >>runs && wc -l <runs",
                          "--profile", profile, cwd=folder,
                          env={"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY}).ok().strip()

    other = outgate.mkdir("other")
    assert [visit(), visit(), visit("codex"), visit(folder=other)] == ["1", "2", "1", "1"]
    other.rmdir()
    assert visit(folder=outgate.mkdir("other")) == "1"
    assert not list(outgate.home.glob(".c[lo][ad]*"))


def test_a_placeholder_lasts_as_long_as_the_state_that_may_remember_it(outgate):
    def placeholders(*options, folder=outgate.work):
        return outgate.sh("echo $A $B", "--secret", "A", "--secret", "B", *options, cwd=folder,
                          env={"A": KEY, "B": KEY}).ok().split()

    first = placeholders("--state", "S")
    assert placeholders("--state", "S") == first and {len(each) for each in first} == {len(KEY)}
    elsewhere = placeholders("--state", "S", folder=outgate.mkdir("other"))
    assert len({*first, *elsewhere, *placeholders(), *placeholders()}) == 8


def test_no_task_sees_the_state_of_another_project(outgate):
    outgate.sh("echo private >$A/note", "--state", "A").ok()
    (note,) = outgate.home.rglob("note")
    task = outgate.sh(f"cat {note}; echo planted >{note}; true", "--rw", outgate.home,
                      cwd=outgate.mkdir("other"))
    assert task.ok() == "" and note.read_text() == "private\n"


def test_a_seed_is_written_once_and_follows_no_link(outgate):
    write_profile(outgate, "mine", 'state A\nseed A/a {"b":\nseed A/c d\nseed A/a 1}\n')
    target = outgate.home / "target"
    task = outgate.sh(f"cd $A; cat a; echo mine >c; ln -sf {target} a", "--profile", "mine")
    assert json.loads(task.ok()) == {"b": 1}
    assert outgate.sh("cat $A/c", "--profile", "mine").ok() == "mine\n"
    assert not target.exists()
