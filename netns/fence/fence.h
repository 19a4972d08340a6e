/*
 * The fence: the gateway's namespace, the link to the sandbox, the ruleset and the sockets behind
 * it. The monitor builds and holds it; the gateway process gets only the sockets.
 */
#pragma once

#include <sys/types.h>

#include "base/ip.h"

#define FENCE_GATEWAY_V4 "198.18.0.1"
#define FENCE_SANDBOX_V4 "198.18.0.2"
#define FENCE_GATEWAY_V6 "fd6f:7574::1"
#define FENCE_SANDBOX_V6 "fd6f:7574::2"
#define FENCE_GATEWAY_MAC "02:6f:75:74:00:01"
#define FENCE_SANDBOX_MAC "02:6f:75:74:00:02"
#define FENCE_PROXY_PORT 3128

/* What is on the sandbox's side. */
struct fence_link {
	enum {
		FENCE_NEW, /* a new namespace, which the fence holds */
		FENCE_ATTACH, /* `netns`, which must have no way out, and which the fence does not
				 hold */
		FENCE_TAP, /* a tap device, for a virtual machine */
	} kind;
	int netns; /* FENCE_ATTACH only. Stays the caller's, who closes it once the fence stands. */
	const char *interface; /* its name in the sandbox; NULL for eth0 */
};

/* TCP that goes to the gateway for an address rule. */
struct fence_steer {
	struct ip_range range;
	uint16_t first_port, last_port;
};

struct fence_plan {
	struct fence_link link;
	/* From standin_parse_pool(): the ruleset counts on it to hold no metadata address. */
	struct ip_range pool;
	const struct ip_range *metadata;
	size_t metadata_count;
	const struct fence_steer *steers;
	size_t steer_count;
};

/* All are non-blocking and close-on-exec. On a kernel without IPv6, the V6 ones are -1. */
enum fence_socket {
	FENCE_DNS_UDP_V4,
	FENCE_DNS_UDP_V6,
	FENCE_DNS_TCP_V4,
	FENCE_DNS_TCP_V6,
	/* Listeners, with TCP_NODELAY set, which accepted sockets inherit. */
	FENCE_PROXY_V4,
	FENCE_PROXY_V6,
	/* getsockname() on an accepted socket gives the address and port that the sandbox dialled.
	 */
	FENCE_STEERED_V4,
	FENCE_STEERED_V6,
	/* NFLOG, for packet_read(). Each packet is queued before its counter moves. */
	FENCE_LOG_METADATA,
	FENCE_LOG_OTHER,
	FENCE_SOCKET_COUNT,
};

/* What the fence refuses. Each kind has an exact counter. */
enum fence_refusal {
	FENCE_BAD_FRAME, /* a foreign MAC, a VLAN tag, an unsound header; counted, never logged */
	FENCE_BAD_PACKET, /* a fragment, or a foreign source address */
	FENCE_METADATA_INSTANCE, /* 169.254.169.254 */
	FENCE_METADATA_CONTAINER, /* 169.254.170.2 */
	FENCE_METADATA_OTHER,
	FENCE_OTHER_TCP,
	FENCE_OTHER_PROTOCOL,
	FENCE_FULL_QUEUE, /* a DNS question by UDP that found no room; counted, never logged */
	FENCE_REFUSAL_COUNT,
};

struct fence;

/*
 * Makes or enters the sandbox's namespace, which has no link until fence_build(). The calling
 * process must have one thread. Without privilege it first enters a user namespace: a new one that
 * maps its own uid and gid to themselves, or for FENCE_ATTACH the one that owns `netns`.
 */
must_check struct fence *fence_open(const struct fence_link *link, struct error *err);

/*
 * Builds all the rest, the ruleset before any link is up, or fails and leaves the sandbox's
 * namespace without a link. The calling process moves into the gateway's namespace for good.
 */
must_check int fence_build(struct fence *fence, const struct fence_plan *plan, struct error *err);

/* Hands the sockets over to the caller. */
void fence_take_sockets(struct fence *fence, int sockets[FENCE_SOCKET_COUNT]);

/* The sandbox's namespace (FENCE_NEW) or the tap (FENCE_TAP), else -1. Stays the fence's. */
int fence_sandbox_fd(const struct fence *fence);

/* Whether fence_open() entered a user namespace. */
bool fence_in_user_namespace(const struct fence *fence);

/* Replaces the steers, all at once or not at all. The counters go on. */
must_check int fence_set_steers(struct fence *fence, const struct fence_steer *steers, size_t count,
				struct error *err);

must_check int fence_read_counters(struct fence *fence, uint64_t packets[FENCE_REFUSAL_COUNT],
				   struct error *err);

/* Readable when a link has changed; fence_link_is_gone() then reads it, and never blocks. */
int fence_watch_fd(const struct fence *fence);
bool fence_link_is_gone(struct fence *fence);

/*
 * Takes the link down, or for FENCE_ATTACH deletes it, so that the counters stand still. A link
 * that is gone is no error.
 */
must_check int fence_cut(struct fence *fence, struct error *err);

/* Takes NULL. */
void fence_free(struct fence *fence);
