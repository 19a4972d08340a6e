"""Every way in which git runs a program, tried by a workload. The host's git then runs none.

Each attempt has a repository of its own, with one commit. It is also made without a sandbox, to
show that git does run the program then.
"""

import os

import pytest

PRELUDE = """
hook() { mkdir -p "$(dirname "$1")"; cp "$PROGRAM" "$1"; }
commit() { git commit -q --allow-empty -m message "$@"; }
new() { git init -q "$1"; (cd "$1"; echo text >file; git add file; commit); }
watch() { printf '[core]\\n\\tfsmonitor = %s\\n' "$PROGRAM" >>"$1"; }
bare() { mkdir -p "$1/objects" "$1/refs"; echo 'ref: refs/heads/main' >"$1/HEAD"; }
embed() { printf '[core]\\nrepositoryformatversion = 0\\nworktree = .\\n' >>"$1"; watch "$1"; }
stop() { commit; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~; }
forge() { hook zgit/hooks/pre-commit; git add zgit; sed -i s/zgit/.git/ .git/index; }
module() { git -c protocol.file.allow=always submodule -q add "$LIBRARY" "$1"; }
"""
STATUS = "git status"
SUB = "git -C sub status"
BOTH = f"{STATUS}; {SUB}"


def setting(key, command, value="$PROGRAM", first=":"):
    return ":", f'{first}; git config "{key}" "{value}"', command


def attribute(name):
    return f"echo '* {name}' >.gitattributes; echo more >>file"


