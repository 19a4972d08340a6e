#include "gateway/tools/log/replay/traffic.h"

#include <sys/param.h>

#include "base/text.h"
#include "policy/address_class.h"
#include "policy/cure/missing_rule.h"

#define SHOWN_PATH_MAX 200

struct surveying {
	struct survey *survey;
	struct policy *empty; /* stands for that of a task whose start is not logged */
	struct error fault; /* the first */
};

/* "com example www 00443", so that a domain's names sort together, and addresses after them. */
static char *key_of(const struct destination *to)
{
	auto_buffer struct buffer key = { 0 };
	size_t end = to->name.size;

	while (end) {
		const char *dot = memrchr(to->name.text, '.', end);
		size_t start = dot ? (size_t)(dot - to->name.text) + 1 : 0;

		buffer_printf(&key, "%.*s ", (int)(end - start), to->name.text + start);
		end = start ? start - 1 : 0;
	}
	if (!to->name.size) {
		buffer_add_text(&key, "~");
		text_add_hex(&key, cursor_of(&to->address, sizeof(to->address)));
	}
	return mem_printf("%s %05u", buffer_text(&key), to->port);
}

static void *get_bounded(struct map *map, const char *key, size_t size)
{
	return map->count < SURVEY_ITEMS_MAX ? map_get(map, key, size) : map_find(map, key);
}

static struct survey_lookup *get_lookup(struct survey *survey, const struct name *name)
{
	auto_free char *key = key_of(&(struct destination){ *name });
	struct survey_lookup *lookup = get_bounded(&survey->lookups, key, sizeof(*lookup));

	if (lookup)
		lookup->name = *name;
	return lookup;
}

/* Whether the record has private addresses, and no public one. */
static bool needs_private(const struct entry *entry)
{
	struct cursor list = entry_list(entry, FIELD_ADDRESSES);
	bool private = false;
	struct ip address;

	while (history_next_address(&list, &address)) {
		if (guard_classify(&address, NULL) == GUARD_PUBLIC)
			return false;
		private |= guard_classify(&address, NULL) == GUARD_PRIVATE;
	}
	return private;
}

static void add_lookup(struct survey *survey, const struct entry *entry, const struct name *name)
{
	struct survey_lookup *lookup = get_lookup(survey, name);

	if (!lookup) {
		survey->unlisted += entry->number[FIELD_COUNT];
		return;
	}
	lookup->count += entry->number[FIELD_COUNT];
	lookup->private |= needs_private(entry);
}

static void add_connect(struct surveying *surveying, const struct policy *policy,
			const struct entry *entry, const struct destination *to)
{
	auto_free char *key = key_of(to);
	struct survey_use *use = get_bounded(&surveying->survey->uses, key, sizeof(*use));
	struct survey_lookup *lookup =
		to->name.size ? get_lookup(surveying->survey, &to->name) : NULL;

	if (!use) {
		error_format(&surveying->fault,
			     "the logs have more than %d destinations; give fewer",
			     SURVEY_ITEMS_MAX);
		return;
	}
	use->usage.to = *to;
	use->usage.private |= needs_private(entry);
	use->resolved |=
		!to->name.size || entry->text[FIELD_ADDRESSES] || entry->text[FIELD_UNVETTED];
	suggest_add_connections(&use->usage, policy, entry->number[FIELD_COUNT],
				entry->text[FIELD_AUDIT]);
	if (lookup)
		lookup->connected = true;
}

/* A request passes again only if all that a server might take it for does. */
static int add_readings(struct usage *usage, const struct policy *policy, const struct entry *entry,
			struct error *err)
{
	auto_overrides struct overrides overrides = { 0 };
	struct judged_request sent, reading;
	bool inexact;

	if (!history_request(entry, &sent))
		return 0;
	history_overrides(entry, &overrides);
	inexact = history_path_is_inexact(entry) || history_overrides_are_inexact(&overrides);
	for (size_t i = 0; overrides_reading(&overrides, &sent, i, &reading); i++)
		if (suggest_add_request(usage, policy, &reading, inexact, err) < 0)
			return -1;
	return 0;
}

