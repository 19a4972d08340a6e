#!/bin/sh
# A coding agent in a repository. It can fetch and push over ssh, but never sees the key.
#
#     examples/coding-agent.sh KEY GIT_HOST MODEL_HOST COMMAND...
#
# Run it in the repository, as an ordinary user: an ssh-agent serves only its own user, which a
# workload under root is not. The workload can do all that KEY can, so use a deploy key for this
# one repository. GIT_HOST must be in your known hosts. MODEL_API_KEY, if it is set, reaches the
# workload as a placeholder that works only at MODEL_HOST.
set -eu

key=$1 git_host=$2 model_host=$3
shift 3
folder=$(mktemp -d)
trap '[ -z "${SSH_AGENT_PID:-}" ] || kill "$SSH_AGENT_PID"; rm -rf "$folder"' EXIT
trap 'exit 1' HUP INT TERM

# An agent of its own, which holds this one key and signs only for this one host.
unset SSH_AGENT_PID
eval "$(ssh-agent -s -a "$folder/agent")" >/dev/null
for file in "$HOME/.ssh/known_hosts" /etc/ssh/ssh_known_hosts; do
	[ ! -f "$file" ] || ssh-keygen -F "$git_host" -f "$file" || true
done >"$folder/known_hosts"
ssh-add -q -H "$folder/known_hosts" -h "$git_host" "$key"

set -- -- "$@"
if [ -n "${MODEL_API_KEY:-}" ]; then
	echo "secret MODEL_API_KEY $model_host" >"$folder/secret.policy"
	set -- --secret MODEL_API_KEY --policy "$folder/secret.policy" "$@"
fi

outgate run --allow "$git_host:22" --allow-host "$model_host" --label "repository=$PWD" \
	--ro "$SSH_AUTH_SOCK" --ro "$folder/known_hosts" --env SSH_AUTH_SOCK \
	--env "GIT_SSH_COMMAND=ssh -o UserKnownHostsFile='$folder/known_hosts'" "$@"
