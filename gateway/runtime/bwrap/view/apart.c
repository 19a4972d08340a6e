#include "gateway/runtime/bwrap/view/apart.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>

#include "base/cleanup.h"

#define STACK_SIZE (64 * 1024)

struct errand {
	int (*open_it)(const void *context);
	const void *context;
	int result; /* the number under which the caller expects the descriptor */
};

static int run_errand(void *context)
{
	const struct errand *errand = context;
	auto_close int fd = errand->open_it(errand->context);

	return fd < 0 || dup3(fd, errand->result, O_CLOEXEC) < 0 ? errno ?: EIO : 0;
}

int apart_open(int (*open_it)(const void *context), const void *context)
{
	auto_close int result = open("/", O_PATH | O_CLOEXEC);
	struct errand errand = { open_it, context, result };
	/* Root's child may take another user's ids, and must not hold our memory then. */
	int shared = geteuid() == 0 ? CLONE_FILES : CLONE_FILES | CLONE_VM | CLONE_VFORK;
	static _Alignas(16) char stack[STACK_SIZE];
	int status;
	/* With no signal at its exit, it can be waited for whatever SIGCHLD is set to. */
	pid_t child = result < 0 ? -1 : clone(run_errand, stack + STACK_SIZE, shared, &errand);

	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) < 0)
		return -1;
	errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
	return errno ? -1 : take_fd(&result);
}
