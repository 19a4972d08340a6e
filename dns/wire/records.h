/*
 * The records of an answer, as the sandbox will get them. We write each one ourselves: its owner is
 * the question's name, and a name in its data is valid and uncompressed.
 */
#pragma once

#include "base/buffer.h"
#include "base/ip.h"
#include "base/memory.h"

struct dns_records {
	struct cursor wire;
	uint16_t count;
};

/* How the data of a type is laid out. */
struct dns_layout {
	uint16_t type;
	bool has_target; /* it ends with a name */
	uint8_t before_target; /* bytes */
};

/* NULL unless the type is one that we ask upstream for, other than A and AAAA. */
const struct dns_layout *dns_records_layout(uint16_t type);

void dns_records_add(struct buffer *wire, uint16_t type, uint32_t ttl, struct cursor data);

/* An A or an AAAA record. */
void dns_records_add_address(struct buffer *wire, uint32_t ttl, const struct ip *address);

/* Adds the names that the records point to. */
void dns_records_targets(const struct dns_records *records, struct strings *targets);
