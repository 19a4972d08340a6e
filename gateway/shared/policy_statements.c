#include "gateway/shared/policy_statements.h"

json_t *statements_of(const struct policy *policy)
{
	json_t *statements = mem_check(json_array());

	for (size_t i = 0; i < policy_statement_count(policy); i++) {
		auto_buffer struct buffer text = { 0 };
		const char *origin = policy_statement(policy, i, &text);

		json_array_append_new(statements, json_pack("[oo]", json_of_text(origin),
							    json_of_text(buffer_text(&text))));
	}
	return statements;
}

static int add_all(struct policy *policy, const json_t *statements, struct error *err)
{
	const char *origin, *text;
	json_t *pair;
	size_t i;

	json_array_foreach(statements, i, pair) {
		if (json_unpack(pair, "[ss!]", &origin, &text) < 0)
			return error_set(err, "statement %zu of the new policy is malformed",
					 i + 1);
		if (policy_add_statement(policy, origin, text, err) < 0)
			return -1;
	}
	return policy_seal(policy, err);
}

struct policy *statements_load(const json_t *statements, struct error *err)
{
	struct policy *policy = policy_new();

	if (add_all(policy, statements, err) == 0)
		return policy;
	policy_free(policy);
	return NULL;
}

int statements_add_ceilings(struct judge *judge, const json_t *ceilings, struct error *err)
{
	if (judge->ceiling_count + json_array_size(ceilings) > JUDGE_CEILINGS_MAX)
		return error_set(err, "at most %d ceilings may apply, the machine's included",
				 JUDGE_CEILINGS_MAX);
	for (size_t i = 0; i < json_array_size(ceilings); i++) {
		struct policy *ceiling = statements_load(json_array_get(ceilings, i), err);

		if (!ceiling)
			return -1;
		judge->ceilings[judge->ceiling_count++] = ceiling;
	}
	return 0;
}

int statements_apply_order(const json_t *order, struct judge *next, struct error *err)
{
	const json_t *ceilings = json_object_get(order, "ceilings");
	struct judge before = *next;

	if (ceilings)
		next->ceiling_count = (size_t)json_get_integer(order, "kept_ceilings");
	next->policy = statements_load(json_object_get(order, "statements"), err);
	if (next->policy && statements_add_ceilings(next, ceilings, err) == 0)
		return 0;
	judge_free_unshared(next, &before);
	return -1;
}

int statements_load_order(struct cursor order, struct judge *next, json_t **labels,
			  struct error *err)
{
	auto_json json_t *parsed =
		mem_check(json_loadb((const char *)order.data, order.size, 0, NULL));

	if (labels)
		*labels = json_incref(json_object_get(parsed, "labels"));
	return statements_apply_order(parsed, next, err);
}
