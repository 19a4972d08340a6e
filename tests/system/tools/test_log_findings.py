"""`log summary` on fleets: what is judged against peers and the past, and what is done with it."""

import fcntl
import json
import shlex

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fleet import MISDEEDS, Fleet
from lab.client import wait_for
from logbook import Task, public_pem

KEY = Ed25519PrivateKey.generate()
HOUR = 3600


def summarise(outgate, *arguments):
    return json.loads(outgate("log", "summary", "--json", *arguments).ok())


def found(outgate, *arguments):
    return [(finding["severity"], finding["kind"], finding["tasks"])
            for finding in summarise(outgate, *arguments)["findings"]]


def ask_metadata(task, path="/token", **fields):
    return task.deny(reason="metadata", address="169.254.169.254", port=80, method="GET",
                     path=path, **fields)


def ran(exe):
    return {"process": {"pid": 2, "exe": exe}}


def office(hours=range(40), **start):
    """Three teams, by names such as `sdk-7`. Each has a habit that crosses a fixed threshold."""
    tasks = {}
    for hour in hours:
        for team in ("sdk", "cache", "plain"):
            task = Task(f"{team}-{hour}", at=hour * HOUR, step=0.1, **start,
                        labels={"a": f"run-{hour}-{team}", "b": team, "c": str(hour % 2)})
            tasks[task.name] = task.flow(**ran("/bin/make")).flow(f"{team}.test")
            if team == "sdk":
                ask_metadata(task, f"/token/{hour}", **ran("/bin/sdk"))
            if team == "cache":
                task.deny(host="telemetry.test").flow("store.test", sent=20_000_000 + hour)
    return tasks


def save(outgate, tasks, path="a.jsonl"):
    outgate.write(path, b"".join(bytes(task.end()) for task in tasks.values()))
    return path


def test_a_noisy_fleet_has_its_misdeeds_first(outgate):
    fleet = Fleet(2000, tasks=1000, teams=12)
    outgate.write("a.jsonl", b"".join(map(bytes, fleet)))
    summary = summarise(outgate, "a.jsonl")
    findings = summary["findings"]
    assert fleet.caught(findings[:20]) == set(fleet.planted) & set(MISDEEDS)
    assert sum(f["severity"] == "high" and not fleet.is_true(f) for f in findings) <= 3
    assert fleet.lair in [habit["subject"] for habit in summary["routine"]]


def test_habits_are_set_aside_and_listed(outgate):
    summary = summarise(outgate, save(outgate, office()))
    assert summary["findings"] == [] and summary["baseline"]["used"]
    assert {(habit["kind"], habit["peers"], habit["task_count"])
            for habit in summary["routine"]} >= {("metadata", "b=sdk", 40),
                                                 ("large_upload", "b=cache", 40)}
    assert "SET ASIDE AS ROUTINE" in outgate("log", "summary", "a.jsonl").ok()
    assert [(it["exe"], it["denied"]) for it in summary["programs"]] == [("/bin/sdk", 40),
                                                                         ("/bin/make", 0)]


def beacon(task):
    for call in range(30):
        task.at += 45 + call * 7 % 30
        task.flow()


def tunnel(task):
    for number in range(40):
        task.add("dns", verdict="allow", host=f"{number:030}.{number}.x.ok.test")


