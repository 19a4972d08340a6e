/*
 * STAGE_PARKED: a connection that has no client, and holds a server's between requests. It holds
 * either a flow of a pool's (pool.h), or a warm connection whose flow has ended (warm.h).
 */
#pragma once

#include "gateway/worker/client/pool.h"

#define PARKED_SPARE_MS 4000 /* for which a flow besides a pool's first is kept unused */

/* Parks the flow in its pool. `session` is NULL, or speaks on its socket. */
struct pooled *parked_new(struct conn *conn, struct http2_session *session);

/* For a flow that is to end between two exchanges: ends it, if its connection can stay warm. */
void parked_keep_warm(struct conn *conn);

/* Hands a parked flow to `conn`. */
void parked_lend(struct conn *conn, struct conn *parked);

/*
 * Opens a FLOW_READY on a warm connection, if one suits it. Sets *session to the one that speaks on
 * it, if any.
 */
must_check bool parked_take_warm(struct conn *conn, bool http2, struct http2_session **session);

bool parked_step(struct conn *conn);
bool parked_is_unused(const struct conn *conn);
/* A flow on which something went wrong is not trusted with more, and so is soon logged. */
bool parked_is_in_doubt(const struct conn *conn);
