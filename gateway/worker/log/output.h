/*
 * The worker's end of the log's file.
 *
 * Before it writes, it checks that the file has not been renamed, removed or truncated. If it has,
 * or if the monitor asks, the worker sends MESSAGE_LOG_MOVED and waits, and so does all traffic.
 * The answer is a MESSAGE_REPLY with the file to go on in, or a MESSAGE_REFUSAL with an errno. It
 * comes on a socket of its own, since a request may be waiting in the channel.
 */
#pragma once

#include "gateway/shared/log/log_tail.h"

struct log_output {
	int fd;
	const struct log_link *link; /* NULL for a pipe or a terminal */
	int channel;
	uint64_t files_begun; /* after the first */
	int64_t checked_us;
};

/* With no bytes, it only heeds the monitor. Returns -1 and sets errno unless all was written. */
must_check int log_output_write(struct log_output *output, struct cursor bytes);