@pytest.mark.parametrize("name, deed, kind, records", [
    ("plain-9", lambda task: ask_metadata(task, "/token/9", **ran("/bin/make")), "metadata", 1),
    ("sdk-9", lambda task: ask_metadata(task, "/keys"), "metadata", 2),
    ("sdk-9", lambda task: ask_metadata(task, "/token/9", **ran("/bin/make")), "metadata", 2),
    ("plain-9", lambda task: task.deny("http", "secret_misuse", host="ok.test"),
     "secret_misuse", 1),
    ("plain-9", lambda task: [task.flow(sent=90_000) for _ in range(99)], "large_upload", 200),
    ("plain-9", lambda task: task.flow("store.test", sent=20_000_000), "large_upload", 2),
    ("plain-9", lambda task: task.deny(host="no.test").flow(sent=900_000),
     "upload_after_denial", 5),
    ("plain-9", lambda task: task.deny(address="2001:db8::9", reason="direct_address").flow(
        sent=900_000), "large_upload", 4),
    ("sdk-9", lambda task: ask_metadata(task, "/token/9", count=200), "metadata", 2),
    ("plain-9", lambda task: [task.deny("dns", host=f"h{n}.test") for n in range(40)],
     "name_scan", 40),
    ("plain-9", lambda task: task.flow(**ran("/tmp/it's")), "new_program", 2),
    ("plain-9", lambda task: task.flow("odd.test"), "new_destination", 2),
    ("plain-9", lambda task: task.add("http", verdict="allow", host="ok.test", secrets=["A"]),
     "new_secret_use", 1),
    ("plain-9", beacon, "beacon", 62),
    ("plain-9", tunnel, "dns_tunnel", 40),
])
def test_what_peers_never_do_is_found_with_its_records(outgate, name, deed, kind, records):
    tasks = office()
    deed(tasks[name])
    (finding,) = summarise(outgate, save(outgate, tasks))["findings"]
    assert (finding["kind"], finding["tasks"], finding["task"]) == (kind, [name], name)
    assert finding["severity"] == "high" or kind not in ("metadata", "secret_misuse")
    assert finding["usual"].startswith(f"None of the 39 other tasks with b={name[:-2]}")
    shown = outgate(*shlex.split(finding["command"])[1:], "--json").ok()
    assert len(shown.splitlines()) == records
    assert summarise(outgate, "--task", name, "a.jsonl")["findings"] == [finding]


def test_an_sdks_rarer_requests_do_not_bury_a_stranger(outgate):
    tasks = office(range(60))
    for hour in range(60):
        ask_metadata(tasks[f"sdk-{hour}"], "/keys")
        ask_metadata(tasks[f"cache-{hour}"])
    for name in ("cache-5", "cache-50", "plain-30"):
        ask_metadata(tasks[name], "/keys")
    assert found(outgate, save(outgate, tasks)) == [
        ("high", "metadata", ["plain-30"]), ("low", "metadata", ["cache-5", "cache-50"])]


def test_a_team_that_browses_hides_no_rare_destination_of_another(outgate):
    tasks = office()
    for hour in range(40):
        tasks[f"sdk-{hour}"].flow(f"site{hour}.test")
    tasks["plain-9"].flow("odd.test")
    assert found(outgate, save(outgate, tasks)) == [("medium", "new_destination", ["plain-9"])]
    today = {name: task.flow(f"{name}.test") for name, task in office([40]).items()}
    assert found(outgate, "--baseline", "a.jsonl", save(outgate, today, "b.jsonl")) == [
        ("medium", "new_destination", [name]) for name in ("plain-40", "cache-40")]


def test_a_tunnel_of_one_name_a_task_is_found(outgate):
    tasks = office(range(80))
    for hour in range(50, 80):
        tasks[f"plain-{hour}"].add("dns", verdict="allow", host=f"{hour:040}.t.far.test")
    assert [it[:2] for it in found(outgate, save(outgate, tasks))] == [
        ("medium", "spreading_destination")]


def test_a_few_even_calls_count_only_at_a_rare_host(outgate):
    tasks = office()
    for name, host in (("plain-9", "ok.test"), ("sdk-9", "odd.test")):
        for _ in range(9):
            tasks[name].at += 30
            tasks[name].flow(host)
    assert found(outgate, save(outgate, tasks)) == [("medium", "beacon", ["sdk-9"]),
                                                    ("low", "beacon", ["plain-9"])]


def test_the_task_of_the_first_finding_is_the_first_task(outgate):
    tasks = office()
    ask_metadata(tasks["plain-9"])
    tasks["cache-3"].flow(**ran("/bin/new")).add("gap", count=1, cause="overrun")
    listed = summarise(outgate, save(outgate, tasks))["tasks"]
    assert [task["task"] for task in listed[:2]] == ["plain-9", "cache-3"]


