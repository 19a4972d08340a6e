/*
 * `outgate oci`. The wrapper and the precreate hook edit a container's configuration in the same
 * way, and runtime/oci/task/hook_waiter.h has what follows. The wrapper gives the runtime a copy,
 * in the task's folder, so a bundle never changes and can start any number of containers at once.
 */
#include "gateway/cli/oci/oci.h"

#include <sys/mman.h>

#include "base/file.h"
#include "gateway/cli/commands.h"
#include "gateway/cli/oci/request.h"
#include "gateway/monitor/secret_sources.h"
#include "gateway/options/task_options.h"
#include "gateway/runtime/oci/invocation.h"
#include "gateway/runtime/oci/oci_json.h"
#include "gateway/runtime/oci/rootlesskit.h"
#include "gateway/runtime/oci/spec_fit.h"
#include "gateway/runtime/oci/task/container.h"
#include "gateway/runtime/oci/task/hook_waiter.h"
#include "gateway/runtime/oci/task/joiner.h"

char *oci_own_path(struct error *err)
{
	char *path = realpath("/proc/self/exe", NULL);

	if (!path)
		error_format_errno(err, "cannot find outgate's own program");
	return path;
}

/* Prepares the task and edits the spec. Returns the task's folder, which the caller frees. */
static char *prepare(const struct args *args, struct request *request, json_t *spec, pid_t runtime,
		     struct error *err)
{
	auto_with(strings_free) struct strings hook = { 0 };
	auto_free char *self = oci_own_path(err), *folder = NULL;
	auto_json json_t *facts = request_facts(args, request, spec);
	auto_json json_t *task =
		self ? hook_waiter_start(&request->options, facts, runtime, err) : NULL;

	if (!task || rootlesskit_forward(task, err) < 0)
		return NULL;
	folder = container_folder(task);
	strings_add(&hook, self);
	strings_add(&hook, "oci");
	strings_add(&hook, "--hook=prepared");
	strings_add(&hook, folder);
	return spec_fit(spec, task, &hook, err) < 0 ? NULL : take_pointer(&folder);
}

static json_t *read_bundle(const char *given, struct error *err)
{
	auto_free char *bundle = file_absolute(given ? given : ".", err);
	auto_free char *path = bundle ? mem_printf("%s/config.json", bundle) : NULL;
	json_t *spec = path ? oci_json_read(path, err) : NULL;

	if (spec)
		spec_anchor(spec, bundle);
	return spec;
}

static int claim_id(const char *id, struct error *err)
{
	auto_json json_t *note = NULL;

	if (strchr(id, '/'))
		return error_set(err, "a container's ID cannot hold a slash");
	container_await_end(id);
	note = container_find(id);
	return note ? error_set(err, "a container with the ID %s is already running", id) : 0;
}

/* Returns the bundle that the runtime is to use, which the caller frees. */
static char *wrap_create(const struct args *args, const struct invocation *call, struct error *err)
{
	auto_with(request_free) struct request request = { 0 };
	auto_json json_t *spec = read_bundle(call->input, err), *owner = NULL;
	auto_free char *folder = NULL, *path = NULL;
	enum builder builder = build_step_builder(call->id, call->input);

	if (!spec || claim_id(call->id, err) < 0)
		return NULL;
	if (!builder && (owner = joiner_find_owner(spec))) {
		if (request_join(args, spec, call->id, owner, err) == 0)
			folder = joiner_make_bundle(owner, call->id, err);
	} else if (request_load_wrapped(args, spec, call->id, builder, &request, err) == 0) {
		folder = prepare(args, &request, spec, getpid(), err);
	}
	path = folder ? mem_printf("%s/config.json", folder) : NULL;
	return path && oci_json_write(path, spec, err) == 0 ? take_pointer(&folder) : NULL;
}

/* Returns the process file that the runtime is to use, which the caller frees. */
static char *wrap_exec(const struct invocation *call, struct error *err)
{
	auto_json json_t *note = container_find(call->id), *process = NULL;
	auto_close int copy = -1;

	/* After `stop` the container has no network, and someone may want to look inside. */
	if (!note)
		return mem_strdup(call->input);
	process = oci_json_read(call->input, err);
	if (!process || spec_set_environment(process, json_object_get(note, "env"), err) < 0)
		return NULL;
	copy = memfd_create("process.json", 0);
	if (oci_json_write_fd(copy, process, err) < 0)
		return NULL;
	return mem_printf("/proc/self/fd/%d", take_fd(&copy));
}

/* Returns only if it fails. Only a request for help has no ID. */
static int wrap(const struct args *args, const struct invocation *call, struct error *err)
{
	enum verb verb = call->id ? call->verb : VERB_OTHER;
	auto_free char *input = NULL;

	if (verb == VERB_CREATE && !(input = wrap_create(args, call, err)))
		return -1;
	/* Without a process file, the runtime takes the variables from the edited spec. */
	if (verb == VERB_EXEC && call->input && !(input = wrap_exec(call, err)))
		return -1;
	if (verb == VERB_START && container_check(call->id, err) < 0)
		return -1;
	if (verb == VERB_DELETE)
		container_await_end(call->id);
	secret_sources_forget_variables(args_values(args, "secret"), NULL);
	secret_sources_forget_variables(args_values(args, "secret-command"), NULL);
	return invocation_exec(call, input, err);
}

