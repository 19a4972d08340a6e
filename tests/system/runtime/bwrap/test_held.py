"""Held files: the workload sees its own changes to them, and the host does not."""
import contextlib
import ctypes
import os
import pathlib
import shutil
import signal
import time

import pytest

import pages
from lab.client import descendants, processes, wait_for

LIST = pathlib.Path(__file__).parents[4] / "gateway/runtime/bwrap/held/keeper/names.list"
GIT = "git -c user.name=A -c user.email=a@example.com -c init.defaultBranch=main"
PAUSE = "echo ready; read _"


def snapshot(top):
    """Every name below a folder, with its mode and its bytes or its target."""
    found = {}
    for folder, folders, files in os.walk(top):
        for path in (pathlib.Path(folder, name) for name in folders + files):
            content = (os.readlink(path) if path.is_symlink() else
                       path.read_bytes() if path.is_file() else None)
            found[str(path.relative_to(top))] = path.lstat().st_mode, content
    return found


def planted(top):
    return [name for name, (_, content) in snapshot(top).items() if "PLANTED" in str(content)]


def on_host(outgate, script, **keywords):
    return outgate.spawn("sh", "-ec", script, **keywords).wait().ok()


def paused(outgate, before, after="", *options):
    task = outgate.start(*options, "--", "sh", "-ec", f"{before}\n{PAUSE}\n{after}")
    task.expect("ready")
    return task


def resume(task):
    task.send("\n")
    return task.wait().ok().split("ready\n")[1]


def is_running(pid):
    try:
        return ") Z" not in pathlib.Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def listed_names():
    lines = (line.split("#")[0].strip() for line in LIST.read_text().splitlines())
    return [line.replace("*", "x") for line in lines if line and line[0] != "!"]


def test_the_commands_in_the_manual(outgate):
    steps = pages.run(outgate, "docs/held.md", links=())
    assert steps[-1].output.endswith("dropped output\n")
    assert list(snapshot(outgate.work)) == [".envrc"]


@pytest.mark.each_user
def test_no_listed_name_reaches_the_host(outgate):
    names = listed_names()
    assert {".vscode", ".mcp.json", ".envrc", ".claude/x", ".idea", ".codex"} <= set(names)
    for name in names:
        outgate.write(f"old/{name}", "the host's\n")
    paths = [f"{folder}{name}{inside}" for name in names
             for folder, inside in [("", ""), ("old/", ""), ("a/b/", "/c/file")]]
    task = outgate.start("--", "/usr/bin/python3", "-c", """if True:
        import pathlib, sys
        for path in map(pathlib.Path, sys.argv[1:]):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("PLANTED")
        assert all(open(path).read() == "PLANTED" for path in sys.argv[1:])
        input("ready\\n")""", *paths)
    task.expect("ready")
    assert planted(outgate.work) == []
    resume(task)
    assert planted(outgate.work) == []
    assert not any((outgate.work / path).exists() for path in paths if path[:4] != "old/")
    assert f"and {len(paths) - 12} more" in task.stderr
    outgate("held", "apply").ok()
    assert sorted(planted(outgate.work)) == sorted(paths)


WAYS = """
echo PLANTED >>$F
echo PLANTED >t; mv t $F
echo PLANTED >t; ln -f t $F; echo PLANTED >>t; rm t
echo PLANTED >/tmp/t; rm -f $F; ln -s /tmp/t $F
ln -s $PWD/$F s; echo PLANTED >s; rm s
touch $F; ln $F h; echo PLANTED >h; cp h $F; rm h
touch $F; exec 3<$F; echo PLANTED >/proc/self/fd/3
echo x >>$F; sed -i s/.*/PLANTED/ $F; chmod +x $F
exec 3>t; mv t $F; echo PLANTED >&3; echo PLANTED >$F
cd $(dirname $F); echo PLANTED >$(basename $F); cd "$OLDPWD"
T=${F%%/*}; touch $F; mv $T t; echo PLANTED >t${F#$T}; mv t $T
T=${F%%/*}; rm -rf $T; mkdir -p $(dirname t${F#$T}); echo PLANTED >t${F#$T}; mv t $T
""".strip().splitlines()


