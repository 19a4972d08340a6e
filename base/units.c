#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/ascii.h"
#include "base/cleanup.h"

/* Every value fits a JSON integer, and sums of a few cannot overflow. */
#define UNITS_MAX (UINT64_C(1) << 60)

struct unit {
	const char *name;
	uint64_t factor;
};

/* Each goes from the largest down. */
static const struct unit sizes[] = {
	{ "TiB", UINT64_C(1) << 40 },
	{ "TB", 1000000000000 },
	{ "GiB", 1 << 30 },
	{ "GB", 1000000000 },
	{ "MiB", 1 << 20 },
	{ "MB", 1000000 },
	{ "KiB", 1 << 10 },
	{ "kB", 1000 },
	{ "B", 1 },
	{ "", 1 },
	{ 0 },
};

static const struct unit durations[] = {
	{ "d", 86400000 }, { "h", 3600000 }, { "m", 60000 }, { "s", 1000 }, { "ms", 1 }, { 0 },
};

/* A number of up to six decimals, then its unit. */
static bool take_quantity(struct cursor *text, const struct unit *units, uint64_t *value)
{
	uint64_t whole, fraction = 0, scale = 1;
	struct cursor name;

	if (!cursor_decimal(text, UNITS_MAX, &whole))
		return false;
	if (cursor_accept(text, ".")) {
		size_t before = text->size;

		if (!cursor_decimal(text, UNITS_MAX, &fraction) || before - text->size > 6)
			return false;
		for (size_t i = text->size; i < before; i++)
			scale *= 10;
	}
	cursor_accept(text, " ");
	name = cursor_span(text, ascii_is_letter);
	while (units->name && !cursor_is_nocase(name, units->name))
		units++;
	if (!units->name || whole > UNITS_MAX / units->factor)
		return false;
	*value = whole * units->factor + fraction * units->factor / scale;
	return scale == 1 || units->factor > 1;
}

int units_parse_size(struct cursor text, uint64_t *bytes, struct error *err)
{
	struct cursor rest = text;
	uint64_t value;

	if (!take_quantity(&rest, sizes, &value) || rest.size)
		return error_set(err, "'%.*s' is not a size; write it like 500kB, 5MB or 1GiB",
				 (int)text.size, text.data);
	*bytes = value;
	return 0;
}

int units_parse_duration(struct cursor text, uint64_t *milliseconds, struct error *err)
{
	struct cursor rest = text;
	uint64_t sum = 0, part;

	do {
		if (!take_quantity(&rest, durations, &part) || sum + part > UNITS_MAX)
			return error_set(
				err,
				"'%.*s' is not a span of time; write it like 60s, 15m, 2h or 7d",
				(int)text.size, text.data);
		sum += part;
	} while (rest.size);
	*milliseconds = sum;
	return 0;
}

struct units_text units_format_size(uint64_t bytes)
{
	static const char *const names[] = { "kB", "MB", "GB", "TB", "PB" };
	double value = (double)bytes / 1000;
	struct units_text out;
	size_t unit = 0;

	for (; value >= 999.95 && unit + 1 < ARRAY_SIZE(names); unit++)
		value /= 1000;
	if (bytes < 1000)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " B", bytes);
	else
		snprintf(out.text, sizeof(out.text), "%.1f %s", value, names[unit]);
	return out;
}

static struct units_text format_exactly(uint64_t amount, const struct unit *unit)
{
	struct units_text out;

	while (unit->factor > 1 && (!amount || amount % unit->factor))
		unit++;
	snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s", amount / unit->factor, unit->name);
	return out;
}

/* From GiB down: a logged policy's hash rests on this spelling. */
struct units_text units_exact_size(uint64_t bytes)
{
	return format_exactly(bytes, sizes + 2);
}

struct units_text units_exact_duration(uint64_t milliseconds)
{
	return format_exactly(milliseconds, durations);
}

uint64_t units_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
