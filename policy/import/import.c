#include "policy/import/import.h"

#include "policy/import/needless.h"
#include "policy/import/order.h"

const struct import_format import_formats[] = {
	{ "squid", import_squid, .has_clients = true },
	{ "smokescreen", import_smokescreen, .has_clients = true, .first_match_wins = true },
	{ "sandbox-runtime", import_sandbox_runtime },
	{ "gh-aw-firewall", import_gh_aw_firewall, .has_clients = true },
	{ "harden-runner", import_harden_runner, .has_clients = true },
	{ "apt", import_apt },
	{ "npm", import_npm },
	{ "pip", import_pip },
	{ "conda", import_conda },
	{ "cilium", import_cilium, .has_clients = true },
	{ "openshell", import_openshell },
	{ 0 },
};

static int refuse_nothing(const struct import *import, const struct import_format *format,
			  struct error *err)
{
	for (size_t i = 0; i < import->remark_count; i++)
		if (import->remarks[i].lost)
			return import_fail(import->remarks[i].place, import->remarks[i].text, err);
	return error_set(err, "%s: found no host to import; is it in the %s format?",
			 import->files.items[0], format->name);
}

/* Not for *, which would open every private address to whoever can register a name. */
static void open_private(struct import *import)
{
	for (size_t i = 0; i < import->rule_count; i++) {
		struct import_rule *rule = &import->rules[i];
		char *plain = rule->statement;

		if (!plain || rule->deny || !rule->pattern.name.size)
			continue;
		rule->statement = mem_printf("%s private", plain);
		free(plain);
	}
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
	if (!import->rule_count && !import->preset && !import->understood)
		return refuse_nothing(import, format, err);
	if (format->first_match_wins)
		order_settle(import);
	if (import->private)
		open_private(import);
	return needless_drop(import, err);
}

void import_free(struct import *import)
{
	for (size_t i = 0; i < import->rule_count; i++)
		free(import->rules[i].statement);
	for (size_t i = 0; i < import->remark_count; i++)
		free(import->remarks[i].text);
	free(import->rules);
	free(import->remarks);
	map_free(&import->remarked);
	strings_free(&import->files);
}
