# Denied attempts, by task and reason. A folded record stands for `count` of them.
#     outgate log show --json --verdict deny | jq -n -f denials-by-task.jq
reduce (inputs | select(.verdict == "deny")) as $denial ({};
       .[$denial.task][$denial.reason] += ($denial.count // 1))
