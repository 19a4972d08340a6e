/*
 * Whoever controls a name's zone writes most of a reply. So a record counts only if its owner is
 * the name asked for, or is reached from that name by CNAMEs. Names are expanded by ldns and
 * compared label by label, never as text, and the data of a type that we did not ask for is never
 * parsed.
 */
#include "dns/resolver/reply.h"

#include <ldns/ldns.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "dns/wire/addresses.h"

/* RFC 1035, 3.3.13: SERIAL, REFRESH, RETRY and EXPIRE come before MINIMUM. */
#define SOA_BEFORE_MINIMUM 16

struct record {
	ldns_pkt_section section;
	ldns_rdf *owner;
	ldns_rdf *target; /* of a CNAME */
	struct dns_fields fields;
};

struct parsed {
	struct cursor message;
	struct dns_header header;
	unsigned int rcode;
	ldns_rdf *question;
	struct record *records;
	size_t count;
};

void dns_request_write(const struct dns_request *request, struct buffer *out)
{
	struct dns_header header = { request->id, DNS_FLAG_RD, .questions = 1,
				     .additionals = request->edns };

	dns_wire_add_header(out, &header);
	dns_wire_add_name(out, &request->name);
	dns_wire_add_u16(out, request->type);
	dns_wire_add_u16(out, LDNS_RR_CLASS_IN);
	if (request->edns)
		dns_wire_add_opt(out, RESOLVER_UDP_SIZE, DNS_NOERROR, 0);
}

static void parsed_free(struct parsed *parsed)
{
	for (size_t i = 0; i < parsed->count; i++) {
		ldns_rdf_deep_free(parsed->records[i].owner);
		ldns_rdf_deep_free(parsed->records[i].target);
	}
	free(parsed->records);
	ldns_rdf_deep_free(parsed->question);
}

/* `from` is a part of the message. The caller frees *name, even after a failure. */
static bool expand_name(const struct parsed *parsed, struct cursor *from, ldns_rdf **name)
{
	size_t start = (size_t)(from->data - parsed->message.data), end = start;

	return ldns_wire2dname(name, parsed->message.data, parsed->message.size, &end) ==
		       LDNS_STATUS_OK &&
	       cursor_skip(from, end - start);
}

static bool skip_name(const struct parsed *parsed, struct cursor *from)
{
	ldns_rdf *name = NULL;
	bool sound = expand_name(parsed, from, &name);

	ldns_rdf_deep_free(name);
	return sound;
}

static bool read_record(struct parsed *parsed, struct cursor *from, struct record *record)
{
	struct dns_fields *fields = &record->fields;
	struct cursor data;

	if (!expand_name(parsed, from, &record->owner) || !dns_wire_read_fields(from, fields))
		return false;
	/* RFC 6891, 6.1.3 */
	if (fields->type == LDNS_RR_TYPE_OPT)
		parsed->rcode |= fields->ttl >> 24 << 4;
	/* RFC 2181, 8 */
	if (fields->ttl > INT32_MAX)
		fields->ttl = 0;
	data = fields->data;
	return fields->type != LDNS_RR_TYPE_CNAME ||
	       (expand_name(parsed, &data, &record->target) && !data.size);
}

static bool read_section(struct parsed *parsed, struct cursor *from, ldns_pkt_section section,
			 size_t count)
{
	if (count > RESOLVER_RECORDS_MAX - parsed->count)
		return false;
	while (count--) {
		struct record *record;

		parsed->records = mem_grow(parsed->records, parsed->count, sizeof(*record));
		record = &parsed->records[parsed->count++];
		*record = (struct record){ .section = section };
		if (!read_record(parsed, from, record))
			return false;
	}
	return true;
}

static bool read_records(struct parsed *parsed, struct cursor from)
{
	return read_section(parsed, &from, LDNS_SECTION_ANSWER, parsed->header.answers) &&
	       read_section(parsed, &from, LDNS_SECTION_AUTHORITY, parsed->header.authorities) &&
	       read_section(parsed, &from, LDNS_SECTION_ADDITIONAL, parsed->header.additionals);
}

