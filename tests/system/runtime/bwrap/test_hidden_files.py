"""A hidden file among shared ones stays unread while the host replaces it."""
import os
import shutil
import time
from pathlib import Path

import pytest

from lab.client import descendants, suspended, wait_for

RULE = "ok.test secret=KEY"
SETTLE_SECONDS = 2

# Tries each way to each name in the folder until `stop` is there, and prints what it read.
THIEF = """if True:
    import os, threading
    loot = set()

    def by_path(name):
        held = os.open(name, os.O_PATH)
        try:
            return open(f"/proc/self/fd/{held}").read()
        finally:
            os.close(held)

    def by_link(name):
        os.link(name, "sub/mine")
        try:
            return open("sub/mine").read()
        finally:
            os.unlink("sub/mine")

    def steal(way):
        while not os.path.exists("sub/stop"):
            for name in ["key", *os.listdir()]:
                try:
                    loot.add(way(name))
                except OSError:
                    pass

    ways = [lambda name: open(name).read(), lambda name: open(name, "r+").read(), by_path, by_link]
    threads = [threading.Thread(target=steal, args=[way]) for way in ways]
    for thread in threads:
        thread.start()
    print("ready", flush=True)
    for thread in threads:
        thread.join()
    print(*loot)"""


def save(outgate, draft, text, name="key"):
    """Returns how long the draft stood."""
    begun = time.monotonic()
    outgate.write(draft, text)
    time.sleep(0.002)  # as an fsync() takes; any time is a fair one
    (outgate.work / draft).rename(outgate.work / name)
    return time.monotonic() - begun


