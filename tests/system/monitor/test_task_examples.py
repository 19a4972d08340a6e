"""The warm pool, the CI job and the coding agent of examples/."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import pages
from lab import log, net
from running import listed

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


def example(outgate, name, *arguments, **keywords):
    """Runs a copy, since the user may not be able to read the checkout."""
    return outgate.spawn(shutil.copy(EXAMPLES / name, outgate.home), *arguments, **keywords).wait()


@pytest.mark.root
def test_the_first_example_of_the_page_on_tasks(outgate):
    block = pages.BLOCK.search((pages.ROOT / "docs/tasks.md").read_text())[0]
    assert "hello from example.com" in pages.run_text(outgate, block)[1].output
    assert listed(outgate) == []


@pytest.mark.each_user
def test_a_warm_pool_gives_each_job_a_fresh_sandbox_and_only_its_own_hosts(outgate):
    fetch = "ls /tmp; touch /tmp/used; curl -sf https://ok.test/; curl -sf https://example.com/"
    pool = example(outgate, "warm-pool.py", f"ok.test={fetch}", f"example.com={fetch}", f"={fetch}")
    jobs = [json.loads(line) for line in pool.ok().splitlines()]
    assert [job["output"] for job in jobs] == [
        "hello from ok.test\n", "hello from example.com\n", ""]
    assert [job["totals"]["denied"] for job in jobs] == [1, 1, 2]
    records = log.read("/var/log/outgate" if outgate.user == "root" else outgate.home)
    assert [records.one("policy", task=job["task"])["labels"]["job"] for job in jobs] == list("123")
    assert listed(outgate) == []


def test_a_warm_pool_refuses_a_job_that_asks_for_a_wildcard(lab, outgate):
    assert example(outgate, "warm-pool.py", "*=curl https://no.test/").returncode != 0
    assert lab.seen() == [] and listed(outgate) == []


@pytest.mark.parametrize("script, status", [
    ("curl -fsS https://ok.test/", 0), ("curl -s https://no.test/; true", 123), ("exit 7", 7)])
def test_a_ci_job_fails_on_a_denial_and_keeps_its_evidence(outgate, script, status):
    policy, artifacts = outgate.write("ci.policy", "ok.test\n"), outgate.logs / "artifacts"
    job = example(outgate, "ci-job.sh", policy, artifacts, "sh", "-c", script,
                  env={"CI_JOB_ID": "41"})
    assert job.returncode == status, job
    assert ("does not allow" in job.stderr) == (status == 123)
    assert log.read(artifacts)[0]["labels"] == {"job": "41"}
    assert ("no.test:443" in (artifacts / "egress.html").read_text()) == (status == 123)


def test_a_coding_agent_pushes_and_calls_its_model_but_holds_no_credential(lab, outgate):
    origin = lab.repository("project")
    key = outgate.own(Path(shutil.copy(net.SSH_KEY, outgate.home)))
    key.chmod(0o600)
    outgate.spawn("git", "clone", "-q", f"git@ok.test:{origin}", ".",
                  env={"GIT_SSH_COMMAND": f"ssh -i {key}"}).wait().ok()
    agent = example(outgate, "coding-agent.sh", key, "ok.test", "example.com", "sh", "-ec", f"""
        git commit -q --allow-empty -m "From the agent"
        git push -q origin HEAD:work
        curl -fsS -H "Authorization: Bearer $MODEL_API_KEY" https://example.com/
        if cat {key} || git ls-remote git@no.test:{origin}; then exit 9; fi
        env""", env={"MODEL_API_KEY": "the-real-key"})
    assert "the-real-key" not in agent.ok()
    assert lab.seen("http")[0]["headers"]["authorization"] == "Bearer the-real-key"
    assert "From the agent" in subprocess.check_output(
        ["git", "-c", "safe.directory=*", "--git-dir", origin, "log", "work"], text=True)
    assert log.read(outgate.home).attempts("dns", host="no.test", verdict="deny")
