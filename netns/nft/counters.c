/*
 * Between ingress and prerouting the kernel discards unsound IP: a wrong checksum, length or
 * version, a bad hop-by-hop option. No rule can test for all of that, so such frames are counted
 * as the difference between those that left the one chain and those that came to the other.
 *
 * A frame that another processor has between the two is in that difference too. Receiving runs
 * under RCU, so after a grace period every frame admitted before it has arrived or never will.
 * Admitted before, less arrived after, is then never too high, and exact if the link was quiet.
 */
#include "netns/nft/counters.h"

#include <endian.h>
#include <linux/membarrier.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "netns/netlink.h"

struct reading {
	uint64_t packets[COUNTER_COUNT];
	int found;
};

static void note_counter(void *context, const struct nlmsghdr *reply)
{
	const struct nlattr *name = netlink_find(reply, sizeof(struct nfgenmsg), NFTA_OBJ_NAME);
	const struct nlattr *data = netlink_find(reply, sizeof(struct nfgenmsg), NFTA_OBJ_DATA);
	const struct nlattr *packets = netlink_find_nested(data, NFTA_COUNTER_PACKETS);
	struct reading *reading = context;

	for (int i = 0; name && packets && i < COUNTER_COUNT; i++) {
		if (strcmp(mnl_attr_get_str(name), counters_name(i)) == 0) {
			reading->packets[i] = be64toh(mnl_attr_get_u64(packets));
			reading->found++;
		}
	}
}

static int read_all(int netfilter, struct reading *reading, struct error *err)
{
	union netlink_request request;

	*reading = (struct reading){ 0 };
	netlink_begin(&request, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETOBJ, NLM_F_DUMP,
		      sizeof(struct nfgenmsg));
	if (netlink_ask(netfilter, &request, note_counter, reading) < 0)
		return error_errno(err, "cannot read the fence's counters");
	if (reading->found != COUNTER_COUNT)
		return error_set(err, "the fence's counters are gone: its ruleset was changed");
	return 0;
}

/* A kernel with tickless processors refuses this; its discarded frames show at the end. */
static bool wait_for_grace_period(void)
{
	return syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) == 0;
}

int counters_read(struct counters *counters, int netfilter, uint64_t packets[FENCE_REFUSAL_COUNT],
		  struct error *err)
{
	struct reading reading;
	uint64_t admitted;

	if (read_all(netfilter, &reading, err) < 0)
		return -1;
	admitted = reading.packets[COUNTER_ADMITTED];
	if (admitted > reading.packets[COUNTER_ARRIVED] + counters->discarded &&
	    (counters->still || wait_for_grace_period())) {
		if (read_all(netfilter, &reading, err) < 0)
			return -1;
		if (admitted > reading.packets[COUNTER_ARRIVED] + counters->discarded)
			counters->discarded = admitted - reading.packets[COUNTER_ARRIVED];
	}
	if (reading.packets[COUNTER_ARRIVED] && discards_read(&counters->transport, err) < 0)
		return -1;
	memcpy(packets, reading.packets, COUNTER_REFUSALS * sizeof(*packets));
	packets[FENCE_BAD_FRAME] += counters->discarded + counters->transport.unsound;
	packets[FENCE_FULL_QUEUE] = counters->transport.overflowed;
	return 0;
}
