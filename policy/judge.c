/*
 * The policy and each ceiling give a ruling on their own (ruling.c). This file joins them, with the
 * address guard and --audit. The order of the reasons is fixed:
 *
 *   metadata; the policy's deny; the host's own address; what the policy does not list; a private
 *   address; the ceilings, in the order given; the want of an approval.
 *
 * A ceiling can only take away: every step over one either denies or makes the verdict stricter.
 */
#include <sys/param.h>

#include "policy/ruling.h"
#include "policy/terms/address_class.h"

/* An attempt on one port, and the address that it would dial if that is known. */
struct attempt {
	const struct judge *judge;
	struct place place;
	const struct ip *address;
	enum address_class class;
	unsigned int port;

	unsigned int end; /* the verdict holds for the ports below this one too */
	unsigned int progress; /* how many of the steps it passed */
	bool listed_private;
};

/* Above any progress. */
enum {
	RANK_ASKED = 1000,
	RANK_AUDITED,
	RANK_ALLOWED,
	RANK_PRIVATE,
};

static const char *origin_of(const struct statement *rule)
{
	return rule ? rule->origin : NULL;
}

static struct verdict denial(enum reason reason, const struct statement *rule)
{
	return (struct verdict){ .reason = reason, .rule = origin_of(rule) };
}

static struct ruling consult(struct attempt *attempt, size_t layer, const struct place *place)
{
	struct ruling ruling =
		ruling_find(judge_policy_of(attempt->judge, layer), place, attempt->port);

	attempt->end = MIN(attempt->end, ruling.end);
	attempt->listed_private |= ruling.listed_private;
	return ruling;
}

/* Requests are judged by the host that they name, so to any other such a deny closes the address.
 */
static const struct statement *find_deny(struct attempt *attempt, size_t layer,
					 const struct ip *address, bool is_named)
{
	struct place place = place_of_address(address);
	struct ruling ruling = consult(attempt, layer, &place);

	return ruling.deny || is_named ? ruling.deny : ruling.request_deny;
}

/* A deny holds for the address as it is written, and for the IPv4 address inside it. */
static const struct statement *find_address_deny(struct attempt *attempt, size_t layer)
{
	struct ip inner = address_unwrap(attempt->address);
	const struct statement *deny =
		find_deny(attempt, layer, &inner, attempt->place.shape == PATTERN_RANGE);

	if (deny || ip_equal(&inner, attempt->address))
		return deny;
	return find_deny(attempt, layer, attempt->address, false);
}

static bool is_loopback(const struct ip *address)
{
	return address->family == AF_INET
		       ? address->bytes[0] == IN_LOOPBACKNET
		       : memcmp(address->bytes, &in6addr_loopback, sizeof(address->bytes)) == 0;
}

/* NAME_OF_HOST leads to loopback and nowhere else, and nothing else leads to the host. */
static bool breaks_host_rule(const struct attempt *attempt)
{
	if (place_is_host(&attempt->place))
		return !is_loopback(attempt->address);
	return attempt->class == ADDRESS_HOST;
}

static struct verdict judge_layer_address(struct attempt *attempt, size_t layer,
					  const struct statement *allow)
{
	const struct statement *deny = find_address_deny(attempt, layer);

	if (deny)
		return denial(REASON_DENIED_BY_RULE, deny);
	if (breaks_host_rule(attempt))
		return denial(REASON_HOST_ADDRESS, NULL);
	if (attempt->class == ADDRESS_PRIVATE && attempt->place.shape != PATTERN_RANGE &&
	    !(allow && allow->private))
		return denial(REASON_PRIVATE_ADDRESS, allow);
	return denial(REASON_NONE, NULL);
}

/*
 * Such a name leads to no address that an approval could open. It is often one that a resolver made
 * up from a search domain, and a client that got an answer for it would never try the name it
 * meant.
 */
