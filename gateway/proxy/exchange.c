#include "gateway/proxy/exchange.h"

#include "gateway/proxy/answer.h"
#include "gateway/proxy/request.h"
#include "gateway/proxy/rewrite.h"

/* A head is parsed when its first bytes come, and then not again until it is whole. */
static bool worth_parsing(const struct peer *peer, size_t *scanned)
{
	bool fresh = !*scanned;

	return peer->in.size && (http_head_is_ready(buffer_view(&peer->in), scanned) || fresh);
}

/* The server has closed, or spoken out of turn, between two exchanges. */
static bool lose_idle_server(struct conn *conn)
{
	if (conn->flow.server.broken && conn->role != ROLE_PROXY)
		return conn_end(conn, "reset", NULL);
	if (conn->role != ROLE_PROXY)
		return answer_nothing(conn, NULL, NULL);
	flow_close(&conn->flow, NULL, NULL);
	return true;
}

static bool await_request(struct conn *conn)
{
	struct peer *client = &conn->client, *server = &conn->flow.server;
	struct http_request request;
	enum io io = IO_DONE;

	if (conn->flow.state == FLOW_OPEN && (server->in.size || peer_fill(server) != IO_WAIT))
		return lose_idle_server(conn);
	for (; io == IO_DONE; io = peer_fill(client)) {
		enum parse parse = worth_parsing(client, &conn->exchange.scanned)
					   ? http_parse_request(buffer_view(&client->in), &request)
					   : PARSE_MORE;

		if (parse == PARSE_INVALID)
			return request_refuse_malformed(conn, request.head.problem);
		if (parse == PARSE_DONE) {
			conn->exchange.scanned = 0;
			request_handle(conn, &request);
			return true;
		}
	}
	/* Some clients end a body with a spare line end, which begins no request. */
	if (!client->in.size || cursor_is(buffer_view(&client->in), "\r\n"))
		return io != IO_WAIT && conn_end(conn, io == IO_END ? NULL : "reset", NULL);
	if (io != IO_WAIT)
		return request_refuse_malformed(conn, "the request was cut short");
	if (!conn->deadline_ms)
		conn_enter(conn, STAGE_HTTP, CONN_HANDSHAKE_MS);
	return false;
}

/* What was wrong with a body's framing. */
struct flaw {
	bool malformed;
	secret_set misused;
};

/*
 * Streams a body through `move`, which is conn_send() or conn_receive(). Framing is checked before
 * it joins the bytes that may pass. IO_DONE means that all of it has been written.
 */
static enum io pass_body(struct conn *conn, struct http_body *body, struct peer *from,
			 enum io (*move)(struct conn *, uint64_t *), struct flaw *flaw)
{
	for (;;) {
		enum io io = move(conn, &body->data);
		enum parse parse;
		size_t size;

		if (io != IO_DONE || http_body_is_done(body))
			return io;
		parse = http_body_frame(body, buffer_view(&from->in), &size);
		flaw->malformed = parse == PARSE_INVALID ||
				  (parse == PARSE_DONE &&
				   __builtin_add_overflow(body->data, size, &body->data));
		if (parse == PARSE_DONE && from == &conn->client)
			flaw->misused = rewrite_find_in_framing(
				conn->flow.proxy->secrets,
				cursor_of(buffer_view(&from->in).data, size));
		if (flaw->malformed || flaw->misused)
			return IO_FAILED;
		if (parse == PARSE_MORE && (io = peer_fill(from)) != IO_DONE)
			return io;
	}
}

/* Returns true if the connection has left this stage. */
static bool send_request(struct conn *conn)
{
	struct exchange *exchange = &conn->exchange;
	struct peer *client = &conn->client;
	struct flaw flaw = { 0 };

	if (exchange->request == REQUEST_BODY) {
		enum io io = pass_body(conn, &exchange->request_body, client, conn_send, &flaw);

		if (flaw.misused)
			return request_refuse_unread(conn, &(struct denial){ REASON_SECRET_MISUSE },
						     flaw.misused);
		if (flaw.malformed)
			return request_refuse_malformed(conn, "the chunked body is malformed");
		if (io == IO_WAIT)
			return conn->stage != STAGE_HTTP;
		exchange->request = io == IO_DONE ? REQUEST_SENT : REQUEST_BROKEN_OFF;
	}
	/* Reading on is how we learn that the client has gone. Its next request just waits. */
	if (exchange->request == REQUEST_SENT && !client->in.size && peer_fill(client) == IO_WAIT)
		return false;
	if (client->broken)
		return conn_end(conn, "reset", NULL);
	/* A server that will not take our end may still have answered. */
	if (client->ended && peer_shut(&conn->flow.server, !client->truncated) == IO_FAILED)
		exchange->last = true;
	return false;
}

