#include "netns/nft/rule.h"

#include <libnftnl/expr.h>
#include <netinet/tcp.h>

#include "base/memory.h"

/* Registers are four bytes each, and a longer value runs on into those that follow. */
#define FIRST NFT_REG32_00
#define KEY_REGISTER(member) (FIRST + offsetof(struct rule_key, member) / NFT_REG32_SIZE)

static const struct rule_field port_field = { NFT_PAYLOAD_TRANSPORT_HEADER, 2, 2 };
static const uint8_t zeros[16];

static struct nftnl_expr *add(struct rule *rule, const char *name)
{
	struct nftnl_expr *expression = mem_check(nftnl_expr_alloc(name));

	nftnl_rule_add_expr(rule->expressions, expression);
	return expression;
}

static void load_constant(struct rule *rule, uint32_t to, const void *value, uint32_t size)
{
	struct nftnl_expr *immediate = add(rule, "immediate");

	nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_DREG, to);
	nftnl_expr_set(immediate, NFTNL_EXPR_IMM_DATA, value, size);
}

static void load_field(struct rule *rule, uint32_t to, struct rule_field field)
{
	struct nftnl_expr *payload = add(rule, "payload");

	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_DREG, to);
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_BASE, field.header);
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_OFFSET, field.offset);
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_LEN, field.size);
}

static void keep_bits(struct rule *rule, uint32_t in, const void *mask, uint32_t size)
{
	struct nftnl_expr *bitwise = add(rule, "bitwise");

	nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_SREG, in);
	nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_DREG, in);
	nftnl_expr_set_u32(bitwise, NFTNL_EXPR_BITWISE_LEN, size);
	nftnl_expr_set(bitwise, NFTNL_EXPR_BITWISE_MASK, mask, size);
	nftnl_expr_set(bitwise, NFTNL_EXPR_BITWISE_XOR, zeros, size);
}

static void load_address(struct rule *rule, uint32_t to, uint8_t offset, unsigned int prefix)
{
	struct ip ones = { rule->family->id };
	uint8_t size = rule->family->size;

	load_field(rule, to, (struct rule_field){ NFT_PAYLOAD_NETWORK_HEADER, offset, size });
	if (prefix < size * 8U) {
		struct ip_range mask;

		memset(ones.bytes, 0xff, size);
		mask = ip_range_of(&ones, prefix);
		keep_bits(rule, to, mask.first.bytes, size);
	}
}

static void load_address_key(struct rule *rule, uint8_t at, unsigned int prefix)
{
	struct rule_key key = { rule->family->id, (uint8_t)prefix };

	load_constant(rule, FIRST, &key, offsetof(struct rule_key, address));
	load_constant(rule, KEY_REGISTER(address), zeros, sizeof(key.address));
	load_address(rule, KEY_REGISTER(address), at, prefix);
}

static void load_key(struct rule *rule, unsigned int prefix)
{
	load_address_key(rule, rule->family->destination_at, prefix);
	load_field(rule, KEY_REGISTER(port), port_field);
}

static void compare(struct rule *rule, enum nft_cmp_ops op, const void *value, uint32_t size)
{
	struct nftnl_expr *cmp = add(rule, "cmp");

	nftnl_expr_set_u32(cmp, NFTNL_EXPR_CMP_SREG, FIRST);
	nftnl_expr_set_u32(cmp, NFTNL_EXPR_CMP_OP, op);
	nftnl_expr_set(cmp, NFTNL_EXPR_CMP_DATA, value, size);
}

static void compare_meta(struct rule *rule, enum nft_meta_keys key, enum nft_cmp_ops op,
			 const void *value, uint32_t size)
{
	struct nftnl_expr *meta = add(rule, "meta");

	nftnl_expr_set_u32(meta, NFTNL_EXPR_META_KEY, key);
	nftnl_expr_set_u32(meta, NFTNL_EXPR_META_DREG, FIRST);
	compare(rule, op, value, size);
}

struct rule rule_begin(struct batch *batch, const char *chain, const struct family *family)
{
	struct rule rule = { batch, chain, family, mem_check(nftnl_rule_alloc()) };

	if (family)
		compare_meta(&rule, NFT_META_NFPROTO, NFT_CMP_EQ, &family->id, sizeof(family->id));
	return rule;
}

void rule_if_field(struct rule *rule, struct rule_field field, enum nft_cmp_ops op, uint32_t value)
{
	unsigned int shift = 32 - field.size * 8U;
	uint32_t mask = htonl(field.mask << shift), wanted = htonl(value << shift);

	load_field(rule, FIRST, field);
	if (mask)
		keep_bits(rule, FIRST, &mask, field.size);
	compare(rule, op, &wanted, field.size);
}

