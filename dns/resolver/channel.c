/*
 *   UDP --truncated--> CONNECTING --writable--> TCP
 *    ^                                           |
 *    +------ from either: the server rejects EDNS, once
 */
#include "dns/resolver/channel.h"

#include <sys/random.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "dns/wire/stream.h"

struct dns_channel {
	enum {
		UDP,
		CONNECTING,
		TCP
	} state;
	struct dns_transport *transport;
	union ip_socket server;
	struct dns_request request;
	unsigned int datagrams_sent;
	void *call; /* the uplink's */
	int fd; /* of TCP */
	struct event *event;
	struct dns_stream stream;
	dns_channel_fn *done;
	void *context;
};

static void on_ready(evutil_socket_t fd, short what, void *context);
static dns_uplink_fn on_uplink;

static void watch(struct dns_channel *channel, short what)
{
	if (channel->event)
		event_free(channel->event);
	channel->event = mem_check(event_new(channel->transport->base, channel->fd,
					     what | EV_PERSIST, on_ready, channel));
	event_add(channel->event, NULL);
}

static void hang_up(struct dns_channel *channel)
{
	if (channel->call)
		channel->transport->uplink.hang_up(take_pointer(&channel->call));
	if (channel->event)
		event_free(take_pointer(&channel->event));
	/* Nothing more is wanted of the server, and a reset leaves no port of the host in
	 * TIME-WAIT. */
	if (channel->fd >= 0)
		setsockopt(channel->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
			   sizeof(struct linger));
	cleanup_close(&channel->fd);
	channel->transport->tcp_bytes -= channel->stream.size;
	dns_stream_reset(&channel->stream);
}

/* Each socket gets a new ID. */
static bool call_server(struct dns_channel *channel, bool tcp)
{
	const struct dns_uplink *uplink = &channel->transport->uplink;
	uint16_t *id = &channel->request.id;

	hang_up(channel);
	if (getrandom(id, sizeof(*id), 0) != sizeof(*id))
		return false;
	channel->state = tcp ? CONNECTING : UDP;
	channel->call = (tcp ? uplink->dial : uplink->query)(uplink->uplink, &channel->server,
							     on_uplink, channel);
	return channel->call != NULL;
}

static void send_datagram(struct dns_channel *channel)
{
	struct dns_request request = channel->request;
	auto_buffer struct buffer query = { 0 };

	/* Some firewalls drop a query that has an OPT record. */
	if (channel->datagrams_sent++ >= RESOLVER_EDNS_TRIES)
		request.edns = false;
	dns_request_write(&request, &query);
	channel->transport->uplink.send(channel->call, buffer_view(&query));
}

/* A new socket has room for a whole query. If it did not connect, this is what fails. */
static bool send_on_stream(struct dns_channel *channel)
{
	auto_buffer struct buffer query = { 0 }, framed = { 0 };

	dns_request_write(&channel->request, &query);
	dns_wire_add_framed(&framed, buffer_view(&query));
	if (send(channel->fd, buffer_view(&framed).data, framed.size, MSG_NOSIGNAL) !=
	    (ssize_t)framed.size)
		return false;
	channel->state = TCP;
	watch(channel, EV_READ);
	return true;
}

static bool start(struct dns_channel *channel)
{
	if (!call_server(channel, false))
		return false;
	send_datagram(channel);
	return true;
}

/* Here and below, DNS_REPLY_FOREIGN means that the wait goes on. */
static enum dns_reply_verdict read_datagram(const struct dns_channel *channel,
					    struct cursor datagram, struct dns_reply *reply)
{
	enum dns_reply_verdict verdict = dns_reply_read(datagram, &channel->request, reply);

	return datagram.size > RESOLVER_UDP_SIZE && verdict != DNS_REPLY_FOREIGN
		       ? DNS_REPLY_TRUNCATED
		       : verdict;
}

static enum dns_reply_verdict receive_on_stream(struct dns_channel *channel,
						struct dns_reply *reply)
{
	struct dns_stream *stream = &channel->stream;
	size_t *held = &channel->transport->tcp_bytes;
	enum dns_reply_verdict verdict;
	enum parse result;

	*held -= stream->size;
	result = dns_stream_read(stream, channel->fd, RESOLVER_TCP_BYTES_MAX - *held);
	*held += stream->size;
	if (result != PARSE_DONE)
		return result == PARSE_MORE ? DNS_REPLY_FOREIGN : DNS_REPLY_FAILED;
	verdict = dns_reply_read(cursor_of(stream->body, stream->size), &channel->request, reply);
	/* Only the server can write to the stream, and nothing larger is left to try. */
	if (verdict == DNS_REPLY_FOREIGN || verdict == DNS_REPLY_TRUNCATED)
		return DNS_REPLY_FAILED;
	return verdict;
}

/* Whether there is still a reply to wait for. */
static bool carry_on(struct dns_channel *channel, enum dns_reply_verdict verdict)
{
	switch (verdict) {
	case DNS_REPLY_FOREIGN:
		return true;
	case DNS_REPLY_TRUNCATED:
		return call_server(channel, true);
	case DNS_REPLY_NO_EDNS:
		channel->request.edns = false;
		return start(channel);
	default:
		return false;
	}
}

static void conclude(struct dns_channel *channel, enum dns_reply_verdict verdict,
		     const struct dns_reply *reply)
{
	if (!carry_on(channel, verdict))
		channel->done(channel->context, verdict == DNS_REPLY_GOOD ? reply : NULL);
}

static void on_uplink(void *context, int fd, int error, struct cursor datagram)
{
	struct dns_channel *channel = context;
	struct dns_reply reply;

	if (fd < 0) {
		conclude(channel,
			 error ? DNS_REPLY_FAILED : read_datagram(channel, datagram, &reply),
			 &reply);
		return;
	}
	channel->fd = fd;
	watch(channel, EV_WRITE);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
	struct dns_channel *channel = context;
	enum dns_reply_verdict verdict;
	struct dns_reply reply;

	if (channel->state == TCP)
		verdict = receive_on_stream(channel, &reply);
	else
		verdict = send_on_stream(channel) ? DNS_REPLY_FOREIGN : DNS_REPLY_FAILED;
	conclude(channel, verdict, &reply);
}

struct dns_channel *dns_channel_open(struct dns_transport *transport, const union ip_socket *server,
				     const struct name *name, uint16_t type, dns_channel_fn *done,
				     void *context)
{
	struct dns_channel *channel = mem_alloc(sizeof(*channel));

	*channel = (struct dns_channel){
		.transport = transport,
		.server = *server,
		.request = { .name = *name, .type = type, .edns = true },
		.fd = -1,
		.done = done,
		.context = context,
	};
	if (start(channel))
		return channel;
	dns_channel_close(channel);
	return NULL;
}

void dns_channel_repeat(struct dns_channel *channel)
{
	if (channel->state == UDP)
		send_datagram(channel);
}

void dns_channel_close(struct dns_channel *channel)
{
	if (channel)
		hang_up(channel);
	free(channel);
}
