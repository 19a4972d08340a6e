#include "base/json.h"

#include "base/memory.h"
#include "base/text.h"

json_t *json_of_text(const char *text)
{
	auto_buffer struct buffer quoted = { 0 };

	text_add_json(&quoted, cursor_of_text(text));
	return mem_check(json_loads(buffer_text(&quoted), JSON_DECODE_ANY, NULL));
}

json_t *json_of_strings(const struct strings *list)
{
	json_t *array = mem_check(json_array());

	for (size_t i = 0; i < list->count; i++)
		json_array_append_new(array, json_of_text(list->items[i]));
	return array;
}

/* DEL is the one control character that jansson leaves as it is. */
static int add_piece(const char *piece, size_t size, void *out)
{
	struct cursor rest = cursor_of(piece, size), before;

	while (cursor_until(&rest, 0x7f, &before)) {
		buffer_add_cursor(out, before);
		buffer_add_text(out, "\\u007F");
	}
	buffer_add_cursor(out, rest);
	return 0;
}

void json_add_printable(struct buffer *out, const json_t *value)
{
	if (json_dump_callback(value, add_piece, out,
			       JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY) < 0)
		abort();
}
