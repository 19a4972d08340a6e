/* The directives of a squid.conf, or the file of domains that a dstdomain ACL names. */
#include <glob.h>

#include "base/ascii.h"
#include "policy/import/squid/squid.h"

#define INCLUDE_DEPTH_MAX 8

static const char built_in[] = "acl all src all\n"
			       "acl localhost src 127.0.0.1/32 ::1\n"
			       "acl to_localhost dst 127.0.0.0/8 0.0.0.0/32 ::1/128 ::/128\n"
			       "acl to_linklocal dst 169.254.0.0/16 fe80::/10\n"
			       "acl CONNECT method CONNECT\n"
			       "acl manager manager\n";

static bool exists(const char *pattern)
{
	auto_with(globfree) glob_t found = { 0 };

	return glob(pattern, 0, NULL, &found) == 0;
}

/* A checkout seldom has all of /etc/squid/, so folders are dropped from the front in turn. */
static char *find_below(const char *folder, const char *path)
{
	for (; path; path = strchr(path + 1, '/')) {
		auto_free char *tried = mem_printf("%s%s", folder, path);

		/* A bare *.conf would match what was never meant. */
		if (!strchr(path + 1, '/') && strpbrk(path, "*?["))
			break;
		if (exists(tried))
			return take_pointer(&tried);
	}
	return NULL;
}

char *squid_path(struct import *import, struct import_place place, struct cursor name)
{
	const char *slash = strrchr(place.file, '/');
	auto_free char *path = mem_strndup(name.data, name.size);
	auto_free char *folder =
		slash ? mem_strndup(place.file, (size_t)(slash - place.file)) : mem_strdup(".");
	char *found;

	if (path[0] != '/')
		return slash ? mem_printf("%s/%s", folder, path) : take_pointer(&path);
	if (!import->root && exists(path))
		return take_pointer(&path);
	found = import->root ? find_below(import->root, path) : NULL;
	if (!found && (found = find_below(folder, path)))
		import_note(import, place, "the file named here is taken from beside this one");
	return found ? found : mem_printf("%s%s", import->root ? import->root : "", path);
}

static int read_include(struct squid_config *config, struct import_place from, struct cursor name,
			unsigned int depth, struct error *err);

static int read_access(struct squid_config *config, struct squid_list *list,
		       struct import_place place, struct cursor line, struct error *err)
{
	static const struct {
		const char *word;
		enum squid_action action;
		bool of_bump;
	} actions[] = {
		{ "allow", SQUID_ALLOW },
		{ "deny", SQUID_DENY },
		{ "terminate", SQUID_DENY, true },
		{ "splice", SQUID_SPLICE, true },
		{ "none", SQUID_SPLICE, true },
		{ "deny", SQUID_SPLICE, true },
		{ "peek", SQUID_PEEK, true },
		{ "stare", SQUID_STARE, true },
		{ "bump", SQUID_BUMP, true },
		{ "allow", SQUID_BUMP, true },
		{ "client-first", SQUID_BUMP, true },
		{ "server-first", SQUID_BUMP, true },
	};
	struct cursor word = { 0 }, rest;

	import_next_word(&line, &word);
	rest = line;
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		if (actions[i].of_bump != (list == &config->bump) ||
		    !cursor_is(word, actions[i].word))
			continue;
		if (import_next_word(&rest, &word))
			return squid_list_add(config, list, place, actions[i].action, line, err);
		break;
	}
	import_note(config->import, place,
		    "Squid skips this line, which lacks an action or an acl");
	return import_check_room(config->import, place, err);
}

static struct squid_filter *get_filter(struct squid_config *config, struct cursor service)
{
	auto_free char *key = mem_printf("%.*s", (int)service.size, (const char *)service.data);

	return map_get(&config->filters, key, sizeof(struct squid_filter));
}

/* The rewriter is the filter without a name. */
static struct squid_filter *get_rewriter(struct squid_config *config)
{
	return get_filter(config, cursor_of_text(""));
}

