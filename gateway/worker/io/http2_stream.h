/*
 * One stream of an HTTP/2 connection, as a peer that carries one HTTP/1.1 exchange.
 *
 *	fields, DATA --> head, data, trailers --> peer->in	http2_stream.c
 *	fields, DATA <-- text <------------------ peer->out	http2_sending.c
 *
 * The sender's window opens only as the peer is read, and the peer takes writes only as the
 * receiver's window lets them leave. So flow control passes from end to end.
 *
 * The peer's calls only leave notes. nghttp2 hears of them in the session's own turn, and the
 * peer's owner is woken through the event loop, so neither ever runs inside the other. A stream is
 * freed once both are done with it.
 */
#pragma once

#include <sys/queue.h>

#include "gateway/http/http2.h"
#include "gateway/worker/io/peer.h"

#define HTTP2_SERVER_WINDOW 16384 /* what a server may always send ahead; a client, 65,535 */
#define HTTP2_WIDENING_MAX (16 << 20) /* what all windows together may grow by */

struct http2_stream {
	TAILQ_ENTRY(http2_stream) link;
	struct http2_session *session; /* NULL once that is freed */
	struct peer *peer; /* NULL before it is attached, and once it is closed */
	struct event *wake;
	int32_t id; /* 0 until a request of ours is submitted */
	size_t held;
	bool to_client, to_head, grpc;
	bool has_news, accepted, closed, reset_by_us;
	const char *problem; /* the other side's fault, as a fixed phrase */
	uint32_t reset_code; /* to send, if it comes to that */
	struct http2_stream
		*asker; /* the client's stream, which gets the code of a server's reset */

	/* What has come: */
	struct http2_block block;
	struct http2_shape shape; /* `length` counts down */
	struct buffer head, trailers;
	struct evbuffer *data;
	bool has_head, ended, end_was_read;
	uint8_t grpc_status; /* in its trailers */
	size_t unacknowledged, widening;
	uint64_t read;

	/* What is to go: */
	struct buffer text, text_trailers;
	struct http_body body;
	bool sent_head, until_close, finished, sent_end;
};

/* `id` is 0 for a stream to a server. */
struct http2_stream *http2_stream_new(struct http2_session *session, int32_t id);

/* Opens `peer` on the stream. `wake` is made active whenever that is worth another look. */
void http2_stream_attach(struct http2_stream *stream, struct peer *peer, struct event *wake);

/* For peer.c. */
must_check enum io http2_stream_read(struct http2_stream *stream);
void http2_stream_write(struct http2_stream *stream, struct cursor text);
void http2_stream_close(struct http2_stream *stream);

/* All of the message has been written. If that is not a whole one, the stream is reset. */
void http2_stream_finish(struct http2_stream *stream);

/*
 * For a message whose body has been read: waits for the stream's end. HTTP/2 may have trailers even
 * after a body of known length. They are appended to `trailers`, unless that is NULL.
 */
must_check enum io http2_stream_await_end(struct http2_stream *stream, struct buffer *trailers);

/* Whether a reset is to tell the client that it may try again (RFC 9113 8.7). */
void http2_stream_allow_retry(struct http2_stream *stream, bool allowed);

/* For the session. Only take_close() and advance() may free the stream. */
must_check bool http2_stream_take_field(struct http2_stream *stream, struct cursor name,
					struct cursor value);
void http2_stream_take_block(struct http2_stream *stream, bool ended);
void http2_stream_take_data(struct http2_stream *stream, struct cursor data);
void http2_stream_take_end(struct http2_stream *stream);
void http2_stream_take_close(struct http2_stream *stream, uint32_t code);
void http2_stream_refuse(struct http2_stream *stream, const char *problem);
void http2_stream_widen(struct http2_stream *stream);
void http2_stream_advance(struct http2_stream *stream);

/* Between the stream's two files. False if the text cannot become a whole message. */
must_check bool http2_stream_submit(struct http2_stream *stream);
void http2_stream_wake_peer(struct http2_stream *stream);
