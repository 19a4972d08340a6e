#include "gateway/tools/log/export/export.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/log/options.h"

struct exporter {
	const struct export_format *format;
	bool headed;
};

static void print_line(const struct exporter *exporter, struct buffer *line)
{
	buffer_add_text(line, exporter->format->line_end);
	fputs(buffer_text(line), stdout);
}

/* Also when no record matched, so that the file still says what it would have held. */
static void print_header(struct log_listing *listing)
{
	struct exporter *exporter = listing->context;
	auto_buffer struct buffer line = { 0 };

	if (exporter->headed || !exporter->format->add_header || !listing->reader.tally.records)
		return;
	exporter->headed = true;
	exporter->format->add_header(&line);
	print_line(exporter, &line);
}

static void print_entry(struct log_listing *listing, const struct parsed_record *record)
{
	const struct exporter *exporter = listing->context;
	auto_buffer struct buffer line = { 0 };

	print_header(listing);
	exporter->format->add_entry(&line, record, listing->filter.task);
	print_line(exporter, &line);
}

static int run(const struct args *args)
{
	static const struct export_format *const formats[] = { &export_csv, &export_ecs,
							       &export_ocsf };
	const char *name = args_value(args, "format");
	struct exporter exporter = { 0 };
	struct log_listing listing = { print_entry, print_header, &exporter };

	for (size_t i = 0; name && i < ARRAY_SIZE(formats); i++)
		if (strcasecmp(name, formats[i]->name) == 0)
			exporter.format = formats[i];
	if (exporter.format)
		return log_list(args, &listing);
	cli_message("give --format csv, --format ecs or --format ocsf");
	return STATUS_USAGE;
}

static const struct option_set options = {
	"Options",
	(const struct option_spec[]){
		{ "format", "FORMAT", "csv, ecs (Elastic Common Schema) or ocsf" },
		{ 0 },
	},
};

const struct command command_log_export = {
	.name = "log export",
	.operands = "--format FORMAT [LOG...]",
	.summary = "Write records for a spreadsheet or a SIEM",
	.details = LOG_OPERANDS_HELP,
	.sets = { &options, &options_log_filters, &options_log_follow },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
