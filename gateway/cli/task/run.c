#include <fcntl.h>

#include "base/units.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/task/running.h"
#include "gateway/options/profile_options.h"
#include "gateway/options/task_options.h"
#include "gateway/runtime/bwrap/cpus.h"
#include "gateway/runtime/bwrap/held/keeper/hooks.h"
#include "gateway/runtime/bwrap/sandbox.h"

#define PIDS_MAX 4194304 /* the kernel's own */

enum {
	RUN_DENIED = 123,
	RUN_OUT_OF_TIME = 124,
	RUN_FAILED = 125,
};

static const struct option_spec run_specs[] = {
	{ "timeout", "TIME", "end the command after this long, such as 60s or 2h" },
	{ "memory", "SIZE", "the most memory for all its processes, such as 1GiB" },
	{ "cpus", "NUMBER", "the most processors' worth of time, such as 2 or 0.5" },
	{ "pids", "COUNT", "the most processes and threads at once" },
	{ "env", "NAME[=VALUE]", "set a variable, or pass on yours", .repeats = true },
	{ "ro", "PATH", "share a file or folder, read-only", .repeats = true },
	{ "rw", "PATH", "share a file or folder, writable", .repeats = true },
	{ "cow", "PATH", "share a folder copy-on-write, with its changes held", .repeats = true },
	{ "hide", "PATH", "show a file or folder of a share as empty", .repeats = true },
	{ "ready-fd", "NUMBER",
	  "once the sandbox stands, write the task's JSON there and close it" },
	{ "fail-on-deny", NULL, "exit with 123 if the command succeeded but something was denied" },
	{ 0 },
};

static const struct option_set options_run = { "Sandbox", run_specs };

struct run {
	const struct args *args; /* with the profile's */
	struct strings profile_files;
	struct task_options options;
	struct sandbox *sandbox;
	struct task *task;
	int ready;
};

static int parse_count(struct cursor text, uint64_t *count, struct error *err)
{
	if (!cursor_decimal(&text, PIDS_MAX, count) || text.size)
		return error_set(err, "expected a whole number of at most %d", PIDS_MAX);
	return 0;
}

static int load_limit(const struct args *args, const char *name,
		      int (*parse)(struct cursor, uint64_t *, struct error *), uint64_t *limit,
		      struct error *err)
{
	const char *text = args_value(args, name);

	if (text && parse(cursor_of_text(text), limit, err) < 0)
		return error_prefix(err, "--%s %s", name, text);
	if (text && !*limit)
		return error_set(err, "--%s must be above zero; for no limit, leave it out", name);
	return 0;
}

