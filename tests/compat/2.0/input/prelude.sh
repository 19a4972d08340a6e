# shellcheck shell=bash
# For commands.txt. $CONTAINER is the PID of one idle network namespace, and $POD the path of another.

export AWS_ACCESS_KEY_ID=MADEUPKEYID7Q2M4X9ZB AWS_SECRET_ACCESS_KEY=made-up-and-not-a-secret

# filtered COMMAND...: with every filter, of which the log has a match.
filtered() {
	"$@" --task 'a*' --label job --host example.com --destination api.example.com \
		--address 0.0.0.0/0 --address ::/0 --indicators indicators.txt --process curl \
		--event http --verdict deny --reason request_not_listed --since 2000-01-01 \
		--until 2100-01-01 log.jsonl
}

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

# pool NAME OPTION...: leaves an idle task of `run`, and prints it once it stands.
pool() {
	mkfifo "$1.ready"
	outgate run --task "$1" --quiet --ready-fd 3 "${@:2}" -- sleep infinity 3>"$1.ready" >&2 &
	grep . "$1.ready"
}

# question TASK: leaves a request waiting, and prints its question. A busy machine may not name the
# program in time, and then another port is tried.
question() {
	for host in pastebin.com:{8001..8020}; do
		outgate exec "$1" -- sh -c "curl -s 'http://$host/a?b' >/dev/null 2>&1 &" </dev/null || return
		until outgate pending --json "$1" | grep -F "\"$host\"" >waiting; do sleep 0.02; done
		grep '"process"' waiting && return
	done
}

# troubled TASK: its status, once a server has refused it, a name has failed and so has a secret.
troubled() {
	outgate exec "$1" -- sh -c 'curl -s http://example.com/status/404; getent hosts gone.test' </dev/null
	until outgate status --json "$1" | jq -ce '{responses, unresolved, secret_faults} |
		select(all(length > 0))'; do sleep 0.05; done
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
