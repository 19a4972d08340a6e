/* A query from the sandbox, and our reply to it, on plain buffers. */
#pragma once

#include "dns/wire/wire.h"

/* All that a reply repeats of its query. */
struct dns_echo {
	uint16_t id, flags;
	bool edns;
	uint16_t edns_flags;
	uint16_t size_max; /* of a reply that the client takes; at first, by UDP */
	struct cursor question; /* as the client spelled it; empty if it could not be read */
};

struct dns_query {
	struct dns_echo echo; /* points into the message */
	struct name name; /* of size 0 if the labels are no valid name */
	struct dns_labels labels;
	uint16_t type;
	unsigned int rcode; /* for DNS_QUERY_REJECT */
};

enum dns_query_verdict {
	DNS_QUERY_GOOD,
	DNS_QUERY_REJECT, /* gets a reply with query->rcode */
	DNS_QUERY_IGNORE, /* a response, or less than a header: gets none */
};

must_check enum dns_query_verdict dns_query_read(struct cursor message, struct dns_query *query);

/* Records that do not all fit are left out, and the reply says that it is truncated. */
void dns_query_reply(const struct dns_echo *echo, unsigned int rcode, struct dns_records records,
		     struct buffer *out);
