/* Follows each task and its flows for the criteria, and counts what the log leaves undecided. */
#include "gateway/tools/log/read/filter.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/json_keys.h"
#include "gateway/tools/log/read/filter_criteria.h"
#include "gateway/tools/log/read/read.h"

static bool matches_task(const struct filter *filter, const struct parsed_record *record)
{
	for (size_t i = 0; i < filter->tasks.count; i++) {
		const char *wanted = filter->tasks.items[i];

		if (parsed_record_is(record, FIELD_TASK_ID, wanted) ||
		    parsed_record_is(record, FIELD_TASK, wanted) ||
		    fnmatch(wanted, record->text[FIELD_TASK], 0) == 0)
			return true;
	}
	return !filter->tasks.count;
}

bool filter_has_labels(const struct strings *wanted, const json_t *labels)
{
	for (size_t i = 0; i < wanted->count; i++) {
		const char *label = wanted->items[i], *equals = strchrnul(label, '=');
		const char *value = json_string_value(
			json_object_getn(labels, label, (size_t)(equals - label)));

		if (!value || (*equals && strcmp(value, equals + 1) != 0))
			return false;
	}
	return true;
}

static void follow_task(struct filter *filter, const struct parsed_record *record)
{
	struct filter_task *task = filter->task;
	size_t before = filter->known.count;

	if (!task || !parsed_record_is(record, FIELD_TASK_ID, task->key))
		task = filter->task =
			map_get(&filter->known, record->text[FIELD_TASK_ID], sizeof(*task));
	if (!task->node)
		task->node = parsed_record_json(record, FIELD_NODE);
	if (record->text[FIELD_LABELS]) {
		json_decref(task->labels);
		task->labels = parsed_record_json(record, FIELD_LABELS);
	}
	if (filter->known.count > before)
		task->named = matches_task(filter, record);
	if (record->text[FIELD_LABELS] || filter->known.count > before)
		task->chosen = task->named && filter_has_labels(&filter->labels, task->labels);
	task->has_start |= record->event == RECORD_START;
}

/* A flow is forgotten only at the record after its `close`, for filter_has_facts(). */
static void follow_flows(struct filter *filter, const struct parsed_record *record)
{
	struct filter_task *task = filter->task;
	struct wanted_flow flow;

	flows_remove(&task->flows, task->closed);
	task->closed = record->event == RECORD_CLOSE ? record->number[FIELD_FLOW] : 0;
	if (record->event != RECORD_CONNECT || !record->allowed)
		return;
	flow = filter_want_flow(filter, record);
	if (flow.for_address || flow.for_indicator || flow.for_process)
		*(struct wanted_flow *)flows_get(&task->flows, flow.number, sizeof(flow)) = flow;
}

bool filter_match(struct filter *filter, const struct parsed_record *record)
{
	uint64_t attempts = record->number[FIELD_COUNT];

	follow_task(filter, record);
	if (filter->range_count || filter->processes.count || filter->indicators.added)
		follow_flows(filter, record);
	if (!filter->task->chosen || !filter_in_period(filter, record->time, record->last_time))
		return false;
	if (!filter_has_event(filter, record) || !filter_has_facts(filter, record)) {
		if (record->event == RECORD_GAP && filter_may_hide(filter, record))
			filter->undecided += attempts;
		if (filter_lacks_only_process(filter, record))
			filter->unnamed += attempts;
		return false;
	}
	if (record->time < filter->since ||
	    (filter->has_until && record->last_time > filter->until))
		filter->straddling += attempts;
	return true;
}

bool filter_divides_tasks(const struct filter *filter)
{
	return filter->labels.count || filter->hosts.count || filter->events.count ||
	       filter->verdicts.count || filter->reasons.count || filter->range_count ||
	       filter->processes.count || filter->destinations.count || filter->indicators.added ||
	       filter->since || filter->has_until;
}

void filter_caveats(const struct filter *filter, struct strings *caveats)
{
	size_t unlabelled = 0;

	for (size_t i = 0; filter->labels.count && i < filter->known.count; i++) {
		const struct filter_task *task = filter->known.items[i];

		unlabelled += task->named && !task->has_start;
	}
	strings_add_all(caveats, &filter->indicators.remarks);
	if (unlabelled)
		strings_take(
			caveats,
			mem_printf("--label may have missed %zu task%s whose start record was not "
				   "read; name all the pieces of a rotated log.",
				   unlabelled, log_plural(unlabelled)));
	if (filter->undecided)
		strings_take(caveats,
			     mem_printf("Up to %" PRIu64
					" more attempt%s may match, counted in gaps but "
					"not described; see `outgate log show --event gap`.",
					filter->undecided, log_plural(filter->undecided)));
	if (filter->unnamed)
		strings_take(caveats,
			     mem_printf("--process may have missed %" PRIu64
					" flow%s or denial%s whose program the log does not name.",
					filter->unnamed, log_plural(filter->unnamed),
					log_plural(filter->unnamed)));
	if (filter->straddling)
		strings_take(caveats, mem_printf("Up to %" PRIu64
						 " of these attempts lie just outside the chosen "
						 "time, in records that count a second's repeats.",
						 filter->straddling));
}

void filter_free(struct filter *filter)
{
	struct strings *lists[] = { &filter->tasks,	&filter->labels,      &filter->hosts,
				    &filter->events,	&filter->verdicts,    &filter->reasons,
				    &filter->processes, &filter->destinations };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		strings_free(lists[i]);
	for (size_t i = 0; i < filter->known.count; i++) {
		struct filter_task *task = filter->known.items[i];

		json_decref(task->labels);
		json_decref(task->node);
		flows_free(&task->flows);
	}
	map_free(&filter->known);
	indicators_free(&filter->indicators);
	free(filter->ranges);
}
