/*
 * Finds entries that the caller owns. A sandbox chooses many of the keys, so this is a balanced
 * tree and not a hash table. Every call on one set takes the same order. Zeroed is empty.
 */
#pragma once

#include <string.h>

struct set {
	void *root;
};

/* Compares the keys of two entries, as for qsort(). */
typedef int set_order(const void *a, const void *b);

/* The order of entries whose first member points to a string. */
static inline int set_by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The entry that has the key of `probe`, or NULL. The rest of `probe` is not read. */
void *set_find(const struct set *set, const void *probe, set_order *order);

/* No entry may have the same key, and the key may not change until the entry is removed. */
void set_add(struct set *set, void *entry, set_order *order);
void set_remove(struct set *set, const void *entry, set_order *order);

/* Empties the set, and then hands each entry to `release`. */
void set_clear(struct set *set, void (*release)(void *entry));
