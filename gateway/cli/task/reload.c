#include "gateway/cli/commands.h"
#include "gateway/cli/task/running.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/monitor/task/sources.h"
#include "gateway/options/task_options.h"
#include "gateway/shared/policy_statements.h"

static const struct option_set options_reload = {
	"Reload",
	(const struct option_spec[]){
		{ "add", NULL, "extend the task's policy, instead of replacing it" },
		{ "label", "KEY=VALUE", "add this label to the task, or change its value", true },
		{ 0 },
	},
};

/* Files are read here, with the caller's rights and working folder. The task gets statements. */
static json_t *make_request(const struct args *args, struct error *err)
{
	auto_json json_t *labels = mem_check(json_object());
	struct policy *policy;
	json_t *request;

	if (options_load_labels(args, labels, err) < 0 ||
	    !(policy = options_load_policy(args, err)))
		return NULL;
	request = json_pack("{ss so sb sO so}", "command", "reload", "statements",
			    statements_of(policy), "add", args_flag(args, "add"), "labels", labels,
			    "source", sources_of(policy));
	policy_free(policy);
	return mem_check(request);
}

static int run_reload(const struct args *args)
{
	const char *name = args->operands.items[0];
	struct error err;
	auto_json json_t *request = make_request(args, &err), *reply = NULL;
	const json_t *warning;
	size_t i;

	if (!request)
		return cli_fail(&err, STATUS_USAGE);
	reply = client_ask(name, request, &err);
	if (!reply)
		return running_fail(&err);
	json_array_foreach(json_object_get(reply, "warnings"), i, warning)
		if (json_is_string(warning))
			cli_message("%s", json_string_value(warning));
	if (!args_flag(args, "add") && !json_array_size(json_object_get(request, "statements")))
		cli_message(
			"the new policy is empty, so %s now denies everything; --add would have "
			"kept its rules",
			name);
	if (args_flag(args, "json"))
		cli_print_json(reply);
	return STATUS_OK;
}

const struct command command_reload = {
	.name = "reload",
	.operands = "NAME",
	.summary = "Replace or extend a running task's policy",
	.details = "The change is made all at once or not at all, and is logged. Flows that are no "
		   "longer allowed are closed. Budgets and ceilings stay as they are.\n\n"
		   "Exits with 0, 1 if no such task is running, and 2 if the policy is refused: it "
		   "does not load, needs a secret that the task was not given, or inspects a name "
		   "that --inspectable did not reserve.",
	.sets = { &options_reload, &options_policy, &options_json },
	.least_operands = 1,
	.most_operands = 1,
	.run = run_reload,
};
