#include "gateway/worker/aws/chunks.h"

#include <sys/param.h>

#include "base/ascii.h"
#include "gateway/http/syntax.h"

#define LINE_SIZE_MAX 1024

static enum parse next_line(struct cursor *from, struct http_line *line)
{
	struct cursor window = cursor_of(from->data, MIN(from->size, LINE_SIZE_MAX));

	if (!http_next_line(&window, line))
		return from->size < LINE_SIZE_MAX ? PARSE_MORE : PARSE_INVALID;
	return cursor_skip(from, line->bytes.size) ? PARSE_DONE : PARSE_INVALID;
}

static bool is_signature(struct cursor text)
{
	return cursor_span(&text, ascii_is_hex).size == AWS_HEX_SIZE && !text.size;
}

/* For a line whose text ends with a signature. */
static void add_signed_line(const struct aws_chunks *chunks, const struct http_line *line,
			    struct buffer *out)
{
	buffer_add(out, line->text.data, line->text.size - AWS_HEX_SIZE);
	buffer_add_text(out, chunks->signer.last.text);
	buffer_add_text(out, line->bare ? "\n" : "\r\n");
}

static enum parse pass_chunk(struct aws_chunks *chunks, const struct http_line *line,
			     struct cursor *in, struct buffer *out)
{
	struct cursor text = line->text, digits = cursor_span(&text, ascii_is_hex), data;
	uint64_t size;

	if (!http_is_hex(digits, AWS_CHUNK_MAX, &size) ||
	    !cursor_accept(&text, ";chunk-signature=") || !is_signature(text))
		return PARSE_INVALID;
	if (!cursor_take(in, size, &data) || (size && in->size < strlen("\r\n")))
		return PARSE_MORE;
	if (size && !cursor_accept(in, "\r\n"))
		return PARSE_INVALID;
	aws_sign_chunk(&chunks->signer, data);
	add_signed_line(chunks, line, out);
	buffer_add_cursor(out, data);
	buffer_add_text(out, size ? "\r\n" : "");
	chunks->past_data = !size;
	return PARSE_DONE;
}

/* Clients differ over line ends and empty lines here, so those pass as they came. */
static enum parse pass_trailer(struct aws_chunks *chunks, const struct http_line *line,
			       struct buffer *out)
{
	struct cursor text = line->text;

	chunks->trailer_size += line->bytes.size;
	if (chunks->trailer_size > HTTP_TRAILERS_MAX || (text.size && !chunks->has_trailer))
		return PARSE_INVALID;
	if (!cursor_accept(&text, "x-amz-trailer-signature:")) {
		buffer_add_cursor(&chunks->trailers, text);
		buffer_add_text(&chunks->trailers, text.size ? "\n" : "");
		buffer_add_cursor(out, line->bytes);
		return PARSE_DONE;
	}
	if (!is_signature(text))
		return PARSE_INVALID;
	aws_sign_trailers(&chunks->signer, buffer_view(&chunks->trailers));
	add_signed_line(chunks, line, out);
	chunks->has_trailer = false;
	return PARSE_DONE;
}

bool aws_chunks_add(struct aws_chunks *chunks, struct cursor data, struct buffer *out)
{
	buffer_add_cursor(&chunks->held, data);
	for (;;) {
		struct cursor in = buffer_view(&chunks->held);
		struct http_line line;
		enum parse parse = next_line(&in, &line);

		if (parse == PARSE_DONE)
			parse = chunks->past_data ? pass_trailer(chunks, &line, out)
						  : pass_chunk(chunks, &line, &in, out);
		if (parse != PARSE_DONE)
			return parse == PARSE_MORE;
		buffer_consume(&chunks->held, chunks->held.size - in.size);
	}
}

bool aws_chunks_are_complete(const struct aws_chunks *chunks)
{
	return chunks->past_data && !chunks->has_trailer && !chunks->held.size;
}

void aws_chunks_free(struct aws_chunks *chunks)
{
	explicit_bzero(&chunks->signer, sizeof(chunks->signer));
	buffer_free(&chunks->held);
	buffer_free(&chunks->trailers);
}
