#include "gateway/runtime/bwrap/signals.h"

#include <fcntl.h>
#include <sys/signalfd.h>

#include "base/file.h"
#include "base/linux.h"
#include "base/memory.h"
#include "base/units.h"
#include "gateway/runtime/bwrap/streams.h"

#define PROC_FILE_MAX (1 << 20)
#define WAKE_AGAIN_NS 100000000

static const int passed_on[] = {
	SIGHUP,	 SIGINT,   SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
	SIGALRM, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT,
};

void signals_init(struct signals *signals)
{
	const struct sigaction by_default = { .sa_handler = SIG_DFL };

	*signals = (struct signals){ .fd = -1 };
	signals->terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	signals->interactive = streams_are_interactive();
	sigemptyset(&signals->early);
	sigprocmask(SIG_SETMASK, NULL, &signals->caller_mask);
	sigaction(SIGPIPE, NULL, &signals->caller_pipe);
	/* While it is ignored, no child leaves a status. */
	sigaction(SIGCHLD, &by_default, NULL);
}

/* A stopped monitor could not end a workload that ignores the stop, so the kernel wakes it. */
void signals_limit_stops(struct signals *signals, int64_t left_ms)
{
	/* A time of zero disarms the timer. */
	int64_t wait_ms = left_ms < 0 ? 0 : left_ms + 1;
	struct itimerspec when = {
		.it_value = { (time_t)(wait_ms / 1000), (long)(wait_ms % 1000) * 1000000 },
		.it_interval = { 0, WAKE_AGAIN_NS },
	};

	signals->deadline_ms = left_ms < 0 ? 0 : units_now_ms() + (uint64_t)left_ms;
	timer_settime(signals->waker, 0, &when, NULL);
}

static bool has_foreground(const struct signals *signals)
{
	return tcgetpgrp(signals->terminal) == getpgrp();
}

static void note_lending(struct signals *signals)
{
	if (!signals->lent)
		signals->lent = tcgetattr(signals->terminal, &signals->modes) == 0;
}

int signals_catch(struct signals *signals, struct error *err)
{
	struct sigevent wake = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	sigset_t caught;

	signals->in_foreground = has_foreground(signals);
	if (signals->interactive && signals->in_foreground)
		note_lending(signals);
	sigemptyset(&caught);
	for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++)
		sigaddset(&caught, passed_on[i]);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	signals->fd = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
	signals->has_waker = timer_create(CLOCK_MONOTONIC, &wake, &signals->waker) == 0;
	if (signals->fd < 0 || !signals->has_waker)
		return error_errno(err, "cannot watch for signals");
	return 0;
}

void signals_restore(const struct signals *signals)
{
	if (signals->terminal < 0)
		setpgid(0, 0);
	sigaction(SIGPIPE, &signals->caller_pipe, NULL);
	sigprocmask(SIG_SETMASK, &signals->caller_mask, NULL);
}

static bool is_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool is_out_of_time(const struct signals *signals)
{
	return signals->deadline_ms && units_now_ms() >= signals->deadline_ms;
}

/* Lets a pending stop take effect, and returns once we are continued; or else drops it. */
static void settle_stop(int number, bool wanted)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, number);
	if (!wanted)
		sigtimedwait(&only, NULL, &(struct timespec){ 0 });
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	sigprocmask(SIG_BLOCK, &only, NULL);
}

/* The number or letter that follows `label` in a file of /proc. */
static char *proc_field(const char *path, const char *label)
{
	auto_buffer struct buffer text = { 0 };
	const char *found = NULL;
	struct error ignored;

	if (file_read(path, PROC_FILE_MAX, &text, &ignored) == 0)
		found = strstr(buffer_text(&text), label);
	found = found ? found + strlen(label) : "";
	return mem_strndup(found, strcspn(found, " \n"));
}

/* A field of the command's status; empty once it has gone. */
static char *status_field(int pidfd, const char *label)
{
	auto_free char *info = mem_printf("/proc/self/fdinfo/%d", pidfd);
	auto_free char *pid = proc_field(info, "\nPid:\t");
	auto_free char *status = mem_printf("/proc/%s/status", pid);

	return proc_field(status, label);
}

static bool is_stopped(int command)
{
	auto_free char *state = status_field(command, "\nState:\t");

	return strcmp(state, "T") == 0;
}

static pid_t pid_field(int command, const char *label)
{
	auto_free char *number = status_field(command, label);

	return (pid_t)strtol(number, NULL, 10);
}

/* The stub leads the sandbox's group, and is the command's parent. */
static pid_t sandbox_group(int command)
{
	return pid_field(command, "\nPPid:\t");
}

/* A shell makes one of its own. */
static pid_t command_group(int command)
{
	pid_t pid = pid_field(command, "\nPid:\t");

	return pid > 0 ? getpgid(pid) : -1;
}

