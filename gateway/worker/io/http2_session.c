#include "gateway/worker/io/http2_session.h"

#include <malloc.h>
#include <nghttp2/nghttp2.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/units.h"

#define TOO_MANY_CONTINUATIONS (-905) /* from those releases of nghttp2 that have a limit too */

static size_t total_held;

void http2_session_charge(struct http2_session *session, size_t before, size_t after)
{
	total_held += after - before;
	if (session)
		session->held += after - before;
}

static void *counted_realloc(void *old, size_t size, void *session)
{
	size_t before = malloc_usable_size(old);
	void *new = mem_resize(old, MAX(size, 1), 1);

	http2_session_charge(session, before, malloc_usable_size(new));
	return new;
}

static void *counted_malloc(size_t size, void *session)
{
	return counted_realloc(NULL, size, session);
}

static void *counted_calloc(size_t count, size_t size, void *session)
{
	void *new = mem_check(calloc(count, size));

	http2_session_charge(session, 0, malloc_usable_size(new));
	return new;
}

static void counted_free(void *old, void *session)
{
	http2_session_charge(session, malloc_usable_size(old), 0);
	free(old);
}

static void stop_at_limit(struct http2_session *session, const char *limit)
{
	if (!session->problem && !session->limit)
		session->limit = limit;
	nghttp2_session_terminate_session(session->nghttp2, NGHTTP2_ENHANCE_YOUR_CALM);
}

/* Each reset takes a tick, and a client may run only so far ahead of the clock. */
static void ration_resets(struct http2_session *session)
{
	uint64_t now = units_now_ms() / (1000 / HTTP2_RESET_RATE);

	session->resets_spent_until = MAX(session->resets_spent_until, now) + 1;
	if (session->resets_spent_until - now > HTTP2_RESET_BURST)
		stop_at_limit(session, "http2_resets");
}

static struct http2_stream *stream_of(nghttp2_session *nghttp2, int32_t id)
{
	return nghttp2_session_get_stream_user_data(nghttp2, id);
}

