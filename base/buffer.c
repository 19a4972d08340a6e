#include "base/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <sys/param.h>

#include "base/memory.h"

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (buffer->start && buffer->capacity - buffer->start - buffer->size < size) {
		memmove(buffer->memory, buffer->memory + buffer->start, buffer->size);
		buffer->start = 0;
	}
	if (!buffer->memory || buffer->capacity - buffer->size < size) {
		assert(size < SIZE_MAX / 4 && buffer->size < SIZE_MAX / 4);
		buffer->capacity = MAX(MAX(buffer->size + size, buffer->size * 2), 64);
		buffer->memory = mem_resize(buffer->memory, buffer->capacity, 1);
	}
	return buffer->memory + buffer->start + buffer->size;
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	if (!size)
		return;
	memcpy(buffer_reserve(buffer, size), data, size);
	buffer->size += size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	auto_free char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	buffer_add_text(buffer, mem_check(text));
}

void buffer_consume(struct buffer *buffer, size_t size)
{
	assert(size <= buffer->size);
	buffer->start += size;
	buffer->size -= size;
	if (!buffer->size)
		buffer_free(buffer);
}

void buffer_move(struct buffer *to, struct buffer *from)
{
	if (to->memory) {
		buffer_add_cursor(to, buffer_view(from));
		free(from->memory);
	} else {
		*to = *from;
	}
	*from = (struct buffer){ 0 };
}

const char *buffer_text(struct buffer *buffer)
{
	*buffer_reserve(buffer, 1) = '\0';
	return (const char *)buffer->memory + buffer->start;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->memory);
	*buffer = (struct buffer){ 0 };
}
