"""Runs the binary under test: the `outgate` fixture."""

import contextlib
import os
import pwd
import re
import subprocess
import textwrap
from pathlib import Path

from . import log, net
from .client import descendants, kill_group, processes, wait_for, whereabouts
from .sandbox import Sandbox

SANITIZER = re.compile(f"(Address|Leak)Sanitizer|: runtime error: |Can't open file: {net.REPORTS}")
SANITIZER_OPTIONS = ("ASAN_OPTIONS", "UBSAN_OPTIONS")


class Process:
    """A running or finished command. Its output goes to files, so it never blocks on a test."""

    def __init__(self, command, outputs, log_path, **popen):
        self.command, self.outputs, self.log_path = command, outputs, log_path
        with open(f"{outputs}.out", "ab") as out, open(f"{outputs}.err", "ab") as err:
            self.popen = subprocess.Popen(command, **{
                "stdin": subprocess.PIPE, "stdout": out, "stderr": err, "start_new_session": True,
                **popen})
        self.pid = self.popen.pid

    def output(self, suffix):
        return Path(f"{self.outputs}.{suffix}").read_bytes().decode(errors="replace")

    stdout = property(lambda self: self.output("out"))
    stderr = property(lambda self: self.output("err"))
    returncode = property(lambda self: self.popen.poll())
    log = property(lambda self: log.read(self.log_path))

    @property
    def worker_pid(self):
        return self.child("outgate-worker")

    @property
    def dialler_pid(self):
        return self.child("outgate-dialler")

    @property
    def ident_pid(self):
        return self.child("outgate-ident")

    def child(self, name):
        """A new one takes its name only once it runs."""
        (pid,) = wait_for(lambda: [pid for pid, known in processes().items()
                                   if known == (self.pid, name)], name)
        return pid

    def send(self, text="\n"):
        self.popen.stdin.write(text.encode())
        self.popen.stdin.flush()

    def end_input(self):
        self.popen.stdin.close()
        self.popen.stdin = None

    def await_workload(self):
        """Waits for its exit, while the test keeps the task from ending."""
        own = {self.worker_pid, self.dialler_pid, self.ident_pid}
        wait_for(lambda: set(descendants(self.pid)) <= own, "the workload to end")

    def expect(self, text):
        """Waits until standard output holds the text."""
        wait_for(lambda: self.returncode is not None or text in self.stdout, repr(text))
        assert text in self.stdout, self
        return self

    def wait(self, input=""):
        """Ends standard input and waits for the exit."""
        self.popen.communicate(input.encode() if isinstance(input, str) else input)
        return self

    def ok(self):
        """Asserts status 0, and returns standard output."""
        assert self.returncode == 0, self
        return self.stdout

    def __repr__(self):
        return f"<status {self.returncode}, stdout {self.stdout!r}, stderr {self.stderr!r}>"


class Outgate:
    """outgate for one user, with a fresh working folder, home and runtime folder."""

    def __init__(self, lab, user):
        self.lab, self.user, self.started = lab, user, []
        self.account = pwd.getpwnam(user) if os.getuid() == 0 else pwd.getpwuid(os.getuid())
        self.base = lab.folder()
        self.work, self.home, self.logs, runtime = map(self.mkdir, ("work", "home", "logs", "run"))
        self.env = {**os.environ, "HOME": str(self.home), "USER": self.account.pw_name,
                    "XDG_RUNTIME_DIR": str(runtime), "LANG": "C.UTF-8"}
        for name in SANITIZER_OPTIONS:
            self.env[name] = f"{os.environ.get(name, '')}:log_path={net.REPORTS}/report"
        lab.undo.callback(self.stop)

    def own(self, path):
        os.chown(path, self.account.pw_uid, self.account.pw_gid)
        return path

    def mkdir(self, name):
        """Makes a folder of the user's, beside the working folder."""
        (self.base / name).mkdir(0o700 if name == "run" else 0o755)
        return self.own(self.base / name)

    def write(self, name, content, mode=0o644):
        """Makes a file of the user's in the working folder."""
        path = self.work / name
        for folder in reversed(path.parents):
            if not folder.exists():
                folder.mkdir()
                self.own(folder)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return self.own(path)

    def spawn(self, *command, env={}, log_path=None, **popen):
        """Starts any command on the host as the user. Other keywords go to subprocess.Popen."""
        if os.getuid() != self.account.pw_uid:
            popen.update(user=self.account.pw_uid, group=self.account.pw_gid, extra_groups=[])
        env = {name: str(value) for name, value in {**self.env, **env}.items() if value is not None}
        self.started.append(Process(list(map(str, command)), self.base / str(len(self.started)),
                                    log_path, **{"cwd": self.work, "env": env, **popen}))
        return self.started[-1]

    def __call__(self, *arguments, input="", **keywords):
        """`outgate ARGUMENTS`, to its end."""
        return self.spawn(net.OUTGATE, *arguments, **keywords).wait(input)

    def start(self, *arguments, env={}, **keywords):
        """Starts `outgate run ARGUMENTS`, with a log of its own unless they name one."""
        options = arguments[:arguments.index("--")] if "--" in arguments else arguments
        if "--log" in options:
            path = self.work / options[options.index("--log") + 1]
        else:
            path = self.logs / f"{len(self.started)}.jsonl"
            arguments = ("--log", path, *arguments)
        # The worker can open no file, so here a sanitizer reports on standard error.
        env = {**{name: os.environ.get(name) for name in SANITIZER_OPTIONS}, **env}
        return self.spawn(net.OUTGATE, "run", *arguments, log_path=path, env=env, **keywords)

    def run(self, *arguments, input="", **keywords):
        return self.start(*arguments, **keywords).wait(input)

    def sh(self, script, *options, **keywords):
        return self.run(*options, "--", "sh", "-c", script, **keywords)

    def python(self, code, *options, **keywords):
        return self.run(*options, "--", "/usr/bin/python3", "-uc", textwrap.dedent(code),
                        **keywords)

    def sandbox(self, *options, **keywords):
        """Starts an idle task, whose network the test then uses itself."""
        task = self.start(*options, "--", "cat", **keywords)
        with contextlib.suppress(BrokenPipeError):
            task.send("ready\n")
        task.expect("ready")
        (pid,) = (pid for pid, name in descendants(task.pid).items() if name == "cat")
        return Sandbox(self.lab, pid, task)

    def stop(self):
        """Kills what the test left running, shows what each command did, and seeks reports."""
        for process in self.started:
            if process.returncode is None:
                print("still running:", whereabouts(process.pid))
                kill_group(process.pid)
                process.popen.kill()
            process.popen.wait()
            with contextlib.suppress(OSError, AttributeError):
                process.popen.stdin.close()
            print(f"$ {' '.join(process.command)[:2000]}\nstatus {process.returncode}\n"
                  f"{process.stdout[:4000]}{process.stderr[:8000]}")
            if process.log_path:
                print(process.log)
        for process in self.started:
            assert not SANITIZER.search(process.stderr), process.stderr


def take_sanitizer_reports():
    reports = ""
    for path in Path(net.REPORTS).iterdir():
        reports += path.read_text(errors="replace")
        path.unlink()
    return reports
