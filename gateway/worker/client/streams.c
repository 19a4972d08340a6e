#include "gateway/worker/client/streams.h"

#include "gateway/worker/client/error_response.h"
#include "gateway/worker/client/pool.h"

/* Frames are gathered up to this, so that many small ones take one write. */
#define WRITE_SIZE 16384

enum io streams_exchange_bytes(struct http2_session *session, struct peer *peer, struct flow *wire)
{
	uint64_t sent = 0, received = 0;
	enum io in, out;
	size_t before;

	while ((in = peer_fill(peer)) == IO_DONE) {
		http2_session_receive(session, buffer_view(&peer->in));
		sent += peer->in.size;
		buffer_free(&peer->in);
	}
	do {
		before = peer->out.size;
		http2_session_send(session, &peer->out, WRITE_SIZE);
		received += peer->out.size - before;
		before = peer->out.size;
		out = peer_flush(peer);
	} while (out == IO_DONE && before >= WRITE_SIZE);
	if (wire) {
		wire->sent += sent;
		wire->received += received;
	}
	if (in != IO_WAIT)
		return in;
	if (session->problem || session->limit)
		return IO_FAILED;
	/* A server that takes no more may still have answered. */
	if (out == IO_FAILED)
		return wire ? IO_FAILED : IO_WAIT;
	return http2_session_is_over(session) ? IO_DONE : IO_WAIT;
}

static void accept_stream(void *context, struct http2_stream *stream)
{
	const struct conn *client = context;
	struct conn *conn = pool_add_conn(client->flow.proxy, client->pooled->pool, false);

	http2_stream_attach(stream, &conn->client, &conn->pooled->wake);
	conn_enter(conn, STAGE_HTTP, 0);
}

bool streams_start(struct conn *conn)
{
	conn->pooled->session = http2_session_new(&conn->pooled->wake, accept_stream, conn);
	return conn_enter(conn, STAGE_STREAMS, 0);
}

void streams_log_denial(struct conn *conn, struct denial denial)
{
	auto_record struct record record = { "http", conn->flow.id };

	conn->exchange->unlogged = false;
	record_destination(&record, conn->flow.to);
	conn_log_denial(conn, &record, &denial, NULL);
}

/* This connection has no flow. Its counts only tell the sweep that bytes are moving. */
bool streams_step(struct conn *conn)
{
	struct pooled *pooled = conn->pooled;
	struct http2_session *session = pooled->session;
	enum io io = streams_exchange_bytes(session, &conn->client, &conn->flow);

	/* A client whose server has failed does better to try again on a new connection. */
	if (io == IO_WAIT && pooled->pool->failure && session->stream_count)
		http2_session_say_goodbye(session);
	if (pooled->timed_head != session->unfinished_head)
		conn_enter(conn, STAGE_STREAMS, session->unfinished_head ? CONN_HANDSHAKE_MS : 0);
	pooled->timed_head = session->unfinished_head;
	if (io == IO_WAIT)
		return false;
	if (session->limit)
		streams_log_denial(conn, denial_at_limit(session->limit));
	else if (session->problem)
		streams_log_denial(
			conn, (struct denial){ REASON_BAD_REQUEST, .detail = session->problem });
	http2_session_lose(session);
	return conn->client.ended ? conn_end(conn, NULL, NULL)
				  : error_response_nothing(conn, NULL, NULL);
}
