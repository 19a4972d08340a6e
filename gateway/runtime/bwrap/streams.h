/*
 * The three descriptors that the workload inherits. They were opened on the host, so neither the
 * sandbox's mounts nor its network namespace confine what they lead to.
 */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/memory.h"

/* Refuses a stream that would open the host's files or its network. */
must_check int streams_check(struct error *err);

/* Refuses a stream that is one of the files that the workload must not see, or must not change. */
must_check int streams_guard(const struct strings *hidden, const struct strings *steering,
			     struct error *err);

/*
 * Whoever has a file's descriptor can read and empty the file, even under O_APPEND. So an output
 * that already holds something, as after `>>`, stays ours, and the workload gets a pipe to it.
 */
struct stream_pipes {
	struct stream_pipe {
		int stream; /* our descriptor, or 0 if the workload gets that as it is */
		int ends[2];
		int error; /* of a write to the file */
		struct event *pump;
	} of[2];
	bool joined; /* both outputs are one file, and share the first pipe to keep their order */
};

must_check int streams_open_pipes(struct stream_pipes *pipes, struct event_base *base,
				  struct error *err);
/* In the child that becomes the sandbox. */
must_check int streams_adopt_pipes(const struct stream_pipes *pipes);
/* Copies what is left. Fills err if some of it was lost. */
void streams_close_pipes(struct stream_pipes *pipes, struct error *err);

/* Whether a stream is the controlling terminal. */
bool streams_is_terminal(int fd);
/* Whether standard input and output both are, so that the command is in no pipeline. */
bool streams_are_interactive(void);

/* Whether standard input is a file, or another terminal, that other users cannot open again. */
bool streams_input_is_private(void);
