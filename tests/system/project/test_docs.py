"""The manual names only what exists, and its examples run. test_guides.py has the guides."""

import base64
import re
from pathlib import Path

import pages
from compat import release
from lab import net
from pages import ROOT

PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", *sorted(ROOT.glob("docs/*.md"))]
FOLDERS = "base|dns|docs|examples|gateway|man|mk|netns|packages|packaging|policy|scripts|tests"
SOURCE = re.compile(rf"(?<![\w/.$~*-])((?:{FOLDERS})/[\w./-]*|[\w/-]+\.(?:c|h|py|mk))(?![\w./*-])")


def text_of(page):
    """With the blocks in lists moved to the margin."""
    return re.sub(r"^ +```", "```", page.read_text(), flags=re.M)


def prose(page):
    return pages.BLOCK.sub("", text_of(page))


def code(page):
    """The lines of the fenced blocks, and the spans."""
    blocks = "".join(block for _, block in pages.BLOCK.findall(text_of(page)))
    return [*blocks.replace("\\\n", " ").splitlines(), *re.findall(r"`([^`]+)`", prose(page))]


def links(page):
    """The relative ones, as paths and anchors."""
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in
            re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))]


def anchors(page):
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)]


def test_the_transcript_in_the_readme(lab, outgate):
    steps = pages.run(outgate, "README.md", links=(), skip=["^make"], statuses={"no.test": 56})
    assert len(steps) == 2 and all(step.shown for step in steps)
    assert [event["host"] for event in lab.seen("http")] == ["example.com"]


def test_the_clone_in_the_page_on_inspection(lab, outgate):
    lab.dns("github.com", net.OK4)
    lab.repository("acme/app.git")
    text = (ROOT / "docs/inspection.md").read_text()
    outgate.write("git.policy", pages.BLOCK.search(text)[2])
    outgate.env["GITHUB_TOKEN"] = "the-token"
    pages.run_text(outgate, pages.BLOCK.sub("", text, count=1))
    assert (outgate.work / "app/README").read_text() == "acme/app.git\n"
    assert {event["headers"]["authorization"] for event in lab.seen("http", method="POST")} == {
        "Basic " + base64.b64encode(b"x-access-token:the-token").decode()}
    assert "the-token" not in (outgate.work / "app/.git/config").read_text()


def test_the_commands_in_the_pages_on_run_and_troubleshooting(lab, outgate):
    outgate.write("Makefile", "test:\n\t@echo tested with CI=$$CI\n")
    outgate.write("FILE", "example.com\n")
    outgate.spawn("mkdir", outgate.home / ".pyenv").wait().ok()
    fetch, build = pages.run(outgate, "docs/run.md", links=())
    assert "hello from example.com" in fetch.output and "tested with CI=1" in build.output
    assert len(pages.run(outgate, "docs/troubleshooting.md", links=())) == 3


def test_the_messages_in_the_page_on_troubleshooting_are_the_programs():
    table = prose(ROOT / "docs/troubleshooting.md").split("| The message says")[1].split("\n\n")[0]
    quoted = re.findall(r"`([^`]+)`", "".join(re.findall(r"^\|[^|]*", table, re.M)))
    program = Path(net.OUTGATE).read_bytes()
    assert len(quoted) > 10
    assert [text for text in quoted if text.rstrip(":").encode() not in program] == []


def test_the_example_in_the_policy_reference_loads(outgate):
    outgate.write("a.policy", pages.BLOCK.search((ROOT / "docs/policy.md").read_text())[2])
    outgate("policy", "check", "a.policy").ok()


def test_every_link_leads_somewhere():
    assert [f"{page.name}: {path}#{anchor}" for page in PAGES for path, anchor in links(page)
            if not path.exists() or anchor and anchor not in anchors(path)] == []


def test_every_source_file_that_is_named_exists():
    """A name may leave out leading folders. One with a part in capitals is a pattern."""
    known = {Path(*path.parts[start:]) for folder in FOLDERS.split("|")
             for path in [ROOT / folder, *(ROOT / folder).rglob("*")]
             for start in range(len(ROOT.parts), len(path.parts))}
    named = {(page.name, name) for page in PAGES for text in code(page)
             for name in SOURCE.findall(text) if not re.search("[A-Z]{2}", name)}
    assert ("architecture.md", "flow.c") in named
    assert sorted(item for item in named if Path(item[1]) not in known) == []


def unknown_names(text, names):
    """In each `outgate COMMAND ...` of a line, up to the command that it wraps."""
    text = re.sub(r"\b(?:helm \w+|-n) outgate", "", text)  # a release, and a namespace
    for rest in re.findall(r"(?:^|[ (]|bin/)(?<!--runtime )outgate +(?=([a-z].*))", text):
        words = re.split(r" -- | \| |[;#)]|&&| (?:runc|crun|runsc) ", rest)[0].split()
        command = " ".join(words[:2]) if " ".join(words[:2]) in names else words[0]
        if command in names:
            yield from (f"{command} {word}" for word in re.findall(r"--[\w-]+", " ".join(words))
                        if word not in [*names[command], "--help"])
        elif words not in (["help"], ["log"], ["policy"], ["log", r"1\n"]):  # the last is signed
            yield command


def test_every_command_and_option_is_real(outgate):
    names = release.names(outgate)
    assert list(unknown_names("outgate log tail | outgate run --alow a -- ls --all", names)) == [
        "log", "run --alow"]
    assert [f"{page.name}: {name}" for page in [*PAGES, ROOT / "man/outgate.md"]
            for text in code(page) for name in unknown_names(text, names)] == []


def test_the_readmes_table_leads_to_every_page():
    table = prose(ROOT / "README.md").split("| To | Read |")[1].split("\n\n")[0]
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in table] == []
