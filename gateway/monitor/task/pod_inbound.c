#include "gateway/monitor/task/pod_inbound.h"

#include <fcntl.h>
#include <netinet/tcp.h>

#include "gateway/monitor/task/monitor.h"
#include "netns/family.h"
#include "netns/holder.h"
#include "netns/listening.h"
#include "netns/namespace.h"
#include "netns/netlink.h"

/*
 * The kernel announces no listen(), so it is asked about each port. A list of all costs it a walk
 * through the whole machine's table, and is made only for wide ranges, and less often.
 */
#define FEW_PORTS 16
#define SURVEYS_A_LIST 10
static const struct timeval survey_interval = { 0, 100000 }, idle_interval = { 0, 500000 };

struct listener {
	const struct ip *address; /* one of the pod's */
	uint16_t port;
	int fd; /* -1 until it is open */
	bool wanted;
};

struct pod_inbound {
	struct task *task;
	struct dialler_hold *dialler;
	int uplink; /* the worker's end */
	int fence, side; /* namespaces */
	int diag; /* in the pod's, which it keeps alive */
	struct holder holder;
	bool watches_holder;
	struct event *survey;
	unsigned int surveys;
	struct listener *listeners;
	size_t count;
};

int pod_inbound_fork(struct task *task, void (*failed)(void *context, const char *why),
		     struct error *err)
{
	const struct pod *pod = task->plan.options->pod;
	struct pod_inbound *inbound;

	if (!pod)
		return 0;
	task->inbound = inbound = mem_alloc(sizeof(*inbound));
	*inbound = (struct pod_inbound){ task, .uplink = -1, .fence = -1, .side = -1, .diag = -1 };
	inbound->dialler = supervise_dialler_start(
		&task->plan,
		&(struct dialler_inward){ .pod = &pod->addresses, .pool = task->plan.pool },
		&inbound->uplink, failed, task, err);
	return inbound->dialler ? 0 : -1;
}

/* The monitor must not go on in any namespace but the fence's. */
static void come_home(const struct pod_inbound *inbound)
{
	struct error err;

	if (namespace_enter(inbound->fence, &err) < 0)
		abort();
}

/* IP_FREEBIND, since an IPv6 address may still be tentative. */
static int open_listener(const struct pod_inbound *inbound, const struct listener *listener)
{
	static const int on = 1;
	union ip_socket address;
	socklen_t size = ip_to_socket(listener->address, listener->port, &address);
	auto_close int fd = -1;
	struct error unsaid;

	if (namespace_enter(inbound->side, &unsaid) < 0)
		return -1;
	fd = socket(listener->address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	come_home(inbound);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on)) < 0 ||
	    bind(fd, &address.any, size) < 0 || listen(fd, SOMAXCONN) < 0)
		return -1;
	return take_fd(&fd);
}

/* A port that one of our own connections holds is tried again at the next survey. */
static void publish(struct pod_inbound *inbound, struct listener *listener)
{
	struct error unsaid;

	listener->fd = open_listener(inbound, listener);
	if (listener->fd >= 0 && supervise_pass(inbound->task->worker, MESSAGE_PUBLISH,
						cursor_of(&listener->port, sizeof(listener->port)),
						&listener->fd, 1, &unsaid) < 0)
		listener->wanted = false;
}

static void settle(struct pod_inbound *inbound)
{
	size_t kept = 0;

	for (struct listener *each = inbound->listeners; each < inbound->listeners + inbound->count;
	     each++) {
		if (each->wanted && each->fd < 0)
			publish(inbound, each);
		if (each->wanted) {
			each->wanted = false;
			inbound->listeners[kept++] = *each;
		} else if (each->fd >= 0) {
			shutdown(each->fd, SHUT_RDWR);
			close(each->fd);
		}
	}
	inbound->count = kept;
}

static void want(void *context, const struct ip *address, uint16_t port)
{
	struct pod_inbound *inbound = context;
	size_t at = 0;

	if (judge_inbound(&inbound->task->plan.options->judge, port).reason)
		return;
	while (at < inbound->count &&
	       (inbound->listeners[at].address != address || inbound->listeners[at].port != port))
		at++;
	if (at == POD_LISTENERS_MAX)
		return;
	if (at == inbound->count) {
		inbound->listeners = mem_resize(inbound->listeners, ++inbound->count,
						sizeof(*inbound->listeners));
		inbound->listeners[at] = (struct listener){ address, port, -1 };
	}
	inbound->listeners[at].wanted = true;
}

