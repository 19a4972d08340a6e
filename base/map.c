#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/set.h"

void *map_find(const struct map *map, const char *key)
{
	return set_find(&map->set, &key, set_by_text);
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
	set_add(&map->set, value, set_by_text);
	map->items = mem_grow(map->items, map->count, sizeof(*map->items));
	map->items[map->count++] = value;
	return value;
}

void map_sweep(struct map *map, bool (*drop)(void *value, void *context), void *context)
{
	size_t kept = 0;

	for (size_t i = 0; i < map->count; i++) {
		if (!drop(map->items[i], context)) {
			map->items[kept++] = map->items[i];
			continue;
		}
		set_remove(&map->set, map->items[i], set_by_text);
		free(map->items[i]);
	}
	map->count = kept;
}

void map_sort(struct map *map, int (*compare)(const void *a, const void *b))
{
	if (map->count)
		qsort(map->items, map->count, sizeof(*map->items), compare);
}

void map_free(struct map *map)
{
	set_clear(&map->set, free);
	free(map->items);
	*map = (struct map){ 0 };
}
