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

bool http_name_is(struct cursor name, const char *text)
{
	uint8_t byte;

	for (; *text; text++)
		if (!cursor_u8(&name, &byte) || (ispunct(byte) ? '-' : tolower(byte)) != *text)
			return false;
	return !name.size;
}
