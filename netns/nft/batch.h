/* One nftables transaction: the kernel makes all of its changes or none. */
#pragma once

#include <libnftnl/rule.h>
#include <libnftnl/set.h>

#include "base/buffer.h"

#define BATCH_TABLE "outgate"
/* No message is longer, since the length of a nested attribute has 16 bits. */
#define BATCH_MESSAGE_MOST 65536

/* Starts zeroed but for `family`. */
struct batch {
	uint16_t family; /* of the table that the next changes are for: NFPROTO_* */
	struct buffer messages;
	size_t last; /* where the last message starts */
};

struct batch_hook {
	uint32_t number;
	int32_t priority;
	const char *device; /* for the netdev family */
};

void batch_add_table(struct batch *batch);
void batch_add_counter(struct batch *batch, const char *name);

/* A chain with a hook drops what no rule accepts. hook may be NULL. */
void batch_add_chain(struct batch *batch, const char *name, const struct batch_hook *hook);
void batch_flush_chain(struct batch *batch, const char *name);

/* Appends the rule to the chain, and frees it. */
void batch_add_rule(struct batch *batch, const char *chain, struct nftnl_rule *rule);

/* flags are NFT_SET_*. */
void batch_add_set(struct batch *batch, const char *name, uint32_t key_size, uint32_t flags);
/* One that rules fill, with at most `most` elements, which each last `life_ms`; 0 is for good. */
void batch_add_fading_set(struct batch *batch, const char *name, uint32_t key_size, uint32_t most,
			  uint64_t life_ms);
void batch_delete_set(struct batch *batch, const char *name);
/* Adds the elements that `elements` holds, and frees it. */
void batch_add_elements(struct batch *batch, const char *name, struct nftnl_set *elements);

/* Sends it on a NETLINK_NETFILTER socket, and empties it either way. Returns -1 and sets errno. */
must_check int batch_commit(struct batch *batch, int netfilter);
