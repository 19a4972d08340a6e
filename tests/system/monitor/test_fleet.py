"""--label and --all, and `refresh`."""

import json
import os

import pytest

from lab import net
from running import create, listed


def refresh(outgate, *options, status=0):
    done = outgate("refresh", "--json", *options)
    assert done.returncode == status, done
    return {line["task"]: line.get("error", line["result"])
            for line in map(json.loads, done.stdout.splitlines())}


def outside(outgate, name, text):
    """A file that no workload can reach."""
    path = outgate.home / name
    path.write_text(text)
    return path


def reaches(sandbox, host):
    return sandbox.get("absolute", host, 80, "/").status == 200


def test_tasks_are_chosen_by_their_labels(outgate):
    for name, team in ("a", "red"), ("b", "red"), ("c", "blue"):
        create(outgate, "--task", name, "--label", f"team={team}")
    outgate("reload", "b", "--label", "job=1").ok()
    chosen = outgate("list", "--json", "--label", "team=red", "--label", "job").ok()
    assert json.loads(chosen)["task"] == "b"
    assert refresh(outgate, "--label", "job=1") == {"b": "unchanged"}
    for words in ["stop"], ["refresh"], ["stop", "a", "--all"]:
        assert outgate(*words).returncode == 2
    assert outgate("refresh", "none").returncode == 1
    assert outgate("stop", "--label", "team=red").ok() == "a: stopped\nb: stopped\n"
    assert listed(outgate) == ["c"]
    assert json.loads(outgate("stop", "--all", "--json").ok())["cause"] == "stopped"
    assert listed(outgate) == []


@pytest.mark.each_user
def test_one_command_closes_a_host_for_every_task(outgate):
    ceiling = outside(outgate, "ceiling", "allow *:*")
    options = "--allow", "ok.test:80,7", "--allow", "no.test", "--ceiling", ceiling
    made = create(outgate, "--task", "made", *options)
    sandboxes = [made.sandbox(), outgate.sandbox("--task", "run", *options)]
    flows = [sandbox.connect("ok.test", net.ECHO) for sandbox in sandboxes]
    for flow in flows:
        flow.send(b"\0")
        assert flow.read(1) == b"\0"
    ceiling.write_text("allow *:*\ndeny ok.test")
    assert outgate("refresh", "--all").ok() == "made: refreshed\nrun: refreshed\n"
    for sandbox in sandboxes:
        assert not reaches(sandbox, "ok.test") and reaches(sandbox, "no.test")
    assert refresh(outgate, "made") == {"made": "unchanged"}
    log = made.stop()
    log.one("close", error="revoked", port=net.ECHO)
    assert log.one("policy")["ceilings"] == [["allow *:*", "deny ok.test"]]
    outgate("policy", "replay", made.info["log"]).ok()


def test_what_options_and_reloads_gave_stays(lab, outgate):
    outgate.write("first", "include part")
    outgate.write("part", "a.ok.test")
    task = create(outgate, "--policy", "first", "--allow", "b.ok.test", "--publish", "0:80")
    task("reload", "--add", "--policy", outgate.write("second", "c.ok.test")).ok()
    outgate.spawn("sh", "-c", 'echo piped.test | "$0" reload "$1" --add --policy /dev/stdin',
                  net.OUTGATE, task.name).wait().ok()
    outgate.write("part", "d.ok.test")
    outgate.write("second", "private.test private")
    outgate("refresh", "--all", cwd="/").ok()
    assert task.log.find("policy")[-1]["policy"] == [
        "allow d.ok.test", "allow private.test private", "allow b.ok.test", "inbound 80",
        "allow piped.test"]
    assert reaches(task.sandbox(), "private.test")
    task("reload", "--allow", "e.ok.test").ok()
    assert refresh(outgate, "--all") == {task.name: "unchanged"}


def test_a_faulty_policy_stays_old_and_holds_back_no_ceiling(outgate):
    policy, ceiling = outgate.write("p", "ok.test\nno.test"), outgate.write("c", "*")
    task = create(outgate, "--policy", policy, "--ceiling", ceiling)
    sandbox = task.sandbox()
    for text, why, closed in ("oops", "p:1", "no.test"), ("secret KEY ok.test", "KEY", "ok.test"):
        outgate.write("p", text)
        outgate.write("c", f"*\ndeny {closed}")
        assert why in refresh(outgate, "--all", status=2)[task.name]
        assert [host for host in ("ok.test", "no.test") if not reaches(sandbox, host)] == [closed]
    os.remove(ceiling)
    assert "kept its old rules" in outgate("refresh", "--all").stdout
    assert not reaches(sandbox, "ok.test")


@pytest.mark.each_user
def test_no_file_that_a_workload_could_have_written_is_taken_up(outgate):
    policy = outgate.write("p", "ok.test")
    sandbox = outgate.sandbox("--task", "box", "--policy", "p")

    def write(name):
        return outgate("exec", "box", "--", "sh", "-c", f"echo no.test >{name}").returncode == 0

    assert not write("p")
    with open(policy, "a") as same_file:
        same_file.write("\nexample.com")
    assert refresh(outgate, "box") == {"box": "refreshed"}
    with open(policy, "a") as same_file:
        same_file.write("\ninclude more")
    assert write("more")
    assert "more has changed" in refresh(outgate, "box", status=2)["box"]
    os.replace(outgate.write("saved", "ok.test"), policy)
    write("p")
    assert "p has changed" in refresh(outgate, "box", status=2)["box"]
    assert reaches(sandbox, "example.com") and not reaches(sandbox, "no.test")

    create(outgate, "--task", "other", "--policy", outgate.write("q", "ok.test"))
    assert refresh(outgate, "other") == {"other": "unchanged"}
    assert write("q")
    assert "the workload of box" in refresh(outgate, "other", status=2)["other"]


def test_a_second_name_in_a_shared_folder_counts_too(outgate):
    policy = outside(outgate, "p", "ok.test")
    os.link(policy, outgate.work / "alias")
    outgate.sandbox("--task", "box", "--policy", policy)
    policy.write_text("no.test")
    assert "could have written" in refresh(outgate, "box", status=2)["box"]
