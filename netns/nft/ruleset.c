/*
 * Every frame from the sandbox ends in one of three ways: it is no attempt, it is delivered to a
 * socket of the gateway, or it is counted once. The ingress chain takes frames that hold no IP for
 * us. The rest come to prerouting, before reassembly, and meet these steps in order:
 *
 *   1. The chatter of the sandbox's kernel is no attempt.
 *   2. Fragments and foreign source addresses: logged, counted, dropped.
 *   3. Port 53 goes to the DNS server, whatever the address.
 *   4. Metadata addresses: logged to a group of their own, counted, refused.
 *   5. TCP to the proxy, the pool or a steer goes to the gateway, which judges it. So do the
 *      answers from a published port.
 *   6. All else: logged, counted, refused.
 *
 * A packet that the kernel would not hand to a socket skips steps 3 and 5, or it would vanish
 * uncounted. No rule opens a way out: the namespace has none.
 */
#include "netns/nft/ruleset.h"

#include <linux/ip.h>
#include <net/ethernet.h>
#include <netinet/icmp6.h>
#include <netinet/tcp.h>
#include <netpacket/packet.h>

#include "netns/link.h"
#include "netns/nft/counters.h"
#include "netns/nft/hold.h"
#include "netns/sockets.h"

#define INGRESS "ingress"
#define PREROUTING "prerouting"
#define CHATTER "chatter"
#define NEIGHBOUR "neighbour"
#define METADATA "metadata"
#define DIVERT "divert"
#define REFUSE "refuse"
/* The set of destinations that a steer has let through. The kernel stops it at 65,535. */
#define DIALLED "dialled"
/* The addresses from which a pod was called, and a flag for when there were too many. */
#define CLIENTS "clients"
#define CLIENTS_MAX 1024
#define CROWDED "crowded"
#define OUTPUT "output"
#define ANSWER "answer"

#define METADATA_INSTANCE "169.254.169.254"
#define METADATA_CONTAINER "169.254.170.2"
#define LINK_LOCAL "fe80::/10"

/* Reassembly is at -400. */
#define PRIORITY (-450)
#define ICMP_DEST_UNREACH 3
#define ICMP_TIME_EXCEEDED 11
#define ICMP_PARAMETERPROB 12
#define MLD2_LISTENER_REPORT 143
#define LINK_LOCAL_DISCOVERY_RATE 10
/* In a new namespace, whatever the host has. */
#define FIRST_SOURCE_PORT 32768

/* This reads the type of a VLAN tag, even once the kernel has taken the tag off. */
static const struct rule_field ether_type = { NFT_PAYLOAD_LL_HEADER, 12, 2 };
/* RFC 791, section 3.1: the header's length; "more fragments" and the offset. */
static const struct rule_field v4_header_words = { NFT_PAYLOAD_NETWORK_HEADER, 0, 1, 0x0f };
static const struct rule_field v4_fragment = { NFT_PAYLOAD_NETWORK_HEADER, 6, 2, 0x3fff };
static const struct rule_field syn_and_ack = { NFT_PAYLOAD_TRANSPORT_HEADER, 13, 1,
					       TH_SYN | TH_ACK };
static const struct rule_field icmp_type = { NFT_PAYLOAD_TRANSPORT_HEADER, 0, 1 };

