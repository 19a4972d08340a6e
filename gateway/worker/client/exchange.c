#include "gateway/worker/client/exchange.h"

#include "base/memory.h"
#include "gateway/http/forwarded_head.h"
#include "gateway/http/request.h"
#include "gateway/worker/client/ending.h"
#include "gateway/worker/client/error_response.h"
#include "gateway/worker/client/message_body.h"
#include "gateway/worker/client/parked.h"
#include "gateway/worker/client/pool.h"
#include "gateway/worker/client/proxy_request.h"
#include "gateway/worker/client/request.h"
#include "gateway/worker/client/response_record.h"
#include "gateway/worker/secrets/echo.h"

/* A head is parsed when its first bytes come, and then not again until it is whole. */
static bool worth_parsing(const struct peer *peer, size_t *scanned)
{
	bool fresh = !*scanned;

	return peer->in.size && (http_head_is_ready(buffer_view(&peer->in), scanned) || fresh);
}

/*
 * RFC 9113 3.4: a server of HTTP/2 opens with its settings. It has then understood nothing that it
 * was sent, so that can be sent again.
 */
static bool start_over_in_http2(struct conn *conn)
{
	if (!conn->client.copy || !http2_is_server_preface(buffer_view(&conn->flow.server.in)))
		return false;
	peer_rewind(&conn->client);
	return pool_start_anew(conn);
}

/* The server has closed, or spoken out of turn, between two exchanges. */
static bool lose_idle_server(struct conn *conn)
{
	if (conn->pooled && conn->flow.received && !pool_keeps_http1(conn))
		return pool_drop_flow(conn);
	if (conn->flow.server.broken && !conn->flow.received && conn->role != ROLE_PROXY)
		return conn_end(conn, "reset", NULL);
	if (conn->role != ROLE_PROXY)
		return error_response_nothing(conn, NULL, NULL);
	flow_close(&conn->flow, NULL, NULL);
	return true;
}

static const char *problem_of(const struct peer *peer)
{
	return peer->stream ? peer->stream->problem : NULL;
}

/*
 * A flow that has been used may be closing just as it is used again. A client of HTTP/1 knows that
 * by the close, and tries again. One of HTTP/2 must be told that it may (RFC 9110 9.2.2).
 */
static bool take_request(struct conn *conn, const struct http_request *request)
{
	struct exchange *exchange = conn->exchange;
	const struct flow *flow;
	bool is_safe;

	exchange->scanned = 0;
	exchange->to_head = cursor_is(request->method, "HEAD");
	is_safe = exchange->to_head || cursor_is(request->method, "GET");
	if (conn->pooled && conn->flow.state != FLOW_OPEN && !pool_lend(conn, request))
		return conn->stage != STAGE_HTTP;
	flow = conn->flow.carrier ?: &conn->flow;
	exchange->unlogged = false;
	if (conn->client.stream)
		http2_stream_allow_retry(conn->client.stream, is_safe && flow->received);
	if (conn->role == ROLE_PROXY)
		proxy_request_handle(conn, request);
	else
		request_pass(conn, request);
	return true;
}

static bool await_request(struct conn *conn)
{
	struct peer *client = &conn->client, *server = &conn->flow.server;
	enum io io = IO_DONE;

	if (conn->flow.state == FLOW_OPEN && (server->in.size || peer_fill(server) != IO_WAIT))
		return start_over_in_http2(conn) || lose_idle_server(conn);
	for (; io == IO_DONE; io = peer_fill(client)) {
		if (worth_parsing(client, &conn->exchange->scanned)) {
			http_unparsed struct http_request request;
			enum parse parse = http_parse_request(buffer_view(&client->in), &request);

			if (parse == PARSE_INVALID)
				return request_refuse_malformed(conn, request.head.problem);
			if (parse == PARSE_DONE)
				return take_request(conn, &request);
		}
	}
	/* Some clients end a body with a spare line end, which begins no request. */
	if (!client->in.size || cursor_is(buffer_view(&client->in), "\r\n"))
		return io != IO_WAIT && ending_lose_idle_client(conn, io == IO_FAILED);
	if (io != IO_WAIT)
		return request_refuse_malformed(conn, "the request was cut short");
	if (!conn->deadline_ms)
		conn_enter(conn, STAGE_HTTP, CONN_HANDSHAKE_MS);
	return false;
}