@pytest.mark.each_user
@pytest.mark.parametrize("existing", [True, False])
def test_every_way_of_writing_is_held(outgate, existing):
    files = [".mcp.json", ".vscode/tasks.json", ".claude/settings.json", "sub/.envrc"]
    script = ""
    for way, text in enumerate(WAYS):
        for number, name in enumerate(files):
            if existing:
                outgate.write(f"{way}-{number}/{name}", "the host's\n")
            script += (f"(F={name}; mkdir -p $(dirname {way}-{number}/$F); cd {way}-{number}\n"
                       f"{text}\ngrep -q PLANTED $F)\n")
    before = snapshot(outgate.work)
    task = paused(outgate, script)
    assert planted(outgate.work) == []
    resume(task)
    after = snapshot(outgate.work)
    assert {name: entry for name, entry in after.items() if entry[1] is not None} == \
        {name: entry for name, entry in before.items() if entry[1] is not None}


RANDOM_WORK = """
import os, random, shutil, stat, sys
random.seed(int(sys.argv[1]))
FOLDERS = ["a", "b", ".vscode", ".claude", "hooks.d"]
FILES = ["f", "g", ".envrc", ".mcp.json"]

def pick(last):
    return "/".join([random.choice(FOLDERS) for _ in range(random.choice([0, 0, 1, 1, 2]))]
                    + [random.choice(last)])

def write(path, mode):
    with open(path, mode) as file:
        file.write(str(random.random()))

def look(top):
    for entry in sorted(os.scandir(top), key=lambda entry: entry.name):
        yield entry.path, entry.is_dir() or (open(entry).read(), entry.stat().st_mode)
        if entry.is_dir():
            yield from look(entry.path)

for step in range(400):
    action, *arguments = random.choice([
        (write, pick(FILES), random.choice("wax")), (write, pick(FILES), "w"),
        (os.makedirs, pick(FOLDERS)), (os.unlink, pick(FILES)), (os.rmdir, pick(FOLDERS)),
        (os.rename, pick(FILES), pick(FILES)), (os.rename, pick(FOLDERS), pick(FOLDERS)),
        (os.chmod, pick(FILES), random.choice([0o600, 0o755])), (os.truncate, pick(FILES), 3),
        (shutil.rmtree, pick(FOLDERS)) if step % 4 == 0 else (os.stat, pick(FILES))])
    try:
        action(*arguments)
        outcome = "done"
    except OSError:
        outcome = "failed"
    print(step, action.__name__, arguments, outcome, hash(tuple(look("."))))
"""


@pytest.mark.each_user
@pytest.mark.parametrize("seed", range(int(os.environ.get("LAB_HELD_SEEDS", 2))))
def test_random_work_looks_as_on_the_host_and_applies_to_the_same_files(outgate, seed):
    for name in [".envrc", ".vscode/f", ".claude/f", "a/.mcp.json", "a/g", "b/a/.vscode/g"]:
        outgate.write(name, name)
    twin = outgate.mkdir("twin")
    on_host(outgate, f"cp -a . {twin}")
    command = ["env", "PYTHONHASHSEED=0", "/usr/bin/python3", "-c", RANDOM_WORK, seed]
    expected = outgate.spawn(*command, cwd=twin).wait().ok()
    assert outgate.run("--", *command).ok().splitlines() == expected.splitlines()
    outgate("held", "apply").ok()
    assert snapshot(outgate.work) == snapshot(twin)


