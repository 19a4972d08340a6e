/* The Nth name bound has the pool's Nth address after the first. The first and last stay unused. */
#include "dns/server/standin.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "policy/terms/address_class.h"

#define POOL_PREFIX_MAX 30

struct standin {
	const char *name;
	uint32_t number;
};

struct standins {
	uint32_t first; /* the address of number 0, in host order */
	size_t capacity, text_bytes;
	struct map names; /* listed by number */
};

static const struct {
	struct ip_range range;
	const char *what;
} reserved[] = {
	{ { { AF_INET, { 0 } }, 8 }, "addresses that cannot be routed" },
	{ { { AF_INET, { 127 } }, 8 }, "the loopback addresses" },
	{ { { AF_INET, { 198, 18 } }, 30 }, "the sandbox's own link" },
	{ { { AF_INET, { 224 } }, 4 }, "the multicast addresses" },
	{ { { AF_INET, { 255, 255, 255, 255 } }, 32 }, "the broadcast address" },
};

int standin_check_apart(const struct ip_range *pool, const struct ip_range *other, const char *what,
			struct error *err)
{
	if (!ip_in_range(&pool->first, other) && !ip_in_range(&other->first, pool))
		return 0;
	return error_set(err, "the address pool %s overlaps %s (%s); choose another range",
			 ip_format_range(pool).text, what, ip_format_range(other).text);
}

int standin_parse_pool(const char *text, struct ip_range *pool, struct error *err)
{
	auto_free char *shown = text_printable(text);
	size_t count;
	const struct ip_range *metadata = address_metadata_ranges(&count);

	if (!ip_parse_range(cursor_of_text(text), pool) || pool->first.family != AF_INET)
		return error_set(
			err,
			"'%s' is not an IPv4 range; write its first address and its prefix, like %s",
			shown, STANDIN_DEFAULT_POOL);
	if (pool->prefix > POOL_PREFIX_MAX)
		return error_set(err, "the address pool %s is too small; use a /%d or larger",
				 shown, POOL_PREFIX_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (standin_check_apart(pool, &reserved[i].range, reserved[i].what, err))
			return -1;
	for (size_t i = 0; i < count; i++)
		if (standin_check_apart(pool, &metadata[i], "a metadata service", err))
			return -1;
	return 0;
}

static uint32_t to_number(const struct ip *address)
{
	uint32_t wire;

	memcpy(&wire, address->bytes, sizeof(wire));
	return ntohl(wire);
}

struct standins *standin_new(const struct ip_range *pool)
{
	struct standins *table = mem_alloc(sizeof(*table));
	uint64_t size = 1ULL << (32 - pool->prefix);

	table->first = to_number(&pool->first) + 1;
	table->capacity = size > 2 ? MIN(size - 2, STANDIN_NAMES_MAX) : 0;
	return table;
}

void standin_free(struct standins *table)
{
	if (!table)
		return;
	map_free(&table->names);
	free(table);
}

static struct ip address_of(const struct standins *table, const struct standin *standin)
{
	uint32_t wire = htonl(table->first + standin->number);

	return ip_from_bytes(AF_INET, &wire);
}

bool standin_find(const struct standins *table, const struct name *name, struct ip *address)
{
	const struct standin *standin = map_find(&table->names, name->text);

	if (standin)
		*address = address_of(table, standin);
	return standin != NULL;
}

bool standin_bind(struct standins *table, const struct name *name, struct ip *address)
{
	struct standin *standin;

	if (standin_find(table, name, address))
		return true;
	if (table->names.count == table->capacity ||
	    table->text_bytes + name->size > STANDIN_TEXT_BYTES_MAX)
		return false;
	standin = map_get(&table->names, name->text, sizeof(*standin));
	standin->number = (uint32_t)table->names.count - 1;
	table->text_bytes += name->size;
	*address = address_of(table, standin);
	return true;
}

bool standin_name(const struct standins *table, const struct ip *address, struct name *name)
{
	/* An address below the pool wraps round to a number that is too large. */
	uint32_t number = to_number(address) - table->first;
	const struct standin *standin =
		number < table->names.count ? table->names.items[number] : NULL;

	return address->family == AF_INET && standin &&
	       name_parse(cursor_of_text(standin->name), name);
}

size_t standin_count(const struct standins *table)
{
	return table->names.count;
}
