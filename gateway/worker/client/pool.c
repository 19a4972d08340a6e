#include "gateway/worker/client/pool.h"

#include "base/memory.h"
#include "base/units.h"
#include "gateway/worker/client/error_response.h"
#include "gateway/worker/client/protocol_check.h"
#include "gateway/worker/client/request.h"
#include "gateway/worker/client/streams.h"
#include "gateway/worker/tls/tls_context.h"

TAILQ_HEAD(members, pooled);

struct pool {
	struct members users, keepers;
	const struct destination *to;
	struct peer client; /* only its descriptor, to name the program; -1 once that has gone */
	uint64_t first_flow, once_until_ms;
	const char *failure;
	bool via_proxy, speaks_http2;
};

#define for_each_member(list) \
	for (struct pooled *member = TAILQ_FIRST(list); member; member = TAILQ_NEXT(member, link))

static void wake(struct pooled *member)
{
	event_active(&member->wake, 0, 0);
}

static void wake_queued(struct pool *pool)
{
	for_each_member(&pool->users) if (member->queued) wake(member);
}

/* Until a request has a flow, its records name the first. */
static void aim(struct conn *conn)
{
	const struct pool *pool = conn->pooled->pool;

	flow_aim(&conn->flow, pool->to);
	conn->flow.id = pool->first_flow;
}

static struct conn *join(struct pool *pool, struct conn *conn, bool keeps)
{
	struct pooled *member = conn->pooled = mem_alloc(sizeof(*member));

	*member = (struct pooled){ .pool = pool, .conn = conn, .keeps = keeps };
	event_assign(&member->wake, conn->flow.proxy->base, -1, 0, conn->flow.wake, conn);
	TAILQ_INSERT_TAIL(keeps ? &pool->keepers : &pool->users, member, link);
	conn->flow.client = &pool->client;
	/* However the client came, it is now inside TLS, and can be told of a failure. */
	conn->role = ROLE_TUNNEL;
	return conn;
}

struct conn *pool_add_conn(const struct conn *beside)
{
	struct conn *conn = join(beside->pooled->pool, conn_new(beside->flow.proxy), false);

	aim(conn);
	return conn;
}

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

static struct pooled *keep(struct conn *conn)
{
	struct pool *pool = conn->pooled->pool;
	struct conn *kept = join(pool, conn_new(conn->flow.proxy), true);

	move_flow(kept, conn);
	aim(conn);
	if (tls_context_chose_http2(kept->flow.server.tls))
		kept->pooled->session = http2_session_new(&kept->pooled->wake, NULL, NULL);
	conn_enter(kept, STAGE_KEPT, 0);
	wake(kept->pooled);
	wake_queued(pool);
	return kept->pooled;
}

static struct pool *make_pool(struct conn *conn)
{
	struct pool *pool = mem_alloc(sizeof(*pool));
	struct flow *flow = &conn->flow;

	*pool = (struct pool){ .to = targets_hold(&flow->proxy->targets, flow->to),
			       .client.fd = conn->client.fd,
			       .first_flow = flow->id,
			       .once_until_ms = flow->once ? units_now_ms() + POOL_ONCE_MS : 0,
			       .via_proxy = flow->via_proxy };
	TAILQ_INIT(&pool->users);
	TAILQ_INIT(&pool->keepers);
	join(pool, conn, false);
	return pool;
}

void pool_start(struct conn *conn, const char *failure)
{
	struct pool *pool = make_pool(conn);

	pool->failure = failure;
	if (failure) {
		flow_close(&conn->flow, "upstream_tls", failure);
		aim(conn);
	} else {
		pool->speaks_http2 = keep(conn)->session;
	}
}

bool pool_start_anew(struct conn *conn)
{
	make_pool(conn)->speaks_http2 = true;
	aim(conn);
	exchange_free(&conn->exchange);
	return conn_enter(conn, STAGE_HTTP, 0);
}

const char *pool_failure(const struct conn *conn)
{
	return conn->pooled->pool->failure;
}

