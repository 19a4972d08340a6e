#include "gateway/tools/log/replay/traffic.h"

#include <sys/param.h>

#include "base/text.h"
#include "policy/cure/missing_rule.h"
#include "policy/service.h"
#include "policy/terms/address_class.h"
#include "policy/terms/path.h"

#define SHOWN_PATH_MAX 200

struct surveying {
	struct traffic *survey;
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
	return map->count < TRAFFIC_ITEMS_MAX ? map_get(map, key, size) : map_find(map, key);
}

static struct traffic_lookup *get_lookup(struct traffic *survey, const struct name *name)
{
	auto_free char *key = key_of(&(struct destination){ *name });
	struct traffic_lookup *lookup = get_bounded(&survey->lookups, key, sizeof(*lookup));

	if (lookup)
		lookup->name = *name;
	return lookup;
}

/* Whether the record has private addresses, and no public one. */
static bool needs_private(const struct parsed_record *record)
{
	struct cursor list = parsed_record_list(record, FIELD_ADDRESSES);
	bool private = false;
	struct ip address;

	while (history_next_address(&list, &address)) {
		if (address_classify(&address, NULL) == ADDRESS_PUBLIC)
			return false;
		private |= address_classify(&address, NULL) == ADDRESS_PRIVATE;
	}
	return private;
}

static void add_lookup(struct traffic *survey, const struct parsed_record *record,
		       const struct name *name)
{
	struct traffic_lookup *lookup = get_lookup(survey, name);

	if (!lookup) {
		survey->unlisted += record->number[FIELD_COUNT];
		return;
	}
	lookup->count += record->number[FIELD_COUNT];
	lookup->private |= needs_private(record);
}

static void add_connect(struct surveying *surveying, const struct policy *policy,
			const struct parsed_record *record, const struct destination *to)
{
	auto_free char *key = key_of(to);
	struct traffic_use *use = get_bounded(&surveying->survey->uses, key, sizeof(*use));
	struct traffic_lookup *lookup =
		to->name.size ? get_lookup(surveying->survey, &to->name) : NULL;

	if (!use) {
		error_format(&surveying->fault,
			     "the logs have more than %d destinations; give fewer",
			     TRAFFIC_ITEMS_MAX);
		return;
	}
	use->usage.to = *to;
	use->usage.private |= needs_private(record);
	use->resolved |=
		!to->name.size || record->text[FIELD_ADDRESSES] || record->text[FIELD_UNVETTED];
	suggest_add_connections(&use->usage, policy, record->number[FIELD_COUNT],
				record->text[FIELD_AUDIT]);
	use->usage.approved += record->text[FIELD_APPROVED] ? record->number[FIELD_COUNT] : 0;
	if (lookup)
		lookup->connected = true;
}

/* A request passes again only if all that a server might take it for does. */
static int add_readings(struct usage *usage, const struct policy *policy,
			const struct parsed_record *record, struct error *err)
{
	auto_overrides struct overrides overrides = { 0 };
	struct judged_request sent, reading;
	bool inexact;

	if (!history_request(record, &sent))
		return 0;
	history_overrides(record, &overrides);
	inexact = history_path_is_inexact(record) || history_overrides_are_inexact(&overrides);
	for (size_t i = 0; overrides_reading(&overrides, &sent, i, &reading); i++)
		if (suggest_add_request(usage, policy, &reading, inexact, err) < 0)
			return -1;
	return 0;
}

/* An `http` or a `close` record. */
static void add_detail(struct surveying *surveying, const struct policy *policy,
		       const struct parsed_record *record, const struct destination *to)
{
	auto_free char *key = key_of(to);
	struct traffic_use *use = map_find(&surveying->survey->uses, key);
	struct cursor secrets = parsed_record_list(record, FIELD_SECRETS), secret;
	struct ip reached;

	if (!use)
		return;
	if (record->text[FIELD_ADDRESS] &&
	    ip_parse(cursor_of_text(record->text[FIELD_ADDRESS]), &reached))
		use->usage.private |= address_classify(&reached, NULL) == ADDRESS_PRIVATE;
	if (add_readings(&use->usage, policy, record, &surveying->fault) < 0)
		return;
	while (parsed_record_list_next(&secrets, &secret))
		suggest_add_secret(&use->usage, policy, secret);
}

static char *format_target(const struct destination *to, const struct judged_request *request)
{
	auto_buffer struct buffer text = { 0 };

	buffer_add_text(&text, destination_format(to).text);
	if (request)
		buffer_printf(&text, " %.*s %.*s", (int)MIN(request->method.size, METHOD_SIZE_MAX),
			      (const char *)request->method.data, SHOWN_PATH_MAX,
			      (const char *)request->path.data);
	return text_printable(buffer_text(&text));
}

