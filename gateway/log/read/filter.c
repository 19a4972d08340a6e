#include "gateway/log/read/filter.h"

#include <fnmatch.h>

#include "gateway/log/read/moment.h"
#include "policy/guard.h"
#include "policy/name.h"
#include "policy/reason.h"

/* One of `choices`, or several with commas between them. */
static int add_words(struct strings *list, const char *value, const char *const *choices,
		     size_t count, struct error *err)
{
	struct cursor rest = cursor_of_text(value), word;
	auto_buffer struct buffer all = { 0 };

	while (cursor_split(&rest, ',', &word)) {
		size_t i = 0;

		while (i < count && !cursor_is_nocase(word, choices[i]))
			i++;
		if (i == count)
			break;
		strings_add(list, choices[i]);
		if (!rest.size)
			return 0;
	}
	for (size_t i = 0; i < count; i++)
		buffer_printf(&all, "%s%s", i ? ", " : "", choices[i]);
	return error_set(err, "'%s' is not one of %s", value, buffer_text(&all));
}

static int add_event(struct filter *filter, const char *value, struct error *err)
{
	return add_words(&filter->events, value, entry_events, ENTRY_UNKNOWN, err);
}

static int add_verdict(struct filter *filter, const char *value, struct error *err)
{
	return add_words(&filter->verdicts, value, (const char *[]){ "allow", "deny" }, 2, err);
}

static int add_reason(struct filter *filter, const char *value, struct error *err)
{
	const char *names[REASON_COUNT - 1];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		names[i] = reason_name((enum reason)(i + 1));
	return add_words(&filter->reasons, value, names, ARRAY_SIZE(names), err);
}

static int add_task(struct filter *filter, const char *value, struct error *err)
{
	if (!*value)
		return error_set(err, "give a task's name, its task_id or a pattern");
	strings_add(&filter->tasks, value);
	return 0;
}

static int add_label(struct filter *filter, const char *value, struct error *err)
{
	if (!strcspn(value, "="))
		return error_set(err, "'%s' is not KEY=VALUE or KEY", value);
	strings_add(&filter->labels, value);
	return 0;
}

static int add_address(struct filter *filter, const char *value, struct error *err)
{
	filter->ranges = mem_grow(filter->ranges, filter->range_count, sizeof(*filter->ranges));
	if (!ip_parse_range(cursor_of_text(value), &filter->ranges[filter->range_count]))
		return error_set(err, "'%s' is not an address, or a range such as 10.0.0.0/8",
				 value);
	filter->range_count++;
	return 0;
}

/* As it is pasted: of a URL, a host:port or a wildcard, the name alone counts. */
static int add_host(struct filter *filter, const char *value, struct error *err)
{
	const char *scheme_end = strstr(value, "://"), *start = scheme_end ? scheme_end + 3 : value;
	struct cursor text = cursor_of(start, strcspn(start, ":/"));
	struct name name;
	struct ip ip;

	if (ip_parse(text, &ip) || ip_parse(cursor_of_text(value), &ip))
		return error_set(err, "'%s' is an address; use --address", value);
	if (!cursor_accept(&text, "*."))
		cursor_accept(&text, ".");
	if (!name_parse(text, &name) && name_parse_unicode(text, &name, err) < 0)
		return -1;
	strings_add(&filter->hosts, name.text);
	return 0;
}

static int check_span(const struct filter *filter, struct error *err)
{
	if (filter->has_until && filter->until < filter->since)
		return error_set(err, "--until is earlier than --since");
	return 0;
}

static int add_since(struct filter *filter, const char *value, struct error *err)
{
	if (moment_parse_typed(value, moment_now(), false, &filter->since, err) < 0)
		return -1;
	return check_span(filter, err);
}

static int add_until(struct filter *filter, const char *value, struct error *err)
{
	filter->has_until = true;
	if (moment_parse_typed(value, moment_now(), true, &filter->until, err) < 0)
		return -1;
	return check_span(filter, err);
}

int filter_add(struct filter *filter, const char *criterion, const char *value, struct error *err)
{
	static const struct {
		const char *name;
		int (*add)(struct filter *filter, const char *value, struct error *err);
	} criteria[] = {
		{ "task", add_task },	    { "label", add_label }, { "host", add_host },
		{ "address", add_address }, { "event", add_event }, { "verdict", add_verdict },
		{ "reason", add_reason },   { "since", add_since }, { "until", add_until },
	};

	for (size_t i = 0; i < ARRAY_SIZE(criteria); i++)
		if (strcmp(criterion, criteria[i].name) == 0)
			return criteria[i].add(filter, value, err);
	return error_set(err, "there is no such filter");
}

static bool matches_task(const struct filter *filter, const struct entry *entry)
{
	for (size_t i = 0; i < filter->tasks.count; i++) {
		const char *wanted = filter->tasks.items[i];

		if (entry_is(entry, FIELD_TASK_ID, wanted) || entry_is(entry, FIELD_TASK, wanted) ||
		    fnmatch(wanted, entry->text[FIELD_TASK], 0) == 0)
			return true;
	}
	return !filter->tasks.count;
}

