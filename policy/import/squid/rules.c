/*
 * From Squid's verdicts to rules. The ports fall into runs that no ACL divides, and a class of
 * hosts gets a grant for each run. Hosts are taken from the top down, and each gets rules only
 * where its grants differ from what the rules above it give, since the most specific allow decides.
 */
#include "policy/import/squid/squid.h"

#define PORT_NNTPS 563

/* A grant. With no method's bit set, all are allowed. */
enum {
	OPEN = 1,
	AS_TLS = 2,
	AS_HTTP = 4,
	DENIED = 8, /* by a rule, under which no allow has any effect */
	METHODS_SHIFT = 8,
};

struct grants {
	const char *key;
	struct import_place place; /* of a line that allows some */
	uint32_t by_run[];
};

struct writer {
	struct squid_config *config;
	struct import *out;
	struct port_range *runs;
	size_t run_count;
	struct map known; /* grants, by what each ACL says of the class, or by their own values */
};

static void free_writer(struct writer *writer)
{
	free(writer->runs);
	map_free(&writer->known);
}

static void find_runs(struct writer *writer)
{
	static const uint16_t apart[] = { PORT_SSH, PORT_HTTP, PORT_HTTPS };
	auto_free bool *starts = mem_alloc(PORT_END + 1);

	starts[1] = true;
	for (size_t i = 0; i < ARRAY_SIZE(apart); i++)
		starts[apart[i]] = starts[apart[i] + 1] = true;
	for (size_t i = 0; i < writer->config->acls.count; i++) {
		const struct squid_acl *acl = writer->config->acls.items[i];

		for (size_t j = 0; j < acl->port_count; j++)
			starts[acl->ports[j].first] = starts[acl->ports[j].last + 1] = true;
	}
	for (uint32_t port = 1; port < PORT_END; port++) {
		if (starts[port]) {
			writer->runs =
				mem_grow(writer->runs, writer->run_count, sizeof(*writer->runs));
			writer->runs[writer->run_count++].first = (uint16_t)port;
		}
		writer->runs[writer->run_count - 1].last = (uint16_t)port;
	}
	writer->config->steps += PORT_END;
}

static void lose_in_doubt(struct writer *writer, const struct squid_line *line, const char *why)
{
	import_lose(
		writer->out, line->place,
		why ? why
		    : "this line has a condition that a policy cannot state, so whatever hangs on it "
		      "is left out");
}

static bool allows(struct writer *writer, const struct squid_request *request,
		   struct import_place *by)
{
	struct squid_verdict verdict = squid_judge(writer->config, request);

	if (verdict.allowed == MAYBE)
		lose_in_doubt(writer, verdict.line, verdict.why);
	if (verdict.allowed == YES)
		*by = verdict.line->place;
	return verdict.allowed == YES;
}

static uint32_t grant_requests(struct writer *writer, struct squid_request request,
			       enum squid_form form, struct import_place *by)
{
	size_t count = writer->config->methods.count;
	uint32_t methods = 0, other = 1U << count;

	request.form = form;
	for (request.method = 1; request.method <= count; request.method++)
		methods |= (uint32_t)allows(writer, &request, by) << request.method;
	if (methods == 2 * other - 2)
		return OPEN;
	if (methods & other)
		import_lose(writer->out, *by,
			    "all methods but some are allowed here; only the usual ones are kept");
	methods &= ~other;
	return methods ? OPEN | methods << METHODS_SHIFT : 0;
}

static uint32_t grant_tunnel(struct writer *writer, struct squid_request request,
			     struct import_place *by)
{
	struct squid_ends ends;
	uint32_t grant;

	if (!allows(writer, &request, by))
		return 0;
	ends = squid_follow_bump(writer->config, request);
	grant = ends.bumped ? grant_requests(writer, request, SQUID_HTTPS, by) : OPEN;
	if (ends.doubt && (ends.terminated ? ends.spliced || ends.bumped : grant != OPEN))
		lose_in_doubt(writer, ends.doubt, NULL);
	return !grant || ends.terminated ? 0 : grant | (ends.read ? AS_TLS : 0);
}

