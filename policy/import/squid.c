/*
 * A squid.conf, or the file of domains that a dstdomain ACL names.
 *
 * Squid takes the first http_access line whose ACLs all match. Lines are followed in that order,
 * and `struct access` holds what the denials so far have left open. An allow is imported only if
 * each of its conditions can be stated. A denial may lose a condition, which denies more; one that
 * cannot be stated at all is an error as soon as an allow follows it.
 */
#include "policy/import/squid.h"

#include <glob.h>
#include <sys/param.h>

#define INCLUDE_DEPTH_MAX 8
#define ACCESS_LINES_MAX 4096
#define PORT_COUNT 65536

struct access_line {
	struct import_place place;
	char *words;
};

struct config {
	struct import *import;
	struct squid_acls acls;
	struct access_line *lines;
	size_t line_count, include_count;
};

struct access {
	bool closed_ports[PORT_COUNT];
	const struct squid_acl *only; /* after `deny !ACL`, the domains that are left */
	struct import_place unstated; /* a denial that cannot be stated, if its line is not 0 */
	bool ended; /* by `deny all` */
};

/* The ACLs of one http_access line. */
struct conditions {
	const struct squid_acl *domains, *ports;
	bool not_domains, not_ports;
	bool clients, connect, guarded, other;
};

static int add_domains(struct import *import, const struct squid_acl *acl, bool deny,
		       const char *ports, struct error *err)
{
	const struct import_dialect dialect = { .has_dot = true, .ports = ports };

	for (size_t i = 0; i < acl->value_count; i++)
		if (import_pattern(import, acl->values[i].place, &dialect, deny,
				   cursor_of_text(acl->values[i].text), err) < 0)
			return -1;
	return 0;
}

static int mark_ports(const struct squid_acl *acl, bool ports[PORT_COUNT], struct error *err)
{
	/* For each port, one past the end of the longest range that starts there. */
	auto_free uint32_t *ends = mem_alloc(PORT_COUNT * sizeof(*ends));

	for (size_t i = 0; i < acl->value_count; i++) {
		struct cursor text = cursor_of_text(acl->values[i].text);
		uint64_t first = 0, last;
		bool valid = cursor_decimal(&text, UINT16_MAX, &first);

		last = first;
		if (!valid ||
		    (cursor_accept(&text, "-") && !cursor_decimal(&text, UINT16_MAX, &last)) ||
		    text.size)
			return import_fail(acl->values[i].place, "this is not a port or a range",
					   err);
		ends[first] = MAX(ends[first], (uint32_t)last + 1);
	}
	for (uint32_t port = 0, end = 0; port < PORT_COUNT; port++) {
		end = MAX(end, ends[port]);
		ports[port] = port < end;
	}
	return 0;
}

/* The ports that an allow names, or else 80 and 443, less those that have been denied. */
static int list_ports(const struct access *access, const struct squid_acl *acl, struct buffer *list,
		      struct error *err)
{
	auto_free bool *open = mem_alloc(PORT_COUNT + 1);

	open[80] = open[443] = !acl;
	if (acl && mark_ports(acl, open, err) < 0)
		return -1;
	for (unsigned int port = 0; port < PORT_COUNT; port++)
		open[port] &= port && !access->closed_ports[port];
	for (unsigned int port = 1; port < PORT_COUNT; port++)
		if (open[port] && !open[port - 1])
			buffer_printf(list, "%s%u", list->size ? "," : "", port);
		else if (open[port] && !open[port + 1])
			buffer_printf(list, "-%u", port);
	return 0;
}

static int read_conditions(const struct config *config, struct import_place place,
			   struct cursor words, struct conditions *conditions, struct error *err)
{
	struct cursor word;

	while (import_next_word(&words, &word)) {
		bool negated = cursor_accept(&word, "!");
		const struct squid_acl *acl = squid_acl_find(&config->acls, word);

		if (!acl)
			return import_fail(place, "this line uses an acl that is not defined", err);
		if (acl->kind == SQUID_DOMAINS && !conditions->domains) {
			conditions->domains = acl;
			conditions->not_domains = negated;
		} else if (acl->kind == SQUID_PORTS && !conditions->ports) {
			conditions->ports = acl;
			conditions->not_ports = negated;
		} else if (acl->kind == SQUID_CLIENTS) {
			conditions->clients = true;
		} else if (acl->kind == SQUID_CONNECT && !negated) {
			conditions->connect = true;
		} else if (acl->kind == SQUID_GUARDED && !negated) {
			conditions->guarded = true;
		} else if (acl->kind != SQUID_ALL || negated) {
			conditions->other = true;
		}
	}
	return 0;
}

