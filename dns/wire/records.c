#include "dns/wire/records.h"

#include <ldns/ldns.h>
#include <sys/param.h>

#include "dns/wire/wire.h"

/* RFC 1035, 4.1.4: a pointer to the question's name, which follows the header. */
#define POINTER_TO_QUESTION (0xc000 | DNS_HEADER_SIZE)

/*
 * HTTPS and SVCB are left out on purpose. They would lead a client to addresses, QUIC and an
 * encrypted ClientHello, all of which the fence refuses.
 */
static const struct dns_layout layouts[] = {
	{ LDNS_RR_TYPE_SRV, true, 6 }, /* RFC 2782 */
	{ LDNS_RR_TYPE_MX, true, 2 }, /* RFC 1035, 3.3.9 */
	{ LDNS_RR_TYPE_NS, true },     { LDNS_RR_TYPE_CNAME, true }, { LDNS_RR_TYPE_TXT },
	{ LDNS_RR_TYPE_CAA },	       { LDNS_RR_TYPE_SSHFP },
};

const struct dns_layout *dns_records_layout(uint16_t type)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].type == type)
			return &layouts[i];
	return NULL;
}

void dns_records_add(struct buffer *wire, uint16_t type, uint32_t ttl, struct cursor data)
{
	struct dns_fields fields = { type, LDNS_RR_CLASS_IN, MIN(ttl, DNS_TTL_MAX_S), data };

	dns_wire_add_u16(wire, POINTER_TO_QUESTION);
	dns_wire_add_fields(wire, &fields);
}

void dns_records_add_address(struct buffer *wire, uint32_t ttl, const struct ip *address)
{
	dns_records_add(wire, address->family == AF_INET ? DNS_TYPE_A : DNS_TYPE_AAAA, ttl,
			cursor_of(address->bytes, ip_size(address)));
}

void dns_records_targets(const struct dns_records *records, struct strings *targets)
{
	struct cursor wire = records->wire;
	struct dns_fields fields;
	uint16_t owner;

	while (cursor_u16(&wire, &owner) && dns_wire_read_fields(&wire, &fields)) {
		const struct dns_layout *layout = dns_records_layout(fields.type);
		struct dns_labels labels;
		struct name target;

		if (layout && layout->has_target &&
		    cursor_skip(&fields.data, layout->before_target) &&
		    dns_wire_read_name(&fields.data, &labels, &target) && target.size)
			strings_add(targets, target.text);
	}
}
