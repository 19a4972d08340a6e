"""Nothing passes unrecorded, whatever happens to the log's file."""

import fcntl
import gzip
import json
import os
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest

import running
from lab import log
from lab.client import wait_for
from runtimes import cni

EXAMPLE = Path(__file__).parents[3] / "examples/shipping/logrotate.conf"


class Logged:
    """A task from `create` that logs to a.jsonl in a folder of its own, and numbered requests."""

    def __init__(self, outgate):
        self.outgate, self.count = outgate, 0
        self.task = running.create(outgate, "--allow", "ok.test", "--label", "team=red")
        self.path = Path(self.task.info["log"])
        self.box = self.task.sandbox()

    def request(self):
        assert self.box.get("absolute", "ok.test", 80, f"/{self.count}").status == 200
        self.count += 1

    def shell(self, script):
        self.outgate.spawn("sh", "-ec", script, env={"LOG": str(self.path)}).wait().ok()

    def lines(self):
        pieces = (path for path in self.path.parent.iterdir() if not path.is_symlink())
        data = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
                for path in pieces if path.is_file())
        return [line for piece in data for line in piece.split(b"\n")[:-1]]

    def finish(self):
        """Checks that the pieces hold the whole task, and returns how many lines came twice."""
        self.task("stop").ok()
        lines = self.lines()
        distinct = sorted(set(lines), key=lambda line: json.loads(line)["seq"])
        whole = log.parse(b"\n".join(distinct) + b"\n")
        assert whole.one("end")["cause"] == "stopped"
        assert [r["path"] for r in whole.find("http")] == [f"/{n}" for n in range(self.count)]
        assert "1 task: 1 intact" in self.outgate("log", "verify", self.path.parent).ok()
        summary = self.outgate("log", "summary", "--json", "--label", "team=red", self.path.parent)
        assert json.loads(summary.ok())["totals"]["sent"] == whole.one("end")["totals"]["sent"]
        return len(lines) - len(distinct)


@pytest.mark.each_user
@pytest.mark.parametrize("script", [
    "mv $LOG $LOG.1; touch $LOG; gzip $LOG.1",
    "mv $LOG $LOG.1",
    "gzip $LOG",
    "rm $LOG",
    "rm -r $(dirname $LOG)/*",
    "cp $LOG $LOG.new; mv $LOG.new $LOG",
    ": > $LOG",
    "cp $LOG $LOG.1; : > $LOG",
])
def test_the_log_goes_on_with_no_line_lost_or_doubled(outgate, script):
    logged = Logged(outgate)
    logged.request()
    logged.shell(script)
    logged.request()
    assert logged.finish() == 0


def test_what_a_compressor_missed_is_written_again(outgate):
    logged = Logged(outgate)
    logged.shell("mv $LOG $LOG.1; gzip -k $LOG.1")
    logged.request()
    os.kill(logged.task.pid, signal.SIGHUP)
    wait_for(lambda: logged.path.exists() and logged.path.stat().st_size)
    logged.shell("rm $LOG.1")
    assert logged.finish() == 0


def test_what_came_between_copy_and_truncation_is_written_again(outgate):
    logged = Logged(outgate)
    logged.shell("cp $LOG $LOG.1")
    logged.request()
    logged.shell(": > $LOG")
    assert logged.finish() == 0


