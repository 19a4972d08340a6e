/* From HTTP/2's fields to HTTP/1.1. nghttp2 checks much of this first, but nothing rests on that.
 */
#include <ctype.h>

#include "gateway/http/http2.h"
#include "gateway/http/syntax.h"

static const char *const pseudo_names[HTTP2_PSEUDO_COUNT] = { ":method", ":scheme", ":authority",
							      ":path", ":status" };

/* RFC 9110 15. HTTP/2 has none, but clients of HTTP/1 show them to people. */
static const char *const status_lines[] = {
	"100 Continue",
	"200 OK",
	"201 Created",
	"202 Accepted",
	"204 No Content",
	"206 Partial Content",
	"301 Moved Permanently",
	"302 Found",
	"303 See Other",
	"304 Not Modified",
	"307 Temporary Redirect",
	"308 Permanent Redirect",
	"400 Bad Request",
	"401 Unauthorized",
	"403 Forbidden",
	"404 Not Found",
	"405 Method Not Allowed",
	"409 Conflict",
	"410 Gone",
	"413 Content Too Large",
	"416 Range Not Satisfiable",
	"422 Unprocessable Content",
	"429 Too Many Requests",
	"500 Internal Server Error",
	"502 Bad Gateway",
	"503 Service Unavailable",
	"504 Gateway Timeout",
};

static bool is_name(uint8_t byte)
{
	return http_is_token(byte) && !isupper(byte);
}

static bool stays_in_line(uint8_t byte)
{
	return byte && byte != '\r' && byte != '\n';
}

static bool stays_in_word(uint8_t byte)
{
	return byte > ' ';
}

static bool is_made_of(struct cursor bytes, bool (*test)(uint8_t byte))
{
	return bytes.size && http_all_are(bytes, test);
}

static struct cursor pseudo(const struct http2_block *block, enum http2_pseudo which)
{
	return buffer_view(&block->pseudo[which]);
}

static void add_line(struct buffer *out, struct cursor name, struct cursor value)
{
	buffer_add_cursor(out, name);
	buffer_add_text(out, ": ");
	buffer_add_cursor(out, value);
	buffer_add_text(out, "\r\n");
}

/* RFC 9113 8.3 */
static const char *add_pseudo(struct http2_block *block, struct cursor name, struct cursor value)
{
	for (size_t i = 0; i < HTTP2_PSEUDO_COUNT; i++)
		if (cursor_is(name, pseudo_names[i]) && !block->pseudo[i].size &&
		    is_made_of(value, stays_in_word)) {
			buffer_add_cursor(&block->pseudo[i], value);
			return NULL;
		}
	return "a header's name, or the value of a pseudo-header, is not sound";
}

uint8_t http2_read_grpc_status(struct cursor value)
{
	uint64_t status;

	return cursor_is_decimal(value, UINT8_MAX, &status) ? (uint8_t)status : 0;
}

const char *http2_add_field(struct http2_block *block, struct cursor name, struct cursor value)
{
	enum http_role role = http_role_of(name);
	struct cursor type = value;

	block->size += name.size + value.size + strlen(": \r\n");
	if (block->size > HTTP_HEAD_MAX)
		return "the headers are longer than 64 KiB";
	if (!is_made_of(name, is_name))
		return add_pseudo(block, name, value);
	/* RFC 9113 8.2.1 and 8.2.2 */
	if (!http_all_are(value, stays_in_line))
		return "a header holds a control character";
	if (role == HTTP_TRANSFER_ENCODING || role == HTTP_CONNECTION || role == HTTP_UPGRADE)
		return "a header belongs to an HTTP/1 connection";
	if (role == HTTP_CONTENT_LENGTH &&
	    (block->has_length || !cursor_is_decimal(value, INT64_MAX, &block->length)))
		return "Content-Length is not one plain number";
	block->has_length |= role == HTTP_CONTENT_LENGTH;
	if (cursor_is(name, "grpc-status"))
		block->grpc_status = http2_read_grpc_status(value);
	if (cursor_is(name, "content-type"))
		block->grpc = http_accept_nocase(&type, "application/grpc");
	/* RFC 9113 8.2.3. A Host that differs from :authority makes two, which the parser refuses.
	 */
	if (cursor_is(name, "cookie")) {
		buffer_add_text(&block->cookies, block->cookies.size ? "; " : "");
		buffer_add_cursor(&block->cookies, value);
	} else if (role != HTTP_HOST || !value.size ||
		   !cursor_equal(value, pseudo(block, HTTP2_AUTHORITY))) {
		add_line(&block->lines, name, value);
	}
	return NULL;
}