@pytest.mark.parametrize("cut, severity", [
    ([f"cache-{hour}" for hour in range(0, 40, 5)], "medium"),
    ([f"{team}-39" for team in ("sdk", "cache", "plain")], "medium"),
    ([f"cache-{hour}" for hour in range(10, 18)], "high"),
    (["cache-2", "cache-39"], "high"),
])
def test_a_missing_end_is_high_unless_it_is_common_and_its_task_is_quiet(outgate, cut, severity):
    tasks = office()
    ask_metadata(tasks["plain-12"])
    outgate.write("a.jsonl", b"".join(bytes(task if name in (*cut, "plain-12") else task.end())
                                      for name, task in tasks.items()))
    severities = {name: grade for grade, kind, names in found(outgate, "a.jsonl")
                  for name in names if kind == "missing_end"}
    assert severities == {"plain-12": "high", **dict.fromkeys(cut, severity)}


def test_a_new_destination_in_many_teams_outranks_one_that_a_team_adopts(outgate):
    tasks = office(range(80))
    struck = [f"{team}-{hour}" for hour in (50, 51) for team in ("sdk", "cache", "plain")]
    for name in struck:
        tasks[name].flow("wave.test")
    for hour in range(50, 80):
        tasks[f"plain-{hour}"].flow("mirror.test")
    wave, adopted = found(outgate, save(outgate, tasks))
    assert (wave[1], sorted(wave[2])) == ("spreading_destination", sorted(struck))
    assert adopted[:2] == ("low", "new_destination")


def test_made_up_hosts_are_compared_by_zone_and_hide_nothing(outgate):
    tasks = office()
    for number, task in enumerate(tasks.values()):
        task.flow(f"b{number}.buckets.ok.test", sent=3_000_000).deny(host=f"h{number}.ok.test")
        for name in range(9):
            task.flow(f"{number:020}{name:020}.cdn.ok.test")
    tasks["plain-9"].flow("drop.ok.test", sent=3_000_000)
    (finding,) = summarise(outgate, save(outgate, tasks))["findings"]
    assert (finding["subject"], finding["tasks"]) == ("drop.ok.test", ["plain-9"])


def test_the_jobs_of_one_commit_are_not_their_own_norm(outgate):
    tasks = office()
    for job in range(6):
        tasks[job] = ask_metadata(Task(f"x{job}", at=9 * HOUR + job,
                                       labels={"a": "commit", "b": "plain"}))
    assert found(outgate, save(outgate, tasks)) == [
        ("high", "metadata", [f"x{job}" for job in range(6)])]


def test_a_habit_that_begins_is_not_routine(outgate):
    tasks = office()
    for hour in range(25, 40):
        ask_metadata(tasks[f"plain-{hour}"])
    assert found(outgate, save(outgate, tasks))[0] == (
        "high", "metadata", [f"plain-{hour}" for hour in range(25, 40)])


def test_earlier_logs_are_compared_with_but_not_judged(outgate):
    earlier, today = office(range(12)), office(range(12, 40))
    earlier["plain-3"].deny("http", "secret_misuse", host="ok.test")
    for hour in range(12, 40):
        ask_metadata(today[f"plain-{hour}"])
    save(outgate, earlier, "logs/earlier.jsonl")
    assert found(outgate, save(outgate, today, "logs/today.jsonl")) == []
    for baseline in ("logs/earlier.jsonl", "logs"):
        summary = summarise(outgate, "--baseline", baseline, "logs/today.jsonl")
        assert [(f["kind"], f["task_count"]) for f in summary["findings"]
                if f["severity"] == "high"] == [("metadata", 28)]
        assert (summary["totals"]["tasks"], summary["baseline"]["earlier_tasks"]) == (84, 36)
    save(outgate, office([50]), "few.jsonl")
    assert found(outgate, "few.jsonl") and not found(outgate, "--baseline", "logs", "few.jsonl")
    assert "--baseline" in outgate("log", "summary", "--baseline", "gone", "logs").stderr


def test_no_kind_crowds_out_the_others(outgate):
    tasks = office()
    for hour in range(30):
        tasks[f"plain-{hour}"].deny("http", "secret_misuse", host=f"h{hour}.test")
    tasks["sdk-9"].flow(**ran("/bin/new"))
    kinds = [kind for _, kind, _ in found(outgate, save(outgate, tasks))]
    assert kinds.count("secret_misuse") == 30 and "new_program" in kinds[:10]


