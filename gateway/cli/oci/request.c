#include "gateway/cli/oci/request.h"

#include "base/file.h"
#include "gateway/cli/commands.h"
#include "gateway/monitor/registry.h"
#include "gateway/options/task_options.h"
#include "gateway/runtime/oci/engine.h"
#include "gateway/runtime/oci/exposure.h"
#include "gateway/runtime/oci/membership.h"
#include "gateway/runtime/oci/options.h"
#include "gateway/runtime/oci/ports.h"
#include "gateway/runtime/oci/rootlesskit.h"
#include "gateway/runtime/oci/task/joiner.h"
#include "gateway/runtime/oci/task/peers.h"

/* Docker and Podman show this much of their IDs. */
#define SHORT_ID_SIZE 12

void request_free(struct request *request)
{
	task_options_free(&request->options);
	args_free(&request->own);
	spec_files_free(&request->files);
	free(request->name);
	json_decref(request->member);
}

static int load_own_options(struct request *request, const char *path, struct error *err)
{
	auto_with(strings_free) struct strings words = { 0 };
	auto_buffer struct buffer text = { 0 };

	if (file_read(path, OCI_OPTIONS_SIZE_MAX, &text, err) < 0 ||
	    oci_options_parse(buffer_view(&text), path, &words, err) < 0)
		return -1;
	if (words.count && (args_parse(&command_oci, words.items, &request->own, err) < 0 ||
			    options_load_labels(&request->own, request->options.labels, err) < 0))
		return error_prefix(err, "%s", path);
	if (args_value(&request->own, "task"))
		request->options.name = args_value(&request->own, "task");
	strings_add_all(&request->options.published, args_values(&request->own, "publish"));
	return 0;
}

static void name_after_container(struct request *request, const char *id)
{
	struct error unfit;

	if (request->options.name || !id)
		return;
	request->name = mem_strndup(id, strlen(id) == ENGINE_ID_SIZE ? SHORT_ID_SIZE : strlen(id));
	if (registry_check_name(request->name, &unfit) == 0)
		request->options.name = request->name;
}

/* The wrapper's options, less any that may hold a password. */
static json_t *describe_wrapper(const struct args *args)
{
	json_t *words = mem_check(json_array());
	const struct option_set *set;

	for (size_t i = 0; (set = command_set(&command_oci, i)); i++)
		for (const struct option_spec *spec = set->options; spec->name; spec++) {
			const struct strings *values = args_values(args, spec->name);

			for (size_t j = 0; j < values->count; j++) {
				json_array_append_new(words, json_string(spec->name));
				if (!spec->has_password)
					json_array_append_new(words,
							      json_of_text(values->items[j]));
			}
		}
	return words;
}

/* The container's own policy takes the place of the default, and of nothing else. */
static int load_options(const struct args *args, const json_t *spec, const char *id,
			struct request *request, struct error *err)
{
	const struct spec_files *files = &request->files;
	struct judge *judge = &request->options.judge;

	if (options_load_task(args, &request->options, err) < 0 ||
	    (files->options && load_own_options(request, files->options, err) < 0) ||
	    ports_load(spec, id, &request->options.published, err) < 0 ||
	    rootlesskit_find_host(&request->options.outer_host, err) < 0)
		return -1;
	request->options.has_hosts = true;
	spec_host_name(spec, request->options.host_name);
	name_after_container(request, id);
	/* A hook is not told which runtime it serves. */
	request->options.container = mem_check(json_pack(
		"{so}", "runtime",
		json_of_text(args->operands.count ? basename(args->operands.items[0]) : "oci")));
	if (files->policy) {
		policy_free(judge->policy);
		judge->policy = options_load_file(files->policy, err);
	}
	return judge->policy ? exposure_check(spec, &request->options, files->options, err) : -1;
}

int request_load(const struct args *args, json_t *spec, const char *id, enum builder builder,
		 struct request *request, struct error *err)
{
	if (spec_check_network(spec, err) < 0 || spec_take_files(spec, &request->files, err) < 0)
		return -1;
	if (builder && (request->files.policy || request->files.options))
		return error_set(err, "a build's step may mount nothing in " SPEC_FOLDER
				      ", since a Dockerfile cannot choose its own policy");
	if (load_options(args, spec, id, request, err) < 0)
		return -1;
	request->is_step = builder != BUILDER_NONE;
	if (!request->member)
		return 0;
	json_object_set_new(request->options.container, "network",
			    membership_networks(request->member));
	return peers_check_pool(request->options.address_pool, err);
}

int request_load_wrapped(const struct args *args, json_t *spec, const char *id,
			 enum builder builder, struct request *request, struct error *err)
{
	bool has_network = !builder || build_step_take_network(spec);

	if ((!builder && membership_take(spec, id, &request->member, err) < 0) ||
	    request_load(args, spec, id, builder, request, err) < 0)
		return -1;
	if (builder)
		build_step_describe(builder, spec, &request->options);
	if (!has_network && build_step_all_are_offline(builder))
		cli_message("under --network none this step is denied everything; for the policy "
			    "to apply, build with --network ns:/dev/null");
	return has_network ? 0 : build_step_deny_all(&request->options, err);
}

int request_join(const struct args *args, json_t *spec, const char *id, const json_t *owner,
		 struct error *err)
{
	auto_with(request_free) struct request request = { 0 };
	auto_json json_t *wrapper = describe_wrapper(args);

	if (spec_take_files(spec, &request.files, err) < 0 ||
	    joiner_take_terms(owner, wrapper, &request.files, err) < 0 ||
	    load_options(args, spec, id, &request, err) < 0)
		return -1;
	return joiner_admit(owner, spec, id, &request.options, err);
}

static void add_path(json_t *facts, const char *key, const char *path)
{
	if (path)
		json_object_set_new(facts, key, json_of_text(path));
}

json_t *request_facts(const struct args *args, const struct request *request, const json_t *spec)
{

	json_t *facts = mem_check(json_pack(
		"{sb sb sO* so so}", "is_step", request->is_step, "has_peers",
		request->member != NULL, "member", request->member, "wrapper",
		describe_wrapper(args), "writable", json_of_strings(&request->options.writable)));

	add_path(facts, "policy", request->files.policy);
	add_path(facts, "options", request->files.options);
	add_path(facts, "engine_hosts", spec_mount_source(spec, "/etc/hosts"));
	return facts;
}
