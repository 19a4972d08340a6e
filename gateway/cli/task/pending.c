#include "gateway/cli/commands.h"
#include "gateway/cli/task/running.h"
#include "gateway/monitor/registry.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/tools/watch/wording.h"

static void print_question(const json_t *question)
{
	auto_buffer struct buffer out = { 0 };
	const json_t *warning;
	size_t i;

	wording_add_question(&out, question);
	json_array_foreach(json_object_get(question, "warnings"), i, warning) {
		buffer_add_text(&out, "\n    ");
		wording_add_warning(&out, warning);
	}
	puts(buffer_text(&out));
}

static int run_pending(const struct args *args)
{
	auto_with(strings_free) struct strings names = { 0 };
	int status = STATUS_OK;
	struct error err;

	strings_add_all(&names, &args->operands);
	if (!names.count && registry_list(&names, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	for (size_t i = 0; i < names.count; i++) {
		auto_json json_t *reply = client_command(names.items[i], "pending", &err);
		const json_t *question;
		size_t row;

		/* With those two, one of all the tasks has just ended. */
		if (!reply && (args->operands.count || (errno != ENOENT && errno != ECANCELED)))
			status = running_fail(&err);
		json_array_foreach(json_object_get(reply, "questions"), row, question)
			(args_flag(args, "json") ? cli_print_json : print_question)(question);
	}
	return status;
}

const struct command command_pending = {
	.name = "pending",
	.operands = "[TASK]",
	.summary = "List the attempts that wait for an approval",
	.details =
		"It lists the questions of one task, or of all yours, with the oldest first. With "
		"--json it prints one object a question.\n\n"
		"Exits with 0, or 1 if no such task is running.",
	.sets = { &options_json },
	.most_operands = 1,
	.run = run_pending,
};
