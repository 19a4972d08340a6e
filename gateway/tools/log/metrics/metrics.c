#include "gateway/tools/log/metrics/metrics.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/set.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/shared/dirs.h"
#include "gateway/shared/log/log_signature.h"
#include "policy/reason.h"

#define VALUES_MAX 40 /* of one label, with "other" */
#define LATEST "outgate_last_record_timestamp_seconds"
/* The memory is the last page that was served, and this line. */
#define MEMORY_TIME "# Counted through "
#define MEMORY_SIZE_MAX 65536
#define MEMORY_HASH_SIZE 8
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
	SKIPPED_LINES,
	UNREADABLE_FILES,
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
	[SKIPPED_LINES] = { "log_skipped_lines", "Lines that were no record." },
	[UNREADABLE_FILES] = { "log_unreadable_files", "Failures to read a log." },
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
	uint64_t skipped_lines, unreadable_files; /* as the reader last said */

	/* See metrics_resume(). */
	char *memory; /* the file's path, or NULL */
	struct buffer saved;
	int64_t resumed_at; /* the newest record that the last server had counted */
	uint64_t resumed[FAMILY_COUNT][VALUES_MAX]; /* what it had served, and the records since */
	bool complained;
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
	free(metrics->memory);
	buffer_free(&metrics->saved);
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
	if (record->last_time > metrics->resumed_at)
		metrics->resumed[family][at] = sum(metrics->resumed[family][at], more);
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

static size_t count_series(enum family family)
{
	size_t count = 1;

	for (const char *const *word = families[family].words; word && *word; word++)
		count++;
	return count;
}

/* What stands before a series' value, from the line feed before it. */
static char *name_series(enum family family, size_t at)
{
	const char *const *words = families[family].words;

	if (!words)
		return mem_printf("\noutgate_%s_total ", families[family].name);
	return mem_printf("\noutgate_%s_total{%s=\"%s\"} ", families[family].name,
			  parsed_record_fields[families[family].label].name, words[at] ?: "other");
}

static uint64_t recall(const struct metrics *metrics, const char *before)
{
	struct cursor page = buffer_view(&metrics->saved);
	const uint8_t *found = cursor_find(page, before);
	uint64_t number;

	if (found && cursor_skip(&page, (size_t)(found - page.data) + strlen(before)) &&
	    cursor_decimal(&page, INT64_MAX, &number))
		return number;
	return 0;
}

void metrics_resume(struct metrics *metrics, const char *folder, const struct strings *logs)
{
	auto_with(strings_free) struct strings paths = { 0 };
	auto_buffer struct buffer all = { 0 }, hex = { 0 };
	uint8_t digest[SIGNATURE_DIGEST_SIZE];
	struct error ignored;

	for (size_t i = 0; i < logs->count; i++)
		strings_take(&paths, file_absolute(logs->items[i], &ignored) ?: mem_strdup(""));
	strings_sort(&paths);
	for (size_t i = 0; i < paths.count; i++)
		buffer_add(&all, paths.items[i], strlen(paths.items[i]) + 1);
	signature_digest(buffer_view(&all), digest);
	text_add_hex(&hex, cursor_of(digest, MEMORY_HASH_SIZE));
	metrics->memory = mem_printf("%s/" LOG_METRICS_PREFIX "%s", folder, buffer_text(&hex));
	if (file_read(metrics->memory, MEMORY_SIZE_MAX, &metrics->saved, &ignored) < 0)
		return;
	metrics->resumed_at = (int64_t)recall(metrics, MEMORY_TIME);
	for (enum family family = 0; family < FAMILY_COUNT; family++) {
		for (size_t at = 0; at < count_series(family); at++) {
			auto_free char *series = name_series(family, at);

			metrics->resumed[family][at] = recall(metrics, series);
		}
	}
}

static int remember(struct metrics *metrics, struct cursor page, struct error *err)
{
	auto_free char *folder = NULL;

	if (!metrics->memory || (metrics->saved.size > page.size &&
				 !memcmp(buffer_text(&metrics->saved), page.data, page.size)))
		return 0;
	buffer_free(&metrics->saved);
	buffer_add_cursor(&metrics->saved, page);
	buffer_printf(&metrics->saved, MEMORY_TIME "%" PRId64 "\n",
		      MAX(metrics->latest, metrics->resumed_at));
	folder = path_parent(metrics->memory);
	if (file_make_folders(folder, dirs_is_root() ? 0755 : 0700, err) == 0 &&
	    file_replace(metrics->memory, buffer_view(&metrics->saved), 0600, err) == 0)
		return 0;
	if (metrics->complained)
		return 0;
	metrics->complained = true;
	return error_prefix(err, "after a restart the counters may fall");
}

/* Before the first page, the old logs' count may be short of what was served. After it, never. */
static void catch_up(struct metrics *metrics, const struct log_tally *tally)
{
	metrics->counters[SKIPPED_LINES][0] += tally->skipped_lines - metrics->skipped_lines;
	metrics->counters[UNREADABLE_FILES][0] +=
		tally->unreadable_files - metrics->unreadable_files;
	metrics->skipped_lines = tally->skipped_lines;
	metrics->unreadable_files = tally->unreadable_files;
	for (enum family family = 0; family < FAMILY_COUNT; family++)
		for (size_t at = 0; at < VALUES_MAX; at++)
			metrics->counters[family][at] =
				MAX(metrics->counters[family][at], metrics->resumed[family][at]);
}

static void print_families(const struct metrics *metrics, enum family first, enum family end,
			   struct buffer *out)
{
	for (enum family family = first; family < end; family++) {
		buffer_printf(out, "# HELP outgate_%s_total %s\n# TYPE outgate_%s_total counter",
			      families[family].name, families[family].help, families[family].name);
		for (size_t at = 0; at < count_series(family); at++) {
			auto_free char *series = name_series(family, at);

			buffer_printf(out, "%s%" PRIu64, series, metrics->counters[family][at]);
		}
		buffer_add_text(out, "\n");
	}
}

int metrics_print(struct metrics *metrics, const struct log_tally *tally, struct buffer *out,
		  struct error *err)
{
	catch_up(metrics, tally);
	print_families(metrics, 0, SKIPPED_LINES, out);
	buffer_printf(out,
		      "# HELP %s Time of the newest record.\n# TYPE %s gauge\n%s %" PRId64 "\n",
		      LATEST, LATEST, LATEST, metrics->latest / TIMESTAMP_SECOND);
	print_families(metrics, SKIPPED_LINES, FAMILY_COUNT, out);
	return remember(metrics, buffer_view(out), err);
}
