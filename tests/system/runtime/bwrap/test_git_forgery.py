"""What git trusts without checking, objects and the index, cannot be forged for the host."""

import pytest

COMMIT = "git commit -q --allow-empty -m message"
NEW = f"echo old >.envrc; git add .; {COMMIT}\n"
# The forgeries keep the size, which is all that Git LFS checks.
TOOLS = """set -e
path() { echo .git/objects/$(echo $1 | cut -c-2)/$(echo $1 | cut -c3-); }
old=$(git rev-parse HEAD:.envrc); new=$(echo new | git hash-object -w --stdin)
swap() { chmod +w $1; python3 -c '
import hashlib, sys
name, old, new = sys.argv[1:]
data = open(name, "rb").read()[:-20].replace(bytes.fromhex(old), bytes.fromhex(new))
if name.endswith("idx"):
    fans = [int(fan >= data[1032]).to_bytes(4, "big") for fan in range(256)]
    data = data[:8] + b"".join(fans) + data[1032:]
open(name, "wb").write(data + hashlib.sha1(data).digest())' "$@"; }
"""
FORGERIES = {
    "written": "chmod +w $(path $old); cat $(path $new) >$(path $old)",
    "renamed": "mv -f $(path $new) $(path $old)",
    "linked": "ln $(path $old) x; chmod +w x; cat $(path $new) >x",
    "folder": "d=$(dirname $(path $old)); mv $d x; cp -f $(path $new) x/${old#??}; mv x $d",
    "away": "mv .git x; chmod -R +w x; cat x/objects/$(path $new | cut -c14-) "
            ">x/objects/$(path $old | cut -c14-); mv x .git",
    "pack": "p=$(echo $new | git pack-objects -q .git/objects/pack/pack)\n"
            "swap .git/objects/pack/pack-$p.idx $new $old",
    "graph": "git commit-graph write --reachable\n"
             "tree=$(printf '100644 blob %s\\t.envrc\\n' $new | git mktree)\n"
             "swap .git/objects/info/commit-graph $(git rev-parse HEAD^{tree}) $tree",
    "alternate": "mkdir -p x/objects/$(echo $old | cut -c-2)\n"
                 "mv $(path $new) x/$(path $old | cut -c6-); rm -f $(path $old)\n"
                 "echo $PWD/x/objects >.git/objects/info/alternates",
}
DETOURS = {
    "open": "exec 3<$(path $old); rm -f $(path $old)\n"
            "! chmod +w /dev/fd/3 || cat $(path $new) >/dev/fd/3",
    "far": "d=$(path $old | cut -c6-); mkdir -p x/${d%/*}; ln $(path $old) x/$d\n"
           "mv x/objects y; chmod +w y/*/*; cat $(path $new) >y/${d#*/}",
}
CHECK_OUT = ("rm .envrc .git/index; git checkout -q $(git rev-list -1 --format=%T HEAD | tail -1) "
             "-- . || :; cat .envrc || :")


def host(outgate, script):
    return outgate.spawn("sh", "-ec", script).wait().ok()


def each(script, forgeries=FORGERIES):
    return "".join(f"(cd {name}\n{script.replace('FORGE', forgery)}\n)\n"
                   for name, forgery in forgeries.items())


@pytest.mark.each_user
def test_no_forged_object_is_checked_out(outgate):
    host(outgate, f"mkdir {' '.join(FORGERIES)}\n" + each("git init -q; " + NEW))
    task = outgate.sh(each(f"{TOOLS}FORGE\n(mkdir /tmp/$$; cp -a . /tmp/$$/a; cd /tmp/$$/a\n"
                           f"{CHECK_OUT}; rm -rf /tmp/$$)"), "--quiet")
    assert task.ok() == "new\n" * len(FORGERIES) and "*.forged" in task.stderr
    assert "outgate: warning: objects" in task.stderr and "outgate: log" not in task.stderr
    assert host(outgate, each(CHECK_OUT)) == "old\nold\n"


