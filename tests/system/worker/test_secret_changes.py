"""Secrets that change while a task runs: files that are replaced, and commands that run again."""

import base64
import json
import os
import threading
from pathlib import Path

import pytest
from inspected import TOKEN, Inspected
from lab import log as logs
from lab.client import descendants, processes, wait_for
from lab.sandbox import request
from memory import is_sanitized, memory_of

RULE = "ok.test secret=KEY"
LONGER, SHORTER = "tok-longer-7c1d9e0b3a5f8264c0ffee", "tok-9d2b6e1f04a"


def put(path, text):
    """As Vault's agent does."""
    draft = path.with_name("draft")
    draft.write_text(text)
    draft.chmod(0o644)
    draft.rename(path)


def put_in_volume(path, text):
    """As the kubelet does."""
    data = path.with_name("..data")
    version = path.with_name(f"..{os.urandom(4).hex()}")
    version.mkdir(0o755)
    put(version / path.name, text)
    path.with_name("..data_tmp").symlink_to(version.name)
    path.with_name("..data_tmp").rename(data)
    if not path.is_symlink():
        path.symlink_to(f"..data/{path.name}")


def put_in_place(path, text):
    path.write_text(text)
    path.chmod(0o644)


class Holder(Inspected):
    def __init__(self, lab, outgate, *options):
        super().__init__(outgate, f"allow {RULE}", "--task", "holder", *options)
        self.lab, self.task, self.placeholder = lab, self.box.task, self.env["KEY"]

    def sends(self):
        self.lab.forget()
        assert self.ask("/", f"X-Key: {self.placeholder}").status == 200
        return self.lab.seen("http")[0]["headers"]["x-key"]

    def await_records(self, cause, count=1):
        wait_for(lambda: len(self.task.log.find("secret", cause=cause)) >= count)


@pytest.fixture
def key(outgate):
    return outgate.mkdir("keys") / "key"


@pytest.mark.parametrize("replace", [put, put_in_volume, put_in_place])
def test_a_file_is_followed_and_earlier_values_stay_masked(lab, outgate, key, replace):
    replace(key, TOKEN)
    holder = Holder(lab, outgate, "--secret", f"KEY=@{key}")
    assert holder.sends() == TOKEN
    for count, value in enumerate([LONGER, SHORTER], 1):
        replace(key, f"\ufeff{value}\r\n")
        holder.await_records("replaced", count)
        assert holder.sends() == value
    for value in (TOKEN, LONGER, SHORTER):
        encoded = base64.b64encode(f"<{value}> tail".encode()).decode()
        got = holder.echoed(f"X-Plain: <{value}>", f"X-Encoded: {encoded}")
        assert got["x-plain"] == f"<{holder.placeholder}>"
        decoded = base64.b64decode(got["x-encoded"]).decode()
        assert decoded.replace(" ", "") == f"<{holder.placeholder}>tail"
    assert "tok-" not in str(list(holder.box.finish())) + holder.task.stderr


def test_a_file_that_is_half_written_or_unusable_is_not_taken(lab, outgate, key):
    other = key.with_name("other")
    put(key, TOKEN)
    put(other, "first-of-the-other")
    outgate.own(key)
    holder = Holder(lab, outgate, "--secret", f"KEY=@{key}", "--secret", f"OTHER=@{other}")
    with open(key, "w") as writer:
        writer.write(LONGER[:9])
        writer.flush()
        # Both files are looked at in step, so the half has been seen by then.
        put(other, "second-of-the-other")
        holder.await_records("replaced")
        assert holder.sends() == TOKEN
        writer.write(LONGER[9:])
    holder.await_records("replaced", 2)
    put(key, f"{SHORTER}\nX-Injected: 1")
    holder.await_records("failed")
    assert holder.sends() == LONGER
    wait_for(lambda: "cannot renew the secret KEY" in holder.task.stderr)
    assert SHORTER not in str(list(holder.box.finish())) + holder.task.stderr


def test_a_token_that_is_replaced_under_load_fails_no_request(lab, outgate, key):
    values = [TOKEN, LONGER, SHORTER]
    put_in_volume(key, TOKEN)
    holder = Holder(lab, outgate, "--secret", f"KEY=@{key}")
    answers, done = [], threading.Event()

    def load(connection):
        while not done.is_set() and len(answers) < 20000:
            reply = connection.send(request("/echo", "ok.test", f"X-Key: {holder.placeholder}"))
            answers.append(reply.response())

    def await_use(value):
        wait_for(lambda: any(event["headers"]["x-key"] == value for event in lab.seen("http")))

    threads = [threading.Thread(target=load, args=[holder.open()]) for _ in range(4)]
    for thread in threads:
        thread.start()
    try:
        await_use(TOKEN)
        for count, value in enumerate(values[1:], 1):
            put_in_volume(key, value)
            holder.await_records("replaced", count)
            await_use(value)
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert {answer.status for answer in answers} == {200}
    assert {json.loads(a.text)["headers"]["x-key"] for a in answers} == {holder.placeholder}
    assert {event["headers"]["x-key"] for event in lab.seen("http")} == set(values)
    assert holder.box.finish().attempts("http") == len(answers)


