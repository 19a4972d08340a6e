#include "policy/analysis/usage.h"

#include <limits.h>
#include <sys/param.h>

#include "policy/expiry.h"
#include "policy/load/parse.h"
#include "policy/ruling.h"
#include "policy/service.h"

struct origin_index {
	uintptr_t origin;
	size_t index;
};

static int compare_origins(const void *left, const void *right)
{
	const struct origin_index *a = left, *b = right;

	return (a->origin > b->origin) - (a->origin < b->origin);
}

void usage_init(struct policy_usage *usage, struct policy *policy)
{
	*usage = (struct policy_usage){
		.judge = { policy, .as_approved = true },
		.rules = mem_alloc((policy->count + 1) * sizeof(*usage->rules)),
		.origins = mem_alloc((policy->count + 1) * sizeof(*usage->origins)),
		.first = policy->time,
	};
	for (size_t i = 0; i < policy->count; i++) {
		const struct statement *rule = policy->statements[i];

		usage->origins[i] = (struct origin_index){ (uintptr_t)rule->origin, i };
		usage->rules[i].is_rule = statement_is_rule(rule);
		usage->rules[i].expired = rule->expired;
		usage->rules[i].line = rule->used_at ? rule->used_at : rule->origin;
	}
	qsort(usage->origins, policy->count, sizeof(*usage->origins), compare_origins);
}

void usage_free(struct policy_usage *usage)
{
	for (size_t i = 0; usage->rules && i < usage->judge.policy->count; i++) {
		for (size_t j = 0; j < usage->rules[i].place_count; j++)
			suggest_free(&usage->rules[i].places[j]);
		free(usage->rules[i].places);
	}
	free(usage->rules);
	free(usage->origins);
	map_free(&usage->shared);
	judge_free(&usage->judge);
}

size_t usage_find_rule(const struct policy_usage *usage, const char *origin)
{
	const struct origin_index *found =
		bsearch(&(struct origin_index){ (uintptr_t)origin }, usage->origins,
			usage->judge.policy->count, sizeof(*found), compare_origins);

	if (!found)
		abort();
	return found->index;
}

/* A task has two bits for each rule, which say that it was counted there. */
static void add_hit(struct policy_usage *usage, const struct usage_attempt *attempt, size_t index,
		    bool shared)
{
	struct rule_usage *rule = &usage->rules[index];
	struct usage_hits *hits = shared ? &rule->shared : &rule->hits;
	size_t bit = 2 * index + shared;

	if (!*attempt->task)
		*attempt->task = mem_alloc(2 * usage->judge.policy->count / CHAR_BIT + 1);
	hits->tasks += !isset(*attempt->task, bit);
	(*attempt->task)[bit / CHAR_BIT] |= (uint8_t)(1U << bit % CHAR_BIT);
	hits->count += attempt->count;
	hits->last = MAX(hits->last, attempt->last_time);
	rule->needed |= !shared;
}

static void add_shared(struct policy_usage *usage, const struct usage_attempt *attempt,
		       const struct verdict *verdict, size_t index)
{
	auto_free char *key = NULL;
	struct shared_attempt *shared;

	add_hit(usage, attempt, index, true);
	usage->rules[index].needed |= usage->shared.count >= USAGE_SHARED_MAX;
	if (usage->rules[index].needed)
		return;
	key = mem_printf("%s %zu", destination_format(&attempt->to).text, index);
	shared = map_get(&usage->shared, key, sizeof(*shared));
	*shared = (struct shared_attempt){ shared->key, attempt->to, attempt->time, index,
					   verdict->private_allowed };
}

static void keep_ties(struct policy_usage *usage, const struct ruling *ruling)
{
	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie)) {
		struct rule_usage *rule = &usage->rules[usage_find_rule(usage, tie->origin)];

		rule->needed |= !tie->expired;
		rule->unseen |= !tie->expired;
	}
}

/* What the rule was used for at this destination; NULL once it has too many. */
static struct usage *find_place(struct policy_usage *usage, size_t index,
				const struct destination *to)
{
	struct rule_usage *rule = &usage->rules[index];
	struct usage *place;

	if (rule->place_count > USAGE_NARROWER_MAX)
		return NULL;
	for (place = rule->places; place && place < rule->places + rule->place_count; place++)
		if (place->to.port == to->port && destination_same_host(&place->to, to))
			return place;
	rule->places = mem_grow(rule->places, rule->place_count, sizeof(*place));
	place = &rule->places[rule->place_count++];
	*place = (struct usage){ *to, .private = usage->judge.policy->statements[index]->private };
	suggest_add_connections(place, usage->judge.policy, 1, false);
	return place;
}

static struct ruling begin(struct policy_usage *usage, const struct usage_attempt *attempt)
{
	usage->first = MIN(usage->first, attempt->time);
	expiry_set_time(usage->judge.policy, attempt->time);
	return ruling_for(usage->judge.policy, &attempt->to);
}

