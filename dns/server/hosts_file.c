#include "dns/server/hosts_file.h"

#include "base/ascii.h"
#include "dns/wire/answer.h"

/* A peer may be replaced at any time. */
#define TTL_S 1
/* So many fit a datagram without EDNS, beside the longest name. */
#define RECORDS_MAX 8

static bool is_in_word(uint8_t byte)
{
	return !ascii_is_space(byte);
}

static bool has_name(struct cursor names, const char *name)
{
	while (cursor_span(&names, ascii_is_space).size)
		if (cursor_is_nocase(cursor_span(&names, is_in_word), name))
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

	while (question->name.size && cursor_split(&hosts, '\n', &line)) {
		if (!ip_parse(cursor_span(&line, is_in_word), &address) ||
		    !has_name(line, question->name.text))
			continue;
		is_known = true;
		if (question->type != (address.family == AF_INET ? DNS_TYPE_A : DNS_TYPE_AAAA) ||
		    count == RECORDS_MAX)
			continue;
		dns_records_add(&wire, question->type, TTL_S,
				cursor_of(address.bytes, ip_size(&address)));
		count++;
	}
	if (is_known)
		dns_server_reply(question, DNS_NOERROR,
				 (struct dns_records){ buffer_view(&wire), count });
	return is_known;
}
