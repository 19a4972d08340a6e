#!/bin/sh
# Usage: examples/docker.sh POLICY IMAGE [COMMAND...]
# Runs a hardened container whose only network is what POLICY allows. Set up once, as root:
#
#     outgate oci --install docker runc && systemctl reload docker
set -eu

policy=$(realpath "$1")
shift
exec docker run --rm --runtime outgate --network none \
	--mount "type=bind,source=$policy,target=/run/outgate/policy,readonly" \
	--read-only --tmpfs /tmp --cap-drop ALL --security-opt no-new-privileges \
	--user 65534:65534 --pids-limit 128 --memory 512m "$@"