/* Leaves `line` at the action. */
static struct squid_list *find_list(struct squid_config *config, struct import_place place,
				    struct cursor directive, struct cursor *line)
{
	struct cursor service;

	if (cursor_is(directive, "http_access"))
		return &config->access;
	if (cursor_is(directive, "adapted_http_access") || cursor_is(directive, "http_access2"))
		return &config->adapted;
	if (cursor_is(directive, "miss_access"))
		return &config->miss;
	if (cursor_is(directive, "http_reply_access"))
		return &config->reply;
	if (cursor_is(directive, "url_rewrite_access") || cursor_is(directive, "redirector_access"))
		return &get_rewriter(config)->scope;
	if ((cursor_is(directive, "adaptation_access") || cursor_is(directive, "icap_access")) &&
	    import_next_word(line, &service)) {
		struct squid_filter *filter = get_filter(config, service);

		filter->start.place = place;
		return &filter->scope;
	}
	return cursor_is(directive, "ssl_bump") ? &config->bump : NULL;
}

static int read_directive(struct squid_config *config, struct import_place place,
			  struct cursor line, unsigned int depth, struct error *err)
{
	struct squid_list *list;
	struct cursor word;

	if (!import_next_word(&line, &word))
		return 0;
	list = find_list(config, place, word, &line);
	config->open_conditions += cursor_is(word, "if");
	config->open_conditions -= config->open_conditions && cursor_is(word, "endif");
	if (cursor_is(word, "http_port") || cursor_is(word, "https_port")) {
		config->listens = true;
		config->bumps |= cursor_find(line, "ssl-bump") || cursor_find(line, "sslBump");
	}
	if (cursor_is(word, "url_rewrite_program") || cursor_is(word, "redirect_program"))
		get_rewriter(config)->start.place = place;
	if (!list && !cursor_is(word, "acl") && !cursor_is(word, "include"))
		return 0;
	if (config->open_conditions)
		return import_fail(place, "conditional configuration cannot be followed", err);
	if (list)
		return read_access(config, list, place, line, err);
	if (cursor_is(word, "acl"))
		return squid_acl_read(config, place, line, err);
	while (import_next_word(&line, &word))
		if (read_include(config, place, word, depth, err) < 0)
			return -1;
	return 0;
}

/* As Squid does, this joins continued lines with nothing between, and over any comment. */
static int read_lines(struct squid_config *config, struct import_place place, struct cursor text,
		      unsigned int depth, struct error *err)
{
	auto_buffer struct buffer joined = { 0 };
	struct import_place first = place;
	struct cursor line;

	while (import_next_line(&text, &place, &line)) {
		line = cursor_trim(line, ascii_is_blank);
		if (!line.size || line.data[0] == '#')
			continue;
		if (!joined.size)
			first = place;
		buffer_add_cursor(&joined, line);
		if (cursor_ends_with(line, "\\")) {
			joined.size--;
			continue;
		}
		if (read_directive(config, first, buffer_view(&joined), depth, err) < 0)
			return -1;
		joined.size = 0;
	}
	return read_directive(config, first, buffer_view(&joined), depth, err);
}

static int read_include(struct squid_config *config, struct import_place from, struct cursor name,
			unsigned int depth, struct error *err)
{
	auto_free char *pattern = squid_path(config->import, from, import_trim(name));
	auto_with(globfree) glob_t found = { 0 };

	if (depth == INCLUDE_DEPTH_MAX)
		return error_set(err, "%s:%u: includes nest too deeply; the limit is %d", from.file,
				 from.line, INCLUDE_DEPTH_MAX);
	if (++config->include_count > IMPORT_FILES_MAX)
		return import_exceed(from, IMPORT_FILES_MAX, "includes", err);
	if (glob(pattern, GLOB_NOMAGIC, NULL, &found) == GLOB_NOSPACE)
		return import_fail(from, "out of memory", err);
	if (!found.gl_pathc)
		import_note(
			config->import, from,
			"no file matches this include; if the server has some, give --root DIR");
	for (size_t i = 0; i < found.gl_pathc; i++) {
		auto_buffer struct buffer text = { 0 };
		struct import_place place;

		if (import_load(config->import, found.gl_pathv[i], &text, &place, err) < 0)
			return error_prefix(err, "%s:%u: to look in a checkout, give --root DIR",
					    from.file, from.line);
		if (read_lines(config, place, buffer_view(&text), depth + 1, err) < 0)
			return -1;
	}
	return 0;
}

