#include "gateway/proxy/dial.h"

#include <event2/event_struct.h>
#include <netinet/tcp.h>

#include "policy/guard.h"

struct attempt {
	struct event event;
	struct dial *dial;
	const struct ip *address;
	int fd;
};

struct dial {
	struct proxy *proxy;
	dial_done_fn *done;
	void *context;
	struct event stagger;
	struct attempt attempts[DIAL_ATTEMPTS_MAX];
	size_t running;
	int error;
	uint16_t port;
	size_t next, count;
	struct ip addresses[];
};

static void give_up(struct attempt *attempt)
{
	if (attempt->fd < 0)
		return;
	event_del(&attempt->event);
	cleanup_close(&attempt->fd);
	attempt->dial->running--;
}

void dial_cancel(struct dial *dial)
{
	if (!dial)
		return;
	for (size_t i = 0; i < DIAL_ATTEMPTS_MAX; i++)
		give_up(&dial->attempts[i]);
	event_del(&dial->stagger);
	free(dial);
}

static void finish(struct dial *dial, int fd, struct ip address)
{
	dial_done_fn *done = dial->done;
	void *context = dial->context;
	int error = dial->error;

	dial_cancel(dial);
	done(context, fd, &address, error);
}

/* That one family has no route says less than what the other's server answered. */
static void note_error(struct dial *dial, int error)
{
	if (dial->error != ECONNREFUSED)
		dial->error = error;
}

static int start_connecting(const struct ip *address, uint16_t port)
{
	static const int on = 1;
	union ip_socket to;
	socklen_t size = ip_to_socket(address, port, &to);
	auto_close int fd = -1;

	/* Every caller has vetted the address. No mistake of theirs may reach a metadata service.
	 */
	if (guard_classify(address, NULL) == GUARD_METADATA) {
		errno = EACCES;
		return -1;
	}
	fd = socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    (connect(fd, &to.any, size) < 0 && errno != EINPROGRESS))
		return -1;
	return take_fd(&fd);
}

static void on_writable(evutil_socket_t fd, short what, void *context);

static struct attempt *free_attempt(struct dial *dial)
{
	struct attempt *oldest = &dial->attempts[0];

	for (struct attempt *slot = oldest; slot < dial->attempts + DIAL_ATTEMPTS_MAX; slot++) {
		if (slot->fd < 0)
			return slot;
		if (slot->address < oldest->address)
			oldest = slot;
	}
	give_up(oldest);
	return oldest;
}

/* Starts on the next address that does not fail at once. */
static void try_next(struct dial *dial)
{
	static const struct timeval stagger = { 0, DIAL_STAGGER_MS * 1000 };

	while (dial->next < dial->count) {
		const struct ip *address = &dial->addresses[dial->next++];
		int fd = start_connecting(address, dial->port);
		struct attempt *attempt;

		if (fd < 0) {
			note_error(dial, errno);
			continue;
		}
		attempt = free_attempt(dial);
		*attempt = (struct attempt){ .dial = dial, .address = address, .fd = fd };
		event_assign(&attempt->event, dial->proxy->base, fd, EV_WRITE, on_writable,
			     attempt);
		event_add(&attempt->event, NULL);
		dial->running++;
		if (dial->next < dial->count)
			evtimer_add(&dial->stagger, &stagger);
		return;
	}
	if (!dial->running)
		event_active(&dial->stagger, EV_TIMEOUT, 0);
}

static void on_stagger(evutil_socket_t fd, short what, void *context)
{
	struct dial *dial = context;

	if (dial->next == dial->count && !dial->running)
		finish(dial, -1, (struct ip){ 0 });
	else
		try_next(dial);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
	struct attempt *attempt = context;
	struct dial *dial = attempt->dial;
	int error = 0;
	socklen_t size = sizeof(error);

	if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) < 0)
		error = errno;
	if (error) {
		note_error(dial, error);
		give_up(attempt);
		try_next(dial);
		return;
	}
	if (attempt->address != dial->addresses)
		dial->proxy->dial_family = attempt->address->family;
	finish(dial, take_fd(&attempt->fd), *attempt->address);
}

void dial_order(const struct proxy *proxy, struct ip *out, const struct ip *in, size_t count)
{
	size_t next[2] = { 0, 0 };

	for (size_t done = 0, turn = 0; done < count; turn ^= 1) {
		while (next[turn] < count && (in[next[turn]].family == proxy->dial_family) == turn)
			next[turn]++;
		if (next[turn] < count)
			out[done++] = in[next[turn]++];
	}
}

struct dial *dial_start(struct proxy *proxy, const struct ip *addresses, size_t count,
			uint16_t port, dial_done_fn *done, void *context)
{
	struct dial *dial = mem_alloc(sizeof(*dial) + count * sizeof(*addresses));

	dial->proxy = proxy;
	dial->done = done;
	dial->context = context;
	dial->port = port;
	dial->count = count;
	dial->error = EHOSTUNREACH;
	for (size_t i = 0; i < DIAL_ATTEMPTS_MAX; i++)
		dial->attempts[i].fd = -1;
	evtimer_assign(&dial->stagger, proxy->base, on_stagger, dial);
	dial_order(proxy, dial->addresses, addresses, count);
	try_next(dial);
	return dial;
}