static int run_wrapper(const struct args *args, struct error *err)
{
	auto_with(invocation_free) struct invocation call = { 0 };

	if (invocation_parse(args->operands.items, &call, err) == 0 && wrap(args, &call, err) == 0)
		return 0;
	invocation_report(&call, err->text);
	return -1;
}

/* Podman's own stage, before the runtime: oci-hooks(5). */
static int hook_precreate(const struct args *args, json_t *spec, struct error *err)
{
	auto_with(request_free) struct request request = { 0 };
	auto_json json_t *owner = joiner_find_owner(spec);
	auto_free char *folder = NULL;

	/* Buildah adds a Dockerfile's mounts only after this stage. */
	if (owner ? request_join(args, spec, NULL, owner, err) < 0
		  : request_load(args, spec, NULL, BUILDER_NONE, &request, err) < 0 ||
			    !(folder = prepare(args, &request, spec, getppid(), err)))
		return -1;
	return oci_json_write_fd(STDOUT_FILENO, spec, err);
}

static int hook_prepared(const struct args *args, json_t *state, struct error *err)
{
	return hook_waiter_call(args->operands.items[0], state, err);
}

/* On its own, when the spec can no longer change. */
static int hook_create_runtime(const struct args *args, json_t *state, struct error *err)
{
	auto_with(request_free) struct request request = { 0 };
	const char *id = json_get_text(state, "id"), *bundle = json_get_text(state, "bundle");
	auto_json json_t *spec = read_bundle(bundle, err), *task = NULL;
	auto_spawn struct spawn spawn = SPAWN_NONE;
	enum builder builder = build_step_builder(id, bundle);

	/* The only step that a hook can fence is one that asked for no network. */
	if (!spec || request_load(args, spec, id, builder, &request, err) < 0 ||
	    (builder == BUILDER_BUILDAH && build_step_deny_all(&request.options, err) < 0) ||
	    !(task = spawn_prepare(&spawn, &request.options, err)))
		return -1;
	if (request.options.secrets.count || request.options.secret_commands.count ||
	    json_object_get(task, "ca_bundle"))
		return error_set(err, "a createRuntime hook cannot give the container a CA or a "
				      "placeholder; use the wrapper, or the precreate hook");
	return container_attach(&spawn, task, state, err);
}

static const struct {
	const char *stage;
	size_t operands;
	int (*run)(const struct args *args, json_t *input, struct error *err);
} hooks[] = {
	{ "precreate", 0, hook_precreate },
	{ "createRuntime", 0, hook_create_runtime },
	{ "prepared", 1, hook_prepared },
};

static int run_hook(const struct args *args, const char *stage, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(hooks); i++) {
		auto_json json_t *input = NULL;

		if (strcmp(stage, hooks[i].stage) != 0 || args->operands.count != hooks[i].operands)
			continue;
		input = oci_json_read_fd(STDIN_FILENO, "the hook's input", err);
		return input ? hooks[i].run(args, input, err) : -1;
	}
	return error_set(err, "--hook takes precreate or createRuntime, and no runtime");
}

static int dispatch(const struct args *args, struct error *err)
{
	bool installs = args_flag(args, "install");

	if (installs ? args_flag(args, "hook") : args_flag(args, "name"))
		return error_set(err, "--install goes with --name, and not with --hook");
	if (args_flag(args, "hook"))
		return run_hook(args, args_value(args, "hook"), err);
	if (!args->operands.count)
		return error_set(err,
				 "`oci` needs a runtime, such as runc; see `outgate oci --help`");
	return installs ? oci_install(args, err) : run_wrapper(args, err);
}

static int run(const struct args *args)
{
	struct error err;

	return dispatch(args, &err) < 0 ? cli_fail(&err, STATUS_USAGE) : STATUS_OK;
}

static const struct option_set options_oci = {
	"Pairing",
	(const struct option_spec[]){
		{ "install", "ENGINE",
		  "register this command line with docker, podman or buildkit" },
		{ "name", "NAME", "the name that --install gives the runtime (default: outgate)" },
		{ "hook", "STAGE", "be an OCI hook, precreate or createRuntime, not a wrapper" },
		{ 0 },
	},
};

const struct command command_oci = {
	.name = "oci",
	.operands = "RUNTIME [ARGUMENT...]",
	.summary = "Fence each container that runc, crun or runsc starts",
	.details =
		"Stands in for an OCI runtime, and gives each container a task of its own. Set it "
		"up once with `outgate oci --install docker --policy FILE runc`, then use `docker "
		"run --runtime outgate --network none`. On a named network, as Compose makes, or in a pod, fenced "
		"containers reach each other and nothing else. Any other network is refused.\n\n"
		"The policy options are the default. A file mounted read-only at "
		"/run/outgate/policy replaces them for one container, within each --ceiling. One "
		"at /run/outgate/options may hold lines of --task, --label and --publish.",
	.sets = { &options_oci, &options_policy, &options_judge, &options_task },
	.most_operands = COMMAND_ANY_NUMBER,
	.wraps_command = true,
	.run = run,
};