/* The first that fits, after `after` if that is not NULL. Any owner fits NULL. */
static const struct record *find(const struct parsed *parsed, const struct record *after,
				 ldns_pkt_section section, uint16_t type, const ldns_rdf *owner)
{
	for (size_t i = after ? (size_t)(after - parsed->records) + 1 : 0; i < parsed->count; i++) {
		const struct record *record = &parsed->records[i];

		if (record->section == section && record->fields.type == type &&
		    record->fields.class == LDNS_RR_CLASS_IN &&
		    (!owner || ldns_dname_compare(record->owner, owner) == 0))
			return record;
	}
	return NULL;
}

/* The root is sound too, and has size 0. */
static bool read_target(const ldns_rdf *name, struct name *target)
{
	struct cursor wire = cursor_of(ldns_rdf_data(name), ldns_rdf_size(name));
	struct dns_labels labels;

	return dns_wire_read_name(&wire, &labels, target) && (target->size || !labels.size);
}

/* The end of the chain; NULL if that is too long, as a loop is, or has a name that is not valid. */
static const ldns_rdf *follow_cnames(const struct parsed *parsed, struct dns_reply *reply)
{
	const ldns_rdf *name = parsed->question;
	const struct record *cname;

	while ((cname = find(parsed, NULL, LDNS_SECTION_ANSWER, LDNS_RR_TYPE_CNAME, name))) {
		struct name target;

		name = cname->target;
		if (reply->cname_count == RESOLVER_CNAMES_MAX || !read_target(name, &target) ||
		    !target.size)
			return NULL;
		reply->cnames[reply->cname_count++] = target;
		reply->ttl = MIN(reply->ttl, cname->fields.ttl);
	}
	return name;
}

static bool take_address(const struct record *record, struct dns_reply *reply)
{
	struct ip address = { record->fields.type == LDNS_RR_TYPE_A ? AF_INET : AF_INET6 };
	struct cursor data = record->fields.data;

	if (!cursor_copy(&data, address.bytes, ip_size(&address)) || data.size)
		return false;
	dns_addresses_add(reply->addresses, &reply->address_count, &address);
	return true;
}

/* A target may be compressed, and would then point into the wrong message. */
static bool copy_data(const struct parsed *parsed, const struct dns_layout *layout,
		      struct cursor data, struct buffer *out)
{
	ldns_rdf *expanded = NULL;
	struct cursor before;
	struct name target;
	bool sound;

	if (!layout->has_target) {
		buffer_add_cursor(out, data);
		return true;
	}
	sound = cursor_take(&data, layout->before_target, &before) &&
		expand_name(parsed, &data, &expanded) && !data.size &&
		read_target(expanded, &target);
	ldns_rdf_deep_free(expanded);
	if (sound) {
		buffer_add_cursor(out, before);
		dns_wire_add_name(out, &target);
	}
	return sound;
}

static bool take_record(const struct parsed *parsed, const struct dns_layout *layout,
			const struct record *record, struct dns_reply *reply)
{
	auto_buffer struct buffer data = { 0 }, wire = { 0 };

	if (!copy_data(parsed, layout, record->fields.data, &data))
		return false;
	dns_records_add(&wire, layout->type, reply->ttl, buffer_view(&data));
	if (wire.size > sizeof(reply->records) - reply->records_size)
		return false;
	memcpy(reply->records + reply->records_size, buffer_view(&wire).data, wire.size);
	reply->records_size += (uint16_t)wire.size;
	reply->record_count++;
	return true;
}

static bool take_answers(const struct parsed *parsed, uint16_t type, const ldns_rdf *owner,
			 struct dns_reply *reply)
{
	const struct dns_layout *layout = dns_records_layout(type);
	const struct record *record = NULL;

	while ((record = find(parsed, record, LDNS_SECTION_ANSWER, type, owner))) {
		reply->ttl = MIN(reply->ttl, record->fields.ttl);
		if (!(layout ? take_record(parsed, layout, record, reply)
			     : take_address(record, reply)))
			return false;
	}
	return true;
}

