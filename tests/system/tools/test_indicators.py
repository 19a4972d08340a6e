"""--indicators: names, addresses and URLs as advisories print them."""

import json

import pytest

from logbook import Task

HOSTS = ["bad.example", "a.bad.example", "notbad.example", "xn--bcher-kva.example"]
ADDRESSES = ["203.0.113.7", "203.0.113.70", "2001:db8::7"]
BAD, SHA = HOSTS[:2], "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"


def show(outgate, text, task=None):
    if not task:
        task = Task("t")
        for host in HOSTS:
            task.deny(host=host, port=443)
        for address in ADDRESSES:
            task.deny(address=address, port=443)
    return outgate("log", "show", "--json", "--indicators", outgate.write("iocs", text),
                   outgate.write("t.jsonl", bytes(task)))


def records(*arguments):
    return [json.loads(line) for line in show(*arguments).ok().splitlines()]


@pytest.mark.parametrize("text, found", [
    *((text, BAD) for text in [
        "bad.example", "BAD[.]example.", "bad(.)example", "bad[dot]example", "bad{.}example",
        "bad [.] example", "bad (DOT) example", r"bad\.example", "*.bad[.]example", "[bad.example]",
        "hxxps://bad[.]example", "hXXp[:]//bad[.]example:8080/", "hxxps[://]bad[.]example/?a=b",
        "- `bad[.]example`", "\u201cbad[.]example\u201d", "bad\u200b.example",
        "0.0.0.0 bad.example", "\ufeffbad.example\r\n",
        "# notbad.example\rbad.example  # as notbad.example was",
        f'Type;Value\nsha256;{SHA}\ndomain;"bad[.]example"', "domain:bad.example", "||bad.example^",
        '{"value": "https:\\/\\/bad.example\\/"}', "bad.example\nx@notbad.example",
        '"Wave #3",#N/A,bad.example', "#1,bad.example", "\x1b[1;31mbad.example\x1b[0m",
        "https://notbad.example@bad.example/", "C2\tbad[.]example\r\n".encode("utf-16")]),
    ("hxxps://bad[.]example/x", BAD[:1]),
    ("b\u00fccher[.]example".encode("utf-16"), HOSTS[3:]), ("B\u00dcCHER.example", HOSTS[3:]),
    ("203[.]0[.]113[.]7", ADDRESSES[:1]), ("203.0.113[.]7:443,tcp", ADDRESSES[:1]),
    ("hxxp://203.0.113[.]7/8", ADDRESSES[:1]), ("203.0.113[.]1/24", ADDRESSES[:2]),
    ("2001[:]DB8[:][:]7", ADDRESSES[2:]), ("https://[2001:db8:0::7]:8443/", ADDRESSES[2:]),
    ("2001:db8::/32", ADDRESSES[2:]),
])
def test_as_people_print_and_save_them(outgate, text, found):
    assert [each.get("host") or each["address"] for each in records(outgate, text)] == found


def test_a_url_matches_its_path_or_a_tunnel(outgate):
    task = Task("t").flow("bad.example").flow()
    for path in "/x", "/X/y", "/%78", "/xy", "/":
        task.add("http", verdict="allow", method="GET", host="bad.example", port=80, path=path)
    assert [each.get("path", each["event"])
            for each in records(outgate, "hxxps://bad[.]example/x?id=1", task)] == \
        ["connect", "close", "/x", "/X/y", "/%78"]


def test_an_address_finds_the_whole_flow_and_a_name_its_aliases(outgate):
    task = Task("t").add("dns", verdict="allow", host="ok.test", cnames=["cdn.bad.example"])
    task.add("connect", verdict="allow", flow=1, host="b.test", port=80, addresses=["203.0.113.7"])
    for flow in 1, 2:
        task.add("http", verdict="allow", flow=flow, method="GET", host="b.test", port=80, path="/")
    assert [each["seq"] for each in records(outgate, "bad.example 203.0.113.7", task)] == [1, 2, 3]


def test_what_is_no_indicator_is_named(outgate):
    assert "1 line of" in show(outgate, f"bad.example\n\n# a comment\n{SHA}\n").stderr
    for text in "", SHA, b"PK\3\4\0\0bad.example":
        assert show(outgate, text).returncode == 2
