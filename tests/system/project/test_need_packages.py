"""scripts/need-packages starts and enables no service, and disturbs none.

The real apt and dpkg install made-up packages, over private copies of /etc and /usr.
"""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[3]
pytestmark = pytest.mark.skipif(os.getuid() != 0, reason="dpkg and overlays need root")

# The steps of a package with a unit and an init script.
POSTINST = """#!/bin/sh -e
[ -z "$2" ] && action=start || action=restart
update-rc.d NAME defaults
invoke-rc.d NAME $action
if deb-systemd-helper --quiet was-enabled NAME.service; then
    deb-systemd-helper enable NAME.service
else
    deb-systemd-helper update-state NAME.service
fi
deb-systemd-invoke $action NAME.service
"""
INIT = """#!/bin/sh
### BEGIN INIT INFO
# Provides: NAME
# Default-Start: 2 3 4 5
# Default-Stop: 0 1 6
### END INIT INFO
echo "$1 NAME" >>/run/actions
"""
# A systemd that is running, knows what is enabled, and writes down what it is told to do.
SYSTEMCTL = """#!/bin/sh
for unit; do :; done
wants=/etc/systemd/system/multi-user.target.wants
case " $* " in
*" preset "*) mkdir -p $wants && ln -sf "/usr/lib/systemd/system/$unit" $wants ;;
*" is-enabled "*) [ -L "$wants/$unit" ] && echo enabled ;;
*" is-active "*) grep -q "start $unit" /run/actions ;;
*start\\ * | *" stop "*) echo "$*" >>/run/actions ;;
esac
"""
MACHINE = """
mount -t tmpfs private layers
for folder in etc usr; do
    mkdir layers/$folder layers/$folder.work
    mount -t overlay private /$folder \\
        -o lowerdir=/$folder,upperdir=layers/$folder,workdir=layers/$folder.work
done
for folder in /run /var/lib /var/cache /var/log; do mount -t tmpfs private $folder; done
mkdir -p /run/systemd/system /var/lib/dpkg /var/lib/apt/lists/partial /var/log/apt
touch /run/actions /var/lib/dpkg/status
rm -rf /etc/apt/sources.list.d /etc/apt/apt.conf.d/* /usr/sbin/policy-rc.d
install systemctl /usr/sbin/systemctl
echo 'echo N 2' | install /dev/stdin /usr/sbin/runlevel
offer() { echo "deb [trusted=yes] file:$PWD/$1 ./" >/etc/apt/sources.list; apt-get update; }
report() {
    { cat /run/actions; ls /etc/systemd/system/*.wants; ls /etc/rc2.d | grep ^S; } >"$1.txt"
    : >/run/actions
}
offer 1; apt-get install -y lab-old; report before
offer 2; scripts/need-packages wanted; report needed
dpkg-query -W >installed.txt
offer 3; apt-get install -y lab-new; report upgraded
"""


def build(folder, name, version, depends=""):
    tree, deb = folder / name, folder / f"{name}.deb"
    control = (f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: lab\n"
               f"Description: a service\n{depends}")
    unit = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"
    for path, text in {"DEBIAN/control": control, "DEBIAN/postinst": POSTINST,
                       f"etc/init.d/{name}": INIT,
                       f"usr/lib/systemd/system/{name}.service": unit}.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(text.replace("NAME", name))
        (tree / path).chmod(0o755)
    subprocess.run(["dpkg-deb", "-Znone", "--build", tree, deb], check=True)
    with open(folder / "Packages", "a") as index:
        print(f"{control}Filename: ./{deb.name}\nSize: {deb.stat().st_size}\n"
              f"SHA256: {hashlib.sha256(deb.read_bytes()).hexdigest()}\n", file=index)


def test_services_are_left_alone(tmp_path):
    build(tmp_path / "1", "lab-old", 1)
    build(tmp_path / "2", "lab-old", 2)
    build(tmp_path / "2", "lab-new", 2, "Depends: lab-old (>= 2)\n")
    build(tmp_path / "3", "lab-new", 3)
    shutil.copytree(TOP / "scripts", tmp_path / "scripts")
    for folder in "packages", "layers":
        (tmp_path / folder).mkdir()
    (tmp_path / "packages/wanted.txt").write_text("lab-new\n")
    (tmp_path / "systemctl").write_text(SYSTEMCTL)
    subprocess.run(["unshare", "--mount", "sh", "-ec", MACHINE], cwd=tmp_path, check=True)

    def seen(step):
        return [line for line in (tmp_path / f"{step}.txt").read_text().splitlines()
                if "lab-" in line]

    enabled = ["lab-old.service", "S01lab-old"]
    assert "start lab-old" in seen("before")[0] and seen("before")[-2:] == enabled
    assert seen("installed") == ["lab-new\t2", "lab-old\t2"]
    assert seen("needed") == seen("upgraded") == enabled
