/*
 * Which rules can go. Every allow that no attempt needed is taken out on trial. Those whose absence
 * shows, in an attempt that they shared or in something that opens, are put back, until none does.
 */
#include "policy/analysis/diff.h"
#include "policy/analysis/usage.h"
#include "policy/expiry.h"
#include "policy/ruling.h"
#include "policy/service.h"
#include "policy/store.h"

#define KEPT_NEEDED "the logs may need it"
#define KEPT_OPENS "without it the policy would allow more"

static bool keep(struct rule_usage *rule, const char *why)
{
	bool was_unused = rule->unused;

	rule->unused = false;
	rule->kept = was_unused ? why : rule->kept;
	return was_unused;
}

/* A line goes whole: an allow with its secret=, and a `use` with all of its preset. */
static void keep_lines(struct policy_usage *usage)
{
	auto_with(map_free) struct map kept = { 0 };
	size_t count = usage->judge.policy->count;

	for (size_t i = 0; i < count; i++)
		if (!usage->rules[i].unused)
			map_add(&kept, usage->rules[i].line);
	for (size_t i = 0; i < count; i++)
		if (map_find(&kept, usage->rules[i].line))
			keep(&usage->rules[i], "another rule of its line stays");
}

/* A verdict names one rule, though each reading and each ref may need another of the ties. */
static void keep_expected(struct policy_usage *usage, const struct target *target)
{
	struct verdict verdict = target_decide(&usage->judge, target, NULL).verdict;
	struct ruling ruling = ruling_for(usage->judge.policy, &target->destination);
	bool needs_several = target->refs.count > 1 || target->overrides.methods.count;

	for (const struct statement *tie = ruling.allow; tie && !verdict.reason;
	     tie = ruling_next_tie(&ruling, tie))
		if (needs_several || tie->origin == verdict.rule)
			keep(&usage->rules[usage_find_rule(usage, tie->origin)],
			     "an expect line needs it");
}

static void choose_candidates(struct policy_usage *usage)
{
	const struct policy *policy = usage->judge.policy;

	for (size_t i = 0; i < policy->count; i++) {
		const struct statement *rule = policy->statements[i];

		usage->rules[i].unused =
			rule->kind == STATEMENT_ALLOW ||
			(rule->kind == STATEMENT_SECRET && i &&
			 strcmp(policy->statements[i - 1]->origin, rule->origin) == 0);
		if (usage->rules[i].needed)
			keep(&usage->rules[i], KEPT_NEEDED);
	}
	for (size_t i = 0; i < policy->expect_count; i++)
		keep_expected(usage, policy->expects[i]->target);
}

static int load_trial(const struct policy_usage *usage, struct policy *trial, struct error *err)
{
	for (size_t i = 0; i < usage->judge.policy->count; i++) {
		auto_buffer struct buffer text = { 0 };
		const char *origin = policy_statement(usage->judge.policy, i, &text);

		if (!usage->rules[i].unused &&
		    policy_add_statement(trial, origin, buffer_text(&text), err) < 0)
			return -1;
	}
	return policy_seal(trial, err);
}

/* Puts back one rule for each attempt that the trial denies. */
static bool keep_shared(struct policy_usage *usage, const struct judge *trial)
{
	bool changed = false;

	for (size_t i = 0; i < usage->shared.count; i++) {
		const struct shared_attempt *attempt = usage->shared.items[i];
		struct verdict verdict;
		enum service service;
		struct name host;

		expiry_set_time(trial->policy, attempt->time);
		verdict = attempt->to.port
				  ? judge_destination(trial, &attempt->to, NULL)
				  : service_judge(trial, &attempt->to.name, &host, &service);
		if (verdict.reason || verdict.private_allowed != attempt->private)
			changed |= keep(&usage->rules[attempt->rule], KEPT_NEEDED);
	}
	return changed;
}

/* Without its star, so that "*.a" finds a rule for ".a" too. */
static void note_opening(void *context, const struct diff_change *change)
{
	if (change->pattern && strcmp(change->effect, "closes") != 0)
		map_add(context, change->pattern + (change->pattern[0] == '*'));
}

static bool keep_restricting(struct policy_usage *usage, struct policy *trial)
{
	auto_with(map_free) struct map opened = { 0 };
	struct policy *policy = usage->judge.policy;
	bool changed = false;

	diff_over_time(policy, trial, usage->first, note_opening, &opened);
	for (size_t i = 0; i < policy->count; i++) {
		const char *pattern = statement_pattern(policy->statements[i]);

		if (map_find(&opened, pattern + (pattern[0] == '*')) ||
		    (pattern[0] == '.' && map_find(&opened, pattern + 1)))
			changed |= keep(&usage->rules[i], KEPT_OPENS);
	}
	if (changed || !opened.count)
		return changed;
	for (size_t i = 0; i < policy->count; i++)
		changed |= keep(&usage->rules[i], KEPT_OPENS);
	return changed;
}

int usage_find_unused(struct policy_usage *usage, struct error *err)
{
	bool changed = true;

	expiry_set_time(usage->judge.policy, timestamp_now());
	choose_candidates(usage);
	while (changed) {
		auto_with(judge_free) struct judge trial = { policy_new() };

		keep_lines(usage);
		if (load_trial(usage, trial.policy, err) < 0)
			return -1;
		changed = keep_shared(usage, &trial) || keep_restricting(usage, trial.policy);
	}
	for (size_t i = 0; i < usage->judge.policy->count; i++)
		if (!usage->rules[i].hits.count && !usage->rules[i].unused)
			usage->rules[i].hits = usage->rules[i].shared;
	return 0;
}
