"""--ask and `ask`: an attempt waits with nothing leaving, and goes on only as far as approved."""

import contextlib
import json
import random
import shutil
import socket
import time
from pathlib import Path

import pytest

import pages
from http2 import HOST, Client, Nginx, head
from inspected import Inspected
from lab import net
from lab.client import wait_for
from lab.sandbox import Sandbox, request
from pages import ROOT
from questions import asked, attempt, outcome, pending
from running import attach, container, create, tasks_folder

NO_PROXY = ("env", *(f"-u{name}" for name in ("http_proxy", "https_proxy", "HTTP_PROXY",
                                              "HTTPS_PROXY")))


def echoes(flow):
    return flow.send("ping").read(4) == b"ping"


def finish_after_approval(lab, outgate, target, *command, options=()):
    task = outgate.start("--task", "t", "--ask", *options, "--", *command)
    question = asked(outgate, target)
    assert lab.seen() == []
    outgate("approve", "t", target, "--why", "it is ours").ok()
    task.wait().ok()
    assert not task.log.find(verdict="deny") and len(task.log.find("question")) == 1
    return task, question


@pytest.mark.each_user
@pytest.mark.parametrize("wrapper", [(), NO_PROXY], ids=["proxy", "transparent"])
def test_curl_waits_with_nothing_leaving_and_goes_on(lab, outgate, wrapper):
    task, question = finish_after_approval(lab, outgate, "ok.test:443", *wrapper, "curl", "-sS",
                                           "https://ok.test/")
    assert "hello from ok.test" in task.stdout
    assert (question["host"], question["port"]) == ("ok.test", 443)
    approval, connect = task.log.one("approval"), task.log.one("connect")
    assert (approval["decision"], approval["why"], approval["waiting"]) == (
        "approved", "it is ours", 1)
    assert approval["by"] and "until" not in approval
    assert connect["approved"] and connect["flow"] == approval["flow"] == question["flow"]
    assert approval["seq"] < task.log.one("resolve")["seq"] < connect["seq"]


@pytest.mark.parametrize("wrapper", [(), NO_PROXY], ids=["proxy", "transparent"])
def test_git_waits_and_clones(lab, outgate, wrapper):
    lab.repository("app")
    lab.forget()
    finish_after_approval(lab, outgate, "ok.test:443", *wrapper, "git", "clone", "-q",
                          "https://ok.test/git/app")
    assert (outgate.work / "app/README").exists()


def test_pip_waits_and_downloads(lab, outgate):
    address, pem = lab.site("packages.test")
    lab.serve(["/usr/bin/python3", ROOT / "tests/system/project/registry.py", address, pem],
              address, 443)
    lab.forget()
    wheel, = Path("/usr/share/python-wheels").glob("pip-*.whl")
    finish_after_approval(lab, outgate, "packages.test:443", "/usr/bin/python3", f"{wheel}/pip",
                          "download", "-q", "--retries", "0", "--disable-pip-version-check",
                          "--cert", net.CA, "-i", "https://packages.test/simple/", "greet")
    assert list(outgate.work.glob("greet-*.whl"))


def test_an_attached_container_and_a_public_address_wait_too(lab, outgate):
    process = container(outgate)
    task = attach(outgate, process, "--ask")
    sandbox = Sandbox(lab, process.pid)
    for address in net.OK4, net.OK6:
        flow = sandbox.connect(address, net.ECHO)
        target = asked(outgate, f"{net.bracket(address)}:7")["target"]
        assert not lab.seen(address=address)
        task("approve", target).ok()
        assert echoes(flow)


def test_no_type_of_question_is_looked_up_and_local_names_are_not_asked_about(lab, outgate):
    task = create(outgate, "--ask")
    sandbox = task.sandbox()
    assert sandbox.standin("data.no.test").startswith("198.19.")
    for name, kind in [("no.test", kind) for kind in ("AAAA", "TXT", "MX", "HTTPS")] + [
            ("_http._tcp.no.test", "SRV")]:
        reply = sandbox.lookup(name, kind)
        assert (reply.rcode(), reply.answer) == (0, [])
    for name in "ok.test.default.svc.cluster.local", "metadata.google.internal", "printer":
        assert sandbox.lookup(name).rcode() == 3
    assert pending(outgate) == [] and lab.seen() == []
    assert len(task.stop().find("dns", verdict="ask")) == 6


