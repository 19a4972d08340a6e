#include "policy/import/squid.h"

#include <ctype.h>

#define ACLS_MAX 4096
#define VALUES_MAX 1000000
#define PORT_VALUES_MAX 1024 /* of one acl */

struct named_kind {
	const char *name;
	enum squid_kind kind;
};

static char *fold_name(struct cursor name)
{
	char *folded = mem_strndup(name.data, name.size);

	for (char *at = folded; *at; at++)
		*at = (char)tolower((uint8_t)*at);
	return folded;
}

static struct squid_acl *add_acl(struct squid_acls *acls, struct cursor name, enum squid_kind kind)
{
	struct squid_acl *acl = mem_alloc(sizeof(*acl));
	auto_free char *folded = fold_name(name);

	json_object_set_new_nocheck(acls->names, folded, json_integer((json_int_t)acls->count));
	*acl = (struct squid_acl){ kind };
	acls->items = mem_grow(acls->items, acls->count, sizeof(struct squid_acl *));
	acls->items[acls->count++] = acl;
	return acl;
}

void squid_acls_start(struct squid_acls *acls)
{
	static const struct named_kind built_in[] = {
		{ "all", SQUID_ALL },
		{ "localhost", SQUID_CLIENTS },
		{ "CONNECT", SQUID_CONNECT },
		{ "manager", SQUID_GUARDED },
		{ "to_localhost", SQUID_GUARDED },
		{ "to_linklocal", SQUID_GUARDED },
	};

	acls->names = json_object();
	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
		add_acl(acls, cursor_of_text(built_in[i].name), built_in[i].kind);
}

void squid_acls_free(struct squid_acls *acls)
{
	for (size_t i = 0; i < acls->count; i++) {
		struct squid_acl *acl = acls->items[i];

		for (size_t j = 0; j < acl->value_count; j++)
			free(acl->values[j].text);
		free(acl->values);
		free(acl);
	}
	free(acls->items);
	json_decref(acls->names);
}

struct squid_acl *squid_acl_find(const struct squid_acls *acls, struct cursor name)
{
	auto_free char *folded = fold_name(name);
	const json_t *index = json_object_get(acls->names, folded);

	return index ? acls->items[json_integer_value(index)] : NULL;
}

char *squid_path(struct import_place place, struct cursor name)
{
	const char *slash = strrchr(place.file, '/');
	int folder = slash && name.size && name.data[0] != '/' ? (int)(slash - place.file) + 1 : 0;

	return mem_printf("%.*s%.*s", folder, place.file, (int)name.size, (const char *)name.data);
}

static int add_value(struct squid_acls *acls, struct squid_acl *acl, struct import_place place,
		     struct cursor value, struct error *err)
{
	if (++acls->value_count > VALUES_MAX)
		return import_exceed(place, VALUES_MAX, "values in acls", err);
	if (acl->kind == SQUID_PORTS && acl->value_count == PORT_VALUES_MAX)
		return import_exceed(place, PORT_VALUES_MAX, "ports or ranges in one acl", err);
	acl->values = mem_grow(acl->values, acl->value_count, sizeof(*acl->values));
	acl->values[acl->value_count++] =
		(struct squid_value){ place, mem_strndup(value.data, value.size) };
	return 0;
}

static int add_values(struct squid_acls *acls, struct squid_acl *acl, struct import_place place,
		      struct cursor text, struct error *err)
{
	struct cursor line, word;

	while (import_next_line(&text, &place, &line))
		while (import_next_word(&line, &word))
			if (add_value(acls, acl, place, word, err) < 0)
				return -1;
	return 0;
}

int squid_acl_read_list(struct squid_acls *acls, struct import_place place, struct cursor text,
			struct error *err)
{
	return add_values(acls, add_acl(acls, cursor_of_text(""), SQUID_DOMAINS), place, text, err);
}

static int add_file(struct import *import, struct squid_acls *acls, struct squid_acl *acl,
		    struct import_place from, struct cursor name, struct error *err)
{
	auto_free char *path = squid_path(from, name);
	auto_buffer struct buffer content = { 0 };
	struct import_place place;

	if (import_load(import, path, &content, &place, err) < 0)
		return error_prefix(err, "%s:%u", from.file, from.line);
	return add_values(acls, acl, place, buffer_view(&content), err);
}

static enum squid_kind kind_of(struct cursor type, struct cursor values)
{
	static const struct named_kind types[] = {
		{ "dstdomain", SQUID_DOMAINS },
		{ "port", SQUID_PORTS },
		{ "src", SQUID_CLIENTS },
		{ "proxy_auth", SQUID_CLIENTS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (cursor_is(type, types[i].name))
			return types[i].kind;
	if (cursor_is(type, "method") && cursor_is(import_trim(values), "CONNECT"))
		return SQUID_CONNECT;
	return SQUID_OTHER;
}

int squid_acl_read(struct import *import, struct squid_acls *acls, struct import_place place,
		   struct cursor line, struct error *err)
{
	struct cursor name, type, word;
	struct squid_acl *acl;

	if (!import_next_word(&line, &name) || !import_next_word(&line, &type))
		return import_fail(place, "an acl needs a name and a type", err);
	acl = squid_acl_find(acls, name);
	if (!acl && acls->count == ACLS_MAX)
		return import_exceed(place, ACLS_MAX, "acls", err);
	if (!acl)
		acl = add_acl(acls, name, kind_of(type, line));
	if (acl->kind != SQUID_DOMAINS && acl->kind != SQUID_PORTS)
		return 0;
	if (acl->kind != kind_of(type, line))
		return import_fail(place, "this acl already has another type", err);
	while (import_next_word(&line, &word)) {
		if (word.data[0] == '"') {
			if (add_file(import, acls, acl, place, import_trim(word), err) < 0)
				return -1;
		} else if (word.data[0] != '-' && add_value(acls, acl, place, word, err) < 0) {
			return -1;
		}
	}
	return 0;
}
