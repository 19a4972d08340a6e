#include "dns/wire/index.h"

#include <search.h>
#include <string.h>

#include "base/memory.h"

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void *entry_of(const struct dns_index *index, void *node)
{
	return *(char **)node - index->key_offset;
}

void *dns_index_find(const struct dns_index *index, const char *key)
{
	void *node = tfind(key, &index->root, compare);

	return node ? entry_of(index, node) : NULL;
}

void dns_index_add(struct dns_index *index, void *entry)
{
	mem_check(tsearch((char *)entry + index->key_offset, &index->root, compare));
}

void dns_index_remove(struct dns_index *index, void *entry)
{
	tdelete((char *)entry + index->key_offset, &index->root, compare);
}

void dns_index_clear(struct dns_index *index, void (*release)(void *entry))
{
	while (index->root) {
		void *entry = entry_of(index, index->root);

		dns_index_remove(index, entry);
		release(entry);
	}
}
