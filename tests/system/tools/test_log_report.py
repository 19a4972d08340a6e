"""`log report`, in a browser. `make check-report` runs Firefox and the long cases too."""

import hashlib
import json
import random
import re
from urllib.parse import urlencode

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fleet import Fleet
from lab.client import wait_for
from logbook import HOSTILE, Task, of_everything, of_hostility, public_pem
from report_page import Chromium, Firefox

KEY = Ed25519PrivateKey.generate()
CURL = {"pid": 7, "exe": "/usr/bin/curl"}
HEBREW = "\u05d0\u05d1\u05d2"
SHELL = ["$(touch pwned)", "`touch pwned`", "a'; touch pwned; '", "--follow", "*", "[a]\\",
         "é'\ntouch pwned #", "!!"]


def open_report(outgate, page, *arguments, view=""):
    html = outgate("log", "report", *arguments).ok()
    page.path = outgate.write(f"report-{len(outgate.started)}.html", html)
    page.load(page.path, view)
    return html


def set_view(page, *pairs):
    page.go(f"location.hash = {json.dumps(urlencode(pairs))}")


def check_command(outgate, page):
    """Pasted into a shell, it prints the records of the table. Returns their events."""
    command = page.text("#command")
    assert re.fullmatch("[ -~]+", command)
    printed = outgate.spawn("bash", "-o", "pipefail", "-c", command + " --json").wait()
    assert printed.returncode == 0 or "|" in command and "no record" in printed.stderr, command
    page.show_all()
    shown = page.evaluate("[...document.querySelectorAll('#records tbody tr')].map(row => ["
                          "row.cells[0].textContent, row.cells[1].firstChild.dataset.key])")
    records = list(map(json.loads, printed.stdout.splitlines()))
    assert sorted(shown) == sorted([record["time"][:23].replace("T", " "),
                                    "task " + record["task_id"]] for record in records), command
    assert page.text("#status").startswith(f"{len(records):,} record")
    return [record["event"] for record in records]


def check_contents(outgate, page):
    outgate.write("public.pem", public_pem(KEY))
    outgate.write("logs/a.jsonl", bytes(of_everything(key=KEY)))
    calm = Task("calm", key=KEY, labels={"repo": "web2"}).flow("big.test", sent=5000, process=CURL)
    outgate.write("logs/b.jsonl", bytes(calm.flow("notok.test", sent=1).flow(sent=2).end()))
    open_report(outgate, page, "--key", "public.pem", "logs")
    assert page.texts("h1") == ["1 of 2 tasks needs attention: every"]
    assert page.texts("#figures b") == ["3", "9", "7", "5.7 kB", "Verified"]
    assert page.texts(".finding h3")[1] == "2. Tried to reach cloud metadata Blocked"
    assert len(page.texts("#timeline rect.deny")) == 7
    assert page.texts("#destinations a")[:3] == ["big.test", "ok.test", "notok.test"]
    assert page.texts("#programs td") == ["/usr/bin/curl", "1", "0", "5.0 kB"]
    assert page.texts("#policies pre") == ["allow ok.test", "allow *"]


def check_filters(outgate, page):
    """They combine, are exact, hold for the whole page, and live in the URL."""
    page.click("#tasks a", "calm")
    page.click("#destinations a", "ok.test")
    assert page.texts(".chip") == ["task calm", "destination ok.test"]
    assert check_command(outgate, page) == ["connect", "close"]
    assert page.texts("#figures b")[:4] == ["0", "0", "1", "2 B"]
    assert (page.texts(".finding"), page.texts("#timeline rect.deny")) == ([], [])
    page.click(".chip", "task calm")
    assert page.texts("#destinations a") == ["ok.test"]
    assert page.texts(".finding h3") == ["1. Named one host and asked for another Blocked"]
    page.go("history.back()")
    assert page.texts(".chip") == ["task calm", "destination ok.test"]
    page.load(page.path, page.evaluate("location.hash")[1:])
    assert page.text("#status") == "2 records of 1 task"
    page.click(".clear")
    page.drag("#timeline", 0.3, 0.6)
    wait_for(lambda: [chip[:5] for chip in page.texts(".chip")] == ["since", "until"])
    assert 3 < len(check_command(outgate, page)) < 12
    set_view(page, ("label", "repo=web"), ("label", "phase=test"), ("since", "soon"))
    assert check_command(outgate, page) == ["policy", "gap", "checkpoint", "novelty", "end"]
    assert page.text("#chips .medium") == "Ignored in the URL: since=soon"


