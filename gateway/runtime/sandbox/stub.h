/*
 * The stub is PID 1 of the sandbox. It starts the command, reaps orphans, and exits with the
 * command's status, which ends all the rest:
 *
 *	stub PROCESSES COMMAND...
 *
 * PROCESSES is RLIMIT_NPROC, or 0. Until the command runs, standard error is a packet socket to the
 * monitor, which so learns why a set-up failed; the real one waits at STUB_STDERR. The stub starts
 * nothing until a seccomp filter has come on that socket and is in force. The monitor sends it once
 * the fence stands and `start` is logged.
 *
 * The stub is a program of its own, carried inside outgate, since it must start fast and need only
 * libc.
 */
#pragma once

#include <stddef.h>

#define STUB_PATH "/run/outgate/stub"
#define STUB_STDERR 3
/* Stands before the name of each of the command's variables, so that no LD_PRELOAD acts on the
 * stub. */
#define STUB_MASK '+'

enum {
	STUB_CANNOT_RUN = 126,
	STUB_NOT_FOUND = 127,
};

/* Sent first with the command's pidfd, then with any news. Any other packet is text. */
struct stub_report {
	int zero;
	int error; /* exec failed */
	int stop; /* this signal has stopped the command */
};

extern const unsigned char stub_image[], stub_image_end[];