/* Ranges of ICMP types that are no attempts. A `chain` of NULL drops them. */
static const struct {
	const struct family *family;
	uint8_t first, last;
	const char *destination, *chain;
} chatter[] = {
	/* Errors: RFC 792; RFC 4443, section 2.1. */
	{ FAMILY_V4, ICMP_DEST_UNREACH, ICMP_DEST_UNREACH },
	{ FAMILY_V4, ICMP_TIME_EXCEEDED, ICMP_PARAMETERPROB },
	{ FAMILY_V6, ICMP6_DST_UNREACH, ICMP6_PARAM_PROB },
	/* MLD: RFC 2710, section 3; RFC 3810, section 5.2. */
	{ FAMILY_V6, MLD_LISTENER_QUERY, MLD_LISTENER_REDUCTION, "ff00::/8" },
	{ FAMILY_V6, MLD2_LISTENER_REPORT, MLD2_LISTENER_REPORT, "ff00::/8" },
	/* Neighbour discovery: RFC 4861, section 4. */
	{ FAMILY_V6, ND_ROUTER_SOLICIT, ND_ROUTER_SOLICIT, "ff00::/8" },
	{ FAMILY_V6, ND_NEIGHBOR_SOLICIT, ND_NEIGHBOR_ADVERT, "ff00::/8", NEIGHBOUR },
	{ FAMILY_V6, ND_NEIGHBOR_SOLICIT, ND_NEIGHBOR_ADVERT, LINK_LOCAL, NEIGHBOUR },
	{ FAMILY_V6, ND_NEIGHBOR_SOLICIT, ND_NEIGHBOR_ADVERT, FENCE_GATEWAY_V6, NEIGHBOUR },
};

/* Destinations that no socket of ours can answer from. standin_parse_pool() must refuse each. */
static const char *const unanswerable[] = {
	"0.0.0.0", "127.0.0.0/8",   "224.0.0.0/4", "255.255.255.255",
	"::",	   "::ffff:0:0/96", "ff00::/8",	   LINK_LOCAL,
};

static struct rule begin_to(struct batch *batch, const char *chain, struct ip_range destination)
{
	struct rule rule = rule_begin(batch, chain, family_of(&destination.first));

	rule_if_destination(&rule, destination);
	return rule;
}

static struct ip_range sandbox_of(const struct fence_plan *plan, const struct family *family)
{
	return (struct ip_range){ family_sandbox(family, plan->addresses),
				  (uint8_t)(family->size * 8) };
}

static void always_goto(struct batch *batch, const char *chain, const char *target)
{
	struct rule rule = rule_begin(batch, chain, NULL);

	rule_goto(&rule, target);
}

static void add_ingress(struct batch *batch)
{
	struct batch_hook hook = { NF_NETDEV_INGRESS, PRIORITY, LINK_GATEWAY_NAME };
	struct rule rule;

	batch_add_counter(batch, counters_name(FENCE_BAD_FRAME));
	batch_add_counter(batch, counters_name(COUNTER_ADMITTED));
	batch_add_chain(batch, INGRESS, &hook);
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		rule = rule_begin(batch, INGRESS, NULL);
		rule_if_field(&rule, ether_type, NFT_CMP_EQ, family->ether_type);
		rule_if_frame_type(&rule, NFT_CMP_NEQ, PACKET_OTHERHOST);
		rule_count(&rule, counters_name(COUNTER_ADMITTED));
		rule_accept(&rule);
	}
	rule = rule_begin(batch, INGRESS, NULL);
	rule_if_field(&rule, ether_type, NFT_CMP_EQ, ETHERTYPE_ARP);
	rule_if_frame_type(&rule, NFT_CMP_NEQ, PACKET_OTHERHOST);
	rule_accept(&rule);

	rule = rule_begin(batch, INGRESS, NULL);
	rule_count(&rule, counters_name(FENCE_BAD_FRAME));
	rule_drop(&rule);
}

/* A chain of the refusal's name. It logs first: whoever has read a count finds its packets. */
static void add_refusal(struct batch *batch, const struct fence_plan *plan,
			enum fence_refusal refusal)
{
	bool metadata = refusal >= FENCE_METADATA_INSTANCE && refusal <= FENCE_METADATA_OTHER;
	bool holds = plan->holds_syns && (metadata || refusal == FENCE_OTHER_TCP);
	const char *name = counters_name(refusal);
	struct rule rule;

