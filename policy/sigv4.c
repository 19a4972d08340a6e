#include "policy/sigv4.h"

#include <ctype.h>

#include "policy/ruling.h"

/* Not only lower case: a few services are named like "AWSMarketplaceMetering". */
static bool is_scope_byte(uint8_t byte)
{
	return isalnum(byte) || byte == '-' || byte == '_' || byte == '.';
}

bool sigv4_is_scope(struct cursor text, bool pattern)
{
	size_t region;

	if (text.size > SIGV4_SCOPE_MAX || !cursor_span(&text, is_scope_byte).size ||
	    !cursor_accept(&text, "/"))
		return false;
	region = cursor_span(&text, is_scope_byte).size;
	return text.size ? pattern && cursor_is(text, "*") : region > 0;
}

bool sigv4_is_secret(const struct policy *policy, const char *secret)
{
	for (size_t i = 0; i < policy->count; i++)
		if (policy->statements[i]->sigv4.count &&
		    strcmp(policy->statements[i]->secret, secret) == 0)
			return true;
	return false;
}

/* S3 serves plain HTTP too, and a rule opens port 80 beside 443 by default. */
bool sigv4_narrows(const struct policy *policy, const struct place *place, unsigned int port)
{
	struct walk walk = index_walk(&policy->index, place);
	const struct statement *rule;

	while ((rule = index_next(&walk)))
		if (rule->sigv4.count &&
		    (statement_has_port(rule, port) ||
		     (port == PORT_HTTP && statement_has_port(rule, PORT_HTTPS))))
			return true;
	return false;
}

bool sigv4_is_required(const struct judge *judge, const struct destination *to)
{
	struct place place = place_of_destination(to);

	return sigv4_narrows(judge->policy, &place, to->port);
}

bool sigv4_is_listed(const struct policy *policy, const struct place *place, unsigned int port,
		     const char *secret, const char *scope)
{
	struct walk walk = index_walk(&policy->index, place);
	const struct statement *rule;

	while ((rule = index_next_live(&walk, STATEMENT_SECRET, port)))
		for (size_t i = 0; i < rule->sigv4.count; i++)
			if (strcmp(rule->secret, secret) == 0 &&
			    path_covers(rule->sigv4.items[i], scope))
				return true;
	return false;
}

bool sigv4_may_sign(const struct judge *judge, const struct destination *to, const char *secret,
		    const char *scope)
{
	struct place place = place_of_destination(to);

	for (size_t layer = 0; layer <= judge->ceiling_count; layer++)
		if (!sigv4_is_listed(judge_policy_of(judge, layer), &place, to->port, secret,
				     scope))
			return false;
	return true;
}
