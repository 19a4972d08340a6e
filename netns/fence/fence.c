/*
 * The order of building is what keeps the fence closed:
 *
 *   1. Enter the sandbox's namespace, just to open a netlink socket there, and then the fence's.
 *   2. Make the link, with both ends down. The ingress chain needs it to exist.
 *   3. Open the sockets and install the rules.
 *   4. Bring the gateway's end up, and the sandbox's last.
 *
 * Nothing that is kept refers to an attached namespace, so it dies with its container, and takes
 * the link with it.
 */
#include "netns/fence/fence.h"

#include <linux/rtnetlink.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "netns/link.h"
#include "netns/namespace.h"
#include "netns/netlink.h"
#include "netns/nft/counters.h"
#include "netns/nft/ruleset.h"
#include "netns/nft/steer.h"
#include "netns/route.h"
#include "netns/sockets.h"
#include "netns/sysctl.h"

struct fence {
	struct link link; /* the gateway's end; of index 0 until it exists */
	int changes; /* to links; once the fence stands, only if it is attached */
	/* Closing any netfilter socket just after a transaction would wait for RCU. */
	int netfilter;
	int sandbox;
	int sandbox_route, proc; /* until the fence stands */
	int sockets[FENCE_SOCKET_COUNT];
	struct fence_hold hold;
	bool attached, in_user_namespace;
	struct steer_sets steers;
	struct counters counters;
};

static const char *interface_of(const struct fence_link *link)
{
	return link->interface ? link->interface : "eth0";
}

static int open_netlink(int *fd, int protocol, uint32_t groups, struct error *err)
{
	*fd = netlink_open(protocol, groups);
	if (*fd < 0 && errno == EPROTONOSUPPORT)
		return error_set(err,
				 "the kernel has no nftables; run `modprobe nf_tables` as root");
	return *fd < 0 ? error_errno(err, "cannot open a netlink socket") : 0;
}

static int make_sandbox(struct fence *fence, struct error *err)
{
	if (namespace_enter_new(err) < 0 || sysctl_set_sandbox(fence->proc, err) < 0)
		return -1;
	fence->sandbox = namespace_open(err);
	return fence->sandbox < 0 ? -1 : 0;
}

static int visit_sandbox(struct fence *fence, const struct fence_link *link, struct error *err)
{
	if (link->kind == FENCE_TAP)
		return 0;
	if (fence->attached ? namespace_enter(link->netns, err) : make_sandbox(fence, err))
		return -1;
	return open_netlink(&fence->sandbox_route, NETLINK_ROUTE, 0, err);
}

static int enter_gateway(struct fence *fence, struct error *err)
{
	if (namespace_enter_new(err) < 0 || sysctl_set_gateway(fence->proc, err) < 0 ||
	    discards_open(&fence->counters.transport, err) < 0 ||
	    open_netlink(&fence->link.route, NETLINK_ROUTE, 0, err) < 0 ||
	    open_netlink(&fence->changes, NETLINK_ROUTE, RTMGRP_LINK, err) < 0)
		return -1;
	return open_netlink(&fence->netfilter, NETLINK_NETFILTER, 0, err);
}

static int add_link(struct fence *fence, const struct fence_link *link, struct error *err)
{
	int netns = fence->attached ? link->netns : fence->sandbox;

	if (link->kind == FENCE_TAP) {
		fence->sandbox = link_add_tap(err);
		if (fence->sandbox < 0)
			return -1;
	} else if (link_add_veth(fence->link.route, netns, interface_of(link), err) < 0) {
		return -1;
	}
	if (link_find(&fence->link, LINK_GATEWAY_NAME) < 0)
		return error_errno(err, "cannot find the gateway's link");
	return 0;
}

static int bring_up(struct fence *fence, const struct fence_plan *plan, struct error *err)
{
	const struct fence_link *link = &plan->link;
	struct link peer = { fence->sandbox_route };

	if (route_set_up_gateway(fence->link, plan, err) < 0)
		return -1;
	if (link->kind == FENCE_TAP)
		return 0;
	if (link_find(&peer, interface_of(link)) < 0)
		return error_errno(err, "cannot find the sandbox's link");
	if (route_set_up_sandbox(peer, plan, err) < 0)
		return -1;
	if (link_wait_until_running(fence->link, fence->changes) < 0)
		return error_errno(err, "the link to the sandbox did not come up");
	return 0;
}

