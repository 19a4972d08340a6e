"""`log show`, the filters, and what every reader does with damage."""

import gzip
import json
import re
import resource

import pytest

from lab.terminal import Terminal
from logbook import Task, of_everything, of_hostility


def show(outgate, *arguments, **keywords):
    output = outgate("log", "show", "--json", *arguments, **keywords).ok()
    return [json.loads(line) for line in output.splitlines()]


def on_terminal(outgate, *arguments, **keywords):
    terminal = Terminal(outgate.lab)
    outgate("log", *arguments, stdout=terminal.slave, **keywords).ok()
    return terminal.expect("\n").text


def test_the_table_is_aligned(outgate):
    task = Task("a").deny(host="no.test", port=443).deny("packet", address="2001:db8::9", port=7)
    outgate.write("a.jsonl", bytes(task))
    assert outgate("log", "show", "--verdict", "deny", "a.jsonl").ok().splitlines() == [
        "TIME (UTC)               TASK  EVENT    VERDICT  DESTINATION      DETAIL",
        "2026-03-01 12:00:01.000  a     connect  deny     no.test:443      not_listed",
        "2026-03-01 12:00:02.000  a     packet   deny     [2001:db8::9]:7  not_listed",
    ]


def test_colour_is_for_terminals_that_want_it(outgate):
    outgate.write("a.jsonl", bytes(Task("a").deny(host="no.test")))
    assert "\x1b[31mdeny" in on_terminal(outgate, "show", "a.jsonl", env={"TERM": "xterm"})
    assert "\x1b" not in on_terminal(outgate, "show", "a.jsonl",
                                     env={"TERM": "xterm", "NO_COLOR": "1"})


def test_more_overlapping_files_than_descriptors_merge_in_time_order(outgate):
    records = []
    for number in range(120):
        task = Task(f"t{number}", at=number * 37 % 120 / 200)
        for _ in range(40):
            task.flow()
        records += task.records
        outgate.write(f"logs/{number % 3}/deep/{number}.jsonl{'.gz' * (number % 2)}",
                      gzip.compress(bytes(task)) if number % 2 else bytes(task))
    shown = show(outgate, "logs",
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)))
    assert [r["time"] for r in shown] == sorted(r["time"] for r in records)


def test_each_filter(outgate):
    every = of_everything()
    outgate.write("logs/a.jsonl", bytes(every))
    outgate.write("logs/b.jsonl", bytes(Task("other", at=86400, labels={"repo": "api"})))
    everything, other = list(range(len(every.records))), ["other"]
    for filters, expected in [
        (["--task", "every"], everything), (["--task", every.id], everything),
        (["--task", "oth*"], other), (["--task", "ever"], []),
        (["--label", "repo=api"], other), (["--label", "repo"], everything + other),
        (["--label", "repo=web", "--label", "phase=test"], [15, 16, 17, 18, 19]),
        (["--host", "www.ok.test"], [1, 2]), (["--host", "k.test"], []),
        (["--host", "https://OK.test/x"], [1, 2, 5, 6, 7, 8, 9, 11, 12]),
        (["--host", "cdn.test"], [2]), (["--host", "hidden.test", "--host", "front.test"], [9, 11]),
        (["--address", "2001:db8:1::/48"], [2]), (["--address", "198.51.100.10"], [2, 5, 6]),
        (["--address", "169.254.169.254"], [13]),
        (["--event", "gap,tls"], [11, 16]), (["--event", "dns", "--verdict", "deny"], [3, 4]),
        (["--reason", "metadata"], [13]),
        (["--since", "2026-03-02"], other), (["--until", "2026-03-01"], everything),
        (["--since", "2026-03-01T13:00:03.2+01:00", "--until", "2026-03-01 12:00:04"], [3, 4]),
        (["--since", "100000d"], everything + other),
    ]:
        found = [r["seq"] if r["task"] == "every" else r["task"]
                 for r in show(outgate, *filters, "logs")]
        assert found == expected, filters


def test_a_filter_that_could_never_match_is_an_error(outgate):
    outgate.write("a.jsonl", bytes(Task("a")))
    for filters, cure in [
        (["--verdict", "denied"], "allow, deny"), (["--reason", "meta"], "metadata"),
        (["--event", ""], "connect"), (["--host", "10.0.0.1"], "--address"),
        (["--address", "no.test"], "10.0.0.0/8"), (["--since", "01/02/2026"], "year first"),
        (["--since", "1h", "--until", "2h"], "earlier"), (["--label", "=x"], "KEY=VALUE"),
    ]:
        result = outgate("log", "show", *filters, "a.jsonl")
        assert (result.returncode, result.stdout) == (2, "") and cure in result.stderr, filters


