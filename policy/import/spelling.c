/* Hosts, ports and URLs as other tools spell them. No message here repeats its input. */
#include <fnmatch.h>

#include "policy/import/reader.h"

bool import_port(const char *text, uint16_t *port)
{
	uint64_t number = 0;
	bool valid = cursor_is_decimal(cursor_of_text(text), UINT16_MAX, &number);

	*port = (uint16_t)number;
	return valid;
}

static char *as_path(struct cursor name)
{
	char *path = mem_strndup(name.data, name.size - cursor_ends_with(name, "."));

	for (char *dot = path; (dot = strchr(dot, '.'));)
		*dot = '/';
	return path;
}

bool import_glob_matches(struct cursor glob, const struct pattern *pattern)
{
	auto_free char *wanted = as_path(glob), *name = as_path(cursor_of_text(pattern->name.text));

	return pattern->kind == PATTERN_EXACT && glob.size <= NAME_SIZE_MAX &&
	       fnmatch(wanted, name, FNM_PATHNAME | FNM_CASEFOLD) == 0;
}

/* Splits HOST[:PORT]. The port is 0 if there is none. */
static bool split_port(struct cursor *host, uint64_t *port)
{
	const uint8_t *colon = host->size ? memrchr(host->data, ':', host->size) : NULL;
	struct cursor digits;

	*port = 0;
	if (!colon || host->data[host->size - 1] == ']')
		return true;
	digits = cursor_of(colon + 1, (size_t)(host->data + host->size - colon) - 1);
	host->size = (size_t)(colon - host->data);
	return cursor_decimal(&digits, UINT16_MAX, port) && !digits.size && *port;
}

static bool parse_host(struct cursor host, struct pattern *pattern)
{
	struct destination destination;
	struct error unused;

	*pattern = (struct pattern){ PATTERN_EXACT };
	if (!destination_parse(host, 0, &destination))
		return name_parse_unicode(host, &pattern->name, &unused) == 0;
	pattern->name = destination.name;
	if (!destination.name.size) {
		pattern->kind = PATTERN_RANGE;
		pattern->range = ip_range_of(&destination.address,
					     (unsigned int)ip_size(&destination.address) * 8);
	}
	return !destination.port;
}

const char *import_parse(const struct import_dialect *dialect, struct cursor text,
			 struct pattern *pattern)
{
	bool deep = dialect->has_two_stars && cursor_accept(&text, "**.");
	bool star = deep || cursor_accept(&text, "*."), dot = !star && cursor_accept(&text, ".");

	*pattern = (struct pattern){ PATTERN_ANY };
	if (dialect->has_any && !star && !dot && cursor_is(text, "*"))
		return NULL;
	if (star && !deep && dialect->has_two_stars)
		return "there * is one label, and here it would be any depth; list the names";
	if (star && !deep && !dialect->has_star)
		return "that tool gives *. no meaning; it spells a domain's subdomains .example.com";
	if (dot && !dialect->has_dot)
		return "that tool gives a leading dot no meaning; it spells subdomains *.example.com";
	if (cursor_find(text, "*"))
		return "a wildcard can stand only for whole labels at the start; list the names";
	if (!parse_host(text, pattern) || (pattern->kind == PATTERN_RANGE && (star || dot)))
		return "this is not a host name or an address";
	if (pattern->kind == PATTERN_RANGE || import_is_loopback(pattern))
		return NULL;
	/* A lone word is more likely a title, or a password in the wrong file, than a host. */
	if (!star && !dot && !dialect->has_words && !strchr(pattern->name.text, '.'))
		return "a word without a dot is not taken for a host; if it is one, add it by hand";
	if (star)
		pattern->kind = PATTERN_BELOW;
	else if (dot || dialect->plain_is_tree)
		pattern->kind = PATTERN_TREE;
	return NULL;
}

