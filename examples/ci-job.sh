#!/bin/sh
# One step of a CI job, which fails if the build tries anything that the policy does not allow.
#
#     examples/ci-job.sh POLICY ARTIFACTS COMMAND...
#
# Run it in the checkout. Take POLICY from the protected branch, not from the change under test,
# and keep the folder ARTIFACTS, which gets the log and a report, outside the checkout.
set -eu

policy=$1 artifacts=$2
shift 2
mkdir -p "$artifacts"
log=$artifacts/egress.jsonl

outgate policy check "$policy"

status=0
outgate run --policy "$policy" --log "$log" --label "job=${CI_JOB_ID:-local}" \
	--timeout 30m --env CI=true --fail-on-deny -- "$@" || status=$?

outgate log verify "$log"
outgate log report "$log" >"$artifacts/egress.html"
if [ "$status" -eq 123 ]; then
	echo "The build passed, but tried to reach what $policy does not allow:" >&2
	outgate log show --verdict deny "$log" >&2
fi
exit "$status"
