#include <fcntl.h>

#include "gateway/cli/commands.h"
#include "gateway/cli/task/running.h"
#include "gateway/monitor/secret_sources.h"
#include "gateway/options/task_options.h"

#define VMM_TAP_FD 3
#define VMM_VARIABLE "OUTGATE_TASK"
/* Above what a shell script can close by accident. */
#define VMM_CHANNEL_FD_MIN 100

static const struct option_set options_create = {
	"Link",
	(const struct option_spec[]){
		{ "tap", NULL, "make a tap for a virtual machine, not a namespace" },
		{ "tap-owner", "UID",
		  "let a VMM that runs as this user open the tap by name (default: you)" },
		{ 0 },
	},
};

static int check_usage(const struct args *args, uid_t *tap_owner, struct error *err)
{
	const char *owner = args_value(args, "tap-owner");
	uint64_t uid = geteuid();

	if (args->operands.count && !args_flag(args, "tap"))
		return error_set(err,
				 "`create` does not expect '%s'; name a task with --task, or run a "
				 "command with `outgate run`",
				 args->operands.items[0]);
	if (owner && (!args_flag(args, "tap") || args->operands.count))
		return error_set(err, "--tap-owner goes with --tap, and with no VMM to run");
	if (owner && !cursor_is_decimal(cursor_of_text(owner), (uid_t)-2, &uid))
		return error_set(err, "--tap-owner '%s' is not a user's number", owner);
	if (uid != geteuid() && geteuid() != 0)
		return error_set(err, "only root can make a tap for another user");
	*tap_owner = (uid_t)uid;
	return 0;
}

static int create(struct task_options *options, bool tap, uid_t tap_owner)
{
	auto_spawn struct spawn spawn = SPAWN_NONE;
	struct error err;
	auto_json json_t *prepared = spawn_prepare(&spawn, options, &err);
	auto_json json_t *started = NULL;

	if (prepared && tap)
		started = spawn_start_tap(&spawn, tap_owner, NULL, &err);
	else if (prepared)
		started = spawn_start(&spawn, &(struct fence_link){ FENCE_NEW }, NULL, &err);
	return started ? running_announce(&spawn, started) : cli_fail(&err, STATUS_USAGE);
}

/* The VMM keeps the channel to the monitor, so the task ends when the VMM does, in any way. */
static int bequeath(struct spawn *spawn, int *tap, struct error *err)
{
	int channel = fcntl(spawn->channel, F_DUPFD, VMM_CHANNEL_FD_MIN);

	if (channel < 0)
		return error_errno(err, "cannot tie the task to the VMM");
	close(spawn->channel);
	spawn->channel = channel;
	if (dup2(*tap, VMM_TAP_FD) < 0 || fcntl(VMM_TAP_FD, F_SETFD, 0) < 0)
		return error_errno(err, "cannot pass the tap to the VMM");
	return 0;
}

static void set_environment(const struct task_options *options, const json_t *started)
{
	auto_buffer struct buffer text = { 0 };

	json_add_printable(&text, started);
	secret_sources_forget_variables(&options->secrets, options->judge.policy);
	secret_sources_forget_variables(&options->secret_commands, options->judge.policy);
	setenv(VMM_VARIABLE, buffer_text(&text), 1);
}

/* Returns only if it fails. */
static int become_vmm(struct task_options *options, const struct strings *command,
		      struct error *err)
{
	auto_spawn struct spawn spawn = SPAWN_NONE;
	auto_json json_t *prepared = NULL, *started = NULL;
	auto_close int tap = -1;

	options->container = mem_check(json_pack("{so}", "pid", json_sprintf("%d", getpid())));
	options->command = json_of_strings(command);
	prepared = spawn_prepare(&spawn, options, err);
	started = prepared ? spawn_start_tap(&spawn, geteuid(), &tap, err) : NULL;
	if (!started || bequeath(&spawn, &tap, err) < 0)
		return -1;
	set_environment(options, started);
	execvp(command->items[0], command->items);
	return error_errno(err, "cannot run %s", command->items[0]);
}

static int run_create(const struct args *args)
{
	auto_with(task_options_free) struct task_options options = { 0 };
	uid_t tap_owner;
	struct error err;

	if (check_usage(args, &tap_owner, &err) < 0 || options_load_task(args, &options, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	if (!args->operands.count)
		return create(&options, args_flag(args, "tap"), tap_owner);
	become_vmm(&options, &args->operands, &err);
	return cli_fail(&err, STATUS_USAGE);
}

const struct command command_create = {
	.name = "create",
	.operands = "[-- VMM...]",
	.summary = "Make a fenced network namespace or tap, for a runtime to join",
	.details =
		"Returns once the fence stands, and prints one JSON object: the task's name and "
		"log, the namespace (netns, and without root userns), and the variables (env) "
		"and files that the workload needs. The task lasts until `outgate stop` or its "
		"lifetime.\n\n"
		"With --tap, netns holds a tap that a virtual machine monitor opens by name, and "
		"the object says how to address the guest. Given a VMM's command line too, outgate "
		"becomes that command, with the tap as descriptor 3 and the object in "
		"$" VMM_VARIABLE ", and the task ends with it.",
	.sets = { &options_create, &options_policy, &options_judge, &options_task, &options_json },
	.most_operands = COMMAND_ANY_NUMBER,
	.wraps_command = true,
	.run = run_create,
};
