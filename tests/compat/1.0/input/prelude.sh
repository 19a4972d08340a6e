# shellcheck shell=bash
# For commands.txt. $CONTAINER is the PID of one idle network namespace, and $POD the path of another.

# inside FILE COMMAND...: in the task that the file describes
inside() {
	nsenter --preserve-credentials --user="$(jq -r .userns "$1")" --net="$(jq -r .netns "$1")" \
		"${@:2}"
}

# busy NAME FILE: the task's status, with a flow closed, one denied and one open. Then stops it.
busy() {
	inside "$2" bash -c 'curl -so /dev/null http://ok.test/; curl -s http://no.test/
		exec 3<>/dev/tcp/ok.test/7; echo open >&3; cat <&3; true' |
		{ read -r _ && outgate status --json "$1" && outgate stop "$1" >&2; }
}

# The task may end before `wait` has reached it, and then a longer one is tried.
wait_for_one() {
	for lifetime in 200ms 2s 20s; do
		echo "limit lifetime $lifetime" >short.policy
		outgate create --task "$lifetime" --policy short.policy >&2 &&
			outgate wait --json "$lifetime" && return
	done
}

# cni OPERATION [MEMBERS]
cni() {
	printf '{"cniVersion": "%s", "name": "pods", "type": "outgate", "logFolder": "%s"%s}' \
		"${CNI_VERSION:-1.1.0}" "$LOGS" "${2:+, $2}" |
		CNI_COMMAND=$1 CNI_CONTAINERID=pod CNI_IFNAME=eth0 CNI_NETNS=$POD outgate
}

import() {
	outgate policy import --json --from "$1" -
}