/* Before any file is opened, so that the number can only be one of the caller's. */
static int take_ready_fd(const struct args *args, int *ready, struct error *err)
{
	uint64_t number = 0;

	if (load_limit(args, "ready-fd", parse_count, &number, err) == 0 && !number)
		return 0;
	*ready = (int)number;
	if (number <= STDERR_FILENO || fcntl(*ready, F_SETFD, FD_CLOEXEC) < 0 ||
	    (fcntl(*ready, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return error_set(err,
				 "--ready-fd takes a descriptor above 2 that is open for writing");
	return 0;
}

static int load_options(struct run *run, struct sandbox_options *sandbox, struct error *err)
{
	const struct args *args = run->args;

	*sandbox = (struct sandbox_options){
		.command = &args->operands,
		.readable = args_values(args, "ro"),
		.writable = args_values(args, "rw"),
		.copied = args_values(args, "cow"),
		.hidden = args_values(args, "hide"),
		.environment = args_values(args, "env"),
		.task = &run->options,
		.programs = args_values(args, "program"),
		.profile_files = &run->profile_files,
		.state = { args_value(args, "profile"), args_values(args, "state"),
			   args_values(args, "seed") },
	};
	if (options_load_task(args, &run->options, err) < 0 ||
	    load_limit(args, "timeout", units_parse_duration, &run->options.timeout_ms, err) < 0 ||
	    load_limit(args, "memory", units_parse_size, &sandbox->memory, err) < 0 ||
	    load_limit(args, "cpus", cpus_parse, &sandbox->cpus, err) < 0 ||
	    load_limit(args, "pids", parse_count, &sandbox->pids, err) < 0)
		return -1;
	run->options.command = json_of_strings(&args->operands);
	return 0;
}

static int start_task(struct run *run, struct error *err)
{
	struct sandbox_options options;

	if (load_options(run, &options, err) < 0)
		return -1;
	/* For these limits our cgroup may have to be divided, while we are alone in it. */
	if (!options.memory && !options.cpus && task_load_worker(run->task, err) < 0)
		return -1;
	run->sandbox = sandbox_new(&options, err);
	if (!run->sandbox)
		return -1;
	sandbox_list_writable(run->sandbox, &run->options.writable);
	run->options.placeholder_seed = sandbox_state_folder(run->sandbox);
	if (task_open(run->task, &run->options, err) < 0 ||
	    sandbox_guard(run->sandbox, &run->options, err) < 0)
		return -1;
	if (task_prepare(run->task, &(struct fence_link){ .kind = FENCE_NEW }, err) < 0 ||
	    sandbox_start(run->sandbox, run->task, err) < 0 || task_enclose(run->task, err) < 0 ||
	    sandbox_confirm(run->sandbox, err) < 0)
		return -1;
	return task_start(run->task, err);
}

/* Fills err for TASK_LOG_FULL and TASK_FAILURE. */
static enum task_cause serve(struct run *run, struct sandbox_result *result, struct error *err)
{
	struct error start_fault;
	bool started = sandbox_release(run->sandbox, run->ready, &start_fault) == 0;
	enum task_cause cause;

	if (!started)
		task_stop(run->task, TASK_FAILURE);
	cause = task_serve(run->task, err);
	sandbox_end(run->sandbox, result);
	if (!started)
		*err = start_fault;
	else if (result->keeping.text[0])
		*err = result->keeping;
	else if (result->status < 0 && result->out_of_memory)
		error_format(err, "--memory is too small for the sandbox to start; raise it");
	else if (result->status < 0 && result->fault.text[0] && !err->text[0])
		*err = result->fault;
	return result->keeping.text[0] ? TASK_FAILURE : cause;
}

static void report(const struct run *run, enum task_cause cause,
		   const struct sandbox_result *result, const json_t *outcome)
{
	if (result->status >= 0 && result->fault.text[0]) {
		cli_message("%s", result->fault.text);
		return;
	}
	if (run->options.quiet)
		return;
	if (cause == TASK_TIMEOUT)
		cli_message("the command timed out after %s", args_value(run->args, "timeout"));
	if (cause == TASK_LIFETIME)
		cli_message("the policy's lifetime ran out");
	if (cause == TASK_STOPPED)
		cli_message("the task was stopped");
	if (result->out_of_memory)
		cli_message("a process was killed for passing --memory %s",
			    args_value(run->args, "memory"));
	cli_print_outcome(outcome, task_log_path(run->task));
}

static int finish_task(struct run *run)
{
	auto_json json_t *outcome = NULL;
	struct sandbox_result result;
	struct error err, end_fault;
	enum task_cause cause = serve(run, &result, &err);

	outcome = task_end(run->task, result.status, &end_fault);
	for (size_t i = 0; i < result.held.count; i++)
		if (!run->options.quiet || held_is_warning(result.held.items[i]))
			cli_message("%s", result.held.items[i]);
	strings_free(&result.held);
	if (result.advice.text[0])
		cli_message("%s", result.advice.text);
	if (cause == TASK_EXIT && cli_outcome_is_log_full(outcome)) {
		cause = TASK_LOG_FULL;
		error_format(&err, "the log reached `limit log` before the task had ended");
	}
	/* The summary may name destinations that a full log could only count. */
	if (cause == TASK_LOG_FULL && outcome)
		report(run, cause, &result, outcome);
	if (cause == TASK_FAILURE || cause == TASK_LOG_FULL)
		return cli_fail(&err, RUN_FAILED);
	if (!outcome)
		return cli_fail(&end_fault, RUN_FAILED);
	report(run, cause, &result, outcome);
	if (cause == TASK_TIMEOUT || cause == TASK_LIFETIME)
		return RUN_OUT_OF_TIME;
	if (result.status == 0 && args_flag(run->args, "fail-on-deny") &&
	    cli_outcome_has_denial(outcome))
		return RUN_DENIED;
	return result.status < 0 ? RUN_FAILED : result.status;
}

static int run_main(const struct args *given)
{
	auto_with(args_free) struct args args = { 0 };
	struct run run = { .args = &args, .task = task_new(), .ready = -1 };
	struct error err;
	bool started = take_ready_fd(given, &run.ready, &err) == 0 &&
		       options_load_profile(given, &args, &run.profile_files, &err) == 0 &&
		       start_task(&run, &err) == 0;
	int status = started ? finish_task(&run) : cli_fail(&err, RUN_FAILED);

	sandbox_free(run.sandbox);
	task_free(run.task);
	task_options_free(&run.options);
	strings_free(&run.profile_files);
	return status;
}

const struct command command_run = {
	.name = "run",
	.operands = "-- COMMAND...",
	.summary = "Run a command in a sandbox whose only network is the gateway",
	.details =
		"The command sees /usr, /etc and /opt read-only, an empty /tmp and home, and the "
		"working folder, which it may change. It gets none of your variables but PATH, TERM "
		"and the locale.\n\n"
		"The exit status is the command's own, or 128+N for a signal; 123 for "
		"--fail-on-deny; 124 when time ran out; 125 when outgate itself failed; 126 or 127 "
		"when the command could not be run.",
	.sets = { &options_profile, &options_policy, &options_judge, &options_task, &options_run },
	.least_operands = 1,
	.most_operands = COMMAND_ANY_NUMBER,
	.wraps_command = true,
	.usage_status = RUN_FAILED,
	.run = run_main,
};
