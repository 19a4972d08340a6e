/* A filter's criteria, as a person types them. */
#include "base/timestamp.h"
#include "gateway/tools/log/read/filter.h"
#include "policy/reason.h"
#include "policy/terms/name.h"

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
	return add_words(&filter->events, value, parsed_record_events, RECORD_UNKNOWN, err);
}

static int add_verdict(struct filter *filter, const char *value, struct error *err)
{
	return add_words(&filter->verdicts, value, (const char *[]){ "allow", "deny", "ask" }, 3,
			 err);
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

static int add_process(struct filter *filter, const char *value, struct error *err)
{
	if (!*value)
		return error_set(err, "give a program's name, its path, a pattern or a pid");
	strings_add(&filter->processes, value);
	return 0;
}

static int add_destination(struct filter *filter, const char *value, struct error *err)
{
	if (!*value)
		return error_set(err, "give a name or an address, as `log summary` lists it");
	strings_add(&filter->destinations, value);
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

static int add_indicators(struct filter *filter, const char *value, struct error *err)
{
	return indicators_read(&filter->indicators, value, err);
}

static int check_span(const struct filter *filter, struct error *err)
{
	if (filter->has_until && filter->until < filter->since)
		return error_set(err, "--until is earlier than --since");
	return 0;
}

static int add_since(struct filter *filter, const char *value, struct error *err)
{
	if (timestamp_parse_typed(value, timestamp_now(), false, &filter->since, err) < 0)
		return -1;
	return check_span(filter, err);
}

static int add_until(struct filter *filter, const char *value, struct error *err)
{
	filter->has_until = true;
	if (timestamp_parse_typed(value, timestamp_now(), true, &filter->until, err) < 0)
		return -1;
	return check_span(filter, err);
}

int filter_add(struct filter *filter, const char *criterion, const char *value, struct error *err)
{
	static const struct {
		const char *name;
		int (*add)(struct filter *filter, const char *value, struct error *err);
	} criteria[] = {
		{ "task", add_task },
		{ "label", add_label },
		{ "host", add_host },
		{ "address", add_address },
		{ "event", add_event },
		{ "verdict", add_verdict },
		{ "reason", add_reason },
		{ "since", add_since },
		{ "until", add_until },
		{ "process", add_process },
		{ "indicators", add_indicators },
		{ "destination", add_destination },
	};

	for (size_t i = 0; i < ARRAY_SIZE(criteria); i++)
		if (strcmp(criterion, criteria[i].name) == 0)
			return criteria[i].add(filter, value, err);
	return error_set(err, "there is no such filter");
}
