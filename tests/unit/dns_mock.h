/* An upstream server on the loopback, in the test's own event loop, that follows a script. */
#pragma once

#include "dns/wire/stream.h"
#include "tests/unit/dns_support.h"

struct mock;

/* A query that reached a mock, and the reply so far: its header and its question. */
struct asked {
	struct mock *mock;
	int fd;
	union ip_socket peer;
	char name[NAME_SIZE_MAX + 1];
	unsigned int id, type;
	bool edns, tcp;
	struct buffer reply;
};

/* Adds to the reply, and says whether to send it. */
typedef bool script_fn(struct asked *asked);

struct mock {
	struct event_base *base;
	script_fn *script;
	union ip_socket address;
	int udp, tcp;
	struct event *on_udp, *on_tcp;
	size_t queries, tcp_queries;
};

static void set_flags(struct asked *asked, unsigned int flags)
{
	put_question(&asked->reply, asked->id, RESPONSE | flags, asked->name, asked->type);
}

static void send_reply(struct asked *asked)
{
	auto_buffer struct buffer framed = { 0 };

	put_framed(&framed, &asked->reply);
	if (asked->tcp)
		send(asked->fd, framed.memory, framed.size, MSG_NOSIGNAL);
	else
		sendto(asked->fd, asked->reply.memory, asked->reply.size, 0, &asked->peer.any,
		       sizeof(asked->peer));
}

static void mock_handle(struct asked *asked, struct cursor query)
{
	struct dns_labels labels = { 0 };
	struct dns_header header = { 0 };
	struct name name;
	uint16_t type = 0;

	assert_true(dns_wire_read_header(&query, &header) &&
		    dns_wire_read_name(&query, &labels, &name) && cursor_u16(&query, &type));
	memcpy(asked->name, labels.bytes, labels.size);
	asked->id = header.id;
	asked->type = type;
	asked->edns = header.additionals;
	asked->mock->queries++;
	asked->mock->tcp_queries += asked->tcp;
	set_flags(asked, 0);
	if (asked->mock->script(asked))
		send_reply(asked);
	buffer_free(&asked->reply);
}

/* Takes all that waits, so that A and AAAA are answered together however slow the machine is. */
static void mock_on_udp(evutil_socket_t fd, short what, void *mock)
{
	(void)what;
	for (;;) {
		struct asked asked = { mock, fd };
		socklen_t peer_size = sizeof(asked.peer);
		uint8_t bytes[512];
		ssize_t size = recvfrom(fd, bytes, sizeof(bytes), 0, &asked.peer.any, &peer_size);

		if (size < 0)
			return;
		mock_handle(&asked, cursor_of(bytes, (size_t)size));
	}
}

static void mock_on_query(evutil_socket_t fd, short what, void *mock)
{
	struct asked asked = { mock, fd, .tcp = true };
	struct dns_stream stream = { 0 };

	(void)what;
	if (dns_stream_read(&stream, fd, 512) == PARSE_DONE)
		mock_handle(&asked, cursor_of(stream.body, stream.size));
	dns_stream_reset(&stream);
	close(fd);
}

static void mock_on_tcp(evutil_socket_t fd, short what, void *context)
{
	struct mock *mock = context;

	(void)what;
	event_base_once(mock->base, accept(fd, NULL, NULL), EV_READ, mock_on_query, mock, NULL);
}

static void mock_stop(struct mock *mock)
{
	if (!mock->on_udp)
		return;
	event_free(take_pointer(&mock->on_udp));
	event_free(mock->on_tcp);
	close(mock->udp);
	close(mock->tcp);
}

static void mock_start(struct mock *mock, struct event_base *base, const char *address,
		       script_fn *script)
{
	*mock = (struct mock){ base, script };
	mock->tcp = bound_socket(address, SOCK_STREAM, &mock->address);
	mock->udp = socket(mock->address.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	assert_return_code(bind(mock->udp, &mock->address.any, sizeof(mock->address)), errno);
	assert_return_code(listen(mock->tcp, 64), errno);
	mock->on_udp = event_new(base, mock->udp, EV_READ | EV_PERSIST, mock_on_udp, mock);
	mock->on_tcp = event_new(base, mock->tcp, EV_READ | EV_PERSIST, mock_on_tcp, mock);
	event_add(mock->on_udp, NULL);
	event_add(mock->on_tcp, NULL);
}
