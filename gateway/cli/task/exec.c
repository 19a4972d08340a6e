#include "gateway/cli/commands.h"
#include "gateway/runtime/bwrap/exec_client.h"
#include "gateway/runtime/bwrap/stub/sessions.h"

static int run_exec(const struct args *args)
{
	char *const *words = args->operands.items + 1;
	struct error err;
	int status;

	words += strcmp(words[0], "--") == 0;
	if (!words[0]) {
		cli_message("`exec` needs %s", args->command->operands);
		return SESSION_FAILED;
	}
	status = exec_client_run(args->operands.items[0], words, &err);
	return err.text[0] ? cli_fail(&err, status < 0 ? SESSION_FAILED : status) : status;
}

const struct command command_exec = {
	.name = "exec",
	.operands = "TASK -- COMMAND...",
	.summary = "Run a further command inside a task of 'run'",
	.details =
		"The command has the task's files, variables, limits and network, and is logged. "
		"It gets none of your descriptors or variables: its streams are copied, and on "
		"a terminal it has one of its own, with your TERM.\n\n"
		"The exit status is the command's own, or 128+N for a signal; 137 if the task "
		"ended first; 125 when outgate itself failed, or no such task is running; 126 "
		"or 127 when the command could not be run.",
	.least_operands = 2,
	.most_operands = COMMAND_ANY_NUMBER,
	.wraps_command = true,
	.usage_status = SESSION_FAILED,
	.run = run_exec,
};
