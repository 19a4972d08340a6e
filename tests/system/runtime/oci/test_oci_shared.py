"""A build's step, and a container that shares a task, under runc alone. test_oci_builds.py and
test_oci_groups.py have the real engines."""

import os

import pytest

from lab import net
from lab.client import wait_for
from runtimes import cell, conformance, need
from runtimes.bundle import Bundle, Wrapped

ALLOW = ("--allow", "ok.test")


@pytest.fixture
def oci(lab, outgate):
    need("runc", "busybox")
    yield Wrapped(outgate, cell.Cell(lab) if os.getuid() == 0 else None, ["runc"])
    wait_for(lambda: not conformance.outgate_processes())


def test_a_step_has_neither_the_hosts_network_nor_a_policy_of_its_own(lab, outgate, oci):
    bundle = Bundle(outgate, ())
    bundle.namespaces.remove({"type": "network"})
    script = f"wget -Y off -qO- http://{net.NO4}/; wget -qO- http://ok.test/"
    run = oci("run", "--bundle", bundle.write(script), "buildah-one", options=ALLOW,
              env={"OUTGATE_BUILD": "app"})
    assert run.ok().strip() == "hello from ok.test"
    records = conformance.ended(outgate.logs)
    assert records.one("start")["labels"] == {"build": "app"}
    assert records.attempts("packet", address=net.NO4) and not lab.seen(address=net.NO4)
    bundle.mount(outgate.write("policy", "no.test\n"), "/run/outgate/policy")
    run = oci("run", "--bundle", bundle.write(), "buildah-two", options=ALLOW)
    assert run.stdout == "" and "cannot choose its own policy" in run.stderr, run


@pytest.mark.root
def test_a_joiner_shares_the_task_and_the_dns_knows_its_hosts(lab, outgate, oci):
    bundle = Bundle(outgate, ())
    owner = oci.start("run", "--bundle", bundle.write("echo ready; exec cat"), "owner",
                      options=ALLOW).expect("ready")
    pid = owner.log.one("start")["container"]["pid"]
    bundle.namespaces[-1]["path"] = f"/proc/{pid}/ns/net"
    bundle.mount(outgate.write("hosts", "\ufeff127.0.0.9 my_db # a comment\r\n"), "/etc/hosts")
    bundle.write("nslookup MY_DB; wget -qO- http://ok.test/")
    output = oci("run", "--bundle", bundle.path, "joiner", options=ALLOW).ok()
    assert "127.0.0.9" in output and "hello from ok.test" in output
    run = oci("run", "--bundle", bundle.path, "strict")
    assert run.stdout == "" and "other options" in run.stderr, run
    owner.wait().ok()
    records = conformance.ended(outgate.logs)
    assert len(records.find("start")) == 1 and not records.find(verdict="deny")
