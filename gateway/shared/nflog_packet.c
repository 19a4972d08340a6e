/*
 * The kernel writes the netlink framing, in the host's byte order, and the rule's prefix, which
 * names the refusal. The payload is the start of a packet as the sandbox made it: whatever it
 * holds, the packet is reported, with the fields that could be read.
 */
#include "gateway/shared/nflog_packet.h"

#include <errno.h>
#include <linux/ip.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/netlink.h>
#include <netinet/ip6.h>

#include "netns/counter_names.h"

#define BATCH_DATAGRAMS 64
#define DATAGRAM_SIZE 8192
#define V4_FRAGMENT_OFFSET 0x1fff

static void read_port(struct cursor transport, struct packet *packet)
{
	switch (packet->protocol) {
	case IPPROTO_TCP:
	case IPPROTO_UDP:
	case IPPROTO_UDPLITE:
	case IPPROTO_SCTP:
	case IPPROTO_DCCP:
		packet->has_port = cursor_u16(&transport, &packet->source_port) &&
				   cursor_u16(&transport, &packet->port);
	}
	if (packet->protocol == IPPROTO_TCP &&
	    cursor_copy(&transport, &packet->sequence, sizeof(packet->sequence)))
		packet->sequence = ntohl(packet->sequence);
}

/* RFC 791, section 3.1. Only a first fragment has a transport header. */
static void read_v4(struct cursor bytes, struct packet *packet)
{
	struct iphdr header;

	if (!cursor_copy(&bytes, &header, sizeof(header)))
		return;
	packet->address = ip_from_bytes(AF_INET, &header.daddr);
	packet->source = ip_from_bytes(AF_INET, &header.saddr);
	packet->protocol = header.protocol;
	if (header.ihl >= 5 && !(ntohs(header.frag_off) & V4_FRAGMENT_OFFSET) &&
	    cursor_skip(&bytes, header.ihl * 4U - sizeof(header)))
		read_port(bytes, packet);
}

/* As in the ruleset, IPsec's headers count as protocols. */
static bool is_extension(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_DSTOPTS;
}

/* RFC 8200, sections 4.3 to 4.6. False if no further header follows in these bytes. */
static bool skip_extension(struct cursor *bytes, uint8_t *protocol)
{
	bool fragment = *protocol == IPPROTO_FRAGMENT;
	uint8_t length;
	uint16_t offset;

	if (!cursor_u8(bytes, protocol) || !cursor_u8(bytes, &length))
		return false;
	if (fragment)
		return cursor_u16(bytes, &offset) && offset >> 3 == 0 && cursor_skip(bytes, 4);
	return cursor_skip(bytes, 6 + length * 8U);
}

/* RFC 8200, section 3. */
static void read_v6(struct cursor bytes, struct packet *packet)
{
	struct ip6_hdr header;

	if (!cursor_copy(&bytes, &header, sizeof(header)))
		return;
	packet->address = ip_from_bytes(AF_INET6, &header.ip6_dst);
	packet->source = ip_from_bytes(AF_INET6, &header.ip6_src);
	packet->protocol = header.ip6_nxt;
	while (is_extension(packet->protocol))
		if (!skip_extension(&bytes, &packet->protocol))
			return;
	read_port(bytes, packet);
}

/* The body of a message or an attribute, whose header has been read. The last needs no padding. */
static bool take_body(struct cursor *from, size_t length, size_t header_size, struct cursor *body)
{
	if (length < header_size || !cursor_take(from, length - header_size, body))
		return false;
	if (!cursor_skip(from, -length % NLMSG_ALIGNTO))
		from->size = 0;
	return true;
}

static struct cursor find_attribute(struct cursor attributes, uint16_t type)
{
	struct nlattr header;
	struct cursor body;

	while (cursor_copy(&attributes, &header, sizeof(header)) &&
	       take_body(&attributes, header.nla_len, sizeof(header), &body))
		if ((header.nla_type & NLA_TYPE_MASK) == type)
			return body;
	return cursor_of(NULL, 0);
}

static bool read_message(struct cursor message, struct packet *packet)
{
	struct nfgenmsg header;
	struct cursor prefix, name;

	if (!cursor_copy(&message, &header, sizeof(header)))
		return false;
	prefix = find_attribute(message, NFULA_PREFIX);
	if (!cursor_until(&prefix, '\0', &name) || !counters_find_refusal(name, &packet->refusal))
		return false;
	if (header.nfgen_family == AF_INET)
		read_v4(find_attribute(message, NFULA_PAYLOAD), packet);
	else if (header.nfgen_family == AF_INET6)
		read_v6(find_attribute(message, NFULA_PAYLOAD), packet);
	return true;
}

void packet_parse(struct cursor datagram, packet_fn *visit, void *context)
{
	struct nlmsghdr header;
	struct cursor message;

	while (cursor_copy(&datagram, &header, sizeof(header)) &&
	       take_body(&datagram, header.nlmsg_len, sizeof(header), &message)) {
		struct packet packet = { 0 };

		if (header.nlmsg_type == (NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET) &&
		    read_message(message, &packet))
			visit(context, &packet);
	}
}

bool packet_read(int fd, packet_fn *visit, void *context)
{
	uint8_t datagram[DATAGRAM_SIZE];

	for (int i = 0; i < BATCH_DATAGRAMS; i++) {
		ssize_t size = recv(fd, datagram, sizeof(datagram), MSG_DONTWAIT);

		if (size > 0)
			packet_parse(cursor_of(datagram, (size_t)size), visit, context);
		else if (size == 0 || (errno != ENOBUFS && errno != EINTR))
			return false;
	}
	return true;
}

struct ident_question packet_question(const struct packet *packet)
{
	return (struct ident_question){ packet->source_port, packet->port,     packet->source,
					packet->address,     packet->protocol, .refused = true,
					packet->sequence };
}
