/*
 * Smokescreen's ACL. For one service it tries, in order: the service's allowed_domains,
 * global_deny_list, global_allow_list, and then the service's action.
 */
#include "policy/import/yaml_document.h"

#define SERVICES_LISTED_MAX 12

static const struct import_dialect dialect = { .has_star = true, .ports = "*" };

static int read_domains(struct import *import, struct yaml_doc *document, const yaml_node_t *list,
			bool deny, struct error *err)
{
	const yaml_node_t *item;

	if (list && list->type != YAML_SEQUENCE_NODE)
		return import_fail(yaml_doc_place(document, list), "this must be a list of domains",
				   err);
	for (size_t i = 0; (item = yaml_doc_item(document, list, i)); i++)
		if (import_pattern(import, yaml_doc_place(document, item), &dialect, deny,
				   cursor_of_text(yaml_doc_text(item)), err) < 0)
			return -1;
	return 0;
}

/* A policy is for one task, so it takes one service: all of them together would allow more. */
static const yaml_node_t *choose_service(const struct import *import, struct yaml_doc *document,
					 struct error *err)
{
	const yaml_node_t *services = yaml_doc_get(document, document->root, "services");
	const yaml_node_t *fallback = yaml_doc_get(document, document->root, "default"), *service;
	auto_buffer struct buffer names = { 0 };
	size_t count = 0;

	for (; (service = yaml_doc_item(document, services, count)); count++) {
		const char *name = yaml_doc_text(yaml_doc_get(document, service, "name"));

		if (import->client && strcmp(name, import->client) == 0)
			return service;
		if (count <= SERVICES_LISTED_MAX)
			buffer_printf(&names, " %s", count < SERVICES_LISTED_MAX ? name : "...");
	}
	if (fallback && (import->client ? strcmp(import->client, "default") == 0 : !count))
		return fallback;
	if (!import->client && !fallback && count == 1)
		return yaml_doc_item(document, services, 0);
	if (!count && !fallback)
		error_format(err, "%s: there is no `services` and no `default`", document->file);
	else
		error_format(err, "%s: choose one with --service:%s%s", document->file,
			     buffer_text(&names), fallback ? " default" : "");
	return NULL;
}

static int read_action(struct import *import, struct yaml_doc *document, const yaml_node_t *service,
		       struct error *err)
{
	const yaml_node_t *action = yaml_doc_get(document, service, "action");
	struct import_place place = yaml_doc_place(document, action ? action : service);
	struct cursor word = cursor_of_text(yaml_doc_text(action));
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
	auto_yaml_doc struct yaml_doc document = { 0 };
	const yaml_node_t *service, *allowed, *denied, *shared;

	if (yaml_doc_load(&document, place, text, err) < 0)
		return -1;
	service = choose_service(import, &document, err);
	if (!service)
		return -1;
	allowed = yaml_doc_get(&document, service, "allowed_domains");
	denied = yaml_doc_get(&document, document.root, "global_deny_list");
	shared = yaml_doc_get(&document, document.root, "global_allow_list");
	if (read_domains(import, &document, allowed, false, err) < 0 ||
	    read_domains(import, &document, denied, true, err) < 0 ||
	    read_domains(import, &document, shared, false, err) < 0)
		return -1;
	import->understood = true;
	return read_action(import, &document, service, err);
}
