#include "gateway/cli/commands.h"
#include "gateway/cli/running.h"

static int run_stop(const struct args *args)
{
	return running_await_end(args, "stop", args_flag(args, "json"));
}

const struct command command_stop = {
	.name = "stop",
	.operands = "NAME",
	.summary = "End a task and its network",
	.details =
		"Returns once the log's end record is written and the task's processes are gone. "
		"With --json it prints that record. A container of another runtime lives on, "
		"with no network.\n\n"
		"Exits with 0, or 1 if no such task is running.",
	.sets = { &options_json },
	.least_operands = 1,
	.most_operands = 1,
	.run = run_stop,
};
