/*
 * A strict HTTP/1.x framer (RFC 9112). It says where each message begins and ends, and refuses
 * whatever two readers could frame in two ways. It does no I/O, allocates nothing and changes no
 * byte: every cursor points into its input.
 */
#pragma once

#include "base/buffer.h"

#define HTTP_HEAD_MAX 65536
#define HTTP_FIELDS_MAX 256
#define HTTP_METHOD_MAX 32
#define HTTP_OPTIONS_MAX 64 /* in a request's Connection fields */
#define HTTP_CHUNK_LINE_MAX 4096
#define HTTP_TRAILERS_MAX 16384
#define HTTP_SNIFF_MAX 2048

struct http_field {
	struct cursor name;
	struct cursor value; /* without the space around it */
	struct cursor line; /* all of it, with its line end */
};

enum http_framing {
	HTTP_SIZED, /* `length` bytes, which may be 0 */
	HTTP_CHUNKED,
	HTTP_UNTIL_CLOSE, /* responses only */
};

struct http_head {
	struct cursor bytes; /* all that was consumed, through the empty line */
	struct cursor start_line; /* with its line end */
	unsigned int minor; /* HTTP/1.minor */
	size_t field_count;
	enum http_framing framing;
	uint64_t length;
	bool last; /* no message follows on this connection */
	bool tolerant; /* a response or a CONNECT, whose lines may end in a bare LF */
	const char *problem; /* after PARSE_INVALID: a fixed phrase for the 400 */
	struct http_field fields[HTTP_FIELDS_MAX]; /* last: those past the count are not set */
};

/* For a head that is about to be parsed, where clearing all of its 12 kB would cost too much. */
#if __has_attribute(uninitialized)
#define http_unparsed __attribute__((uninitialized))
#else
#define http_unparsed
#endif

struct http_request {
	struct cursor method;
	enum {
		HTTP_ORIGIN_FORM, /* also OPTIONS *, whose path is "*" */
		HTTP_ABSOLUTE_FORM, /* http:// or https:// */
		HTTP_AUTHORITY_FORM, /* CONNECT, and only CONNECT */
	} form;
	bool https;
	struct cursor authority; /* from the target; not yet checked as a name */
	struct cursor path; /* "/" if an absolute form has none */
	struct cursor query; /* with its "?"; empty if there is none */
	bool has_host; /* always, for HTTP/1.1 other than CONNECT */
	struct cursor host;
	bool upgrade; /* it has an Upgrade field */
	bool websocket; /* and that is a sound request for WebSocket alone */
	bool just_closes; /* `Connection: close` alone is what makes it the last */
	struct http_head head; /* last */
};

struct http_response {
	unsigned int status;
	bool websocket; /* a 101 whose Upgrade is WebSocket alone */
	struct http_head head; /* last */
};

/*
 * Whether it is worth parsing `input` as a head: it holds the empty line, or is too long. *scanned
 * starts at 0 for each head, and keeps the work linear when bytes trickle in.
 */
bool http_head_is_ready(struct cursor input, size_t *scanned);

/*
 * Whether a stream opens like an HTTP/1.x request, or cannot. Looks no further than its first line,
 * and takes one that still fits after HTTP_SNIFF_MAX bytes for HTTP. A few capital letters are
 * PARSE_MORE, and another protocol may send those and then wait.
 */
must_check enum parse http_sniff(struct cursor input);

must_check enum parse http_parse_request(struct cursor input, struct http_request *request);
/* `to_head` says that the request's method was HEAD. */
must_check enum parse http_parse_response(struct cursor input, bool to_head,
					  struct http_response *response);

/*
 * A body alternates between data, which its owner passes on unseen, and framing (chunk lines and
 * trailers), which is checked here first.
 */
struct http_body {
	uint64_t data; /* bytes to pass on before the next framing; the owner counts it down */
	uint32_t framing_size;
	uint8_t state;
	bool tolerant;
};

/* For HTTP_UNTIL_CLOSE, `data` is UINT64_MAX. */
void http_body_start(struct http_body *body, const struct http_head *head);
/* For a body that is done: trailers follow after all, as they may in HTTP/2. */
void http_body_expect_trailers(struct http_body *body);
bool http_body_is_done(const struct http_body *body);

/*
 * While `data` is 0 and the body is not done: checks the next piece of framing. On PARSE_DONE the
 * first *size bytes of input are to be passed on as they are. Given HTTP_TRAILERS_MAX bytes, it
 * never asks for more.
 */
must_check enum parse http_body_frame(struct http_body *body, struct cursor input, size_t *size);

/* Appends `data` as one chunk, unless it is empty. */
void http_add_chunk(struct buffer *out, struct cursor data);
