#include "base/percent.h"

#include "base/ascii.h"

#define ESCAPE_SIZE 3

static bool is_escape(const uint8_t *bytes)
{
	return bytes[0] == '%' && ascii_is_hex(bytes[1]) && ascii_is_hex(bytes[2]);
}

/* An escape is undone as soon as its last byte is out, and the result may end another. */
size_t percent_decode(struct cursor text, enum percent_depth depth, uint8_t *out)
{
	const uint8_t *first = cursor_find(text, "%");
	size_t size = first ? (size_t)(first - text.data) : text.size, settled = size;

	if (size)
		memcpy(out, text.data, size);
	for (size_t i = size; i < text.size; i++) {
		out[size++] = text.data[i];
		while (size >= settled + ESCAPE_SIZE && is_escape(out + size - ESCAPE_SIZE)) {
			size -= 2;
			out[size - 1] = (uint8_t)(ascii_hex_value(out[size]) * 16 +
						  ascii_hex_value(out[size + 1]));
			if (depth == PERCENT_ONCE)
				settled = size;
		}
	}
	return size;
}

bool percent_is_valid(struct cursor text)
{
	struct cursor before, digits;

	while (cursor_until(&text, '%', &before))
		if (!cursor_take(&text, 2, &digits) || cursor_span(&digits, ascii_is_hex).size != 2)
			return false;
	return true;
}

void percent_add_encoded(struct buffer *out, struct cursor text, const char *kept)
{
	for (uint8_t byte; cursor_u8(&text, &byte);)
		if (isalnum(byte) || (byte && (strchr("-._~", byte) || strchr(kept, byte))))
			buffer_add(out, &byte, 1);
		else
			buffer_add(out,
				   (char[]){ '%', "0123456789ABCDEF"[byte >> 4],
					     "0123456789ABCDEF"[byte & 15] },
				   3);
}
