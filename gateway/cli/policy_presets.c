#include <string.h>

#include "gateway/cli/commands.h"
#include "policy/presets.h"

/* A preset opens with three comments: what it is for, its source, and when that was read. */
static json_t *describe(const char *name)
{
	static const char *const headers[][2] = {
		{ "summary", "# " },
		{ "source", "# Source: " },
		{ "read", "# Read: " },
	};
	json_t *preset = json_pack("{ss}", "name", name), *statements = json_array();
	auto_free char *text = mem_strdup(presets_text(name));
	char *rest = text, *line;

	for (size_t i = 0; (line = strsep(&rest, "\n")); i++)
		if (i < ARRAY_SIZE(headers) &&
		    strncmp(line, headers[i][1], strlen(headers[i][1])) == 0)
			json_object_set_new(preset, headers[i][0],
					    json_string(line + strlen(headers[i][1])));
		else if (*line && *line != '#')
			json_array_append_new(statements, json_string(line));
	json_object_set_new(preset, "statements", statements);
	return preset;
}

static void print_row(const char *name, bool json)
{
	auto_json json_t *preset = describe(name);

	if (json)
		cli_print_json(preset);
	else
		printf("%-17s %s\n", name, json_get_text(preset, "summary"));
}

static int run(const struct args *args)
{
	const char *name = args->operands.count ? args->operands.items[0] : NULL;
	bool json = args_flag(args, "json");

	if (name && !presets_text(name)) {
		cli_message("there is no preset '%s'; `outgate policy presets` lists them, and "
			    "`outgate policy import` finds the hosts of apt, npm and conda",
			    name);
		return STATUS_USAGE;
	}
	if (!name)
		for (size_t i = 0; presets_name(i); i++)
			print_row(presets_name(i), json);
	else if (json)
		print_row(name, true);
	else
		fputs(presets_text(name), stdout);
	return STATUS_OK;
}

const struct command command_policy_presets = {
	.name = "policy presets",
	.operands = "[NAME]",
	.summary = "List the built-in presets, or print one",
	.details = "`use NAME` in a policy, or --use NAME, adds a preset's rules. NAME:read allows "
		   "only GET and HEAD, for which outgate inspects TLS to those hosts.",
	.sets = { &options_json },
	.most_operands = 1,
	.run = run,
};
