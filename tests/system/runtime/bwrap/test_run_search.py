"""A long search for repositories goes on while the sandbox is set up, and the command waits."""

import pytest

SECRET = "remote add origin https://me:sesame@ok.test/a"
# Counts the set-ups in a file, and holds the search's own process back until there has been one.
GATE = """
    #include <dlfcn.h>
    #include <fcntl.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/prctl.h>
    #include <sys/stat.h>
    #include <unistd.h>

    static pid_t monitor;
    __attribute__((constructor)) static void begin(void) { monitor = getpid(); }

    int mount(const char *from, const char *to, const char *type, unsigned long flags,
              const void *data) {
        __typeof__(mount) *real = dlsym(RTLD_NEXT, __func__);
        if (strcmp(to, "/proc") == 0)
            write(open(getenv("SET_UPS"), O_WRONLY | O_CREAT | O_APPEND, 0644), "+", 1);
        return real(from, to, type, flags, data);
    }

    int fstatat(int folder, const char *name, struct stat *status, int flags) {
        __typeof__(fstatat) *real = dlsym(RTLD_NEXT, __func__);
        char self[16];
        prctl(PR_GET_NAME, self);
        if (getpid() != monitor && strcmp(self, "keeper") && strstr(name, ".wide"))
            while (access(getenv("SET_UPS"), F_OK) < 0)
                usleep(1000);
        return real(folder, name, status, flags);
    }"""


@pytest.fixture
def slowly(outgate):
    """Runs a script in a folder whose search outlasts the set-up. Also returns the set-ups."""
    def run(prepare, script, *options):
        outgate.spawn("sh", "-ec", f"mkdir $(seq -f %g.wide 200); {prepare}").wait().ok()
        task = outgate.sh(script, *options, env={
            "LD_PRELOAD": outgate.work / "gate.so", "SET_UPS": outgate.home / "set-ups",
            "ASAN_OPTIONS": "verify_asan_link_order=0"})
        return task, len((outgate.home / "set-ups").read_text())

    outgate.spawn("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", "gate.so",
                  outgate.write("gate.c", GATE)).wait().ok()
    return run


def test_a_search_that_finds_no_credential_keeps_the_sandbox(slowly):
    task, set_ups = slowly("git init -q 7.wide/a", "curl -fsS https://ok.test/",
                           "--allow", "ok.test inspect")
    assert "hello from ok.test" in task.ok() and set_ups == 1


@pytest.mark.each_user
@pytest.mark.parametrize("share", ["--rw", "--cow"])
def test_a_late_find_is_covered_from_the_first_moment(slowly, share):
    task, set_ups = slowly(f"git init -q 7.wide/a; git -C 7.wide/a {SECRET}",
                           "cat 7.wide/a/.git/config; touch new; curl -fsS https://ok.test/",
                           "--allow", "ok.test inspect", share, ".")
    shown = task.ok()
    assert "https://ok.test/a" in shown and "sesame" not in shown and set_ups == 2
    assert "hello from ok.test" in shown and ("held new" in task.stderr) == (share == "--cow")


def test_a_late_refusal_runs_nothing(outgate, slowly):
    task, _ = slowly("for n in $(seq 70); do mkdir -p $n.wide/a/b; chmod 0 $n.wide/a; done",
                     "touch ran")
    assert task.returncode == 125 and "cannot search" in task.stderr
    assert not (outgate.work / "ran").exists()
