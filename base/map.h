/* A set that owns its values, by a key of text, and lists them as they came. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/set.h"

struct map {
	void **items; /* may be sorted in place */
	size_t count;
	struct set set, *buckets; /* the one tree of a small map, or the many of a large one */
	size_t bucket_count;
};

/* Every value is a struct whose first member is `const char *key`. NULL if there is none. */
void *map_find(const struct map *map, const char *key);

/* The same, but adds a value of `size` bytes, zeroed but for its copy of the key, if need be. */
__attribute__((returns_nonnull)) void *map_get(struct map *map, const char *key, size_t size);

/* For a map of keys alone. Returns whether this one is new. */
bool map_add(struct map *map, const char *key);

/* Frees the values for which `drop` is true, which first frees what they point to. */
void map_sweep(struct map *map, bool (*drop)(void *value, void *context), void *context);

/* `compare` is given two pointers to items. */
void map_sort(struct map *map, int (*compare)(const void *a, const void *b));
void map_sort_by_key(struct map *map);

/* Frees the values, but not what they point to. */
void map_free(struct map *map);
