/*
 * The flows that serve one inspected connection on which either side speaks HTTP/2.
 *
 * Each flow that is free to take a request is kept by a connection of its own, which has no client
 * (STAGE_KEPT). An exchange borrows from these: all of an HTTP/1 flow, or a stream of an HTTP/2
 * one. If none has room, the exchange opens a flow, which is judged and logged like any other, and
 * which the pool keeps afterwards. The flows end once the client has gone.
 *
 * No connection runs another. They wake each other through the event loop.
 */
#pragma once

#include "gateway/worker/client/conn.h"
#include "gateway/worker/io/http2_session.h"

#define POOL_DIALS_MAX 6 /* under way at once, to a server of HTTP/1 */
#define POOL_SPARE_MS 4000 /* for which a flow besides the first is kept unused */
/* For which an approval that was given once covers further flows. The dialler heeds it longer. */
#define POOL_ONCE_MS 30000

/* A connection's place in its pool. */
struct pooled {
	TAILQ_ENTRY(pooled) link;
	struct pool *pool;
	struct conn *conn;
	struct event wake;
	struct http2_session *session; /* on its socket, if that speaks HTTP/2 */
	int32_t timed_head; /* streams.c: the stream that the deadline is for */
	bool keeps, queued, http1_only;
	bool unlogged; /* its request has asked for a flow, and has no record yet */
};

/*
 * After both handshakes: makes a pool for the connection, and hands it the flow. With a `failure`,
 * which says why the server's handshake failed, every request gets that for its answer.
 */
void pool_start(struct conn *conn, const char *failure);

/* The same for a client of HTTP/1 whose server takes only HTTP/2. Closes the flow. Returns true. */
bool pool_start_anew(struct conn *conn);

/* Why every request fails, or NULL. */
const char *pool_failure(const struct conn *conn);

/* A new connection in the pool of `beside`, with no client yet. */
struct conn *pool_add_conn(const struct conn *beside);

/*
 * For the request at the start of conn->client.in, on a connection whose flow is not open: lends it
 * one, begins to open one, or queues it. Returns like a stage. The request is then read again.
 */
bool pool_lend(struct conn *conn, const struct http_request *request);

/* For a flow that pool_lend() began, once it is connected, and once its handshake is done. */
bool pool_secure(struct conn *conn);
bool pool_adopt(struct conn *conn);

/* Before a flow is closed: logs the request that still waits, if there is one. */
void pool_abandon(struct conn *conn);

/* Closes a flow that was lent, so that the request gets another. Returns true. */
bool pool_drop_flow(struct conn *conn);

/*
 * Takes back what was lent, between two exchanges. `error` is NULL, or why the connection ends
 * without one. This and the next do nothing for a connection that has no pool.
 */
void pool_take_back(struct conn *conn, const char *error);

/* For a connection whose flow and client are closed. */
void pool_leave(struct conn *conn);

/* STAGE_KEPT */
bool pool_step_kept(struct conn *conn);
bool pool_is_unused(const struct conn *kept);
