#!/bin/sh
# A developer's day, in an empty folder. test_day.py compares what it prints and leaves in a sandbox
# with the same outside. Usage: day.sh STEP...
set -eu
export GIT_AUTHOR_DATE='2024-01-01T00:00:00Z' GIT_COMMITTER_DATE='2024-01-01T00:00:00Z'

save() {
    echo "$2" >>"$1"
    git add "$1"
    git commit -qm "$2"
}

clone() {
    git clone -q https://ok.test/git/app.git
    git clone -q "$APP_BY_SSH" colleague
    cat app/README colleague/README
}

branch() {
    cd app
    git switch -qc draft
    save feature "Add a feature"
    touch feature.swp
    git st
    git branch -m feature
    git remote add fork "$APP_BY_SSH"
    git push -qu fork feature
    git log -1 --format='%an <%ae>'
}

rebase() {
    cd colleague
    save README "Say more"
    git push -q
    cd ../app
    save README "Say less"
    git commit -q --allow-empty --fixup HEAD
    git fetch -q origin
    GIT_SEQUENCE_EDITOR=: git rebase -qi --autosquash origin/main >/dev/null || git st
    echo "Say enough" >README
    git add README
    GIT_EDITOR=: git rebase --continue >/dev/null
    git rebase -q --exec 'test -f README' origin/main
    git push -q --force-with-lease
    git tag -am "The first" v1
    git push -q origin v1 HEAD:main
    git log --format='%H %s'
}

stash() {
    cd app
    mkdir .vscode
    echo '{}' | tee .vscode/settings.json >>README
    git stash -qu
    git st
    git stash pop -q
    git st
    git add .
    git commit -qm "Add the editor's settings"
    git switch -q main
    ls -A
    git switch -q feature
}

# A slow push prints a meter in spite of -q.
lfs() {
    cd app
    git lfs install --local
    git config -f .lfsconfig lfs.url https://packages.test/lfs
    git lfs track '*.bin'
    seq 50000 >data.bin
    git add .
    git commit -qm "Add data"
    git push -q origin HEAD:main >&2
    cd ../colleague
    git pull -q
    git lfs ls-files
    cksum data.bin
}

submodules() {
    cd app
    git submodule -q add https://ok.test/git/library.git vendor/library
    git commit -qm "Add a library"
    git mv vendor/library library
    git commit -qm "Move the library"
    git submodule -q deinit library
    git submodule -q update --init
    git submodule status
    git push -q origin HEAD:main >&2
    git clone -q --recurse-submodules https://ok.test/git/app.git ../whole
    cat ../whole/library/README
}

worktrees() {
    cd app
    git worktree add -q ../hotfix
    git worktree add -q ../spare
    (cd ../hotfix && save fix "Mend it")
    git worktree move ../spare ../moved
    git worktree remove ../moved
    git worktree prune
    git merge -q hotfix
    git gc -q
    git worktree list --porcelain
}

sparse() {
    git clone -q --sparse --depth 1 https://ok.test/git/app.git narrow
    cd narrow
    ls -A
    git sparse-checkout set .vscode
    ls -A
    git fetch -q --unshallow
}

# As pre-commit and lefthook install theirs, and then as husky does.
hooks() {
    git clone -q https://ok.test/git/library.git
    cd library
    printf '#!/bin/sh\necho "hook in %s"\n' .git >hook
    install hook .git/hooks/pre-commit
    save notes "Try a hook" 2>&1
    mkdir -p .husky/_
    echo '*' >.husky/_/.gitignore
    printf '#!/bin/sh\necho "hook in %s"\n' .husky >hook
    install hook .husky/_/pre-commit
    git config core.hooksPath .husky/_
    save notes "Try another" 2>&1
    rm hook
}

pip() {
    python3 -m venv .venv
    .venv/bin/pip install -q greet
    .venv/bin/greet
}

npm() {
    mkdir web
    cd web
    echo '{}' >package.json
    printf 'registry=https://packages.test/npm/\nfetch-retries=0\n' >.npmrc
    command npm install --silent greet
    command npm ci --silent
    npx greet
    find node_modules/greet -type f | sort
}

# An emulated machine takes minutes for what Chromium expects in seconds.
browser() {
    mkdir site
    echo '<body><script>document.body.append(6 * 7)</script>' >site/index.html
    python3 -m http.server -d site 8000 >/dev/null &
    trap 'kill $!' EXIT
    curl -fs --retry 120 --retry-delay 1 --retry-connrefused http://0.0.0.0:8000/
    for name in localhost app.localhost; do
        chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
            --ipc-connection-timeout=900 --disable-gpu-watchdog --disable-hang-monitor \
            --dump-dom "http://$name:8000/" | grep -o '42'
    done
}

for step; do
    echo "== $step"
    ("$step")
done
