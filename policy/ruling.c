#include "policy/ruling.h"

#include <limits.h>
#include <sys/param.h>

#include "policy/terms/loose_path.h"

#define RANK_NARROW 2U
#define RANK_COUNT 4U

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

/*
 * A `deny` of requests that names no port leaves ssh alone, unless the policy itself looks for
 * requests on that port.
 */
static void spare_ssh(struct ruling *ruling)
{
	if (ruling->port <= PORT_SSH)
		ruling->end = MIN(ruling->end, PORT_SSH + (ruling->port == PORT_SSH ? 1U : 0U));
	if (ruling->port == PORT_SSH && !ruling->inspect && !ruling->secret &&
	    ruling_check(ruling->allow, PORT_SSH) <= CHECK_SNIFF)
		ruling->request_deny = NULL;
}

/* Allows decide in this order, the lowest first: by pattern, and then by rank. */
static unsigned int order_of(const struct policy *policy, const struct statement *rule,
			     unsigned int level)
{
	return level * RANK_COUNT + RANK_COUNT - 1 - rank_of(policy, rule);
}

/* Passes over the allows before *order, and sets that to the deciding one's. */
static struct ruling find_from(const struct policy *policy, const struct place *place,
			       unsigned int port, unsigned int *order)
{
	struct ruling ruling = { .port = port, .end = next_default_edge(port) };
	struct walk walk = index_walk(&policy->index, place);
	bool exact_only = place_is_host(place), deny_names_port = false;
	const struct statement *rule;
	unsigned int level = 0, ask_level = 0, first = *order;

	while ((rule = index_next(&walk))) {
		if (rule->kind == STATEMENT_ALLOW && exact_only && rule->shape != PATTERN_EXACT)
			continue;
		ruling.end = MIN(ruling.end, next_edge(rule, port));
		ruling.listed |= rule->kind == STATEMENT_ALLOW && !rule->expired;
		ruling.listed_private |= rule->private;
		if (!statement_has_port(rule, port) ||
		    (rule->expired &&
		     (rule->kind == STATEMENT_DENY || rule->kind == STATEMENT_ASK)))
			continue;
		if (statement_denies_requests(rule)) {
			ruling.request_deny = rule;
			deny_names_port |= rule->ports_form != PORTS_IMPLIED;
		} else if (rule->kind == STATEMENT_DENY) {
			ruling.deny = ruling.deny ? ruling.deny : rule;
		} else if (rule->kind == STATEMENT_SECRET) {
			ruling.secret = rule;
		} else if (rule->kind == STATEMENT_ASK) {
			if (!ruling.ask || (ask_level == walk.level && !has_every_port(rule))) {
				ruling.ask = rule;
				ask_level = walk.level;
			}
		} else if (order_of(policy, rule, walk.level) < first) {
			continue;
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
	if (ruling.request_deny && !deny_names_port)
		spare_ssh(&ruling);
	ruling.inspect |= ruling.request_deny != NULL;
	ruling.live = ruling.allow;
	while (ruling.live && ruling.live->expired)
		ruling.live = ruling_next_tie(&ruling, ruling.live);
	*order = ruling.allow ? order_of(policy, ruling.allow, level) : 0;
	return ruling;
}

/* An empty list stands for everything. A method has no `*`, so it covers only itself. */
static bool list_covers(const struct strings *outer, const struct strings *inner)
{
	for (size_t i = 0; outer->count && i < inner->count; i++)
		if (!path_any_covers(outer, inner->items[i]))
			return false;
	return !outer->count || inner->count;
}

const struct statement *ruling_first_push(const struct ruling *ruling)
{
	const struct statement *tie = ruling->allow;

	while (tie && !tie->push.count)
		tie = ruling_next_tie(ruling, tie);
	return tie;
}

static bool a_tie_covers(const struct ruling *ruling, const struct statement *rule)
{
	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie))
		if (list_covers(&tie->methods, &rule->methods) &&
		    list_covers(&tie->paths, &rule->paths) && tie->websocket >= rule->websocket &&
		    (!ruling_first_push(ruling) ||
		     (tie->push.count && list_covers(&tie->push, &rule->push))))
			return true;
	return false;
}

/* Whether `heir` allows nothing that `ended` did not. */
static bool stays_within(const struct ruling *heir, const struct ruling *ended)
{
	enum check check = ruling_check(ended->allow, ended->port);

	if (heir->allow->private > ended->allow->private ||
	    (ended->budget && (!heir->budget || heir->budget->amount > ended->budget->amount)) ||
	    (check > CHECK_SNIFF ? ruling_check(heir->allow, heir->port) != check
				 : ruling_check(heir->allow, heir->port) < check))
		return false;
	for (const struct statement *tie = heir->allow; ended->narrow && tie;
	     tie = ruling_next_tie(heir, tie))
		if (!a_tie_covers(ended, tie))
			return false;
	return true;
}

