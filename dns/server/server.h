/*
 * The sandbox's DNS server, on UDP and TCP. It reads questions and writes replies; what to reply is
 * its owner's decision. It writes no log.
 */
#pragma once

#include <event2/event.h>

#include "dns/wire/answer.h"

/* Valid until it is replied to. */
struct dns_question {
	struct name name; /* of size 0 if what was asked is not a valid name */
	struct cursor raw; /* then: its labels' bytes, joined by dots */
	uint16_t type;
	struct ip server; /* the address that the sandbox asked */
	union ip_socket client;
	bool tcp;
};

/* `unread` has only `server`, `client` and `tcp`, and gets no reply. */
typedef void dns_unread_fn(void *context, const struct dns_question *unread);

struct dns_server_events {
	/* Must be met with one dns_server_reply(), at once or later. */
	void (*question)(void *context, struct dns_question *question);
	/*
	 * A message that is no well-formed query of class IN, or a TCP client that went without
	 * sending one. The server has dealt with it.
	 */
	dns_unread_fn *malformed;
	/* A TCP client that was turned away, because too many are connected. */
	dns_unread_fn *overloaded;
	void *context;
};

struct dns_server;

struct dns_server *dns_server_new(struct event_base *base, const struct dns_server_events *events);

/*
 * Each takes a non-blocking wildcard socket of either family, and closes it at the end. A UDP
 * socket has PKTINFO on, and is answered from the address asked; a TCP socket is listening.
 */
void dns_server_add_udp(struct dns_server *server, int fd);
void dns_server_add_tcp(struct dns_server *server, int fd);

/*
 * Reads what is already queued on the sockets, up to a bound, so that no last question goes unseen.
 * It needs one free descriptor, since it closes each TCP client as soon as it has read it.
 */
void dns_server_drain(struct dns_server *server);

/* Every question must have had its reply. Takes NULL. Not from a callback. */
void dns_server_free(struct dns_server *server);

/* Frees the question. */
void dns_server_reply(struct dns_question *question, enum dns_rcode rcode,
		      struct dns_records records);
