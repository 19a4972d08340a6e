#include "gateway/worker/client/conn.h"

#include <sys/param.h>

#include "base/units.h"
#include "gateway/worker/client/ending.h"
#include "gateway/worker/client/error_response.h"
#include "gateway/worker/client/inbound.h"
#include "gateway/worker/client/message_body.h"
#include "gateway/worker/client/parked.h"
#include "gateway/worker/client/pool.h"
#include "gateway/worker/client/protocol_check.h"
#include "gateway/worker/client/request.h"
#include "gateway/worker/client/streams.h"
#include "gateway/worker/io/relay.h"
#include "gateway/worker/upstream/pending_denial.h"
#include "gateway/worker/upstream/question.h"
#include "gateway/worker/upstream/warm.h"
#include "gateway/worker/verdict/hint.h"

/* A flow is not looked into for a dead peer while bytes still move. */
#define ABANDONED_MS 1000
/* Keep-alive probes find a peer that is gone, and never cut one that is only quiet. */
#define PROBE_CLIENT_SECONDS 2
#define PROBE_SERVER_SECONDS 30
#define HELD_READ_MAX 4096 /* past a ClientHello */

/* Stands for the exchange of every tunnel, so that an idle one takes less than 1 KiB. */
static struct exchange no_exchange;

static void drop_exchange(struct conn *conn)
{
	if (conn->exchange == &no_exchange)
		return;
	exchange_free(conn->exchange);
	free(conn->exchange);
	conn->exchange = &no_exchange;
}

static struct socket_pair sockets_of(struct conn *conn)
{
	return (struct socket_pair){ &conn->share, &conn->client, &conn->flow.server,
				     conn->flow.sent, conn->flow.received };
}

bool conn_enter(struct conn *conn, enum stage stage, uint64_t patience_ms)
{
	if (stage == STAGE_RELAY && conn->exchange->request == REQUEST_AWAITED)
		drop_exchange(conn);
	conn->stage = stage;
	conn->deadline_ms = patience_ms ? units_now_ms() + patience_ms : 0;
	return true;
}

bool conn_defer(struct conn *conn)
{
	conn->deferred = true;
	event_active(conn->client.stream ? &conn->pooled->wake : &conn->client.event, EV_TIMEOUT,
		     0);
	return false;
}

void conn_log_denial(struct conn *conn, struct record *facts, const struct denial *denial,
		     const struct judged_request *request)
{
	facts->process = flow_process(&conn->flow);
	attempt_deny(conn->flow.proxy, facts, denial, conn->flow.to, request);
	conn->unheard = false;
}

void conn_deny_unnamed(struct conn *conn, const struct denial *denial, struct cursor sent,
		       const struct cursor *raw)
{
	auto_record struct record record = { "connect", ++conn->flow.proxy->last_flow };

	record_text(&record, "via", "proxy");
	if (raw)
		attempt_add_raw(&record, *raw);
	record.process = flow_process(&conn->flow);
	pending_denial_log(pending_denial_new(&record, denial), conn->flow.proxy, conn->flow.to,
			   sent);
	conn->unheard = false;
}

bool conn_end(struct conn *conn, const char *error, const char *detail)
{
	static const struct denial silence = { REASON_BAD_REQUEST, .detail = "no request came" };

	if (conn->unheard)
		conn_deny_unnamed(conn, &silence, cursor_of(NULL, 0), NULL);
	request_abandon(conn);
	flow_close(&conn->flow, error, detail);
	conn->flow.proxy->inspected_count -= conn->client.tls != NULL;
	peer_close(&conn->client, error && !conn->client.shut);
	pool_leave(conn);
	return conn_enter(conn, STAGE_DONE, 0);
}

