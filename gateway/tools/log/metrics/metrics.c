#include "gateway/tools/log/metrics/metrics.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/set.h"
#include "policy/reason.h"

#define VALUES_MAX 40 /* of one label, with "other" */
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum family {
	RECORDS,
	ALLOWED,
	AUDITED,
	DENIALS,
	UNDESCRIBED,
	FLOWS,
	FLOW_ERRORS,
	SENT,
	RECEIVED,
	ERROR_RESPONSES,
	QUESTIONS,
	APPROVALS,
	TASKS_STARTED,
	TASKS_ENDED,
	FAMILY_COUNT,
};

static const char *events[RECORD_UNKNOWN + 1], *reasons[REASON_COUNT];
_Static_assert(RECORD_UNKNOWN < VALUES_MAX && REASON_COUNT < VALUES_MAX, "raise VALUES_MAX");

/* The label is a field of the record. A value that is not among `words` counts as "other". */
static const struct {
	const char *name, *help;
	const char *const *words;
	enum parsed_record_field label;
} families[FAMILY_COUNT] = {
	[RECORDS] = { "records", "Records read.", events, FIELD_EVENT },
	[ALLOWED] = { "allowed", "Attempts allowed.", WORDS("dns", "connect", "http", "inbound"),
		      FIELD_EVENT },
	[AUDITED] = { "audited", "Attempts that only --audit allowed." },
	[DENIALS] = { "denials", "Attempts denied, with those in gaps.", reasons, FIELD_REASON },
	[UNDESCRIBED] = { "undescribed", "Denials that a gap only counted.",
			  WORDS("overrun", "flood"), FIELD_CAUSE },
	[FLOWS] = { "flows", "Flows allowed.", WORDS("proxy", "transparent", "inbound"),
		    FIELD_VIA },
	[FLOW_ERRORS] = { "flow_errors", "Flows that closed with an error.",
			  WORDS("refused", "unreachable", "timeout", "reset", "upstream_tls",
				"upstream_proxy", "uncheckable", "denied", "revoked", "idle",
				"limit", "ended"),
			  FIELD_ERROR },
	[SENT] = { "sent_bytes", "Bytes from sandboxes." },
	[RECEIVED] = { "received_bytes", "Bytes to sandboxes." },
	[ERROR_RESPONSES] = { "error_responses",
			      "Visible requests that a server refused or failed.",
			      WORDS("400", "401", "403", "404", "429", "500", "502", "503", "504"),
			      FIELD_STATUS },
	[QUESTIONS] = { "questions", "Questions that held attempts raised." },
	[APPROVALS] = { "approvals", "Answers.", WORDS("approved", "refused"), FIELD_DECISION },
	[TASKS_STARTED] = { "tasks_started", "Tasks started." },
	[TASKS_ENDED] = { "tasks_ended", "Tasks ended.",
			  WORDS("exit", "timeout", "lifetime", "stopped", "container_gone",
				"log_full", "failure"),
			  FIELD_CAUSE },
};

struct task_bytes {
	char *id;
	uint64_t closed[2], counted[2]; /* sent and received */
};

struct metrics {
	uint64_t counters[FAMILY_COUNT][VALUES_MAX];
	int64_t latest;
	struct set tasks; /* of struct task_bytes, until their end */
	size_t task_count;
};

struct metrics *metrics_new(void)
{
	memcpy(events, parsed_record_events, sizeof(parsed_record_events));
	for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
		reasons[reason - 1] = reason_name(reason);
	return mem_alloc(sizeof(struct metrics));
}

static void free_task(void *task)
{
	free(((struct task_bytes *)task)->id);
	free(task);
}

void metrics_free(struct metrics *metrics)
{
	set_clear(&metrics->tasks, free_task);
	free(metrics);
}

/* A forged log must not wrap a counter round. */
static uint64_t sum(uint64_t a, uint64_t b)
{
	return MIN(a + b, (uint64_t)INT64_MAX);
}

static void count(struct metrics *metrics, enum family family, const struct parsed_record *record,
		  uint64_t more)
{
	const char *const *words = families[family].words;
	size_t at = 0;

	while (words && words[at] && !parsed_record_is(record, families[family].label, words[at]))
		at++;
	metrics->counters[family][at] = sum(metrics->counters[family][at], more);
}

static struct task_bytes *find_task(struct metrics *metrics, const char *id)
{
	struct task_bytes *task = set_find(&metrics->tasks, &id, set_by_text);