@pytest.mark.parametrize("command", ["show", "summary", "report", "export --format ecs"])
def test_no_match_is_told_from_nothing_read(outgate, command):
    outgate.write("logs/a.jsonl", bytes(Task("a").end()))
    outgate.write("junk.jsonl", "junk\n")
    outgate.write("locked/b.jsonl", bytes(Task("b")), mode=0)
    result = outgate("log", *command.split(), "--task", "b", "logs")
    assert result.returncode == 0
    assert "no record matched; read 2 records in 1 file; skipped 0 lines" in result.stderr
    for path, words in [("junk.jsonl", "nothing was read"), (outgate.logs, "nothing was read"),
                        ("absent", "No such file"), ("locked", "Permission denied")]:
        result = outgate("log", *command.split(), path)
        assert (result.returncode, result.stdout) == (2, "") and words in result.stderr


def test_damage_hides_nothing_and_is_counted(outgate):
    lines = bytes(of_everything()).splitlines()
    outgate.write("logs/a.jsonl", b"\xef\xbb\xbf" + b"\r\n".join(
        [*lines[:3], b"junk \xff", b"\0" * 70000 + lines[3], *lines[4:], lines[1][:50]]))
    outgate.write("logs/b.jsonl.gz", gzip.compress(bytes(Task("b", at=99).end()))[:-4])
    outgate.write("logs/notes.txt", "no log\n")
    outgate.write("logs/odd-name", bytes(Task("c", at=199)))
    result = outgate("log", "show", "--json", "logs", "logs/a.jsonl")
    assert result.ok().encode().splitlines()[:-3] == lines
    assert result.stderr == ("outgate: read 23 records in 3 files; skipped 4 lines, the first at "
                             "logs/a.jsonl:4; ignored 1 other file\n")


def test_the_default_folder_and_standard_input(outgate):
    task = Task("a").end()
    outgate.write("state/outgate/2026-03-01/a.jsonl", bytes(task))
    assert len(show(outgate, env={"XDG_STATE_HOME": outgate.work / "state"})) == 2
    assert len(show(outgate, "-", input=gzip.compress(bytes(task)))) == 2


def test_follow_sees_growth_and_new_files_once(outgate):
    data = bytes(Task("old").deny(host="first.test").deny(host="second.test"))
    path = outgate.write("logs/a.jsonl", data[:-30])
    follower = outgate.spawn("outgate", "log", "show", "--follow", "--verdict", "deny", "logs")
    follower.expect("first.test")
    with open(path, "ab") as file:
        file.write(data[-30:])
    follower.expect("second.test")
    outgate.write("logs/new/b.jsonl", bytes(Task("new").deny(host="third.test")))
    follower.expect("third.test")
    assert len(follower.stdout.splitlines()) == 4
    assert follower.stderr.count("\n") == 1 and "skipped 0 lines" in follower.stderr


def test_a_long_read_shows_progress_on_a_terminal(outgate, terminal):
    task = Task("a")
    for _ in range(600):
        task.flow()
    reader = outgate.spawn("outgate", "log", "summary", "-", stderr=terminal.slave)
    data = bytes(task).decode()
    for _ in range(20000):
        reader.send(data)
        if terminal.unseen():
            break
    reader.wait().ok()
    assert "outgate: reading, " in terminal.text


@pytest.mark.parametrize("command", ["show", "show --json", "summary --all", "summary --json",
                                     "verify", "export --format ecs", "export --format ocsf"])
def test_hostile_text_cannot_steer_a_terminal(outgate, command):
    data = b"".join(bytes(task) for task in of_hostility())
    outgate.write("logs/\x1b[2J.jsonl", data.replace(b'"seq":2', b'"x":"\x9b\xff","seq":2') + b"x")
    result = outgate("log", *command.split(), "logs")
    assert "gpj.exe" in result.stdout
    assert not re.search("[\0-\x09\x0b-\x1f\x7f-\x9f\u202e\ufffd]|^b",
                         result.stdout + result.stderr, re.M)


def test_output_beside_the_logs_is_not_taken_for_one(outgate):
    outgate.write("a.jsonl", bytes(of_everything()))
    outgate.spawn("sh", "-ec", "outgate log report . >report.html; touch empty;"
                  "outgate log export --format ocsf . >ocsf.json; outgate log verify . >out.jsonl"
                  ).wait().ok()


def test_a_later_format_is_shown_but_is_an_error(outgate):
    outgate.write("a.jsonl", bytes(Task("future", format=2)))
    result = outgate("log", "show", "a.jsonl")
    assert result.returncode == 2 and "future" in result.stdout and "format 2" in result.stderr
