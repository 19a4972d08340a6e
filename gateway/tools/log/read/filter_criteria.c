/* Whether one record meets a filter's criteria. Nothing here changes the filter. */
#include "gateway/tools/log/read/filter_criteria.h"

#include <fnmatch.h>

#include "gateway/tools/log/read/mentions.h"
#include "policy/terms/address_class.h"

static struct wanted_flow flow_of(const struct filter *filter, const struct parsed_record *record)
{
	const struct wanted_flow *flow =
		record->text[FIELD_FLOW]
			? flows_find(&filter->task->flows, record->number[FIELD_FLOW])
			: NULL;

	return flow ? *flow : (struct wanted_flow){ 0 };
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

bool filter_may_hide(const struct filter *filter, const struct parsed_record *gap)
{
	return is_among(&filter->verdicts, "deny") &&
	       (!gap->text[FIELD_REASON] || is_among(&filter->reasons, gap->text[FIELD_REASON])) &&
	       (filter_has_event(filter, gap) || may_hide_event(filter, gap)) &&
	       (has_host(filter, gap) || may_hide_host(filter, gap)) &&
	       (has_address(filter, gap) || may_hide_address(filter, gap));
}

bool filter_lacks_only_process(const struct filter *filter, const struct parsed_record *record)
{
	return filter->processes.count && !record->text[FIELD_EXE] &&
	       (record->denied || record->event == RECORD_CONNECT) &&
	       filter_has_event(filter, record) && has_other_facts(filter, record);
}

struct wanted_flow filter_want_flow(const struct filter *filter,
				    const struct parsed_record *connect)
{
	return (struct wanted_flow){
		.number = connect->number[FIELD_FLOW],
		.for_address = filter->range_count && has_address(filter, connect),
		.for_indicator =
			filter->indicators.added &&
			mentions_answer(connect, is_indicated_whole, (void *)&filter->indicators),
		.for_process = filter->processes.count && has_process(filter, connect),
	};
}
