#include "policy/analysis/lint_rules.h"

#include <sys/param.h>

#include "policy/analysis/outranked.h"
#include "policy/analysis/requests.h"
#include "policy/push.h"
#include "policy/sigv4.h"

/* A pass over a rule's places and ports, one step for each run that the policy treats alike. */
struct sweep {
	const struct policy *policy;
	const struct statement *rule;
	struct place places[2];
	size_t place_count, at;
	const struct place *place;
	struct ruling ruling; /* a step may lower its `end`, to make the next step shorter */
};

static struct sweep sweep_begin(const struct policy *policy, const struct statement *rule)
{
	struct sweep sweep = { .policy = policy, .rule = rule, .ruling.end = 1 };

	sweep.place_count = places_of_rule(rule, sweep.places);
	return sweep;
}

static bool sweep_next(struct sweep *sweep)
{
	for (; sweep->at < sweep->place_count; sweep->at++, sweep->ruling.end = 1) {
		for (size_t i = 0; i < sweep->rule->port_count; i++) {
			const struct port_range *range = &sweep->rule->ports[i];

			if (sweep->ruling.end > range->last)
				continue;
			sweep->place = &sweep->places[sweep->at];
			sweep->ruling = ruling_find(sweep->policy, sweep->place,
						    MAX(sweep->ruling.end, range->first));
			return true;
		}
	}
	return false;
}

static bool covers_requests(const struct statement *outer, const struct statement *inner)
{
	for (size_t i = 0; i < requests_count(inner, false); i++) {
		struct requests set = requests_at(inner, i, false);

		if (!requests_within_rule(&set, outer, false))
			return false;
	}
	return true;
}

/* Whether `inner` adds nothing on a port that the two share. */
static bool covers_terms(const struct statement *outer, const struct statement *inner)
{
	for (size_t i = 0; i < inner->push.count; i++)
		if (!path_any_covers(&outer->push, inner->push.items[i]))
			return false;
	return statement_end(outer) >= statement_end(inner) && outer->amount <= inner->amount &&
	       (outer->inspect || !inner->inspect) && covers_requests(outer, inner);
}

static bool covers_ports(const struct statement *outer, const struct statement *inner)
{
	size_t at = 0;

	for (size_t i = 0; i < inner->port_count; i++) {
		while (at < outer->port_count && outer->ports[at].last < inner->ports[i].last)
			at++;
		if (at == outer->port_count || outer->ports[at].first > inner->ports[i].first)
			return false;
	}
	return true;
}

/* Of two that say the same, only the later is shadowed. Both have one name or range. */
static bool makes_needless(const struct statement *other, const struct statement *rule,
			   bool earlier)
{
	bool same = index_has_shape(rule, other->shape) && covers_ports(rule, other) &&
		    covers_terms(rule, other);

	return covers_terms(other, rule) && (earlier || !same);
}

/* What leaves an allow with nothing to decide at this step, or NULL. */
static const struct statement *find_allow_shadow(const struct sweep *sweep)
{
	const struct ruling *ruling = &sweep->ruling;
	bool earlier = true;

	if (ruling->deny && statement_end(ruling->deny) >= statement_end(sweep->rule))
		return ruling->deny;
	if (!ruling->allow)
		return NULL;
	if (sweep->rule->ports_form == PORTS_EVERY && ruling->allow->ports_form != PORTS_EVERY)
		return ruling->allow->until ? NULL : ruling->allow;
	if (ruling->request_deny && !ruling->request_deny->until &&
	    covers_requests(ruling->request_deny, sweep->rule))
		return ruling->request_deny;
	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie)) {
		if (tie == sweep->rule)
			earlier = false;
		else if (makes_needless(tie, sweep->rule, earlier))
			return tie;
	}
	return NULL;
}

static const struct statement *find_deny_shadow(const struct sweep *sweep)
{
	struct walk walk = index_walk(&sweep->policy->index, sweep->place);
	const struct statement *other;
	unsigned int own_level = 0;

	while ((other = index_next(&walk))) {
		if (other == sweep->rule)
			own_level = walk.level;
		else if (other->kind == STATEMENT_DENY && covers_requests(other, sweep->rule) &&
			 statement_end(other) >= statement_end(sweep->rule) &&
			 other->inspect <= sweep->rule->inspect &&
			 statement_has_port(other, sweep->ruling.port) &&
			 (walk.level != own_level || other->inspect < sweep->rule->inspect ||
			  makes_needless(other, sweep->rule, false)))
			return other;
	}
	return NULL;
}

