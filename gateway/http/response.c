/*
 * Response heads. They are read tolerantly, but their end must be certain: a body that was taken
 * for a head could pose as the 101 that ends all checking.
 */
#include "base/ascii.h"
#include "gateway/http/syntax.h"

/* RFC 9112 4. Servers leave out the reason phrase, and the space before it. */
static const char *read_status_line(struct cursor line, struct http_response *response)
{
	struct cursor version, code;
	uint64_t minor, status;

	if (!cursor_accept(&line, "HTTP/1.") || !cursor_take(&line, 1, &version) ||
	    !cursor_decimal(&version, 9, &minor) || !cursor_span(&line, ascii_is_blank).size ||
	    !cursor_take(&line, 3, &code) || !cursor_decimal(&code, 999, &status) || status < 100 ||
	    (line.size && !cursor_span(&line, ascii_is_blank).size))
		return "the first line is not HTTP/1.1 STATUS";
	if (!http_all_are(line, http_is_text))
		return "the first line holds a control character";
	response->head.minor = (unsigned int)minor;
	response->status = (unsigned int)status;
	return NULL;
}

/* RFC 9112 6.3, rule 5: the same number may be repeated. */
static const char *read_length(struct http_head *head)
{
	struct http_elements lengths = { head, HTTP_CONTENT_LENGTH };
	struct cursor element;
	bool found = false;
	uint64_t length;

	while (http_elements_next(&lengths, &element)) {
		if (!cursor_is_decimal(element, INT64_MAX, &length))
			return "Content-Length is not a plain number";
		if (found && length != head->length)
			return "there are two different values of Content-Length";
		head->length = length;
		found = true;
	}
	return found ? NULL : "Content-Length is not a plain number";
}

/* RFC 9112 6.3, rule 4 */
static const char *read_codings(struct http_head *head)
{
	struct http_elements codings = { head, HTTP_TRANSFER_ENCODING };
	struct cursor coding;

	head->framing = HTTP_UNTIL_CLOSE;
	while (http_elements_next(&codings, &coding)) {
		if (head->framing == HTTP_CHUNKED)
			return "chunked is not the last Transfer-Encoding";
		if (cursor_is_nocase(coding, "chunked"))
			head->framing = HTTP_CHUNKED;
	}
	return NULL;
}

/* RFC 9112 6.1 and 6.3 */
static const char *read_framing(const struct http_controls *controls, struct http_head *head)
{
	bool has_length = controls->count[HTTP_CONTENT_LENGTH];

	if (controls->count[HTTP_TRANSFER_ENCODING]) {
		if (has_length)
			return "there is both a Content-Length and a Transfer-Encoding";
		return head->minor ? read_codings(head) : "HTTP/1.0 has no Transfer-Encoding";
	}
	if (has_length)
		return read_length(head);
	head->framing = HTTP_UNTIL_CLOSE;
	return NULL;
}

static const char *read_meaning(struct http_response *response, bool to_head)
{
	struct http_head *head = &response->head;
	unsigned int status = response->status;
	struct http_controls controls;
	const char *problem = NULL;

	http_read_controls(head, &controls);
	response->websocket = status == 101 && http_upgrades_to_websocket(&controls);
	/* RFC 9112 6.3, rule 1: these have no body, whatever their fields say. */
	if (status >= 200 && status != 204 && status != 304 && !to_head)
		problem = read_framing(&controls, head);
	head->last = status >= 200 &&
		     (head->framing == HTTP_UNTIL_CLOSE || http_is_last(head, &controls));
	return problem;
}

enum parse http_parse_response(struct cursor input, bool to_head, struct http_response *response)
{
	struct http_head *head = &response->head;
	struct http_line start;
	struct cursor rest;
	enum parse result;

	memset(response, 0, offsetof(struct http_response, head.fields));
	head->tolerant = true;
	result = http_read_start(input, head, &rest, &start);
	if (result == PARSE_DONE)
		result = http_conclude(head, read_status_line(start.text, response));
	if (result == PARSE_DONE)
		result = http_read_fields(input, head, rest);
	if (result == PARSE_DONE)
		result = http_conclude(head, read_meaning(response, to_head));
	return result;
}
