/*
 * Bodies, and the chunked coding (RFC 9112 7.1). Framing is taken one whole line at a time, so no
 * byte of a line is passed on before all of it has been checked.
 *
 *   CHUNK_LINE --size > 0--> (data) CHUNK_END --> CHUNK_LINE
 *   CHUNK_LINE --size 0----> TRAILERS --field--> TRAILERS --empty line--> FINISHED
 *
 * A body that is not chunked is FINISHED from the start, with only its data to come.
 */
#include <sys/param.h>

#include "base/ascii.h"
#include "gateway/http/syntax.h"
#include "policy/overrides.h"

/* What fits in 64 bits. Leading zeros count, as they do for Go's server. */
#define SIZE_DIGITS_MAX 16

enum {
	FINISHED,
	CHUNK_LINE,
	CHUNK_END,
	TRAILERS,
};

void http_body_start(struct http_body *body, const struct http_head *head)
{
	*body = (struct http_body){ .state = FINISHED, .tolerant = head->tolerant };
	if (head->framing == HTTP_CHUNKED)
		body->state = CHUNK_LINE;
	else
		body->data = head->framing == HTTP_SIZED ? head->length : UINT64_MAX;
}

void http_body_expect_trailers(struct http_body *body)
{
	body->state = TRAILERS;
}

bool http_body_is_done(const struct http_body *body)
{
	return body->state == FINISHED && !body->data;
}

static bool read_size(struct cursor *from, uint64_t *size)
{
	struct cursor digits = cursor_span(from, ascii_is_hex);

	return digits.size <= SIZE_DIGITS_MAX && http_is_hex(digits, INT64_MAX, size);
}

/* A token, or a quoted string (RFC 9110 5.6.4). */
static bool skip_value(struct cursor *from)
{
	if (!cursor_accept(from, "\""))
		return cursor_span(from, http_is_token).size;
	while (!cursor_accept(from, "\"")) {
		cursor_accept(from, "\\");
		if (!cursor_skip(from, 1))
			return false;
	}
	return true;
}

/* Consumes `mark` with any space around it (RFC 9110 5.6.3). */
static bool accept_spaced(struct cursor *from, const char *mark)
{
	struct cursor rest = *from;

	cursor_span(&rest, ascii_is_blank);
	if (!cursor_accept(&rest, mark))
		return false;
	cursor_span(&rest, ascii_is_blank);
	*from = rest;
	return true;
}

/* RFC 9112 7.1.1 */
static bool are_extensions(struct cursor rest)
{
	while (accept_spaced(&rest, ";"))
		if (!cursor_span(&rest, http_is_token).size ||
		    (accept_spaced(&rest, "=") && !skip_value(&rest)))
			return false;
	return !rest.size;
}

static bool read_chunk_line(struct http_body *body, struct cursor line)
{
	if (!http_all_are(line, http_is_text) || !read_size(&line, &body->data))
		return false;
	body->state = body->data ? CHUNK_END : TRAILERS;
	if (!body->tolerant)
		return are_extensions(line);
	cursor_span(&line, ascii_is_blank);
	return !line.size || cursor_accept(&line, ";");
}

/* RFC 9110 6.5.1: a server that merges trailers into the head must find nothing new to obey. */
static bool read_trailer(struct http_body *body, const struct http_line *line)
{
	struct http_field field;

	body->framing_size += (uint32_t)line->bytes.size;
	if (!line->text.size) {
		body->state = FINISHED;
		return true;
	}
	return !http_read_field(line, body->tolerant, &field) &&
	       (body->tolerant ||
		(http_role_of(field.name) == HTTP_ORDINARY && !overrides_is_field(field.name)));
}

static bool read_line(struct http_body *body, const struct http_line *line)
{
	switch (body->state) {
	case CHUNK_LINE:
		return read_chunk_line(body, line->text);
	case CHUNK_END:
		body->state = CHUNK_LINE;
		return !line->text.size;
	default:
		return read_trailer(body, line);
	}
}

/* The most bytes that the next line may have, with its end. */
static size_t line_limit(const struct http_body *body)
{
	switch (body->state) {
	case CHUNK_LINE:
		return HTTP_CHUNK_LINE_MAX;
	case CHUNK_END:
		return strlen("\r\n");
	case TRAILERS:
		return HTTP_TRAILERS_MAX - body->framing_size;
	default:
		return 0;
	}
}

enum parse http_body_frame(struct http_body *body, struct cursor input, size_t *size)
{
	size_t limit = line_limit(body);
	struct cursor window = cursor_of(input.data, MIN(input.size, limit));
	struct http_body next = *body;
	struct http_line line;

	if (!http_next_line(&window, &line))
		return input.size < limit ? PARSE_MORE : PARSE_INVALID;
	if ((line.bare && !body->tolerant) || !read_line(&next, &line))
		return PARSE_INVALID;
	*body = next;
	*size = line.bytes.size;
	return PARSE_DONE;
}

void http_add_chunk(struct buffer *out, struct cursor data)
{
	if (!data.size)
		return;
	buffer_printf(out, "%zx\r\n", data.size);
	buffer_add_cursor(out, data);
	buffer_add_text(out, "\r\n");
}