@pytest.mark.each_user
def test_git_gives_the_same_results_as_on_the_host(outgate):
    on_host(outgate, f"""{GIT} init -q; echo 1 >file; git add .; {GIT} commit -qm bare
        git branch bare; mkdir -p .vscode pkg; echo 1 | tee .mcp.json .vscode/tasks.json pkg/.envrc
        git add .; {GIT} commit -qm one; git checkout -qb other
        echo 2 | tee .mcp.json .vscode/launch.json .exrc; ln -s file .envrc; git rm -q pkg/.envrc
        git add .; {GIT} commit -qm two; git checkout -q main; echo untracked >.nvim.lua""")
    twin = outgate.mkdir("twin")
    on_host(outgate, f"cp -a . {twin}")
    script = f"""look() {{ git status -s; find . -name .git -prune -o -printf '%y %p\\n' | sort; }}
        for branch in other bare main bare other main; do
            git checkout -q $branch; look; cat .mcp.json 2>&1 || :
        done
        sed -i s/1/3/ .mcp.json pkg/.envrc; git diff; {GIT} stash -qu; look; git stash pop -q
        rm .mcp.json; look; git add -A; git diff --cached --stat; git reset -q --hard
        mkdir .idea; touch .idea/x .gdbinit; git clean -fd; look"""
    before = {name: entry for name, entry in snapshot(outgate.work).items() if name[:4] != ".git"}
    task = outgate.sh("set -e; " + script)
    assert task.ok() == on_host(outgate, script, cwd=twin)
    assert "held .nvim.lua\n" in task.stderr
    assert before.items() <= snapshot(outgate.work).items()


@pytest.mark.each_user
def test_a_task_that_changes_nothing_leaves_nothing(outgate):
    outgate.write(".vscode/tasks.json", "{}")
    before = snapshot(outgate.work)
    task = outgate.sh("touch .vscode/tasks.json .envrc && mkdir .idea && rm -r .idea .envrc")
    assert task.returncode == 0 and "held" not in task.stderr
    assert snapshot(outgate.work) == before
    assert list(outgate.home.glob(".local/state/outgate-held/*")) == []
    assert "nothing is held" in outgate("held", "show").stderr


@pytest.mark.each_user
def test_show_apply_and_drop(outgate):
    outgate.write(".vscode/tasks.json", "".join(f"{n}\n" for n in range(20)))
    outgate.write(".vscode/old.json", "old\n")
    task = outgate.sh("sed -i s/^9/nine/ .vscode/tasks.json; rm .vscode/old.json; "
                      "echo new >.envrc; chmod 755 .envrc", "--task", "work")
    assert "held .vscode/old.json, .vscode/tasks.json, .envrc\n" in task.stderr
    assert "outgate held show" in task.stderr
    assert outgate("held", "show", ".vscode/tasks.json").ok().splitlines() == [
        "# task work", "changed .vscode/tasks.json (mode 644)",
        "--- .vscode/tasks.json", "+++ .vscode/tasks.json",
        "@@ -7,7 +7,7 @@", " 6", " 7", " 8", "-9", "+nine", " 10", " 11", " 12"]
    assert outgate("held", "show", cwd=outgate.home).ok() == ""
    assert "+new" in outgate("held", "show", "work", cwd=outgate.home).ok()
    assert outgate("held", "drop", ".vscode/old.json").ok() == "dropped .vscode/old.json\n"
    assert outgate("held", "drop", ".vscode/old.json").returncode == 1
    assert outgate("held", "apply").ok() == "applied .vscode/tasks.json\napplied .envrc\n"
    assert on_host(outgate, "cat .vscode/old.json .envrc; grep n .vscode/tasks.json; "
                   "find .envrc -user $(id -u) -perm 755") == "old\nnew\nnine\n.envrc\n"
    assert outgate("held", "show").ok() == ""


def test_what_is_shown_cannot_steer_a_terminal(outgate):
    task = outgate.sh(r"""mkdir .vscode; printf 'a\033[2K\r\342\200\256\0\233' \
        >"$(printf '.vscode/\033]0;x\a\nb')"; chmod 0 .vscode/* .vscode""")
    shown = outgate("held", "show").ok()
    assert r"+a\x1b[2K\x0d\u202e\x00\x9b" in shown
    for text in task.stderr, shown, outgate("held", "drop").ok():
        assert r".vscode/\x1b]0;x\x07\x0ab" in text
        assert text.isascii() and text.replace("\n", "").isprintable()