bool conn_end_at_limit(struct conn *conn, const char *limit)
{
	struct denial denial = denial_at_limit(limit);

	if (conn->unheard) {
		conn_deny_unnamed(conn, &denial, cursor_of(NULL, 0), NULL);
	} else if (conn->flow.inbound) {
		hint_inbound_denial(conn->flow.proxy, &denial, conn->flow.to->port);
	} else if (conn->pooled && conn->flow.state == FLOW_NONE) {
		streams_log_denial(conn, denial);
	} else if (conn->flow.logged || conn->flow.carrier) {
		/* It was allowed, so it is no new attempt; but the user must hear of it. */
		hint_denial(conn->flow.proxy, &denial, conn->flow.to, NULL, 0);
	}
	conn->flow.denial.limit = limit;
	return conn_end(conn, "limit", NULL);
}

static bool waits(struct conn *conn, struct rate *rate, bool sends)
{
	if (rate_left(rate))
		return false;
	if (!conn->waiters)
		conn->waiters = mem_alloc(sizeof(*conn->waiters));
	rate_wait(rate, sends ? &conn->waiters->to_send : &conn->waiters->to_receive,
		  conn->flow.wake, conn->flow.owner);
	return true;
}

bool conn_receiving_waits(struct conn *conn)
{
	return waits(conn, &conn->flow.proxy->receiving, false);
}

/* relay_move() within `limit rate`. It counts what moves, and *left down. */
static enum io move(struct conn *conn, bool sends, uint64_t most, uint64_t *left)
{
	struct flow *flow = &conn->flow;
	struct rate *rate = sends ? &flow->proxy->sending : &flow->proxy->receiving;
	struct peer *from = sends ? &conn->client : &flow->server;
	struct peer *to = sends ? &flow->server : &conn->client;
	enum io io;

	do {
		uint64_t moved = 0;

		if (waits(conn, rate, sends))
			return IO_WAIT;
		io = relay_move(from, to, MIN(most, rate_left(rate)), &moved);
		rate_charge(&flow->proxy->sending, sends ? moved : 0);
		flow_count(flow, sends ? moved : 0, sends ? 0 : moved);
		*left -= moved;
		most -= moved;
	} while (io == IO_DONE && most);
	return io;
}

bool conn_send_head(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct flow *flow = &conn->flow;

	if (!exchange->head_size || (exchange->filter && exchange->filter->holds_head))
		return true;
	if (!exchange->head_paced)
		rate_charge(&flow->proxy->sending, exchange->head_size);
	exchange->head_paced = true;
	if (waits(conn, &flow->proxy->sending, true))
		return false;
	if (exchange->head_size > budget_left(flow->proxy, &flow->budgets))
		return !conn_end_at_limit(conn, judge_limit_name(LIMIT_UPLOAD));
	flow_count(flow, exchange->head_size, 0);
	exchange->head_size = 0;
	buffer_move(&flow->server.out, &exchange->head);
	return true;
}

enum io conn_send(struct conn *conn, uint64_t *left)
{
	struct flow *flow = &conn->flow;
	enum io io;

	if (!conn_send_head(conn))
		return IO_WAIT;
	io = move(conn, true, MIN(*left, budget_left(flow->proxy, &flow->budgets)), left);
	if (io != IO_DONE || !*left)
		return io;
	/* The budget is spent to the byte. Only one more byte goes beyond it. */
	io = conn->client.in.size ? IO_DONE : peer_fill(&conn->client);
	if (io != IO_DONE)
		return io;
	conn_end_at_limit(conn, judge_limit_name(LIMIT_UPLOAD));
	return IO_WAIT;
}

enum io conn_receive(struct conn *conn, uint64_t *left)
{
	return move(conn, false, *left, left);
}

/* Passes a half-close on. The last of the two needs no shutdown(), as close() is about to follow.
 */
static enum io pass_end(enum io io, const struct peer *from, struct peer *to)
{
	if (io != IO_END)
		return io;
	return from->shut && !to->tls ? IO_DONE : peer_shut(to, !from->truncated);
}

static bool step_relay(struct conn *conn)
{
	struct peer *client = &conn->client, *server = &conn->flow.server;
	uint64_t unlimited = UINT64_MAX;
	enum io up = pass_end(conn_send(conn, &unlimited), client, server), down;

	if (conn->stage != STAGE_RELAY)
		return true;
	down = pass_end(message_body_relay(conn), server, client);
	return conn->stage != STAGE_RELAY || ending_step(conn, up, down);
}