static void write_lines(const struct http2_block *block, const char *framing, struct buffer *out)
{
	buffer_add_cursor(out, buffer_view(&block->lines));
	if (block->cookies.size)
		add_line(out, cursor_of_text("cookie"), buffer_view(&block->cookies));
	buffer_add_text(out, framing);
	buffer_add_text(out, "\r\n");
}

/* RFC 9113 8.1.1. Whoever passes the body on holds it to `shape`. */
static void write_with_body(const struct http2_block *block, bool ended, bool says_empty,
			    struct buffer *out, struct http2_shape *shape)
{
	const char *framing = "";

	*shape = (struct http2_shape){ .chunked = !block->has_length && !ended,
				       .length = block->length };
	if (shape->chunked)
		framing = "Transfer-Encoding: chunked\r\n";
	else if (!block->has_length && says_empty)
		framing = "Content-Length: 0\r\n";
	write_lines(block, framing, out);
}

/* RFC 9113 8.3.1 and 8.5 */
const char *http2_write_request(const struct http2_block *block, bool ended, struct buffer *out,
				struct http2_shape *shape)
{
	struct cursor method = pseudo(block, HTTP2_METHOD), scheme = pseudo(block, HTTP2_SCHEME);
	struct cursor authority = pseudo(block, HTTP2_AUTHORITY), path = pseudo(block, HTTP2_PATH);
	bool is_tunnel = cursor_is(method, "CONNECT");

	if (!is_made_of(method, http_is_token))
		return ":method is not a token";
	if (!is_tunnel && !cursor_is_nocase(scheme, "https") && !cursor_is_nocase(scheme, "http"))
		return ":scheme is neither http nor https";
	if (!is_tunnel && !cursor_is(path, "*") && (!path.size || path.data[0] != '/'))
		return ":path is not a path";
	buffer_add_cursor(out, method);
	buffer_add_text(out, " ");
	buffer_add_cursor(out, is_tunnel ? authority : path);
	buffer_add_text(out, " HTTP/1.1\r\n");
	if (authority.size)
		add_line(out, cursor_of_text("Host"), authority);
	/* RFC 9110 8.6: servers may insist on a length where a body is usual. */
	write_with_body(block, ended || is_tunnel,
			cursor_is(method, "POST") || cursor_is(method, "PUT") ||
				cursor_is(method, "PATCH"),
			out, shape);
	return NULL;
}

static const char *reason_phrase(struct cursor code)
{
	for (size_t i = 0; i < ARRAY_SIZE(status_lines); i++)
		if (memcmp(status_lines[i], code.data, code.size) == 0)
			return status_lines[i] + code.size;
	return " ";
}

/* RFC 9113 8.3.2 and 8.6 */
const char *http2_write_response(const struct http2_block *block, bool ended, bool to_head,
				 struct buffer *out, struct http2_shape *shape)
{
	struct cursor code = pseudo(block, HTTP2_STATUS);
	uint64_t status;

	if (code.size != 3 || !cursor_is_decimal(code, 999, &status) || status < 100 ||
	    status == 101)
		return ":status is not a status";
	buffer_add_text(out, "HTTP/1.1 ");
	buffer_add_cursor(out, code);
	buffer_add_text(out, reason_phrase(code));
	buffer_add_text(out, "\r\n");
	if (status >= 200 && status != 204 && status != 304 && !to_head) {
		write_with_body(block, ended, true, out, shape);
		return NULL;
	}
	*shape = (struct http2_shape){ .interim = status < 200 };
	write_lines(block, "", out);
	return NULL;
}

void http2_write_trailers(const struct http2_block *block, struct buffer *out)
{
	write_lines(block, "", out);
}

size_t http2_block_held(const struct http2_block *block)
{
	return 2 * block->size;
}

void http2_block_free(struct http2_block *block)
{
	for (size_t i = 0; i < HTTP2_PSEUDO_COUNT; i++)
		buffer_free(&block->pseudo[i]);
	buffer_free(&block->lines);
	buffer_free(&block->cookies);
	*block = (struct http2_block){ 0 };
}

/* RFC 9113 4.1 and 6.5: after its length, the type SETTINGS, no flag, and stream 0. */
bool http2_is_server_preface(struct cursor bytes)
{
	struct cursor rest;

	return cursor_skip(&bytes, 3) && cursor_take(&bytes, 6, &rest) &&
	       cursor_equal(rest, cursor_of("\4\0\0\0\0\0", 6));
}