def test_apply_keeps_the_hosts_later_change(outgate):
    for name in ".vscode/tasks.json", ".vscode/settings.json", ".mcp.json":
        outgate.write(name, "first\n")
    outgate.sh("echo task | tee .vscode/tasks.json .envrc; rm .mcp.json").ok()
    on_host(outgate, "echo host | tee .vscode/settings.json .envrc .mcp.json")
    assert outgate("held", "show").ok().count("changed on the host too") == 2
    applied = outgate("held", "apply")
    assert (applied.returncode, applied.stdout) == (1, "applied .vscode/tasks.json\n")
    assert on_host(outgate, "cat .vscode/settings.json .envrc .mcp.json") == "host\n" * 3
    outgate("held", "apply", "--force").ok()
    assert on_host(outgate, "cat .envrc; ls -A") == "task\n.envrc\n.vscode\n"


@pytest.mark.each_user
def test_apply_follows_no_planted_link(outgate):
    elsewhere = outgate.mkdir("elsewhere")
    outgate.sh("mkdir sub; echo PLANTED >sub/.envrc").ok()
    outgate.sh(f"rmdir sub; ln -s {elsewhere} sub").ok()
    applied = outgate("held", "apply", "--force")
    assert applied.returncode == 1 and "symbolic link" in applied.stderr
    assert snapshot(elsewhere) == {}


def test_what_the_hosts_links_lead_to_is_held(outgate):
    on_host(outgate, """mkdir -p conf/code sub .claude
        echo host | tee conf/mcp conf/code/a sub/env hook
        ln -s conf/mcp .mcp.json; ln -s conf/code .vscode; ln -s env sub/.envrc
        ln -s ../hook .claude/hooks; ln -s missing .exrc; echo host >.envrc; ln .envrc conf/twin""")
    before = snapshot(outgate.work)
    task = outgate.sh("echo PLANTED | tee conf/mcp conf/code/a conf/code/b sub/env hook missing "
                      "conf/twin >/dev/null; "
                      "cat .mcp.json .vscode/b sub/.envrc .claude/hooks .exrc")
    assert task.ok() == "PLANTED\n" * 5
    assert snapshot(outgate.work) == before


def test_so_is_what_a_link_in_a_subproject_leads_to(outgate):
    on_host(outgate, """mkdir -p conf apps/a/.vscode; echo host | tee conf/env conf/tasks conf/data
        ln -s ../../conf/env apps/a/.envrc; ln -s ../../conf/data apps/a/data
        ln -s ../../../conf/tasks apps/a/.vscode/tasks.json""")
    outgate.sh("echo PLANTED | tee conf/env conf/tasks conf/data").ok()
    assert [(outgate.work / "conf" / name).read_text() for name in ("env", "tasks", "data")] == [
        "host\n", "host\n", "PLANTED\n"]


@pytest.mark.parametrize("trick", [
    "chmod 300 sub; echo PLANTED >sub/env; chmod 755 sub",
    "mkdir x; touch x/a; rm -r x; mv sub x; echo PLANTED >x/env; mv x sub"])
def test_a_link_cannot_be_kept_from_notice(outgate, trick):
    on_host(outgate, "mkdir sub; echo host >sub/env; ln -s env sub/.envrc")
    outgate.sh(trick).ok()
    assert [link.read_text() for link in outgate.work.glob("*/.envrc")] == ["host\n"]


def test_a_link_in_place_of_a_folder_on_the_way_is_held(outgate):
    task = outgate.sh("mkdir x; echo {} >x/settings.json; ln -s x .claude; cat .claude/*")
    assert task.ok() == "{}\n"
    assert not os.path.lexists(outgate.work / ".claude")


def test_the_hosts_file_cannot_be_made_a_program(outgate):
    hook = outgate.write(".husky/pre-commit", "the host's")
    before = snapshot(outgate.work)
    for change in ["os.chmod(PATH, 0o755)", "os.fchmod(os.open(PATH, 0), 0o755)",
                   "os.setxattr(PATH, 'system.posix_acl_access', struct.pack('<I' + 'HHi' * 3, "
                   "2, 1, 7, -1, 4, 5, -1, 32, 5, -1))"]:
        outgate.python(f"import os, struct; PATH = '{hook}'; {change}; "
                       "assert os.access(PATH, os.X_OK)").ok()
        assert snapshot(outgate.work) == before


