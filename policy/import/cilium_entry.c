/* One entry of a Cilium rule: each of its destinations, on each of its ports. */
#include "base/ascii.h"
#include "policy/import/cilium.h"
#include "policy/terms/path.h"

#define LOOKUPS_MAX 4096
#define EXCEPTIONS_MAX 256

static const struct import_dialect dialect = { .has_two_stars = true,
					       .has_any = true,
					       .has_words = true };

/* An item of toPorts, which may be NULL for all, with its TCP ports. */
struct scope {
	const struct value *node;
	struct ports ports;
};

static void lose(const struct cilium *reader, const struct value *node, const char *why)
{
	import_lose(reader->import, node->place, why);
}

static const char *selector_text(const struct value *selector)
{
	const struct value *name = value_get(selector, "matchName");

	return value_text(name ? name : value_get(selector, "matchPattern"));
}

void cilium_add_lookups(struct cilium *reader, const struct value *egress)
{
	const struct value *entry, *scope, *rule;

	for (size_t i = 0; (entry = value_item(egress, i)); i++)
		for (size_t j = 0; (scope = value_get_item(entry, "toPorts", j)); j++)
			for (size_t k = 0;
			     reader->lookups.count < LOOKUPS_MAX &&
			     (rule = value_get_item(value_get(scope, "rules"), "dns", k));
			     k++)
				strings_add(&reader->lookups, selector_text(rule));
}

/* Cilium learns a name's addresses only from a question that its `dns` rules let through. */
static bool may_resolve(const struct cilium *reader, const struct pattern *pattern)
{
	for (size_t i = 0; i < reader->lookups.count; i++) {
		struct cursor text = cursor_of_text(reader->lookups.items[i]);
		struct pattern lookup;

		if (import_parse(&dialect, text, &lookup) ? import_glob_matches(text, pattern)
							  : pattern_covers(&lookup, pattern))
			return true;
	}
	return !reader->lookups.count;
}

/* Without its anchors, as it must match the whole anyway. */
static struct cursor get_regex(const struct value *rule, const char *key)
{
	struct cursor regex = cursor_of_text(value_get_text(rule, key));

	if (regex.size > 2) {
		cursor_accept(&regex, "^");
		regex.size -= cursor_ends_with(regex, "$");
	}
	return regex;
}

/* Both are regular expressions. The path's is matched with the query, which outgate ignores. */
static const char *format_request(const struct value *rule, const struct pattern *pattern,
				  struct buffer *options)
{
	struct cursor methods = get_regex(rule, "method"), method;
	struct cursor path = get_regex(rule, "path");
	const struct value *host = value_get(rule, "host");
	const char *lead = " methods=";

	if (value_get(rule, "headers") || value_get(rule, "headerMatches") ||
	    (host &&
	     (pattern->kind != PATTERN_EXACT || strcmp(value_text(host), pattern->name.text) != 0)))
		return "a rule on a request's headers cannot be stated";
	if (cursor_ends_with(methods, ")") && cursor_accept(&methods, "("))
		methods.size--;
	for (; !cursor_is(methods, ".*") && cursor_split(&methods, '|', &method); lead = ",") {
		struct cursor rest = method;

		cursor_span(&rest, ascii_is_letter);
		if (rest.size || !path_is_method(method))
			return "this method is a regular expression that a policy cannot state";
		buffer_printf(options, "%s%.*s", lead, (int)method.size, (const char *)method.data);
	}
	if (!path.size || cursor_is(path, ".*") || cursor_is(path, "/.*"))
		return NULL;
	if (!cursor_ends_with(path, ".*"))
		return "only a path that ends in .* can be stated, as paths= would allow any query";
	buffer_add_text(options, " paths=");
	for (path.size -= 2; path.size; path = cursor_of(path.data + 1, path.size - 1)) {
		cursor_accept(&path, cursor_find(path, "\\.") == path.data ? "\\" : "");
		if (!ascii_is_name_byte(path.data[0]) && !strchr("/~@:", path.data[0]))
			return "this path is a regular expression that a policy cannot state";
		buffer_add(options, path.data, 1);
	}
	buffer_add_text(options, "*");
	return NULL;
}

static void add_requests(const struct cilium *reader, const struct scope *scope,
			 const struct value *node, const struct pattern *pattern,
			 const char *protocol)
{
	const struct value *rules = value_get(scope->node, "rules"), *rule;
	size_t count = 0;

	for (; (rule = value_get_item(rules, "http", count)); count++) {
		auto_buffer struct buffer options = { 0 };
		const char *why;

		/* Unless it opens TLS, Cilium's proxy understands only plain HTTP. */
		buffer_add_text(&options,
				value_get(scope->node, "terminatingTLS") ? " as=tls" : " as=http");
		why = format_request(rule, pattern, &options);
		if (why)
			lose(reader, rule, why);
		else
			import_rule(reader->import, rule->place, false, pattern, &scope->ports,
				    buffer_text(&options));
	}
	if (!count && value_item(rules, 0))
		lose(reader, rules,
		     "of Cilium's rules on requests, only those for HTTP can be stated");
	else if (!count)
		import_rule(reader->import, node->place, reader->deny, pattern, &scope->ports,
			    protocol);
}

