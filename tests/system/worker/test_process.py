"""Records name the program that made the attempt, and the sandbox gains nothing by that."""

import csv
import json
import os
import signal

import pytest
from lab import net
from lab.client import await_sleep, suspended, wait_for

from older import without_landlock
from running import Task, container

CURL = "/usr/bin/curl"
PYTHON = os.path.realpath("/usr/bin/python3")
CLIENT = """
import os, socket, subprocess, sys
def query(name):
    return bytes([0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1]) + name + b"\\4test\\0\\0\\1\\0\\1"
def dial():
    return socket.create_connection(("198.18.0.1", 3128))
def attempt(host, s=None):
    with s or dial() as s:
        s.sendall(b"CONNECT %s:443 HTTP/1.1\\r\\n\\r\\n" % host.encode())
        assert b" 403 " in s.recv(4096)
"""


def exes(log, event, **fields):
    return {record.get("process", {}).get("exe") for record in log.find(event, **fields)}


@pytest.mark.each_user
def test_a_denied_curl_is_named_with_its_own_pid_on_every_path(outgate):
    ways = {
        ("connect", "a.no.test"): "https://a.no.test/",
        ("connect", "b.no.test"): "http://b.no.test/",
        ("connect", "c.no.test"): "-x [fd6f:7574::1]:3128 https://c.no.test/",
        ("dns", "d.no.test"): "--noproxy '*' https://d.no.test/",
        ("connect", "e.ok.test"): "--noproxy '*' https://e.ok.test:8443/",
        ("http", "example.com"): "http://example.com/closed",
        ("tls", "f.ok.test"): "--connect-to no.test:443:f.ok.test:443 https://no.test/",
    }
    script = "".join(f"curl -so /dev/null {words} & echo $!; wait; " for words in ways.values())
    task = outgate.sh(script, "--allow", ".ok.test", "--allow", "example.com paths=/open")
    for (event, host), pid in zip(ways, task.ok().split(), strict=True):
        found = task.log.find(event, host=host, verdict="deny")
        assert found, (event, host)
        assert all(record["process"] == {"pid": int(pid), "exe": CURL} for record in found)


def test_a_program_is_named_for_an_attempt_that_names_no_host(outgate):
    task = outgate.python(CLIENT + """
for head in b"CONNECT a..b:443 HTTP/1.1", b"GET / HTTP/1.0", b"nonsense":
    with dial() as s:
        s.sendall(head + b"\\r\\n\\r\\n")
        assert b" 40" in s.recv(4096)
for kind, length in (socket.SOCK_DGRAM, b""), (socket.SOCK_STREAM, bytes([0, 12])):
    with socket.socket(type=kind) as s:
        s.connect(("198.18.0.1", 53))
        s.send(length + bytes(12))
        s.recv(512)
""")
    task.ok()
    assert task.log.attempts("connect") == 3 and task.log.attempts("dns") == 2
    assert exes(task.log, "connect") == exes(task.log, "dns") == {PYTHON}


@pytest.mark.each_user
def test_the_stub_that_makes_a_call_for_a_program_is_not_taken_for_it(outgate):
    script = "for i in $(seq 20); do curl -s --noproxy '*' $i.test; curl -s $i.test; done"
    log = outgate.run("--", "sh", "-c", script, preexec_fn=without_landlock).log
    assert exes(log, "dns") == exes(log, "connect") == {CURL}


REFUSED = f"""
def refused(address="{net.NO4}"):
    try:
        socket.create_connection((address, 80))
    except ConnectionRefusedError:
        return
    sys.exit("it connected")
def resent():
    names, values = (line.split() for line in open("/proc/net/snmp") if line.startswith("Tcp:"))
    return values[names.index("RetransSegs")]
print("ready")
input()
"""


