#include "gateway/worker/client/listen.h"

#include "gateway/worker/client/conn.h"

#define ACCEPT_BATCH 16
#define DRAIN_MAX 65536 /* more than a backlog holds */

struct listener {
	struct proxy *proxy;
	struct event *readable, *resume;
	int fd;
	bool steered;
};

struct listeners {
	struct listener items[4];
	size_t count;
};

static bool accept_one(struct listener *listener)
{
	static const struct timeval pause = { 0, 100000 };
	int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0) {
		conn_accept(listener->proxy, fd, listener->steered);
		return true;
	}
	if (errno == ECONNABORTED || errno == EINTR)
		return true;
	/* Out of descriptors or memory. The client waits in the backlog, and we do not spin on it.
	 */
	if (errno != EAGAIN) {
		event_del(listener->readable);
		evtimer_add(listener->resume, &pause);
	}
	return false;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	for (int i = 0; i < ACCEPT_BATCH && accept_one(context); i++)
		continue;
}

static void on_resume(evutil_socket_t fd, short what, void *context)
{
	event_add(((struct listener *)context)->readable, NULL);
}

struct listeners *listen_start(struct proxy *proxy, const int sockets[FENCE_SOCKET_COUNT])
{
	struct listeners *listeners = mem_alloc(sizeof(*listeners));

	for (enum fence_socket which = FENCE_PROXY_V4; which <= FENCE_STEERED_V6; which++) {
		struct listener *listener = &listeners->items[listeners->count];

		if (sockets[which] < 0)
			continue;
		listeners->count++;
		listener->proxy = proxy;
		listener->fd = sockets[which];
		listener->steered = which >= FENCE_STEERED_V4;
		listener->resume = mem_check(evtimer_new(proxy->base, on_resume, listener));
		listener->readable = mem_check(event_new(
			proxy->base, listener->fd, EV_READ | EV_PERSIST, on_readable, listener));
		event_add(listener->readable, NULL);
	}
	return listeners;
}

void listen_drain(struct listeners *listeners)
{
	for (size_t i = 0; i < listeners->count; i++)
		for (int n = 0; n < DRAIN_MAX && accept_one(&listeners->items[i]); n++)
			continue;
}