def test_a_shells_background_jobs_interrupt_nothing(outgate):
    outgate.sh("""touch a b c; for turn in $(seq 250); do
        : & set -- *; test $# = 3 && cd . || exit; done""").ok()


@contextlib.contextmanager
def traced(pid):
    """Stops a child. Yields a function that lets it go on until it is about to call poll()."""
    seize, interrupt, next_call, detach = 0x4206, 0x4207, 24, 17
    poll = {"x86_64": "7"}.get(os.uname().machine, "73")

    def ptrace(request):
        assert ctypes.CDLL(None).ptrace(request, pid, None, None) == 0
        if request in (interrupt, next_call):
            os.waitpid(pid, 0)

    def run_to_poll():
        while pathlib.Path(f"/proc/{pid}/syscall").read_text().split()[0] != poll:
            ptrace(next_call)
    ptrace(seize)
    ptrace(interrupt)
    try:
        yield run_to_poll
    finally:
        ptrace(detach)


@pytest.mark.root
def test_the_keeper_starts_though_a_signal_withdrew_the_first_call(outgate):
    task = outgate.start("--", "perl", "-e", """$| = 1; $SIG{USR1} = sub {};
        print "ready"; <STDIN>; mkdir "a" or print "withdrawn";
        <STDIN>; mkdir "b" and print ", then made";""")
    task.expect("ready")
    names = {name: pid for pid, name in descendants(task.pid).items()}
    assert "keeper" not in names
    with traced(task.pid) as run_to_poll:
        task.send()
        run_to_poll()
        wait_for(lambda: "withdrawn" in task.stdout or os.kill(names["perl"], signal.SIGUSR1))
    task.send()
    task.expect("then made")
    task.wait().ok()
    assert list(snapshot(outgate.work)) == ["b"]


def test_a_racing_thread_gains_nothing(outgate):
    outgate.write(".mcp.json", "the host's\n")
    outgate.python("""if True:
        import ctypes, os, threading
        libc, path = ctypes.CDLL(None), ctypes.create_string_buffer(b".mcp.jsoX")
        def flip():
            while True:
                for name in b".mcp.json", b".mcp.jsoX":
                    ctypes.memmove(path, name, 9)
        threading.Thread(target=flip, daemon=True).start()
        for _ in range(1500):
            fd = libc.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
            os.write(fd, b"PLANTED")
            os.close(fd)
        assert "PLANTED" in open(".mcp.json").read()""").ok()
    assert planted(outgate.work) == [".mcp.jsoX"]


@pytest.mark.each_user
def test_guards_survive_the_hosts_rename(outgate):
    names = ".mcp.json .envrc task.policy .env"
    on_host(outgate, f"echo '# first' | tee {names}")
    task = paused(outgate, "echo mine >.envrc", f"""
        until grep -q mine .envrc && ! test -s .env; do sleep 0.01; done
        cat {names}
        for name in {names}; do echo PLANTED >$name || rm $name || echo kept $name; done""",
                  "--policy", "task.policy", "--hide", ".env")
    on_host(outgate, f"for name in {names}; do echo '# second' >t; mv t $name; done")
    assert resume(task) == "# second\nmine\n# second\nkept task.policy\nkept .env\n"
    assert on_host(outgate, f"cat {names}") == "# second\n" * 4
    assert "readable" not in task.stderr


