/*
 * Each round compares the digest in a task's labels with that of the terms that it should have. So
 * it does not matter who started the task, or what was edited while no agent ran.
 *
 * Terms that do not load, or that the monitor refuses, may have been meant to tighten. The task is
 * then closed: it gets an empty policy under their digest, until the next edit.
 *
 * A task has one request under way at most, and none waits for another's.
 */
#include "gateway/runtime/kubernetes/agent/tasks.h"

#include <sys/socket.h>

#include "gateway/monitor/registry.h"
#include "gateway/options/command.h"
#include "gateway/runtime/kubernetes/agent/events.h"
#include "gateway/runtime/kubernetes/agent/exchange.h"
#include "gateway/runtime/kubernetes/agent/terms.h"

struct pod_task {
	const char *key; /* its name */
	struct agent *agent;
	json_t *description; /* its last reply; NULL if what it holds is unknown */
	json_t *request; /* under way */
	bool is_running;
};

static const char *described(const struct pod_task *task, const char *object, const char *key)
{
	return json_get_text(json_object_get(task->description, object), key) ?: "";
}

static void warn(const struct pod_task *task, const char *reason, const char *message)
{
	cli_message("%s/%s: %s", described(task, "container", "namespace"),
		    described(task, "container", "pod"), message);
	events_raise(task->agent->api, task->agent->options->node,
		     json_object_get(task->description, "container"), reason, message);
}

static exchange_fn on_reply;
static void update(struct pod_task *task);

/* Takes the request. A task that cannot be reached is starting or ending, or is asked again. */
static void ask(struct pod_task *task, json_t *request)
{
	struct error ignored;
	auto_close int folder = registry_open(task->key, &ignored);
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = registry_socket(folder);

	if (folder < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
		json_decref(request);
		return;
	}
	task->request = request;
	exchange_start(task->agent->base, take_fd(&fd), request, on_reply, task);
}

static void close_task(struct pod_task *task, const char *digest, const char *why)
{
	auto_free char *message =
		mem_printf("the pod reaches nothing until this is mended: %s", why);

	warn(task, "EgressClosed", message);
	ask(task, terms_closed(digest));
}

static void on_reply(void *context, struct exchange *exchange, const json_t *reply)
{
	struct pod_task *task = context;
	auto_json json_t *request = take_pointer(&task->request);
	const char *refusal = json_get_text(reply, "error");

	exchange_finish(exchange, NULL);
	if (refusal && json_object_get(request, "ceilings")) {
		close_task(task,
			   json_get_text(json_object_get(request, "labels"), TERMS_LABEL_DIGEST),
			   refusal);
		return;
	}
	json_decref(task->description);
	task->description = json_object_get(reply, "task") ? json_deep_copy(reply) : NULL;
	/* An edit may have come meanwhile. */
	if (task->description)
		update(task);
}

static bool is_ours(const struct pod_task *task)
{
	return *described(task, "labels", TERMS_LABEL_DIGEST) &&
	       *described(task, "container", "pod_uid");
}

/* Whether the task has the terms that it should. */
static bool select_terms(const struct pod_task *task, struct selection *selection)
{
	terms_select(task->agent, described(task, "container", "namespace"),
		     described(task, "container", "pod"), described(task, "container", "pod_uid"),
		     selection);
	return strcmp(selection->digest, described(task, "labels", TERMS_LABEL_DIGEST)) == 0;
}

static void update(struct pod_task *task)
{
	auto_with(selection_free) struct selection selection = { 0 };
	struct error err, warning = { "" };
	json_t *request;

	if (!is_ours(task) || select_terms(task, &selection))
		return;
	/* A pod that was deleted by force runs on for a moment. */
	if (!selection.pod) {
		ask(task, terms_closed(selection.digest));
		return;
	}
	request = terms_for_reload(task->agent, &selection,
				   described(task, "labels", TERMS_LABEL_SECRETS), &warning, &err);
	if (warning.text[0])
		warn(task, "EgressSecretUnusable", warning.text);
	if (request)
		ask(task, request);
	else
		close_task(task, selection.digest, err.text);
}

static bool visit(void *value, void *context)
{
	struct agent_gauges *gauges = context;
	struct pod_task *task = value;

	if (!task->is_running && !task->request) {
		json_decref(task->description);
		return true;
	}
	task->is_running = false;
	if (!task->request && task->description)
		update(task);
	else if (!task->request)
		ask(task, mem_check(json_pack("{ss}", "command", "describe")));
	gauges->pods += is_ours(task);
	gauges->closed_pods += strcmp(described(task, "labels", TERMS_LABEL_CLOSED), "true") == 0;
	gauges->stale_pods += task->request || !task->description;
	return false;
}

void tasks_update(struct agent *agent)
{
	auto_with(strings_free) struct strings names = { 0 };
	struct agent_gauges gauges = { agent->gauges->current };
	struct error err;

	if (registry_list(&names, &err) < 0)
		cli_message("%s", err.text);
	for (size_t i = 0; i < names.count; i++) {
		struct pod_task *task = map_get(&agent->tasks, names.items[i], sizeof(*task));

		task->agent = agent;
		task->is_running = true;
	}
	map_sweep(&agent->tasks, visit, &gauges);
	*agent->gauges = gauges;
}
