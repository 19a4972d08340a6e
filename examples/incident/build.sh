#!/bin/sh
# A harmless build, number $1: it clones, installs and perhaps saves a cache or tries telemetry.
set -eu

set -- "$1" "https://git.example.com/bytes/$((200000 + $1 * 9000))"
for package in $(seq "$(($1 * 7 % 5 + 1))"); do
	set -- "$@" "https://registry.example.com/bytes/$((package * 150000))"
done
number=$1
shift
curl -fsS -H 'Connection: close' "$@" >/dev/null

case $((number % 7)) in
0) head -c 300000 /dev/zero | curl -fsS --data-binary @- https://cache.example.com/upload >/dev/null ;;
3) curl -fs https://telemetry.example.com/ || true ;;
esac
