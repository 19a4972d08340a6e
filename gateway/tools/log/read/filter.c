#include "gateway/tools/log/read/filter.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/json_keys.h"
#include "gateway/tools/log/read/mentions.h"
#include "gateway/tools/log/read/read.h"
#include "policy/terms/address_class.h"

/* For what a flow is wanted, which its later records do not repeat. */
struct wanted_flow {
	uint64_t number;
	bool for_address, for_indicator, for_process;
};

static struct wanted_flow flow_of(const struct filter *filter, const struct parsed_record *record)
{
	const struct wanted_flow *flow =
		record->text[FIELD_FLOW]
			? flows_find(&filter->task->flows, record->number[FIELD_FLOW])
			: NULL;

	return flow ? *flow : (struct wanted_flow){ 0 };
}

static bool matches_task(const struct filter *filter, const struct parsed_record *record)
{
	for (size_t i = 0; i < filter->tasks.count; i++) {
		const char *wanted = filter->tasks.items[i];

		if (parsed_record_is(record, FIELD_TASK_ID, wanted) ||
		    parsed_record_is(record, FIELD_TASK, wanted) ||
		    fnmatch(wanted, record->text[FIELD_TASK], 0) == 0)
			return true;
	}
	return !filter->tasks.count;
}

bool filter_has_labels(const struct strings *wanted, const json_t *labels)
{
	for (size_t i = 0; i < wanted->count; i++) {
		const char *label = wanted->items[i], *equals = strchrnul(label, '=');
		const char *value = json_string_value(
			json_object_getn(labels, label, (size_t)(equals - label)));

		if (!value || (*equals && strcmp(value, equals + 1) != 0))
			return false;
	}
	return true;
}

static void follow_task(struct filter *filter, const struct parsed_record *record)
{
	struct filter_task *task = filter->task;
	size_t before = filter->known.count;

	if (!task || !parsed_record_is(record, FIELD_TASK_ID, task->key))
		task = filter->task =
			map_get(&filter->known, record->text[FIELD_TASK_ID], sizeof(*task));
	if (!task->node)
		task->node = parsed_record_json(record, FIELD_NODE);
	if (record->text[FIELD_LABELS]) {
		json_decref(task->labels);
		task->labels = parsed_record_json(record, FIELD_LABELS);
	}
	if (filter->known.count > before)
		task->named = matches_task(filter, record);
	if (record->text[FIELD_LABELS] || filter->known.count > before)
		task->chosen = task->named && filter_has_labels(&filter->labels, task->labels);
	task->has_start |= record->event == RECORD_START;
}

static bool is_among(const struct strings *list, const char *text)
{
	return !list->count || (text && strings_have(list, text));
}

static bool is_at_or_below(struct cursor name, const char *domain)
{
	size_t size = strlen(domain);

	if (name.size > size &&
	    !(cursor_skip(&name, name.size - size - 1) && cursor_accept(&name, ".")))
		return false;
	return cursor_is_nocase(name, domain);
}

/* An SNI or a Host header is as the sandbox sent it: in any case, with a final dot or a port. */
static bool is_wanted_host(void *context, struct cursor text)
{
	const struct filter *filter = context;
	struct cursor name = cursor_before(&text, ":");

	name.size -= name.size && name.data[name.size - 1] == '.';
	for (size_t i = 0; i < filter->hosts.count; i++)
		if (is_at_or_below(name, filter->hosts.items[i]))
			return true;
	return false;
}

static bool is_wanted_address(void *context, struct cursor text)
{
	const struct filter *filter = context;
	struct ip ip, inner;

	if (!ip_parse(text, &ip))
		return false;
	inner = address_unwrap(&ip);
	for (size_t i = 0; i < filter->range_count; i++)
		if (ip_in_range(&ip, &filter->ranges[i]) || ip_in_range(&inner, &filter->ranges[i]))
			return true;
	return false;
}

static bool has_host(const struct filter *filter, const struct parsed_record *record)
{
	return !filter->hosts.count || mentions_name(record, is_wanted_host, (void *)filter);
}

static bool lies_in_wanted_range(const struct filter *filter, const char *network)
{
	struct ip_range range;

	if (!network || !ip_parse_range(cursor_of_text(network), &range))
		return false;
	for (size_t i = 0; i < filter->range_count; i++)
		if (ip_range_covers(&filter->ranges[i], &range))
			return true;
	return false;
}

static bool has_address(const struct filter *filter, const struct parsed_record *record)
{
	return !filter->range_count ||
	       mentions_address(record, is_wanted_address, (void *)filter) ||
	       lies_in_wanted_range(filter, record->text[FIELD_NETWORK]) ||
	       (!record->text[FIELD_ADDRESS] && flow_of(filter, record).for_address);
}

