#include "gateway/worker/upstream/dial.h"

#include <event2/event_struct.h>

#include "gateway/worker/io/socket_memory.h"
#include "gateway/worker/io/source_ports.h"
#include "gateway/worker/io/uplink.h"

/* Waiting ports that a call tries before it takes a new one. */
#define REUSE_TRIES 2

struct call {
	struct event writable;
	struct dial *dial;
	const struct ip *address;
	struct uplink_call *ordered; /* until the dialler has answered */
	unsigned int tries;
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
	uplink_hang_up(take_pointer(&call->ordered));
	if (event_initialized(&call->writable))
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

static void settle(struct call *call, int error)
{
	struct dial *dial = call->dial;

	if (!error) {
		finish(dial, take_fd(&call->fd), call->address);
		return;
	}
	note_error(dial, error);
	hang_up(call);
	event_active(&dial->step, EV_TIMEOUT, 0);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
	union ip_socket peer;
	socklen_t peer_size = sizeof(peer), size = sizeof(int);
	int error = 0;

	if (getpeername(fd, &peer.any, &peer_size) == 0 ||
	    (getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error))
		settle(context, error);
}

static void place_order(struct call *call);

static void on_socket(void *context, int fd, int error, struct cursor unused)
{
	static const struct timeval stagger = { 0, DIAL_STAGGER_MS * 1000 };
	struct call *call = context;
	struct dial *dial = call->dial;

	uplink_hang_up(take_pointer(&call->ordered));
	call->fd = fd;
	/* The kernel would not end that port's wait. */
	if ((error == EADDRINUSE || error == EADDRNOTAVAIL) && call->tries <= REUSE_TRIES) {
		place_order(call);
	} else if (error == EINPROGRESS) {
		event_assign(&call->writable, dial->proxy->base, fd, EV_WRITE | EV_PERSIST,
			     on_writable, call);
		event_add(&call->writable, NULL);
		/* Only now is it the address that may be slow, and not the dialler or the log. */
		if (dial->next < dial->order.count)
			evtimer_add(&dial->step, &stagger);
	} else {
		settle(call, error);
	}
}

static void place_order(struct call *call)
{
	const struct dial *dial = call->dial;
	const struct dialler_order order = {
		.we_speak_first = dial->order.we_speak_first,
		.port = dial->order.port,
		.address = *call->address,
		.receive_buffer = socket_memory_first_buffer(calls_running - 1),
	};

	call->ordered = uplink_dial(dial->proxy->uplink, &order, call->tries++ < REUSE_TRIES,
				    on_socket, call);
}

static void call_address(struct dial *dial, const struct ip *address)
{
	struct call *call = dial->calls;

	/* A free place, or else the oldest call's. */
	for (struct call *other = call; other < dial->calls + DIAL_ATTEMPTS_MAX && call->dial;
	     other++)
		if (!other->dial || other->address < call->address)
			call = other;
	hang_up(call);
	*call = (struct call){ .dial = dial, .address = address, .fd = -1 };
	calls_running++;
	dial->running++;
	place_order(call);
}

static void on_step(evutil_socket_t fd, short what, void *context)
{
	struct dial *dial = context;

	if (!log_commit(dial->proxy->log)) {
		dial->error = ECANCELED;
		finish(dial, -1, NULL);
		return;
	}
	if (dial->next < dial->order.count)
		call_address(dial, &dial->addresses[dial->next++]);
	else if (!dial->running)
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