def check_keyboard(page):
    def focus():
        return page.evaluate("[document.activeElement].map(e => e.id || e.textContent)[0]")

    page.load(page.path)
    page.press(*"/big", "ArrowDown", "Enter")
    assert (page.texts(".chip"), focus()) == (["destination big.test"], "search")
    page.press("Tab", "Enter")
    assert (page.texts(".chip"), focus()) == ([], page.text("#status"))
    page.evaluate("document.querySelector('#reasons a').focus()")
    page.press("Tab", "Enter")
    assert page.texts(".chip") == ["reason " + focus()]
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    assert page.evaluate("[document.activeElement.getBoundingClientRect()]"
                         ".every(box => box.top > 0 && box.bottom < innerHeight)")


def check_integrity(outgate, page):
    open_report(outgate, page, "--task", "nobody", "logs")
    assert page.texts("h1") == ["No record matches the filters"]
    assert page.texts("#figures b")[-1] == "Chain intact"
    outgate.write("bad/c.jsonl", bytes(Task("c", key=KEY).flow().end()).replace(b":700", b":7"))
    outgate.write("bad/d.jsonl", bytes(Task("d", key=KEY).flow()))
    outgate.write("bad/e.jsonl", bytes(Task("e").flow().end()))
    open_report(outgate, page, "--key", "public.pem", "logs", "bad", view="destination=big.test")
    words, names = page.text("h1").split(": ")
    assert (words, sorted(names.split(", "))) == ("The logs of 3 tasks cannot be trusted",
                                                  ["c", "d", "e"])
    assert sorted(page.texts(".finding .who")) == ["c", "d", "e"]
    assert page.texts("#integrity td")[:3] == ["edited", "c", "bad/c.jsonl:3"]


def check_killed_tasks(outgate, page):
    tasks = [Task(f"t{hour}", at=hour * 3600).flow() for hour in range(40)]
    tasks[7].deny("http", "secret_misuse", host="ok.test")
    logs = b"".join(bytes(task.end() if hour % 5 else task) for hour, task in enumerate(tasks))
    open_report(outgate, page, outgate.write("killed.jsonl", logs))
    assert page.text("h1") == "1 of 40 tasks needs urgent attention: t7. 8 logs without an end"
    assert page.texts("#figures b")[-1] == "Incomplete"
    open_report(outgate, page, outgate.write("killed.jsonl", logs.replace(b"secret_mis", b"x")))
    assert page.text("h1") == "The log of 1 task cannot be trusted: t7"


def check_hostile_text(outgate, page):
    tasks = [*of_hostility(), Task(HEBREW + " 12").deny(host="no.test").end()]
    outgate.write("<b>'.jsonl", b"".join(map(bytes, tasks)))
    html = open_report(outgate, page, "<b>'.jsonl")
    assert (html.count("</script"), html.count("</noscript"), html.count("<img")) == (4, 1, 0)
    page.show_all()
    assert page.evaluate("document.title") == "Network egress report"
    assert (len(page.texts("script")), len(page.texts("img"))) == (4, 0)
    assert "</script><script>document.title=1</script><!--" in page.texts("#tasks a")
    assert not re.search("[\x1b\x9b\u202e]", page.text("main"))
    assert page.evaluate("[document.querySelector('#tasks bdi')].every(word => word"
                         ".getBoundingClientRect().right < word.parentNode"
                         ".getBoundingClientRect().right - 5)"), "the number has changed sides"
    set_view(page, *(("destination", text) for text in HOSTILE + SHELL))
    assert len(check_command(outgate, page)) == 3 * len(HOSTILE)
    assert not (outgate.work / "pwned").exists()


