#include "gateway/runtime/sandbox/signals.h"

#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"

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
	signals->in_foreground = tcgetpgrp(signals->terminal) == getpgrp();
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

int signals_catch(struct signals *signals, struct error *err)
{
	struct sigevent wake = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	sigset_t caught;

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

static bool is_stopped(int pidfd)
{
	auto_free char *info = mem_printf("/proc/self/fdinfo/%d", pidfd);
	auto_free char *pid = proc_field(info, "\nPid:\t");
	auto_free char *status = mem_printf("/proc/%s/status", pid);
	auto_free char *state = proc_field(status, "\nState:\t");

	return strcmp(state, "T") == 0;
}

/* Raised before the check, the stop is cancelled by any SIGCONT that the check is too early for. */
void signals_follow_stop(const struct signals *signals, int number, int command)
{
	bool wanted;

	if (signals->terminal < 0 || is_out_of_time(signals))
		return;
	number = is_stop(number) ? number : SIGTSTP;
	raise(number);
	wanted = is_stopped(command);
	/* An editor suspends its whole group, which under root its uid cannot reach. */
	if (wanted && geteuid() == 0)
		kill(0, number);
	settle_stop(number, wanted);
}

static void deliver(const struct signals *signals, int number, int command, pid_t group)
{
	if (signals->terminal < 0 && (is_stop(number) || number == SIGCONT))
		kill(-group, number);
	else
		pidfd_send_signal(command, number, NULL, 0);
}

/* A terminal signals the whole group, but tells only a session's leader that it has hung up. */
static bool reached_command(const struct signals *signals, const struct signalfd_siginfo *info)
{
	if (signals->terminal < 0 || (info->ssi_signo == SIGHUP && getsid(0) == getpid()))
		return false;
	return info->ssi_code == SI_KERNEL;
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
	if (read(signals->fd, &info, sizeof(info)) != sizeof(info) || info.ssi_code == SI_TIMER)
		return;
	number = (int)info.ssi_signo;
	if (command < 0)
		sigaddset(&signals->early, number);
	else if (!reached_command(signals, &info))
		deliver(signals, number, command, group);
	if (signals->terminal < 0 && is_stop(number) && !is_out_of_time(signals)) {
		raise(number);
		settle_stop(number, true);
		sigdelset(&signals->early, number);
	}
}

void signals_reclaim_terminal(const struct signals *signals)
{
	pid_t holder = signals->in_foreground ? tcgetpgrp(signals->terminal) : -1;

	if (holder > 0 && kill(-holder, 0) < 0 && errno == ESRCH)
		tcsetpgrp(signals->terminal, getpgrp());
}

/* The signals stay blocked: one that comes now has no command left to go to. */
void signals_free(struct signals *signals)
{
	if (signals->has_waker)
		timer_delete(signals->waker);
	cleanup_close(&signals->fd);
	cleanup_close(&signals->terminal);
}
