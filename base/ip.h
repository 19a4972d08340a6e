/* IP addresses and ranges of both families. Nothing here opens a socket. */
#pragma once

#include <netinet/in.h>

#include "base/cursor.h"

/* Has no padding and zeroes its unused bytes, so memcmp() compares two. Zeroed is "no address". */
struct ip {
	uint8_t family; /* AF_INET or AF_INET6 */
	uint8_t bytes[16];
};

struct ip_range {
	struct ip first;
	uint8_t prefix;
};

/* Addresses, one by one and by the range. */
struct ip_list {
	struct ip *items;
	size_t count;
	struct ip_range *ranges;
	size_t range_count;
};

union ip_socket {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Returned by value, for `printf("%s", ip_format(&ip).text)`. */
struct ip_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* From 4 or 16 bytes in network order. */
struct ip ip_from_bytes(int family, const void *bytes);

/* Only the strict forms of inet_pton(): no 127.1, no zone, no brackets. */
must_check bool ip_parse(struct cursor text, struct ip *ip);

/* ADDRESS or ADDRESS/PREFIX. A bit that is set beyond the prefix makes it invalid. */
must_check bool ip_parse_range(struct cursor text, struct ip_range *range);

struct ip_text ip_format(const struct ip *ip);
struct ip_text ip_format_range(const struct ip_range *range);
/* 192.0.2.1:80 or [2001:db8::1]:80 */
struct ip_text ip_format_port(const struct ip *ip, uint16_t port);

bool ip_in_range(const struct ip *ip, const struct ip_range *range);
/* Whether all of `inner` lies in `outer`. */
bool ip_range_covers(const struct ip_range *outer, const struct ip_range *inner);
struct ip ip_range_last(const struct ip_range *range);
/* The range of this prefix length that holds ip. */
struct ip_range ip_range_of(const struct ip *ip, unsigned int prefix);

/* Returns the length that connect() and bind() want. */
socklen_t ip_to_socket(const struct ip *ip, uint16_t port, union ip_socket *address);
/* An IPv4-mapped address, as a dual-stack socket reports it, becomes IPv4. port may be NULL. */
struct ip ip_from_socket(const union ip_socket *address, uint16_t *port);

static inline size_t ip_size(const struct ip *ip)
{
	return ip->family == AF_INET ? 4 : 16;
}

static inline bool ip_equal(const struct ip *a, const struct ip *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}
