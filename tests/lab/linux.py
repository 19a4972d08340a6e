"""The system calls that Python's os module lacks."""

import ctypes
import os

NEWNS, NEWUTS, NEWIPC = 0x20000, 0x4000000, 0x8000000
NEWUSER, NEWPID, NEWNET = 0x10000000, 0x20000000, 0x40000000
RDONLY, NOSUID, NODEV, NOEXEC, REMOUNT = 1, 2, 4, 8, 32
BIND, REC, PRIVATE, SHARED = 0x1000, 0x4000, 0x40000, 0x100000
PR_SET_PDEATHSIG, PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE = 1, 47, 2

libc = ctypes.CDLL(None, use_errno=True)


def call(name, *args):
    values = [arg.encode() if isinstance(arg, str) else arg for arg in args]
    if getattr(libc, name)(*values) < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}{args}: {os.strerror(number)}")


def mount(source, target, kind=None, flags=0, options=None):
    call("mount", source, target, kind, ctypes.c_ulong(flags), options)


def join_network(path):
    with open(path) as namespace:
        call("setns", namespace.fileno(), NEWNET)


def set_capabilities(mask):
    header = (ctypes.c_uint32 * 2)(0x20080522, 0)
    call("capset", header, (ctypes.c_uint32 * 6)(*[mask & 0xffffffff] * 3, *[mask >> 32] * 3))


def keep_capabilities_across_exec():
    with open("/proc/sys/kernel/cap_last_cap") as last:
        count = int(last.read()) + 1
    set_capabilities((1 << count) - 1)
    for capability in range(count):
        call("prctl", PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0)
