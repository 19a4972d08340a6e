"""An organisation's and a user's own presets."""

import json
import shutil
from pathlib import Path

import pytest

MACHINE = Path("/etc/outgate/presets")


def save(outgate, name, url, *options):
    return outgate("policy", "import", "--from", "npm", "--save", name, *options, "-",
                   input=f"registry={url}\n")


def allows(outgate, preset, *target):
    result = outgate("policy", "explain", "--use", preset, *target)
    assert result.returncode < 2, result.stderr
    return result.returncode == 0


def users_file(outgate, name):
    return outgate.home / f".config/outgate/presets/{name}.policy"


def test_a_mirror_becomes_a_preset_and_its_log_replays_without_it(outgate):
    save(outgate, "mirror", "https://private.test/", "--private").ok()
    listed = json.loads(outgate("policy", "presets", "--json", "mirror").ok())
    assert listed["statements"] == ["allow private.test:443 private"] and listed["read"]
    assert "\nmirror " in outgate("policy", "presets").ok()
    log = outgate.logs / "mirror.jsonl"
    task = outgate.run("--log", log, "--use", "mirror", "--", "curl", "https://private.test/")
    assert task.ok() == "hello from private.test\n"
    users_file(outgate, "mirror").unlink()
    assert "preset:mirror:4" in log.read_text()
    outgate("policy", "replay", log).ok()


def test_saving_replaces_only_an_import(outgate):
    save(outgate, "mirror", "https://no.test/").ok()
    save(outgate, "mirror", "https://ok.test/").ok()
    assert allows(outgate, "mirror", "ok.test") and not allows(outgate, "mirror", "no.test")
    users_file(outgate, "mirror").write_text("allow ok.test\n")
    assert "not an earlier import" in save(outgate, "mirror", "https://no.test/").stderr
    assert users_file(outgate, "mirror").read_text() == "allow ok.test\n"
    for name in "python", "../x", "a:read", "":
        assert save(outgate, name, "https://no.test/").returncode == 2


def test_the_read_only_form_reaches_the_presets_that_it_uses(outgate):
    save(outgate, "ours", "https://ok.test/").ok()
    users_file(outgate, "ours").write_bytes(b"\xef\xbb\xbfok.test # ours\r\nuse python\r\n")
    for url in "https://ok.test/", "https://pypi.org/":
        assert allows(outgate, "ours", "--method", "POST", url)
        assert allows(outgate, "ours:read", "--method", "GET", url)
        assert not allows(outgate, "ours:read", "--method", "POST", url)
    users_file(outgate, "ours").write_text("ok.test methods=POST\n")
    assert "no read-only form" in outgate("policy", "explain", "--use", "ours:read", "a.b").stderr


def test_a_user_cannot_change_what_another_preset_or_the_ceiling_means(lab, outgate):
    MACHINE.mkdir(parents=True)
    lab.undo.callback(shutil.rmtree, MACHINE.parent)
    save(outgate, "mine", "https://no.test/").ok()
    (MACHINE / "python.policy").write_text("ok.test\n")
    assert allows(outgate, "python", "ok.test") and not allows(outgate, "python", "pypi.org")
    for name in "python", "rust":
        users_file(outgate, name).write_text("no.test\n")
        assert "rename it" in outgate("policy", "explain", "--use", name, "no.test").stderr
    lab.etc("outgate/ceiling.policy", "use python\n")
    assert not allows(outgate, "mine", "no.test")
    lab.etc("outgate/ceiling.policy", "use mine\n")
    assert "take none" in outgate("policy", "explain", "--use", "mine", "no.test").stderr


def test_a_preset_that_anyone_may_write_is_refused(outgate):
    save(outgate, "mine", "https://ok.test/").ok()
    users_file(outgate, "mine").chmod(0o666)
    assert outgate("policy", "explain", "--use", "mine", "ok.test").returncode == 2


def test_a_workload_cannot_write_a_preset(outgate):
    outgate.write("settings/other", "")
    task = outgate.sh("echo >settings/other && mkdir -p settings/outgate/presets && "
                      "echo no.test >settings/outgate/presets/new.policy",
                      env={"XDG_CONFIG_HOME": str(outgate.work / "settings")})
    assert "Read-only file system" in task.stderr
    assert (outgate.work / "settings/other").read_text() == "\n"
    assert not (outgate.work / "settings/outgate/presets/new.policy").exists()


@pytest.mark.root
def test_root_saves_for_the_machine(lab, outgate):
    lab.undo.callback(shutil.rmtree, MACHINE.parent)
    save(outgate, "mirror", "https://ok.test/").ok()
    assert (MACHINE / "mirror.policy").stat().st_mode & 0o777 == 0o644
    assert allows(outgate, "mirror", "ok.test")
