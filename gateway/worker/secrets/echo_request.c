/* Makes a request ask only for a response that can be checked. */
#include "gateway/http/syntax.h"
#include "gateway/worker/secrets/echo.h"

/*
 * Even gzip, which the decoder could undo, is not asked for. The size of a compressed response, as
 * HEAD tells it, would show how well the sandbox's own text in it matches the secret (BREACH).
 */
static bool asks_for_coding(struct cursor name)
{
	return http_name_is(name, "accept-encoding") || http_name_is(name, "a-im") ||
	       http_name_is(name, "sec-websocket-extensions") ||
	       http_name_is(name, "connect-accept-encoding");
}

static bool asks_for_bytes(const struct http_field *field)
{
	return (http_name_is(field->name, "range") || http_name_is(field->name, "x-ms-range")) &&
	       range_is_in_bytes(field->value);
}

/* RFC 9110 14.2: a server may ignore Range, so a client can take the whole for several ranges. */
static void write_range(struct echo *echo, const struct http_field *field, struct buffer *out)
{
	if (echo->range.kind != RANGE_NONE || !range_parse(field->value, &echo->range))
		return;
	buffer_add_cursor(out, field->name);
	buffer_add_text(out, ": ");
	echo->margin = needles_reach(echo->masker.needles, echo->masker.secrets);
	range_add_widened(out, echo->range, echo->margin);
	buffer_add_text(out, "\r\n");
}

/* RFC 9110 10.1.4: all else that TE can list is a coding. */
static void write_te(struct cursor list, struct buffer *out)
{
	struct cursor element;

	while (http_next_element(&list, &element))
		if (cursor_is_nocase(element, "trailers")) {
			buffer_add_text(out, "TE: trailers\r\n");
			return;
		}
}

void echo_request(struct echo *echo, struct cursor head, struct buffer *out)
{
	struct http_field field;
	struct http_line line;

	if (!http_next_line(&head, &line))
		abort();
	echo->old_client = line.text.size && line.text.data[line.text.size - 1] == '0';
	buffer_add_cursor(out, line.bytes);
	while (http_next_line(&head, &line) && !http_read_field(&line, false, &field)) {
		if (asks_for_bytes(&field) && !echo->asks_for_object)
			write_range(echo, &field, out);
		else if (http_name_is(field.name, "te"))
			write_te(field.value, out);
		else if (http_name_is(field.name, "grpc-accept-encoding"))
			buffer_add_text(out, "grpc-accept-encoding: identity\r\n");
		else if (!asks_for_coding(field.name))
			buffer_add_cursor(out, line.bytes);
	}
	/* RFC 9110 12.5.3: without the field, any coding would be acceptable. */
	buffer_add_text(out, "Accept-Encoding: identity\r\n\r\n");
}

void echo_request_object(struct echo *echo, struct cursor head, struct buffer *out)
{
	echo->asks_for_object = true;
	echo->range = (struct range){ RANGE_NONE };
	echo_request(echo, head, out);
}

void echo_note_signature(struct echo *echo, const char *signature)
{
	echo->signature.gate = NEEDLE_GATE_MAX;
	buffer_add_text(&echo->signature.text, signature);
	buffer_printf(&echo->signature.replacement, "%0*d", (int)strlen(signature), 0);
	echo->masker.own = &echo->signature;
}
