/* Takes a response's body out of the server's framing, masks it, and puts it into the client's. */
#include <sys/param.h>

#include "gateway/worker/secrets/echo.h"

static enum echo_step refuse(struct echo *echo, const char *problem)
{
	echo->problem = problem;
	return ECHO_UNCHECKABLE;
}

static struct cursor without_margins(struct echo *echo, struct cursor masked)
{
	size_t skipped = MIN(masked.size, echo->skip);
	size_t passed = MIN(masked.size - skipped, echo->pass);

	echo->skip -= skipped;
	echo->pass -= passed;
	return cursor_of(masked.data + skipped, passed);
}

static void frame(struct echo *echo, struct cursor masked, struct buffer *out)
{
	if (echo->partial)
		masked = without_margins(echo, masked);
	if (echo->framing == ECHO_CHUNKED)
		http_add_chunk(out, masked);
	else
		buffer_add_cursor(echo->framing == ECHO_GATHERED ? &echo->gathered : out, masked);
}

static enum echo_step pass_text(struct echo *echo, struct cursor text, struct buffer *out)
{
	auto_buffer struct buffer masked = { 0 };

	if (echo->partial && __builtin_sub_overflow(echo->expected, text.size, &echo->expected))
		return refuse(echo, "the response is longer than its Content-Range");
	if (echo->verbatim) {
		buffer_add_cursor(out, text);
		return ECHO_AGAIN;
	}
	if (echo->grpc) {
		buffer_add_cursor(&echo->grpc->in, text);
		return ECHO_AGAIN;
	}
	/* A download needs no copy in between. */
	if (echo->framing == ECHO_SAME_LENGTH && !echo->partial) {
		masker_add(&echo->masker, text, out);
		return ECHO_AGAIN;
	}
	masker_add(&echo->masker, text, &masked);
	frame(echo, buffer_view(&masked), out);
	return ECHO_AGAIN;
}

void echo_trailers(struct echo *echo, struct cursor lines, struct buffer *out)
{
	echo->masker.keep_length = false;
	masker_apply(&echo->masker, lines, out);
}

static enum echo_step finish(struct echo *echo, struct buffer *out)
{
	auto_buffer struct buffer masked = { 0 };

	if (!decoder_is_complete(&echo->decoder))
		return refuse(echo, "the response's compressed data is cut short");
	if (echo->grpc && !grpc_is_complete(echo->grpc))
		return refuse(echo, "the response ends inside a gRPC message");
	if (echo->expected)
		return refuse(echo, "the response is shorter than its Content-Range");
	masker_finish(&echo->masker, &masked);
	frame(echo, buffer_view(&masked), out);
	if (echo->framing == ECHO_CHUNKED) {
		buffer_add_text(out, "0\r\n");
		echo_trailers(echo, buffer_view(&echo->trailers), out);
		buffer_add_text(out, echo->trailers.size ? "" : "\r\n");
	} else if (echo->framing == ECHO_GATHERED) {
		buffer_add_cursor(out, buffer_view(&echo->head));
		buffer_printf(out, "Content-Length: %zu\r\n\r\n", echo->gathered.size);
		buffer_add_cursor(out, buffer_view(&echo->gathered));
	}
	echo->finished = true;
	return ECHO_DONE;
}

/* RFC 9112 7.1.1: a chunk's extensions are for one hop, and end here with its line. */
static enum echo_step read_framing(struct echo *echo, struct cursor *in)
{
	struct cursor line;
	size_t size;
	enum parse parse = http_body_frame(&echo->body, *in, &size);

	if (parse == PARSE_MORE)
		return ECHO_NEEDS_INPUT;
	if (parse == PARSE_INVALID || !cursor_take(in, size, &line))
		return ECHO_MALFORMED;
	if (echo->body.framing_size)
		buffer_add_cursor(&echo->trailers, line);
	return ECHO_AGAIN;
}

static enum echo_step read_data(struct echo *echo, struct cursor *in, struct buffer *out)
{
	size_t size = MIN(MIN(in->size, echo->body.data), DECODER_PIECE_SIZE);
	struct cursor data;

	if (!size || !cursor_take(in, size, &data))
		return ECHO_NEEDS_INPUT;
	echo->body.data -= size;
	if (!echo->decoder.count)
		return pass_text(echo, data, out);
	decoder_feed(&echo->decoder, data);
	return ECHO_AGAIN;
}

static enum echo_step read_frames(struct echo *echo, struct cursor *in, struct buffer *out)
{
	enum parse parse = websocket_step(&echo->websocket, &echo->masker, in, out);

	if (parse == PARSE_INVALID)
		return refuse(echo, "a WebSocket frame cannot be checked for secrets");
	return parse == PARSE_DONE ? ECHO_AGAIN : ECHO_NEEDS_INPUT;
}

static enum parse read_messages(struct echo *echo, struct buffer *out)
{
	auto_buffer struct buffer masked = { 0 };
	enum parse parse = grpc_step(echo->grpc, &echo->masker, &masked, &echo->problem);

	frame(echo, buffer_view(&masked), out);
	return parse;
}

enum echo_step echo_body(struct echo *echo, struct cursor *in, bool ended, struct buffer *out)
{
	auto_buffer struct buffer decoded = { 0 };
	enum parse parse = echo->grpc ? read_messages(echo, out) : PARSE_MORE;

	if (parse != PARSE_MORE)
		return parse == PARSE_DONE ? ECHO_AGAIN : ECHO_UNCHECKABLE;
	parse = decoder_step(&echo->decoder, &decoded);
	if (echo->finished)
		return ECHO_DONE;
	if (echo->framing == ECHO_WEBSOCKET)
		return read_frames(echo, in, out);
	if (parse == PARSE_INVALID)
		return refuse(echo, "the response's compressed data is damaged");
	if (parse == PARSE_DONE)
		return pass_text(echo, buffer_view(&decoded), out);
	if (http_body_is_done(&echo->body) || (echo->until_close && ended && !in->size))
		return finish(echo, out);
	return echo->body.data ? read_data(echo, in, out) : read_framing(echo, in);
}

size_t echo_held(const struct echo *echo)
{
	return echo->masker.held.capacity + decoder_held(&echo->decoder) + echo->head.capacity +
	       echo->gathered.capacity + echo->trailers.capacity + grpc_held(echo->grpc);
}

void echo_free(struct echo *echo)
{
	masker_free(&echo->masker);
	decoder_free(&echo->decoder);
	grpc_free(echo->grpc);
	buffer_free(&echo->signature.text);
	buffer_free(&echo->signature.replacement);
	buffer_free(&echo->head);
	buffer_free(&echo->gathered);
	buffer_free(&echo->trailers);
}
