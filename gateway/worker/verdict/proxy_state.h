/* What the worker's connections, DNS questions and refused packets share, for its whole life. */
#pragma once

#include <sys/queue.h>

#include "base/map.h"
#include "base/set.h"
#include "dns/server/server.h"
#include "dns/server/standin.h"
#include "gateway/shared/approvals.h"
#include "gateway/shared/inbound_ways.h"
#include "gateway/shared/secret.h"
#include "gateway/worker/io/rate.h"
#include "gateway/worker/log/denial_coalescer.h"
#include "gateway/worker/secrets/echo_scope.h"
#include "gateway/worker/tls/root_bundle.h"
#include "gateway/worker/verdict/owner.h"
#include "gateway/worker/verdict/short_names.h"
#include "gateway/worker/verdict/tally.h"
#include "gateway/worker/verdict/targets.h"
#include "netns/layout.h"
#include "policy/judge.h"

#define PROXY_CONNECTIONS_MAX 20000 /* open, with a flow or still without */
#define PROXY_INSPECTED_MAX 512 /* of those, with TLS opened */
#define PROXY_HELD_MAX (16 << 20) /* bytes in all their buffers together */
#define PROXY_NAMES_DEFAULT 65536
#define PROXY_LENT_NAMES_MAX 4096 /* with a stand-in, but neither a rule nor an approval */

struct proxy {
	struct event_base *base;
	struct log *log;
	struct uplink *uplink;
	struct uplink *inward[INBOUND_SIDE_COUNT]; /* NULL where there is none */
	struct denial_coalescer *coalescer;
	struct tally tally;
	struct owners owners;

	struct judge judge; /* `as_approved`: flow.c and names_dns.c heed each verdict's `asks` */
	struct approvals approvals;
	struct questions *asked;
	uint64_t limits[LIMIT_COUNT];
	struct rate sending, receiving, connecting;
	struct set budgets; /* budget.c */
	struct ip_list own;

	struct short_names short_names;
	const char *host_name; /* the sandbox's own, or empty */
	int hosts; /* a container's /etc/hosts, which changes as its peers come; or -1 */
	struct resolver *resolver;
	struct standins *standins;
	struct map lent_names; /* names.c */
	size_t lent_count;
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
