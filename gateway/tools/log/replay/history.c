#include "gateway/tools/log/replay/history.h"

#include "base/map.h"
#include "gateway/shared/log/request_record.h"
#include "policy/analysis/outranked.h"
#include "policy/analysis/probe.h"
#include "policy/expiry.h"
#include "policy/service.h"

struct reading {
	struct history *history;
	struct log_reader reader;
	struct map tasks;
	struct error *err;
	bool failed, matched;
};

static void describe_layer(struct wording *wording, const struct policy *policy)
{
	if (!policy)
		return;
	for (size_t i = 0; i < policy_statement_count(policy); i++) {
		policy_statement(policy, i, &wording->text);
		buffer_add_text(&wording->text, "\n");
	}
	buffer_add_text(&wording->text,
			outranked_rules_tie(policy) ? "# plain rules tie\n\n" : "\n");
	wording->denies_addresses |= probe_denies_addresses(policy);
	probe_list_slots(policy, &wording->headers);
}

static void forget(struct wording *wording)
{
	buffer_free(&wording->text);
	strings_free(&wording->headers);
	*wording = (struct wording){ 0 };
}

void terms_describe(struct terms *terms)
{
	forget(&terms->policy);
	forget(&terms->ceilings);
	describe_layer(&terms->policy, terms->judge.policy);
	for (size_t i = 0; i < terms->judge.ceiling_count; i++)
		describe_layer(&terms->ceilings, terms->judge.ceilings[i]);
}

static bool is_same(const struct wording *a, const struct wording *b)
{
	return cursor_equal(buffer_view(&a->text), buffer_view(&b->text));
}

bool terms_equal(const struct terms *a, const struct terms *b)
{
	return a->judge.audit == b->judge.audit && a->judge.ask == b->judge.ask &&
	       is_same(&a->policy, &b->policy) && is_same(&a->ceilings, &b->ceilings);
}

struct verdict terms_judge_question(const struct terms *terms, const struct name *name,
				    struct name *host)
{
	enum service service;

	if (!terms->lacks_services)
		return service_judge(&terms->judge, name, host, &service);
	*host = *name;
	return judge_name(&terms->judge, name);
}

void terms_free(struct terms *terms)
{
	judge_free(&terms->judge);
	forget(&terms->policy);
	forget(&terms->ceilings);
}

/* An absent list is an empty policy. */
static int load_policy(const struct history_task *task, const json_t *statements,
		       struct policy **policy, struct error *err)
{
	const json_t *statement;
	size_t i;

	policy_free(*policy);
	*policy = policy_new();
	if (!task->narrow_wins)
		policy_let_plain_rules_tie(*policy);
	json_array_foreach(statements, i, statement) {
		if (!json_is_string(statement))
			return error_set(err, "statement %zu is not a string", i + 1);
		if (policy_add_statement(*policy, "logged", json_string_value(statement), err) < 0)
			return -1;
	}
	return policy_seal(*policy, err);
}

static void note_start(struct history_task *task, const struct parsed_record *record)
{
	struct judge *judge = &task->logged.judge;

	judge->audit = record->text[FIELD_AUDIT];
	judge->ask = record->text[FIELD_ASK];
	judge->as_approved = true; /* each record says whether it was */
	task->started = record->time;
	task->narrow_wins = record->text[FIELD_NARROW_WINS];
	task->logged.lacks_services = !task->narrow_wins;
}

/* A record without ceilings leaves them as they were. */
static int load_ceilings(struct history_task *task, const struct parsed_record *record,
			 struct error *err)
{
	auto_json json_t *ceilings = parsed_record_json(record, FIELD_CEILINGS);
	struct judge *judge = &task->logged.judge;

	while (ceilings && judge->ceiling_count) {
		judge->ceiling_count--;
		policy_free(take_pointer(&judge->ceilings[judge->ceiling_count]));
	}
	if (json_array_size(ceilings) > JUDGE_CEILINGS_MAX)
		return error_set(err, "more than %d ceilings", JUDGE_CEILINGS_MAX);
	for (size_t i = 0; i < json_array_size(ceilings); i++)
		if (load_policy(task, json_array_get(ceilings, i),
				&judge->ceilings[judge->ceiling_count++], err) < 0)
			return -1;
	return 0;
}

static int load_terms(struct history_task *task, const struct parsed_record *record,
		      struct error *err)
{
	auto_json json_t *statements = parsed_record_json(record, FIELD_POLICY);

	if (record->event == RECORD_START)
		note_start(task, record);
	if (load_ceilings(task, record, err) < 0 ||
	    load_policy(task, statements, &task->logged.judge.policy, err) < 0)
		return error_prefix(err, "%s:%ju: the logged policy does not load", record->path,
				    (uintmax_t)record->line_number);
	terms_describe(&task->logged);
	return 0;
}

static void end_task(struct history *history, struct history_task *task)
{
	if (history->on_task_end)
		history->on_task_end(history->context, task);
	terms_free(&task->logged);
	*task = (struct history_task){ task->key };
}

