/* A stream's life, and what it receives. */
#include <event2/buffer.h>
#include <nghttp2/nghttp2.h>
#include <sys/param.h>

#include "base/memory.h"
#include "gateway/worker/io/http2_session.h"

#define PIECE_SIZE 16384
/* About what the stream itself and its peer's owner take. */
#define OVERHEAD 3072

static size_t total_widening;

static size_t unread(const struct http2_stream *stream)
{
	return stream->data ? evbuffer_get_length(stream->data) : 0;
}

static void account(struct http2_stream *stream)
{
	size_t held = OVERHEAD + http2_block_held(&stream->block) + stream->head.capacity +
		      unread(stream) + stream->trailers.capacity + stream->text.capacity +
		      stream->text_trailers.capacity;

	http2_session_charge(stream->session, stream->held, held);
	stream->held = held;
}

void http2_stream_wake_peer(struct http2_stream *stream)
{
	account(stream);
	if (stream->peer)
		event_active(stream->wake, 0, 0);
}

static void wake_session(struct http2_stream *stream)
{
	account(stream);
	stream->has_news = true;
	if (stream->session)
		event_active(stream->session->wake, 0, 0);
}

struct http2_stream *http2_stream_new(struct http2_session *session, int32_t id)
{
	struct http2_stream *stream = mem_alloc(sizeof(*stream));

	stream->session = session;
	stream->id = id;
	stream->to_client = session->accept;
	stream->reset_code = stream->to_client ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL;
	TAILQ_INSERT_TAIL(&session->streams, stream, link);
	session->stream_count++;
	return stream;
}

static void free_if_done(struct http2_stream *stream)
{
	if (stream->peer || !stream->closed)
		return;
	if (stream->session) {
		TAILQ_REMOVE(&stream->session->streams, stream, link);
		stream->session->stream_count--;
	}
	http2_session_charge(stream->session, stream->held, 0);
	total_widening -= stream->widening;
	http2_block_free(&stream->block);
	buffer_free(&stream->head);
	buffer_free(&stream->trailers);
	buffer_free(&stream->text);
	buffer_free(&stream->text_trailers);
	if (stream->data)
		evbuffer_free(stream->data);
	free(stream);
}

void http2_stream_attach(struct http2_stream *stream, struct peer *peer, struct event *wake)
{
	*peer = (struct peer){ .fd = -1, .stream = stream };
	stream->peer = peer;
	stream->wake = wake;
	stream->accepted = true;
}

/* A client's stream gets its owner once there is a request, or a fault, to log. */
static void announce(struct http2_stream *stream)
{
	if (!stream->accepted)
		stream->session->accept(stream->session->context, stream);
	http2_stream_wake_peer(stream);
}

static void reset(struct http2_stream *stream, uint32_t code)
{
	if (!stream->reset_by_us)
		nghttp2_submit_rst_stream(stream->session->nghttp2, 0, stream->id, code);
	stream->reset_by_us = true;
}

/* RFC 9113 8.1.1 */
void http2_stream_refuse(struct http2_stream *stream, const char *problem)
{
	if (stream->problem)
		return;
	stream->problem = problem;
	announce(stream);
}

static bool is_sound(struct http2_stream *stream, const char *problem)
{
	if (problem) {
		http2_stream_refuse(stream, problem);
		reset(stream, NGHTTP2_PROTOCOL_ERROR);
	}
	return !stream->problem;
}

bool http2_stream_take_field(struct http2_stream *stream, struct cursor name, struct cursor value)
{
	const char *problem = http2_add_field(&stream->block, name, value);

	account(stream);
	return is_sound(stream, problem);
}

static const char *write_head(struct http2_stream *stream, bool ended)
{
	const struct http2_block *block = &stream->block;

	if (stream->head.size > HTTP_HEAD_MAX)
		return "there are too many interim responses";
	if (!stream->to_client)
		return http2_write_response(block, ended, stream->to_head, &stream->head,
					    &stream->shape);
	stream->to_head = cursor_is(buffer_view(&block->pseudo[HTTP2_METHOD]), "HEAD");
	stream->grpc = block->grpc;
	return http2_write_request(block, ended, &stream->head, &stream->shape);
}

void http2_stream_take_block(struct http2_stream *stream, bool ended)
{
	if (stream->has_head) {
		http2_write_trailers(&stream->block, &stream->trailers);
		stream->grpc_status = stream->block.grpc_status;
	} else if (is_sound(stream, write_head(stream, ended))) {
		stream->has_head = !stream->shape.interim;
	}
	http2_block_free(&stream->block);
	announce(stream);
}

/* RFC 9113 8.1.1: a byte beyond the length would be the start of another message in HTTP/1. */
void http2_stream_take_data(struct http2_stream *stream, struct cursor data)
{
	bool fits =
		stream->has_head && (stream->shape.chunked || data.size <= stream->shape.length);

	if (!is_sound(stream, fits ? NULL : "the body is longer than its Content-Length"))
		return;
	if (!stream->shape.chunked)
		stream->shape.length -= data.size;
	if (!stream->peer)
		return;
	if (!stream->data)
		stream->data = mem_check(evbuffer_new());
	if (evbuffer_add(stream->data, data.data, data.size))
		abort();
	http2_stream_wake_peer(stream);
}