static bool matches_labels(const struct filter *filter, const json_t *labels)
{
	for (size_t i = 0; i < filter->labels.count; i++) {
		const char *wanted = filter->labels.items[i], *equals = strchrnul(wanted, '=');
		const char *value = json_string_value(
			json_object_getn(labels, wanted, (size_t)(equals - wanted)));

		if (!value || (*equals && strcmp(value, equals + 1) != 0))
			return false;
	}
	return true;
}

static void follow_task(struct filter *filter, const struct entry *entry)
{
	struct filter_task *task = filter->task;
	size_t before = filter->known.count;

	if (!task || !entry_is(entry, FIELD_TASK_ID, task->key))
		task = filter->task =
			map_get(&filter->known, entry->text[FIELD_TASK_ID], sizeof(*task));
	if (!task->node)
		task->node = entry_json(entry, FIELD_NODE);
	if (entry->text[FIELD_LABELS]) {
		json_decref(task->labels);
		task->labels = entry_json(entry, FIELD_LABELS);
	}
	if (entry->text[FIELD_LABELS] || filter->known.count > before)
		task->chosen = matches_task(filter, entry) && matches_labels(filter, task->labels);
}

static bool is_among(const struct strings *list, const char *text)
{
	for (size_t i = 0; text && i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return !list->count;
}

static bool is_before_port(uint8_t byte)
{
	return byte != ':';
}

/* An SNI or a Host header is as the sandbox sent it: in any case, with a final dot or a port. */
static bool is_wanted_host(const struct filter *filter, struct cursor text)
{
	struct cursor name = cursor_span(&text, is_before_port);

	name.size -= name.size && name.data[name.size - 1] == '.';
	for (size_t i = 0; i < filter->hosts.count; i++) {
		size_t size = strlen(filter->hosts.items[i]);
		struct cursor tail = name;

		if (name.size > size &&
		    !(cursor_skip(&tail, name.size - size - 1) && cursor_accept(&tail, ".")))
			continue;
		if (cursor_is_nocase(tail, filter->hosts.items[i]))
			return true;
	}
	return false;
}

static bool is_wanted_address(const struct filter *filter, struct cursor text)
{
	struct ip ip, inner;

	if (!ip_parse(text, &ip))
		return false;
	inner = guard_unwrap(&ip);
	for (size_t i = 0; i < filter->range_count; i++)
		if (ip_in_range(&ip, &filter->ranges[i]) || ip_in_range(&inner, &filter->ranges[i]))
			return true;
	return false;
}

/* Whether any of the fields, or any item of one that is a list, is wanted. */
static bool has_any(const struct filter *filter, const struct entry *entry,
		    const enum entry_field *fields,
		    bool (*is_wanted)(const struct filter *filter, struct cursor text))
{
	for (; *fields != FIELD_UNKNOWN; fields++) {
		struct cursor text = entry_list(entry, *fields), item;

		if (entry_fields[*fields].kind == KIND_TEXT && text.size && is_wanted(filter, text))
			return true;
		while (entry_fields[*fields].kind == KIND_LIST && entry_list_next(&text, &item))
			if (is_wanted(filter, item))
				return true;
	}
	return false;
}

/* Of a flow that has no `close` yet, or never gets one, only checkpoints tell the bytes. */
static bool has_open_flow(const struct filter *filter, const struct entry *entry,
			  const char *member,
			  bool (*is_wanted)(const struct filter *filter, struct cursor text))
{
	auto_json json_t *flows = entry_json(entry, FIELD_OPEN);

	for (size_t i = 0; i < json_array_size(flows); i++) {
		const char *text = json_get_text(json_array_get(flows, i), member);

		if (text && is_wanted(filter, cursor_of_text(text)))
			return true;
	}
	return false;
}

bool filter_match(struct filter *filter, const struct entry *entry)
{
	static const enum entry_field hosts[] = { FIELD_HOST, FIELD_SNI, FIELD_HOST_HEADER,
						  FIELD_CNAMES, FIELD_UNKNOWN };
	static const enum entry_field addresses[] = { FIELD_ADDRESS, FIELD_ADDRESSES, FIELD_SERVER,
						      FIELD_STANDIN, FIELD_UNKNOWN };

	follow_task(filter, entry);
	return filter->task->chosen && entry->last_time >= filter->since &&
	       (!filter->has_until || entry->time <= filter->until) &&
	       is_among(&filter->events, entry->text[FIELD_EVENT]) &&
	       is_among(&filter->verdicts, entry->text[FIELD_VERDICT]) &&
	       is_among(&filter->reasons, entry->text[FIELD_REASON]) &&
	       (!filter->hosts.count || has_any(filter, entry, hosts, is_wanted_host) ||
		has_open_flow(filter, entry, "host", is_wanted_host)) &&
	       (!filter->range_count || has_any(filter, entry, addresses, is_wanted_address) ||
		has_open_flow(filter, entry, "address", is_wanted_address));
}

void filter_free(struct filter *filter)
{
	struct strings *lists[] = { &filter->tasks,  &filter->labels,	&filter->hosts,
				    &filter->events, &filter->verdicts, &filter->reasons };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		strings_free(lists[i]);
	for (size_t i = 0; i < filter->known.count; i++) {
		struct filter_task *task = filter->known.items[i];

		json_decref(task->labels);
		json_decref(task->node);
	}
	map_free(&filter->known);
	free(filter->ranges);
}
