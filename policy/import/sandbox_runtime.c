/* The settings of Anthropic's sandbox-runtime, in which a denial wins, as it does here. */
#include "base/json.h"
#include "policy/import/reader.h"

static const struct import_dialect dialect = { .has_star = true, .has_ports = true, .ports = "*" };

/* jansson keeps no positions, so this moves on to where the string next stands in the text. */
static void seek_string(struct cursor *text, struct import_place *place, const char *string)
{
	auto_free char *quoted = mem_printf("\"%s\"", string);
	const uint8_t *found = memmem(text->data, text->size, quoted, strlen(quoted));
	struct cursor passed, line;

	if (!found || !cursor_take(text, (size_t)(found - text->data) + 1, &passed))
		return;
	while (cursor_until(&passed, '\n', &line))
		place->line++;
}

static int read_domains(struct import *import, struct import_place place, struct cursor text,
			const json_t *network, bool deny, struct error *err)
{
	const char *key = deny ? "deniedDomains" : "allowedDomains";
	const json_t *list = json_object_get(network, key), *item;
	size_t i;

	place.line = 1;
	seek_string(&text, &place, key);
	if (list && !json_is_array(list))
		return import_fail(place, "this must be a list of domains", err);
	json_array_foreach(list, i, item) {
		const char *domain = json_string_value(item);

		if (!domain)
			return import_fail(place, "a domain in this list is not a string", err);
		seek_string(&text, &place, domain);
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
	default:
		return "this is not valid JSON, which has no comments and no trailing commas";
	}
}

int import_sandbox_runtime(struct import *import, struct import_place place, struct cursor text,
			   struct error *err)
{
	json_error_t problem;
	auto_json json_t *root = json_loadb(text.size ? (const char *)text.data : "", text.size,
					    JSON_REJECT_DUPLICATES, &problem);
	const json_t *nested = json_object_get(root, "sandbox");
	const json_t *network = json_object_get(nested ? nested : root, "network");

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
