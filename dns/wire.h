/* The parts of a DNS message (RFC 1035, 4.1) that both directions share. Nothing here does I/O. */
#pragma once

#include "dns/resolver.h"

#define DNS_HEADER_SIZE 12
#define DNS_LABEL_SIZE_MAX 63
#define DNS_WIRE_NAME_SIZE_MAX 255
#define DNS_LENGTH_SIZE 2 /* before each message on TCP (RFC 1035, 4.2.2) */

#define DNS_FLAG_QR 0x8000
#define DNS_FLAG_OPCODE 0x7800
#define DNS_FLAG_TC 0x0200
#define DNS_FLAG_RD 0x0100
#define DNS_FLAG_RA 0x0080
#define DNS_FLAG_CD 0x0010
#define DNS_FLAG_RCODE 0x000f

/* RFC 6891, 9: the one rcode in use here that needs the OPT record's upper bits. */
#define DNS_BADVERS 16

struct dns_header {
	uint16_t id, flags;
	uint16_t questions, answers, authorities, additionals;
};

/* A name's labels joined by dots, whatever bytes they hold. */
struct dns_labels {
	uint8_t size;
	uint8_t bytes[NAME_SIZE_MAX + 1];
};

/* What follows a record's owner name. */
struct dns_fields {
	uint16_t type, class;
	uint32_t ttl;
	struct cursor data;
};

/* One that we write. It has one question and at most two small records, so it always fits. */
struct dns_message {
	size_t size;
	uint8_t bytes[512];
};

must_check bool dns_wire_read_header(struct cursor *from, struct dns_header *header);
must_check bool dns_wire_read_fields(struct cursor *from, struct dns_fields *fields);

/* An uncompressed name. name->size is 0 if it is well formed, but no valid name. */
must_check bool dns_wire_read_name(struct cursor *from, struct dns_labels *labels,
				   struct name *name);

void dns_wire_add(struct dns_message *out, struct cursor bytes);
void dns_wire_add_u16(struct dns_message *out, unsigned int value);
void dns_wire_add_header(struct dns_message *out, const struct dns_header *header);
void dns_wire_add_name(struct dns_message *out, const struct name *name);
void dns_wire_add_fields(struct dns_message *out, const struct dns_fields *fields);
/* An OPT record of version 0, with the upper bits of `rcode`. */
void dns_wire_add_opt(struct dns_message *out, uint16_t udp_size, unsigned int rcode);

/* The message with its length before it, for TCP. */
struct dns_message dns_wire_framed(const struct dns_message *message);

static inline struct cursor dns_wire_view(const struct dns_message *message)
{
	return cursor_of(message->bytes, message->size);
}