static int follow_allow(struct import *import, const struct access *access,
			struct import_place place, const struct conditions *conditions,
			struct error *err)
{
	const struct squid_acl *domains = conditions->domains ? conditions->domains : access->only;
	auto_buffer struct buffer ports = { 0 };

	if (!domains || conditions->not_domains) {
		import_lose(import, place,
			    "here Squid allows destinations that no dstdomain acl lists");
		return 0;
	}
	if (conditions->other || conditions->not_ports ||
	    (access->only && access->only != domains)) {
		import_lose(import, place, "this allow has a condition that a policy cannot state");
		return 0;
	}
	if (access->unstated.line)
		return import_fail(
			access->unstated,
			"this denial cannot be kept: it is by neither dstdomain nor port; "
			"to do without it, import a copy that lacks the line",
			err);
	if (list_ports(access, conditions->ports, &ports, err) < 0)
		return -1;
	if (!conditions->ports)
		import_note(import, place,
			    "this allow names no port, so it gets 80 and 443 at most");
	if (conditions->clients)
		import_note(import, place,
			    "the sandbox is taken to be one of the clients named here");
	if (conditions->connect && !conditions->ports)
		return access->closed_ports[443] ? 0
						 : add_domains(import, domains, false, "443", err);
	return ports.size ? add_domains(import, domains, false, buffer_text(&ports), err) : 0;
}

static int close_ports(struct access *access, const struct conditions *conditions,
		       struct error *err)
{
	auto_free bool *named = mem_alloc(PORT_COUNT);

	if (mark_ports(conditions->ports, named, err) < 0)
		return -1;
	/* Port 80 is held to HTTP here, so a denial of tunnels need not close it. */
	for (size_t port = 0; port < PORT_COUNT; port++)
		if (named[port] != conditions->not_ports && !(conditions->connect && port == 80))
			access->closed_ports[port] = true;
	return 0;
}

static int follow_deny(struct import *import, struct access *access, struct import_place place,
		       const struct conditions *conditions, struct error *err)
{
	bool drops_some = conditions->other ||
			  (conditions->domains &&
			   (conditions->ports || conditions->connect || conditions->clients));

	if (drops_some && (conditions->domains || conditions->ports))
		import_lose(import, place,
			    "this denial loses its further conditions, and denies more");
	if (conditions->domains && !conditions->not_domains)
		return add_domains(import, conditions->domains, true, NULL, err);
	if (conditions->domains && (!access->only || access->only == conditions->domains))
		access->only = conditions->domains;
	else if (conditions->ports && !conditions->domains)
		return close_ports(access, conditions, err);
	else if (conditions->other || conditions->domains || conditions->connect)
		access->unstated = access->unstated.line ? access->unstated : place;
	else if (conditions->clients)
		import_note(import, place,
			    "the sandbox is taken not to be a client that this denies");
	else
		access->ended = true;
	return 0;
}

static int follow_access(const struct config *config, struct error *err)
{
	auto_free struct access *access = mem_alloc(sizeof(*access));
	bool allow = false;

	for (size_t i = 0; i < config->line_count && !access->ended; i++) {
		struct cursor words = cursor_of_text(config->lines[i].words), action = { 0 };
		struct import_place place = config->lines[i].place;
		struct conditions conditions = { 0 };

		allow = import_next_word(&words, &action) && cursor_is(action, "allow");
		if (!allow && !cursor_is(action, "deny"))
			return import_fail(place, "http_access must allow or deny", err);
		if (read_conditions(config, place, words, &conditions, err) < 0)
			return -1;
		if (conditions.guarded)
			continue;
		if ((allow ? follow_allow(config->import, access, place, &conditions, err)
			   : follow_deny(config->import, access, place, &conditions, err)) < 0)
			return -1;
	}
	if (allow || access->ended)
		return 0;
	/* Where no line matches, Squid does the opposite of the last. */
	return follow_allow(config->import, access, config->lines[config->line_count - 1].place,
			    &(struct conditions){ 0 }, err);
}

