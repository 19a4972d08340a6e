"""`policy replay` and `policy suggest`, over logs written here."""

import itertools
import json

import pytest

from lab import net
from logbook import Task

TASKS = itertools.count()
PUBLIC, PRIVATE = [net.OK4], [net.PRIVATE4]


def task(policy, *records, **start):
    identity = {"time": "2026-01-02T03:04:05.000000Z", "task": "t", "task_id": f"{next(TASKS):016}"}
    records = [{"event": "start", "format": 1, "policy": policy, **start}, *records]
    return "".join(json.dumps({**identity, "seq": seq, **record}) + "\n"
                   for seq, record in enumerate(records))


def attempt(event, host, reason=None, **fields):
    return {"event": event, "host": host, **fields,
            **({"verdict": "deny", "reason": reason} if reason else {"verdict": "allow"})}


def connect(host, port=443, reason=None, **fields):
    return attempt("connect", host, reason, **{
        "port": port, "flow": 1, **({} if reason else {"addresses": PUBLIC}), **fields})


def http(method, path, reason=None, host="a.test", port=443, **fields):
    return attempt("http", host, reason, port=port, flow=1, method=method, path=path, **fields)


def close(sent=100, flow=1, **fields):
    return {"event": "close", "flow": flow, "host": "a.test", "port": 443, "sent": sent, **fields}


@pytest.fixture
def replay(outgate):
    """The changes as (event, was, now, count), having shown that the logged policy makes none."""
    def run(log, policy, *options):
        outgate.write("log.jsonl", log)
        assert "no verdict changes" in outgate("policy", "replay", "log.jsonl").ok()
        result = outgate("policy", "replay", "--json", "--policy", outgate.write("new", policy),
                         *options, "log.jsonl")
        changes = json.loads(result.stdout)["changes"]
        assert result.returncode == bool(changes)
        return [(change["event"], change["was"], change.get("reason", change["verdict"]),
                 change["count"]) for change in changes]
    return run


