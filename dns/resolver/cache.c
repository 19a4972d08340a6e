#include "dns/resolver/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/set.h"

/* What the allocator and the index add to an entry, roughly. */
#define OVERHEAD 64

struct dns_cached {
	const char *key; /* points just behind this structure */
	TAILQ_ENTRY(dns_cached) link;
	uint64_t expires_ms;
	size_t bytes;
	struct answer answer;
	void *data; /* the answer's CNAME pointers, its addresses, the CNAMEs' text, its records */
};

void dns_cache_init(struct dns_cache *cache)
{
	*cache = (struct dns_cache){ 0 };
	TAILQ_INIT(&cache->by_use);
}

static void entry_free(void *context)
{
	struct dns_cached *entry = context;

	free(entry->data);
	free(entry);
}

void dns_cache_clear(struct dns_cache *cache)
{
	set_clear(&cache->index, entry_free);
	dns_cache_init(cache);
}

static void evict(struct dns_cache *cache, struct dns_cached *entry)
{
	set_remove(&cache->index, entry, set_by_text);
	TAILQ_REMOVE(&cache->by_use, entry, link);
	cache->bytes -= entry->bytes;
	entry_free(entry);
}

/* Returns the size of entry->data. */
static size_t copy_answer(struct dns_cached *entry, const struct answer *answer)
{
	size_t size = answer->cname_count * sizeof(char *) +
		      answer->address_count * sizeof(struct ip) + answer->records.wire.size;
	struct ip *addresses;
	const char **cnames;
	char *text;

	for (size_t i = 0; i < answer->cname_count; i++)
		size += strlen(answer->cnames[i]) + 1;
	cnames = entry->data = mem_alloc(size);
	addresses = (struct ip *)(cnames + answer->cname_count);
	text = (char *)(addresses + answer->address_count);
	for (size_t i = 0; i < answer->address_count; i++)
		addresses[i] = answer->addresses[i];
	for (size_t i = 0; i < answer->cname_count; i++) {
		cnames[i] = text;
		text = stpcpy(text, answer->cnames[i]) + 1;
	}
	if (answer->records.count)
		memcpy(text, answer->records.wire.data, answer->records.wire.size);
	entry->answer = *answer;
	entry->answer.records.wire.data = (uint8_t *)text;
	entry->answer.addresses = addresses;
	entry->answer.cnames = cnames;
	return size;
}

void dns_cache_put(struct dns_cache *cache, const char *key, const struct answer *answer,
		   uint64_t expires_ms)
{
	struct dns_cached *old = set_find(&cache->index, &key, set_by_text);
	size_t size = sizeof(*old) + strlen(key) + 1;
	struct dns_cached *entry = mem_alloc(size);

	entry->key = memcpy(entry + 1, key, size - sizeof(*entry));
	entry->expires_ms = expires_ms;
	entry->bytes = size + copy_answer(entry, answer) + OVERHEAD;
	if (old)
		evict(cache, old);
	while (cache->bytes + entry->bytes > RESOLVER_CACHE_BYTES_MAX)
		evict(cache, TAILQ_FIRST(&cache->by_use));
	set_add(&cache->index, entry, set_by_text);
	TAILQ_INSERT_TAIL(&cache->by_use, entry, link);
	cache->bytes += entry->bytes;
}

const struct answer *dns_cache_get(struct dns_cache *cache, const char *key, uint64_t now_ms)
{
	struct dns_cached *entry = set_find(&cache->index, &key, set_by_text);

	if (!entry)
		return NULL;
	if (now_ms >= entry->expires_ms) {
		evict(cache, entry);
		return NULL;
	}
	TAILQ_REMOVE(&cache->by_use, entry, link);
	TAILQ_INSERT_TAIL(&cache->by_use, entry, link);
	return &entry->answer;
}
