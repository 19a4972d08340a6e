#include "gateway/runtime/kubernetes/agent/agent.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "base/ascii.h"
#include "base/file.h"
#include "gateway/options/command.h"
#include "gateway/runtime/kubernetes/agent/answers.h"
#include "gateway/runtime/kubernetes/agent/logs.h"
#include "gateway/runtime/kubernetes/agent/secrets.h"
#include "gateway/runtime/kubernetes/agent/status.h"
#include "gateway/runtime/kubernetes/agent/tasks.h"
#include "gateway/shared/event_loop.h"

#define NAMESPACE_FILE_MAX 256

/* A round also follows each change at once. This one finds new tasks, and retries. */
static const struct timeval round_gap = { 1, 0 };

/* It lasts as long as the process. */
static struct agent self = {
	.mirrors = {
		[MIRROR_POLICIES] = { API_GROUP_PATH "/egresspolicies" },
		[MIRROR_CEILINGS] = { API_GROUP_PATH "/egressceilings" },
		[MIRROR_NAMESPACES] = { "/api/v1/namespaces", .metadata_only = true },
		[MIRROR_PODS] = { "/api/v1/pods", .metadata_only = true },
	},
};
static struct error *failure;

static void fail(const char *why)
{
	error_format(failure, "%s", why);
	event_base_loopbreak(self.base);
}

static void on_signal(evutil_socket_t number, short what, void *context)
{
	if (number == SIGCHLD)
		fail("the process that follows the logs has ended");
	else
		event_base_loopexit(self.base, NULL);
}

/* Until it has seen every kind, the agent can neither answer nor judge a running task. */
static void on_node_round(evutil_socket_t unused, short what, void *context)
{
	bool filled = true, current = true;
	struct error err;

	for (size_t i = 0; i < MIRROR_COUNT; i++) {
		filled &= self.mirrors[i].objects != NULL;
		current &= self.mirrors[i].is_current;
	}
	self.gauges->current = current;
	if (!filled)
		return;
	if (!self.listener && answers_listen(&self, &err) < 0) {
		fail(err.text);
		return;
	}
	secrets_refresh(&self);
	answers_give(&self);
	tasks_update(&self);
}

static void on_status_round(evutil_socket_t unused, short what, void *context)
{
	status_update(&self.mirrors[MIRROR_POLICIES]);
	status_update(&self.mirrors[MIRROR_CEILINGS]);
}

static int serve(size_t mirror_count, event_callback_fn on_round, struct error *err)
{
	static const int signals[] = { SIGTERM, SIGINT, SIGCHLD };
	struct event *changed;

	signal(SIGPIPE, SIG_IGN);
	failure = err;
	self.base = loop_new(err);
	self.api = self.base ? api_new(self.base, self.options->account, err) : NULL;
	if (!self.api)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		event_add(mem_check(evsignal_new(self.base, signals[i], on_signal, NULL)), NULL);
	event_add(mem_check(event_new(self.base, -1, EV_PERSIST, on_round, NULL)), &round_gap);
	changed = mem_check(evtimer_new(self.base, on_round, NULL));
	for (size_t i = 0; i < mirror_count; i++)
		mirror_start(&self.mirrors[i], self.api, changed);
	event_base_dispatch(self.base);
	return event_base_got_exit(self.base) ? 0 : -1;
}

int agent_write_statuses(const struct agent_options *options, struct error *err)
{
	self.options = options;
	return serve(MIRROR_CEILINGS + 1, on_status_round, err);
}

/* Logs are the sandboxes' work, so reading them must never hold up an edit or a pod's start. */
static int fork_log_follower(struct error *err)
{
	pid_t child;

	self.gauges = mmap(NULL, sizeof(*self.gauges), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (self.gauges == MAP_FAILED || (child = fork()) < 0)
		return error_errno(err, "cannot start a process to follow the logs");
	if (child)
		return 0;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	logs_follow(self.options, self.gauges, err);
	_exit(cli_fail(err, STATUS_USAGE));
}

static int read_namespace(struct error *err)
{
	auto_free char *path = mem_printf("%s/namespace", self.options->account);
	auto_buffer struct buffer file = { 0 };
	struct cursor name;

	if (file_read(path, NAMESPACE_FILE_MAX, &file, err) < 0)
		return error_prefix(err, "the agent runs in a pod, which the Helm chart makes");
	name = cursor_trim(buffer_view(&file), ascii_is_space);
	self.namespace = mem_strndup(name.data, name.size);
	return 0;
}

int agent_run(const struct agent_options *options, struct error *err)
{
	int result;

	self.options = options;
	if (read_namespace(err) < 0 || file_make_folders(options->log, 0755, err) < 0 ||
	    secrets_make_folder(&self, err) < 0)
		return -1;
	self.mirrors[MIRROR_PODS].selector = mem_printf(
		"fieldSelector=spec.nodeName=%s&labelSelector=" AGENT_POD_LABEL, options->node);
	self.mirrors[MIRROR_SECRET] = (struct mirror){
		mem_printf("/api/v1/namespaces/%s/secrets", self.namespace),
		mem_printf("fieldSelector=metadata.name=%s", options->secret),
	};
	/* It holds secrets. */
	prctl(PR_SET_DUMPABLE, 0);
	answers_remove_socket(&self);
	result = fork_log_follower(err) < 0 ? -1 : serve(MIRROR_COUNT, on_node_round, err);
	answers_remove_socket(&self);
	return result;
}
