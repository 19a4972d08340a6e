/*
 * Makes `outgate run` behave to its caller as the command alone would.
 *
 * The sandbox is a process group of its own. That keeps its kill(0, ...) inside, and gives a shell
 * in it a group that it can name. We pass on the signals that come to us.
 *
 * On a terminal, the two groups act as one job. The sandbox gets the foreground at the start if it
 * reads and writes the terminal, and otherwise when it first needs to; the rest of a pipeline gets
 * it back in the same way. What the terminal signals to one group we repeat to the other. The
 * caller's shell watches us, so we stop when the command does.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <termios.h>
#include <time.h>

#include "base/error.h"

struct signals {
	int fd; /* a signalfd */
	int terminal; /* the controlling one, or -1 */
	bool in_foreground; /* at the start */
	bool interactive; /* the sandbox gets the foreground whenever we have it */
	bool lent; /* it has had it, and found the terminal in `modes` */
	struct termios modes;
	sigset_t caller_mask;
	struct sigaction caller_pipe;
	sigset_t early; /* came before there was a command */
	uint64_t deadline_ms; /* on units_now_ms(); 0 for none */
	timer_t waker;
	bool has_waker;
};

/* Notes how the caller left things. Call it before the task starts, and signals_free() after. */
void signals_init(struct signals *signals);

/* From now on signals wait in signals->fd, and the sandbox may take the terminal. */
must_check int signals_catch(struct signals *signals, struct error *err);

/* No stop of ours outlasts `left_ms` from now, unless that is negative. */
void signals_limit_stops(struct signals *signals, int64_t left_ms);

/* In the child: as the caller left things. */
void signals_restore(const struct signals *signals);

/* Passes on what has come. `command` is a pidfd, or -1 as yet; `group` is the sandbox's PID. */
void signals_pass_on(struct signals *signals, int command, pid_t group);

/* The signal `number` has stopped the command. On a terminal we stop too, until continued. */
void signals_follow_stop(struct signals *signals, int number, int command);

/* The terminal has sent the signal `number` to the sandbox's group. */
void signals_follow_terminal(struct signals *signals, int number, int command);

/* Takes the terminal back from a sandbox that has ended, in the modes in which it was lent. */
void signals_reclaim_terminal(const struct signals *signals);

void signals_free(struct signals *signals);
