/*
 * The SYNs that the fence has refused but not answered: see netns/nft/hold.h. Each one's program is
 * looked for while it still waits, and then it gets the reset that the kernel would have sent. The
 * name is kept for the worker, which hears of the SYN separately and may ask much later.
 */
#include <linux/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <time.h>

#include "base/units.h"
#include "gateway/ident/ident.h"
#include "gateway/shared/nflog_packet.h"

/* The sandbox can make a search slow. Past this processor time, and then share, none is made. */
#define BURST_MS 200
#define SHARE_PARTS 5
#define KEPT_MAX (4 * FENCE_HELD_MAX)
#define HOP_LIMIT 64

struct asker {
	const struct ident_plan *plan;
	int home;
};

static struct {
	struct ident_question question;
	struct process process;
} kept[KEPT_MAX];
static size_t kept_count;
static uint64_t paid_until_ms;

/* RFC 1071. The size is even. */
static uint32_t add_words(uint32_t sum, const void *data, size_t size)
{
	for (const uint8_t *word = data; size; word += 2, size -= 2)
		sum += word[0] << 8 | word[1];
	sum = (sum & 0xffff) + (sum >> 16);
	return (sum & 0xffff) + (sum >> 16);
}

/* RFC 9293, sections 3.1 and 3.10.7.1. The kernel completes an IPv4 header. */
static void send_reset(const struct fence_hold *hold, const struct packet *syn)
{
	bool v6 = syn->address.family == AF_INET6;
	size_t address_size = v6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
	struct tcphdr reset = { .th_sport = htons(syn->port),
				.th_dport = htons(syn->source_port),
				.th_ack = htonl(syn->sequence + 1),
				.th_off = sizeof(reset) / 4,
				.th_flags = TH_RST | TH_ACK };
	struct iphdr header4 = {
		.version = 4, .ihl = 5, .ttl = HOP_LIMIT, .protocol = IPPROTO_TCP
	};
	struct ip6_hdr header6 = { .ip6_flow = htonl(6 << 28),
				   .ip6_plen = htons(sizeof(reset)),
				   .ip6_nxt = IPPROTO_TCP,
				   .ip6_hlim = HOP_LIMIT };
	uint32_t sum = add_words(IPPROTO_TCP + sizeof(reset), syn->address.bytes, address_size);
	auto_buffer struct buffer bytes = { 0 };
	union ip_socket to;
	socklen_t to_size = ip_to_socket(&syn->source, 0, &to);

	sum = add_words(sum, syn->source.bytes, address_size);
	reset.th_sum = htons((uint16_t)~add_words(sum, &reset, sizeof(reset)));
	if (v6)
		buffer_add(&bytes, &header6, offsetof(struct ip6_hdr, ip6_src));
	else
		buffer_add(&bytes, &header4, offsetof(struct iphdr, saddr));
	buffer_add(&bytes, syn->address.bytes, address_size);
	buffer_add(&bytes, syn->source.bytes, address_size);
	buffer_add(&bytes, &reset, sizeof(reset));
	sendto(hold->raw[v6], bytes.memory, bytes.size, 0, &to.any, to_size);
}

static void look(const struct asker *asker, const struct packet *syn)
{
	uint64_t now = units_now_ms();
	clock_t began = clock();
	size_t slot;

	if (paid_until_ms > now + (uint64_t)BURST_MS * SHARE_PARTS)
		return;
	slot = kept_count++ % ARRAY_SIZE(kept);
	kept[slot].question = packet_question(syn);
	ident_find_process(asker->plan, asker->home, &kept[slot].question, &kept[slot].process);
	paid_until_ms = MAX(paid_until_ms, now) +
			(uint64_t)(clock() - began) * SHARE_PARTS / (CLOCKS_PER_SEC / 1000);
}

static void on_syn(void *context, const struct packet *syn)
{
	const struct asker *asker = context;

	if (syn->protocol != IPPROTO_TCP || !syn->has_port)
		return;
	look(asker, syn);
	send_reset(&asker->plan->hold, syn);
}

void ident_answer_held(const struct ident_plan *plan, int home)
{
	while (packet_read(plan->hold.log, on_syn, &(struct asker){ plan, home }))
		continue;
}

void ident_recall_held(const struct ident_question *question, struct process *process)
{
	*process = (struct process){ 0 };
	for (size_t i = 0; i < MIN(kept_count, ARRAY_SIZE(kept)); i++)
		if (memcmp(&kept[i].question, question, sizeof(*question)) == 0)
			*process = kept[i].process;
}
