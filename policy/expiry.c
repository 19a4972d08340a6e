#include "policy/expiry.h"

#include <sys/param.h>

#include "policy/store.h"

bool expiry_set_time(struct policy *policy, int64_t time)
{
	policy->time = time;
	if (time >= policy->last_end && time < policy->next_end)
		return false;
	policy->last_end = INT64_MIN;
	policy->next_end = UNTIL_NEVER;
	for (size_t i = 0; i < policy->count; i++) {
		struct statement *rule = policy->statements[i];

		rule->expired = statement_end(rule) <= time;
		if (rule->expired)
			policy->last_end = MAX(policy->last_end, rule->until);
		else
			policy->next_end = MIN(policy->next_end, statement_end(rule));
	}
	return true;
}

int64_t expiry_next(const struct policy *policy)
{
	return policy->next_end;
}

bool expiry_set_judge(const struct judge *judge, int64_t time)
{
	bool changed = false;

	for (size_t layer = !judge->policy; layer <= judge->ceiling_count; layer++)
		changed |= expiry_set_time(judge_policy_of(judge, layer), time);
	return changed;
}

int64_t expiry_next_of_judge(const struct judge *judge)
{
	int64_t next = UNTIL_NEVER;

	for (size_t layer = !judge->policy; layer <= judge->ceiling_count; layer++)
		next = MIN(next, judge_policy_of(judge, layer)->next_end);
	return next;
}

bool expiry_catch_up(const struct judge *judge)
{
	static int64_t latest;
	int64_t now = timestamp_now();

	latest = MAX(latest, now);
	return expiry_set_judge(judge, latest);
}
