/* The settings of Anthropic's sandbox-runtime, in which a denial wins, as it does here. */
#include "base/json.h"
#include "policy/import/extent.h"

static const struct import_dialect dialect = { .has_star = true, .has_ports = true, .ports = "*" };

/* jansson keeps no positions, so this moves on past the next string, and returns it as written. */
static struct cursor next_string(struct cursor *text, struct import_place *place)
{
	struct cursor passed, line, string;

	if (!cursor_until(text, '"', &passed))
		return *text = (struct cursor){ 0 };
	while (cursor_until(&passed, '\n', &line))
		place->line++;
	string = *text;
	extent_skip_string(text);
	string.size -= text->size + 1;
	return string;
}

static int read_domains(struct import *import, struct import_place place, struct cursor text,
			const json_t *network, bool deny, struct error *err)
{
	const char *key = deny ? "deniedDomains" : "allowedDomains";
	const json_t *list = json_object_get(network, key), *item;
	size_t i;

	place.line = 1;
	while (text.size && !cursor_is(next_string(&text, &place), key))
		continue;
	if (list && !json_is_array(list))
		return import_fail(place, "this must be a list of domains", err);
	json_array_foreach(list, i, item) {
		const char *domain = json_string_value(item);

		if (!domain)
			return import_fail(place, "a domain in this list is not a string", err);
		next_string(&text, &place);
		if (import_pattern(import, place, &dialect, deny,
				   import_trim(cursor_of_text(domain)), err) < 0)
			return -1;
	}
	return 0;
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
	const json_t *nested, *network;

	if (extent_check_json(place, text, err) < 0)
		return -1;
	root = json_loadb(text.size ? (const char *)text.data : "", text.size,
			  JSON_REJECT_DUPLICATES, &problem);
	nested = json_object_get(root, "sandbox");
	network = json_object_get(nested ? nested : root, "network");
	if (!root) {
		place.line = problem.line > 0 ? (unsigned int)problem.line : 0;
		return import_fail(place, describe(&problem), err);
	}
	if (!json_object_get(network, "allowedDomains"))
		return import_fail(place, "there is no network.allowedDomains", err);
	if (read_domains(import, place, text, network, false, err) < 0)
		return -1;
	return read_domains(import, place, text, network, true, err);
}
