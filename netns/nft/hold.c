#include "netns/nft/hold.h"

#include <netinet/tcp.h>

#include "netns/counter_names.h"
#include "netns/sockets.h"

#define HOLD "hold"
#define LATE "late"
#define HELD "held"
#define PAUSED "paused"

/* Longer than the second after which a SYN is sent again (RFC 6298, section 2.1). */
#define HELD_MS 3000
#define PAUSED_MS 10000
/* A packet loses its mark between namespaces, so the sandbox cannot set it. */
#define TAKEN 1

/* RFC 9293, section 3.1. */
static const struct rule_field header_words = { NFT_PAYLOAD_TRANSPORT_HEADER, 12, 1, 0xf0 };
static const struct rule_field control_bits = { NFT_PAYLOAD_TRANSPORT_HEADER, 13, 1,
						TH_SYN | TH_ACK | TH_RST | TH_FIN };

void hold_add_chains(struct batch *batch)
{
	struct rule rule;

	batch_add_fading_set(batch, HELD, RULE_SEGMENT_KEY_SIZE, FENCE_HELD_MAX, HELD_MS);
	batch_add_fading_set(batch, PAUSED, RULE_FLAG_KEY_SIZE, 1, PAUSED_MS);
	batch_add_chain(batch, LATE, NULL);
	rule = rule_begin(batch, LATE, NULL);
	rule_raise_flag(&rule, PAUSED);
	rule_end(&rule);
	rule = rule_begin(batch, LATE, NULL);
	rule_reset(&rule);

	batch_add_chain(batch, HOLD, NULL);
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		rule = rule_begin(batch, HOLD, family);
		rule_if_segment_in_set(&rule, HELD);
		rule_goto(&rule, LATE);

		rule = rule_begin(batch, HOLD, family);
		rule_if_flag(&rule, PAUSED, false);
		rule_add_segment_to_set(&rule, HELD);
		rule_log(&rule, SOCKETS_GROUP_HELD, counters_name(FENCE_OTHER_TCP));
		rule_set_mark(&rule, TAKEN);
		rule_end(&rule);
	}
}

/* A socket's SYN has options. One without was made by hand, and has no socket to find. */
void hold_offer(struct batch *batch, const char *chain)
{
	struct rule rule = rule_begin(batch, chain, NULL);

	rule_if_protocol(&rule, IPPROTO_TCP);
	rule_if_field(&rule, control_bits, NFT_CMP_EQ, TH_SYN);
	rule_if_field(&rule, header_words, NFT_CMP_GT, sizeof(struct tcphdr) / 4 << 4);
	rule_jump(&rule, HOLD);
}

void hold_drop_taken(struct batch *batch, const char *chain)
{
	struct rule rule = rule_begin(batch, chain, NULL);

	rule_if_mark(&rule, TAKEN);
	rule_drop(&rule);
}
