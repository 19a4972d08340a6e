/* All that differs between IPv4 and IPv6, so that the rest is written once. */
#pragma once

#include "netns/layout.h"

struct family {
	uint8_t id; /* AF_INET or AF_INET6, which are also netfilter's numbers */
	uint8_t size; /* of an address */
	uint8_t source_at, destination_at, protocol_at; /* in the IP header */
	uint8_t icmp;
	uint16_t ether_type;
	const char *gateway, *sandbox, *loopback, *any, *multicast;
};

#define FAMILY_V4 (&family_table[0])
#define FAMILY_V6 (&family_table[1])

extern const struct family family_table[2];

/* The one after it, or NULL. Leaves IPv6 out on a kernel that lacks it. */
const struct family *family_next(const struct family *family);
const struct family *family_of(const struct ip *ip);

/* The sandbox's address, among `given` or else the usual one. `given` may be NULL. */
struct ip family_sandbox(const struct family *family, const struct fence_addresses *given);

/* From a constant in the source, which must be valid. */
struct ip_range family_range(const char *text);
struct ip family_address(const char *text);