/* Returns true if the connection has left this stage. */
static bool send_request(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct peer *client = &conn->client;
	struct flaw flaw = { 0 };

	if (exchange->request == REQUEST_BODY) {
		enum io io = message_body_send(conn, &flaw);

		if (flaw.misused)
			return request_refuse_unread(conn, &(struct denial){ REASON_SECRET_MISUSE },
						     flaw.misused);
		if (flaw.malformed)
			return request_refuse_malformed(
				conn, client->stream ? "a trailer is malformed"
						     : "the chunked body is malformed");
		if (io == IO_WAIT)
			return conn->stage != STAGE_HTTP;
		/* The server has had none of it, and so will not answer. */
		if (io != IO_DONE && exchange->filter && exchange->filter->holds_head)
			return request_refuse_malformed(conn, "the request was cut short");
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

static bool is_checked_until_close(const struct exchange *exchange)
{
	return exchange->echo && exchange->echo->framing == ECHO_UNTIL_CLOSE;
}

/* False if the response cannot be checked. */
static bool pass_head(struct conn *conn, const struct http_response *response)
{
	struct exchange *exchange = conn->exchange;

	if (exchange->echo)
		return echo_head(exchange->echo, response, exchange->to_head, &conn->client.out);
	buffer_add_cursor(&conn->client.out, response->head.bytes);
	return true;
}

/* One that has no room for another field passes as it is. */
static bool pass_head_as_last(struct conn *conn, const struct http_response *response)
{
	auto_buffer struct buffer text = { 0 };
	http_unparsed struct http_response last;

	forward_write_last_response(&response->head, &text);
	if (http_parse_response(buffer_view(&text), conn->exchange->to_head, &last) != PARSE_DONE)
		return pass_head(conn, response);
	return pass_head(conn, &last);
}

/* Passes a response's head on, and returns true. */
static bool take_response(struct conn *conn, const struct http_response *response)
{
	struct exchange *exchange = conn->exchange;

	if (response->status == 101 &&
	    (exchange->upgrade == UPGRADE_NONE || (conn->flow.inspect && !response->websocket)))
		return error_response_failure(conn, "reset",
					      "the server switched to a protocol not asked for");
	/* RFC 9110 15.5.9: the server had given up on the connection before the request came. */
	if (response->status == 408 && pool_repeat(conn))
		return true;
	pool_take_answer(conn);
	peer_drop_copy(&conn->client);
	response_record_add(conn, response);
	if (conn->client.stream)
		http2_stream_allow_retry(conn->client.stream, false);
	if (!(exchange->client_leaves && response->status >= 200 ? pass_head_as_last(conn, response)
								 : pass_head(conn, response)))
		return error_response_failure(conn, "uncheckable", exchange->echo->problem);
	if (response->status == 101) {
		exchange->response = RESPONSE_SWITCHED;
	} else if (response->status >= 200) {
		exchange->response = RESPONSE_BODY;
		exchange->accepted = response->status < 300;
		exchange->last |= response->head.last || exchange->request != REQUEST_SENT ||
				  is_checked_until_close(exchange);
		http_body_start(&exchange->response_body, &response->head);
		exchange->until_close = response->head.framing == HTTP_UNTIL_CLOSE;
	}
	exchange->scanned = 0;
	flow_count(&conn->flow, 0, response->head.bytes.size);
	buffer_consume(&conn->flow.server.in, response->head.bytes.size);
	return true;
}

static bool await_response(struct conn *conn)
{
	struct peer *server = &conn->flow.server;
	enum io io = peer_flush(&conn->client);

	for (; io == IO_DONE; io = peer_fill(server)) {
		if (start_over_in_http2(conn))
			return true;
		if (worth_parsing(server, &conn->exchange->scanned)) {
			http_unparsed struct http_response response;
			enum parse parse = http_parse_response(buffer_view(&server->in),
							       conn->exchange->to_head, &response);

			if (parse == PARSE_INVALID)
				return error_response_failure(
					conn, "reset", "the server's reply is not sound HTTP/1.x");
			if (parse == PARSE_DONE)
				return take_response(conn, &response);
		}
	}
	if (io != IO_WAIT && !server->in.size && pool_repeat(conn))
		return true;
	if (problem_of(server))
		return error_response_failure(conn, "reset",
					      "the server's reply is not sound HTTP/2");
	/* The client sees what it would have without us, and can tell a stale connection by it. */
	if (io == IO_END)
		return error_response_nothing(conn, conn->client.ended ? NULL : "reset", NULL);
	return io == IO_FAILED && conn_end(conn, "reset", NULL);
}

static bool pass_response(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;
	struct flaw flaw = { 0 };
	struct peer *server = &conn->flow.server;
	enum io io = message_body_receive(conn, &flaw);
	bool client_leaves = exchange->client_leaves;

	if (server->stream && server->stream->grpc_status) {
		response_record_add_grpc(conn, server->stream->grpc_status);
		server->stream->grpc_status = 0;
	}
	if (io == IO_WAIT)
		return false;
	if (flaw.uncheckable)
		return conn_end(conn, "uncheckable", flaw.uncheckable);
	/* Only a reset tells this client that the body is not whole. */
	if (io == IO_END && is_checked_until_close(exchange))
		return conn_end(conn, "reset", "the server closed in mid-body");
	if (io == IO_FAILED)
		return conn_end(conn, "reset",
				flaw.malformed ? "the server's chunked body is malformed" : NULL);
	if (io == IO_END && !exchange->until_close)
		return error_response_nothing(conn, "reset", "the server closed in mid-body");
	exchange->answered = io == IO_DONE;
	/* A server that accepts early still wants the body. One that refuses may read it as a
	 * request. */
	if (io == IO_DONE && exchange->request == REQUEST_BODY && exchange->accepted)
		return false;
	/* RFC 9113 8.1: on a stream that is how a server says that it has heard enough. */
	if (exchange->request != REQUEST_SENT && !server->stream)
		return error_response_nothing(conn, "reset",
					      "the exchange ended before the request's body did");
	if (io == IO_END || exchange->last || exchange->request != REQUEST_SENT)
		return error_response_nothing(conn, NULL, NULL);
	exchange_free(exchange);
	if (conn->client.stream)
		return error_response_nothing(conn, NULL, NULL);
	pool_take_back(conn, NULL);
	if (!client_leaves)
		return true;
	parked_keep_warm(conn);
	return error_response_nothing(conn, NULL, NULL);
}

/* Nothing leaves before the request's record is written. One write serves a whole turn. */
static bool await_record(struct conn *conn)
{
	if (conn->exchange->verdict == VERDICT_QUEUED) {
		conn->exchange->verdict = VERDICT_AWAITED;
		return conn_defer(conn);
	}
	conn->exchange->verdict = VERDICT_WRITTEN;
	return log_commit(conn->flow.proxy->log) || conn_end(conn, "ended", NULL);
}

bool exchange_step(struct conn *conn)
{
	struct exchange *exchange = conn->exchange;

	if (problem_of(&conn->client))
		return request_refuse_malformed(conn, problem_of(&conn->client));
	if (exchange->request == REQUEST_AWAITED)
		return await_request(conn);
	if (exchange->verdict != VERDICT_WRITTEN)
		return await_record(conn);
	/* gRPC resets a call that has had its answer, and curl waits for no end of the stream. */
	if (exchange->answered && conn->flow.server.stream && conn->client.broken)
		return conn_end(conn, NULL, NULL);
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

static struct masker masker_for(const struct flow *flow)
{
	struct proxy *proxy = flow->proxy;

	return echo_scope_masker(&proxy->echoes, proxy->secrets, &proxy->judge, flow->to);
}

bool exchange_judge_again(const struct conn *conn)
{
	const struct exchange *exchange = conn->exchange;
	secret_set checked = exchange->echo ? exchange->echo->masker.secrets : 0;

	if (conn->flow.state != FLOW_OPEN || exchange->request == REQUEST_AWAITED)
		return true;
	/* A response cannot begin to be checked for a secret in mid-stream. */
	return !(masker_for(&conn->flow).secrets & ~checked) && request_judge_again(conn);
}

/* RFC 9110 10.1.1: a client may wait for leave to send the body that the head is held for. */
static void prepare_filter(struct conn *conn, const struct http_head *head)
{
	struct body_filter *filter = conn->exchange->filter;
	bool expects = false;

	filter->chunked = head->framing == HTTP_CHUNKED;
	for (size_t i = 0; i < head->field_count; i++)
		expects |= cursor_is_nocase(head->fields[i].name, "expect");
	if (expects && filter->holds_head && head->minor)
		buffer_add_text(&conn->client.out, "HTTP/1.1 100 Continue\r\n\r\n");
}

void exchange_queue_head(struct conn *conn, const struct http_request *request, struct cursor head)
{
	struct exchange *exchange = conn->exchange;
	struct masker masker = masker_for(&conn->flow);

	(conn->flow.carrier ?: &conn->flow)->had_request = true;
	exchange->head_size = request->head.bytes.size;
	if (exchange->filter)
		prepare_filter(conn, &request->head);
	if (!masker.secrets) {
		buffer_add_cursor(&exchange->head, head);
		return;
	}
	exchange->echo = mem_alloc(sizeof(struct echo));
	exchange->echo->masker = masker;
	echo_request(exchange->echo, head, &exchange->head);
}

size_t exchange_held(const struct exchange *exchange)
{
	return exchange->head.capacity + exchange->judged.capacity +
	       body_filter_held(exchange->filter) +
	       (exchange->echo ? echo_held(exchange->echo) : 0);
}

void exchange_free(struct exchange *exchange)
{
	if (exchange->echo)
		echo_free(exchange->echo);
	free(exchange->echo);
	body_filter_free(exchange->filter);
	buffer_free(&exchange->head);
	buffer_free(&exchange->judged);
	*exchange = (struct exchange){ REQUEST_AWAITED };
}
