/*
 *	unsent --flush--> awaited --result--> done		a dial
 *
 * The dialler answers dials in order, so a dial needs no number. One that is hung up while it is
 * awaited keeps its place, and its socket is closed on arrival. A query has a number, whose upper
 * bits change each time, so a late datagram never reaches the next query in that place.
 */
#include "gateway/worker/io/uplink.h"

#include <sys/queue.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "base/memory.h"
#include "gateway/worker/io/peer.h"
#include "gateway/worker/io/source_ports.h"

struct uplink_call {
	STAILQ_ENTRY(uplink_call) link;
	struct uplink *uplink;
	dns_uplink_fn *heard; /* NULL once nobody waits */
	void *context;
	bool queued, reuse;
	struct dialler_order order;
};

STAILQ_HEAD(calls, uplink_call);

struct uplink {
	int fd;
	struct event *readable, *writable;
	struct calls unsent, awaited;
	struct uplink_call **queries;
	size_t query_count;
	uint32_t serial;
};

static struct uplink_call *new_call(struct uplink *uplink, const struct dialler_order *order,
				    dns_uplink_fn *heard, void *context)
{
	struct uplink_call *call = mem_alloc(sizeof(*call));

	*call = (struct uplink_call){ .uplink = uplink, heard, context, .order = *order };
	return call;
}

/* A call that nobody waits for is freed when it leaves its queue. */
static void enqueue(struct uplink_call *call)
{
	struct uplink *uplink = call->uplink;

	if (STAILQ_EMPTY(&uplink->unsent))
		event_active(uplink->writable, EV_WRITE, 0);
	call->queued = true;
	STAILQ_INSERT_TAIL(&uplink->unsent, call, link);
}

static struct uplink_call *dequeue(struct calls *calls)
{
	struct uplink_call *call = STAILQ_FIRST(calls);

	STAILQ_REMOVE_HEAD(calls, link);
	call->queued = false;
	return call;
}

static void finish_dial(struct uplink_call *call, int fd, int error)
{
	bool port_refused = error == EADDRINUSE || error == EADDRNOTAVAIL;

	if (fd < 0)
		ports_release(call->order.source_port, port_refused ? PORT_REFUSED : PORT_FREE);
	if (call->heard) {
		call->heard(call->context, fd, error, cursor_of(NULL, 0));
		return;
	}
	if (fd >= 0) {
		peer_reset_at_close(fd);
		ports_close(fd, PORT_FREE);
	}
	free(call);
}

static size_t gather(struct uplink *uplink, struct dialler_order *orders)
{
	struct uplink_call *call = STAILQ_FIRST(&uplink->unsent);
	size_t count = 0;

	for (; call && count < DIALLER_BATCH_MAX; call = STAILQ_NEXT(call, link)) {
		if (call->reuse && !call->order.source_port)
			call->order.source_port = ports_take_waiting();
		orders[count++] = call->order;
	}
	return count;
}

/* If the dialler is gone, orders go nowhere and time out; the monitor ends the task before that. */
static void on_writable(evutil_socket_t fd, short what, void *context)
{
	static struct dialler_order orders[DIALLER_BATCH_MAX];
	struct uplink *uplink = context;

	for (size_t count; (count = gather(uplink, orders));) {
		if (send(uplink->fd, orders, count * sizeof(*orders), MSG_DONTWAIT | MSG_NOSIGNAL) <
			    0 &&
		    errno == EAGAIN) {
			event_add(uplink->writable, NULL);
			return;
		}
		while (count--) {
			struct uplink_call *call = dequeue(&uplink->unsent);

			if (call->order.kind != ORDER_DIAL) {
				free(call);
				continue;
			}
			call->queued = true;
			STAILQ_INSERT_TAIL(&uplink->awaited, call, link);
		}
	}
}

/* A worker that is out of descriptors gets only the first of a packet's sockets. */
static void take_results(struct uplink *uplink, struct cursor results, struct cursor sockets)
{
	struct dialler_result result;

	while (cursor_copy(&results, &result, sizeof(result))) {
		int fd = -1;

		if ((!result.error || result.error == EINPROGRESS) &&
		    !cursor_copy(&sockets, &fd, sizeof(fd)))
			result.error = EMFILE;
		finish_dial(dequeue(&uplink->awaited), fd, result.error);
	}
}

static void take_datagram(struct uplink *uplink, const struct dialler_result *result,
			  struct cursor datagram)
{
	struct uplink_call *call = uplink->queries[result->query % DIALLER_QUERIES_MAX];

