/*
 * The words that the ruleset is written in. A rule is begun, given tests and actions in the order
 * in which they run, and ended by a verdict. A test that fails, or whose field the packet lacks,
 * passes the packet to the next rule.
 */
#pragma once

#include "netns/family.h"
#include "netns/nft/batch.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

struct rule {
	struct batch *batch;
	const char *chain;
	const struct family *family;
	struct nftnl_rule *expressions;
};

/* Up to four bytes of a header, as a big-endian number. */
struct rule_field {
	enum nft_payload_bases header;
	uint8_t offset, size;
	uint32_t mask; /* 0 for all bits */
};

/* A packet's destination, as the key of a set. Keys compare as bytes. */
struct rule_key {
	uint8_t family, prefix, unused[2];
	uint8_t address[16]; /* cut to the prefix */
	uint8_t port[2];
	uint8_t beyond[2]; /* zero in every packet */
};

/* One TCP segment: its struct rule_key, both ports and its sequence number. */
#define RULE_SEGMENT_KEY_SIZE (sizeof(struct rule_key) + 8)
/* A flag is a set that holds one constant key, or nothing. */
#define RULE_FLAG_KEY_SIZE 4

/* Matches only that family, which address tests need. With NULL, matches all. */
struct rule rule_begin(struct batch *batch, const char *chain, const struct family *family);

void rule_if_field(struct rule *rule, struct rule_field field, enum nft_cmp_ops op, uint32_t value);
void rule_if_source(struct rule *rule, enum nft_cmp_ops op, struct ip_range range);
void rule_if_destination(struct rule *rule, struct ip_range range);
void rule_if_link(struct rule *rule, int index);
/* type is PACKET_HOST or one of its kin, which tell whom the frame's MAC addresses. */
void rule_if_frame_type(struct rule *rule, enum nft_cmp_ops op, uint8_t type);
/* Looks behind IPv6 extension headers. */
void rule_if_protocol(struct rule *rule, uint8_t protocol);
void rule_if_port(struct rule *rule, enum nft_cmp_ops op, uint16_t port);
void rule_if_syn(struct rule *rule, bool set);
void rule_if_ack(struct rule *rule);
void rule_if_extension(struct rule *rule, uint8_t type);
void rule_if_within_rate(struct rule *rule, uint32_t per_second);
/* Whether the set holds the packet's struct rule_key for this prefix length. */
void rule_if_in_set(struct rule *rule, const char *set, unsigned int prefix);
/* Whether it holds the destination as rule_add_source_to_set() would have put it. */
void rule_if_address_in_set(struct rule *rule, const char *set);
void rule_if_segment_in_set(struct rule *rule, const char *set);
void rule_if_flag(struct rule *rule, const char *set, bool raised);
void rule_if_mark(struct rule *rule, uint32_t mark);

/* Adds the key of the whole address. Fails as a test does if the set is full. */
void rule_add_to_set(struct rule *rule, const char *set);
void rule_add_source_to_set(struct rule *rule, const char *set); /* with a port of 0 */
void rule_add_segment_to_set(struct rule *rule, const char *set);
void rule_raise_flag(struct rule *rule, const char *set);
void rule_set_mark(struct rule *rule, uint32_t mark);
void rule_count(struct rule *rule, const char *counter);
void rule_log(struct rule *rule, uint16_t group, const char *prefix);
/* To the transparent listener on loopback. Fails as a test does if that is closed. */
void rule_divert(struct rule *rule, uint16_t port);

void rule_accept(struct rule *rule);
void rule_drop(struct rule *rule);
void rule_reset(struct rule *rule);
void rule_unreachable(struct rule *rule);
void rule_jump(struct rule *rule, const char *chain);
void rule_goto(struct rule *rule, const char *chain);
/* No verdict: on to the next rule. */
void rule_end(struct rule *rule);
