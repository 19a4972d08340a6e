#!/bin/sh
# Usage: examples/podman.sh POLICY IMAGE [COMMAND...]
# Runs a container whose only network is what POLICY allows, as root or as an ordinary user. Set up
# once, as that user:
#
#     outgate oci --install podman runc
set -eu

policy=$(realpath "$1")
shift
exec podman run --rm --runtime outgate --network none \
	--mount "type=bind,source=$policy,target=/run/outgate/policy,readonly" \
	--read-only --cap-drop ALL --security-opt no-new-privileges "$@"