/* A flow on which something went wrong is not trusted with more, and so is soon logged. */
static bool is_in_doubt(const struct flow *flow)
{
	return flow->error && (flow->denial.detail || (strcmp(flow->error, "reset") != 0 &&
						       strcmp(flow->error, "denied") != 0));
}

static bool has_room(const struct pooled *keeper, bool http1_only)
{
	const struct flow *flow = &keeper->conn->flow;

	if (flow->state != FLOW_OPEN || is_in_doubt(flow))
		return false;
	return !keeper->session || (!http1_only && http2_session_has_room(keeper->session));
}

static bool borrow(struct conn *conn, struct pooled *keeper)
{
	struct flow *kept = &keeper->conn->flow;
	struct http2_stream *stream;

	wake(keeper);
	if (kept->error && strcmp(kept->error, "denied") == 0)
		kept->error = NULL;
	if (!keeper->session) {
		move_flow(conn, keeper->conn);
		return conn_enter(conn, STAGE_HTTP, 0);
	}
	if (!flow_share(&conn->flow, kept))
		return conn_end(conn, "revoked", NULL);
	stream = http2_stream_new(keeper->session, 0);
	stream->asker = conn->client.stream;
	http2_stream_attach(stream, &conn->flow.server, &conn->pooled->wake);
	return conn_enter(conn, STAGE_HTTP, 0);
}

/*
 * One flow of HTTP/2 may serve all that wait for it. And at a limit of the task's, a request does
 * better to wait for a flow that will come back than to be refused a new one.
 */
static bool should_wait(const struct conn *conn)
{
	const struct pool *pool = conn->pooled->pool;
	size_t dialling = 0, busy = 0;

	for_each_member(&pool->users)
	{
		enum stage stage = member->conn->stage;

		dialling += stage == STAGE_CONNECTING || stage == STAGE_HANDSHAKE;
		busy += member->conn->flow.state != FLOW_NONE;
	}
	for_each_member(&pool->keepers) dialling +=
		member->session && !member->session->has_settings && member->session->stream_count;
	return dialling >= (pool->speaks_http2 ? 1 : POOL_DIALS_MAX) ||
	       (busy && (flow_check_limits(&conn->flow).reason ||
			 !protocol_check_has_room_for_tls(conn->flow.proxy)));
}

/* Unused flows that cannot carry a request must not take up the task's last place. */
static void close_unused(struct pool *pool)
{
	for_each_member(&pool->keepers) if (pool_is_unused(member->conn))
	{
		flow_close(&member->conn->flow, NULL, NULL);
		wake(member);
	}
}

bool pool_lend(struct conn *conn, const struct http_request *request)
{
	struct pooled *user = conn->pooled;
	struct pool *pool = user->pool;

	user->queued = false;
	user->unlogged = true;
	user->http1_only = http2_cannot_carry(request);
	if (pool->failure)
		return error_response_failure(conn, "upstream_tls", pool->failure);
	for_each_member(&pool->keepers) if (has_room(member, user->http1_only)) return borrow(
		conn, member);
	if (conn->client.broken)
		return conn_end(conn, "reset", NULL);
	close_unused(pool);
	user->queued = should_wait(conn);
	if (user->queued)
		return false;
	flow_open(&conn->flow, pool->to, pool->via_proxy, units_now_ms() < pool->once_until_ms);
	return conn_enter(conn, STAGE_CONNECTING, CONN_HANDSHAKE_MS);
}

bool pool_secure(struct conn *conn)
{
	/* Whatever a reload has made of the host, this client's TLS has been opened. */
	conn->flow.inspect = true;
	if (!protocol_check_has_room_for_tls(conn->flow.proxy)) {
		struct denial denial = denial_at_limit("inspected");

		return request_refuse_unread(conn, &denial, 0);
	}
	protocol_check_start_own_tls(conn);
	if (conn->stage == STAGE_HANDSHAKE && !conn->pooled->http1_only)
		tls_context_offer_http2(conn->flow.server.tls);
	return true;
}

