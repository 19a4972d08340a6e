#include "gateway/worker/listen.h"

#include "gateway/worker/client/conn.h"

#define ACCEPT_BATCH 16
#define DRAIN_MAX 65536 /* more than a backlog holds */

struct listener {
	SLIST_ENTRY(listener) link;
	struct proxy *proxy;
	struct event *readable, *resume;
	int fd;
	bool steered;
	uint16_t published; /* the sandbox's port, if the clients come from outside */
};

struct listeners {
	SLIST_HEAD(, listener) all;
};

/* The monitor has shut it down, as the pod no longer listens. */
static void withdraw(struct listener *listener)
{
	SLIST_REMOVE(&listener->proxy->listeners->all, listener, listener, link);
	listener->proxy->conns_max++;
	event_free(listener->readable);
	event_free(listener->resume);
	close(listener->fd);
	free(listener);
}

static bool accept_one(struct listener *listener)
{
	static const struct timeval pause = { 0, 100000 };
	union ip_socket from = { 0 };
	socklen_t size = sizeof(from);
	int fd = accept4(listener->fd, &from.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0 && listener->published)
		conn_accept_inbound(listener->proxy, fd, &from, listener->published);
	else if (fd >= 0)
		conn_accept(listener->proxy, fd, listener->steered);
	if (fd >= 0 || errno == ECONNABORTED || errno == EINTR)
		return true;
	/* Out of descriptors or memory. The client waits in the backlog, and we do not spin on it.
	 */
	if (errno != EAGAIN && errno != EINVAL) {
		event_del(listener->readable);
		evtimer_add(listener->resume, &pause);
	}
	return false;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct listener *listener = context;

	for (int i = 0; i < ACCEPT_BATCH; i++) {
		if (accept_one(listener))
			continue;
		if (errno == EINVAL && listener->published)
			withdraw(listener);
		return;
	}
}

static void on_resume(evutil_socket_t fd, short what, void *context)
{
	event_add(((struct listener *)context)->readable, NULL);
}

static struct listener *add(struct listeners *listeners, struct proxy *proxy, int fd)
{
	struct listener *listener = mem_alloc(sizeof(*listener));

	SLIST_INSERT_HEAD(&listeners->all, listener, link);
	listener->proxy = proxy;
	listener->fd = fd;
	listener->resume = mem_check(evtimer_new(proxy->base, on_resume, listener));
	listener->readable =
		mem_check(event_new(proxy->base, fd, EV_READ | EV_PERSIST, on_readable, listener));
	event_add(listener->readable, NULL);
	return listener;
}

struct listeners *listen_start(struct proxy *proxy, const int sockets[FENCE_SOCKET_COUNT])
{
	struct listeners *listeners = mem_alloc(sizeof(*listeners));

	for (enum fence_socket which = FENCE_PROXY_V4; which <= FENCE_STEERED_V6; which++)
		if (sockets[which] >= 0)
			add(listeners, proxy, sockets[which])->steered = which >= FENCE_STEERED_V4;
	return listeners;
}

void listen_publish(struct proxy *proxy, int fd, uint16_t port)
{
	add(proxy->listeners, proxy, fd)->published = port;
	proxy->conns_max -= proxy->conns_max > 1;
}

void listen_drain(struct listeners *listeners)
{
	struct listener *listener;

	SLIST_FOREACH(listener, &listeners->all, link)
		for (int n = 0; n < DRAIN_MAX && accept_one(listener); n++)
			continue;
}
