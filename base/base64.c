#include "base/base64.h"

#include "base/ascii.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

bool base64_decode(struct cursor text, struct buffer *out)
{
	static uint8_t ranks[256]; /* one more than each digit's value */
	uint8_t *room = buffer_reserve(out, text.size + 1);
	size_t count = 0, padding = 0, size = 0;
	uint32_t bits = 0;

	for (uint8_t value = 0; !ranks['/']; value++)
		ranks[(uint8_t)digits[value]] = value + 1;
	for (size_t i = 0; i < text.size; i++) {
		uint8_t byte = text.data[i];

		if (ranks[byte] && !padding) {
			bits = bits << 6 | (ranks[byte] - 1U);
			if (count++ % 4)
				room[size++] = (uint8_t)(bits >> (count * 6 % 8));
		} else if (byte == '=') {
			padding++;
		} else if (!ascii_is_space(byte)) {
			return false;
		}
	}
	if (padding > 2 || (count + padding) % 4)
		return false;
	out->size += size;
	return true;
}