def test_a_task_that_ends_between_copy_and_truncation_loses_nothing(outgate):
    logged = Logged(outgate)
    logged.shell("cp $LOG $LOG.1")
    logged.request()
    # A time ahead keeps the copy fresh, however slow the machine is.
    logged.shell("touch -d '1 hour' $LOG.1")
    os.kill(logged.task.pid, signal.SIGTERM)
    wait_for(lambda: b'"event":"end"' in logged.path.read_bytes())
    with open(logged.path) as file:
        # The lock goes with the task, which gets its chance to end too soon.
        for _ in range(30):
            with pytest.raises(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            time.sleep(0.01)
    os.truncate(logged.path, 0)
    wait_for(lambda: b'"event":"end"' in logged.path.read_bytes())
    assert "1 task: 1 intact" in outgate("log", "verify", logged.path.parent).ok()


def test_sighup_reopens_the_log_and_an_idle_task_still_runs(outgate):
    logged = Logged(outgate)
    os.kill(logged.task.pid, signal.SIGHUP)
    logged.request()
    logged.shell("mv $LOG $LOG.1")
    os.kill(logged.task.pid, signal.SIGHUP)
    wait_for(lambda: logged.path.exists() and b"checkpoint" in logged.path.read_bytes())
    assert logged.path.stat().st_mode & 0o777 == 0o600
    assert "1 task: 1 running" in outgate("log", "verify", logged.path.parent).ok()
    logged.request()
    assert b'"path":"/1"' in logged.path.read_bytes()
    assert logged.finish() == 0


@pytest.mark.each_user
def test_under_run_a_folder_that_is_moved_and_removed_is_made_again(outgate):
    folder = outgate.mkdir("outer") / "logs"
    box = outgate.sandbox("--allow", "ok.test", "--log", f"{folder}/")
    shutil.rmtree(folder.rename(folder.with_name("old")))
    assert box.get("absolute", "ok.test", 80, "/after").status == 200
    assert log.read(folder).one("http")["path"] == "/after"
    box.finish()
    assert log.read(folder).one("end")


@pytest.mark.each_user
@pytest.mark.parametrize("plant", ["ln -s $VICTIM $LOG", "ln $VICTIM $LOG", "mkfifo $LOG",
                                   "ln -s $VICTIM.absent $LOG", "mkdir $LOG"])
def test_a_reopen_follows_nothing_that_was_planted(outgate, plant):
    logged = Logged(outgate)
    victim = outgate.write("victim", "")
    logged.shell(f"VICTIM={victim}; mv $LOG $LOG.1; {plant}")
    os.kill(logged.task.pid, signal.SIGHUP)
    logged.request()
    logged.shell("rm $LOG.1")
    logged.request()
    assert logged.finish() == 0
    assert victim.read_bytes() == b"" and not victim.with_suffix(".absent").exists()


def test_a_log_with_nowhere_to_go_on_ends_the_task(lab, outgate):
    folder, elsewhere = outgate.mkdir("outer") / "logs", outgate.mkdir("elsewhere")
    task = outgate.start("--allow", "ok.test", "--log", f"{folder}/", "--", "sh", "-c",
                         "echo ready; read line; curl -s http://ok.test/; sleep 60")
    task.expect("ready")
    old = folder.rename(folder.with_name("old"))
    folder.symlink_to(elsewhere)
    shutil.rmtree(old)
    lab.forget()
    task.send("go\n")
    assert task.wait().returncode == 125 and "the log was removed" in task.stderr
    assert lab.seen() == [] and list(elsewhere.iterdir()) == []


@pytest.mark.each_user
@pytest.mark.parametrize("settings", [
    None,
    "create 0640\ncompress",
    "copytruncate\ncompress",
    "nocreate\ndateext\ndateformat -%Y%m%d-%s\ncompress\npostrotate\nkill -HUP {pid}\nendscript",
], ids=["example", "create", "copytruncate", "postrotate"])
def test_logrotate_in_the_midst_of_traffic(outgate, settings):
    logged, done, credit = Logged(outgate), threading.Event(), threading.Semaphore(0)
    if settings:
        text = f"{logged.path} {{\nrotate 9\n{settings.format(pid=logged.task.pid)}\n}}\n"
    else:
        text = EXAMPLE.read_text().replace("/var/log/outgate/*", f"{logged.path.parent}/*")
    configuration = outgate.write("logrotate.conf", text, 0o644)
    logged.path.parent.chmod(0o755)

    def hammer():
        while credit.acquire() and not done.is_set():
            logged.request()

    thread = threading.Thread(target=hammer)
    thread.start()
    try:
        for _ in range(1 if "dateext" in text else 3):
            credit.release(300)  # so that a slow logrotate leaves traffic for the next
            wait_for(lambda: logged.path.stat().st_size)
            outgate.spawn("/usr/sbin/logrotate", "--force", "--state", outgate.work / "state",
                          configuration).wait().ok()
    finally:
        done.set()
        credit.release()
        thread.join()
    logged.request()
    logged.finish()
    assert list(logged.path.parent.glob("*.gz"))


@pytest.mark.each_user
def test_a_pods_log_is_reopened(outgate):
    plugin, container = cni.Plugin(outgate), cni.Container(outgate)
    plugin("ADD", container)
    task = json.loads(outgate("list", "--json").ok())
    path = Path(task["log"])
    outgate.spawn("gzip", path).wait().ok()
    os.kill(task["pid"], signal.SIGHUP)
    wait_for(lambda: path.exists() and path.stat().st_size)
    plugin("DEL", container)
    assert "1 task: 1 intact" in outgate("log", "verify", path.parent).ok()
