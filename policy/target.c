#include "policy/target.h"

#include <ctype.h>

#include "policy/push.h"
#include "policy/terms/words.h"

/* [SCHEME://]HOST[:PORTS][PATH] */
struct parts {
	uint16_t scheme_port; /* 0 if it is no URL */
	struct cursor host, ports, path;
	bool has_ports;
};

static bool is_scheme_byte(uint8_t byte)
{
	return isalnum(byte) || byte == '+';
}

static int take_scheme(struct cursor *text, uint16_t *port, struct error *err)
{
	struct cursor rest = *text, scheme = cursor_span(&rest, is_scheme_byte);

	if (!cursor_accept(&rest, "://"))
		return 0;
	if (cursor_is_nocase(scheme, "https"))
		*port = PORT_HTTPS;
	else if (cursor_is_nocase(scheme, "http"))
		*port = PORT_HTTP;
	else
		return error_set(err,
				 "only http:// and https:// imply a port; write HOST:PORT "
				 "instead of \"%.*s://\"",
				 WORD(scheme));
	*text = rest;
	return 0;
}

/* A name, an address or a range. Bare IPv6 must end in a /PREFIX: ::1:443 is unclear. */
static int take_host(struct cursor *text, bool in_url, struct cursor *host, struct error *err)
{
	struct cursor rest = *text, probe = *text, first = cursor_before(&probe, "/?");
	struct ip address;
	bool bare = ip_parse(first, &address) && address.family == AF_INET6;
	uint64_t prefix;

	if (bare && !probe.size)
		return error_set(err, "write an IPv6 address in brackets: [%.*s]", WORD(first));
	if (bare)
		rest = probe;
	else if (!cursor_accept(&rest, "[") || !cursor_until(&rest, ']', &first))
		first = cursor_before(&rest, ":/?");
	probe = rest;
	if (!in_url && cursor_accept(&probe, "/") && cursor_decimal(&probe, UINT32_MAX, &prefix) &&
	    ip_parse(first, &address))
		rest = probe;
	return cursor_take(text, text->size - rest.size, host) ? 0 : -1;
}

static int split(struct cursor word, struct parts *parts, struct error *err)
{
	struct cursor probe;

	*parts = (struct parts){ 0 };
	if (take_scheme(&word, &parts->scheme_port, err) < 0)
		return -1;
	probe = word;
	/* Not shown, since it may hold a password. */
	if (words_hold(cursor_before(&probe, "/?"), "@"))
		return error_set(err, "the host has a user name before it; remove all up to the @");
	if (take_host(&word, parts->scheme_port, &parts->host, err) < 0)
		return -1;
	parts->has_ports = cursor_accept(&word, ":");
	if (parts->has_ports)
		parts->ports = cursor_before(&word, "/?");
	parts->path = word;
	return 0;
}

static int parse_parts(const struct parts *parts, struct pattern *pattern, struct ports *ports,
		       struct error *err)
{
	if (words_hold(parts->host, ",;|"))
		return error_set(err,
				 "\"%.*s\" is a list; give each host a line or option of its own",
				 WORD(parts->host));
	if (pattern_parse(parts->host, pattern, err) < 0)
		return -1;
	if (parts->has_ports)
		return ports_parse(parts->ports, ports, err);
	ports->count = 0;
	ports->form = parts->scheme_port ? PORTS_NAMED : PORTS_IMPLIED;
	if (parts->scheme_port)
		ports_add(ports, parts->scheme_port, parts->scheme_port);
	return 0;
}

int target_parse_rule(struct cursor word, struct pattern *pattern, struct ports *ports,
		      struct error *err)
{
	struct cursor path;
	struct parts parts;

	if (split(word, &parts, err) < 0 || parse_parts(&parts, pattern, ports, err) < 0)
		return -1;
	if (!parts.path.size || cursor_is(parts.path, "/"))
		return 0;
	path = cursor_before(&parts.path, "?#");
	return error_set(err,
			 "a rule names a host, not a URL with a path; write \"%s\" for the whole "
			 "host, or \"allow %s paths=%.*s\" for that path",
			 pattern_format(pattern).text, pattern_format(pattern).text,
			 WORD(path.size ? path : cursor_of_text("/")));
}

