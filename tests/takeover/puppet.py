"""The tests' end of puppet.c: makes system calls inside a confined worker."""

import contextlib
import ctypes
import errno
import os
import shutil
import socket
import struct
from pathlib import Path

from lab.client import wait_for

FOLDER = Path("/tmp/takeover")
FORBIDDEN = -133  # EHWPOISON
RELEASE = -1
DIAL, QUERY, FORGET = 1, 2, 3
ORDER = struct.Struct("BBH17sHIIH282s")
RESULT = struct.Struct("IIi")
CALL = struct.Struct("7q")
MSGHDR = struct.Struct("PIPNPNi0P")
RIGHTS = struct.Struct("Niii0P")
SECCOMP = ctypes.CDLL("libseccomp.so.2")
SECCOMP.seccomp_syscall_resolve_num_arch.restype = ctypes.c_char_p


def call_names():
    """Of this architecture, by number."""
    names = {number: SECCOMP.seccomp_syscall_resolve_num_arch(0, number) for number in range(512)}
    return {number: name.decode() for number, name in names.items() if name}


def family_of(address):
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def packed(address):
    return socket.inet_pton(family_of(address), address)


def sockaddr(address, port):
    head = struct.pack("H", family_of(address)) + struct.pack("!H", port)
    if ":" in address:
        return head + bytes(4) + packed(address) + bytes(4)
    return head + packed(address) + bytes(8)


def order(address, port, kind=DIAL, data=b"", source_port=0, size=None, family=None):
    ip = bytes([family_of(address) if family is None else family]) + packed(address)
    return ORDER.pack(kind, 0, port, ip, source_port, 0, 0, size or len(data), data)


class Puppet:
    """A task, and its worker. Use the worker inside `with`; outside, it serves the monitor."""

    def __init__(self, outgate, *options, without=()):
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir()
        FOLDER.chmod(0o755)
        for guard in without:
            (FOLDER / f"without-{guard}").touch()
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(str(FOLDER / "strings"))
            (FOLDER / "strings").chmod(0o777)
            listener.listen()
            self.task = outgate.start("--task", "puppet", *options, "--", "cat")
            self.task.send("ready\n")
            self.task.expect("ready")
            listener.settimeout(10)
            self.strings = outgate.lab.undo.enter_context(listener.accept()[0])
        self.memory, self.after = b"", b""

    def __enter__(self):
        self.strings.send(b"!")
        (self.base, self.own_end, self.dialler, self.monitor, order_size,
         self.message_types) = struct.unpack("6q", self.strings.recv(100))
        assert order_size == ORDER.size
        return self

    def __exit__(self, *error):
        with contextlib.suppress(OSError):
            self.strings.send(CALL.pack(RELEASE, *[0] * 6))

    def place(self, data):
        """Where the bytes will be during the next call."""
        start = len(self.memory)
        self.memory += data + bytes(-len(data) % 8)
        return self.base + start

    def read(self, pointer, size):
        """What the last call left there."""
        return self.after[pointer - self.base:][:size]

    def call(self, name, *arguments):
        """The result, or minus the errno; None if the worker died. Bytes become a pointer."""
        number = SECCOMP.seccomp_syscall_resolve_name(name.encode())
        assert number >= 0, name
        values = [self.place(each) if isinstance(each, bytes) else each for each in arguments]
        self.strings.send(CALL.pack(number, *values, *[0] * (6 - len(values))) + self.memory)
        reply = self.strings.recv(1 << 17)
        self.memory, self.after = b"", reply[CALL.size:]
        return CALL.unpack_from(reply)[0] if reply else None

    def header(self, data, to=b"", control=b""):
        """A msghdr, and where its data and its control messages are."""
        data_at, control_at = self.place(data), self.place(control)
        part = self.place(struct.pack("PN", data_at, len(data)))
        return (MSGHDR.pack(self.place(to) if to else 0, len(to), part, 1, control_at,
                            len(control), 0), data_at, control_at)

    def send(self, fd, data, to=b"", flags=0):
        return self.call("sendto", fd, data, len(data), flags, to or 0, len(to))

    def sendmsg(self, fd, data, to=b"", flags=0, control=b""):
        return self.call("sendmsg", fd, self.header(data, to, control)[0], flags)

    def receive(self, fd):
        """What has come, if anything, and the descriptor with it."""
        header, data_at, control_at = self.header(bytes(2048), control=bytes(RIGHTS.size))
        size = self.call("recvmsg", fd, header, socket.MSG_DONTWAIT)
        length, _, _, passed = RIGHTS.unpack(self.read(control_at, RIGHTS.size))
        return size > 0 and (self.read(data_at, size), passed if length else None)

    def ask(self, packet, dialler=None):
        """The dialler's errno, its socket if it sent one, and a resolver's reply."""
        assert self.send(dialler or self.dialler, packet) == len(packet)
        data, fd = wait_for(lambda: self.receive(dialler or self.dialler))
        return RESULT.unpack_from(data)[2], fd, data[RESULT.size:]

    def speaks_http(self, fd):
        request = b"GET / HTTP/1.1\r\nHost: lab\r\n\r\n"
        wait_for(lambda: self.send(fd, request) == len(request))
        return wait_for(lambda: self.receive(fd))[0].startswith(b"HTTP/1.")

    def reached(self, targets):
        """Those that answer a request. The dialler must have refused all others."""
        reached = []
        for target in targets:
            error, fd, _ = self.ask(order(*target))
            if fd is None:
                assert error == errno.EACCES, (target, os.strerror(error))
                continue
            assert self.speaks_http(fd)
            self.call("close", fd)
            reached.append(target)
        return reached

    def sockets(self):
        """All that it holds, but the one by which it is told what to do."""
        return [fd for fd in range(64) if fd != self.own_end and
                self.call("getsockname", fd, bytes(128), struct.pack("i", 128)) == 0]