/*
 * The end of an allow opens nothing. Once all the ties have expired, the next rules in order take
 * over only if they allow no more than those did. Otherwise no allow decides.
 */
struct ruling ruling_find(const struct policy *policy, const struct place *place, unsigned int port)
{
	unsigned int order = 0;
	struct ruling ruling = find_from(policy, place, port, &order);

	while (ruling.allow && !ruling.live) {
		struct ruling ended = ruling;

		order++;
		ruling = find_from(policy, place, port, &order);
		if (ruling.allow && !stays_within(&ruling, &ended)) {
			order = UINT_MAX;
			ruling = find_from(policy, place, port, &order);
		}
		ruling.inspect |= ruling.allow && ended.inspect;
		ruling.expired = ended.expired ? ended.expired : ended.allow;
	}
	return ruling;
}

struct ruling ruling_for(const struct policy *policy, const struct destination *to)
{
	struct place place = place_of_destination(to);

	return ruling_find(policy, &place, to->port);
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

static bool names_request(const struct statement *rule, const struct judged_request *request)
{
	return lists_method(rule, request->method) && lists_path(rule, request->path) &&
	       (request->upgrade == UPGRADE_NONE || rule->websocket);
}

bool ruling_lists_request(const struct statement *rule, const struct judged_request *request)
{
	return !rule->expired && names_request(rule, request);
}

/* Among the rules that share a name with `rule`, from it on. */
static const struct statement *find_expired(const struct statement *rule, unsigned int port,
					    const struct judged_request *request)
{
	while (rule && !(rule->expired && rule->kind == STATEMENT_ALLOW &&
			 statement_has_port(rule, port) && names_request(rule, request)))
		rule = rule->next;
	return rule;
}

enum reason ruling_judge_request(const struct ruling *ruling, const struct judged_request *request,
				 const struct statement **rule)
{
	enum reason reason = REASON_REQUEST_NOT_LISTED;
	bool ambiguous = path_is_ambiguous(request->path);
	const struct statement *expired;

	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie)) {
		if (ambiguous && tie->paths.count) {
			reason = REASON_BAD_REQUEST;
		} else if (ruling_lists_request(tie, request)) {
			*rule = tie;
			return REASON_NONE;
		}
	}
	expired = find_expired(ruling->expired, ruling->port, request);
	expired = expired ? expired : find_expired(ruling->allow, ruling->port, request);
	if (!expired || ambiguous)
		return reason;
	*rule = expired;
	return REASON_EXPIRED;
}

/* Many servers take a method in any case, and all answer HEAD as they would GET (RFC 9110 9.3.2).
 */
static bool denies_method(const struct statement *deny, struct cursor method)
{
	for (size_t i = 0; i < deny->methods.count; i++)
		if (cursor_is_nocase(method, deny->methods.items[i]) ||
		    (cursor_is_nocase(method, "HEAD") &&
		     strcmp(deny->methods.items[i], "GET") == 0))
			return true;
	return !deny->methods.count;
}

static enum reason judge_denied_path(const struct statement *deny, struct cursor path)
{
	if (!deny->paths.count)
		return REASON_DENIED_BY_RULE;
	/* A header can put a whole URL, or a relative one, in the path's place. */
	if (path_is_ambiguous(path) || !path.size || (path.data[0] != '/' && !cursor_is(path, "*")))
		return REASON_BAD_REQUEST;
	for (size_t i = 0; i < deny->paths.count; i++)
		if (loose_path_matches(deny->paths.items[i], path))
			return REASON_DENIED_BY_RULE;
	return REASON_NONE;
}

enum reason ruling_deny_request(const struct policy *policy, const struct place *place,
				unsigned int port, const struct judged_request *request,
				const struct statement **rule)
{
	struct walk walk = index_walk(&policy->index, place);
	const struct statement *deny;
	enum reason reason = REASON_NONE;

	while (!reason && (deny = index_next_live(&walk, STATEMENT_DENY, port))) {
		if (statement_denies_requests(deny) && denies_method(deny, request->method))
			reason = judge_denied_path(deny, request->path);
		*rule = reason ? deny : *rule;
	}
	return reason;
}

bool ruling_sends_secret(const struct policy *policy, const struct place *place, unsigned int port,
			 const char *secret, const struct cursor *header)
{
	struct walk walk = index_walk(&policy->index, place);
	const struct statement *rule;

	while ((rule = index_next_live(&walk, STATEMENT_SECRET, port)))
		if (strcmp(rule->secret, secret) == 0 &&
		    (!header || (!rule->sigv4.count && statement_has_slot(rule, *header))))
			return true;
	return false;
}
