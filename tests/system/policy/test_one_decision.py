"""The worker, `policy explain`, `expect` and `policy replay` give a request the same verdict."""

import json
import random

import pytest
from inspected import Inspected

METHODS = ["GET", "POST", "DELETE"]
PATHS = ["/a/x", "/a/b/y", "/b", "/a/../b", "/a/x?_method=delete", "/b?q=1;%24httpMethod=POST"]
REQUESTS = [(method, path) for method in METHODS for path in PATHS]


def random_policy(chance):
    return "".join(f"allow ok.test methods={','.join(chance.sample(METHODS, 2))} paths={paths}\n"
                   for paths in chance.sample(["/a/*", "/a/b/*", "/b", "/a/x,/b"], 2))


def worker(outgate, policy):
    client = Inspected(outgate, policy)
    reasons = {request: client.ask(request[1], method=request[0]).headers.get("X-Outgate-Reason")
               for request in REQUESTS}
    return reasons, client.box.finish()


def explain(outgate, method):
    said = outgate("policy", "explain", "--json", "--policy", "a.policy", "--method", method,
                   *(f"https://ok.test{path}" for path in PATHS))
    return {(method, path): json.loads(line).get("reason")
            for path, line in zip(PATHS, said.stdout.splitlines(), strict=True)}


@pytest.mark.parametrize("seed", range(4))
def test_the_four_agree(outgate, seed):
    policy = random_policy(random.Random(seed))
    outgate.write("a.policy", policy)
    reasons, _ = worker(outgate, policy)
    assert {None, "request_not_listed"} <= set(reasons.values())

    for method in METHODS:
        assert explain(outgate, method).items() <= reasons.items()

    expectations = "".join(f"expect {'deny' if reason else 'allow'} https://ok.test{path} "
                           f"method={method}\n" for (method, path), reason in reasons.items())
    outgate("policy", "check", outgate.write("expects.policy", policy + expectations)).ok()

    unbounded, log = worker(outgate, "allow ok.test inspect")
    assert set(unbounded.values()) == {None}
    outgate.write("log.jsonl", "".join(json.dumps(record) + "\n" for record in log))
    replayed = outgate("policy", "replay", "--json", "--policy", "a.policy", "log.jsonl")
    assert sorted((change["method"], change["path"], change["reason"])
                  for change in json.loads(replayed.stdout)["changes"]
                  for _ in range(change["count"])) == sorted(
        (method, path.partition("?")[0], reason)
        for (method, path), reason in reasons.items() if reason)
