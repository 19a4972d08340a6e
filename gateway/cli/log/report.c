#include "gateway/tools/log/report/report.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/log/options.h"

static char *summarise_in_text(const struct report *report)
{
	auto_free char *conclusion = verify_conclusion(&report->summary.verifier);
	char *text = NULL;
	size_t size;
	FILE *out = mem_check(open_memstream(&text, &size));

	summary_print(&report->summary, out, false, SUMMARY_ROWS);
	fprintf(out, "\n%s\n\nAllow scripts to see the whole report.\n", conclusion);
	fclose(out);
	return mem_check(text);
}

static void print_report(const struct args *args, struct report *report,
			 const struct log_tally *tally)
{
	auto_json json_t *data = args_flag(args, "json") ? report_json(report, tally) : NULL;
	auto_free char *fallback = data ? NULL : summarise_in_text(report);

	if (data)
		cli_print_json(data);
	else
		report_print_page(stdout, report, tally, fallback);
}

static int run(const struct args *args)
{
	auto_with(filter_free) struct filter filter = { 0 };
	auto_with(report_free) struct report report = { .summary.filter = &filter };
	struct log_reader reader = summary_reader(&report.summary, report_entry);
	struct error err;

	report.summary.on_weighed = args_flag(args, "json") ? NULL : report_index;
	log_options_describe_filter(args, &report.filters);
	if (log_options_summary(args, &report.summary, &err) < 0 ||
	    log_read(&reader, &args->operands, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	summary_finish(&report.summary, &reader.tally);
	if (reader.tally.records)
		print_report(args, &report, &reader.tally);
	if (reader.tally.records && verify_count_failures(&report.summary.verifier))
		cli_message("the logs do not verify; the report says where");
	return log_conclude(&reader.tally, &report.summary.matched);
}

const struct command command_log_report = {
	.name = "log report",
	.operands = "[LOG...]",
	.summary = "Write a self-contained HTML report to standard output",
	.details = LOG_OPERANDS_HELP,
	.sets = { &options_log_filters, &options_log_findings, &options_log_keys, &options_json },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
