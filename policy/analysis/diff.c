/*
 * The patterns of both policies cut all hosts into places, and their ports cut each place into runs
 * on which neither ruling changes. Comparing the two rulings on every run therefore misses nothing.
 * Most comparisons are made twice, with the sides swapped: what only the new side has opens, and
 * what only the old side has closes.
 */
#include "policy/analysis/diff.h"

#include <sys/param.h>

#include "base/units.h"
#include "policy/analysis/requests.h"
#include "policy/push.h"
#include "policy/sigv4.h"

struct side {
	const struct policy *policy;
	const char *effect; /* of what only this side allows */
	struct ruling ruling;
};

/* A change at the current place, with the ports on which it has been seen. */
struct note {
	struct diff_change change;
	char *detail;
	struct ports ports;
};

struct diff {
	struct side old, new;
	const struct place *place;
	struct port_range run;
	struct note *notes;
	size_t note_count, change_count;
	diff_report_fn *report;
	void *context;
};

static void flush_notes(struct diff *diff)
{
	for (struct note *each = diff->notes; diff->note_count; each++, diff->note_count--) {
		struct destination_text pattern = place_format(diff->place);
		auto_buffer struct buffer ports = { 0 };

		if (each->ports.ranges[0].first == 1 && each->ports.ranges[0].last == UINT16_MAX)
			buffer_add_text(&ports, "*");
		else
			ports_format(each->ports.ranges, each->ports.count, &ports);
		each->change.pattern = pattern.text;
		each->change.ports = buffer_text(&ports);
		each->change.detail = each->detail;
		diff->report(diff->context, &each->change);
		diff->change_count++;
		free(each->detail);
	}
	free(take_pointer(&diff->notes));
}

static void note_change(struct diff *diff, struct diff_change change)
{
	struct note *each;

	for (size_t i = 0; i < diff->note_count; i++) {
		each = &diff->notes[i];
		if (strcmp(each->detail, change.detail) == 0 &&
		    strcmp(each->change.effect, change.effect) == 0 &&
		    each->change.new ==
			    change.new &&ports_add(&each->ports, diff->run.first, diff->run.last))
			return;
	}
	diff->notes = mem_grow(diff->notes, diff->note_count, sizeof(*diff->notes));
	each = &diff->notes[diff->note_count++];
	*each = (struct note){ change, mem_strdup(change.detail), { .count = 1, { diff->run } } };
}

static void note(struct diff *diff, const char *effect, const char *aspect, const char *detail)
{
	note_change(diff, (struct diff_change){ effect, aspect, .detail = detail });
}

static bool is_opaque(const struct side *side)
{
	return !side->ruling.inspect && !side->ruling.secret;
}

static void note_connection(struct diff *diff, const struct side *side)
{
	const struct ruling *ruling = &side->ruling;
	auto_buffer struct buffer terms = { 0 };

	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie)) {
		auto_buffer struct buffer options = { 0 };

		if (tie->expired)
			continue;
		statement_format_options(tie, &options);
		if (options.size || terms.size || (ruling->inspect && ruling_next_tie(ruling, tie)))
			buffer_printf(&terms, "%s%s", terms.size ? ", and " : "",
				      options.size ? buffer_text(&options) + 1 : "any request");
	}
	if (ruling->narrow && ruling->budget && !statement_is_narrow(ruling->budget))
		buffer_printf(&terms, ", within upload=%s",
			      units_exact_size(ruling->budget->amount).text);
	note(diff, side->effect, "connection", buffer_text(&terms));
}

/* Appends the parts of `set` that the other side allows too. */
static void add_exceptions(const struct requests *set, const struct side *other, struct buffer *out)
{
	const struct ruling *ruling = &other->ruling;
	const char *lead = ", other than ";

	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie)) {
		for (size_t i = 0; i < requests_count(tie, false); i++) {
			struct requests common;

			if (!requests_intersect(set, requests_at(tie, i, false), &common))
				continue;
			buffer_add_text(out, lead);
			common.websocket = false;
			requests_format(&common, out);
			lead = ", ";
		}
	}
}