/* The index of the allow that lets it pass, or SIZE_MAX. A `deny` or an `ask` gets its hit here. */
static size_t find_allow(struct policy_usage *usage, const struct usage_attempt *attempt,
			 const struct verdict *verdict, bool counts)
{
	size_t index = verdict->rule ? usage_find_rule(usage, verdict->rule) : SIZE_MAX;

	if (verdict->rule && counts && (verdict->asks || verdict->reason == REASON_DENIED_BY_RULE))
		add_hit(usage, attempt, index, false);
	return verdict->reason || verdict->asks ? SIZE_MAX : index;
}

void usage_add_destination(struct policy_usage *usage, const struct usage_attempt *attempt)
{
	struct ruling ruling = begin(usage, attempt);
	enum service service;
	struct name host;
	struct verdict verdict =
		attempt->to.port ? judge_destination(&usage->judge, &attempt->to, NULL)
				 : service_judge(&usage->judge, &attempt->to.name, &host, &service);
	size_t index = find_allow(usage, attempt, &verdict, true);

	if (index == SIZE_MAX)
		return;
	if (attempt->to.port && attempt->opaque && verdict.inspect)
		keep_ties(usage, &ruling);
	if (!attempt->to.port || ruling.narrow) {
		add_shared(usage, attempt, &verdict, index);
		return;
	}
	add_hit(usage, attempt, index, false);
	find_place(usage, index, &attempt->to);
}

bool usage_add_address(struct policy_usage *usage, const struct usage_attempt *attempt,
		       const struct ip *address)
{
	struct verdict verdict = judge_address(&usage->judge, &attempt->to, address, NULL);

	if (verdict.reason != REASON_DENIED_BY_RULE ||
	    usage->judge.policy->statements[usage_find_rule(usage, verdict.rule)]->shape !=
		    PATTERN_RANGE)
		return true;
	find_allow(usage, attempt, &verdict, true);
	return false;
}

void usage_add_request(struct policy_usage *usage, const struct usage_attempt *attempt,
		       const struct decision_request *request)
{
	struct ruling ruling = begin(usage, attempt);
	struct verdict verdict = decision_make(&usage->judge, request).verdict;
	size_t index = find_allow(usage, attempt, &verdict,
				  !ruling.deny && verdict.reason && ruling.request_deny);
	struct usage *place;
	struct error ignored;

	if (attempt->opaque && verdict.inspect)
		keep_ties(usage, &ruling);
	if (index == SIZE_MAX)
		return;
	/* A plain rule's hits are its connections. */
	if (ruling.narrow)
		add_hit(usage, attempt, index, false);
	usage->rules[index].needed = true;
	place = find_place(usage, index, &attempt->to);
	if (place && verdict.inspect &&
	    suggest_add_request(place, usage->judge.policy, &request->sent, false, &ignored) < 0)
		usage->rules[index].unseen = true;
}

void usage_add_secret(struct policy_usage *usage, const struct usage_attempt *attempt,
		      struct cursor secret)
{
	struct place place = place_of_destination(&attempt->to);
	struct walk walk = index_walk(&usage->judge.policy->index, &place);
	const struct statement *rule;

	while ((rule = index_next_live(&walk, STATEMENT_SECRET, attempt->to.port)))
		if (cursor_is(secret, rule->secret))
			add_hit(usage, attempt, usage_find_rule(usage, rule->origin), false);
}

static void add_proposal(void *context, const char *statement, uint64_t requests)
{
	if (strncmp(statement, "allow ", strlen("allow ")) == 0)
		strings_add(context, statement);
}

/* Whether the one statement proposed is the rule again, perhaps with its options in another order.
 */
static bool is_same(const struct statement *rule, const char *proposed)
{
	auto_buffer struct buffer own = { 0 }, other = { 0 };
	struct error ignored;
	struct statement *parsed = statement_parse(cursor_of_text(proposed), &ignored);

	if (!parsed)
		return true;
	statement_format(rule, &own);
	statement_format(parsed, &other);
	statement_free(parsed);
	return cursor_equal(buffer_view(&own), buffer_view(&other));
}

void usage_propose(struct policy_usage *usage, size_t index, struct strings *narrower)
{
	const struct statement *statement = usage->judge.policy->statements[index];
	struct rule_usage *rule = &usage->rules[index];

	if (rule->unseen || rule->expired || rule->place_count > USAGE_NARROWER_MAX)
		return;
	for (size_t i = 0; i < rule->place_count; i++) {
		size_t before = narrower->count;

		suggest_each_statement(&rule->places[i], add_proposal, narrower);
		/* It took connections, but no request. */
		if (narrower->count == before) {
			strings_free(narrower);
			return;
		}
	}
	if (narrower->count > USAGE_NARROWER_MAX ||
	    (narrower->count == 1 && is_same(statement, narrower->items[0])))
		strings_free(narrower);
}
