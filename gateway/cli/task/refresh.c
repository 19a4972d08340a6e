/*
 * The policy and each ceiling are read on their own, and one that fails stays as it was. So a
 * workload that spoils its policy's file cannot keep a ceiling from tightening.
 */
#include "base/file.h"
#include "base/text.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/task/reread.h"
#include "gateway/cli/task/running.h"
#include "gateway/cli/task/selection.h"
#include "gateway/monitor/registry.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/monitor/task/sources.h"
#include "gateway/options/policy_options.h"
#include "gateway/shared/policy_statements.h"

struct job {
	const char *name;
	json_t *request; /* NULL if the task could not be asked */
	struct client_call call;
	struct error fault; /* the first */
};

static void note(struct job *job, const struct error *err)
{
	if (!job->fault.text[0])
		job->fault = *err;
}

static bool is_machines(const json_t *source)
{
	const char *name =
		json_get_text(json_array_get(json_object_get(source, "roots"), 0), "name");

	return name && strcmp(name, OPTIONS_MACHINE_CEILING) == 0;
}

/* `kept` is taken, and stands in if the source fails. It is NULL for a ceiling that is new. */
static void add_ceiling(struct job *job, json_t *source, json_t *kept, const json_t *own,
			json_t *fleet)
{
	struct error err;
	struct policy *ceiling = reread_source(source, own, fleet, &err);

	if (!ceiling)
		note(job, &err);
	if (ceiling || kept)
		json_array_append(json_object_get(job->request, "ceiling_sources"), source);
	json_array_append_new(json_object_get(job->request, "ceilings"),
			      ceiling ? statements_of(ceiling) : take_pointer(&kept));
	json_decref(kept);
	policy_free(ceiling);
}

/* The machine's ceiling may have come or gone. It comes last, as budgets go by a ceiling's place.
 */
static void add_ceilings(struct job *job, const json_t *own, json_t *fleet)
{
	bool exists = options_machine_has_ceiling(), known = false;
	auto_json json_t *machines = json_pack("{s[{ss ss sb}]}", "roots", "folder", "/", "name",
					       OPTIONS_MACHINE_CEILING, "confined", false);
	json_t *source;
	size_t i;

	json_array_foreach(json_object_get(own, "ceilings"), i, source) {
		known |= is_machines(source);
		if (exists || !is_machines(source))
			add_ceiling(job, source, json_integer((json_int_t)i), own, fleet);
	}
	if (exists && !known)
		add_ceiling(job, machines, NULL, own, fleet);
}

static void send_request(struct job *job)
{
	struct error err;

	if (client_begin(&job->call, job->name, job->request, -1, &err) == 0)
		return;
	if (errno != ENOENT)
		job->fault = err;
	json_decref(take_pointer(&job->request));
}

static void begin(struct job *job, const json_t *own, json_t *fleet)
{
	json_t *source = json_object_get(own, "policy");
	struct error err;
	struct policy *policy = reread_source(source, own, fleet, &err);

	if (!policy)
		note(job, &err);
	job->request = mem_check(json_pack("{ss sI so* sO* s[] s[]}", "command", "refresh",
					   "generation", json_get_integer(own, "generation"),
					   "statements", policy ? statements_of(policy) : NULL,
					   "source", source, "ceilings", "ceiling_sources"));
	policy_free(policy);
	add_ceilings(job, own, fleet);
	send_request(job);
}

/* The task's reply, or NULL. If it refuses the policy, it is offered the ceilings alone. */
static json_t *await_reply(struct job *job)
{
	struct error err;

	while (job->request) {
		json_t *reply = client_finish(&job->call, &err);
		int error = errno;

		if (reply || error == ENOENT)
			return reply;
		note(job, &err);
		if (error != ECANCELED || json_object_del(job->request, "statements") < 0)
			break;
		send_request(job);
	}
	return NULL;
}

/* Returns false if the task has kept any old rule. */
static bool finish(struct job *job, bool json)
{
	auto_json json_t *reply = await_reply(job), *line = NULL;
	bool changed = json_is_true(json_object_get(reply, "changed")), failed = job->fault.text[0];
	const char *result = failed    ? (changed ? "partly_refreshed" : "kept")
			     : !reply  ? "ended"
			     : changed ? "refreshed"
				       : "unchanged";
	auto_free char *why = text_printable(job->fault.text);

	line = json_pack("{ss ss so*}", "task", job->name, "result", result, "error",
			 failed ? json_of_text(job->fault.text) : NULL);
	if (json)
		cli_print_json(line);
	else if (failed)
		printf("%s: kept %s old rules: %s\n", job->name, changed ? "some of its" : "its",
		       why);
	else
		printf("%s: %s\n", job->name, result);
	json_decref(job->request);
	return !failed;
}

static bool is_chosen(const struct args *args, const char *name, const json_t *sources)
{
	if (args->operands.count)
		return strcmp(name, args->operands.items[0]) == 0;
	return !sources || selection_matches(args, sources);
}

/* Every task is asked before any is waited for, so one that is suspended holds up no other. */
static int refresh(const struct args *args, const struct strings *names)
{
	auto_free struct job *jobs = mem_resize(NULL, names->count + 1, sizeof(*jobs));
	auto_json json_t *fleet = mem_check(json_object());
	const struct error none = { "" };
	size_t count = 0;
	bool all_done = true;

	for (size_t i = 0; i < names->count; i++) {
		struct error err;
		json_t *sources = sources_read(names->items[i], &err);

		if ((sources || errno != ENOENT) && is_chosen(args, names->items[i], sources))
			jobs[count++] =
				(struct job){ names->items[i], .fault = sources ? none : err };
		json_object_set_new(fleet, names->items[i], sources);
	}
	for (size_t i = 0; i < count; i++)
		if (json_object_get(fleet, jobs[i].name))
			begin(&jobs[i], json_object_get(fleet, jobs[i].name), fleet);
	for (size_t i = 0; i < count; i++)
		all_done &= finish(&jobs[i], args_flag(args, "json"));
	if (!count)
		cli_message("no running task matched");
	if (!count && args->operands.count)
		return STATUS_NO;
	return all_done ? STATUS_OK : STATUS_USAGE;
}

static int run_refresh(const struct args *args)
{
	auto_with(strings_free) struct strings names = { 0 };
	struct error err;

	if (selection_check(args, &err) < 0 || registry_list(&names, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	file_raise_limit();
	return refresh(args, &names);
}

const struct command command_refresh = {
	.name = "refresh",
	.operands = "[NAME]",
	.summary = "Read running tasks' policy files and ceilings again",
	.details =
		"Rules that came from options stay. Flows that are no longer allowed are closed. "
		"A file that a running workload could have written is never taken up. It prints "
		"a line for each task.\n\n"
		"Exits with 0, 1 if the task that is named is not running, and 2 if any task "
		"kept old rules.",
	.sets = { &options_selection, &options_json },
	.most_operands = 1,
	.run = run_refresh,
};
