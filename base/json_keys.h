/* Keys of a given size, which jansson has only since 2.14. Before, no key can hold a NUL. */
#pragma once

#include <jansson.h>

#if JANSSON_VERSION_HEX < 0x020e00

#include <string.h>

#include "base/cleanup.h"
#include "base/memory.h"

static inline json_t *json_object_getn(const json_t *object, const char *key, size_t size)
{
	auto_free char *text = mem_strndup(key, size);

	return strlen(text) == size ? json_object_get(object, text) : NULL;
}

/* Given no key, jansson releases the value and fails. */
static inline int json_object_setn_new(json_t *object, const char *key, size_t size, json_t *value)
{
	auto_free char *text = mem_strndup(key, size);

	return json_object_set_new(object, strlen(text) == size ? text : NULL, value);
}

static inline int json_object_setn_new_nocheck(json_t *object, const char *key, size_t size,
					       json_t *value)
{
	auto_free char *text = mem_strndup(key, size);

	return json_object_set_new_nocheck(object, strlen(text) == size ? text : NULL, value);
}

#endif