static void add_denial(struct traffic *survey, const struct policy *policy,
		       const struct parsed_record *record, const struct destination *to)
{
	struct judged_request held;
	const struct judged_request *request =
		history_refused_request(record, &held) ? &held : NULL;
	enum reason reason = history_reason(record);
	auto_free char *place = key_of(to), *target = format_target(to, request);
	auto_free char *key = mem_printf("%s %s %02d", place, target, reason);
	auto_with(missing_rule_free) struct missing_rule remedy = { 0 };
	struct traffic_denial *denial = NULL;

	if (reason && reason < REASON_COUNT)
		denial = get_bounded(&survey->denials, key, sizeof(*denial));
	if (!denial) {
		survey->unlisted += record->number[FIELD_COUNT];
		return;
	}
	denial->count += record->number[FIELD_COUNT];
	if (denial->target)
		return;
	denial->target = take_pointer(&target);
	denial->reason = reason;
	if (missing_rule_find(&remedy, policy, reason, to, request))
		denial->rule = mem_strdup(buffer_text(&remedy.rule));
}

static void add_limits(struct traffic *survey, struct policy *policy)
{
	const struct judge alone = { policy };

	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		survey->limits[limit] = MAX(survey->limits[limit], judge_limit(&alone, limit));
}

/*
 * A question for a service name counts as one for its host, whose rule will cover it. The name
 * stays if a rule for it alone decided, since one for the host would open more, or lift nothing.
 */
static void strip_service(const struct judge *judge, const struct parsed_record *record,
			  struct name *name)
{
	const struct name asked = *name;
	enum service service;
	struct name host;

	service_judge(judge, &asked, name, &service);
	if (record->allowed && service_split(&asked, &host) && !judge_name(judge, &host).reason)
		*name = host;
}

static void on_entry(void *context, struct history_task *task, const struct parsed_record *record)
{
	struct surveying *surveying = context;
	struct traffic *survey = surveying->survey;
	struct policy *policy =
		task->logged.judge.policy ? task->logged.judge.policy : surveying->empty;
	struct destination to;
	bool is_aimed = record->event != RECORD_GAP && history_destination(record, &to);

	if (is_aimed && record->event == RECORD_DNS && to.name.size)
		strip_service(task->logged.judge.policy ? &task->logged.judge
							: &(struct judge){ policy },
			      record, &to.name);
	if (!task->state || record->event == RECORD_POLICY)
		add_limits(survey, policy);
	survey->tasks += !task->state;
	task->state = survey;
	if (!is_aimed || parsed_record_is_inbound(record)) {
		if (record->event == RECORD_GAP || record->denied)
			survey->unlisted += record->number[FIELD_COUNT];
	} else if (record->denied) {
		add_denial(survey, policy, record, &to);
	} else if (record->allowed && record->event == RECORD_DNS && to.name.size) {
		add_lookup(survey, record, &to.name);
	} else if (record->allowed && record->event == RECORD_CONNECT && to.port) {
		add_connect(surveying, policy, record, &to);
	} else if ((record->allowed && record->event == RECORD_HTTP) ||
		   record->event == RECORD_CLOSE) {
		add_detail(surveying, policy, record, &to);
	}
}

int traffic_read(struct traffic *survey, const struct strings *paths, struct error *err)
{
	struct surveying surveying = { survey, policy_new() };
	struct history history = { .on_entry = on_entry,
				   .context = &surveying,
				   .filter = survey->filter };
	int result =
		policy_seal(surveying.empty, err) < 0 ? -1 : history_read(&history, paths, err);

	policy_free(surveying.empty);
	survey->tally = history.tally;
	map_sort_by_key(&survey->uses);
	map_sort_by_key(&survey->lookups);
	map_sort_by_key(&survey->denials);
	if (result == 0 && *surveying.fault.text)
		return error_set(err, "%s", surveying.fault.text);
	return result;
}

void traffic_free(struct traffic *survey)
{
	for (size_t i = 0; i < survey->uses.count; i++)
		suggest_free(&((struct traffic_use *)survey->uses.items[i])->usage);
	for (size_t i = 0; i < survey->denials.count; i++) {
		struct traffic_denial *denial = survey->denials.items[i];

		free(denial->target);
		free(denial->rule);
	}
	map_free(&survey->uses);
	map_free(&survey->lookups);
	map_free(&survey->denials);
}
