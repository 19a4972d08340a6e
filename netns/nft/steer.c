/*
 * All steers are intervals in one set, whose keys order by prefix length, then address, then port.
 * Steers of different ranges thus never meet, however the ranges nest, and those of one range are
 * merged. A packet is looked up once for each prefix length in use.
 *
 * A transaction must fit the socket's buffer, which an ordinary user cannot raise. So a new set is
 * filled by as many as it takes while no rule names it, and a last one swaps the rules.
 */
#include "netns/nft/steer.h"

#include "base/memory.h"
#include "netns/nft/rule.h"
#include "netns/nft/ruleset.h"
#include "netns/sockets.h"

/* An interval is two elements, of 80 bytes together. */
#define STEERS_A_MESSAGE 750
#define SEND_BUFFER (2 << 20)

struct set_name {
	char text[32];
};

static struct set_name name_of(unsigned int number)
{
	struct set_name name;

	snprintf(name.text, sizeof(name.text), "steers%u", number);
	return name;
}

static struct rule_key key_of(const struct fence_steer *steer, uint16_t port)
{
	struct rule_key key = { steer->range.first.family, steer->range.prefix,
				.port = { (uint8_t)(port >> 8), (uint8_t)port } };

	memcpy(key.address, steer->range.first.bytes, sizeof(key.address));
	return key;
}

static int compare(const void *left, const void *right)
{
	const struct fence_steer *a = left, *b = right;
	struct rule_key key_a = key_of(a, a->first_port), key_b = key_of(b, b->first_port);

	return memcmp(&key_a, &key_b, sizeof(key_a));
}

static bool same_length(const struct fence_steer *a, const struct fence_steer *b)
{
	return a->range.first.family == b->range.first.family && a->range.prefix == b->range.prefix;
}

/* Sorts, and merges ports that overlap or touch. Returns how many are left. */
static size_t merge(struct fence_steer *steers, size_t count)
{
	size_t kept = 0;

	qsort(steers, count, sizeof(*steers), compare);
	for (size_t i = 0; i < count; i++) {
		struct fence_steer *last = kept ? &steers[kept - 1] : NULL;

		if (!last || !same_length(last, &steers[i]) ||
		    !ip_equal(&last->range.first, &steers[i].range.first) ||
		    steers[i].first_port > last->last_port + 1)
			steers[kept++] = steers[i];
		else if (steers[i].last_port > last->last_port)
			last->last_port = steers[i].last_port;
	}
	return kept;
}

static void add_element(struct nftnl_set *elements, struct rule_key key, bool is_end)
{
	struct nftnl_set_elem *element = mem_check(nftnl_set_elem_alloc());

	/* An interval ends at the first key that is not in it. */
	if (is_end) {
		key.beyond[1] = 1;
		nftnl_set_elem_set_u32(element, NFTNL_SET_ELEM_FLAGS, NFT_SET_ELEM_INTERVAL_END);
	}
	nftnl_set_elem_set(element, NFTNL_SET_ELEM_KEY, &key, sizeof(key));
	nftnl_set_elem_add(elements, element);
}

static size_t widen_socket(int netfilter)
{
	int size = 0;

	sockets_widen(netfilter, SO_SNDBUF, SEND_BUFFER);
	getsockopt(netfilter, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){ sizeof(size) });
	return (size_t)size;
}

static int fill_set(int netfilter, const char *set, const struct fence_steer *steers, size_t count)
{
	struct batch batch = { .family = NFPROTO_INET };
	size_t room = widen_socket(netfilter);

	batch_add_set(&batch, set, sizeof(struct rule_key), NFT_SET_INTERVAL);
	for (size_t i = 0; i < count;) {
		struct nftnl_set *elements = mem_check(nftnl_set_alloc());

		for (size_t end = i + STEERS_A_MESSAGE; i < count && i < end; i++) {
			add_element(elements, key_of(&steers[i], steers[i].first_port), false);
			add_element(elements, key_of(&steers[i], steers[i].last_port), true);
		}
		batch_add_elements(&batch, set, elements);
		if (batch.messages.size + BATCH_MESSAGE_MOST > room &&
		    batch_commit(&batch, netfilter) < 0)
			return -1;
	}
	return batch_commit(&batch, netfilter);
}

static int swap_rules(const struct steer_sets *sets, int netfilter, const char *set,
		      const struct fence_steer *steers, size_t count)
{
	struct batch batch = { .family = NFPROTO_INET };

	batch_flush_chain(&batch, RULESET_STEERS_CHAIN);
	for (size_t i = 0; i < count; i++) {
		struct rule rule;

		if (i && same_length(&steers[i - 1], &steers[i]))
			continue;
		rule = rule_begin(&batch, RULESET_STEERS_CHAIN, family_of(&steers[i].range.first));
		rule_if_in_set(&rule, set, steers[i].range.prefix);
		rule_goto(&rule, RULESET_STEERED_CHAIN);
	}
	if (sets->in_force)
		batch_delete_set(&batch, name_of(sets->in_force).text);
	return batch_commit(&batch, netfilter);
}

/* If this fails too, the set was never made, or goes with the namespace. */
static int abandon_set(int netfilter, const char *set)
{
	struct batch batch = { .family = NFPROTO_INET };

	batch_delete_set(&batch, set);
	return batch_commit(&batch, netfilter);
}

static bool is_valid(const struct fence_steer *steer)
{
	const struct ip *first = &steer->range.first;

	return (first->family == AF_INET || first->family == AF_INET6) &&
	       steer->range.prefix <= ip_size(first) * 8 && steer->first_port <= steer->last_port;
}

int steer_replace(struct steer_sets *sets, int netfilter, const struct fence_steer *steers,
		  size_t count, struct error *err)
{
	auto_free struct fence_steer *merged = NULL;
	struct set_name set = name_of(++sets->newest);

	if (!count && !sets->in_force)
		return 0;
	merged = mem_resize(NULL, count + 1, sizeof(*merged));
	for (size_t i = 0; i < count; i++) {
		if (!is_valid(&steers[i]))
			return error_set(err, "address rule %zu has no valid range or ports",
					 i + 1);
		merged[i] = steers[i];
		merged[i].range = ip_range_of(&steers[i].range.first, steers[i].range.prefix);
	}
	count = merge(merged, count);
	if (fill_set(netfilter, set.text, merged, count) < 0 ||
	    swap_rules(sets, netfilter, set.text, merged, count) < 0) {
		error_format_errno(err, "cannot put the address rules into the fence");
		abandon_set(netfilter, set.text);
		return -1;
	}
	sets->in_force = sets->newest;
	return 0;
}