static bool is_local_name(struct cursor name)
{
	static const char *const suffixes[] = { ".local", ".localdomain", ".internal", ".lan",
						".arpa" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (cursor_ends_with(name, suffixes[i]))
			return true;
	return !cursor_find(name, ".");
}

/* Whether the policy leaves the attempt to an approval. */
static bool is_asked(const struct attempt *attempt, const struct ruling *ruling)
{
	const struct place *place = &attempt->place;

	if (place->shape == PATTERN_RANGE ? attempt->class != ADDRESS_PUBLIC : place_is_host(place))
		return false;
	if (ruling->ask && ruling->ask->shape != PATTERN_ANY)
		return true;
	return (ruling->ask || (attempt->judge->ask && !ruling->allow)) &&
	       (place->shape == PATTERN_RANGE || !is_local_name(place->name));
}

static struct verdict judge_layer(struct attempt *attempt, size_t layer,
				  const struct ruling *ruling)
{
	bool direct = attempt->place.shape == PATTERN_RANGE;
	bool asks = !layer && is_asked(attempt, ruling), listed = ruling->allow && !ruling->ask;
	bool waived = asks || (!layer && attempt->judge->audit && !direct && !ruling->expired &&
			       !place_is_host(&attempt->place));
	struct verdict verdict = { 0 };

	attempt->progress +=
		!ruling->deny + 2U * (listed || waived) + (!listed && !waived && ruling->expired);
	if (ruling->deny)
		return denial(REASON_DENIED_BY_RULE, ruling->deny);
	if (!listed && !waived && ruling->expired)
		return denial(REASON_EXPIRED, ruling->expired);
	if (!direct && !listed && !waived)
		return denial(ruling->listed ? REASON_PORT_NOT_LISTED : REASON_NOT_LISTED, NULL);
	if (attempt->address)
		verdict = judge_layer_address(attempt, layer, ruling->allow);
	if (verdict.reason)
		return verdict;
	if (direct && !listed && !asks)
		return denial(REASON_DIRECT_ADDRESS, NULL);
	attempt->progress++;
	verdict.rule = origin_of(asks ? ruling->ask : ruling->live);
	verdict.audit = !listed && !asks;
	verdict.asks = asks;
	return verdict;
}

/* A ceiling's `secret` line only permits: it opens no TLS for a task that has no secret. */
static bool layer_inspects(const struct ruling *ruling, size_t layer)
{
	return ruling->inspect || (!layer && ruling->secret);
}

/* Adds what a layer asks of the flow. False if no client could satisfy both. */
static bool add_conditions(struct verdict *verdict, size_t layer, const struct ruling *ruling)
{
	enum check check = ruling_check(ruling->allow, ruling->port);

	if (MIN(check, verdict->check) == CHECK_TLS && MAX(check, verdict->check) == CHECK_HTTP)
		return false;
	verdict->check = MAX(check, verdict->check);
	verdict->inspect |= layer_inspects(ruling, layer);
	verdict->private_allowed =
		(!layer || verdict->private_allowed) && ruling->allow && ruling->allow->private;
	if (ruling->budget)
		verdict->allowances[verdict->allowance_count++] =
			(struct allowance){ (unsigned int)layer, statement_pattern(ruling->budget),
					    ruling->budget->amount };
	return true;
}

static struct verdict judge_attempt(struct attempt *attempt)
{
	struct verdict verdict;
	struct ruling ruling;

	attempt->end = PORT_END;
	attempt->progress = 0;
	if (attempt->address && attempt->class == ADDRESS_METADATA)
		return denial(REASON_METADATA, NULL);
	ruling = consult(attempt, 0, &attempt->place);
	verdict = judge_layer(attempt, 0, &ruling);
	if (verdict.reason)
		return verdict;
	add_conditions(&verdict, 0, &ruling);
	for (size_t layer = 1; layer <= attempt->judge->ceiling_count; layer++) {
		struct verdict bound;

		ruling = consult(attempt, layer, &attempt->place);
		bound = judge_layer(attempt, layer, &ruling);
		if (bound.reason || !add_conditions(&verdict, layer, &ruling))
			return (struct verdict){ .reason = REASON_CEILING, .rule = bound.rule };
	}
	if (verdict.asks && !attempt->judge->as_approved)
		return (struct verdict){ REASON_NOT_APPROVED, verdict.rule, .asks = true };
	if (verdict.inspect && verdict.check < CHECK_TLS)
		verdict.check = CHECK_TLS_OR_HTTP;
	return verdict;
}

/* Among denials, the one that came closest to passing tells the most. */
static unsigned int rank_of(const struct verdict *verdict, const struct attempt *attempt)
{
	if (verdict->asks)
		return RANK_ASKED;
	if (verdict->reason)
		return attempt->progress;
	return verdict->audit		  ? RANK_AUDITED
	       : verdict->private_allowed ? RANK_PRIVATE
					  : RANK_ALLOWED;
}

/* Tries 443, then one port of each run that the rules treat alike, until none could do better. */
static struct verdict judge_any_port(struct attempt *attempt)
{
	unsigned int rank, enough;
	struct verdict best;

	attempt->port = PORT_HTTPS;
	best = judge_attempt(attempt);
	rank = rank_of(&best, attempt);
	enough = attempt->listed_private ? RANK_PRIVATE : RANK_ALLOWED;
	for (attempt->port = 1; attempt->port < PORT_END && rank < enough;
	     attempt->port = attempt->end) {
		struct verdict verdict = judge_attempt(attempt);

		if (rank_of(&verdict, attempt) > rank) {
			best = verdict;
			rank = rank_of(&verdict, attempt);
		}
	}
	return (struct verdict){ best.reason, best.rule, best.audit, best.private_allowed,
				 best.asks };
}

struct verdict judge_name(const struct judge *judge, const struct name *name)
{
	struct attempt attempt = { judge, { PATTERN_EXACT, cursor_of(name->text, name->size) } };

	return judge_any_port(&attempt);
}

struct verdict judge_address(const struct judge *judge, const struct destination *destination,
			     const struct ip *address, const struct ip_list *own)
{
	struct attempt attempt = {
		.judge = judge,
		.place = place_of_destination(destination),
		.address = address,
		.class = address ? address_classify(address, own) : ADDRESS_PUBLIC,
		.port = destination->port,
	};

	if (judge->is_pod && !destination->name.size && attempt.class == ADDRESS_HOST &&
	    address_classify(address, NULL) != ADDRESS_HOST)
		attempt.class = ADDRESS_PRIVATE;
	return attempt.port ? judge_attempt(&attempt) : judge_any_port(&attempt);
}

struct verdict judge_destination(const struct judge *judge, const struct destination *destination,
				 const struct ip_list *own)
{
	return judge_address(judge, destination,
			     destination->name.size ? NULL : &destination->address, own);
}

static bool leaves_http(const struct judged_request *request)
{
	return request->upgrade == UPGRADE_OTHER || cursor_is_nocase(request->method, "CONNECT");
}

struct verdict judge_request(const struct judge *judge, const struct destination *destination,
			     const struct judged_request *request)
{
	struct verdict verdict = judge_destination(judge, destination, NULL);
	struct place place = place_of_destination(destination);

	for (size_t layer = 0; verdict.inspect && layer <= judge->ceiling_count; layer++) {
		struct ruling ruling =
			ruling_find(judge_policy_of(judge, layer), &place, destination->port);
		const struct statement *rule = ruling.live;
		enum reason reason = REASON_NONE;

		if (!layer_inspects(&ruling, layer))
			continue;
		if (ruling.request_deny)
			reason = ruling_deny_request(judge_policy_of(judge, layer), &place,
						     destination->port, request, &rule);
		if (!reason && (leaves_http(request) || (!rule && request->upgrade)))
			reason = REASON_REQUEST_NOT_LISTED;
		else if (!reason && rule)
			reason = ruling_judge_request(&ruling, request, &rule);
		if (reason)
			return denial(layer && reason != REASON_BAD_REQUEST ? REASON_CEILING
									    : reason,
				      rule);
		if (!layer)
			verdict.rule = origin_of(rule);
	}
	return verdict;
}

static bool sends_secret(const struct judge *judge, const char *secret,
			 const struct destination *destination, const struct cursor *header)
{
	struct place place = place_of_destination(destination);

	for (size_t layer = 0; layer <= judge->ceiling_count; layer++)
		if (!ruling_sends_secret(judge_policy_of(judge, layer), &place, destination->port,
					 secret, header))
			return false;
	return !judge_destination(judge, destination, NULL).reason;
}

bool judge_secret(const struct judge *judge, const char *secret,
		  const struct destination *destination, struct cursor header)
{
	return sends_secret(judge, secret, destination, &header);
}

bool judge_secret_anywhere(const struct judge *judge, const char *secret,
			   const struct destination *destination)
{
	return sends_secret(judge, secret, destination, NULL);
}

bool judge_quote_rule(const struct judge *judge, const char *rule, struct buffer *text)
{
	for (size_t layer = 0; rule && layer <= judge->ceiling_count; layer++) {
		const struct policy *policy = judge_policy_of(judge, layer);

		for (size_t i = 0; i < policy->count; i++) {
			if (policy->statements[i]->origin == rule) {
				statement_format(policy->statements[i], text);
				return true;
			}
		}
	}
	return false;
}

static const char *find_inbound(const struct policy *policy, uint16_t port)
{
	for (size_t i = 0; i < policy->inbound_count; i++)
		if (statement_has_port(policy->inbound[i], port))
			return policy->inbound[i]->origin;
	return NULL;
}

struct verdict judge_inbound(const struct judge *judge, uint16_t port)
{
	const char *rule = find_inbound(judge->policy, port);

	for (size_t i = 0; rule && i < judge->ceiling_count; i++)
		if (!find_inbound(judge->ceilings[i], port))
			return (struct verdict){ REASON_CEILING };
	return (struct verdict){ rule ? REASON_NONE : REASON_PORT_NOT_LISTED, rule };
}

uint64_t judge_limit(const struct judge *judge, enum limit limit)
{
	uint64_t smallest = JUDGE_NO_LIMIT;

	for (size_t layer = 0; layer <= judge->ceiling_count; layer++)
		smallest = MIN(smallest, judge_policy_of(judge, layer)->limits[limit]);
	return smallest;
}

uint64_t judge_or_default(enum limit limit, uint64_t amount)
{
	return limit == LIMIT_LOG && amount == JUDGE_NO_LIMIT ? JUDGE_LOG_DEFAULT : amount;
}

const char *judge_limit_name(enum limit limit)
{
	static const char *const names[LIMIT_COUNT] = {
		[LIMIT_UPLOAD] = "upload",
		[LIMIT_CONNECTIONS] = "connections",
		[LIMIT_NAMES] = "names",
		[LIMIT_LIFETIME] = "lifetime",
		[LIMIT_IDLE] = "idle",
		[LIMIT_LOG] = "log",
		[LIMIT_CONNECTION_RATE] = "rate",
		[LIMIT_BYTE_RATE] = "rate",
	};

	return names[limit];
}

enum limit judge_limit_named(struct cursor name)
{
	enum limit limit = 0;

	while (limit < LIMIT_COUNT && !cursor_is_nocase(name, judge_limit_name(limit)))
		limit++;
	return limit;
}

uint64_t judge_least_allowance(const struct verdict *verdict)
{
	uint64_t least = JUDGE_NO_LIMIT;

	for (size_t i = 0; i < verdict->allowance_count; i++)
		least = MIN(least, verdict->allowances[i].bytes);
	return least;
}

void judge_each_inspected(const struct judge *judge,
			  void (*visit)(void *context, const struct pattern *pattern,
					unsigned int layer),
			  void *context)
{
	for (unsigned int layer = 0; layer <= judge->ceiling_count; layer++) {
		const struct policy *policy = judge_policy_of(judge, layer);

		for (size_t i = 0; i < policy->count; i++) {
			const struct statement *rule = policy->statements[i];

			if (rule->inspect || (!layer && rule->kind == STATEMENT_SECRET)) {
				struct pattern pattern = statement_to_pattern(rule);

				visit(context, &pattern, layer);
			}
		}
	}
}

void judge_free_unshared(struct judge *judge, const struct judge *kept)
{
	for (size_t layer = 0; layer <= judge->ceiling_count; layer++)
		if (layer > kept->ceiling_count ||
		    judge_policy_of(judge, layer) != judge_policy_of(kept, layer))
			policy_free(judge_policy_of(judge, layer));
	*judge = (struct judge){ 0 };
}

void judge_free(struct judge *judge)
{
	judge_free_unshared(judge, &(struct judge){ 0 });
}