static void compare_requests(struct diff *diff, const struct side *side, const struct side *other)
{
	const struct ruling *ruling = &side->ruling;

	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie)) {
		for (size_t i = 0; i < requests_count(tie, is_opaque(side)); i++) {
			struct requests set = requests_at(tie, i, is_opaque(side));
			auto_buffer struct buffer detail = { 0 };

			if (requests_within_ruling(&set, &other->ruling, is_opaque(other)) ||
			    requests_find_deny(&set, side->policy, diff->place, diff->run.first))
				continue;
			requests_format(&set, &detail);
			add_exceptions(&set, other, &detail);
			note_change(diff,
				    (struct diff_change){ side->effect, "request",
							  .detail = buffer_text(&detail),
							  .method = set.method, .path = set.path,
							  .websocket = set.websocket });
		}
	}
}

/* What only the other side's `deny` lines refuse, whether or not an allow here lists it. */
static void compare_denied(struct diff *diff, const struct side *side, const struct side *other)
{
	struct walk walk = index_walk(&other->policy->index, diff->place);
	const struct statement *deny;

	while (other->ruling.request_deny &&
	       (deny = index_next_live(&walk, STATEMENT_DENY, diff->run.first))) {
		if (!statement_denies_requests(deny))
			continue;
		for (size_t i = 0; i < requests_count(deny, false); i++) {
			struct requests set = requests_at(deny, i, false);
			auto_buffer struct buffer detail = { 0 };

			if (requests_find_deny(&set, side->policy, diff->place, diff->run.first))
				continue;
			requests_format(&set, &detail);
			buffer_add_text(&detail,
					side == &diff->new ? ", no longer denied" : ", by a deny");
			note_change(diff,
				    (struct diff_change){ side->effect, "request",
							  .detail = buffer_text(&detail),
							  .method = set.method, .path = set.path });
		}
	}
}

static void note_push(struct diff *diff, const struct side *side, const struct requests *set,
		      const char *refs)
{
	auto_free char *detail =
		mem_printf("git pushes to %s, on %s", refs ? refs : "any ref, and deletions",
			   set->path ? set->path : "any path");

	note_change(diff, (struct diff_change){ side->effect, "push", .detail = detail,
						.path = set->path, .ref = refs });
}

/* Where the other side has no `push=`, its requests tell all. */
static void compare_pushes(struct diff *diff, const struct side *side, const struct side *other)
{
	const struct ruling *ruling = &side->ruling;
	bool narrowed = ruling_first_push(ruling);

	if (!ruling_first_push(&other->ruling))
		return;
	for (const struct statement *tie = ruling->allow; tie; tie = ruling_next_tie(ruling, tie)) {
		for (size_t i = 0; i < requests_count(tie, false); i++) {
			struct requests set = requests_at(tie, i, false);

			if (!requests_may_push(&set))
				continue;
			set.method = "POST";
			if (!narrowed)
				note_push(diff, side, &set, NULL);
			for (size_t j = 0; j < tie->push.count; j++)
				if (!requests_push_within(&set, tie->push.items[j], &other->ruling))
					note_push(diff, side, &set, tie->push.items[j]);
		}
	}
}

static void compare_scopes(struct diff *diff, const struct side *side, const struct side *other)
{
	struct walk walk = index_walk(&side->policy->index, diff->place);
	const struct statement *rule;

	while ((rule = index_next_live(&walk, STATEMENT_SECRET, diff->run.first))) {
		for (size_t i = 0; i < rule->sigv4.count; i++) {
			const char *scope = rule->sigv4.items[i];
			auto_free char *detail =
				mem_printf("the secret %s, to sign for %s", rule->secret, scope);

			if (!(ruling_allows(&other->ruling) &&
			      sigv4_is_listed(other->policy, diff->place, diff->run.first,
					      rule->secret, scope)))
				note_change(diff, (struct diff_change){
							  side->effect, "secret", .detail = detail,
							  .secret = rule->secret, .sigv4 = scope });
		}
	}
	if (ruling_allows(&other->ruling) &&
	    sigv4_narrows(other->policy, diff->place, diff->run.first) &&
	    !sigv4_narrows(side->policy, diff->place, diff->run.first))
		note(diff, side->effect, "credentials", "requests with other AWS keys, or none");
}

