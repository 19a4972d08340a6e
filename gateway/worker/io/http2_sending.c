/* Takes the HTTP/1.1 that a stream's peer was given apart, and hands it to nghttp2. */
#include <nghttp2/nghttp2.h>
#include <sys/param.h>

#include "base/memory.h"
#include "gateway/worker/io/http2_session.h"

/* A list of fields as nghttp2 takes it. */
struct fields {
	struct buffer list;
	nghttp2_nv *items;
	size_t count;
};

static void index_fields(struct fields *fields)
{
	struct cursor list = buffer_view(&fields->list), name, value;

	while (http2_next_field(&list, &name, &value)) {
		fields->items = mem_grow(fields->items, fields->count, sizeof(*fields->items));
		fields->items[fields->count++] =
			(nghttp2_nv){ (uint8_t *)name.data, (uint8_t *)value.data, name.size,
				      value.size };
	}
}

static void free_fields(struct fields *fields)
{
	buffer_free(&fields->list);
	free(fields->items);
}

static void unblock(struct http2_stream *stream)
{
	if (stream->peer && stream->peer->blocked &&
	    (!stream->sent_head || stream->text.size <= HTTP_TRAILERS_MAX)) {
		stream->peer->blocked = false;
		http2_stream_wake_peer(stream);
	}
}

/* Moves data from the text to `to`, which has `room`. Returns how much, or -1 for bad framing. */
static ssize_t unframe(struct http2_stream *stream, uint8_t *to, size_t room)
{
	struct cursor text = buffer_view(&stream->text), piece;
	struct http_body *body = &stream->body;
	size_t filled = 0, size;

	while (text.size && !http_body_is_done(body)) {
		bool is_data = body->data;
		enum parse parse = is_data ? PARSE_DONE : http_body_frame(body, text, &size);

		if (parse == PARSE_INVALID)
			return -1;
		if (is_data)
			size = MIN(MIN(text.size, body->data), room - filled);
		if (parse == PARSE_MORE || !size || !cursor_take(&text, size, &piece))
			break;
		if (is_data) {
			memcpy(to + filled, piece.data, size);
			filled += size;
			body->data -= size;
		} else if (body->framing_size) {
			buffer_add_cursor(&stream->text_trailers, piece);
		}
	}
	buffer_consume(&stream->text, stream->text.size - text.size);
	/* See http2_stream_await_end(). */
	if (http_body_is_done(body))
		buffer_move(&stream->text_trailers, &stream->text);
	return (ssize_t)filled;
}

static uint32_t end_data(struct http2_stream *stream)
{
	auto_with(free_fields) struct fields fields = { 0 };

	http2_list_trailers(buffer_view(&stream->text_trailers), &fields.list);
	index_fields(&fields);
	if (fields.count && !nghttp2_submit_trailer(stream->session->nghttp2, stream->id,
						    fields.items, fields.count))
		return NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
	return NGHTTP2_DATA_FLAG_EOF;
}

static ssize_t provide_data(nghttp2_session *nghttp2, int32_t id, uint8_t *to, size_t room,
			    uint32_t *flags, nghttp2_data_source *source, void *context)
{
	struct http2_stream *stream = source->ptr;
	ssize_t size = unframe(stream, to, room);
	bool whole = stream->until_close ? !stream->text.size : http_body_is_done(&stream->body);

	unblock(stream);
	if (size >= 0 && stream->finished && whole) {
		*flags |= end_data(stream);
	} else if (size < 0 || (!size && stream->finished)) {
		stream->reset_by_us = true;
		nghttp2_submit_rst_stream(nghttp2, 0, id, stream->reset_code);
		return NGHTTP2_ERR_DEFERRED;
	} else if (!size) {
		return NGHTTP2_ERR_DEFERRED;
	}
	return size;
}

/* A head that has no body waits until it is known whether the stream ends with it. */
static enum parse submit_final(struct http2_stream *stream, const struct http_head *head,
			       struct fields *fields)
{
	const nghttp2_data_provider provider = { { .ptr = stream }, provide_data };
	const nghttp2_data_provider *data = &provider;
	nghttp2_session *nghttp2 = stream->session->nghttp2;
	int result;

	http_body_start(&stream->body, head);
	stream->until_close = head->framing == HTTP_UNTIL_CLOSE;
	if (http_body_is_done(&stream->body) && stream->text.size == head->bytes.size) {
		if (!stream->finished)
			return PARSE_MORE;
		data = NULL;
	}
	index_fields(fields);
	if (stream->to_client)
		result = nghttp2_submit_response(nghttp2, stream->id, fields->items, fields->count,
						 data);
	else
		result = nghttp2_submit_request(nghttp2, NULL, fields->items, fields->count, data,
						stream);
	if (result < 0)
		return PARSE_INVALID;
	if (!stream->to_client)
		stream->id = result;
	stream->sent_head = true;
	buffer_consume(&stream->text, head->bytes.size);
	return PARSE_DONE;
}

static enum parse submit_request(struct http2_stream *stream)
{
	auto_with(free_fields) struct fields fields = { 0 };
	http_unparsed struct http_request request;
	enum parse parse = http_parse_request(buffer_view(&stream->text), &request);

	if (parse != PARSE_DONE)
		return parse;
	stream->to_head = cursor_is(request.method, "HEAD");
	http2_list_request(&request, &fields.list);
	return submit_final(stream, &request.head, &fields);
}

static enum parse submit_response(struct http2_stream *stream)
{
	auto_with(free_fields) struct fields fields = { 0 };
	http_unparsed struct http_response response;
	enum parse parse =
		http_parse_response(buffer_view(&stream->text), stream->to_head, &response);

	if (parse != PARSE_DONE)
		return parse;
	if (!http2_list_response(&response, &fields.list))
		return PARSE_INVALID;
	if (response.status >= 200)
		return submit_final(stream, &response.head, &fields);
	index_fields(&fields);
	nghttp2_submit_headers(stream->session->nghttp2, 0, stream->id, NULL, fields.items,
			       fields.count, NULL);
	buffer_consume(&stream->text, response.head.bytes.size);
	return PARSE_DONE;
}

bool http2_stream_submit(struct http2_stream *stream)
{
	enum parse parse = PARSE_DONE;

	if (stream->sent_head)
		nghttp2_session_resume_data(stream->session->nghttp2, stream->id);
	while (!stream->sent_head && stream->text.size && parse == PARSE_DONE)
		parse = stream->to_client ? submit_response(stream) : submit_request(stream);
	unblock(stream);
	return parse != PARSE_INVALID && (stream->sent_head || !stream->finished);
}