def test_repeats_join_one_question_and_a_refusal_is_remembered(lab, outgate):
    task = create(outgate, "--ask")
    sandbox = task.sandbox()
    held = [attempt(sandbox, "no.test", path="/first?a=b"), attempt(sandbox, "no.test"),
            sandbox.connect("no.test", 80).send(request("/", "no.test"))]
    question = asked(outgate, "no.test:80", 3)
    assert (question["method"], question["path"], question["query_bytes"]) == ("GET", "/first", 3)
    assert task("refuse", "NO.test.").ok() == "refused no.test:80 (3 waiting)\n"
    assert [outcome(each) for each in [*held, attempt(sandbox, "no.test")]] == ["not_approved"] * 4
    assert pending(outgate) == [] and lab.seen() == []
    task("approve", "no.test:80").ok()
    assert outcome(attempt(sandbox, "no.test")) == 200
    records = task.stop()
    assert len(records.find("question")) == 1
    assert records.attempts("connect", reason="not_approved") == 4


def test_a_timeout_denies_and_is_not_remembered(lab, outgate):
    task = create(outgate, "--ask", "--ask-timeout", "50ms")
    sandbox = task.sandbox()
    assert [outcome(attempt(sandbox, "no.test")) for _ in range(2)] == ["not_approved"] * 2
    assert sandbox.is_cut("no.test", net.ECHO) and lab.seen() == []
    assert len(task.stop().find("question")) == 3


def test_a_question_outlasts_a_client_that_gives_up(lab, outgate):
    task = create(outgate, "--ask")
    sandbox = task.sandbox()
    first = sandbox.proxy().send(request("ok.test:443", "ok.test:443", method="CONNECT"))
    asked(outgate, "ok.test:443")
    first.socket.close()
    asked(outgate, "ok.test:443", 0)
    task("approve", "ok.test", "--once").ok()
    assert lab.seen() == []
    sandbox.open("connect", "ok.test", 443)
    sandbox.proxy().send(request("ok.test:443", "ok.test:443", method="CONNECT"))
    asked(outgate, "ok.test:443")
    assert task.log.one("connect", verdict="deny")["detail"] == "the client left"


def test_a_program_that_gave_up_is_still_named(outgate):
    task = outgate.start("--ask", "--", "sh", "-c", "curl -s https://ok.test/ & read x; kill -9 $!")
    assert asked(outgate, "ok.test:443")["process"]["exe"] == "/usr/bin/curl"
    task.wait()
    assert task.log.one("connect")["process"] == task.log.one("question")["process"]


def test_once_covers_what_waits_and_no_more(outgate):
    task = create(outgate, "--ask")
    sandbox = task.sandbox()
    flows = [sandbox.connect("ok.test", net.ECHO) for _ in range(2)]
    asked(outgate, "ok.test:7", 2)
    task("approve", "ok.test", "--once").ok()
    task("reload", "--allow", "example.com").ok()
    assert all(map(echoes, flows))
    sandbox.connect("ok.test", net.ECHO)
    asked(outgate, "ok.test:7")
    task("refuse", "ok.test").ok()
    assert [flow.rest() for flow in flows] == [b"", b""]


def test_an_approval_that_runs_out_closes_what_it_opened(outgate):
    task = create(outgate, "--ask")
    sandbox = task.sandbox()
    flow = sandbox.connect("ok.test", net.ECHO)
    asked(outgate, "ok.test:7")
    task("approve", "ok.test:7", "--for", "1h").ok()
    assert echoes(flow)
    task("approve", "ok.test:7", "--for", "20ms").ok()
    assert flow.rest() == b""
    sandbox.connect("ok.test", net.ECHO)
    asked(outgate, "ok.test:7")
    records = task.stop()
    assert records.one("close")["error"] == "revoked"
    assert records.find("approval")[0]["until"] > records[-1]["time"]


