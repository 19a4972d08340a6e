#include "gateway/worker/client/pool.h"

#include "base/memory.h"
#include "base/units.h"
#include "gateway/http/request.h"
#include "gateway/worker/client/error_response.h"
#include "gateway/worker/client/parked.h"
#include "gateway/worker/client/protocol_check.h"
#include "gateway/worker/client/request.h"
#include "gateway/worker/tls/tls_context.h"
#include "gateway/worker/upstream/warm.h"

#define for_each_member(list) \
	for (struct pooled *member = TAILQ_FIRST(list); member; member = TAILQ_NEXT(member, link))

static void wake(struct pooled *member)
{
	event_active(&member->wake, 0, 0);
}

void pool_wake_queued(struct pool *pool)
{
	if (!pool)
		return;
	for_each_member(&pool->users)
		if (member->queued)
			wake(member);
}

/* Until a request has a flow, its records name the first. */
static void aim(struct conn *conn)
{
	const struct pool *pool = conn->pooled->pool;

	flow_aim(&conn->flow, pool->to);
	conn->flow.id = pool->first_flow;
}

static struct conn *join(struct pool *pool, struct conn *conn, bool is_parked)
{
	struct pooled *member = conn->pooled = mem_alloc(sizeof(*member));

	*member = (struct pooled){ .pool = pool, .conn = conn, .is_parked = is_parked };
	event_assign(&member->wake, conn->flow.proxy->base, -1, 0, conn->flow.wake, conn);
	if (!pool)
		return conn;
	TAILQ_INSERT_TAIL(is_parked ? &pool->parked : &pool->users, member, link);
	conn->flow.client = &pool->client;
	/* However the client came, it is now inside TLS, and can be told of a failure. */
	conn->role = ROLE_TUNNEL;
	return conn;
}

struct conn *pool_add_conn(struct proxy *proxy, struct pool *pool, bool is_parked)
{
	struct conn *conn = join(pool, conn_new(proxy), is_parked);

	if (!is_parked)
		aim(conn);
	return conn;
}

static struct pooled *park(struct conn *conn, struct http2_session *session)
{
	struct pooled *parked = parked_new(conn, session);

	aim(conn);
	pool_wake_queued(parked->pool);
	return parked;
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
	TAILQ_INIT(&pool->parked);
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
		const struct pooled *parked = park(conn, NULL);

		/* Streams wait for the first flow until it is known that the server does not. */
		pool->speaks_http2 = parked->session || parked->conn->flow.state == FLOW_READY;
	}
}

bool pool_start_http1(struct conn *conn)
{
	make_pool(conn)->keeps_http1 = true;
	return conn_enter(conn, STAGE_HTTP, 0);
}

bool pool_keeps_http1(const struct conn *conn)
{
	return conn->pooled && conn->pooled->pool->keeps_http1;
}

bool pool_start_anew(struct conn *conn)
{
	struct pool *pool = conn->pooled ? conn->pooled->pool : make_pool(conn);

	pool->speaks_http2 = true;
	pool->keeps_http1 = false;
	aim(conn);
	exchange_free(conn->exchange);
	return conn_enter(conn, STAGE_HTTP, 0);
}

/* A stream may bring trailers even with no body. */
static bool may_repeat(const struct conn *conn, const struct http_request *request)
{
	const struct http2_stream *stream = conn->client.stream;

	return !conn->pooled->repeated && (!stream || (stream->ended && !stream->trailers.size)) &&
	       http_is_repeatable(request);
}

static bool has_room(const struct pooled *parked, const struct conn *conn,
		     const struct http_request *request)
{
	const struct flow *flow = &parked->conn->flow;

	if (flow->state == FLOW_NONE || parked_is_in_doubt(parked->conn) ||
	    (warm_is_on_trial(flow) && !may_repeat(conn, request)))
		return false;
	return !parked->session ||
	       (!conn->pooled->http1_only && http2_session_has_room(parked->session));
}

static void borrow(struct conn *conn, struct pooled *parked)
{
	struct flow *lent = &parked->conn->flow;
	struct http2_stream *stream;

	wake(parked);
	if (lent->error && strcmp(lent->error, "denied") == 0)
		lent->error = NULL;
	conn_enter(conn, STAGE_HTTP, 0);
	if (!parked->session) {
		parked_lend(conn, parked->conn);
	} else if (flow_share(&conn->flow, lent)) {
		stream = http2_stream_new(parked->session, 0);
		stream->asker = conn->client.stream;
		http2_stream_attach(stream, &conn->flow.server, &conn->pooled->wake);
	} else {
		conn_end(conn, "revoked", NULL);
	}
}

/*
 * One flow of HTTP/2 may serve all that wait for it. And at a limit of the task's, a request does
 * better to wait for a flow that will come back than to be refused a new one.
 */
static bool should_wait(const struct conn *conn)
{
	const struct pool *pool = conn->pooled->pool;
	size_t dialling = 0, busy = 0;

	for_each_member(&pool->users) {
		enum stage stage = member->conn->stage;

		dialling += stage == STAGE_CONNECTING || stage == STAGE_HANDSHAKE;
		busy += member->conn->flow.state != FLOW_NONE;
	}
	for_each_member(&pool->parked)
		dialling += member->session && !member->session->has_settings &&
			    member->session->stream_count;
	return dialling >= (pool->speaks_http2 ? 1 : POOL_DIALS_MAX) ||
	       (busy && (flow_check_limits(&conn->flow).reason ||
			 !protocol_check_has_room_for_tls(conn->flow.proxy)));
}

