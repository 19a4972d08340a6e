"""The host's Unix sockets are closed to a workload, and its own are not."""

import os
import platform
import select
import signal
import socket
import sys
from pathlib import Path

import pytest

from older import without_landlock

pytestmark = pytest.mark.each_user
x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86 call numbers")

TRY = """if True:
    import ctypes, errno, os, socket, struct, sys, threading
    libc = ctypes.CDLL(None, use_errno=True)
    def sendmmsg(s, path):
        name = ctypes.create_string_buffer(struct.pack("H108s", socket.AF_UNIX, path.encode()))
        part = (ctypes.c_size_t * 2)(ctypes.addressof(name), 1)
        entry = ctypes.create_string_buffer(struct.pack(
            "PIPNPNi4xI4x", ctypes.addressof(name), 110, ctypes.addressof(part), 1, 0, 0, 0, 0))
        if libc.sendmmsg(s.fileno(), entry, 1, 0) != 1:
            raise OSError(ctypes.get_errno(), "")
    WAYS = {socket.SOCK_STREAM: [socket.socket.connect],
            socket.SOCK_SEQPACKET: [socket.socket.connect],
            socket.SOCK_DGRAM: [socket.socket.connect, lambda s, to: s.sendto(b"x", to),
                                lambda s, to: s.sendmsg([b"x"], [], 0, to), sendmmsg]}
    def outcomes(kind, path):
        for way in WAYS[kind]:
            try:
                with socket.socket(socket.AF_UNIX, kind) as s:
                    way(s, path)
                yield "open"
            except OSError as error:
                yield errno.errorcode[error.errno]
    def attempt(kind, path):
        print(*sorted(set(outcomes(kind, path))))
    def in_company():
        threading.Thread(target=threading.Event().wait, daemon=True).start()
"""
KINDS = socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_DGRAM


@pytest.fixture(params=[{}, {"preexec_fn": without_landlock}], ids=["as_it_is", "no_landlock"])
def kernel(request):
    return request.param


def daemon(outgate, path, kind, mode=0o777):
    server = outgate.lab.undo.enter_context(socket.socket(socket.AF_UNIX, kind))
    server.bind(str(path))
    outgate.lab.undo.callback(Path(path).unlink, missing_ok=True)
    outgate.own(Path(path)).chmod(mode)
    if kind != socket.SOCK_DGRAM:
        server.listen()
    return server


def attempts(servers):
    return "".join(f"    attempt({each.type:d}, {each.getsockname()!r})\n" for each in servers)


def reached(servers):
    return select.select(servers, [], [], 0)[0]


def test_the_hosts_sockets_are_closed_in_every_share(outgate, kernel):
    readable, writable = outgate.mkdir("readable"), outgate.mkdir("writable")
    servers = [daemon(outgate, f"{folder}/daemon{kind:d}", kind)
               for folder in (outgate.work, readable, writable, "/etc") for kind in KINDS]
    code = TRY + attempts(servers) + "    in_company()\n" + attempts(servers)
    inside = outgate.python(code, "--ro", readable, "--rw", writable, **kernel).ok()
    assert inside.split() == ["EACCES"] * 24 and not reached(servers)
    assert outgate.spawn(sys.executable, "-c", code).wait().ok().split() == ["open"] * 24


def test_a_later_socket_or_another_name_for_one_is_closed_too(outgate, kernel):
    task = outgate.start("--", sys.executable, "-uc", TRY + """
    own = socket.socket(socket.AF_UNIX)
    own.bind("replaced")
    print("ready", end=" ")
    input()
    attempt(1, "elsewhere"), attempt(1, "replaced")
    os.symlink("late", "/tmp/link"), os.link("late", "hard"), os.symlink("late", "soft")
    attempt(2, "late"), attempt(2, "hard"), attempt(2, "soft")
    attempt(2, f"/proc/self/fd/{os.open('late', os.O_PATH)}")
    """, **kernel).expect("ready")
    (outgate.work / "replaced").unlink()
    servers = [daemon(outgate, outgate.work / "late", socket.SOCK_DGRAM),
               daemon(outgate, outgate.work / "replaced", socket.SOCK_STREAM)]
    other = outgate.spawn("unshare", "-Urn", sys.executable, "-uc", """if True:
        import select, socket, sys
        server = socket.socket(socket.AF_UNIX)
        server.bind("elsewhere"), server.listen(), print("bound"), sys.stdin.read()
        sys.exit(len(select.select([server], [], [], 0)[0]))""").expect("bound")
    assert task.wait("\n").ok().split() == ["ready"] + ["EACCES"] * 6
    assert not reached(servers) and other.wait().returncode == 0


def test_ro_or_rw_opens_the_socket_that_it_names_and_no_other(outgate, kernel):
    folder = outgate.mkdir("daemons")
    named = [daemon(outgate, folder / "agent", socket.SOCK_STREAM, 0o600),
             daemon(outgate, outgate.work / "log", socket.SOCK_DGRAM, 0o600),
             daemon(outgate, outgate.mkdir("alone") / "socket", socket.SOCK_STREAM, 0o600)]
    other = [daemon(outgate, folder / "other", socket.SOCK_STREAM)]
    (outgate.base / "link").symlink_to("alone/socket")
    task = outgate.python(TRY + attempts(named + other), "--ro", folder, "--ro", folder / "agent",
                          "--rw", "log", "--ro", "../link", **kernel)
    assert task.ok().split() == ["open"] * 3 + ["EACCES"]
    assert reached(named + other) == named


