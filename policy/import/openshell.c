/*
 * OpenShell's sandbox policy. An endpoint is a host and ports. With a protocol and `enforcement:
 * enforce`, a request must match a rule of some endpoint for its host, and no deny rule of any.
 */
#include "policy/import/yaml_document.h"
#include "policy/terms/path.h"

#define ENDPOINTS_MAX 1024
#define DENIALS_MAX 1024
/* OpenShell's own limits. Past them, every host counts as selected. */
#define MIDDLEWARES_MAX 10
#define SELECTORS_MAX 32

static const struct import_dialect dialect = { .has_two_stars = true, .has_words = true };
static const char *const methods[] = { "GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE" };

/* Sets of those. */
enum {
	GET = 1,
	HEAD = 2,
	READ_ONLY = 7,
	READ_WRITE = 63,
	USUAL = 127,
	ANY_METHOD = 255
};

struct endpoint {
	const struct value *node;
	struct cursor host;
	struct pattern pattern; /* covers the host, */
	const char *inexact; /* and if it is wider, this says why */
	struct ports ports;
	bool enforced;
};

struct shell {
	struct import *import;
	struct document document;
	struct endpoint *endpoints;
	size_t count;
	const struct value *denials[DENIALS_MAX]; /* that bear on the endpoint being read */
	size_t denial_count;
};

static void lose(struct shell *shell, const struct value *node, const char *why)
{
	import_lose(shell->import, node->place, why);
}

static unsigned int parse_method(const char *method)
{
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (strcasecmp(method, methods[i]) == 0)
			return i ? 1U << i : GET | HEAD;
	return strcmp(method, "*") == 0 ? ANY_METHOD : 0;
}

/* As `paths=` spells it, or NULL. One star stays in a segment, and two cross them. */
static char *parse_path(const char *glob)
{
	size_t literal = 0;

	do
		literal += strcspn(glob + literal + !!literal, "*?[]{}\\, \t\r\n#") + !!literal;
	while (literal && strncmp(glob + literal - 1, "/*/", 3) == 0);
	if (strcmp(glob, "**") == 0)
		return mem_strdup("/*");
	if (glob[0] != '/' || (glob[literal] && strcmp(glob + literal, "**") != 0))
		return NULL;
	return mem_strndup(glob, literal + !!glob[literal]);
}

static bool may_meet(const char *path, const char *glob)
{
	size_t own = strcspn(path, "*"), other = strcspn(glob, "*?[{\\");

	if ((own < other && !path[own]) || (other < own && *glob && !glob[other]))
		return false;
	return strncmp(path, glob, own < other ? own : other) == 0;
}

static void add_options(unsigned int set, const char *path, struct buffer *options)
{
	const char *lead = " methods=";

	for (size_t i = 0; set != ANY_METHOD && i < ARRAY_SIZE(methods); i++) {
		if (set >> i & 1) {
			buffer_printf(options, "%s%s", lead, methods[i]);
			lead = ",";
		}
	}
	if (strcmp(path, "/*") != 0)
		buffer_printf(options, " paths=%s", path);
}

/* False if no `deny` says the same. One for an address would close each name that leads there. */
static bool spell_denial(const struct endpoint *endpoint, const struct value *denial,
			 struct buffer *options)
{
	unsigned int denied = parse_method(value_get_text(denial, "method"));
	auto_free char *path = parse_path(value_get_text(denial, "path"));

	if (!denied || !path || path_pattern_fault(cursor_of_text(path)) || endpoint->inexact ||
	    endpoint->pattern.kind == PATTERN_RANGE || !endpoint->ports.count ||
	    value_get_item(denial, "query", 0) || *value_get_text(endpoint->node, "path") ||
	    strcasecmp(value_get_text(endpoint->node, "protocol"), "rest") != 0)
		return false;
	add_options(denied, path, options);
	return true;
}

static void add_requests(struct shell *shell, const struct endpoint *endpoint,
			 const struct value *node, unsigned int allowed, const char *glob)
{
	const char *scope = value_get_text(endpoint->node, "path");
	auto_free char *own = parse_path(glob), *bound = parse_path(*scope ? scope : "**");
	const char *path = own && bound && path_covers(own, bound) ? bound : own;
	auto_buffer struct buffer options = { 0 };

	if (!allowed || !own || !bound || path_pattern_fault(cursor_of_text(path))) {
		lose(shell, node,
		     "a policy cannot state this method, or a wildcard but /*/ and a final **");
		return;
	}
	if (!path_covers(bound, path)) {
		if ((strstr(own, "/*/") || strstr(bound, "/*/")) && may_meet(own, scope))
			lose(shell, node,
			     "no one path says what this rule shares with its endpoint's path");
		return;
	}
	for (size_t i = 0; i < shell->denial_count; i++) {
		const char *method = value_get_text(shell->denials[i], "method");
		unsigned int denied = *method ? parse_method(method) : ANY_METHOD;

		if (!may_meet(path, value_get_text(shell->denials[i], "path")) ||
		    (allowed != ANY_METHOD && !(allowed & denied)))
			continue;
		allowed &= USUAL & ~denied;
		lose(shell, shell->denials[i],
		     "this deny rule cannot be stated, so its method is left out of each rule that it meets");
	}
	add_options(allowed, path, &options);
	if (strcasecmp(value_get_text(endpoint->node, "protocol"), "websocket") == 0)
		buffer_add_text(&options, " websocket");
	if (allowed)
		import_rule(shell->import, node->place, false, &endpoint->pattern, &endpoint->ports,
			    buffer_text(&options));
}

