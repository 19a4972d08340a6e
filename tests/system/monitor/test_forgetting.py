"""The dialler is a fork of the monitor, and keeps none of the credentials that the monitor read."""

import base64

import pytest
from memory import is_sanitized, memory_of

PASSWORD, TOKEN, OTHER = (kind * 8 for kind in ("password", "token", "other"))


@pytest.mark.root
@pytest.mark.parametrize("from_file", [False, True])
def test_the_dialler_holds_no_credential(outgate, from_file):
    url = f"http://user:{PASSWORD}@203.0.113.9:3128"
    outgate.write("proxy", url)
    outgate.write("policy", "allow ok.test\nsecret TOKEN ok.test header=Authorization\n")
    task = outgate.start("--upstream-proxy", "@proxy" if from_file else url, "--policy", "policy",
                         "--secret", "TOKEN", "--", "sh", "-c", "echo ready; cat",
                         env={"TOKEN": TOKEN, "OTHER": OTHER})
    task.expect("ready")
    if is_sanitized(task.pid):
        pytest.skip("the sanitizer keeps copies")
    basic = base64.b64encode(f"user:{PASSWORD}".encode())

    def held_by(pid):
        """free() overwrites the first bytes of what it is given."""
        memory = b"".join(memory_of(pid))
        return [value for value in (PASSWORD.encode(), basic, TOKEN.encode(), OTHER.encode())
                if value[16:] in memory]

    assert held_by(task.worker_pid) == [basic, TOKEN.encode()]
    assert held_by(task.dialler_pid) == []
    task.wait().ok()
