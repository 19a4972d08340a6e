/*
 * A client that speaks HTTP/2 (STAGE_STREAMS). Each of its streams becomes a connection of its own,
 * whose client is that stream, and which carries one exchange through exchange.c like any other.
 * Its server comes from the pool (pool.h).
 */
#pragma once

#include "gateway/worker/client/conn.h"
#include "gateway/worker/io/http2_session.h"

/* For a connection that has a pool. Each is a stage, or enters one: see conn.h. */
bool streams_start(struct conn *conn);
bool streams_step(struct conn *conn);

/* For such a client, or a stream of its, that is ended while it has no flow to tell of that. */
void streams_log_denial(struct conn *conn, struct denial denial);

/*
 * Moves bytes between a session and its socket, and counts them in `wire` unless that is NULL.
 * IO_WAIT while the connection goes on.
 */
enum io streams_exchange_bytes(struct http2_session *session, struct peer *peer, struct flow *wire);
