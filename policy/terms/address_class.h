/* The address guard: what kind of place an address is, whatever any rule says. */
#pragma once

#include "base/ip.h"

enum address_class {
	ADDRESS_METADATA,
	ADDRESS_HOST,
	ADDRESS_PRIVATE,
	ADDRESS_PUBLIC,
};

/* The IPv4 address inside a mapped, NAT64, 6to4 or Teredo address; any other as it is. */
struct ip address_unwrap(const struct ip *address);

/* `own` holds the host's own addresses, and may be NULL. */
enum address_class address_classify(const struct ip *address, const struct ip_list *own);

/* Every metadata range, for the fence. */
const struct ip_range *address_metadata_ranges(size_t *count);
