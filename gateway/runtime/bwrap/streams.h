/*
 * The three descriptors that the workload inherits. They were opened on the host, so neither the
 * sandbox's mounts nor its network namespace confine what they lead to.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/memory.h"

/* Refuses a stream that would open the host's files or its network. */
must_check int streams_check(struct error *err);

/* Refuses a stream that is one of the files that the workload must not see, or must not change. */
must_check int streams_guard(const struct strings *hidden, const struct strings *steering,
			     struct error *err);

/* Whether a stream is the controlling terminal. */
bool streams_is_terminal(int fd);
/* Whether standard input and output both are, so that the command is in no pipeline. */
bool streams_are_interactive(void);

/* Whether standard input is a file, or another terminal, that other users cannot open again. */
bool streams_input_is_private(void);
