/* The search for one name's addresses or other records, through CNAMEs, to a deadline. */
#pragma once

#include "dns/resolver/exchange.h"

struct dns_search_events {
	/* As resolver_announce_fn. Called once for each name. */
	bool (*announce)(void *context, const struct name *sent);
	/* Called once, and must free the search, which owns the answer. A ttl of 0 is not cached.
	 */
	void (*done)(void *context, const struct answer *answer, uint32_t ttl);
	void *context;
};

struct dns_search;

/* The events come from the event loop, never from inside this call. */
must_check struct dns_search *dns_search_start(struct dns_upstream *upstream,
					       const struct name *name, uint16_t type,
					       const struct dns_search_events *events);

void dns_search_free(struct dns_search *search);
