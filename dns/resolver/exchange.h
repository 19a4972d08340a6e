/* One question, put to the upstream servers in turn until one answers or all have failed. */
#pragma once

#include "dns/resolver/channel.h"

/* What all exchanges of a resolver share. */
struct dns_upstream {
	struct dns_transport transport;
	union ip_socket servers[RESOLVER_SERVERS_MAX];
	size_t server_count;
	/* The server to begin with, until that time, because those before it were silent. */
	size_t preferred;
	uint64_t preferred_until_ms;
};

struct dns_exchange;

/*
 * `done` is called once, from the event loop, with NULL if every server failed. It must free the
 * exchange. While a server is silent the exchange goes on: the deadline is the caller's.
 */
must_check struct dns_exchange *dns_exchange_start(struct dns_upstream *upstream,
						   const struct name *name, uint16_t type,
						   dns_channel_fn *done, void *context);

/* At any time. Takes NULL. */
void dns_exchange_free(struct dns_exchange *exchange);
