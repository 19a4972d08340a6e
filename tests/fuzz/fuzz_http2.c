/*
 * Frames from a client and from a server, each piece after a byte for its side and two for its
 * length. Every stream of the client's is passed to the server, and its response back.
 */
#include "gateway/worker/io/http2_session.h"
#include "tests/fuzz/fuzz.h"

#define EXCHANGES_MAX 256

struct side {
	struct peer peer;
	struct buffer text; /* all that was read from it */
};

static struct exchange {
	struct side client, server;
} exchanges[EXCHANGES_MAX];
static size_t count;
static struct event *wake;

static void accept_stream(void *to_server, struct http2_stream *stream)
{
	struct exchange *exchange;

	if (count == EXCHANGES_MAX)
		return;
	exchange = &exchanges[count++];
	http2_stream_attach(stream, &exchange->client.peer, wake);
	http2_stream_attach(http2_stream_new(to_server, 0), &exchange->server.peer, wake);
}

static void pass(struct side *from, struct side *to)
{
	while (peer_fill(&from->peer) == IO_DONE) {
		http2_stream_write(to->peer.stream, buffer_view(&from->peer.in));
		buffer_move(&from->text, &from->peer.in);
	}
	if (http2_stream_await_end(from->peer.stream, NULL) == IO_DONE)
		http2_stream_finish(to->peer.stream);
}

/* A reader of HTTP/1 finds nothing after the message, and finds it whole if the stream was. */
static void check_body(struct cursor text, const struct http_head *head, bool whole)
{
	struct http_body body;
	size_t size;

	assert(head->framing != HTTP_UNTIL_CLOSE);
	fuzz_must(cursor_skip(&text, head->bytes.size));
	for (http_body_start(&body, head); cursor_skip(&text, body.data);) {
		enum parse parse;

		body.data = 0;
		if (http_body_is_done(&body)) {
			assert(!text.size && (whole || head->framing == HTTP_SIZED));
			return;
		}
		parse = http_body_frame(&body, text, &size);
		if (parse == PARSE_INVALID)
			return;
		if (parse == PARSE_MORE || !cursor_skip(&text, size))
			break;
	}
	assert(!whole);
}

static void check(const struct exchange *exchange)
{
	const struct http2_stream *server = exchange->server.peer.stream;
	struct cursor text = buffer_view(&exchange->client.text);
	struct http_response response;
	struct http_request request;

	if (http_parse_request(text, &request) == PARSE_DONE) {
		assert(request.form != HTTP_ABSOLUTE_FORM && !request.upgrade &&
		       !request.head.last);
		if (request.form == HTTP_ORIGIN_FORM)
			check_body(text, &request.head, exchange->client.peer.stream->ended);
	}
	text = buffer_view(&exchange->server.text);
	while (http_parse_response(text, server->to_head, &response) == PARSE_DONE) {
		assert(response.status != 101);
		if (response.status >= 200) {
			check_body(text, &response.head, server->ended);
			return;
		}
		fuzz_must(cursor_skip(&text, response.head.bytes.size));
	}
}

static void send_all(struct http2_session *session)
{
	auto_buffer struct buffer out = { 0 };

	http2_session_send(session, &out, SIZE_MAX);
}

static void fuzz(struct cursor input)
{
	struct http2_session *sessions[2];
	struct cursor piece;
	uint8_t side;

	if (!wake)
		wake = event_new(event_base_new(), -1, 0, NULL, NULL);
	sessions[1] = http2_session_new(wake, NULL, NULL);
	sessions[0] = http2_session_new(wake, accept_stream, sessions[1]);
	while (cursor_u8(&input, &side) && cursor_vector(&input, 2, &piece)) {
		http2_session_receive(sessions[side & 1], piece);
		for (size_t i = 0; i < count; i++) {
			pass(&exchanges[i].client, &exchanges[i].server);
			pass(&exchanges[i].server, &exchanges[i].client);
		}
		send_all(sessions[0]);
		send_all(sessions[1]);
	}
	http2_session_free(sessions[1]);
	for (; count; count--) {
		struct exchange *exchange = &exchanges[count - 1];

		check(exchange);
		peer_close(&exchange->server.peer, false);
		peer_close(&exchange->client.peer, false);
		buffer_free(&exchange->client.text);
		buffer_free(&exchange->server.text);
	}
	send_all(sessions[0]);
	http2_session_lose(sessions[0]);
	assert(!sessions[0]->held && !sessions[0]->stream_count);
	http2_session_free(sessions[0]);
}