static void on_entry(void *context, const struct parsed_record *record)
{
	struct reading *reading = context;
	struct history_task *task =
		map_get(&reading->tasks, record->text[FIELD_TASK_ID], sizeof(*task));

	if (record->event == RECORD_START)
		end_task(reading->history, task);
	/* A reload does not repeat the ceilings, so it tells nothing without the start. */
	if ((record->event == RECORD_START ||
	     (record->event == RECORD_POLICY && task->logged.judge.policy)) &&
	    load_terms(task, record, reading->err) < 0) {
		reading->failed = reading->reader.stop = true;
		return;
	}
	if (filter_match(reading->history->filter, record) ||
	    (task->state && (record->event == RECORD_POLICY || record->event == RECORD_CLOSE))) {
		reading->matched = true;
		expiry_set_judge(&task->logged.judge, record->time);
		reading->history->on_entry(reading->history->context, task, record);
	}
	if (record->event == RECORD_END)
		end_task(reading->history, task);
}

int history_read(struct history *history, const struct strings *paths, struct error *err)
{
	struct reading reading = {
		.history = history,
		/* By time, since a task's records may be spread over files in any order. */
		.reader = { on_entry, .context = &reading, .order = LOG_BY_TIME, .progress = true },
		.err = err,
	};
	int result = log_read(&reading.reader, paths, err);

	for (size_t i = 0; i < reading.tasks.count; i++)
		end_task(history, reading.tasks.items[i]);
	map_free(&reading.tasks);
	history->tally = reading.reader.tally;
	if (result < 0 || reading.failed || log_tally_check(&history->tally, err) < 0)
		return -1;
	return reading.matched ? 0
			       : error_set(err, "no record matched the filters; %s",
					   log_tally_format(&history->tally).text);
}

bool history_destination(const struct parsed_record *record, struct destination *destination)
{
	const char *host =
		record->text[FIELD_HOST] ? record->text[FIELD_HOST] : record->text[FIELD_ADDRESS];

	*destination = (struct destination){ .port = (uint16_t)record->number[FIELD_PORT] };
	return host && record->number[FIELD_PORT] <= UINT16_MAX &&
	       (ip_parse(cursor_of_text(host), &destination->address) ||
		name_parse(cursor_of_text(host), &destination->name));
}

bool history_request(const struct parsed_record *record, struct judged_request *request)
{
	const char *path = record->text[FIELD_PATH] ? record->text[FIELD_PATH] : "";

	if (record->event != RECORD_HTTP || !record->text[FIELD_METHOD] ||
	    parsed_record_is(record, FIELD_METHOD, "CONNECT"))
		return false;
	*request = (struct judged_request){ cursor_of_text(record->text[FIELD_METHOD]),
					    cursor_of_text(path) };
	if (record->text[FIELD_UPGRADE])
		request->upgrade = parsed_record_is(record, FIELD_UPGRADE, "websocket")
					   ? UPGRADE_WEBSOCKET
					   : UPGRADE_OTHER;
	return true;
}

bool history_refused_request(const struct parsed_record *record, struct judged_request *request)
{
	const char *refused = record->text[FIELD_REFUSED_AS];
	struct cursor rest = cursor_of_text(refused ? refused : "");

	if (!history_request(record, request))
		return false;
	if (cursor_until(&rest, ' ', &request->method))
		request->path = rest;
	return true;
}

static void read_list(const struct parsed_record *record, enum parsed_record_field field,
		      size_t most, struct strings *list)
{
	auto_json json_t *items = record->text[field] ? parsed_record_json(record, field) : NULL;

	for (size_t i = 0; i < json_array_size(items) && i < most; i++)
		if (json_is_string(json_array_get(items, i)))
			strings_add(list, json_string_value(json_array_get(items, i)));
}

void history_overrides(const struct parsed_record *record, struct overrides *overrides)
{
	read_list(record, FIELD_OVERRIDE_METHODS, OVERRIDES_MAX + 1, &overrides->methods);
	read_list(record, FIELD_OVERRIDE_PATHS, OVERRIDES_MAX + 1, &overrides->paths);
}

void history_refs(const struct parsed_record *record, struct strings *refs)
{
	read_list(record, FIELD_REFS, REQUEST_REFS_LOGGED, refs);
}

bool history_overrides_are_inexact(const struct overrides *overrides)
{
	for (size_t i = 0; i < overrides->paths.count; i++)
		if (strlen(overrides->paths.items[i]) >= REQUEST_OVERRIDE_LOGGED ||
		    strstr(overrides->paths.items[i], "\\x"))
			return true;
	return false;
}

bool history_path_is_inexact(const struct parsed_record *record)
{
	const char *path = record->text[FIELD_PATH];

	return record->text[FIELD_PATH_BYTES] || (path && strstr(path, "\\x"));
}

bool history_next_address(struct cursor *list, struct ip *address)
{
	struct cursor item;

	while (parsed_record_list_next(list, &item))
		if (ip_parse(item, address))
			return true;
	return false;
}

enum reason history_reason(const struct parsed_record *record)
{
	enum reason reason = REASON_NONE;

	if (record->text[FIELD_REASON] && !reason_parse(record->text[FIELD_REASON], &reason))
		return REASON_COUNT;
	return reason;
}
