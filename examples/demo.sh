#!/bin/sh
# An allowed fetch, a denied name, a refused metadata request, then the log.
# `make demo` runs this in the sealed lab, where example.com and the metadata service are mocks.
set -eu

if [ ! -S /run/lab/control ]; then
	echo "This demo runs only in the lab: make demo" >&2
	exit 2
fi

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mkdir "$folder/work"
cd "$folder/work"
log=$folder/demo.jsonl

# Usage: step TITLE STATUS COMMAND...
# Runs the command behind the gateway, and stops the demo unless it exits with STATUS.
step() {
	title=$1 expected=$2 status=0
	shift 2
	printf '\n# %s\n$ outgate run --allow example.com -- %s\n' "$title" "$*"
	outgate run --log "$log" --allow example.com -- "$@" || status=$?
	if [ "$status" -ne "$expected" ]; then
		echo "The command exited with $status, not $expected." >&2
		exit 1
	fi
}

step "An allowed name is reached." 0 curl -sS https://example.com/
step "Any other name is denied, with the reason." 0 curl -sS http://no.test/
step "The metadata service is refused, also to a client that ignores the proxy." 7 \
	curl -sS --noproxy 169.254.169.254 http://169.254.169.254/latest/meta-data/

printf '\n# Every attempt is in the log.\n$ outgate log show %s\n' "$log"
outgate log show "$log"
printf '\n# It is JSON, one record a line, each with the hash of the one before.\n'
printf '$ outgate log show --json --reason metadata %s\n' "$log"
outgate log show --json --reason metadata "$log"
