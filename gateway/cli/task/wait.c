#include "gateway/cli/commands.h"
#include "gateway/cli/task/running.h"

static int run_wait(const struct args *args)
{
	return running_await_end(args, "wait", true);
}

const struct command command_wait = {
	.name = "wait",
	.operands = "NAME",
	.summary = "Wait for a task to end, and print its end record",
	.details = "The record is one line of JSON, with the cause and the totals.\n\n"
		   "Exits with 0 whatever the cause, 1 if no such task is running, and 2 if the "
		   "task died without an end record.",
	.sets = { &options_json },
	.least_operands = 1,
	.most_operands = 1,
	.run = run_wait,
};