static int on_begin_headers(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *context)
{
	struct http2_session *session = context;

	session->unfinished_head = frame->hd.stream_id;
	if (session->accept && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
		nghttp2_session_set_stream_user_data(
			nghttp2, frame->hd.stream_id,
			http2_stream_new(session, frame->hd.stream_id));
	return 0;
}

static int on_header(nghttp2_session *nghttp2, const nghttp2_frame *frame, const uint8_t *name,
		     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
		     void *context)
{
	struct http2_stream *stream = stream_of(nghttp2, frame->hd.stream_id);

	return stream && http2_stream_take_field(stream, cursor_of(name, name_size),
						 cursor_of(value, value_size))
		       ? 0
		       : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

/* Without this, nghttp2 would pass a message on that lacks the field. */
static int on_invalid_header(nghttp2_session *nghttp2, const nghttp2_frame *frame,
			     const uint8_t *name, size_t name_size, const uint8_t *value,
			     size_t value_size, uint8_t flags, void *context)
{
	return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_data(nghttp2_session *nghttp2, uint8_t flags, int32_t id, const uint8_t *data,
		   size_t size, void *context)
{
	struct http2_stream *stream = stream_of(nghttp2, id);

	/* Only a stream's own window holds its sender back, so that one which stalls stops no
	 * other. */
	nghttp2_session_consume_connection(nghttp2, size);
	if (stream)
		http2_stream_take_data(stream, cursor_of(data, size));
	return 0;
}

static bool ends_stream(const nghttp2_frame *frame)
{
	return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
	       frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
}

static int on_frame_received(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *context)
{
	struct http2_stream *stream = stream_of(nghttp2, frame->hd.stream_id);
	struct http2_session *session = context;

	session->has_settings |= frame->hd.type == NGHTTP2_SETTINGS;
	if (!stream)
		return 0;
	if (frame->hd.type == NGHTTP2_HEADERS) {
		session->unfinished_head = 0;
		http2_stream_take_block(stream, ends_stream(frame));
	}
	if (ends_stream(frame))
		http2_stream_take_end(stream);
	if (frame->hd.type == NGHTTP2_RST_STREAM && session->accept && !stream->sent_end)
		ration_resets(session);
	return 0;
}

static int on_frame_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *context)
{
	struct http2_stream *stream = stream_of(nghttp2, frame->hd.stream_id);
	struct http2_session *session = context;

	if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code && !session->limit)
		session->problem = "the connection breaks the rules of HTTP/2";
	if (frame->hd.type == NGHTTP2_RST_STREAM && session->accept &&
	    (!stream || !stream->reset_by_us || stream->problem))
		ration_resets(session);
	if (!stream)
		return 0;
	/* A reset that is not ours is nghttp2's, for a fault of the other side's. */
	if (frame->hd.type == NGHTTP2_RST_STREAM && !stream->reset_by_us)
		http2_stream_refuse(stream, "the stream breaks the rules of HTTP/2");
	if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
		http2_stream_widen(stream);
	stream->sent_end |= ends_stream(frame);
	if (ends_stream(frame))
		http2_stream_advance(stream);
	return 0;
}

static int on_stream_closed(nghttp2_session *nghttp2, int32_t id, uint32_t code, void *context)
{
	struct http2_stream *stream = stream_of(nghttp2, id);
	struct http2_session *session = context;

	if (session->unfinished_head == id)
		session->unfinished_head = 0;
	if (stream)
		http2_stream_take_close(stream, code);
	return 0;
}

static void start_nghttp2(struct http2_session *session)
{
	nghttp2_mem memory = { session, counted_malloc, counted_free, counted_calloc,
			       counted_realloc };
	nghttp2_session_callbacks *callbacks;
	nghttp2_option *options;

	if (nghttp2_session_callbacks_new(&callbacks) || nghttp2_option_new(&options))
		abort();
	nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
	nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
	nghttp2_option_set_no_auto_window_update(options, 1);
	nghttp2_option_set_max_outbound_ack(options, HTTP2_UNSENT_ACKS_MAX);
	nghttp2_option_set_max_send_header_block_length(options, 2 * HTTP_HEAD_MAX);
#ifdef NGHTTP2_RATIONS_RESETS
	/* Its own ration would also count the resets with which gRPC ends calls that were answered.
	 */
	nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);
#endif
#if NGHTTP2_VERSION_NUM >= 0x013200
	/* Servers do send values with space around them, and clients take those. */
	nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, !session->accept);
#endif
	if ((session->accept ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
		    &session->nghttp2, callbacks, session, options, &memory))
		abort();
	nghttp2_option_del(options);
	nghttp2_session_callbacks_del(callbacks);
}

struct http2_session *
http2_session_new(struct event *wake, void (*accept)(void *, struct http2_stream *), void *context)
{
	static const nghttp2_settings_entry to_client[] = {
		{ NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, HTTP2_STREAMS_MAX },
		{ NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_HEAD_MAX },
	}, to_server[] = {
		{ NGHTTP2_SETTINGS_ENABLE_PUSH, 0 },
		{ NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, HTTP2_SERVER_WINDOW },
	};
	struct http2_session *session = mem_alloc(sizeof(*session));

	*session = (struct http2_session){ .wake = wake, .accept = accept, .context = context };
	session->before_frame = accept ? NGHTTP2_CLIENT_MAGIC_LEN : 0;
	TAILQ_INIT(&session->streams);
	start_nghttp2(session);
	nghttp2_submit_settings(session->nghttp2, 0, accept ? to_client : to_server,
				accept ? ARRAY_SIZE(to_client) : ARRAY_SIZE(to_server));
	nghttp2_session_set_local_window_size(session->nghttp2, 0, 0, NGHTTP2_MAX_WINDOW_SIZE);
	return session;
}

static void check_memory(struct http2_session *session)
{
	if (total_held > HTTP2_MEMORY_MAX && session->held > session->checked_held)
		stop_at_limit(session, "http2_memory");
	session->checked_held = session->held;
}

/*
 * Follows the frames' headers (RFC 9113, 4.1), and cuts `bytes` short of the last byte of one that
 * is a CONTINUATION too many. Older releases of nghttp2 have no such limit, and its callbacks would
 * not count the frames of a head that it has refused.
 */
