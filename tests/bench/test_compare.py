"""The benchmark gives no figure to work that was not done."""

import contextlib
import json
import os
import socket
import subprocess
import threading
import types

import pytest

from bench.compare import contenders, jobs, report, sites, verdict
from bench.compare.rig import Failure, serving
from bench.compare.rows import ROWS
from lab import client

LOAD = os.environ.get("LAB_LOAD", "build/tests/bench/load/load")
ROW = {row.name: row for row in ROWS}
ORIGIN_PORT = 4443


@pytest.fixture(scope="module", autouse=True)
def origin(tmp_path_factory):
    client.check_seal()
    with serving([LOAD, "origin", "--address=127.0.0.1", f"--port={ORIGIN_PORT}"],
                 tmp_path_factory.mktemp("origin") / "output", ORIGIN_PORT):
        yield


def load(port, *arguments):
    return subprocess.run([LOAD, *arguments, "--address=127.0.0.1", f"--port={port}", "--most=1"],
                          capture_output=True, text=True, input="")


def pump(source, sink, change):
    offset = 0
    with contextlib.suppress(OSError):
        while (data := source.recv(1 << 20)) and (changed := change(offset, data)) is not None:
            sink.sendall(changed)
            offset += len(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def intact(offset, data):
    return data


@contextlib.contextmanager
def relay(up=intact, down=intact, proxy_reply=None):
    """A way to the origin for one connection. A change that returns None cuts it."""
    def serve():
        with listener.accept()[0] as near, \
                socket.create_connection(("127.0.0.1", ORIGIN_PORT)) as far:
            if proxy_reply:
                near.recv(1024)
                near.sendall(proxy_reply)
            other = threading.Thread(target=pump, args=(near, far, up))
            other.start()
            pump(far, near, down)
            other.join()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield listener.getsockname()[1]
        thread.join()


def at(position, replacement):
    def change(offset, data):
        index = position - offset
        if not 0 <= index < len(data):
            return data
        return replacement and data[:index] + replacement(data[index]) + data[index + 1:]
    return change


def flip(byte):
    return bytes([byte ^ 1])


def double(byte):
    return bytes([byte, byte])


@pytest.mark.parametrize("kind", ["tunnels", "trips", "download", "upload", "hold"])
def test_a_sound_tunnel_counts(kind):
    with relay(proxy_reply=b"HTTP/1.1 200 OK\r\n\r\n") as port:
        done = load(port, kind, "--proxy")
    assert (done.returncode, json.loads(done.stdout)["count"]) == (0, 1)


@pytest.mark.parametrize("kind, fault, message", [
    (["tunnels"], {"down": at(0, None)}, "not its hello"),
    (["tunnels"], {"down": at(516, flip)}, "not its hello"),
    (["tunnels"], {"down": at(516, double)}, "not its hello"),
    (["tunnels", "--proxy"], {"proxy_reply": b"HTTP/1.1 403 Forbidden\r\n\r\n"}, "403"),
    (["trips"], {"down": at(520, flip)}, "wrong bytes"),
    (["download"], {"down": at(5_000_000, None)}, "short or wrong"),
    (["download"], {"down": at(5_000_000, double)}, "short or wrong"),
    (["upload"], {"up": at(5_000_000, double)}, "short or wrong"),
])
def test_a_faulty_tunnel_gives_no_result(kind, fault, message):
    with relay(**fault) as port:
        done = load(port, *kind)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_a_broken_download_leaves_the_origin_sound():
    with relay(down=at(5_000_000, None)) as port:
        assert load(port, "download").returncode == 1
    assert load(ORIGIN_PORT, "download").returncode == 0


def test_a_held_tunnel_must_still_work():
    with relay(down=at(517, None)) as port:
        assert load(port, "hold").returncode == 1


@pytest.mark.parametrize("code, address, status", [
    (0, "198.19.0.7", 0), (3, "198.19.0.7", 1), (0, "10.0.0.1", 1)])
def test_only_the_right_answer_counts(code, address, status):
    def answer():
        question, asker = server.recvfrom(512)
        server.sendto(question[:2] + bytes([0x81, code, 0, 1, 0, 1]) + question[8:]
                      + bytes.fromhex("c00c 0001 0001 0000001e 0004") + socket.inet_aton(address),
                      asker)

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        threading.Thread(target=answer, daemon=True).start()
        assert load(server.getsockname()[1], "questions", "198.19.0.0").returncode == status


def test_a_log_must_hold_every_operation(tmp_path):
    (tmp_path / "log").write_text("one\ntwo\n")
    with pytest.raises(Failure, match="2 lines, of 3"):
        contenders.check_log(types.SimpleNamespace(records=3), tmp_path / "log")


@pytest.mark.parametrize("row, medians, failures, met", [
    ("download", {"outgate": 12, "HAProxy": 9, "nginx": 10, "Squid": 1, "kernel": 20}, {}, True),
    ("download", {"outgate": 12, "HAProxy": 9, "nginx": 11, "Squid": 1, "kernel": 20}, {}, False),
    ("download", {"outgate": 12, "HAProxy": 9}, {}, None),
    ("sni", {"outgate": 12, "HAProxy": 13, "nginx": 10}, {}, True),
    ("sni", {"outgate": 10, "HAProxy": 9, "kernel": 20}, {"nginx": "broke"}, None),
    ("sni", {"outgate": 10, "HAProxy": 9}, {}, None),
    ("run", {"outgate": 20, "bubblewrap": 10}, {}, True),
    ("run", {"outgate": 21, "bubblewrap": 10}, {}, False),
    ("run-inspect", {"outgate": 24, "no inspection": 20, "outgate at BASE": 30}, {}, False),
    ("far-inspect", {"outgate": 6, "no sandbox": 10, "mitmproxy": 5}, {}, True),
    ("far-inspect", {"outgate": 8, "no sandbox": 10, "mitmproxy": 20}, {}, False),
    ("checkout", {"outgate": 30, "empty folder": 25, "outgate at BASE": 19}, {}, False),
    ("checkout", {"outgate": 30, "empty folder": 19, "outgate at BASE": 20}, {}, True),
    ("checkout", {"outgate": 30, "empty folder": 19}, {}, False),
    ("tunnel-memory", {"outgate": 1.1, "HAProxy": 3}, {}, False),
])
def test_a_target_is_judged_against_the_named_peer_or_every_one(row, medians, failures, met):
    figures = {name: verdict.summarise([{"value": value}]) for name, value in medians.items()}
    assert verdict.judge(ROW[row], figures, failures).get("met") is met


@pytest.mark.parametrize("output, second, message", [
    ("200 1024 1\n200 1024 1", b"good", None),
    ("200 1024 1\n200 1024 1", b"evil", "wrong bytes"),
    ("200 1024 1", b"good", "statuses and sizes"),
    ("200 1024 1\n403 1024 1", b"good", "statuses and sizes"),
    ("200 1024 1\n200 1023 1", b"good", "statuses and sizes"),
    ("200 1024 1\n200 1024 0", b"good", "1 connections, for 2")])
def test_a_job_must_fetch_what_it_should(tmp_path, monkeypatch, output, second, message):
    monkeypatch.setattr(sites, "ROOT", tmp_path)
    sites.write_files(tmp_path, {"reply": b"good", "copy1": b"good", "copy2": second})
    with pytest.raises(Failure, match=message) if message else contextlib.nullcontext():
        jobs.Fetches("reply", 2, 2).check(output, tmp_path, trial=True)


def judged(ours, busy=(99, 99), load_busy=50):
    figures = {name: verdict.summarise([{"value": value, "busy": share, "load_busy": load_busy}
                                        for value in values])
               for name, values, share in zip(("outgate", "Squid"), (ours, [10] * len(ours)), busy)}
    return verdict.judge(ROW["connect"], figures, {})


@pytest.mark.parametrize("busy, load_busy, outcome", [
    ((99, 99), 99, "met"), ((40, 40), 40, "met"),
    ((60, 99), 99, "limited by the load"), ((99, 60), 130, "limited by the load")])
def test_a_row_that_the_load_limits_is_not_judged(busy, load_busy, outcome):
    result = judged([30], busy, load_busy)
    assert (report.outcome(result), "met" in result) == (outcome, outcome == "met")


@pytest.mark.parametrize("ours, outcome", [
    ([19, 21, 22], "met, within the noise"), ([18, 19, 21], "missed, within the noise"),
    ([17, 18, 19], "missed"), ([1] + [21] * 8, "met")])
def test_a_result_says_when_noise_could_turn_it(ours, outcome):
    assert report.outcome(judged(ours)) == outcome


@pytest.mark.parametrize("count, ranks", [
    (1, [1, 1]), (8, [1, 8]), (9, [2, 8]), (15, [4, 12]), (41, [14, 28])])
def test_the_interval_is_the_sign_tests(count, ranks):
    assert verdict.interval(range(count, 0, -1)) == ranks


def test_publishing_keeps_the_text_around_the_figures(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("top\n<!-- make bench: begin -->\nold\n<!-- make bench: end -->\nend\n")
    report.publish("new\\1\n", page)
    assert page.read_text() == ("top\n<!-- make bench: begin -->\n\nnew\\1\n\n"
                                "<!-- make bench: end -->\nend\n")
