"""`outgate oci` around gVisor's runsc.

Debian's runsc cannot use its own network stack on a recent kernel, so that runs in a qemu guest
with Debian's kernel.
"""

import shutil

import pytest

from lab import log
from runtimes import conformance, guest, image, need
from runtimes.engines import EXAMPLES

pytestmark = [pytest.mark.runtimes, pytest.mark.root, pytest.mark.timeout(1800)]

START = f"""
modprobe -a {" ".join(guest.FENCE_MODULES)}
echo ok.test >/policy
ln -s /container rootfs
"""
FINISH = """
for second in $(seq 60); do pidof outgate >/dev/null && sleep 1; done
echo "left: [$(pidof outgate)] [$(ls /run/outgate)] [$(ls /sys/class/net | xargs)]"
stty -F /dev/ttyS1 raw
cat /var/log/outgate/*/*.jsonl >/dev/ttyS1
"""
CONFORMANCE = """
runsc spec -- /conformance
sed -i 's/"CAP_KILL"/&, "CAP_NET_ADMIN"/' config.json
outgate oci --policy /policy runsc run box </dev/null 2>&1 | cat
"""
# The key is read only when the namespace exists, so runsc must heed a hook that fails.
FAULTS = """
runsc spec -- echo container started
echo no key >key.pem
outgate oci --sign-key key.pem runsc run refused </dev/null 2>&1 | cat

/gvisor.sh /policy /container sh -c 'wget -qO- http://ok.test/; sleep 3600' </dev/null >output &
for second in $(seq 600); do grep hello output && break; sleep 1; done
runtime=$(cat /proc/$!/task/$!/children)
kill -KILL $runtime $(runsc state gvisor-$! | sed -n 's/.*"pid": //p' | tr -d ,)
"""


def in_guest(outgate, script):
    """Returns the console's text and the log, once the script's one task has left nothing."""
    need("runsc")
    root, path = image.rootfs(outgate.work / "guest", ("outgate", "runsc")), outgate.work / "log"
    image.rootfs(root / "container")
    shutil.copy(EXAMPLES / "gvisor.sh", root)
    output = guest.boot_as_host(outgate, root, START + script + FINISH, "-serial", f"file:{path}")
    assert "left: [] [] [eth0 lo]" in output
    assert log.read(path).one("end")["cause"] == "container_gone"
    return output, log.read(path)


def test_conformance_with_gvisors_own_stack(lab, outgate):
    conformance.prepare(lab)
    output, records = in_guest(outgate, CONFORMANCE)
    # Of the script's changes, this gVisor implements only the new address.
    conformance.check(lab, output, records, {"id": "box", "runtime": "runsc"},
                      net_admin=("address",))


def test_no_task_means_no_container_and_the_killed_example_leaves_nothing(outgate):
    output, _ = in_guest(outgate, FAULTS)
    assert "key.pem is not" in output and "container started" not in output
    assert "hello from ok.test" in output and "kill:" not in output
