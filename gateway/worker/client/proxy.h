/*
 * Everything that meets the sandbox's traffic, in the gateway process: its connections (conn.h),
 * its DNS questions (names.h) and the packets that the fence refused (refused_packets.h). This is
 * the state that they share. It lives as long as the process.
 */
#pragma once

#include <sys/queue.h>

#include "dns/server/server.h"
#include "dns/server/standin.h"
#include "gateway/shared/secret.h"
#include "gateway/worker/log/denial_coalescer.h"
#include "gateway/worker/secrets/echo_scope.h"
#include "gateway/worker/tls/root_bundle.h"
#include "gateway/worker/verdict/tally.h"
#include "gateway/worker/verdict/targets.h"
#include "netns/fence/fence.h"
#include "policy/judge.h"

#define PROXY_CONNECTIONS_MAX 20000 /* open, with a flow or still without */
#define PROXY_INSPECTED_MAX 512 /* of those, with TLS opened */
#define PROXY_HELD_MAX (16 << 20) /* bytes in all their buffers together */
#define PROXY_NAMES_DEFAULT 65536

struct proxy {
	struct event_base *base;
	struct log *log;
	struct uplink *uplink;
	struct denial_coalescer *coalescer;
	struct tally tally;

	struct judge judge;
	uint64_t limits[LIMIT_COUNT];
	void *budgets; /* budget.c */
	struct ip_list own;

	struct resolver *resolver;
	struct standins *standins;
	struct dns_server *dns;
	LIST_HEAD(, asking) questions; /* names.c */
	const struct secrets *secrets;
	struct echo_scope echoes;
	struct tls_context *tls_context; /* NULL if nothing is inspected, until... */
	struct bundle bundle; /* ...an https:// request has one made from these roots */
	const struct upstream_proxy_plan *upstream_proxy; /* NULL without --upstream-proxy */

	struct listeners *listeners;
	struct refused_packets *refused;
	LIST_HEAD(, conn) conns;
	struct targets targets;
	struct event *sweep;
	size_t conn_count, conns_max, flow_count, inspected_count, held;
	uint64_t last_flow, sweeps;
	int dial_family; /* goes first: the one that last had to step in */

	bool cut; /* the network has ended: attempts are still logged, but nothing leaves */
};

/* The caller has set base, log, uplink, judge, secrets, authority and chain. */
void proxy_init(struct proxy *proxy, const struct ip_range *pool);

/* Takes the sockets. */
void proxy_start(struct proxy *proxy, const int sockets[FENCE_SOCKET_COUNT]);

/* Takes the policy, and closes the flows that it does not allow. */
void proxy_set_policy(struct proxy *proxy, struct policy *policy);

/* Whether all that the sandbox has sent has been passed on. */
bool proxy_is_settled(struct proxy *proxy);

/* Ends every flow, and the network with them. */
void proxy_cut(struct proxy *proxy);

/* Cuts, and logs the attempts that still wait in the kernel's queues. */
void proxy_finish(struct proxy *proxy);

/* Adds an array of the first `most` open flows. */
void proxy_describe_flows(const struct proxy *proxy, struct record *record, const char *key,
			  size_t most);

/* Keeps the sweep going, which minds every connection's deadlines. */
void proxy_wake_sweep(struct proxy *proxy);
