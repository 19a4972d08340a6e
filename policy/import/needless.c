/* Drops the rules that add nothing, so that `policy check` has nothing to say of the result's form.
 */
#include "policy/import/needless.h"

#include "base/json.h"
#include "policy/analysis/lint.h"

#define ROUNDS_MAX 32

struct round {
	struct import *import;
	json_t *hosts; /* for which a rule has been dropped */
};

static void drop_repeats(struct import *import)
{
	auto_json json_t *seen = json_object();

	for (size_t i = 0; i < import->rule_count; i++) {
		struct import_rule *rule = &import->rules[i];

		if (rule->statement && json_object_get(seen, rule->statement))
			free(take_pointer(&rule->statement));
		else if (rule->statement)
			json_object_set_new(seen, rule->statement, json_true());
	}
}

/* Rules for one host can each be needless beside the others, so only one of them goes in a round.
 */
static void drop_shadowed(void *context, const struct lint_finding *finding)
{
	struct round *round = context;
	struct import_rule *rule = &round->import->rules[strtoul(finding->origin, NULL, 10)];
	struct destination_text text = pattern_format(&rule->pattern);
	const char *host = rule->pattern.name.size ? rule->pattern.name.text : text.text;

	/* The same code marks a narrow rule beside a plain one. Dropping that would open the host.
	 */
	if (strcmp(finding->code, "shadowed") != 0 || !strstr(finding->message, "has no effect") ||
	    json_object_get(round->hosts, host))
		return;
	json_object_set_new(round->hosts, host, json_true());
	free(take_pointer(&rule->statement));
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
		auto_json json_t *hosts = json_object();
		struct judge judge = { policy_new() };
		int result = add_rules(import, judge.policy, err);

		if (result == 0)
			lint_policy(&judge, drop_shadowed, &(struct round){ import, hosts });
		policy_free(judge.policy);
		if (result < 0)
			return error_prefix(err,
					    "the rules do not make one policy; import each file "
					    "on its own");
		if (!json_object_size(hosts))
			break;
	}
	return 0;
}
