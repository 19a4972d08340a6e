#include "gateway/worker/client/message_body.h"

#include "gateway/worker/client/pool.h"
#include "gateway/worker/secrets/echo.h"
#include "gateway/worker/secrets/rewrite.h"

/* Compressed data can yield any amount of work from one read. Other connections then get a turn. */
#define CHECK_STEPS_PER_TURN 64
#define CHECK_WRITE_SIZE 16384

/* Checks the line of framing that `from` has sent next, which is *size bytes long. */
static enum io read_framing(struct conn *conn, struct http_body *body, struct peer *from,
			    size_t *size, struct flaw *flaw)
{
	enum parse parse;
	enum io io;

	while ((parse = http_body_frame(body, buffer_view(&from->in), size)) == PARSE_MORE)
		if ((io = peer_fill(from)) != IO_DONE)
			return io;
	flaw->malformed = parse == PARSE_INVALID;
	if (parse == PARSE_DONE && from == &conn->client)
		flaw->misused = rewrite_find_in_framing(
			conn->flow.proxy->secrets, cursor_of(buffer_view(&from->in).data, *size));
	return flaw->malformed || flaw->misused ? IO_FAILED : IO_DONE;
}

/*
 * Streams a body through `move`, which is conn_send() or conn_receive(). Framing is checked before
 * it joins the bytes that may pass. IO_DONE means that all of it has been written.
 */
static enum io pass_body(struct conn *conn, struct http_body *body, struct peer *from,
			 enum io (*move)(struct conn *, uint64_t *), struct flaw *flaw)
{
	for (;;) {
		enum io io = move(conn, &body->data);
		size_t size;

		if (io != IO_DONE || http_body_is_done(body))
			return io;
		if ((io = read_framing(conn, body, from, &size, flaw)) != IO_DONE)
			return io;
		flaw->malformed = __builtin_add_overflow(body->data, size, &body->data);
		if (flaw->malformed)
			return IO_FAILED;
	}
}

/* As pass_body(), for a request that has a filter. IO_WAIT too if that has ended the exchange. */
static enum io pass_filtered(struct conn *conn, struct flaw *flaw)
{
	struct http_body *body = &conn->exchange->request_body;
	struct body_filter *filter = conn->exchange->filter;
	struct peer *client = &conn->client;
	enum io io;

	for (body_filter_release(conn); (io = conn_send(conn, &filter->cleared)) == IO_DONE;
	     body_filter_release(conn)) {
		size_t size = 0;

		if (filter->passed.size && !filter->holds_head)
			continue;
		if (filter->finished && http_body_is_done(body))
			break;
		if (body->data && !client->in.size)
			io = peer_fill(client);
		else if (!body->data && !http_body_is_done(body))
			io = read_framing(conn, body, client, &size, flaw);
		if (io != IO_DONE)
			break;
		if (!(body->data && !size ? body_filter_data(conn)
					  : body_filter_framing(conn, size)))
			return IO_WAIT;
	}
	return io;
}

/* One step of the check, from the server's buffer to the client's. */
static enum echo_step check_piece(struct conn *conn, struct flaw *flaw)
{
	struct peer *server = &conn->flow.server;
	struct echo *echo = conn->exchange->echo;
	struct cursor in = buffer_view(&server->in);
	enum echo_step step =
		echo_body(echo, &in, server->ended && !server->reset, &conn->client.out);

	flow_count(&conn->flow, 0, server->in.size - in.size);
	buffer_consume(&server->in, server->in.size - in.size);
	*flaw = (struct flaw){ step == ECHO_MALFORMED, .uncheckable = echo->problem };
	return step;
}

/* Goes on at the event loop's next turn, by waiting for a socket that is writable already. */
static enum io yield(struct conn *conn)
{
	if (conn->client.stream) {
		event_add(&conn->pooled->wake, &(struct timeval){ 0 });
	} else {
		conn->client.blocked = true;
		peer_may_write(&conn->client);
	}
	return IO_WAIT;
}

