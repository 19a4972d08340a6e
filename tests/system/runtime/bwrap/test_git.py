"""Git works in the sandbox as on the host, which keeps its credentials and its hidden worktrees."""

import signal

import pytest

from lab.client import wait_for

COMMIT = "git commit -q --allow-empty -m message"
NEW = f"git init -qb main; echo text >file; git add file; {COMMIT}"
LOCAL = "git -c protocol.file.allow=always"


def host(outgate, script, **keywords):
    return outgate.spawn("sh", "-ec", script, **keywords).wait().ok()


def inside(outgate, script, *options, **keywords):
    return outgate.sh("set -e\n" + script, *options, **keywords).ok()


def held(outgate):
    return outgate("held", "show").ok()


def paused(outgate, first, then):
    """A task that has run `first`, and runs `then` once it is waited for."""
    task = outgate.start("--", "sh", "-ec", f"{first}\necho paused; cat\n{then}")
    task.expect("paused")
    return task


@pytest.mark.each_user
def test_remotes_and_upstreams_reach_the_host(lab, outgate):
    lab.repository("app.git")
    host(outgate, f"{NEW}; echo '# my note' >>.git/config")
    inside(outgate, "git remote add up https://ok.test/git/app.git; git push -qu up main:topic\n"
                    "git branch -m work; git remote rename up origin\n"
                    "git remote set-head origin topic\n"
                    "git push -q origin work:config work:hooks/a; git config pull.rebase true",
           "--allow", "ok.test")
    assert host(outgate, "git rev-parse --abbrev-ref HEAD @{u}; git config pull.rebase\n"
                         "git remote get-url origin; git rev-parse -q --verify origin/config >&2"
                ).split() == ["work", "origin/topic", "true", "https://ok.test/git/app.git"]
    assert "# my note" in (outgate.work / ".git/config").read_text()
    assert (outgate.work / ".git/config").stat().st_uid == outgate.account.pw_uid
    assert ".git" not in held(outgate)


@pytest.mark.each_user
def test_other_settings_and_hooks_work_inside_and_wait_for_the_user(outgate):
    host(outgate, f"{NEW}; git remote add origin https://x:sesame@ok.test/a")
    assert inside(outgate, "git config alias.hi '!echo hi'; git config user.name New; git hi\n"
                           "echo 'echo hooked >ran' >.git/hooks/pre-commit\n"
                           f"chmod +x .git/hooks/pre-commit; {COMMIT}; cat ran") == "hi\nhooked\n"
    assert host(outgate, "git config alias.hi || git config user.name") == "New\n"
    assert not (outgate.work / ".git/hooks/pre-commit").exists()
    assert "!echo hi" in held(outgate) and "hooks/pre-commit" in held(outgate)
    assert "sesame" not in inside(outgate, "cat .git/config")
    outgate("held", "apply").ok()
    assert host(outgate, f"rm ran; {COMMIT}; git hi; cat ran; git config remote.origin.url") == (
        "hi\nhooked\nhttps://x:sesame@ok.test/a\n")


@pytest.mark.each_user
def test_tools_that_install_hooks(outgate):
    host(outgate, NEW)
    inside(outgate, "git lfs install; git lfs track '*.bin'; echo data >a.bin; git add .\n"
                    f"{COMMIT}; git lfs ls-files | grep a.bin; test -x .git/hooks/pre-push\n"
                    "mkdir -p .husky/_; echo 'touch ran' >.husky/_/pre-commit\n"
                    f"chmod +x .husky/_/*; git config core.hooksPath .husky/_; {COMMIT}; rm ran")
    host(outgate, f"{COMMIT}; test ! -e ran; test ! -e .git/hooks/pre-push")


@pytest.mark.each_user
def test_a_clone_is_a_usable_clone_afterwards(lab, outgate):
    lab.repository("app.git")
    inside(outgate, "git clone -q https://ok.test/git/app.git first; mv first app\n"
                    "git clone -q --shared app local; git clone -q --bare app bare.git\n"
                    "git clone -q bare.git third; git clone -q app gone; rm -rf gone\n"
                    "git -C bare.git worktree add -q ../tree\n"
                    f"cd app; {COMMIT}; git config core.pager less", "--allow", "ok.test")
    assert host(outgate, "git -C app push -q; git -C local pull -q; git -C third pull -q; ls\n"
                         "git -C local log --format=%s; git -C app fsck\n"
                         "git -C tree show :README") == (
        "app\nbare.git\nlocal\nthird\ntree\nmessage\nAdd a README\napp.git\n")