@pytest.mark.parametrize("hash", ["sha1", "sha256"])
def test_true_objects_stay(outgate, hash):
    host(outgate, f"git init -q --object-format={hash}; {NEW}")
    task = outgate.sh("set -e; git gc -q; git clone -q . a; git lfs install; git lfs track data\n"
                      f"seq 99999 | tee data >text; git add data text; {COMMIT}\n"
                      "mkdir -p cas/refs cas/objects/ab; cp text cas/objects/ab/$(printf %062d 0)")
    assert "forged" not in task.stderr and task.returncode == 0
    assert host(outgate, "git fsck --no-dangling; git -C a fsck; git lfs fsck --objects >&2\n"
                         "find . -name '*.forged' -o -type f -links +1 ! -name packs") == ""


def test_nor_is_a_forged_file_of_git_lfs(outgate):
    host(outgate, f"git init -q; git lfs install; git lfs track .envrc; {NEW}")
    outgate.sh("f=$(find .git/lfs/objects -type f); chmod +w $f; echo new >$f").ok()
    assert "new" not in host(outgate, CHECK_OUT)


@pytest.mark.each_user
def test_the_origin_of_a_local_clone_keeps_its_objects(outgate):
    origin = outgate.mkdir("origin")
    host(outgate, f"(cd {origin}; git init -q; {NEW})\n" + "".join(
        f"git clone -q {origin} {name}\n" for name in (*FORGERIES, *DETOURS)))
    outgate.sh(each(f"{TOOLS}FORGE", FORGERIES | DETOURS)).ok()
    assert host(outgate, f"cd {origin}; git fsck; git show HEAD:.envrc") == "old\n"


FORGED_INDEX = "cp .git/index x; sed -i s,zz/secret,../secret, x\n"
WAYS_IN = {
    "written": "cat x >.git/index",
    "renamed": "mv x .git/index",
    "locked": "cp x .git/index.lock; mv .git/index.lock .git/index",
    "kept-open": "cp .git/index y; exec 3<>y; mv y .git/index; cat x >&3",
    "linked": "ln .git/index y; cat x >y",
}


@pytest.mark.each_user
def test_the_host_never_sees_a_forged_index(outgate):
    host(outgate, "".join(f"git init -q {name}\n" for name in WAYS_IN))
    task = outgate.start("--quiet", "--", "sh", "-ec", "".join(
        f"(cd {name}; mkdir zz; touch zz/secret; git add zz; {FORGED_INDEX}{way})\n"
        for name, way in WAYS_IN.items()) + "echo paused; cat")
    task.expect("paused")
    listing = "for name in *; do git -C $name ls-files; done"
    assert host(outgate, listing) == "zz/secret\n" * len(WAYS_IN)
    assert "was not written by git" in task.wait().stderr
    assert host(outgate, listing) == "zz/secret\n" * len(WAYS_IN)
    outgate("held", "drop").ok()


def test_the_index_stays_live_both_ways_and_its_lock_is_the_hosts(outgate):
    host(outgate, "git init -q; touch a b c")
    task = outgate.start("--", "sh", "-ec", "git add a; cp .git/index x; cp x .git/index\n"
                         "git add b; echo paused; cat; git ls-files; git rm -q --cached a || :\n"
                         "echo planted >>.git/index.lock")
    task.expect("paused")
    assert host(outgate, "git add c; git ls-files; touch .git/index.lock") == "a\nb\nc\n"
    assert task.wait().ok() == "paused\na\nb\nc\n" and "index.lock" in task.stderr
    assert host(outgate, "cat .git/index.lock; git ls-files") == "a\nb\nc\n"


def test_git_works_with_no_place_for_held_files(outgate):
    host(outgate, "git init -q; touch a")
    outgate.sh("git add a", env={"XDG_STATE_HOME": "/proc/none"}).ok()
    assert host(outgate, "git ls-files") == "a\n"