void import_widen(struct cursor glob, struct pattern *pattern)
{
	struct cursor passed;

	while (cursor_until(&glob, '*', &passed))
		continue;
	if (cursor_until(&glob, '.', &passed) && parse_host(glob, pattern) &&
	    pattern->kind == PATTERN_EXACT)
		pattern->kind = PATTERN_BELOW;
	else
		*pattern = (struct pattern){ PATTERN_ANY };
}

int import_pattern(struct import *import, struct import_place place,
		   const struct import_dialect *dialect, bool deny, struct cursor text,
		   struct error *err)
{
	struct pattern pattern = { PATTERN_ANY };
	const char *ports = dialect->ports, *why = NULL;
	auto_free char *own_port = NULL;
	struct error scratch;
	uint64_t port;

	if (!split_port(&text, &port))
		why = "this is not a host with a port from 1 to 65535";
	else if (port && !dialect->has_ports)
		why = "that tool takes no port in a pattern";
	else if (!deny || !cursor_is(text, "*"))
		why = import_parse(dialect, text, &pattern);
	if (why && deny && cursor_find(text, "*")) {
		import_widen(text, &pattern);
		import_lose_host(
			import, place, text,
			"no pattern says this denial, so all of the domain around it is denied");
		why = NULL;
	}
	if (!why && !deny && port == PORT_DNS)
		why = IMPORT_DNS_NOTE;
	if (port)
		ports = own_port = mem_printf("%u", (unsigned int)port);
	else if (deny)
		ports = NULL;
	if (!why)
		why = import_add(import, place, deny, &pattern, ports, &scratch);
	if (why && deny) {
		auto_free char *message = mem_printf("this denial cannot be kept: %s", why);

		return import_fail(place, message, err);
	}
	if (why)
		import_lose_host(import, place, text, why);
	return import_check_room(import, place, err);
}

/* What follows the last @, or all of it. */
static struct cursor after_credentials(struct cursor text)
{
	struct cursor dropped;

	while (cursor_until(&text, '@', &dropped))
		continue;
	return text;
}

/*
 * A password with an unescaped / ends the authority early (RFC 3986, 3.2), and its first part would
 * be printed as the host. An @ in a true path, as in /@scope/ or /feed@Local/, has no host after
 * it.
 */
static bool hides_a_host(struct cursor host, struct cursor path)
{
	struct cursor later = after_credentials(path), segment;

	if (later.size == path.size)
		return false;
	segment = cursor_before(&later, "/?#\\");
	return cursor_find(segment, ".") || cursor_find(segment, ":") || !cursor_find(host, ".");
}

static const char *add_url(struct import *import, struct import_place place, struct cursor url,
			   struct error *scratch)
{
	struct cursor scheme, host;
	struct pattern pattern;
	char ports[sizeof("65535")];
	uint64_t port;

	if (!cursor_until(&url, ':', &scheme) || !cursor_accept(&url, "//") ||
	    !(cursor_is_nocase(scheme, "https") || cursor_is_nocase(scheme, "http")))
		return "this is not an http or https URL";
	host = after_credentials(cursor_before(&url, "/?#\\"));
	if (hides_a_host(host, url))
		return "the URL's host is unclear; percent-encode any / ? or # in its password";
	if (cursor_find(host, "$"))
		return "the URL's host comes from a variable";
	if (!split_port(&host, &port) || !parse_host(host, &pattern))
		return "the URL has no valid host and port";
	if (!port)
		port = cursor_is_nocase(scheme, "https") ? 443 : 80;
	snprintf(ports, sizeof(ports), "%u", (uint16_t)port);
	return import_add(import, place, false, &pattern, ports, scratch);
}

void import_url(struct import *import, struct import_place place, struct cursor url)
{
	static const char *const local[] = { "file:", "cdrom:", "copy:", "/", "./", "../", "~" };
	struct error scratch;
	const char *why;

	for (size_t i = 0; i < ARRAY_SIZE(local); i++)
		if (cursor_accept(&url, local[i]))
			return;
	why = add_url(import, place, url, &scratch);
	if (why)
		import_lose(import, place, why);
}
