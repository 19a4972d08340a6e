#!/bin/sh
# Stages an incident in the lab: 51 signed builds, of which build-37 is compromised.
#
#     tests/lab/enter examples/incident.sh FOLDER
#
# Leaves FOLDER/logs, FOLDER/public.pem and FOLDER/report.html, and prints the summary.
set -eu

folder=${1:?usage: tests/lab/enter examples/incident.sh FOLDER}
examples=$(cd "$(dirname "$0")" && pwd)

# One build probes a metadata address, which must be the lab's mock.
if ! PYTHONPATH=$examples/../tests /usr/bin/python3 -Bc \
	'from lab.client import check_seal; check_seal()' 2>/dev/null; then
	echo "incident.sh runs only in the sealed lab: tests/lab/enter $0 $folder" >&2
	exit 2
fi

if [ -e "$folder/logs" ]; then
	echo "$folder has logs already; remove it, or name another folder" >&2
	exit 2
fi
mkdir -p "$folder/logs"
cd "$folder"
folder=$PWD
keys=$(mktemp -d)
work=$(mktemp -d)
trap 'rm -rf "$keys" "$work"' EXIT
openssl genpkey -algorithm ed25519 -out "$keys/key.pem"
openssl pkey -in "$keys/key.pem" -pubout -out public.pem
cp "$examples"/incident/* "$work"

# Every third build, from number $1, is of the repository $2.
builds() {
	cd "$work"
	for number in $(seq "$1" 3 51); do
		script="sh build.sh $number"
		[ "$number" != 37 ] || script="$script && sh compromised.sh"
		outgate run --quiet --task "build-$number" --label "repo=$2" --policy build.policy \
			--log "$folder/logs" --sign-key "$keys/key.pem" \
			--env CURL_CA_BUNDLE=/etc/lab/ca.pem -- sh -c "$script"
	done
}

builds 1 api &
api=$!
builds 2 billing &
billing=$!
(builds 3 web)
wait "$api"
wait "$billing"

outgate log summary logs
outgate log verify --key public.pem logs
outgate log report --key public.pem logs >report.html
