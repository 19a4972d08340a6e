"""The host is the same before, during and after a task, however the task ends."""

import os
import random
import signal
import time

import pytest

from lab import net
from lab.client import descendants, processes, wait_for


def gone(pids):
    return not pids & processes().keys()


@pytest.mark.each_user
def test_before_during_and_after(lab, outgate):
    before = lab.host_state()
    box = outgate.sandbox("--allow", "ok.test")
    assert box.get("transparent", "ok.test").status == 200
    assert lab.host_state() == before
    box.finish()
    assert lab.host_state() == before


def test_a_task_listens_on_no_port_of_the_host(lab, outgate):
    before = sorted(lab.admin("ss", "-Hltun").splitlines())
    outgate.sandbox("--allow", "ok.test")
    assert sorted(lab.admin("ss", "-Hltun").splitlines()) == before


@pytest.mark.each_user
@pytest.mark.parametrize("victim", ["pid", "worker_pid", "dialler_pid"])
def test_sigkill_of_either_process(lab, outgate, victim):
    before = lab.host_state()
    box = outgate.sandbox("--allow", "ok.test:7")
    flow = box.connect("ok.test", net.ECHO)
    assert flow.send("\0").read(1) == b"\0"
    family = {box.task.pid, *descendants(box.task.pid)}
    os.kill(getattr(box.task, victim), signal.SIGKILL)
    wait_for(lambda: gone(family), "the task's processes to end")
    assert box.task.wait().returncode == (-signal.SIGKILL if victim == "pid" else 125)
    assert box.task.log.find("connect", verdict="allow")
    assert lab.host_state() == before
    wait_for(lambda: not lab.admin("ss", "-Htn", "state", "established"), "the flow to end")


@pytest.mark.each_user
def test_sigkill_during_the_set_up(lab, outgate):
    """The `lab` fixture fails the test if a process, a mount or a link is left."""
    before, began = lab.host_state(), time.monotonic()
    outgate.run("--", "true").ok()
    span, chance = time.monotonic() - began, random.Random(1)
    for _ in range(25):
        task = outgate.start("--task", "doomed", "--", "sleep", "1000")
        time.sleep(chance.uniform(0, span))  # picks the stage; any moment is a fair one
        task.popen.kill()
        task.popen.wait()
    assert lab.host_state() == before
    outgate.run("--task", "doomed", "--", "true").ok()


def test_the_hosts_ruleset_is_flushed_mid_task(lab, outgate):
    lab.admin("nft", "add table inet host")
    box = outgate.sandbox("--allow", "ok.test")
    lab.admin("nft", "flush ruleset")
    assert box.get("transparent", "ok.test").status == 200
    assert box.is_cut(net.NO4, 80)
    assert box.finish().one("packet")["address"] == net.NO4
    assert not lab.seen(address=net.NO4)


def test_the_hosts_firewall_still_applies(lab, outgate):
    lab.admin("nft", "add table inet host; add chain inet host out { type filter hook output "
              "priority 0; }; add rule inet host out tcp dport 80 reject with tcp reset")
    lab.undo.callback(lab.admin, "nft", "delete table inet host")
    assert outgate.sandbox("--allow", "ok.test").get("absolute", "ok.test").status == 502
    assert not lab.seen(port=80)