static int read_config(struct config *config, struct import_place place, struct cursor text,
		       unsigned int depth, struct error *err);

static int read_include(struct config *config, struct import_place from, struct cursor name,
			unsigned int depth, struct error *err)
{
	auto_free char *pattern = squid_path(from, import_trim(name));
	auto_with(globfree) glob_t found = { 0 };

	if (depth == INCLUDE_DEPTH_MAX)
		return error_set(err, "%s:%u: includes nest too deeply; the limit is %d", from.file,
				 from.line, INCLUDE_DEPTH_MAX);
	if (++config->include_count > IMPORT_FILES_MAX)
		return import_exceed(from, IMPORT_FILES_MAX, "includes", err);
	if (glob(pattern, GLOB_NOMAGIC, NULL, &found) == GLOB_NOSPACE)
		return import_fail(from, "out of memory", err);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		auto_buffer struct buffer text = { 0 };
		struct import_place place;

		if (import_load(config->import, found.gl_pathv[i], &text, &place, err) < 0)
			return error_prefix(err, "%s:%u", from.file, from.line);
		if (read_config(config, place, buffer_view(&text), depth + 1, err) < 0)
			return -1;
	}
	return 0;
}

static int read_directive(struct config *config, struct import_place place, struct cursor line,
			  unsigned int depth, struct error *err)
{
	struct cursor word;

	if (!import_next_word(&line, &word))
		return 0;
	if (cursor_is(word, "acl"))
		return squid_acl_read(config->import, &config->acls, place, line, err);
	if (cursor_is(word, "if"))
		return import_fail(place, "conditional configuration cannot be followed", err);
	if (cursor_is(word, "http_access")) {
		if (config->line_count == ACCESS_LINES_MAX)
			return import_exceed(place, ACCESS_LINES_MAX, "http_access lines", err);
		config->lines = mem_grow(config->lines, config->line_count, sizeof(*config->lines));
		config->lines[config->line_count++] =
			(struct access_line){ place, mem_strndup(line.data, line.size) };
	} else if (cursor_is(word, "include")) {
		while (import_next_word(&line, &word))
			if (read_include(config, place, word, depth, err) < 0)
				return -1;
	}
	return 0;
}

static int read_config(struct config *config, struct import_place place, struct cursor text,
		       unsigned int depth, struct error *err)
{
	struct cursor line;

	while (import_next_line(&text, &place, &line)) {
		auto_buffer struct buffer joined = { 0 };
		struct import_place first = place;
		bool continued;

		do {
			line = import_trim(line);
			continued = line.size && line.data[0] != '#' &&
				    line.data[line.size - 1] == '\\';
			buffer_printf(&joined, "%.*s ", (int)line.size - continued,
				      (const char *)line.data);
		} while (continued && import_next_line(&text, &place, &line));
		if (read_directive(config, first, buffer_view(&joined), depth, err) < 0)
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
		     cursor_is(word, "include")))
			return true;
	return false;
}

static void free_config(struct config *config)
{
	for (size_t i = 0; i < config->line_count; i++)
		free(config->lines[i].words);
	free(config->lines);
	squid_acls_free(&config->acls);
}

int import_squid(struct import *import, struct import_place place, struct cursor text,
		 struct error *err)
{
	auto_with(free_config) struct config config = { import };

	squid_acls_start(&config.acls);
	if ((is_config(text) ? read_config(&config, place, text, 0, err)
			     : squid_acl_read_list(&config.acls, place, text, err)) < 0)
		return -1;
	if (config.line_count)
		return follow_access(&config, err);
	import_note(import, place,
		    "with no http_access line, every domain is allowed on 443 and 80");
	for (size_t i = 0; i < config.acls.count; i++)
		if (config.acls.items[i]->kind == SQUID_DOMAINS &&
		    add_domains(import, config.acls.items[i], false, NULL, err) < 0)
			return -1;
	return 0;
}
