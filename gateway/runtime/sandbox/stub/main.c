/* See stub.h. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gateway/runtime/sandbox/stub.h"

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

/* Waits for the monitor's word that the fence stands, which is the seccomp filter. */
static int await_filter(int channel)
{
	static struct sock_filter code[BPF_MAXINSNS];
	ssize_t size = recv(channel, code, sizeof(code), 0);
	struct sock_fprog program = { (unsigned short)((size_t)size / sizeof(*code)), code };

	return size < 0 ? -1 : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static int report_ready(int channel)
{
	_Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof(int))] = { 0 };
	struct stub_report report = { 0 };
	struct iovec data = { &report, sizeof(report) };
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = space,
		.msg_controllen = sizeof(space),
	};
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
	int self = pidfd_open(getpid(), 0);

	*rights = (struct cmsghdr){ CMSG_LEN(sizeof(self)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), &self, sizeof(self));
	return self < 0 || sendmsg(channel, &message, MSG_NOSIGNAL) < 0 ? -1 : 0;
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

static int fail(int channel)
{
	dprintf(channel, "cannot prepare the command's process: %s", strerror(errno));
	return EXIT_FAILURE;
}

static int run_command(char **words)
{
	int channel = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STUB_STDERR + 1);
	struct stub_report report = { 0 };

	if (unmask_variables() < 0 || dup2(STUB_STDERR, STDERR_FILENO) < 0 ||
	    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0 ||
	    report_ready(channel) < 0)
		return fail(channel);
	execvp(words[0], words);
	report.error = errno;
	if (report.error == EACCES && !strchr(words[0], '/') && !is_on_path(words[0]))
		report.error = ENOENT;
	send(channel, &report, sizeof(report), MSG_NOSIGNAL);
	return report.error == ENOENT ? STUB_NOT_FOUND : STUB_CANNOT_RUN;
}

static int reap_until(pid_t command)
{
	close_range(STDIN_FILENO, STDOUT_FILENO, 0);
	close_range(STDERR_FILENO + 1, ~0U, 0);
	for (;;) {
		int status;
		pid_t changed = waitpid(-1, &status, WUNTRACED);

		if (changed < 0 && errno != EINTR)
			return EXIT_FAILURE;
		if (changed != command)
			continue;
		if (!WIFSTOPPED(status))
			return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		send(STDERR_FILENO, &(struct stub_report){ .stop = WSTOPSIG(status) },
		     sizeof(struct stub_report), MSG_NOSIGNAL | MSG_DONTWAIT);
	}
}

int main(int argc, char **argv)
{
	rlim_t processes = argc > 2 ? strtoull(argv[1], NULL, 10) : 0;
	pid_t command;

	/* Not dumpable, so that the command can neither trace its init nor read it. */
	if (argc < 3 || prctl(PR_SET_DUMPABLE, 0) < 0 || signal(SIGCHLD, SIG_DFL) == SIG_ERR ||
	    (processes && limit_processes(processes) < 0) || await_filter(STDERR_FILENO) < 0)
		return fail(STDERR_FILENO);
	command = fork();
	if (command < 0)
		return fail(STDERR_FILENO);
	return command ? reap_until(command) : run_command(argv + 2);
}
