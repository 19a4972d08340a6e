"""`log metrics`, printed and served."""

import gzip
import re
import socket
import urllib.request

import pytest
from lab.client import peak_memory, wait_for

from logbook import Task, chain, join, of_everything, of_hostility

DENIED = 'denials_total{reason="not_listed"}'


def series(text):
    pairs = (line.split(" ") for line in text.splitlines() if not line.startswith("#"))
    return {re.fullmatch("outgate_(.*)", name)[1]: int(value) for name, value in pairs}


def printed(outgate, *tasks):
    outgate.write("a.jsonl", b"".join(map(bytes, tasks)))
    return outgate("log", "metrics", "a.jsonl").ok()


class Server:
    def __init__(self, outgate, *logs, address="127.0.0.1:0", env={}):
        self.process = outgate.spawn("outgate", "log", "metrics", "--listen", address, *logs,
                                     env=env)
        wait_for(lambda: "/metrics" in self.process.stderr, "it to serve")
        self.port = int(re.search(r":(\d+)/metrics", self.process.stderr)[1])

    def scrape(self):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics") as response:
            assert "version=0.0.4" in response.headers["Content-Type"]
            return series(response.read().decode())

    def kill(self):
        self.process.popen.kill()
        self.process.wait()

    def await_ends(self, count):
        wait_for(lambda: self.scrape()['tasks_ended_total{cause="exit"}'] >= count, f"{count} ends")
        return self.scrape()


def test_promtool_accepts_them_and_no_log_adds_a_series(outgate):
    text = printed(outgate, of_everything(), *of_hostility())
    check = outgate.spawn("promtool", "check", "metrics").wait(text)
    assert check.ok() + check.stderr == ""
    assert series(text).keys() == series(printed(outgate, Task("idle"))).keys()
    assert series(text)['denials_total{reason="other"}'] > 0


def test_repeats_and_gaps_count_and_copies_do_not(outgate):
    assert series(printed(outgate, of_everything(), of_everything())).items() >= {
        DENIED: 3, 'denials_total{reason="metadata"}': 1, 'denials_total{reason="other"}': 5,
        'undescribed_total{cause="overrun"}': 5, 'allowed_total{event="http"}': 2,
        'flows_total{via="proxy"}': 1, 'flow_errors_total{error="reset"}': 1,
        'records_total{event="other"}': 1, "sent_bytes_total": 700, "received_bytes_total": 9000,
        'tasks_ended_total{cause="exit"}': 1, "tasks_started_total": 1}.items()


def test_questions_answers_responses_and_inbound_flows_count(outgate):
    task = Task("asks").add("question", host="no.test").add("approval", decision="refused")
    task.add("inbound", verdict="allow", via="inbound").add("close", via="inbound", sent=5)
    task.add("response", status=403, count=4).add("response", status=418)
    assert series(printed(outgate, task)).items() >= {
        'error_responses_total{status="403"}': 4, 'error_responses_total{status="other"}': 1,
        "questions_total": 1, 'approvals_total{decision="refused"}': 1, "sent_bytes_total": 5,
        'flows_total{via="inbound"}': 1, 'allowed_total{event="inbound"}': 1}.items()


def test_an_open_flow_counts_at_each_checkpoint_and_only_once(outgate):
    task = Task("long").flow(sent=10).add("checkpoint", totals={"sent": 510})
    assert series(printed(outgate, task))["sent_bytes_total"] == 510
    task.add("close", flow=9, sent=600)
    assert series(printed(outgate, task))["sent_bytes_total"] == 610
    task.add("end", totals={"sent": 610})
    assert series(printed(outgate, task))["sent_bytes_total"] == 610


def test_they_agree_with_a_real_task(outgate):
    task = outgate.sh("curl -s ok.test; for i in 1 2 3; do curl -s no.test; done",
                      "--allow", "ok.test")
    totals = task.log.one("end")["totals"]
    counted = series(outgate("log", "metrics", task.log_path).ok())
    assert counted[DENIED] == totals["denied"] == 3
    assert counted["received_bytes_total"] == totals["received"] > 0


