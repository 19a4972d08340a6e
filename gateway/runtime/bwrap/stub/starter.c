#include "gateway/runtime/bwrap/stub/starter.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/linux.h"
#include "gateway/runtime/bwrap/stub/stub.h"

#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

/* A child runs on it, and execvp() copies the arguments of a script there. */
#define STACK_SIZE (4 << 20)

static struct {
	sem_t asked, done;
	int (*become)(void *context);
	void *context;
	int result, error;
	rlim_t processes;
	struct rlimit files; /* before the broker raised it */
} starter;

/* Returns its listener. */
static int install_filter(const struct sock_fprog *filter)
{
	unsigned int flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
	/* Keeps a signal from starting a call again that has been made. From Linux 5.19. */
	long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			      flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, filter);

	if (result < 0)
		result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, filter);
	return (int)result;
}

static void *serve(void *filter)
{
	for (starter.result = install_filter(filter);; starter.result = fork()) {
		if (starter.become && starter.result == 0)
			_exit(starter.become(starter.context));
		starter.error = errno;
		sem_post(&starter.done);
		TEMP_FAILURE_RETRY(sem_wait(&starter.asked));
	}
	return NULL;
}

static int await_result(void)
{
	TEMP_FAILURE_RETRY(sem_wait(&starter.done));
	errno = starter.error;
	return starter.result;
}

int starter_open(const struct sock_fprog *filter, unsigned long long processes)
{
	pthread_attr_t attributes;
	pthread_t thread;

	starter.processes = processes;
	sem_init(&starter.asked, 0, 0);
	sem_init(&starter.done, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if (getrlimit(RLIMIT_NOFILE, &starter.files) < 0 ||
	    (errno = pthread_create(&thread, &attributes, serve, (void *)filter)))
		return -1;
	return await_result();
}

pid_t starter_fork(int (*become)(void *context), void *context)
{
	starter.become = become;
	starter.context = context;
	sem_post(&starter.asked);
	return await_result();
}

/* Set here, the limit counts only the processes of the sandbox's own user namespace. */
static int limit_processes(rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NPROC, &limit) < 0)
		return -1;
	if (most < limit.rlim_max)
		limit.rlim_max = most;
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_NPROC, &limit);
}

/* execvp() also says EACCES when it merely could not search a folder of PATH. */
static bool is_on_path(const char *name)
{
	char *rest = getenv("PATH");

	for (const char *folder; (folder = strsep(&rest, ":"));)
		if (faccessat(open(folder[0] ? folder : ".", O_PATH), name, F_OK, 0) == 0)
			return true;
	return false;
}

static int unmask_variables(void)
{
	char **variable = environ;

	for (environ = NULL; *variable; variable++)
		if (putenv(*variable + (**variable == STUB_MASK)) != 0)
			return -1;
	return 0;
}

/* The stub may have been given some, to read the calls of its children (launch.c). */
static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE);
	prctl(PR_CAPBSET_DROP, CAP_SETPCAP);
	return (int)syscall(SYS_capset, &header, none);
}

static int close_others_on_exec(void)
{
	DIR *open_ones;

	if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0)
		return 0;
	/* That flag came with Linux 5.11. The keeper must be there to answer this listing. */
	open_ones = opendir("/proc/self/fd");
	if (!open_ones)
		return -1;
	for (struct dirent *entry; (errno = 0, entry = readdir(open_ones));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
			break;
	}
	return errno ? -1 : closedir(open_ones);
}

int starter_prepare(void)
{
	if (unmask_variables() < 0 || setrlimit(RLIMIT_NOFILE, &starter.files) < 0 ||
	    (starter.processes && limit_processes(starter.processes) < 0))
		return -1;
	return drop_capabilities();
}

int starter_exec(char **words)
{
	int error;

	if (close_others_on_exec() == 0)
		execvp(words[0], words);
	error = errno;
	if (error == EACCES && !strchr(words[0], '/') && !is_on_path(words[0]))
		error = ENOENT;
	errno = error;
	return error == ENOENT ? STUB_NOT_FOUND : STUB_CANNOT_RUN;
}
