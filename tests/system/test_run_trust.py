"""Programs in the sandbox of `outgate run` trust the task's CA with no setting of their own."""

import shutil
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


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_java_trusts_the_tasks_ca(outgate):
    outgate.write("Fetch.java", FETCH)
    task = outgate.sh("env -i $(command -v java) Fetch.java && "
                      "keytool -list -cacerts -storepass changeit >/dev/null",
                      "--allow", "ok.test inspect")
    assert "hello from ok.test" in task.ok()
    assert task.log.one("http")["verdict"] == "allow"
