/* What server.c shares with its two transports, udp.c and tcp.c. */
#pragma once

#include <sys/queue.h>

#include "dns/server/server.h"
#include "dns/wire/wire.h"

/* One of the sockets that the server was given. */
struct dns_socket {
	LIST_ENTRY(dns_socket) link;
	struct dns_server *server;
	int fd;
	struct event *event;
	struct event *pause; /* a listener's timer, while descriptors have run out */
	/* Takes one batch from the socket, and says whether more may be waiting. */
	bool (*serve)(struct dns_socket *socket);
};

struct dns_server {
	struct event_base *base;
	struct dns_server_events events;
	LIST_HEAD(, dns_socket) sockets;
	LIST_HEAD(, dns_client) clients;
	size_t client_count;
	bool drained; /* a new client is read once, and closed */
};

/* Where a message came from, and so the way back for its reply. */
struct dns_origin {
	struct ip server;
	union ip_socket peer;
	bool tcp;
	struct dns_client *client; /* of TCP */
	int fd; /* of UDP */
};

/* `event` is one of server->events. */
void dns_server_report(const struct dns_server *server, dns_unread_fn *event,
		       const struct dns_origin *origin);

/* Reads a message, and has it answered by one call of the transport's reply, now or later. */
void dns_server_handle(struct dns_server *server, const struct dns_origin *origin,
		       struct cursor message);

bool dns_udp_serve(struct dns_socket *socket);
void dns_udp_reply(const struct dns_origin *origin, const struct buffer *reply);

bool dns_tcp_accept(struct dns_socket *listener);
/* `reply` is NULL for a message that gets none. */
void dns_tcp_reply(struct dns_client *client, const struct buffer *reply);
void dns_tcp_drain(struct dns_server *server);
void dns_tcp_close_all(struct dns_server *server);
