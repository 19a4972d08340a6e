/*
 * From a tool in which allows add up, to a policy, in which the most specific decides alone and a
 * narrow rule beats a plain one. The rules are those of import_rule().
 */
#include "policy/import/reader.h"

#define PAIRS_MAX 20000000

/* What follows the host and ports. */
static const char *options_of(const struct import_rule *rule)
{
	return strchrnul(rule->statement + strlen("allow "), ' ');
}

static struct ports ports_of(const struct import_rule *rule)
{
	const char *end = options_of(rule);
	const char *colon = memrchr(rule->statement, ':', (size_t)(end - rule->statement));
	struct ports ports;
	struct error unused;

	if (ports_parse(cursor_of(colon + 1, (size_t)(end - colon) - 1), &ports, &unused) < 0 ||
	    ports.form == PORTS_EVERY)
		return import_every_port;
	return ports;
}

/* Takes from a rule with options the ports on which a plain one allows it all anyway. */
static void unite(struct import *import, size_t index, size_t first, size_t end)
{
	struct import_rule rule = import->rules[index];
	struct ports ports = ports_of(&rule);
	bool changed = false;

	for (const struct import_rule *other = import->rules + first; other < import->rules + end;
	     other++) {
		struct ports theirs;

		if (other->deny || !other->statement ||
		    !pattern_covers(&other->pattern, &rule.pattern))
			continue;
		theirs = ports_of(other);
		if (!ports_meet(&ports, &theirs))
			continue;
		if (!*options_of(other)) {
			ports_remove(&ports, &theirs);
			changed = true;
		} else if (!pattern_covers(&rule.pattern, &other->pattern)) {
			import_lose(
				import, rule.place,
				"a wider rule's requests no longer reach this host; repeat them here");
		}
	}
	if (!changed)
		return;
	import->rules[index].statement = NULL;
	import_rule(import, rule.place, false, &rule.pattern, &ports, options_of(&rule));
	free(rule.statement);
}

int import_unite(struct import *import, size_t first, struct error *err)
{
	size_t end = import->rule_count, pairs = 0;

	for (size_t i = first; i < end; i++) {
		if (import->rules[i].deny || !*options_of(&import->rules[i]))
			continue;
		pairs += end - first;
		if (pairs > PAIRS_MAX)
			return import_exceed(import->rules[i].place, PAIRS_MAX,
					     "pairs of rules to compare", err);
		unite(import, i, first, end);
	}
	return 0;
}
