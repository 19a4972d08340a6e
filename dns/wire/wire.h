/* The parts of a DNS message (RFC 1035, 4.1) that both directions share. Nothing here does I/O. */
#pragma once

#include "dns/wire/answer.h"

#define DNS_HEADER_SIZE 12
#define DNS_PLAIN_UDP_SIZE 512 /* RFC 1035, 2.3.4 */
#define DNS_LABEL_SIZE_MAX 63
#define DNS_LENGTH_SIZE 2 /* before each message on TCP (RFC 1035, 4.2.2) */

#define DNS_FLAG_QR 0x8000
#define DNS_FLAG_OPCODE 0x7800
#define DNS_FLAG_TC 0x0200
#define DNS_FLAG_RD 0x0100
#define DNS_FLAG_RA 0x0080
#define DNS_FLAG_CD 0x0010
#define DNS_FLAG_RCODE 0x000f
#define DNS_OPT_DO 0x8000 /* RFC 3225, 3 */
#define DNS_OPT_SIZE 11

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

must_check bool dns_wire_read_header(struct cursor *from, struct dns_header *header);
must_check bool dns_wire_read_fields(struct cursor *from, struct dns_fields *fields);

/* An uncompressed name. name->size is 0 if it is well formed, but no valid name. */
must_check bool dns_wire_read_name(struct cursor *from, struct dns_labels *labels,
				   struct name *name);

void dns_wire_add_u16(struct buffer *out, unsigned int value);
void dns_wire_add_header(struct buffer *out, const struct dns_header *header);
void dns_wire_add_name(struct buffer *out, const struct name *name);
void dns_wire_add_fields(struct buffer *out, const struct dns_fields *fields);
/* An OPT record of version 0, with the upper bits of `rcode`. `flags` is 0 or DNS_OPT_DO. */
void dns_wire_add_opt(struct buffer *out, uint16_t udp_size, unsigned int rcode, uint16_t flags);

/* A message with its length before it, for TCP. */
void dns_wire_add_framed(struct buffer *out, struct cursor message);
