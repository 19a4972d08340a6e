"""For the tests of approvals: what waits, and attempts that are left waiting."""

import json

from lab.client import wait_for
from lab.sandbox import request


def pending(outgate, *task):
    return [json.loads(line) for line in outgate("pending", "--json", *task).ok().splitlines()]


def asked(outgate, target, waiting=1):
    """The question, once so many attempts wait behind it."""
    return wait_for(lambda: [question for question in pending(outgate) if
                             (question["target"], question["waiting"]) == (target, waiting)],
                    f"a question about {target}")[0]


def attempt(sandbox, host, port=80, path="/"):
    """Sends a request to the proxy, and returns the connection without reading."""
    return sandbox.proxy().send(request(f"http://{host}:{port}{path}", f"{host}:{port}"))


def outcome(connection):
    response = connection.response()
    return response.headers.get("X-Outgate-Reason", response.status)
