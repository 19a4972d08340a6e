/*
 * How far the worker has come with the log, in memory that it shares with the monitor, which ends
 * the log from there if the worker dies. The monitor trusts none of it.
 */
#pragma once

#include <stdatomic.h>

#include "gateway/shared/log/log_signature.h"

/* Where the chain stands after a record. */
struct log_position {
	uint64_t seq; /* of the next */
	uint8_t prev[SIGNATURE_DIGEST_SIZE];
	uint64_t ended; /* not 0 after `end` */
};

struct log_progress {
	/* After the last whole write. There are two, since the worker can die while it sets one. */
	struct log_position positions[2];
	_Atomic uint64_t current;
	_Atomic uint64_t writing; /* the size of a write that is under way, or 0 */
	uint64_t allowed, denied, flows, sent, received;
};
