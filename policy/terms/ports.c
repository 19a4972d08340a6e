#include "policy/terms/ports.h"

#include <sys/param.h>

bool ports_add(struct ports *ports, uint16_t first, uint16_t last)
{
	struct port_range *ranges = ports->ranges;
	size_t from = 0, to;

	while (from < ports->count && ranges[from].last + 1 < first)
		from++;
	for (to = from; to < ports->count && ranges[to].first <= last + 1; to++) {
		first = MIN(first, ranges[to].first);
		last = MAX(last, ranges[to].last);
	}
	if (from == to && ports->count == PORTS_RANGES_MAX)
		return false;
	memmove(ranges + from + 1, ranges + to, (ports->count - to) * sizeof(*ranges));
	ranges[from] = (struct port_range){ first, last };
	ports->count = ports->count + 1 - (to - from);
	return true;
}

void ports_remove(struct ports *ports, const struct ports *gone)
{
	struct ports rest = { 0 };

	for (size_t i = 0; i < ports->count; i++) {
		uint32_t first = ports->ranges[i].first, last = ports->ranges[i].last;

		for (size_t j = 0; j < gone->count && gone->ranges[j].first <= last; j++) {
			if (gone->ranges[j].first > first)
				ports_add(&rest, (uint16_t)first, gone->ranges[j].first - 1);
			if (gone->ranges[j].last >= first)
				first = gone->ranges[j].last + 1U;
		}
		if (first <= last)
			ports_add(&rest, (uint16_t)first, (uint16_t)last);
	}
	*ports = rest;
}

bool ports_meet(const struct ports *a, const struct ports *b)
{
	for (size_t i = 0; i < a->count; i++)
		for (size_t j = 0; j < b->count; j++)
			if (a->ranges[i].first <= b->ranges[j].last &&
			    b->ranges[j].first <= a->ranges[i].last)
				return true;
	return false;
}

static bool take_range(struct cursor *text, struct port_range *range)
{
	uint64_t first, last;

	if (!cursor_decimal(text, UINT16_MAX, &first))
		return false;
	last = first;
	if (cursor_accept(text, "-") && !cursor_decimal(text, UINT16_MAX, &last))
		return false;
	*range = (struct port_range){ (uint16_t)first, (uint16_t)last };
	return first && first <= last;
}

int ports_parse(struct cursor text, struct ports *ports, struct error *err)
{
	struct cursor rest = text;
	struct port_range range;

	ports->count = 0;
	ports->form = cursor_is(text, "*") ? PORTS_EVERY : PORTS_NAMED;
	if (ports->form == PORTS_EVERY) {
		ports_add(ports, 1, UINT16_MAX);
		return 0;
	}
	while (take_range(&rest, &range)) {
		if (!ports_add(ports, range.first, range.last))
			return error_set(err, "a line may list at most %d ports or ranges",
					 PORTS_RANGES_MAX);
		if (!rest.size)
			return 0;
		if (!cursor_accept(&rest, ","))
			break;
	}
	return error_set(err,
			 "\":%.*s\" is not a list of ports from 1 to 65535; write it like :443, "
			 ":22,443, :8000-8100 or :*",
			 (int)MIN(text.size, 80), (const char *)text.data);
}

void ports_format(const struct port_range *ranges, size_t count, struct buffer *out)
{
	for (size_t i = 0; i < count; i++) {
		buffer_printf(out, "%s%u", i ? "," : "", ranges[i].first);
		if (ranges[i].last != ranges[i].first)
			buffer_printf(out, "-%u", ranges[i].last);
	}
}
