/*
 * The settings of Anthropic's sandbox-runtime, or of Claude Code, which adds the domains of its
 * WebFetch permissions to them. A denial wins, as it does here.
 */
#include "base/json.h"
#include "policy/import/yaml_document.h"

static const struct import_dialect dialect = { .has_star = true, .has_ports = true, .ports = "*" };

/* From after its opening quote. */
static void skip_string(struct cursor *text)
{
	uint8_t byte;

	while (cursor_u8(text, &byte) && byte != '"')
		if (byte == '\\' && !cursor_skip(text, 1))
			return;
}

/* Holds the text to the limits of YAML, before jansson builds it in memory. */
static int check_extent(struct import_place place, struct cursor text, struct error *err)
{
	size_t depth = 0, values = 0;
	uint8_t byte;

	for (place.line = 1; cursor_u8(&text, &byte);) {
		bool opens = byte == '[' || byte == '{';

		if (byte == '"')
			skip_string(&text);
		place.line += byte == '\n';
		depth += opens;
		depth -= depth && (byte == ']' || byte == '}');
		values += opens || byte == ',' || byte == ':';
		if (depth > DOCUMENT_DEPTH_MAX)
			return import_exceed(place, DOCUMENT_DEPTH_MAX, "levels of nesting", err);
		if (values > DOCUMENT_VALUES_MAX)
			return import_exceed(place, DOCUMENT_VALUES_MAX, "values", err);
	}
	return 0;
}

/* jansson keeps no positions, so this moves on past the next string, and returns it as written. */
static struct cursor next_string(struct cursor *text, struct import_place *place)
{
	struct cursor passed, line, string;

	if (!cursor_until(text, '"', &passed))
		return *text = (struct cursor){ 0 };
	while (cursor_until(&passed, '\n', &line))
		place->line++;
	string = *text;
	skip_string(text);
	string.size -= text->size + 1;
	return string;
}

/* One list of the settings. */
struct list {
	const char *key;
	bool deny, of_tools;
};

static int read_entry(struct import *import, struct import_place place, const struct list *list,
		      struct cursor entry, struct error *err)
{
	if (!list->of_tools)
		return import_pattern(import, place, &dialect, list->deny, entry, err);
	if (!cursor_accept(&entry, "WebFetch") || (entry.size && !cursor_accept(&entry, "(")))
		return 0;
	entry.size -= cursor_ends_with(entry, ")");
	if (!entry.size || cursor_is(entry, "*")) {
		if (list->deny)
			import_note(import, place, "this bears on the tool, and on no host");
		else
			import_lose(import, place, "the WebFetch tool may reach any host");
		return 0;
	}
	if (!cursor_accept(&entry, "domain:")) {
		if (list->deny)
			return import_fail(place,
					   "this denial cannot be kept: it names no domain:", err);
		import_lose(import, place, "this rule of WebFetch names no domain:");
		return 0;
	}
	if (strcmp(list->key, "ask") == 0)
		import_lose(import, place, "outgate cannot ask, so it denies");
	return import_pattern(import, place, &dialect, list->deny, import_trim(entry), err);
}

static struct import_place find_key(struct import_place place, struct cursor *text, const char *key)
{
	place.line = 1;
	while (text->size && !cursor_is(next_string(text, &place), key))
		continue;
	return place;
}

static int read_list(struct import *import, struct import_place place, struct cursor text,
		     const json_t *object, const struct list *list, struct error *err)
{
	const json_t *entries = json_object_get(object, list->key), *item;
	size_t i;

	place = find_key(place, &text, list->key);
	if (entries && !json_is_array(entries))
		return import_fail(place, "this must be a list", err);
	json_array_foreach(entries, i, item) {
		const char *entry = json_string_value(item);

		if (!entry)
			return import_fail(place, "an entry of this list is not a string", err);
		next_string(&text, &place);
		if (read_entry(import, place, list, import_trim(cursor_of_text(entry)), err) < 0)
			return -1;
	}
	return 0;
}

static void lose_at(struct import *import, struct import_place place, struct cursor text,
		    const char *key, const char *why)
{
	import_lose(import, find_key(place, &text, key), why);
}

static int read_settings(struct import *import, struct import_place place, struct cursor text,
			 const json_t *root, struct error *err)
{
	static const struct list lists[] = {
		{ "allowedDomains" },	{ "deniedDomains", true }, { "allow", false, true },
		{ "deny", true, true }, { "ask", true, true },
	};
	const json_t *sandbox = json_object_get(root, "sandbox");
	const json_t *network = json_object_get(sandbox ? sandbox : root, "network");
	const json_t *permissions = json_object_get(root, "permissions");

	if (!json_is_object(network) && !json_is_object(sandbox) && !json_is_object(permissions))
		return import_fail(place, "there is no `network`, `sandbox` or `permissions`", err);
	import->understood = true;
	if (json_is_false(json_object_get(sandbox, "enabled")))
		lose_at(import, place, text, "enabled",
			"with the sandbox off, commands reach any host");
	if (json_array_size(json_object_get(sandbox, "excludedCommands")))
		lose_at(import, place, text, "excludedCommands", "these commands reach any host");
	for (const struct list *list = lists; list < lists + ARRAY_SIZE(lists); list++)
		if (read_list(import, place, text, list->of_tools ? permissions : network, list,
			      err) < 0)
			return -1;
	return sandbox ? read_list(import, place, text, json_object_get(root, "network"), &lists[1],
				   err)
		       : 0;
}

/* jansson's own message quotes the input. */
static const char *describe(const json_error_t *problem)
{
	switch (json_error_code(problem)) {
	case json_error_duplicate_key:
		return "a key appears twice";
	case json_error_invalid_utf8:
		return "this is not UTF-8";
	case json_error_premature_end_of_input:
		return "the JSON ends too early";
	case json_error_null_character:
	case json_error_null_byte_in_key:
		return "a string holds a NUL";
	case json_error_numeric_overflow:
		return "a number is too large";
	default:
		return "this is not valid JSON, which has no comments and no trailing commas";
	}
}

int import_sandbox_runtime(struct import *import, struct import_place place, struct cursor text,
			   struct error *err)
{
	json_error_t problem;
	auto_json json_t *root = NULL;

	if (check_extent(place, text, err) < 0)
		return -1;
	root = json_loadb(text.size ? (const char *)text.data : "", text.size,
			  JSON_REJECT_DUPLICATES, &problem);
	if (!root) {
		place.line = problem.line > 0 ? (unsigned int)problem.line : 0;
		return import_fail(place, describe(&problem), err);
	}
	return read_settings(import, place, text, root, err);
}