	batch_add_counter(batch, name);
	batch_add_chain(batch, name, NULL);
	if (holds)
		hold_offer(batch, name);
	rule = rule_begin(batch, name, NULL);
	rule_log(&rule, metadata ? SOCKETS_GROUP_METADATA : SOCKETS_GROUP_OTHER, name);
	rule_count(&rule, name);
	if (refusal == FENCE_BAD_PACKET) {
		rule_drop(&rule);
		return;
	}
	if (holds) {
		rule_end(&rule);
		hold_drop_taken(batch, name);
		rule = rule_begin(batch, name, NULL);
	}
	rule_if_protocol(&rule, IPPROTO_TCP);
	rule_reset(&rule);
	rule = rule_begin(batch, name, NULL);
	rule_unreachable(&rule);
}

/* Each source takes an entry in a table that all namespaces share, so few may be heard. */
static void add_neighbour_chain(struct batch *batch, const struct fence_plan *plan)
{
	struct rule rule;

	batch_add_chain(batch, NEIGHBOUR, NULL);
	rule = rule_begin(batch, NEIGHBOUR, FAMILY_V6);
	rule_if_source(&rule, NFT_CMP_EQ, sandbox_of(plan, FAMILY_V6));
	rule_accept(&rule);
	if (plan->link.kind == FENCE_TAP) {
		rule = rule_begin(batch, NEIGHBOUR, FAMILY_V6);
		rule_if_source(&rule, NFT_CMP_EQ, family_range(LINK_LOCAL));
		rule_if_within_rate(&rule, LINK_LOCAL_DISCOVERY_RATE);
		rule_accept(&rule);
	}
	rule = rule_begin(batch, NEIGHBOUR, NULL);
	rule_drop(&rule);
}

static void add_chatter_chain(struct batch *batch)
{
	batch_add_chain(batch, CHATTER, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(chatter); i++) {
		struct rule rule = rule_begin(batch, CHATTER, chatter[i].family);

		if (chatter[i].destination)
			rule_if_destination(&rule, family_range(chatter[i].destination));
		rule_if_protocol(&rule, chatter[i].family->icmp);
		rule_if_field(&rule, icmp_type, NFT_CMP_GTE, chatter[i].first);
		rule_if_field(&rule, icmp_type, NFT_CMP_LTE, chatter[i].last);
		if (chatter[i].chain)
			rule_goto(&rule, chatter[i].chain);
		else
			rule_drop(&rule);
	}
}

static void add_metadata_range(struct batch *batch, struct ip_range range,
			       enum fence_refusal refusal)
{
	struct rule rule = begin_to(batch, METADATA, range);

	rule_goto(&rule, counters_name(refusal));
}

static void add_metadata_chain(struct batch *batch, const struct fence_plan *plan)
{
	batch_add_chain(batch, METADATA, NULL);
	add_metadata_range(batch, family_range(METADATA_INSTANCE), FENCE_METADATA_INSTANCE);
	add_metadata_range(batch, family_range(METADATA_CONTAINER), FENCE_METADATA_CONTAINER);
	for (size_t i = 0; i < plan->metadata_count; i++)
		add_metadata_range(batch, plan->metadata[i], FENCE_METADATA_OTHER);
}

/* Steps 4 and 6. */
static void add_refuse_chain(struct batch *batch)
{
	struct rule rule;

	batch_add_chain(batch, REFUSE, NULL);
	rule = rule_begin(batch, REFUSE, NULL);
	rule_jump(&rule, METADATA);
	rule = rule_begin(batch, REFUSE, NULL);
	rule_if_protocol(&rule, IPPROTO_TCP);
	rule_goto(&rule, counters_name(FENCE_OTHER_TCP));
	always_goto(batch, REFUSE, counters_name(FENCE_OTHER_PROTOCOL));
}

static void add_divert_chain(struct batch *batch)
{
	struct rule rule;

	batch_add_chain(batch, DIVERT, NULL);
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		rule = rule_begin(batch, DIVERT, family);
		rule_if_protocol(&rule, IPPROTO_TCP);
		rule_divert(&rule, SOCKETS_STEERED_PORT);
		rule_accept(&rule);
	}
	/* The listener is closed. The kernel resets a stray segment; a SYN is still an attempt. */
	rule = rule_begin(batch, DIVERT, NULL);
	rule_if_protocol(&rule, IPPROTO_TCP);
	rule_if_syn(&rule, false);
	rule_accept(&rule);
	always_goto(batch, DIVERT, REFUSE);
}