static bool lint_shadowed_limit(const struct policy *policy, const struct statement *limit,
				struct buffer *message)
{
	if (limit->amount == policy->limits[limit->limit])
		return false;
	buffer_add_text(message, "this limit has no effect, as the smallest holds: ");
	statement_format_limit(limit->limit, policy->limits[limit->limit], message);
	buffer_add_text(message, "; remove one of them");
	return true;
}

const struct statement *lint_find_shadow(const struct policy *policy, const struct statement *rule)
{
	const struct statement *shadow = NULL;

	for (struct sweep sweep = sweep_begin(policy, rule); sweep_next(&sweep);) {
		shadow = rule->kind == STATEMENT_ALLOW ? find_allow_shadow(&sweep)
						       : find_deny_shadow(&sweep);
		if (!shadow)
			break;
	}
	return shadow;
}

bool lint_shadowed(const struct judge *judge, const struct statement *rule, struct buffer *message)
{
	const struct statement *shadow;

	if (rule->kind == STATEMENT_LIMIT)
		return lint_shadowed_limit(judge->policy, rule, message);
	if (rule->kind == STATEMENT_INBOUND)
		return false;
	if (outranked_by(judge->policy, rule, message))
		return true;
	/* Denying part of a preset, or two presets that share a host, is how they are used. */
	if (rule->kind == STATEMENT_SECRET || rule->kind == STATEMENT_ASK || rule->used_at)
		return false;
	shadow = lint_find_shadow(judge->policy, rule);
	if (shadow)
		buffer_printf(message,
			      "this rule has no effect, as %s already %s it; remove one of them",
			      shadow->origin, shadow->kind == STATEMENT_DENY ? "denies" : "allows");
	return shadow;
}

static bool exceeds_requests(const struct sweep *sweep, const struct policy *ceiling,
			     const struct ruling *bound)
{
	const struct statement *rule = sweep->rule;

	for (size_t i = 0; bound->inspect && i < requests_count(rule, false); i++) {
		struct requests set = requests_at(rule, i, false);

		if (!requests_within_ruling(&set, bound, false) ||
		    requests_find_deny(&set, ceiling, sweep->place, bound->port))
			return true;
	}
	return false;
}

static bool exceeds_refs(const struct statement *rule, const struct ruling *bound)
{
	for (size_t i = 0; i < requests_count(rule, false); i++) {
		struct requests set = requests_at(rule, i, false);

		for (size_t j = 0; requests_may_push(&set) && j < rule->push.count; j++)
			if (!requests_push_within(&set, rule->push.items[j], bound))
				return true;
	}
	return false;
}

/* What the ceiling holds back of the rule at this step, or NULL. */
static const char *find_excess(struct sweep *sweep, const struct policy *ceiling)
{
	const struct statement *rule = sweep->rule;
	struct ruling bound = ruling_find(ceiling, sweep->place, sweep->ruling.port);
	enum check own = ruling_check(rule, bound.port),
		   imposed = ruling_check(bound.allow, bound.port);
	struct cursor header = cursor_of_text(rule->header ? rule->header : "");

	sweep->ruling.end = MIN(sweep->ruling.end, bound.end);
	if (sweep->ruling.deny)
		return NULL;
	for (size_t i = 0; i < rule->sigv4.count; i++)
		if (!sigv4_is_listed(ceiling, sweep->place, bound.port, rule->secret,
				     rule->sigv4.items[i]))
			return "all of this sigv4= for ";
	if (rule->sigv4.count)
		return NULL;
	if (rule->kind == STATEMENT_SECRET)
		return ruling_sends_secret(ceiling, sweep->place, bound.port, rule->secret, &header)
			       ? NULL
			       : "this secret for ";
	if (!ruling_allows(&bound))
		return "";
	if (sweep->ruling.narrow && !statement_is_narrow(rule))
		return NULL;
	if (rule->private && !bound.allow->private)
		return "private addresses for ";
	if (own != imposed && (own == CHECK_NONE || (own >= CHECK_TLS && imposed >= CHECK_TLS)))
		return "this as= for ";
	if (exceeds_refs(rule, &bound))
		return "pushes to all of these refs on ";
	return exceeds_requests(sweep, ceiling, &bound) ? "all of these requests to " : NULL;
}