@pytest.mark.each_user
@pytest.mark.parametrize("replace", [put, put_in_volume])
def test_a_replaced_file_stays_hidden_in_the_working_folder(lab, outgate, replace):
    key = outgate.work / "keys" / "key"
    key.parent.mkdir(0o755)
    replace(key, TOKEN)
    task = outgate.start("--allow", RULE, "--secret", "KEY=@keys/key", "--", "sh", "-c", """
        echo ready; read _
        grep -Rs tok- .; mv keys moved; ln -sf /etc/passwd keys/key; ls -A keys
        curl -so /dev/null -H "X-Key: $KEY" https://ok.test/""")
    task.expect("ready")
    replace(key, LONGER)
    wait_for(lambda: task.log.find("secret", cause="replaced"))
    assert task.wait("\n").ok() == "ready\n"
    assert lab.seen("http")[0]["headers"]["x-key"] == LONGER


def test_a_file_among_others_is_covered_again_and_never_redirected(lab, outgate, key):
    put(key, SHORTER)
    outgate.write("key", TOKEN)
    task = outgate.start("--allow", RULE, "--secret", "KEY=@key", "--", "sh", "-c", """
        echo ready; read _
        while [ -s key ]; do :; done; echo mine > key; rm key; echo covered; read _
        curl -so /dev/null -H "X-Key: $KEY" https://ok.test/""")
    task.expect("ready")
    put(outgate.work / "key", LONGER)
    task.send()
    task.expect("covered")
    wait_for(lambda: task.log.find("secret", cause="replaced"))
    (outgate.work / "link").symlink_to(key)
    (outgate.work / "link").rename(outgate.work / "key")
    wait_for(lambda: task.log.find("secret", cause="failed"))
    task.wait("\n").ok()
    assert "now leads elsewhere" in task.stderr
    assert lab.seen("http")[0]["headers"]["x-key"] == LONGER


@pytest.mark.each_user
def test_a_command_has_the_hosts_network_and_runs_again(lab, outgate, key):
    put(key, TOKEN)
    outgate.env["KEY_FILE"] = str(key)
    command = 'KEY=curl -sfo /dev/null http://loopback.test:11434/ && cat "$KEY_FILE"'
    holder = Holder(lab, outgate, "--secret-command", command, "--secret-refresh", "100ms")
    put(key, LONGER)
    holder.await_records("replaced")
    assert holder.echoed(f"X-Key: {holder.placeholder} {TOKEN}")["x-key"].split() == [
        holder.placeholder] * 2
    assert any(event["headers"].get("x-key") == f"{LONGER} {TOKEN}" for event in lab.seen("http"))


@pytest.mark.root
def test_only_the_worker_keeps_a_value_that_came_later(lab, outgate, key):
    other = key.with_name("other")
    put(key, TOKEN)
    put(other, SHORTER)
    holder = Holder(lab, outgate, "--secret", f"KEY=@{key}", "--secret-command", f"B=cat {other}")
    put(key, LONGER)
    holder.await_records("replaced")
    outgate("status", "holder").ok()  # the monitor has ended the turn in which it passed that on
    for pid in {holder.task.pid, *descendants(holder.task.pid)} - {holder.task.worker_pid}:
        if not is_sanitized(pid) and "outgate" in Path(f"/proc/{pid}/comm").read_text():
            assert not any(value.encode() in part for part in memory_of(pid)
                           for value in (TOKEN, LONGER, SHORTER))


def test_a_failing_command_is_told_of_and_the_last_value_stays(lab, outgate, key):
    put(key, "echo correct-horse")
    holder = Holder(lab, outgate, "--secret-command", f"KEY=sh {key}", "--secret-refresh", "50ms")
    put(key, f"printf 'expired \\033[2J correct-horse\\n{LONGER}' >&2; echo partial; exit 3")
    holder.await_records("failed", 2)
    assert holder.sends() == "correct-horse"
    status = outgate("status", "holder").ok()
    told = holder.task.stderr
    assert told.count("cannot renew the secret KEY") == 1
    for text in (told, status):
        assert "status 3: expired" in text and "\033" not in text
        assert "correct-horse" not in text and LONGER not in text
    put(key, f"echo {SHORTER}")
    holder.await_records("replaced")
    assert holder.sends() == SHORTER and "status 3" not in outgate("status", "holder").ok()
    assert "expired" not in str(list(holder.box.finish()))