bool conn_connect(struct conn *conn, const struct destination *to)
{
	conn->unheard = false;
	flow_open(&conn->flow, to,
		  (conn->role != ROLE_TRANSPARENT ? FLOW_VIA_PROXY : 0) |
			  (conn->role != ROLE_PROXY ? FLOW_MAY_BE_WARM : 0));
	return conn_enter(conn, STAGE_CONNECTING, CONN_HANDSHAKE_MS);
}

static bool refuse_flow(struct conn *conn)
{
	struct flow *flow = &conn->flow;

	/* What follows a CONNECT is not read. */
	flow_log_denial(flow, conn->role == ROLE_TUNNEL ? cursor_of(NULL, 0)
							: buffer_view(&conn->client.in));
	if (conn->role == ROLE_TRANSPARENT && flow->to->port != 80)
		return conn_end(conn, "denied", NULL);
	return error_response_denial(conn, &flow->denial, NULL);
}

static bool step_denied(struct conn *conn)
{
	return !pending_denial_awaits_request(&conn->client) && refuse_flow(conn);
}

/* It reads as far as a request line, for the question to show, and to notice a client that leaves.
 */
static bool step_held(struct conn *conn)
{
	struct peer *client = &conn->client;
	bool more = pending_denial_awaits_request(client);

	conn->deadline_ms = 0;
	if (!more || conn->role == ROLE_TUNNEL)
		question_show(&conn->flow, conn->role == ROLE_TUNNEL ? cursor_of(NULL, 0)
								     : buffer_view(&client->in));
	while (client->in.size < HELD_READ_MAX && peer_fill(client) == IO_DONE)
		continue;
	/* Elsewhere an end may be a half-close, after which the client still awaits its answer. */
	if (client->reset || (client->ended && (conn->flow.check == CHECK_TLS ||
						(conn->role == ROLE_TUNNEL && !client->in.size))))
		return conn_end(conn, "denied", NULL);
	return false;
}

static bool step_connecting(struct conn *conn)
{
	struct flow *flow = &conn->flow;

	if (flow->state == FLOW_HELD)
		return step_held(conn);
	if (!conn->deadline_ms)
		conn_enter(conn, STAGE_CONNECTING, CONN_HANDSHAKE_MS);
	if (flow->state == FLOW_DENIED && conn->role == ROLE_TRANSPARENT)
		return conn_enter(conn, STAGE_DENIED,
				  flow->to->port == 80 ? PENDING_DENIAL_HTTP_MS
						       : PENDING_DENIAL_OTHER_MS);
	if (flow->state == FLOW_DENIED)
		return refuse_flow(conn);
	if (flow->state == FLOW_FAILED)
		return conn->role == ROLE_TRANSPARENT
			       ? conn_end(conn, flow->error, flow->denial.detail)
			       : error_response_failure(conn, flow->error, flow->denial.detail);
	if (flow->state != FLOW_OPEN && flow->state != FLOW_READY)
		return false;
	if (conn->pooled && flow->state == FLOW_OPEN)
		return pool_secure(conn);
	if (conn->pooled || conn->role == ROLE_PROXY)
		return conn_enter(conn, STAGE_HTTP, 0);
	if (conn->role == ROLE_TUNNEL && !conn->greeted)
		buffer_add_text(&conn->client.out, "HTTP/1.1 200 Connection established\r\n\r\n");
	conn->greeted = true;
	return protocol_check_start(conn);
}

static bool (*const stages[])(struct conn *conn) = {
	[STAGE_HTTP] = exchange_step,	       [STAGE_CONNECTING] = step_connecting,
	[STAGE_OPENING] = protocol_check_step, [STAGE_HANDSHAKE] = protocol_check_step_handshake,
	[STAGE_INBOUND] = inbound_step,	       [STAGE_RELAY] = step_relay,
	[STAGE_STREAMS] = streams_step,	       [STAGE_PARKED] = parked_step,
	[STAGE_ANSWER] = error_response_step,  [STAGE_DENIED] = step_denied,
};