static void signal_groups(int command, int number)
{
	pid_t sandbox = sandbox_group(command), own = command_group(command);

	if (sandbox > 1)
		kill(-sandbox, number);
	if (own > 1 && own != sandbox)
		kill(-own, number);
}

static void resume(struct signals *signals, int command, bool needs_terminal)
{
	if ((needs_terminal || signals->interactive) && has_foreground(signals)) {
		note_lending(signals);
		tcsetpgrp(signals->terminal, command_group(command));
	}
	signal_groups(command, SIGCONT);
}

static bool asks_for_terminal(int number)
{
	return number == SIGTTIN || number == SIGTTOU;
}

void signals_follow_terminal(struct signals *signals, int number, int command)
{
	if (signals->terminal < 0)
		return;
	if (asks_for_terminal(number) && has_foreground(signals))
		resume(signals, command, true);
	if (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGWINCH)
		kill(0, number);
}

static bool is_pending(int number)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && sigismember(&pending, number);
}

/* Raised before the check, the stop is cancelled by any SIGCONT that the check is too early for. */
void signals_follow_stop(struct signals *signals, int number, int command)
{
	int ours = is_stop(number) ? number : SIGTSTP;
	bool wanted;

	if (signals->terminal < 0 || is_out_of_time(signals))
		return;
	if (asks_for_terminal(number) && has_foreground(signals)) {
		resume(signals, command, true);
		return;
	}
	raise(ours);
	wanted = is_stopped(command);
	if (wanted)
		kill(0, ours);
	settle_stop(ours, wanted);
	/* With no shell to continue us, the kernel has dropped our stop, as it would the command's.
	 */
	if (wanted && number == SIGTSTP && !is_pending(SIGCONT))
		resume(signals, command, false);
}

/* Another process of our group has been stopped for using the terminal. */
static bool take_back(const struct signals *signals, int command)
{
	pid_t holder = tcgetpgrp(signals->terminal);

	if (holder <= 0 || (holder != sandbox_group(command) && holder != command_group(command) &&
			    holder != getpgrp()))
		return false;
	tcsetpgrp(signals->terminal, getpgrp());
	kill(0, SIGCONT);
	return true;
}

static void deliver(const struct signals *signals, int number, int command, pid_t group)
{
	if (signals->terminal < 0 && (is_stop(number) || number == SIGCONT))
		kill(-group, number);
	else
		pidfd_send_signal(command, number, NULL, 0);
}

/* A terminal signals a whole group, but tells only a session's leader that it has hung up. */
static void deliver_on_terminal(struct signals *signals, const struct signalfd_siginfo *info,
				int command)
{
	int number = (int)info->ssi_signo;
	bool from_terminal = info->ssi_code == SI_KERNEL;

	if (from_terminal && asks_for_terminal(number) && take_back(signals, command))
		return;
	if (number == SIGCONT)
		resume(signals, command, false);
	else if (is_stop(number) || (number == SIGHUP ? getsid(0) != getpid() : from_terminal))
		signal_groups(command, number);
	else
		pidfd_send_signal(command, number, NULL, 0);
}

void signals_pass_on(struct signals *signals, int command, pid_t group)
{
	struct signalfd_siginfo info;
	int number;

	for (size_t i = 0; command >= 0 && i < ARRAY_SIZE(passed_on); i++)
		if (sigismember(&signals->early, passed_on[i]))
			deliver(signals, passed_on[i], command, group);
	if (command >= 0)
		sigemptyset(&signals->early);
	if (read(signals->fd, &info, sizeof(info)) != sizeof(info) || info.ssi_code == SI_TIMER ||
	    (pid_t)info.ssi_pid == getpid())
		return;
	number = (int)info.ssi_signo;
	if (command < 0)
		sigaddset(&signals->early, number);
	else if (signals->terminal < 0)
		deliver(signals, number, command, group);
	else
		deliver_on_terminal(signals, &info, command);
	if (signals->terminal < 0 && is_stop(number) && !is_out_of_time(signals)) {
		raise(number);
		settle_stop(number, true);
		sigdelset(&signals->early, number);
	}
}

/* A shell may also have taken the terminal unasked. */
void signals_reclaim_terminal(const struct signals *signals)
{
	pid_t holder = tcgetpgrp(signals->terminal);
	bool orphaned = holder > 0 && kill(-holder, 0) < 0 && errno == ESRCH;

	if (orphaned && (signals->lent || signals->in_foreground))
		tcsetpgrp(signals->terminal, getpgrp());
	if (signals->lent && (orphaned || (signals->interactive && has_foreground(signals))))
		tcsetattr(signals->terminal, TCSANOW, &signals->modes);
}

/* The signals stay blocked: one that comes now has no command left to go to. */
void signals_free(struct signals *signals)
{
	if (signals->has_waker)
		timer_delete(signals->waker);
	cleanup_close(&signals->fd);
	cleanup_close(&signals->terminal);
}
