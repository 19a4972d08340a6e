"""Every release's fixtures hold for this one. See docs/compatibility.md."""

import json
import re

import pytest

from compat import compare, release, scenario, scenario_2_0
from lab import log

WITHDRAWN_CNI_VERSIONS = ("0.1.0", "0.2.0")

each_release = pytest.mark.parametrize("folder", release.RELEASES, ids=lambda path: path.name)


def recorded(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


def test_this_release_has_fixtures(outgate):
    version = re.fullmatch(r"outgate (\d+\.\d+)\.\S+\n", outgate("--version").ok())[1]
    assert release.HERE / version in release.RELEASES


@each_release
def test_commands_and_options_keep_their_names(outgate, folder):
    assert list(compare.lost_values(recorded(folder, "names"), release.names(outgate))) == []


@each_release
def test_the_policy_keeps_its_verdicts(outgate, folder):
    release.stage(outgate, folder)
    for expected, *arguments in map(str.split, release.lines(folder / "verdicts.txt")):
        asked = outgate("policy", "explain", "--json", "--policy", "every.policy", *arguments)
        answers = list(map(json.loads, asked.stdout.splitlines()))
        assert {answer.get("reason", answer["verdict"]) for answer in answers} == {expected}, asked
        assert asked.returncode == (expected != "allow")


@each_release
def test_commands_keep_their_statuses_and_output(outgate, folder):
    outputs = recorded(folder, "outputs")
    (spoken,) = outputs["cni VERSION"]
    spoken["supportedVersions"] = [version for version in spoken["supportedVersions"]
                                   if version not in WITHDRAWN_CNI_VERSIONS]
    lost = {case.command: case.lost(outputs.pop(case.command), kept)
            for case, kept in release.run(outgate, folder) if kept is not None}
    assert {command: faults for command, faults in lost.items() if faults} == {}
    assert not outputs


@each_release
def test_the_fixtures_cover_every_command(folder):
    commands = "\n".join([*(case.command for case in release.cases(folder)),
                          (folder / "input/prelude.sh").read_text()])
    for name, options in recorded(folder, "names").items():
        assert f"outgate {name}" + " --json" * ("--json" in options) in commands


@each_release
def test_the_log_is_shown_as_it_was_written(outgate, folder):
    scenario.check(log.read(folder / "log.jsonl"))
    if folder.name != "1.0":
        scenario_2_0.check(log.read(folder / "log.jsonl"))
    release.stage(outgate, folder)
    shown = outgate("log", "show", "--json", "log.jsonl").ok()
    assert shown == (folder / "log.jsonl").read_text()


@pytest.mark.parametrize("checkpoint", [False, pytest.param(True, marks=pytest.mark.stress)])
def test_records_keep_their_fields(lab, outgate, checkpoint):
    release.stage(outgate, release.RELEASES[-1])
    written = compare.shape(log.read(scenario.write(lab, outgate, checkpoint)))
    for folder in release.RELEASES:
        old = [record for record in log.read(folder / "log.jsonl")
               if checkpoint or record["event"] != "checkpoint"]
        assert list(compare.lost_types(compare.shape(old), written)) == []


@pytest.mark.stress
def test_floods_keep_their_fields(outgate):
    written = compare.shape(map(json.loads, scenario_2_0.floods(outgate).splitlines()))
    for path in release.HERE.glob("*/floods.jsonl"):
        old = compare.shape(map(json.loads, path.read_text().splitlines()))
        assert list(compare.lost_types(old, written)) == []


OLD = {"count": 1, "message": "a", "rows": [{"host": "a"}, {"host": "b"}]}


@pytest.mark.parametrize("new, types_hold, values_hold", [
    ({**OLD, "more": 1, "message": "b"}, True, True),
    ({**OLD, "rows": [{"host": "a", "port": 1}, {"host": "c"}, {"host": "b"}]}, True, True),
    ({**OLD, "count": 2}, True, False),
    ({**OLD, "rows": OLD["rows"][::-1]}, True, False),
    ({**OLD, "rows": OLD["rows"][:1]}, True, False),
    ({**OLD, "count": True}, False, False),
    ({**OLD, "message": ["a"]}, False, False),
    ({**OLD, "rows": [{"name": "a"}, {"name": "b"}]}, False, False),
    ({**OLD, "rows": [{"host": "a"}, {"host": None}]}, False, False),
    ({"message": "a", "rows": OLD["rows"]}, False, False)])
def test_only_additions_pass(new, types_hold, values_hold):
    assert any(compare.lost_types(compare.shape([OLD]), compare.shape([new]))) != types_hold
    assert any(compare.lost_values(compare.values(OLD), compare.values(new))) != values_hold
