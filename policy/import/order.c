/*
 * Two patterns share a host only if one covers the other, and few patterns can cover a given one.
 * So each rule looks those up among the rules of the other kind, and no two lists are compared.
 */
#include "policy/import/order.h"

#include <sys/param.h>

/* Positions of allows, counted from 1, or 0 for none. Rules of one kind with one pattern share it.
 */
struct span {
	const char *key; /* the pattern */
	size_t first, last;
};

struct order {
	struct map allows; /* where they stand */
	struct map denies; /* the allows that they meet */
};

static void widen(struct span *span, struct span by)
{
	span->first = span->first ? MIN(span->first, by.first) : by.first;
	span->last = MAX(span->last, by.last);
}

static struct span *span_of(struct order *order, const struct import_rule *rule)
{
	return map_get(rule->deny ? &order->denies : &order->allows,
		       pattern_format(&rule->pattern).text, sizeof(struct span));
}

static void meet(const struct order *order, bool deny, struct span *own, const char *mark,
		 const char *name)
{
	auto_free char *pattern = mem_printf("%s%s", mark, name);
	struct span *other = map_find(deny ? &order->allows : &order->denies, pattern);

	if (other)
		widen(deny ? own : other, deny ? *other : *own);
}

static void meet_covering(struct order *order, const struct import_rule *rule)
{
	struct span *own = span_of(order, rule);
	const char *name = rule->pattern.name.text;

	meet(order, rule->deny, own, "", own->key);
	if (!*name)
		return;
	meet(order, rule->deny, own, "", "*");
	meet(order, rule->deny, own, ".", name);
	while ((name = strchr(name, '.'))) {
		meet(order, rule->deny, own, "*", name);
		meet(order, rule->deny, own, "", name++);
	}
}

static void settle_denial(struct import *import, size_t index, struct span met)
{
	struct import_rule *rule = &import->rules[index];

	if (!met.first || met.first > index)
		return;
	if (met.last > index) {
		import_lose(import, rule->place,
			    "an allow makes an exception to this denial, but a deny always wins");
		return;
	}
	import_note(
		import, rule->place,
		"this denial is left out: an allow outranks it, and the rest of it is denied anyway");
	free(take_pointer(&rule->statement));
}

void order_settle(struct import *import)
{
	struct order order = { 0 };

	for (size_t i = 0; i < import->rule_count; i++) {
		struct span *span = span_of(&order, &import->rules[i]);

		if (!import->rules[i].deny)
			widen(span, (struct span){ .first = i + 1, .last = i + 1 });
	}
	for (size_t i = 0; i < import->rule_count; i++)
		meet_covering(&order, &import->rules[i]);
	for (size_t i = 0; i < import->rule_count; i++)
		if (import->rules[i].deny)
			settle_denial(import, i, *span_of(&order, &import->rules[i]));
	map_free(&order.allows);
	map_free(&order.denies);
}
