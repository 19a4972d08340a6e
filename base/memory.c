#include "base/memory.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/set.h"

static int exhausted_status;

void mem_exit_with(int status)
{
	exhausted_status = status;
}

void *mem_check(void *pointer)
{
	if (!pointer) {
		fputs("outgate: out of memory\n", stderr);
		if (exhausted_status)
			_Exit(exhausted_status);
		abort();
	}
	return pointer;
}

void *mem_alloc(size_t size)
{
	return mem_check(calloc(1, size ? size : 1));
}

void *mem_resize(void *array, size_t count, size_t size)
{
	return mem_check(reallocarray(array, count ? count : 1, size));
}

void *mem_grow(void *array, size_t count, size_t size)
{
	/* The capacity is the next power of two, so it need not be stored. */
	if (array && (count & (count - 1)))
		return array;
	return mem_resize(array, count * 2, size);
}

char *mem_strdup(const char *text)
{
	return mem_check(strdup(text));
}

char *mem_strndup(const void *text, size_t size)
{
	return mem_check(strndup(size ? text : "", size));
}

char *mem_lower(const void *text, size_t size)
{
	char *lower = mem_strndup(text, size);

	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return lower;
}

char *mem_printf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return mem_check(text);
}

void strings_add(struct strings *list, const char *text)
{
	strings_take(list, mem_strdup(text));
}

void strings_take(struct strings *list, char *text)
{
	list->items = mem_grow(list->items, list->count + 1, sizeof(*list->items));
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
}

void strings_add_all(struct strings *list, const struct strings *more)
{
	for (size_t i = 0; i < more->count; i++)
		strings_add(list, more->items[i]);
}

bool strings_have(const struct strings *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}

void strings_sort(struct strings *list)
{
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), set_by_text);
}

void strings_free(struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strings){ 0 };
}
