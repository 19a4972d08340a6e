"""create --tap: first with a script for a VMM, then with qemu and a real guest."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from lab import net
from lab.client import wait_for
from running import create, listed, tasks_folder
from runtimes import conformance, guest, image, open_tun

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"

# Asks by ARP for the gateway, on descriptor 3 or on the tap that is named, and prints its MAC.
VMM = """
import fcntl, os, select, socket, struct, sys
tap, mac = 3, bytes.fromhex("020000000099")
if sys.argv[1:]:
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, 0x400454ca, struct.pack("16sH22x", sys.argv[1].encode(), 0x1002))
question = (b"\\xff" * 6 + mac + bytes.fromhex("08060001080006040001") + mac +
            socket.inet_aton("198.18.0.2") + bytes(6) + socket.inet_aton("198.18.0.1"))
while os.write(tap, question):
    if select.select([tap], [], [], 0.1)[0]:
        if (frame := os.read(tap, 2000))[12:14] == b"\\x08\\x06":
            break
print(frame[6:12].hex(":"), os.environ.get("OUTGATE_TASK"), os.environ.get("KEY"), flush=True)
sys.stdin.read()
"""
GATEWAY_MAC = "02:6f:75:74:00:01"


@pytest.fixture(autouse=True)
def tun(lab):
    open_tun(lab)


@pytest.mark.each_user
def test_one_vmm_after_another_opens_the_tap_by_name(outgate):
    task = create(outgate, "--tap")
    tap = task.info["tap"]
    assert tap.items() >= {
        "name": "outgate0", "mac": "02:6f:75:74:00:02", "mtu": 1500, "dns": net.GATEWAY4,
        "ipv4": {"address": "198.18.0.2/30", "gateway": net.GATEWAY4},
        "ipv6": {"address": "fd6f:7574::2/126", "gateway": net.GATEWAY6}}.items()
    for _ in range(2):
        vmm = outgate.spawn(*task.enter(), "/usr/bin/python3", "-c", VMM, tap["name"])
        assert GATEWAY_MAC in vmm.wait().ok()
    assert task.stop()[-1]["cause"] == "stopped"


@pytest.mark.root
def test_root_can_give_the_tap_to_a_jailed_vmms_user(outgate):
    def open_as_nobody(task):
        return outgate.spawn(*task.enter(), "--setuid=65534", "--setgid=65534", "/usr/bin/python3",
                             "-c", VMM, task.info["tap"]["name"]).wait()
    assert "PermissionError" in open_as_nobody(create(outgate, "--tap")).stderr
    assert GATEWAY_MAC in open_as_nobody(create(outgate, "--tap", "--tap-owner", "65534")).ok()


@pytest.mark.parametrize("options, words", [
    (["--tap-owner", "0"], "goes with --tap"), (["--tap", "--tap-owner", "0"], "only root"),
    (["--tap", "--tap-owner", "vmm"], "not a user's number")])
def test_a_wrong_tap_owner_is_refused(outgate, options, words):
    result = outgate("create", *options)
    assert result.returncode == 2 and words in result.stderr


def start_vmm(outgate, *options, **keywords):
    path = outgate.logs / "vmm.jsonl"
    return outgate.spawn(net.OUTGATE, "create", "--tap", "--task", "vm", "--log", path, *options,
                         "--", "/usr/bin/python3", "-c", VMM, log_path=path, **keywords)


@pytest.mark.each_user
def test_a_vmm_gets_the_descriptor_and_no_secret_and_the_task_ends_with_it(lab, outgate):
    before = lab.host_state()
    vmm = start_vmm(outgate, "--secret", "KEY", env={"KEY": "the-real-key"}).expect("\n")
    mac, rest = vmm.stdout.split(" ", 1)
    described, key = rest.rsplit(" ", 1)
    assert (mac, json.loads(described)["task"], key) == (GATEWAY_MAC, "vm", "None\n")
    assert listed(outgate) == ["vm"]
    vmm.popen.kill()
    assert conformance.ended(vmm.log_path)[-1]["cause"] == "container_gone"
    conformance.nothing_left(lab, before, tasks_folder(outgate))


def test_a_lifetime_kills_the_vmm(outgate):
    vmm = start_vmm(outgate).expect(GATEWAY_MAC)
    outgate("reload", "vm", "--policy", outgate.write("short.policy", "limit lifetime 1ms\n"))
    assert wait_for(lambda: vmm.returncode) == -signal.SIGKILL
    assert conformance.ended(vmm.log_path)[-1]["cause"] == "lifetime"


def test_a_vmm_cannot_make_its_task_outlive_it(outgate):
    path = outgate.logs / "vmm.jsonl"
    outgate("create", "--tap", "--log", path, "--", "bash", "-c", "printf x >&100").ok()
    assert conformance.ended(path)[-1]["cause"] == "container_gone"


def test_a_vmm_that_cannot_run_leaves_no_task(outgate):
    result = outgate("create", "--tap", "--", "absent")
    assert result.returncode == 2 and "cannot run absent" in result.stderr
    assert listed(outgate) == []


@pytest.fixture
def boot_files(lab):
    """A kernel, and an initramfs whose workload is the conformance script."""
    folder = lab.folder()
    kernel, root = guest.kernel(folder), image.rootfs(folder / "root")
    guest.add_modules(root, "virtio_pci", "virtio_net", "nf_tables", "crc32c_generic")
    shutil.copy(EXAMPLES / "qemu-guest-init.sh", root / "init")
    (root / "workload").write_text(
        "#!/bin/sh\nmodprobe nf_tables\n/conformance\n"
        f"wget -q -O - http://[{net.NO6}]/\n")
    (root / "workload").chmod(0o755)
    return kernel, image.initramfs(root, folder / "initramfs")


def check_guest(lab, output, records, container=None):
    conformance.check(lab, output, records, container, variables=False)
    assert records.attempts("packet", address=net.NO6, reason="direct_address") == 1
    assert records.find(reason="bad_packet") == []


@pytest.mark.runtimes
@pytest.mark.each_user
@pytest.mark.timeout(600)
def test_the_qemu_example_conforms(lab, outgate, boot_files):
    before, path = conformance.prepare(lab), outgate.logs / "guest.jsonl"
    script = shutil.copy(EXAMPLES / "qemu-guest.sh", outgate.work)
    qemu = outgate.spawn(script, *boot_files, "--allow", "ok.test", "--log", path, log_path=path)
    check_guest(lab, qemu.wait().ok(), conformance.ended(path), {"pid": str(qemu.pid)})
    conformance.nothing_left(lab, before, tasks_folder(outgate))


@pytest.mark.runtimes
@pytest.mark.each_user
@pytest.mark.timeout(600)
def test_qemu_conforms_when_it_opens_the_tap_by_name(lab, outgate, boot_files):
    """As Firecracker does, and like it with virtio headers and offloads."""
    before, task = conformance.prepare(lab), create(outgate, "--tap", "--allow", "ok.test")
    qemu = outgate.spawn(
        *task.enter(), "qemu-system-x86_64", "-accel", "tcg", "-m", "256", "-nodefaults",
        "-display", "none", "-no-reboot", "-serial", "stdio", "-kernel", boot_files[0],
        "-initrd", boot_files[1], "-append", "console=ttyS0 quiet panic=-1", "-netdev",
        f"tap,id=net,ifname={task.info['tap']['name']},vnet_hdr=on,script=no,downscript=no",
        "-device", "virtio-net-pci,netdev=net,romfile=")
    check_guest(lab, qemu.wait().ok(), task.stop())
    conformance.nothing_left(lab, before, tasks_folder(outgate))