def test_the_statement_asks_for_its_pattern_and_keeps_a_wider_rule_s_conditions(outgate):
    outgate.write("p", "ask *.no.test:80\nallow a.no.test\nallow *.ok.test methods=GET\n"
                  "ask admin.ok.test\n")
    assert outgate("policy", "check", "p").returncode == 0
    assert "not_approved" in outgate("policy", "explain", "--policy", "p", "admin.ok.test").stdout
    task = create(outgate, "--policy", "p")
    sandbox = task.sandbox()
    assert [outcome(attempt(sandbox, *to)) for to in (
        ["a.no.test"], ["b.no.test", 8080], ["example.com"], ["www.ok.test"])] == [
        200, "not_listed", "not_listed", 200]
    held = [attempt(sandbox, "b.no.test"),
            sandbox.proxy().send(request("http://admin.ok.test/", "admin.ok.test", method="PUT"))]
    asked(outgate, "admin.ok.test:80")
    assert "a wider rule" in task("approve", "admin.ok.test", "--save", "p").stderr
    for host in "b.no.test", "admin.ok.test":
        task("approve", host).ok()
    assert list(map(outcome, held)) == [200, "request_not_listed"]


@pytest.mark.parametrize("policy, target, reason", [
    ("ask a.test\nallow a.test", "a.test", None),
    ("ask .a.test\nallow *", "a.test", "not_approved"),
    ("ask a.test:22\nallow a.test:*", "a.test:22", "not_approved"),
    ("ask a.test:*\nallow a.test:22", "a.test:22", None),
    ("ask a.test:*\nallow a.test:22", "a.test:23", "not_approved"),
    ("ask a.test\ndeny .test", "a.test", "denied_by_rule"),
    ("ask *", "a.local", "not_listed"), ("ask *.local", "a.local", "not_approved"),
    ("ask 0.0.0.0/0", net.OK4, "not_approved"), ("ask 0.0.0.0/0", net.PRIVATE4, "direct_address")])
def test_the_more_specific_of_ask_and_allow_decides(outgate, policy, target, reason):
    for text in policy, "\n".join(reversed(policy.splitlines())):
        answer = outgate("policy", "explain", "--json", "--policy", outgate.write("p", text),
                         target)
        assert json.loads(answer.stdout).get("reason") == reason


def test_no_approval_opens_what_is_closed(lab, outgate):
    outgate.write("p", f"deny no.test\ndeny {net.EXAMPLE4}\ndeny [{net.EXAMPLE6}]\n")
    outgate.write("c", "allow *:* private\ndeny beyond.ok.test\nask asked.ok.test\n")
    task = create(outgate, "--ask", "--policy", "p", "--ceiling", "c")
    sandbox = task.sandbox()
    for host, reason in {"no.test": "denied_by_rule", "beyond.ok.test": "ceiling",
                         "asked.ok.test": "ceiling", net.METADATA4: "metadata",
                         net.PRIVATE4: "direct_address", "127.0.0.1": "host_address",
                         "host.outgate.internal": "not_listed"}.items():
        refusal = task("approve", f"{host}:80")
        assert refusal.returncode == 2 and reason in refusal.stderr
        assert outcome(attempt(sandbox, host)) == reason
    for host, reason in {"metadata.test": "metadata", "private.test": "private_address",
                         "loopback.test": "host_address", "example.com": "denied_by_rule"}.items():
        held = attempt(sandbox, host)
        asked(outgate, f"{host}:80")
        task("approve", host).ok()
        assert outcome(held) == reason
    assert not lab.seen("tcp")


def test_a_reload_settles_what_it_decides_and_keeps_the_rest(outgate):
    task = create(outgate, "--ask")
    sandbox = task.sandbox()
    held = [attempt(sandbox, host) for host in ("ok.test", "no.test", "example.com")]
    asked(outgate, "example.com:80")
    task("reload", "--policy", outgate.write("p", "ok.test\ndeny no.test\n")).ok()
    assert list(map(outcome, held[:2])) == [200, "denied_by_rule"]
    assert [question["host"] for question in pending(outgate)] == ["example.com"]
    task("approve", "example.com").ok()
    task("reload", "--allow", "ok.test").ok()
    assert outcome(held[2]) == outcome(attempt(sandbox, "example.com")) == 200