static const char *name_ceiling(const struct policy *ceiling)
{
	const struct strings *files = policy_files(ceiling);

	return files->count ? files->items[0] : "in force";
}

static bool lint_capped_limit(const struct judge *judge, const struct statement *limit,
			      struct buffer *message)
{
	for (size_t i = 0; i < judge->ceiling_count; i++) {
		uint64_t most = judge->ceilings[i]->limits[limit->limit];

		if (most >= limit->amount)
			continue;
		buffer_printf(message, "the ceiling %s holds this limit to ",
			      name_ceiling(judge->ceilings[i]));
		statement_format_limit(limit->limit, most, message);
		buffer_add_text(message, "; lower it, or ask the ceiling's owner");
		return true;
	}
	return false;
}

static bool lint_capped_inbound(const struct judge *judge, const struct statement *rule,
				struct buffer *message)
{
	for (size_t i = 0; i < judge->ceiling_count; i++) {
		const struct judge ceiling = { judge->ceilings[i] };

		for (const struct port_range *run = rule->ports;
		     run < rule->ports + rule->port_count; run++) {
			unsigned int port = run->first;

			while (port <= run->last && !judge_inbound(&ceiling, (uint16_t)port).reason)
				port++;
			if (port > run->last)
				continue;
			buffer_printf(message,
				      "the ceiling %s has no `inbound %u`; narrow the line, or ask "
				      "the ceiling's owner",
				      name_ceiling(ceiling.policy), port);
			return true;
		}
	}
	return false;
}

bool lint_ceiling(const struct judge *judge, const struct statement *rule, struct buffer *message)
{
	if (rule->kind == STATEMENT_LIMIT)
		return lint_capped_limit(judge, rule, message);
	if (rule->kind == STATEMENT_INBOUND)
		return lint_capped_inbound(judge, rule, message);
	if (rule->kind != STATEMENT_ALLOW && rule->kind != STATEMENT_SECRET)
		return false;
	for (size_t i = 0; i < judge->ceiling_count; i++) {
		for (struct sweep sweep = sweep_begin(judge->policy, rule); sweep_next(&sweep);) {
			const char *excess = find_excess(&sweep, judge->ceilings[i]);

			if (!excess)
				continue;
			buffer_printf(
				message,
				"the ceiling %s does not allow %s%s:%u; narrow the rule, or ask "
				"the ceiling's owner",
				name_ceiling(judge->ceilings[i]), excess,
				place_format(sweep.place).text, sweep.ruling.port);
			return true;
		}
	}
	return false;
}

/* A secret is only ever put in inside TLS. */
static bool may_carry_secret(const struct ruling *ruling)
{
	return ruling_allows(ruling) && ruling_check(ruling->allow, ruling->port) != CHECK_HTTP;
}

/* Whether the secret's own pattern is allowed, or failing that a narrower one is. */
static bool is_sent(const struct policy *policy, const struct statement *secret)
{
	struct pattern wide = statement_to_pattern(secret);

	for (struct sweep sweep = sweep_begin(policy, secret); sweep_next(&sweep);)
		if (may_carry_secret(&sweep.ruling))
			return true;
	for (size_t i = 0; secret->shape != PATTERN_EXACT && i < policy->count; i++) {
		const struct statement *rule = policy->statements[i];
		struct pattern narrow = statement_to_pattern(rule);

		if (rule->kind != STATEMENT_ALLOW || !pattern_covers(&wide, &narrow))
			continue;
		for (struct sweep sweep = sweep_begin(policy, rule); sweep_next(&sweep);)
			if (may_carry_secret(&sweep.ruling) &&
			    statement_has_port(secret, sweep.ruling.port))
				return true;
	}
	return false;
}

bool lint_unused_secret(const struct judge *judge, const struct statement *rule,
			struct buffer *message)
{
	if (rule->kind != STATEMENT_SECRET || is_sent(judge->policy, rule))
		return false;
	buffer_printf(message, "%s is never sent, as no rule allows TLS to %s:", rule->secret,
		      statement_pattern(rule));
	ports_format(rule->ports, rule->port_count, message);
	buffer_add_text(message,
			"; a secret line allows nothing, so add an allow or name its port");
	return true;
}
