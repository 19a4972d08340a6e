/*
 * NFLOG: the input as a datagram, and as the packet inside a sound one. Whatever a packet holds, it
 * is reported exactly once.
 */
#include <libmnl/libmnl.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <sys/param.h>

#include "gateway/shared/nflog_packet.h"
#include "netns/nft/counters.h"
#include "tests/fuzz/fuzz.h"

#define PAYLOAD_MAX 2048

static void count_packet(void *count, const struct packet *packet)
{
	uint8_t family = packet->address.family;

	assert(packet->refusal < FENCE_REFUSAL_COUNT);
	assert(family == AF_INET || family == AF_INET6 || (!family && !packet->has_port));
	++*(size_t *)count;
}

static void read_as_payload(struct cursor input, uint8_t family)
{
	uint32_t room[(PAYLOAD_MAX + 256) / sizeof(uint32_t)];
	struct nlmsghdr *message = mnl_nlmsg_put_header(room);
	struct nfgenmsg *header = mnl_nlmsg_put_extra_header(message, sizeof(*header));
	auto_free void *exact = NULL; /* so that a read past the end is seen */
	size_t count = 0;

	message->nlmsg_type = NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET;
	header->nfgen_family = family;
	mnl_attr_put_strz(message, NFULA_PREFIX, counters_name(FENCE_OTHER_PROTOCOL));
	mnl_attr_put(message, NFULA_PAYLOAD, MIN(input.size, PAYLOAD_MAX), input.data);
	exact = memcpy(mem_alloc(message->nlmsg_len), message, message->nlmsg_len);
	packet_parse(cursor_of(exact, message->nlmsg_len), count_packet, &count);
	assert(count == 1);
}

static void fuzz(struct cursor input)
{
	size_t count = 0;

	packet_parse(input, count_packet, &count);
	assert(count <= input.size / sizeof(struct nlmsghdr));
	read_as_payload(input, AF_INET);
	read_as_payload(input, AF_INET6);
}
