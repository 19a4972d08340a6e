# Save as .github/workflows/fenced.yml. See docs/ci.md.
name: Fenced tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          path: job
          persist-credentials: false

      # From the default branch, so that a change cannot allow itself a host.
      - uses: actions/checkout@v4
        with:
          path: trusted
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false

      - name: Install bubblewrap
        run: sudo apt-get update && sudo apt-get install -y bubblewrap

      - name: Install outgate
        env:
          URL: ${{ vars.OUTGATE_URL }} # where you keep the tarball of `make dist`
          SHA256: ${{ vars.OUTGATE_SHA256 }}
        run: |
          cd "$RUNNER_TEMP"
          curl -fsSL -o outgate.tar.gz "$URL"
          echo "$SHA256  outgate.tar.gz" | sha256sum --check
          mkdir outgate log
          tar -xf outgate.tar.gz -C outgate --strip-components=1
          echo "$PWD/outgate/bin" >>"$GITHUB_PATH"

      # As root, outgate needs no AppArmor profile. The tests still run as an ordinary user.
      - name: Test
        working-directory: job
        run: |
          # The runner obeys lines that begin with "::", unless it is told not to.
          pause=$(cat /proc/sys/kernel/random/uuid)
          echo "::stop-commands::$pause"
          trap 'printf "\n::%s::\n" "$pause"' EXIT
          sudo env "PATH=$PATH" outgate run --policy ../trusted/egress.policy --fail-on-deny \
            --log "$RUNNER_TEMP/log/egress.jsonl" --timeout 30m --env CI=true \
            --label "repository=$GITHUB_REPOSITORY" --label "job=$GITHUB_RUN_ID" \
            -- make test 2>&1

      - name: Report
        if: always()
        run: |
          cd "$RUNNER_TEMP"
          sudo chown -R "$(id -u)" log
          outgate log report log/egress.jsonl >log/egress.html
          outgate log verify log/egress.jsonl

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: egress
          path: ${{ runner.temp }}/log/egress.*