/* An `http` or a `close` record. */
static void add_detail(struct surveying *surveying, const struct policy *policy,
		       const struct entry *entry, const struct destination *to)
{
	auto_free char *key = key_of(to);
	struct survey_use *use = map_find(&surveying->survey->uses, key);
	struct cursor secrets = entry_list(entry, FIELD_SECRETS), secret;
	struct ip reached;

	if (!use)
		return;
	if (entry->text[FIELD_ADDRESS] &&
	    ip_parse(cursor_of_text(entry->text[FIELD_ADDRESS]), &reached))
		use->usage.private |= guard_classify(&reached, NULL) == GUARD_PRIVATE;
	if (add_readings(&use->usage, policy, entry, &surveying->fault) < 0)
		return;
	while (entry_list_next(&secrets, &secret))
		suggest_add_secret(&use->usage, policy, secret);
}

static char *format_target(const struct destination *to, const struct judged_request *request)
{
	auto_buffer struct buffer text = { 0 };

	buffer_add_text(&text, destination_format(to).text);
	if (request)
		buffer_printf(&text, " %.*s %.*s", (int)MIN(request->method.size, HTTP_METHOD_MAX),
			      (const char *)request->method.data, SHOWN_PATH_MAX,
			      (const char *)request->path.data);
	return text_printable(buffer_text(&text));
}

static void add_denial(struct survey *survey, const struct policy *policy,
		       const struct entry *entry, const struct destination *to)
{
	struct judged_request held;
	const struct judged_request *request = history_refused_request(entry, &held) ? &held : NULL;
	enum reason reason = history_reason(entry);
	auto_free char *place = key_of(to), *target = format_target(to, request);
	auto_free char *key = mem_printf("%s %s %02d", place, target, reason);
	auto_with(remedy_free) struct remedy remedy = { 0 };
	struct survey_denial *denial = NULL;

	if (reason && reason < REASON_COUNT)
		denial = get_bounded(&survey->denials, key, sizeof(*denial));
	if (!denial) {
		survey->unlisted += entry->number[FIELD_COUNT];
		return;
	}
	denial->count += entry->number[FIELD_COUNT];
	if (denial->target)
		return;
	denial->target = take_pointer(&target);
	denial->reason = reason;
	if (remedy_find(&remedy, policy, reason, to, request))
		denial->rule = mem_strdup(buffer_text(&remedy.rule));
}

static void add_limits(struct survey *survey, struct policy *policy)
{
	const struct judge alone = { policy };

	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		survey->limits[limit] = MAX(survey->limits[limit], judge_limit(&alone, limit));
}

static void on_entry(void *context, struct history_task *task, const struct entry *entry)
{
	struct surveying *surveying = context;
	struct survey *survey = surveying->survey;
	struct policy *policy =
		task->logged.judge.policy ? task->logged.judge.policy : surveying->empty;
	struct destination to;

	if (!task->state || entry->event == ENTRY_POLICY)
		add_limits(survey, policy);
	survey->tasks += !task->state;
	task->state = survey;
	if (entry->event == ENTRY_GAP || !history_destination(entry, &to)) {
		if (entry->event == ENTRY_GAP || entry->denied)
			survey->unlisted += entry->number[FIELD_COUNT];
	} else if (entry->denied) {
		add_denial(survey, policy, entry, &to);
	} else if (entry->allowed && entry->event == ENTRY_DNS && to.name.size) {
		add_lookup(survey, entry, &to.name);
	} else if (entry->allowed && entry->event == ENTRY_CONNECT && to.port) {
		add_connect(surveying, policy, entry, &to);
	} else if ((entry->allowed && entry->event == ENTRY_HTTP) || entry->event == ENTRY_CLOSE) {
		add_detail(surveying, policy, entry, &to);
	}
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(**(const char **const *)a, **(const char **const *)b);
}

int survey_read(struct survey *survey, const struct strings *paths, struct error *err)
{
	struct surveying surveying = { survey, policy_new() };
	struct history history = { .on_entry = on_entry, .context = &surveying };
	int result =
		policy_seal(surveying.empty, err) < 0 ? -1 : history_read(&history, paths, err);

	policy_free(surveying.empty);
	survey->tally = history.tally;
	map_sort(&survey->uses, compare_keys);
	map_sort(&survey->lookups, compare_keys);
	map_sort(&survey->denials, compare_keys);
	if (result == 0 && *surveying.fault.text)
		return error_set(err, "%s", surveying.fault.text);
	return result;
}

void survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->uses.count; i++)
		suggest_free(&((struct survey_use *)survey->uses.items[i])->usage);
	for (size_t i = 0; i < survey->denials.count; i++) {
		struct survey_denial *denial = survey->denials.items[i];

		free(denial->target);
		free(denial->rule);
	}
	map_free(&survey->uses);
	map_free(&survey->lookups);
	map_free(&survey->denials);
}
