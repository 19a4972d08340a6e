#include "gateway/monitor/worker_exec.h"

#include <signal.h>
#include <spawn.h>

#include "gateway/shared/worker_plan.h"

/* The kernel's handle on the file that we run from, even if its path is gone or holds another. */
#define OWN_PROGRAM "/proc/self/exe"

/* A sanitizer's options say where its reports go. */
static void choose_environment(char *kept[3])
{
#ifdef __SANITIZE_ADDRESS__
	for (char **variable = environ, **end = kept + 2; *variable && kept < end; variable++)
		if (!strncmp(*variable, "ASAN_OPTIONS=", 13) ||
		    !strncmp(*variable, "UBSAN_OPTIONS=", 14))
			*kept++ = *variable;
#endif
	*kept = NULL;
}

/* Signals stay blocked until the worker has chosen which to ignore. */
pid_t worker_exec(int channel)
{
	char name[] = WORKER_NAME, *arguments[] = { name, NULL }, *environment[3];
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	pid_t pid;
	int error;

	choose_environment(environment);
	sigfillset(&all);
	if (posix_spawn_file_actions_init(&actions) || posix_spawnattr_init(&attributes) ||
	    posix_spawnattr_setsigmask(&attributes, &all) ||
	    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK))
		abort();
	error = posix_spawn_file_actions_adddup2(&actions, channel, WORKER_CHANNEL);
	if (!error)
		error = posix_spawn(&pid, OWN_PROGRAM, &actions, &attributes, arguments,
				    environment);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	errno = error;
	return error ? -1 : pid;
}