A, INSPECTED = ["allow a.test"], ["allow a.test inspect"]
SECRET = [*A, "secret KEY a.test"]
WITH_KEY = task(SECRET, connect("a.test"), http("GET", "/", secrets=["KEY"]))
CASES = {
    "closed": (task(A, attempt("dns", "a.test", addresses=PUBLIC), connect("a.test")), "a.test:80",
               [("connect", "allow", "port_not_listed", 1)]),
    "opened, with folded counts": (
        task([], connect("a.test", 443, "not_listed"),
             connect("a.test", 443, "not_listed", count=41)),
        "a.test", [("connect", "deny", "allow", 42)]),
    "audit is not carried over": (task([], connect("a.test", audit=True), audit=True), "",
                                  [("connect", "allow", "not_listed", 1)]),
    "a reload": (task([], connect("a.test", 443, "not_listed"), {"event": "policy", "policy": A},
                      connect("a.test")), "", [("connect", "allow", "not_listed", 1)]),
    "the logged ceiling holds": (task(A, connect("a.test", 443, "ceiling"),
                                      ceilings=[["allow b.test"]]), "*", []),
    "private is granted": (task(A, connect("a.test", 443, "private_address", addresses=PRIVATE)),
                           "allow a.test private", [("connect", "deny", "allow", 1)]),
    "the host's own address": (
        task(A, connect("a.test", 443, "host_address", addresses=[net.HOST4])),
        "allow a.test private", []),
    "an own address beside a private one": (
        task(A, connect("a.test", 443, "private_address", addresses=[*PRIVATE, net.HOST4])),
        ".test", []),
    "an address deny": (task(A, connect("a.test")), f"a.test\ndeny {net.OK4}",
                        [("connect", "allow", "denied_by_rule", 1)]),
    "an address deny, unresolved": (task([], connect("a.test", 443, "not_listed")),
                                    f"a.test\ndeny {net.OK4}", [("connect", "deny", "unknown", 1)]),
    "packets": (task([], *({"event": "packet", "verdict": "deny", "reason": reason, "port": 7,
                            "address": net.OK4} for reason in ("direct_address",
                                                               "protocol_not_allowed"))),
                f"{net.OK4}:7", [("packet", "deny", "allow", 1)]),
    "requests inside TLS": (task(A, connect("a.test"), close(sni="a.test")),
                            "allow a.test methods=GET", [("connect", "allow", "unknown", 1)]),
    "inspection that restricts nothing": (task(A, connect("a.test"), close()), INSPECTED[0], []),
    "requests in the clear": (
        task(["allow a.test:8080"], connect("a.test", 8080), http("GET", "/", port=8080),
             http("PUT", "/", port=8080), close()), "allow a.test:8080 methods=GET",
        [("http", "allow", "request_not_listed", 1)]),
    "websocket": (task(["allow a.test inspect websocket"], connect("a.test"),
                       http("GET", "/", upgrade="websocket")), INSPECTED[0],
                  [("http", "allow", "request_not_listed", 1)]),
    "a cut path": (task(INSPECTED, connect("a.test"), http("GET", "/" * 8192, path_bytes=9000)),
                   "allow a.test paths=/*", [("http", "allow", "unknown", 1)]),
    "bad framing stays, a dot segment need not": (
        task(["allow a.test paths=/*"], connect("a.test"), http("GET", "/", "bad_request"),
             http("GET", "/../x", "bad_request")), INSPECTED[0], [("http", "deny", "allow", 1)]),
    "a secret is withdrawn": (WITH_KEY, INSPECTED[0], [("http", "allow", "secret_misuse", 1)]),
    "a secret is narrowed": (WITH_KEY, "a.test\nsecret KEY a.test header=X-Key",
                             [("http", "allow", "unknown", 1)]),
    "a secret is widened": (WITH_KEY.replace("KEY a.test", "KEY a.test header=x-key"),
                            "\n".join(SECRET), []),
    "as=tcp is granted": (task(A, connect("a.test"), attempt("tls", "a.test", "name_mismatch",
                                                             port=443, flow=1)),
                          "allow a.test as=tcp", [("tls", "deny", "allow", 1)]),
    "as=tcp is withdrawn": (task(["allow a.test as=tcp"], connect("a.test"), close()), "a.test",
                            [("connect", "allow", "unknown", 1)]),
    "an upload that fits": (task(A, connect("a.test"), close(100)), "a.test\nlimit upload 100", []),
    "an upload that does not": (
        task(A, connect("a.test"), close(60), connect("a.test", flow=2), close(41, 2)),
        "allow a.test upload=100", [("close", "allow", "limit", 1)]),
    "connections": (task(A, connect("a.test"), connect("a.test", flow=2), close(),
                         connect("a.test", flow=3)), "a.test\nlimit connections 1",
                    [("connect", "allow", "limit", 1)]),
    "names": (task(["allow *"], connect("a.test"), connect("b.test", flow=2)), "*\nlimit names 1",
              [("connect", "allow", "limit", 1)]),
    "lifetime": (task(A, connect("a.test", time="2026-01-02T04:00:00.000000Z")),
                 "a.test\nlimit lifetime 1m", [("connect", "allow", "limit", 1)]),
    "idle": (task(A, connect("a.test"), close(duration_ms=5000)), "a.test\nlimit idle 1s",
             [("close", "allow", "unknown", 1)]),
    "a default limit is replaced": (
        task(A, connect("a.test", 443, "limit", limit="names")),
        "a.test\nlimit names 60000", [("connect", "deny", "unknown", 1)]),
    "a request with no path": (task(INSPECTED, connect("a.test"), http("OPTIONS", None)),
                               "allow a.test methods=GET",
                               [("http", "allow", "request_not_listed", 1)]),
    "a limit is lifted": (
        task([*A, "limit names 1"], connect("a.test", 443, "limit", limit="names")),
        "a.test", [("connect", "deny", "unknown", 1)]),
}


@pytest.mark.parametrize("case", CASES)
def test_replay(replay, case):
    log, policy, changes = CASES[case]
    assert replay(log, policy) == changes