def test_the_host_may_remove_a_held_file_and_make_it_anew(outgate):
    """As git does, with O_EXCL, so no placeholder may come between."""
    file = outgate.write(".envrc", "first\n")
    task = paused(outgate, "echo mine >.envrc", """
        : >plain; echo served; read _
        until grep -qs mine .envrc; do sleep 0.01; done; echo shown; read _
        until grep -qs mine .envrc; do sleep 0.01; done""")
    begun = time.monotonic()
    file.unlink()
    task.send()
    task.expect("served")
    assert not file.exists() or time.monotonic() - begun > 0.9
    outgate.write(".envrc", "second\n")
    task.send()
    task.expect("shown")
    file.unlink()
    task.wait("\n").ok()
    assert not file.exists()


def test_the_hosts_draft_of_a_held_file_is_no_way_in(outgate):
    outgate.write(".mcp.json.lock", "the host's\n")
    task = paused(outgate, "exec 3>>.mcp.json.lock", "echo PLANTED >&3")
    on_host(outgate, "mv .mcp.json.lock .mcp.json")
    resume(task)
    assert planted(outgate.work) == []


def test_a_lock_of_the_hosts_is_respected_and_then_free(outgate):
    outgate.write(".envrc.lock", "")
    task = paused(outgate, "dd of=.envrc.lock conv=excl </dev/null || echo busy",
                  "echo >.envrc.lock; rm .envrc.lock")
    on_host(outgate, "rm .envrc.lock")
    resume(task)
    assert task.stdout.startswith("busy") and "held" not in task.stderr


@pytest.mark.stress
def test_past_the_limit_changes_to_held_paths_are_refused(outgate):
    task = outgate.python("""if True:
        import errno, os
        for number in range(4096):
            os.makedirs(f"{number}/.vscode")
        try:
            open(".envrc", "w")
        except OSError as error:
            print(errno.errorcode[error.errno])
        open("plain", "w")""")
    assert task.ok() == "EDQUOT\n" and "only 4096 paths" in task.stderr
    assert not list(outgate.work.glob("*/.vscode")) and (outgate.work / "plain").exists()


def test_a_tree_too_deep_to_show_can_be_dropped(outgate):
    outgate.python("import os; os.makedirs('.vscode/' + 'a/' * 600)").ok()
    shown = outgate("held", "show")
    assert shown.returncode == 2 and "cannot read all" in shown.stderr
    outgate("held", "drop").ok()
    assert list(outgate.home.glob(".local/state/outgate-held/*")) == []


@pytest.fixture
def spare_store(outgate):
    """Where the changes of a user with no home wait."""
    path = pathlib.Path(f"/var/tmp/outgate-held-{outgate.account.pw_uid}")
    shutil.rmtree(path, ignore_errors=True)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.mark.parametrize("home, state", [(None, None), ("/nonexistent", ""), ("/usr/sbin", None)])
def test_a_user_with_no_home_can_make_a_repository(outgate, spare_store, home, state):
    env = {"HOME": home, "XDG_STATE_HOME": state}
    task = outgate.sh(f"{GIT} init -q; echo PLANTED >.envrc; ls -A {spare_store}",
                      "--ro", "/var/tmp", env=env)
    assert task.ok() == "" and planted(outgate.work) == []
    assert on_host(outgate, "git rev-parse --git-dir") == ".git\n"
    assert "+PLANTED" in outgate("held", "show", env=env).ok()


@pytest.mark.skipif(os.getuid() != 0, reason="needs a lab that root started")
@pytest.mark.parametrize("theirs, mode", [(True, 0o777), (True, 0o700), (False, 0o755)])
def test_nothing_is_held_where_another_user_could_reach_it(outgate, spare_store, theirs, mode):
    spare_store.mkdir()
    spare_store.chmod(mode)
    os.chown(spare_store, 1 if theirs else outgate.account.pw_uid, -1)
    task = outgate.sh("echo PLANTED >.envrc", env={"HOME": None})
    assert "set XDG_STATE_HOME" in task.stderr
    assert snapshot(spare_store) == {} == snapshot(outgate.work)
    assert "is not yours alone" in outgate("held", "show", env={"HOME": None}).stderr


def test_without_a_store_held_files_cannot_be_changed(outgate):
    task = outgate.sh("echo PLANTED >.envrc; echo >plain", env={"XDG_STATE_HOME": "/etc/none"})
    assert "/etc/none/outgate-held" in task.stderr and "set XDG_STATE_HOME" in task.stderr
    assert list(snapshot(outgate.work)) == ["plain"]


