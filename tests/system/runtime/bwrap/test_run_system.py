"""What programs expect of the machine around them: ssh's settings, its own names, and /sys."""

import os
import re
from pathlib import Path

import pytest

from lab import net

pytestmark = pytest.mark.each_user


@pytest.fixture
def debians_include(lab):
    lab.etc("ssh/ssh_config", "Include /etc/ssh/ssh_config.d/*.conf\n" +
            Path("/etc/ssh/ssh_config").read_text())


def test_ssh_reads_the_files_that_its_settings_include(lab, outgate, debians_include):
    lab.etc("ssh/ssh_config.d/10-site.conf",
            'Host forge\r\n HostName ok.test\r\n include = "more files/*" # no.conf\r\n')
    lab.etc("ssh/more files/user", "User git\n")
    lab.etc("vendor-ssh.conf", "ServerAliveInterval 77\n")
    lab.etc("ssh/ssh_config.d/20-linked.conf", link="../../vendor-ssh.conf")
    lab.etc("ssh/ssh_config.d/30-dangling.conf", link="nowhere")
    path = lab.repository("project.git")
    outgate.write("key", Path(net.SSH_KEY).read_text(), 0o600)
    task = outgate.sh(f"ssh -G forge && git clone -q forge:{path}", "--allow", "ok.test:22",
                      "--env", "GIT_SSH_COMMAND=ssh -i key")
    assert "serveraliveinterval 77" in task.ok() and (outgate.work / "project/README").exists()


def test_a_private_ssh_setting_stays_private(lab, outgate, debians_include):
    lab.etc("ssh/ssh_config.d/private.conf", "SetEnv TOKEN=hunter2\n").chmod(0o600)
    if os.getuid() != 0:
        pytest.skip("the file must be root's")
    assert "hunter2" not in outgate.sh("ssh -G forge && cat /etc/ssh/ssh_config.d/*").ok()


def test_ssh_reads_a_shared_config_in_the_home(outgate):
    config = outgate.write(outgate.home / ".ssh/config", "Include more\n")
    outgate.write(outgate.home / ".ssh/more", "Port 2222\n")
    assert "port 2222" in outgate.run("--ro", config.parent, "--", "ssh", "-G", "-F", config,
                                      "forge").ok()


SERVE = """
import http.server, os, socket, subprocess, sys, threading
class Server(http.server.ThreadingHTTPServer):
    address_family = socket.AF_INET6
server = Server(("::", 8000), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
open("page", "w").write("inside ")
urls = [f"http://{host}:8000/page" for host in %r + [socket.gethostname()]]
sys.exit(subprocess.run(%r + urls).returncode)
"""
NAMES = ["localhost", "app.localhost", "a.b.localhost", "ip6-localhost", "0.0.0.0", "127.0.0.2",
         "127.0.1.1", "198.18.0.2"]
BRACKETED = ["[::]", "[::1]", "[fd6f:7574::2]"]
CLIENTS = {
    "curl": (["curl", "-fsS"], BRACKETED + ["127.9.8.7"]),
    "wget": (["wget", "-qO-"], BRACKETED),
    "urllib": (["/usr/bin/python3", "-c", "import sys, urllib.request as r\n"
                "for url in sys.argv[1:]: print(r.urlopen(url).read().decode())"], []),
    "node": (["node", "-e", "process.argv.slice(1).forEach(url => "
              "fetch(url).then(reply => reply.text()).then(console.log))"],
             BRACKETED + ["127.9.8.7"]),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_every_usual_name_for_itself_stays_inside(lab, outgate, client):
    command, more = CLIENTS[client]
    task = outgate.python(SERVE % (NAMES + more, command))
    assert task.ok().split() == ["inside"] * (len(NAMES + more) + 1)
    assert task.log.events == ["start", "end"] and lab.seen() == []


def test_programs_size_themselves_as_on_the_host(outgate):
    script = """lscpu | grep -v MHz; nproc --all; getconf _NPROCESSORS_CONF
                node -p 'os.cpus().length'; cat /sys/kernel/mm/*/enabled"""
    assert outgate.sh(script + "; true").ok() == outgate.spawn("sh", "-c", script).wait().stdout


def test_sys_tells_nothing_else_and_cannot_be_changed(outgate):
    shown = outgate.sh("cd /sys; echo * devices/* devices/system/* kernel/* fs/*; "
                       "find fs/cgroup -mindepth 2 -type d; find . -writable").ok()
    assert set(shown.split()) - {"devices/system/node"} == {
        "devices", "fs", "kernel", "devices/system", "devices/system/cpu", "kernel/mm", "fs/cgroup"}


def test_runtimes_see_the_memory_limit(outgate):
    task = outgate.sh("java -XX:+PrintFlagsFinal -version; find /sys/fs -writable >&2; "
                      "find /sys/fs -mindepth 3 -type d >&2", "--memory", "512MiB", "--quiet")
    if "--memory cannot be enforced" in task.stderr:
        pytest.skip("this user has no memory cgroup")
    assert int(re.search(r" MaxHeapSize += (\d+)", task.ok())[1]) <= 256 << 20
    assert "/sys/fs" not in task.stderr
