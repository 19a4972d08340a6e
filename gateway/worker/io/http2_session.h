/*
 * One HTTP/2 connection, to the sandbox or to a server, on nghttp2. It touches no socket: its owner
 * gives it the bytes that came, and sends those that it returns.
 *
 * Each stream is a peer that speaks HTTP/1.1 (http2_stream.h). Settings, pings, priorities and
 * windows end here, so only messages pass from the sandbox to a server.
 */
#pragma once

#include <sys/queue.h>

#include "gateway/worker/io/http2_stream.h"

#define HTTP2_STREAMS_MAX 128 /* at once, on one connection */
#define HTTP2_CONTINUATIONS_MAX 8 /* frames after one HEADERS */
#define HTTP2_UNSENT_ACKS_MAX 1000 /* for the pings and settings of a peer that does not read */
#define HTTP2_RESET_BURST 1000 /* streams that a client resets, or has us reset... */
#define HTTP2_RESET_RATE 200 /* ...which grow back by this many a second */
#define HTTP2_MEMORY_MAX (40 << 20) /* for all sessions and their streams together */

#define HTTP2_FRAME_HEADER_SIZE 9

struct http2_session {
	struct nghttp2_session *nghttp2; /* NULL once the connection is lost */
	struct event *wake; /* made active when there is something to send */
	/* Only towards the sandbox: takes a new stream, with http2_stream_attach(). */
	void (*accept)(void *context, struct http2_stream *stream);
	void *context;

	TAILQ_HEAD(, http2_stream) streams;
	size_t stream_count, held, checked_held;
	int32_t unfinished_head; /* the stream whose fields are arriving, or 0 */
	uint64_t resets_spent_until;
	/* The next frame's header as far as it has come, and the bytes to pass before it. */
	uint8_t frame_header[HTTP2_FRAME_HEADER_SIZE];
	size_t frame_header_size, before_frame, continuations;
	bool has_settings, said_goodbye;

	/* After a failure, one of these is set. Each is a fixed phrase. */
	const char *problem, *limit;
};

/* With `accept` NULL, we are the client. */
must_check struct http2_session *
http2_session_new(struct event *wake, void (*accept)(void *, struct http2_stream *), void *context);

void http2_session_receive(struct http2_session *session, struct cursor bytes);

/* Appends what is to be sent, until `out` holds about `most` bytes. */
void http2_session_send(struct http2_session *session, struct buffer *out, size_t most);

/* Towards a server: whether it would take another stream now, and whether it ever will. */
bool http2_session_has_room(const struct http2_session *session);
bool http2_session_is_closing(const struct http2_session *session);

/* Sends GOAWAY. The streams that are open go on. */
void http2_session_say_goodbye(struct http2_session *session);

/* Whether it has nothing more to receive or to send. */
bool http2_session_is_over(const struct http2_session *session);

/* The connection has ended. What its streams had received can still be read. */
void http2_session_lose(struct http2_session *session);

/* Takes NULL. A stream that has a peer lives on, lost, until that is closed. */
void http2_session_free(struct http2_session *session);

/* For its streams: memory that was `before` bytes is now `after`. `session` may be NULL. */
void http2_session_charge(struct http2_session *session, size_t before, size_t after);
