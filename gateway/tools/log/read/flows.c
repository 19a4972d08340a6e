#include "gateway/tools/log/read/flows.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/set.h"

static int compare(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

void *flows_find(const struct flows *flows, uint64_t number)
{
	return set_find(&flows->set, &number, compare);
}

void *flows_get(struct flows *flows, uint64_t number, size_t size)
{
	uint64_t *value = flows_find(flows, number);

	if (value)
		return value;
	value = mem_alloc(size);
	*value = number;
	set_add(&flows->set, value, compare);
	return value;
}

void flows_remove(struct flows *flows, uint64_t number)
{
	void *value = flows_find(flows, number);

	set_remove(&flows->set, &number, compare);
	free(value);
}

void flows_free(struct flows *flows)
{
	set_clear(&flows->set, free);
}