/* A flow's last segments may come after its steer is gone, so its destination is remembered. */
static void add_steer_chains(struct batch *batch)
{
	batch_add_set(batch, DIALLED, sizeof(struct rule_key), NFT_SET_EVAL);
	batch_add_chain(batch, RULESET_STEERS_CHAIN, NULL);
	batch_add_chain(batch, RULESET_STEERED_CHAIN, NULL);
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		struct rule rule = rule_begin(batch, RULESET_STEERED_CHAIN, family);

		rule_if_protocol(&rule, IPPROTO_TCP);
		rule_if_syn(&rule, true);
		rule_add_to_set(&rule, DIALLED);
		rule_end(&rule);
	}
	always_goto(batch, RULESET_STEERED_CHAIN, DIVERT);
}

static struct rule begin_call(struct batch *batch, const struct family *family)
{
	struct rule rule = rule_begin(batch, OUTPUT, family);

	rule_if_protocol(&rule, IPPROTO_TCP);
	rule_if_field(&rule, syn_and_ack, NFT_CMP_EQ, TH_SYN);
	return rule;
}

/*
 * A pod's last segments may come long after our socket is gone, so its clients are remembered for
 * good. Once the set is full, any address may be a client's.
 */
static void add_answer_chains(struct batch *batch)
{
	struct rule rule;

	batch_add_fading_set(batch, CLIENTS, sizeof(struct rule_key), CLIENTS_MAX, 0);
	batch_add_set(batch, CROWDED, RULE_FLAG_KEY_SIZE, NFT_SET_EVAL);
	batch_add_chain(batch, OUTPUT, &(struct batch_hook){ NF_INET_LOCAL_OUT, PRIORITY });
	batch_add_chain(batch, ANSWER, NULL);
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		rule = begin_call(batch, family);
		rule_add_source_to_set(&rule, CLIENTS);
		rule_accept(&rule);
		rule = rule_begin(batch, ANSWER, family);
		rule_if_address_in_set(&rule, CLIENTS);
		rule_accept(&rule);
	}
	rule = begin_call(batch, NULL);
	rule_raise_flag(&rule, CROWDED);
	rule_end(&rule);
	rule = rule_begin(batch, OUTPUT, NULL);
	rule_accept(&rule);
	rule = rule_begin(batch, ANSWER, NULL);
	rule_if_flag(&rule, CROWDED, true);
	rule_accept(&rule);
}

static void count_arrivals(struct batch *batch, int link)
{
	struct rule rule = rule_begin(batch, PREROUTING, NULL);

	rule_if_link(&rule, LINK_LOOPBACK);
	rule_accept(&rule);

	batch_add_counter(batch, counters_name(COUNTER_ARRIVED));
	rule = rule_begin(batch, PREROUTING, NULL);
	rule_if_link(&rule, link);
	rule_count(&rule, counters_name(COUNTER_ARRIVED));
	rule_end(&rule);
}

/* TCP from the sandbox's own address, whole, behind a plain IPv4 header, and not for DNS. */
static struct rule begin_usual(struct batch *batch, const struct fence_plan *plan,
			       struct ip_range destination)
{
	struct rule rule = begin_to(batch, PREROUTING, destination);

	rule_if_protocol(&rule, IPPROTO_TCP);
	rule_if_field(&rule, v4_fragment, NFT_CMP_EQ, 0);
	rule_if_source(&rule, NFT_CMP_EQ, sandbox_of(plan, FAMILY_V4));
	rule_if_frame_type(&rule, NFT_CMP_EQ, PACKET_HOST);
	rule_if_field(&rule, v4_header_words, NFT_CMP_EQ, sizeof(struct iphdr) / 4);
	rule_if_port(&rule, NFT_CMP_NEQ, SOCKETS_DNS_PORT);
	return rule;
}

