#include "dns/query.h"

#include <ldns/ldns.h>

/* RFC 1035, 4.1.4: a pointer to the question's name, which follows the header. */
#define POINTER_TO_QUESTION (0xc000 | DNS_HEADER_SIZE)

static bool read_question(struct cursor *from, struct dns_query *query, uint16_t *class)
{
	struct cursor start = *from;

	return dns_wire_read_name(from, &query->labels, &query->name) &&
	       cursor_u16(from, &query->type) && cursor_u16(from, class) &&
	       cursor_take(&start, start.size - from->size, &query->echo.question);
}

/* RFC 6891, 6.1.2: its owner is the root. Its options mean nothing to us. */
static bool read_opt(struct cursor *from, uint8_t *version)
{
	struct dns_fields opt;
	uint8_t owner;

	if (!cursor_u8(from, &owner) || owner || !dns_wire_read_fields(from, &opt) ||
	    opt.type != LDNS_RR_TYPE_OPT)
		return false;
	*version = (uint8_t)(opt.ttl >> 16);
	return true;
}

static unsigned int read_body(struct cursor body, const struct dns_header *header,
			      struct dns_query *query)
{
	uint8_t version = 0;
	uint16_t class;

	if (header->flags & DNS_FLAG_OPCODE)
		return DNS_NOTIMP;
	/* RFC 9619, 4 */
	if (header->questions != 1 || !read_question(&body, query, &class))
		return DNS_FORMERR;
	if (header->answers || header->authorities || header->additionals > 1 ||
	    (header->additionals && !read_opt(&body, &version)) || body.size)
		return DNS_FORMERR;
	query->echo.edns = header->additionals;
	/* RFC 6891, 6.1.3 */
	if (version)
		return DNS_BADVERS;
	return class == LDNS_RR_CLASS_IN ? DNS_NOERROR : DNS_NOTIMP;
}

enum dns_query_verdict dns_query_read(struct cursor message, struct dns_query *query)
{
	bool oversized = message.size > DNS_QUERY_SIZE_MAX;
	struct dns_header header;

	/* A reply to a response could go back and forth for ever. */
	if (!dns_wire_read_header(&message, &header) || (header.flags & DNS_FLAG_QR))
		return DNS_QUERY_IGNORE;
	query->echo = (struct dns_echo){ .id = header.id, .flags = header.flags };
	query->rcode = oversized ? DNS_FORMERR : read_body(message, &header, query);
	return query->rcode == DNS_NOERROR ? DNS_QUERY_GOOD : DNS_QUERY_REJECT;
}

struct dns_message dns_query_reply(const struct dns_echo *echo, unsigned int rcode,
				   const struct ip *address)
{
	/* RFC 1035, 4.1.1 and RFC 4035, 3.2.2 */
	uint16_t copied = echo->flags & (DNS_FLAG_OPCODE | DNS_FLAG_RD | DNS_FLAG_CD);
	struct dns_header header = {
		.id = echo->id,
		.flags = (uint16_t)(DNS_FLAG_QR | DNS_FLAG_RA | copied | (rcode & DNS_FLAG_RCODE)),
		.questions = echo->question.size != 0,
		.answers = address != NULL,
		.additionals = echo->edns,
	};
	struct dns_message out = { 0 };

	dns_wire_add_header(&out, &header);
	dns_wire_add(&out, echo->question);
	if (address) {
		struct dns_fields record = { LDNS_RR_TYPE_A, LDNS_RR_CLASS_IN, STANDIN_TTL_S,
					     cursor_of(address->bytes, sizeof(struct in_addr)) };

		dns_wire_add_u16(&out, POINTER_TO_QUESTION);
		dns_wire_add_fields(&out, &record);
	}
	if (echo->edns)
		dns_wire_add_opt(&out, DNS_QUERY_SIZE_MAX, rcode);
	return out;
}