int target_parse_method(struct cursor word, char method[METHOD_SIZE_MAX + 1], struct error *err)
{
	size_t size = MIN(word.size, METHOD_SIZE_MAX);

	for (size_t i = 0; i < size; i++)
		method[i] = (char)toupper(word.data[i]);
	method[size] = '\0';
	if (size < word.size || !path_is_method(cursor_of(method, size)))
		return error_set(err,
				 "\"%.*s\" is not a method that can be judged, as GET or POST is",
				 WORD(word));
	return 0;
}

bool target_as_destination(const struct pattern *pattern, const struct ports *ports,
			   struct destination *to)
{
	const struct port_range port = ports->count ? ports->ranges[0] : (struct port_range){ 0 };

	if (pattern->kind == PATTERN_RANGE
		    ? pattern->range.prefix != ip_size(&pattern->range.first) * 8
		    : pattern->kind != PATTERN_EXACT)
		return false;
	*to = (struct destination){ pattern->name, pattern->range.first, port.first };
	return ports->count <= 1 && port.first == port.last;
}

static int parse_destination(const struct parts *parts, struct destination *destination,
			     struct error *err)
{
	struct pattern pattern;
	struct ports ports;

	if (parse_parts(parts, &pattern, &ports, err) < 0)
		return -1;
	if (!target_as_destination(&pattern, &ports, destination))
		return error_set(err, "name one host and one port here, not a pattern or a range");
	destination->port = destination->port ?: PORT_HTTPS;
	return 0;
}

static bool is_bad_name(struct cursor host)
{
	struct pattern pattern;
	struct error ignored;

	return host.size && !words_hold(host, "*/") && pattern_parse(host, &pattern, &ignored) < 0;
}

int target_parse(struct cursor word, struct cursor method, struct target *target, struct error *err)
{
	struct cursor path;
	struct parts parts = { .host = word };
	struct ip address;

	*target = (struct target){ 0 };
	/* One address has no list of ports to be confused with, so it may go without brackets. */
	if (!ip_parse(word, &address) && split(word, &parts, err) < 0)
		return -1;
	if (parse_destination(&parts, &target->destination, err) < 0) {
		target->bad_name = is_bad_name(parts.host);
		return -1;
	}
	path = cursor_before(&parts.path, "?#");
	if (path.size && path.data[0] != '/')
		return error_set(err, "\"%.*s\" is neither HOST:PORT nor a URL", WORD(word));
	if (!method.size && !path.size && !parts.scheme_port)
		return 0;
	if (target_parse_method(method.size ? method : cursor_of_text("GET"), target->method, err) <
	    0)
		return -1;
	target->path = path.size ? mem_strndup(path.data, path.size) : mem_strdup("/");
	overrides_read_query(&target->overrides, cursor_of_text(target->method),
			     cursor_before(&parts.path, "#"));
	return 0;
}

int target_parse_ref(struct cursor word, struct strings *refs, struct error *err)
{
	struct cursor name = word;

	cursor_accept(&name, ":");
	if (!push_is_ref(name))
		return error_set(err, "\"%.*s\" is not a ref in full, like refs/heads/main",
				 WORD(word));
	strings_take(refs, mem_strndup(word.data, word.size));
	return 0;
}

int target_make_push(struct target *target, const struct strings *refs, struct error *err)
{
	if (!refs->count)
		return 0;
	if (!target->path)
		return error_set(err, "a push needs the URL of a repository");
	if (!push_is_path(cursor_of_text(target->path))) {
		auto_free char *folder = target->path;

		target->path = mem_printf("%s%sgit-receive-pack", folder,
					  cursor_ends_with(cursor_of_text(folder), "/") ? "" : "/");
	}
	strcpy(target->method, "POST");
	strings_add_all(&target->refs, refs);
	return 0;
}

void target_free(struct target *target)
{
	strings_free(&target->refs);
	free(take_pointer(&target->path));
	overrides_free(&target->overrides);
}

char *target_format(const struct target *target)
{
	return mem_printf("%s%s%s%s", target->method, target->path ? " " : "",
			  destination_format(&target->destination).text,
			  target->path ? target->path : "");
}

struct decision target_decide(const struct judge *judge, const struct target *target,
			      const struct ip_list *own)
{
	struct verdict connection = judge_destination(judge, &target->destination, own);
	const struct decision_request request = {
		.to = &target->destination,
		.sent = { cursor_of_text(target->method),
			  cursor_of_text(target->path ? target->path : "") },
		.overrides = target->overrides,
		.refs = &target->refs,
	};

	if (connection.reason || !target->path)
		return (struct decision){ connection, request.sent };
	return decision_make(judge, &request);
}
