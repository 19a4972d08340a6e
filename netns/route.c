/*
 * Each end has one address a family and knows the other's MAC for good, so an attempt arrives at
 * once and a quiet sandbox sends nothing. To the gateway every address but the sandbox's is local:
 * it has no route by which to forward. A guest behind a tap picks its own MAC, which is learnt.
 */
#include "netns/route.h"

#include <errno.h>
#include <netinet/ether.h>

#include <linux/rtnetlink.h>

#include "netns/family.h"
#include "netns/layout.h"
#include "netns/netlink.h"

#define CREATE (NLM_F_CREATE | NLM_F_EXCL)
/* The kernel solicits a neighbour only from a link-local address. */
#define TAP_LINK_LOCAL "fe80::1"

struct route {
	uint8_t type; /* RTN_* */
	uint8_t table;
	struct ip host; /* zeroed for the default route */
	const char *via;
};

static void put_address(union netlink_request *request, uint16_t type, struct ip ip)
{
	mnl_attr_put(&request->header, type, ip_size(&ip), ip.bytes);
}

static int add_address(struct link link, const struct family *family, struct ip address)
{
	union netlink_request request;
	struct ifaddrmsg *header = netlink_begin(&request, RTM_NEWADDR, CREATE, sizeof(*header));

	header->ifa_family = family->id;
	header->ifa_prefixlen = (uint8_t)(family->size * 8);
	header->ifa_flags = family == FAMILY_V6 ? IFA_F_NODAD : 0;
	header->ifa_index = link.index;
	put_address(&request, IFA_LOCAL, address);
	mnl_attr_put_u32(&request.header, IFA_FLAGS, header->ifa_flags | IFA_F_NOPREFIXROUTE);
	return netlink_ask(link.route, &request, NULL, NULL);
}

static int add_neighbour(struct link link, const struct family *family, struct ip address,
			 const char *mac)
{
	union netlink_request request;
	struct ndmsg *header = netlink_begin(&request, RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE,
					     sizeof(*header));

	header->ndm_family = family->id;
	header->ndm_ifindex = link.index;
	header->ndm_state = NUD_PERMANENT;
	put_address(&request, NDA_DST, address);
	mnl_attr_put(&request.header, NDA_LLADDR, ETH_ALEN, ether_aton(mac));
	return netlink_ask(link.route, &request, NULL, NULL);
}

static int add_route(struct link link, const struct family *family, struct route route)
{
	union netlink_request request;
	struct rtmsg *header = netlink_begin(&request, RTM_NEWROUTE, CREATE, sizeof(*header));

	header->rtm_family = family->id;
	header->rtm_table = route.table;
	header->rtm_protocol = RTPROT_BOOT;
	header->rtm_type = route.type;
	header->rtm_scope = route.type == RTN_LOCAL ? RT_SCOPE_HOST : RT_SCOPE_LINK;
	mnl_attr_put_u32(&request.header, RTA_OIF, link.index);
	if (route.host.family) {
		header->rtm_dst_len = (uint8_t)(family->size * 8);
		put_address(&request, RTA_DST, route.host);
	}
	if (route.via) {
		header->rtm_scope = RT_SCOPE_UNIVERSE;
		header->rtm_flags = RTNH_F_ONLINK;
		put_address(&request, RTA_GATEWAY, family_address(route.via));
	}
	return netlink_ask(link.route, &request, NULL, NULL);
}

static struct link loopback_beside(struct link link)
{
	return (struct link){ link.route, LINK_LOOPBACK };
}

static int bring_up(struct link link)
{
	if (link_set_up(loopback_beside(link)) < 0 || link_forgo_link_local(link) < 0)
		return -1;
	return link_set_up(link);
}

static int address_gateway(struct link link, const struct family *family,
			   const struct fence_plan *plan)
{
	struct ip sandbox = family_sandbox(family, plan->addresses);
	struct route to_sandbox = { RTN_UNICAST, RT_TABLE_MAIN, .host = sandbox };
	struct route all_local = { RTN_LOCAL, RT_TABLE_MAIN };

	if (add_address(link, family, family_address(family->gateway)) < 0 ||
	    add_route(link, family, to_sandbox) < 0 ||
	    add_route(loopback_beside(link), family, all_local) < 0)
		return -1;
	if (plan->link.kind != FENCE_TAP)
		return add_neighbour(link, family, sandbox, FENCE_SANDBOX_MAC);
	return family == FAMILY_V6 ? add_address(link, family, family_address(TAP_LINK_LOCAL)) : 0;
}

int route_set_up_gateway(struct link link, const struct fence_plan *plan, struct error *err)
{
	if (bring_up(link) < 0)
		return error_errno(err, "cannot bring the gateway's link up");
	for (const struct family *family = FAMILY_V4; family; family = family_next(family))
		if (address_gateway(link, family, plan) < 0)
			return error_errno(err, "cannot set up %s", family->gateway);
	return 0;
}

static int address_sandbox(struct link link, const struct family *family, struct ip address)
{
	struct route out = { RTN_UNICAST, RT_TABLE_MAIN, .via = family->gateway };
	struct route own = { RTN_LOCAL, RT_TABLE_LOCAL, .host = address };

	/* EACCES: whoever made the namespace has turned IPv6 off in it. */
	if (add_address(link, family, address) < 0)
		return family == FAMILY_V6 && errno == EACCES ? 0 : -1;
	/* The kernel adds this one too, but from a work queue: a first reply could beat it. */
	if (family == FAMILY_V6 && add_route(link, family, own) < 0 && errno != EEXIST)
		return -1;
	if (add_neighbour(link, family, family_address(family->gateway), FENCE_GATEWAY_MAC) < 0)
		return -1;
	return add_route(link, family, out);
}

int route_set_up_sandbox(struct link link, const struct fence_plan *plan, struct error *err)
{
	if (bring_up(link) < 0)
		return error_errno(err, "cannot bring the sandbox's link up");
	for (const struct family *family = FAMILY_V4; family; family = family_next(family)) {
		struct ip address = family_sandbox(family, plan->addresses);

		/* Stand-in addresses are IPv4, so every sandbox needs that family. */
		if (family == FAMILY_V6 && plan->addresses && !plan->addresses->of[1].family)
			continue;
		if (address_sandbox(link, family, address) < 0)
			return error_errno(err, "cannot give the sandbox %s and a default route",
					   ip_format(&address).text);
	}
	return 0;
}
