/* An .npmrc, or what `npm config list` prints. */
#include "base/json.h"
#include "base/json_keys.h"
#include "policy/import/reader.h"

/* Sets registries[KEY] to [LINE, URL]: of two settings of one key, npm takes the last. */
static void read_npm_line(struct import *import, struct import_place place, struct cursor line,
			  json_t *registries)
{
	struct cursor key, value;

	if (import_is_ini_comment(line) || !cursor_until(&line, '=', &key) ||
	    !import_next_word(&line, &value))
		return;
	key = import_trim(key);
	if (cursor_is(key, "registry") ||
	    (cursor_ends_with(key, ":registry") && key.data[0] == '@')) {
		json_t *setting = json_pack("[i]", (int)place.line);

		value = import_trim(value);
		json_array_append_new(setting,
				      json_stringn_nocheck((const char *)value.data, value.size));
		json_object_setn_new_nocheck(registries, (const char *)key.data, key.size, setting);
	} else if ((cursor_is(key, "proxy") || cursor_is(key, "https-proxy")) &&
		   cursor_find(value, "://")) {
		import_note(import, place, IMPORT_PROXY_NOTE);
	}
}

int import_npm(struct import *import, struct import_place place, struct cursor text,
	       struct error *err)
{
	auto_json json_t *registries = json_object();
	struct import_place whole = place;
	const json_t *setting;
	struct cursor line;
	const char *key;

	while (import_next_line(&text, &place, &line))
		read_npm_line(import, place, line, registries);
	json_object_foreach(registries, key, setting) {
		place.line = (unsigned int)json_integer_value(json_array_get(setting, 0));
		import_url(import, place,
			   cursor_of_text(json_string_value(json_array_get(setting, 1))));
	}
	if (!json_object_get(registries, "registry"))
		import_lose(import, whole,
			    "no `registry` is set, so npm uses its built-in one; "
			    "import the output of `npm config list -l`");
	return 0;
}
