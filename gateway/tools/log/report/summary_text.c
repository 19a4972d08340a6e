#include <inttypes.h>
#include <sys/param.h>

#include "base/units.h"
#include "gateway/tools/log/read/timestamp.h"
#include "gateway/tools/log/report/summary.h"
#include "gateway/tools/log/report/table.h"

struct page {
	FILE *out;
	bool colour;
	size_t most;
};

#define PRINT_LINE(page, style, ...) \
	(table_print((page)->out, (page)->colour, style, __VA_ARGS__), fputc('\n', (page)->out))

static void print_finding(const struct page *page, const struct finding *finding)
{
	const struct finding_spec *spec = &finding_specs[finding->kind];

	fputc('\n', page->out);
	PRINT_LINE(page,
		   strcmp(spec->severity, "high") == 0 ? STYLE_BOLD ";" STYLE_RED : STYLE_YELLOW,
		   "[%s] %s: task %s (%s)", spec->severity, spec->title, finding->task,
		   finding->task_id);
	PRINT_LINE(page, STYLE_PLAIN, "  evidence   %s", finding->evidence);
	PRINT_LINE(page, STYLE_DIM, "  threshold  %s", finding->threshold);
	PRINT_LINE(page, STYLE_DIM, "  record     %s, %s:%" PRIu64,
		   timestamp_format_short(finding->place.time, 3).text, finding->place.path,
		   finding->place.line);
}

static void print_findings(const struct page *page, const struct summary *summary)
{
	auto_with(strings_free) struct strings caveats = { 0 };
	size_t count = summary->findings.count;

	if (count)
		PRINT_LINE(page, STYLE_BOLD, "%zu finding%s in %zu of %zu task%s", count,
			   log_plural(count), summary->flagged_count, summary->task_count,
			   log_plural(summary->task_count));
	else
		PRINT_LINE(page, STYLE_BOLD, "No findings in %zu task%s", summary->task_count,
			   log_plural(summary->task_count));
	summary_caveats(summary, &caveats);
	for (size_t i = 0; i < caveats.count; i++)
		PRINT_LINE(page, STYLE_YELLOW, "%s", caveats.items[i]);
	for (size_t i = 0; i < count; i++)
		print_finding(page, &summary->findings.items[i]);
}

static void print_totals(const struct page *page, const struct summary *summary)
{
	const struct summary_counts *totals = &summary->totals;

	fputc('\n', page->out);
	PRINT_LINE(page, STYLE_BOLD, "From %s to %s UTC",
		   timestamp_format_short(totals->first, 0).text,
		   timestamp_format_short(totals->last, 0).text);
	PRINT_LINE(page, STYLE_PLAIN,
		   "%" PRIu64 " allowed, %" PRIu64 " denied; %s sent, %s received", totals->allowed,
		   totals->denied, units_format_size(totals->sent).text,
		   units_format_size(totals->received).text);
	if (totals->audited)
		PRINT_LINE(page, STYLE_YELLOW, "%" PRIu64 " allowed only by --audit",
			   totals->audited);
	if (totals->undescribed)
		PRINT_LINE(page, STYLE_YELLOW, "%" PRIu64 " more counted but not described",
			   totals->undescribed);
	if (summary->duplicates)
		PRINT_LINE(page, STYLE_DIM,
			   "%" PRIu64 " records came more than once, and count once",
			   summary->duplicates);
}

static void add_span(struct table *table, const struct summary_counts *counts)
{
	table_add(table, STYLE_DIM, timestamp_format_short(counts->first, 0).text);
	table_add(table, STYLE_DIM, timestamp_format_short(counts->last, 0).text);
}

#define COUNT_TITLES ">SENT", ">RECEIVED", ">ALLOWED", ">DENIED", "FIRST SEEN", "LAST SEEN"

