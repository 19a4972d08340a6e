/* The rule that would lift a denial. It is built from a sandbox's bytes, and people paste it. */
#include "policy/cure/missing_rule.h"

#include "policy/ruling.h"
#include "policy/terms/address_class.h"
#include "policy/terms/words.h"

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
	case REASON_NOT_APPROVED:
		if (!destination->name.size)
			return address_classify(&destination->address, NULL) >= ADDRESS_PRIVATE;
		return destination->port || strcmp(destination->name.text, NAME_OF_HOST) != 0;
	case REASON_REQUEST_NOT_LISTED:
		return request && can_list(request);
	default:
		return false;
	}
}

bool missing_rule_format(enum reason reason, const struct destination *destination,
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

/* Whether a rule for just this destination would be as specific as the one that decided. */
static bool would_tie(const struct ruling *ruling, const struct destination *to)
{
	const struct statement *rule = ruling->allow;

	return rule->ports_form != PORTS_EVERY &&
	       (to->name.size ? ruling->shape == PATTERN_EXACT
			      : rule->range.prefix == place_of_destination(to).range.prefix);
}

/* Rules that tie must agree on these, and one that takes over must not lose them. */
static void add_terms(const struct statement *rule, bool private, struct buffer *out)
{
	if (private)
		buffer_add_text(out, " private");
	if (rule->as != CHECK_SNIFF)
		buffer_printf(out, " as=%s", statement_as_name(rule->as));
}

/* Appends what a tie says, for just this destination. `changes` has the terms that it gets. */
static void restate(const struct ruling *ruling, const struct statement *tie,
		    const struct destination *to, const struct statement *changes,
		    struct buffer *out)
{
	struct place place = place_of_destination(to);
	struct statement rest = *tie;

	buffer_printf(out, "%s:%u", place_format(&place).text, to->port);
	add_terms(changes, changes->private || tie->private, out);
	rest.private = false;
	rest.as = CHECK_SNIFF;
	rest.inspect = ruling->inspect;
	rest.websocket |= changes->websocket;
	rest.amount = ruling->budget ? ruling->budget->amount : JUDGE_NO_LIMIT;
	statement_format_options(&rest, out);
}

/* The new rule would decide alone, so the ties from `tie` on must come with it. */
static void take_over(struct missing_rule *remedy, const struct ruling *ruling,
		      const struct statement *tie, const struct destination *to,
		      const struct statement *changes)
{
	auto_buffer struct buffer caveat = { 0 };

	buffer_add_text(&caveat, "It would decide alone there, in place of the wider rule");
	for (; tie && remedy->kept.count < MISSING_RULE_KEPT_MAX;
	     tie = ruling_next_tie(ruling, tie)) {
		auto_buffer struct buffer rule = { 0 };

		if (tie->expired)
			continue;
		restate(ruling, tie, to, changes, &rule);
		buffer_printf(&caveat, "%s'allow %s'",
			      remedy->kept.count ? " and " : ", so also add ", buffer_text(&rule));
		strings_add(&remedy->kept, buffer_text(&rule));
	}
	remedy->caveat = mem_printf("%s%s.", buffer_text(&caveat), tie ? ", and so on" : "");
}

static void conflict_over_private(struct missing_rule *remedy)
{
	remedy->caveat = mem_strdup(
		"Add private to the rule that is there: a second rule would conflict with it.");
	remedy->conflicts = true;
}

static bool are_default(const struct ports *ports)
{
	static const struct port_range web[] = { { PORT_HTTP, PORT_HTTP },
						 { PORT_HTTPS, PORT_HTTPS } };

	return ports->count == ARRAY_SIZE(web) && memcmp(ports->ranges, web, sizeof(web)) == 0;
}

/* A look-up names no port, so the rule gets those on which the name is allowed. */
static void fit_private_lookup(struct missing_rule *remedy, const struct policy *policy,
			       const struct destination *to)
{
	struct place place = place_of_destination(to);
	struct ports ports = { 0 };
	struct ruling ruling;

	for (unsigned int port = 1; port < PORT_END; port = ruling.end) {
		ruling = ruling_find(policy, &place, port);
		if (!ruling_allows(&ruling))
			continue;
		if (ruling.shape == PATTERN_EXACT || ruling.inspect || ruling.budget ||
		    ruling.allow->as != CHECK_SNIFF ||
		    !ports_add(&ports, (uint16_t)port, (uint16_t)(ruling.end - 1))) {
			conflict_over_private(remedy);
			return;
		}
	}
	if (are_default(&ports))
		return;
	buffer_free(&remedy->rule);
	buffer_printf(&remedy->rule, "%s:%s", to->name.text, ports.count ? "" : "*");
	ports_format(ports.ranges, ports.count, &remedy->rule);
	buffer_add_text(&remedy->rule, " private");
}

static void fit_private(struct missing_rule *remedy, const struct ruling *ruling,
			const struct destination *to)
{
	const struct statement changes = { .private = true, .as = ruling->allow->as };

	buffer_free(&remedy->rule);
	restate(ruling, ruling->live, to, &changes, &remedy->rule);
	if (would_tie(ruling, to))
		conflict_over_private(remedy);
	else
		take_over(remedy, ruling, ruling_next_tie(ruling, ruling->live), to, &changes);
}

static void fit_request(struct missing_rule *remedy, const struct ruling *ruling,
			const struct destination *to)
{
	const struct statement *rule = ruling->live;
	struct statement changes = { .as = rule->as };

	if (statement_is_narrow(rule)) {
		add_terms(rule, rule->private, &remedy->rule);
		if (!would_tie(ruling, to))
			take_over(remedy, ruling, rule, to, &changes);
		return;
	}
	/* Only `websocket` is missing, and naming the request would shut out all others. */
	changes.websocket = true;
	buffer_free(&remedy->rule);
	restate(ruling, rule, to, &changes, &remedy->rule);
}

bool missing_rule_find(struct missing_rule *remedy, const struct policy *policy, enum reason reason,
		       const struct destination *destination, const struct judged_request *request)
{
	struct ruling ruling;

	if (!missing_rule_format(reason, destination, request, &remedy->rule))
		return false;
	if (reason == REASON_PRIVATE_ADDRESS && !destination->port) {
		fit_private_lookup(remedy, policy, destination);
		return true;
	}
	ruling = ruling_for(policy, destination);
	if (ruling.allow && reason == REASON_PRIVATE_ADDRESS)
		fit_private(remedy, &ruling, destination);
	else if (ruling.allow && reason == REASON_REQUEST_NOT_LISTED)
		fit_request(remedy, &ruling, destination);
	return true;
}

bool missing_rule_find_unchecked(struct missing_rule *remedy, const struct policy *policy,
				 const struct destination *destination)
{
	struct place place = place_of_destination(destination);
	struct ruling ruling = ruling_for(policy, destination);

	if (!ruling.allow) {
		buffer_printf(&remedy->rule, "%s:%u as=tcp", place_format(&place).text,
			      destination->port);
		return true;
	}
	restate(&ruling, ruling.live, destination, &(struct statement){ .as = CHECK_NONE },
		&remedy->rule);
	return !would_tie(&ruling, destination);
}

void missing_rule_free(struct missing_rule *remedy)
{
	buffer_free(&remedy->rule);
	strings_free(&remedy->kept);
	free(remedy->caveat);
	*remedy = (struct missing_rule){ 0 };
}
