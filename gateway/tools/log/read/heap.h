/* Pointers, with the first of them always at items[0]. Set `precedes`, and zero the rest. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct heap {
	bool (*precedes)(const void *a, const void *b);
	void **items;
	size_t count, capacity;
};

void heap_push(struct heap *heap, void *item);
void *heap_pop(struct heap *heap);

/* After the first item has changed. */
void heap_settle(struct heap *heap);

/* Frees no item. */
void heap_free(struct heap *heap);