void rule_if_source(struct rule *rule, enum nft_cmp_ops op, struct ip_range range)
{
	load_address(rule, FIRST, rule->family->source_at, range.prefix);
	compare(rule, op, range.first.bytes, rule->family->size);
}

void rule_if_destination(struct rule *rule, struct ip_range range)
{
	load_address(rule, FIRST, rule->family->destination_at, range.prefix);
	compare(rule, NFT_CMP_EQ, range.first.bytes, rule->family->size);
}

void rule_if_link(struct rule *rule, int index)
{
	compare_meta(rule, NFT_META_IIF, NFT_CMP_EQ, &index, sizeof(index));
}

void rule_if_frame_type(struct rule *rule, enum nft_cmp_ops op, uint8_t type)
{
	compare_meta(rule, NFT_META_PKTTYPE, op, &type, sizeof(type));
}

void rule_if_protocol(struct rule *rule, uint8_t protocol)
{
	compare_meta(rule, NFT_META_L4PROTO, NFT_CMP_EQ, &protocol, sizeof(protocol));
}

void rule_if_port(struct rule *rule, enum nft_cmp_ops op, uint16_t port)
{
	rule_if_field(rule, port_field, op, port);
}

/* RFC 9293, section 3.1. */
void rule_if_syn(struct rule *rule, bool set)
{
	struct rule_field syn = { NFT_PAYLOAD_TRANSPORT_HEADER, 13, 1, TH_SYN };

	rule_if_field(rule, syn, NFT_CMP_EQ, set ? TH_SYN : 0);
}

void rule_if_ack(struct rule *rule)
{
	struct rule_field ack = { NFT_PAYLOAD_TRANSPORT_HEADER, 13, 1, TH_ACK };

	rule_if_field(rule, ack, NFT_CMP_EQ, TH_ACK);
}

void rule_if_extension(struct rule *rule, uint8_t type)
{
	struct nftnl_expr *exthdr = add(rule, "exthdr");
	uint8_t present = 1;

	nftnl_expr_set_u32(exthdr, NFTNL_EXPR_EXTHDR_DREG, FIRST);
	nftnl_expr_set_u8(exthdr, NFTNL_EXPR_EXTHDR_TYPE, type);
	nftnl_expr_set_u32(exthdr, NFTNL_EXPR_EXTHDR_OFFSET, 0);
	nftnl_expr_set_u32(exthdr, NFTNL_EXPR_EXTHDR_LEN, sizeof(present));
	nftnl_expr_set_u32(exthdr, NFTNL_EXPR_EXTHDR_FLAGS, NFT_EXTHDR_F_PRESENT);
	compare(rule, NFT_CMP_EQ, &present, sizeof(present));
}

void rule_if_within_rate(struct rule *rule, uint32_t per_second)
{
	struct nftnl_expr *limit = add(rule, "limit");

	nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_RATE, per_second);
	nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_UNIT, 1);
}

static void look_up(struct rule *rule, const char *set, uint32_t flags)
{
	struct nftnl_expr *lookup = add(rule, "lookup");

	nftnl_expr_set_u32(lookup, NFTNL_EXPR_LOOKUP_SREG, FIRST);
	nftnl_expr_set_str(lookup, NFTNL_EXPR_LOOKUP_SET, set);
	nftnl_expr_set_u32(lookup, NFTNL_EXPR_LOOKUP_FLAGS, flags);
}

static void insert(struct rule *rule, const char *set)
{
	struct nftnl_expr *dynset = add(rule, "dynset");

	nftnl_expr_set_u32(dynset, NFTNL_EXPR_DYNSET_SREG_KEY, FIRST);
	nftnl_expr_set_u32(dynset, NFTNL_EXPR_DYNSET_OP, NFT_DYNSET_OP_ADD);
	nftnl_expr_set_str(dynset, NFTNL_EXPR_DYNSET_SET_NAME, set);
}

void rule_if_in_set(struct rule *rule, const char *set, unsigned int prefix)
{
	load_key(rule, prefix);
	look_up(rule, set, 0);
}

void rule_add_to_set(struct rule *rule, const char *set)
{
	load_key(rule, rule->family->size * 8U);
	insert(rule, set);
}

static void load_portless_key(struct rule *rule, uint8_t at)
{
	load_address_key(rule, at, rule->family->size * 8U);
	load_constant(rule, KEY_REGISTER(port), zeros, NFT_REG32_SIZE);
}

void rule_if_address_in_set(struct rule *rule, const char *set)
{
	load_portless_key(rule, rule->family->destination_at);
	look_up(rule, set, 0);
}

void rule_add_source_to_set(struct rule *rule, const char *set)
{
	load_portless_key(rule, rule->family->source_at);
	insert(rule, set);
}

