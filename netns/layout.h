/* What every fence has: its addresses, its kinds of link, its sockets and its counters. */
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

/* The sandbox's addresses, by family_table. Either may be zeroed. */
struct fence_addresses {
	struct ip of[2];
};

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
	bool holds_syns; /* for the ident process, where the kernel lets it answer them */
	bool dials_sandbox; /* so the sandbox's answers must be let in */
	/* A pod's, or NULL for the usual ones. A pod is dialled from its clients' addresses. */
	const struct fence_addresses *addresses;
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

#define FENCE_HELD_MAX 128

/* Where held SYNs are reported, and raw sockets by family_table. `log` is -1 if none is held. */
struct fence_hold {
	int log, raw[2];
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
