#include "gateway/runtime/cni/link_state.h"

#include <net/ethernet.h>
#include <net/if.h>

#include <linux/rtnetlink.h>

#include "netns/namespace.h"
#include "netns/netlink.h"

struct walk {
	struct cni_link_state *survey;
	const struct fence_addresses *addresses;
	uint32_t index;
};

static bool holds(const struct nlattr *attribute, const void *bytes, size_t size)
{
	return attribute && mnl_attr_get_payload_len(attribute) == size &&
	       memcmp(mnl_attr_get_payload(attribute), bytes, size) == 0;
}

static bool holds_address(const struct nlattr *attribute, struct ip ip)
{
	return holds(attribute, ip.bytes, ip_size(&ip));
}

static void note_link(void *context, const struct nlmsghdr *reply)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(reply);
	const struct nlattr *mac = netlink_find(reply, sizeof(*header), IFLA_ADDRESS);
	const struct nlattr *mtu = netlink_find(reply, sizeof(*header), IFLA_MTU);
	struct walk *walk = context;

	walk->index = header->ifi_index;
	walk->survey->running = header->ifi_flags & IFF_RUNNING;
	walk->survey->mtu = mtu ? mnl_attr_get_u32(mtu) : 0;
	if (mac && mnl_attr_get_payload_len(mac) == ETH_ALEN) {
		const uint8_t *bytes = mnl_attr_get_payload(mac);

		snprintf(walk->survey->mac, sizeof(walk->survey->mac),
			 "%02x:%02x:%02x:%02x:%02x:%02x", bytes[0], bytes[1], bytes[2], bytes[3],
			 bytes[4], bytes[5]);
	}
}

static void note_address(void *context, const struct nlmsghdr *reply)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(reply);
	const struct nlattr *address = netlink_find(reply, sizeof(*header), IFA_ADDRESS);
	struct walk *walk = context;

	for (size_t i = 0; i < ARRAY_SIZE(family_table); i++)
		if (header->ifa_index == walk->index &&
		    holds_address(address, family_sandbox(&family_table[i], walk->addresses)))
			walk->survey->families[i].has_address = true;
}

static void note_route(void *context, const struct nlmsghdr *reply)
{
	const struct rtmsg *header = mnl_nlmsg_get_payload(reply);
	const struct nlattr *link = netlink_find(reply, sizeof(*header), RTA_OIF);
	const struct nlattr *via = netlink_find(reply, sizeof(*header), RTA_GATEWAY);
	struct walk *walk = context;

	for (size_t i = 0; i < ARRAY_SIZE(family_table); i++)
		if (!header->rtm_dst_len && holds(link, &walk->index, sizeof(walk->index)) &&
		    holds_address(via, family_address(family_table[i].gateway)))
			walk->survey->families[i].has_route = true;
}

static int dump(int route, uint16_t type, size_t header_size, netlink_fn *visit, struct walk *walk)
{
	union netlink_request request;

	netlink_begin(&request, type, NLM_F_DUMP, header_size);
	return netlink_ask(route, &request, visit, walk);
}

int cni_link_state_take(int netns, const char *interface, const struct fence_addresses *addresses,
			struct cni_link_state *survey, struct error *err)
{
	const struct fence_link link = { FENCE_ATTACH, netns };
	struct walk walk = { survey, addresses };
	union netlink_request request;
	auto_close int route = -1;
	bool entered;

	*survey = (struct cni_link_state){ 0 };
	if (namespace_gain_privilege(&link, &entered, err) < 0 || namespace_enter(netns, err) < 0)
		return -1;
	route = netlink_open(NETLINK_ROUTE, 0);
	netlink_begin(&request, RTM_GETLINK, 0, sizeof(struct ifinfomsg));
	mnl_attr_put_strz(&request.header, IFLA_IFNAME, interface);
	if (route < 0 || netlink_ask(route, &request, note_link, &walk) < 0 ||
	    dump(route, RTM_GETADDR, sizeof(struct ifaddrmsg), note_address, &walk) < 0 ||
	    dump(route, RTM_GETROUTE, sizeof(struct rtmsg), note_route, &walk) < 0)
		return error_errno(err, "cannot examine the container's %s", interface);
	return 0;
}