static bool is_for_tls(struct port_range run)
{
	return run.first == run.last && (run.first % 1000 == PORT_HTTPS || run.first == PORT_NNTPS);
}

/* Port 443 is for TLS and port 80 for HTTP, as in any policy. Another is held to what Squid takes.
 */
static uint32_t grant_run(struct writer *writer, bool to_name, struct port_range run,
			  struct import_place *by)
{
	const struct squid_request request = { SQUID_TUNNEL, to_name, run.first };
	uint32_t plain, tunnel;

	if (run.first == PORT_HTTPS)
		return grant_tunnel(writer, request, by) & ~(uint32_t)AS_TLS;
	plain = grant_requests(writer, request, SQUID_HTTP, by);
	if (run.first == PORT_HTTP && plain)
		return plain;
	tunnel = grant_tunnel(writer, request, by);
	if (!tunnel)
		return plain ? plain | AS_HTTP : 0;
	if (tunnel == OPEN && (plain == OPEN || run.first == PORT_SSH))
		return OPEN;
	if (plain || (tunnel == OPEN && !is_for_tls(run)))
		import_lose(
			writer->out, *by,
			"on some ports Squid takes more than TLS, but not everything; those are "
			"held to as=tls");
	return tunnel | AS_TLS;
}

static struct grants *make_grants(struct writer *writer, const char *key)
{
	writer->config->steps += writer->run_count * sizeof(uint32_t);
	return map_get(&writer->known, key,
		       sizeof(struct grants) + writer->run_count * sizeof(uint32_t));
}

static const struct grants *find_grants(struct writer *writer, const struct pattern *hosts,
					const struct squid_host *host)
{
	struct squid_config *config = writer->config;
	auto_free char *key = mem_alloc(config->acls.count + 2);
	bool to_name = hosts->kind != PATTERN_RANGE;
	struct grants *grants;

	squid_set_hosts(config, hosts, host);
	key[0] = to_name ? 'n' : 'a';
	for (size_t i = 0; i < config->acls.count; i++) {
		const struct squid_acl *acl = config->acls.items[i];

		key[i + 1] = (char)('0' + acl->tunnel * 3 + acl->request);
	}
	grants = map_find(&writer->known, key);
	if (grants)
		return grants;
	grants = make_grants(writer, key);
	for (size_t i = 0; i < writer->run_count && config->steps < SQUID_STEPS_MAX; i++)
		grants->by_run[i] = grant_run(writer, to_name, writer->runs[i], &grants->place);
	return grants;
}

static void format_options(const struct writer *writer, uint32_t grant, struct buffer *options)
{
	const struct strings *methods = &writer->config->methods;
	const char *lead = " methods=";

	buffer_add_text(options, grant & AS_TLS ? " as=tls" : grant & AS_HTTP ? " as=http" : "");
	for (size_t i = 1; i < methods->count; i++) {
		if (grant >> METHODS_SHIFT >> i & 1) {
			buffer_printf(options, "%s%s", lead, methods->items[i]);
			lead = ",";
		}
	}
}

/* Writes the runs of `changes` that hold `grant`, and clears them. */
static void write_rule(struct writer *writer, struct import_place place,
		       const struct pattern *pattern, uint32_t *changes, uint32_t grant, bool every)
{
	auto_buffer struct buffer options = { 0 };
	struct ports ports = { 0 };

	format_options(writer, grant, &options);
	for (size_t i = 0; i < writer->run_count; i++) {
		if (changes[i] != grant)
			continue;
		changes[i] = 0;
		if (ports.count == PORTS_RANGES_MAX - 1 && !every) {
			import_rule(writer->out, place, grant == DENIED, pattern, &ports,
				    buffer_text(&options));
			ports.count = 0;
		}
		ports_add(&ports, writer->runs[i].first, writer->runs[i].last);
	}
	import_rule(writer->out, place, grant == DENIED, pattern, every ? NULL : &ports,
		    buffer_text(&options));
	writer->config->steps += writer->run_count;
}