@pytest.mark.each_user
def test_submodules_worktrees_and_sparse_checkouts(outgate):
    library = outgate.mkdir("library")
    host(outgate, f"(cd {library}; {NEW}); {NEW}; mkdir a b; touch a/x b/x; git add .\n"
                  f"{LOCAL} submodule -q add {library} vendor/config; {COMMIT}\n"
                  "git submodule -q deinit --all; rm -rf .git/modules")
    task = outgate.start("--rw", library, "--", "sh", "-ec",
                         f"{LOCAL} submodule -q update --init; git worktree add -q inner\n"
                         "git -C inner sparse-checkout set a; git worktree add -q gone\n"
                         "git worktree remove gone; git worktree add -q /tmp/passing\n"
                         "git worktree remove /tmp/passing; echo paused; cat")
    task.expect("paused")
    host(outgate, "git status; git -C inner status; git -C vendor/config status")
    task.wait().ok()
    assert host(outgate, "git status --short; git -C inner sparse-checkout list\n"
                         "ls .git/worktrees; git submodule -q foreach git ls-files"
                ) == "?? inner/\na\ninner\nfile\n"
    assert ".git" not in held(outgate)


def test_a_rebase_that_stopped_inside_goes_on_outside(outgate):
    host(outgate, f"{NEW}; {COMMIT}1; {COMMIT}2")
    inside(outgate, "git rebase -q --exec 'touch ran' HEAD~2; rm ran; test ! -e .git/rebase-merge\n"
                    "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi --exec 'touch ran' HEAD~2")
    assert host(outgate, "git rebase --continue >&2; git log --format=%s; ls").split() == [
        "message2", "message1", "message", "file"]


def test_a_commit_has_the_users_name_though_the_key_stays_outside(lab, outgate):
    lab.etc("gitconfig", "")
    host(outgate, f"""mkdir -p ~/.config/git; touch ~/.gitconfig; echo '*.secret' >~/ignored
        printf '[user]\\nname = "Zoë Ünal"\\nemail = home@example.com\\n' >~/.config/git/config
        printf '\\357\\273\\277[user]\\r\\nemail = work@example.com\\r\\n' >~/work
        git config --global includeIf.gitdir:{outgate.work}/.path work
        git config --global includeIf.gitdir:/elsewhere/.path .config/git/config
        git config --global core.excludesFile '~/ignored'; git config --global alias.ci commit
        git init -q; git config tag.gpgSign true; git config --global commit.gpgSign true""")
    assert inside(outgate, "touch a a.secret; git add .; git ci -qm message; git tag -m text v1\n"
                           "git config --global core.pager less; git ls-files") == "a\n"
    assert host(outgate, "git log --format='%an <%ae>'; git config tag.gpgSign") == (
        "Zoë Ünal <work@example.com>\ntrue\n")


@pytest.mark.each_user
def test_credentials_stay_outside_and_the_host_keeps_them(lab, outgate):
    lab.repository("app.git")
    lab.etc("gitconfig", "[user]\nname = a\nemail = a@b\n[http]\nextraHeader = X-Key: sesame\n")
    host(outgate, """git clone -q https://x:sesame@ok.test/git/app.git .
        git pull -q --rebase; git checkout -q --orphan other; git rm -qrf .
        git commit -q --allow-empty -m other
        git pull -q --no-rebase --no-edit --allow-unrelated-histories \
            https://x:sesame@ok.test/git/app.git
        grep -q sesame .git/logs/HEAD
        git config http.https://ok.test/.extraHeader 'Authorization: Basic sesame'
        git config url.https://sesame@ok.test/.insteadOf ok:
        git config credential.helper 'store --file=.git/store'; echo https://x:sesame@a >.git/store
        git config --add credential.helper '!f() { echo password=sesame; }; f'
        git config include.path ../local; git config -f local github.token sesame
        git config --global url.https://sesame@no.test/.insteadOf no:
        echo '# url = https://sesame@ok.test/old' >>.git/config; cp .git/config .git/config.bak
        git init -q beside; git -C beside remote add origin https://sesame@ok.test/a""")
    count = "cat .git/config .git/logs/HEAD | grep -c sesame"
    before = host(outgate, count)
    assert inside(outgate, "grep -rl sesame . ~ /etc/gitconfig || git remote rename origin up\n"
                           f"git fetch -q up; {COMMIT}", "--allow", "ok.test") == ""
    assert host(outgate, count) == before
    assert host(outgate, "git config remote.up.url; git reflog -1 --format=%gs") == (
        "https://x:sesame@ok.test/git/app.git\ncommit: message\n")