@pytest.mark.each_user
@pytest.mark.parametrize("preexec_fn", [None, without_landlock])
def test_a_curl_that_the_fence_refuses_is_named(lab, outgate, preexec_fn):
    addresses = net.NO4, net.NO6, net.METADATA4, net.METADATA6, net.HOST4
    script = "".join(f"curl -s --noproxy '*' http://{net.bracket(address)}/ & wait $!; echo $!:$?; "
                     for address in addresses)
    task = outgate.run("--", "sh", "-c", script, preexec_fn=preexec_fn)
    for address, line in zip(addresses, task.ok().split(), strict=True):
        process = task.log.one("packet", address=address)["process"]
        assert (line, process["exe"]) == (f"{process['pid']}:7", CURL)
    assert task.log.one("end")["totals"]["denied"] == len(addresses) and lab.seen() == []


def test_the_fence_names_refuses_and_counts_with_the_worker_suspended(outgate):
    task = outgate.start("--", "python3", "-uc", CLIENT + REFUSED + f"""
subprocess.run(["curl", "-s", "--noproxy", "*", "http://{net.METADATA4}/"])
refused("{net.NO6}")
for _ in range(3000):
    refused()
print("resent", resent())""").expect("ready")
    with suspended(task.worker_pid), suspended(task.pid):
        task.send()
        task.expect("resent")
    assert "resent 0" in task.wait().ok()
    assert exes(task.log, "packet", reason="metadata") == {CURL}
    assert task.log.one("end")["totals"]["denied"] == 3002


def test_without_the_ident_process_one_syn_waits_and_counts_once(outgate):
    task = outgate.start("--", "python3", "-uc", CLIENT + REFUSED + """
for _ in range(20):
    refused()
print("resent", resent())
input()""").expect("ready")
    with suspended(task.ident_pid):
        task.send()
        task.expect("resent")
    assert "resent 1" in task.wait("\n").ok()
    assert task.log.one("end")["totals"]["denied"] == 20


def test_a_name_is_not_lent_to_a_later_attempt_from_the_same_port(outgate):
    task = outgate.start("--", "python3", "-uc", CLIENT + REFUSED + f"""
subprocess.run(["curl", "-s", "--noproxy", "*", "--local-port", "9999", "{net.METADATA4}"])
for _ in range(200):
    refused()
with socket.socket() as s:
    s.bind(("", 9999))
    s.connect_ex(("{net.METADATA4}", 80))""")
    task.wait("\n").ok()
    assert sum(record.get("count", 1) for record in task.log.find("packet", reason="metadata")
               if record.get("process", {}).get("exe") == CURL) == 1


def test_only_the_first_flow_to_each_host_is_named(outgate):
    task = outgate.sh("curl -s http://ok.test/; curl -s https://ok.test/; "
                      "curl -s --noproxy '*' http://a.ok.test/", "--allow", ".ok.test")
    assert [record.get("process", {}).get("exe") for record in task.log.find("connect")] == [
        CURL, None, CURL]


def test_datagrams_and_dns_over_tcp_are_named(outgate):
    task = outgate.start("--", "python3", "-c", CLIENT + f"""
for name, family, server in ((b"a", socket.AF_INET, "198.18.0.1"),
                             (b"b", socket.AF_INET6, "::ffff:198.18.0.1"),
                             (b"c", socket.AF_INET6, "fd6f:7574::1")):
    s = socket.socket(family, socket.SOCK_DGRAM)
    s.sendto(query(name), (server, 53))
    s.recv(512)
t = socket.create_connection(("198.18.0.1", 53))
t.sendall(bytes([0, len(query(b"d"))]) + query(b"d"))
t.recv(512)
s.sendto(b"x", ("{net.NO6}", 123))
print("sent", flush=True)
sys.stdin.read()""").expect("sent")
    wait_for(lambda: task.log.find("packet"))
    task.wait().ok()
    assert len(task.log.find("dns")) == 4
    assert exes(task.log, "dns") == exes(task.log, "packet") == {PYTHON}


