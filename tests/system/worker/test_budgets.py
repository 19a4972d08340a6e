"""`limit` statements, and `upload=` on a rule."""

import json
import textwrap

import pytest

from lab import net
from lab.client import suspended, wait_for

# Prints how much each connection brought, however it ends. Answers at exactly 3 MB.
COUNTER = """
import contextlib, os, socket, sys, threading
def count(peer):
    total = 0
    with peer, contextlib.suppress(OSError):
        while data := peer.recv(1 << 20):
            total += len(data)
            if total == 3_000_000:
                peer.send(b"!")
    os.write(1, b"%d\\n" % total)
server = socket.create_server((sys.argv[1], 5000), backlog=64)
while True:
    threading.Thread(target=count, args=server.accept()[:1]).start()
"""
HELPERS = """
import contextlib, socket, sys, threading

def echoes(peer):
    with contextlib.suppress(OSError):
        peer.sendall(b"\\0")
        return peer.recv(1) == b"\\0"
    return False

def dial(host="ok.test", port=7):
    return socket.create_connection((host, port))

def can_echo(host="ok.test"):
    with contextlib.suppress(OSError), dial(host) as peer:
        return echoes(peer)
    return False

def upload(peer, size):
    with peer, contextlib.suppress(OSError):
        peer.sendall(bytes(size))
        peer.shutdown(socket.SHUT_WR)
        peer.recv(1)
"""


def command(outgate, policy, code):
    return ["--policy", outgate.write("policy", policy), "--", "/usr/bin/python3", "-uc",
            HELPERS + textwrap.dedent(code)]


def run(outgate, policy, code, *options):
    task = outgate.run(*options, *command(outgate, policy, code))
    outgate("policy", "replay", task.log_path).ok()
    return task


@pytest.fixture
def received(lab):
    """Serves *.sink.test:5000. Returns a function that gives the bytes of the first N flows."""
    address, _ = lab.site("*.sink.test")
    output = lab.serve(["/usr/bin/python3", "-c", COUNTER, address], address, 5000)

    def total(flows):
        wait_for(lambda: len(output.read_text().split()) > flows)  # one more is serve()'s own
        return sum(map(int, output.read_text().split()))
    return total


BUDGETS = {
    "limit": ("allow *.sink.test:5000\nlimit upload {size}\n", "*:*"),
    "rule": ("allow *.sink.test:5000 upload={size}\n", "*:*"),
    "ceiling's limit": ("allow *.sink.test:5000\nlimit upload 1GB\n",
                        "*:*\nlimit upload {size}"),
    "ceiling's rule": ("allow *.sink.test:5000\n", "allow *:* upload={size}"),
}


@pytest.mark.parametrize("size, flows", [(1, 1), (5_000_003, 12)])
@pytest.mark.parametrize("kind", BUDGETS)
def test_an_upload_budget_holds_to_the_byte(outgate, received, kind, size, flows):
    policy, ceiling = (text.format(size=size) for text in BUDGETS[kind])
    task = run(outgate, policy, f"""
        peers = [dial(f"n{{n % 3}}.sink.test", 5000) for n in range({flows})]
        for peer in peers:
            threading.Thread(target=upload, args=(peer, 4_000_000)).start()
    """, "--ceiling", outgate.write("top", ceiling))
    task.ok()
    closes = task.log.find("close")
    assert sum(close.get("sent", 0) for close in closes) == size
    # The cut is a reset, which discards what the kernel had yet to send.
    assert 0 < received(sum("address" in close for close in closes)) <= size
    assert closes.find(error="limit", reason="limit")


def test_the_server_gets_the_last_byte_of_a_spliced_budget_and_no_more(outgate, received):
    """Only a flow's first bytes are copied, so that they can be checked."""
    run(outgate, "allow a.sink.test:5000 upload=3000017", """
        peer = dial("a.sink.test", 5000)
        peer.sendall(bytes(3_000_000))
        assert peer.recv(1) == b"!"
        upload(peer, 1000)
    """).ok()
    assert received(1) == 3_000_017


def test_an_upload_of_exactly_the_budget_is_whole_and_the_next_byte_is_not_sent(outgate):
    task = run(outgate, f"allow ok.test:{net.DIGEST}\nlimit upload 1MB\n", f"""
        for size in (1_000_000, 1):
            with contextlib.suppress(OSError), dial(port={net.DIGEST}) as peer:
                peer.sendall(bytes(size))
                peer.shutdown(socket.SHUT_WR)
                print(peer.recv(100).decode().partition(" ")[0])
    """)
    assert task.ok().split() in (["1000000"], ["1000000", "0"])
    assert "error" not in task.log.find("close")[0] and task.log.find(reason="limit")
    assert sum(close.get("sent", 0) for close in task.log.find("close")) == 1_000_000


def test_a_rule_s_budget_leaves_other_rules_and_downloads_alone(outgate):
    policy = outgate.write("policy", "allow ok.test upload=20kB\nallow example.com\n")
    outgate.write("body", bytes(100_000))
    task = outgate.sh("curl -fsS https://ok.test/bytes/3000000 | wc -c; for host in ok.test "
                      "example.com; do curl -fsS -T body https://$host/upload; done",
                      "--policy", policy)
    assert task.ok().split()[:2] == ["3000000", "100000"] and len(task.stdout.split()) == 3
    assert sum(close["sent"] for close in task.log.find("close", host="ok.test")) == 20_000


@pytest.mark.parametrize("rule, url", [("ok.test", "http://ok.test/upload"),
                                       ("ok.test inspect", "https://ok.test/upload")])
