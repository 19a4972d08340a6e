#include "dns/server/localhost.h"

#include <netinet/in.h>

#include "dns/wire/answer.h"
#include "dns/wire/limits.h"

/* One container's ID in 280 has only digits, and so is no valid name. */
static bool is_own(const struct dns_question *question, const char *host_name)
{
	struct cursor asked =
		question->name.size ? cursor_of_text(question->name.text) : question->raw;

	return host_name && asked.size && cursor_is_nocase(asked, host_name);
}

bool dns_localhost_reply(struct dns_question *question, const char *host_name)
{
	static const struct ip v4 = { AF_INET, { 127, 0, 0, 1 } }, v6 = { AF_INET6, { [15] = 1 } };
	const char *dot = strrchr(question->name.text, '.');
	auto_buffer struct buffer wire = { 0 };

	if (!is_own(question, host_name) &&
	    (!question->name.size || strcmp(dot ? dot + 1 : question->name.text, "localhost") != 0))
		return false;
	if (question->type == DNS_TYPE_A || question->type == DNS_TYPE_AAAA)
		dns_records_add_address(&wire, DNS_TTL_MAX_S,
					question->type == DNS_TYPE_A ? &v4 : &v6);
	dns_server_reply(question, DNS_NOERROR,
			 (struct dns_records){ buffer_view(&wire), wire.size > 0 });
	return true;
}
