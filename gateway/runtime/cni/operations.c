#include "gateway/runtime/cni/operations.h"

#include <fcntl.h>

#include "base/file.h"
#include "gateway/monitor/plan.h"
#include "gateway/monitor/registry.h"
#include "gateway/monitor/spawn/spawn.h"
#include "gateway/monitor/task/control_client.h"
#include "gateway/runtime/cni/delegation.h"
#include "gateway/runtime/cni/options.h"
#include "gateway/runtime/cni/pod_dns.h"
#include "gateway/runtime/cni/result.h"
#include "gateway/runtime/kubernetes/pod_terms.h"
#include "gateway/shared/dirs.h"
#include "policy/terms/address_class.h"

#define RUNTIME "cni"

static int open_netns(const struct cni_request *request, struct error *err)
{
	int netns = open(request->netns, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	return netns < 0 ? error_errno(err, "cannot open CNI_NETNS, %s", request->netns) : netns;
}

static json_t *container_of(const struct cni_request *request, const struct cni_settings *settings)
{
	return mem_check(json_pack("{ss ss ss ss ss* ss* ss*}", "id", request->container_id,
				   "runtime", RUNTIME, "network", request->network, "interface",
				   request->interface, "pod", settings->pod, "namespace",
				   settings->pod_namespace, "pod_uid", settings->pod_uid));
}

/* The task stays only if all of this succeeds. `survey` may be NULL. */
static enum cni_code start_task(const struct cni_request *request, struct cni_options *options,
				struct cni_link_state *survey, struct error *err)
{
	auto_spawn struct spawn spawn = SPAWN_NONE;
	auto_json json_t *prepared = NULL, *started = NULL;
	auto_close int netns = open_netns(request, err);
	const struct fence_link link = { FENCE_ATTACH, netns, request->interface };

	if (netns < 0)
		return CNI_BAD_VARIABLE;
	prepared = spawn_prepare(&spawn, &options->task, err);
	started = prepared ? spawn_start(&spawn, &link, NULL, err) : NULL;
	if (!started ||
	    (options->terms && pod_terms_supply(options->terms, started, netns, err) < 0) ||
	    (survey && cni_link_state_take(netns, request->interface, NULL, survey, err) < 0) ||
	    spawn_commit(&spawn, err) < 0)
		return CNI_TASK_FAILED;
	return CNI_OK;
}

static enum cni_code attach(const struct cni_request *request, struct cni_options *options,
			    struct error *err)
{
	auto_json json_t *result = NULL;
	struct cni_link_state survey;
	enum cni_code code = start_task(request, options, &survey, err);

	if (code)
		return code;
	result = cni_result_make(request, &survey);
	cli_print_json(result);
	return CNI_OK;
}

/* Whichever step fails, the delegate's work is undone. */
static enum cni_code attach_pod(const struct cni_request *request,
				const struct cni_settings *settings, struct cni_options *options,
				struct error *err)
{
	auto_with(delegation_free) struct delegation delegation = { 0 };
	auto_json json_t *result = NULL;
	struct pod pod = { 0 };
	enum cni_code code;

	if (pod_dns_read(request, settings->pod_namespace, json_object_get(options->terms, "dns"),
			 &options->task.resolvers, &pod.search, err) < 0)
		return CNI_BAD_CONFIGURATION;
	code = delegation_add(&delegation, request, settings->delegate, err);
	if (code)
		return code;
	pod.side = delegation.side;
	pod.cgroup = delegation_cgroup(&delegation);
	options->task.pod = &pod;
	code = delegation_addresses(&delegation, &pod.addresses, err) < 0
		       ? CNI_DELEGATE_FAILED
		       : start_task(request, options, NULL, err);
	options->task.pod = NULL;
	if (code) {
		delegation_undo(&delegation);
		return code;
	}
	result = cni_result_adopt(request, delegation_result(&delegation), delegation.side);
	cli_print_json(result);
	return CNI_OK;
}

enum cni_code cni_add(const struct cni_request *request, struct error *err)
{
	auto_with(cni_settings_free) struct cni_settings settings = { 0 };
	auto_with(cni_options_free) struct cni_options options = { 0 };
	enum cni_code code = cni_result_check_previous(request, err);

	if (strlen(request->container_id) > TASK_NAME_MAX)
		return cni_fail(CNI_BAD_VARIABLE, err, "CNI_CONTAINERID may have at most %d bytes",
				TASK_NAME_MAX);
	if (!code)
		code = cni_settings_read(&settings, request, err);
	if (!code)
		code = cni_options_load(&options, &settings, err);
	if (!code && settings.agent)
		code = cni_options_ask_agent(&options, &settings, err);
	if (code)
		return code;
	options.task.name = request->container_id;
	options.task.container = container_of(request, &settings);
	if (settings.delegate)
		return attach_pod(request, &settings, &options, err);
	return attach(request, &options, err);
}

/* After a request to a task has failed: it has ended, in order or not. */
static bool task_is_gone(void)
{
	return errno == ENOENT || errno == ECANCELED;
}

/* Sets `interface`, which the caller frees, if the task is an attachment to this network. */
static int find_attachment(const struct cni_request *request, const char *name, char **interface,
			   struct error *err)
{
	auto_json json_t *task = NULL;
	const json_t *container;

	if (strlen(name) > TASK_NAME_MAX)
		return 0;
	task = client_command(name, "describe", err);
	if (!task)
		return task_is_gone() ? 0 : -1;
	container = json_object_get(task, "container");
	if (cni_member_is(container, "runtime", RUNTIME) &&
	    cni_member_is(container, "network", request->network) &&
	    json_get_text(container, "interface"))
		*interface = mem_strdup(json_get_text(container, "interface"));
	return 0;
}

/* Whether the request's container is attached to this network, by this interface. */
static enum cni_code find_own(const struct cni_request *request, struct error *err)
{
	auto_free char *interface = NULL;

	if (find_attachment(request, request->container_id, &interface, err) < 0)
		return CNI_TASK_FAILED;
	if (interface && strcmp(interface, request->interface) == 0)
		return CNI_OK;
	return cni_fail(CNI_UNKNOWN_CONTAINER, err,
			"no task is running for %s of the container %s in the network %s",
			request->interface, request->container_id, request->network);
}

static enum cni_code stop(const char *name, struct error *err)
{
	auto_json json_t *reply = client_stop_gone(name, err);

	return reply || task_is_gone() ? CNI_OK : CNI_TASK_FAILED;
}

/* It reads no settings, so that a fault in them cannot keep a pod from being deleted. */
enum cni_code cni_del(const struct cni_request *request, struct error *err)
{
	enum cni_code code = find_own(request, err);

	if (!code)
		code = stop(request->container_id, err);
	/* The address is given back only once nothing dials from it. */
	if (code && code != CNI_UNKNOWN_CONTAINER)
		return code;
	return delegation_del(request, request->container_id, request->interface, err);
}

static enum cni_code check_link(const struct cni_request *request,
				const struct fence_addresses *pod, struct error *err)
{
	auto_close int netns = open_netns(request, err);
	struct cni_link_state survey;

	if (netns < 0)
		return CNI_BAD_VARIABLE;
	if (cni_link_state_take(netns, request->interface, pod, &survey, err) < 0 ||
	    (pod ? cni_result_compare_pod(request, pod, &survey, err)
		 : cni_result_compare(request, &survey, err)) < 0)
		return CNI_LINK_CHANGED;
	return CNI_OK;
}

enum cni_code cni_check(const struct cni_request *request, struct error *err)
{
	enum cni_code code = cni_result_check_previous(request, err);
	auto_json json_t *status = NULL;
	auto_with(delegation_free) struct delegation delegation = { 0 };
	struct fence_addresses pod;

	if (!code)
		code = find_own(request, err);
	if (code)
		return code;
	/* This one is answered by the worker. */
	status = client_command(request->container_id, "status", err);
	if (!status)
		return CNI_TASK_FAILED;
	if (!delegation_find(&delegation, request, request->container_id, request->interface))
		return check_link(request, NULL, err);
	if (delegation_check(&delegation, err) < 0 ||
	    delegation_addresses(&delegation, &pod, err) < 0)
		return CNI_DELEGATE_FAILED;
	return check_link(request, &pod, err);
}

static int try_log_folder(const char *given, struct error *err)
{
	auto_free char *folder = given ? file_absolute(given, err) : dirs_log_folder(err);

	if (!folder || file_make_folders(folder, 0755, err) < 0)
		return -1;
	return access(folder, W_OK | X_OK) < 0 ? error_errno(err, "cannot write in %s", folder) : 0;
}

/* Shows that we have the privilege, and the kernel the modules. */
static int try_fence(const struct ip_range *pool, struct error *err)
{
	struct fence_plan plan = { .link.kind = FENCE_NEW, .pool = *pool };
	struct fence *fence = fence_open(&plan.link, err);
	int result;

	plan.metadata = address_metadata_ranges(&plan.metadata_count);
	result = fence ? fence_build(fence, &plan, err) : -1;
	fence_free(fence);
	return result;
}

/* Does what ADD would for a container that names no policy, short of starting a task. */
enum cni_code cni_status(const struct cni_request *request, struct error *err)
{
	auto_with(cni_settings_free) struct cni_settings settings = { 0 };
	auto_with(cni_options_free) struct cni_options options = { 0 };
	auto_with(strings_free) struct strings running = { 0 };
	auto_with(plan_free) struct plan plan = { 0 };
	enum cni_code code = cni_settings_read(&settings, request, err);

	if (code)
		return code;
	if (cni_options_load(&options, &settings, err) ||
	    plan_make(&plan, &options.task, err) < 0 || registry_list(&running, err) < 0 ||
	    (settings.delegate && delegation_status(request, settings.delegate, err) < 0) ||
	    try_log_folder(options.task.log, err) < 0 || try_fence(&plan.pool, err) < 0)
		return CNI_NOT_AVAILABLE;
	return CNI_OK;
}

/* The list, or null for an empty one. NULL if it is missing or malformed. */
static const json_t *valid_attachments(const json_t *config)
{
	const json_t *list = json_object_get(config, "cni.dev/valid-attachments");

	/* As the first edition of 1.1.0 spelt it. */
	if (!list)
		list = json_object_get(config, "cni.dev/attachments");
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!json_get_text(json_array_get(list, i), "containerID") ||
		    !json_get_text(json_array_get(list, i), "ifname"))
			return NULL;
	return json_is_array(list) || json_is_null(list) ? list : NULL;
}

static enum cni_code collect(const struct cni_request *request, const json_t *valid,
			     const char *name, struct error *err)
{
	auto_free char *interface = NULL;

	if (find_attachment(request, name, &interface, err) < 0)
		return CNI_TASK_FAILED;
	if (!interface || cni_find_item(valid, "containerID", name, "ifname", interface))
		return CNI_OK;
	return stop(name, err);
}

/* A failure is reported only after every other task has been tried. */
enum cni_code cni_gc(const struct cni_request *request, struct error *err)
{
	auto_with(strings_free) struct strings names = { 0 };
	const json_t *valid = valid_attachments(request->config);
	enum cni_code code = CNI_OK;
	struct error failure;

	if (!valid)
		return cni_fail(CNI_BAD_CONFIGURATION, err,
				"GC needs \"cni.dev/valid-attachments\", a list of objects with "
				"\"containerID\" and \"ifname\"");
	if (registry_list(&names, err) < 0)
		return CNI_TASK_FAILED;
	for (size_t i = 0; i < names.count; i++)
		if (collect(request, valid, names.items[i], &failure))
			code = cni_fail(CNI_TASK_FAILED, err, "%s", failure.text);
	return code ? code : delegation_gc(request, valid, err);
}
