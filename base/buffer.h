/* Bytes that grow at the end and are consumed from the front. Zeroed is empty, and owns nothing. */
#pragma once

#include "base/cleanup.h"
#include "base/cursor.h"

struct buffer {
	uint8_t *memory;
	size_t start, size, capacity;
};

#define auto_buffer auto_with(buffer_free)

void buffer_add(struct buffer *buffer, const void *data, size_t size);
printf_like(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Room for `size` more bytes. The caller fills some, and adds that many to buffer->size. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);

/* Forgets the first `size` bytes. A buffer that this empties is freed. */
void buffer_consume(struct buffer *buffer, size_t size);

/* Appends all of `from`, which is left empty. */
void buffer_move(struct buffer *to, struct buffer *from);

/* The bytes with a NUL after them, valid until the next change. */
const char *buffer_text(struct buffer *buffer);

void buffer_free(struct buffer *buffer);

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_cursor(struct buffer *buffer, struct cursor bytes)
{
	buffer_add(buffer, bytes.data, bytes.size);
}

/* Valid until the next change. */
static inline struct cursor buffer_view(const struct buffer *buffer)
{
	return cursor_of(buffer->memory ? buffer->memory + buffer->start : (const uint8_t *)"",
			 buffer->size);
}