@pytest.mark.parametrize("seed", range(4))
def test_races_leave_exact_counts(lab, outgate, seed):
    chance = random.Random(seed)
    task = create(outgate, "--ask", "--ask-timeout", f"{[20, 60, 150, 9000][seed]}ms")
    sandbox, hosts = task.sandbox(), [f"h{number}.ok.test" for number in range(6)]
    commands = [[word, task.name, f"{host}:80"] for host in hosts for word in ("approve", "refuse")]
    commands += [["reload", task.name, "--add", "--allow", host] for host in hosts[:2]]
    chance.shuffle(commands)
    commands.insert(chance.randrange(8, 14), ["stop", task.name])
    held = [attempt(sandbox, host) for host in hosts * 3]
    wait_for(lambda: len(task.log.find("question")) >= len(hosts), "the questions")
    racers = [outgate.spawn(net.OUTGATE, *command) for command in commands]
    answers = sum(racer.wait().stdout.endswith("waiting)\n") for racer in racers)
    served = sum(b" 200 " in each.rest()[:20] for each in held)
    task.ended()
    records = task.log
    allowed = records.find("connect", verdict="allow")
    assert len(allowed) + records.attempts("connect", verdict="deny") == len(held)
    assert served <= len(lab.seen("tcp")) <= len(allowed) == len(records.find("close"))
    assert len(records.find("approval")) == answers
    assert records[-1]["totals"]["denied"] == len(held) - len(allowed)
    for record in (record for record in allowed if record.get("approved")):
        assert any(answer["seq"] < record["seq"] for answer in
                   records.find("approval", host=record["host"], decision="approved"))
    outgate("log", "verify", task.info["log"]).ok()


def test_questions_and_the_names_lent_for_them_are_limited(outgate):
    task = create(outgate, "--ask", "--policy", outgate.write("p", "ok.test\nlimit names 1\n"))
    sandbox = task.sandbox()
    held = [sandbox.connect(f"h{number}.no.test", 80).send(request("/", f"h{number}.no.test"))
            for number in range(64)]
    asked(outgate, "h63.no.test:80")
    assert outcome(attempt(sandbox, "more.no.test")) == "limit"
    assert outcome(attempt(sandbox, "ok.test")) == 200
    task("approve", "h0.no.test").ok()
    assert outcome(held[0]) == "limit"
    assert [record["limit"] for record in task.stop().find("connect", reason="limit")] == [
        "questions", "names"]


@pytest.mark.stress
def test_held_attempts_and_lent_names_are_limited(outgate):
    sandbox = create(outgate, "--ask").sandbox()
    assert [sandbox.lookup(f"h{number}.no.test").rcode() for number in range(4097)] == [
        0] * 4096 + [3]
    for _ in range(1024):
        attempt(sandbox, "no.test")
    asked(outgate, "no.test:80", 1024)
    assert outcome(attempt(sandbox, "no.test")) == "limit"


@pytest.mark.stress
def test_answers_are_limited(outgate):
    task = create(outgate, "--ask")
    for port in range(1, 4097):
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(tasks_folder(outgate) / task.name / "control"))
            control.sendall(json.dumps({"command": "refuse", "target": f"no.test:{port}"}).encode())
            control.shutdown(socket.SHUT_WR)
            assert b"refused" in control.recv(1000)
    assert "up to 4096 answers" in task("approve", "ok.test:80").stderr
    task("approve", "no.test:80").ok()


@pytest.mark.stress
def test_an_attempt_outwaits_the_limits_on_handshakes_and_silence(outgate):
    task = create(outgate, "--ask", "--policy", outgate.write("p", "limit idle 5s"))
    sandbox = task.sandbox()
    held = [attempt(sandbox, "ok.test"), sandbox.connect("ok.test", 80).send(request())]
    time.sleep(32)  # the time itself is what is tested
    task("approve", "ok.test").ok()
    assert list(map(outcome, held)) == [200, 200]