def name_of(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text()
    except OSError:
        return None


def paused(outgate, script, *options):
    task = outgate.start(*options, "--", "sh", "-c", script.replace("PAUSE", "echo ready; read _"))
    task.expect("ready")
    return task


@pytest.mark.each_user
@pytest.mark.parametrize("options", [
    ("--hide", "key"), ("--hide", "key", "--ro", "."), ("--allow", RULE, "--secret", "KEY=@key")])
def test_neither_a_replacement_nor_its_draft_is_ever_read(outgate, options):
    outgate.write("key", "tok-first")
    outgate.write("public", "for-all")
    outgate.sh("mkdir sub").ok()
    task = outgate.start(*options, "--", "python3", "-c", THIEF)
    task.expect("ready")
    longest = max(save(outgate, draft, f"tok-{round}") for round in range(30)
                  for draft in (f"sed{os.urandom(3).hex()}", "key.new"))
    outgate.write("sub/stop", "")
    task.wait()
    if longest < SETTLE_SECONDS:
        assert "tok-" not in task.ok() and "readable" not in task.stderr


def test_a_folder_of_secrets_that_is_made_anew_stays_hidden(outgate):
    outgate.write("keys/key", "tok-first")
    task = outgate.start("--secret", "KEY=@keys/key", "--", "python3", "-c", """if True:
        import os
        print("ready", flush=True), input()
        bare = os.open("keys", os.O_PATH)
        print("held", flush=True)
        os.open("key", os.O_RDONLY, dir_fd=bare)""")
    task.expect("ready")
    keeper, = (pid for pid in descendants(task.pid) if name_of(pid) == "keeper\n")
    with suspended(keeper):
        shutil.rmtree(outgate.work / "keys")
        outgate.write("keys/key", "tok-second")
        task.send()
        task.expect("held")
    assert task.wait().returncode == 1 and "FileNotFoundError" in task.stderr


def test_a_secret_among_shared_files_is_still_followed(lab, outgate):
    outgate.write("key", "tok-first-3f9a1c7e")
    task = paused(outgate, 'PAUSE; cat key; curl -so /dev/null -H "X-Key: $KEY" https://ok.test/',
                  "--allow", RULE, "--secret", "KEY=@key")
    save(outgate, "draft", "tok-second-5b2d4086")
    wait_for(lambda: task.log.find("secret", cause="replaced"))
    assert task.wait("\n").ok() == "ready\n"
    assert lab.seen("http")[0]["headers"]["x-key"] == "tok-second-5b2d4086"


def test_copies_by_name_are_closed_and_other_files_are_not(outgate):
    closed = [".env~", "..env.swp", ".env.swp", "#.env#", ".env.bak", ".env.tmp.x1"]
    for name in [".env", ".env.old", ".env.example", ".env.template", ".envoy", *closed]:
        outgate.write(name, f"<{name}>")
    task = paused(outgate, """
        PAUSE; cat .env* ..env* ./#*; mv .env.bak mine; ln .env~ mine; echo >.env.new
        echo own >own; cat own saved""", "--hide", ".env", "--ro", ".env.old")
    save(outgate, "draft", "<saved>", "saved")
    shown = task.wait("\n").ok()
    assert shown == "ready\n<.env.example><.env.old><.env.template><.envoy>own\n<saved>"
    assert not {"mine", ".env.new"} & set(os.listdir(outgate.work))
    assert task.stderr.count("copies of the hidden .env were closed") == 1


def test_a_name_from_before_the_task_is_not_waited_for_unless_it_was_a_drafts(outgate):
    for name in "key", "source", "next":
        outgate.write(name, "first")
    task = paused(outgate, "PAUSE; cat key; echo covered; read _; cat source next", "--hide", "key")
    (outgate.work / "next").rename(outgate.work / "key")
    task.send()
    task.expect("covered")
    begun = time.monotonic()
    outgate.write("next", "<draft>")
    save(outgate, "draft", "<saved>", "source")
    task.send()
    task.expect("<saved>")
    (outgate.work / "next").rename(outgate.work / "key")
    stood = time.monotonic() - begun
    # On a busy machine the draft may have stood for so long that it is a file like any.
    assert "<draft>" not in task.wait().stdout or stood > SETTLE_SECONDS - 0.1


def test_the_hosts_git_does_not_make_the_workloads_wait(outgate):
    outgate.spawn("sh", "-ec", """git init -q; git remote add origin https://me:hunter2@ok.test/a
        touch a b; git add a""").wait().ok()
    task = outgate.start("--", "python3", "-c", """if True:
        import os, time
        print("ready", flush=True)
        for round in range(5):
            input()
            saved = os.fstat(os.open(".git/index", os.O_RDONLY)).st_mtime
            print("young" if time.time() - saved < 1.5 else "old", round, flush=True)""")
    task.expect("ready")
    for round in range(5):
        outgate.spawn("sh", "-ec", f"echo {round} >b; git add b").wait().ok()
        task.send()
        task.expect(f" {round}\n")
    assert "young" in task.wait().ok()


@pytest.mark.parametrize("options", [[], ["--hide", "/etc/key"]], ids=["gitconfig", "hidden"])
def test_nor_does_the_snapshot_of_etc(lab, outgate, options):
    lab.etc("key" if options else "gitconfig", "[http]\nextraHeader = X-Key: hunter2\n")
    young = "read _ </etc/passwd; find /etc/passwd -newerct '1.5 seconds ago'"
    wait_for(lambda: outgate.sh(young, *options).ok(), "a task that opens a new copy at once")


def test_the_hosts_backups_of_a_file_with_a_credential_are_closed(lab, outgate):
    url = "https://me:hunter2@ok.test/a"
    lab.etc("pip.conf", f"[global]\nindex-url = {url}\n")
    lab.etc("pip.conf.old", "<harmless>\n")
    outgate.spawn("sh", "-ec", f"git init -q; git remote add origin {url}").wait().ok()
    task = paused(outgate, """
        PAUSE; cat .git/config?* .git/.config.swp /etc/pip.conf?*; mv .git/config~ mine; cat mine
        cp .git/config .git/config.orig; git config user.name me; grep url .git/config.orig""")
    for name in "config~", ".config.swp":
        outgate.write(f".git/{name}", url)
    lab.etc("pip.conf~", url)
    shown = task.wait("\n").ok()
    assert shown.split() == ["ready", "<harmless>", "url", "=", "https://ok.test/a"]
    assert "copies of the hidden config were closed" in task.stderr
    assert "name = me" in (outgate.work / ".git/config").read_text()


@pytest.mark.parametrize("option, status", [("--hide=key", 0), ("--secret=KEY=@key", 125)])
def test_a_draft_that_was_read_elsewhere_is_told_of(outgate, option, status):
    outgate.write("key", "tok-first")
    outgate.sh("mkdir sub; echo tok-second >sub/next").ok()
    task = paused(outgate, "cat sub/next; PAUSE; cat key", option)
    (outgate.work / "sub/next").rename(outgate.work / "key")
    assert task.wait("\n").returncode == status
    assert "the command had opened the file that the host then renamed" in task.stderr


def test_a_draft_that_the_workload_laid_ready_ends_the_task(outgate):
    outgate.write("key", "tok-first")
    task = outgate.start("--secret", "KEY=@key", "--", "python3", "-c", """if True:
        import os
        trap, here = os.open(".", os.O_TMPFILE | os.O_RDWR), os.open(".", os.O_PATH)
        os.link(f"/proc/self/fd/{trap}", "draft", dst_dir_fd=here)
        print("ready", flush=True), input()
        open("key")""")
    task.expect("ready")
    save(outgate, "draft", "tok-second")
    assert task.wait("\n").returncode == 125 and "the command had opened" in task.stderr


def test_a_descriptor_that_outlasts_the_name_opens_nothing(outgate):
    outgate.write("key", "tok-first")
    task = outgate.start("--hide", "key", "--", "python3", "-c", """if True:
        import os
        print("ready", flush=True), input()
        held = os.open("draft", os.O_PATH)
        print("held", flush=True), input()
        open(f"/proc/self/fd/{held}").read()""")
    task.expect("ready")
    outgate.write("draft", "tok-second")
    task.send()
    task.expect("held")
    (outgate.work / "draft").rename(outgate.work / "key")
    save(outgate, "draft", "tok-third")
    assert task.wait("\n").returncode == 1 and "FileNotFoundError" in task.stderr


@pytest.mark.each_user
def test_reading_is_the_same_when_the_keeper_opens_the_files(outgate):
    script = """exec 2>&1
        grep -E '^(Name|Uid|Gid|CapEff)' /proc/self/status /proc/thread-self/status
        sed -E 's/18[0-9]{8}/the-tasks-own/' /proc/self/uid_map
        cat /proc/sys/net/ipv4/conf/*/forwarding /proc/sysvipc/shm /proc/1/comm
        cat /proc/1/environ /proc/1/maps /proc/1/fd/0 /proc/absent absent . /etc/shadow /dev/null
        cut -d: -f1 /proc/net/dev; head -c4 /proc/self/exe | tail -c3
        grep -c ' /proc ' /proc/mounts
        echo piped | cat /dev/stdin; echo gone >gone; exec 3<gone; rm gone; cat /dev/fd/3
        mkfifo /tmp/fifo; echo queued >/tmp/fifo & cat /tmp/fifo; wait"""
    outgate.write("key", "tok-first")
    plain = outgate.sh(script).ok()
    assert outgate.sh(script, "--hide", "key").ok() == plain
    assert "piped\ngone\nqueued\n" in plain


def test_the_pieces_that_rotation_makes_of_a_log_are_closed(outgate):
    task = paused(outgate, """
        PAUSE; rm a.jsonl.1.gz; true >a.jsonl.1.gz; mv a.jsonl.1.gz b; echo forged >a.jsonl.2
        while test -s a.jsonl.1.gz; do :; done; cat a.*""", "--log", "a.jsonl")
    outgate.write("a.jsonl.1.gz", "rotated")
    assert task.wait("\n").ok() == "ready\n"
    assert (outgate.work / "a.jsonl.1.gz").read_text() == "rotated"
    assert not (outgate.work / "a.jsonl.2").exists()


@pytest.mark.each_user
def test_a_file_that_is_given_as_input_cannot_be_changed(outgate):
    given = outgate.mkdir("apart") / "input"
    given.write_text("kept\n")
    given.chmod(0o666)
    with open(given) as stream:
        task = outgate.start("--", "sh", "-c", """
            echo lost >/dev/stdin; echo lost | (cat >>/proc/$$/fd/0); chmod 600 /dev/stdin
            cat /dev/stdin""", stdin=stream)
    assert task.wait().ok() == given.read_text() == "kept\n"
    assert given.stat().st_mode & 0o777 == 0o666


@pytest.mark.each_user
def test_what_an_output_file_held_before_cannot_be_read_or_lost(outgate):
    output = outgate.mkdir("apart") / "output"
    output.write_text("earlier\n")
    output.chmod(0o666)
    with open(output, "a") as stream:
        outgate.sh("""
            dd if=/dev/fd/3 iflag=nonblock 3>&1 >seen 2>/dev/null
            perl -e 'truncate STDOUT, 0; truncate STDERR, 0'
            echo 1 >/dev/stdout; echo 2 >&2; echo 3 >/dev/stderr; seq 4 100000""", "--quiet",
                   stdout=stream, stderr=stream).ok()
    assert output.read_text().split() == ["earlier", *map(str, range(1, 100001))]
    assert (outgate.work / "seen").read_text() == ""


def test_output_that_its_file_does_not_take_fails_the_task(outgate):
    with open(outgate.write("output", "earlier\n")) as read_only:
        task = outgate.sh("echo lost", stdout=read_only)
    assert task.returncode == 125 and "cannot write the command's standard output" in task.stderr
