/* Which upstream servers to ask: --resolver, and resolv.conf. */
#include "base/cleanup.h"
#include "base/text.h"
#include "dns/resolver/lines.h"
#include "dns/resolver/resolver.h"

#define DNS_PORT 53

/* An address, and for IPv6 perhaps %INDEX, the number of an interface (RFC 4007, 11.2). */
static bool parse_address(struct cursor text, union ip_socket *server)
{
	struct cursor address = text;
	bool zoned = cursor_until(&text, '%', &address);
	uint64_t zone = 0;
	struct ip ip;

	if (!ip_parse(address, &ip))
		return false;
	if (zoned &&
	    (ip.family != AF_INET6 || !cursor_decimal(&text, UINT32_MAX, &zone) || text.size))
		return false;
	ip_to_socket(&ip, DNS_PORT, server);
	if (zoned)
		server->v6.sin6_scope_id = (uint32_t)zone;
	return true;
}

int resolver_parse_server(const char *text, union ip_socket *server, struct error *err)
{
	auto_free char *shown = text_printable(text);
	struct destination destination;

	if (parse_address(cursor_of_text(text), server))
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

size_t resolver_parse_conf(struct cursor text, union ip_socket servers[RESOLVER_SERVERS_MAX])
{
	struct ip loopback = { AF_INET, { 127, 0, 0, 1 } };
	struct cursor line;
	size_t count = 0;

	while (count < RESOLVER_SERVERS_MAX && dns_next_line(&text, &line))
		if (cursor_is(dns_next_word(&line), "nameserver") &&
		    parse_address(dns_next_word(&line), &servers[count]))
			count++;
	if (!count)
		ip_to_socket(&loopback, DNS_PORT, &servers[count++]);
	return count;
}