static void add_counts(struct table *table, const struct summary_counts *counts)
{
	table_add(table, counts->sent ? STYLE_PLAIN : STYLE_DIM,
		  units_format_size(counts->sent).text);
	table_add(table, counts->received ? STYLE_PLAIN : STYLE_DIM,
		  units_format_size(counts->received).text);
	table_add_number(table, STYLE_GREEN, counts->allowed);
	table_add_number(table, STYLE_RED, counts->denied);
	add_span(table, counts);
}

/* A tunnel's names would push the table apart, and it is their end that tells. */
static void add_host(struct table *table, const char *host)
{
	size_t size = strlen(host), kept = TABLE_WIDTH_MAX - strlen("...");
	auto_free char *end =
		size > TABLE_WIDTH_MAX ? mem_printf("...%s", host + size - kept) : NULL;

	table_add(table, STYLE_PLAIN, end ? end : host);
}

static void add_destination(struct table *table, const void *item)
{
	const struct summary_destination *destination = item;
	auto_buffer struct buffer ports = { 0 };

	for (size_t i = 0; i < destination->port_count; i++)
		buffer_printf(&ports, "%s%u", i ? "," : "", destination->ports[i]);
	buffer_add_text(&ports, destination->more_ports ? ",..." : ports.size ? "" : "-");
	add_host(table, destination->key);
	table_add(table, STYLE_PLAIN, buffer_text(&ports));
	table_add_number(table, STYLE_PLAIN, destination->tasks);
	add_counts(table, &destination->counts);
}

static void add_reason(struct table *table, const void *item)
{
	const struct summary_reason *reason = item;

	table_add(table, STYLE_PLAIN, reason->key);
	table_add_number(table, STYLE_RED, reason->counts.denied);
	add_span(table, &reason->counts);
	table_add(table, STYLE_PLAIN, reason->example);
}

static void add_response(struct table *table, const void *item)
{
	const struct summary_response *response = item;

	add_host(table, response->destination);
	table_add_number(table, STYLE_YELLOW, response->status);
	table_add_number(table, STYLE_PLAIN, response->count);
	add_span(table, &response->counts);
}

static void add_task(struct table *table, const void *item)
{
	const struct summary_task *task = item;

	table_add(table, STYLE_PLAIN, task->name);
	table_add(table, STYLE_DIM, task->key);
	table_add(table, STYLE_PLAIN, summary_task_state(task));
	table_add_number(table, STYLE_RED, task->findings);
	add_counts(table, &task->counts);
}

static void print_table(const struct page *page, struct table *table, void *const *items,
			size_t count, void (*add_row)(struct table *table, const void *item))
{
	if (!count)
		return;
	table->out = page->out;
	table->colour = page->colour;
	fputc('\n', page->out);
	for (size_t i = 0; i < MIN(count, page->most); i++)
		add_row(table, items[i]);
	table_flush(table);
	if (count > page->most)
		PRINT_LINE(page, STYLE_DIM, "and %zu more; `log summary --all` lists them",
			   count - page->most);
}

void summary_print(const struct summary *summary, FILE *out, bool colour, size_t most)
{
	struct table destinations = { .titles = { "DESTINATION", "PORTS", ">TASKS",
						  COUNT_TITLES } };
	struct table reasons = { .titles = { "REASON", ">DENIED", "FIRST SEEN", "LAST SEEN",
					     "FIRST DESTINATION" } };
	struct table responses = { .titles = { "SERVER", ">STATUS", ">RESPONSES", "FIRST SEEN",
					       "LAST SEEN" } };
	struct table tasks = { .titles = { "TASK", "ID", "STATE", ">FINDINGS", COUNT_TITLES } };
	const struct page page = { out, colour, most };

	if (!summary->totals.records)
		return;
	print_findings(&page, summary);
	print_totals(&page, summary);
	print_table(&page, &destinations, summary->destinations.items, summary->destinations.count,
		    add_destination);
	print_table(&page, &reasons, summary->reasons.items, summary->reasons.count, add_reason);
	print_table(&page, &responses, summary->responses.items, summary->responses.count,
		    add_response);
	print_table(&page, &tasks, summary->tasks.items, summary->task_count, add_task);
}
