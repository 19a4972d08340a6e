#include "base/set.h"

#include <search.h>

#include "base/cleanup.h"
#include "base/memory.h"

void *set_find(const struct set *set, const void *probe, set_order *order)
{
	void **node = tfind(probe, &set->root, order);

	return node ? *node : NULL;
}

void set_add(struct set *set, void *entry, set_order *order)
{
	mem_check(tsearch(entry, &set->root, order));
}

void set_remove(struct set *set, const void *entry, set_order *order)
{
	tdelete(entry, &set->root, order);
}

void set_clear(struct set *set, void (*release)(void *entry))
{
	tdestroy(take_pointer(&set->root), release);
}
