"""Programs in the sandbox of `outgate run` trust the task's CA with no setting of their own."""

import resource
import shutil
import subprocess
from pathlib import Path

import pytest

BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
FETCH = """
public class Fetch {
    public static void main(String[] arguments) throws Exception {
        new java.net.URL("https://ok.test/").openStream().transferTo(System.out);
    }
}
"""


def test_without_inspection_the_hosts_bundle_stays(outgate):
    assert outgate.run("--allow", "ok.test", "--", "cat", BUNDLE).ok() == Path(BUNDLE).read_text()


@pytest.mark.each_user
def test_the_usual_bundle_holds_the_tasks_ca(outgate):
    before = Path(BUNDLE).read_bytes()
    task = outgate.sh(f'cmp "$SSL_CERT_FILE" {BUNDLE} && env -i curl -fsS https://ok.test/',
                      "--allow", "ok.test inspect")
    assert "hello from ok.test" in task.ok()
    assert task.log.one("http")["verdict"] == "allow"
    assert Path(BUNDLE).read_bytes() == before


def test_a_bundle_past_the_limit_is_refused(lab, outgate):
    lab.etc("ssl/certs/ca-certificates.crt", Path(BUNDLE).read_text() + "\n" * (16 << 20))
    task = outgate.sh("echo started", "--allow", "ok.test inspect")
    assert (task.returncode, task.stdout) == (125, "") and f"{BUNDLE} is larger" in task.stderr
    outgate.sh("true", "--allow", "ok.test").ok()


