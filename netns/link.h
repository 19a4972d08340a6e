/*
 * Links. `route` is a NETLINK_ROUTE socket, and each request acts in the namespace where that was
 * opened. A function without a struct error returns -1 and sets errno.
 */
#pragma once

#include "base/error.h"
#include "netns/netlink.h"

#define LINK_LOOPBACK 1
/* The gateway's end of the veth, or the tap. */
#define LINK_GATEWAY_NAME "outgate0"

struct link {
	int route;
	int index;
};

/* Starts a request about the link of that index. */
struct ifinfomsg *link_begin(union netlink_request *request, uint16_t type, uint16_t flags,
			     int index);

/* The kernel chooses a `mac` that is NULL, and an `mtu` that is 0. */
struct veth_end {
	const char *name;
	const void *mac;
	unsigned int mtu;
};

/* A veth, with both ends down. The near one is `link`, and the far one is made in `netns`. */
must_check int link_add_pair(struct link link, struct veth_end near, int netns,
			     struct veth_end far);
/* The same for the fence's, whose far end is the sandbox's. */
must_check int link_add_veth(int route, int netns, const char *peer_name, struct error *err);
/* Returns the descriptor of a new tap in the caller's namespace. It is down. */
must_check int link_add_tap(struct error *err);

/* Fills in link->index. */
must_check int link_find(struct link *link, const char *name);
/* Returns its IFF_* flags. errno is ENODEV once it is gone. */
must_check int link_flags(struct link link);

/* Keeps a link that is still down from making up an IPv6 address. */
must_check int link_forgo_link_local(struct link link);
must_check int link_set_up(struct link link);
must_check int link_set_down(struct link link);
must_check int link_delete(struct link link);

/* Until the kernel lets it send. `changes` is subscribed to RTMGRP_LINK. */
must_check int link_wait_until_running(struct link link, int changes);

/* Fails if the namespace has a link by which a packet could leave, now or once it is up. */
must_check int link_check_none(int route, struct error *err);
