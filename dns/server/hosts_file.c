#include "dns/server/hosts_file.h"

#include "dns/wire/lines.h"

/* A peer may be replaced at any time. */
#define TTL_S 1
/* So many fit a datagram without EDNS, beside the longest name. */
#define RECORDS_MAX 8

static bool has_name(struct cursor names, const char *name)
{
	struct cursor word;

	while ((word = dns_next_word(&names)).size)
		if (cursor_is_nocase(word, name))
			return true;
	return false;
}

bool dns_hosts_reply(struct dns_question *question, struct cursor hosts)
{
	auto_buffer struct buffer wire = { 0 };
	uint16_t count = 0;
	bool is_known = false;
	struct cursor line;
	struct ip address;

	while (question->name.size && dns_next_line(&hosts, &line)) {
		if (!ip_parse(dns_next_word(&line), &address) ||
		    !has_name(line, question->name.text))
			continue;
		is_known = true;
		if (question->type != (address.family == AF_INET ? DNS_TYPE_A : DNS_TYPE_AAAA) ||
		    count == RECORDS_MAX)
			continue;
		dns_records_add_address(&wire, TTL_S, &address);
		count++;
	}
	if (is_known)
		dns_server_reply(question, DNS_NOERROR,
				 (struct dns_records){ buffer_view(&wire), count });
	return is_known;
}