def test_a_given_ceiling_replaces_the_logged_one(outgate, replay):
    log = task(A, connect("a.test", 443, "ceiling"), ceilings=[["allow b.test"]])
    assert replay(log, "a.test", "--ceiling", outgate.write("top", "*")) == [
        ("connect", "deny", "allow", 1)]


def test_replay_notices_a_verdict_that_the_logged_policy_did_not_give(outgate):
    outgate.write("log.jsonl", task([], connect("a.test")) +
                  task(A, connect("a.test", 80, "ceiling")))
    result = outgate("policy", "replay", "log.jsonl")
    assert result.returncode == 1 and "1 now denied, 1 now allowed" in result.stdout


def test_a_log_without_its_start_is_unknown_and_a_bad_one_is_refused(outgate):
    outgate.write("cut.jsonl", task(A, connect("a.test")).partition("\n")[2])
    assert "1 unknown" in outgate("policy", "replay", "cut.jsonl").stdout
    outgate("policy", "replay", "--allow", "a.test", "cut.jsonl").ok()
    outgate.write("bad.jsonl", task(["include /etc/passwd"]))
    for command, path in itertools.product(("replay", "suggest"), ("bad.jsonl", "missing.jsonl")):
        result = outgate("policy", command, path)
        assert (result.returncode, result.stdout) == (2, "") and path in result.stderr


@pytest.fixture
def suggest(outgate):
    """The statements and the whole proposal, having shown that they cover each request and flow."""
    def run(log, *options):
        outgate.write("log.jsonl", log)
        text = outgate("policy", "suggest", *options, "log.jsonl").ok()
        proposal = json.loads(outgate("policy", "suggest", "--json", *options, "log.jsonl").ok())
        assert proposal["policy"] == text and text.replace("\n", "").isprintable()
        rules = [rule["statement"] for rule in proposal["rules"]]
        assert rules == [code for line in text.splitlines() if (code := line.split("#")[0].strip())]
        again = outgate("policy", "replay", "--json", "--policy", outgate.write("new", text),
                        "log.jsonl")
        assert bool(json.loads(again.stdout)["changes"]) == bool(proposal["unused"])
        return rules, proposal
    return run


def test_suggest_is_exact_sorted_and_counted(suggest):
    rules, proposal = suggest(task(
        ["allow .z.test:22 as=tcp upload=5MB", "allow db.test:5432 private", "allow 10.0.0.0/8:7",
         "limit lifetime 1h"],
        connect("b.test", audit=True), connect("git.z.test", 22), connect("www.a.test", audit=True),
        connect("b.test", 80, audit=True), connect("b.test", audit=True),
        connect("db.test", 5432, addresses=PRIVATE),
        {"event": "connect", "verdict": "allow", "address": net.PRIVATE4, "port": 7}, audit=True))
    assert rules == ["allow www.a.test:443", "allow b.test:80", "allow b.test:443",
                     "allow db.test:5432 private", "allow git.z.test:22 as=tcp upload=5MB",
                     f"allow {net.PRIVATE4}:7", "limit lifetime 1h"]
    assert proposal["rules"][2] == {"statement": "allow b.test:443", "connections": 2, "audited": 2}


def test_what_the_sandbox_only_tried_stays_in_comments(suggest):
    log = task(["allow .a.test inspect", "deny no.test"], connect("no.test", 443, "denied_by_rule"),
               connect("other.test", 443, "not_listed", count=9),
               attempt("dns", "data.a.test", addresses=PUBLIC),
               {k: v for k, v in connect("gone.a.test").items() if k != "addresses"},
               connect("a.test"), http("GET", "/\nallow no.test\x1b[2J", "bad_request"))
    rules, proposal = suggest(log)
    assert rules == []
    assert [(item["target"], item["why"]) for item in proposal["unused"]] == [
        ("a.test:443", "no_request"), ("gone.a.test:443", "not_resolved"),
        ("data.a.test", "only_looked_up")]
    assert proposal["denied"][-1] == {"target": "other.test:443", "reason": "not_listed",
                                      "count": 9, "statement": "allow other.test:443"}
    assert suggest(task(["allow .a.test"], attempt("dns", "data.a.test", addresses=PUBLIC)),
                   "--lookups")[0] == ["allow data.a.test:9"]