/* `changes` is what a class needs beyond what it inherits. */
static void write_rules(struct writer *writer, struct import_place place,
			const struct pattern *pattern, uint32_t *changes)
{
	uint32_t highest = changes[writer->run_count - 1];
	bool all_open = true, all_same = true;

	for (size_t i = 0; i < writer->run_count; i++) {
		all_open &= changes[i] & OPEN;
		all_same &= changes[i] == highest;
	}
	/* Named ports beat :*, unless that rule names methods. */
	if (highest && (all_same || (all_open && !(highest >> METHODS_SHIFT))))
		write_rule(writer, place, pattern, changes, highest, true);
	for (size_t i = 0; i < writer->run_count; i++)
		if (changes[i])
			write_rule(writer, place, pattern, changes, changes[i], false);
}

/* `is_leaf`: no other class lies inside this one, so a denial may as well take every port. */
static uint32_t *find_changes(struct writer *writer, struct import_place place,
			      const uint32_t *wanted, const uint32_t *given, bool is_leaf)
{
	uint32_t *changes = mem_alloc(writer->run_count * sizeof(*changes));
	bool wants = false, denies = false;

	for (size_t i = 0; i < writer->run_count; i++) {
		if (given[i] == DENIED && wanted[i])
			import_lose(
				writer->out, place,
				"this host is an exception to a wider denial, but a deny always wins");
		else if (given[i] != DENIED && given[i] != wanted[i])
			changes[i] = wanted[i] ? wanted[i] : DENIED;
		wants |= wanted[i] != 0;
		denies |= changes[i] == DENIED;
	}
	for (size_t i = 0; is_leaf && denies && !wants && i < writer->run_count; i++)
		changes[i] = DENIED;
	writer->config->steps += writer->run_count;
	return changes;
}

static void write_host(struct writer *writer, struct squid_host *host, const uint32_t *given,
		       const struct grants *of_any_address)
{
	size_t size = writer->run_count * sizeof(*given);
	bool is_name = host->pattern.kind == PATTERN_EXACT;
	auto_free uint32_t *below = NULL, *itself = NULL;
	struct pattern pattern = host->pattern;
	const struct grants *wanted;

	pattern.kind = is_name ? PATTERN_BELOW : PATTERN_RANGE;
	wanted = find_grants(writer, &pattern, host);
	host->passed_on = given;
	/* A range that only a later line names is not what opens it. */
	if (!is_name && !host->parent && !memcmp(wanted->by_run, of_any_address->by_run, size))
		return;
	below = find_changes(writer, host->place, wanted->by_run, given, !host->has_children);
	if (host->has_children) {
		auto_free char *key = mem_printf("below %s", host->key);
		uint32_t *passed_on = make_grants(writer, key)->by_run;

		for (size_t i = 0; i < writer->run_count; i++)
			passed_on[i] = below[i] ? below[i] : given[i];
		host->passed_on = passed_on;
	}
	if (is_name) {
		wanted = find_grants(writer, &host->pattern, host);
		itself = find_changes(writer, host->place, wanted->by_run, given, true);
		if (memcmp(itself, below, size) == 0)
			pattern.kind = PATTERN_TREE;
		else
			write_rules(writer, host->place, &host->pattern, itself);
	}
	write_rules(writer, host->place, &pattern, below);
}

static struct squid_host *find_parent(const struct map *hosts, const struct squid_host *host)
{
	struct squid_host *parent = NULL;
	struct pattern above = host->pattern;

	for (const char *dot = above.name.text; !parent && (dot = strchr(dot, '.'));)
		parent = map_find(hosts, ++dot);
	while (!parent && above.kind == PATTERN_RANGE && above.range.prefix) {
		above.range = ip_range_of(&above.range.first, above.range.prefix - 1U);
		parent = map_find(hosts, pattern_format(&above).text);
	}
	return parent;
}

void squid_link_hosts(struct squid_config *config)
{
	for (size_t i = 0; i < config->hosts.count; i++) {
		struct squid_host *host = config->hosts.items[i];

		host->parent = find_parent(&config->hosts, host);
		if (host->parent)
			host->parent->has_children = true;
	}
}

/*
 * A `deny` of a range holds for each address that a name resolves to. So a line that denies by
 * `dst` is stated as such rules, and no name need be left out for fear of it.
 */