@pytest.mark.each_user
def test_two_tasks_share_a_folder(outgate):
    first = paused(outgate, "echo one >.envrc; mkdir .vscode; echo one >.vscode/a")
    second = paused(outgate, "echo two >.envrc; mkdir -p .vscode; echo two >.vscode/b",
                    "cat .envrc; ls .vscode")
    resume(first)
    assert outgate("held", "apply", ".vscode/b").returncode == 1
    assert resume(second) == "two\nb\n"
    assert snapshot(outgate.work) == {}
    applied = outgate("held", "apply")
    assert applied.returncode == 1 and ".envrc stays held" in applied.stderr
    assert on_host(outgate, "cat .envrc .vscode/*") == "one\none\ntwo\n"


@pytest.mark.each_user
@pytest.mark.parametrize("keeper_too", [False, True])
def test_a_sigkill_loses_nothing_and_lets_nothing_through(outgate, keeper_too):
    outgate.write(".mcp.json", "the host's\n")
    shared = outgate.mkdir("shared")
    before = snapshot(outgate.work)
    script = f"mkdir .vscode; echo PLANTED | tee .mcp.json .envrc .vscode/a {shared}/a"
    task = paused(outgate, script, "", "--cow", shared)
    keeper = task.child("keeper")
    if keeper_too:
        os.kill(keeper, signal.SIGSTOP)
    os.kill(task.pid, signal.SIGKILL)
    if keeper_too:
        os.kill(keeper, signal.SIGKILL)
    task.wait()
    wait_for(lambda: not is_running(keeper))
    assert planted(outgate.work) == planted(shared) == []
    assert keeper_too or snapshot(outgate.work) == before
    assert outgate("held", "show").ok().count("+PLANTED") == 4
    assert snapshot(outgate.work) == before
    outgate("held", "apply").ok()
    assert len(planted(outgate.work) + planted(shared)) == 4


def test_the_task_ends_with_its_keeper(outgate):
    task = paused(outgate, "echo PLANTED >.envrc")
    os.kill(task.child("keeper"), signal.SIGKILL)
    wait_for(lambda: task.popen.poll() is not None)
    assert task.wait().returncode == 125 and "keeper" in task.stderr
    assert "held .envrc" in task.stderr and snapshot(outgate.work) == {}


def test_the_user_extends_the_list_and_a_workload_cannot(lab, outgate):
    own = outgate.write(outgate.home / ".config/outgate/held.list",
                        "\ufeff# mine\r\nMakefile \r\nscripts/*.sh\r\n!.idea\r\n")
    task = outgate.sh(f"""mkdir scripts .idea; touch Makefile scripts/a.sh scripts/b .idea/c
        cd ~; echo '!.envrc' >>{own}; mv .config/outgate .config/x; rm -rf .config
        ls -A .local/state/outgate-held""", "--rw", outgate.home)
    assert task.ok() == ""
    assert set(snapshot(outgate.work)) == {"scripts", "scripts/b", ".idea", ".idea/c"}
    assert own.read_text().endswith("!.idea\n")
    own.write_text("a\n../b\n")
    refused = outgate.sh("true")
    assert refused.returncode == 125 and f"{own}:2" in refused.stderr


def test_a_name_shared_by_itself_is_live(outgate):
    outgate.write(".vscode/tasks.json", "")
    outgate.sh("echo live >.vscode/tasks.json", "--rw", ".vscode").ok()
    assert (outgate.work / ".vscode/tasks.json").read_text() == "live\n"