	if (task || metrics->task_count == METRICS_TASKS_MAX)
		return task;
	task = mem_alloc(sizeof(*task));
	task->id = mem_strdup(id);
	set_add(&metrics->tasks, task, set_by_text);
	metrics->task_count++;
	return task;
}

/* Closed flows and the totals each tell a part. A long flow thus counts while it is open. */
static void count_bytes(struct metrics *metrics, const struct parsed_record *record)
{
	auto_json json_t *totals = parsed_record_json(record, FIELD_TOTALS);
	struct task_bytes *task = find_task(metrics, record->text[FIELD_TASK_ID]);

	for (size_t way = 0; way < 2; way++) {
		enum parsed_record_field field = way ? FIELD_RECEIVED : FIELD_SENT;
		json_int_t total = json_get_integer(totals, parsed_record_fields[field].name);
		uint64_t more = record->number[field];

		if (task) {
			task->closed[way] = sum(task->closed[way], more);
			more = MAX(task->closed[way], (uint64_t)MAX(total, 0));
			more -= MIN(more, task->counted[way]);
			task->counted[way] += more;
		}
		count(metrics, way ? RECEIVED : SENT, record, more);
	}
	if (task && record->event == RECORD_END) {
		set_remove(&metrics->tasks, task, set_by_text);
		free_task(task);
		metrics->task_count--;
	}
}

void metrics_add(struct metrics *metrics, const struct parsed_record *record)
{
	enum parsed_record_event event = record->event;
	uint64_t attempts = record->number[FIELD_COUNT];
	const uint64_t more[FAMILY_COUNT] = {
		[RECORDS] = 1,
		[ALLOWED] = record->allowed ? attempts : 0,
		[AUDITED] = record->allowed && record->text[FIELD_AUDIT] ? attempts : 0,
		[DENIALS] = record->denied || event == RECORD_GAP ? attempts : 0,
		[UNDESCRIBED] = event == RECORD_GAP ? attempts : 0,
		[FLOWS] = record->allowed && record->text[FIELD_VIA],
		[FLOW_ERRORS] = event == RECORD_CLOSE && record->text[FIELD_ERROR],
		[ERROR_RESPONSES] = event == RECORD_RESPONSE ? attempts : 0,
		[QUESTIONS] = event == RECORD_QUESTION,
		[APPROVALS] = event == RECORD_APPROVAL,
		[TASKS_STARTED] = event == RECORD_START,
		[TASKS_ENDED] = event == RECORD_END,
	};

	for (enum family family = 0; family < FAMILY_COUNT; family++)
		if (more[family])
			count(metrics, family, record, more[family]);
	if (event == RECORD_CLOSE || event == RECORD_CHECKPOINT || event == RECORD_END)
		count_bytes(metrics, record);
	metrics->latest = MAX(metrics->latest, record->last_time);
}

static void print_head(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP outgate_%s %s\n# TYPE outgate_%s %s\n", name, help, name, type);
}

static void print_single(struct buffer *out, const char *name, const char *type, const char *help,
			 uint64_t value)
{
	print_head(out, name, type, help);
	buffer_printf(out, "outgate_%s %" PRIu64 "\n", name, value);
}

static void print_family(struct buffer *out, enum family family, const uint64_t *counters)
{
	auto_free char *name = mem_printf("%s_total", families[family].name);
	const char *const *words = families[family].words;

	if (!words) {
		print_single(out, name, "counter", families[family].help, counters[0]);
		return;
	}
	print_head(out, name, "counter", families[family].help);
	do
		buffer_printf(out, "outgate_%s{%s=\"%s\"} %" PRIu64 "\n", name,
			      parsed_record_fields[families[family].label].name,
			      *words ? *words : "other", *counters++);
	while (*words++);
}

void metrics_print(const struct metrics *metrics, const struct log_tally *tally, struct buffer *out)
{
	for (enum family family = 0; family < FAMILY_COUNT; family++)
		print_family(out, family, metrics->counters[family]);
	print_single(out, "last_record_timestamp_seconds", "gauge", "Time of the newest record.",
		     (uint64_t)metrics->latest / 1000000);
	if (!tally)
		return;
	print_single(out, "log_skipped_lines_total", "counter", "Lines that were no record.",
		     tally->skipped_lines);
	print_single(out, "log_unreadable_files_total", "counter", "Failures to read a log.",
		     tally->unreadable_files);
}
