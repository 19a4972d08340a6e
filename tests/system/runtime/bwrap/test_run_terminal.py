"""Shells, pipelines and scripts around and inside `outgate run`, on a terminal."""

import os
import termios

import pytest

from lab.client import processes, wait_for

pytestmark = pytest.mark.each_user


def script(outgate, terminal, text, shell=("sh", "-c")):
    return outgate.spawn(*shell, text.replace("RUN", f"outgate run --log {outgate.logs} --quiet"),
                         **terminal.attached)


def job(outgate, terminal, text):
    """As typed at a prompt."""
    return script(outgate, terminal, text, ("bash", "--norc", "-ic"))


def await_foreground(terminal, name):
    def is_there():
        holder = os.tcgetpgrp(terminal.master.fileno())
        return any(entry[1] == name and os.getpgid(pid) == holder
                   for pid, entry in processes().items())

    wait_for(is_there, f"{name} to have the terminal")


@pytest.mark.parametrize("shell", ["sh -i", "bash --norc -i", "sh -i | cat"])
@pytest.mark.parametrize("caller", [script, job])
def test_a_shell_has_job_control_and_hands_the_terminal_back(outgate, terminal, caller, shell):
    outer = caller(outgate, terminal, f"RUN --env PS1=inner: -- {shell}; echo got $?; "
                   "read line; echo read $line")
    terminal.expect("inner:").type("sleep 600\n")
    await_foreground(terminal, "sleep")
    terminal.type("\x1a").expect("Stopped").type("fg\n")
    await_foreground(terminal, "sleep")
    terminal.type("\x03").expect("inner:").type("exit 7\n")
    terminal.expect("got 0" if "|" in shell else "got 7").type("line\n").expect("read line")
    outer.wait().ok()
    assert "process group" not in terminal.text and "job control" not in terminal.text


@pytest.mark.parametrize("shell", ["sh", "bash --norc"])
def test_a_program_gets_the_terminal_back_from_its_shell(outgate, terminal, shell):
    outer = script(outgate, terminal, f"RUN -- sh -c '{shell} -ic tty\\;: && sed s/in/out/\\;q'")
    terminal.expect("/dev/console").type("in1\n").expect("out1")
    outer.wait().ok()


@pytest.mark.parametrize("ending", ["kill -9 $$", "sleep 600"])
def test_the_terminals_modes_come_back(outgate, terminal, ending):
    before = termios.tcgetattr(terminal.slave)
    outer = script(outgate, terminal,
                   f"RUN --task t -- sh -c 'stty raw -echo && echo raw; {ending}'")
    terminal.expect("raw")
    if "sleep" in ending:
        outgate("reload", "t", "--policy", outgate.write("short", "limit lifetime 1ms"))
    assert outer.wait().returncode == (124 if "sleep" in ending else 137)
    assert termios.tcgetattr(terminal.slave) == before


def test_both_sides_of_a_pipeline_can_read_the_terminal(outgate, terminal):
    outgate.write("pager", "read a; read b </dev/tty; echo got $a $b; touch done; cat\n")
    outer = job(outgate, terminal, "RUN -- sh -c 'read a; echo $a; until test -e done; do "
                "sleep .05; done; read a; echo again $a' | sh pager; exit")
    terminal.type("one\ntwo\n").expect("got one two").type("three\n").expect("again three")
    outer.wait().ok()


@pytest.mark.parametrize("rest", ["", "</dev/null"])
def test_ctrl_c_ends_the_calling_script_too(outgate, terminal, rest):
    outer = script(outgate, terminal, f"RUN -- sh -c 'sleep 600; :' {rest}; echo on")
    wait_for(lambda: any(name == "sleep" for _, name in processes().values()))
    terminal.type("\x03")
    assert outer.wait().returncode == -2


def test_ctrl_z_does_nothing_where_no_shell_could_resume(outgate, terminal):
    task = outgate.start("--", "sed", "-u", "s/in/out/", **terminal.attached)
    terminal.type("in1\n").expect("out1").type("\x1a").expect("^Z").type("in2\n").expect("out2")
    terminal.type("\x04")
    task.wait().ok()


def test_kill_0_stays_inside_on_a_terminal(outgate, terminal):
    script(outgate, terminal, "RUN -- sh -c 'kill -KILL 0'; echo got $?").wait().ok()
    terminal.expect("got 137")
