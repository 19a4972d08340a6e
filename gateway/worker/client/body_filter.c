/*
 * What the check lets pass goes back to the front of the client's buffer, and leaves from there
 * through conn_send() like any other byte, so budgets count what the server gets.
 */
#include "gateway/worker/client/body_filter.h"

#include <sys/param.h>

#include "gateway/worker/client/conn.h"

#define PIECE_SIZE 65536

static size_t total_whole;

bool body_filter_make_room(struct body_filter *filter, size_t size)
{
	if (size > BODY_FILTER_WHOLE_MAX - total_whole)
		return false;
	total_whole += size;
	filter->whole += size;
	return true;
}

void body_filter_give_room_back(struct body_filter *filter)
{
	total_whole -= filter->whole;
	filter->whole = 0;
}

static bool take(struct conn *conn, struct cursor data, bool last)
{
	struct body_filter *filter = conn->exchange->filter;
	auto_buffer struct buffer out = { 0 };

	if (!filter->take(filter, conn, data, last, &out))
		return false;
	if (filter->chunked)
		http_add_chunk(&filter->passed, buffer_view(&out));
	else
		buffer_move(&filter->passed, &out);
	return true;
}

bool body_filter_data(struct conn *conn)
{
	struct http_body *body = &conn->exchange->request_body;
	struct cursor data = buffer_view(&conn->client.in);

	data.size = MIN(data.size, body->data);
	if (!take(conn, data, false))
		return false;
	body->data -= data.size;
	buffer_consume(&conn->client.in, data.size);
	return true;
}

/* The chunks are cut anew, so of the client's framing only the trailers pass. */
bool body_filter_framing(struct conn *conn, size_t size)
{
	const struct http_body *body = &conn->exchange->request_body;
	struct body_filter *filter = conn->exchange->filter;

	if (!filter->finished && (body->framing_size || http_body_is_done(body))) {
		filter->finished = true;
		if (!take(conn, cursor_of_text(""), true))
			return false;
		buffer_add_text(&filter->passed, filter->chunked ? "0\r\n" : "");
	}
	if (filter->finished)
		buffer_add(&filter->passed, buffer_view(&conn->client.in).data, size);
	buffer_consume(&conn->client.in, size);
	return true;
}

void body_filter_release(struct conn *conn)
{
	struct body_filter *filter = conn->exchange->filter;
	struct buffer *in = &conn->client.in, piece = { 0 };

	if (filter->holds_head || !filter->passed.size || filter->cleared)
		return;
	filter->cleared = MIN(filter->passed.size, PIECE_SIZE);
	buffer_add(&piece, buffer_view(&filter->passed).data, filter->cleared);
	buffer_consume(&filter->passed, filter->cleared);
	buffer_move(&piece, in);
	buffer_move(in, &piece);
	if (!filter->passed.size)
		body_filter_give_room_back(filter);
}

size_t body_filter_held(const struct body_filter *filter)
{
	if (!filter)
		return 0;
	return filter->held + (filter->whole ? 0 : filter->passed.capacity);
}

void body_filter_free(struct body_filter *filter)
{
	if (!filter)
		return;
	body_filter_give_room_back(filter);
	buffer_free(&filter->passed);
	filter->free(filter);
}