/*
 * A short cut to step 5 for nearly all packets, which no rule of steps 1 to 4 would match.
 * The pool holds no metadata or unanswerable address: standin_parse_pool() sees to that.
 */
static void deliver_usual(struct batch *batch, const struct fence_plan *plan)
{
	struct rule rule = begin_usual(batch, plan, plan->pool);

	rule_goto(&rule, DIVERT);
	rule = begin_usual(batch, plan, family_range(FAMILY_V4->gateway));
	rule_if_port(&rule, NFT_CMP_EQ, FENCE_PROXY_PORT);
	rule_accept(&rule);
}

static void pass_over_chatter(struct batch *batch)
{
	struct rule rule = begin_to(batch, PREROUTING, family_range(FAMILY_V4->multicast));

	rule_if_protocol(&rule, IPPROTO_IGMP);
	rule_drop(&rule);
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		rule = rule_begin(batch, PREROUTING, NULL);
		rule_if_protocol(&rule, family->icmp);
		rule_jump(&rule, CHATTER);
	}
}

static void drop_bad_packets(struct batch *batch, const struct fence_plan *plan)
{
	const char *bad = counters_name(FENCE_BAD_PACKET);
	struct rule rule = rule_begin(batch, PREROUTING, FAMILY_V4);

	rule_if_field(&rule, v4_fragment, NFT_CMP_NEQ, 0);
	rule_goto(&rule, bad);
	rule = rule_begin(batch, PREROUTING, FAMILY_V6);
	rule_if_extension(&rule, IPPROTO_FRAGMENT);
	rule_goto(&rule, bad);
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		rule = rule_begin(batch, PREROUTING, family);
		rule_if_source(&rule, NFT_CMP_NEQ, sandbox_of(plan, family));
		rule_goto(&rule, bad);
	}
}

/* After this, only TCP and UDP are left, to one address, behind a plain IP header. */
static void refuse_undeliverable(struct batch *batch)
{
	struct rule rule = rule_begin(batch, PREROUTING, NULL);

	rule_if_frame_type(&rule, NFT_CMP_NEQ, PACKET_HOST);
	rule_goto(&rule, REFUSE);
	rule = rule_begin(batch, PREROUTING, FAMILY_V4);
	rule_if_field(&rule, v4_header_words, NFT_CMP_NEQ, sizeof(struct iphdr) / 4);
	rule_goto(&rule, REFUSE);
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		struct rule_field next = { NFT_PAYLOAD_NETWORK_HEADER, family->protocol_at, 1 };

		rule = rule_begin(batch, PREROUTING, family);
		rule_if_field(&rule, next, NFT_CMP_NEQ, IPPROTO_TCP);
		rule_if_field(&rule, next, NFT_CMP_NEQ, IPPROTO_UDP);
		rule_goto(&rule, REFUSE);
	}
	for (size_t i = 0; i < ARRAY_SIZE(unanswerable); i++) {
		rule = begin_to(batch, PREROUTING, family_range(unanswerable[i]));
		rule_goto(&rule, REFUSE);
	}
}

static void deliver_dns(struct batch *batch)
{
	struct rule rule = rule_begin(batch, PREROUTING, NULL);

	rule_if_port(&rule, NFT_CMP_EQ, SOCKETS_DNS_PORT);
	rule_accept(&rule);
}

static void refuse_metadata(struct batch *batch)
{
	struct rule rule = rule_begin(batch, PREROUTING, NULL);

	rule_jump(&rule, METADATA);
}

