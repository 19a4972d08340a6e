#include "base/text.h"
#include "gateway/cli/commands.h"
#include "policy/import/import.h"

static const struct option_set options_import = {
	"Import",
	(const struct option_spec[]){
		{ "from", "FORMAT",
		  "squid, smokescreen, sandbox-runtime, gh-aw-firewall, harden-runner, apt, npm, pip or conda" },
		{ "service", "NAME", "which of Smokescreen's services to take, or default" },
		{ 0 },
	},
};

static const struct import_format *find_format(const char *name, struct error *err)
{
	for (const struct import_format *format = import_formats; name && format->name; format++)
		if (strcmp(format->name, name) == 0)
			return format;
	error_format(err, "--from must be one of %s", options_import.options[0].help);
	return NULL;
}

static char *format_place(struct import_place place)
{
	auto_free char *file = text_printable(place.file);

	return place.line ? mem_printf("%s:%u", file, place.line) : take_pointer(&file);
}

static char *format_remark(const struct import_remark *remark)
{
	auto_free char *place = format_place(remark->place);

	return mem_printf("%s: %s: %s", place, remark->lost ? "not kept" : "note", remark->text);
}

static void write_policy(const struct import *import, const char *format, struct buffer *out)
{
	buffer_printf(out, "# Imported from the %s format.\n", format);
	for (size_t i = 0; i < import->remark_count; i++) {
		auto_free char *remark = format_remark(&import->remarks[i]);

		buffer_printf(out, "# %s\n", remark);
	}
	if (import->preset)
		buffer_printf(out, "use %s\n", import->preset);
	for (size_t i = 0; i < import->rule_count; i++) {
		auto_free char *place = format_place(import->rules[i].place);

		if (import->rules[i].statement)
			buffer_printf(out, "%-47s # %s\n", import->rules[i].statement, place);
	}
}

static void append_placed(json_t *list, const char *key, const char *text,
			  struct import_place place)
{
	json_array_append_new(list, json_pack("{so so so*}", key, json_of_text(text), "file",
					      json_of_text(place.file), "line",
					      place.line ? json_integer(place.line) : NULL));
}

static void print_json(const struct import *import, const char *format, const char *policy)
{
	json_t *rules = json_array(), *lost = json_array(), *notes = json_array();
	auto_json json_t *result = json_pack("{ss so so so so ss*}", "format", format, "policy",
					     json_of_text(policy), "rules", rules, "not_kept", lost,
					     "notes", notes, "preset", import->preset);

	for (size_t i = 0; i < import->rule_count; i++)
		if (import->rules[i].statement)
			append_placed(rules, "statement", import->rules[i].statement,
				      import->rules[i].place);
	for (size_t i = 0; i < import->remark_count; i++)
		append_placed(import->remarks[i].lost ? lost : notes, "message",
			      import->remarks[i].text, import->remarks[i].place);
	cli_print_json(result);
}

static int run(const struct args *args)
{
	auto_with(import_free) struct import import = { .service = args_value(args, "service") };
	auto_buffer struct buffer policy = { 0 };
	const struct import_format *format;
	int status = STATUS_OK;
	struct error err;

	mem_exit_with(STATUS_USAGE);
	format = find_format(args_value(args, "from"), &err);
	if (format && import.service && strcmp(format->name, "smokescreen") != 0) {
		cli_message("--service goes only with --from smokescreen");
		return STATUS_USAGE;
	}
	if (!format || import_files(&import, format, &args->operands, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	write_policy(&import, format->name, &policy);
	if (args_flag(args, "json"))
		print_json(&import, format->name, buffer_text(&policy));
	else
		fputs(buffer_text(&policy), stdout);
	for (size_t i = 0; i < import.remark_count; i++) {
		auto_free char *remark = format_remark(&import.remarks[i]);

		if (import.remarks[i].lost) {
			cli_message("%s", remark);
			status = STATUS_NO;
		}
	}
	return status;
}

const struct command command_policy_import = {
	.name = "policy import",
	.operands = "--from FORMAT FILE...",
	.summary = "Turn another tool's allowlist, or a package manager's mirrors, into a policy",
	.details =
		"Each pattern keeps the meaning that it had in that tool. An allow that cannot is "
		"left out and named by its line, and the exit status is 1. A denial that cannot "
		"is an error. No credential in the input is printed. A FILE of - is standard input.",
	.sets = { &options_import, &options_json },
	.least_operands = 1,
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
