#include "netns/nft/batch.h"

#include <libnftnl/chain.h>
#include <libnftnl/common.h>
#include <libnftnl/object.h>
#include <libnftnl/table.h>
#include <netinet/in.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include "base/memory.h"
#include "netns/netlink.h"

/* Room for any message but a list of elements. */
#define SMALL_MESSAGE 4096
/* The kernel does not read a key's type. With this one, `nft list` prints it as a number. */
#define KEY_TYPE_INTEGER 4

/* Zeroed, since libmnl leaves padding as it finds it. */
static char *make_room(struct batch *batch, size_t size)
{
	return memset(buffer_reserve(&batch->messages, size), 0, size);
}

static struct nlmsghdr *begin(struct batch *batch, uint16_t type, uint16_t flags, size_t room)
{
	if (!batch->messages.size)
		batch->messages.size =
			nftnl_batch_begin(make_room(batch, SMALL_MESSAGE), 0)->nlmsg_len;
	return nftnl_nlmsg_build_hdr(make_room(batch, room), type, batch->family, flags, 0);
}

static void end(struct batch *batch, const struct nlmsghdr *message)
{
	batch->last = batch->messages.size;
	batch->messages.size += message->nlmsg_len;
}

void batch_add_table(struct batch *batch)
{
	struct nlmsghdr *message = begin(batch, NFT_MSG_NEWTABLE, NLM_F_CREATE, SMALL_MESSAGE);
	struct nftnl_table *table = mem_check(nftnl_table_alloc());

	nftnl_table_set_str(table, NFTNL_TABLE_NAME, BATCH_TABLE);
	nftnl_table_nlmsg_build_payload(message, table);
	nftnl_table_free(table);
	end(batch, message);
}

void batch_add_counter(struct batch *batch, const char *name)
{
	struct nlmsghdr *message = begin(batch, NFT_MSG_NEWOBJ, NLM_F_CREATE, SMALL_MESSAGE);
	struct nftnl_obj *counter = mem_check(nftnl_obj_alloc());

	nftnl_obj_set_str(counter, NFTNL_OBJ_TABLE, BATCH_TABLE);
	nftnl_obj_set_str(counter, NFTNL_OBJ_NAME, name);
	nftnl_obj_set_u32(counter, NFTNL_OBJ_TYPE, NFT_OBJECT_COUNTER);
	nftnl_obj_nlmsg_build_payload(message, counter);
	nftnl_obj_free(counter);
	end(batch, message);
}

void batch_add_chain(struct batch *batch, const char *name, const struct batch_hook *hook)
{
	struct nlmsghdr *message = begin(batch, NFT_MSG_NEWCHAIN, NLM_F_CREATE, SMALL_MESSAGE);
	struct nftnl_chain *chain = mem_check(nftnl_chain_alloc());

	nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, BATCH_TABLE);
	nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name);
	if (hook) {
		nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE, "filter");
		nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, hook->number);
		nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, hook->priority);
		nftnl_chain_set_u32(chain, NFTNL_CHAIN_POLICY, NF_DROP);
		if (hook->device)
			nftnl_chain_set_str(chain, NFTNL_CHAIN_DEV, hook->device);
	}
	nftnl_chain_nlmsg_build_payload(message, chain);
	nftnl_chain_free(chain);
	end(batch, message);
}

static void put_rule(struct batch *batch, uint16_t type, uint16_t flags, const char *chain,
		     struct nftnl_rule *rule)
{
	struct nlmsghdr *message = begin(batch, type, flags, SMALL_MESSAGE);

	nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, BATCH_TABLE);
	nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, chain);
	nftnl_rule_nlmsg_build_payload(message, rule);
	nftnl_rule_free(rule);
	end(batch, message);
}

void batch_flush_chain(struct batch *batch, const char *name)
{
	put_rule(batch, NFT_MSG_DELRULE, 0, name, mem_check(nftnl_rule_alloc()));
}

void batch_add_rule(struct batch *batch, const char *chain, struct nftnl_rule *rule)
{
	put_rule(batch, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND, chain, rule);
}

static struct nftnl_set *name_set(struct nftnl_set *set, const char *name)
{
	nftnl_set_set_str(set, NFTNL_SET_TABLE, BATCH_TABLE);
	nftnl_set_set_str(set, NFTNL_SET_NAME, name);
	return set;
}

static void put_set(struct batch *batch, struct nftnl_set *set, const char *name, uint32_t key_size,
		    uint32_t flags)
{
	struct nlmsghdr *message =
		begin(batch, NFT_MSG_NEWSET, NLM_F_CREATE | NLM_F_EXCL, SMALL_MESSAGE);

	name_set(set, name);
	/* The kernel wants an ID, though rules find the set by its name. */
	nftnl_set_set_u32(set, NFTNL_SET_ID, 1);
	nftnl_set_set_u32(set, NFTNL_SET_KEY_TYPE, KEY_TYPE_INTEGER);
	nftnl_set_set_u32(set, NFTNL_SET_KEY_LEN, key_size);
	nftnl_set_set_u32(set, NFTNL_SET_FLAGS, flags);
	nftnl_set_nlmsg_build_payload(message, set);
	nftnl_set_free(set);
	end(batch, message);
}

void batch_add_set(struct batch *batch, const char *name, uint32_t key_size, uint32_t flags)
{
	put_set(batch, mem_check(nftnl_set_alloc()), name, key_size, flags);
}

void batch_add_fading_set(struct batch *batch, const char *name, uint32_t key_size, uint32_t most,
			  uint64_t life_ms)
{
	struct nftnl_set *set = mem_check(nftnl_set_alloc());

	nftnl_set_set_u32(set, NFTNL_SET_DESC_SIZE, most);
	nftnl_set_set_u64(set, NFTNL_SET_TIMEOUT, life_ms);
	put_set(batch, set, name, key_size, NFT_SET_EVAL | NFT_SET_TIMEOUT);
}

void batch_delete_set(struct batch *batch, const char *name)
{
	struct nlmsghdr *message = begin(batch, NFT_MSG_DELSET, 0, SMALL_MESSAGE);
	struct nftnl_set *set = name_set(mem_check(nftnl_set_alloc()), name);

	nftnl_set_nlmsg_build_payload(message, set);
	nftnl_set_free(set);
	end(batch, message);
}

void batch_add_elements(struct batch *batch, const char *name, struct nftnl_set *elements)
{
	struct nlmsghdr *message =
		begin(batch, NFT_MSG_NEWSETELEM, NLM_F_CREATE, BATCH_MESSAGE_MOST);

	nftnl_set_elems_nlmsg_build_payload(message, name_set(elements, name));
	nftnl_set_free(elements);
	end(batch, message);
}

int batch_commit(struct batch *batch, int netfilter)
{
	struct nlmsghdr *last;
	int result;

	if (!batch->messages.size)
		return 0;
	/* Errors come unasked. An acknowledgement for each message could overrun the socket. */
	last = (struct nlmsghdr *)(batch->messages.memory + batch->last);
	last->nlmsg_flags |= NLM_F_ACK;
	end(batch, nftnl_batch_end(make_room(batch, SMALL_MESSAGE), 0));
	result = netlink_send(netfilter, buffer_view(&batch->messages), NULL, NULL);
	buffer_free(&batch->messages);
	return result;
}