def test_served_counters_follow_new_rotated_and_pruned_logs(outgate):
    folder, task = outgate.mkdir("followed"), Task("first").deny(host="no.test")
    (folder / "a.jsonl").write_bytes(bytes(task))
    server = Server(outgate, folder)
    assert server.scrape()[DENIED] == 1
    (folder / "a.jsonl.1.gz").write_bytes(gzip.compress(bytes(task)))
    (folder / "a.jsonl").unlink()
    (folder / "a.jsonl").write_bytes(join(chain(task.deny(host="no.test").end().records)[2:]))
    (folder / "b.jsonl").write_bytes(bytes(Task("second", 9).deny(host="no.test").end()))
    assert server.await_ends(2)[DENIED] == 3
    for path in folder.iterdir():
        path.unlink()
    (folder / "c.jsonl").write_bytes(bytes(Task("third", 19).deny(host="no.test").end()))
    assert server.await_ends(3)[DENIED] == 4


def test_a_restart_after_a_prune_goes_on_from_what_was_served(outgate):
    def restart(server):
        server.kill()
        return Server(outgate, folder)

    def write(name, at, count):
        task = Task(name, at).deny(host="no.test", count=count).end()
        (folder / f"{name}.jsonl").write_bytes(bytes(task))

    folder = outgate.mkdir("followed")
    write("old", 0, 5)
    write("kept", 100, 20)
    server = Server(outgate, folder)
    before = server.scrape()
    server = restart(server)
    assert server.scrape() == before and before[DENIED] == 25
    server.kill()
    (folder / "old.jsonl").unlink()
    write("meanwhile", 200, 1)
    server = Server(outgate, folder)
    assert server.scrape()[DENIED] == 26
    write("late", 50, 2)
    assert server.await_ends(4)[DENIED] == 28
    assert restart(server).scrape()[DENIED] == 28
    assert Server(outgate, folder / "kept.jsonl").scrape()[DENIED] == 20
    assert series(outgate("log", "metrics", folder).ok())[DENIED] == 23
    assert "other file" not in outgate("log", "show").stderr


def test_a_log_from_a_fast_clock_counts_once_across_a_restart(outgate):
    log = outgate.write("a.jsonl", bytes(Task("ahead", 2e9).deny(host="no.test").end()))
    for _ in range(2):
        server = Server(outgate, log)
        assert server.scrape()[DENIED] == 1
        server.kill()


def test_a_server_that_cannot_keep_its_counters_says_so_once_and_serves(outgate):
    folder = outgate.mkdir("followed")
    server = Server(outgate, folder, env={"XDG_STATE_HOME": "/dev/null"})
    server.scrape()
    (folder / "a.jsonl").write_bytes(bytes(Task("first").deny(host="no.test").end()))
    assert server.await_ends(1)[DENIED] == 1
    assert server.process.stderr.count("after a restart the counters may fall") == 1


def test_idle_and_bad_clients_keep_no_scraper_out(outgate):
    server = Server(outgate, outgate.mkdir("empty"), address=":0")
    idle = [socket.create_connection(("::1", server.port)) for _ in range(100)]
    for request, status in (b"\0\r\n", b"400"), (b"PUT / HTTP/1.0\r\n", b"405"), (
            b"GET /x HTTP/1.0\r\n", b"404"), (b"HEAD /metrics HTTP/1.0\r\n", b"200"):
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(request + b"\r\n")
            reply = client.makefile("rb").read()
            assert reply.split()[1] == status and reply.endswith(b"\r\n\r\n")
    assert server.scrape()[DENIED] == 0 and idle[0].recv(1) == b""
    for client in idle:
        client.close()
    for address, why in (f"{server.port}", "in use"), ("nine", "127.0.0.1:9464"):
        result = outgate("log", "metrics", "--listen", address, ".")
        assert result.returncode == 2 and why in result.stderr


@pytest.mark.stress
def test_memory_stays_flat_as_tasks_come_and_their_logs_go(outgate):
    folder, peaks = outgate.mkdir("followed"), []
    server = Server(outgate, folder)
    for turn in range(8):
        tasks = b"".join(bytes(Task(f"{turn}-{n}").end()) for n in range(70_000))
        (folder / f"{turn}.jsonl").write_bytes(tasks)
        server.await_ends(70_000 * (turn + 1))
        (folder / f"{turn}.jsonl").unlink()
        peaks.append(peak_memory(server.process.pid))
    assert server.scrape()["tasks_started_total"] == 560_000 and peaks[-1] < peaks[2] * 1.2
