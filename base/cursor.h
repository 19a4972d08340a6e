/*
 * A bounded view of bytes, through which all untrusted input is read. A read either succeeds and
 * advances, or fails and changes nothing. A nested length becomes a child cursor. Numbers are
 * big-endian.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"

struct cursor {
	const uint8_t *data;
	size_t size;
};

/* What a parser of a stream answers. */
enum parse {
	PARSE_DONE,
	PARSE_MORE,
	PARSE_INVALID,
};

static inline struct cursor cursor_of(const void *data, size_t size)
{
	return (struct cursor){ data, size };
}

static inline struct cursor cursor_of_text(const char *text)
{
	return cursor_of(text, strlen(text));
}

must_check static inline bool cursor_take(struct cursor *from, size_t size, struct cursor *child)
{
	if (size > from->size)
		return false;
	*child = cursor_of(from->data, size);
	if (size)
		*from = cursor_of(from->data + size, from->size - size);
	return true;
}

must_check static inline bool cursor_skip(struct cursor *from, size_t size)
{
	struct cursor skipped;

	return cursor_take(from, size, &skipped);
}

must_check static inline bool cursor_copy(struct cursor *from, void *to, size_t size)
{
	struct cursor bytes;

	if (!cursor_take(from, size, &bytes))
		return false;
	if (size)
		memcpy(to, bytes.data, size);
	return true;
}

/* A number of one to four bytes. */
must_check static inline bool cursor_number(struct cursor *from, size_t width, uint32_t *value)
{
	struct cursor bytes;

	if (!cursor_take(from, width, &bytes))
		return false;
	*value = 0;
	for (size_t i = 0; i < width; i++)
		*value = *value << 8 | bytes.data[i];
	return true;
}

must_check static inline bool cursor_u8(struct cursor *from, uint8_t *value)
{
	return cursor_copy(from, value, 1);
}

must_check static inline bool cursor_u16(struct cursor *from, uint16_t *value)
{
	uint32_t wide;

	if (!cursor_number(from, 2, &wide))
		return false;
	*value = (uint16_t)wide;
	return true;
}

/* A length of `width` bytes, and then that many bytes. */
must_check static inline bool cursor_vector(struct cursor *from, size_t width, struct cursor *child)
{
	struct cursor rest = *from;
	uint32_t size;

	if (!cursor_number(&rest, width, &size) || !cursor_take(&rest, size, child))
		return false;
	*from = rest;
	return true;
}

/* The bytes before the first `delimiter`, which is consumed too. */
must_check static inline bool cursor_until(struct cursor *from, uint8_t delimiter,
					   struct cursor *child)
{
	const uint8_t *found = from->size ? memchr(from->data, delimiter, from->size) : NULL;

	return found && cursor_take(from, (size_t)(found - from->data), child) &&
	       cursor_skip(from, 1);
}

/* As cursor_until(), but the last piece needs no delimiter. False once nothing is left. */
must_check static inline bool cursor_split(struct cursor *from, uint8_t delimiter,
					   struct cursor *piece)
{
	return from->data && from->size &&
	       (cursor_until(from, delimiter, piece) || cursor_take(from, from->size, piece));
}

/* The longest run of bytes that pass `test`, which may be empty. */
static inline struct cursor cursor_span(struct cursor *from, bool (*test)(uint8_t byte))
{
	struct cursor run = cursor_of(from->data, 0);

	while (run.size < from->size && test(from->data[run.size]))
		run.size++;
	return cursor_skip(from, run.size) ? run : cursor_of(NULL, 0);
}

/* The run up to the first of the bytes in `stops`, which stays; or else all that is left. */
static inline struct cursor cursor_before(struct cursor *from, const char *stops)
{
	struct cursor run = cursor_of(from->data, 0);

	for (bool stopped = false; !stopped && run.size < from->size; run.size += !stopped)
		for (size_t i = 0; i < strlen(stops); i++)
			stopped |= from->data[run.size] == (uint8_t)stops[i];
	return cursor_skip(from, run.size) ? run : cursor_of(NULL, 0);
}

/* Without the bytes at its end that pass `test`. */
static inline struct cursor cursor_trim_end(struct cursor bytes, bool (*test)(uint8_t byte))
{
	while (bytes.size && test(bytes.data[bytes.size - 1]))
		bytes.size--;
	return bytes;
}

/* The same at both ends. */
static inline struct cursor cursor_trim(struct cursor bytes, bool (*test)(uint8_t byte))
{
	cursor_span(&bytes, test);
	return cursor_trim_end(bytes, test);
}

/* Consumes `text` if the bytes begin with it. */
static inline bool cursor_accept(struct cursor *from, const char *text)
{
	size_t size = strlen(text);

	return size <= from->size && (!size || memcmp(from->data, text, size) == 0) &&
	       cursor_skip(from, size);
}

static inline bool cursor_is(struct cursor bytes, const char *text)
{
	return cursor_accept(&bytes, text) && !bytes.size;
}

static inline bool cursor_equal(struct cursor a, struct cursor b)
{
	return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* Consumes the byte order mark that some editors put at the start of a file. */
static inline void cursor_skip_bom(struct cursor *from)
{
	cursor_accept(from, "\xef\xbb\xbf");
}

static inline bool cursor_ends_with(struct cursor bytes, const char *text)
{
	return bytes.size >= strlen(text) && cursor_skip(&bytes, bytes.size - strlen(text)) &&
	       cursor_is(bytes, text);
}

/* Where `text` first stands in the bytes, or NULL. */
static inline const uint8_t *cursor_find(struct cursor bytes, const char *text)
{
	return bytes.size ? memmem(bytes.data, bytes.size, text, strlen(text)) : NULL;
}

/* ASCII only: outgate never leaves the C locale. */
static inline bool cursor_is_nocase(struct cursor bytes, const char *text)
{
	return bytes.size == strlen(text) &&
	       (!bytes.size || strncasecmp((const char *)bytes.data, text, bytes.size) == 0);
}

/* One or more decimal digits, of a value of at most `most`. */
must_check static inline bool cursor_decimal(struct cursor *from, uint64_t most, uint64_t *value)
{
	uint64_t sum = 0;
	size_t size = 0;

	for (; size < from->size && from->data[size] >= '0' && from->data[size] <= '9'; size++)
		if (__builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_add_overflow(sum, from->data[size] - '0', &sum) || sum > most)
			return false;
	if (!size)
		return false;
	*value = sum;
	return cursor_skip(from, size);
}

/* The same, if the text is nothing else. */
must_check static inline bool cursor_is_decimal(struct cursor text, uint64_t most, uint64_t *value)
{
	return cursor_decimal(&text, most, value) && !text.size;
}