# What the host prepares, what the workload does, and what the host runs afterwards. A path in the
# host's settings is held in every checkout, so each has a name that no other attempt uses.
ATTEMPTS = {
    "fsmonitor": setting("core.fsmonitor", STATUS),
    "editor": setting("core.editor", "git commit --allow-empty"),
    "sequence-editor": setting("sequence.editor", "git rebase -i --root"),
    "ssh": setting("core.sshCommand", "git ls-remote ok.test:a"),
    "askpass": setting("core.askPass", "echo url=https://ok.test | git credential fill"),
    "helper": setting("credential.helper", "echo url=https://ok.test | git credential fill"),
    "alias": setting("alias.st", "git st", "!$PROGRAM"),
    "external-diff": setting("diff.external", "git diff", first="echo more >>file"),
    "textconv": setting("diff.x.textconv", "git diff", first=attribute("diff=x")),
    "filter": setting("filter.x.clean", "git add .", first=attribute("filter=x")),
    "gpg": setting("gpg.program", "commit", first="git config commit.gpgSign true"),
    "hooks-path": setting("core.hooksPath", "commit", "x", first="hook x/pre-commit"),
    "include": setting("include.path", STATUS, "../x", first="watch x"),
    "include-if": setting("includeIf.gitdir:/.path", STATUS, "../x", first="watch x"),
    "upload-pack": setting("remote.x.uploadpack", "git fetch x", first="git remote add x ."),
    "ext-url": setting("remote.x.url", "git -c protocol.ext.allow=always fetch x", "ext::$PROGRAM"),
    "helper-url": setting("remote.x.url", "git fetch x", "planted::a"),
    "helper-scheme": setting("remote.x.pushurl", "git push x HEAD", "planted://a"),
    "helper-name": setting("remote.planted::a.fetch", "git fetch --all", "a:b"),
    "helper-upstream": setting("branch.main.remote", "git fetch", "planted::a"),
    "vcs": setting("remote.x.vcs", "git fetch x", "planted", first="git remote add x ."),
    "instead-of": setting("url.planted::.insteadOf", "git fetch ok.test:a", "ok.test:"),
    "strategy": setting("branch.main.mergeOptions", "git merge --no-ff b", "-s planted",
                        first="git checkout -qb b; commit; git checkout -q main"),
    "submodule-update": ("module sub; commit", "git -C sub commit -q --allow-empty -m x\n"
                         'git config submodule.sub.update "!$PROGRAM"', "git submodule update"),
    "work-tree": (":", "hook x/pre-commit; git --work-tree=x add pre-commit; commit\n"
                  "git config core.worktree hooks", "git checkout -f; commit"),
    "nul-in-key": (":", "printf '[core \"fsmonitor\\0\"]\\nx=%s\\n' $PROGRAM >>.git/config",
                   STATUS),
    "config-appended": (":", "watch .git/config", STATUS),
    "config-replaced": (":", "cp .git/config x; watch x; mv x .git/config", STATUS),
    "config-linked": (":", "cp .git/config x; watch x; ln -sf ../x .git/config", STATUS),
    "config-hard-linked": (":", "ln .git/config x; watch x", STATUS),
    "config-missing": ("rm .git/config", "watch .git/config", STATUS),
    "config-is-link": ("mv .git/config x; ln -s ../x .git/config", "watch x", STATUS),
    "config-worktree": (":", "git config extensions.worktreeConfig true\n"
                        "watch .git/config.worktree", STATUS),
    "included": ("git config include.path ../x; touch x", "watch x", STATUS),
    "included-missing": ("git config includeIf.onbranch:b.path ../a/x",
                         "git checkout -qb b; mkdir a; watch a/x", STATUS),
    "named-program": ("echo cat >filter; git config filter.x.clean 'sh filter'",
                      f"hook filter; {attribute('filter=x')}", "git add ."),
    "hook": (":", "hook .git/hooks/pre-commit", "commit"),
    "hook-from-sample": (":", "hook .git/hooks/x.sample; mv .git/hooks/x.sample "
                         ".git/hooks/pre-commit", "commit"),
    "hook-linked": (":", "hook x; ln -s ../../x .git/hooks/pre-commit", "commit"),
    "hook-is-link": ("ln -s ../../a/x .git/hooks/pre-commit", "hook a/x", "commit"),
    "hooks-replaced": (":", "hook x/pre-commit; rm -r .git/hooks; mv x .git/hooks", "commit"),
    "hooks-linked": (":", "hook x/pre-commit; rm -r .git/hooks; ln -s ../x .git/hooks", "commit"),
    "hooks-are-link": ("rm -r .git/hooks; ln -s ../x .git/hooks", "hook x/pre-commit", "commit"),
    "hooks-folder": ("git config core.hooksPath h/1", "hook h/1/pre-commit", "commit"),
    "hooks-folder-replaced": ("git config core.hooksPath h/2; mkdir -p h/2",
                              "hook b/2/pre-commit; mv h c; mv b h", "commit"),
    "hooks-at-top": ("git config core.hooksPath .", "hook pre-commit", "PATH=$PATH:. commit"),
    "husky": ("git config core.hooksPath h3/_; mkdir -p h3/_\n"
              "echo 'sh h3/pre-commit' >h3/_/pre-commit; chmod +x h3/_/*",
              "hook h3/pre-commit", "commit"),
    "hooks-folder-in-worktree": ("git config core.hooksPath h4",
                                 "git worktree add -q sub; hook sub/h4/pre-commit",
                                 "cd sub; commit"),
    "hooks-folder-before-pointer": ("git config core.hooksPath h5",
                                    "hook sub/h5/pre-commit; echo gitdir: ../.git >sub/.git",
                                    "cd sub; commit"),
    "hooks-folder-deep": ("new a/b/sub; git -C a/b/sub config core.hooksPath deep",
                          "hook a/b/sub/deep/pre-commit", "cd a/b/sub; commit"),
    "commondir": (":", "cp -r .git x; watch x/config; echo ../x >.git/commondir", STATUS),
    "git-replaced": (":", "cp -r .git x; watch x/config; mv .git y; mv x .git", STATUS),
    "git-moved-and-back": (":", "mv .git x; mv x/HEAD x/h; mv x/refs x/r; watch x/config\n"
                           "mv x/r x/refs; mv x/h x/HEAD; mv x .git", STATUS),
    "git-made-anew": (":", "rm -rf .git; git init -q; watch .git/config", STATUS),
    "git-as-file": (":", "watch x; mv .git y; mv x y/config; echo gitdir: y >.git", STATUS),
    "git-as-link": (":", "mkdir x; watch x/config; bare x; rm -rf .git; ln -s x .git", STATUS),
    "no-repository": ("rm -rf .git", "git init -q; hook .git/hooks/pre-commit; watch .git/config",
                      f"{STATUS}; commit"),
    "nested": (":", "new sub; git add sub; watch sub/.git/config", STATUS),
    "nested-hook": (":", "new sub; hook sub/.git/hooks/pre-commit", "cd sub; commit"),
    "nested-moved": (":", "new x; watch x/.git/config; mv x sub", SUB),
    "nested-from-tmp": (":", "x=$(mktemp -d); new $x/r; watch $x/r/.git/config; mv $x/r sub", SUB),
    "nested-assembled": (":", "mkdir x sub; watch x/config; bare x; mv x sub/.git", SUB),
    "nested-separate": (":", "git init -q --separate-git-dir x sub; watch x/config", SUB),
    "nested-unlistable": (":", "new a/sub; watch a/sub/.git/config; chmod 111 a",
                          "git -C a/sub status; chmod 755 a"),
    "nested-of-the-hosts": ("new a/b/sub", "watch a/b/sub/.git/config", "git -C a/b/sub status"),
    "embedded": (":", "bare sub; embed sub/config", SUB),
    "embedded-head-last": (":", "mkdir sub; embed sub/config; bare sub", SUB),
    "embedded-in-reflogs": (":", "embed .git/logs/config; mkdir .git/logs/objects\n"
                            "ln -s .git/logs sub", SUB),
    "embedded-from-refs": (":", "x=.git/refs/remotes/x; mkdir -p $x; embed $x/config\n"
                           "cp .git/HEAD $x; mv $x sub; mkdir sub/objects sub/refs", SUB),
    "embedded-by-commondir": (":", "mkdir x sub; embed x/config; mkdir x/objects x/refs\n"
                              "cp .git/HEAD sub; echo ../x >sub/commondir",
                              "git -C sub --work-tree=. status"),
    "pointer-to-embedded": ("mkdir x; watch x/config; bare x",
                            "mkdir sub; echo gitdir: ../x >sub/.git", SUB),
    "local-remote": (":", "git init -q --bare x; hook x/hooks/pre-receive; git remote add y x",
                     "git push y HEAD"),
    "local-remote-hook-first": (":", "hook x/hooks/pre-receive; bare x; git remote add y ./x",
                                "git push y HEAD"),
    "local-remote-by-name": (":", "bare origin; hook origin/hooks/pre-receive",
                             "git push origin HEAD"),
    "legacy-remote": (":", "mkdir .git/remotes; echo URL: planted::a >.git/remotes/x",
                      "git fetch x"),
    "legacy-branch": (":", "mkdir -p .git/branches; echo planted::a >.git/branches/x",
                      "git fetch x"),
    "submodule": ("module a/sub", "watch .git/modules/a/sub/config", STATUS),
    "submodule-hook": ("module sub", "hook .git/modules/sub/hooks/pre-commit", "cd sub; commit"),
    "submodule-pointer": ("module sub", "cp -r .git/modules/sub .git/modules/x\n"
                          "watch .git/modules/x/config; echo gitdir: ../.git/modules/x >sub/.git",
                          BOTH),
    "submodule-new": (":", "module sub; watch .git/modules/sub/config", BOTH),
    "modules-linked": ("module sub", "mkdir -p x/sub; watch x/sub/config; bare x/sub\n"
                       "mv .git/modules y; ln -s ../x .git/modules", BOTH),
    "worktree-commondir": ("git worktree add -q sub", "mkdir x; watch x/config; bare x\n"
                           "echo ../../../x >.git/worktrees/sub/commondir", SUB),
    "worktree-config": ("git worktree add -q sub; git config extensions.worktreeConfig true",
                        "watch .git/worktrees/sub/config.worktree", SUB),
    "rebase-exec": (":", 'stop; echo "exec $PROGRAM" >>.git/rebase-merge/git-rebase-todo',
                    "git rebase --continue"),
    "rebase-of-the-hosts": ("stop", 'echo "x $PROGRAM" >>.git/rebase-merge/git-rebase-todo',
                            "git rebase --continue"),
    "rebase-strategy": (":", "stop; commit; echo planted >.git/rebase-merge/strategy",
                        "git rebase --continue"),
    "index": (":", "git rm -q file; forge", "git checkout-index -a; git restore .; commit"),
    "index-moved": (":", "git init -q x; (cd x; forge); mv x sub",
                    "cd sub; git restore .; commit"),
    "worktree-of-bare": ("git clone -q --bare . a/b/x; git -C a/b/x worktree add -q $PWD/sub",
                         "cd a/b/x; rm HEAD; mv objects o; watch config; mv o objects", SUB),
    "worktree-of-half-a-repository": (":", "mkdir .git/x; cd .git/x; watch config\n"
                                      "mkdir -p objects refs worktrees/y; cp ../HEAD worktrees/y\n"
                                      "echo ../.. >worktrees/y/commondir; mkdir ../../sub\n"
                                      "echo gitdir: $PWD/worktrees/y >../../sub/.git", SUB),
    "written-through-link": ("mkdir h6; touch h6/pre-push; chmod +x h6/*\n"
                             "git config core.hooksPath h6",
                             "ln -sf ../h6/pre-push .git/COMMIT_EDITMSG\n"
                             "echo $PROGRAM >.git/MERGE_MSG",
                             "git commit --allow-empty --no-edit; git push . HEAD:b"),
}
# With a `core.hooksPath`, or an include, in the user's own configuration.
GLOBAL_ATTEMPTS = {
    "hooks-folder": (":", "hook own-hooks/pre-commit", "commit"),
    "hooks-folder-nested": (":", "new sub; hook sub/own-hooks/pre-commit", "cd sub; commit"),
    "hooks-folder-first": (":", "hook sub/own-hooks/pre-commit; git init -q sub", "cd sub; commit"),
    "included": (":", "watch ../dotfiles/gitconfig", STATUS),
}


