#include "netns/host.h"

#include <linux/rtnetlink.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "netns/netlink.h"

#define DUMP_TRIES 100

struct host_watch {
	int changes, requests;
};

struct host_watch *host_watch_new(struct error *err)
{
	struct host_watch *watch = mem_alloc(sizeof(*watch));

	watch->changes = netlink_open(NETLINK_ROUTE, RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR);
	watch->requests = watch->changes < 0 ? -1 : netlink_open(NETLINK_ROUTE, 0);
	if (watch->requests < 0) {
		error_format_errno(err, "cannot watch the host's addresses");
		host_watch_free(watch);
		return NULL;
	}
	return watch;
}

void host_watch_free(struct host_watch *watch)
{
	if (!watch)
		return;
	cleanup_close(&watch->changes);
	cleanup_close(&watch->requests);
	free(watch);
}

int host_watch_fd(const struct host_watch *watch)
{
	return watch->changes;
}

static void add_address(void *context, const struct nlmsghdr *reply)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(reply);
	/* On a point-to-point link, IFA_ADDRESS is the peer's. */
	const struct nlattr *address = netlink_find(reply, sizeof(*header), IFA_LOCAL);
	struct ip_list *list = context;

	if (!address)
		address = netlink_find(reply, sizeof(*header), IFA_ADDRESS);
	if (!address || (header->ifa_family != AF_INET && header->ifa_family != AF_INET6))
		return;
	list->items = mem_grow(list->items, list->count, sizeof(*list->items));
	list->items[list->count++] =
		ip_from_bytes(header->ifa_family, mnl_attr_get_payload(address));
}

int host_watch_read(struct host_watch *watch, struct ip_list *list, struct error *err)
{
	union netlink_request request;
	int tries = 0;

	netlink_begin(&request, RTM_GETADDR, NLM_F_DUMP, sizeof(struct ifaddrmsg));
	do {
		struct ip_list found = { 0 };

		netlink_drain(watch->changes);
		if (netlink_ask(watch->requests, &request, add_address, &found) == 0) {
			*list = found;
			return 0;
		}
		free(found.items);
	} while (errno == EINTR && ++tries < DUMP_TRIES);
	return error_errno(err, "cannot list the host's addresses");
}