/*
 * Of `/info/refs*`, the path without the star is what clients ask for. Two stars before that most
 * often stand for a repository's name.
 */
static void read_rule(struct shell *shell, const struct endpoint *endpoint,
		      const struct value *rule)
{
	const struct value *allow = value_get(rule, "allow");
	auto_free char *glob = mem_strdup(value_get_text(allow, "path"));
	unsigned int method = parse_method(value_get_text(allow, "method"));
	char *star = strrchr(glob, '*');

	if (value_get_item(allow, "query", 0)) {
		lose(shell, rule, "a rule on the query cannot be stated");
		return;
	}
	if (star && star > glob && !strchr("/*\\", star[-1]) && !star[1]) {
		*star = '\0';
		lose(shell, rule, "this path is kept without its final *");
	}
	star = strstr(glob, "/**/");
	if (!star) {
		add_requests(shell, endpoint, rule, method, glob);
		return;
	}
	lose(shell, rule, "the ** inside this path is kept for one to three segments");
	for (int segments = 1; segments <= 3; segments++) {
		auto_free char *path = mem_printf("%.*s%.*s%s", (int)(star - glob), glob,
						  2 * segments, "/*/*/*", star + strlen("/**"));

		add_requests(shell, endpoint, rule, method, path);
	}
}

static void read_requests(struct shell *shell, const struct endpoint *endpoint)
{
	const char *protocol = value_get_text(endpoint->node, "protocol");
	const char *access = value_get_text(endpoint->node, "access");
	unsigned int allowed = strcmp(access, "full") == 0	   ? ANY_METHOD
			       : strcmp(access, "read-write") == 0 ? READ_WRITE
			       : strcmp(access, "read-only") == 0  ? READ_ONLY
								   : 0;
	const struct value *rule;

	if (strcasecmp(protocol, "websocket") == 0 && allowed > READ_ONLY && !shell->denial_count) {
		add_requests(shell, endpoint, endpoint->node, GET, "**");
		return;
	}
	if (*protocol && strcasecmp(protocol, "rest") != 0) {
		lose(shell, endpoint->node,
		     "rules on the messages of this protocol cannot be stated");
		return;
	}
	if (!value_get_item(endpoint->node, "rules", 0))
		add_requests(shell, endpoint, endpoint->node, allowed, "**");
	for (size_t i = 0; (rule = value_get_item(endpoint->node, "rules", i)); i++)
		read_rule(shell, endpoint, rule);
}

static struct endpoint parse_host(const struct value *node, const char *host)
{
	struct endpoint endpoint = { node, cursor_of_text(host) };

	endpoint.inexact = import_parse(&dialect, endpoint.host, &endpoint.pattern);
	if (endpoint.inexact)
		import_widen(endpoint.host, &endpoint.pattern);
	return endpoint;
}

static bool may_share_a_host(const struct endpoint *own, const struct endpoint *other)
{
	if (other->inexact && own->pattern.kind == PATTERN_EXACT && other->host.size &&
	    !cursor_find(other->host, "**") && !import_glob_matches(other->host, &own->pattern))
		return false;
	return other->pattern.kind == PATTERN_ANY ||
	       pattern_covers(&own->pattern, &other->pattern) ||
	       pattern_covers(&other->pattern, &own->pattern);
}

static bool may_be_selected(const struct endpoint *endpoint, const struct value *selector)
{
	const struct value *node;
	size_t i;

	for (i = 0; i < SELECTORS_MAX && (node = value_get_item(selector, "exclude", i)); i++) {
		struct endpoint spared = parse_host(node, value_text(node));

		if (spared.inexact ? import_glob_matches(spared.host, &endpoint->pattern)
				   : pattern_covers(&spared.pattern, &endpoint->pattern))
			return false;
	}
	for (i = 0; (node = value_get_item(selector, "include", i)); i++) {
		struct endpoint taken = parse_host(node, value_text(node));

		if (i == SELECTORS_MAX || may_share_a_host(endpoint, &taken))
			return true;
	}
	return !i;
}

static bool may_have_middleware(struct shell *shell, const struct endpoint *endpoint)
{
	const struct value *node;

	for (size_t i = 0; (node = value_get_item(shell->document.root, "network_middlewares", i));
	     i++)
		if (i == MIDDLEWARES_MAX || may_be_selected(endpoint, value_get(node, "endpoints")))
			return true;
	return false;
}

