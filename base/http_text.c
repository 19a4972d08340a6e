#include "base/http_text.h"

#include <ctype.h>

#include "base/ascii.h"
#include "base/percent.h"

void http_add_folded(struct buffer *out, struct cursor text)
{
	uint8_t *folded = buffer_reserve(out, text.size);
	size_t size = percent_decode(text, PERCENT_FULLY, folded);

	for (size_t i = 0; i < size; i++)
		folded[i] = (uint8_t)tolower(folded[i]);
	out->size += size;
}

/* RFC 9110 5.6.1 */
bool http_next_element(struct cursor *list, struct cursor *element)
{
	while (cursor_split(list, ',', element)) {
		*element = cursor_trim(*element, ascii_is_blank);
		if (element->size)
			return true;
	}
	return false;
}

/* Every field of a head meets dozens of names, so the locale's tables are seldom asked. */
static bool stands_for(uint8_t byte, uint8_t wanted)
{
	if (wanted == '-')
		return ispunct(byte);
	return byte == wanted || (byte >= 'A' && byte <= 'Z' && (byte | 0x20) == wanted);
}

bool http_name_is(struct cursor name, const char *text)
{
	uint8_t byte;

	for (; *text; text++)
		if (!cursor_u8(&name, &byte) || !stands_for(byte, (uint8_t)*text))
			return false;
	return !name.size;
}
