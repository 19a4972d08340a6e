/*
 * Translation between HTTP/2's lists of fields (RFC 9113 8) and HTTP/1.1, which is the one form in
 * which messages are judged, rewritten and masked. Does no I/O.
 *
 * No field can add a line or a word to the text that it becomes, and only the translation itself
 * says how a body is framed. That text then meets the same parser as any other.
 */
#pragma once

#include "gateway/http/http.h"

enum http2_pseudo {
	HTTP2_METHOD,
	HTTP2_SCHEME,
	HTTP2_AUTHORITY,
	HTTP2_PATH,
	HTTP2_STATUS,
	HTTP2_PSEUDO_COUNT,
};

/* A block of fields as it arrives: a head, or trailers. Zeroed is empty. */
struct http2_block {
	struct buffer pseudo[HTTP2_PSEUDO_COUNT];
	struct buffer lines, cookies;
	size_t size;
	bool has_length, grpc;
	uint8_t grpc_status;
	uint64_t length;
};

/* What follows a head. */
struct http2_shape {
	bool interim; /* another head */
	bool chunked;
	uint64_t length; /* unless it is chunked */
};

/* The next three return NULL, or the problem. `ended` says that the stream ends with the block. */
must_check const char *http2_add_field(struct http2_block *block, struct cursor name,
				       struct cursor value);
must_check const char *http2_write_request(const struct http2_block *block, bool ended,
					   struct buffer *out, struct http2_shape *shape);
must_check const char *http2_write_response(const struct http2_block *block, bool ended,
					    bool to_head, struct buffer *out,
					    struct http2_shape *shape);
/* Appends the lines, and the empty one. */
void http2_write_trailers(const struct http2_block *block, struct buffer *out);

/* The value of a grpc-status field. 0, which is success, for what is no such number. */
uint8_t http2_read_grpc_status(struct cursor value);

size_t http2_block_held(const struct http2_block *block);
void http2_block_free(struct http2_block *block);

/* Whether a connection that begins so is from a server of HTTP/2. */
bool http2_is_server_preface(struct cursor bytes);

/* The other way: each appends fields to `list`, for http2_next_field(). */
void http2_list_request(const struct http_request *request, struct buffer *list);
/* False for a response that HTTP/2 cannot carry. */
must_check bool http2_list_response(const struct http_response *response, struct buffer *list);
void http2_list_trailers(struct cursor lines, struct buffer *list);

must_check bool http2_next_field(struct cursor *list, struct cursor *name, struct cursor *value);

/* Whether a request means something only on an HTTP/1 connection of its own. */
bool http2_cannot_carry(const struct http_request *request);
