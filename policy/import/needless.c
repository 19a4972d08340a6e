/* Drops the rules that add nothing, so that `policy check` has nothing to say of the result's form.
 */
#include "policy/import/needless.h"

#include "policy/analysis/lint_rules.h"
#include "policy/analysis/outranked.h"
#include "policy/store.h"

#define ROUNDS_MAX 32

static void drop_repeats(struct import *import)
{
	auto_with(map_free) struct map seen = { 0 };

	for (size_t i = 0; i < import->rule_count; i++)
		if (import->rules[i].statement && !map_add(&seen, import->rules[i].statement))
			free(take_pointer(&import->rules[i].statement));
}

/*
 * Returns whether it dropped any. Rules for one host can each be needless beside the others, so
 * only one of them goes in a round. A narrow rule stays beside a plain one: its end would open the
 * host.
 */
static bool drop_shadowed(struct import *import, const struct policy *policy)
{
	auto_with(map_free) struct map hosts = { 0 };

	for (size_t i = 0; i < policy->count; i++) {
		const struct statement *parsed = policy->statements[i];
		struct import_rule *rule = &import->rules[strtoul(parsed->origin, NULL, 10)];
		auto_buffer struct buffer ignored = { 0 };

		if (!outranked_by(policy, parsed, &ignored) && lint_find_shadow(policy, parsed) &&
		    map_add(&hosts, parsed->name_size ? rule->pattern.name.text
						      : statement_pattern(parsed)))
			free(take_pointer(&rule->statement));
	}
	return hosts.count;
}

static int add_rules(const struct import *import, struct policy *policy, struct error *err)
{
	for (size_t i = 0; i < import->rule_count; i++) {
		auto_free char *origin = mem_printf("%zu", i);

		if (import->rules[i].statement &&
		    policy_add_statement(policy, origin, import->rules[i].statement, err) < 0)
			return -1;
	}
	return policy_seal(policy, err);
}

int needless_drop(struct import *import, struct error *err)
{
	drop_repeats(import);
	for (size_t i = 0; i < ROUNDS_MAX; i++) {
		auto_with(judge_free) struct judge judge = { policy_new() };

		if (add_rules(import, judge.policy, err) < 0)
			return error_prefix(err,
					    "the rules do not make one policy; import each file "
					    "on its own");
		if (!drop_shadowed(import, judge.policy))
			break;
	}
	return 0;
}
