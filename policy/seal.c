/* What can only be checked once every statement is in. */
#include <sys/param.h>

#include "policy/expiry.h"
#include "policy/ruling.h"

static int note_secret(struct policy *policy, const struct statement *secret, struct error *err)
{
	struct strings *names = &policy->secret_names;

	if (strings_have(names, secret->secret))
		return 0;
	if (names->count == POLICY_SECRETS_MAX)
		return error_set(err, "%s: a policy may name at most %d secrets", secret->origin,
				 POLICY_SECRETS_MAX);
	strings_add(names, secret->secret);
	return 0;
}

static int gather_limits_and_secrets(struct policy *policy, struct error *err)
{
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		policy->limits[limit] = JUDGE_NO_LIMIT;
	for (size_t i = 0; i < policy->count; i++) {
		const struct statement *each = policy->statements[i];

		if (each->kind == STATEMENT_LIMIT)
			policy->limits[each->limit] =
				MIN(policy->limits[each->limit], each->amount);
		if (each->kind == STATEMENT_SECRET && note_secret(policy, each, err) < 0)
			return -1;
	}
	return 0;
}

/* The rule that cannot stand beside ruling->allow, with the matter in *over; or NULL. */
static const struct statement *find_conflict(const struct ruling *ruling, const char **over)
{
	const struct statement *first = ruling->allow;

	for (const struct statement *tie = NULL; (tie = ruling_next_peer(ruling, tie));) {
		/* A `:*` that names methods or paths takes over from named ports, options and all.
		 */
		if ((tie->ports_form == PORTS_EVERY) != (first->ports_form == PORTS_EVERY))
			continue;
		*over = "as=";
		if (ruling_check(tie, ruling->port) != ruling_check(first, ruling->port))
			return tie;
		*over = "private";
		if (tie->private != first->private)
			return tie;
	}
	*over = "inspection, which a secret needs and as=tcp rules out";
	return first && first->as == CHECK_NONE ? ruling->secret : NULL;
}

static int check_place(struct policy *policy, const struct place *place, struct error *err)
{
	struct ruling ruling;

	for (unsigned int port = 1; port < PORT_END; port = ruling.end) {
		const struct statement *other;
		const char *over;

		ruling = ruling_find(policy, place, port);
		other = find_conflict(&ruling, &over);
		if (!other)
			continue;
		error_format(
			err,
			"this line and %s both apply to %s:%u, but disagree over %s; make them "
			"agree, or give them different ports",
			ruling.allow->origin, place_format(place).text, port, over);
		return policy_fault(policy, POLICY_FAULT_CONFLICT, other->origin, err);
	}
	return 0;
}

/* Checks the rules that share one name or range. Most have nothing to disagree over. */
static int check_key(struct policy *policy, const struct statement *first, struct error *err)
{
	struct place place = { first->shape, statement_name(first), first->range };
	size_t count = 0, faults = policy->fault_count;
	bool may_conflict = false;

	for (const struct statement *rule = first; rule; rule = rule->next) {
		may_conflict |= rule->as != first->as || rule->private != first->private ||
				rule->as == CHECK_NONE || rule->kind == STATEMENT_SECRET;
		if (++count > POLICY_SAME_HOST_MAX)
			return error_set(err, "%s: at most %d statements may name the same host",
					 rule->origin, POLICY_SAME_HOST_MAX);
	}
	if (!may_conflict)
		return 0;
	if (!place.name.size)
		return check_place(policy, &place, err);
	place.shape = PATTERN_EXACT;
	if (check_place(policy, &place, err) < 0)
		return -1;
	place.shape = PATTERN_BELOW;
	return policy->fault_count > faults ? 0 : check_place(policy, &place, err);
}

/*
 * The end of an exception is for `policy check` to report. A task starts all the same, since the
 * policy has only become narrower.
 */
static bool has_lapsed(struct policy *policy, const struct statement *expect, enum reason reason)
{
	struct judge judge = { .policy = policy };
	int64_t now = policy->time;

	if (!expect->expects_allow || policy->report)
		return false;
	if (reason == REASON_EXPIRED)
		return true;
	expiry_set_time(policy, 0);
	reason = target_decide(&judge, expect->target, NULL).verdict.reason;
	expiry_set_time(policy, now);
	return !reason;
}

static int check_expect(struct policy *policy, const struct statement *expect, struct error *err)
{
	const struct target *target = expect->target;
	struct judge judge = { .policy = policy };
	struct verdict verdict = target_decide(&judge, target, NULL).verdict;
	auto_free char *what = NULL;

	if (expect->expects_allow == !verdict.reason || statement_end(expect) <= policy->time ||
	    has_lapsed(policy, expect, verdict.reason))
		return 0;
	what = target_format(target);
	if (!verdict.reason)
		error_format(err, "expected %s to be denied, but %s allows it", what, verdict.rule);
	else
		error_format(err, "expected %s to be allowed, but it is denied as %s%s%s", what,
			     reason_name(verdict.reason), verdict.rule ? " by " : "",
			     verdict.rule ? verdict.rule : "");
	return policy_fault(policy, POLICY_FAULT_EXPECT, expect->origin, err);
}

int policy_seal(struct policy *policy, struct error *err)
{
	const struct index *index = &policy->index;

	index_build(&policy->index, policy->statements, policy->count);
	if (gather_limits_and_secrets(policy, err) < 0)
		return -1;
	for (size_t i = 0; i <= index->mask; i++)
		if (index->slots[i].first && check_key(policy, index->slots[i].first, err) < 0)
			return -1;
	/* Only now, so that no conflict depends on the day. */
	expiry_set_time(policy, timestamp_now());
	for (size_t i = 0; i < policy->expect_count; i++)
		if (check_expect(policy, policy->expects[i], err) < 0)
			return -1;
	return 0;
}
