"""`log report`, in a browser."""

import json
import re

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from browser import Browser
from logbook import Task, of_everything, of_hostility, public_pem

KEY = Ed25519PrivateKey.generate()


def open_report(outgate, browser, *arguments):
    page = outgate("log", "report", *arguments).ok()
    browser.open(outgate.write(f"report-{len(outgate.started)}.html", page))
    return page


def check_contents(outgate, browser):
    outgate.write("public.pem", public_pem(KEY))
    outgate.write("logs/a.jsonl", bytes(of_everything(key=KEY)))
    outgate.write("logs/b.jsonl", bytes(Task("calm", key=KEY).flow("big.test", sent=5000).end()))
    open_report(outgate, browser, "--key", "public.pem", "logs")
    assert browser.texts("h1") == ["1 of 2 tasks needs attention: every"]
    assert browser.texts("#figures b") == ["3", "9", "5", "5.7 kB", "Verified"]
    assert browser.texts(".finding h3")[1] == "2. Tried to reach cloud metadata Blocked"
    assert len(browser.texts("#timeline rect.deny")) == 7
    assert browser.texts("#destinations td:first-child") == ["big.test", "ok.test"]
    assert browser.texts("#policies pre") == ["allow ok.test", "allow *", "allow other.test",
                                              "allow *", "allow ok.test"]


def check_responses(outgate, browser):
    task = outgate.sh("curl -s http://ok.test/status/401", "--allow", "ok.test")
    open_report(outgate, browser, task.log_path)
    assert browser.texts("#responses td") == ["ok.test:80", "401", "1"]


def choose(browser, control, value):
    """Sets a filter, and returns the events that the table then shows."""
    browser.evaluate(f"document.getElementById({control!r}).value = {value!r};"
                     f"document.getElementById({control!r}).dispatchEvent(new Event('input'))")
    return browser.texts("#records td:nth-child(3)")


def check_filtering(browser):
    assert len(choose(browser, "verdict", "deny")) == 7
    assert choose(browser, "search", "OK.test mismatch") == ["http", "tls"]
    assert choose(browser, "event", "tls") == ["tls"]
    browser.evaluate("document.querySelector('#destinations .link').click()")
    assert browser.texts("#records td:nth-child(2)") == ["calm", "calm"]


def check_integrity(outgate, browser):
    open_report(outgate, browser, "--task", "nobody", "logs")
    assert browser.texts("h1") == ["No record matches the filters"]
    assert browser.texts("#figures b")[-1] == "Chain intact"
    open_report(outgate, browser, "--host", "big.test", "logs")
    assert browser.texts("h1") == ["No findings in the matching records of 1 task"]
    outgate.write("logs/c.jsonl", bytes(Task("c", key=KEY).flow().end()).replace(b":700", b":7"))
    open_report(outgate, browser, "--key", "public.pem", "logs")
    assert browser.texts("#figures b")[-1] == "Failed"
    assert browser.texts("#integrity td")[:3] == ["edited", "c", "logs/c.jsonl:3"]


def check_hostile_text(outgate, browser):
    outgate.write("<b>.jsonl", b"".join(map(bytes, of_hostility())))
    page = open_report(outgate, browser, "<b>.jsonl")
    assert (page.count("</script"), page.count("</noscript"), page.count("<img")) == (2, 1, 0)
    browser.evaluate("for (let more; more = document.querySelector('.more');) more.click()")
    assert browser.evaluate("document.title") == "Network egress report"
    assert (len(browser.texts("script")), len(browser.texts("img"))) == (2, 0)
    assert "</script><script>document.title=1</script><!--" in browser.texts("#tasks .link")
    assert not re.search("[\x1b\x9b\u202e]", browser.texts("main")[0])


def check_pins(outgate, browser):
    """Findings that crowd the last moment stay apart, and inside the picture."""
    task = Task("late")
    for _ in range(60):
        task.flow()
    outgate.write("late.jsonl", bytes(task.deny(reason="metadata").flow(sent=20_000_000)))
    open_report(outgate, browser, "late.jsonl")
    edges = browser.evaluate("['#timeline circle', '#timeline']"
                             ".flatMap(selector => [...document.querySelectorAll(selector)])"
                             ".map(element => element.getBoundingClientRect().right)")
    assert len(edges) == 5 and all(a + 5 < b for a, b in zip(edges[:3], edges[1:4]))
    assert edges[3] <= edges[4]


def check_flood(outgate, browser):
    """It is counted in full, but pushes no rare record out."""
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
    open_report(outgate, browser, "a.jsonl")
    assert "The logs have 45,005" in browser.texts("#records-note")[0]
    assert len(browser.texts("#records tbody tr")) == 25


def test_the_page(outgate):
    """One test, since a browser is slow to start."""
    browser = Browser(outgate)
    check_responses(outgate, browser)
    check_contents(outgate, browser)
    check_filtering(browser)
    check_integrity(outgate, browser)
    check_hostile_text(outgate, browser)
    check_pins(outgate, browser)
    check_flood(outgate, browser)
    browser.close()


@pytest.mark.stress
@pytest.mark.timeout(900)
def test_the_page_at_a_million_records(outgate):
    """With more tasks, destinations and records than its lists hold, and one needle among them."""
    for number in range(2000):
        task = Task(f"build-{number}", at=number, step=0.1)
        while len(task.records) < 499:
            task.flow(f"h{(number + len(task.records)) % 900}.test").deny(host="no.test", port=443)
        if number == 1234:
            task.records[-1].update(reason="metadata", host="needle.test")
        outgate.write(f"logs/{number}.jsonl", bytes(task.end()))
    browser = Browser(outgate)
    assert len(open_report(outgate, browser, "logs")) < 5_000_000
    assert browser.texts("h1") == ["1 of 2,000 tasks needs attention: build-1234"]
    assert browser.texts("#figures b")[1:3] == ["332,000", "332,000"]
    assert "The logs have 1,000,000" in browser.texts("#records-note")[0]
    assert browser.evaluate("document.querySelectorAll('*').length") < 5000
    assert choose(browser, "search", "needle") == ["connect"]
    browser.close()
