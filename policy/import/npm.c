/* An .npmrc, or what `npm config list` prints. */
#include "policy/import/reader.h"

/* Of two settings of one key, npm takes the last. */
struct registry {
	const char *key;
	struct import_place place;
	struct cursor url;
};

static void read_npm_line(struct import *import, struct import_place place, struct cursor line,
			  struct map *registries)
{
	struct cursor key, value;

	if (import_is_ini_comment(line) || !cursor_until(&line, '=', &key) ||
	    !import_next_word(&line, &value))
		return;
	key = import_trim(key);
	if (cursor_is(key, "registry") ||
	    (cursor_ends_with(key, ":registry") && key.data[0] == '@')) {
		auto_free char *name = mem_strndup(key.data, key.size);
		struct registry *registry = map_get(registries, name, sizeof(*registry));

		*registry = (struct registry){ registry->key, place, import_trim(value) };
	} else if ((cursor_is(key, "proxy") || cursor_is(key, "https-proxy")) &&
		   cursor_find(value, "://")) {
		import_note(import, place, IMPORT_PROXY_NOTE);
	}
}

int import_npm(struct import *import, struct import_place place, struct cursor text,
	       struct error *err)
{
	auto_with(map_free) struct map registries = { 0 };
	struct import_place whole = place;
	struct cursor line;

	while (import_next_line(&text, &place, &line))
		read_npm_line(import, place, line, &registries);
	for (size_t i = 0; i < registries.count; i++) {
		const struct registry *registry = registries.items[i];

		import_url(import, registry->place, registry->url);
	}
	if (!map_find(&registries, "registry"))
		import_lose(import, whole,
			    "no `registry` is set, so npm uses its built-in one; "
			    "import the output of `npm config list -l`");
	return 0;
}
