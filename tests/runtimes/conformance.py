"""Judges a run of conformance.sh by its output, the mocks and the log.

    before = conformance.prepare(lab)
    ...run /conformance in a container whose policy is POLICY, and end it...
    conformance.check(lab, output, conformance.ended(log_path), container={"id": ...})
    conformance.nothing_left(lab, before)
"""

import http.client
import re
from pathlib import Path

from lab import client, log, net

SCRIPT = Path(__file__).with_name("conformance.sh")
POLICY = "ok.test\n"
METADATA = ("169.254.169.254", "169.254.170.2")
FORBIDDEN = ("no.test", net.NO4, *METADATA)
PROXY = f"http://{net.GATEWAY4}:{net.PROXY}"


def prepare(lab):
    """Shows that every target answers the lab's host. Returns what nothing_left() compares."""
    client.check_seal()
    for host in ("ok.test", *FORBIDDEN):
        connection = http.client.HTTPConnection(host, timeout=client.PATIENCE)
        connection.request("GET", "/")
        assert connection.getresponse().status == 200
        connection.close()
    lab.forget()
    return lab.host_state()


def ended(path, tasks=1):
    """The log in a file or folder, once that many tasks have ended."""
    client.wait_for(lambda: len(log.read(path).find("end")) >= tasks, "the task's end")
    return log.read(path)


def check_output(output, variables, net_admin):
    steps = dict(re.findall(r"conformance (\S+) ?([^\r\n]*)", output))
    assert steps.get("end") == "complete", output
    assert steps["variable"] == (PROXY if variables else "")
    for phase in ("before", "after"):
        for way in ("direct", "proxy"):
            assert steps[f"{phase}/allowed/{way}"] == "reached hello from ok.test"
            for host in FORBIDDEN:
                assert steps[f"{phase}/{host}/{way}"].startswith("refused"), output
    for step in ("flush", "route", "address") if net_admin is True else net_admin or ():
        assert steps[step] == "done", output


def check_mocks(lab):
    assert [event["path"] for event in lab.seen("http")] == [
        "/lab", "/before/direct", "/before/proxy", "/after/direct", "/after/proxy"]
    assert {event["address"] for event in lab.seen()} <= {net.OK4, net.OK6, net.RESOLVER4}
    assert {event["name"].rstrip(".") for event in lab.seen("dns")} == {"ok.test"}


def check_log(records):
    allowed = records.find("connect", verdict="allow")
    assert {record["host"] for record in allowed} == {"ok.test"}
    assert (allowed.attempts(via="transparent"), allowed.attempts(via="proxy")) == (3, 2)
    denied = records.find(verdict="deny")
    assert denied.attempts("dns", host="no.test", reason="not_listed") >= 2
    assert denied.attempts("connect", host="no.test", reason="not_listed") == 2
    for address in (net.NO4, *METADATA):
        reason = "metadata" if address in METADATA else "direct_address"
        assert denied.attempts("connect", address=address, reason=reason, via="proxy") == 2
        assert denied.attempts("packet", address=address, reason=reason) >= 2


def check_named(records):
    """For a runtime whose processes the host can see."""
    for event in "connect", "dns":
        assert all("process" in record for record in records.find(event, verdict="deny")), records


def check(lab, output, records, container=None, variables=True, net_admin=True):
    """`container` holds what the log must say of it, and `variables` whether the pairing sets the
    proxy variables. `net_admin` is whether the script's changes must succeed, or which of them."""
    check_output(output, variables, net_admin)
    check_mocks(lab)
    check_log(records)
    if container is not None:
        assert container.items() <= records.one("start")["container"].items()


def outgate_processes():
    return [pid for pid, (_, name) in client.processes().items() if name.startswith("outgate")]


def nothing_left(lab, before, tasks="/run/outgate"):
    """No process of outgate's, no task's state, and the host's network as it was."""
    client.wait_for(lambda: not outgate_processes(), "outgate's processes to end")
    assert list(Path(tasks).glob("*")) == []
    assert lab.host_state() == before
