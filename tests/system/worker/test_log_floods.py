"""Noise in one place does not use up the room of another, and a gap says where it was."""

import socket

from crowd import question
from lab import net

OTHERS = [f"www.other{n}.test" for n in range(20)]


def ask(box, names):
    asker = box.socket(net.GATEWAY4, socket.SOCK_DGRAM)
    asker.connect((net.GATEWAY4, 53))
    for first in range(0, len(names), 100):
        for name in names[first:first + 100]:
            asker.send(question(name))
        for _ in names[first:first + 100]:
            asker.recv(512)


def test_a_flood_under_one_domain_hides_no_other(outgate):
    box = outgate.sandbox()
    ask(box, [f"n{n}.no.test" for n in range(12_000)] + OTHERS)
    for name in OTHERS:
        assert box.get("absolute", name).status == 403
    log = box.finish()
    for name in OTHERS:
        assert len(log.find(host=name, verdict="deny")) == 2
    assert {(gap["attempted"], gap["domain"]) for gap in log.find("gap")} == {("dns", "no.test")}
    assert log.attempts("dns") + log.attempts("gap") == 12_020
    shown = outgate("log", "show", "--event", "gap", "--host", "no.test", box.task.log_path).ok()
    assert "domain=no.test" in shown
