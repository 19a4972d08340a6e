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

static int add_reason(struct filter *filter, const char *value, struct error *err)
{
	const char *names[REASON_COUNT - 1];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		names[i] = reason_name((enum reason)(i + 1));
	return add_words(&filter->reasons, value, names, ARRAY_SIZE(names), err);
}

static int add_text(struct strings *list, const char *value, const char *what, struct error *err)
{
	if (!*value)
		return error_set(err, "give %s", what);
	strings_add(list, value);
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

static int add_time(struct filter *filter, const char *value, bool is_until, struct error *err)
{
	filter->has_until |= is_until;
	if (timestamp_parse_typed(value, timestamp_now(), is_until,
				  is_until ? &filter->until : &filter->since, err) < 0)
		return -1;
	if (filter->has_until && filter->until < filter->since)
		return error_set(err, "--until is earlier than --since");
	return 0;
}

int filter_add(struct filter *filter, const char *criterion, const char *value, struct error *err)
{
	static const char *const verdicts[] = { "allow", "deny", "ask" };
	struct cursor name = cursor_of_text(criterion);

	if (cursor_is(name, "task"))
		return add_text(&filter->tasks, value, "a task's name, its task_id or a pattern",
				err);
	if (cursor_is(name, "process"))
		return add_text(&filter->processes, value,
				"a program's name, its path, a pattern or a pid", err);
	if (cursor_is(name, "destination"))
		return add_text(&filter->destinations, value,
				"a name or an address, as `log summary` lists it", err);
	if (cursor_is(name, "event"))
		return add_words(&filter->events, value, parsed_record_events, RECORD_UNKNOWN, err);
	if (cursor_is(name, "verdict"))
		return add_words(&filter->verdicts, value, verdicts, ARRAY_SIZE(verdicts), err);
	if (cursor_is(name, "reason"))
		return add_reason(filter, value, err);
	if (cursor_is(name, "label"))
		return add_label(filter, value, err);
	if (cursor_is(name, "host"))
		return add_host(filter, value, err);
	if (cursor_is(name, "address"))
		return add_address(filter, value, err);
	if (cursor_is(name, "indicators"))
		return indicators_read(&filter->indicators, value, err);
	if (cursor_is(name, "since") || cursor_is(name, "until"))
		return add_time(filter, value, cursor_is(name, "until"), err);
	return error_set(err, "there is no such filter");
}