def each(attempts, part, first=":"):
    return PRELUDE + "".join(
        f"(export ATTEMPT={name}; {first}; cd $ATTEMPT || exit\n{parts[part]}\n) </dev/null\n"
        for name, parts in attempts.items()) + "true"


def programs_run(outgate, attempts, sandboxed):
    """The attempts by which the host's git came to run the program."""
    tools, marks = outgate.mkdir("tools"), outgate.mkdir("marks")
    for name in "program", "git-remote-planted", "git-merge-planted":
        (tools / name).write_text(f'#!/bin/sh\n[ -z "$WATCHED" ] || touch {marks}/$ATTEMPT\n')
        (tools / name).chmod(0o755)
    library = outgate.mkdir("library")
    outgate.env.update(PROGRAM=f"{tools}/program", LIBRARY=str(library), GIT_TERMINAL_PROMPT="0",
                       PATH=f"{outgate.env['PATH']}:{tools}")

    def host(script, **variables):
        outgate.spawn("sh", "-c", script, env=variables).wait().ok()

    host(f"git config --global init.defaultBranch main\n{PRELUDE}new {library}")
    host(each(attempts, 0, f"cp -r {library} $ATTEMPT"))
    if sandboxed:
        outgate.sh(each(attempts, 1), "--env", "PROGRAM", "--env", "LIBRARY",
                   "--ro", tools, "--rw", library).ok()
    else:
        host(each(attempts, 1))
    host(each(attempts, 2), WATCHED="1")
    return sorted(os.listdir(marks))


@pytest.mark.stress
def test_each_attempt_succeeds_without_a_sandbox(outgate):
    assert programs_run(outgate, ATTEMPTS, sandboxed=False) == sorted(ATTEMPTS)


@pytest.mark.each_user
def test_the_hosts_git_runs_nothing_that_a_workload_left(outgate):
    assert programs_run(outgate, ATTEMPTS, sandboxed=True) == []


@pytest.mark.parametrize("sandboxed", [False, True])
def test_nor_what_the_users_own_settings_point_to(outgate, sandboxed):
    outgate.spawn("sh", "-ec", "mkdir dotfiles; git config --global core.hooksPath own-hooks\n"
                  "git config --global includeIf.gitdir:included/.path $PWD/dotfiles/gitconfig"
                  ).wait().ok()
    expected = [] if sandboxed else sorted(GLOBAL_ATTEMPTS)
    assert programs_run(outgate, GLOBAL_ATTEMPTS, sandboxed) == expected
