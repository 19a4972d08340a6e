#include "gateway/shared/log/log_tail.h"

#include <sys/param.h>

#include "base/memory.h"

void log_tail_add(struct log_tail *tail, struct cursor bytes)
{
	uint64_t size = tail->file_size + bytes.size, written = tail->written;
	struct cursor part;

	while (bytes.size &&
	       cursor_take(&bytes, MIN(bytes.size, LOG_TAIL_SIZE - written % LOG_TAIL_SIZE),
			   &part)) {
		memcpy(tail->ring + written % LOG_TAIL_SIZE, part.data, part.size);
		written += part.size;
	}
	tail->written = written;
	tail->file_size = size;
}

uint64_t log_tail_copy(const struct log_tail *tail, uint64_t offset, struct buffer *lines)
{
	uint64_t end = tail->file_size, written = *(const volatile uint64_t *)&tail->written;
	uint64_t asked = MIN(written, end - MIN(offset, end));
	size_t size = MIN(asked, LOG_TAIL_SIZE), from = (written - size) % LOG_TAIL_SIZE;
	size_t first = MIN(size, LOG_TAIL_SIZE - from);
	struct cursor rest, torn;

	buffer_add(lines, tail->ring + from, first);
	buffer_add(lines, tail->ring, size - first);
	rest = buffer_view(lines);
	if (size < asked && cursor_split(&rest, '\n', &torn))
		buffer_consume(lines, lines->size - rest.size);
	return end - lines->size;
}
