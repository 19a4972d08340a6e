#include "gateway/runtime/oci/build_step.h"

#include "base/host_path.h"
#include "gateway/runtime/oci/caller.h"
#include "gateway/runtime/oci/spec.h"

#define TEXT_MAX 200
#define BUILDKIT_HOSTNAME "buildkitsandbox"
#define TRACE_ID_SIZE 32

enum builder build_step_builder(const char *id, const char *bundle)
{
	auto_free char *real = realpath(bundle ? bundle : ".", NULL);
	auto_free char *parent = path_parent(real ? real : "/");

	if (id && strncmp(id, "buildah-", strlen("buildah-")) == 0)
		return BUILDER_BUILDAH;
	/* The folder of the OCI worker's bundles, and that of the containerd worker's. */
	if (strcmp(basename(parent), "executor") == 0 || strcmp(basename(parent), "buildkit") == 0)
		return BUILDER_BUILDKIT;
	return BUILDER_NONE;
}

/* Buildah runs the runtime from a child of its own. */
static pid_t find_buildah(void)
{
	return caller_parent_of(getppid());
}

/* A step that Podman means to wire after `create` looks unwired too, but that one never starts. */
bool build_step_take_network(json_t *spec)
{
	const char *path = spec_network_path(spec);
	bool is_wired = spec_drop_docker_network(spec) || !path || *path;

	spec_set_new_network(spec);
	return is_wired;
}

/* In the spec, `podman build --network none` and `RUN --network=none` are one. */
bool build_step_all_are_offline(enum builder builder)
{
	auto_free char *given = builder == BUILDER_BUILDAH
					? caller_option(find_buildah(), "--net", "--network")
					: NULL;

	return given && strcmp(given, "none") == 0;
}

int build_step_deny_all(struct task_options *options, struct error *err)
{
	struct judge *judge = &options->judge;

	policy_free(judge->policy);
	judge->policy = policy_new();
	judge->audit = judge->ask = false;
	options->ask_command = NULL;
	strings_free(&options->secrets);
	strings_free(&options->secret_commands);
	strings_free(&options->published);
	return policy_seal(judge->policy, err);
}

static json_t *short_text(struct cursor text)
{
	auto_free char *start = mem_strndup(text.data, text.size < TEXT_MAX ? text.size : TEXT_MAX);

	return json_of_text(start);
}

static json_t *command_of(const json_t *spec)
{
	auto_buffer struct buffer line = { 0 };
	json_t *word;
	size_t i;

	json_array_foreach(json_object_get(json_object_get(spec, "process"), "args"), i, word)
		if (json_is_string(word))
			buffer_printf(&line, "%s%s", i ? " " : "", json_string_value(word));
	return short_text(buffer_view(&line));
}

/* All steps of a build are in one trace: W3C Trace Context, 3.2. BuildKit's variable is the last.
 */
static json_t *trace_id(const json_t *spec)
{
	const json_t *env = json_object_get(json_object_get(spec, "process"), "env");

	for (size_t i = json_array_size(env); i--;) {
		const char *entry = json_string_value(json_array_get(env, i));
		struct cursor rest = cursor_of_text(entry ? entry : ""), id;

		if ((cursor_accept(&rest, "TRACEPARENT=00-") ||
		     cursor_accept(&rest, "OTEL_TRACE_PARENT=00-")) &&
		    cursor_take(&rest, TRACE_ID_SIZE, &id))
			return short_text(id);
	}
	return json_string("unknown");
}

void build_step_describe(enum builder builder, const json_t *spec, struct task_options *options)
{
	pid_t buildah = builder == BUILDER_BUILDAH ? find_buildah() : 0;
	auto_json json_t *id = buildah ? json_sprintf("buildah-%d", buildah) : trace_id(spec);
	auto_free char *tag = buildah ? caller_option(buildah, "-t", "--tag") : NULL;
	const char *name = getenv("OUTGATE_BUILD");

	if (!name || !*name)
		name = builder == BUILDER_BUILDAH ? tag : json_get_text(spec, "hostname");
	if (!name || strcmp(name, BUILDKIT_HOSTNAME) == 0)
		name = json_string_value(id);
	if (!json_object_get(options->labels, "build") &&
	    json_object_size(options->labels) < TASK_LABELS_MAX)
		json_object_set_new(options->labels, "build", short_text(cursor_of_text(name)));
	json_object_set(options->container, "build_id", id);
	json_object_set_new(options->container, "step", command_of(spec));
}