/* Unused flows that cannot carry a request must not take up the task's last place. */
static void close_unused(struct pool *pool)
{
	for_each_member(&pool->parked)
		if (parked_is_unused(member->conn)) {
			flow_close(&member->conn->flow, NULL, NULL);
			wake(member);
		}
}

static void open_flow(struct conn *conn)
{
	struct pool *pool = conn->pooled->pool;

	if (conn->client.broken) {
		conn_end(conn, "reset", NULL);
		return;
	}
	close_unused(pool);
	conn->pooled->queued = should_wait(conn);
	if (conn->pooled->queued)
		return;
	flow_open(&conn->flow, pool->to,
		  FLOW_MAY_BE_WARM | (pool->via_proxy ? FLOW_VIA_PROXY : 0) |
			  (units_now_ms() < pool->once_until_ms ? FLOW_ONCE : 0));
	conn_enter(conn, STAGE_CONNECTING, CONN_HANDSHAKE_MS);
}

static void find_flow(struct conn *conn, const struct http_request *request)
{
	struct pooled *parked = TAILQ_FIRST(&conn->pooled->pool->parked);

	while (parked && !has_room(parked, conn, request))
		parked = TAILQ_NEXT(parked, link);
	if (parked)
		borrow(conn, parked);
	else
		open_flow(conn);
}

static bool wants_http2(const struct conn *conn)
{
	return !conn->pooled->http1_only && !conn->pooled->pool->keeps_http1;
}

/* The first flow's TLS is counted with the client's. */
static void count_tls(struct conn *conn)
{
	flow_count_tls(&conn->flow, conn->flow.id != conn->pooled->pool->first_flow);
}

static void adopt(struct conn *conn, struct http2_session *session)
{
	struct pool *pool = conn->pooled->pool;
	bool speaks_http2 = tls_context_chose_http2(conn->flow.server.tls);

	if (!conn->pooled->http1_only)
		pool->speaks_http2 = speaks_http2;
	pool_wake_queued(pool);
	conn_enter(conn, STAGE_HTTP, 0);
	if (speaks_http2)
		borrow(conn, park(conn, session));
}

static void connect_ready_flow(struct conn *conn, const struct http_request *request)
{
	struct http2_session *session;

	if (may_repeat(conn, request) && parked_take_warm(conn, wants_http2(conn), &session)) {
		count_tls(conn);
		adopt(conn, session);
	} else {
		flow_dial(&conn->flow);
		conn_enter(conn, STAGE_CONNECTING, CONN_HANDSHAKE_MS);
	}
}

bool pool_lend(struct conn *conn, const struct http_request *request)
{
	struct pooled *user = conn->pooled;
	struct flow *flow = &conn->flow;

	user->queued = false;
	conn->exchange->unlogged = true;
	user->http1_only = http2_cannot_carry(request);
	if (user->pool->failure)
		error_response_failure(conn, "upstream_tls", user->pool->failure);
	else if (flow->state == FLOW_NONE)
		find_flow(conn, request);
	if (flow->state == FLOW_READY)
		connect_ready_flow(conn, request);
	if (flow->state != FLOW_OPEN)
		return false;
	if (warm_is_on_trial(flow->carrier ?: flow))
		buffer_add_cursor(&user->again, request->head.bytes);
	return true;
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
	if (conn->stage != STAGE_HANDSHAKE)
		return true;
	count_tls(conn);
	if (wants_http2(conn))
		protocol_check_offer_http2(&conn->flow);
	return true;
}

bool pool_adopt(struct conn *conn)
{
	adopt(conn, NULL);
	return true;
}

bool pool_repeat(struct conn *conn)
{
	struct pooled *user = conn->pooled;
	struct buffer *in = &conn->client.in;

	if (!user || !user->again.size || conn->client.broken)
		return false;
	user->repeated = true;
	buffer_move(&user->again, in);
	buffer_move(in, &user->again);
	aim(conn);
	exchange_free(conn->exchange);
	return true;
}

void pool_take_answer(struct conn *conn)
{
	if (conn->pooled)
		buffer_free(&conn->pooled->again);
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
		pool_wake_queued(conn->pooled->pool);
	} else if (conn->client.stream && flow->server.tls && !flow->server.ended &&
		   !flow->server.broken && !flow->server.in.size) {
		park(conn, NULL);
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
	buffer_free(&leaver->again);
	if (!pool) {
		free(leaver);
		return;
	}
	TAILQ_REMOVE(leaver->is_parked ? &pool->parked : &pool->users, leaver, link);
	if (!leaver->is_parked && (leaver->session || TAILQ_EMPTY(&pool->users)))
		pool->client.fd = -1;
	/* What can no longer be counted must not pass. */
	for_each_member(&pool->users) {
		struct flow *flow = &member->conn->flow;

		if (flow->carrier == &conn->flow) {
			flow->carrier = NULL;
			flow->server.ended = flow->server.broken = flow->server.reset = true;
		}
	}
	free(leaver);
	pool_wake_queued(pool);
	if (!TAILQ_EMPTY(&pool->users))
		return;
	for_each_member(&pool->parked)
		wake(member);
	if (TAILQ_EMPTY(&pool->parked)) {
		targets_release(&conn->flow.proxy->targets, pool->to);
		free(pool);
	}
}
