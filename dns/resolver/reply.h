/* Our query to an upstream server, and its reply, on plain buffers. */
#pragma once

#include "dns/wire/wire.h"

/* All that goes upstream. */
struct dns_request {
	struct name name;
	uint16_t type; /* A, AAAA, or one with a layout */
	uint16_t id;
	bool edns;
};

struct dns_reply {
	enum dns_rcode rcode; /* NOERROR or NXDOMAIN */
	uint32_t ttl; /* the least of the records used; 0 if it must not be cached */
	bool unfinished; /* it says nothing of the last CNAME's target, which has to be asked for */
	size_t address_count, cname_count;
	struct ip addresses[RESOLVER_ADDRESSES_MAX];
	struct name cnames[RESOLVER_CNAMES_MAX];
	uint16_t record_count, records_size;
	uint8_t records[RESOLVER_RECORD_BYTES_MAX]; /* as in struct dns_records */
};

enum dns_reply_verdict {
	DNS_REPLY_GOOD, /* only this one fills the reply */
	DNS_REPLY_FOREIGN, /* it does not answer this request */
	DNS_REPLY_TRUNCATED,
	DNS_REPLY_NO_EDNS, /* the server may answer if it is asked without EDNS */
	DNS_REPLY_FAILED, /* an error, a referral, a broken message or a bad chain of CNAMEs */
};

void dns_request_write(const struct dns_request *request, struct buffer *out);

must_check enum dns_reply_verdict
dns_reply_read(struct cursor message, const struct dns_request *request, struct dns_reply *reply);
