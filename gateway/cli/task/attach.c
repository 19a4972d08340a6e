#include <fcntl.h>
#include <limits.h>

#include "base/file.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/task/running.h"
#include "gateway/options/task_options.h"

static const struct option_set options_attach = {
	"Namespace (give one)",
	(const struct option_spec[]){
		{ "pid", "PID", "fence the network namespace of this process" },
		{ "netns", "PATH", "fence this network namespace" },
		{ 0 },
	},
};

/* Returns the namespace's path, and notes in `container` how it was named. */
static char *find_namespace(const struct args *args, json_t *container, struct error *err)
{
	const char *pid = args_value(args, "pid"), *netns = args_value(args, "netns");
	uint64_t number;
	char *path = NULL;

	if (!pid == !netns) {
		error_set(err, "`attach` needs one of --pid PID and --netns PATH");
	} else if (netns) {
		path = file_absolute(netns, err);
		json_object_set_new(container, "netns", json_of_text(path ? path : netns));
	} else if (cursor_is_decimal(cursor_of_text(pid), INT_MAX, &number)) {
		path = mem_printf("/proc/%d/ns/net", (int)number);
		json_object_set_new(container, "pid", json_sprintf("%d", (int)number));
	} else {
		error_set(err, "--pid '%s' is not a process's number", pid);
	}
	return path;
}

static int open_namespace(const struct args *args, const char *path, struct error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	if (fd < 0 && errno == ENOENT && args_flag(args, "pid"))
		return error_set(err, "there is no process %s; is the container running?",
				 args_value(args, "pid"));
	if (fd < 0 && errno == EACCES)
		return error_set(err, "%s is another user's; attach to it as its owner or as root",
				 path);
	return fd < 0 ? error_errno(err, "cannot open %s", path) : fd;
}

static json_t *attach(const struct args *args, struct task_options *options, struct spawn *spawn,
		      struct error *err)
{
	auto_free char *path = find_namespace(args, options->container, err);
	auto_close int netns = path ? open_namespace(args, path, err) : -1;
	auto_json json_t *prepared = netns >= 0 ? spawn_prepare(spawn, options, err) : NULL;
	struct fence_link link = { FENCE_ATTACH, netns };
	json_t *started = prepared ? spawn_start(spawn, &link, NULL, err) : NULL;

	if (started)
		json_object_set_new(started, "netns", json_of_text(path));
	return started;
}

static int run_attach(const struct args *args)
{
	auto_with(task_options_free) struct task_options options = { 0 };
	auto_spawn struct spawn spawn = SPAWN_NONE;
	auto_json json_t *started = NULL;
	struct error err;

	if (options_load_task(args, &options, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	options.container = mem_check(json_object());
	started = attach(args, &options, &spawn, &err);
	return started ? running_announce(&spawn, started) : cli_fail(&err, STATUS_USAGE);
}

const struct command command_attach = {
	.name = "attach",
	.summary = "Fence the network namespace of a container that has no network",
	.details = "Refuses a namespace that has any link but loopback. Returns once the fence "
		   "stands, and prints one JSON object, as `create` does. The task ends by itself "
		   "when the namespace goes.",
	.sets = { &options_attach, &options_policy, &options_judge, &options_task, &options_json },
	.run = run_attach,
};
