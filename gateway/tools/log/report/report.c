#include "gateway/tools/log/report/report.h"

#include "base/timestamp.h"
#include "gateway/version.h"
#include "policy/reason.h"

#define LIST_MAX 500
#define FINDINGS_MAX 2000
#define POLICIES_MAX 200
#define STATEMENTS_MAX 2000
#define POLICY_TASKS_MAX 8

/* Statements, under some ceilings. */
struct report_policy {
	const char *key;
	json_t *json;
	bool listed;
};

/* The policies that one task has had. */
struct report_use {
	const char *key; /* its task_id */
	struct report_policy **policies;
	size_t count;
	json_t *ceilings;
	bool audit;
};

/* Returns how long it was. */
static json_int_t shorten(json_t *array, size_t most)
{
	size_t size = json_array_size(array);

	while (json_array_size(array) > most)
		json_array_remove(array, json_array_size(array) - 1);
	return (json_int_t)size;
}

static json_t *policy_json(const struct parsed_record *record, const struct report_use *use)
{
	json_t *statements = parsed_record_json(record, FIELD_POLICY);
	json_int_t count = shorten(statements, STATEMENTS_MAX);

	return mem_check(json_pack("{so* so* sI sO* sb s[] si}", "sha256",
				   parsed_record_json(record, FIELD_POLICY_SHA256), "statements",
				   statements, "statement_count", count, "ceilings", use->ceilings,
				   "audit", use->audit, "tasks", "task_count", 0));
}

static void note_policy(struct report *report, const struct parsed_record *record)
{
	struct report_use *use = map_get(&report->uses, record->text[FIELD_TASK_ID], sizeof(*use));
	const char *statements = record->text[FIELD_POLICY];
	auto_free char *ceilings = NULL, *key = NULL;
	struct report_policy *policy;

	if (!use->count)
		use->audit = record->text[FIELD_AUDIT];
	if (record->text[FIELD_CEILINGS]) {
		json_decref(use->ceilings);
		use->ceilings = parsed_record_json(record, FIELD_CEILINGS);
	}
	ceilings = json_dumps(use->ceilings, JSON_COMPACT);
	key = mem_printf("%s %d %s", statements ? statements : "", use->audit,
			 ceilings ? ceilings : "");
	policy = map_get(&report->policies, key, sizeof(*policy));
	if (!policy->json)
		policy->json = policy_json(record, use);
	for (size_t i = 0; i < use->count; i++)
		if (use->policies[i] == policy)
			return;
	use->policies = mem_grow(use->policies, use->count, sizeof(struct report_policy *));
	use->policies[use->count++] = policy;
}

void report_entry(void *context, const struct parsed_record *record)
{
	struct report *report = context;

	if (record->event == RECORD_START || record->event == RECORD_POLICY)
		note_policy(report, record);
	if (summary_add(&report->summary, record) && !report->summary.on_weighed)
		sample_add(&report->sample, record);
}

void report_index(struct summary *summary, const struct parsed_record *record, bool matched,
		  const struct parsed_record *counted)
{
	row_index_add(&((struct report *)summary)->index, summary->filter, record, matched,
		      counted);
}

/* The page knows a task by its number in the index. */
static void add_member(struct report *report, json_t *object, const char *task_id)
{
	if (!json_object_get(object, "members"))
		json_object_set_new(object, "members", json_array());
	json_array_append_new(
		json_object_get(object, "members"),
		json_integer((json_int_t)row_index_task_number(&report->index, task_id)));
}

static void list_policy(json_t *list, struct report_policy *policy, const char *task)
{
	json_t *tasks = json_object_get(policy->json, "tasks"),
	       *count = json_object_get(policy->json, "task_count");

	json_integer_set(count, json_integer_value(count) + 1);
	if (json_array_size(tasks) < POLICY_TASKS_MAX)
		json_array_append_new(tasks, json_of_text(task));
	if (!policy->listed)
		json_array_append(list, policy->json);
	policy->listed = true;
}

/* In the order of the tasks, so those behind the findings come first. */
static json_t *policies_json(struct report *report)
{
	json_t *list = mem_check(json_array());

	for (size_t i = 0; i < report->summary.task_count; i++) {
		const struct summary_task *task = report->summary.tasks.items[i];
		const struct report_use *use = map_find(&report->uses, task->key);

		for (size_t j = 0; use && j < use->count; j++) {
			list_policy(list, use->policies[j], task->name);
			if (report->summary.on_weighed)
				add_member(report, use->policies[j]->json, task->key);
		}
	}
	return list;
}

