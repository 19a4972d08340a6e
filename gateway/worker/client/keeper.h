/*
 * STAGE_KEPT: a connection that has no client, and holds a server's between requests. It holds
 * either a flow of a pool's (pool.h), or a warm connection whose flow has ended (warm.h).
 */
#pragma once

#include "gateway/worker/client/pool.h"

#define KEEPER_SPARE_MS 4000 /* for which a flow besides a pool's first is kept unused */

/* Hands the flow to a new keeper in the same pool. `session` is NULL, or speaks on its socket. */
struct pooled *keeper_keep(struct conn *conn, struct http2_session *session);

/* For a flow that is to end between two exchanges: ends it, if its connection can stay warm. */
void keeper_keep_warm(struct conn *conn);

/* Hands a keeper's flow to `conn`. */
void keeper_lend(struct conn *conn, struct conn *keeper);

/*
 * Opens a FLOW_READY on a warm connection, if one suits it. Sets *session to the one that speaks on
 * it, if any.
 */
must_check bool keeper_take_warm(struct conn *conn, bool http2, struct http2_session **session);

bool keeper_step(struct conn *conn);
bool keeper_is_unused(const struct conn *conn);
/* A flow on which something went wrong is not trusted with more, and so is soon logged. */
bool keeper_is_in_doubt(const struct conn *conn);
