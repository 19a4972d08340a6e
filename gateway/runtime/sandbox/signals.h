/*
 * Makes `outgate run` behave to its caller as the command alone would.
 *
 * On a terminal, the command stays in the caller's process group, so the terminal signals it
 * directly, and we pass on only what a process sent to us. The caller's shell watches us, so we
 * stop when the command does. Without one, it has a group of its own, which keeps its kill(0, ...)
 * in the sandbox, and we pass on everything.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/error.h"

struct signals {
	int fd; /* a signalfd */
	int terminal; /* the controlling one, or -1 */
	bool in_foreground; /* at the start */
	sigset_t caller_mask;
	struct sigaction caller_pipe;
	sigset_t early; /* came before there was a command */
	uint64_t deadline_ms; /* on units_now_ms(); 0 for none */
	timer_t waker;
	bool has_waker;
};

/* Notes how the caller left things. Call it before the task starts, and signals_free() after. */
void signals_init(struct signals *signals);

/* From now on signals wait in signals->fd. */
must_check int signals_catch(struct signals *signals, struct error *err);

/* No stop of ours outlasts `left_ms` from now, unless that is negative. */
void signals_limit_stops(struct signals *signals, int64_t left_ms);

/* In the child: as the caller left things. */
void signals_restore(const struct signals *signals);

/* Passes on what has come. `command` is a pidfd, or -1 as yet; `group` is the sandbox's PID. */
void signals_pass_on(struct signals *signals, int command, pid_t group);

/* The signal `number` has stopped the command. On a terminal we stop too, until continued. */
void signals_follow_stop(const struct signals *signals, int number, int command);

/* Takes the terminal back from a shell in the sandbox, which cannot name the group it took it from.
 */
void signals_reclaim_terminal(const struct signals *signals);

void signals_free(struct signals *signals);
