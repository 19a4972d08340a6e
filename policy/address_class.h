/* The address guard: what kind of place an address is, whatever any rule says. */
#pragma once

#include "base/ip.h"

enum guard_class {
	GUARD_METADATA,
	GUARD_HOST,
	GUARD_PRIVATE,
	GUARD_PUBLIC,
};

/* The IPv4 address inside a mapped, NAT64, 6to4 or Teredo address; any other as it is. */
struct ip guard_unwrap(const struct ip *address);

/* `own` holds the host's own addresses, and may be NULL. */
enum guard_class guard_classify(const struct ip *address, const struct ip_list *own);

/* Every metadata range, for the fence. */
const struct ip_range *guard_metadata_ranges(size_t *count);
