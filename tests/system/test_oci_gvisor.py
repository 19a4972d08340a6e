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

HOST = f"""
modprobe -a {" ".join(guest.FENCE_MODULES)}
echo ok.test >/policy

/gvisor.sh /policy /container /conformance </dev/null 2>&1 | cat
for second in $(seq 60); do pidof outgate >/dev/null && sleep 1; done
echo "left: [$(pidof outgate)] [$(ls /run/outgate)] [$(ls /sys/class/net | xargs)]"
stty -F /dev/ttyS1 raw
cat /var/log/outgate/*/*.jsonl >/dev/ttyS1
"""


def test_conformance_with_gvisors_own_stack(lab, outgate):
    need("runsc")
    root = image.rootfs(outgate.work / "guest", ("outgate", "runsc"))
    image.rootfs(root / "container", ())
    shutil.copy(EXAMPLES / "gvisor.sh", root)
    records = outgate.work / "log"
    conformance.prepare(lab)
    output = guest.boot_as_host(outgate, root, HOST, "-serial", f"file:{records}")
    conformance.check(lab, output, log.read(records), {"runtime": "runsc"}, net_admin=False)
    assert log.read(records).one("end")["cause"] == "container_gone"
    assert "left: [] [] [eth0 lo]" in output
