#include "policy/ruling.h"

#include <sys/param.h>

#define RANK_NARROW 2U

/* The first port above this one at which the rule starts or stops matching. */
static unsigned int next_edge(const struct statement *rule, unsigned int port)
{
	for (size_t i = 0; i < rule->port_count; i++) {
		if (port < rule->ports[i].first)
			return rule->ports[i].first;
		if (port <= rule->ports[i].last)
			return rule->ports[i].last + 1U;
	}
	return PORT_END;
}

/* The same, for the ports that imply a protocol. */
static unsigned int next_default_edge(unsigned int port)
{
	if (port == PORT_HTTP || port == PORT_HTTPS)
		return port + 1;
	return port < PORT_HTTP ? PORT_HTTP : port < PORT_HTTPS ? PORT_HTTPS : PORT_END;
}

static bool has_every_port(const struct statement *rule)
{
	return rule->ports_form == PORTS_EVERY;
}

/* Between equal patterns: a rule that names methods or paths, and then one that names ports. */
static unsigned int rank_of(const struct policy *policy, const struct statement *rule)
{
	return RANK_NARROW * (statement_is_narrow(rule) && !policy->plain_rules_tie) +
	       !has_every_port(rule);
}

static bool is_peer(const struct ruling *ruling, const struct statement *rule)
{
	if (rule->kind != STATEMENT_ALLOW || !index_has_shape(rule, ruling->shape) ||
	    !statement_has_port(rule, ruling->port))
		return false;
	return !has_every_port(rule) || has_every_port(ruling->allow);
}

const struct statement *ruling_next_peer(const struct ruling *ruling, const struct statement *peer)
{
	peer = peer ? peer->next : ruling->peers;
	while (peer && !is_peer(ruling, peer))
		peer = peer->next;
	return peer;
}

const struct statement *ruling_next_tie(const struct ruling *ruling, const struct statement *tie)
{
	do
		tie = ruling_next_peer(ruling, tie);
	while (tie && ruling->narrow && !statement_is_narrow(tie));
	return tie;
}

/* Between equal amounts the pattern decides, so that the order of lines cannot. */
static bool is_smaller_budget(const struct statement *rule, const struct statement *than)
{
	if (!than)
		return rule->amount != JUDGE_NO_LIMIT;
	if (rule->amount != than->amount)
		return rule->amount < than->amount;
	return strcmp(statement_pattern(rule), statement_pattern(than)) < 0;
}

static void unite_peers(struct ruling *ruling)
{
	for (const struct statement *peer = NULL; (peer = ruling_next_peer(ruling, peer));) {
		ruling->inspect |= peer->inspect;
		if (is_smaller_budget(peer, ruling->budget))
			ruling->budget = peer;
	}
}

struct ruling ruling_find(const struct policy *policy, const struct place *place, unsigned int port)
{
	struct ruling ruling = { .port = port, .end = next_default_edge(port) };
	struct walk walk = index_walk(&policy->index, place);
	bool exact_only = place_is_host(place);
	const struct statement *rule;
	unsigned int level = 0, ask_level = 0;

	while ((rule = index_next(&walk))) {
		if (rule->kind == STATEMENT_ALLOW && exact_only && rule->shape != PATTERN_EXACT)
			continue;
		ruling.end = MIN(ruling.end, next_edge(rule, port));
		ruling.listed |= rule->kind == STATEMENT_ALLOW;
		ruling.listed_private |= rule->private;
		if (!statement_has_port(rule, port))
			continue;
		if (rule->kind == STATEMENT_DENY) {
			ruling.deny = ruling.deny ? ruling.deny : rule;
		} else if (rule->kind == STATEMENT_SECRET) {
			ruling.secret = rule;
		} else if (rule->kind == STATEMENT_ASK) {
			if (!ruling.ask || (ask_level == walk.level && !has_every_port(rule))) {
				ruling.ask = rule;
				ask_level = walk.level;
			}
		} else if (!ruling.allow) {
			ruling.allow = ruling.peers = rule;
			ruling.shape = walk.place.shape;
			level = walk.level;
		} else if (level == walk.level &&
			   rank_of(policy, rule) > rank_of(policy, ruling.allow)) {
			ruling.allow = rule;
		}
	}
	if (ruling.ask && ruling.allow &&
	    (level != ask_level ? level < ask_level
				: has_every_port(ruling.allow) <= has_every_port(ruling.ask)))
		ruling.ask = NULL;
	ruling.narrow = ruling.allow && rank_of(policy, ruling.allow) >= RANK_NARROW;
	unite_peers(&ruling);
	return ruling;
}

enum check ruling_check(const struct statement *rule, unsigned int port)
{
	if (rule && rule->as != CHECK_SNIFF)
		return rule->as;
	return port == PORT_HTTPS ? CHECK_TLS : port == PORT_HTTP ? CHECK_HTTP : CHECK_SNIFF;
}

static bool lists_method(const struct statement *rule, struct cursor method)
{
	for (size_t i = 0; i < rule->methods.count; i++)
		if (cursor_is(method, rule->methods.items[i]))
			return true;
	return !rule->methods.count;
}

static bool lists_path(const struct statement *rule, struct cursor path)
{
	for (size_t i = 0; i < rule->paths.count; i++)
		if (path_matches(rule->paths.items[i], path))
			return true;
	return !rule->paths.count;
}

bool ruling_lists_request(const struct statement *rule, const struct judged_request *request)
{
	return lists_method(rule, request->method) && lists_path(rule, request->path) &&
	       (request->upgrade == UPGRADE_NONE || rule->websocket);
}

enum reason ruling_judge_request(const struct ruling *ruling, const struct judged_request *request,
				 const struct statement **rule)
{
	enum reason reason = REASON_REQUEST_NOT_LISTED;
	bool ambiguous = path_is_ambiguous(request->path);

	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie)) {
		if (ambiguous && tie->paths.count) {
			reason = REASON_BAD_REQUEST;
		} else if (ruling_lists_request(tie, request)) {
			*rule = tie;
			return REASON_NONE;
		}
	}
	return reason;
}

bool ruling_sends_secret(const struct policy *policy, const struct place *place, unsigned int port,
			 const char *secret, const struct cursor *header)
{
	struct walk walk = index_walk(&policy->index, place);
	const struct statement *rule;

	while ((rule = index_next(&walk)))
		if (rule->kind == STATEMENT_SECRET && statement_has_port(rule, port) &&
		    strcmp(rule->secret, secret) == 0 && !(header && rule->sigv4.count) &&
		    (!header || statement_has_slot(rule, *header)))
			return true;
	return false;
}