def test_repeats_fold_by_program_and_not_by_pid(outgate):
    task = outgate.sh("cp /usr/bin/curl /tmp/other; for i in 1 2 3 4 5 6; do "
                      "curl -s https://no.test/; /tmp/other -s https://no.test/; done; true")
    for exe in CURL, "/tmp/other":
        own = [record for record in task.log.find("connect") if record["process"]["exe"] == exe]
        assert sum(record.get("count", 1) for record in own) == 6
        assert any("count" in record for record in own)
        assert len({record["process"]["pid"] for record in own}) == len(own)


def test_the_name_is_the_file_and_stays_text(outgate):
    hostile = "/tmp/=\x1b[2J\"\n,\u202e"
    task = outgate.python(f"""
import os, shutil, subprocess
def run(path, host, **options):
    subprocess.run(["/usr/bin/git", "-s", "https://" + host], executable=path, **options)
run("{CURL}", "argv.test")
run(shutil.copy("{CURL}", {hostile!r}), "hostile.test")
fd = os.open(shutil.copy("{CURL}", "/tmp/gone"), os.O_RDONLY)
os.unlink("/tmp/gone")
run(f"/proc/self/fd/{{fd}}", "gone.test", pass_fds=[fd])
deep = "/tmp" + ("/" + "d" * 200) * 15
os.makedirs(deep)
run(shutil.copy("{CURL}", deep), "deep.test")""")
    task.ok()
    named = {record["host"]: record["process"]["exe"] for record in task.log.find("connect")}
    assert named == {"argv.test": CURL, "hostile.test": hostile, "gone.test": "/tmp/gone (deleted)",
                     "deep.test": "..." + (("/" + "d" * 200) * 3 + "/curl")[-509:]}
    for words in ("show",), ("summary",), ("export", "--format", "csv"):
        text = outgate("log", *words, task.log_path).ok()
        assert "\x1b" not in text and "\u202e" not in text and '\n,' not in text


def test_where_it_is_not_sure_it_is_left_out(outgate):
    task = outgate.python(CLIENT + """
s = dial()
other = subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[s.fileno()])
attempt("shared.test", s)

first, second = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
for s in first, second:
    s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    s.bind(("", 4444))
other = subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[first.fileno()])
first.close()
second.sendto(query(b"a"), ("198.18.0.1", 53))
second.recv(512)
attempt("alone.test")""")
    task.ok()
    assert exes(task.log, "connect", host="shared.test") == exes(task.log, "dns") == {None}
    assert exes(task.log, "connect", host="alone.test") == {PYTHON}


def test_curl_is_named_beside_more_descriptors_than_are_read(outgate):
    task = outgate.python(CLIENT + """
held = [os.dup(0) for _ in range(900)]
crowd = [subprocess.Popen(["sleep", "60"], pass_fds=held) for _ in range(20)]
subprocess.run(["curl", "-s", "https://new.test/"])
attempt("old.test")""")
    task.ok()
    assert exes(task.log, "connect", host="new.test") == {CURL}
    assert exes(task.log, "connect", host="old.test") == {None}


def test_a_flood_is_counted_and_leaves_other_hosts_their_names(outgate):
    task = outgate.python(CLIENT + """
s = socket.socket(type=socket.SOCK_DGRAM)
for _ in range(3000):
    s.sendto(query(b"a"), ("198.18.0.1", 53))
    s.recv(512)
s.sendto(query(b"b"), ("198.18.0.1", 53))
s.recv(512)
subprocess.run(["curl", "-s", "https://no.test/"])""")
    task.ok()
    assert task.log.attempts("dns", host="a.test") == 3000
    assert exes(task.log, "dns", host="a.test") == {PYTHON, None}
    assert exes(task.log, "dns", host="b.test") == {PYTHON}
    assert exes(task.log, "connect") == {CURL}


