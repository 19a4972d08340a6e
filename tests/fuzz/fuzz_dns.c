/*
 * DNS: the input as a query from the sandbox, a server's reply, a hosts file and a resolv.conf.
 * Names come out canonical, and ldns can read every reply that we write.
 */
#include "dns/resolver/hosts.h"
#include "dns/resolver/reply.h"
#include "dns/server/query.h"
#include "tests/fuzz/fuzz.h"

/* After stdbool.h, or ldns defines a bool of its own. */
#include <ldns/ldns.h>

static const struct name asked = { 7, "ok.test" };

static void check_canonical(const struct name *name)
{
	struct name again;

	fuzz_must(name_parse(cursor_of_text(name->text), &again) && name_equal(name, &again));
}

static void check_reply(const struct dns_echo *echo, unsigned int rcode, struct dns_records records)
{
	auto_buffer struct buffer reply = { 0 };
	struct dns_query query;
	ldns_pkt *packet;

	dns_query_reply(echo, rcode, records, &reply);
	fuzz_must(ldns_wire2pkt(&packet, reply.memory, reply.size) == LDNS_STATUS_OK);
	fuzz_must(ldns_pkt_id(packet) == echo->id && ldns_pkt_ancount(packet) == records.count);
	ldns_pkt_free(packet);
	/* Two servers can never keep each other busy. */
	fuzz_must(dns_query_read(buffer_view(&reply), &query) == DNS_QUERY_IGNORE);
}

static void read_as_query(struct cursor input)
{
	struct dns_query query;
	enum dns_query_verdict verdict = dns_query_read(input, &query);
	bool answered = verdict == DNS_QUERY_GOOD && query.name.size;
	auto_buffer struct buffer wire = { 0 };

	if (verdict == DNS_QUERY_IGNORE)
		return;
	if (answered) {
		check_canonical(&query.name);
		dns_records_add(&wire, DNS_TYPE_A, 1, cursor_of("\xc6\x13\0\1", 4));
	}
	check_reply(&query.echo, verdict == DNS_QUERY_REJECT ? query.rcode : 0,
		    (struct dns_records){ buffer_view(&wire), answered });
}

static void read_as_reply(struct cursor input, uint16_t type)
{
	static const char question[] = "\2ok\4test\0\0\1\0\1";
	const struct dns_echo echo = { .size_max = UINT16_MAX,
				       .question = cursor_of(question, sizeof(question) - 1) };
	const struct dns_request request = { asked, type, 0x1234, type == DNS_TYPE_A };
	struct dns_reply reply;

	if (dns_reply_read(input, &request, &reply) != DNS_REPLY_GOOD)
		return;
	fuzz_must(cursor_accept(&input, "\x12\x34"));
	assert(reply.address_count <= RESOLVER_ADDRESSES_MAX);
	assert(reply.cname_count <= RESOLVER_CNAMES_MAX);
	for (size_t i = 0; i < reply.address_count; i++)
		assert(reply.addresses[i].family == (type == DNS_TYPE_A ? AF_INET : AF_INET6));
	for (size_t i = 0; i < reply.cname_count; i++)
		check_canonical(&reply.cnames[i]);
	if (type == LDNS_RR_TYPE_SRV)
		check_reply(&echo, DNS_NOERROR,
			    (struct dns_records){ cursor_of(reply.records, reply.records_size),
						  reply.record_count });
}

static void read_as_files(struct cursor input)
{
	union ip_socket servers[RESOLVER_SERVERS_MAX];
	size_t count = resolver_parse_conf(input, -1, servers);
	struct dns_hosts hosts = { 0 };

	assert(count >= 1 && count <= RESOLVER_SERVERS_MAX);
	dns_hosts_load(&hosts, input);
	dns_hosts_find(&hosts, &asked);
	dns_hosts_clear(&hosts);
}

static void fuzz(struct cursor input)
{
	read_as_query(input);
	read_as_reply(input, DNS_TYPE_A);
	read_as_reply(input, DNS_TYPE_AAAA);
	read_as_reply(input, LDNS_RR_TYPE_SRV);
	read_as_reply(input, LDNS_RR_TYPE_TXT);
	read_as_files(input);
}
