"""The rule that a denial offers either works as it stands, or says what else to do."""

import json

import pytest

from lab import net

CONFLICT, TAKEOVER = "a second rule would conflict", "decide alone"


@pytest.mark.parametrize("rule, missing, caveat", [
    ("private.test", "private", CONFLICT),
    ("private.test:80 as=tcp", "private as=tcp", CONFLICT),
    ("private.test:*", "private", TAKEOVER),
    ("*", "private", TAKEOVER),
    ("private.test private methods=PUT", "methods=GET paths=/ private", None),
    ("* private methods=PUT", "methods=GET paths=/ private", TAKEOVER),
])
def test_the_403_and_explain(outgate, rule, missing, caveat):
    def explain(*rules):
        return outgate("policy", "explain", "--json", *(f"--allow={rule}" for rule in rules),
                       "--resolves-to", net.PRIVATE4, "http://private.test/")

    answer = json.loads(explain(rule).stdout)
    assert answer["missing"] == f"private.test:80 {missing}"
    assert caveat in answer["caveat"] if caveat else "caveat" not in answer
    assert explain(rule, answer["missing"]).returncode == (2 if caveat == CONFLICT else 0)
    box = outgate.sandbox("--allow", rule)
    assert box.get("absolute", "private.test").text.endswith(
        f"allow {answer['missing']}\n" + (answer["caveat"] + "\n" if caveat else ""))
    box.finish()


def test_the_closing_line_offers_no_rule_that_would_conflict(outgate):
    for rule, advice in [("private.test", "adding private to its rule"),
                         ("*", "--allow 'private.test:80 private'")]:
        assert f"; {advice} would allow it" in outgate.sh("curl -s private.test", "--allow",
                                                          rule).stderr
