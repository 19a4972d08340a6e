#include "base/timestamp.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/log/options.h"
#include "gateway/tools/log/findings/describe.h"
#include "gateway/tools/log/report/table.h"

static const char *verdict_style(const struct parsed_record *record)
{
	if (record->text[FIELD_AUDIT] || parsed_record_is(record, FIELD_VERDICT, "ask"))
		return STYLE_YELLOW;
	return record->denied ? STYLE_RED : STYLE_GREEN;
}

static void print_row(struct log_listing *listing, const struct parsed_record *record)
{
	auto_buffer struct buffer destination = { 0 }, detail = { 0 };
	struct table *table = listing->context;

	describe_destination(&destination, record);
	describe_detail(&detail, record);
	table_add(table, STYLE_DIM, timestamp_format_short(record->time, 3).text);
	table_add(table, STYLE_PLAIN, record->text[FIELD_TASK]);
	table_add(table, record->event == RECORD_GAP ? STYLE_YELLOW : STYLE_PLAIN,
		  record->text[FIELD_EVENT]);
	table_add(table, verdict_style(record), describe_verdict(record));
	table_add(table, record->denied ? STYLE_BOLD : STYLE_PLAIN, buffer_text(&destination));
	table_add(table, record->denied ? STYLE_PLAIN : STYLE_DIM, buffer_text(&detail));
}

static void flush_rows(struct log_listing *listing)
{
	table_flush(listing->context);
}

static void print_json(struct log_listing *listing, const struct parsed_record *record)
{
	auto_buffer struct buffer line = { 0 };

	parsed_record_add_line(&line, record);
	puts(buffer_text(&line));
}

static int run(const struct args *args)
{
	struct table table = {
		.out = stdout,
		.colour = table_wants_colour(),
		.titles = { "TIME (UTC)", "TASK", "EVENT", "VERDICT", "DESTINATION", "DETAIL" },
	};
	struct log_listing listing = { args_flag(args, "json") ? print_json : print_row, flush_rows,
				       &table };

	return log_list(args, &listing);
}

const struct command command_log_show = {
	.name = "log show",
	.operands = "[LOG...]",
	.summary = "List records, in time order across files",
	.details = LOG_OPERANDS_HELP,
	.sets = { &options_log_filters, &options_log_follow, &options_json },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
