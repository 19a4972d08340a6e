/*
 * A large map spreads its keys over many trees by a hash. Keys that were chosen to collide only
 * fill one tree, so the hash needs no secret.
 */
#include "base/map.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/set.h"

#define SMALL_MAX 64
#define GROWTH 8

/* FNV-1a. */
static struct set *find_bucket(const struct map *map, const char *key)
{
	uint32_t hash = 2166136261U;

	for (; *key; key++)
		hash = (hash ^ (uint8_t)*key) * 16777619U;
	return &map->buckets[(hash ^ hash >> 16) % map->bucket_count];
}

static struct set *own_tree(struct map *map, const char *key)
{
	return map->buckets ? find_bucket(map, key) : &map->set;
}

static void keep(void *value)
{
}

static void clear_trees(struct map *map, void (*release)(void *value))
{
	set_clear(&map->set, release);
	for (size_t i = 0; i < map->bucket_count; i++)
		set_clear(&map->buckets[i], release);
	free(map->buckets);
}

static void spread(struct map *map)
{
	clear_trees(map, keep);
	map->bucket_count = GROWTH * map->count;
	map->buckets = mem_alloc(map->bucket_count * sizeof(*map->buckets));
	for (size_t i = 0; i < map->count; i++)
		set_add(find_bucket(map, *(const char **)map->items[i]), map->items[i],
			set_by_text);
}

void *map_find(const struct map *map, const char *key)
{
	return set_find(map->buckets ? find_bucket(map, key) : &map->set, &key, set_by_text);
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
	if (map->count >= SMALL_MAX && map->count >= map->bucket_count)
		spread(map);
	set_add(own_tree(map, key), value, set_by_text);
	map->items = mem_grow(map->items, map->count, sizeof(*map->items));
	map->items[map->count++] = value;
	return value;
}

bool map_add(struct map *map, const char *key)
{
	size_t before = map->count;

	map_get(map, key, sizeof(key));
	return map->count > before;
}

void map_sweep(struct map *map, bool (*drop)(void *value, void *context), void *context)
{
	size_t kept = 0;

	for (size_t i = 0; i < map->count; i++) {
		if (!drop(map->items[i], context)) {
			map->items[kept++] = map->items[i];
			continue;
		}
		set_remove(own_tree(map, *(const char **)map->items[i]), map->items[i],
			   set_by_text);
		free(map->items[i]);
	}
	map->count = kept;
}

void map_sort(struct map *map, int (*compare)(const void *a, const void *b))
{
	if (map->count)
		qsort(map->items, map->count, sizeof(*map->items), compare);
}

static int compare_keys(const void *a, const void *b)
{
	return set_by_text(*(void *const *)a, *(void *const *)b);
}

void map_sort_by_key(struct map *map)
{
	map_sort(map, compare_keys);
}

void map_free(struct map *map)
{
	clear_trees(map, free);
	free(map->items);
	*map = (struct map){ 0 };
}
