#include "gateway/runtime/bwrap/held/keeper/restart.h"

#include <limits.h>
#include <seccomp.h>
#include <signal.h>

static const char *const shells[] = { "dash", "ash", "busybox" };

static bool is_shell(const struct caller *caller)
{
	auto_free char *link = mem_printf("%u/exe", caller->request.pid);
	char program[PATH_MAX] = "";

	if (readlinkat(caller->keeper->proc, link, program, sizeof(program) - 1) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(shells); i++)
		if (strcmp(basename(program), shells[i]) == 0)
			return true;
	return false;
}

/* The kernel's struct sigaction, of which libc passes a copy, begins with these two. */
void restart_amend(struct caller *caller, uint64_t address)
{
	struct {
		unsigned long handler, flags;
	} action;

	if (caller->request.data.arch != seccomp_arch_native() || !is_shell(caller) ||
	    caller_read(caller, address, &action, sizeof(action)) < 0)
		return;
	action.flags |= SA_RESTART;
	caller_write(caller, address, &action, sizeof(action));
}
