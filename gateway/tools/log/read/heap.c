#include "gateway/tools/log/read/heap.h"

#include "base/cleanup.h"
#include "base/memory.h"

void heap_push(struct heap *heap, void *item)
{
	size_t at = heap->count++;

	if (heap->count > heap->capacity) {
		heap->capacity = 2 * heap->count;
		heap->items = mem_resize(heap->items, heap->capacity, sizeof(*heap->items));
	}
	for (; at && heap->precedes(item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = item;
}

void heap_settle(struct heap *heap)
{
	void **items = heap->items, *item = items[0];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		if (child + 1 < heap->count && heap->precedes(items[child + 1], items[child]))
			child++;
		if (!heap->precedes(items[child], item))
			break;
		items[at] = items[child];
	}
	items[at] = item;
}

void *heap_pop(struct heap *heap)
{
	void *first = heap->items[0];

	heap->items[0] = heap->items[--heap->count];
	heap_settle(heap);
	return first;
}

void heap_free(struct heap *heap)
{
	free(take_pointer(&heap->items));
	heap->count = heap->capacity = 0;
}
