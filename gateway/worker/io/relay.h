/* Moves bytes from one peer to another, unread, and no faster than the other takes them. */
#pragma once

#include "gateway/worker/io/peer.h"

/*
 * Moves at most `most` bytes, and adds how many to *moved.
 *
 * IO_DONE: that many have moved. IO_END: `from` has ended, and all that it sent has been written.
 * IO_FAILED: one of the two is broken.
 */
must_check enum io relay_move(struct peer *from, struct peer *to, uint64_t most, uint64_t *moved);
