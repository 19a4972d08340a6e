/*
 * The last bytes written to the log's file, in memory that the worker and the monitor share. If
 * the file is truncated or removed, the monitor writes again what no copy of it holds
 * (log_rotation.h).
 *
 * The worker owns it, except while it waits for the monitor. The monitor trusts none of it.
 */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"

#define LOG_TAIL_SIZE (1 << 20)

struct log_tail {
	atomic_bool wanted; /* the monitor asks the worker to stop before its next write */
	_Atomic uint64_t file_size; /* after the last write */
	uint64_t written; /* to this file, since it was opened or truncated */
	uint8_t ring[LOG_TAIL_SIZE];
};

/* `bytes` were appended to the file. */
void log_tail_add(struct log_tail *tail, struct cursor bytes);

/* Copies the whole lines that stood at or after `offset`, and returns where the first began. */
uint64_t log_tail_copy(const struct log_tail *tail, uint64_t offset, struct buffer *lines);

/* What the monitor sets up before it forks the worker. */
struct log_link {
	struct log_tail *tail;
	int answers;
};