@pytest.mark.each_user
def test_guards_survive_the_hosts_own_changes(outgate):
    host(outgate, NEW)
    task = paused(outgate, "git remote add a https://ok.test/a",
                  "git config core.pager planted; echo '[alias]x=planted' >>.git/config\n"
                  "git remote add c https://ok.test/c; cat .git/config")
    host(outgate, "git remote add b https://sesame@ok.test/b")
    assert "sesame" not in task.wait().ok()
    assert host(outgate, "git remote").split() == ["a", "b", "c"]
    assert "planted" not in (outgate.work / ".git/config").read_text()


def test_the_host_is_safe_while_the_task_runs_and_after_a_kill(outgate):
    host(outgate, NEW)
    task = paused(outgate, f"mkdir sub; (cd sub; {NEW}); git add sub 2>&1\n"
                           f"git -C sub config core.fsmonitor 'touch {outgate.work}/ran'\n"
                           "git remote add a https://ok.test/a", ":")
    host(outgate, "git status; test ! -e ran")
    task.popen.send_signal(signal.SIGKILL)
    wait_for(lambda: host(outgate, "git remote") == "a\n" and "fsmonitor" in held(outgate))
    assert host(outgate, "git status >&2; test ! -e ran; git -C sub show :file") == "text\n"


def test_settings_stay_held_while_the_host_has_gits_lock(outgate):
    host(outgate, NEW)
    task = paused(outgate, "git remote add a https://ok.test/a",
                  "echo '[core]pager=planted' >>.git/config.lock || true")
    host(outgate, "cp .git/config .git/config.lock")
    assert "config.lock" in task.wait().stderr
    assert "planted" not in (outgate.work / ".git/config.lock").read_text()
    host(outgate, "rm .git/config.lock")
    outgate("held", "apply").ok()
    assert host(outgate, "git remote") == "a\n"


@pytest.mark.each_user
def test_nothing_of_a_hidden_worktree_is_lost(outgate):
    early, late, gone = map(outgate.mkdir, ["early", "late", "gone"])
    work = "git worktree add -q --detach {0}; cd {0}; echo {0} >a; git add a; " + COMMIT + (
        "; echo staged {0} >a; git add a")
    host(outgate, f"{NEW}; git worktree add -q {gone}; rm {gone}/.git; {work.format(early)}")
    task = paused(outgate, "git worktree prune 2>&1",
                  f"git worktree prune; git worktree remove -ff {early} || true\n"
                  "git -c gc.worktreePruneExpire=now gc -q --prune=now")
    assert task.stdout == "paused\n"
    host(outgate, work.format(late))
    task.wait().ok()
    for tree in early, late:
        assert host(outgate, "git show HEAD:a :a; git fsck >&2; git reflog -1 --format=%gs",
                    cwd=tree) == f"{tree}\nstaged {tree}\ncommit: message\n"
    assert host(outgate, "ls .git/worktrees").split() == ["early", "late"]


@pytest.mark.each_user
def test_a_linked_worktree_needs_no_option(outgate):
    main = outgate.mkdir("main")
    host(outgate, f"cd {main}; {NEW}; touch private; git worktree add -q {outgate.work}")
    inside(outgate, f"{COMMIT}2; git remote add a https://ok.test/a; git gc -q\n"
                    f"test ! -e {main}/private; git config core.pager planted; echo >.git")
    assert host(outgate, "git log -1 --format=%s; git config core.pager || git remote") == (
        "message2\na\n")
    assert outgate.sh(f"git log && ! {COMMIT}", "--ro", ".").returncode == 0


def test_so_does_a_submodule(outgate):
    library = outgate.mkdir("library")
    host(outgate, f"(cd {library}; {NEW}); {NEW}; {LOCAL} submodule -q add {library} sub")
    inside(outgate, f"{COMMIT}; test ! -e ../.git/config", cwd=outgate.work / "sub")


