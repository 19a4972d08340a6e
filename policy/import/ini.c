/* npm's and pip's settings: their files, and what `npm config list` and `pip config list` print. */
#include "base/json.h"
#include "policy/import/reader.h"

#define PROXY_NOTE "a proxy is no destination; give it to outgate as --upstream-proxy"

static bool is_comment(struct cursor line)
{
	line = import_trim(line);
	return !line.size || line.data[0] == '#' || line.data[0] == ';';
}

static bool ends_with(struct cursor text, const char *end)
{
	return text.size >= strlen(end) && cursor_skip(&text, text.size - strlen(end)) &&
	       cursor_is(text, end);
}

/* Sets registries[KEY] to [LINE, URL]: of two settings of one key, npm takes the last. */
static void read_npm_line(struct import *import, struct import_place place, struct cursor line,
			  json_t *registries)
{
	struct cursor key, value;

	if (is_comment(line) || !cursor_until(&line, '=', &key) || !import_next_word(&line, &value))
		return;
	key = import_trim(key);
	if (cursor_is(key, "registry") || (ends_with(key, ":registry") && key.data[0] == '@')) {
		json_t *setting = json_pack("[i]", (int)place.line);

		value = import_trim(value);
		json_array_append_new(setting,
				      json_stringn_nocheck((const char *)value.data, value.size));
		json_object_setn_new_nocheck(registries, (const char *)key.data, key.size, setting);
	} else if ((cursor_is(key, "proxy") || cursor_is(key, "https-proxy")) &&
		   import_contains(value, "://")) {
		import_note(import, place, PROXY_NOTE);
	}
}

int import_npm(struct import *import, struct import_place place, struct cursor text,
	       struct error *err __attribute__((unused)))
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

enum pip_setting {
	PIP_OTHER,
	PIP_INDEX,
	PIP_EXTRA,
	PIP_NO_INDEX,
	PIP_PROXY
};

static bool is_in_key(uint8_t byte)
{
	return !strchr("=: \t", byte);
}

/* Consumes `index-url =`, `global.index-url=` or, as in a requirements file, `--index-url`. */
static enum pip_setting take_pip_key(struct cursor *line)
{
	static const struct {
		const char *key;
		enum pip_setting setting;
	} keys[] = {
		{ "index-url", PIP_INDEX },  { "i", PIP_INDEX }, { "extra-index-url", PIP_EXTRA },
		{ "find-links", PIP_EXTRA }, { "f", PIP_EXTRA }, { "no-index", PIP_NO_INDEX },
		{ "proxy", PIP_PROXY },
	};
	auto_free char *name = NULL;
	struct cursor key, section;

	cursor_span(line, import_is_blank);
	cursor_accept(line, ":env:");
	key = cursor_span(line, is_in_key);
	cursor_span(line, import_is_blank);
	if (!cursor_accept(line, "="))
		cursor_accept(line, ":");
	while (cursor_until(&key, '.', &section) || cursor_accept(&key, "-"))
		continue;
	name = mem_strndup(key.data, key.size);
	for (char *c = name; (c = strchr(c, '_'));)
		*c = '-';
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (strcasecmp(name, keys[i].key) == 0)
			return keys[i].setting;
	return PIP_OTHER;
}

static void read_pip_urls(struct import *import, struct import_place place, struct cursor value)
{
	auto_free char *urls = NULL;
	struct cursor word;

	/* `pip config list` quotes the whole value, and spells its newlines \n. */
	value = import_trim(value);
	urls = mem_strndup(value.data, value.size);
	for (char *c = urls; (c = strstr(c, "\\n"));)
		c[0] = c[1] = ' ';
	value = cursor_of_text(urls);
	while (import_next_word(&value, &word))
		import_url(import, place, word);
}

static bool is_off(struct cursor value)
{
	value = import_trim(value);
	return cursor_is_nocase(value, "false") || cursor_is_nocase(value, "no") ||
	       cursor_is_nocase(value, "off") || cursor_is(value, "0");
}

static bool has_rule_for(const struct import *import, const char *host)
{
	for (size_t i = 0; i < import->rule_count; i++)
		if (strcmp(import->rules[i].pattern.name.text, host) == 0)
			return true;
	return false;
}

int import_pip(struct import *import, struct import_place place, struct cursor text,
	       struct error *err __attribute__((unused)))
{
	enum pip_setting setting = PIP_OTHER;
	bool replaces_pypi = false, is_for_pip = false;
	size_t key_indent = SIZE_MAX;
	struct cursor line;

	while (import_next_line(&text, &place, &line)) {
		size_t indent = cursor_span(&line, import_is_blank).size;

		if (is_comment(line))
			continue;
		/* Only a line that is indented further than its key continues a value. */
		if (indent <= key_indent) {
			key_indent = line.data[0] == '[' ? SIZE_MAX : indent;
			is_for_pip |= cursor_is(import_trim(line), "[global]");
			setting = take_pip_key(&line);
		}
		is_for_pip |= setting != PIP_OTHER;
		replaces_pypi |= setting == PIP_INDEX || (setting == PIP_NO_INDEX && !is_off(line));
		if (setting == PIP_INDEX || setting == PIP_EXTRA)
			read_pip_urls(import, place, line);
		else if (setting == PIP_PROXY)
			import_note(import, place, PROXY_NOTE);
	}
	/* PyPI's files are on a second host, which no setting names. */
	if ((is_for_pip && !replaces_pypi) || has_rule_for(import, "pypi.org"))
		import->preset = "python";
	return 0;
}
