#include "policy/outranked.h"

#include <sys/param.h>

#include "policy/store.h"

/* A port that both rules have, 443 by preference; or 0. */
static unsigned int find_shared_port(const struct statement *a, const struct statement *b)
{
	if (statement_has_port(a, PORT_HTTPS) && statement_has_port(b, PORT_HTTPS))
		return PORT_HTTPS;
	for (size_t i = a->port_count, j = b->port_count; i && j;) {
		const struct port_range *x = &a->ports[i - 1], *y = &b->ports[j - 1];

		if (x->first > y->last)
			i--;
		else if (y->first > x->last)
			j--;
		else
			return MAX(x->first, y->first);
	}
	return 0;
}

/* A plain `:*` is left out where ports are named: that is how one port of a host is narrowed. */
static const struct statement *find_narrow(const struct policy *policy,
					   const struct statement *plain, const struct place *place)
{
	struct walk walk = index_walk(&policy->index, place);
	const struct statement *rule = index_next(&walk);

	for (unsigned int level = walk.level; rule && walk.level == level; rule = index_next(&walk))
		if (statement_is_narrow(rule) && find_shared_port(plain, rule) &&
		    (plain->ports_form != PORTS_EVERY || rule->ports_form == PORTS_EVERY))
			return rule;
	return NULL;
}

bool outranked_describe(const struct policy *policy, const struct statement *rule,
			struct buffer *message)
{
	struct place places[2];

	if (rule->kind != STATEMENT_ALLOW || statement_is_narrow(rule))
		return false;
	for (size_t i = 0, count = places_of_rule(rule, places); i < count; i++) {
		const struct statement *narrow = find_narrow(policy, rule, &places[i]);

		if (!narrow)
			continue;
		buffer_printf(message,
			      "this plain rule adds nothing%s on %s:%u, where %s names methods or "
			      "paths and so decides (",
			      rule->amount == JUDGE_NO_LIMIT ? "" : " but its upload=",
			      place_format(&places[i]).text, find_shared_port(rule, narrow),
			      narrow->origin);
		statement_format(narrow, message);
		buffer_add_text(message, "); remove one of them, or give this one paths=/*");
		return true;
	}
	return false;
}

static bool has_narrow_rule(const struct policy *policy)
{
	for (size_t i = 0; i < policy->count; i++)
		if (statement_is_narrow(policy->statements[i]))
			return true;
	return false;
}

void outranked_list(const struct policy *policy, struct strings *warnings)
{
	size_t found = 0;

	if (!has_narrow_rule(policy))
		return;
	for (size_t i = 0; i < policy->count; i++) {
		const struct statement *rule = policy->statements[i];
		auto_buffer struct buffer message = { 0 };

		if (outranked_describe(policy, rule, &message) && found++ < OUTRANKED_LISTED_MAX)
			strings_take(warnings,
				     mem_printf("%s: %s", rule->origin, buffer_text(&message)));
	}
	if (found > OUTRANKED_LISTED_MAX)
		strings_take(warnings, mem_printf("%zu more plain rules add nothing; `outgate policy "
						  "check` lists them",
						  found - OUTRANKED_LISTED_MAX));
}

bool outranked_rules_tie(const struct policy *policy)
{
	auto_with(strings_free) struct strings warnings = { 0 };

	if (policy->plain_rules_tie)
		outranked_list(policy, &warnings);
	return warnings.count;
}
