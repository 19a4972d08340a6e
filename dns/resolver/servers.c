/* Which upstream servers to ask: --resolver, and resolv.conf. */
#include <net/if.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "dns/resolver/resolver.h"
#include "dns/wire/lines.h"

#define DNS_PORT 53

/* An interface's number or name (RFC 4007, 11.2). Returns 0 if there is none. */
static uint32_t parse_zone(struct cursor text, int links)
{
	struct ifreq link = { 0 };
	uint64_t number;

	if (cursor_is_decimal(text, UINT32_MAX, &number))
		return (uint32_t)number;
	if (!text.size || text.size >= sizeof(link.ifr_name))
		return 0;
	memcpy(link.ifr_name, text.data, text.size);
	if (links < 0)
		return if_nametoindex(link.ifr_name);
	return ioctl(links, SIOCGIFINDEX, &link) == 0 ? (uint32_t)link.ifr_ifindex : 0;
}

/* An address, and for IPv6 perhaps %ZONE. */
static bool parse_address(struct cursor text, int links, union ip_socket *server)
{
	struct cursor address = text;
	bool zoned = cursor_until(&text, '%', &address);
	uint32_t zone = zoned ? parse_zone(text, links) : 0;
	struct ip ip;

	if (!ip_parse(address, &ip) || (zoned && (ip.family != AF_INET6 || !zone)))
		return false;
	ip_to_socket(&ip, DNS_PORT, server);
	if (zoned)
		server->v6.sin6_scope_id = zone;
	return true;
}

int resolver_parse_server(const char *text, union ip_socket *server, struct error *err)
{
	auto_free char *shown = text_printable(text);
	struct destination destination;

	if (parse_address(cursor_of_text(text), -1, server))
		return 0;
	if (!destination_parse(cursor_of_text(text), DNS_PORT, &destination) ||
	    destination.name.size)
		return error_set(err,
				 "'%s' is not the address of a DNS server; write it like "
				 "192.0.2.53, 192.0.2.53:5353 or [2001:db8::53]:5353",
				 shown);
	ip_to_socket(&destination.address, destination.port, server);
	return 0;
}

size_t resolver_parse_conf(struct cursor text, int links,
			   union ip_socket servers[RESOLVER_SERVERS_MAX])
{
	struct ip loopback = { AF_INET, { 127, 0, 0, 1 } };
	struct cursor line;
	size_t count = 0;

	while (count < RESOLVER_SERVERS_MAX && dns_next_line(&text, &line))
		if (cursor_is(dns_next_word(&line), "nameserver") &&
		    parse_address(dns_next_word(&line), links, &servers[count]))
			count++;
	if (!count)
		ip_to_socket(&loopback, DNS_PORT, &servers[count++]);
	return count;
}