static bool is_config(struct cursor text)
{
	struct cursor line, word;

	while (cursor_split(&text, '\n', &line))
		if (import_next_word(&line, &word) &&
		    (cursor_is(word, "acl") || cursor_is(word, "http_access") ||
		     cursor_is(word, "include") || cursor_is(word, "http_port")))
			return true;
	return false;
}

static void free_config(struct squid_config *config)
{
	for (size_t i = 0; i < config->acls.count; i++)
		squid_acl_free(config->acls.items[i]);
	for (size_t i = 0; i < config->hosts.count; i++)
		free(((struct squid_host *)config->hosts.items[i])->holders);
	for (size_t i = 0; i < config->filters.count; i++)
		squid_list_free(&((struct squid_filter *)config->filters.items[i])->scope);
	map_free(&config->filters);
	map_free(&config->acls);
	map_free(&config->hosts);
	squid_list_free(&config->access);
	squid_list_free(&config->adapted);
	squid_list_free(&config->miss);
	squid_list_free(&config->reply);
	squid_list_free(&config->bump);
	strings_free(&config->methods);
}

static const struct import_dialect dialect = { .has_dot = true };

static int import_domains(struct import *import, struct import_place place, struct cursor text,
			  struct error *err)
{
	struct cursor line, word;

	while (import_next_line(&text, &place, &line))
		while (import_next_word(&line, &word))
			if (import_pattern(import, place, &dialect, false, word, err) < 0)
				return -1;
	return 0;
}

/* A piece of a configuration, which has ACLs and does not say what they are for. */
static int import_acls(const struct squid_config *config, struct error *err)
{
	for (size_t i = 0; i < config->acls.count; i++) {
		const struct squid_acl *acl = config->acls.items[i];

		if (acl->kind == SQUID_NAMES && acl->unread.line)
			import_lose(config->import, acl->unread, acl->unread_why);
		for (size_t j = 0; acl->kind == SQUID_NAMES && j < acl->value_count; j++)
			if (import_pattern(config->import, acl->values[j].place, &dialect, false,
					   cursor_of_text(acl->values[j].text), err) < 0)
				return -1;
	}
	return 0;
}

int import_squid(struct import *import, struct import_place place, struct cursor text,
		 struct error *err)
{
	auto_with(free_config) struct squid_config config = { import };
	const struct squid_list *lists[] = { &config.access, &config.adapted, &config.miss,
					     &config.reply, &config.bump };
	bool is_list = !is_config(text);

	if (!is_list && (read_lines(&config, place, cursor_of_text(built_in), 0, err) < 0 ||
			 read_lines(&config, place, text, 0, err) < 0))
		return -1;
	if (!config.access.count && !config.listens) {
		import_note(import, place,
			    "with no http_access line, every domain is allowed on 443 and 80");
		return is_list ? import_domains(import, place, text, err)
			       : import_acls(&config, err);
	}
	if (config.listens && !config.bumps)
		squid_list_free(&config.bump);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (squid_list_prepare(&config, lists[i], 0, err) < 0)
			return -1;
	for (size_t i = 0; i < config.filters.count; i++) {
		const struct squid_filter *filter = config.filters.items[i];

		if (squid_list_prepare(&config, &filter->scope, 0, err) < 0)
			return -1;
	}
	import->understood = true;
	return squid_import_client(&config, place, err);
}
