#include "dns/server/query.h"

#include <ldns/ldns.h>
#include <sys/param.h>

static bool read_question(struct cursor *from, struct dns_query *query, uint16_t *class)
{
	struct cursor start = *from;

	return dns_wire_read_name(from, &query->labels, &query->name) &&
	       cursor_u16(from, &query->type) && cursor_u16(from, class) &&
	       cursor_take(&start, start.size - from->size, &query->echo.question);
}

/* RFC 6891, 6.1.2: its owner is the root. Its options mean nothing to us. */
static bool read_opt(struct cursor *from, struct dns_fields *opt)
{
	uint8_t owner;

	return cursor_u8(from, &owner) && !owner && dns_wire_read_fields(from, opt) &&
	       opt->type == LDNS_RR_TYPE_OPT;
}

static unsigned int read_body(struct cursor body, const struct dns_header *header,
			      struct dns_query *query)
{
	struct dns_fields opt = { 0 };
	uint16_t class;

	if (header->flags & DNS_FLAG_OPCODE)
		return DNS_NOTIMP;
	/* RFC 9619, 4 */
	if (header->questions != 1 || !read_question(&body, query, &class))
		return DNS_FORMERR;
	if (header->answers || header->authorities || header->additionals > 1 ||
	    (header->additionals && !read_opt(&body, &opt)) || body.size)
		return DNS_FORMERR;
	query->echo.edns = header->additionals;
	query->echo.edns_flags = opt.ttl & DNS_OPT_DO;
	/* RFC 6891, 6.2.3 */
	query->echo.size_max = MIN(MAX(opt.class, DNS_PLAIN_UDP_SIZE), DNS_QUERY_SIZE_MAX);
	/* RFC 6891, 6.1.3: the version */
	if ((uint8_t)(opt.ttl >> 16))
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
	query->echo = (struct dns_echo){ header.id, header.flags, .size_max = DNS_PLAIN_UDP_SIZE };
	query->rcode = oversized ? DNS_FORMERR : read_body(message, &header, query);
	return query->rcode == DNS_NOERROR ? DNS_QUERY_GOOD : DNS_QUERY_REJECT;
}

void dns_query_reply(const struct dns_echo *echo, unsigned int rcode, struct dns_records records,
		     struct buffer *out)
{
	/* RFC 1035, 4.1.1 and RFC 4035, 3.2.2 */
	uint16_t copied = echo->flags & (DNS_FLAG_OPCODE | DNS_FLAG_RD | DNS_FLAG_CD);
	size_t frame = DNS_HEADER_SIZE + echo->question.size + (echo->edns ? DNS_OPT_SIZE : 0);
	struct dns_header header = {
		.id = echo->id,
		.flags = (uint16_t)(DNS_FLAG_QR | DNS_FLAG_RA | copied | (rcode & DNS_FLAG_RCODE)),
		.questions = echo->question.size != 0,
		.additionals = echo->edns,
	};

	/* RFC 2181, 9 */
	if (frame + records.wire.size > echo->size_max) {
		header.flags |= DNS_FLAG_TC;
		records = (struct dns_records){ 0 };
	}
	header.answers = records.count;
	dns_wire_add_header(out, &header);
	buffer_add_cursor(out, echo->question);
	buffer_add_cursor(out, records.wire);
	if (echo->edns)
		dns_wire_add_opt(out, DNS_QUERY_SIZE_MAX, rcode, echo->edns_flags);
}