bool pool_adopt(struct conn *conn)
{
	struct pool *pool = conn->pooled->pool;
	bool speaks_http2 = tls_context_chose_http2(conn->flow.server.tls);

	if (!conn->pooled->http1_only)
		pool->speaks_http2 = speaks_http2;
	wake_queued(pool);
	return speaks_http2 ? borrow(conn, keep(conn)) : conn_enter(conn, STAGE_HTTP, 0);
}

void pool_abandon(struct conn *conn)
{
	struct flow *flow = &conn->flow;

	if (!conn->pooled || !conn->pooled->unlogged)
		return;
	conn->pooled->unlogged = false;
	/* The denial of the flow that it asked for is its record. */
	if (flow->state == FLOW_DENIED || flow->state == FLOW_HELD)
		return;
	flow->check = CHECK_TLS;
	flow->inspect = true;
	request_log_abandoned(conn);
}

bool pool_drop_flow(struct conn *conn)
{
	aim(conn);
	return true;
}

void pool_take_back(struct conn *conn, const char *error)
{
	struct flow *flow = &conn->flow, *whole = flow->carrier ? flow->carrier : flow;
	bool denied = error && strcmp(error, "denied") == 0;

	if (!conn->pooled || flow->state != FLOW_OPEN || (error && !denied))
		return;
	/* A refusal is the end of a flow only if that carries nothing else. */
	if (denied && !whole->sent && !whole->error)
		whole->error = error;
	if (flow->carrier) {
		aim(conn);
		wake_queued(conn->pooled->pool);
	} else if (conn->client.stream && flow->server.tls && !flow->server.ended &&
		   !flow->server.broken && !flow->server.in.size) {
		keep(conn);
	}
}

void pool_leave(struct conn *conn)
{
	struct pooled *leaver = take_pointer(&conn->pooled);
	struct pool *pool;

	if (!leaver)
		return;
	pool = leaver->pool;
	conn->flow.client = &conn->client;
	http2_session_free(leaver->session);
	event_del(&leaver->wake);
	TAILQ_REMOVE(leaver->keeps ? &pool->keepers : &pool->users, leaver, link);
	if (!leaver->keeps && (leaver->session || TAILQ_EMPTY(&pool->users)))
		pool->client.fd = -1;
	/* What can no longer be counted must not pass. */
	for_each_member(&pool->users)
	{
		struct flow *flow = &member->conn->flow;

		if (flow->carrier == &conn->flow) {
			flow->carrier = NULL;
			flow->server.ended = flow->server.broken = flow->server.reset = true;
		}
	}
	free(leaver);
	wake_queued(pool);
	if (!TAILQ_EMPTY(&pool->users))
		return;
	for_each_member(&pool->keepers) wake(member);
	if (TAILQ_EMPTY(&pool->keepers)) {
		targets_release(&conn->flow.proxy->targets, pool->to);
		free(pool);
	}
}

bool pool_is_unused(const struct conn *kept)
{
	return !kept->pooled->session || !kept->pooled->session->stream_count;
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
		wake_queued(conn->pooled->pool);
	if (session->stream_count || (wanted && !http2_session_is_closing(session)))
		return false;
	if (session->nghttp2) {
		http2_session_say_goodbye(session);
		streams_exchange_bytes(session, server, NULL);
	}
	return conn_end(conn, session->problem ? "reset" : NULL, session->problem);
}

bool pool_step_kept(struct conn *conn)
{
	const struct pooled *keeper = conn->pooled;
	struct peer *server = &conn->flow.server;
	bool wanted = !TAILQ_EMPTY(&keeper->pool->users) && !is_in_doubt(&conn->flow);

	if (conn->flow.state != FLOW_OPEN)
		return conn_end(conn, NULL, NULL);
	if (keeper->session
		    ? step_session(conn, wanted)
		    : (!wanted || peer_fill(server) != IO_WAIT) && conn_end(conn, NULL, NULL))
		return true;
	if (!TAILQ_EMPTY(&keeper->pool->users) &&
	    (!pool_is_unused(conn) || keeper == TAILQ_FIRST(&keeper->pool->keepers)))
		conn->deadline_ms = 0;
	else if (!conn->deadline_ms)
		conn_enter(conn, STAGE_KEPT, POOL_SPARE_MS);
	return false;
}