def check_story(outgate, page):
    tasks = [Task(f"job-{number}", at=number, labels={"team": "ab"[number % 2]})
             .flow("ab"[number % 2] + ".test") for number in range(60)]
    tasks[8].deny(reason="metadata", address="169.254.169.254", port=80, process=CURL)
    tasks[8].add("question", host="new.test", port=443).add("exec", exec_id=1, command=["sh"])
    tasks[8].add("approval", host="new.test", port=443, decision="approved", by="root")
    tasks[8].add("response", host="a.test", port=443, status=401)
    tasks[8].add("inbound", verdict="allow", via="inbound", address="127.0.0.1", port=80, flow=50)
    for name in "xyz":
        tasks[8].deny("dns", host=name + ".t.test")
    outgate.write("jobs.jsonl", b"".join(bytes(task.end()) for task in tasks))
    open_report(outgate, page, "jobs.jsonl")
    assert page.texts("#responses td") == ["a.test:443", "401", "1"]
    page.click(".step", "The task's story")
    assert page.evaluate("document.activeElement.textContent") == "The story of job-8"
    assert "29 other tasks with team=a" in page.text("#story")
    steps = list(zip(page.texts("#story td.main"), page.texts("#story td.peers")))
    assert steps[1:3] == [
        ("Reached a.test", "29 of 29 didmedian 700 B in all; this task 700 B"),
        ("Was denied 169.254.169.254metadata \u00b7 /usr/bin/curl", "No peer did")]
    assert [step.split()[0] for step, _ in steps[3:]] == "Asked Ran Got Was Had Was Ended".split()
    assert steps[-2][0].startswith("Was denied x.t.test and 2 more names in its domain")
    page.click(".step", "Its records")
    assert check_command(outgate, page) == ["connect"]


def check_modes(page):
    page.resize(500, 800)
    page.load(page.path, "task=job-8")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.resize(1280, 900)
    if not isinstance(page, Chromium):
        return
    for media, ink in (("screen", "rgb(227, 232, 239)"), ("print", "rgb(24, 33, 47)")):
        page.call("Emulation.setEmulatedMedia", media=media,
                  features=[{"name": "prefers-color-scheme", "value": "dark"}])
        assert page.evaluate("getComputedStyle(document.body).color") == ink


@pytest.fixture(params=[Chromium, pytest.param(Firefox, marks=pytest.mark.browsers)])
def page(request, outgate):
    browser = request.param(outgate)
    yield browser
    browser.close()


@pytest.mark.timeout(600)
def test_the_page(outgate, page):
    """One test, since a browser is slow to start."""
    check_contents(outgate, page)
    check_filters(outgate, page)
    check_keyboard(page)
    check_integrity(outgate, page)
    check_killed_tasks(outgate, page)
    check_hostile_text(outgate, page)
    check_story(outgate, page)
    check_modes(page)


def test_the_json_keeps_a_rare_record_in_a_flood(outgate):
    flood = Task("flood", step=0.01)
    for _ in range(45000):
        flood.deny(host="no.test")
    flood.deny("packet", "metadata", address="169.254.169.254").flow(sent=200_000)
    outgate.write("a.jsonl", bytes(flood.end()))
    data = json.loads(outgate("log", "report", "--json", "a.jsonl").ok())
    assert (len(data["rows"]), data["row_count"]) == (20000, 45005)
    assert [row[3] for row in data["rows"][-4:]] == ["packet", "connect", "close", "end"]
    assert data["timeline"]["width"] == 5000
    assert [sum(column) for column in zip(*data["timeline"]["buckets"])] == [1, 45001, 200_000]


@pytest.mark.browsers
@pytest.mark.timeout(900)
def test_the_command_prints_any_view(outgate, page):
    """Also in a report that was made with filters of its own."""
    tasks = [of_everything(), Task("open").flow(process=CURL).add(
        "checkpoint", open=[{"flow": 5, "host": "ok.test", "port": 443, "sent": 9}])]
    tasks += [Task(text, at, labels={"k": text}).flow(text, process={"pid": 2, "exe": "/" + text})
              .end() for at, text in enumerate(SHELL)]
    outgate.write("logs/a.jsonl", b"".join(map(bytes, tasks)))
    choices = [("task", "every"), ("task", tasks[1].id), ("label", "repo"), ("label", "phase=test"),
               ("destination", "ok.test"), ("destination", "(invalid name)"), ("host", "test"),
               ("host", "hidden.test"), ("host", "cdn.test"), ("host", "ok.test"),
               ("address", "169.254.169.254"), ("address", "198.51.100.10"), ("process", "curl"),
               ("event", "close"), ("event", "dns"), ("verdict", "allow"), ("verdict", "deny"),
               ("reason", "name_mismatch"), ("since", "2026-03-01T12:00:03.200Z"),
               ("until", "2026-03-01T12:00:05.000Z")]
    dice = random.Random(1)
    open_report(outgate, page, "logs")
    for text in SHELL:
        for pair in (("task", text), ("label", "k=" + text), ("process", "/" + text)):
            set_view(page, pair)
            assert len(check_command(outgate, page)) == (2 if pair[0] == "process" else 4)
    for made in ([], ["--host", "ok.test", "--event", "connect,dns,tls"],
                 ["--address", "198.51.100.0/24", "--since", "2026-03-01 12:00:02",
                  "--task", "*e*"]):
        open_report(outgate, page, *made, "logs")
        views = [[pair] for pair in choices] + [dice.sample(choices, 2) for _ in range(12)]
        filled = 0
        for view in dict.fromkeys(map(tuple, views)):
            set_view(page, *view)
            filled += bool(check_command(outgate, page))
        assert filled > 6
    assert not (outgate.work / "pwned").exists()


