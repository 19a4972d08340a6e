/* `outgate oci --install`: the options are checked now, and kept for every later container. */
#include "gateway/runtime/oci/install.h"
#include "base/file.h"
#include "gateway/cli/oci/oci.h"
#include "gateway/monitor/plan.h"
#include "gateway/options/task_options.h"
#include "gateway/shared/dirs.h"

/* Where in an option's value a path begins, or NULL if it holds none. */
static const char *path_in(const struct option_spec *spec, const char *value)
{
	const char *equals = strchrnul(value, '=');

	if (strncmp(spec->value, "FILE", strlen("FILE")) == 0)
		return value;
	if (strcmp(spec->name, "secret") == 0)
		return strncmp(equals, "=@", 2) == 0 ? equals + 2 : NULL;
	return spec->has_password && value[0] == '@' ? value + 1 : NULL;
}

/* An engine runs the wrapper in a folder, and with variables, of its own choice. */
static int add_option(struct strings *command, const struct option_spec *spec, const char *value,
		      struct error *err)
{
	const char *path = spec->value ? path_in(spec, value) : NULL;
	auto_free char *absolute = NULL;

	if (!path &&
	    (strcmp(spec->name, "secret") == 0 || (spec->has_password && strchr(value, '@'))))
		return error_set(err,
				 "--install keeps no credential; put that of --%s in a file, "
				 "and write %s@FILE",
				 spec->name, spec->has_password ? "" : "NAME=");
	if (path && !(absolute = file_absolute(path, err)))
		return -1;
	if (path)
		strings_take(command,
			     mem_printf("--%s=%.*s%s%s", spec->name, (int)(path - value), value,
					absolute,
					path[0] && path[strlen(path) - 1] == '/' ? "/" : ""));
	else
		strings_take(command,
			     mem_printf("--%s%s%s", spec->name, spec->value ? "=" : "", value));
	return 0;
}

static int add_options(struct strings *command, const struct args *args,
		       const struct option_set *set, struct error *err)
{
	for (const struct option_spec *spec = set->options; spec->name; spec++) {
		const struct strings *values = args_values(args, spec->name);

		for (size_t i = 0; i < values->count; i++)
			if (add_option(command, spec, values->items[i], err) < 0)
				return -1;
	}
	return 0;
}

static int build_command(const struct args *args, struct strings *command, struct error *err)
{
	auto_free char *runtime = install_find_program(args->operands.items[0], err);
	auto_free char *self = runtime ? oci_own_path(err) : NULL;

	if (!self)
		return -1;
	strings_add(command, self);
	strings_add(command, "oci");
	if (add_options(command, args, &options_policy, err) < 0 ||
	    add_options(command, args, &options_judge, err) < 0 ||
	    add_options(command, args, &options_task, err) < 0)
		return -1;
	strings_add(command, runtime);
	for (size_t i = 1; i < args->operands.count; i++)
		strings_add(command, args->operands.items[i]);
	return 0;
}

static int check_options(const struct args *args, struct error *err)
{
	auto_with(task_options_free) struct task_options options = { 0 };
	auto_with(plan_free) struct plan plan = { 0 };

	return options_load_task(args, &options, err) < 0 ? -1 : plan_make(&plan, &options, err);
}

int oci_install(const struct args *args, struct error *err)
{
	auto_with(strings_free) struct strings command = { 0 }, written = { 0 };
	const char *engine = args_value(args, "install"), *name = args_value(args, "name");

	name = name ? name : "outgate";
	if (build_command(args, &command, err) < 0 || check_options(args, err) < 0 ||
	    install_runtime(engine, name, &command, &written, err) < 0)
		return -1;
	for (size_t i = 0; i < written.count; i++)
		cli_message("wrote %s", written.items[i]);
	if (strcmp(engine, "buildkit") == 0) {
		cli_message(
			"now start buildkitd with --oci-worker-binary %s --containerd-worker=false, or dockerd with "
			"DOCKER_BUILDKIT_RUNC_COMMAND=%s",
			written.items[0], written.items[0]);
		return 0;
	}
	cli_message("%s: %s run --runtime %s --network none IMAGE",
		    strcmp(engine, "docker") != 0 ? "now"
		    : dirs_is_root()		  ? "after `systemctl reload docker`"
						  : "after `systemctl --user reload docker`",
		    engine, name);
	return 0;
}
