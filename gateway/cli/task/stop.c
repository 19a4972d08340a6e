#include "base/file.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/task/running.h"
#include "gateway/cli/task/selection.h"
#include "gateway/monitor/registry.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/monitor/task/sources.h"

/* A task that has ended by itself meanwhile is as good as stopped. */
static int fail_unless_gone(const struct error *err, int status)
{
	return errno == ENOENT ? status : cli_fail(err, STATUS_USAGE);
}

/* All are told before any is waited for, since each may give its workload a moment to end. */
static int stop_each(const struct args *args, const struct strings *names)
{
	auto_json json_t *request = mem_check(json_pack("{ss}", "command", "stop"));
	auto_free struct client_call *calls = mem_resize(NULL, names->count + 1, sizeof(*calls));
	bool by_label = args_flag(args, "label");
	int status = STATUS_OK;
	struct error err;
	size_t count = 0;

	for (size_t i = 0; i < names->count; i++) {
		auto_json json_t *task = by_label ? sources_read(names->items[i], &err) : NULL;

		if (task && !selection_matches(args, task))
			continue;
		if ((by_label && !task) ||
		    client_begin(&calls[count], names->items[i], request, -1, &err) < 0)
			status = fail_unless_gone(&err, status);
		else
			count++;
	}
	for (size_t i = 0; i < count; i++) {
		auto_json json_t *reply = client_finish(&calls[i], &err);

		if (!reply)
			status = cli_fail(&err, STATUS_USAGE);
		else if (args_flag(args, "json") && json_object_get(reply, "end"))
			cli_print_json(json_object_get(reply, "end"));
		else if (!args_flag(args, "json"))
			printf("%s: stopped\n", calls[i].name);
	}
	if (!count && status == STATUS_OK)
		cli_message("no running task matched");
	return status;
}

static int run_stop(const struct args *args)
{
	auto_with(strings_free) struct strings names = { 0 };
	struct error err;

	if (selection_check(args, &err) < 0 ||
	    (!args->operands.count && registry_list(&names, &err) < 0))
		return cli_fail(&err, STATUS_USAGE);
	if (args->operands.count)
		return running_await_end(args, "stop", args_flag(args, "json"));
	file_raise_limit();
	return stop_each(args, &names);
}

const struct command command_stop = {
	.name = "stop",
	.operands = "[NAME]",
	.summary = "End a task and its network",
	.details =
		"Returns once the log's end record is written and the task's processes are gone. "
		"With --json it prints that record. A container of another runtime lives on, "
		"with no network.\n\n"
		"Exits with 0, or 1 if the task that is named is not running.",
	.sets = { &options_selection, &options_json },
	.most_operands = 1,
	.run = run_stop,
};
