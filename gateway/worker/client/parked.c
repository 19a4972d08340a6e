#include "gateway/worker/client/parked.h"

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

static struct pooled *park(struct conn *conn, struct pool *pool, struct http2_session *session)
{
	struct conn *place = pool_add_conn(conn->flow.proxy, pool, true);
	struct pooled *parked = place->pooled;

	move_flow(place, conn);
	if (!session && place->flow.server.tls && tls_context_chose_http2(place->flow.server.tls))
		session = http2_session_new(&parked->wake, NULL, NULL);
	if (session)
		session->wake = &parked->wake;
	parked->session = session;
	conn_enter(place, STAGE_PARKED, pool ? 0 : WARM_IDLE_MS);
	event_active(&parked->wake, 0, 0);
	return parked;
}

struct pooled *parked_new(struct conn *conn, struct http2_session *session)
{
	return park(conn, conn->pooled->pool, session);
}

void parked_keep_warm(struct conn *conn)
{
	struct pooled *parked;

	if (conn->role == ROLE_PROXY || !warm_may_keep(&conn->flow))
		return;
	parked = park(conn, NULL, conn->pooled ? take_pointer(&conn->pooled->session) : NULL);
	warm_keep(&parked->conn->flow, &parked->wake);
}

void parked_lend(struct conn *conn, struct conn *parked)
{
	move_flow(conn, parked);
}

/* In HTTP/1, all that a server can say unasked is that it is closing. */
static bool is_quiet(struct peer *server)
{
	return peer_fill(server) == IO_WAIT;
}

bool parked_take_warm(struct conn *conn, bool http2, struct http2_session **session)
{
	struct flow *warm;

	while ((warm = warm_find(&conn->flow, http2))) {
		struct pooled *parked = ((struct conn *)warm->owner)->pooled;

		/* The event loop may not have heard of it yet. */
		warm->server.readable = true;
		if (parked->session ? http2_session_has_room(parked->session)
				    : is_quiet(&warm->server)) {
			*session = take_pointer(&parked->session);
			warm_take(&conn->flow, warm);
			return true;
		}
		flow_close(warm, NULL, NULL);
	}
	return false;
}

bool parked_is_unused(const struct conn *conn)
{
	return !conn->pooled->session || !conn->pooled->session->stream_count;
}

bool parked_is_in_doubt(const struct conn *conn)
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
		parked_keep_warm(conn);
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
	parked_keep_warm(conn);
	return conn_end(conn, NULL, NULL);
}

bool parked_step(struct conn *conn)
{
	const struct pooled *parked = conn->pooled;
	const struct pool *pool = parked->pool;
	bool wanted = !pool || (!TAILQ_EMPTY(&pool->users) && !parked_is_in_doubt(conn));

	if (conn->flow.state == FLOW_NONE)
		return conn_end(conn, NULL, NULL);
	if (parked->session ? step_session(conn, wanted) : step_http1(conn, wanted))
		return true;
	if (!pool)
		return false;
	if (!TAILQ_EMPTY(&pool->users) &&
	    (!parked_is_unused(conn) || parked == TAILQ_FIRST(&pool->parked)))
		conn->deadline_ms = 0;
	else if (!conn->deadline_ms)
		conn_enter(conn, STAGE_PARKED, PARKED_SPARE_MS);
	return false;
}