static void compare_protocols(struct diff *diff, const struct side *side, const struct side *other)
{
	static const char *const beyond[] = {
		[CHECK_NONE] = "any protocol, with no check of SNI or Host (as=tcp)",
		[CHECK_SNIFF] = "protocols other than the one that as= names",
		[CHECK_TLS] = "TLS",
		[CHECK_HTTP] = "plain HTTP",
	};
	enum check own = ruling_check(side->ruling.allow, diff->run.first);
	enum check theirs = ruling_check(other->ruling.allow, diff->run.first);

	if (own < theirs || (own == CHECK_HTTP && theirs == CHECK_TLS))
		note(diff, side->effect, "protocol", beyond[own]);
	if (is_opaque(side) && !is_opaque(other))
		note(diff, side->effect, "inspection", "traffic that is not inspected");
}

static void compare_secrets(struct diff *diff, const struct side *side, const struct side *other)
{
	struct walk walk = index_walk(&side->policy->index, diff->place);
	const struct statement *rule;

	while (side->ruling.secret &&
	       (rule = index_next_live(&walk, STATEMENT_SECRET, diff->run.first))) {
		struct cursor header = cursor_of_text(rule->header ? rule->header : "");
		auto_free char *detail = NULL;

		if (rule->sigv4.count ||
		    (ruling_allows(&other->ruling) &&
		     ruling_sends_secret(other->policy, diff->place, diff->run.first, rule->secret,
					 &header)))
			continue;
		detail = mem_printf("the secret %s, in %s%s", rule->secret,
				    !rule->header	     ? "any header"
				    : rule->header[0] == '?' ? "the query, as "
							     : "the header ",
				    rule->header ? rule->header : "");
		note_change(diff,
			    (struct diff_change){ side->effect, "secret", .detail = detail,
						  .secret = rule->secret, .header = rule->header });
	}
}

static void compare_one_way(struct diff *diff, const struct side *side, const struct side *other)
{
	if (diff->place->shape == PATTERN_RANGE && !side->ruling.deny &&
	    (other->ruling.deny || (other->ruling.request_deny && !side->ruling.request_deny)))
		note(diff, side->effect, "address", "as the address of an allowed name");
	if (!ruling_allows(&side->ruling))
		return;
	if (ruling_allows(&other->ruling)) {
		if (side->ruling.allow->private && !other->ruling.allow->private)
			note(diff, side->effect, "private", "private addresses");
		compare_protocols(diff, side, other);
		compare_requests(diff, side, other);
		compare_denied(diff, side, other);
		compare_pushes(diff, side, other);
	} else {
		note_connection(diff, side);
	}
	compare_secrets(diff, side, other);
	compare_scopes(diff, side, other);
}

/* Appends "from 5MB to none", and returns the effect. */
static const char *describe_amounts(enum limit limit, uint64_t old, uint64_t new,
				    struct buffer *out)
{
	for (size_t i = 0; i < 2; i++) {
		uint64_t amount = i ? new : old;

		buffer_add_text(out, i ? " to " : " from ");
		if (amount == JUDGE_NO_LIMIT)
			buffer_add_text(out, "none");
		else
			statement_format_limit(limit, amount, out);
	}
	return new > old ? "opens" : "closes";
}

static void compare_budgets(struct diff *diff)
{
	const struct statement *old = diff->old.ruling.budget, *new = diff->new.ruling.budget;
	uint64_t before = old ? old->amount : JUDGE_NO_LIMIT,
		 after = new ? new->amount : JUDGE_NO_LIMIT;
	auto_buffer struct buffer detail = { 0 };
	const char *effect = "changes";

	if (!ruling_allows(&diff->old.ruling) || !ruling_allows(&diff->new.ruling))
		return;
	buffer_add_text(&detail, "upload budget");
	if (before != after)
		effect = describe_amounts(LIMIT_UPLOAD, before, after, &detail);
	else if (old && new &&strcmp(statement_pattern(old), statement_pattern(new)) != 0)
		buffer_printf(&detail, " shared by %s, no longer by %s", statement_pattern(new),
			      statement_pattern(old));
	else
		return;
	note_change(diff, (struct diff_change){ effect, "upload", .detail = buffer_text(&detail),
						.limit = judge_limit_name(LIMIT_UPLOAD),
						.old = before, .new = after });
}