static void load_segment_key(struct rule *rule)
{
	load_key(rule, rule->family->size * 8U);
	load_field(rule, FIRST + sizeof(struct rule_key) / NFT_REG32_SIZE,
		   (struct rule_field){ NFT_PAYLOAD_TRANSPORT_HEADER, 0,
					RULE_SEGMENT_KEY_SIZE - sizeof(struct rule_key) });
}

void rule_if_segment_in_set(struct rule *rule, const char *set)
{
	load_segment_key(rule);
	look_up(rule, set, 0);
}

void rule_add_segment_to_set(struct rule *rule, const char *set)
{
	load_segment_key(rule);
	insert(rule, set);
}

void rule_if_flag(struct rule *rule, const char *set, bool raised)
{
	load_constant(rule, FIRST, zeros, RULE_FLAG_KEY_SIZE);
	look_up(rule, set, raised ? 0 : NFT_LOOKUP_F_INV);
}

void rule_raise_flag(struct rule *rule, const char *set)
{
	load_constant(rule, FIRST, zeros, RULE_FLAG_KEY_SIZE);
	insert(rule, set);
}

void rule_if_mark(struct rule *rule, uint32_t mark)
{
	compare_meta(rule, NFT_META_MARK, NFT_CMP_EQ, &mark, sizeof(mark));
}

void rule_set_mark(struct rule *rule, uint32_t mark)
{
	struct nftnl_expr *meta;

	load_constant(rule, FIRST, &mark, sizeof(mark));
	meta = add(rule, "meta");
	nftnl_expr_set_u32(meta, NFTNL_EXPR_META_KEY, NFT_META_MARK);
	nftnl_expr_set_u32(meta, NFTNL_EXPR_META_SREG, FIRST);
}

void rule_count(struct rule *rule, const char *counter)
{
	struct nftnl_expr *objref = add(rule, "objref");

	nftnl_expr_set_u32(objref, NFTNL_EXPR_OBJREF_IMM_TYPE, NFT_OBJECT_COUNTER);
	nftnl_expr_set_str(objref, NFTNL_EXPR_OBJREF_IMM_NAME, counter);
}

void rule_log(struct rule *rule, uint16_t group, const char *prefix)
{
	struct nftnl_expr *log = add(rule, "log");

	nftnl_expr_set_u16(log, NFTNL_EXPR_LOG_GROUP, group);
	nftnl_expr_set_str(log, NFTNL_EXPR_LOG_PREFIX, prefix);
}

void rule_divert(struct rule *rule, uint16_t port)
{
	struct ip loopback = family_address(rule->family->loopback);
	uint16_t wire_port = htons(port);
	struct nftnl_expr *tproxy;

	load_constant(rule, NFT_REG_1, loopback.bytes, rule->family->size);
	load_constant(rule, NFT_REG_2, &wire_port, sizeof(wire_port));
	tproxy = add(rule, "tproxy");
	nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_FAMILY, rule->family->id);
	nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_REG_ADDR, NFT_REG_1);
	nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_REG_PORT, NFT_REG_2);
}

void rule_end(struct rule *rule)
{
	batch_add_rule(rule->batch, rule->chain, take_pointer(&rule->expressions));
}

static void end_with_verdict(struct rule *rule, int verdict, const char *chain)
{
	struct nftnl_expr *immediate = add(rule, "immediate");

	nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
	nftnl_expr_set_u32(immediate, NFTNL_EXPR_IMM_VERDICT, verdict);
	if (chain)
		nftnl_expr_set_str(immediate, NFTNL_EXPR_IMM_CHAIN, chain);
	rule_end(rule);
}

static void end_with_reject(struct rule *rule, enum nft_reject_types type)
{
	struct nftnl_expr *reject = add(rule, "reject");

	nftnl_expr_set_u32(reject, NFTNL_EXPR_REJECT_TYPE, type);
	/* This code is ECONNREFUSED in both families, as a reset is. */
	if (type == NFT_REJECT_ICMPX_UNREACH)
		nftnl_expr_set_u8(reject, NFTNL_EXPR_REJECT_CODE, NFT_REJECT_ICMPX_PORT_UNREACH);
	rule_end(rule);
}

void rule_accept(struct rule *rule)
{
	end_with_verdict(rule, NF_ACCEPT, NULL);
}

void rule_drop(struct rule *rule)
{
	end_with_verdict(rule, NF_DROP, NULL);
}

void rule_reset(struct rule *rule)
{
	end_with_reject(rule, NFT_REJECT_TCP_RST);
}

void rule_unreachable(struct rule *rule)
{
	end_with_reject(rule, NFT_REJECT_ICMPX_UNREACH);
}

void rule_jump(struct rule *rule, const char *chain)
{
	end_with_verdict(rule, NFT_JUMP, chain);
}

void rule_goto(struct rule *rule, const char *chain)
{
	end_with_verdict(rule, NFT_GOTO, chain);
}
