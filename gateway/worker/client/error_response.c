#include "gateway/worker/client/error_response.h"

#include "base/ascii.h"
#include "gateway/worker/client/pool.h"
#include "gateway/worker/client/request.h"
#include "gateway/worker/verdict/hint.h"

/* Closing on unread bytes sends a reset, which can destroy the answer (RFC 9112 section 9.6). */
#define LINGER_MS 2000

bool error_response_nothing(struct conn *conn, const char *error, const char *detail)
{
	conn->unclean = conn->flow.server.truncated;
	request_abandon(conn);
	if (conn->exchange->request == REQUEST_AWAITED)
		pool_take_back(conn, error);
	flow_close(&conn->flow, error, detail);
	return conn_enter(conn, STAGE_ANSWER, conn->unasked ? LINGER_MS : CONN_HANDSHAKE_MS);
}

/* gRPC's clients show nothing of a body, and take a failure from a head that stands for trailers.
 */
static void respond_in_grpc(struct conn *conn, const char *status, const char *word,
			    const struct buffer *body)
{
	enum {
		PERMISSION_DENIED = 7,
		UNAVAILABLE = 14
	};
	struct cursor message = cursor_trim(buffer_view(body), ascii_is_space);
	struct buffer *out = &conn->client.out;
	uint8_t byte;

	buffer_printf(out,
		      "HTTP/1.1 200 OK\r\nContent-Type: application/grpc\r\nContent-Length: 0\r\n"
		      "X-Outgate-Reason: %s\r\ngrpc-status: %d\r\ngrpc-message: ",
		      word, status[0] == '4' ? PERMISSION_DENIED : UNAVAILABLE);
	while (cursor_u8(&message, &byte))
		buffer_printf(out, byte < ' ' || byte > '~' || byte == '%' ? "%%%02X" : "%c", byte);
	buffer_add_text(out, "\r\n\r\n");
}

/*
 * Many clients show only the status line of a refused CONNECT, so it tells the story too. It holds
 * nothing but our own words and a canonical name.
 */
static void respond(struct conn *conn, const char *status, const char *word, struct buffer *body)
{
	if (conn->client.stream && conn->client.stream->grpc) {
		respond_in_grpc(conn, status, word, body);
		return;
	}
	buffer_printf(&conn->client.out,
		      "HTTP/1.1 %s (outgate: %s %s)\r\n"
		      "Content-Type: text/plain; charset=utf-8\r\n"
		      "Content-Length: %zu\r\n"
		      "X-Content-Type-Options: nosniff\r\n"
		      "X-Outgate-Reason: %s\r\n"
		      "Connection: close\r\n\r\n%s",
		      status, attempt_target(conn->flow.to).text, word, body->size, word,
		      conn->exchange->to_head ? "" : buffer_text(body));
}

bool error_response_denial(struct conn *conn, const struct denial *denial,
			   const struct judged_request *request)
{
	auto_buffer struct buffer body = { 0 };
	const char *reason = reason_name(denial->reason);

	buffer_printf(&body, "outgate denied %s: %s (%s).\n", attempt_target(conn->flow.to).text,
		      reason, denial->detail ? denial->detail : reason_meaning(denial->reason));
	if (denial->limit)
		buffer_printf(&body, "The limit is: %s\n", denial->limit);
	hint_answer_denial(conn->flow.proxy, conn->flow.to, denial, request, &body);
	respond(conn, denial->reason == REASON_BAD_REQUEST ? "400 Bad Request" : "403 Forbidden",
		reason, &body);
	return error_response_nothing(conn, "denied", NULL);
}

bool error_response_failure(struct conn *conn, const char *error, const char *detail)
{
	auto_buffer struct buffer body = { 0 };

	buffer_printf(&body, "outgate allowed %s, but could not reach it: %s (%s).\n",
		      attempt_target(conn->flow.to).text, error, detail);
	hint_answer_failure(error, detail, &body);
	respond(conn, strcmp(error, "timeout") == 0 ? "504 Gateway Timeout" : "502 Bad Gateway",
		error, &body);
	return error_response_nothing(conn, error, detail);
}

bool error_response_step(struct conn *conn)
{
	struct peer *client = &conn->client;
	bool was_shut = client->shut;
	enum io io;

	/* Clients drop an answer that comes before their question. */
	if (conn->unasked && !client->in.size && peer_fill(client) == IO_WAIT)
		return false;
	conn->unasked = false;

	io = peer_shut(client, !conn->unclean);
	if (io == IO_DONE && !was_shut)
		conn_enter(conn, STAGE_ANSWER, LINGER_MS);
	for (; io == IO_DONE; io = peer_fill(client))
		buffer_free(&client->in);
	return io != IO_WAIT && conn_end(conn, NULL, NULL);
}

void error_response_time_out(struct conn *conn)
{
	if (!conn->unasked) {
		conn_end(conn, NULL, NULL);
		return;
	}
	conn->unasked = false;
	conn_enter(conn, STAGE_ANSWER, LINGER_MS);
}