/* It covers every file that was read, whatever the filters chose. */
static json_t *verification_json(const struct verifier *verifier, const struct log_tally *tally)
{
	auto_free char *conclusion = verify_conclusion(verifier);
	json_t *problems = mem_check(json_array());

	for (size_t i = 0; i < verifier->pieces.count && json_array_size(problems) < LIST_MAX;
	     i++) {
		const struct verify_piece *piece = verifier->pieces.items[i];

		if (piece->status > VERIFY_RUNNING)
			json_array_append_new(problems, verify_piece_json(piece));
	}
	return json_pack("{sb sb sb sI ss so}", "only_cut",
			 verify_count_failures(verifier) == verifier->counts[VERIFY_CUT] &&
				 !tally->unreadable_files,
			 "ok", !verify_count_failures(verifier) && !tally->unreadable_files,
			 "signatures_checked", verifier->key_count > 0, "running",
			 (json_int_t)verifier->counts[VERIFY_RUNNING], "conclusion", conclusion,
			 "problems", problems);
}

static json_t *common_json(struct report *report, const struct log_tally *tally, size_t most)
{
	json_t *data = summary_json(&report->summary, tally, most);
	json_t *policies = policies_json(report);
	json_int_t policy_count = shorten(policies, POLICIES_MAX);

	json_object_update_new(
		data, mem_check(json_pack(
			      "{ss ss so so so so sI so sI}", "version", OUTGATE_VERSION,
			      "generated", timestamp_format(timestamp_now()).text, "filters",
			      json_of_strings(&report->filters), "verification",
			      verification_json(&report->summary.verifier, tally), "timeline",
			      timeline_json(&report->summary.timeline), "policies", policies,
			      "policy_count", policy_count, "rows", sample_json(&report->sample),
			      "row_count", (json_int_t)report->sample.seen)));
	return data;
}

json_t *report_json(struct report *report, const struct log_tally *tally)
{
	json_t *data = common_json(report, tally, LIST_MAX);

	shorten(json_object_get(data, "findings"), FINDINGS_MAX);
	return data;
}

static void number_tasks(struct report *report, json_t *list, const struct map *findings)
{
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = findings->items[i];
		json_t *object = json_array_get(list, i);

		json_object_del(object, "tasks");
		json_object_del(object, "task_ids");
		json_object_del(object, "command");
		json_object_del(json_object_get(object, "filter"), "task");
		for (size_t j = 0; j < finding->task_count; j++)
			add_member(report, object, finding->tasks[j]->key);
	}
}

json_t *report_page_json(struct report *report, const struct log_tally *tally)
{
	json_t *data = common_json(report, tally, 0), *meanings = mem_check(json_object());
	const struct findings *findings = &report->summary.findings;
	const struct strings events = { (char **)parsed_record_events, RECORD_UNKNOWN };
	const struct filter *filter = report->summary.filter;

	number_tasks(report, json_object_get(data, "findings"), &findings->raised);
	number_tasks(report, json_object_get(data, "accepted"), &findings->accepted);
	number_tasks(report, json_object_get(data, "routine"), &findings->routine);
	for (enum reason reason = 1; reason < REASON_COUNT; reason++)
		json_object_set_new(meanings, reason_name(reason),
				    json_string(reason_meaning(reason)));
	json_object_update_new(
		data,
		mem_check(json_pack(
			"{so so so ss* ss*}", "meanings", meanings, "events",
			json_of_strings(&events), "logs", json_of_strings(report->summary.logs),
			"since", filter->since ? timestamp_format(filter->since).text : NULL,
			"until", filter->has_until ? timestamp_format(filter->until).text : NULL)));
	return data;
}

void report_free(struct report *report)
{
	for (size_t i = 0; i < report->policies.count; i++)
		json_decref(((struct report_policy *)report->policies.items[i])->json);
	for (size_t i = 0; i < report->uses.count; i++) {
		struct report_use *use = report->uses.items[i];

		free(use->policies);
		json_decref(use->ceilings);
	}
	map_free(&report->policies);
	map_free(&report->uses);
	strings_free(&report->filters);
	row_index_free(&report->index);
	sample_free(&report->sample);
	summary_free(&report->summary);
}
