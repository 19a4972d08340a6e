#include "base/ip.h"

#include <arpa/inet.h>
#include <stdio.h>

struct ip ip_from_bytes(int family, const void *bytes)
{
	struct ip ip = { .family = (uint8_t)family };

	memcpy(ip.bytes, bytes, ip_size(&ip));
	return ip;
}

bool ip_parse(struct cursor text, struct ip *ip)
{
	char string[INET6_ADDRSTRLEN] = "";
	struct ip parsed = { 0 };
	size_t size = text.size;

	if (size >= sizeof(string) || !cursor_copy(&text, string, size) || strlen(string) != size)
		return false;
	parsed.family = strchr(string, ':') ? AF_INET6 : AF_INET;
	if (inet_pton(parsed.family, string, parsed.bytes) != 1)
		return false;
	*ip = parsed;
	return true;
}

bool ip_parse_range(struct cursor text, struct ip_range *range)
{
	struct cursor address = text;
	bool has_prefix = cursor_until(&text, '/', &address);
	struct ip_range parsed;
	uint64_t prefix;
	struct ip ip;

	if (!ip_parse(address, &ip))
		return false;
	prefix = ip_size(&ip) * 8;
	if (has_prefix && (!cursor_decimal(&text, prefix, &prefix) || text.size))
		return false;
	parsed = ip_range_of(&ip, (unsigned int)prefix);
	if (!ip_equal(&parsed.first, &ip))
		return false;
	*range = parsed;
	return true;
}

/* Most records hold several, and inet_ntop() would call sprintf() for each. */
static void format_v4(const uint8_t *bytes, char *text)
{
	for (size_t i = 0; i < 4; i++) {
		for (int unit = 100; unit; unit /= 10)
			if (bytes[i] >= unit || unit == 1)
				*text++ = (char)('0' + bytes[i] / unit % 10);
		*text++ = i < 3 ? '.' : '\0';
	}
}

struct ip_text ip_format(const struct ip *ip)
{
	struct ip_text out = { "" };

	if (ip->family == AF_INET)
		format_v4(ip->bytes, out.text);
	else
		inet_ntop(ip->family, ip->bytes, out.text, INET6_ADDRSTRLEN);
	return out;
}

struct ip_text ip_format_range(const struct ip_range *range)
{
	struct ip_text out;

	snprintf(out.text, sizeof(out.text), "%.45s/%u", ip_format(&range->first).text,
		 range->prefix);
	return out;
}

struct ip_text ip_format_port(const struct ip *ip, uint16_t port)
{
	struct ip_text out;

	snprintf(out.text, sizeof(out.text), ip->family == AF_INET ? "%.45s:%u" : "[%.45s]:%u",
		 ip_format(ip).text, port);
	return out;
}

struct ip_range ip_range_of(const struct ip *ip, unsigned int prefix)
{
	struct ip_range range = { .first = *ip, .prefix = (uint8_t)prefix };

	for (unsigned int i = prefix / 8; i < sizeof(ip->bytes); i++)
		range.first.bytes[i] =
			(uint8_t)(i == prefix / 8 ? ip->bytes[i] & 0xff00U >> prefix % 8 : 0);
	return range;
}

bool ip_in_range(const struct ip *ip, const struct ip_range *range)
{
	size_t whole = range->prefix / 8, rest = range->prefix % 8;

	if (ip->family != range->first.family)
		return false;
	/* Byte by byte, since most ranges differ at the first. */
	for (size_t i = 0; i < whole; i++)
		if (ip->bytes[i] != range->first.bytes[i])
			return false;
	return !rest || (ip->bytes[whole] ^ range->first.bytes[whole]) >> (8 - rest) == 0;
}

socklen_t ip_to_socket(const struct ip *ip, uint16_t port, union ip_socket *address)
{
	memset(address, 0, sizeof(*address));
	address->any.sa_family = ip->family;
	if (ip->family == AF_INET) {
		address->v4.sin_port = htons(port);
		memcpy(&address->v4.sin_addr, ip->bytes, 4);
		return sizeof(address->v4);
	}
	address->v6.sin6_port = htons(port);
	memcpy(&address->v6.sin6_addr, ip->bytes, 16);
	return sizeof(address->v6);
}

struct ip ip_from_socket(const union ip_socket *address, uint16_t *port)
{
	bool v4 = address->any.sa_family == AF_INET;

	if (port)
		*port = ntohs(v4 ? address->v4.sin_port : address->v6.sin6_port);
	if (v4)
		return ip_from_bytes(AF_INET, &address->v4.sin_addr);
	if (IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
		return ip_from_bytes(AF_INET, address->v6.sin6_addr.s6_addr + 12);
	return ip_from_bytes(AF_INET6, &address->v6.sin6_addr);
}

bool ip_range_covers(const struct ip_range *outer, const struct ip_range *inner)
{
	return outer->prefix <= inner->prefix && ip_in_range(&inner->first, outer);
}

struct ip ip_range_last(const struct ip_range *range)
{
	struct ip last = range->first;

	for (size_t bit = range->prefix; bit < ip_size(&last) * 8; bit++)
		last.bytes[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
	return last;
}