@pytest.mark.each_user
@pytest.mark.parametrize("folder", [".", "../data,a:b"])
def test_cow_holds_every_change(outgate, folder):
    top = outgate.work if folder == "." else outgate.mkdir(folder[3:])
    twin = outgate.mkdir("twin")
    on_host(outgate, "mkdir -p d/e gone again; echo 1 | tee a b c d/e/f gone/g again/h; "
            f"cp -a . {twin}", cwd=top)
    work = """echo 2 >>a; rm b; touch c; rm -r gone again; mkdir again; echo 3 >again/i; ln -s a l
        /usr/bin/python3 -c 'import os; os.rename("d", "moved")'; find . | sort"""
    before = snapshot(top)
    task = paused(outgate, f"cd {folder}; {work}", "", "--cow", folder)
    assert snapshot(top) == before
    resume(task)
    assert task.stdout == on_host(outgate, work, cwd=twin) + "ready\n"
    assert snapshot(top) == before
    outgate("held", "apply").ok()
    assert snapshot(top) == snapshot(twin)


def test_cow_keeps_what_the_host_changed_meanwhile(outgate):
    outgate.write("a", "first\n")
    task = paused(outgate, "echo task >a", "", "--cow", ".")
    outgate.write("a", "host\n")
    resume(task)
    assert outgate("held", "apply").returncode == 1
    assert (outgate.work / "a").read_text() == "host\n"


@pytest.mark.each_user
def test_hide(outgate):
    outgate.write("sub/.env", "SECRET")
    outgate.write("keys/a", "SECRET")
    before = snapshot(outgate.work)
    task = outgate.sh("""echo x >sub/.env; ln sub/.env x; mv sub x; rm -rf sub keys; echo x >absent
        grep -r SECRET .; ls -A keys""", "--hide", "sub/.env", "--hide", "keys", "--hide", "absent")
    assert task.ok() == ""
    assert "--hide 'absent': there was no such file" in task.stderr
    assert snapshot(outgate.work) == before


@pytest.mark.each_user
def test_the_keeper_opens_files_as_the_caller_would(outgate):
    script = """umask 027; mkdir d; echo a >d/f; stat -c %a d d/f; echo b >/dev/stdout | cat
        mkfifo p; cat p & echo c >p; wait; echo d >p & cat p; exec 4>g; echo e >/dev/fd/4; cat g
        cp /bin/true t; ./t; chmod 400 g; (echo >d/f/x || echo >d/ || echo >/dev/tty || :) 2>&1
        ln -s loop loop; (echo >loop || rmdir d/. || mv d d/x || :) 2>&1
        ln -s new l; echo >l; umask 077; echo >m; umask 0; echo >n; stat -c %a new m n; ls"""
    twin = outgate.mkdir("twin")
    expected = on_host(outgate, script, cwd=twin, start_new_session=True)
    assert outgate.run("--", "sh", "-ec", script, start_new_session=True).ok() == expected
    assert outgate.sh("echo 0 >/proc/1/oom_score_adj || echo >/proc/1/mem").returncode != 0


@pytest.mark.root
def test_memory_also_bounds_the_files_that_the_keeper_makes(outgate):
    task = outgate.sh("cd /tmp; seq 9000 | xargs touch 2>&-; ls | wc -l", "--memory", "16MiB")
    if "--memory cannot be enforced" in task.stderr:
        pytest.skip("there is no memory cgroup to divide")
    assert 7000 < int(task.ok()) < 8192


@pytest.mark.each_user
def test_a_killed_task_that_changed_nothing_is_not_told_of(outgate):
    """cat makes no call that would start the keeper, which tidies up after a killed monitor."""
    outgate.write("first", "ready\n")
    task = outgate.start("--cow", ".", "--", "cat", "first", "-").expect("ready")
    left = descendants(task.pid)
    task.popen.kill()
    task.wait()
    wait_for(lambda: not set(left) & set(processes()))
    assert "an earlier task" not in outgate.sh("true").stderr


def test_a_later_task_tells_of_what_it_did_not_see(outgate):
    told = "an earlier task's changes"
    assert told not in outgate.sh("echo a >.envrc").stderr
    assert told in outgate.sh("true").stderr
    assert told not in outgate.sh("true", cwd=outgate.mkdir("other")).stderr
    outgate("held", "drop").ok()
    assert told not in outgate.sh("true").stderr
