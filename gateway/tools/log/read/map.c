#include "gateway/tools/log/read/map.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static int compare_keys(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void *map_find(const struct map *map, const char *key)
{
	void **found = tfind(&key, &map->tree, compare_keys);

	return found ? *found : NULL;
}

void *map_get(struct map *map, const char *key, size_t size)
{
	void *value = map_find(map, key);
	size_t key_size;

	if (value)
		return value;
	key_size = strlen(key) + 1;
	value = mem_alloc(size + key_size);
	*(const char **)value = memcpy((char *)value + size, key, key_size);
	mem_check(tsearch(value, &map->tree, compare_keys));
	map->items = mem_grow(map->items, map->count, sizeof(*map->items));
	map->items[map->count++] = value;
	return value;
}

void map_sort(struct map *map, int (*compare)(const void *a, const void *b))
{
	if (map->count)
		qsort(map->items, map->count, sizeof(*map->items), compare);
}

void map_free(struct map *map)
{
	tdestroy(map->tree, free);
	free(map->items);
	*map = (struct map){ 0 };
}
