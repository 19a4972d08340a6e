#include "dns/server/server.h"

#include "base/cleanup.h"
#include "base/memory.h"
#include "dns/server/private.h"
#include "dns/server/query.h"

/* A question that waits for its reply. */
struct pending {
	struct dns_question question; /* first, so that the owner's pointer is ours too */
	struct dns_origin origin;
	struct dns_echo echo;
	uint8_t bytes[]; /* those of echo.question, and then of question.raw */
};

static void send_back(const struct dns_origin *origin, struct dns_echo echo, unsigned int rcode,
		      struct dns_records records)
{
	auto_buffer struct buffer reply = { 0 };

	if (origin->tcp)
		echo.size_max = UINT16_MAX;
	dns_query_reply(&echo, rcode, records, &reply);
	if (origin->tcp)
		dns_tcp_reply(origin->client, &reply);
	else
		dns_udp_reply(origin, &reply);
}

static struct dns_question ends_of(const struct dns_origin *origin)
{
	return (struct dns_question){ .server = origin->server,
				      .client = origin->peer,
				      .tcp = origin->tcp };
}

void dns_server_report(const struct dns_server *server, dns_unread_fn *event,
		       const struct dns_origin *origin)
{
	const struct dns_question unread = ends_of(origin);

	event(server->events.context, &unread);
}

static struct dns_question *keep(const struct dns_query *query, const struct dns_origin *origin)
{
	size_t wire_size = query->echo.question.size;
	size_t raw_size = query->name.size ? 0 : query->labels.size;
	struct pending *pending = mem_alloc(sizeof(*pending) + wire_size + raw_size);

	memcpy(pending->bytes, query->echo.question.data, wire_size);
	memcpy(pending->bytes + wire_size, query->labels.bytes, raw_size);
	pending->question = ends_of(origin);
	pending->question.name = query->name;
	pending->question.raw = cursor_of(pending->bytes + wire_size, raw_size);
	pending->question.type = query->type;
	pending->origin = *origin;
	pending->echo = query->echo;
	pending->echo.question.data = pending->bytes;
	return &pending->question;
}

void dns_server_handle(struct dns_server *server, const struct dns_origin *origin,
		       struct cursor message)
{
	const struct dns_server_events *events = &server->events;
	struct dns_query query;
	enum dns_query_verdict verdict = dns_query_read(message, &query);

	if (verdict == DNS_QUERY_GOOD) {
		events->question(events->context, keep(&query, origin));
		return;
	}
	dns_server_report(server, events->malformed, origin);
	if (verdict == DNS_QUERY_REJECT)
		send_back(origin, query.echo, query.rcode, (struct dns_records){ 0 });
	else if (origin->tcp)
		dns_tcp_reply(origin->client, NULL);
}

void dns_server_reply(struct dns_question *question, enum dns_rcode rcode,
		      struct dns_records records)
{
	struct pending *pending = (struct pending *)question;

	send_back(&pending->origin, pending->echo, rcode, records);
	free(pending);
}

struct dns_server *dns_server_new(struct event_base *base, const struct dns_server_events *events)
{
	struct dns_server *server = mem_alloc(sizeof(*server));

	server->base = base;
	server->events = *events;
	return server;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct dns_socket *socket = context;

	socket->serve(socket);
}

static void on_pause_over(evutil_socket_t fd, short what, void *context)
{
	struct dns_socket *socket = context;

	event_add(socket->event, NULL);
}

static void add_socket(struct dns_server *server, int fd, bool (*serve)(struct dns_socket *))
{
	struct dns_socket *socket = mem_alloc(sizeof(*socket));

	socket->server = server;
	socket->fd = fd;
	socket->serve = serve;
	socket->event =
		mem_check(event_new(server->base, fd, EV_READ | EV_PERSIST, on_readable, socket));
	socket->pause = mem_check(evtimer_new(server->base, on_pause_over, socket));
	event_add(socket->event, NULL);
	LIST_INSERT_HEAD(&server->sockets, socket, link);
}

void dns_server_add_udp(struct dns_server *server, int fd)
{
	add_socket(server, fd, dns_udp_serve);
}

void dns_server_add_tcp(struct dns_server *server, int fd)
{
	add_socket(server, fd, dns_tcp_accept);
}

void dns_server_drain(struct dns_server *server)
{
	struct dns_socket *socket;

	dns_tcp_drain(server);
	LIST_FOREACH(socket, &server->sockets, link)
		for (int i = 0; i < DNS_DRAIN_BATCHES_MAX; i++)
			if (!socket->serve(socket))
				break;
}

void dns_server_free(struct dns_server *server)
{
	struct dns_socket *socket, *next;

	if (!server)
		return;
	dns_tcp_close_all(server);
	for (socket = LIST_FIRST(&server->sockets); socket; socket = next) {
		next = LIST_NEXT(socket, link);
		event_free(socket->event);
		event_free(socket->pause);
		close(socket->fd);
		free(socket);
	}
	free(server);
}
