#include <inttypes.h>
#include <sys/param.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "gateway/tools/log/report/summary.h"
#include "gateway/tools/log/report/table.h"

#define FINDINGS_SHOWN 20
#define TASKS_SHOWN 5

struct page {
	FILE *out;
	bool colour;
	size_t most;
};

#define PRINT_LINE(page, style, ...) \
	(table_print((page)->out, (page)->colour, style, __VA_ARGS__), fputc('\n', (page)->out))

static size_t most_tasks(const struct page *page)
{
	return page->most == SIZE_MAX ? SIZE_MAX : TASKS_SHOWN;
}

static void add_tasks(struct buffer *out, const struct finding *finding, size_t most)
{
	for (size_t i = 0; i < MIN(finding->task_count, most); i++)
		buffer_printf(out, "%s%s", i ? ", " : "", finding->tasks[i]->name);
	if (finding->task_count > most)
		buffer_printf(out, " and %zu more", finding->task_count - most);
}

static void print_finding(const struct page *page, const struct summary *summary,
			  const struct finding *finding)
{
	auto_free char *command = finding_command(finding, most_tasks(page), summary->logs);
	auto_buffer struct buffer who = { 0 }, tasks = { 0 };
	const struct lead *lead = &finding->lead;

	if (finding->task_count > 1)
		buffer_printf(&who, "%zu tasks, first ", finding->task_count);
	if (lead->task)
		buffer_printf(&who, "task %s (%s)", lead->task->name, lead->task->key);
	else
		buffer_printf(&who, "file %s", lead->place.path);
	fputc('\n', page->out);
	PRINT_LINE(page, lead->severity == SEVERITY_HIGH ? STYLE_BOLD ";" STYLE_RED : STYLE_YELLOW,
		   "[%s] %s: %s", severity_names[lead->severity], finding_specs[lead->kind].title,
		   buffer_text(&who));
	PRINT_LINE(page, STYLE_PLAIN, "  evidence   %s", lead->evidence);
	if (lead->usual)
		PRINT_LINE(page, STYLE_PLAIN, "  usual      %s", lead->usual);
	else
		PRINT_LINE(page, STYLE_DIM, "  threshold  %s", lead->threshold);
	add_tasks(&tasks, finding, most_tasks(page));
	if (finding->task_count > 1)
		PRINT_LINE(page, STYLE_PLAIN, "  tasks      %s", buffer_text(&tasks));
	if (finding->acceptance)
		PRINT_LINE(page, STYLE_YELLOW, "  accepted   only until %.10s (%s): %s",
			   timestamp_format(finding->acceptance->until).text,
			   finding->acceptance->origin, finding->acceptance->reason);
	PRINT_LINE(page, STYLE_DIM, "  record     %s%s%s:%" PRIu64,
		   lead->task ? timestamp_format_short(lead->place.time, 3).text : "",
		   lead->task ? ", " : "", lead->place.path, lead->place.line);
	PRINT_LINE(page, STYLE_DIM, "  show       %s%s", command,
		   finding->task_count > most_tasks(page) ? "  # of the tasks named" : "");
	PRINT_LINE(page, STYLE_DIM, "  id         %s", finding->id.text);
}

static void print_rest(const struct page *page, size_t count, size_t most)
{
	if (count > most)
		PRINT_LINE(page, STYLE_DIM, "and %zu more; `log summary --all` lists them",
			   count - most);
}

static void print_findings(const struct page *page, const struct summary *summary)
{
	auto_with(strings_free) struct strings caveats = { 0 };
	size_t count = summary->findings.raised.count, most = MAX(page->most, FINDINGS_SHOWN);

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
	for (size_t i = 0; i < MIN(count, most); i++)
		print_finding(page, summary, summary->findings.raised.items[i]);
	if (count > most)
		fputc('\n', page->out);
	print_rest(page, count, most);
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

static void add_program(struct table *table, const void *item)
{
	const struct summary_program *program = item;

	table_add(table, STYLE_PLAIN, program->key);
	table_add_number(table, STYLE_GREEN, program->counts.allowed);
	table_add_number(table, STYLE_RED, program->counts.denied);
	add_span(table, &program->counts);
}

static void add_routine(struct table *table, const void *item)
{
	const struct finding *finding = item;

	table_add(table, STYLE_PLAIN, finding_specs[finding->lead.kind].name);
	table_add(table, STYLE_PLAIN, finding->lead.peers);
	table_add_number(table, STYLE_PLAIN, finding->task_count);
	table_add(table, STYLE_PLAIN, finding->lead.evidence);
}

static void add_accepted(struct table *table, const void *item)
{
	const struct finding *finding = item;

	table_add(table, STYLE_PLAIN, finding->id.text);
	table_add_number(table, STYLE_PLAIN, finding->task_count);
	table_add(table, STYLE_DIM, timestamp_format_short(finding->acceptance->until, 0).text);
	table_add(table, STYLE_PLAIN, finding->acceptance->reason);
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
	table_add_number(table, STYLE_RED, task->profile->findings);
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
	print_rest(page, count, page->most);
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
	struct table programs = { .titles = { "PROGRAM", ">ALLOWED", ">DENIED", "FIRST SEEN",
					      "LAST SEEN" } };
	struct table routine = { .titles = { "SET ASIDE AS ROUTINE", "AMONG", ">TASKS",
					     "FOR EXAMPLE" } };
	struct table accepted = { .titles = { "ACCEPTED", ">TASKS", "UNTIL", "REASON" } };
	const struct findings *findings = &summary->findings;
	const struct page page = { out, colour, most };

	if (summary->totals.records || (summary->tasks.count && findings->raised.count))
		print_findings(&page, summary);
	if (!summary->totals.records)
		return;
	print_table(&page, &accepted, findings->accepted.items, findings->accepted.count,
		    add_accepted);
	print_table(&page, &routine, findings->routine.items, findings->routine.count, add_routine);
	print_totals(&page, summary);
	print_table(&page, &destinations, summary->destinations.items, summary->destinations.count,
		    add_destination);
	print_table(&page, &reasons, summary->reasons.items, summary->reasons.count, add_reason);
	print_table(&page, &responses, summary->responses.items, summary->responses.count,
		    add_response);
	print_table(&page, &programs, summary->programs.items, summary->programs.count,
		    add_program);
	print_table(&page, &tasks, summary->tasks.items, summary->task_count, add_task);
}
