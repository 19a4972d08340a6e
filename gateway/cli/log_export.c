#include "gateway/cli/commands.h"
#include "gateway/cli/log_options.h"
#include "gateway/log/export/export.h"

struct export
{
	const struct export_format *format;
	bool headed;
};

static void print_line(const struct export *export, struct buffer *line)
{
	buffer_add_text(line, export->format->line_end);
	fputs(buffer_text(line), stdout);
}

/* Also when no record matched, so that the file still says what it would have held. */
static void print_header(struct log_listing *listing)
{
	struct export *export = listing->context;
	auto_buffer struct buffer line = { 0 };

	if (export->headed || !export->format->add_header || !listing->reader.tally.records)
		return;
	export->headed = true;
	export->format->add_header(&line);
	print_line(export, &line);
}

static void print_entry(struct log_listing *listing, const struct entry *entry)
{
	const struct export *export = listing->context;
	auto_buffer struct buffer line = { 0 };

	print_header(listing);
	export->format->add_entry(&line, entry, listing->filter.task);
	print_line(export, &line);
}

static int run(const struct args *args)
{
	static const struct export_format *const formats[] = { &export_csv, &export_ecs,
							       &export_ocsf };
	const char *name = args_value(args, "format");
	struct export export = { 0 };
	struct log_listing listing = { print_entry, print_header, &export };

	for (size_t i = 0; name && i < ARRAY_SIZE(formats); i++)
		if (strcasecmp(name, formats[i]->name) == 0)
			export.format = formats[i];
	if (export.format)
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
