"""Review in CI: folders, waivers, annotations, and the example repository with its workflow."""

import json
import re
import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples/review"
WAIVED = "*.github.io  # accept: public_suffix it is fine\n"


def test_a_folder_stands_for_its_policies(outgate):
    outgate.mkdir("all")
    outgate.mkdir("all/deep")
    assert outgate("policy", "check", "all").returncode == 2
    for name in "b.policy", "deep/a.policy", "README.md", "a.policy":
        outgate.write(f"all/{name}", "*\n")
    found = json.loads(outgate("policy", "check", "--json", "all/").ok())["findings"]
    assert [each["file"] for each in found] == ["all/a.policy", "all/b.policy", "all/deep/a.policy"]


def test_no_waivers(outgate):
    path = outgate.write("p", WAIVED)
    outgate("policy", "check", "--strict", path).ok()
    checked = outgate("policy", "check", "--strict", "--no-waivers", path)
    assert checked.returncode == 1 and "[public_suffix]" in checked.stdout


def test_annotations_are_one_line_each_whatever_the_text(outgate):
    name = "a,b:c%\n::add-mask::x.policy"
    outgate.write(name, "ok.test\nok.test upload=%0A::stop-commands::x\n")
    outgate.write("w.policy", WAIVED + "*\n")
    outgate.write("i.policy", "include ./w.policy\n")
    checked = outgate("policy", "check", "--format", "github", name, "w.policy", "i.policy")
    error, notice, warning, _ = checked.stdout.splitlines()
    assert error.startswith(r"::error file=a%2Cb%3Ac%25\x0a%3A%3Aadd-mask%3A%3Ax.policy,line=2,")
    assert "%250A" in error and checked.returncode == 1
    assert notice.startswith("::notice file=w.policy,line=1,title=public_suffix (waived)::")
    assert warning.startswith("::warning file=w.policy,line=2,title=any_host::")
    assert outgate("policy", "check", "--format", "xml", "w.policy").returncode == 2


@pytest.mark.parametrize("file, line, approved, status, said", [
    ("teams/web.policy", "", False, 0, "No change"),
    ("teams/web.policy", "deny assets.acme.example", False, 0, "closes"),
    ("teams/web.policy", "new.example", False, 1, "::error file=teams/web.policy::"),
    ("teams/web.policy", "new.example", True, 0, "opens"),
    ("teams/new.policy", "new.example", False, 1, "::error file=teams/new.policy::"),
    ("shared/base.policy", "new.example", False, 1, "::error file=teams/data.policy::"),
    ("teams/web.policy", WAIVED, False, 1, "::warning file=teams/web.policy,line=4,"),
    ("teams/web.policy", WAIVED, True, 0, "::notice"),
    ("teams/web.policy", "pastebin.com", True, 1, "title=ceiling"),
    ("teams/web.policy", "*example.com", True, 1, "title=syntax"),
    ("teams/.web.policy", "*", False, 1, "plain names"),
])
def test_the_example_workflow(outgate, file, line, approved, status, said):
    head = outgate.mkdir("head")
    for copy in head, head / ".base":
        shutil.copytree(EXAMPLE, copy, dirs_exist_ok=True)
    with open(head / file, "a") as changed:
        changed.write(line)
    workflow = (EXAMPLE / ".github/workflows/policies.yml").read_text()
    review, weekly = re.findall(r"- run: (.*)", workflow)
    script = review if line else f"{review} && {weekly}"
    ran = outgate.spawn("sh", "-c", f"cd {head} && {script}",
                        env={"APPROVED": json.dumps(approved)}).wait()
    assert ran.returncode == status and said in ran.stdout, ran
