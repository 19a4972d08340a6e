/*
 * Values by a key of text, listed in the order they came. A sandbox chooses the keys, so this is a
 * balanced tree and not a hash table. Zeroed is empty.
 */
#pragma once

#include <stddef.h>

struct map {
	void **items; /* may be sorted in place */
	size_t count;
	void *tree;
};

/* Every value is a struct whose first member is `const char *key`. NULL if there is none. */
void *map_find(const struct map *map, const char *key);

/* The same, but adds a value of `size` bytes, zeroed but for its copy of the key, if need be. */
__attribute__((returns_nonnull)) void *map_get(struct map *map, const char *key, size_t size);

/* `compare` is given two pointers to items. */
void map_sort(struct map *map, int (*compare)(const void *a, const void *b));

/* Frees the values, but not what they point to. */
void map_free(struct map *map);
