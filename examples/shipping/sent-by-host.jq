# Bytes that got out, by destination, the most first:
#     outgate log show --json --event close | jq -nc -f sent-by-host.jq
reduce (inputs | select(.event == "close")) as $flow ({}; .[$flow.host // $flow.address] += $flow.sent)
| to_entries | sort_by(-.value)[] | {destination: .key, sent: .value}
