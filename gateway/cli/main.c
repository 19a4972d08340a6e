#include <fcntl.h>

#include "base/cursor.h"
#include "base/delayed.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/help.h"
#include "gateway/runtime/cni/plugin.h"
#include "gateway/shared/dirs.h"
#include "gateway/shared/worker_plan.h"
#include "gateway/version.h"
#include "policy/load/own_presets.h"

/* Were one of these closed, the log or a socket would take its number, and be printed to. */
static void open_standard_streams(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			abort();
}

/* How many of `words` spell the command's name; 0 if they do not. */
static size_t match_name(const struct command *command, char *const *words)
{
	struct cursor name = cursor_of_text(command->name), part;
	size_t count = 0;

	while (cursor_split(&name, ' ', &part))
		if (!words[count] || !cursor_is(part, words[count++]))
			return 0;
	return count;
}

/* The command that `words` begin with, and how many of them its name takes. */
static const struct command *find_command(char *const *words, size_t *used)
{
	for (const struct command *const *entry = command_table; *entry; entry++)
		if ((*used = match_name(*entry, words)))
			return *entry;
	return NULL;
}

static int run_command(const struct command *command, char *const *words)
{
	auto_with(args_free) struct args args = { 0 };
	struct error err;

	if (args_parse(command, words, &args, &err) < 0) {
		cli_message("%s; see `outgate %s --help`", err.text, command->name);
		return command->usage_status ? command->usage_status : STATUS_USAGE;
	}
	if (!args_flag(&args, "help"))
		return command->run(&args);
	help_command(stdout, command);
	return STATUS_OK;
}

static bool asks_for_help(const char *word)
{
	return word && (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ||
			strcmp(word, "help") == 0);
}

/* No command is named. `wanted` says that the words follow a request for help. */
static int explain_usage(char *const *words, bool wanted)
{
	const char *group = NULL;

	for (const struct command *const *entry = command_table; words[0] && *entry; entry++)
		if (help_in_group(*entry, words[0]))
			group = words[0];
	if (group)
		words++;
	if (words[0] ? asks_for_help(words[0]) : wanted) {
		help_overview(stdout, group);
		return STATUS_OK;
	}
	if (words[0])
		cli_message("there is no command '%s%s%s'; see `outgate --help`",
			    group ? group : "", group ? " " : "", words[0]);
	else
		help_overview(stderr, group);
	return STATUS_USAGE;
}

static int dispatch(char *const *words)
{
	bool help = asks_for_help(words[0]);
	const struct command *command;
	size_t used;

	if (!words[0] && getenv("CNI_COMMAND"))
		return cni_main();
	own_presets_set_user(dirs_config_folder());
	if (words[0] && strcmp(words[0], "--version") == 0) {
		puts("outgate " OUTGATE_VERSION);
		return STATUS_OK;
	}
	if (words[0] && strcmp(words[0], "--libraries") == 0) {
		delayed_print(stdout);
		return STATUS_OK;
	}
	if (help)
		words++;
	command = find_command(words, &used);
	if (!command)
		return explain_usage(words, help);
	if (!help)
		return run_command(command, words + used);
	help_command(stdout, command);
	return STATUS_OK;
}

/* Left to itself, jansson reports a lack of memory as bad input, or drops a member unnoticed. */
static void *allocate_json(size_t size)
{
	return mem_resize(NULL, size, 1);
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 1)
		return STATUS_USAGE;
	open_standard_streams();
	json_set_alloc_funcs(allocate_json, free);
	if (strcmp(argv[0], WORKER_NAME) == 0)
		worker_main();
	status = dispatch(argv + 1);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		cli_message("cannot write to standard output: %s", strerror(errno));
		return STATUS_USAGE;
	}
	return status;
}