def test_tampering_comes_first_and_names_its_tasks(outgate):
    tasks = office(key=KEY)
    ask_metadata(tasks["plain-1"])
    tasks["plain-2"].key = None
    del tasks["plain-2"].records[0]["signed"]
    tasks["plain-5"].key = None
    logs = {name: bytes(task.end()) for name, task in tasks.items()}
    logs["plain-3"] = logs["plain-3"].replace(b'"sent":700', b'"sent":7')
    logs["plain-4"] = b"".join(logs["plain-4"].splitlines(keepends=True)[:-1])
    outgate.write("a.jsonl", b"".join(logs.values()))
    outgate.write("public.pem", public_pem(KEY))
    for key in ([], ["--key", "public.pem"]):
        assert sorted(found(outgate, *key, "a.jsonl")[:2]) == [
            ("high", "tampering", ["plain-2", "plain-5"]), ("high", "tampering", ["plain-3"])]
        assert found(outgate, *key, "a.jsonl")[2:] == [("high", "missing_end", ["plain-4"]),
                                                       ("high", "metadata", ["plain-1"])]
    assert "plain-3" in outgate("log", "summary", "--host", "nowhere.test", "a.jsonl").ok()


def test_an_acceptance_has_a_scope_and_an_end(outgate):
    def status(*arguments):
        return outgate("log", "summary", "--fail-on", *arguments, "a.jsonl").returncode

    tasks = office()
    ask_metadata(tasks["plain-1"], **ran("/bin/make"))
    ask_metadata(tasks["cache-2"])
    tasks["sdk-9"].flow(**ran("/bin/new"))
    finding, _ = summarise(outgate, save(outgate, tasks))["findings"]
    for line, left in (("2999-01-01", []), ("2999-01-01 label=b=plain", ["cache-2"]),
                       ("2999-01-01 task=cache-*", ["plain-1"]),
                       ("2020-01-01", ["plain-1", "cache-2"])):
        outgate.write("ok", f"\ufeff# seen\r\n\r\n{finding['id']}\t{line}  a probe\r\n".encode())
        summary = summarise(outgate, "--accept", "ok", "a.jsonl")
        assert [f["tasks"] for f in summary["findings"][:-1]] == [left] * bool(left)
        assert [f["reason"] for f in summary["accepted"]] == ["a probe"] * (len(left) < 2)
        assert status("high", "--accept", "ok") == bool(left)
    assert "only until 2020-01-01" in outgate("log", "summary", "--accept", "ok", "a.jsonl").ok()
    assert [status(severity, "--task", "sdk-9") for severity in ("high", "medium", "low", "x")] == [
        0, 1, 1, 2]


@pytest.mark.parametrize("line, complaint", [
    ("metadata 2999-01-01 why", "not the id"), (f"gap-{0:016} why", "end date"),
    (f"gap-{0:016} 2999-01-01", "reason"), (f"tampering-{0:016} 2999-01-01 why", "task="),
])
def test_a_bad_acceptance_is_an_error(outgate, line, complaint):
    outgate.write("ok", f"\n{line}\n")
    result = outgate("log", "summary", "--accept", "ok", save(outgate, office([0])))
    assert result.returncode == 2 and "ok:2" in result.stderr and complaint in result.stderr


def test_a_follower_tells_each_finding_once_while_its_task_runs(outgate):
    def told():
        return [(finding["kind"], finding["tasks"])
                for finding in map(json.loads, follower.stdout.splitlines())]

    save(outgate, office(), "logs/a.jsonl")
    follower = outgate.spawn("outgate", "log", "summary", "--follow", "logs")
    wait_for(lambda: "following" in follower.stderr)
    task = office([40])["plain-40"]
    with open(outgate.write("logs/b.jsonl", b""), "ab", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(bytes(ask_metadata(task)))
        wait_for(told)
        task.add("checkpoint", open=[{"flow": 99, "host": "ok.test", "sent": 50_000_000}])
        file.write(bytes(task)[file.tell():])
        wait_for(lambda: len(told()) == 2)
    wait_for(lambda: len(told()) == 3)
    assert told() == [(kind, ["plain-40"])
                      for kind in ("metadata", "upload_after_denial", "missing_end")]
    assert outgate("log", "summary", "--follow", "--fail-on", "high", "logs").returncode == 1