@pytest.mark.stress
def test_a_slow_set_up_is_not_taken_for_a_stalled_worker(outgate):
    """The worker fills the files of roots as the mounts are made, and answers only afterwards."""
    source = outgate.write("slow.c", """
        #include <dlfcn.h>
        #include <string.h>
        #include <unistd.h>
        int mount(const char *from, const char *to, const char *type, unsigned long flags,
                  const void *data) {
            __typeof__(mount) *real = dlsym(RTLD_NEXT, __func__);
            if (strcmp(to, "/proc") == 0)
                sleep(17);
            return real(from, to, type, flags, data);
        }""")
    outgate.spawn("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", "slow.so", source).wait().ok()
    task = outgate.sh("curl -fsS https://ok.test/", "--allow", "ok.test inspect", env={
        "LD_PRELOAD": outgate.work / "slow.so", "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert "hello from ok.test" in task.ok()


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_java_trusts_the_tasks_ca(outgate):
    outgate.write("Fetch.java", FETCH)
    task = outgate.sh("env -i $(command -v java) Fetch.java && "
                      "keytool -list -cacerts -storepass changeit >/dev/null",
                      "--allow", "ok.test inspect")
    assert "hello from ok.test" in task.ok()
    assert task.log.one("http")["verdict"] == "allow"


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_a_java_that_arrives_during_the_task_trusts_the_ca(outgate):
    jdk = Path(shutil.which("java")).resolve().parents[1]
    outgate.write("Fetch.java", FETCH)
    outgate.spawn("javac", "Fetch.java").wait().ok()
    outgate.write("cacerts", "").write_bytes((jdk / "lib/security/cacerts").read_bytes())
    task = outgate.sh(f"""set -e; cp -rs {jdk} /tmp/jdk; cd /tmp/jdk
        for file in bin/java lib/libjli.so lib/server/libjvm.so lib/jvm.cfg; do
            cp --remove-destination {jdk}/$file $file
        done
        cp --remove-destination $OLDPWD/cacerts lib/security/
        bin/java -cp $OLDPWD Fetch
        ! env -i bin/java -cp $OLDPWD Fetch""",
                      "--allow", "ok.test inspect", "--env", "JAVA_TOOL_OPTIONS=-Xmx64m")
    assert "hello from ok.test" in task.ok()
    assert "cacerts -Xmx64m" in task.stderr and "PKIX" in task.stderr


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_chromium_trusts_the_tasks_ca(outgate):
    task = outgate.run("--allow", "ok.test inspect", "--", "chromium", "--headless",
                       "--no-sandbox", "--dump-dom", "https://ok.test/")
    assert "hello from ok.test" in task.ok()
    assert task.log.one("http", path="/")["verdict"] == "allow"


@pytest.mark.each_user
@pytest.mark.skipif(not shutil.which("certutil"), reason="needs NSS's tools")
def test_the_nss_store_is_sound_and_takes_more(outgate):
    task = outgate.sh(f"""set -e; cd ~/.pki/nssdb
        python3 -c 'import sqlite3
print(*sqlite3.connect("cert9.db").execute("pragma integrity_check"))'
        certutil -d sql:. -A -n more -t C,, -i {BUNDLE}; certutil -d sql:. -L""",
                      "--allow", "ok.test inspect")
    words = " ".join(task.ok().split())
    assert "('ok',)" in words and "outgate C,," in words and "more C,," in words


def test_httplib2_trusts_the_tasks_ca(outgate):
    if subprocess.run(["/usr/bin/python3", "-c", "import httplib2"]).returncode:
        pytest.skip("needs httplib2")
    # Debian's reads the system's bundle. The one from PyPI brings its own.
    task = outgate.python("import httplib2, os\n"
                          "assert httplib2.CA_CERTS == os.environ['SSL_CERT_FILE']\n"
                          "print(httplib2.Http(proxy_info=None).request('https://ok.test/')[1])",
                          "--allow", "ok.test inspect")
    assert "hello from ok.test" in task.ok()


def test_a_shared_pythons_own_roots_hold_the_ca(outgate):
    prefix = outgate.mkdir("conda")
    roots = prefix / "lib/python3.12/site-packages/certifi/cacert.pem"
    roots.parent.mkdir(parents=True)
    roots.write_text("its own")
    outgate.sh(f'cmp "$SSL_CERT_FILE" {roots}', "--allow", "ok.test inspect", "--ro", prefix).ok()
    assert roots.read_text() == "its own"


def test_the_roots_are_one_read_only_file_at_every_path(outgate):
    paths = '"$SSL_CERT_FILE" /etc/ssl/certs/ca-certificates.crt'
    first, second = outgate.sh(f"stat -Lc %d:%i {paths}; for path in {paths}; do "
                               '! (: >>"$path") 2>/dev/null || exit 1; done',
                               "--allow", "ok.test inspect").ok().split()
    assert first == second


@pytest.mark.skipif(Path("/etc/pki/ca-trust").exists(), reason="the machine has its own")
def test_the_anchors_of_red_hat_hold_the_tasks_ca(lab, outgate):
    """GnuTLS and NSS read those there, through p11-kit, and no bundle."""
    anchors = Path("/etc/pki/ca-trust/source/anchors")
    first_new = next(path for path in reversed(anchors.parents) if not path.exists())
    anchors.mkdir(parents=True)
    lab.undo.callback(shutil.rmtree, first_new)
    outgate.sh(f'cmp "$SSL_CERT_FILE" {anchors}/*', "--allow", "ok.test inspect").ok()
    assert list(anchors.iterdir()) == []


@pytest.mark.stress
@pytest.mark.each_user
@pytest.mark.skipif(not shutil.which("firefox-esr"), reason="needs Firefox")
def test_firefox_trusts_the_tasks_ca(outgate):
    task = outgate.run("--allow", "ok.test inspect", "--timeout", "40s", "--", "firefox-esr",
                       "--headless", "--screenshot", "/tmp/page.png", "https://ok.test/")
    task.ok()
    assert task.log.one("http", path="/")["verdict"] == "allow"


def test_the_certifi_of_a_virtual_environment_holds_the_ca(outgate):
    outgate.write("own/sitecustomize.py", "print('customized')")
    outgate.write("certifi/__init__.py", "from .core import where\n")
    outgate.write("certifi/core.py", "def where():\n    return '/dev/null'\n")
    outgate.write("own/fetch.py", "import certifi, ssl, urllib.request\n"
                  "context = ssl.create_default_context(cafile=certifi.where())\n"
                  "print(urllib.request.urlopen('https://ok.test/', context=context).read())")
    task = outgate.sh("set -e; python3 -m venv --without-pip .venv >&2\n"
                      "mv certifi .venv/lib/*/site-packages; .venv/bin/python -m fetch\n"
                      "PYTHONPATH=${PYTHONPATH%:own} .venv/bin/python own/fetch.py",
                      "--allow", "ok.test inspect", "--env", "PYTHONPATH=own")
    assert task.ok().count("hello from ok.test") == 2 and task.stdout.count("customized") == 1
    assert "Error" not in task.stderr


def test_the_command_never_starts_without_its_roots(outgate):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    task = outgate.run("--allow", "ok.test inspect", "--", "echo", "ran", preexec_fn=limit_files)
    assert (task.returncode, task.stdout) == (125, "")
    assert "cannot give the sandbox the task's CA: File too large" in task.stderr
