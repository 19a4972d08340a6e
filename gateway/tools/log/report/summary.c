/* Follows each task to its end, for the findings and the figures. */
#include "gateway/tools/log/report/summary.h"

#include <sys/param.h>

#include "base/timestamp.h"
#include "gateway/tools/log/findings/tampering.h"
#include "gateway/tools/log/findings/thresholds.h"
#include "gateway/tools/log/report/figures.h"

/* To a follower, a copy of a running task's log is cut only when it has been silent this long. */
#define SILENCE (600 * TIMESTAMP_SECOND)

struct summary_file {
	const char *key; /* its path */
	const struct summary_task *last_task; /* the only one that can still run */
	bool live, was_live;
};

/* `matched` is the filter's word on the record. Returns whether anything of it counted. */
static bool weigh(struct summary *summary, struct summary_task *task,
		  const struct parsed_record *record, bool matched)
{
	const struct parsed_record *counted = record;
	struct parsed_record portion;
	bool fresh, listed = matched;

	if (record->event == RECORD_CLOSE && task->context->named &&
	    filter_divides_tasks(summary->filter)) {
		portion = *record;
		counted = &portion;
		matched = portions_cut(&task->portions, summary->filter, &portion,
				       &summary->doubtful_bytes);
	}
	figures_count(&task->all, record);
	fresh = watch_entry(fleet_watch(task->profile), record, task->last, matched);
	if (matched)
		figures_add(summary, task, counted, fresh);
	if (summary->on_weighed)
		summary->on_weighed(summary, record, listed, matched ? counted : NULL);
	return matched;
}

static void follow_open_flows(struct summary_task *task, const struct parsed_record *record)
{
	auto_json json_t *flows = NULL;
	json_t *flow;
	size_t i;

	if (record->event == RECORD_CLOSE && task->open && record->text[FIELD_FLOW])
		json_object_del(task->open, record->text[FIELD_FLOW]);
	if (record->event != RECORD_CHECKPOINT)
		return;
	json_decref(take_pointer(&task->open));
	flows = parsed_record_json(record, FIELD_OPEN);
	if (json_array_size(flows))
		task->open = mem_check(json_object());
	json_array_foreach(flows, i, flow) {
		auto_free char *key =
			mem_printf("%" JSON_INTEGER_FORMAT, json_get_integer(flow, "flow"));

		json_object_set(task->open, key, flow);
	}
}

/* Bytes got out even if no `close` says so: each flow left open is counted as if one did. */
static void close_open_flows(struct summary *summary, struct summary_task *task)
{
	auto_with(parsed_record_free) struct parsed_record record = { 0 };
	auto_json json_t *open = take_pointer(&task->open);
	const char *key;
	json_t *flow;

	json_object_foreach(open, key, flow) {
		auto_free char *line = NULL;
		struct cursor text;

		json_object_update_new(flow,
				       json_pack("{ss so so sI ss}", "time",
						 timestamp_format(task->last.time).text, "task",
						 json_of_text(task->name), "task_id",
						 json_of_text(task->key), "seq",
						 (json_int_t)task->next_seq - 1, "event", "close"));
		line = mem_check(json_dumps(flow, JSON_ENCODE_ANY));
		text = cursor_of_text(line);
		if (parsed_record_parse(&record, &text))
			weigh(summary, task, &record, filter_match(summary->filter, &record));
	}
}

static uint64_t beyond(const json_t *totals, const char *key, uint64_t counted)
{
	uint64_t total = (uint64_t)MAX(json_get_integer(totals, key), 0);

	return total - MIN(total, counted);
}

/* What a dead worker's flows moved last is only in the totals. It counts, with no destination. */
static void weigh_failure(struct summary *summary, struct summary_task *task,
			  const struct parsed_record *end)
{
	auto_json json_t *totals = parsed_record_json(end, FIELD_TOTALS);
	uint64_t sent, received;

	close_open_flows(summary, task);
	sent = beyond(totals, "sent", task->all.sent);
	received = beyond(totals, "received", task->all.received);
	if (sent || received)
		task->open = mem_check(json_pack("{s{sIsI}}", "", "sent", (json_int_t)sent,
						 "received", (json_int_t)received));
	fleet_add_lead(task->profile, thresholds_failure(task->last, sent));
}

static void observe(struct summary *summary, struct summary_task *task, bool settled)
{
	struct watch *watch = task->profile->watch;
	const char *key;
	json_t *flow;

	if (!watch)
		return;
	/* A record that came late may have filled a hole since. */
	watch->hole.count =
		MIN(watch->hole.count, task->next_seq - MIN(task->next_seq, task->records));
	/* The verifier looks for holes only when all has been read. */
	if (watch->hole.count && settled && summary->following)
		fleet_add_lead(task->profile,
			       tampering_lead(VERIFY_EDITED, task->profile, watch->hole.place,
					      "records are missing before this one"));
	watch_forget_open_flows(watch);
	json_object_foreach(task->open, key, flow)
		watch_open_flow(watch, flow, task->last);
	fleet_observe(&summary->fleet, task->profile, settled);
}

static void conclude(struct summary *summary, struct summary_task *task)
{
	close_open_flows(summary, task);
	portions_free(&task->portions);
	observe(summary, task, true);
}