	if (call && call->order.query == result->query)
		call->heard(call->context, -1, result->error, datagram);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	uint8_t bytes[sizeof(struct dialler_result) + DIALLER_REPLY_SIZE_MAX];
	struct iovec part = { bytes, sizeof(bytes) };
	int sockets[DIALLER_BATCH_MAX];
	size_t count;
	ssize_t size =
		descriptors_receive(fd, part, sockets, ARRAY_SIZE(sockets), &count, MSG_DONTWAIT);
	struct cursor packet = cursor_of(bytes, size > 0 ? (size_t)size : 0), rest = packet;
	struct uplink *uplink = context;
	struct dialler_result first;

	_Static_assert(sizeof(bytes) >= DIALLER_BATCH_MAX * sizeof(first), "a batch must fit");
	if (size < 0 && errno == EAGAIN)
		return;
	if (!cursor_copy(&rest, &first, sizeof(first)))
		event_del(uplink->readable);
	else if (first.kind == ORDER_QUERY)
		take_datagram(uplink, &first, rest);
	else
		take_results(uplink, packet, cursor_of(sockets, count * sizeof(*sockets)));
}

struct uplink *uplink_new(struct event_base *base, int dialler)
{
	struct uplink *uplink = mem_alloc(sizeof(*uplink));

	uplink->fd = dialler;
	uplink->readable =
		mem_check(event_new(base, dialler, EV_READ | EV_PERSIST, on_readable, uplink));
	uplink->writable = mem_check(event_new(base, dialler, EV_WRITE, on_writable, uplink));
	STAILQ_INIT(&uplink->unsent);
	STAILQ_INIT(&uplink->awaited);
	event_add(uplink->readable, NULL);
	return uplink;
}

void uplink_free(struct uplink *uplink)
{
	STAILQ_CONCAT(&uplink->awaited, &uplink->unsent);
	while (!STAILQ_EMPTY(&uplink->awaited))
		free(dequeue(&uplink->awaited));
	event_free(uplink->readable);
	event_free(uplink->writable);
	close(uplink->fd);
	free(uplink->queries);
	free(uplink);
}

struct uplink_call *uplink_dial(struct uplink *uplink, const struct dialler_order *order,
				bool reuse, dns_uplink_fn *done, void *context)
{
	struct uplink_call *call = new_call(uplink, order, done, context);

	call->order.kind = ORDER_DIAL;
	call->reuse = reuse;
	enqueue(call);
	return call;
}

void uplink_hang_up(struct uplink_call *call)
{
	if (!call)
		return;
	call->heard = NULL;
	if (call->order.kind == ORDER_QUERY) {
		call->uplink->queries[call->order.query % DIALLER_QUERIES_MAX] = NULL;
		call->order.kind = ORDER_FORGET;
		enqueue(call);
	} else if (!call->queued) {
		free(call);
	}
}

static void *dial_server(void *uplink, const union ip_socket *server, dns_uplink_fn *done,
			 void *context)
{
	struct dialler_order order = { 0 };

	order.address = ip_from_socket(server, &order.port);
	return uplink_dial(uplink, &order, false, done, context);
}

static void *open_query(void *owner, const union ip_socket *server, dns_uplink_fn *heard,
			void *context)
{
	struct dialler_order order = { ORDER_QUERY };
	struct uplink *uplink = owner;
	uint32_t place = 0;

	while (place < uplink->query_count && uplink->queries[place])
		place++;
	if (place == DIALLER_QUERIES_MAX)
		return NULL;
	if (place == uplink->query_count)
		uplink->queries = mem_grow(uplink->queries, uplink->query_count++, sizeof(void *));
	_Static_assert(!(DIALLER_QUERIES_MAX & (DIALLER_QUERIES_MAX - 1)), "the number wraps");
	order.query = ++uplink->serial * DIALLER_QUERIES_MAX + place;
	order.address = ip_from_socket(server, &order.port);
	return uplink->queries[place] = new_call(uplink, &order, heard, context);
}

static void send_query(void *query, struct cursor datagram)
{
	const struct uplink_call *call = query;
	struct uplink_call *sending = new_call(call->uplink, &call->order, NULL, NULL);

	sending->order.size = (uint16_t)datagram.size;
	if (datagram.size > sizeof(sending->order.bytes) ||
	    !cursor_copy(&datagram, sending->order.bytes, datagram.size))
		abort();
	enqueue(sending);
}

static void hang_up(void *call)
{
	uplink_hang_up(call);
}

struct dns_uplink uplink_for_dns(struct uplink *uplink)
{
	return (struct dns_uplink){ open_query, dial_server, send_query, hang_up, uplink };
}
