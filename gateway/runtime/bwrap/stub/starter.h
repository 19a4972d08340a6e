/*
 * The starter is the one thread of the stub that the seccomp filter binds, and all that it does is
 * fork. A process gets a filter only from its parent, and a second filter would have a second
 * listener. So this is how a later command comes under the very filter of the first. As a part of
 * PID 1, the thread can be neither signalled nor traced from inside.
 */
#pragma once

#include <linux/filter.h>
#include <sys/types.h>

/* Returns the filter's listener. `processes` is each command's RLIMIT_NPROC, or 0. */
int starter_open(const struct sock_fprog *filter, unsigned long long processes);

/* As fork(), with the child exiting with what `become` returns. For the main thread alone. */
pid_t starter_fork(int (*become)(void *context), void *context);

/*
 * In the child, once its streams are in place: gives up the stub's limits and its capabilities, and
 * takes the workload's variables.
 */
int starter_prepare(void);

/*
 * Runs the command, with no descriptor but its streams. Returns only if that fails, with errno set:
 * STUB_NOT_FOUND or STUB_CANNOT_RUN.
 */
int starter_exec(char **words);