static void deliver_tcp(struct batch *batch, struct ip_range pool)
{
	struct rule rule;

	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		rule = begin_to(batch, PREROUTING, family_range(family->gateway));
		rule_if_protocol(&rule, IPPROTO_TCP);
		rule_if_port(&rule, NFT_CMP_EQ, FENCE_PROXY_PORT);
		rule_accept(&rule);
	}
	rule = begin_to(batch, PREROUTING, pool);
	rule_if_protocol(&rule, IPPROTO_TCP);
	rule_goto(&rule, DIVERT);
	rule = rule_begin(batch, PREROUTING, NULL);
	rule_if_protocol(&rule, IPPROTO_TCP);
	rule_jump(&rule, RULESET_STEERS_CHAIN);
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		rule = rule_begin(batch, PREROUTING, family);
		rule_if_protocol(&rule, IPPROTO_TCP);
		rule_if_syn(&rule, false);
		rule_if_in_set(&rule, DIALLED, family->size * 8U);
		rule_accept(&rule);
	}
}

/* A segment with ACK opens no connection (RFC 9293, 3.10.7.2), so it reaches only one of ours. */
static void deliver_answers(struct batch *batch)
{
	struct rule rule = begin_to(batch, PREROUTING, family_range(FAMILY_V4->gateway));

	rule_if_protocol(&rule, IPPROTO_TCP);
	rule_if_ack(&rule);
	rule_accept(&rule);
}

/* The same for a pod, which is dialled from its clients' addresses and our own source ports. */
static void deliver_pod_answers(struct batch *batch, bool syn)
{
	struct rule rule = rule_begin(batch, PREROUTING, NULL);

	rule_if_protocol(&rule, IPPROTO_TCP);
	rule_if_ack(&rule);
	rule_if_syn(&rule, syn);
	rule_if_port(&rule, NFT_CMP_GTE, FIRST_SOURCE_PORT);
	rule_jump(&rule, ANSWER);
}

static void add_prerouting(struct batch *batch, const struct fence_plan *plan, int link)
{
	batch_add_chain(batch, PREROUTING, &(struct batch_hook){ NF_INET_PRE_ROUTING, PRIORITY });
	count_arrivals(batch, link);
	deliver_usual(batch, plan);
	pass_over_chatter(batch);
	drop_bad_packets(batch, plan);
	refuse_undeliverable(batch);
	deliver_dns(batch);
	refuse_metadata(batch);
	if (plan->addresses)
		deliver_pod_answers(batch, true);
	else if (plan->dials_sandbox)
		deliver_answers(batch);
	deliver_tcp(batch, plan->pool);
	/* Only now, since a steered flow's ACK may have to find the listener. */
	if (plan->addresses)
		deliver_pod_answers(batch, false);
	always_goto(batch, PREROUTING, REFUSE);
}

/* A chain comes before those that lead to it. */
static void add_chains(struct batch *batch, const struct fence_plan *plan, int link)
{
	if (plan->holds_syns)
		hold_add_chains(batch);
	for (int refusal = FENCE_BAD_PACKET; refusal <= FENCE_OTHER_PROTOCOL; refusal++)
		add_refusal(batch, plan, refusal);
	add_neighbour_chain(batch, plan);
	add_chatter_chain(batch);
	add_metadata_chain(batch, plan);
	add_refuse_chain(batch);
	add_divert_chain(batch);
	add_steer_chains(batch);
	if (plan->addresses)
		add_answer_chains(batch);
	add_prerouting(batch, plan, link);
}

int ruleset_install(int netfilter, const struct fence_plan *plan, int link, struct error *err)
{
	struct batch batch = { .family = NFPROTO_NETDEV };

	batch_add_table(&batch);
	add_ingress(&batch);
	batch.family = NFPROTO_INET;
	batch_add_table(&batch);
	add_chains(&batch, plan, link);
	if (batch_commit(&batch, netfilter) == 0)
		return 0;
	if (errno == ENOENT || errno == EOPNOTSUPP || errno == EAFNOSUPPORT)
		return error_set(
			err, "the kernel lacks a part of nftables; run `modprobe -a "
			     "nf_tables nft_tproxy nft_reject_inet nft_log nft_limit nft_objref "
			     "nft_counter` as root (later kernels have the last two built in)");
	return error_errno(err, "cannot install the fence's rules");
}
