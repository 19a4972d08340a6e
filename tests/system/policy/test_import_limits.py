"""`policy import` refuses what is too large, naming the limit, and takes all that is below it."""

import itertools
import json
import random

import pytest

from load import SANITIZED

CHANNEL = "channels: [https://a.test/x]\n"


def lines(count, form):
    return "".join(form.format(i, i + 1) + "\n" for i in range(count))


REFUSED = {
    "brackets": ("conda", "a: " + "[" * 100000, "1: more than 64 levels of nesting"),
    "blocks": ("smokescreen", "- " * 100000, "64 levels of nesting"),
    "a second document": ("conda", CHANNEL + "---\n" + "{a: " * 50000, "64 levels"),
    "merges": ("conda", "k0: &k0 {a: b}\n" + lines(99, "k{1}: &k{1} {{<<: *k{0}}}"), "64 levels"),
    "aliases of aliases": ("conda", "k0: &k0 [a]\n" + lines(40, "k{1}: &k{1} [*k{0}, *k{0}]"),
                           "500000 values, with aliases expanded"),
    "a long value": ("conda", f"a: &a {'x' * 100000}\nchannels: [{'*a,' * 1000}]",
                     "67108864 bytes"),
    "a long tag": ("conda", f"%TAG ! {'x' * 100000}\n---\na: [{'!b c,' * 1000}]", "67108864 bytes"),
    "a third document": ("conda", CHANNEL + "---\n---\n" + CHANNEL, "4: a second YAML document"),
    "an anchor twice": ("conda", "a: &a b\nc: &a d", "2: an anchor's name appears twice"),
    "an alias across documents": ("cilium", "a: &a b\n---\nc: *a", "3: this alias has no anchor"),
    "a loop": ("conda", "channels: &a [*a]", "would hold or merge itself"),
    "anchors": ("conda", lines(1025, "k{0}: &k{0} v"), "1025: more than 1024 anchors"),
    "an anchor's name": ("conda", f"a: &{'x' * 129} b", "128 bytes"),
    "aliases": ("conda", f"a: &a b\nc: [{'*a,' * 50001}]", "50000 aliases"),
    "directives": ("conda", lines(65, "%TAG !t{0}! x") + "---\n" + CHANNEL, "64 %TAG"),
    "JSON brackets": ("sandbox-runtime", "[" * 100000, "64 levels of nesting"),
    "JSON values": ("sandbox-runtime", "[" + "{}," * 300000, "500000 values"),
    "entries": ("harden-runner", "x*\n" * 200002, "200000 entries"),
    "access lines": ("squid", "http_access deny all\n" * 4097, "4096 http_access lines"),
    "ports": ("squid", "acl p port" + " 1-65535" * 1025, "1024 ports"),
    "values": ("squid", "acl a dstdomain " + "x " * 1000001, "1000000 values"),
    "nested acls": ("squid", "acl a any-of a\nhttp_access allow a", "16 acls inside each other"),
    "jobs": ("harden-runner", "jobs:\n" + lines(1025, " j{0}: {{steps: [allowed-endpoints: a.b]}}"),
             "1024 jobs"),
    "documents": ("cilium", "---\na: b\n" * 1025, "1024 YAML documents"),
    "includes": ("squid", "include none/*\n" * 1025, "1024 includes"),
    "files": ("squid", 'acl a dstdomain "/dev/null"\n' * 1025, "1024 files"),
    "bytes": ("squid", "#" * (1 << 20) + '\nacl a dstdomain "in"' * 65, "67108864 bytes"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_past_a_limit_is_refused_by_name(outgate, case):
    kind, content, cause = REFUSED[case]
    result = outgate("policy", "import", "--from", kind, outgate.write("in", content))
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr and "not valid" not in result.stderr


@pytest.mark.parametrize("kind, content", [
    ("conda", CHANNEL + "a: " + "[" * 63 + "]" * 63),
    ("conda", CHANNEL + lines(1024, "k{0}: &k{0} v") + f"c: [{'*k9,' * 50000}]"),
    ("sandbox-runtime", '{"network": {"allowedDomains": ["a.test"]}, "a": "\\"%s"}' % ("[" * 99)),
], ids=["depth", "aliases", "brackets in a string"])
def test_what_is_at_a_limit_is_taken(outgate, kind, content):
    assert "allow a.test" in outgate("policy", "import", "--from", kind,
                                     outgate.write("in", content)).ok()


@pytest.mark.skipif(SANITIZED, reason="the sanitizers cannot start with so little address space")
@pytest.mark.parametrize("kind, content", [
    ("conda", CHANNEL + "a: [" + "b," * 490000 + "]"),
    ("sandbox-runtime", "[" + "{}," * 240000 + "1]"),
], ids=["YAML", "JSON"])
def test_running_out_of_memory_is_called_that(outgate, kind, content):
    result = outgate.spawn("prlimit", "--data=20000000", "outgate", "policy", "import", "--from",
                           kind, outgate.write("in", content)).wait()
    assert result.returncode == 2 and result.stderr.endswith(": out of memory\n")


def test_first_match_wins_is_settled_as_comparing_every_pair_would(outgate):
    def covers(outer, inner):
        return outer == inner or outer[0] == "*" and inner.endswith(outer[1:])

    def meets(pattern, others):
        return any(covers(pattern, other) or covers(other, pattern) for other in others)

    names = ["a.test", "b.a.test", "c.b.a.test", "ba.test", "d.a.test"]
    patterns = ["".join(parts) for parts in itertools.product(["", "*."], names)]
    chance = random.Random(1)
    for _ in range(25):
        own, denied, shared = chance.sample(patterns, 2), *chance.sample(patterns, 2)
        config = json.dumps({"default": {"action": "enforce", "allowed_domains": own},
                             "global_deny_list": [denied], "global_allow_list": [shared]})
        result = outgate("policy", "import", "--from", "smokescreen", outgate.write("in", config))
        assert (f"deny {denied} " in result.stdout) == \
            (not meets(denied, own) or meets(denied, [shared])), config
