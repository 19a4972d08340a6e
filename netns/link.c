#include "netns/link.h"

#include <fcntl.h>
#include <net/if.h>
#include <netinet/ether.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <linux/if_tun.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>

#include "base/memory.h"
#include "base/text.h"
#include "netns/layout.h"
#include "netns/netlink.h"

/* The most that still fits the kernel's 64 KiB buffers. */
#define VETH_MTU 65520
/* The kernel puts off a veth's carrier for up to a second if both ends have the same index. */
#define VETH_INDEX 1053
#define CARRIER_WAIT_MS 30000
#define TUN_PATH "/dev/net/tun"

/* What a tunnel module adds to every namespace. */
static const struct {
	const char *name, *kind;
} fallback_tunnels[] = {
	{ "tunl0", "ipip" },	 { "sit0", "sit" },	  { "gre0", "gre" },
	{ "gretap0", "gretap" }, { "erspan0", "erspan" }, { "ip_vti0", "vti" },
	{ "ip6_vti0", "vti6" },	 { "ip6tnl0", "ip6tnl" }, { "ip6gre0", "ip6gre" },
};

struct ifinfomsg *link_begin(union netlink_request *request, uint16_t type, uint16_t flags,
			     int index)
{
	struct ifinfomsg *header = netlink_begin(request, type, flags, sizeof(*header));

	header->ifi_index = index;
	return header;
}

static void put_veth_end(struct nlmsghdr *message, const struct veth_end *end)
{
	mnl_attr_put_strz(message, IFLA_IFNAME, end->name);
	if (end->mac)
		mnl_attr_put(message, IFLA_ADDRESS, ETH_ALEN, end->mac);
	if (end->mtu)
		mnl_attr_put_u32(message, IFLA_MTU, end->mtu);
	/* By default it makes a queue for each processor, then waits for RCU to drop them. */
	mnl_attr_put_u32(message, IFLA_NUM_TX_QUEUES, 1);
	mnl_attr_put_u32(message, IFLA_NUM_RX_QUEUES, 1);
}

int link_add_pair(struct link link, struct veth_end near, int netns, struct veth_end far)
{
	union netlink_request request;
	struct nlmsghdr *message = &request.header;
	struct nlattr *info, *data, *peer;

	link_begin(&request, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, link.index);
	put_veth_end(message, &near);
	info = mnl_attr_nest_start(message, IFLA_LINKINFO);
	mnl_attr_put_strz(message, IFLA_INFO_KIND, "veth");
	data = mnl_attr_nest_start(message, IFLA_INFO_DATA);
	peer = mnl_attr_nest_start(message, VETH_INFO_PEER);
	mnl_nlmsg_put_extra_header(message, sizeof(struct ifinfomsg));
	put_veth_end(message, &far);
	mnl_attr_put_u32(message, IFLA_NET_NS_FD, netns);
	mnl_attr_nest_end(message, peer);
	mnl_attr_nest_end(message, data);
	mnl_attr_nest_end(message, info);
	return netlink_ask(link.route, &request, NULL, NULL);
}

int link_add_veth(int route, int netns, const char *peer_name, struct error *err)
{
	struct ether_addr macs[2];
	struct veth_end gateway = { LINK_GATEWAY_NAME, ether_aton_r(FENCE_GATEWAY_MAC, macs),
				    VETH_MTU };
	struct veth_end sandbox = { peer_name, ether_aton_r(FENCE_SANDBOX_MAC, macs + 1),
				    VETH_MTU };

	if (!*peer_name || strlen(peer_name) >= IFNAMSIZ || strpbrk(peer_name, "%/: \t\n"))
		return error_set(err,
				 "an interface name has 1 to %d bytes, and no space, %%, / or :",
				 IFNAMSIZ - 1);
	if (link_add_pair((struct link){ route, VETH_INDEX }, gateway, netns, sandbox) == 0)
		return 0;
	if (errno == EOPNOTSUPP)
		return error_set(err, "the kernel has no veth links; run `modprobe veth` as root");
	return error_errno(err, "cannot create the link to the sandbox");
}