def test_run_says_on_its_terminal_what_waits_and_a_profile_may_ask(outgate, terminal):
    outgate.write(outgate.home / ".config/outgate/profiles/asks.profile",
                  "ask ok.test\nask-timeout 1m\n")
    task = outgate.start("--task", "t", "--profile", "asks", "--", "curl", "-s", "http://ok.test/",
                         **terminal.attached)
    terminal.expect("`outgate approve t ok.test:80`")
    outgate("approve", "t", "ok.test:80").ok()
    terminal.expect("hello from ok.test")
    task.wait().ok()


def test_the_guide(outgate):
    assert len(pages.run(outgate, "docs/approvals.md", links=(), varying=[r"pid \d+"])) == 4


def test_the_workload_can_neither_answer_nor_steer_the_terminal(lab, outgate):
    lab.dns("pastebin.com", net.NO4)
    task = outgate.start("--task", "t", "--ask", "--ro", net.OUTGATE, "--", "sh", "-c", f"""
        XDG_RUNTIME_DIR={tasks_folder(outgate).parent} {net.OUTGATE} approve t pastebin.com
        echo "status $?"
        curl -s --request-target "$(printf 'http://pastebin.com/\\302\\233\\342\\200\\256x')" \
            http://pastebin.com/""")
    question = asked(outgate, "pastebin.com:80")
    assert [warning["code"] for warning in question["warnings"]] == ["shared_host"]
    shown = outgate("pending", "t").ok()
    assert shown.isascii() and "warning: shared_host" in shown and "GET /" in shown
    outgate("stop", "t").ok()
    assert "status 0" not in task.wait().stdout and not task.log.find("approval")
    assert task.log.one("connect")["detail"] == "the task has ended"


def test_save_adds_a_rule_but_never_where_the_workload_can_write(outgate):
    outgate.write("own.policy", "\ufeffask ok.test\r\nexample.com")
    elsewhere = outgate.mkdir("elsewhere")
    (outgate.work / "link").symlink_to(elsewhere / "new.policy")
    sandbox = outgate.sandbox("--task", "t", "--policy", "own.policy")
    for file in "new.policy", "link":
        assert "could change" in outgate("approve", "t", "ok.test", "--save", file).stderr
    assert not sandbox.task.log.find("approval") and not (elsewhere / "new.policy").exists()
    for file in "own.policy", "own.policy", elsewhere / "new.policy":
        outgate("approve", "t", "ok.test:443", "--save", file).ok()
    assert (outgate.work / "own.policy").read_bytes().endswith(b"com\r\nallow ok.test:443\r\n")
    assert (elsewhere / "new.policy").read_text() == "allow ok.test:443\n"
    outgate("policy", "explain", "--policy", "own.policy", "ok.test").ok()


def test_a_saved_rule_ends_with_its_approval_and_may_lie_beside_the_working_folder(outgate):
    outgate.sandbox("--task", "t", "--ask")
    saved, path = outgate.mkdir("beside") / "p", "../beside/p"
    until = json.loads(outgate("approve", "t", "ok.test:443", "--for", "10m", "--why", "docs",
                               "--save", path, "--json").ok())["until"]
    outgate("approve", "t", "no.test:443", "--once", "--save", path).ok()
    timed, lasting = saved.read_text().splitlines()
    assert timed.startswith(f"allow ok.test:443 until={until[:10]}")
    assert lasting == "allow no.test:443"
    outgate("policy", "explain", "--policy", path, "ok.test").ok()
    (outgate.work / "sub").mkdir()
    assert "could change" in outgate("approve", "t", "ok.test", "--save", f"sub/../{path}").stderr


def test_a_host_whose_saved_rule_has_ended_is_asked_about_again(outgate):
    task = create(outgate, "--ask", "--policy",
                  outgate.write("p", "allow ok.test:80 until=2020-01-01"))
    held = attempt(task.sandbox(), "ok.test")
    asked(outgate, "ok.test:80")
    task("approve", "ok.test").ok()
    assert outcome(held) == 200


