"""What a workload of `outgate run` inherits, and what it can do under root."""

import errno
import os
import platform
import socket
import stat
import struct
import subprocess
from pathlib import Path

import pytest

from lab import net
from lab.client import processes


def environment(task):
    return dict(line.split("=", 1) for line in task.ok().splitlines())


@pytest.mark.each_user
def test_the_environment_is_clean(outgate):
    given = {"API_KEY": "hunter2", "PASSED": "a=b c", "TERM": "vt100", "LC_TIME": "C"}
    seen = environment(outgate.run("--env", "PASSED", "--env", "odd.name=1", "--env", "UNSET",
                                   "--env", "http_proxy=", "--", "env", env=given))
    names = {name for name in seen if "proxy" not in name.lower() and not name.startswith("LC_")}
    assert names - {"LANGUAGE"} == {"PATH", "HOME", "TERM", "LANG", "PWD", "PASSED", "odd.name"}
    assert (seen["PASSED"], seen["TERM"], seen["LC_TIME"]) == ("a=b c", "vt100", "C")
    assert (seen["https_proxy"], seen["http_proxy"]) == ("http://198.18.0.1:3128", "")


@pytest.mark.each_user
def test_bubblewrap_holds_no_variable_and_shows_none(outgate):
    task = outgate.start("--env", "PASSED", "--", "sh", "-c", "echo ready; cat",
                         env={"API_KEY": "hunter2", "PASSED": "hunter3"}).expect("ready")
    (bubblewrap,) = (pid for pid, entry in processes().items() if entry == (task.pid, "bwrap"))
    assert Path(f"/proc/{bubblewrap}/environ").read_bytes() == b""
    assert b"hunter" not in Path(f"/proc/{bubblewrap}/cmdline").read_bytes()
    task.wait().ok()


@pytest.mark.each_user
def test_no_descriptor_above_2_is_inherited(outgate):
    with socket.socket() as inherited, open("/etc/hostname") as file:
        task = outgate.sh("ls /proc/$$/fd; ! ls /proc/1/fd",
                          pass_fds=[inherited.fileno(), file.fileno()])
    assert task.ok().split() == ["0", "1", "2"]