/* RFC 2308, 5: how long the SOA of a zone above `name` lets a negative answer be kept. */
static bool negative_ttl(const struct parsed *parsed, const ldns_rdf *name, uint32_t *ttl)
{
	const struct record *soa =
		find(parsed, NULL, LDNS_SECTION_AUTHORITY, LDNS_RR_TYPE_SOA, NULL);
	struct cursor data;
	uint32_t minimum;

	if (!soa || (ldns_dname_compare(name, soa->owner) != 0 &&
		     !ldns_dname_is_subdomain(name, soa->owner)))
		return false;
	data = soa->fields.data;
	for (int i = 0; i < 2; i++)
		if (!skip_name(parsed, &data))
			return false;
	if (!cursor_skip(&data, SOA_BEFORE_MINIMUM) || !cursor_number(&data, 4, &minimum))
		return false;
	*ttl = MIN(soa->fields.ttl, minimum);
	return true;
}

/* RFC 2308, 2.2: the server does not recurse, and only names others. */
static bool is_referral(const struct parsed *parsed)
{
	return parsed->rcode == DNS_NOERROR && !(parsed->header.flags & DNS_FLAG_RA) &&
	       find(parsed, NULL, LDNS_SECTION_AUTHORITY, LDNS_RR_TYPE_NS, NULL);
}

static bool interpret(const struct parsed *parsed, const struct dns_request *request,
		      struct dns_reply *reply)
{
	const ldns_rdf *end;
	uint32_t ttl = 0;

	*reply = (struct dns_reply){ .rcode = parsed->rcode, .ttl = UINT32_MAX };
	end = request->type == LDNS_RR_TYPE_CNAME ? parsed->question : follow_cnames(parsed, reply);
	if (!end ||
	    (reply->rcode == DNS_NOERROR && !take_answers(parsed, request->type, end, reply)))
		return false;
	if (reply->address_count || reply->record_count)
		return true;
	if (!negative_ttl(parsed, end, &ttl)) {
		reply->unfinished = reply->rcode == DNS_NOERROR && reply->cname_count;
		if (reply->unfinished)
			return true;
		if (is_referral(parsed))
			return false;
	}
	reply->ttl = MIN(reply->ttl, ttl);
	return true;
}

/* RFC 5452, 9.1 */
static bool read_question(struct parsed *parsed, struct cursor *from,
			  const struct dns_request *request)
{
	struct cursor start = *from;
	struct dns_labels labels;
	uint16_t type, class;
	struct name name;

	return parsed->header.questions == 1 && dns_wire_read_name(from, &labels, &name) &&
	       name_equal(&name, &request->name) && cursor_u16(from, &type) &&
	       type == request->type && cursor_u16(from, &class) && class == LDNS_RR_CLASS_IN &&
	       expand_name(parsed, &start, &parsed->question);
}

static bool is_error(unsigned int rcode)
{
	return rcode != DNS_NOERROR && rcode != DNS_NXDOMAIN;
}

/* RFC 6891, 7 */
static enum dns_reply_verdict judge_error(unsigned int rcode, const struct dns_request *request)
{
	bool puzzled = rcode == DNS_FORMERR || rcode == DNS_NOTIMP || rcode == DNS_BADVERS;

	return puzzled && request->edns ? DNS_REPLY_NO_EDNS : DNS_REPLY_FAILED;
}

enum dns_reply_verdict dns_reply_read(struct cursor message, const struct dns_request *request,
				      struct dns_reply *reply)
{
	auto_with(parsed_free) struct parsed parsed = { .message = message };
	const struct dns_header *header = &parsed.header;

	if (!dns_wire_read_header(&message, &parsed.header) || header->id != request->id ||
	    (header->flags & (DNS_FLAG_QR | DNS_FLAG_OPCODE)) != DNS_FLAG_QR)
		return DNS_REPLY_FOREIGN;
	parsed.rcode = header->flags & DNS_FLAG_RCODE;
	/* A server that could not read the question cannot repeat it. */
	if (!header->questions && is_error(parsed.rcode))
		return judge_error(parsed.rcode, request);
	if (!read_question(&parsed, &message, request))
		return DNS_REPLY_FOREIGN;
	/* RFC 2181, 9: what follows may be cut anywhere. */
	if (header->flags & DNS_FLAG_TC)
		return DNS_REPLY_TRUNCATED;
	if (!read_records(&parsed, message) || is_error(parsed.rcode))
		return judge_error(parsed.rcode, request);
	return interpret(&parsed, request, reply) ? DNS_REPLY_GOOD : DNS_REPLY_FAILED;
}
