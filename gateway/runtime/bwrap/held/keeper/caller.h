/* The thread whose call waits for the keeper. Each function that can fail sets errno. */
#pragma once

#include <linux/seccomp.h>

#include "gateway/runtime/bwrap/held/keeper/keeper.h"

struct caller {
	struct keeper *keeper;
	struct seccomp_notif request;
	bool answered;
	bool postponed; /* a failure is no answer: the call is served again later */
	char *awaited; /* the path that it was last postponed for, */
	uint64_t awaited_ms; /* and since when */
	/* From its status, once caller_learn() has read that. */
	bool known;
	pid_t process; /* as the host knows it */
	pid_t own_process, own_thread; /* as the sandbox does */
	mode_t umask;
};

must_check int caller_learn(struct caller *caller);
/* Until this has been true, what was read may be of another process with the same number. */
bool caller_waits(const struct caller *caller);
/* The error with which it is to leave a call that blocks, or 0 while it may wait. */
int caller_interruption(const struct caller *caller);

must_check int caller_read(const struct caller *caller, uint64_t address, void *data, size_t size);
must_check int caller_read_path(const struct caller *caller, uint64_t address, char *path);
int caller_write(const struct caller *caller, uint64_t address, void *data, size_t size);

/* An O_PATH descriptor for one of its own, which may be AT_FDCWD. */
must_check int caller_find_fd(struct caller *caller, int fd);
/* The very same open file. */
must_check int caller_copy_fd(struct caller *caller, int fd);
/* Opens what /dev/tty is to it. */
must_check int caller_open_terminal(struct caller *caller, int flags);

/* Each ends the call. A result of -1 goes with errno. */
void caller_answer(struct caller *caller, long result);
void caller_answer_fd(struct caller *caller, int fd, bool close_on_exec);
/* One turn fewer, but the caller's is not the file's only descriptor. Fails before Linux 5.14. */
must_check int caller_answer_with_copy(struct caller *caller, int fd, bool close_on_exec);
/* The kernel makes the call, with whatever its arguments refer to by then. */
void caller_continue(struct caller *caller);

/* Whether a process of the sandbox, by its folder in /proc there, is the stub. */
bool caller_is_stub(const char *folder);