static int read_endpoint(struct shell *shell, const struct endpoint *endpoint, struct error *err)
{
	struct import_place place = endpoint->node->place;
	const struct value *denial;
	bool bound = false;

	shell->denial_count = 0;
	for (const struct endpoint *other = shell->endpoints;
	     other < shell->endpoints + shell->count; other++) {
		if (!other->enforced || !ports_meet(&endpoint->ports, &other->ports) ||
		    !may_share_a_host(endpoint, other))
			continue;
		bound = true;
		for (size_t i = 0; (denial = value_get_item(other->node, "deny_rules", i)); i++) {
			auto_buffer struct buffer options = { 0 };

			if (i < DENIALS_MAX && spell_denial(other, denial, &options)) {
				if (other == endpoint &&
				    !import_rule(shell->import, denial->place, true,
						 &other->pattern, &other->ports,
						 buffer_text(&options)))
					import_deny(shell->import, place, &other->pattern,
						    &other->ports);
				continue;
			}
			if (shell->denial_count == DENIALS_MAX || i == DENIALS_MAX)
				return import_exceed(place, DENIALS_MAX, "deny rules for one host",
						     err);
			shell->denials[shell->denial_count++] = denial;
		}
	}
	if (value_get_item(endpoint->node, "allowed_ips", 0))
		import_lose(shell->import, place,
			    "a name cannot be held to allowed_ips; allow the name, with `private`");
	else if (endpoint->inexact)
		import_lose_host(shell->import, place, endpoint->host, endpoint->inexact);
	else if (may_have_middleware(shell, endpoint))
		import_lose(
			shell->import, place,
			"a middleware may refuse this host's requests, and outgate cannot run it");
	else if (!endpoint->ports.count)
		import_lose(shell->import, place, "this endpoint has no port");
	else if (endpoint->enforced)
		read_requests(shell, endpoint);
	else if (bound)
		import_lose(shell->import, place,
			    "another endpoint restricts requests to this host");
	else
		import_rule(shell->import, place, false, &endpoint->pattern, &endpoint->ports, "");
	return import_check_room(shell->import, place, err);
}

static void add_endpoint(struct shell *shell, const struct value *node)
{
	struct endpoint endpoint = parse_host(node, value_get_text(node, "host"));
	const struct value *listed = value_get_item(node, "ports", 0);
	uint16_t port;

	if (!listed && import_port(value_get_text(node, "port"), &port) && port)
		ports_add(&endpoint.ports, port, port);
	for (size_t i = 0; (listed = value_get_item(node, "ports", i)); i++)
		if (!import_port(value_text(listed), &port) || !port ||
		    !ports_add(&endpoint.ports, port, port))
			lose(shell, listed, "this port has no number, or is one too many");
	if (value_get(node, "protocol") &&
	    strcasecmp(value_get_text(node, "protocol"), "tcp") != 0) {
		endpoint.enforced = strcmp(value_get_text(node, "enforcement"), "enforce") == 0;
		if (!endpoint.enforced)
			import_note(
				shell->import, node->place,
				"without `enforcement: enforce`, OpenShell allows every request");
	} else if (value_get(node, "rules") || value_get(node, "access")) {
		import_note(shell->import, node->place,
			    "without a `protocol`, OpenShell allows every request");
	}
	shell->endpoints = mem_grow(shell->endpoints, shell->count, sizeof(endpoint));
	shell->endpoints[shell->count++] = endpoint;
}

static int add_policy(struct shell *shell, const struct value *policy, struct error *err)
{
	const struct value *node;
	bool for_all = false;

	for (size_t i = 0; (node = value_get_item(policy, "binaries", i)); i++)
		for_all |= !strcmp(value_get_text(node, "path"), "/**") ||
			   !strcmp(value_get_text(node, "path"), "**");
	if (!value_get_item(policy, "binaries", 0)) {
		lose(shell, policy,
		     "this lists no `binaries`, so no program may use its endpoints");
		return 0;
	}
	if (!for_all)
		lose(shell, value_get(policy, "binaries"),
		     "`binaries`: a rule holds for every program in the sandbox");
	for (size_t i = 0; (node = value_get_item(policy, "endpoints", i)); i++) {
		if (shell->count == ENDPOINTS_MAX)
			return import_exceed(node->place, ENDPOINTS_MAX, "endpoints", err);
		add_endpoint(shell, node);
	}
	return 0;
}

static void free_shell(struct shell *shell)
{
	document_free(&shell->document);
	free(shell->endpoints);
}

int import_openshell(struct import *import, struct import_place place, struct cursor content,
		     struct error *err)
{
	auto_with(free_shell) struct shell shell = { import };
	size_t first = import->rule_count;
	const struct value *root, *node;

	if (document_load(&shell.document, place, content, err) < 0)
		return -1;
	root = shell.document.root;
	import->understood |=
		value_get(root, "network_policies") || value_get(root, "filesystem_policy");
	for (size_t i = 0; (node = value_get_item(root, "network_policies", i)); i++)
		if (add_policy(&shell, node, err) < 0)
			return -1;
	for (size_t i = 0; i < shell.count; i++)
		if (read_endpoint(&shell, &shell.endpoints[i], err) < 0)
			return -1;
	return import_unite(import, first, err);
}
