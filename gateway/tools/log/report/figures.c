#include "gateway/tools/log/report/figures.h"

#include <sys/param.h>

#include "gateway/tools/log/findings/describe.h"

void figures_count(struct summary_counts *counts, const struct parsed_record *record)
{
	uint64_t attempts = record->number[FIELD_COUNT];

	counts->first = counts->records++ ? MIN(counts->first, record->time) : record->time;
	counts->last = MAX(counts->last, record->last_time);
	if (record->allowed)
		add_up(&counts->allowed, attempts);
	if (record->allowed && record->text[FIELD_AUDIT])
		add_up(&counts->audited, attempts);
	if (record->denied)
		add_up(&counts->denied, attempts);
	if (record->event == RECORD_GAP)
		add_up(&counts->undescribed, attempts);
	if (record->event == RECORD_CLOSE) {
		add_up(&counts->sent, record->number[FIELD_SENT]);
		add_up(&counts->received, record->number[FIELD_RECEIVED]);
	}
}

static void note_port(struct summary_destination *destination, uint16_t port)
{
	for (size_t i = 0; i < destination->port_count; i++)
		if (destination->ports[i] == port)
			return;
	if (destination->port_count < SUMMARY_PORTS_MAX)
		destination->ports[destination->port_count++] = port;
	else
		destination->more_ports = true;
}

static void count_reason(struct summary *summary, const struct parsed_record *record)
{
	struct summary_reason *reason =
		map_get(&summary->reasons, record->text[FIELD_REASON], sizeof(*reason));
	auto_buffer struct buffer example = { 0 };

	figures_count(&reason->counts, record);
	if (reason->example)
		return;
	describe_destination(&example, record);
	reason->example = mem_strdup(buffer_text(&example));
}

static void count_response(struct summary *summary, const struct parsed_record *record)
{
	auto_buffer struct buffer destination = { 0 };
	struct summary_response *response;
	auto_free char *key = NULL;

	describe_destination(&destination, record);
	key = mem_printf("%s %s", record->text[FIELD_STATUS], buffer_text(&destination));
	response = map_get(&summary->responses, key, sizeof(*response));
	if (!response->destination)
		response->destination = mem_strdup(buffer_text(&destination));
	response->status = record->number[FIELD_STATUS];
	add_up(&response->count, record->number[FIELD_COUNT]);
	figures_count(&response->counts, record);
}

void figures_add(struct summary *summary, struct summary_task *task,
		 const struct parsed_record *record, bool fresh)
{
	const char *host = parsed_record_host(record);
	struct summary_destination *destination;

	timeline_add(&summary->timeline, record);
	figures_count(&summary->totals, record);
	figures_count(&task->counts, record);
	task->profile->chosen = true;
	if (record->text[FIELD_EXE]) {
		struct summary_program *program =
			map_get(&summary->programs, record->text[FIELD_EXE], sizeof(*program));

		figures_count(&program->counts, record);
	}
	if (record->denied && record->text[FIELD_REASON])
		count_reason(summary, record);
	if (!host)
		return;
	if (record->event == RECORD_RESPONSE && record->text[FIELD_STATUS])
		count_response(summary, record);
	destination = map_get(&summary->destinations, host, sizeof(*destination));
	figures_count(&destination->counts, record);
	destination->tasks += fresh;
	if (record->text[FIELD_PORT])
		note_port(destination, (uint16_t)record->number[FIELD_PORT]);
}

/* Largest first, measure by measure, and then by name. */
static int compare_measures(const uint64_t (*pairs)[2], size_t count, const char *a, const char *b)
{
	for (size_t i = 0; i < count; i++)
		if (pairs[i][0] != pairs[i][1])
			return pairs[i][0] > pairs[i][1] ? -1 : 1;
	return strcmp(a, b);
}

static int compare_tasks(const void *left, const void *right)
{
	const struct summary_task *a = *(void *const *)left, *b = *(void *const *)right;
	const uint64_t pairs[][2] = {
		{ a->counts.records > 0, b->counts.records > 0 },
		{ a->profile->urgency, b->profile->urgency },
		{ a->profile->findings, b->profile->findings },
		{ a->counts.denied, b->counts.denied },
		{ a->counts.sent, b->counts.sent },
	};

	return compare_measures(pairs, ARRAY_SIZE(pairs), a->name, b->name);
}

/* For any row that begins as a program's does. */
static int compare_counts(const void *left, const void *right)
{
	const struct summary_program *a = *(void *const *)left, *b = *(void *const *)right;
	const uint64_t pairs[][2] = { { a->counts.sent, b->counts.sent },
				      { a->counts.denied, b->counts.denied },
				      { a->counts.allowed, b->counts.allowed } };

	return compare_measures(pairs, ARRAY_SIZE(pairs), a->key, b->key);
}

/* A 401 first, since it tells of a credential that has failed. */
static int compare_responses(const void *left, const void *right)
{
	const struct summary_response *a = *(void *const *)left, *b = *(void *const *)right;
	const uint64_t pairs[][2] = { { a->status == 401, b->status == 401 },
				      { a->count, b->count } };

	return compare_measures(pairs, ARRAY_SIZE(pairs), a->key, b->key);
}

static void add_left_out(struct summary *summary, const struct summary_task *task)
{
	struct summary_counts *rest = &summary->left_out;

	summary->partial |= task->all.records > task->counts.records ||
			    task->all.sent > task->counts.sent ||
			    task->all.received > task->counts.received;
	add_up(&rest->allowed, task->all.allowed - task->counts.allowed);
	add_up(&rest->denied, task->all.denied - task->counts.denied);
	add_up(&rest->audited, task->all.audited - task->counts.audited);
	add_up(&rest->undescribed, task->all.undescribed - task->counts.undescribed);
	add_up(&rest->sent, task->all.sent - task->counts.sent);
	add_up(&rest->received, task->all.received - task->counts.received);
}

void figures_finish(struct summary *summary)
{
	for (size_t i = 0; i < summary->tasks.count; i++) {
		const struct summary_task *task = summary->tasks.items[i];

		if (!task->counts.records)
			continue;
		add_left_out(summary, task);
		summary->task_count++;
		summary->flagged_count += task->profile->findings > 0;
	}
	map_sort(&summary->programs, compare_counts);
	map_sort(&summary->tasks, compare_tasks);
	map_sort(&summary->destinations, compare_counts);
	map_sort(&summary->reasons, compare_counts);
	map_sort(&summary->responses, compare_responses);
}
