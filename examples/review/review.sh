#!/bin/sh
# Reviews a change to the policies in this folder: review.sh BASE, where BASE holds them as they were.
# A change that only closes passes. One that opens needs APPROVED=true, and no warning left unwaived.
set -eu

base=$1
status=0

check() {
	outgate policy check --format github --ceiling ceiling.policy "$@" || status=1
}

# A name is printed below, where it must not become a workflow command.
if [ -n "$(LC_ALL=C find teams -mindepth 1 \( ! -type f -o ! -name '*.policy' -o -name '.*' -o -name '*[!A-Za-z0-9._-]*' \))" ]; then
	echo "::error::teams/ takes only files with plain names, like web.policy"
	exit 1
fi
check teams

# Every policy is compared, since a change to an included file shows in none of their lines.
for policy in ceiling.policy teams/*.policy; do
	old=$base/$policy
	[ -e "$old" ] || old=/dev/null
	echo "== $policy"
	if outgate policy diff --fail-on opens "$old" "$policy"; then
		continue
	elif [ "${APPROVED-}" != true ]; then
		echo "::error file=$policy::This opens something, so it needs the label egress-approved"
		status=1
		[ "$policy" = ceiling.policy ] || check --no-waivers "$policy"
	elif [ "$policy" != ceiling.policy ]; then
		check --strict "$policy"
	fi
done
exit $status
