#include <sys/param.h>

#include "base/units.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/log/options.h"
#include "gateway/tools/log/report/table.h"

/* A follower spends at most one part in so many of its time on judging. */
#define JUDGING_SHARE 5
/* And judges this often though nothing is written, since a task may have died. */
#define JUDGING_INTERVAL_MS 2000

struct inquiry {
	struct summary summary; /* first, so that an inquiry is a context for its reader too */
	struct log_reader reader;
	enum severity fail_on; /* SEVERITY_COUNT for none */
	struct map told; /* a key for each finding, severity and task that a follower has printed */
	uint64_t judged_records, next_ms, latest_ms;
};

static void add_entry(void *summary, const struct parsed_record *record)
{
	summary_add(summary, record);
}

static int parse_fail_on(const char *text, enum severity *severity, struct error *err)
{
	*severity = text ? 0 : SEVERITY_COUNT;
	while (*severity < SEVERITY_COUNT && strcasecmp(text, severity_names[*severity]) != 0)
		++*severity;
	if (text && *severity == SEVERITY_COUNT)
		return error_set(err, "--fail-on: '%s' is not one of high, medium, low", text);
	return 0;
}

static bool fails(const struct inquiry *inquiry)
{
	const struct map *raised = &inquiry->summary.findings.raised;

	for (size_t i = 0; inquiry->fail_on != SEVERITY_COUNT && i < raised->count; i++)
		if (((const struct finding *)raised->items[i])->lead.severity <= inquiry->fail_on)
			return true;
	return false;
}

/* Whether it has a task that has not been printed with it, at this severity or a higher one. */
static bool is_news(struct map *told, const struct finding *finding)
{
	bool news = false;

	for (size_t i = 0; i < MAX(finding->task_count, 1); i++) {
		for (int severity = finding->lead.severity; severity < SEVERITY_COUNT; severity++) {
			auto_free char *key =
				mem_printf("%s %d %s", finding->id.text, severity,
					   finding->task_count ? finding->tasks[i]->key : "");

			news |= map_add(told, key);
		}
	}
	return news;
}

static void print_news(void *context)
{
	struct inquiry *inquiry = context;
	const struct map *raised = &inquiry->summary.findings.raised;
	uint64_t began = units_now_ms(), records = inquiry->reader.tally.records;

	if (began < (records > inquiry->judged_records ? inquiry->next_ms : inquiry->latest_ms))
		return;
	summary_judge(&inquiry->summary);
	for (size_t i = 0; i < raised->count; i++) {
		auto_json json_t *json =
			is_news(&inquiry->told, raised->items[i])
				? finding_json(raised->items[i], SIZE_MAX, inquiry->summary.logs)
				: NULL;

		if (json)
			cli_print_json(json);
	}
	inquiry->reader.stop = fflush(stdout) != 0 || fails(inquiry);
	if (!inquiry->next_ms && !inquiry->reader.stop)
		cli_message("%s; following", log_tally_format(&inquiry->reader.tally).text);
	inquiry->judged_records = records;
	inquiry->next_ms = began + JUDGING_SHARE * (units_now_ms() - began);
	inquiry->latest_ms = inquiry->next_ms + JUDGING_INTERVAL_MS;
}

static void print_summary(const struct args *args, struct summary *summary,
			  const struct log_tally *tally)
{
	summary_finish(summary, tally);
	if (!args_flag(args, "json")) {
		summary_print(summary, stdout, table_wants_colour(),
			      args_flag(args, "all") ? SIZE_MAX : SUMMARY_ROWS);
	} else if (tally->records) {
		summary_print_json(summary, tally, stdout);
	}
	if (!summary->task_count)
		log_print_caveats(summary->filter);
}

static int run(const struct args *args)
{
	/* Never freed, since that would add a tenth to the time of a large fleet. */
	static struct filter filter;
	static struct inquiry inquiry = { .summary.filter = &filter };
	struct error err;
	int status;

	inquiry.summary.following = args_flag(args, "follow");
	inquiry.reader = summary_reader(&inquiry.summary, add_entry);
	inquiry.reader.on_idle = print_news;
	if (parse_fail_on(args_value(args, "fail-on"), &inquiry.fail_on, &err) < 0 ||
	    log_options_summary(args, &inquiry.summary, &err) < 0 ||
	    log_read(&inquiry.reader, &args->operands, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	if (!inquiry.summary.following)
		print_summary(args, &inquiry.summary, &inquiry.reader.tally);
	status = log_conclude(&inquiry.reader.tally, &inquiry.summary.matched);
	return status == STATUS_OK && fails(&inquiry) ? STATUS_NO : status;
}

static const struct option_set options = {
	"Options",
	(const struct option_spec[]){
		{ "all", NULL, "list every finding, destination and task, not only the first" },
		{ "fail-on", "SEVERITY",
		  "exit with 1 if a finding is this grave: high, medium or low" },
		{ "follow", NULL,
		  "print findings as they arise, a JSON line each, until interrupted" },
		{ 0 },
	},
};

const struct command command_log_summary = {
	.name = "log summary",
	.operands = "[LOG...]",
	.summary = "Show findings, bytes by destination and denials by reason",
	.details = LOG_OPERANDS_HELP,
	.sets = { &options_log_filters, &options_log_findings, &options_log_keys, &options,
		  &options_json },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
