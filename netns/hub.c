#include "netns/hub.h"

#include <net/ethernet.h>
#include <net/if.h>
#include <sys/stat.h>

#include <linux/rtnetlink.h>

#include "base/cleanup.h"
#include "netns/link.h"
#include "netns/namespace.h"
#include "netns/netlink.h"

#define CREATE (NLM_F_CREATE | NLM_F_EXCL)
#define SANDBOX_LINK "peers0"
#define SANDBOX_PORT "sandbox"
/* Far above those that the kernel gives out: a veth whose ends share an index comes up late. */
#define BRIDGE_INDEX (1 << 30)
#define SANDBOX_PORT_INDEX (BRIDGE_INDEX + 1)

/* A namespace, as seen through netlink. */
struct side {
	int netns, route, changes;
	/* Of the port that leads to it from another hub. */
	char name[IFNAMSIZ];
	int index;
};

#define SIDE_NONE          \
	{                  \
		-1, -1, -1 \
	}

static void side_close(struct side *side)
{
	cleanup_close(&side->route);
	cleanup_close(&side->changes);
}

/* Leaves the caller in that namespace. */
static int side_open(struct side *side, int netns, struct error *err)
{
	struct stat status;

	if (namespace_enter(netns, err) < 0)
		return -1;
	side->netns = netns;
	side->route = netlink_open(NETLINK_ROUTE, 0);
	side->changes = netlink_open(NETLINK_ROUTE, RTMGRP_LINK);
	if (side->route < 0 || side->changes < 0 || fstat(netns, &status) < 0)
		return error_errno(err, "cannot open a netlink socket");
	snprintf(side->name, sizeof(side->name), "hub%x", (unsigned int)status.st_ino);
	side->index = SANDBOX_PORT_INDEX + 1 + (int)(status.st_ino & 0xfffffff);
	return 0;
}

static int bring_up(struct link link)
{
	return link_forgo_link_local(link) < 0 ? -1 : link_set_up(link);
}

static int add_bridge(const struct side *hub)
{
	union netlink_request request;
	struct nlattr *info;

	link_begin(&request, RTM_NEWLINK, CREATE, BRIDGE_INDEX);
	info = mnl_attr_nest_start(&request.header, IFLA_LINKINFO);
	mnl_attr_put_strz(&request.header, IFLA_INFO_KIND, "bridge");
	mnl_attr_nest_end(&request.header, info);
	if (netlink_ask(hub->route, &request, NULL, NULL) < 0)
		return -1;
	return bring_up((struct link){ hub->route, BRIDGE_INDEX });
}

static int isolate(struct link port)
{
	union netlink_request request;
	struct nlattr *info, *data;

	link_begin(&request, RTM_NEWLINK, 0, port.index);
	info = mnl_attr_nest_start(&request.header, IFLA_LINKINFO);
	data = mnl_attr_nest_start(&request.header, IFLA_INFO_SLAVE_DATA);
	mnl_attr_put_u8(&request.header, IFLA_BRPORT_ISOLATED, 1);
	mnl_attr_nest_end(&request.header, data);
	mnl_attr_nest_end(&request.header, info);
	return netlink_ask(port.route, &request, NULL, NULL);
}

/* A port to another hub is isolated before it is up. */
static int add_port(struct link port)
{
	union netlink_request request;

	link_begin(&request, RTM_NEWLINK, 0, port.index);
	mnl_attr_put_u32(&request.header, IFLA_MASTER, BRIDGE_INDEX);
	if (netlink_ask(port.route, &request, NULL, NULL) < 0 ||
	    (port.index != SANDBOX_PORT_INDEX && isolate(port) < 0))
		return -1;
	return bring_up(port);
}

static int add_address(struct link link, struct ip address)
{
	union netlink_request request;
	struct ifaddrmsg *header = netlink_begin(&request, RTM_NEWADDR, CREATE, sizeof(*header));

	header->ifa_family = AF_INET;
	header->ifa_prefixlen = HUB_RANGE_PREFIX;
	header->ifa_index = link.index;
	mnl_attr_put(&request.header, IFA_LOCAL, ip_size(&address), address.bytes);
	return netlink_ask(link.route, &request, NULL, NULL);
}

/* The MAC follows from the address, so what peers have learnt holds after a restart. */
static int link_sandbox(const struct side *hub, const struct side *sandbox, struct ip address)
{
	struct link port = { hub->route, SANDBOX_PORT_INDEX }, inner = { sandbox->route };
	uint8_t mac[ETH_ALEN] = { 0x02, 0x6f };
	struct veth_end near = { SANDBOX_PORT }, far = { SANDBOX_LINK, mac };

	memcpy(mac + 2, address.bytes, ip_size(&address));
	if (link_add_pair(port, near, sandbox->netns, far) < 0 || add_port(port) < 0 ||
	    link_find(&inner, SANDBOX_LINK) < 0 || add_address(inner, address) < 0 ||
	    bring_up(inner) < 0 || link_wait_until_running(inner, sandbox->changes) < 0)
		return -1;
	return link_wait_until_running(port, hub->changes);
}

int hub_enter_new(int sandbox, struct ip address, struct error *err)
{
	auto_with(side_close) struct side inner = SIDE_NONE, hub = SIDE_NONE;
	auto_close int netns = -1;

	if (side_open(&inner, sandbox, err) < 0 || namespace_enter_new(err) < 0 ||
	    (netns = namespace_open(err)) < 0 || side_open(&hub, netns, err) < 0)
		return -1;
	if (add_bridge(&hub) < 0)
		return error_errno(err,
				   "cannot make a bridge, which takes the kernel module bridge");
	if (link_sandbox(&hub, &inner, address) < 0)
		return error_errno(err, "cannot give the sandbox a link to its peers");
	return 0;
}

/* Whoever comes second finds the veth there, and repeats the rest, which does no harm. */
static int link_hubs(const struct side *own, const struct side *other)
{
	struct link near = { own->route, other->index }, far = { other->route };
	struct veth_end outward = { other->name }, inward = { own->name };

	if (link_add_pair(near, outward, other->netns, inward) < 0 && errno != EEXIST)
		return -1;
	if (link_find(&near, other->name) < 0 || link_find(&far, own->name) < 0 ||
	    add_port(near) < 0 || add_port(far) < 0 ||
	    link_wait_until_running(near, own->changes) < 0)
		return -1;
	return link_wait_until_running(far, other->changes);
}

int hub_join(int other, struct error *err)
{
	auto_with(side_close) struct side near = SIDE_NONE, far = SIDE_NONE;
	auto_close int own = namespace_open(err);

	if (own < 0 || side_open(&far, other, err) < 0 || side_open(&near, own, err) < 0)
		return -1;
	return link_hubs(&near, &far) < 0 ? error_errno(err, "cannot link to a peer") : 0;
}
