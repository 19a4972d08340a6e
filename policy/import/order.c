/*
 * Two patterns share a host only if one covers the other, and few patterns can cover a given one.
 * So each rule looks those up among the rules of the other kind, and no two lists are compared.
 */
#include "policy/import/order.h"

#include <sys/param.h>

#include "base/json.h"

/* Positions of allows, counted from 1. Zeroed is none. */
struct span {
	size_t first, last;
};

/* Rules of one kind with one pattern share the span at the index of the first of them. */
struct order {
	json_t *allows, *denies; /* each pattern, with that index */
	struct span
		*spans; /* for allows, where they stand; for denials, the allows that they meet */
};

static void widen(struct span *span, struct span by)
{
	span->first = span->first ? MIN(span->first, by.first) : by.first;
	span->last = MAX(span->last, by.last);
}

static struct span *find_span(const struct order *order, bool deny, const char *pattern)
{
	const json_t *index = json_object_get(deny ? order->denies : order->allows, pattern);

	return index ? &order->spans[json_integer_value(index)] : NULL;
}

static void meet(const struct order *order, bool deny, struct span *own, const char *mark,
		 const char *name)
{
	auto_free char *pattern = mem_printf("%s%s", mark, name);
	struct span *other = find_span(order, !deny, pattern);

	if (other)
		widen(deny ? own : other, deny ? *other : *own);
}

static void meet_covering(const struct order *order, const struct import_rule *rule)
{
	struct destination_text text = pattern_format(&rule->pattern);
	struct span *own = find_span(order, rule->deny, text.text);
	const char *name = rule->pattern.name.text;

	meet(order, rule->deny, own, "", text.text);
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
	auto_json json_t *allows = json_object(), *denies = json_object();
	auto_free struct span *spans = mem_alloc(import->rule_count * sizeof(*spans));
	const struct order order = { allows, denies, spans };

	for (size_t i = 0; i < import->rule_count; i++) {
		bool deny = import->rules[i].deny;
		struct destination_text text = pattern_format(&import->rules[i].pattern);

		if (!find_span(&order, deny, text.text))
			json_object_set_new(deny ? denies : allows, text.text,
					    json_integer((json_int_t)i));
		if (!deny)
			widen(find_span(&order, false, text.text), (struct span){ i + 1, i + 1 });
	}
	for (size_t i = 0; i < import->rule_count; i++)
		meet_covering(&order, &import->rules[i]);
	for (size_t i = 0; i < import->rule_count; i++)
		if (import->rules[i].deny)
			settle_denial(import, i,
				      *find_span(&order, true,
						 pattern_format(&import->rules[i].pattern).text));
}
