#include "policy/analysis/outranked.h"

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
static bool outranks(const struct statement *narrow, const struct statement *plain)
{
	return statement_is_narrow(narrow) && plain->kind == STATEMENT_ALLOW &&
	       !statement_is_narrow(plain) && find_shared_port(plain, narrow) &&
	       (plain->ports_form != PORTS_EVERY || narrow->ports_form == PORTS_EVERY);
}

static void add_rule(const struct statement *rule, struct buffer *message)
{
	buffer_add_text(message, "'");
	statement_format(rule, message);
	buffer_printf(message, "' (%s)", rule->origin);
}

static void describe_pair(const struct statement *narrow, const struct statement *plain,
			  const struct place *place, struct buffer *message)
{
	buffer_add_text(message, "the plain rule ");
	add_rule(plain, message);
	buffer_printf(message, " adds nothing%s on %s:%u, where ",
		      plain->amount == JUDGE_NO_LIMIT ? "" : " but its upload=",
		      place_format(place).text, find_shared_port(plain, narrow));
	add_rule(narrow, message);
	buffer_add_text(message, " decides; remove one of them, or give the plain one paths=/*");
}

/* Describes the first pair that the rule is part of, as the narrow rule or as the plain one. */
static bool describe(const struct policy *policy, const struct statement *rule,
		     struct buffer *message)
{
	bool narrow = statement_is_narrow(rule);
	struct place places[2];

	for (size_t i = 0, count = places_of_rule(rule, places); i < count; i++) {
		struct walk walk = index_walk(&policy->index, &places[i]);
		const struct statement *other = index_next(&walk);

		for (unsigned int level = walk.level; other && walk.level == level;
		     other = index_next(&walk)) {
			if (!outranks(narrow ? rule : other, narrow ? other : rule))
				continue;
			describe_pair(narrow ? rule : other, narrow ? other : rule, &places[i],
				      message);
			return true;
		}
	}
	return false;
}

bool outranked_by(const struct policy *policy, const struct statement *rule, struct buffer *message)
{
	return statement_is_narrow(rule) && describe(policy, rule, message);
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

		if (rule->kind == STATEMENT_ALLOW && !statement_is_narrow(rule) &&
		    describe(policy, rule, &message) && found++ < OUTRANKED_LISTED_MAX)
			strings_add(warnings, buffer_text(&message));
	}
	if (found > OUTRANKED_LISTED_MAX)
		strings_take(warnings,
			     mem_printf("%zu more plain rules add nothing; `outgate policy "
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
