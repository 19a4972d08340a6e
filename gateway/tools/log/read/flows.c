#include "gateway/tools/log/read/flows.h"

#include <search.h>

#include "base/cleanup.h"
#include "base/memory.h"

static int compare(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

void *flows_find(const struct flows *flows, uint64_t number)
{
	void **found = tfind(&number, &flows->tree, compare);

	return found ? *found : NULL;
}

void *flows_get(struct flows *flows, uint64_t number, size_t size)
{
	uint64_t *value = flows_find(flows, number);

	if (value)
		return value;
	value = mem_alloc(size);
	*value = number;
	mem_check(tsearch(value, &flows->tree, compare));
	return value;
}

void flows_remove(struct flows *flows, uint64_t number)
{
	void *value = flows_find(flows, number);

	tdelete(&number, &flows->tree, compare);
	free(value);
}

void flows_free(struct flows *flows)
{
	tdestroy(take_pointer(&flows->tree), free);
}