/* Keeps proxy->held up to date, and returns false if this connection has pushed it too high. */
static bool account_buffers(struct conn *conn)
{
	struct proxy *proxy = conn->flow.proxy;
	size_t held = conn->client.in.capacity + conn->client.out.capacity +
		      conn->flow.server.in.capacity + conn->flow.server.out.capacity +
		      exchange_held(conn->exchange) +
		      (conn->pooled ? conn->pooled->again.capacity : 0);
	bool grew;

	/* A copy is seldom needed, so it must not cost another connection its buffers. */
	if (proxy->held > PROXY_HELD_MAX / 8)
		peer_drop_copy(&conn->client);
	held += conn->client.copy ? conn->client.copy->capacity : 0;
	grew = held > conn->held;
	proxy->held = proxy->held - conn->held + held;
	conn->held = (uint32_t)held;
	return !grew || proxy->held <= PROXY_HELD_MAX;
}

static void run(struct conn *conn)
{
	struct proxy *proxy = conn->flow.proxy;

	conn->deferred = false;
	while (conn->stage != STAGE_DONE && stages[conn->stage](conn))
		continue;
	if (conn->stage != STAGE_DONE && !account_buffers(conn))
		conn_end_at_limit(conn, "buffers");
	if (conn->stage != STAGE_DONE && !socket_memory_account(sockets_of(conn)))
		conn_end_at_limit(conn, "socket_memory");
	if (conn->stage != STAGE_DONE && conn->deferred)
		return;
	if (conn->stage != STAGE_DONE) {
		peer_watch(&conn->client);
		peer_watch(&conn->flow.server);
		return;
	}
	drop_exchange(conn);
	socket_memory_release(&conn->share);
	if (conn->waiters) {
		rate_leave(&proxy->sending, &conn->waiters->to_send);
		rate_leave(&proxy->receiving, &conn->waiters->to_receive);
		free(conn->waiters);
	}
	proxy->held -= conn->held;
	proxy->conn_count--;
	LIST_REMOVE(conn, link);
	free(conn);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
	struct conn *conn = context;

	if (fd >= 0 && what != EV_TIMEOUT)
		peer_ready(fd == conn->client.fd ? &conn->client : &conn->flow.server, what);
	run(conn);
}

/* The fence left the destination as the sandbox dialled it, so it is this socket's own address. */
static void connect_steered(struct conn *conn)
{
	union ip_socket local = { 0 };
	socklen_t size = sizeof(local);
	struct destination to = { 0 };

	if (getsockname(conn->client.fd, &local.any, &size) < 0)
		abort();
	to.address = ip_from_socket(&local, &to.port);
	names_recall(conn->flow.proxy, &to);
	conn->role = ROLE_TRANSPARENT;
	conn_connect(conn, &to);
}

void conn_wake_sweep(struct proxy *proxy)
{
	static const struct timeval interval = { 0, 250000 };

	if (!evtimer_pending(proxy->sweep, NULL))
		evtimer_add(proxy->sweep, &interval);
}

struct conn *conn_new(struct proxy *proxy)
{
	struct conn *conn = mem_alloc(sizeof(*conn));

	proxy->conn_count++;
	LIST_INSERT_HEAD(&proxy->conns, conn, link);
	conn_wake_sweep(proxy);
	flow_init(&conn->flow, proxy, &conn->client, on_event, conn);
	conn->client.fd = -1;
	conn->exchange = mem_alloc(sizeof(*conn->exchange));
	return conn;
}

void conn_accept(struct proxy *proxy, int fd, bool steered)
{
	struct conn *conn = conn_new(proxy);
	bool too_many = proxy->conn_count > proxy->conns_max;

	peer_open(&conn->client, proxy->base, fd, on_event, conn);
	conn->client.readable = true;
	conn->unheard = !steered;
	if (steered)
		connect_steered(conn);
	else
		conn_enter(conn, STAGE_HTTP, CONN_HANDSHAKE_MS);
	if (too_many)
		conn_end_at_limit(conn, judge_limit_name(LIMIT_CONNECTIONS));
	run(conn);
}