static bool is_indicated(void *indicators, struct cursor text)
{
	return indicators_match(indicators, text, NULL);
}

static bool is_indicated_whole(void *indicators, struct cursor text)
{
	return indicators_match(indicators, text, "");
}

static bool has_indicator(const struct filter *filter, const struct parsed_record *record)
{
	static const enum parsed_record_field named[] = { FIELD_HOST, FIELD_HOST_HEADER, FIELD_SNI,
							  FIELD_ADDRESS, FIELD_DOMAIN };
	const char *path = record->text[FIELD_PATH_BYTES] ? NULL : record->text[FIELD_PATH];

	if (!filter->indicators.added)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(named); i++)
		if (record->text[named[i]] &&
		    indicators_match(&filter->indicators, cursor_of_text(record->text[named[i]]),
				     path))
			return true;
	return mentions_answer(record, is_indicated, (void *)&filter->indicators) ||
	       mentions_open(record, is_indicated, (void *)&filter->indicators) ||
	       flow_of(filter, record).for_indicator;
}

/* A program that has removed its own file is still found by its name. */
static bool is_program(const char *exe, const char *wanted)
{
	static const char deleted[] = " (deleted)";
	const char *part = strchr(wanted, '/') ? exe : basename(exe);
	size_t mark = cursor_ends_with(cursor_of_text(part), deleted) ? strlen(deleted) : 0;
	auto_free char *bare = mem_strndup(part, strlen(part) - mark);

	return strcmp(wanted, part) == 0 || fnmatch(wanted, part, 0) == 0 ||
	       fnmatch(wanted, bare, 0) == 0;
}

static bool has_process(const struct filter *filter, const struct parsed_record *record)
{
	const char *exe = record->text[FIELD_EXE];

	if (!filter->processes.count)
		return true;
	if (!exe)
		return flow_of(filter, record).for_process;
	for (size_t i = 0; i < filter->processes.count; i++) {
		const char *wanted = filter->processes.items[i];

		if (parsed_record_is(record, FIELD_PID, wanted) || is_program(exe, wanted))
			return true;
	}
	return false;
}

const char *filter_verdict(const struct parsed_record *record)
{
	if (record->event == RECORD_CLOSE || record->event == RECORD_RESOLVE)
		return "allow";
	if (record->event == RECORD_QUESTION)
		return "ask";
	return record->event == RECORD_GAP ? "deny" : record->text[FIELD_VERDICT];
}

static bool has_other_facts(const struct filter *filter, const struct parsed_record *record)
{
	return has_indicator(filter, record) &&
	       is_among(&filter->verdicts, filter_verdict(record)) &&
	       is_among(&filter->destinations, parsed_record_host(record)) &&
	       is_among(&filter->reasons, record->text[FIELD_REASON]) && has_host(filter, record) &&
	       has_address(filter, record);
}

bool filter_has_facts(const struct filter *filter, const struct parsed_record *record)
{
	return has_other_facts(filter, record) && has_process(filter, record);
}

bool filter_has_event(const struct filter *filter, const struct parsed_record *record)
{
	return is_among(&filter->events, record->text[FIELD_EVENT]) ||
	       is_among(&filter->events, record->text[FIELD_ATTEMPTED]);
}

bool filter_in_period(const struct filter *filter, int64_t first, int64_t last)
{
	return last >= filter->since && (!filter->has_until || first <= filter->until);
}

static bool may_hide_host(const struct filter *filter, const struct parsed_record *gap)
{
	const char *domain = gap->text[FIELD_DOMAIN];

	for (size_t i = 0; domain && i < filter->hosts.count; i++)
		if (is_at_or_below(cursor_of_text(filter->hosts.items[i]), domain))
			return true;
	return !domain && !gap->text[FIELD_NETWORK] && !gap->text[FIELD_ADDRESS];
}

static bool may_hide_address(const struct filter *filter, const struct parsed_record *gap)
{
	const char *network = gap->text[FIELD_NETWORK];
	struct ip_range range;

	if (!network || !ip_parse_range(cursor_of_text(network), &range))
		return !gap->text[FIELD_ADDRESS];
	for (size_t i = 0; i < filter->range_count; i++)
		if (ip_in_range(&filter->ranges[i].first, &range))
			return true;
	return false;
}

static bool may_hide_event(const struct filter *filter, const struct parsed_record *gap)
{
	static const enum parsed_record_event attempts[] = { RECORD_DNS, RECORD_CONNECT,
							     RECORD_HTTP, RECORD_TLS,
							     RECORD_PACKET };

	for (size_t i = 0; !gap->text[FIELD_ATTEMPTED] && i < ARRAY_SIZE(attempts); i++)
		if (is_among(&filter->events, parsed_record_events[attempts[i]]))
			return true;
	return false;
}

