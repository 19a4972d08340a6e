/*
 * The stub is PID 1 of the sandbox. It starts the command, reaps orphans, and exits with the
 * command's status, which ends all the rest:
 *
 *	stub PROCESSES COMMAND...
 *
 * PROCESSES is RLIMIT_NPROC, or 0. Its standard error is a packet socket to the monitor, which so
 * learns why a set-up failed; the real one waits at STUB_STDERR. The stub starts nothing until a
 * plan and a seccomp filter have come on that socket. The monitor sends them once the fence stands
 * and `start` is logged. The filter binds the command, and hands some of its calls to the stub
 * (stub/broker.h). With the plan comes a socket for later commands (stub/sessions.h).
 *
 * The stub is a program of its own, carried inside outgate, since it must start fast and need only
 * libc.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define STUB_PATH "/run/outgate/stub"
/* The paths of the host's sockets that the user has shared, each with a NUL. May be missing. */
#define STUB_SOCKETS "/run/outgate/sockets"
#define STUB_STDERR 3
/* Stands before the name of each of the command's variables, so that no LD_PRELOAD acts on the
 * stub. */
#define STUB_MASK '+'

enum {
	STUB_CANNOT_RUN = 126,
	STUB_NOT_FOUND = 127,
};

struct stub_plan {
	bool under_root;
	bool landlock; /* it closes the host's sockets; otherwise the broker must */
	bool foreground; /* the sandbox takes the terminal */
	bool on_terminal[3]; /* which standard streams are the controlling terminal */
};

/* Sent with the command's pidfd, then with the keeper's socket, then with news. The rest is text.
 */
struct stub_report {
	int zero;
	int error; /* exec failed */
	int stop; /* this signal has stopped the command */
	int heard; /* the terminal has sent this signal to the sandbox's group */
	int bound; /* a socket comes with this, and the stub waits for socket_file_answer() */
};

extern const unsigned char stub_image[], stub_image_end[];