struct fence *fence_open(const struct fence_link *link, struct error *err)
{
	struct fence *fence = mem_alloc(sizeof(*fence));

	fence->link.route = fence->changes = fence->netfilter = -1;
	fence->sandbox = fence->sandbox_route = -1;
	fence->counters.transport = (struct discards){ .v4 = -1, .v6 = -1 };
	for (int i = 0; i < FENCE_SOCKET_COUNT; i++)
		fence->sockets[i] = -1;
	fence->hold = (struct fence_hold){ -1, { -1, -1 } };
	fence->attached = link->kind == FENCE_ATTACH;
	fence->proc = sysctl_open();
	if (namespace_gain_privilege(link, &fence->in_user_namespace, err) == 0 &&
	    visit_sandbox(fence, link, err) == 0)
		return fence;
	fence_free(fence);
	return NULL;
}

static int build(struct fence *fence, const struct fence_plan *plan, struct error *err)
{
	struct fence_plan possible = *plan;

	if (enter_gateway(fence, err) < 0 ||
	    (fence->attached && link_check_none(fence->sandbox_route, err) < 0))
		return -1;
	if (add_link(fence, &plan->link, err) < 0 || sockets_open(fence->sockets, err) < 0)
		return -1;
	possible.holds_syns = plan->holds_syns && sockets_open_hold(&fence->hold);
	if (ruleset_install(fence->netfilter, &possible, fence->link.index, err) < 0 ||
	    fence_set_steers(fence, plan->steers, plan->steer_count, err) < 0)
		return -1;
	return bring_up(fence, plan, err);
}

int fence_build(struct fence *fence, const struct fence_plan *plan, struct error *err)
{
	int result = build(fence, plan, err);
	struct error second;

	cleanup_close(&fence->sandbox_route);
	cleanup_close(&fence->proc);
	/* For each change to any link, the kernel goes through the listeners of all namespaces. */
	if (!fence->attached)
		cleanup_close(&fence->changes);
	if (result < 0 && fence->link.index && fence_cut(fence, &second) < 0)
		error_format_prefix(err, "%s, after this failure", second.text);
	return result;
}

void fence_take_sockets(struct fence *fence, int sockets[FENCE_SOCKET_COUNT])
{
	for (int i = 0; i < FENCE_SOCKET_COUNT; i++)
		sockets[i] = take_fd(&fence->sockets[i]);
}

const struct fence_hold *fence_hold(const struct fence *fence)
{
	return &fence->hold;
}

int fence_sandbox_fd(const struct fence *fence)
{
	return fence->sandbox;
}

bool fence_in_user_namespace(const struct fence *fence)
{
	return fence->in_user_namespace;
}

int fence_set_steers(struct fence *fence, const struct fence_steer *steers, size_t count,
		     struct error *err)
{
	return steer_replace(&fence->steers, fence->netfilter, steers, count, err);
}

int fence_read_counters(struct fence *fence, uint64_t packets[FENCE_REFUSAL_COUNT],
			struct error *err)
{
	return counters_read(&fence->counters, fence->netfilter, packets, err);
}

int fence_watch_fd(const struct fence *fence)
{
	return fence->changes;
}

bool fence_link_is_gone(struct fence *fence)
{
	/* Notifications can be lost, so they only prompt the question. */
	netlink_drain(fence->changes);
	return link_flags(fence->link) < 0 && errno == ENODEV;
}

int fence_cut(struct fence *fence, struct error *err)
{
	/* Deleting is slow, but a namespace that lives on can then be attached again at once. */
	int result = fence->attached ? link_delete(fence->link) : link_set_down(fence->link);

	if (result < 0 && errno != ENODEV)
		return error_errno(err, "cannot take the sandbox's link down");
	fence->counters.still = true;
	return 0;
}

void fence_free(struct fence *fence)
{
	if (!fence)
		return;
	for (int i = 0; i < FENCE_SOCKET_COUNT; i++)
		cleanup_close(&fence->sockets[i]);
	cleanup_close(&fence->hold.log);
	cleanup_close(&fence->hold.raw[0]);
	cleanup_close(&fence->hold.raw[1]);
	cleanup_close(&fence->sandbox);
	cleanup_close(&fence->sandbox_route);
	cleanup_close(&fence->proc);
	cleanup_close(&fence->changes);
	cleanup_close(&fence->link.route);
	cleanup_close(&fence->netfilter);
	discards_close(&fence->counters.transport);
	free(fence);
}
