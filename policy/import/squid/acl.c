/* The `acl` directive, and the lines that name ACLs. Values stay text until a line uses them. */
#include "policy/import/squid/squid.h"

#define ACLS_MAX 4096
#define LINES_MAX 4096
#define VALUES_MAX 1000000
#define PORT_VALUES_MAX 1024 /* of one acl */

static const struct type {
	const char *name;
	enum squid_kind kind;
} types[] = {
	{ "dstdomain", SQUID_NAMES },
	{ "ssl::server_name", SQUID_NAMES },
	{ "dstdom_regex", SQUID_NAME_REGEX },
	{ "ssl::server_name_regex", SQUID_NAME_REGEX },
	{ "url_regex", SQUID_URL_REGEX },
	{ "urlpath_regex", SQUID_PATH_REGEX },
	{ "dst", SQUID_ADDRESSES },
	{ "port", SQUID_PORTS },
	{ "method", SQUID_METHODS },
	{ "proto", SQUID_SCHEMES },
	{ "at_step", SQUID_STEPS },
	{ "any-of", SQUID_ANY_OF },
	{ "all-of", SQUID_ALL_OF },
	{ "src", SQUID_SOURCES },
	{ "proxy_auth", SQUID_IDENTITY },
	{ "ext_user", SQUID_IDENTITY },
	{ "ident", SQUID_IDENTITY },
	{ "arp", SQUID_IDENTITY },
	{ "srcdomain", SQUID_IDENTITY },
	{ "myportname", SQUID_IDENTITY },
	{ "localport", SQUID_IDENTITY },
	{ "myport", SQUID_IDENTITY },
	{ "localip", SQUID_IDENTITY },
	{ "myip", SQUID_IDENTITY },
	{ "transaction_initiator", SQUID_INITIATORS },
	{ "manager", SQUID_MANAGER },
	{ "", SQUID_UNKNOWN },
};

struct squid_acl *squid_acl_find(const struct squid_config *config, struct cursor name)
{
	auto_free char *folded = mem_lower(name.data, name.size);

	return map_find(&config->acls, folded);
}

int squid_list_add(struct squid_config *config, struct squid_list *list, struct import_place place,
		   enum squid_action action, struct cursor words, struct error *err)
{
	struct squid_line *line;
	struct cursor word;

	if (++config->line_count > LINES_MAX)
		return import_exceed(place, LINES_MAX, "http_access lines and their like", err);
	list->lines = mem_grow(list->lines, list->count, sizeof(*list->lines));
	line = &list->lines[list->count++];
	*line = (struct squid_line){ place, action };
	while (import_next_word(&words, &word)) {
		bool negated = cursor_accept(&word, "!");
		struct squid_acl *acl = squid_acl_find(config, word);

		if (!acl)
			return import_fail(place, "this line uses an acl that is not defined", err);
		line->terms = mem_grow(line->terms, line->term_count, sizeof(*line->terms));
		line->terms[line->term_count++] = (struct squid_term){ acl, negated };
	}
	return 0;
}

void squid_list_free(struct squid_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->lines[i].terms);
	free(list->lines);
	*list = (struct squid_list){ 0 };
}

static int add_value(struct squid_config *config, struct squid_acl *acl, struct import_place place,
		     struct cursor text, bool *any_case, struct error *err)
{
	acl->reverse_dns &= !cursor_is(text, "-n");
	if (cursor_is(text, "-i") || cursor_is(text, "+i"))
		*any_case = text.data[0] == '-';
	if (cursor_is(text, "-i") || cursor_is(text, "+i") || cursor_is(text, "-n") ||
	    (!acl->value_count && cursor_accept(&text, "--")))
		return 0;
	if (++config->value_count > VALUES_MAX)
		return import_exceed(place, VALUES_MAX, "values in acls", err);
	if (acl->kind == SQUID_PORTS && acl->value_count == PORT_VALUES_MAX)
		return import_exceed(place, PORT_VALUES_MAX, "ports or ranges in one acl", err);
	acl->values = mem_grow(acl->values, acl->value_count, sizeof(*acl->values));
	acl->values[acl->value_count++] =
		(struct squid_value){ place, mem_strndup(text.data, text.size), *any_case };
	return 0;
}

