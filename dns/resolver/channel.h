/* One question, put to one upstream server: by UDP, and by TCP if the reply is too large. */
#pragma once

#include <event2/event.h>

#include "dns/resolver/reply.h"
#include "dns/resolver/uplink.h"

/* What all channels of a resolver share. */
struct dns_transport {
	struct event_base *base;
	struct dns_uplink uplink;
	size_t tcp_bytes; /* held for replies that are arriving */
};

struct dns_channel;

/*
 * Called once, from the event loop, with NULL if the server failed. It must close the channel. A
 * silent server brings no call.
 */
typedef void dns_channel_fn(void *context, const struct dns_reply *reply);

/* Sends the question. NULL if that fails at once. */
must_check struct dns_channel *dns_channel_open(struct dns_transport *transport,
						const union ip_socket *server,
						const struct name *name, uint16_t type,
						dns_channel_fn *done, void *context);

/* Sends it again; a late reply to an earlier copy still counts. */
void dns_channel_repeat(struct dns_channel *channel);

/* Takes NULL. */
void dns_channel_close(struct dns_channel *channel);
