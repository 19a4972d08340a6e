/* The worker: takes its plan and confines itself, then serves the sandbox and the monitor. */
#include <sys/prctl.h>

#include "base/delayed.h"
#include "gateway/shared/confine.h"
#include "gateway/shared/event_loop.h"
#include "gateway/shared/shared_memory.h"
#include "gateway/worker/io/source_ports.h"
#include "gateway/worker/io/tls_socket.h"
#include "gateway/worker/io/uplink.h"
#include "gateway/worker/proxy.h"
#include "gateway/worker/requests.h"
#include "gateway/worker/tls/tls_context.h"

/* All that it may call, since it can load nothing once it is confined. */
static const char *const libraries[] = { "libssl.",  "libcrypto.",  "libldns.", "libpsl.",
					 "libidn2.", "libnghttp2.", NULL };

static void note_inspected(void *found, const struct pattern *pattern, unsigned int layer)
{
	*(bool *)found = true;
}

static int make_ca(struct worker *worker, struct error *err)
{
	struct worker_plan *plan = worker->plan;
	struct proxy *proxy = &worker->proxy;

	strings_take(&plan->bundle_paths, NULL);
	bundle_map(&proxy->bundle, (const char *const *)plan->bundle_paths.items);
	proxy->bundle.extra = buffer_view(&plan->extra_roots);
	if (!plan->inspectable_count)
		return 0;
	judge_each_inspected(&plan->judge, note_inspected, &worker->inspects);
	proxy->tls_context =
		tls_context_new(plan->settings.name, plan->inspectable, plan->inspectable_count,
				!worker->inspects, &proxy->bundle, err);
	return proxy->tls_context ? 0 : -1;
}

static int prepare(struct worker *worker, const int fds[WORKER_FD_COUNT], struct error *err)
{
	struct worker_plan *plan = worker->plan;
	struct proxy *proxy = &worker->proxy;

	proxy->base = loop_new(err);
	if (!proxy->base)
		return -1;
	uname(&worker->node);
	requests_open_log(worker, fds[WORKER_FD_LOG]);
	proxy->uplink = uplink_new(proxy->base, fds[WORKER_FD_DIALLER]);
	proxy->owners.ident = fds[WORKER_FD_IDENT];
	proxy->judge = plan->judge;
	proxy->judge.as_approved = true;
	proxy->secrets = &plan->secrets;
	proxy->judge.is_pod = plan->settings.is_pod;
	proxy->host_name = plan->settings.host_name;
	proxy->hosts = fds[WORKER_FD_HOSTS];
	if (!plan->settings.has_hosts)
		cleanup_close(&proxy->hosts);
	proxy->short_names.list = &plan->settings.search;
	proxy->upstream_proxy = plan->settings.is_chained ? &plan->upstream_proxy : NULL;
	ports_init(plan->settings.port_count);
	proxy_init(proxy, &plan->settings.pool);
	requests_listen(worker);
	return make_ca(worker, err);
}

static void *map_and_close(int fd, size_t size)
{
	void *memory = shared_memory_map(fd, size);

	close(fd);
	return memory;
}

static int take_plan(struct worker *worker, struct error *err)
{
	auto_with(message_free) struct message message = { 0 };
	const int *fds = message.fds;

	if (delayed_load(libraries, err) < 0)
		return -1;
	tls_memory_start();
	if (!requests_receive(worker, &message) || message.type != MESSAGE_PLAN)
		return error_set(err, "the worker was sent no plan");
	if (message.fd_count != WORKER_FD_COUNT && message.fd_count != WORKER_FD_TAIL)
		return error_set(err, "the worker is out of descriptors; raise `ulimit -n`");
	if (worker_plan_read(buffer_view(&message.body), worker->plan, err) < 0)
		return -1;
	explicit_bzero(message.body.memory, message.body.capacity);
	worker->progress = map_and_close(fds[WORKER_FD_PROGRESS], sizeof(*worker->progress));
	if (message.fd_count == WORKER_FD_COUNT) {
		worker->link.tail = map_and_close(fds[WORKER_FD_TAIL], sizeof(struct log_tail));
		worker->link.answers = fds[WORKER_FD_ANSWERS];
	}
	return prepare(worker, fds, err);
}

/* The monitor sees the totals as of the last turn of the loop. */
static void serve(struct worker *worker)
{
	const struct tally *tally = &worker->proxy.tally;
	struct log_progress *progress = worker->progress;

	while (event_base_loop(worker->proxy.base, EVLOOP_ONCE) == 0) {
		tls_socket_push_all();
		progress->allowed = tally->allowed;
		progress->denied = tally->denied;
		progress->flows = tally->flows;
		progress->sent = tally->sent;
		progress->received = tally->received;
	}
}

void worker_main(void)
{
	static struct worker_plan plan;
	static struct worker worker;
	struct error err;

	prctl(PR_SET_NAME, WORKER_NAME);
	/* An exec makes a process traceable by its user again, and the secrets are about to come.
	 */
	prctl(PR_SET_DUMPABLE, 0);
	worker.plan = &plan;
	worker.channel = WORKER_CHANNEL;
	if (confine_detach(&worker.channel, 1, &err) < 0 || take_plan(&worker, &err) < 0 ||
	    confine_drop_network_and_privilege(plan.settings.monitor, &err) < 0 ||
	    confine_system_calls(&err) < 0)
		requests_refuse(&worker, err.text);
	else
		serve(&worker);
	_exit(1);
}
