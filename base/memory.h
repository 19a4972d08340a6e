/*
 * Allocation that cannot fail. All that a sandbox can grow has a limit, so running out is the
 * machine's fault, and a process that aborts passes no traffic.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* Returns pointer, which a library has just allocated, or aborts if it is NULL. */
__attribute__((returns_nonnull)) void *mem_check(void *pointer);

/* For a command that only reads and prints: running out then exits with this status. */
void mem_exit_with(int status);

/* Zeroed. */
__attribute__((returns_nonnull, malloc)) must_check void *mem_alloc(size_t size);
__attribute__((returns_nonnull)) must_check void *mem_resize(void *array, size_t count,
							     size_t size);

/*
 * Makes room for element number `count` in an array that only this function has ever grown:
 * `list = mem_grow(list, count, sizeof(*list)); list[count++] = item;`
 */
__attribute__((returns_nonnull)) must_check void *mem_grow(void *array, size_t count, size_t size);

__attribute__((returns_nonnull, malloc)) must_check char *mem_strdup(const char *text);
__attribute__((returns_nonnull, malloc)) must_check char *mem_strndup(const void *text,
								      size_t size);
/* The same, in lower case. */
__attribute__((returns_nonnull, malloc)) must_check char *mem_lower(const void *text, size_t size);
__attribute__((returns_nonnull, malloc))
must_check printf_like(1, 2) char *mem_printf(const char *format, ...);

/* A list of strings that owns them. Zeroed is empty; otherwise items[count] is NULL. */
struct strings {
	char **items;
	size_t count;
};

void strings_add(struct strings *list, const char *text);
/* Takes a string from malloc(). */
void strings_take(struct strings *list, char *text);
void strings_add_all(struct strings *list, const struct strings *more);
bool strings_have(const struct strings *list, const char *text);
/* By bytes. */
void strings_sort(struct strings *list);
void strings_free(struct strings *list);