def test_a_budget_holds_where_requests_are_framed(outgate, rule, url):
    outgate.write("body", bytes(300_000))
    task = outgate.sh(f"for n in 1 2; do curl -fsS -T body {url}; done",
                      "--allow", f"{rule} upload=500kB")
    assert task.returncode != 0 and task.stdout.split()[::2] == ["300000"]
    assert sum(close["sent"] for close in task.log.find("close")) == 500_000


def test_limit_connections_counts_open_flows(outgate):
    task = run(outgate, "allow ok.test:7\nlimit connections 2\n", """
        first, second = dial(), dial()
        print(echoes(first), echoes(second), can_echo())
        first.shutdown(socket.SHUT_WR)
        first.recv(1)
        print(any(can_echo() for _ in range(100)), echoes(second))
    """)
    assert task.ok().split() == ["True", "True", "False", "True", "True"]
    assert task.log.find("connect", reason="limit", limit="connections")


def test_limit_names_counts_distinct_allowed_names(lab, outgate):
    task = run(outgate, "allow *.ok.test:7\nlimit names 2\n", """
        print(*map(can_echo, ["no.test", "a.ok.test", "b.ok.test", "c.ok.test", "a.ok.test"]))
    """)
    assert task.ok().split() == ["False", "True", "True", "False", "True"]
    assert task.log.find("dns", host="c.ok.test", reason="limit", limit="names")
    assert not any("c.ok.test" in question["name"] for question in lab.seen("dns"))


def test_limit_names_binds_the_proxy_too(lab, outgate):
    policy = outgate.write("policy", "allow *.ok.test\nlimit names 1\n")
    task = outgate.sh("curl -fs https://a.ok.test/ https://b.ok.test/", "--policy", policy)
    assert task.stdout.count("hello") == 1
    assert task.log.one("connect", host="b.ok.test")["limit"] == "names"
    assert not any("b.ok.test" in question["name"] for question in lab.seen("dns"))


def test_limit_lifetime_ends_the_workload(outgate):
    task = run(outgate, "limit lifetime 1h\n", "threading.Event().wait()",
               "--ceiling", outgate.write("top", "limit lifetime 300ms\n"))
    assert task.returncode == 124 and task.log.one("end")["cause"] == "lifetime"


def test_an_exit_behind_the_cut_does_not_hide_that_time_ran_out(outgate):
    """The monitor is held up by a question to the worker, and then hears of both at once."""
    task = outgate.start("--task", "job", "--timeout", "2s", "--", "sh", "-c", "echo go; sleep 2")
    worker = task.expect("go").worker_pid
    with suspended(worker):
        asker = outgate.spawn(net.OUTGATE, "status", "job")
        task.await_workload()
    asker.wait()
    assert task.wait().returncode == 124 and task.log.one("end")["cause"] == "timeout"


def test_the_worker_does_not_cut_before_the_deadline(outgate):
    """A long `start` record makes the event loop's own clock lag."""
    policy = "allow ok.test:7\n" + "".join(f"allow n{n}.test\n" for n in range(50_000))
    task = outgate.run("--policy", outgate.write("policy", policy), "--timeout", "2s", "--",
                       "bash", "-c", "exec 3</dev/tcp/ok.test/7; read -u3; exit 0")
    assert task.returncode == 124 and task.log.one("end")["cause"] == "timeout"


def test_limit_idle_closes_a_silent_flow_but_not_the_task(outgate):
    task = run(outgate, "allow ok.test:7\nlimit idle 1s\n", """
        with contextlib.suppress(OSError):
            dial().recv(1)
        print(any(can_echo() for _ in range(10)))
    """)
    silent = task.log.find("close")[0]
    assert task.ok() == "True\n" and silent["error"] == "idle" and silent["duration_ms"] >= 990


def test_limit_log_ends_the_task_and_nothing_passes_unlogged(lab, outgate):
    task = run(outgate, "allow ok.test:7\nlimit log 20kB\n", """
        for _ in range(300):
            can_echo()
        threading.Event().wait()
    """)
    assert task.returncode != 0 and task.log.one("end")["cause"] == "log_full"
    assert 0 < len(lab.seen("tcp")) <= len(task.log.find("connect", verdict="allow")) < 100
    assert task.log_path.stat().st_size < 30_000


def test_replay_foresees_the_cut_that_a_budget_makes(outgate):
    code = f"upload(dial(port={net.DIGEST}), 50_000)"
    log = run(outgate, f"allow ok.test:{net.DIGEST}", code).log_path
    for size, cuts in ((50_000, 0), (49_999, 1)):
        policy = f"allow ok.test:{net.DIGEST} upload={size}"
        assert len(run(outgate, policy, code).log.find("close", reason="limit")) == cuts
        foreseen = outgate("policy", "replay", "--json", "--policy", "policy", log).stdout
        assert json.loads(foreseen)["now_denied"] == cuts


def test_a_reload_resets_no_budget_and_lifts_no_ceiling(outgate, received):
    policy = "allow *.sink.test:5000 upload=1000\n"
    task = outgate.start("--task", "job", "--ceiling", outgate.write("top", "*.sink.test:*"),
                         *command(outgate, policy, """
        upload(dial("a.sink.test", 5000), 600)
        print(*(can_echo("a.sink.test") for _ in range(3)), "waiting")
        input()
        upload(dial("b.sink.test", 5000), 600)
        print(can_echo())
    """)).expect("waiting")
    outgate("reload", "job", "--allow", "*.sink.test:5000,7 upload=1001",
            "--allow", "ok.test:7").ok()
    assert task.wait("\n").ok().endswith("False\n") and received(2) == 1001
    assert task.log.find("dns", host="ok.test", reason="ceiling")
    assert task.log.attempts(reason="port_not_listed") == 3
    outgate("policy", "replay", task.log_path).ok()