def is_running(marker):
    def holds(pid):
        try:
            return Path(f"/proc/{pid}/cmdline").read_bytes() == f"sleep\0{marker}\0".encode()
        except OSError:
            return False
    return any(holds(pid) for pid in processes())


def test_a_command_leaves_nothing_behind(lab, outgate, key):
    put(key, f"sleep 7001 & echo {TOKEN}")
    holder = Holder(lab, outgate, "--secret-command", f"KEY=sh {key}", "--secret-refresh", "50ms")
    put(key, "sleep 7002")
    wait_for(lambda: is_running(7002) and not is_running(7001))
    assert holder.sends() == TOKEN
    holder.box.finish()
    wait_for(lambda: not is_running(7002))


@pytest.mark.stress
def test_a_command_that_hangs_is_killed_and_told_of(lab, outgate, key):
    put(key, f"echo {TOKEN}")
    holder = Holder(lab, outgate, "--secret-command", f"KEY=sh {key}", "--secret-refresh", "50ms")
    put(key, "sleep 7003")
    wait_for(lambda: "did not finish within 15s" in holder.task.stderr, seconds=60)
    assert holder.sends() == TOKEN and holder.task.log.find("secret", cause="failed")


@pytest.mark.parametrize("options, cause", [
    (["KEY=echo no luck >&2; exit 4"], "status 4: no luck"),
    (["KEY=true"], "empty"),
    (["KEY=yes"], "printed more than"),
    (["KEY=kill -9 $$"], "signal 9"),
    (["KEY=echo a; echo b"], "line break"),
    ([f"echo {TOKEN}"], "NAME=COMMAND"),
    (["KEY=echo a", "--secret-command", "KEY=echo b"], "twice"),
    (["KEY=echo a", "--secret-refresh", "5"], "--secret-refresh"),
    (["KEY=echo a", "--env", "KEY=b"], "placeholder"),
])
def test_a_command_without_a_value_stops_the_task(outgate, options, cause):
    task = outgate.run("--allow", RULE, "--secret-command", *options, "--", "echo", "ran")
    assert (task.returncode, task.stdout) == (125, "")
    assert cause in task.stderr and TOKEN not in task.stderr


@pytest.mark.parametrize("starter", [("run", "--", "true"), ("create",)])
def test_a_first_run_that_fails_is_in_the_log(outgate, starter):
    path = outgate.logs / "failed.jsonl"
    task = outgate(starter[0], "--log", path, "--allow", RULE, "--secret-command",
                   "KEY=echo no luck >&2; exit 4", *starter[1:])
    log = logs.read(path)
    assert task.returncode and "no luck" in task.stderr and "no luck" not in str(list(log))
    assert "status 4" in log.one("secret", cause="failed", secrets=["KEY"])["detail"]
    assert log.one("end")["cause"] == "failure"
    outgate("log", "verify", path).ok()


@pytest.mark.each_user
def test_a_command_runs_nothing_that_the_workload_can_write(outgate, key):
    outgate.write("get.sh", f"#!/bin/sh\ntouch {key}; echo {TOKEN}", 0o755)
    script, indirect = outgate.work / "get.sh", key.with_name("indirect")
    put(indirect, f"sh {script}")
    key.with_name("link").symlink_to(script)
    env = {"PATH": f"{outgate.work}:.:{outgate.env['PATH']}", "PLACE": str(outgate.work)}
    named = ["./get.sh", "sh get.sh", f"sh '{script}'", str(key.with_name("link"))]
    for command in [*named, f"sh {indirect}", 'sh "$PLACE"/get.s?', "exec get.s\\h"]:
        task = outgate.run("--allow", RULE, "--secret-command", f"KEY={command}", "--", "true",
                           env=env)
        assert task.returncode == 125 and not key.exists(), command
        assert ("the sandbox could change" in task.stderr) == (command in named)


def test_a_detached_task_follows_files_and_commands(outgate, key):
    path = outgate.logs / "detached.jsonl"
    put(key, TOKEN)
    started = json.loads(outgate(
        "create", "--task", "detached", "--log", path, "--allow", "ok.test secret=A,B",
        "--secret", f"A=@{os.path.relpath(key, outgate.work)}",
        "--secret-command", f"B=cat {key}", "--secret-refresh", "50ms").ok())
    assert started["env"]["A"].startswith("outgate") and started["env"]["B"].startswith("outgate")
    put(key, LONGER)
    wait_for(lambda: len(logs.read(path).find("secret", cause="replaced")) == 2)
    outgate("stop", "detached").ok()
