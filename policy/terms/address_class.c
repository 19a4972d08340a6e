#include "policy/terms/address_class.h"

#include "base/cleanup.h"

/* clang-format off */
#define V4(prefix, ...) { { AF_INET, { __VA_ARGS__ } }, prefix }
#define V6(prefix, ...) { { AF_INET6, { __VA_ARGS__ } }, prefix }
/* clang-format on */
#define IN_ANY(address, ranges) in_any(address, ranges, ARRAY_SIZE(ranges))

static const struct ip_range metadata[] = {
	V4(16, 169, 254),
	V4(32, 168, 63, 129, 16),
	V4(32, 100, 100, 100, 200),
	V4(32, 100, 96, 0, 96),
	V4(32, 192, 0, 0, 192),
	V6(10, 0xfe, 0x80),
	V6(32, 0xfd, 0x00, 0x0e, 0xc2),
	V6(128, 0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54),
	V6(128, 0xfd, 0x00, 0x00, 0xc1, [12] = 0xa9, 0xfe, 0xa9, 0xfe),
	V6(128, 0xfd, 0x00, 0xa9, 0xfe, 0xa9, 0xfe, [15] = 0x01),
	V6(128, 0xfd, 0x00, 0x00, 0x42, [15] = 0x42),
	V6(128, 0xfd, 0x00, 0x01, 0x00, [12] = 0x01, 0x00, 0x02, 0x00),
};

/* Loopback, and the unspecified addresses, which connect() takes for it. */
static const struct ip_range local[] = { V4(8, 127), V4(32, 0), V6(127, 0) };

/* RFC 6890, and multicast. All IPv6 outside global_unicast counts too. */
static const struct ip_range not_global[] = {
	V4(8, 0),
	V4(8, 10),
	V4(10, 100, 64),
	V4(12, 172, 16),
	V4(24, 192, 0, 0),
	V4(24, 192, 0, 2),
	V4(24, 192, 88, 99),
	V4(16, 192, 168),
	V4(15, 198, 18),
	V4(3, 224),
	V6(23, 0x20, 0x01),
	V6(20, 0x3f, 0xff), /* RFC 9637 */
};

/* They look public, but only a cloud's own machines reach them, and are trusted there for that. */
static const struct ip_range cloud_services[] = {
	V4(16, 161, 26), /* IBM Cloud: infrastructure services */
	V4(14, 166, 8), /* IBM Cloud: service endpoints */
	V4(30, 199, 36, 153, 4), /* restricted.googleapis.com */
	V6(56, 0x26, 0x00, 0x2d, 0x00, 0x00, 0x02, 0x10),
	V4(30, 199, 36, 153, 8), /* private.googleapis.com */
	V6(56, 0x26, 0x00, 0x2d, 0x00, 0x00, 0x02, 0x20),
	V4(18, 34, 126), /* Google Cloud: direct connectivity */
	V6(42, 0x20, 0x01, 0x48, 0x60, 0x80, 0x40),
};

static const struct ip_range global_unicast = V6(3, 0x20);
static const struct ip_range local_nat64 = V6(48, 0x00, 0x64, 0xff, 0x9b, 0x00, 0x01);

static const struct wrapper {
	struct ip_range range;
	uint8_t offset, mask;
} wrappers[] = {
	{ V6(96, [10] = 0xff, 0xff), 12 }, /* mapped: RFC 4291, 2.5.5.2 */
	{ V6(96, 0), 12 }, /* compatible: RFC 4291, 2.5.5.1 */
	{ V6(96, [8] = 0xff, 0xff), 12 }, /* translated: RFC 2765, 2.1 */
	{ V6(96, 0x00, 0x64, 0xff, 0x9b), 12 }, /* NAT64: RFC 6052, 2.1 */
	{ V6(16, 0x20, 0x02), 2 }, /* 6to4: RFC 3056, 2 */
	{ V6(32, 0x20, 0x01), 12, 0xff }, /* Teredo: RFC 4380, 4 */
};

static bool in_any(const struct ip *address, const struct ip_range *ranges, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ip_in_range(address, &ranges[i]))
			return true;
	return false;
}

struct ip address_unwrap(const struct ip *address)
{
	if (address->family != AF_INET6 || IN_ANY(address, local))
		return *address;
	for (const struct wrapper *each = wrappers; each < wrappers + ARRAY_SIZE(wrappers);
	     each++) {
		struct ip inner = { AF_INET };

		if (!ip_in_range(address, &each->range))
			continue;
		for (size_t i = 0; i < 4; i++)
			inner.bytes[i] = address->bytes[each->offset + i] ^ each->mask;
		return inner;
	}
	return *address;
}

/*
 * Under the local-use NAT64 prefix (RFC 8215) the operator chooses where the IPv4 address sits, so
 * every layout of RFC 6052, 2.2 that fits is tried.
 */
static bool may_translate_to_metadata(const struct ip *address)
{
	static const uint8_t layouts[][4] = {
		{ 6, 7, 9, 10 }, { 7, 9, 10, 11 }, { 9, 10, 11, 12 }, { 12, 13, 14, 15 }
	};

	if (!ip_in_range(address, &local_nat64))
		return false;
	for (size_t layout = 0; layout < ARRAY_SIZE(layouts); layout++) {
		struct ip inner = { AF_INET };

		for (size_t i = 0; i < 4; i++)
			inner.bytes[i] = address->bytes[layouts[layout][i]];
		if (IN_ANY(&inner, metadata))
			return true;
	}
	return false;
}

static bool is_listed(const struct ip *address, const struct ip_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (ip_equal(&list->items[i], address))
			return true;
	return in_any(address, list->ranges, list->range_count);
}

enum address_class address_classify(const struct ip *address, const struct ip_list *own)
{
	struct ip inner = address_unwrap(address);

	if (IN_ANY(&inner, metadata) || may_translate_to_metadata(address))
		return ADDRESS_METADATA;
	if (!inner.family || IN_ANY(&inner, local))
		return ADDRESS_HOST;
	if (own &&
	    (is_listed(&inner, own) || (!ip_equal(&inner, address) && is_listed(address, own))))
		return ADDRESS_HOST;
	if (IN_ANY(&inner, not_global) || IN_ANY(&inner, cloud_services) ||
	    (inner.family == AF_INET6 && !ip_in_range(&inner, &global_unicast)))
		return ADDRESS_PRIVATE;
	return ADDRESS_PUBLIC;
}

const struct ip_range *address_metadata_ranges(size_t *count)
{
	*count = ARRAY_SIZE(metadata);
	return metadata;
}