int link_add_tap(struct error *err)
{
	struct ifreq tap = { .ifr_name = LINK_GATEWAY_NAME, .ifr_flags = IFF_TAP | IFF_NO_PI };
	struct ifreq mac = { .ifr_hwaddr.sa_family = ARPHRD_ETHER };
	auto_close int fd = open(TUN_PATH, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return error_errno(err,
				   "a tap needs the kernel module tun (`modprobe tun`) and the "
				   "right to read and write " TUN_PATH);
	memcpy(mac.ifr_hwaddr.sa_data, ether_aton(FENCE_GATEWAY_MAC), ETH_ALEN);
	if (ioctl(fd, TUNSETIFF, &tap) < 0 || ioctl(fd, SIOCSIFHWADDR, &mac) < 0)
		return error_errno(err, "cannot create the tap");
	return take_fd(&fd);
}

static void copy_header(void *context, const struct nlmsghdr *reply)
{
	memcpy(context, mnl_nlmsg_get_payload(reply), sizeof(struct ifinfomsg));
}

int link_find(struct link *link, const char *name)
{
	union netlink_request request;
	struct ifinfomsg found = { 0 };

	link_begin(&request, RTM_GETLINK, 0, 0);
	mnl_attr_put_strz(&request.header, IFLA_IFNAME, name);
	if (netlink_ask(link->route, &request, copy_header, &found) < 0)
		return -1;
	link->index = found.ifi_index;
	return 0;
}

int link_flags(struct link link)
{
	union netlink_request request;
	struct ifinfomsg found = { 0 };

	link_begin(&request, RTM_GETLINK, 0, link.index);
	if (netlink_ask(link.route, &request, copy_header, &found) < 0)
		return -1;
	return (int)found.ifi_flags;
}

int link_forgo_link_local(struct link link)
{
	union netlink_request request;
	struct nlattr *families, *v6;

	link_begin(&request, RTM_SETLINK, 0, link.index);
	families = mnl_attr_nest_start(&request.header, IFLA_AF_SPEC);
	v6 = mnl_attr_nest_start(&request.header, AF_INET6);
	mnl_attr_put_u8(&request.header, IFLA_INET6_ADDR_GEN_MODE, IN6_ADDR_GEN_MODE_NONE);
	mnl_attr_nest_end(&request.header, v6);
	mnl_attr_nest_end(&request.header, families);
	return netlink_ask(link.route, &request, NULL, NULL) < 0 && errno != EAFNOSUPPORT ? -1 : 0;
}

static int set_state(struct link link, unsigned int flags)
{
	union netlink_request request;
	struct ifinfomsg *header = link_begin(&request, RTM_SETLINK, 0, link.index);

	header->ifi_change = IFF_UP;
	header->ifi_flags = flags;
	return netlink_ask(link.route, &request, NULL, NULL);
}

int link_set_up(struct link link)
{
	return set_state(link, IFF_UP);
}

int link_set_down(struct link link)
{
	return set_state(link, 0);
}

int link_delete(struct link link)
{
	union netlink_request request;

	link_begin(&request, RTM_DELLINK, 0, link.index);
	return netlink_ask(link.route, &request, NULL, NULL);
}

int link_wait_until_running(struct link link, int changes)
{
	struct pollfd change = { .fd = changes, .events = POLLIN };
	int flags;

	do {
		netlink_drain(changes);
		flags = link_flags(link);
		if (flags < 0 || flags & IFF_RUNNING)
			return flags < 0 ? -1 : 0;
	} while (poll(&change, 1, CARRIER_WAIT_MS) != 0);
	errno = ETIMEDOUT;
	return -1;
}

static bool is_idle_fallback(const struct nlmsghdr *reply, const char *name)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(reply);
	const struct nlattr *info = netlink_find(reply, sizeof(*header), IFLA_LINKINFO);
	const struct nlattr *kind = netlink_find_nested(info, IFLA_INFO_KIND);

	/* A tunnel that was made in another namespace sends from there, whatever its name. */
	if (!kind || header->ifi_flags & IFF_UP ||
	    netlink_find(reply, sizeof(*header), IFLA_LINK_NETNSID))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(fallback_tunnels); i++)
		if (strcmp(name, fallback_tunnels[i].name) == 0)
			return strcmp(mnl_attr_get_str(kind), fallback_tunnels[i].kind) == 0;
	return false;
}

static void note_way_out(void *context, const struct nlmsghdr *reply)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(reply);
	const struct nlattr *attribute = netlink_find(reply, sizeof(*header), IFLA_IFNAME);
	const char *name = attribute ? mnl_attr_get_str(attribute) : "";
	char **found = context;

	if (!*found && header->ifi_index != LINK_LOOPBACK && !is_idle_fallback(reply, name))
		*found = text_printable(name);
}

int link_check_none(int route, struct error *err)
{
	union netlink_request request;
	auto_free char *name = NULL;

	link_begin(&request, RTM_GETLINK, NLM_F_DUMP, 0);
	if (netlink_ask(route, &request, note_way_out, &name) < 0)
		return error_errno(err, "cannot list the links of the network namespace");
	if (name)
		return error_set(err,
				 "the network namespace has another way out, the link %s; start "
				 "the sandbox with no network (--network none)",
				 name);
	return 0;
}
