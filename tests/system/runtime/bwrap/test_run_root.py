"""Under root, what the keeper does for a workload, and what it keeps it from."""

import os
import platform
import shutil
import stat
import struct
import subprocess

import pytest

pytestmark = pytest.mark.root

PRELUDE = """if True:
    import ctypes, errno, mmap, os, stat, threading
    libc = ctypes.CDLL(None, use_errno=True)
    BENEATH, IN_ROOT, NO_SYMLINKS = 8, 16, 4
    def openat2(path, flags=0, mode=0, resolve=0, folder=-100):
        how = (ctypes.c_uint64 * 3)(flags, mode, resolve)
        fd = libc.syscall(437, folder, path.encode(), how, ctypes.c_size_t(24))
        if fd < 0:
            raise OSError(ctypes.get_errno(), path)
        return fd
    def attempt(function, *arguments, **keywords):
        try:
            function(*arguments, **keywords)
            print("done")
        except OSError as error:
            print(errno.errorcode[error.errno])
"""
STREAMS = """echo 1; echo 2 >/dev/stdout; echo 3 >>/dev/stderr; echo 4 1<>/proc/self/fd/2
             ln -s /dev/stderr log; echo 5 | tee log; (echo other >/dev/stdout) >file
             head -n1 /dev/stdin"""


def set_id_files(folder):
    return [path.name for path in folder.rglob("*")
            if path.is_file() and path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)]


def test_streams_that_are_roots_files_open_by_name(outgate):
    output, source = outgate.base / "output", outgate.base / "input"
    output.write_text(""), source.write_text("6\n")
    output.chmod(0o600), source.chmod(0o600)
    with open(output, "a") as file, open(source) as given:
        outgate.sh(STREAMS + "; cat /dev/fd/3 3>&1 >copy 2>/dev/null; test ! -s copy", "--quiet",
                   stdin=given, stdout=file, stderr=subprocess.STDOUT).ok()
    assert output.read_text().split() == "1 2 3 4 5 5 6".split()
    assert (outgate.work / "file").read_text() == "other\n"
    assert (output.stat().st_mode & 0o777, output.stat().st_uid) == (0o600, 0)


@pytest.mark.parametrize("controlling", [True, False])
def test_streams_that_are_roots_terminal_open_by_name(outgate, terminal, controlling):
    before = os.fstat(terminal.slave)
    keywords = terminal.attached | ({} if controlling else {"preexec_fn": None})
    task = outgate.start("--quiet", "--", "sh", "-ec", STREAMS, **keywords)
    terminal.expect("5\r\n5\r\n").type("6\n").expect("6\r\n6")
    task.wait().ok()
    assert terminal.text.split() == "1 2 3 4 5 5 6 6".split()
    assert os.fstat(terminal.slave)[:6] == before[:6]


def test_dev_tty_is_the_callers_own_terminal(outgate, terminal):
    inner = "echo inner 1<>/dev/tty"
    outgate.sh(f"script -qec '{inner}' /dev/null >seen </dev/null; echo outer 1<>/dev/tty; "
               f"! setsid -w sh -c '{inner}' 2>&-", "--quiet", **terminal.attached).ok()
    assert "inner" in (outgate.work / "seen").read_text()
    assert terminal.expect("outer").text.split() == ["outer"]


@pytest.mark.parametrize("folder", [".", "team"])
def test_a_shared_repository_can_be_made_in_a_setgid_folder(outgate, folder):
    place = outgate.work / folder
    place.mkdir(exist_ok=True), os.chown(place, 0, 50), place.chmod(0o2775)
    outgate.sh(f"""set -e; cd {folder}; git init -q --shared repository; cd repository
                   touch file; git add file; git commit -qm first; git gc -q
                   mkdir -m 2770 made; chmod g+s,u+s made; cp -a made copy; chmod -R g+w .""").ok()
    assert (place / "repository").stat().st_gid == 50 and set_id_files(place) == []
    for name in ".git/objects", "made":
        assert (place / "repository" / name).stat().st_mode & stat.S_ISGID


def test_git_takes_a_read_only_repository_of_roots(outgate):
    other = outgate.mkdir("other")
    outgate.spawn("git", "init", "-q", other).wait().ok()
    outgate.run("--ro", other, "--", "git", "-C", other, "status").ok()


