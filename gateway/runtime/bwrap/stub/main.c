/* See stub.h. */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "gateway/runtime/bwrap/stub/broker.h"
#include "gateway/runtime/bwrap/stub/packet.h"
#include "gateway/runtime/bwrap/stub/sockets.h"
#include "gateway/runtime/bwrap/stub/stub.h"

#define CHANNEL STDERR_FILENO

static const int watched_signals[] = {
	SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGWINCH, SIGTTIN, SIGTTOU,
};

struct start {
	struct stub_plan plan;
	struct sock_fprog filter;
	rlim_t processes;
	sigset_t mask;
	char **words;
};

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

/* Waits for the monitor's word that the fence stands. */
static int await_plan(struct start *start)
{
	static struct sock_filter code[BPF_MAXINSNS];
	ssize_t size = recv(CHANNEL, &start->plan, sizeof(start->plan), 0);

	if (size == sizeof(start->plan))
		size = recv(CHANNEL, code, sizeof(code), 0);
	start->filter = (struct sock_fprog){ (unsigned short)((size_t)size / sizeof(*code)), code };
	return size > 0 ? 0 : -1;
}

/* Returns its listener. */
static int install_filter(const struct start *start)
{
	unsigned int flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
	/* Keeps a signal from starting a call again that has been made. From Linux 5.19. */
	long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			      flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &start->filter);

	if (result < 0)
		result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &start->filter);
	return (int)result;
}

/*
 * Root's terminal is closed to the workload's uid, and so would /dev/stdout be. /dev/console is
 * then a node that leads anyone to their controlling terminal.
 */
static void reopen_terminal(const struct stub_plan *plan)
{
	static const int streams[] = { STDIN_FILENO, STDOUT_FILENO, STUB_STDERR };
	auto_close int console = plan->under_root ? open("/dev/console", O_RDWR | O_NOCTTY) : -1;

	for (size_t i = 0; console >= 0 && i < ARRAY_SIZE(streams); i++)
		if (plan->on_terminal[i])
			dup2(console, streams[i]);
}

/* Without a terminal, bubblewrap leads the sandbox's group. */
static int lead_group(const struct stub_plan *plan)
{
	auto_close int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK);

	if (terminal >= 0 && setpgid(0, 0) < 0)
		return -1;
	if (plan->foreground)
		tcsetpgrp(terminal, getpid());
	return 0;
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

static int fail(int channel, const char *step)
{
	dprintf(channel, "cannot %s: %s", step, strerror(errno));
	return EXIT_FAILURE;
}

/* Under the filter a descriptor may not be sent, so the stub gets its number and fetches it. */
static int run_command(const struct start *start, int stub)
{
	int channel = fcntl(CHANNEL, F_DUPFD_CLOEXEC, STUB_STDERR + 1), listener;
	struct stub_report report = { 0 };

	if (unmask_variables() < 0 || dup2(STUB_STDERR, STDERR_FILENO) < 0 ||
	    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0 ||
	    (start->processes && limit_processes(start->processes) < 0) ||
	    drop_capabilities() < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
		return fail(channel, "prepare the command's process");
	listener = install_filter(start);
	if (listener < 0)
		return fail(channel, "put the command under its seccomp filter");
	if (write(stub, &listener, sizeof(listener)) < 0 || read(stub, &(char){ 0 }, 1) != 1)
		return EXIT_FAILURE;
	sigprocmask(SIG_SETMASK, &start->mask, NULL);
	execvp(start->words[0], start->words);
	report.error = errno;
	if (report.error == EACCES && !strchr(start->words[0], '/') && !is_on_path(start->words[0]))
		report.error = ENOENT;
	send(channel, &report, sizeof(report), MSG_NOSIGNAL);
	return report.error == ENOENT ? STUB_NOT_FOUND : STUB_CANNOT_RUN;
}

/* Lets the command go on once its calls can be answered. Says why if it cannot. */
static int release_command(pid_t command, int child)
{
	auto_close int pidfd = pidfd_open(command, 0), keeper = -1;
	struct stub_report report = { 0 };
	int number;

	if (read(child, &number, sizeof(number)) != sizeof(number))
		return EXIT_FAILURE;
	keeper = broker_start(pidfd_getfd(pidfd, number, 0));
	if (keeper < 0)
		return fail(CHANNEL, "watch the command's calls, which takes a "
				     "kernel.yama.ptrace_scope of at most 2");
	if (packet_send(CHANNEL, &report, sizeof(report), pidfd, 0) < 0 ||
	    packet_send(CHANNEL, &report, sizeof(report), keeper, 0) < 0 || write(child, "", 1) < 0)
		return fail(CHANNEL, "start the command");
	return 0;
}

static void tell(struct stub_report report)
{
	packet_send(CHANNEL, &report, sizeof(report), -1, MSG_DONTWAIT);
}

/* A shell that waits for the terminal sends SIGTTIN itself. */
static void tell_signals(int signals)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_code == SI_KERNEL || info.ssi_signo == SIGTTIN)
			tell((struct stub_report){ .heard = (int)info.ssi_signo });
}

/* Returns the command's status once it has ended, and until then -1. */
static int reap(pid_t command)
{
	int status;

	for (pid_t changed; (changed = waitpid(-1, &status, WUNTRACED | WNOHANG)) > 0;) {
		if (changed != command)
			continue;
		if (!WIFSTOPPED(status))
			return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		tell((struct stub_report){ .stop = WSTOPSIG(status) });
	}
	return -1;
}

static int serve(pid_t command, int signals)
{
	struct pollfd watched[] = { { signals, POLLIN }, { broker_calls(), POLLIN } };
	int status = -1;

	while (status < 0) {
		poll(watched, ARRAY_SIZE(watched), broker_tend());
		if (watched[1].revents & POLLIN)
			broker_take();
		else if (watched[1].revents)
			watched[1].fd = -1;
		if (watched[0].revents) {
			tell_signals(signals);
			status = reap(command);
		}
	}
	tell_signals(signals);
	return status;
}

static int watch_signals(sigset_t *before)
{
	sigset_t watched;

	sigemptyset(&watched);
	for (size_t i = 0; i < ARRAY_SIZE(watched_signals); i++)
		sigaddset(&watched, watched_signals[i]);
	sigprocmask(SIG_BLOCK, &watched, before);
	return signal(SIGCHLD, SIG_DFL) == SIG_ERR ? -1 : signalfd(-1, &watched, SFD_NONBLOCK);
}

int main(int argc, char **argv)
{
	struct start start = { .processes = argc > 2 ? strtoull(argv[1], NULL, 10) : 0 };
	int signals = watch_signals(&start.mask), ends[2];
	pid_t command;

	/* Not dumpable, so that the command can neither trace its init nor read it. */
	if (argc < 3 || signals < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 || await_plan(&start) < 0 ||
	    lead_group(&start.plan) < 0)
		return fail(CHANNEL, "prepare the command's process");
	if (sockets_confine(start.plan.landlock) < 0)
		return fail(CHANNEL, "close the host's Unix sockets to the command");
	reopen_terminal(&start.plan);
	start.words = argv + 2;
	command = fork();
	if (command < 0)
		return fail(CHANNEL, "prepare the command's process");
	if (command == 0)
		return run_command(&start, ends[1]);
	close(ends[1]);
	close_range(STDIN_FILENO, STDOUT_FILENO, 0);
	close(STUB_STDERR);
	if (release_command(command, ends[0]) != 0)
		return EXIT_FAILURE;
	_exit(serve(command, signals));
}
