/* Answers, kept for their TTL. When it is full, the one unused for longest makes room. */
#pragma once

#include <sys/queue.h>

#include "base/set.h"
#include "dns/resolver/resolver.h"

struct dns_cache {
	struct set index;
	TAILQ_HEAD(, dns_cached) by_use;
	size_t bytes;
};

void dns_cache_init(struct dns_cache *cache);
void dns_cache_clear(struct dns_cache *cache);

/* Copies the answer, in place of any other with that key. */
void dns_cache_put(struct dns_cache *cache, const char *key, const struct answer *answer,
		   uint64_t expires_ms);

/* Valid until the next call. NULL if there is none, or it has expired. */
const struct answer *dns_cache_get(struct dns_cache *cache, const char *key, uint64_t now_ms);
