/*
 * DNS: the input as a query from the sandbox, a server's reply, a hosts file and a resolv.conf.
 * Names come out canonical, and ldns can read every reply that we write.
 */
#include "dns/hosts.h"
#include "dns/query.h"
#include "dns/reply.h"
#include "tests/fuzz/fuzz.h"

/* After stdbool.h, or ldns defines a bool of its own. */
#include <ldns/ldns.h>

static const struct name asked = { 7, "ok.test" };

static void check_canonical(const struct name *name)
{
	struct name again;

	fuzz_must(name_parse(cursor_of_text(name->text), &again) && name_equal(name, &again));
}

static void read_as_query(struct cursor input)
{
	static const struct ip standin = { AF_INET, { 198, 19, 0, 1 } };
	struct dns_query query;
	enum dns_query_verdict verdict = dns_query_read(input, &query);
	bool answered = verdict == DNS_QUERY_GOOD && query.name.size;
	struct dns_message reply;
	ldns_pkt *packet;

	if (verdict == DNS_QUERY_IGNORE)
		return;
	if (answered)
		check_canonical(&query.name);
	reply = dns_query_reply(&query.echo, verdict == DNS_QUERY_REJECT ? query.rcode : 0,
				answered ? &standin : NULL);
	fuzz_must(ldns_wire2pkt(&packet, reply.bytes, reply.size) == LDNS_STATUS_OK);
	fuzz_must(ldns_pkt_id(packet) == query.echo.id && ldns_pkt_ancount(packet) == answered);
	ldns_pkt_free(packet);
	/* Two servers can never keep each other busy. */
	fuzz_must(dns_query_read(dns_wire_view(&reply), &query) == DNS_QUERY_IGNORE);
}

static void read_as_reply(struct cursor input, int family)
{
	const struct dns_request request = { asked, family, 0x1234, family == AF_INET };
	struct dns_reply reply;

	if (dns_reply_read(input, &request, &reply) != DNS_REPLY_GOOD)
		return;
	fuzz_must(cursor_accept(&input, "\x12\x34"));
	assert(reply.address_count <= RESOLVER_ADDRESSES_MAX);
	assert(reply.cname_count <= RESOLVER_CNAMES_MAX);
	for (size_t i = 0; i < reply.address_count; i++)
		assert(reply.addresses[i].family == family);
	for (size_t i = 0; i < reply.cname_count; i++)
		check_canonical(&reply.cnames[i]);
}

static void read_as_files(struct cursor input)
{
	union ip_socket servers[RESOLVER_SERVERS_MAX];
	size_t count = resolver_parse_conf(input, servers);
	struct dns_hosts hosts = { 0 };

	assert(count >= 1 && count <= RESOLVER_SERVERS_MAX);
	dns_hosts_load(&hosts, input);
	dns_hosts_find(&hosts, &asked);
	dns_hosts_clear(&hosts);
}

static void fuzz(struct cursor input)
{
	read_as_query(input);
	read_as_reply(input, AF_INET);
	read_as_reply(input, AF_INET6);
	read_as_files(input);
}