@pytest.mark.parametrize("words, message", [
    (["*.ok.test"], "one host and one port"), (["ok.test:1-9"], "one host and one port"),
    (["ok.test", "--for", "10"], "--for 10"), (["ok.test", "--once", "--for", "1m"], "only one"),
    (["ok.test:81"], "not_listed"), ([net.HOST4], "host_address")])
def test_a_wrong_answer_says_why(outgate, words, message):
    refusal = create(outgate, "--policy", outgate.write("p", "ask 0.0.0.0/0"))("approve", *words)
    assert refusal.returncode == 2 and message in refusal.stderr


def program(outgate, script):
    path = outgate.mkdir("outside") / "decide"
    path.write_text(f"#!/bin/sh\ncd {path.parent}\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.mark.each_user
def test_the_command_gets_the_question_outside_and_its_status_answers(lab, outgate):
    decide = program(outgate, """read -r question; printf '%s\\n' "$question" >>questions
        case $question in *'"ok.test"'*) curl -s http://example.com/;; *) exit 3;; esac""")
    task = outgate.sh("curl -s http://ok.test/a; curl -s http://no.test/; curl -s http://no.test/",
                      "--ask", "--ask-command", decide, "--label", "job=7")
    assert "hello from ok.test" in task.stdout
    first, _ = map(json.loads, (decide.parent / "questions").read_text().splitlines())
    assert (first["host"], first["path"], first["labels"]) == ("ok.test", "/a", {"job": "7"})
    assert [(record["decision"], record["by"], record["why"])
            for record in task.log.find("approval")] == [
        ("approved", "--ask-command", "hello from example.com"),
        ("refused", "--ask-command", "it exited with status 3")]


def test_a_person_s_answer_ends_the_command(outgate):
    decide = program(outgate, "echo $$ >pid.new; mv pid.new pid; exec sleep 600")
    task = create(outgate, "--ask", "--ask-command", decide)
    held = attempt(task.sandbox(), "ok.test")
    wait_for((decide.parent / "pid").exists, "the command")
    process = Path("/proc", (decide.parent / "pid").read_text().strip())
    task("approve", "ok.test").ok()
    wait_for(lambda: not process.exists(), "the command to end")
    assert outcome(held) == 200 and len(task.stop().find("approval")) == 1


def test_a_command_that_the_workload_could_change_is_refused(outgate):
    task = outgate.run("--ask", "--ask-command", outgate.write("decide", "#!/bin/sh\n", 0o755),
                       "--", "true")
    assert task.returncode == 125 and "could change" in task.stderr


def test_the_command_may_have_a_relative_path_and_must_exist(outgate):
    program(outgate, 'echo "$1"')
    task = outgate.run("--ask", "--ask-command", "../outside/decide now", "--", "curl", "ok.test")
    assert task.log.one("approval")["why"] == "now"
    for missing in "../outside/decode", "/etc/passwd":
        task = outgate.run("--ask", "--ask-command", missing, "--", "true")
        assert task.returncode == 125 and f"cannot run {missing}" in task.stderr


def test_a_task_that_nobody_could_answer_does_not_start(outgate):
    for options in ["--ask"], ["--policy", outgate.write("p", "ask ok.test")]:
        task = outgate.run(*options, "--", "true", env={"XDG_RUNTIME_DIR": None})
        assert task.returncode == 125 and "XDG_RUNTIME_DIR" in task.stderr
    outgate.run("--ask", "--ask-command", "true", "--", "curl", "-f", "ok.test",
                env={"XDG_RUNTIME_DIR": None}).ok()


@pytest.mark.parametrize("wrapper", [(), NO_PROXY], ids=["proxy", "transparent"])
@pytest.mark.parametrize("version", ["1.1", "2"])
def test_an_inspected_host_is_held_and_keeps_its_conditions(lab, outgate, version, wrapper):
    Nginx(lab)
    lab.forget()
    policy = outgate.write("p", f"allow * methods=GET\nask {HOST}")
    curl = f"curl -sS --http{version} -w ' %{{http_code}} %{{http_version}}\\n' -o /dev/null"
    task = outgate.start("--task", "t", "--policy", policy, "--", *wrapper, "sh", "-c",
                         f"{curl} https://{HOST}/version; {curl} -d x https://{HOST}/version")
    asked(outgate, f"{HOST}:443")
    assert lab.seen() == []
    outgate("approve", "t", HOST).ok()
    assert task.wait().ok().split() == ["200", version, "403", version]
    assert task.log.one("http", verdict="allow")["approved"]


@pytest.mark.parametrize("http2", [True, False])
def test_streams_end_with_their_approval_and_the_next_connection_asks(lab, outgate, http2):
    nginx = Nginx(lab, http2, "keepalive_requests 2;")
    task = Inspected(outgate, f"allow * inspect\nask {HOST}", "--task", "t")
    outgate("approve", "t", f"{HOST}:443").ok()
    client = Client(task)
    assert [client.ask(head("/version")).status for _ in range(3)] == [200] * 3
    events = client.start(head("/mock/events"))
    client.until(lambda: client.answers[events].body)
    outgate("refuse", "t", f"{HOST}:443").ok()
    with contextlib.suppress(AssertionError, OSError):
        client.ask(head("/after"))
    assert task.box.finish().find("close", error="revoked")
    assert not [seen for seen in nginx.seen() if "/after" in seen["line"]]


@pytest.mark.parametrize("http2", [True, False])
def test_once_covers_the_streams_of_one_connection(lab, outgate, http2):
    Nginx(lab, http2)
    policy = outgate.write("p", f"allow * inspect\nask {HOST}")
    task = outgate.start("--task", "t", "--policy", policy, "--", "h2load", "-n20", "-m5",
                         f"https://{HOST}/version")
    asked(outgate, f"{HOST}:443")
    outgate("approve", "t", HOST, "--once").ok()
    assert "20 2xx" in task.wait().ok() and len(task.log.find("question")) == 1


@pytest.mark.parametrize("pressed, status", [("approve", 200), ("refuse", "not_approved")])
def test_the_example_shows_a_desktop_notice(outgate, pressed, status):
    mock = program(outgate, f'printf "%s\\n" "$@" >arguments; echo {pressed}')
    folder = mock.rename(mock.with_name("notify-send")).parent
    task = create(outgate, "--ask", "--ask-command",
                  shutil.copy(ROOT / "examples/ask-desktop.py", folder),
                  env={"PATH": f"{folder}:/usr/bin:/bin"})
    assert outcome(attempt(task.sandbox(), "ok.test", path="/<b>&")) == status
    assert "GET /&lt;b&gt;&amp;" in (folder / "arguments").read_text()


def test_the_log_tools_understand_approvals(outgate):
    task = create(outgate, "--ask")
    sandbox = task.sandbox()
    held = [sandbox.connect(host, 80).send(request("/", host)) for host in ("ok.test", "no.test")]
    asked(outgate, "no.test:80")
    task("approve", "ok.test", "--for", "1h", "--why", "docs\x1b[2J").ok()
    task("refuse", "no.test").ok()
    assert list(map(outcome, held)) == [200, "not_approved"]
    task.stop()
    log = task.info["log"]
    shown = outgate("log", "show", log).ok()
    assert "approved by=" in shown and "docs\\x1b[2J" in shown
    for form in "csv", "ecs", "ocsf":
        assert "refused" in outgate("log", "export", "--format", form, log).ok()
    proposal = json.loads(outgate("policy", "suggest", "--json", log).ok())
    assert [(rule["statement"], rule["approved"]) for rule in proposal["rules"]] == [
        ("allow ok.test:80", 1)]
    assert [denial["reason"] for denial in proposal["denied"]] == ["not_approved"]

    def changes(*options):
        result = json.loads(outgate("policy", "replay", "--json", *options, log).stdout)
        return {(change["host"], change["reason"]) for change in result["changes"]}
    assert changes() == changes("--allow", "ok.test:80") == set()
    assert changes("--policy", outgate.write("p", "ask *.test\n")) == set()
    assert changes("--allow", "example.com") == {("ok.test", "not_listed")}
