#include "gateway/proxy/dial.h"

#include <event2/event_struct.h>
#include <netinet/tcp.h>

#include "gateway/proxy/ports.h"
#include "gateway/proxy/socket_memory.h"
#include "policy/guard.h"

/* Waiting ports that a call tries before it takes a new one. */
#define REUSE_TRIES 2

struct call {
	struct event writable;
	struct dial *dial;
	const struct ip *address;
	int fd;
};

struct dial {
	struct proxy *proxy;
	struct dial_order order;
	struct event step; /* starts on the next address */
	struct call calls[DIAL_ATTEMPTS_MAX];
	size_t next, running;
	int error;
	struct ip addresses[];
};

static size_t calls_running; /* of all dials */

static void hang_up(struct call *call)
{
	if (!call->dial)
		return;
	event_del(&call->writable);
	if (call->fd >= 0)
		ports_close(take_fd(&call->fd), PORT_FREE);
	calls_running--;
	take_pointer(&call->dial)->running--;
}

void dial_cancel(struct dial *dial)
{
	if (!dial)
		return;
	for (size_t i = 0; i < DIAL_ATTEMPTS_MAX; i++)
		hang_up(&dial->calls[i]);
	event_del(&dial->step);
	free(dial);
}

static void finish(struct dial *dial, int fd, const struct ip *reached)
{
	const struct dial_order order = dial->order;
	const struct ip address = reached ? *reached : (struct ip){ 0 };
	int error = dial->error;

	if (reached && reached != dial->addresses)
		dial->proxy->dial_family = address.family;
	dial_cancel(dial);
	order.done(order.context, fd, &address, error);
}

/* That one family has no route says less than what the other's server answered. */
static void note_error(struct dial *dial, int error)
{
	if (dial->error != ECONNREFUSED)
		dial->error = error;
}

/* Starts the handshake or, called again, says how it stands: 0, EINPROGRESS or why it failed. */
static int try_connect(int fd, const struct ip *address, uint16_t port)
{
	union ip_socket to;
	socklen_t size = ip_to_socket(address, port, &to);

	/* Every caller has vetted the address. No mistake of theirs may reach a metadata service.
	 */
	if (guard_classify(address, NULL) == GUARD_METADATA)
		return EACCES;
	if (connect(fd, &to.any, size) == 0)
		return 0;
	return errno == EALREADY ? EINPROGRESS : errno;
}

static int open_socket(const struct dial *dial, const struct ip *address)
{
	static const int on = 1, off = 0;
	int fd = socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	socket_memory_prepare(fd, calls_running);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	if (dial->order.we_speak_first)
		setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &off, sizeof(off));
	return fd;
}

/* Sets *fd, and returns as try_connect() does. */
static int start_call(const struct dial *dial, const struct ip *address, bool may_reuse, int *fd)
{
	*fd = open_socket(dial, address);
	if (*fd < 0)
		return errno;
	if (may_reuse)
		ports_reuse(*fd, address->family);
	return try_connect(*fd, address, dial->order.port);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
	struct call *call = context;
	struct dial *dial = call->dial;
	int error = try_connect(fd, call->address, dial->order.port);

	if (!error) {
		finish(dial, take_fd(&call->fd), call->address);
	} else if (error != EINPROGRESS) {
		note_error(dial, error);
		hang_up(call);
		event_active(&dial->step, EV_TIMEOUT, 0);
	}
}

static void await_answer(struct dial *dial, int fd, const struct ip *address)
{
	static const struct timeval stagger = { 0, DIAL_STAGGER_MS * 1000 };
	struct call *call = dial->calls;

	/* A free place, or else the oldest call's. */
	for (struct call *other = call; other < dial->calls + DIAL_ATTEMPTS_MAX && call->dial;
	     other++)
		if (!other->dial || other->address < call->address)
			call = other;
	hang_up(call);
	*call = (struct call){ .dial = dial, .address = address, .fd = fd };
	event_assign(&call->writable, dial->proxy->base, fd, EV_WRITE | EV_PERSIST, on_writable,
		     call);
	event_add(&call->writable, NULL);
	calls_running++;
	dial->running++;
	if (dial->next < dial->order.count)
		evtimer_add(&dial->step, &stagger);
}

/* Returns false if the address has failed at once. Otherwise the dial may be gone. */
static bool call_address(struct dial *dial, const struct ip *address)
{
	int fd, error = start_call(dial, address, true, &fd);

	/* The kernel would not end that port's wait. */
	for (int tries = 1; error == EADDRNOTAVAIL && fd >= 0 && tries <= REUSE_TRIES; tries++) {
		ports_close(fd, PORT_REFUSED);
		error = start_call(dial, address, tries < REUSE_TRIES, &fd);
	}
	/* A server on this machine has answered already. */
	if (error == EINPROGRESS)
		error = try_connect(fd, address, dial->order.port);
	if (!error)
		finish(dial, take_fd(&fd), address);
	else if (error == EINPROGRESS)
		await_answer(dial, take_fd(&fd), address);
	else
		note_error(dial, error);
	if (fd >= 0)
		ports_close(fd, PORT_FREE);
	return !error || error == EINPROGRESS;
}

static void on_step(evutil_socket_t fd, short what, void *context)
{
	struct dial *dial = context;

	if (!log_commit(dial->proxy->log)) {
		dial->error = ECANCELED;
		finish(dial, -1, NULL);
		return;
	}
	while (dial->next < dial->order.count)
		if (call_address(dial, &dial->addresses[dial->next++]))
			return;
	if (!dial->running)
		finish(dial, -1, NULL);
}

void dial_sort(const struct proxy *proxy, struct ip *out, const struct ip *in, size_t count)
{
	size_t next[2] = { 0, 0 };

	for (size_t done = 0, turn = 0; done < count; turn ^= 1) {
		while (next[turn] < count && (in[next[turn]].family == proxy->dial_family) == turn)
			next[turn]++;
		if (next[turn] < count)
			out[done++] = in[next[turn]++];
	}
}

struct dial *dial_start(struct proxy *proxy, const struct dial_order *order)
{
	struct dial *dial = mem_alloc(sizeof(*dial) + order->count * sizeof(*dial->addresses));

	dial->proxy = proxy;
	dial->order = *order;
	dial->order.addresses = dial->addresses;
	dial->error = EHOSTUNREACH;
	dial_sort(proxy, dial->addresses, order->addresses, order->count);
	evtimer_assign(&dial->step, proxy->base, on_step, dial);
	event_active(&dial->step, EV_TIMEOUT, 0);
	return dial;
}
