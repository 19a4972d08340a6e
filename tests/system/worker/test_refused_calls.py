"""A library makes a call that a confined process's filter does not list."""

import json
import subprocess

import pytest

from load import SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitized build's filter only fails the call")

LIBRARY = """
#include <dlfcn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <fcntl.h>

static int armed;

/* The filter is loaded through this, after the process has taken its name. */
int seccomp_load(void *filter)
{
    char name[16];

    prctl(PR_GET_NAME, name);
    armed = strstr(name, WHO) != NULL;
    return ((int (*)(void *))dlsym(RTLD_NEXT, "seccomp_load"))(filter);
}

long WHEN(long a, long b, long c, long d)
{
    if (armed)
        EXTRA;
    return syscall(NUMBER, a, b, c, d);
}
"""
WHEN = {"worker": "accept4", "dial": "connect", "ident": "readlinkat"}
FETCH = "--allow", "ok.test", "--", "curl", "-sf", "http://ok.test/"


def preload(lab, outgate, who, extra):
    """Into every program, as the worker is started with no environment."""
    library = outgate.mkdir("lib") / "newer.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", f'-DWHO="{who}"', "-DWHEN=wrapped", f"-DEXTRA={extra}",
                    f"-DNUMBER=SYS_{WHEN[who]}", f"-Wl,--defsym={WHEN[who]}=wrapped", "-shared",
                    "-fPIC", "-w", "-o", library, "-xc", "-"], input=LIBRARY.encode(), check=True)
    lab.etc("ld.so.preload", f"{library}\n")


@pytest.mark.parametrize("who, name, status", [
    ("worker", "worker", 125), ("dial", "dialler", 125), ("ident", "ident", 0)])
def test_the_message_names_the_call(lab, outgate, who, name, status):
    preload(lab, outgate, who, "getppid()")
    task = outgate.run(*FETCH)
    assert task.returncode == status
    assert (f"the {name} process died: its seccomp filter refused the system call getppid "
            in task.stderr)


def test_the_doctor_names_it_too(lab, outgate):
    preload(lab, outgate, "worker", "getppid()")
    checks = {check["name"]: check
              for check in json.loads(outgate("doctor", "--json").stdout)["checks"]}
    assert "getppid" in checks["fence"]["detail"] and "later release" in checks["fence"]["cure"]


def test_an_abort_is_not_blamed_on_the_filter(lab, outgate):
    preload(lab, outgate, "worker", "__builtin_abort()")
    task = outgate.run(*FETCH)
    assert "the worker process died" in task.stderr and "seccomp" not in task.stderr


def test_what_newer_libraries_call_is_not_fatal(lab, outgate):
    """fstat(), faccessat2() and names for memory in glibc, and libevent's epoll_pwait2()."""
    preload(lab, outgate, "worker", "syscall(SYS_fstat, 0, 0), syscall(439, 0, 0, 0, 0), "
            "prctl(0x53564d41, 0, 0, 0, 0), syscall(441, -1, 0, 0, 0, 0, 0), gettid()")
    assert outgate.run(*FETCH).ok().strip() == "hello from ok.test"
