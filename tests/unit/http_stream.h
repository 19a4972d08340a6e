/*
 * Drives the HTTP framer over a connection's bytes as a flow does, and writes down what it read:
 *
 *   GET /path?query host <body>
 *   200 <body>
 *
 * A line for each message, and last "invalid" or "more" unless the input ends between two. In
 * paths, hosts and bodies, any byte that would blur this is %XX.
 */
#pragma once

#include <assert.h>
#include <sys/param.h>

#include "gateway/http/http.h"
#include "tests/unit/wire.h"

struct stream {
	bool responses;
	uint64_t seed; /* for the sizes of the pieces that arrive; with 0 all arrives at once */
	struct cursor arrived; /* and is not yet consumed; the rest of the input follows it */
	size_t scanned;
	bool in_body;
	struct http_body body;
	struct buffer *story;
};

static inline void stream_tell(struct stream *stream, struct cursor bytes, const char *after)
{
	uint8_t byte;

	while (cursor_u8(&bytes, &byte)) {
		const char *digits = "0123456789ABCDEF";
		const char escape[] = { '%', digits[byte >> 4], digits[byte & 15] };

		if (byte > ' ' && byte < 0x7f && !strchr("%<>", byte))
			buffer_add(stream->story, &byte, 1);
		else
			buffer_add(stream->story, escape, sizeof(escape));
	}
	buffer_add_text(stream->story, after);
}

static inline enum parse stream_head(struct stream *stream, size_t *size)
{
	static struct http_request request;
	static struct http_response response;
	const struct http_head *head = stream->responses ? &response.head : &request.head;
	enum parse result;

	if (!http_head_is_ready(stream->arrived, &stream->scanned))
		return PARSE_MORE;
	result = stream->responses ? http_parse_response(stream->arrived, false, &response)
				   : http_parse_request(stream->arrived, &request);
	assert(result != PARSE_MORE && (result == PARSE_INVALID) == (head->problem != NULL));
	if (result != PARSE_DONE)
		return result;
	if (stream->responses) {
		buffer_printf(stream->story, "%u <", response.status);
	} else {
		stream_tell(stream, request.method, " ");
		stream_tell(stream, request.path, "");
		stream_tell(stream, request.query, " ");
		stream_tell(stream, request.authority.size ? request.authority : request.host,
			    " <");
	}
	http_body_start(&stream->body, head);
	stream->in_body = true;
	stream->scanned = 0;
	*size = head->bytes.size;
	return PARSE_DONE;
}

static inline enum parse stream_step(struct stream *stream)
{
	enum parse result = PARSE_DONE;
	size_t size = 0;

	if (!stream->in_body) {
		result = stream_head(stream, &size);
	} else if (http_body_is_done(&stream->body)) {
		buffer_add_text(stream->story, ">\n");
		stream->in_body = false;
	} else if (stream->body.data) {
		size = MIN(stream->body.data, stream->arrived.size);
		stream_tell(stream, cursor_of(stream->arrived.data, size), "");
		stream->body.data -= size;
		result = size ? PARSE_DONE : PARSE_MORE;
	} else {
		result = http_body_frame(&stream->body, stream->arrived, &size);
	}
	if (!cursor_skip(&stream->arrived, size))
		abort();
	return result;
}

static inline void stream_read(struct cursor input, bool responses, uint64_t seed,
			       struct buffer *story)
{
	struct stream stream = { responses, seed, cursor_of(input.data, 0), .story = story };
	size_t left = input.size, most = seed ? 1 + seed % 40 : 0;
	enum parse result = PARSE_MORE;

	while (result == PARSE_MORE && left) {
		size_t piece = most ? 1 + wire_random(&stream.seed, MIN(most, left)) : left;

		stream.arrived.size += piece;
		left -= piece;
		do
			result = stream_step(&stream);
		while (result == PARSE_DONE);
	}
	if (result == PARSE_INVALID)
		buffer_add_text(story, "invalid");
	else if (stream.in_body || stream.arrived.size)
		buffer_add_text(story, "more");
}