/* Whether a gap counts attempts that could have been chosen, had they been described. */
static bool may_hide(const struct filter *filter, const struct parsed_record *gap)
{
	return is_among(&filter->verdicts, "deny") &&
	       (!gap->text[FIELD_REASON] || is_among(&filter->reasons, gap->text[FIELD_REASON])) &&
	       (filter_has_event(filter, gap) || may_hide_event(filter, gap)) &&
	       (has_host(filter, gap) || may_hide_host(filter, gap)) &&
	       (has_address(filter, gap) || may_hide_address(filter, gap));
}

/* A flow is forgotten only at the record after its `close`, for filter_has_facts(). */
static void follow_flows(struct filter *filter, const struct parsed_record *record)
{
	struct filter_task *task = filter->task;
	struct wanted_flow flow = { record->number[FIELD_FLOW] };

	flows_remove(&task->flows, task->closed);
	task->closed = record->event == RECORD_CLOSE ? flow.number : 0;
	if (record->event != RECORD_CONNECT || !record->allowed)
		return;
	flow.for_address = filter->range_count && has_address(filter, record);
	flow.for_indicator = filter->indicators.added &&
			     mentions_answer(record, is_indicated_whole, &filter->indicators);
	flow.for_process = filter->processes.count && has_process(filter, record);
	if (flow.for_address || flow.for_indicator || flow.for_process)
		*(struct wanted_flow *)flows_get(&task->flows, flow.number, sizeof(flow)) = flow;
}

bool filter_match(struct filter *filter, const struct parsed_record *record)
{
	uint64_t attempts = record->number[FIELD_COUNT];

	follow_task(filter, record);
	if (filter->range_count || filter->processes.count || filter->indicators.added)
		follow_flows(filter, record);
	if (!filter->task->chosen || !filter_in_period(filter, record->time, record->last_time))
		return false;
	if (!filter_has_event(filter, record) || !filter_has_facts(filter, record)) {
		filter->undecided +=
			record->event == RECORD_GAP && may_hide(filter, record) ? attempts : 0;
		if (filter->processes.count && !record->text[FIELD_EXE] &&
		    (record->denied || record->event == RECORD_CONNECT) &&
		    filter_has_event(filter, record) && has_other_facts(filter, record))
			filter->unnamed += attempts;
		return false;
	}
	if (record->time < filter->since ||
	    (filter->has_until && record->last_time > filter->until))
		filter->straddling += attempts;
	return true;
}

bool filter_divides_tasks(const struct filter *filter)
{
	return filter->labels.count || filter->hosts.count || filter->events.count ||
	       filter->verdicts.count || filter->reasons.count || filter->range_count ||
	       filter->processes.count || filter->destinations.count || filter->indicators.added ||
	       filter->since || filter->has_until;
}

void filter_caveats(const struct filter *filter, struct strings *caveats)
{
	size_t unlabelled = 0;

	for (size_t i = 0; filter->labels.count && i < filter->known.count; i++) {
		const struct filter_task *task = filter->known.items[i];

		unlabelled += task->named && !task->has_start;
	}
	strings_add_all(caveats, &filter->indicators.remarks);
	if (unlabelled)
		strings_take(
			caveats,
			mem_printf("--label may have missed %zu task%s whose start record was not "
				   "read; name all the pieces of a rotated log.",
				   unlabelled, log_plural(unlabelled)));
	if (filter->undecided)
		strings_take(caveats,
			     mem_printf("Up to %" PRIu64
					" more attempt%s may match, counted in gaps but "
					"not described; see `outgate log show --event gap`.",
					filter->undecided, log_plural(filter->undecided)));
	if (filter->unnamed)
		strings_take(caveats,
			     mem_printf("--process may have missed %" PRIu64
					" flow%s or denial%s whose program the log does not name.",
					filter->unnamed, log_plural(filter->unnamed),
					log_plural(filter->unnamed)));
	if (filter->straddling)
		strings_take(caveats, mem_printf("Up to %" PRIu64
						 " of these attempts lie just outside the chosen "
						 "time, in records that count a second's repeats.",
						 filter->straddling));
}

void filter_free(struct filter *filter)
{
	struct strings *lists[] = { &filter->tasks,	&filter->labels,      &filter->hosts,
				    &filter->events,	&filter->verdicts,    &filter->reasons,
				    &filter->processes, &filter->destinations };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		strings_free(lists[i]);
	for (size_t i = 0; i < filter->known.count; i++) {
		struct filter_task *task = filter->known.items[i];

		json_decref(task->labels);
		json_decref(task->node);
		flows_free(&task->flows);
	}
	map_free(&filter->known);
	indicators_free(&filter->indicators);
	free(filter->ranges);
}