def test_the_workloads_own_sockets_work(outgate, kernel):
    task = outgate.python(TRY + """
    os.umask(0o027), os.mkdir("deep"), os.chdir("deep")
    for company in False, True:
        company and in_company()
        for kind in WAYS:
            for path in "own", os.getcwd() + "/own", "/tmp/own", "/proc/self/cwd/own":
                with socket.socket(socket.AF_UNIX, kind) as server:
                    server.bind(path)
                    kind == socket.SOCK_DGRAM or server.listen()
                    assert os.stat(path).st_mode & 0o777 == 0o750
                    assert server.getsockname() == path or path.startswith("/proc")
                    attempt(kind, path)
                assert set(outcomes(kind, path)) == {"ECONNREFUSED"}
                os.unlink(path)
                assert set(outcomes(kind, path)) == {"ENOENT"}
    os.mkdir("a"), os.rename("a", "../a"), open("f", "w"), os.link("f", "../a/f")
    """, **kernel)
    assert task.ok().split() == ["open"] * 24


def test_messages_pass_whole_between_threads(outgate, kernel):
    outgate.python(TRY + """
    import signal
    in_company(), libc.prctl(4, 0)
    near, far = socket.socketpair()
    socket.send_fds(near, [b"a", b"", b"bc"], [os.open("/etc/passwd", os.O_RDONLY)])
    data, (fd,), _, _ = socket.recv_fds(far, 9, 9)
    assert data == b"abc" and os.path.sameopenfile(fd, os.open("/etc/passwd", os.O_RDONLY))
    near.sendmsg([b"d"], [(socket.SOL_SOCKET, socket.SCM_CREDENTIALS,
                           struct.pack("3I", os.getpid(), os.getuid(), os.getgid()))])
    parts = [os.urandom(size) for size in (300_000, 1, 900_000)]
    sender = threading.Thread(target=near.sendmsg, args=[parts])
    sender.start()
    assert far.recv(1_200_002, socket.MSG_WAITALL) == b"d" + b"".join(parts)
    sender.join()

    signal.signal(signal.SIGALRM, lambda *_: sys.exit())
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    while True:
        near.sendmsg(parts)
    """, "--timeout", "30s", **kernel).ok()


@pytest.mark.parametrize("start", [
    "threading.Thread(target=flip, daemon=True).start()",
    pytest.param("libc.syscall(56, 0x400 | 17, None, None, None, None) or flip()",
                 marks=x86_64_only)], ids=["thread", "shared_descriptors"])
def test_a_caller_cannot_change_what_was_judged(outgate, kernel, start):
    """An accomplice flips a link, an address and a descriptor between harmless and the host's."""
    server = daemon(outgate, outgate.work / "host", socket.SOCK_DGRAM)
    outgate.python(TRY + f"""
    own, local = (socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in range(2))
    own.bind("ours"), local.setblocking(False)
    udp, fd = socket.socket(type=socket.SOCK_DGRAM), os.dup(0)
    name = ctypes.create_string_buffer(struct.pack("H108s", socket.AF_UNIX, b"host"))
    def flip():
        while True:
            for target, source in ("ours", udp), ("host", local), ("link", local):
                name.raw = struct.pack("H108s", socket.AF_UNIX, target.encode())
                os.symlink(target, "new"), os.rename("new", "link")
                for each in (udp, local) * 50 + (source,):
                    os.dup2(each.fileno(), fd)
    {start}
    for _ in range(400):
        libc.sendto(fd, b"x", 1, 0, name, 110)
        libc.connect(fd, name, 110) or libc.send(fd, b"x", 1, 0)
    os._exit(0)
    """, **kernel).ok()
    assert not reached([server])


@x86_64_only
def test_without_landlock_32_bit_calls_reach_no_socket(outgate):
    task = outgate.python(TRY + """
    import mmap
    # socketcall() for connect, sendto, sendmsg and sendmmsg; then those calls by themselves
    for number, first in *((102, n) for n in (3, 11, 16, 20)), *((n, 0) for n in (362, 370, 345)):
        page = mmap.mmap(-1, 4096, prot=7)
        # push rbx; set eax and ebx; clear ecx and edi; int 0x80; pop rbx; ret
        page.write(struct.pack("<BBIBI", 0x53, 0xb8, number, 0xbb, first) +
                   bytes.fromhex("31c931ffcd805bc3"))
        call = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))
        print(errno.errorcode[-call()])
    """, preexec_fn=without_landlock)
    if task.returncode == 128 + signal.SIGSEGV:
        pytest.skip("this kernel takes no 32-bit calls")
    assert task.ok().split() == ["EAFNOSUPPORT"] * 4 + ["ENOSYS"] * 3


def test_the_network_works_without_landlock(outgate):
    fetch = "fetch('http://ok.test/').then(reply => reply.text()).then(console.log)"
    task = outgate.sh(f'curl -fsS https://ok.test/ && node -e "{fetch}"', "--allow", "ok.test",
                      preexec_fn=without_landlock)
    assert task.ok().count("hello from ok.test") == 2


def test_without_landlock_closed_sockets_make_room_for_new_ones(outgate):
    if outgate.user == "root" or os.sysconf("SC_OPEN_MAX") < 4096:
        pytest.skip("once is enough, and it takes 4,096 descriptors")
    task = outgate.python(TRY + """
    servers = []
    try:
        while True:
            servers.append(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
            servers[-1].bind(f"/tmp/{len(servers)}")
    except OSError as error:
        print(len(servers) - 1, errno.errorcode[error.errno])
    servers[0].close(), servers[-1].bind("/tmp/last"), attempt(2, "/tmp/last")
    """, preexec_fn=without_landlock)
    assert task.ok().split() == ["2048", "ENOBUFS", "open"]