/* In a file, Squid takes all of a line up to its comment as one value. */
static int add_file(struct squid_config *config, struct squid_acl *acl, struct import_place from,
		    struct cursor name, bool *any_case, struct error *err)
{
	auto_free char *path = squid_path(config->import, from, name);
	auto_buffer struct buffer content = { 0 };
	struct cursor text, line, value, word;
	struct import_place place;

	if (access(path, R_OK) < 0) {
		acl->unread = from;
		acl->unread_why = "the file named here cannot be read; to look in a checkout, give "
				  "--root DIR";
		return 0;
	}
	if (import_load(config->import, path, &content, &place, err) < 0)
		return error_prefix(err, "%s:%u", from.file, from.line);
	for (text = buffer_view(&content); import_next_line(&text, &place, &line);) {
		if (!import_next_word(&line, &value))
			continue;
		while (import_next_word(&line, &word))
			value.size = (size_t)(word.data + word.size - value.data);
		if (add_value(config, acl, place, value, any_case, err) < 0)
			return -1;
	}
	return 0;
}

static int add_values(struct squid_config *config, struct squid_acl *acl, struct import_place place,
		      struct cursor line, struct error *err)
{
	bool any_case = false;
	struct cursor word;
	int result = 0;

	if (acl->kind == SQUID_ALL_OF)
		return squid_list_add(config, &acl->members, place, SQUID_ALLOW, line, err);
	while (result == 0 && import_next_word(&line, &word)) {
		if (acl->kind == SQUID_ANY_OF)
			result = squid_list_add(config, &acl->members, place, SQUID_ALLOW, word,
						err);
		else if (word.data[0] == '"' || word.data[0] == '\'')
			result = add_file(config, acl, place, import_trim(word), &any_case, err);
		else
			result = add_value(config, acl, place, word, &any_case, err);
	}
	return result;
}

int squid_acl_read(struct squid_config *config, struct import_place place, struct cursor line,
		   struct error *err)
{
	const struct type *type = types;
	auto_free char *key = NULL;
	struct cursor name, word;
	struct squid_acl *acl;

	if (!import_next_word(&line, &name) || !import_next_word(&line, &word))
		return import_fail(place, "an acl needs a name and a type", err);
	while (type->kind != SQUID_UNKNOWN && !cursor_is(word, type->name))
		type++;
	key = mem_lower(name.data, name.size);
	acl = map_get(&config->acls, key, sizeof(*acl));
	if (config->acls.count > ACLS_MAX)
		return import_exceed(place, ACLS_MAX, "acls", err);
	if (!acl->type) {
		acl->type = type->name;
		acl->kind = type->kind;
		acl->reverse_dns = cursor_is(word, "dstdomain") || cursor_is(word, "dstdom_regex");
	}
	/* Older configurations define `manager` themselves, in several ways. */
	if (acl->kind == SQUID_MANAGER || acl->kind == SQUID_UNKNOWN)
		return 0;
	if (acl->type != type->name)
		return import_fail(place, "this acl already has another type", err);
	return add_values(config, acl, place, line, err);
}

void squid_acl_free(struct squid_acl *acl)
{
	for (size_t i = 0; i < acl->value_count; i++)
		free(acl->values[i].text);
	for (size_t i = 0; i < acl->regex_count; i++) {
		if (acl->regexes[i].compiled)
			regfree(acl->regexes[i].compiled);
		free(acl->regexes[i].compiled);
		free(acl->regexes[i].text);
		free(acl->regexes[i].tail);
	}
	squid_list_free(&acl->members);
	free(acl->values);
	free(acl->ranges);
	free(acl->ports);
	free(acl->regexes);
}
