#include "dns/server/localhost.h"

#include <netinet/in.h>

#include "dns/wire/answer.h"
#include "dns/wire/limits.h"

bool dns_localhost_reply(struct dns_question *question)
{
	static const uint8_t loopback[] = { 127, 0, 0, 1 };
	const char *dot = strrchr(question->name.text, '.');
	auto_buffer struct buffer wire = { 0 };

	if (!question->name.size || strcmp(dot ? dot + 1 : question->name.text, "localhost") != 0)
		return false;
	if (question->type == DNS_TYPE_A)
		dns_records_add(&wire, DNS_TYPE_A, DNS_TTL_MAX_S,
				cursor_of(loopback, sizeof(loopback)));
	if (question->type == DNS_TYPE_AAAA)
		dns_records_add(&wire, DNS_TYPE_AAAA, DNS_TTL_MAX_S,
				cursor_of(&in6addr_loopback, sizeof(in6addr_loopback)));
	dns_server_reply(question, DNS_NOERROR,
			 (struct dns_records){ buffer_view(&wire), wire.size > 0 });
	return true;
}
