/* See stub.h. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/linux.h"
#include "gateway/runtime/bwrap/stub/broker.h"
#include "gateway/runtime/bwrap/stub/packet.h"
#include "gateway/runtime/bwrap/stub/sessions.h"
#include "gateway/runtime/bwrap/stub/sockets.h"
#include "gateway/runtime/bwrap/stub/starter.h"
#include "gateway/runtime/bwrap/stub/stub.h"

#define CHANNEL STDERR_FILENO

static const int watched_signals[] = {
	SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGWINCH, SIGTTIN, SIGTTOU,
};

struct start {
	struct stub_plan plan;
	struct sock_fprog filter;
	int sessions, listener;
	int stub; /* the command's end of a socket to us */
	sigset_t mask;
	char **words;
};

/* Waits for the monitor's word that the fence stands. */
static int await_plan(struct start *start)
{
	static struct sock_filter code[BPF_MAXINSNS];
	ssize_t size =
		packet_receive(CHANNEL, &start->plan, sizeof(start->plan), &start->sessions, 0);

	if (size == sizeof(start->plan))
		size = recv(CHANNEL, code, sizeof(code), 0);
	start->filter = (struct sock_fprog){ (unsigned short)((size_t)size / sizeof(*code)), code };
	return size > 0 ? 0 : -1;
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

static int fail(int channel, const char *step)
{
	dprintf(channel, "cannot %s: %s", step, strerror(errno));
	return EXIT_FAILURE;
}

/* The stub fetches its listener from here, and so learns in time whether it can read our calls. */
static int run_command(void *context)
{
	const struct start *start = context;
	int channel = fcntl(CHANNEL, F_DUPFD_CLOEXEC, STUB_STDERR + 1), status;

	if (dup2(STUB_STDERR, STDERR_FILENO) < 0 || starter_prepare() < 0 ||
	    prctl(PR_SET_DUMPABLE, 1) < 0)
		return fail(channel, "prepare the command's process");
	if (write(start->stub, &start->listener, sizeof(int)) < 0 ||
	    read(start->stub, &(char){ 0 }, 1) != 1)
		return EXIT_FAILURE;
	sigprocmask(SIG_SETMASK, &start->mask, NULL);
	status = starter_exec(start->words);
	send(channel, &(struct stub_report){ .error = errno }, sizeof(struct stub_report),
	     MSG_NOSIGNAL);
	return status;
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
		int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);

		if (changed == command && !WIFSTOPPED(status))
			return code;
		if (changed == command)
			tell((struct stub_report){ .stop = WSTOPSIG(status) });
		else if (!WIFSTOPPED(status))
			sessions_note_exit(changed, code);
	}
	return -1;
}

static int serve(pid_t command, int signals, int sessions)
{
	struct pollfd watched[] = { { signals, POLLIN },
				    { broker_calls(), POLLIN },
				    { sessions, POLLIN } };
	int status = -1;

	while (status < 0) {
		poll(watched, ARRAY_SIZE(watched), broker_tend());
		if (watched[1].revents & POLLIN)
			broker_take();
		else if (watched[1].revents)
			watched[1].fd = -1;
		if (watched[2].revents)
			sessions_serve();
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
	struct start start = { 0 };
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
	start.stub = ends[1];
	start.listener = starter_open(&start.filter, strtoull(argv[1], NULL, 10));
	if (start.listener < 0)
		return fail(CHANNEL, "put the command under its seccomp filter");
	command = starter_fork(run_command, &start);
	if (command < 0)
		return fail(CHANNEL, "prepare the command's process");
	close(start.listener);
	close(ends[1]);
	close_range(STDIN_FILENO, STDOUT_FILENO, 0);
	close(STUB_STDERR);
	if (release_command(command, ends[0]) != 0)
		return EXIT_FAILURE;
	_exit(serve(command, signals, sessions_open(start.sessions)));
}
