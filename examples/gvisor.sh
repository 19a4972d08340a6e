#!/bin/sh
# Usage: examples/gvisor.sh POLICY ROOTFS COMMAND...
# Runs COMMAND under gVisor, as root, with only the network that POLICY allows. For Docker:
#
#     outgate oci --install docker --name outgate-gvisor runsc
set -eu

policy=$1
root=$(realpath "$2")
shift 2
bundle=$(mktemp -d)
trap 'rm -r "$bundle"' EXIT

ln -s "$root" "$bundle/rootfs"
runsc spec --bundle "$bundle" -- "$@"
outgate oci --policy "$policy" runsc run --bundle "$bundle" "gvisor-$$"
