/* Adds a rule that a policy can hold, or says what is lost. No message here repeats its input. */
#include "base/ascii.h"
#include "policy/import/reader.h"
#include "policy/terms/address_class.h"

bool import_is_loopback(const struct pattern *pattern)
{
	static const char *const names[] = {
		"localhost",
		"host.docker.internal",
		"gateway.docker.internal",
		"host.containers.internal",
		"host.openshell.internal",
		/* To any other tool this is a name like the rest, which leads nowhere. */
		NAME_OF_HOST,
	};

	if (pattern->kind == PATTERN_RANGE)
		return pattern->range.prefix >= 8 &&
		       address_classify(&pattern->range.first, NULL) == ADDRESS_HOST;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(pattern->name.text, names[i]) == 0)
			return true;
	return false;
}

const char *import_add(struct import *import, struct import_place place, bool deny,
		       const struct pattern *pattern, const char *ports, struct error *scratch)
{
	auto_free char *statement = NULL;
	struct policy *trial;
	int result;

	if (!deny && import_is_loopback(pattern))
		return "a sandbox has its own loopback; the host's is " NAME_OF_HOST ":PORT";
	if (import->rule_count > IMPORT_RULES_MAX)
		return NULL; /* import_check_room() refuses the whole */
	statement = mem_printf("%s %s%s%s", deny ? "deny" : "allow", pattern_format(pattern).text,
			       ports ? ":" : "", ports ? ports : "");
	trial = policy_new();
	result = policy_add_statement(trial, "as a rule", statement, scratch);
	policy_free(trial);
	if (result < 0)
		return scratch->text;
	import->rules = mem_grow(import->rules, import->rule_count, sizeof(*import->rules));
	import->rules[import->rule_count++] =
		(struct import_rule){ place, deny, *pattern, take_pointer(&statement) };
	return NULL;
}

bool import_rule(struct import *import, struct import_place place, bool deny,
		 const struct pattern *pattern, const struct ports *ports, const char *options)
{
	static const struct ports dns = { PORTS_NAMED, 1, { { PORT_DNS, PORT_DNS } } };
	auto_buffer struct buffer rest = { 0 };
	struct ports kept;
	struct error scratch;
	const char *why;

	if (!ports ||
	    (ports->count && ports->ranges[0].first <= 1 && ports->ranges[0].last == UINT16_MAX)) {
		buffer_add_text(&rest, deny ? "" : "*");
	} else {
		if (!deny && ports_meet(ports, &dns)) {
			import_lose(import, place, IMPORT_DNS_NOTE);
			kept = *ports;
			ports_remove(&kept, &dns);
			ports = &kept;
		}
		if (!ports->count)
			return true;
		ports_format(ports->ranges, ports->count, &rest);
	}
	buffer_add_text(&rest, options);
	why = import_add(import, place, deny, pattern, rest.size ? buffer_text(&rest) : NULL,
			 &scratch);
	if (why)
		import_lose_host(import, place, cursor_of_text(pattern_format(pattern).text), why);
	return !why;
}

void import_deny(struct import *import, struct import_place place, const struct pattern *pattern,
		 const struct ports *ports)
{
	if (!import_rule(import, place, true, pattern, ports, ""))
		import_rule(import, place, true, &(struct pattern){ PATTERN_ANY }, ports, "");
}

const struct ports import_every_port = { PORTS_EVERY, 1, { { 1, UINT16_MAX } } };

static bool is_in_glob(uint8_t byte)
{
	return ascii_is_name_byte(byte) || byte == '*';
}

void import_lose_host(struct import *import, struct import_place place, struct cursor host,
		      const char *why)
{
	struct cursor rest = host, glob = cursor_span(&rest, is_in_glob);
	auto_free char *text = NULL;

	if (!rest.size && glob.size <= NAME_SIZE_MAX &&
	    ((cursor_find(glob, "*") && cursor_find(glob, ".")) ||
	     cursor_ends_with(glob, ".internal") || cursor_is(glob, "localhost"))) {
		why = text = mem_printf("%.*s: %s", (int)glob.size, (const char *)glob.data, why);
		import->understood = true;
	}
	import_lose(import, place, why);
}