@pytest.mark.browsers
@pytest.mark.timeout(900)
def test_a_noisy_fleet(outgate, page):
    """Its blocks are deflated. The figures are the summary's, and all in it can be found."""
    Fleet(1, 5000).write(outgate.work / "logs")
    summary = json.loads(outgate("log", "summary", "--json", "logs").ok())
    assert 'id="tables">~' in open_report(outgate, page, "logs")
    assert page.texts("#figures b")[:3] == [
        f"{summary['totals'][name]:,}" for name in ("findings", "denied", "allowed")]
    for finding in summary["findings"][:5]:
        set_view(page, ("finding", finding["id"]))
        printed = outgate.spawn("sh", "-c", finding["command"] + " --json").wait().ok()
        assert len(check_command(outgate, page)) == len(printed.splitlines())
        assert "(no detail)" not in page.text("#records")
    for name, words in (("task", summary["tasks"][-1]["task"]),
                        ("destination", summary["destinations"][-1]["destination"])):
        page.click(".chip")
        page.press(*"/" + words, "Enter")
        assert page.texts(".chip") == [f"{name} {words}"]
        assert check_command(outgate, page)
    outgate.write("accepted", f"{summary['findings'][0]['id']} 2999-01-01 reviewed\n")
    outgate.write("today.jsonl", bytes(Task("today").flow().end()))
    open_report(outgate, page, "--accept", "accepted", "logs")
    assert page.text("#findings > details summary") == "1 accepted after review"
    open_report(outgate, page, "--baseline", "logs", "today.jsonl")
    assert f"compared with {len(summary['tasks']):,} earlier tasks" in page.text("#scope")


def write_flood(path, name, count):
    """Denials of one host, each with a path of its own among the first 100,000."""
    task = Task(name)
    line = bytes(task).rstrip()
    head = b'{"time":"2026-03-01T12:00:01.000000Z","task":"%s","task_id":"%s",' % (
        name.encode(), task.id.encode())
    with open(path, "wb") as out:
        for seq in range(1, count + 2):
            out.write(line + b"\n")
            more = b',"path":"/%060d"' % seq if seq <= 100_000 else b""
            body = (b'"connect","verdict":"deny","reason":"not_listed","host":"no.test"' + more
                    if seq <= count else b'"end","cause":"exit"')
            line = b'%s"seq":%d,"event":%s,"prev":"%s"}' % (
                head, seq, body, hashlib.sha256(line).hexdigest().encode())
        out.write(line + b"\n")


@pytest.mark.browsers
@pytest.mark.timeout(1800)
def test_past_its_limits_the_page_counts_all_and_says_what_it_folded(outgate):
    outgate.write("logs/needle.jsonl", bytes(
        Task("needle", at=9).deny(reason="metadata", host="no.test", path="/token").end()))
    write_flood(outgate.work / "logs/flood.jsonl", "flood", 4_000_000)
    page = Chromium(outgate)
    html = outgate.spawn("outgate", "log", "report", "logs").wait().ok()
    page.load(outgate.write("report.html", html))
    assert page.texts("#figures b")[1] == "4,000,001"
    assert re.match(r"4,000,005 records in this view\. To fit, 1,000,000 are folded .* lack",
                    page.text("#records-note"))
    page.click(".step", "Its records")
    assert page.texts("#records td.main") == ["metadata /token"]
    page.close()