void http2_stream_take_end(struct http2_stream *stream)
{
	bool whole = stream->has_head && !stream->shape.length;

	stream->ended = is_sound(stream, whole ? NULL : "the message ends too early");
	http2_stream_wake_peer(stream);
}

void http2_stream_take_close(struct http2_stream *stream, uint32_t code)
{
	stream->closed = true;
	if (stream->peer && !(stream->ended && stream->sent_end))
		stream->peer->broken = true;
	if (stream->asker && code && code <= NGHTTP2_HTTP_1_1_REQUIRED)
		stream->asker->reset_code = code;
	http2_stream_wake_peer(stream);
	free_if_done(stream);
}

/*
 * A stream that is being read gets up to a quarter of what is free. A new one gets a little, to
 * save round trips, but not from the last half: it may only be going to wait.
 */
void http2_stream_widen(struct http2_stream *stream)
{
	size_t spare = HTTP2_WIDENING_MAX - (total_widening - stream->widening);
	size_t advance = stream->read ? 0 : (spare - MIN(spare, HTTP2_WIDENING_MAX / 2)) / 32;
	size_t widening = MAX(advance, MIN(4 * stream->read, spare / 4));
	nghttp2_session *nghttp2 = stream->session->nghttp2;
	int32_t window;

	if (widening < 2 * stream->widening + PIECE_SIZE / 4)
		return;
	/* nghttp2's idea of the window changes when our settings are acknowledged, so we only add.
	 */
	window = nghttp2_session_get_stream_effective_local_window_size(nghttp2, stream->id);
	nghttp2_session_set_local_window_size(nghttp2, 0, stream->id,
					      window + (int32_t)(widening - stream->widening));
	total_widening += widening - stream->widening;
	stream->widening = widening;
}

void http2_stream_advance(struct http2_stream *stream)
{
	bool abandoned =
		!stream->peer && !(stream->finished && (stream->to_client || stream->ended));

	stream->has_news = false;
	if (stream->closed || stream->reset_by_us)
		return;
	if (abandoned || !http2_stream_submit(stream)) {
		if (stream->id)
			reset(stream, stream->reset_code);
		else
			http2_stream_take_close(stream, NGHTTP2_INTERNAL_ERROR);
	} else if (!stream->peer && stream->sent_end && !stream->ended) {
		/* RFC 9113 8.1: the response is whole, and the rest of the request is not wanted.
		 */
		reset(stream, NGHTTP2_NO_ERROR);
	} else if (stream->unacknowledged && !stream->ended) {
		http2_stream_widen(stream);
		nghttp2_session_consume_stream(stream->session->nghttp2, stream->id,
					       stream->unacknowledged);
		stream->unacknowledged = 0;
	}
}

static void read_data(struct http2_stream *stream, struct buffer *in)
{
	size_t size = MIN(unread(stream), PIECE_SIZE);
	struct cursor data;

	if (!size)
		return;
	data = cursor_of(mem_check(evbuffer_pullup(stream->data, (ssize_t)size)), size);
	if (stream->shape.chunked)
		http_add_chunk(in, data);
	else
		buffer_add_cursor(in, data);
	evbuffer_drain(stream->data, size);
	stream->unacknowledged += size;
	stream->read += size;
	if (!stream->ended)
		wake_session(stream);
}

static bool has_failed(const struct http2_stream *stream)
{
	return !stream->ended && (stream->closed || stream->problem);
}

enum io http2_stream_read(struct http2_stream *stream)
{
	struct buffer *in = &stream->peer->in;
	size_t before = in->size;

	buffer_move(in, &stream->head);
	read_data(stream, in);
	if (stream->shape.chunked && stream->ended && !unread(stream) && !stream->end_was_read) {
		buffer_add_text(in, stream->trailers.size ? "0\r\n" : "0\r\n\r\n");
		buffer_move(in, &stream->trailers);
		stream->end_was_read = true;
	}
	account(stream);
	if (in->size > before)
		return IO_DONE;
	if (has_failed(stream) || (stream->to_client && stream->peer->broken))
		return IO_FAILED;
	/* The end of a request is not that of a connection, which a server would be told of. */
	return stream->to_client && stream->ended && stream->finished ? IO_END : IO_WAIT;
}

enum io http2_stream_await_end(struct http2_stream *stream, struct buffer *trailers)
{
	if (!stream->ended)
		return has_failed(stream) ? IO_FAILED : IO_WAIT;
	if (trailers)
		buffer_move(trailers, &stream->trailers);
	return IO_DONE;
}

void http2_stream_write(struct http2_stream *stream, struct cursor text)
{
	buffer_add_cursor(&stream->text, text);
	stream->peer->blocked = stream->text.size > HTTP_TRAILERS_MAX;
	wake_session(stream);
}

void http2_stream_finish(struct http2_stream *stream)
{
	if (stream->finished)
		return;
	stream->finished = true;
	wake_session(stream);
}

void http2_stream_allow_retry(struct http2_stream *stream, bool allowed)
{
	if (allowed || stream->reset_code == NGHTTP2_REFUSED_STREAM)
		stream->reset_code = allowed ? NGHTTP2_REFUSED_STREAM : NGHTTP2_INTERNAL_ERROR;
}

void http2_stream_close(struct http2_stream *stream)
{
	stream->peer = NULL;
	stream->asker = NULL;
	wake_session(stream);
	free_if_done(stream);
}
