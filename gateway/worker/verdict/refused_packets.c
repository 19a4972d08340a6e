#include "gateway/worker/verdict/refused_packets.h"

#include <sys/param.h>

#include "gateway/shared/nflog_packet.h"
#include "gateway/worker/verdict/names.h"
#include "policy/terms/address_class.h"

/* Batches to read before reconciling: more than a socket can hold, yet an end under a flood. */
#define DRAIN_MAX 4096

struct refused_packets {
	struct proxy *proxy;
	int sockets[2];
	uint64_t logged[FENCE_REFUSAL_COUNT]; /* described, or in a gap */
};

/* What is known of a packet from its counter alone. */
static const struct {
	enum reason reason;
	const char *address;
} kinds[FENCE_REFUSAL_COUNT] = {
	[FENCE_BAD_FRAME] = { REASON_BAD_PACKET },
	[FENCE_BAD_PACKET] = { REASON_BAD_PACKET },
	[FENCE_METADATA_INSTANCE] = { REASON_METADATA, "169.254.169.254" },
	[FENCE_METADATA_CONTAINER] = { REASON_METADATA, "169.254.170.2" },
	[FENCE_METADATA_OTHER] = { REASON_METADATA },
	[FENCE_OTHER_TCP] = { REASON_DIRECT_ADDRESS },
	[FENCE_OTHER_PROTOCOL] = { REASON_PROTOCOL_NOT_ALLOWED },
	[FENCE_FULL_QUEUE] = { REASON_LIMIT },
};

static void describe_protocol(struct record *record, uint8_t protocol)
{
	static const char *const names[UINT8_MAX + 1] = {
		[IPPROTO_TCP] = "tcp",
		[IPPROTO_UDP] = "udp",
		[IPPROTO_ICMP] = "icmp",
		[IPPROTO_ICMPV6] = "icmpv6",
	};
	char number[4];

	snprintf(number, sizeof(number), "%u", protocol);
	record_text(record, "protocol", names[protocol] ? names[protocol] : number);
}

/* The fence only knows that no rule steers the packet. The judge knows why, as `explain` would. */
static struct denial find_denial(const struct proxy *proxy, const struct packet *packet,
				 const struct destination *to)
{
	struct verdict verdict = { REASON_NONE };

	if (packet->address.family && address_classify(&packet->address, NULL) == ADDRESS_METADATA)
		return (struct denial){ REASON_METADATA };
	if (packet->refusal == FENCE_OTHER_TCP && packet->address.family && to->port)
		verdict = judge_destination(&proxy->judge, to, &proxy->own);
	return verdict.reason ? denial_of(verdict)
			      : (struct denial){ kinds[packet->refusal].reason };
}

static const struct process *find_sender(struct proxy *proxy, const struct packet *packet)
{
	const struct ident_question ends = packet_question(packet);

	if ((packet->protocol != IPPROTO_UDP && packet->protocol != IPPROTO_TCP) ||
	    !packet->has_port || packet->refusal == FENCE_BAD_PACKET)
		return NULL;
	return owner_of(&proxy->owners, OWNER_PACKET,
			&(struct destination){ .address = packet->address }, &ends);
}

static void on_packet(void *context, const struct packet *packet)
{
	struct destination to = { .address = packet->address,
				  .port = packet->has_port ? packet->port : 0 };
	auto_record struct record record = { "packet" };
	struct refused_packets *refused = context;
	struct denial denial;

	refused->logged[packet->refusal]++;
	names_recall(refused->proxy, &to);
	denial = find_denial(refused->proxy, packet, &to);
	describe_protocol(&record, packet->protocol);
	record_ip(&record, "address", &packet->address);
	if (packet->has_port)
		record_number(&record, "port", packet->port);
	record_text(&record, "host", to.name.size ? to.name.text : NULL);
	record.process = find_sender(refused->proxy, packet);
	attempt_deny(refused->proxy, &record, &denial, &to, NULL);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	packet_read(fd, on_packet, context);
}

struct refused_packets *refused_packets_start(struct proxy *proxy,
					      const int sockets[FENCE_SOCKET_COUNT])
{
	struct refused_packets *refused = mem_alloc(sizeof(*refused));

	*refused = (struct refused_packets){
		proxy, { sockets[FENCE_LOG_METADATA], sockets[FENCE_LOG_OTHER] }
	};
	for (size_t i = 0; i < ARRAY_SIZE(refused->sockets); i++)
		event_add(mem_check(event_new(proxy->base, refused->sockets[i],
					      EV_READ | EV_PERSIST, on_readable, refused)),
			  NULL);
	return refused;
}

static void own_up(struct proxy *proxy, uint64_t lost, enum reason reason, const char *address)
{
	if (!lost)
		return;
	coalescer_add_gap(proxy->log, lost, "overrun", reason, address);
	tally_deny(&proxy->tally, address ? address : attempt_target(NULL).text, reason, "", lost);
}

void refused_packets_reconcile(struct refused_packets *refused,
			       const uint64_t counters[FENCE_REFUSAL_COUNT])
{
	struct proxy *proxy = refused->proxy;

	for (size_t i = 0; i < ARRAY_SIZE(refused->sockets); i++)
		for (int batch = 0; batch < DRAIN_MAX; batch++)
			if (!packet_read(refused->sockets[i], on_packet, refused))
				break;
	for (enum fence_refusal kind = 0; kind < FENCE_REFUSAL_COUNT; kind++) {
		uint64_t lost = counters[kind] - MIN(counters[kind], refused->logged[kind]);

		refused->logged[kind] += lost;
		own_up(proxy, lost, kinds[kind].reason, kinds[kind].address);
	}
}
