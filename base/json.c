#include "base/json.h"

#include "base/memory.h"
#include "base/text.h"

json_t *json_of_text(const char *text)
{
	auto_buffer struct buffer quoted = { 0 };

	text_add_json(&quoted, cursor_of_text(text));
	return mem_check(json_loads(buffer_text(&quoted), JSON_DECODE_ANY, NULL));
}