MANY = [http("GET", f"/{top}/v1/{n}") for top in "ab" for n in range(9)]


@pytest.mark.parametrize("policy, requests, options", [
    ("inspect", [http("GET", "/b"), http("HEAD", "/b"), http("POST", "/c"), http("POST", "/a")],
     ["methods=POST paths=/a,/c", "methods=GET,HEAD paths=/b"]),
    ("inspect", MANY, ["methods=GET paths=/*"]),
    ("paths=/a/*,/b/*", MANY, ["methods=GET paths=/a/v1/*", "methods=GET paths=/b/v1/*"]),
    ("paths=/x*", [http("GET", f"/x{n}") for n in range(9)], ["methods=GET paths=/x*"]),
    ("inspect", [http("GET", "/a/b,/*")], ["methods=GET paths=/a/*"]),
    ("inspect", [http("GET", "/a/*")], ["methods=GET paths=/a/*"]),
    ("inspect", [http("GET", "/a/../b")], ["methods=GET"]),
    ("inspect", [http("get", "/")], ["inspect paths=/"]),
    ("inspect websocket", [http("GET", "/ws", upgrade="websocket"), http("GET", "/")],
     ["methods=GET paths=/", "methods=GET paths=/ws websocket"]),
])
def test_request_rules_are_never_wider_than_the_logged_ones(suggest, policy, requests, options):
    rules, _ = suggest(task([f"allow a.test {policy}"], connect("a.test"), *requests))
    assert rules == [f"allow a.test:443 {option}" for option in options]


def test_a_secret_is_kept_only_where_it_went(suggest):
    policy = ["allow .a.test", "secret KEY .a.test header=x-key", "secret OLD a.test"]
    rules, _ = suggest(task(policy, connect("a.test"), http("GET", "/", secrets=["KEY"])))
    assert rules == ["allow a.test:443 methods=GET paths=/", "secret KEY a.test:443 header=x-key"]


def test_offers_never_span_a_public_suffix_or_a_shared_host(suggest):
    parents = ["cdn.a.test", "co.uk", "github.io", "s3.amazonaws.com", "ngrok.io", "com"]
    names = ["pypi.org", *(f"n{n}.{parent}" for parent in parents for n in range(5))]
    rules, proposal = suggest(task(["allow *"], *map(connect, names)))
    assert len(rules) == len(names) and "*" not in "".join(rules)
    assert proposal["offers"] == [{"statement": "use python", "covers": 1, "adds": 1},
                                  {"statement": "allow *.cdn.a.test:443", "covers": 5}]


def test_a_record_in_two_files_counts_once(outgate):
    lines = task(A, connect("a.test"), close(), connect("a.test", flow=2)).splitlines(True)
    for name, part in {"head": lines[:2], "tail": lines[2:], "whole": lines}.items():
        outgate.write(name, "".join(part))
    for names in (["head", "whole"], ["whole", "head", "tail"], ["tail", "head"]):
        assert json.loads(outgate("policy", "suggest", "--json", *names).ok())["rules"] == [
            {"statement": "allow a.test:443", "connections": 2}]
        assert "2 attempts: no" in outgate("policy", "replay", "--allow", "a.test", *names).ok()


def test_an_excerpt_beside_its_log_hides_nothing(outgate):
    log = bytes(Task("a", policy=["allow *"]).flow().flow("other.test").flow().end())
    outgate.write("logs/whole.jsonl", log)
    outgate.write("logs/excerpt.jsonl",
                  outgate("log", "show", "--json", "--host", "ok.test", "logs").ok())
    assert json.loads(outgate("policy", "suggest", "--json", "logs").ok())["rules"] == [
        {"statement": "allow ok.test:443", "connections": 2},
        {"statement": "allow other.test:443", "connections": 1}]
    assert "3 attempts: no" in outgate("policy", "replay", "logs").ok()
    assert "3 attempts: 1 now denied" in outgate(
        "policy", "replay", "--allow", "ok.test", "logs").stdout