static void take_end(struct summary *summary, struct summary_task *task,
		     const struct parsed_record *end)
{
	task->cause = mem_strdup(end->text[FIELD_CAUSE] ? end->text[FIELD_CAUSE] : "ended");
	if (strcmp(task->cause, "failure") == 0)
		weigh_failure(summary, task, end);
	if (task->profile->is_signed && !end->text[FIELD_SIGNATURE])
		fleet_add_lead(
			task->profile,
			tampering_lead(
				VERIFY_UNSIGNED, task->profile, task->last,
				"the start says that the log is signed, but the end has no signature"));
	conclude(summary, task);
}

static struct summary_task *get_task(struct summary *summary, const struct parsed_record *record)
{
	struct summary_task *task = summary->current;

	if (!task || !parsed_record_is(record, FIELD_TASK_ID, task->key))
		task = map_get(&summary->tasks, record->text[FIELD_TASK_ID], sizeof(*task));
	if (!task->name) {
		task->name = mem_strdup(record->text[FIELD_TASK]);
		task->profile = fleet_profile(&summary->fleet, record, false);
	}
	return summary->current = task;
}

static void advance(struct summary *summary, struct summary_task *task,
		    const struct parsed_record *record)
{
	uint64_t seq = record->number[FIELD_SEQ];

	if (!task->file || strcmp(task->file->key, record->path) != 0)
		task->file = map_get(&summary->files, record->path, sizeof(*task->file));
	task->file->last_task = task;
	task->file->live = record->live;
	task->last = (struct watch_place){ task->file->key, record->line_number, record->time };
	if (seq > task->next_seq)
		watch_hole(fleet_watch(task->profile), task->last, seq - task->next_seq);
	task->next_seq = MAX(task->next_seq, seq + 1);
	task->records++;
	task->changed = true;
	task->file->was_live |= record->live;
}

bool summary_add(struct summary *summary, const struct parsed_record *record)
{
	struct summary_task *task = get_task(summary, record);
	bool chosen = filter_match(summary->filter, record);

	task->context = summary->filter->task;
	task->profile->named = task->context->named;
	advance(summary, task, record);
	fleet_note(&summary->fleet, task->profile, record, task->last);
	if (task->context->named && filter_divides_tasks(summary->filter))
		portions_follow(&task->portions, summary->filter, record);
	chosen = weigh(summary, task, record, chosen);
	summary->matched += chosen;
	follow_open_flows(task, record);
	if (record->event == RECORD_END && !task->cause)
		take_end(summary, task, record);
	return chosen;
}

struct log_reader summary_reader(struct summary *summary,
				 void (*on_entry)(void *summary,
						  const struct parsed_record *record))
{
	return (struct log_reader){ on_entry,
				    verify_damage,
				    summary->following ? NULL : verify_file_end,
				    .on_line = verify_entry,
				    .context = summary,
				    .order = summary->following ? LOG_FOLLOW : LOG_BY_TIME,
				    .progress = true };
}

/* A follower may not have read yet what a task wrote just before it let go of its file. */
static bool is_cut(const struct summary *summary, struct summary_task *task)
{
	bool was_running = task->running;

	task->running =
		task->file->last_task == task &&
		((task->file->live && !summary->following) || source_is_live(task->file->key));
	if (task->running || !summary->following)
		return !task->running;
	return !was_running && !task->changed &&
	       (task->file->was_live || timestamp_now() - task->last.time > SILENCE);
}

void summary_judge(struct summary *summary)
{
	struct leads leads = { 0 };

	for (size_t i = 0; i < summary->tasks.count; i++) {
		struct summary_task *task = summary->tasks.items[i];

		if (task->changed)
			observe(summary, task, false);
		if (!task->cause && is_cut(summary, task))
			leads_add(
				&leads,
				tampering_lead(
					VERIFY_CUT, task->profile, task->last,
					"the log stops here, with no end. Flows that were open count as of the last checkpoint"));
		task->changed = false;
	}
	tampering_gather(&summary->verifier, &summary->fleet, &leads);
	findings_judge(&summary->findings, &summary->fleet, &leads, &summary->acceptances);
}

void summary_finish(struct summary *summary, const struct log_tally *tally)
{
	summary->duplicates = tally->repeats;
	verify_finish(&summary->verifier);
	for (size_t i = 0; i < summary->tasks.count; i++)
		conclude(summary, summary->tasks.items[i]);
	summary_judge(summary);
	figures_finish(summary);
}

const char *summary_task_state(const struct summary_task *task)
{
	if (task->cause)
		return task->cause;
	return task->running ? "running" : "no_end";
}

void summary_free(struct summary *summary)
{
	for (size_t i = 0; i < summary->tasks.count; i++) {
		struct summary_task *task = summary->tasks.items[i];

		free(task->name);
		free(task->cause);
	}
	for (size_t i = 0; i < summary->reasons.count; i++)
		free(((struct summary_reason *)summary->reasons.items[i])->example);
	for (size_t i = 0; i < summary->responses.count; i++)
		free(((struct summary_response *)summary->responses.items[i])->destination);
	map_free(&summary->responses);
	map_free(&summary->tasks);
	map_free(&summary->destinations);
	map_free(&summary->reasons);
	map_free(&summary->files);
	map_free(&summary->programs);
	findings_free(&summary->findings);
	fleet_free(&summary->fleet);
	accept_free(&summary->acceptances);
	verify_free(&summary->verifier);
}
