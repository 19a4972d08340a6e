#include "gateway/tools/log/replay/proposal.h"

#include "policy/analysis/lint.h"
#include "policy/load/presets.h"

struct proposing {
	json_t *list;
	const struct usage *usage;
	size_t statements;
};

static bool is_shared(const struct destination *to)
{
	return to->name.size &&
	       lint_reaches_strangers(&(struct pattern){ PATTERN_EXACT, to->name });
}

static void add_statement(void *context, const char *statement, uint64_t requests)
{
	struct proposing *proposing = context;
	const struct usage *usage = proposing->usage;
	bool is_allow = strncmp(statement, "allow ", strlen("allow ")) == 0;

	json_array_append_new(
		proposing->list,
		json_pack("{ss so* so* so* so* so*}", "statement", statement, "connections",
			  json_optional_number(is_allow && !requests ? usage->connections : 0),
			  "requests", json_optional_number(requests), "audited",
			  json_optional_number(is_allow ? usage->audited : 0), "approved",
			  json_optional_number(is_allow ? usage->approved : 0), "shared",
			  is_allow && !requests && is_shared(&usage->to) ? json_true() : NULL));
	proposing->statements++;
}

static void add_unused(json_t *unused, const char *target, const char *why, uint64_t count)
{
	json_array_append_new(unused, json_pack("{ss ss sI}", "target", target, "why", why, "count",
						(json_int_t)count));
}

static void add_uses(struct traffic *survey, bool lookups, json_t *rules, json_t *unused)
{
	for (size_t i = 0; i < survey->uses.count; i++) {
		struct traffic_use *use = survey->uses.items[i];
		struct proposing proposing = { rules, &use->usage };

		if (use->resolved || lookups)
			suggest_each_statement(&use->usage, add_statement, &proposing);
		if (!proposing.statements)
			add_unused(unused, destination_format(&use->usage.to).text,
				   use->resolved ? "no_request" : "not_resolved",
				   use->usage.connections);
	}
}

/*
 * No rule allows a look-up without opening a port, and a name that is only asked for is how data
 * leaves through DNS. So these become rules only on request.
 */
static void add_lookups(const struct traffic *survey, bool lookups, json_t *rules, json_t *unused)
{
	for (size_t i = 0; i < survey->lookups.count; i++) {
		const struct traffic_lookup *lookup = survey->lookups.items[i];

		if (lookup->connected)
			continue;
		/* Port 9 is discard (RFC 863), the least that a rule can open. */
		if (lookups)
			json_array_append_new(
				rules, json_pack("{so sI}", "statement",
						 json_sprintf("allow %s:9%s", lookup->name.text,
							      lookup->private ? " private" : ""),
						 "lookups", (json_int_t)lookup->count));
		else
			add_unused(unused, lookup->name.text, "only_looked_up", lookup->count);
	}
}

static void add_limits(const struct traffic *survey, json_t *rules)
{
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
		auto_buffer struct buffer text = { 0 };

		if (survey->limits[limit] == JUDGE_NO_LIMIT)
			continue;
		suggest_format_limit(limit, survey->limits[limit], &text);
		json_array_append_new(rules, json_pack("{ss}", "statement", buffer_text(&text)));
	}
}

/* Only such a destination can be left to a preset or a wildcard without losing a condition. */
static bool is_plain(const struct traffic_use *use)
{
	return use->resolved && use->usage.to.name.size && use->usage.opaque &&
	       !use->usage.private && use->usage.upload == JUDGE_NO_LIMIT &&
	       use->usage.check != CHECK_NONE;
}

static void offer_preset(const struct traffic *survey, const char *name, json_t *offers)
{
	auto_with(judge_free) struct judge judge = { policy_new() };
	json_int_t covered = 0, opened;
	struct error err;

	if (policy_add_preset(judge.policy, name, &err) < 0 || policy_seal(judge.policy, &err) < 0)
		return;
	opened = (json_int_t)policy_statement_count(judge.policy);
	for (size_t i = 0; i < survey->uses.count; i++) {
		const struct traffic_use *use = survey->uses.items[i];
		struct verdict verdict = judge_destination(&judge, &use->usage.to, NULL);

		covered += is_plain(use) && !verdict.reason && !verdict.inspect;
	}
	if (covered)
		json_array_append_new(offers, json_pack("{so sI sI}", "statement",
							json_sprintf("use %s", name), "covers",
							covered, "adds", opened - covered));
}

static void offer_wildcards(const struct traffic *survey, json_t *offers)
{
	auto_json json_t *counts = json_object();
	const char *statement;
	json_t *count;

	for (size_t i = 0; i < survey->uses.count; i++) {
		const struct traffic_use *use = survey->uses.items[i];
		const char *dot = strchr(use->usage.to.name.text, '.');
		auto_free char *text = NULL;
		struct pattern below = { PATTERN_BELOW };

		if (!is_plain(use) || !dot || !name_parse(cursor_of_text(dot + 1), &below.name) ||
		    lint_reaches_strangers(&below))
			continue;
		text = mem_printf("allow *.%s:%u", below.name.text, use->usage.to.port);
		json_object_set_new(counts, text, json_integer(json_get_integer(counts, text) + 1));
	}
	json_object_foreach(counts, statement, count)
		if (json_integer_value(count) >= PROPOSAL_SIBLINGS)
			json_array_append_new(offers, json_pack("{ss sO}", "statement", statement,
								"covers", count));
}

static void add_denials(const struct traffic *survey, json_t *denied)
{
	for (size_t i = 0; i < survey->denials.count; i++) {
		const struct traffic_denial *denial = survey->denials.items[i];

		json_array_append_new(
			denied,
			json_pack("{ss ss sI so*}", "target", denial->target, "reason",
				  reason_name(denial->reason), "count", (json_int_t)denial->count,
				  "statement",
				  denial->rule ? json_sprintf("allow %s", denial->rule) : NULL));
	}
}

json_t *proposal_make(struct traffic *survey, bool lookups)
{
	json_t *rules = json_array(), *offers = json_array();
	json_t *unused = json_array(), *denied = json_array();

	add_uses(survey, lookups, rules, unused);
	add_lookups(survey, lookups, rules, unused);
	add_limits(survey, rules);
	for (size_t i = 0; presets_name(i); i++)
		offer_preset(survey, presets_name(i), offers);
	offer_wildcards(survey, offers);
	add_denials(survey, denied);
	return mem_check(json_pack("{so so so so sI sI}", "rules", rules, "offers", offers,
				   "unused", unused, "denied", denied, "tasks",
				   (json_int_t)survey->tasks, "unlisted",
				   (json_int_t)survey->unlisted));
}
