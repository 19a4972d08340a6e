/*
 * Finds a server for each request of one inspected client: one on which either side speaks HTTP/2,
 * or whose flow may get a warm connection (warm.h).
 *
 * Each flow that is free to take a request is parked (parked.h). An exchange borrows from these:
 * all of an HTTP/1 flow, or a stream of an HTTP/2 one. If none has room, the exchange opens a flow,
 * which is judged and logged like any other, and which the pool keeps afterwards. The flows end
 * once the client has gone.
 *
 * A flow takes a warm connection only for a request that is safe to repeat, and dials for any
 * other. The client's own connection is new, so it would not know to try again if the server's was
 * closing.
 *
 * No connection runs another. They wake each other through the event loop.
 */
#pragma once

#include "gateway/worker/client/conn.h"
#include "gateway/worker/io/http2_session.h"

#define POOL_DIALS_MAX 6 /* under way at once, to a server of HTTP/1 */
/* For which an approval that was given once covers further flows. The dialler heeds it longer. */
#define POOL_ONCE_MS 30000

struct pool {
	TAILQ_HEAD(members, pooled) users, parked;
	const struct destination *to;
	struct peer client; /* only its descriptor, to name the program; -1 once that has gone */
	uint64_t first_flow, once_until_ms;
	const char *failure; /* why every request fails, or NULL */
	bool via_proxy, speaks_http2, keeps_http1;
};

/* A connection's place in its pool. */
struct pooled {
	TAILQ_ENTRY(pooled) link;
	struct pool *pool; /* NULL where a warm connection is parked */
	struct conn *conn;
	struct event wake;
	struct http2_session *session; /* on its socket, if that speaks HTTP/2 */
	struct buffer again; /* the request, while the connection that has it is on trial */
	int32_t timed_head; /* streams.c: the stream that the deadline is for */
	bool is_parked, queued, http1_only, repeated;
};

/*
 * After the handshakes: makes a pool for a client of HTTP/2, and hands it the flow. With a
 * `failure`, which says why the server's handshake failed, every request gets that for its answer.
 */
void pool_start(struct conn *conn, const char *failure);

/* For a client of HTTP/1 whose flow is FLOW_READY. Returns true. */
bool pool_start_http1(struct conn *conn);
bool pool_keeps_http1(const struct conn *conn);

/* For a client of HTTP/1 whose server takes only HTTP/2. Closes the flow. Returns true. */
bool pool_start_anew(struct conn *conn);

/* A new connection with no client and no flow. Only a parked one's `pool` may be NULL. */
struct conn *pool_add_conn(struct proxy *proxy, struct pool *pool, bool is_parked);
void pool_wake_queued(struct pool *pool);

/*
 * For the request at the start of conn->client.in, on a connection whose flow is not open. True if
 * it has been lent one. Or else it is queued, or the connection has entered another stage, and the
 * request is then read again.
 */
must_check bool pool_lend(struct conn *conn, const struct http_request *request);

/* For a flow that pool_lend() began, once it is connected, and once its handshake is done. */
bool pool_secure(struct conn *conn);
bool pool_adopt(struct conn *conn);

/* Closes a flow that was lent, so that the request gets another. Returns true. */
bool pool_drop_flow(struct conn *conn);

/* The rest do nothing for a connection that has no pool. */

/*
 * For a request that the server has not answered. If that was on a warm connection, puts it back to
 * be judged and sent again on a new one, and returns true.
 */
must_check bool pool_repeat(struct conn *conn);
void pool_take_answer(struct conn *conn);

/*
 * Takes back what was lent, between two exchanges. `error` is NULL, or why the connection ends
 * without one.
 */
void pool_take_back(struct conn *conn, const char *error);

/* For a connection whose flow and client are closed. */
void pool_leave(struct conn *conn);