static void add(const struct cilium *reader, const struct scope *scope, const struct value *node,
		const struct pattern *pattern)
{
	const struct value *name;
	struct pattern server;

	if (reader->deny) {
		import_deny(reader->import, node->place, pattern, &scope->ports);
		return;
	}
	if (!value_get_item(scope->node, "serverNames", 0))
		add_requests(reader, scope, node, pattern, "");
	for (size_t i = 0; (name = value_get_item(scope->node, "serverNames", i)); i++) {
		const char *why = import_parse(&dialect, cursor_of_text(value_text(name)), &server);

		if (why || pattern->kind == PATTERN_RANGE)
			lose(reader, name,
			     why ? why : "a server name at an address cannot be stated");
		else if (pattern_covers(pattern, &server))
			add_requests(reader, scope, name, &server, " as=tls");
		else if (pattern_covers(&server, pattern))
			add_requests(reader, scope, node, pattern, " as=tls");
	}
}

/* For a denial whose destinations are unknown, this is the only safe reading. */
static void add_everything(const struct cilium *reader, const struct scope *scope,
			   const struct value *node)
{
	add(reader, scope, node, &(struct pattern){ PATTERN_ANY });
	if (!reader->deny) {
		if (!value_get_item(scope->node, "serverNames", 0))
			lose(reader, node, "Cilium also allows any address that is given as such");
		return;
	}
	add(reader, scope, node, &(struct pattern){ PATTERN_RANGE, .range.first.family = AF_INET });
	add(reader, scope, node,
	    &(struct pattern){ PATTERN_RANGE, .range.first.family = AF_INET6 });
}

static void add_unknown(const struct cilium *reader, const struct scope *scope,
			const struct value *node)
{
	lose(reader, node,
	     reader->deny
		     ? "what this denies is not in the file, so everything is denied on its ports"
		     : "these destinations are not in the file, or are no range of addresses");
	if (reader->deny)
		add_everything(reader, scope, node);
}

static bool parse_range(const struct value *node, struct ip_range *range)
{
	struct cursor text = cursor_of_text(value_text(node)), address = { 0 };
	uint64_t prefix;
	struct ip ip;

	if (!cursor_split(&text, '/', &address) || !ip_parse(address, &ip))
		return false;
	prefix = ip_size(&ip) * 8;
	if (text.size && (!cursor_decimal(&text, prefix, &prefix) || text.size))
		return false;
	*range = ip_range_of(&ip, (unsigned int)prefix);
	return true;
}

/* An exception is no denial, since another entry may allow it. So the range is split around it. */
static void add_range(const struct cilium *reader, const struct scope *scope,
		      const struct value *node, struct ip_range range)
{
	const struct value *exception;
	struct ip_range hole;
	bool whole = true;

	for (size_t i = 0; (exception = value_get_item(node, "except", i)); i++) {
		if (i == EXCEPTIONS_MAX || !parse_range(exception, &hole)) {
			add_unknown(reader, scope, exception);
			return;
		}
		if (ip_range_covers(&hole, &range))
			return;
		whole &= !ip_in_range(&hole.first, &range);
	}
	if (whole) {
		add(reader, scope, node, &(struct pattern){ PATTERN_RANGE, .range = range });
	} else if (reader->import->rule_count <= IMPORT_RULES_MAX) {
		range.prefix++;
		add_range(reader, scope, node, range);
		range.first.bytes[(range.prefix - 1) / 8] |=
			(uint8_t)(0x80 >> (range.prefix - 1) % 8);
		add_range(reader, scope, node, range);
	}
}

static void add_cidr(const struct cilium *reader, const struct scope *scope,
		     const struct value *node)
{
	const struct value *cidr = value_get(node, "cidr");
	struct ip_range range;

	if (!parse_range(cidr ? cidr : node, &range)) {
		add_unknown(reader, scope, node);
		return;
	}
	if (!reader->deny)
		(range.prefix ? import_note : import_lose)(
			reader->import, node->place,
			"an address rule does not allow the names that resolve there; list those");
	add_range(reader, scope, node, range);
}

static void add_fqdn(const struct cilium *reader, const struct scope *scope,
		     const struct value *node)
{
	struct cursor text = import_trim(cursor_of_text(selector_text(node)));
	struct pattern pattern;
	const char *why = import_parse(&dialect, text, &pattern);

	if (reader->deny) {
		if (why)
			import_widen(text, &pattern);
		add(reader, scope, node, &pattern);
	} else if (!why && !may_resolve(reader, &pattern)) {
		lose(reader, node, "no `dns` rule here lets the pod resolve all that this names");
	} else if (!why) {
		add(reader, scope, node, &pattern);
	} else {
		import_lose_host(reader->import, node->place, text, why);
	}
}

