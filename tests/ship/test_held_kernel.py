"""Held files on Debian 12's own kernel, in a qemu guest."""

import subprocess

import pytest

from runtimes import guest, image

pytestmark = [pytest.mark.root, pytest.mark.timeout(1800)]

HOST = f"""
modprobe -a overlay {" ".join(guest.FENCE_MODULES)}
mkdir -p /usr /disk /var/lib
mount -t ext4 /dev/vda /disk
mkdir /disk/root /disk/nobody /disk/lib
mount -o bind /disk/lib /var/lib
chown nobody /disk/nobody
for user in root nobody; do su $user -c "/job $user" </dev/null 2>&1 | cat; done
"""
JOB = """#!/bin/sh
export PATH=/bin HOME=/disk/$1
mkdir -p $HOME/work/.vscode $HOME/work/sub $HOME/data/old && cd $HOME/work
echo host | tee .mcp.json .vscode/tasks.json sub/.envrc .env ../data/old/a >/dev/null
look='$(find . ../data | sort) $(cat .mcp.json .vscode/* .exrc .env ../data/old/* 2>/dev/null)'
mkfifo ../in ../out
outgate run --cow ../data --hide .env -- sh -c '
    sed -i s/host/task/ .mcp.json .vscode/tasks.json; echo task >.exrc; rm -r sub ../data/old
    mkdir ../data/old; echo task >../data/old/b
    echo; read _; while test -s .env; do :; done; echo planted >.env
    echo @inside-$0 '"$look"' >&2' $1 <../in >../out &
exec 3>../in 4<../out
read _ <&4
echo secret >t; mv t .env; echo >&3
wait
eval echo @outside-$1 $look
outgate held apply >/dev/null
eval echo @applied-$1 $look
"""


def test_held_files_on_linux_6_1(lab, outgate):
    root = image.rootfs(outgate.work / "guest", ("outgate", "bwrap"))
    guest.add_modules(root, "overlay")
    outgate.write("guest/job", JOB, 0o755)
    subprocess.run(["mke2fs", "-q", "-t", "ext4", outgate.work / "disk", "16M"], check=True)
    said = guest.said(
        guest.boot_as_host(outgate, root, HOST, "-drive", "file=disk,format=raw,if=virtio"))
    changed = (". ../data ../data/old ../data/old/b ./.env ./.exrc ./.mcp.json ./.vscode "
               "./.vscode/tasks.json task task task")
    for user in ("root", "nobody"):
        assert said[f"inside-{user}"] == f"{changed} task"
        assert said[f"outside-{user}"] == (
            ". ../data ../data/old ../data/old/a ./.env ./.mcp.json ./.vscode "
            "./.vscode/tasks.json ./sub ./sub/.envrc host host secret host")
        assert said[f"applied-{user}"] == f"{changed} secret task"
