#include "policy/import/import.h"

#include "base/json.h"
#include "policy/import/order.h"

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
		if (import_check_room(import, place, err) < 0)
			return -1;
	}
	if (!import->rule_count && !import->preset)
		return refuse_nothing(import, format, err);
	if (format->first_match_wins)
		order_settle(import);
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