static void add_entity(const struct cilium *reader, const struct scope *scope,
		       const struct value *node)
{
	struct cursor name = cursor_of_text(value_text(node));

	if (cursor_is(name, "world") || cursor_is(name, "all"))
		add_everything(reader, scope, node);
	else if (cursor_accept(&name, "world"))
		add_unknown(reader, scope, node);
	else if (reader->deny)
		import_note(
			reader->import, node->place,
			"the cluster is taken to have private addresses that no rule here names");
	else if (!cursor_is(name, "none"))
		lose(reader, node, "this is in the cluster; allow its name, with `private`");
}

static const struct selector {
	const char *key;
	void (*add)(const struct cilium *reader, const struct scope *scope,
		    const struct value *node);
} selectors[] = {
	{ "toFQDNs", add_fqdn },      { "toCIDR", add_cidr },	     { "toCIDRSet", add_cidr },
	{ "toEntities", add_entity }, { "toEndpoints", add_entity }, { "toServices", add_entity },
	{ "toNodes", add_entity },    { "toGroups", add_unknown },
};

static void add_destinations(const struct cilium *reader, const struct scope *scope,
			     const struct value *entry)
{
	const struct value *node;
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(selectors) && scope->ports.count; i++) {
		any |= value_get(entry, selectors[i].key) != NULL;
		for (size_t j = 0; (node = value_get_item(entry, selectors[i].key, j)) &&
				   reader->import->rule_count <= IMPORT_RULES_MAX;
		     j++)
			selectors[i].add(reader, scope, node);
	}
	if (!any && scope->node && scope->ports.count)
		add_everything(reader, scope, entry);
}

static void add_port(const struct cilium *reader, const struct value *node, struct ports *ports)
{
	struct cursor protocol = cursor_of_text(value_get_text(node, "protocol"));
	uint16_t first = 0, last = 0;
	bool known = import_port(value_get_text(node, "port"), &first) &&
		     (!value_get(node, "endPort") ||
		      import_port(value_get_text(node, "endPort"), &last));

	last = !first ? UINT16_MAX : last > first ? last : first;
	if (!reader->deny && first == PORT_DNS && last == PORT_DNS) {
		import_note(reader->import, node->place,
			    "DNS needs no rule, as outgate answers for the names that are allowed");
	} else if (protocol.size && !cursor_is_nocase(protocol, "TCP") &&
		   !cursor_is_nocase(protocol, "ANY")) {
		if (!reader->deny)
			lose(reader, node, "outgate passes only TCP");
	} else if (!known || !ports_add(ports, first ? first : 1, last)) {
		lose(reader, node, "this port has no number, or is one too many");
		if (reader->deny)
			*ports = import_every_port;
	}
}

static bool is_known_key(const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(selectors); i++)
		if (strcmp(key, selectors[i].key) == 0)
			return true;
	return strcmp(key, "toPorts") == 0 || strcmp(key, "icmps") == 0;
}

int cilium_read_entry(struct cilium *reader, const struct value *entry, struct error *err)
{
	struct import_place place = entry->place;
	const struct value *port, *value;
	struct scope scope;
	size_t count = 0;

	for (size_t i = 0; (value = value_item(entry, i)); i++) {
		if (is_known_key(value_key(entry, i)) && value->kind == VALUE_SEQUENCE)
			continue;
		if (reader->deny)
			return import_fail(place, "this denial has a field that is not understood",
					   err);
		import_lose(reader->import, place,
			    "this rule has a field that a policy cannot state");
		return 0;
	}
	for (; (scope.node = value_get_item(entry, "toPorts", count)); count++) {
		bool listed = value_get_item(scope.node, "ports", 0);

		scope.ports = listed || !reader->deny ? (struct ports){ 0 } : import_every_port;
		for (size_t i = 0; (port = value_get_item(scope.node, "ports", i)); i++)
			add_port(reader, port, &scope.ports);
		if (!reader->deny && (!listed || value_get(scope.node, "listener")))
			lose(reader, scope.node,
			     "this has no ports, or leads to a listener of Envoy's");
		else
			add_destinations(reader, &scope, entry);
		if (import_check_room(reader->import, place, err) < 0)
			return -1;
	}
	if (value_get(entry, "icmps") && !reader->deny)
		import_lose(reader->import, place, "outgate passes only TCP");
	if (!count && !value_get(entry, "icmps"))
		add_destinations(reader, &(struct scope){ NULL, import_every_port }, entry);
	return import_check_room(reader->import, place, err);
}
