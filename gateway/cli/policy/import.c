#include <fcntl.h>
#include <libgen.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "gateway/cli/commands.h"
#include "gateway/shared/dirs.h"
#include "policy/import/import.h"
#include "policy/load/own_presets.h"

#define TITLE "# Imported from the "

static const struct option_set options_import = {
	"Import",
	(const struct option_spec[]){
		{ "from", "FORMAT",
		  "squid, smokescreen, sandbox-runtime, gh-aw-firewall, harden-runner, cilium, openshell, apt, npm, pip or conda" },
		{ "service", "NAME", "which of Smokescreen's services to take, or default" },
		{ "client", "NAME",
		  "which Squid client (an acl or an address), job or Cilium policy to take" },
		{ "root", "DIR", "where to find the absolute paths that a squid.conf names" },
		{ "private", NULL,
		  "let each name resolve to a private address, as a company's mirror does" },
		{ "save", "NAME",
		  "write the result as the user's preset NAME; under root, as the machine's" },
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

static void write_source(const struct import *import, struct buffer *out)
{
	auto_free char *file = text_printable(import->files.items[0]);
	char today[sizeof("2000-01-01")];
	time_t now = time(NULL);

	strftime(today, sizeof(today), "%F", gmtime(&now));
	buffer_printf(out, "# Source: %s%s\n# Read: %s\n", file,
		      import->files.count > 1 ? " and others" : "", today);
}

/* An earlier import is replaced, whole or not at all. What someone wrote by hand is not. */
static int save(const char *path, struct cursor policy, struct error *err)
{
	auto_free char *folder = mem_strdup(path);
	auto_buffer struct buffer old = { 0 };
	mode_t mask;
	int result;

	if (access(path, F_OK) == 0 && (file_read(path, POLICY_FILE_MAX, &old, err) < 0 ||
					strncmp(buffer_text(&old), TITLE, strlen(TITLE)) != 0))
		return error_set(err,
				 "%s is not an earlier import; remove it, or choose another name",
				 path);
	/* Every user must be able to read the machine's. */
	mask = umask(022);
	result = file_make_folders(dirname(folder), dirs_is_root() ? 0755 : 0700, err);
	umask(mask);
	return result < 0 ? -1 : file_replace(path, policy, 0644, err);
}

static void write_policy(const struct import *import, const char *format, bool dated,
			 struct buffer *out)
{
	buffer_printf(out, TITLE "%s format.\n", format);
	if (dated)
		write_source(import, out);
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
					      json_optional_number(place.line)));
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
	auto_with(import_free) struct import import = {
		.client = args_value(args, args_value(args, "client") ? "client" : "service"),
		.root = args_value(args, "root"),
		.private = args_flag(args, "private"),
	};
	const char *name = args_value(args, "save");
	auto_free char *path = NULL;
	auto_buffer struct buffer policy = { 0 };
	const struct import_format *format;
	int status = STATUS_OK;
	struct error err;

	mem_exit_with(STATUS_USAGE);
	format = find_format(args_value(args, "from"), &err);
	if (format && import.client && !format->has_clients) {
		cli_message("the %s format has no services or clients to choose from",
			    format->name);
		return STATUS_USAGE;
	}
	if (import.root && access(import.root, X_OK) < 0) {
		error_format(&err, "--root must name a folder");
		return cli_fail(&err, STATUS_USAGE);
	}
	if (format && name && !(path = own_presets_path(name, dirs_is_root(), &err)))
		return cli_fail(&err, STATUS_USAGE);
	if (!format || import_files(&import, format, &args->operands, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	write_policy(&import, format->name, path, &policy);
	if (path && save(path, buffer_view(&policy), &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	if (path)
		cli_message("wrote %s; a policy takes it with `use %s`", path, name);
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
		"denies more, or is an error. No credential in the input is printed. A FILE of - is standard input.",
	.sets = { &options_import, &options_json },
	.least_operands = 1,
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
