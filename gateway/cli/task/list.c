#include <sys/param.h>

#include "gateway/cli/commands.h"
#include "gateway/cli/task/running.h"
#include "gateway/cli/task/selection.h"
#include "gateway/monitor/registry.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/tools/watch/wording.h"

#define ROW "%-*s  %-20s  %-7s%s%s\n"

static int widest(const struct strings *names)
{
	size_t width = strlen("TASK");

	for (size_t i = 0; i < names->count; i++)
		width = MAX(width, strlen(names->items[i]));
	return (int)width;
}

static void print_row(const json_t *task, int width)
{
	auto_buffer struct buffer name = { 0 }, started = { 0 }, labels = { 0 };
	auto_free char *pid = mem_printf("%lld", json_get_integer(task, "pid"));

	wording_add_text(&name, task, "task");
	wording_add_text(&started, task, "started");
	running_add_pairs(&labels, json_object_get(task, "labels"));
	printf(ROW, width, buffer_text(&name), buffer_text(&started), pid, labels.size ? "  " : "",
	       buffer_text(&labels));
}

static int run_list(const struct args *args)
{
	auto_with(strings_free) struct strings names = { 0 };
	bool json = args_flag(args, "json");
	int status = STATUS_OK, width;
	struct error err;

	if (registry_list(&names, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	width = widest(&names);
	if (!json)
		printf(ROW, width, "TASK", "STARTED", "PID", "  ", "LABELS");
	for (size_t i = 0; i < names.count; i++) {
		auto_json json_t *task = client_command(names.items[i], "describe", &err);

		if (task && !selection_matches(args, task))
			continue;
		if (task && json)
			cli_print_json(task);
		else if (task)
			print_row(task, width);
		else if (errno != ENOENT && errno != ECANCELED) /* Those two have just ended. */
			status = cli_fail(&err, STATUS_USAGE);
	}
	return status;
}

const struct command command_list = {
	.name = "list",
	.summary = "List your running tasks",
	.details = "With --json it prints one object a task.",
	.sets = { &options_selection, &options_json },
	.run = run_list,
};
