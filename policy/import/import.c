#include "policy/import/import.h"

#include "base/json.h"
#include "policy/import/reader.h"

const struct import_format import_formats[] = {
	{ "squid", import_squid, .first_match_wins = true },
	{ "smokescreen", import_smokescreen, .first_match_wins = true },
	{ "sandbox-runtime", import_sandbox_runtime },
	{ "gh-aw-firewall", import_gh_aw_firewall },
	{ "harden-runner", import_harden_runner },
	{ "apt", import_apt },
	{ "npm", import_npm },
	{ "pip", import_pip },
	{ "conda", import_conda },
	{ 0 },
};

static void drop(struct import_rule *rule)
{
	free(take_pointer(&rule->statement));
}

/* Whether an allow among rules[first] to rules[last - 1] shares a host with the pattern. */
static bool meets_an_allow(const struct import *import, size_t first, size_t last,
			   const struct pattern *pattern)
{
	for (const struct import_rule *rule = import->rules + first; first < last; first++, rule++)
		if (!rule->deny && (pattern_covers(pattern, &rule->pattern) ||
				    pattern_covers(&rule->pattern, pattern)))
			return true;
	return false;
}

/* Here a denial always wins. There it lost to the allows before it, and bound only those after. */
static void settle_order(struct import *import)
{
	size_t first = 0;

	while (first < import->rule_count && import->rules[first].deny)
		first++;
	for (size_t i = first; i < import->rule_count; i++) {
		struct import_rule *rule = &import->rules[i];

		if (!rule->deny || !meets_an_allow(import, first, i, &rule->pattern))
			continue;
		if (meets_an_allow(import, i + 1, import->rule_count, &rule->pattern)) {
			import_lose(
				import, rule->place,
				"an allow makes an exception to this denial, but a deny always wins");
		} else {
			import_note(
				import, rule->place,
				"this denial is left out: an allow outranks it, and the rest of it "
				"is denied anyway");
			drop(rule);
		}
	}
}

static void drop_repeats(struct import *import)
{
	auto_json json_t *seen = json_object();

	for (size_t i = 0; i < import->rule_count; i++) {
		struct import_rule *rule = &import->rules[i];

		if (rule->statement && json_object_get(seen, rule->statement))
			drop(rule);
		else if (rule->statement)
			json_object_set_new(seen, rule->statement, json_true());
	}
}

static int refuse_nothing(const struct import *import, const struct import_format *format,
			  struct error *err)
{
	for (size_t i = 0; i < import->remark_count; i++)
		if (import->remarks[i].lost)
			return import_fail(import->remarks[i].place, import->remarks[i].text, err);
	return error_set(err, "%s: found no host to import; is it in the %s format?",
			 import->files.items[0], format->name);
}

int import_files(struct import *import, const struct import_format *format,
		 const struct strings *paths, struct error *err)
{
	for (size_t i = 0; i < paths->count; i++) {
		auto_buffer struct buffer text = { 0 };
		struct import_place place;

		if (import_load(import, paths->items[i], &text, &place, err) < 0 ||
		    format->read(import, place, buffer_view(&text), err) < 0)
			return -1;
		if (import->rule_count > IMPORT_RULES_MAX)
			return error_set(err, "%s: more than %d rules", place.file,
					 IMPORT_RULES_MAX);
	}
	if (!import->rule_count && !import->preset)
		return refuse_nothing(import, format, err);
	if (format->first_match_wins)
		settle_order(import);
	drop_repeats(import);
	return 0;
}

void import_free(struct import *import)
{
	for (size_t i = 0; i < import->rule_count; i++)
		free(import->rules[i].statement);
	for (size_t i = 0; i < import->remark_count; i++)
		free(import->remarks[i].text);
	free(import->rules);
	free(import->remarks);
	strings_free(&import->files);
}
