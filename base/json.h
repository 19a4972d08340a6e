/* What outgate adds to jansson. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/memory.h"

#define auto_json auto_with(json_decrefp)

/* A string from any bytes, where json_string() would refuse those that are not UTF-8. */
json_t *json_of_text(const char *text);
/* An array of those. */
must_check json_t *json_of_strings(const struct strings *list);

/* For json_pack()'s "o*": these leave the member out for NULL, and for 0. */
static inline json_t *json_optional_text(const char *text)
{
	return text ? json_of_text(text) : NULL;
}

static inline json_t *json_optional_number(uint64_t number)
{
	return number ? json_integer((json_int_t)number) : NULL;
}

/* Appends any value, in printable ASCII on one line. */
void json_add_printable(struct buffer *out, const json_t *value);

/* A member that is a string, or NULL. */
static inline const char *json_get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

/* A member that is an integer, or 0. */
static inline json_int_t json_get_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}