static void state_address_denial(struct writer *writer, struct squid_line *line, bool after_allow)
{
	const struct squid_acl *addresses = NULL;
	bool further = after_allow;

	line->stated = false;
	for (size_t i = 0; i < line->term_count; i++) {
		const struct squid_acl *acl = line->terms[i].acl;
		bool negated = line->terms[i].negated;

		if (acl->kind == SQUID_SOURCES || acl->kind == SQUID_IDENTITY) {
			if (acl->tunnel == (negated ? YES : NO))
				return;
			further |= acl->tunnel == MAYBE;
		} else if (acl->public && !acl->every && !acl->unread.line && !negated &&
			   !addresses) {
			addresses = acl;
		} else {
			further = true;
		}
	}
	line->stated = addresses != NULL;
	for (size_t i = 0; addresses && i < addresses->range_count; i++)
		if (!squid_is_guarded(&addresses->ranges[i]))
			line->stated &= import_rule(
				writer->out, line->place, true,
				&(struct pattern){ PATTERN_RANGE, .range = addresses->ranges[i] },
				NULL, "");
	if (addresses && further)
		import_lose(
			writer->out, line->place,
			"these addresses are denied whatever the other acls and the lines above say");
}

static bool names_kind(const struct squid_line *line, enum squid_kind kind)
{
	for (size_t i = 0; i < line->term_count; i++)
		if (line->terms[i].acl->kind == kind && !line->terms[i].negated)
			return true;
	return false;
}

static void state_address_denials(struct writer *writer)
{
	const struct squid_list *access = &writer->config->access;
	bool after_allow = false;

	for (size_t i = 0; i < access->count; i++) {
		struct squid_line *line = &access->lines[i];

		if (line->action == SQUID_DENY)
			state_address_denial(writer, line, after_allow);
		else if (!names_kind(line, SQUID_MANAGER))
			after_allow = true;
	}
}

static void write_with_parents(struct writer *writer, struct squid_host *host,
			       const struct grants *of_any[2], const uint32_t *nothing)
{
	const uint32_t *given = host->pattern.kind == PATTERN_RANGE ? nothing : of_any[0]->by_run;
	size_t before;

	if (host->passed_on)
		return;
	if (host->parent)
		write_with_parents(writer, host->parent, of_any, nothing);
	before = writer->out->rule_count;
	write_host(writer, host, host->parent ? host->parent->passed_on : given, of_any[1]);
	if (writer->out->rule_count > before && !writer->out->rules[before].deny &&
	    host->holders[0].acl->kind == SQUID_ADDRESSES)
		import_lose(
			writer->out, host->place,
			"Squid also allows any name that resolves to these addresses; list the names");
}

int squid_write_rules(struct squid_config *config, struct import *out, struct import_place place,
		      struct error *err)
{
	auto_with(free_writer) struct writer writer = { config, out };
	const struct pattern any = { PATTERN_ANY }, any_address = { PATTERN_RANGE };
	auto_free uint32_t *changes = NULL;
	const struct grants *of_any[2];
	const uint32_t *nothing;

	find_runs(&writer);
	nothing = make_grants(&writer, "nothing")->by_run;
	state_address_denials(&writer);
	of_any[0] = find_grants(&writer, &any, NULL);
	of_any[1] = find_grants(&writer, &any_address, NULL);
	changes = find_changes(&writer, place, of_any[0]->by_run, nothing, false);
	write_rules(&writer, of_any[0]->place, &any, changes);
	if (memcmp(of_any[1]->by_run, nothing, writer.run_count * sizeof(*nothing)) != 0)
		import_lose(
			out, of_any[1]->place,
			"Squid also allows any address that is given as such; list those that you need");
	for (size_t i = 0; i < config->hosts.count; i++)
		((struct squid_host *)config->hosts.items[i])->passed_on = NULL;
	for (size_t i = 0; i < config->hosts.count && config->steps < SQUID_STEPS_MAX; i++)
		write_with_parents(&writer, config->hosts.items[i], of_any, nothing);
	if (config->steps >= SQUID_STEPS_MAX)
		return import_exceed(place, SQUID_STEPS_MAX, "steps to follow the acls", err);
	return import_check_room(out, place, err);
}
