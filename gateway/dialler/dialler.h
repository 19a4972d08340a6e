/*
 * The dialler: the only process with a way out. It takes orders from the worker, which it
 * distrusts (dialler_protocol.h), and what it may reach from the monitor (channel.h).
 * A task that publishes a port has two more, which lead only inward (inbound_ways.h).
 *
 *	main.c		the process: confinement, and the monitor's messages
 *	orders.c	the worker's packets
 *	address_guard.c		which addresses may be reached
 *	connect.c	TCP, whose sockets go to the worker
 *	pod_call.c	the same into a pod, from its client's address
 *	queries.c	UDP, whose sockets never do
 *	seccomp_filter.c		the seccomp filter
 */
#pragma once

#include <event2/event.h>

#include "gateway/shared/approvals.h"
#include "gateway/shared/dialler_plan.h"
#include "gateway/shared/dialler_protocol.h"
#include "policy/reach.h"

struct dialler_resolvers {
	union ip_socket items[RESOLVER_SERVERS_MAX];
	size_t count;
};

struct dialler {
	struct event_base *base;
	int worker; /* the packet socket */

	/* Of the policy in force and, while a reload is under way, of the next. */
	struct reach *reach, *next_reach;
	struct approvals approvals; /* from the monitor, never from the worker */
	struct ip_list own;
	/* Look-ups that are under way when the resolvers change go on with the former ones. */
	struct dialler_resolvers resolvers, former_resolvers;
	uint64_t former_until_ms;
	struct destination upstream_proxy; /* with port 0 if there is none */
	const struct dialler_inward *inward; /* if set, it alone says what may be reached */
	/* Takes in what the monitor has sent meanwhile. May be NULL. */
	void (*catch_up)(struct dialler *dialler);

	struct query **queries; /* by number */
	size_t query_count;
};

/* Serves one packet. False if it is malformed, or the worker is gone. */
must_check bool dialler_serve(struct dialler *dialler);

/* Whether an order may be carried out. If so, fills `to`. */
must_check bool dialler_vet(struct dialler *dialler, const struct dialler_order *order,
			    union ip_socket *to);

/* Returns 0 or EINPROGRESS and sets *fd, or else why it failed. */
must_check int dialler_connect(const struct dialler_order *order, const union ip_socket *to,
			       int *fd);

/* The same, for the inward dialler of a pod. It needs no vetting. */
must_check int dialler_call_pod(const struct dialler_inward *inward,
				const struct dialler_order *order, int *fd);

/* Returns 0, or why it failed. */
must_check int dialler_query(struct dialler *dialler, const struct dialler_order *order,
			     const union ip_socket *to);
void dialler_forget(struct dialler *dialler, uint32_t query);
/* Passes a resolver's datagram to the worker, or an error in its place. */
void dialler_report(const struct dialler *dialler, uint32_t query, int error, struct cursor reply);

must_check int dialler_confine_calls(struct error *err);
