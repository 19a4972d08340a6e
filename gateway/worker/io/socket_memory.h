/*
 * What the kernel holds in the worker's TCP sockets, which no limit on the workload covers.
 *
 * A connection has four queues, and each has an allowance. Within it the kernel tunes the queue as
 * it likes; at it the tuning is stopped, and above it the buffer is shrunk, which TCP takes as a
 * slow reader and which loses nothing. The allowance depends on what other connections hold:
 *
 * - While they hold little, it is 4 MiB.
 * - Then it is 128 KiB for a young direction, one that has not yet delivered more than its
 *   receiver's kernel would take unread. The young share a pool of their own, so they cannot crowd
 *   out a direction that is being read. That gets half of what is free.
 * - When they hold much, it is 32 KiB and then 8 KiB, which is also all that a quiet one keeps.
 *
 * A connection is charged what its queues hold and what they could take before its next review.
 * One that moves only a few kB is never reviewed, and costs no system call.
 */
#pragma once

#include "gateway/worker/io/peer.h"

enum socket_share_kind {
	SOCKET_SHARE_OTHER, /* is being read, or holds next to nothing */
	SOCKET_SHARE_YOUNG,
	SOCKET_SHARE_YOUNG_STALLED, /* or closed */
	SOCKET_SHARE_KINDS,
};

/* A connection's part of the whole. Zeroed is none. */
struct socket_share {
	uint32_t charged;
	uint32_t reviewed; /* how many bytes it had moved by then, modulo 2^32 */
	uint32_t interval; /* how many more it may move before the next review */
	enum socket_share_kind kind;
};

/* A connection's two sockets, and the bytes that it has moved. */
struct socket_pair {
	struct socket_share *share;
	struct peer *client, *server;
	uint64_t sent, received;
};

/*
 * After the connection has run, and at each sweep. Both return false if it has grown while the task
 * is at its limit, and must end.
 */
must_check bool socket_memory_account(struct socket_pair pair);
must_check bool socket_memory_sweep(struct socket_pair pair, uint64_t quiet_ms);
void socket_memory_release(struct socket_share *share);

/* Whether new flows must be refused. */
bool socket_memory_is_full(void);

/*
 * The receive buffer for a new dial, since a first window cannot be taken back; 0 for the usual.
 * `dials` are under way and not charged.
 */
uint32_t socket_memory_first_buffer(size_t dials);

/* Charges what a socket of no connection holds, and returns how much of that is to be sent. */
size_t socket_memory_charge(struct socket_share *share, int fd);
/* Stops such a socket from taking more in. */
void socket_memory_narrow(int fd);
