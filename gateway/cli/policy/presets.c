#include <string.h>

#include "base/ascii.h"
#include "base/text.h"
#include "gateway/cli/commands.h"
#include "policy/load/own_presets.h"

/* A preset may open with three comments: what it is for, its source, and when that was read. */
static json_t *describe(const struct preset *preset)
{
	static const char *const headers[][2] = {
		{ "summary", "# " },
		{ "source", "# Source: " },
		{ "read", "# Read: " },
	};
	json_t *described = json_pack("{ss}", "name", preset->name), *statements = json_array();
	struct cursor text = buffer_view(&preset->text), line;

	cursor_skip_bom(&text);
	for (size_t i = 0; cursor_split(&text, '\n', &line); i++) {
		bool is_header = i < ARRAY_SIZE(headers) && cursor_accept(&line, headers[i][1]);
		const uint8_t *comment = is_header ? NULL : cursor_find(line, "#");
		auto_free char *kept = NULL;

		line.size = comment ? (size_t)(comment - line.data) : line.size;
		line = cursor_trim(line, ascii_is_space);
		kept = mem_strndup(line.data, line.size);
		if (i < ARRAY_SIZE(headers))
			json_object_set_new(described, headers[i][0],
					    json_of_text(is_header ? kept : ""));
		if (!is_header && *kept)
			json_array_append_new(statements, json_of_text(kept));
	}
	json_object_set_new(described, "statements", statements);
	if (preset->path)
		json_object_set_new(described, "file", json_of_text(preset->path));
	return described;
}

static int print(const char *name, bool whole, bool json)
{
	auto_with(preset_free) struct preset preset;
	auto_json json_t *described = NULL;
	auto_free char *summary = NULL;
	struct error err;

	if (preset_read(cursor_of_text(name), true, &preset, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	described = describe(&preset);
	summary = text_printable(preset.path ? preset.path : json_get_text(described, "summary"));
	if (json)
		cli_print_json(described);
	else if (whole)
		fputs(buffer_text(&preset.text), stdout);
	else
		printf("%-17s %s\n", name, summary);
	return STATUS_OK;
}

static int run(const struct args *args)
{
	auto_with(strings_free) struct strings names = { 0 };
	bool json = args_flag(args, "json");
	int status = STATUS_OK;

	if (args->operands.count)
		return print(args->operands.items[0], true, json);
	own_presets_list(&names);
	for (size_t i = 0; i < names.count; i++)
		if (print(names.items[i], false, json) != STATUS_OK)
			status = STATUS_USAGE;
	return status;
}

const struct command command_policy_presets = {
	.name = "policy presets",
	.operands = "[NAME]",
	.summary = "List the presets, or print one",
	.details = "`use NAME` in a policy, or --use NAME, adds a preset's rules. NAME:read allows "
		   "only GET and HEAD, for which outgate inspects TLS to those hosts.",
	.sets = { &options_json },
	.most_operands = 1,
	.run = run,
};