static bool cut_at_continuations(struct http2_session *session, struct cursor *bytes)
{
	struct cursor rest = *bytes;
	uint8_t *header = session->frame_header;

	for (;;) {
		size_t passed = MIN(session->before_frame, rest.size);

		session->before_frame -= passed;
		if (!cursor_skip(&rest, passed) ||
		    !cursor_u8(&rest, &header[session->frame_header_size]))
			return false;
		if (++session->frame_header_size < HTTP2_FRAME_HEADER_SIZE)
			continue;
		session->frame_header_size = 0;
		session->before_frame = (size_t)(header[0] << 16 | header[1] << 8 | header[2]);
		if (header[3] != NGHTTP2_CONTINUATION) {
			session->continuations = 0;
		} else if (++session->continuations > HTTP2_CONTINUATIONS_MAX) {
			bytes->size -= rest.size + 1;
			return true;
		}
	}
}

void http2_session_receive(struct http2_session *session, struct cursor bytes)
{
	ssize_t result;
	bool cut;

	if (session->problem || session->limit)
		return;
	cut = cut_at_continuations(session, &bytes);
	result = nghttp2_session_mem_recv(session->nghttp2, bytes.data, bytes.size);
	if (cut || result == TOO_MANY_CONTINUATIONS) {
		stop_at_limit(session, "http2_continuations");
	} else if (result == NGHTTP2_ERR_FLOODED) {
		stop_at_limit(session, "http2_acks");
	} else if (result < 0) {
		session->problem = "the connection does not speak HTTP/2";
		nghttp2_session_terminate_session(session->nghttp2, NGHTTP2_PROTOCOL_ERROR);
	}
	check_memory(session);
}

/* The body may free the stream that it is given. */
#define for_each_stream(session)                                                    \
	for (struct http2_stream *stream = TAILQ_FIRST(&(session)->streams), *next; \
	     stream && (next = TAILQ_NEXT(stream, link), true); stream = next)

void http2_session_send(struct http2_session *session, struct buffer *out, size_t most)
{
	const uint8_t *bytes;
	ssize_t size = 0;

	for_each_stream(session)
		if (stream->has_news)
			http2_stream_advance(stream);
	check_memory(session);
	while (out->size < most && (size = nghttp2_session_mem_send(session->nghttp2, &bytes)) > 0)
		buffer_add(out, bytes, (size_t)size);
	if (size < 0)
		session->problem = "HTTP/2 has failed";
}

bool http2_session_is_closing(const struct http2_session *session)
{
	return !session->nghttp2 || !nghttp2_session_check_request_allowed(session->nghttp2);
}

/* Until the server has named its limit, a second stream might be refused. */
bool http2_session_has_room(const struct http2_session *session)
{
	if (http2_session_is_closing(session))
		return false;
	if (!session->has_settings)
		return !session->stream_count;
	return session->stream_count <
	       nghttp2_session_get_remote_settings(session->nghttp2,
						   NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

void http2_session_say_goodbye(struct http2_session *session)
{
	if (session->said_goodbye)
		return;
	session->said_goodbye = true;
	event_active(session->wake, 0, 0);
	nghttp2_submit_goaway(session->nghttp2, 0,
			      nghttp2_session_get_last_proc_stream_id(session->nghttp2),
			      NGHTTP2_NO_ERROR, NULL, 0);
}

bool http2_session_is_over(const struct http2_session *session)
{
	return !nghttp2_session_want_read(session->nghttp2) &&
	       !nghttp2_session_want_write(session->nghttp2);
}

void http2_session_lose(struct http2_session *session)
{
	nghttp2_session_del(take_pointer(&session->nghttp2));
	for_each_stream(session)
		if (!stream->closed)
			http2_stream_take_close(stream, NGHTTP2_NO_ERROR);
}

void http2_session_free(struct http2_session *session)
{
	if (!session)
		return;
	http2_session_lose(session);
	for_each_stream(session)
		stream->session = NULL;
	free(session);
}
