/*
 * Masks secrets in a server's WebSocket frames (RFC 6455 5), one message at a time. Frames keep
 * their bounds, except that a large one passes as several fragments. Does no I/O.
 */
#pragma once

#include "gateway/worker/secrets/masker.h"

#define WEBSOCKET_WHOLE_MAX 131072

/* Zeroed, it awaits a frame. */
struct websocket {
	uint64_t left; /* of a large frame's payload */
	bool ends_message; /* that frame does */
};

/*
 * Consumes a frame or a piece of one, and appends what passes. PARSE_INVALID is for a frame that
 * is unsound, or that an extension has changed.
 */
must_check enum parse websocket_step(struct websocket *socket, struct masker *masker,
				     struct cursor *in, struct buffer *out);
