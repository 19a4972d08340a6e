#include "netns/host.h"

#include <linux/rtnetlink.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "netns/local_routes.h"

#define DUMP_TRIES 100
/* RTNLGRP_IPV6_RULE has no RTMGRP_ name. */
#define GROUPS                                                                             \
	(RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE | \
	 RTMGRP_IPV4_RULE | 1U << (RTNLGRP_IPV6_RULE - 1))

struct address_watch {
	int changes, requests;
};

struct address_watch *address_watch_new(struct error *err)
{
	struct address_watch *watch = mem_alloc(sizeof(*watch));
	int on = 1;

	watch->changes = netlink_open(NETLINK_ROUTE, GROUPS);
	watch->requests = watch->changes < 0 ? -1 : netlink_open(NETLINK_ROUTE, 0);
	if (watch->requests < 0 ||
	    setsockopt(watch->requests, SOL_NETLINK, NETLINK_GET_STRICT_CHK, &on, sizeof(on)) < 0) {
		error_format_errno(err, "cannot watch the host's addresses");
		address_watch_free(watch);
		return NULL;
	}
	return watch;
}

void address_watch_free(struct address_watch *watch)
{
	if (!watch)
		return;
	cleanup_close(&watch->changes);
	cleanup_close(&watch->requests);
	free(watch);
}

int address_watch_fd(const struct address_watch *watch)
{
	return watch->changes;
}

static bool read_address(const struct nlmsghdr *message, struct ip *ip)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	/* On a point-to-point link, IFA_ADDRESS is the peer's. */
	const struct nlattr *address = netlink_find(message, sizeof(*header), IFA_LOCAL);

	if (!address)
		address = netlink_find(message, sizeof(*header), IFA_ADDRESS);
	if (!address || (header->ifa_family != AF_INET && header->ifa_family != AF_INET6))
		return false;
	*ip = ip_from_bytes(header->ifa_family, mnl_attr_get_payload(address));
	return !local_routes_ignore(ip);
}

/* Most routes that come and go are not local ones, and a router sees many a second. */
static bool is_news(const struct nlmsghdr *message)
{
	struct ip ip;

	if (message->nlmsg_type == RTM_NEWROUTE || message->nlmsg_type == RTM_DELROUTE)
		return local_routes_include(message);
	return (message->nlmsg_type != RTM_NEWADDR && message->nlmsg_type != RTM_DELADDR) ||
	       read_address(message, &ip);
}

bool address_watch_has_news(struct address_watch *watch)
{
	struct nlmsghdr news[512];
	int left;

	while ((left = (int)recv(watch->changes, news, sizeof(news), 0)) > 0)
		for (const struct nlmsghdr *item = news; mnl_nlmsg_ok(item, left);
		     item = mnl_nlmsg_next(item, &left))
			if (is_news(item))
				return true;
	return errno != EAGAIN;
}

/* Some networks give the host's end of every container's link the same address. */
static void add_address(void *context, const struct nlmsghdr *reply)
{
	struct ip_list *list = context;
	struct ip ip;

	if (!read_address(reply, &ip) ||
	    (list->count && ip_equal(&list->items[list->count - 1], &ip)))
		return;
	list->items = mem_grow(list->items, list->count, sizeof(*list->items));
	list->items[list->count++] = ip;
}

int address_watch_read(struct address_watch *watch, struct ip_list *list, struct error *err)
{
	union netlink_request request;
	int tries = 0;

	netlink_begin(&request, RTM_GETADDR, NLM_F_DUMP, sizeof(struct ifaddrmsg));
	do {
		struct ip_list found = { 0 };

		netlink_drain(watch->changes);
		if (netlink_ask(watch->requests, &request, add_address, &found) == 0 &&
		    local_routes_list(watch->requests, &found) == 0) {
			*list = found;
			return 0;
		}
		host_addresses_free(&found);
	} while (errno == EINTR && ++tries < DUMP_TRIES);
	return error_errno(err, "cannot list the host's addresses");
}

void host_addresses_free(struct ip_list *list)
{
	free(list->items);
	free(list->ranges);
}
