/*
 * Finds entries by name, in a balanced tree, which no choice of names can slow. The key is a string
 * inside the entry, so the index copies nothing.
 */
#pragma once

#include <stddef.h>

struct dns_index {
	void *root;
	size_t key_offset;
};

/* An empty index of entries of `type`, whose key is the character array `member`. */
#define DNS_INDEX_OF(type, member) ((struct dns_index){ .key_offset = offsetof(type, member) })

/* The entry, or NULL. */
void *dns_index_find(const struct dns_index *index, const char *key);

/* No entry may have the same key. */
void dns_index_add(struct dns_index *index, void *entry);
void dns_index_remove(struct dns_index *index, void *entry);

/* Removes every entry, and hands each to `release`. */
void dns_index_clear(struct dns_index *index, void (*release)(void *entry));
