/* Values by the number of a flow, from its `connect` to its `close`. Zeroed is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/set.h"

struct flows {
	struct set set;
};

/* Every value is a struct whose first member is `uint64_t number`. NULL if there is none. */
void *flows_find(const struct flows *flows, uint64_t number);

/* The same, but adds a value of `size` bytes, zeroed but for its number, if need be. */
__attribute__((returns_nonnull)) void *flows_get(struct flows *flows, uint64_t number, size_t size);

void flows_remove(struct flows *flows, uint64_t number);
void flows_free(struct flows *flows);