static void ask_about(struct pod_inbound *inbound, uint16_t port)
{
	const struct fence_addresses *addresses = &inbound->task->plan.options->pod->addresses;

	for (size_t i = 0; i < ARRAY_SIZE(addresses->of); i++)
		if (addresses->of[i].family && listening_at(inbound->diag, &addresses->of[i], port))
			want(inbound, &addresses->of[i], port);
}

static void on_survey_due(evutil_socket_t fd, short what, void *context)
{
	struct pod_inbound *inbound = context;
	const struct task_options *options = inbound->task->plan.options;
	uint16_t ports[FEW_PORTS];
	size_t count = policy_inbound_ports(options->judge.policy, ports, FEW_PORTS);

	if (count <= FEW_PORTS) {
		for (size_t i = 0; i < count; i++)
			ask_about(inbound, ports[i]);
	} else if (inbound->surveys++ % SURVEYS_A_LIST ||
		   listening_list(inbound->diag, &options->pod->addresses, want, inbound) < 0) {
		for (size_t i = inbound->count; i--;)
			ask_about(inbound, inbound->listeners[i].port);
	}
	settle(inbound);
	event_add(inbound->survey, count ? &survey_interval : &idle_interval);
}

static int watch_pod(struct pod_inbound *inbound, int netns, struct error *err)
{
	if (namespace_enter(netns, err) < 0)
		return -1;
	inbound->diag = netlink_open(NETLINK_SOCK_DIAG, 0);
	come_home(inbound);
	if (inbound->diag < 0 ||
	    listening_list(inbound->diag, &inbound->task->plan.options->pod->addresses, want,
			   inbound) < 0)
		return error_errno(err, "cannot list the pod's listeners, which takes the kernel's "
					"module tcp_diag");
	inbound->watches_holder = holder_find(&inbound->holder, netns, 0);
	return 0;
}

int pod_inbound_start(struct task *task, struct error *err)
{
	static const size_t sides = 1;
	struct pod_inbound *inbound = task->inbound;

	if (!inbound)
		return 0;
	inbound->side = open(task->plan.options->pod->side, O_RDONLY | O_CLOEXEC);
	if (inbound->side < 0)
		return error_errno(err, "cannot open %s", task->plan.options->pod->side);
	inbound->fence = namespace_open(err);
	if (inbound->fence < 0 || watch_pod(inbound, task->link.netns, err) < 0 ||
	    supervise_dialler_place(inbound->dialler, inbound->fence, err) < 0 ||
	    supervise_pass(task->worker, MESSAGE_INWARD, cursor_of(&sides, sizeof(sides)),
			   &inbound->uplink, sides, err) < 0)
		return -1;
	cleanup_close(&inbound->uplink);
	supervise_dialler_watch(inbound->dialler, task->base);
	inbound->survey = mem_check(event_new(task->base, -1, 0, on_survey_due, inbound));
	event_add(inbound->survey, &survey_interval);
	return 0;
}

bool pod_inbound_is_abandoned(struct pod_inbound *inbound)
{
	return inbound && inbound->watches_holder && !holder_remains(&inbound->holder);
}

void pod_inbound_close(struct pod_inbound *inbound)
{
	if (!inbound)
		return;
	if (inbound->survey)
		event_free(take_pointer(&inbound->survey));
	for (size_t i = 0; i < inbound->count; i++)
		inbound->listeners[i].wanted = false;
	settle(inbound);
}

void pod_inbound_free(struct pod_inbound *inbound)
{
	if (!inbound)
		return;
	pod_inbound_close(inbound);
	supervise_dialler_free(inbound->dialler);
	cleanup_close(&inbound->uplink);
	cleanup_close(&inbound->fence);
	cleanup_close(&inbound->side);
	cleanup_close(&inbound->diag);
	free(inbound->holder.path);
	free(inbound->listeners);
	free(inbound);
}