void conn_accept_inbound(struct proxy *proxy, int fd, const union ip_socket *from, uint16_t port)
{
	struct conn *conn = conn_new(proxy);

	inbound_begin(conn, fd, from, port);
	run(conn);
}

static void time_out(struct conn *conn)
{
	if (conn->stage == STAGE_OPENING && protocol_check_may_be_opaque(conn))
		conn->opaque = true;
	else if (conn->stage == STAGE_DENIED)
		refuse_flow(conn);
	else if ((conn->stage == STAGE_CONNECTING && conn->role != ROLE_TRANSPARENT) ||
		 (conn->stage == STAGE_HANDSHAKE && conn->flow.own_tls))
		error_response_failure(conn, "timeout", "the server did not answer");
	else if (conn->stage == STAGE_ANSWER)
		error_response_time_out(conn);
	else if (conn->stage == STAGE_RELAY)
		ending_give_up(conn, NULL);
	else
		conn_end(conn, conn->stage == STAGE_PARKED ? NULL : "timeout", NULL);
}

static uint64_t quiet_ms(struct conn *conn, uint64_t now_ms)
{
	uint64_t bytes = conn->flow.id + conn->flow.sent + conn->flow.received;

	if (!conn->active_ms || bytes != conn->active_bytes || conn->flow.state == FLOW_HELD ||
	    (conn->waiters && (conn->waiters->to_send.wake || conn->waiters->to_receive.wake)))
		conn->active_ms = now_ms;
	conn->active_bytes = bytes;
	return now_ms - conn->active_ms;
}

/* The stage then finds it closed. */
static void give_up_server(struct peer *server)
{
	peer_close(server, true);
	server->ended = server->broken = true;
}

void conn_sweep(struct conn *conn, uint64_t now_ms, bool thorough)
{
	uint64_t quiet = quiet_ms(conn, now_ms);

	if (conn->client.ended)
		peer_probe(&conn->client, PROBE_CLIENT_SECONDS);
	if (conn->flow.server.ended || quiet >= PROBE_SERVER_SECONDS * 1000)
		peer_probe(&conn->flow.server, PROBE_SERVER_SECONDS);

	if (conn->deadline_ms && now_ms >= conn->deadline_ms)
		time_out(conn);
	else if (quiet >= conn->flow.proxy->limits[LIMIT_IDLE])
		conn_end(conn, "idle", NULL);
	else if (thorough && quiet >= ABANDONED_MS &&
		 (peer_is_dead(&conn->client) || peer_is_dead(&conn->flow.server)))
		ending_give_up(conn, "one side has gone");
	else if (warm_is_on_trial(&conn->flow) && quiet >= WARM_SILENCE_MS &&
		 peer_is_silent(&conn->flow.server))
		give_up_server(&conn->flow.server);
	else if (!socket_memory_sweep(sockets_of(conn), quiet))
		conn_end_at_limit(conn, "socket_memory");
	else
		return;
	run(conn);
}

void conn_judge_again(struct conn *conn)
{
	if (flow_judge_again(&conn->flow) && exchange_judge_again(conn))
		return;
	conn_end(conn, "revoked", NULL);
	run(conn);
}

bool conn_is_settled(const struct conn *conn)
{
	if (conn->stage == STAGE_PARKED)
		return parked_is_unused(conn);
	return conn->stage == STAGE_ANSWER || conn->flow.state == FLOW_HELD ||
	       conn->flow.server.shut || conn->flow.server.broken;
}

void conn_cut(struct conn *conn)
{
	/* The server's own end may be all that is still on its way. */
	bool over = conn->flow.server.shut || ending_is_idle(conn, quiet_ms(conn, units_now_ms()));

	conn_end(conn, over ? NULL : "ended", NULL);
	run(conn);
}
