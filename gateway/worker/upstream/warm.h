/*
 * Warm connections: those to inspected servers that have outlasted their flow, and wait for another
 * of the task's to the same host and port.
 *
 * Each is held by an open `struct flow` that has no id and no records, and through which nothing is
 * sent. It is judged again like any other, and gives way long before a limit would deny a flow.
 */
#pragma once

#include "gateway/worker/upstream/flow.h"

#define WARM_MAX 64 /* the oldest makes way */
#define WARM_IDLE_MS 30000
#define WARM_SILENCE_MS 2000 /* in which the server's kernel must acknowledge a request on one */

/* Whether nothing that happened on this flow speaks against using its connection again. */
bool warm_may_keep(const struct flow *flow);

/*
 * Logs the `close` of such a flow, and keeps its connection. `wake` is made active if that is
 * closed or taken.
 */
void warm_keep(struct flow *flow, struct event *wake);

/* Whether there is one for a flow that may go to these addresses. */
bool warm_exists(const struct flow *flow, const struct vetted *vetted);

/* The latest that suits a FLOW_READY, or NULL. `http2` is whether a new one would offer that. */
struct flow *warm_find(const struct flow *flow, bool http2);

/* Opens a FLOW_READY on that connection, and closes `warm`. */
void warm_take(struct flow *flow, struct flow *warm);

/* Closes the oldest while the task is short of anything that they hold. */
void warm_make_way(struct proxy *proxy);

/* For each flow that closes. */
void warm_forget(const struct flow *flow);

/*
 * Whether a flow has taken a warm connection and has had no answer yet. The server may then have
 * closed it already, so it must carry only requests that are safe to repeat.
 */
static inline bool warm_is_on_trial(const struct flow *flow)
{
	return flow->was_warm && !flow->received;
}