def test_a_suspended_monitor_does_not_matter(outgate):
    task = outgate.start("--", "sh", "-c", "echo ready; read _; curl -s no.test; echo done")
    task.expect("ready")
    with suspended(task.pid):
        task.send()
        task.expect("done")
    assert exes(task.wait().log, "connect") == {CURL}


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL])
def test_without_an_answer_attempts_are_judged_and_logged_all_the_same(outgate, how):
    task = outgate.start("--allow", "ok.test", "--", "python3", "-uc", CLIENT + """
print("ready")
input()
for n in range(50):
    attempt(f"n{n}.test")
subprocess.run(["curl", "-s", "http://ok.test/"])
input()
subprocess.run(["curl", "-s", "https://after.test/"])""").expect("ready")
    ident = task.ident_pid
    os.kill(ident, how)
    task.send()
    task.expect("hello from ok.test")
    assert task.log.attempts("connect", verdict="deny") == 50
    assert exes(task.log, "connect") == {None}
    if how == signal.SIGSTOP:
        os.kill(ident, signal.SIGCONT)
        await_sleep(ident)  # it has sent the late answer
    task.send()
    task.wait().ok()
    # The answer that came late is not taken for a later attempt's.
    assert exes(task.log, "connect", host="after.test") == {CURL if how == signal.SIGSTOP else None}


def test_a_process_outside_the_sandbox_is_never_named(outgate):
    box = outgate.sandbox()
    box.get("absolute", "no.test", 80, "/")
    assert exes(box.finish(), "connect") == {None}


@pytest.mark.each_user
def test_a_container_is_named_also_when_a_process_joins_it_later(outgate):
    box = container(outgate)
    task = Task(outgate, "attach", "--pid", box.pid)
    curl = [CURL, "-s", "-x", f"{net.GATEWAY4}:{net.PROXY}"]
    # The first search meets this one while it is still outside.
    late = outgate.spawn("sh", "-c", 'read _; exec "$@"', "-", *task.enter(), *curl, "late.test")
    outgate.spawn(*task.enter(), "unshare", "-pf", *curl, "first.test").wait()
    late.wait("\n")
    assert [record["process"] for record in task.stop().find("connect")] == [
        {"pid": 1, "exe": CURL}, {"pid": late.pid, "exe": CURL}]


def test_the_tools_show_filter_and_export_it(outgate):
    task = outgate.python(CLIENT + """
attempt("no.test")
for _ in range(2):
    subprocess.run(["curl", "-s", "http://ok.test/"])""", "--allow", "ok.test")
    pid = task.log.one("connect", host="no.test")["process"]["pid"]

    def tool(*words):
        return outgate("log", *words, task.log_path)

    def events(process):
        lines = tool("show", "--json", "--process", process).ok().splitlines()
        return [json.loads(line)["event"] for line in lines]

    def exported(form):
        return tool("export", "--format", form, "--verdict", "deny").ok()

    assert f"exe={PYTHON} pid={pid}" in tool("show").ok()
    assert events("curl") == events(CURL) == ["connect", "http", "close"]
    assert events("python*") == events(str(pid)) == ["connect"] and events("url") == []
    assert "missed 1 flow or denial" in tool("show", "--process", "curl").stderr
    totals = json.loads(tool("summary", "--json", "--process", "curl").ok())["totals"]
    assert (totals["denied"], totals["sent"]) == (0, task.log.find("close")[0]["sent"])
    (row,) = csv.DictReader(exported("csv").splitlines())
    assert (row["process.pid"], row["process.exe"]) == (str(pid), PYTHON)
    name = os.path.basename(PYTHON)
    assert json.loads(exported("ecs"))["process"] == {
        "pid": pid, "name": name, "executable": PYTHON}
    ocsf = json.loads(exported("ocsf"))
    assert ocsf["metadata"]["profiles"] == ["security_control", "host"]
    assert ocsf["actor"]["process"] == {
        "pid": pid, "name": name, "file": {"path": PYTHON, "name": name, "type_id": 1}}
