#include "gateway/cli/commands.h"
#include "gateway/cli/log/log_options.h"
#include "gateway/tools/log/report/table.h"

static void add_entry(void *summary, const struct parsed_record *record)
{
	summary_add(summary, record);
}

static int run(const struct args *args)
{
	auto_with(filter_free) struct filter filter = { 0 };
	auto_with(summary_free) struct summary summary = { .filter = &filter };
	struct log_reader reader = {
		.on_entry = add_entry, .context = &summary, .order = LOG_BY_TIME, .progress = true
	};
	auto_json json_t *json = NULL;
	struct error err;

	if (log_options_summary(args, &summary, &err) < 0 ||
	    log_read(&reader, &args->operands, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	summary.duplicates = reader.tally.repeats;
	summary_finish(&summary);
	if (!args_flag(args, "json")) {
		summary_print(&summary, stdout, table_wants_colour(),
			      args_flag(args, "all") ? SIZE_MAX : SUMMARY_ROWS);
	} else if (reader.tally.records) {
		json = summary_json(&summary, &reader.tally, SIZE_MAX);
		cli_print_json(json);
	}
	if (!summary.task_count)
		log_print_caveats(&filter);
	return log_conclude(&reader.tally, &summary.matched);
}

static const struct option_set options = {
	"Options",
	(const struct option_spec[]){
		{ "all", NULL, "list every destination and task, not only the first 10" },
		{ 0 },
	},
};

const struct command command_log_summary = {
	.name = "log summary",
	.operands = "[LOG...]",
	.summary = "Show findings, bytes by destination and denials by reason",
	.details = LOG_OPERANDS_HELP,
	.sets = { &options_log_filters, &options_log_findings, &options, &options_json },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
