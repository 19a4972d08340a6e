/*
 * A system call that waits for the broker, and the way to its caller's memory, descriptors and
 * folders. These functions fail with -1 and errno. A handler returns what the call is to return,
 * with an error as -errno, or CALL_CONTINUE or CALL_DEFER.
 */
#pragma once

#include <limits.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"

/* The kernel makes the call after all, with whatever its arguments refer to by then. */
#define CALL_CONTINUE LONG_MIN
/* Nothing was done, since it could block. The handler is called again, with `may_block`. */
#define CALL_DEFER (LONG_MIN + 1)

struct call {
	uint64_t id, arguments[6];
	int listener, pidfd;
	pid_t thread, process;
	mode_t umask;
	bool may_block; /* the handler has a thread to itself */
	bool alone; /* no other thread can change its descriptors */
};

/* Where a path leads for the caller, as the first two arguments of openat(). */
struct call_path {
	int folder;
	char name[PATH_MAX];
};

#define auto_path auto_with(call_path_close)
#define CALL_PATH_NONE       \
	{                    \
		.folder = -1 \
	}

/* The path of one of the broker's own descriptors. */
struct call_link {
	char text[sizeof("/proc/self/fd/2147483647")];
};

struct call_link call_link_to(int fd);

static inline long call_result(long result)
{
	return result < 0 ? -errno : result;
}

int call_open(struct call *call, int listener, const struct seccomp_notif *request);
void call_close(struct call *call);

/* The handler of a clone() that shares descriptors between processes. */
long call_note_shared_descriptors(struct call *call);

/* The error with which a caller is to leave a call that blocks, or 0 while it may wait. */
int call_interruption(int listener, const struct seccomp_notif *request);

int call_read(const struct call *call, uint64_t address, void *data, size_t size);
int call_write(const struct call *call, uint64_t address, const void *data, size_t size);

/* A copy of the caller's descriptor. */
int call_get_fd(const struct call *call, int fd);

/* Completes a path whose name is filled in. `flags` may have O_NOFOLLOW. */
int call_locate(const struct call *call, struct call_path *path, int flags);
void call_path_close(struct call_path *path);

/* Gives this thread a working folder and a umask of its own, and sets the latter to the caller's.
 */
int call_adopt_umask(const struct call *call);
