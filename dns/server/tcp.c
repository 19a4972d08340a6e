/*
 * The sandbox's TCP clients (RFC 7766). Questions may be pipelined, and replies go out as they are
 * ready, in any order.
 *
 * - A client is read only while it takes its replies and has few questions pending, so what it
 *   holds is bounded.
 * - One that has vanished is `deaf`. Its replies are discarded, but what it sent is still read, so
 *   that every question is reported.
 * - Only its timer frees a client, and only once no question is pending. So a reply, whenever it
 *   comes, finds its client, and frees nothing under its caller.
 */
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/memory.h"
#include "dns/server/private.h"
#include "dns/wire/stream.h"
#include "dns/wire/timer.h"

struct dns_client {
	LIST_ENTRY(dns_client) link;
	struct dns_server *server;
	struct dns_origin origin;
	int fd;
	struct event *readable, *writable, *timer;
	struct dns_stream input;
	struct buffer output;
	size_t pending;
	bool heard; /* it has sent a whole message */
	bool ended; /* nothing more will be read */
	bool deaf; /* nothing more will be written */
};

static void client_free(struct dns_client *client)
{
	LIST_REMOVE(client, link);
	client->server->client_count--;
	event_free(client->readable);
	event_free(client->writable);
	event_free(client->timer);
	cleanup_close(&client->fd);
	dns_stream_reset(&client->input);
	buffer_free(&client->output);
	free(client);
}

static bool may_read(const struct dns_client *client)
{
	return !client->ended && !client->output.size && client->pending < DNS_CLIENT_PENDING_MAX;
}

static void watch(struct event *event, bool wanted)
{
	if (wanted)
		event_add(event, NULL);
	else
		event_del(event);
}

static void update(struct dns_client *client)
{
	watch(client->readable, may_read(client));
	watch(client->writable, client->output.size);
	if (client->ended && !client->pending && !client->output.size)
		dns_timer_fire(client->timer);
}

static void stop_writing(struct dns_client *client)
{
	client->deaf = true;
	buffer_free(&client->output);
}

/* Bytes that never became a question are an attempt too, and so is a connection without any. */
static void stop_reading(struct dns_client *client)
{
	uint8_t byte;

	if (client->ended)
		return;
	client->ended = true;
	if (!client->heard || client->input.received || recv(client->fd, &byte, 1, MSG_PEEK) > 0)
		dns_server_report(client->server, client->server->events.malformed,
				  &client->origin);
	dns_stream_reset(&client->input);
}

static void flush(struct dns_client *client)
{
	struct cursor bytes = buffer_view(&client->output);
	ssize_t sent = send(client->fd, bytes.data, bytes.size, MSG_NOSIGNAL);

	if (sent >= 0)
		buffer_consume(&client->output, (size_t)sent);
	else if (errno != EAGAIN)
		stop_writing(client);
}

void dns_tcp_reply(struct dns_client *client, const struct buffer *reply)
{
	client->pending--;
	if (reply && !client->deaf) {
		dns_wire_add_framed(&client->output, buffer_view(reply));
		flush(client);
	}
	update(client);
}

static bool read_message(struct dns_client *client)
{
	struct dns_stream *input = &client->input;
	enum parse result = dns_stream_read(input, client->fd, DNS_QUERY_SIZE_MAX);

	if (result == PARSE_INVALID)
		stop_reading(client);
	if (result != PARSE_DONE)
		return false;
	/* RFC 7766, 6.2.3: only a whole message counts as activity. */
	dns_timer_set(client->timer, DNS_CLIENT_IDLE_MS);
	client->heard = true;
	client->pending++;
	dns_server_handle(client->server, &client->origin, cursor_of(input->body, input->size));
	dns_stream_reset(input);
	return true;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct dns_client *client = context;

	for (int i = 0; i < DNS_BATCH_MAX && may_read(client); i++)
		if (!read_message(client))
			break;
	update(client);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
	flush(context);
	update(context);
}

/* The client is done, or has been idle for too long. */
static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct dns_client *client = context;

	stop_reading(client);
	stop_writing(client);
	if (client->pending)
		update(client);
	else
		client_free(client);
}

/*
 * No reply matters any more to a client that is behind, so nothing holds its questions back. Its
 * descriptor is freed for the next in the backlog.
 */
static void drain(struct dns_client *client)
{
	for (int i = 0; i < DNS_CLIENT_DRAIN_MAX && !client->ended; i++) {
		if (client->output.size)
			stop_writing(client);
		if (!read_message(client))
			break;
	}
	stop_reading(client);
	stop_writing(client);
	update(client);
	cleanup_close(&client->fd);
}

static void client_new(struct dns_server *server, int fd, const struct dns_origin *origin)
{
	struct dns_client *client = mem_alloc(sizeof(*client));
	struct event_base *base = server->base;
	int on = 1;

	/* Or the second of two pipelined replies would wait for an acknowledgement. */
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	client->server = server;
	client->origin = *origin;
	client->origin.client = client;
	client->fd = fd;
	client->readable =
		mem_check(event_new(base, fd, EV_READ | EV_PERSIST, on_readable, client));
	client->writable =
		mem_check(event_new(base, fd, EV_WRITE | EV_PERSIST, on_writable, client));
	client->timer = mem_check(evtimer_new(base, on_timer, client));
	dns_timer_set(client->timer, DNS_CLIENT_IDLE_MS);
	LIST_INSERT_HEAD(&server->clients, client, link);
	server->client_count++;
	if (server->drained)
		drain(client);
	else
		update(client);
}

static void admit(struct dns_server *server, int fd, const union ip_socket *peer)
{
	union ip_socket local = { .v4.sin_family = AF_INET };
	socklen_t size = sizeof(local);
	struct dns_origin origin = { .peer = *peer, .tcp = true };

	getsockname(fd, &local.any, &size);
	origin.server = ip_from_socket(&local, NULL);
	if (server->client_count < DNS_CLIENTS_MAX) {
		client_new(server, fd, &origin);
		return;
	}
	dns_server_report(server, server->events.overloaded, &origin);
	close(fd);
}

bool dns_tcp_accept(struct dns_socket *listener)
{
	for (int i = 0; i < DNS_BATCH_MAX; i++) {
		union ip_socket peer = { 0 };
		socklen_t size = sizeof(peer);
		int fd = accept4(listener->fd, &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			admit(listener->server, fd, &peer);
		} else if (errno == EAGAIN) {
			return false;
		} else if (errno != ECONNABORTED) {
			/* The client stays queued, and would wake the loop again at once. */
			event_del(listener->event);
			dns_timer_set(listener->pause, DNS_ACCEPT_PAUSE_MS);
			return false;
		}
	}
	return true;
}

void dns_tcp_drain(struct dns_server *server)
{
	struct dns_client *client;

	server->drained = true;
	LIST_FOREACH(client, &server->clients, link)
		drain(client);
}

void dns_tcp_close_all(struct dns_server *server)
{
	struct dns_client *client, *next;

	for (client = LIST_FIRST(&server->clients); client; client = next) {
		next = LIST_NEXT(client, link);
		client_free(client);
	}
}
