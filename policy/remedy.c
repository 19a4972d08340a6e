/* The rule that would lift a denial. It is built from a sandbox's bytes, and people paste it. */
#include "policy/remedy.h"

#include "policy/guard.h"
#include "policy/ruling.h"
#include "policy/words.h"

/* A path is offered only if it means itself both in a policy and between a shell's quotes. */
static bool can_list(const struct judged_request *request)
{
	return request->upgrade != UPGRADE_OTHER && path_is_method(request->method) &&
	       request->path.size < POLICY_LINE_MAX / 2 && !path_pattern_fault(request->path) &&
	       !words_hold(request->path, "*'\"`$\\");
}

static bool can_lift(enum reason reason, const struct destination *destination,
		     const struct judged_request *request)
{
	switch (reason) {
	case REASON_NOT_LISTED:
	case REASON_PORT_NOT_LISTED:
	case REASON_PRIVATE_ADDRESS:
	case REASON_DIRECT_ADDRESS:
		if (!destination->name.size)
			return guard_classify(&destination->address, NULL) >= GUARD_PRIVATE;
		return destination->port || strcmp(destination->name.text, NAME_OF_HOST) != 0;
	case REASON_REQUEST_NOT_LISTED:
		return request && can_list(request);
	default:
		return false;
	}
}

bool judge_suggest_rule(enum reason reason, const struct destination *destination,
			const struct judged_request *request, struct buffer *rule)
{
	struct place place = place_of_destination(destination);

	if (!can_lift(reason, destination, request))
		return false;
	buffer_add_text(rule, place_format(&place).text);
	if (destination->port)
		buffer_printf(rule, ":%u", destination->port);
	if (reason == REASON_PRIVATE_ADDRESS)
		buffer_add_text(rule, " private");
	if (reason != REASON_REQUEST_NOT_LISTED)
		return true;
	buffer_add_text(rule, " methods=");
	buffer_add_cursor(rule, request->method);
	buffer_add_text(rule, " paths=");
	buffer_add_cursor(rule, request->path);
	if (request->upgrade == UPGRADE_WEBSOCKET)
		buffer_add_text(rule, " websocket");
	return true;
}

/* For a look-up, that of the lowest port on which the name is allowed. */
static struct ruling find_decider(const struct policy *policy, const struct destination *to)
{
	struct place place = place_of_destination(to);
	struct ruling ruling = ruling_find(policy, &place, to->port ? to->port : 1);

	while (!to->port && !ruling.allow && ruling.end < PORT_END)
		ruling = ruling_find(policy, &place, ruling.end);
	return ruling;
}

/* Whether a rule for just this destination would be as specific as the one that decided. */
static bool would_tie(const struct ruling *ruling, const struct destination *to)
{
	const struct statement *rule = ruling->allow;

	return rule->ports_form != PORTS_EVERY &&
	       (to->name.size ? ruling->shape == PATTERN_EXACT
			      : rule->range.prefix == place_of_destination(to).range.prefix);
}

bool remedy_find(struct remedy *remedy, const struct policy *policy, enum reason reason,
		 const struct destination *destination, const struct judged_request *request)
{
	struct ruling ruling;

	if (!judge_suggest_rule(reason, destination, request, &remedy->rule))
		return false;
	ruling = find_decider(policy, destination);
	if (!ruling.allow ||
	    (reason != REASON_PRIVATE_ADDRESS && reason != REASON_REQUEST_NOT_LISTED))
		return true;
	/* Rules that tie must agree on these, and one that takes over must not lose them. */
	if (ruling.allow->private && reason != REASON_PRIVATE_ADDRESS)
		buffer_add_text(&remedy->rule, " private");
	if (ruling.allow->as != CHECK_SNIFF)
		buffer_printf(&remedy->rule, " as=%s", statement_as_name(ruling.allow->as));
	if (!would_tie(&ruling, destination)) {
		remedy->caveat =
			"It would decide alone there, so give it what else the wider rule says.";
	} else if (reason == REASON_PRIVATE_ADDRESS) {
		remedy->caveat =
			"Add private to the rule that is there: a second rule would conflict with it.";
		remedy->conflicts = true;
	}
	return true;
}

void remedy_free(struct remedy *remedy)
{
	buffer_free(&remedy->rule);
}