@pytest.mark.each_user
def test_there_is_no_privilege_and_none_to_gain(outgate):
    lines = outgate.sh("cat /proc/self/status; ! unshare --user true && "
                       "! PATH=/usr/sbin:$PATH ip link set eth0 down").ok().splitlines()
    status = {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}
    assert {int(value, 16) for name, value in status.items() if name.startswith("Cap")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")


@pytest.mark.each_user
def test_the_workload_has_its_own_processes_and_namespaces(outgate):
    kinds = "pid", "ipc", "uts", "mnt", "user", "net"
    lines = outgate.sh("echo /proc/[0-9]*; cd /proc/self/ns; readlink " +
                       " ".join(kinds)).ok().splitlines()
    assert lines[0] == "/proc/1 /proc/3"  # 2 is a thread of the stub's
    assert len(set(lines[1:]) - {os.readlink(f"/proc/self/ns/{kind}") for kind in kinds}) == 6


CALLS = """
import ctypes, errno, os
libc = ctypes.CDLL(None, use_errno=True)
def call(*words):
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in words]
    print(errno.errorcode[ctypes.get_errno()] if libc.syscall(*words) < 0 else "done")
"""
x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86-64 call numbers")


@x86_64_only
@pytest.mark.each_user
def test_terminal_input_and_keyrings_are_filtered(outgate):
    """Standard input is a pipe, so an ioctl that passed the filter would say ENOTTY."""
    output = outgate.python(CALLS + """
for request in 0x5412, 0x541c, 0x5412 | 1 << 32, 0x5401:
    call(16, 0, request, b"x" * 64)
call(250, 0, -3, 0)
""").ok()
    assert output.split() == ["EPERM", "EPERM", "EPERM", "ENOTTY", "ENOSYS"]


@x86_64_only
@pytest.mark.each_user
def test_socket_families_that_no_namespace_confines_are_filtered(outgate):
    """No socket has the type -1, so a call that passes the filter says EINVAL and opens none."""
    output = outgate.python(CALLS + """
import socket
for family in socket.AF_VSOCK, socket.AF_VSOCK | 1 << 32, socket.AF_INET6, socket.AF_NETLINK:
    call(41, family, -1, 0)
call(425, 0, 0)
""").ok()
    assert output.split() == ["EAFNOSUPPORT"] * 2 + ["EINVAL"] * 2 + ["ENOSYS"]


def redirected(outgate, script):
    return outgate.spawn("bash", "-c", script.replace("RUN", "outgate run --quiet")).wait()


@pytest.mark.parametrize("script", [
    "RUN --secret KEY=@/dev/stdin -- cat <key", "RUN --secret KEY=@key -- cat <key",
    "RUN --policy /dev/stdin -- echo ran <policy", "RUN --log log -- echo ran 2>&1 >>log",
    "set -o pipefail; RUN --log /dev/stdout -- echo ran | cat"])
def test_a_guarded_file_cannot_be_a_standard_stream(outgate, script):
    outgate.write("key", "the-real-key\n")
    outgate.write("policy", "ok.test\n")
    task = redirected(outgate, script)
    assert task.returncode == 125
    assert "is also the command's standard" in task.stdout + task.stderr
    assert "ran\n" not in task.stdout and "the-real-key" not in task.stdout


@pytest.mark.parametrize("script", [
    "echo the-real-key | RUN --secret KEY=@/dev/stdin -- cat",
    "RUN --secret KEY=@/dev/fd/3 -- cat 3<key", "echo ok.test | RUN --policy /dev/stdin -- cat",
    "RUN --log /dev/fd/3 -- cat 3>&1 >/dev/null | grep -c '\"end\"' >/dev/null"])
def test_a_guarded_file_can_come_by_a_pipe_or_another_descriptor(outgate, script):
    outgate.write("key", "the-real-key\n")
    assert redirected(outgate, script).ok() == ""


def test_a_socket_that_could_be_given_another_peer_cannot_be_a_standard_stream(lab, outgate):
    def status(stream):
        return outgate.start("--", "true", stdout=stream.fileno()).popen.wait()

    for kind, expected in (socket.SOCK_STREAM, 0), (socket.SOCK_DGRAM, 125):
        ours, theirs = socket.socketpair(type=kind)
        with ours, theirs:
            assert status(theirs) == expected
    with socket.create_connection((net.OK4, 7)) as tcp, socket.socket(socket.AF_UNIX) as unbound:
        assert (status(tcp), status(unbound)) == (125, 125)


@x86_64_only
@pytest.mark.parametrize("number, first, second, outside, inside", [
    pytest.param(54, 0, 0x5412, errno.ENOTTY, errno.EPERM, id="TIOCSTI"),
    pytest.param(359, socket.AF_VSOCK, 0xffff, errno.EINVAL, errno.EAFNOSUPPORT, id="vsock"),
    pytest.param(359, socket.AF_INET, 0xffff, errno.EINVAL, errno.EINVAL, id="inet"),
    pytest.param(102, 1, 0, errno.EFAULT, errno.EAFNOSUPPORT, id="socketcall")])
def test_32_bit_calls_are_filtered_too(outgate, number, first, second, outside, inside):
    # push rbx; set eax, ebx and ecx; int 0x80; pop rbx; ret
    machine_code = struct.pack("<BBIBIBI4s", 0x53, 0xb8, number, 0xbb, first, 0xb9, second,
                               b"\xcd\x80\x5b\xc3")
    code = f"""if True:
        import ctypes, mmap
        page = mmap.mmap(-1, 4096, prot=7)
        page.write({machine_code})
        print(ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))())
        """
    if outgate.spawn("/usr/bin/python3", "-c", code).wait().stdout != f"{-outside}\n":
        pytest.skip("this kernel takes no 32-bit calls")
    assert outgate.python(code).ok() == f"{-inside}\n"


@pytest.mark.root
def test_under_root_the_workload_is_not_root(outgate):
    folder = outgate.mkdir("roots")
    for name, mode in ("owner", 0o600), ("group", 0o060), ("all", 0o644):
        (folder / name).write_text(name)
        (folder / name).chmod(mode)
    task = outgate.start("--ro", folder, "--", "sh", "-c",
                         f"cat {folder}/* /etc/shadow; echo . ready; read line", extra_groups=[0])
    assert task.expect("ready").stdout == "all. ready\n"
    (shell,) = (pid for pid, (_, name) in processes().items()
                if name == "sh" and b"read line" in Path(f"/proc/{pid}/cmdline").read_bytes())
    status = dict(line.split(":", 1) for line in open(f"/proc/{shell}/status"))
    assert set((status["Uid"] + status["Gid"]).split()) == {str(0x70000000 + task.pid)}
    assert status["Groups"].split() == []
    task.wait("\n").ok()


@pytest.mark.root
def test_under_root_new_files_belong_to_the_owner_of_their_folder(outgate):
    theirs = outgate.mkdir("theirs")
    os.chown(theirs, 1234, 5678)
    outgate.work.chmod(0o700)
    outgate.sh(f"touch ours {theirs}/file", "--rw", theirs).ok()
    assert (outgate.work / "ours").stat()[4:6] == (0, 0)
    assert (theirs / "file").stat()[4:6] == (1234, 5678)


@pytest.mark.root
def test_under_root_dev_stdout_opens_when_it_is_a_pipe(outgate):
    task = outgate.start("--", "sh", "-c", "echo text >/dev/stdout", stdout=subprocess.PIPE)
    assert task.popen.communicate()[0] == b"text\n"


@x86_64_only
@pytest.mark.root
def test_under_root_no_setuid_or_setgid_bit_can_be_set(outgate):
    output = outgate.python(CALLS + """
fd, here, create = os.open("file", os.O_CREAT), -100, os.O_CREAT | os.O_WRONLY
for mode in 0o4755, 0o2755:
    call(90, b"file", mode)
    call(91, fd, mode)
    call(268, here, b"file", mode)
    call(452, here, b"file", mode, 0)
    call(85, b"creat", mode)
    call(133, b"mknod", 0o100000 | mode, 0)
    call(259, here, b"mknodat", 0o100000 | mode, 0)
    for flags, name in (create, b"open"), (os.O_TMPFILE | os.O_WRONLY, b"."):
        call(2, name, flags, mode)
        call(257, here, name, flags, mode)
call(437, here, b"openat2", (ctypes.c_uint64 * 3)(create, 0o4755, 0), 24)
call(425, 1, ctypes.create_string_buffer(120))
call(90, b"file", 0o1755)
""").ok()
    assert output.split() == ["EPERM"] * 23 + ["ENOSYS", "done"]
    assert not any(path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)
                   for path in outgate.work.iterdir())


@pytest.mark.root
def test_under_root_a_folder_that_cannot_be_id_mapped_is_refused(lab, outgate):
    folder = outgate.mkdir("ramfs")
    lab.admin("mount", "-t", "ramfs", "lab", folder)
    lab.undo.callback(lab.admin, "umount", folder)
    task = outgate.sh("echo ran", "--rw", folder)
    assert (task.returncode, task.stdout) == (125, "")
    assert f"cannot id-map {folder}" in task.stderr and len(task.stderr.splitlines()) == 1
    outgate.sh("true", "--ro", folder).ok()


def test_the_commands_variables_load_nothing_into_the_stub(outgate):
    """The stub starts before the fence and the filter. Each loader that tries the file says so."""
    task = outgate.run("--quiet", "--env", "LD_PRELOAD=./none.so", "--", "printenv", "LD_PRELOAD")
    assert task.ok() == "./none.so\n" and task.stderr.count("cannot be preloaded") == 1
    traced = outgate.run("--env", "LD_TRACE_LOADED_OBJECTS=1", "--", "true")
    assert "libc.so" in traced.ok(), "the stub ran, and the command's loader listed its libraries"
