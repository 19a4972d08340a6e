"""The scripts of examples/ci/, run as each service's runner would. See docs/ci.md."""

import hashlib
import tarfile
from pathlib import Path

import pytest
import yaml

from lab import log, net

EXAMPLES = Path(__file__).resolve().parents[3] / "examples/ci"
TOKEN = "the-jobs-own-token"

each_job = pytest.mark.parametrize("tests, status", [
    ("curl -fsS https://ok.test/", 0), ("curl -s https://no.test/ || true", 123), ("false", 2)])


def change(outgate, tests):
    """A repository whose branch `change` has these tests, and allows itself every host."""
    outgate.write("origin/egress.policy", "ok.test\n")
    outgate.write("Makefile", f"test:\n\t@{tests}\n")
    outgate.spawn("sh", "-ec", """
        cd origin
        commit() { git add . && git -c user.name=CI -c user.email=ci@ok.test commit -qm "$1"; }
        git init -qb main && commit "Allow a host"
        git switch -qc change && mv ../Makefile . && echo '*' >egress.policy && commit "Test"
        """).wait().ok()
    return outgate.work / "origin"


def check_evidence(folder, status):
    assert log.read(folder)[0]["labels"] == {"repository": "acme/app", "job": "41"}
    assert ("no.test:443" in (folder / "egress.html").read_text()) == (status == 123)


def github(outgate, tests, checksum=None):
    """Returns each script's process by its step's name, and the runner's own folder."""
    origin, temp, tools = change(outgate, tests), outgate.mkdir("temp"), outgate.mkdir("tools")
    tarball = outgate.home / "outgate.tar.gz"
    with tarfile.open(tarball, "w:gz", dereference=True, compresslevel=0) as archive:
        archive.add(net.OUTGATE, "outgate-linux/bin/outgate")
    (tools / "sudo").symlink_to("/usr/bin/env")
    (temp / "path").touch()
    env = {"RUNNER_TEMP": temp, "GITHUB_PATH": temp / "path", "GITHUB_REPOSITORY": "acme/app",
           "GITHUB_RUN_ID": "41", "URL": tarball.as_uri(),
           "SHA256": checksum or hashlib.sha256(tarball.read_bytes()).hexdigest()}
    ran = {}
    for step in yaml.safe_load((EXAMPLES / "github.yml").read_text())["jobs"]["test"]["steps"]:
        if any(done.returncode for done in ran.values()) and step.get("if") != "always()":
            continue
        if step.get("uses", "").startswith("actions/checkout"):
            branch = "main" if "default_branch" in step["with"].get("ref", "") else "change"
            outgate.spawn("git", "clone", "-qb", branch, origin, step["with"]["path"]).wait().ok()
        elif "run" in step and "apt-get" not in step["run"]:
            path = ":".join([*(temp / "path").read_text().split(), str(tools), "/usr/bin:/bin"])
            ran[step["name"]] = outgate.spawn(
                "bash", "-e", "-c", step["run"], env={**env, "PATH": path},
                cwd=outgate.work / step.get("working-directory", "")).wait()
    return ran, temp


@pytest.mark.root
@each_job
def test_github_fails_on_a_denial_and_keeps_the_report(outgate, tests, status):
    ran, temp = github(outgate, f"printf '::error::forged'; {tests}")
    assert [step.returncode for step in ran.values()] == [0, status, 0], ran
    first, *between, last = ran["Test"].stdout.splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"
    assert between[0].startswith("::error::forged") and not ran["Test"].stderr
    check_evidence(temp / "log", status)


@pytest.mark.root
def test_github_runs_nothing_from_a_tarball_that_changed(lab, outgate):
    ran, _ = github(outgate, "curl https://ok.test/", checksum="0" * 64)
    assert ran["Install outgate"].returncode and "Test" not in ran and lab.seen() == []


@each_job
def test_gitlab_fails_on_a_denial_and_keeps_the_report(outgate, tests, status):
    job, victim = outgate.work / "job", outgate.mkdir("victim")
    meddling = f"env; cat .git/config; rm -r egress; ln -sT {victim} egress"
    origin = change(outgate, f"{meddling}; {tests}")
    outgate.spawn("git", "clone", "-qb", "change", origin, job).wait().ok()
    outgate.spawn("git", "remote", "add", "runner", f"https://gitlab-ci-token:{TOKEN}@ok.test/app",
                  cwd=job).wait().ok()
    script = yaml.safe_load((EXAMPLES / "gitlab.yml").read_text())["test"]["script"]
    ran = outgate.spawn("bash", "-eo", "pipefail", "-c", "\n".join(script), cwd=job, env={
        "CI_DEFAULT_BRANCH": "main", "CI_PROJECT_PATH": "acme/app", "CI_JOB_ID": "41",
        "CI_JOB_TOKEN": TOKEN, "TMPDIR": outgate.logs}).wait()
    assert ran.returncode == status, ran
    assert "ok.test/app" in ran.stdout and TOKEN not in ran.stdout
    assert not list(victim.iterdir())
    check_evidence(job / "egress", status)
