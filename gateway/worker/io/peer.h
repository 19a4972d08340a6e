/*
 * One side of a connection: a non-blocking TCP socket, perhaps under TLS. Or else a stream of
 * an HTTP/2 connection, which has no descriptor: see http2_stream.h.
 *
 * No call blocks, and none touches the socket unless it may be ready. One that has to wait notes
 * what for, and peer_watch() then asks the event loop for just that. A socket is read once for each
 * wake-up, or under TLS until a record is whole, which keeps connections fair to each other. An
 * idle peer holds no buffer and no pipe.
 */
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>
#include <openssl/types.h>

#include "base/buffer.h"
#include "gateway/worker/io/pipes.h"

enum io {
	IO_DONE,
	IO_WAIT,
	IO_END, /* the other side has sent all that it will */
	IO_FAILED,
};

struct peer {
	int fd; /* -1 if closed */
	short wanted, watched;
	struct event event;
	SSL *tls;
	struct http2_stream *stream;
	struct buffer in; /* read, and not yet judged or passed on */
	struct buffer out; /* to be written */
	struct pipe *pipe; /* to be written too; never beside `out` */
	struct buffer *copy; /* NULL, or all that peer_fill() has read since peer_keep_copy() */

	bool readable, blocked;
	bool bulk; /* its last read was a large one */
	bool ending; /* its end has arrived, behind what is still to be read */
	bool ended; /* we have read its end... */
	bool truncated; /* ...but under TLS that had no close_notify */
	bool shut; /* we have sent ours */
	bool probed;
	bool broken; /* it takes no more. What it sent before may still be readable... */
	bool reset; /* ...but will end in a failure, not an end */

	bool refused_alpn : 1; /* its TLS takes none of the protocols that we offered */
	bool owes_ticket : 1; /* with which its TLS can be resumed */

	/* relay.c, for ending.h: */
	bool spoke_last : 1; /* it sent the last bytes that were more than an acknowledgement */
	bool took_leave : 1; /* since then it has ended, or sent what looks like a closing alert */

	/* source_ports.h: */
	bool dialled : 1;
	bool waits : 1; /* we ended first, so its port will be in TIME-WAIT */

	/* socket_memory.h: */
	bool charged : 1;
	bool paced : 1; /* each write waits until the kernel has sent most of the last */
	unsigned int locks : 2; /* SO_BUF_LOCK */
	uint32_t step; /* the most to relay from it at once; 0 before its first review */
};

/* Takes fd. `wake` is called with `context` when the peer is ready, and must call peer_ready(). */
void peer_open(struct peer *peer, struct event_base *base, int fd, event_callback_fn wake,
	       void *context);
void peer_ready(struct peer *peer, short what);

/* Hands an open peer to a new owner, and leaves `from` closed. */
void peer_move(struct peer *to, struct peer *from, event_callback_fn wake, void *context);

/* Watches for what was waited for since the last call. */
void peer_watch(struct peer *peer);

/* Does nothing to a peer that is closed. With `reset`, the other side sees a reset, not an end. */
void peer_close(struct peer *peer, bool reset);
void peer_reset_at_close(int fd);

/* Reads more into peer->in. */
must_check enum io peer_fill(struct peer *peer);

/* Lets peer_rewind() put back what peer->in holds and what is read from now on, until that is too
 * much. */
void peer_keep_copy(struct peer *peer);
void peer_drop_copy(struct peer *peer);
void peer_rewind(struct peer *peer);

/* Whether a read is worth trying. If not, the peer waits for one. */
bool peer_may_read(struct peer *peer);
/* Interprets the result of a read that the caller made on the plain socket. */
must_check enum io peer_did_read(struct peer *peer, ssize_t result);

/* Whether a write is worth trying. If not, the peer waits for one, unless it is broken. */
bool peer_may_write(struct peer *peer);
/*
 * Writes as much as the socket takes, and returns how much that was. `last` promises that our end
 * follows at once, so that one packet carries both.
 */
must_check size_t peer_write(struct peer *peer, struct cursor bytes, bool last);

/* Writes out the buffer or the pipe. IO_DONE means that both are empty. */
must_check enum io peer_flush(struct peer *peer);

/* Sends our end, once all is flushed. Without `clean`, TLS sends no close_notify. */
must_check enum io peer_shut(struct peer *peer, bool clean);

/* Takes tls. What peer->in holds is the start of the handshake. */
void peer_start_tls(struct peer *peer, SSL *tls);
must_check enum io peer_handshake(struct peer *peer);

/* Has the kernel probe a quiet peer after this many seconds, so that one that is gone is noticed.
 */
void peer_probe(struct peer *peer, int seconds);
/* Whether a peer that we are not reading from has gone, which no event would tell. */
bool peer_is_dead(const struct peer *peer);
/* Whether bytes that were written still await their acknowledgement. */
bool peer_is_silent(const struct peer *peer);