def test_openat2_works_as_on_the_host(outgate):
    code = PRELUDE + """
    os.makedirs(f"{os.getuid()}/deep"), os.chdir(str(os.getuid())), os.umask(0o027)
    os.write(made := openat2("deep/file", os.O_CREAT | os.O_RDWR | os.O_CLOEXEC, 0o666), b"text")
    print(oct(os.fstat(made).st_mode), os.get_inheritable(made))
    deep = openat2("deep", os.O_PATH | os.O_DIRECTORY, resolve=BENEATH)
    print(os.read(openat2("/../file", folder=deep, resolve=IN_ROOT), 9), os.get_inheritable(deep))
    print(os.read(openat2(f"/dev/fd/{made}"), 9))
    print(os.read(openat2("self/comm", folder=os.open("/proc", 0), resolve=BENEATH), 99))
    os.symlink("file", "deep/link")
    attempt(openat2, "../deep", folder=deep, resolve=BENEATH)
    attempt(openat2, "/etc/passwd", resolve=BENEATH)
    attempt(openat2, "deep/link", resolve=NO_SYMLINKS)
    attempt(openat2, "missing"), attempt(openat2, "deep/file", mode=0o600)
    attempt(openat2, "file", folder=99), attempt(openat2, "x" * 5000)
    os.mkfifo("fifo"), libc.prctl(4, 0)
    threading.Thread(target=lambda: os.write(openat2("fifo", os.O_WRONLY), b"met")).start()
    print(os.read(openat2("fifo"), 9))
    """
    assert outgate.python(code).ok() == outgate.spawn("/usr/bin/python3", "-c", code).wait().ok()


def test_nothing_of_the_stub_is_opened_for_the_workload(outgate):
    task = outgate.python(PRELUDE + """
    for name in "mem", "environ", "task/1/mem", "fd/2":
        attempt(openat2, f"/proc/1/{name}"), attempt(os.open, f"/proc/1/{name}", os.O_RDWR)
    """)
    assert "done" not in task.ok() and len(task.stdout.split()) == 8


@pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86-64 call numbers")
def test_a_caller_cannot_swap_in_a_mode_or_a_file(outgate):
    outgate.python(PRELUDE + """
    how, target = (ctypes.c_uint64 * 3)(), os.dup(0)
    os.mkdir("folder"), open("file", "w")
    def flip():
        while True:
            for name, flags, mode in ("folder", os.O_PATH, 0), ("file", os.O_CREAT, 0o6755):
                how[0], how[1] = flags, mode
                os.dup2(fd := os.open(name, 0), target), os.close(fd)
                os.symlink(name, "new"), os.rename("new", "link")
    threading.Thread(target=flip, daemon=True).start()
    for number in range(700):
        libc.close(libc.syscall(437, -100, b"%d" % number, how, ctypes.c_size_t(24)))
        libc.chmod(b"link", 0o6755), libc.fchmod(target, 0o6755)
    for flags in os.O_RDWR, os.O_RDWR | os.O_EXCL, os.O_RDWR | os.O_TRUNC, os.O_RDONLY:
        assert libc.syscall(257, -100, b"made", os.O_CREAT | flags, 0o4755) < 0
    os._exit(0)
    """).ok()
    assert set_id_files(outgate.work) == []


@pytest.mark.parametrize("privilege", ["setuid", "setgid", "capability"])
def test_a_privileged_program_in_a_share_cannot_be_changed_and_stay_one(outgate, privilege):
    program = outgate.work / "program"
    shutil.copy("/bin/true", program)
    program.chmod({"setuid": 0o4750, "setgid": 0o2750, "capability": 0o750}[privilege])
    if privilege == "capability":
        os.setxattr(program, "security.capability", struct.pack("<5I", 0x2000001, 1 << 7, 0, 0, 0))
    before = program.read_bytes(), program.stat().st_mode
    everyone = struct.pack("<I" + "HHi" * 3, 2, 1, 7, -1, 4, 7, -1, 32, 7, -1)
    task = outgate.python(PRELUDE + f"""
    def change(fd):
        mmap.mmap(fd, 0)[:4] = b"evil"
    os.link("program", "other"), os.chmod(os.open("plain", os.O_CREAT), 0o600)
    for name in "other", f"/proc/self/fd/{{os.open('program', 0)}}":
        for flags in 0, os.O_CREAT, os.O_EXCL, os.O_APPEND:
            attempt(lambda: change(os.open(name, os.O_RDWR | flags)))
        attempt(lambda: change(openat2(name, os.O_RDWR)))
    for file in "program", os.open("program", 0), "plain":
        attempt(os.setxattr, file, "system.posix_acl_access", {everyone})
    assert libc.syscall(463, -1, 0, 0, 0, 0, 0) < 0 and ctypes.get_errno() == errno.ENOSYS
    """)
    assert task.ok().split() == ["EPERM"] * 12 + ["done"]
    assert (program.read_bytes(), program.stat().st_mode) == before
    for change in "echo >>program", ": >program":
        outgate.sh(change).ok()
        assert set_id_files(outgate.work) == [] and os.listxattr(program) == []
        program.chmod(before[1])
    outgate.python("import os; os.open('program', os.O_RDWR | os.O_TRUNC)").ok()
    assert set_id_files(outgate.work) == []