/* Passes a response's head on, and returns true. */
static bool take_response(struct conn *conn, const struct http_response *response)
{
	struct exchange *exchange = &conn->exchange;

	if (response->status == 101 &&
	    (exchange->upgrade == UPGRADE_NONE || (conn->flow.inspect && !response->websocket)))
		return answer_failure(conn, "reset",
				      "the server switched to a protocol not asked for");
	if (response->status == 101) {
		exchange->response = RESPONSE_SWITCHED;
	} else if (response->status >= 200) {
		exchange->response = RESPONSE_BODY;
		exchange->accepted = response->status < 300;
		exchange->last |= response->head.last || exchange->request != REQUEST_SENT;
		http_body_start(&exchange->response_body, &response->head);
		exchange->until_close = response->head.framing == HTTP_UNTIL_CLOSE;
	}
	exchange->scanned = 0;
	flow_count(&conn->flow, 0, response->head.bytes.size);
	buffer_add_cursor(&conn->client.out, response->head.bytes);
	buffer_consume(&conn->flow.server.in, response->head.bytes.size);
	return true;
}

static bool await_response(struct conn *conn)
{
	struct peer *server = &conn->flow.server;
	struct http_response response;
	enum io io = peer_flush(&conn->client);

	for (; io == IO_DONE; io = peer_fill(server)) {
		enum parse parse = worth_parsing(server, &conn->exchange.scanned)
					   ? http_parse_response(buffer_view(&server->in),
								 conn->exchange.to_head, &response)
					   : PARSE_MORE;

		if (parse == PARSE_INVALID)
			return answer_failure(conn, "reset",
					      "the server's reply is not sound HTTP/1.x");
		if (parse == PARSE_DONE)
			return take_response(conn, &response);
	}
	/* The client sees what it would have without us, and can tell a stale connection by it. */
	if (io == IO_END)
		return answer_nothing(conn, conn->client.ended ? NULL : "reset", NULL);
	return io == IO_FAILED && conn_end(conn, "reset", NULL);
}

static bool pass_response(struct conn *conn)
{
	struct exchange *exchange = &conn->exchange;
	struct flaw flaw = { 0 };
	enum io io =
		pass_body(conn, &exchange->response_body, &conn->flow.server, conn_receive, &flaw);

	if (io == IO_WAIT)
		return false;
	if (io == IO_FAILED)
		return conn_end(conn, "reset",
				flaw.malformed ? "the server's chunked body is malformed" : NULL);
	if (io == IO_END && !exchange->until_close)
		return answer_nothing(conn, "reset", "the server closed in mid-body");
	/* A server that accepts early still wants the body. One that refuses may read it as a
	 * request. */
	if (io == IO_DONE && exchange->request == REQUEST_BODY && exchange->accepted)
		return false;
	if (exchange->request != REQUEST_SENT)
		return answer_nothing(conn, "reset",
				      "the exchange ended before the request's body did");
	if (io == IO_END || exchange->last)
		return answer_nothing(conn, NULL, NULL);
	exchange_free(exchange);
	return true;
}

bool exchange_step(struct conn *conn)
{
	struct exchange *exchange = &conn->exchange;

	if (exchange->request == REQUEST_AWAITED)
		return await_request(conn);
	if (send_request(conn))
		return true;
	if (exchange->response == RESPONSE_AWAITED)
		return await_response(conn);
	if (exchange->response == RESPONSE_BODY)
		return pass_response(conn);
	if (exchange->request == REQUEST_BODY)
		return false;
	return exchange->request == REQUEST_SENT ? conn_enter(conn, STAGE_RELAY, 0)
						 : conn_end(conn, "reset", NULL);
}

bool exchange_judge_again(const struct conn *conn)
{
	struct judged_request request = { .path = buffer_view(&conn->exchange.judged),
					  .upgrade = conn->exchange.upgrade };

	return conn->flow.state != FLOW_OPEN ||
	       !cursor_until(&request.path, ' ', &request.method) ||
	       !judge_request(&conn->flow.proxy->judge, conn->flow.to, &request).reason;
}

void exchange_queue_head(struct conn *conn, struct cursor head)
{
	buffer_add_cursor(&conn->flow.server.out, head);
}

enum io exchange_relay(struct conn *conn)
{
	uint64_t unlimited = UINT64_MAX;

	return conn_receive(conn, &unlimited);
}

size_t exchange_held(const struct exchange *exchange)
{
	return exchange->judged.capacity;
}

void exchange_free(struct exchange *exchange)
{
	buffer_free(&exchange->judged);
	*exchange = (struct exchange){ REQUEST_AWAITED };
}
