/*
 * The addresses that a namespace takes as its own because of a route, whether or not an interface
 * holds them: local, broadcast and anycast routes in any table, and IPv4 routes through loopback.
 */
#pragma once

#include "base/ip.h"
#include "netns/netlink.h"

/*
 * Adds them to list->ranges. `fd` is a NETLINK_ROUTE socket with NETLINK_GET_STRICT_CHK, so that
 * the kernel leaves a router's million other routes out. Fails as netlink_ask() does.
 */
must_check int local_routes_list(int fd, struct ip_list *list);

/*
 * An IPv6 link-local address is closed as metadata anyway. Each container's link has one, and every
 * task on the host would hear of them all.
 */
bool local_routes_ignore(const struct ip *address);

/* Whether this RTM_NEWROUTE or RTM_DELROUTE is about such a route. */
bool local_routes_include(const struct nlmsghdr *route);
