/* An answer, as the resolver gives it and the server passes it on. */
#pragma once

#include "dns/wire/limits.h"
#include "dns/wire/records.h"
#include "policy/terms/name.h"

#define DNS_TYPE_A 1
#define DNS_TYPE_AAAA 28
/* In place of a type with a layout (records.h): both of those. */
#define DNS_ADDRESSES 0

enum dns_rcode {
	DNS_NOERROR = 0,
	DNS_FORMERR = 1,
	DNS_SERVFAIL = 2,
	DNS_NXDOMAIN = 3,
	DNS_NOTIMP = 4,
};

/* "NOERROR" */
const char *dns_rcode_name(enum dns_rcode rcode);

/* Valid until the caller returns to the event loop, or next calls the resolver. */
struct answer {
	enum dns_rcode rcode; /* NOERROR (perhaps with no address), NXDOMAIN or SERVFAIL */
	const struct ip *addresses;
	size_t address_count;
	const char *const *cnames; /* in the order followed */
	size_t cname_count;
	struct dns_records records; /* in place of addresses */
};

struct dns_type_text {
	char text[16];
};

/* "A", "TXT", "TYPE65280" */
struct dns_type_text dns_type_name(uint16_t type);
