#!/bin/sh
# The job of docs/allowlists.md, for the lab: it fetches code and a package, and looks up a name.
set -eu

curl -fsS https://git.example.com/acme/app/refs >/dev/null
curl -fsS --data want https://git.example.com/acme/app/pack >/dev/null
curl -fsS https://registry.example.com/library >/dev/null
getent hosts stats.example.com >/dev/null || true
