#include "gateway/worker/client/keeper.h"

#include "gateway/worker/client/streams.h"
#include "gateway/worker/tls/tls_context.h"
#include "gateway/worker/upstream/warm.h"

/* The kernel's buffers are charged to whoever holds the socket. */
static void move_flow(struct conn *to, struct conn *from)
{
	struct socket_share share = to->share;

	flow_move(&to->flow, &from->flow);
	if (from->client.fd >= 0 || to->client.fd >= 0) {
		to->flow.server.charged = false;
		return;
	}
	to->share = from->share;
	from->share = share;
}

static struct pooled *keep(struct conn *conn, struct pool *pool, struct http2_session *session)
{
	struct conn *kept = pool_add_conn(conn->flow.proxy, pool, true);
	struct pooled *keeper = kept->pooled;

	move_flow(kept, conn);
	if (!session && kept->flow.server.tls && tls_context_chose_http2(kept->flow.server.tls))
		session = http2_session_new(&keeper->wake, NULL, NULL);
	if (session)
		session->wake = &keeper->wake;
	keeper->session = session;
	conn_enter(kept, STAGE_KEPT, pool ? 0 : WARM_IDLE_MS);
	event_active(&keeper->wake, 0, 0);
	return keeper;
}

struct pooled *keeper_keep(struct conn *conn, struct http2_session *session)
{
	return keep(conn, conn->pooled->pool, session);
}

void keeper_keep_warm(struct conn *conn)
{
	struct pooled *keeper;

	if (conn->role == ROLE_PROXY || !warm_may_keep(&conn->flow))
		return;
	keeper = keep(conn, NULL, conn->pooled ? take_pointer(&conn->pooled->session) : NULL);
	warm_keep(&keeper->conn->flow, &keeper->wake);
}

void keeper_lend(struct conn *conn, struct conn *keeper)
{
	move_flow(conn, keeper);
}

/* In HTTP/1, all that a server can say unasked is that it is closing. */
static bool is_quiet(struct peer *server)
{
	return peer_fill(server) == IO_WAIT;
}

bool keeper_take_warm(struct conn *conn, bool http2, struct http2_session **session)
{
	struct flow *warm;

	while ((warm = warm_find(&conn->flow, http2))) {
		struct pooled *keeper = ((struct conn *)warm->owner)->pooled;

		/* The event loop may not have heard of it yet. */
		warm->server.readable = true;
		if (keeper->session ? http2_session_has_room(keeper->session)
				    : is_quiet(&warm->server)) {
			*session = take_pointer(&keeper->session);
			warm_take(&conn->flow, warm);
			return true;
		}
		flow_close(warm, NULL, NULL);
	}
	return false;
}

bool keeper_is_unused(const struct conn *conn)
{
	return !conn->pooled->session || !conn->pooled->session->stream_count;
}

bool keeper_is_in_doubt(const struct conn *conn)
{
	const struct flow *flow = &conn->flow;

	return flow->error && (flow->denial.detail || (strcmp(flow->error, "reset") != 0 &&
						       strcmp(flow->error, "denied") != 0));
}

/* A flow that has lost its server is logged once its streams have passed on what they had. */
static bool step_session(struct conn *conn, bool wanted)
{
	struct http2_session *session = conn->pooled->session;
	struct peer *server = &conn->flow.server;
	bool had_settings = session->has_settings;

	if (session->nghttp2 && streams_exchange_bytes(session, server, NULL) != IO_WAIT) {
		http2_session_lose(session);
		peer_close(server, false);
	}
	if (session->limit)
		return conn_end_at_limit(conn, session->limit);
	if (http2_session_has_room(session) || session->has_settings != had_settings)
		pool_wake_queued(conn->pooled->pool);
	if (session->stream_count || (wanted && !http2_session_is_closing(session)))
		return false;
	if (!http2_session_is_closing(session))
		keeper_keep_warm(conn);
	if (conn->pooled->session && session->nghttp2) {
		http2_session_say_goodbye(session);
		streams_exchange_bytes(session, server, NULL);
	}
	return conn_end(conn, session->problem ? "reset" : NULL, session->problem);
}

static bool step_http1(struct conn *conn, bool wanted)
{
	if (conn->flow.state == FLOW_OPEN && !is_quiet(&conn->flow.server))
		return conn_end(conn, NULL, NULL);
	if (wanted)
		return false;
	keeper_keep_warm(conn);
	return conn_end(conn, NULL, NULL);
}

bool keeper_step(struct conn *conn)
{
	const struct pooled *keeper = conn->pooled;
	const struct pool *pool = keeper->pool;
	bool wanted = !pool || (!TAILQ_EMPTY(&pool->users) && !keeper_is_in_doubt(conn));

	if (conn->flow.state == FLOW_NONE)
		return conn_end(conn, NULL, NULL);
	if (keeper->session ? step_session(conn, wanted) : step_http1(conn, wanted))
		return true;
	if (!pool)
		return false;
	if (!TAILQ_EMPTY(&pool->users) &&
	    (!keeper_is_unused(conn) || keeper == TAILQ_FIRST(&pool->keepers)))
		conn->deadline_ms = 0;
	else if (!conn->deadline_ms)
		conn_enter(conn, STAGE_KEPT, KEEPER_SPARE_MS);
	return false;
}
