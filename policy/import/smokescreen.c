/*
 * Smokescreen's ACL. For one service it tries, in order: the service's allowed_domains,
 * global_deny_list, global_allow_list, and then the service's action.
 */
#include "policy/import/yaml_document.h"

#define SERVICES_LISTED_MAX 12

static const struct import_dialect dialect = { .has_star = true, .ports = "*" };

static int read_domains(struct import *import, const struct value *list, bool deny,
			struct error *err)
{
	const struct value *item;

	if (value_check_list(list, "domains", err) < 0)
		return -1;
	for (size_t i = 0; (item = value_item(list, i)); i++)
		if (import_pattern(import, item->place, &dialect, deny,
				   cursor_of_text(value_text(item)), err) < 0)
			return -1;
	return 0;
}

/* A policy is for one task, so it takes one service: all of them together would allow more. */
static const struct value *choose_service(const struct import *import, const struct value *root,
					  struct error *err)
{
	const struct value *services = value_get(root, "services");
	const struct value *fallback = value_get(root, "default"), *service;
	auto_buffer struct buffer names = { 0 };
	size_t count = 0;

	for (; (service = value_item(services, count)); count++) {
		const char *name = value_get_text(service, "name");

		if (import->client && strcmp(name, import->client) == 0)
			return service;
		if (count <= SERVICES_LISTED_MAX)
			buffer_printf(&names, " %s", count < SERVICES_LISTED_MAX ? name : "...");
	}
	if (fallback && (import->client ? strcmp(import->client, "default") == 0 : !count))
		return fallback;
	if (!import->client && !fallback && count == 1)
		return value_item(services, 0);
	if (!count && !fallback)
		error_format(err, "%s: there is no `services` and no `default`", root->place.file);
	else
		error_format(err, "%s: choose one with --service:%s%s", root->place.file,
			     buffer_text(&names), fallback ? " default" : "");
	return NULL;
}

static int read_action(struct import *import, const struct value *service, struct error *err)
{
	const struct value *action = value_get(service, "action");
	struct import_place place = (action ? action : service)->place;
	struct cursor word = cursor_of_text(value_text(action));
	const struct pattern any = { PATTERN_ANY };

	if (cursor_is(word, "enforce"))
		return 0;
	if (!cursor_is(word, "open") && !cursor_is(word, "report"))
		return import_fail(place, "the action must be enforce, report or open", err);
	import_note(import, place,
		    "this action allows every name; to find out which are used, drop the rule "
		    "for * and run with --audit");
	return import_add(import, place, false, &any, "*", err) ? -1 : 0;
}

int import_smokescreen(struct import *import, struct import_place place, struct cursor text,
		       struct error *err)
{
	auto_document struct document document = { 0 };
	const struct value *service, *allowed, *denied, *shared;

	if (document_load(&document, place, text, err) < 0)
		return -1;
	service = choose_service(import, document.root, err);
	if (!service)
		return -1;
	allowed = value_get(service, "allowed_domains");
	denied = value_get(document.root, "global_deny_list");
	shared = value_get(document.root, "global_allow_list");
	if (read_domains(import, allowed, false, err) < 0 ||
	    read_domains(import, denied, true, err) < 0 ||
	    read_domains(import, shared, false, err) < 0)
		return -1;
	import->understood = true;
	return read_action(import, service, err);
}