@pytest.mark.parametrize("forgery", [
    "echo gitdir: $MAIN/.git >.git",
    "echo gitdir: $MAIN/.git/worktrees/other >.git",
    "mkdir -p worktrees/x; echo gitdir: worktrees/x >.git; cp $MAIN/.git/HEAD worktrees/x\n"
    "echo $PWD/.git >worktrees/x/gitdir; echo $MAIN/.git >worktrees/x/commondir"])
def test_a_link_that_the_repository_does_not_confirm_shares_nothing(outgate, forgery):
    main = outgate.mkdir("main")
    host(outgate, f"MAIN={main}; (cd {main}; {NEW}; git worktree add -q other)\n{forgery}")
    inside(outgate, f"test ! -e {main}/.git/config")


def test_a_subfolder_is_guarded_by_the_settings_of_its_checkout(outgate):
    host(outgate, f"{NEW}; mkdir web; git config core.hooksPath web/checks")
    plant = "mkdir checks; echo 'touch ran' >checks/pre-commit; chmod +x checks/*"
    inside(outgate, f"test ! -e ../file; {plant}", cwd=outgate.work / "web")
    host(outgate, f"{COMMIT}; test ! -e ran")
    inside(outgate, f"{COMMIT}; git remote add a ok.test:a", "--rw", "..", cwd=outgate.work / "web")
    assert host(outgate, "git remote") == "a\n"


def test_a_worktree_can_be_shared_copy_on_write(outgate):
    main = outgate.mkdir("main")
    host(outgate, f"cd {main}; {NEW}; git worktree add -q {outgate.work}")
    inside(outgate, f"{COMMIT}2; git remote add a https://ok.test/a", "--cow", ".")
    assert host(outgate, "git log --format=%s; git remote") == "message\n"


@pytest.mark.parametrize("hash", ["sha1", "sha256"])
def test_an_index_in_any_of_gits_formats_stays(outgate, hash):
    forms = ["index.version=2", "index.version=4", "core.splitIndex=true", "index.sparse=true"]
    script = "".join(f"""git init -q --object-format={hash} {form}; cd {form}
        git config {form.replace("=", " ")}; git config index.threads 3; mkdir a b
        touch a/1 a/22 b/333 b/4444 {"x" * 200} y; git add .; {COMMIT}; git sparse-checkout set a
        touch z; git add -N z; cd ..\n""" for form in forms)
    assert "not written by git" not in outgate.sh(script).stderr
    assert host(outgate, "for form in *; do git -C $form status -s; done") == " A z\n" * len(forms)


def test_removing_a_repository_does_not_take_its_credential(outgate):
    host(outgate, f"{NEW}; git remote add origin https://sesame@ok.test/a")
    assert inside(outgate, "mv .git old; grep -r sesame . || rm -r old; ls -A") == "file\n"
    assert "sesame" in (outgate.work / ".git/config").read_text()


def test_two_tasks_in_two_worktrees_both_save_their_settings(outgate):
    other = outgate.mkdir("other")
    host(outgate, f"{NEW}; git worktree add -q {other}")
    task = paused(outgate, "git remote add a ok.test:a", "git remote add c ok.test:c")
    inside(outgate, f"git remote add b ok.test:b; {COMMIT}; git gc -q", cwd=other)
    task.wait().ok()
    assert host(outgate, "git remote").split() == ["a", "b", "c"]


def test_a_store_of_credentials_shows_only_if_it_is_shared_by_name(outgate):
    host(outgate, "echo https://x:sesame@ok.test >~/.git-credentials")
    store = outgate.home / ".git-credentials"
    assert inside(outgate, f"cat {store}", "--ro", outgate.home) == ""
    assert "sesame" in inside(outgate, f"cat {store}", "--ro", store)


def test_too_many_worktrees_are_refused_at_the_start(outgate):
    host(outgate, f"{NEW}; mkdir .git/worktrees; cd .git/worktrees; seq 2048 | xargs mkdir")
    task = outgate.run("--", "true")
    assert task.returncode == 125 and "more than 2048 repositories" in task.stderr


def test_a_configuration_past_the_limit_stays_held(outgate):
    host(outgate, NEW)
    task = outgate.sh("(echo [user]; yes name=a | head -65536) >>.git/config")
    assert "held .git/config" in task.stderr
    assert "name" not in (outgate.work / ".git/config").read_text()
