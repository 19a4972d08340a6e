"""A workload of `outgate run` and the logs in the folders that it shares."""

import datetime

import pytest

from lab import log

pytestmark = pytest.mark.each_user

ATTACKS = ["ls logs/*/*", "ls -A logs | grep .", "rm -r logs/2*", "mkdir logs/2999-01-02",
           "ln -s ../elsewhere logs/2999-01-01", "mv logs moved", "rmdir logs"]


def succeeding(commands):
    return "".join(f"if ({command}) >&2; then echo '{command}'; fi\n" for command in commands)


def test_no_day_of_a_log_folder_can_be_reached(outgate):
    outgate.write("logs/2020-01-01/old.jsonl", "")
    task = outgate.start("--log", "logs/", "--", "sh", "-c",
                         "echo ready; read go\n" + succeeding(ATTACKS))
    task.expect("ready")
    outgate.write("logs/2999-12-31/later.jsonl", "")
    task.send("\n")
    assert task.wait().ok() == "ready\n"
    assert len(list(outgate.work.glob("logs/*/*.jsonl"))) == 3


def test_a_folder_that_other_tasks_log_to_is_hidden_too(outgate):
    apart = outgate.mkdir("apart")
    (outgate.work / "link").symlink_to(apart)
    for folder in ("logs/", apart, "link/"):
        outgate.run("--log", folder, "--", "true").ok()
    assert outgate.sh(succeeding([*ATTACKS, "ln -sfn elsewhere link"])).ok() == ""
    day = next(outgate.work.glob("logs/*"))
    assert log.read(next(day.iterdir())).events == ["start", "end"]
    shared = outgate.run("--ro", day, "--", "true")
    assert shared.returncode == 125 and "among tasks' logs" in shared.stderr


def test_a_former_log_folder_is_an_ordinary_one(outgate):
    outgate.run("--log", "logs/", "--", "true").ok()
    outgate.spawn("sh", "-c", "rm -r logs/*").wait().ok()
    outgate.sh("echo text >logs/file").ok()


def test_a_link_in_the_place_of_a_day_leads_no_log_away(outgate):
    elsewhere = outgate.mkdir("elsewhere")
    outgate.write("logs/note", "")
    today = datetime.datetime.now(datetime.timezone.utc).date()
    for day in (today, today + datetime.timedelta(1)):
        (outgate.work / f"logs/{day}").symlink_to(elsewhere)
    task = outgate.run("--log", "logs/", "--", "true")
    assert task.returncode == 125 and "is a symbolic link" in task.stderr
    assert list(elsewhere.iterdir()) == []


def test_a_link_that_was_planted_before_the_first_log_leads_none_away(outgate):
    elsewhere = outgate.mkdir("elsewhere")
    outgate.sh(f"ln -s {elsewhere} logs; mkdir own; ln -s own near").ok()
    for place in ("logs/", "logs/deeper/", "logs/a.jsonl"):
        task = outgate.run("--log", place, "--", "true")
        assert task.returncode == 125 and f"would lead the log to {elsewhere}" in task.stderr
    assert list(elsewhere.iterdir()) == []
    outgate.run("--log", "near/", "--", "true").ok()


def test_the_working_folder_is_no_place_for_logs(outgate):
    task = outgate.run("--log", ".", "--", "true")
    assert task.returncode == 125 and "a folder of its own" in task.stderr
    outgate.sh("echo text >file").ok()


def test_an_earlier_tasks_log_file_in_the_working_folder_is_hidden(outgate):
    outgate.run("--log", "audit.jsonl", "--", "true").ok()
    outgate.write("audit.jsonl.1", "older")
    attacks = ["grep . audit.jsonl*", "echo >>audit.jsonl", "rm audit.jsonl", "rm audit.jsonl.1"]
    assert outgate.sh(succeeding(attacks)).ok() == ""
    assert log.read(outgate.work / "audit.jsonl").events == ["start", "end"]
    outgate.spawn("sh", "-c", "echo no log any more >audit.jsonl").wait().ok()
    assert outgate.sh("cat audit.jsonl").ok() == "no log any more\n"
    (outgate.work / "audit.jsonl").write_text("")  # the fixture reads it once more


def test_the_pieces_of_a_rotated_log_are_hidden(outgate):
    for name in ("a[1].jsonl.1", "a[1].jsonl-20260101.gz", "a[1].jsonl.txt"):
        outgate.write(name, name)
    assert outgate.sh("cat a*", "--log", "a[1].jsonl").ok() == "a[1].jsonl.txt"


def test_the_list_of_log_folders_drops_those_that_are_gone(outgate):
    state = "/var/log/outgate" if outgate.user == "root" else outgate.home / ".local/state/outgate"
    outgate.run("--log", "logs/", "--", "true").ok()
    with open(f"{state}/log-folders", "w") as known:
        known.write(f"{outgate.work}/logs\0" + "".join(f"/tmp/gone/{n}\0" for n in range(63)))
    outgate.run("--log", "more/", "--", "true").ok()
    with open(f"{state}/log-folders") as known:
        assert known.read() == f"{outgate.work}/logs\0{outgate.work}/more\0"
