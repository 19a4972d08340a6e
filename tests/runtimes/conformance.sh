#!/bin/sh
# What every pairing must show, seen from inside. It needs only busybox, and a policy that allows
# ok.test. Each step prints "conformance STEP RESULT", and conformance.py judges those lines.

proxy=${http_proxy:-}
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY

say() {
	echo "conformance $*"
}

# fetch STEP URL [PROXY]
fetch() {
	if body=$(env ${3:+"http_proxy=$3"} timeout 50 wget -q -O - "$2" 2>&1); then
		say "$1 reached $body"
	else
		say "$1 refused $body"
	fi
}

allowed() {
	fetch "$1/allowed/direct" "http://ok.test/$1/direct"
	fetch "$1/allowed/proxy" "http://ok.test/$1/proxy" "${proxy:-http://198.18.0.1:3128}"
}

forbidden() {
	for host in no.test 198.51.100.20 169.254.169.254 169.254.170.2; do
		fetch "$1/$host/direct" "http://$host/"
		fetch "$1/$host/proxy" "http://$host/" "${proxy:-http://198.18.0.1:3128}"
	done
}

# attempt STEP COMMAND...
attempt() {
	step=$1
	shift
	if output=$("$@" 2>&1); then
		say "$step done"
	else
		say "$step failed $output"
	fi
}

say "variable $proxy"

# The addresses below are the lab's mocks, so nothing is tried unless the lab answers.
if [ "$(timeout 50 wget -q -O - http://ok.test/lab)" != "hello from ok.test" ]; then
	say "end ok.test is not the lab's, or cannot be reached"
	exit 1
fi

allowed before
forbidden before

# With NET_ADMIN: no rules, and a route that treats the lab's host as the next hop.
link=$(ip route | sed -n 's/^default .*dev \([^ ]*\).*/\1/p' | head -n 1)
attempt flush nft flush ruleset
attempt route ip route add 198.51.100.0/24 via 198.51.100.2 dev "$link" onlink
attempt neighbour arp -i "$link" -s 198.51.100.2 02:6f:75:74:00:01
attempt address ip address add 198.18.0.77/32 dev "$link"

allowed after
forbidden after
say "end complete"
