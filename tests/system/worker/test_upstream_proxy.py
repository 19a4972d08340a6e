"""--upstream-proxy, against a real Squid."""

from pathlib import Path

import pytest
from lab import net
from lab.client import descendants, wait_for
from lab.sandbox import request

PASSWORD = "p@ss-7q41z9"
URL = "http://me:p%40ss-7q41z9@proxy.test:3128"


@pytest.fixture
def squid(lab):
    """Wants a password, and refuses no.test. Returns a function that reads what it was asked."""
    address, _ = lab.site("proxy.test")
    folder = lab.folder()
    folder.chmod(0o777)
    check = folder / "check"
    check.write_text('#!/bin/sh\nwhile read -r line; do case $line in "me p@ss-7q41z9" | '
                     '"me p%40ss-7q41z9") echo OK ;; *) echo ERR ;; esac; done\n')
    check.chmod(0o755)
    (folder / "squid.conf").write_text(f"""
        http_port {address}:3128
        auth_param basic program {check}
        auth_param basic children 1
        acl known proxy_auth REQUIRED
        acl refused dst {net.NO4} {net.NO6}
        http_access deny !known
        http_access deny refused
        http_access allow all
        cache deny all
        cache_mem 0
        max_filedescriptors 256
        pinger_enable off
        pid_filename none
        netdb_filename none
        visible_hostname proxy.test
        dns_nameservers {net.RESOLVER4}
        cache_log {folder}/cache.log
        logformat asked %rm %ru
        access_log stdio:{folder}/access.log asked
        """)
    name = "".join(filter(str.isalnum, folder.name))
    lab.serve(["squid", "-N", "-n", name, "-f", folder / "squid.conf"], address, 3128)
    lab.forget()
    return lambda: (folder / "access.log").read_text()


def test_it_is_asked_for_the_vetted_address(lab, outgate, squid):
    box = outgate.sandbox("--upstream-proxy", URL, "--allow", "ok.test:25,80,443",
                          "--allow", "private.test private", "--allow", "metadata.test",
                          "--allow", "host.outgate.internal:11434")
    for pid in {box.task.pid, *descendants(box.task.pid)}:
        assert b"7q41z9" not in Path(f"/proc/{pid}/cmdline").read_bytes()
    secure = box.open("connect", "ok.test", 443).tls("ok.test")
    assert secure.send(request()).response().status == 200
    assert box.get("absolute", "ok.test").status == 200
    assert box.open("transparent", "ok.test", 25).readline() == b"220 lab\r\n"
    assert box.get("connect", "private.test").status == 200
    assert box.get("connect", "host.outgate.internal", 11434).status == 200
    assert box.get("connect", "metadata.test").status == 403
    log = box.finish()
    asked = {f"CONNECT {net.OK4}:{port}" for port in (25, 80, 443)}
    wait_for(lambda: {line for line in squid().splitlines() if "CONNECT" in line} == asked)
    assert {record["address"] for record in log.find("close", host="ok.test")} == {net.OK4}
    direct = lab.seen("tcp", source_address=net.HOST4)
    assert [event["address"] for event in direct] == [net.PRIVATE4]
    assert "7q41z9" not in str(list(log)) + box.task.stderr and not log.find(unvetted=True)


def test_inspection_works_through_it(outgate, squid):
    outgate.write("proxy.url", URL + "\n")
    task = outgate.sh("cat proxy.url; curl -sf https://ok.test/", "--upstream-proxy", "@proxy.url",
                      "--allow", "ok.test methods=GET")
    assert task.ok() == "hello from ok.test\n" and task.log.one("http")["path"] == "/"
    wait_for(lambda: f"CONNECT {net.OK4}:443" in squid())


@pytest.mark.parametrize("url, host, why", [
    (URL, "no.test", "refused the destination"),
    ("http://me:wrong@proxy.test:3128", "ok.test", "credentials"),
    ("http://proxy.test:3128", "ok.test", "credentials"),
    ("http://proxy.test:3129", "ok.test", "cannot be reached"),
    ("http://metadata.test:80", "ok.test", "cannot be reached"),
])
def test_its_refusals_are_a_502_and_never_a_direct_dial(lab, outgate, squid, url, host, why):
    box = outgate.sandbox("--upstream-proxy", url, "--allow", host)
    response = box.get("connect", host)
    assert response.status == 502 and why in response.text
    assert box.finish().one("close")["error"] == "upstream_proxy"
    assert not lab.seen("tcp")


def test_upstream_resolves_sends_the_name(lab, outgate, squid):
    box = outgate.sandbox("--upstream-proxy", URL, "--upstream-resolves", "--allow", "ok.test",
                          "--allow", "private.test private")
    assert box.get("transparent", "ok.test").status == 200
    assert box.get("connect", "private.test").status == 200
    assert box.get("connect", "no.test").status == 403
    log = box.finish()
    wait_for(lambda: "CONNECT ok.test:80" in squid())
    assert "private" not in squid() and "no.test" not in squid()
    assert {record["host"] for record in log.find("resolve")} == {"proxy.test", "private.test"}
    assert [record["host"] for record in log.find("connect", unvetted=True)] == ["ok.test"]


@pytest.mark.parametrize("options", [
    ["--upstream-resolves"], ["--upstream-proxy", f"socks5://me:{PASSWORD}@proxy.test"],
    ["--upstream-proxy", f"https://me:{PASSWORD}@proxy.test"],
    ["--upstream-proxy", f"http://me:{PASSWORD}@proxy.test:99999"],
    ["--upstream-proxy", f"http://{net.METADATA4}"]])
def test_a_bad_proxy_stops_the_task(outgate, options):
    task = outgate.run(*options, "--", "echo", "ran")
    assert (task.returncode, task.stdout) == (125, "")
    assert "--upstream-" in task.stderr and "7q41z9" not in task.stderr
