/* Messages from a TCP socket, each after its length (RFC 1035, 4.2.2). */
#pragma once

#include "dns/wire/wire.h"

/*
 * Zeroed is between two messages. It never reads past the one in hand, so all that waits is in the
 * socket, where the event loop sees it.
 */
struct dns_stream {
	uint8_t length[DNS_LENGTH_SIZE];
	size_t received; /* of the length and the body together */
	uint8_t *body;
	size_t size; /* of the body, once it is allocated */
};

/*
 * PARSE_DONE leaves a message in body and size, until dns_stream_reset(). PARSE_INVALID is the end
 * of the stream, an error, or a message that is empty or larger than `most`.
 */
must_check enum parse dns_stream_read(struct dns_stream *stream, int fd, size_t most);

void dns_stream_reset(struct dns_stream *stream);
