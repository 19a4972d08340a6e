#include <sys/param.h>

#include "base/timestamp.h"
#include "gateway/tools/log/report/summary.h"
#include "policy/reason.h"

#define ROUTINE_TASKS_MAX 200

static void set_span(json_t *object, const struct summary_counts *counts)
{
	if (!counts->records)
		return;
	json_object_set_new(object, "first_seen",
			    json_string(timestamp_format(counts->first).text));
	json_object_set_new(object, "last_seen", json_string(timestamp_format(counts->last).text));
}

/* Returns the object. */
static json_t *with_counts(json_t *object, const struct summary_counts *counts)
{
	json_object_update_new(
		mem_check(object),
		json_pack("{sI sI sI sI sI sI}", "allowed", (json_int_t)counts->allowed, "denied",
			  (json_int_t)counts->denied, "audited", (json_int_t)counts->audited,
			  "undescribed", (json_int_t)counts->undescribed, "sent",
			  (json_int_t)counts->sent, "received", (json_int_t)counts->received));
	set_span(object, counts);
	return object;
}

static json_t *findings_json(const struct summary *summary, const struct map *findings,
			     size_t most_tasks)
{
	json_t *list = mem_check(json_array());

	for (size_t i = 0; i < findings->count; i++)
		json_array_append_new(list,
				      finding_json(findings->items[i], most_tasks, summary->logs));
	return list;
}

static json_t *baseline_json(const struct fleet *fleet)
{
	return json_pack("{sb sI sI}", "used", fleet_has_baseline(fleet), "tasks",
			 (json_int_t)fleet->profiles.count, "earlier_tasks",
			 (json_int_t)fleet_count_past(fleet));
}

static json_t *program_json(const void *item)
{
	const struct summary_program *program = item;

	return with_counts(json_pack("{so}", "exe", json_of_text(program->key)), &program->counts);
}

static json_t *task_json(const void *item)
{
	const struct summary_task *task = item;

	return with_counts(json_pack("{so so sO* sO* so so sI}", "task", json_of_text(task->name),
				     "task_id", json_of_text(task->key), "node",
				     task->context->node, "labels", task->context->labels, "state",
				     json_of_text(summary_task_state(task)), "file",
				     json_of_text(task->last.path), "findings",
				     (json_int_t)task->profile->findings),
			   &task->counts);
}

static json_t *destination_json(const void *item)
{
	const struct summary_destination *destination = item;
	json_t *ports = mem_check(json_array());

	for (size_t i = 0; i < destination->port_count; i++)
		json_array_append_new(ports, json_integer(destination->ports[i]));
	return with_counts(json_pack("{so so so* sI}", "destination",
				     json_of_text(destination->key), "ports", ports, "more_ports",
				     destination->more_ports ? json_true() : NULL, "tasks",
				     (json_int_t)destination->tasks),
			   &destination->counts);
}

static json_t *reason_json(const void *item)
{
	const struct summary_reason *reason = item;
	enum reason known;
	json_t *object = mem_check(json_pack(
		"{so ss* sI so}", "reason", json_of_text(reason->key), "meaning",
		reason_parse(reason->key, &known) ? reason_meaning(known) : NULL, "denied",
		(json_int_t)reason->counts.denied, "example", json_of_text(reason->example)));

	set_span(object, &reason->counts);
	return object;
}

static json_t *response_json(const void *item)
{
	const struct summary_response *response = item;
	json_t *object = mem_check(json_pack(
		"{so sI sI}", "destination", json_of_text(response->destination), "status",
		(json_int_t)response->status, "count", (json_int_t)response->count));

	set_span(object, &response->counts);
	return object;
}

static json_t *list_json(const struct map *map, size_t most, json_t *(*convert)(const void *item))
{
	json_t *list = mem_check(json_array());

	for (size_t i = 0; i < MIN(map->count, most); i++)
		json_array_append_new(list, convert(map->items[i]));
	return list;
}

static json_t *caveats_json(const struct summary *summary)
{
	auto_with(strings_free) struct strings caveats = { 0 };

	summary_caveats(summary, &caveats);
	return json_of_strings(&caveats);
}

static json_t *left_out_json(const struct summary *summary)
{
	if (!summary->partial)
		return NULL;
	return with_counts(json_pack("{sI}", "findings", (json_int_t)summary->findings.left_out),
			   &summary->left_out);
}

json_t *summary_json(const struct summary *summary, const struct log_tally *tally, size_t most)
{
	json_t *totals = json_pack("{sI sI sI sI sI}", "tasks", (json_int_t)summary->task_count,
				   "tasks_with_findings", (json_int_t)summary->flagged_count,
				   "destinations", (json_int_t)summary->destinations.count,
				   "findings", (json_int_t)summary->findings.raised.count,
				   "duplicates", (json_int_t)summary->duplicates);

	return mem_check(
		json_pack("{so so so so so so so so so so so* so so}", "findings",
			  findings_json(summary, &summary->findings.raised, SIZE_MAX), "accepted",
			  findings_json(summary, &summary->findings.accepted, SIZE_MAX), "routine",
			  findings_json(summary, &summary->findings.routine, ROUTINE_TASKS_MAX),
			  "baseline", baseline_json(&summary->fleet), "programs",
			  list_json(&summary->programs, most, program_json), "totals",
			  with_counts(totals, &summary->totals), "destinations",
			  list_json(&summary->destinations, most, destination_json), "reasons",
			  list_json(&summary->reasons, most, reason_json), "responses",
			  list_json(&summary->responses, most, response_json), "tasks",
			  list_json(&summary->tasks, MIN(most, summary->task_count), task_json),
			  "left_out", left_out_json(summary), "caveats", caveats_json(summary),
			  "read", log_tally_json(tally)));
}

static void print_value(FILE *out, const char *before, const json_t *value)
{
	auto_buffer struct buffer text = { 0 };

	json_add_printable(&text, value);
	fputs(before, out);
	fputs(buffer_text(&text), out);
}

void summary_print_json(const struct summary *summary, const struct log_tally *tally, FILE *out)
{
	const struct {
		const char *name;
		void **items;
		size_t count;
		json_t *(*convert)(const void *item);
	} lists[] = {
		{ "destinations", summary->destinations.items, summary->destinations.count,
		  destination_json },
		{ "reasons", summary->reasons.items, summary->reasons.count, reason_json },
		{ "responses", summary->responses.items, summary->responses.count, response_json },
		{ "programs", summary->programs.items, summary->programs.count, program_json },
		{ "tasks", summary->tasks.items, summary->task_count, task_json },
	};
	auto_json json_t *rest = summary_json(summary, tally, 0);
	auto_buffer struct buffer text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		json_object_del(rest, lists[i].name);
	json_add_printable(&text, rest);
	fwrite(buffer_text(&text), 1, text.size - strlen("}"), out);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		fprintf(out, ",\"%s\":[", lists[i].name);
		for (size_t j = 0; j < lists[i].count; j++) {
			auto_json json_t *item = lists[i].convert(lists[i].items[j]);

			print_value(out, j ? "," : "", item);
		}
		fputc(']', out);
	}
	fputs("}\n", out);
}