static void compare_place(struct diff *diff, const struct place *place)
{
	unsigned int end;

	diff->place = place;
	for (unsigned int port = 1; port < PORT_END; port = end) {
		diff->old.ruling = ruling_find(diff->old.policy, place, port);
		diff->new.ruling = ruling_find(diff->new.policy, place, port);
		end = MIN(diff->old.ruling.end, diff->new.ruling.end);
		diff->run = (struct port_range){ (uint16_t)port, (uint16_t)(end - 1) };
		compare_one_way(diff, &diff->new, &diff->old);
		compare_one_way(diff, &diff->old, &diff->new);
		compare_budgets(diff);
	}
	flush_notes(diff);
}

static void compare_limits(struct diff *diff)
{
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
		struct diff_change change = {
			.aspect = "limit",
			.limit = judge_limit_name(limit),
			.old = judge_or_default(limit, diff->old.policy->limits[limit]),
			.new = judge_or_default(limit, diff->new.policy->limits[limit]),
		};
		auto_buffer struct buffer detail = { 0 };

		if (change.old == change.new)
			continue;
		buffer_printf(&detail, "limit %s", change.limit);
		change.effect = describe_amounts(limit, change.old, change.new, &detail);
		change.detail = buffer_text(&detail);
		diff->report(diff->context, &change);
		diff->change_count++;
	}
}

static bool takes_inbound(const struct side *side, unsigned int port)
{
	return port < PORT_END &&
	       !judge_inbound(&(struct judge){ (struct policy *)side->policy }, (uint16_t)port)
			.reason;
}

/* Reports each run of ports that only `side` opens to the outside. */
static void compare_inbound(struct diff *diff, const struct side *side, const struct side *other)
{
	for (unsigned int first = 1, end; side->policy->inbound_count && first < PORT_END;
	     first = end + 1) {
		auto_buffer struct buffer detail = { 0 };

		for (end = first; takes_inbound(side, end) && !takes_inbound(other, end);)
			end++;
		if (end == first)
			continue;
		buffer_add_text(&detail, "inbound ");
		ports_format(&(struct port_range){ (uint16_t)first, (uint16_t)(end - 1) }, 1,
			     &detail);
		diff->report(
			diff->context,
			&(struct diff_change){ side->effect, "inbound",
					       .ports = buffer_text(&detail) + strlen("inbound "),
					       .detail = buffer_text(&detail) });
		diff->change_count++;
	}
}

/* Names in alphabetical order, then ranges. */
static int order_places(const void *first, const void *second)
{
	const struct place *a = first, *b = second;
	int order = memcmp(&a->range, &b->range, sizeof(a->range));

	if (!order)
		order = memcmp(a->name.data, b->name.data, MIN(a->name.size, b->name.size));
	if (!order)
		order = (int)a->name.size - (int)b->name.size;
	return order ? order : (int)a->shape - (int)b->shape;
}

static size_t list_places(const struct policy *policy, struct place *places)
{
	size_t count = 0;

	for (size_t i = 0; i < policy->count; i++)
		if (statement_is_rule(policy->statements[i]))
			count += places_of_rule(policy->statements[i], places + count);
	return count;
}

size_t diff_policies(const struct policy *old, const struct policy *new, diff_report_fn *report,
		     void *context)
{
	struct diff diff = {
		{ old, "closes" }, { new, "opens" }, .report = report, .context = context
	};
	auto_free struct place *places =
		mem_resize(NULL, 2 * (old->count + new->count), sizeof(*places));
	size_t count = list_places(old, places);

	count += list_places(new, places + count);
	qsort(places, count, sizeof(*places), order_places);
	for (size_t i = 0; i < count; i++)
		if (!i || order_places(&places[i - 1], &places[i]) != 0)
			compare_place(&diff, &places[i]);
	compare_inbound(&diff, &diff.new, &diff.old);
	compare_inbound(&diff, &diff.old, &diff.new);
	compare_limits(&diff);
	return diff.change_count;
}