/* As pass_body(), for a response that is checked. */
static enum io pass_checked(struct conn *conn, struct flaw *flaw)
{
	struct peer *client = &conn->client, *server = &conn->flow.server;
	enum io io = client->out.size < CHECK_WRITE_SIZE ? IO_DONE : peer_flush(client);

	for (size_t steps = 0; io == IO_DONE; steps++) {
		bool had_ended = server->ended;
		enum echo_step step;

		if (conn_receiving_waits(conn))
			return peer_flush(client) == IO_FAILED ? IO_FAILED : IO_WAIT;
		step = check_piece(conn, flaw);
		if (flaw->malformed || flaw->uncheckable)
			return IO_FAILED;
		if (step == ECHO_AGAIN && client->out.size < CHECK_WRITE_SIZE &&
		    steps < CHECK_STEPS_PER_TURN)
			continue;
		io = peer_flush(client);
		if (io != IO_DONE || step == ECHO_DONE)
			return io;
		if (steps >= CHECK_STEPS_PER_TURN)
			return yield(conn);
		/* The check has yet to hear of an end that is new. */
		if (step == ECHO_NEEDS_INPUT && (io = peer_fill(server)) == IO_END && !had_ended)
			io = IO_DONE;
	}
	return io;
}

static enum io pass_request_body(struct conn *conn, struct flaw *flaw)
{
	return conn->exchange->filter ? pass_filtered(conn, flaw)
				      : pass_body(conn, &conn->exchange->request_body,
						  &conn->client, conn_send, flaw);
}

static enum io pass_response_body(struct conn *conn, struct flaw *flaw)
{
	return conn->exchange->echo ? pass_checked(conn, flaw)
				    : pass_body(conn, &conn->exchange->response_body,
						&conn->flow.server, conn_receive, flaw);
}

/*
 * A body, and then the end of its stream on either side. In HTTP/2 trailers may follow a body of
 * known length. They pass like any others, unless they would have to go on in HTTP/1.
 */
static enum io pass_message(struct conn *conn, struct http_body *body, struct peer *from,
			    struct peer *to, struct flaw *flaw)
{
	bool is_request = from == &conn->client;
	enum io io;

	for (;;) {
		io = is_request ? pass_request_body(conn, flaw) : pass_response_body(conn, flaw);
		conn->exchange->answered |= !is_request && io == IO_DONE;
		if (io == IO_DONE && from->stream)
			io = http2_stream_await_end(from->stream, to->stream ? &from->in : NULL);
		if (io != IO_DONE || !from->stream || !from->in.size)
			break;
		if (is_request || !conn->exchange->echo) {
			http_body_expect_trailers(body);
			continue;
		}
		echo_trailers(conn->exchange->echo, buffer_view(&from->in), &to->out);
		flow_count(&conn->flow, 0, from->in.size);
		buffer_free(&from->in);
	}
	if (io == IO_DONE && to->stream)
		http2_stream_finish(to->stream);
	return io;
}

enum io message_body_send(struct conn *conn, struct flaw *flaw)
{
	return pass_message(conn, &conn->exchange->request_body, &conn->client, &conn->flow.server,
			    flaw);
}

enum io message_body_receive(struct conn *conn, struct flaw *flaw)
{
	return pass_message(conn, &conn->exchange->response_body, &conn->flow.server, &conn->client,
			    flaw);
}

enum io message_body_relay(struct conn *conn)
{
	uint64_t unlimited = UINT64_MAX;
	struct flaw flaw = { 0 };
	enum io io =
		conn->exchange->echo ? pass_checked(conn, &flaw) : conn_receive(conn, &unlimited);

	if (!flaw.uncheckable)
		return io;
	conn_end(conn, "uncheckable", flaw.uncheckable);
	return IO_WAIT;
}
