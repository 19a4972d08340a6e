/*
 * A command of the user's, which runs outside the sandbox: by /bin/sh, in "/", in a session of its
 * own, with the network, the rights and the variables that outgate was started with.
 *
 * It can run nothing that the workload can write, because it does not see it: in its mount
 * namespace each of `options->writable` is empty. So no PATH, import path, settings file or link
 * leads there. A command that plainly names such a place is refused at once, to say so early.
 */
#pragma once

#include "gateway/monitor/task.h"

#define HOST_PROGRAM_OUTPUT_MAX 32768

struct host_result {
	int status; /* the exit status; -1 if it did not start, was killed or printed too much */
	/* Unless status is 0: why, in printable text, such as "it exited with status 1". */
	char failure[256];
	/* The end of its standard error, as it was written. It is not yet safe to print. */
	char complaint[512];
	size_t size;
	char output[HOST_PROGRAM_OUTPUT_MAX + 1]; /* with a NUL after it */
};

struct host_program;
struct host_run;

/*
 * Forks the process that will start each run. So call it in the host's namespaces, and before a
 * secret or a key is read: at the top of plan_make().
 */
must_check struct host_program *
host_program_open(const char *command, const struct task_options *options, struct error *err);

/* Takes NULL. Its runs must be over. */
void host_program_free(struct host_program *program);

/*
 * Starts a run, with `input` on its standard input. Runs may overlap. One ends when its first
 * process does, or after `timeout_ms`, and then its whole process group is killed.
 *
 * `done` is called once, from the event loop, also if it could not start. By then the run is freed,
 * and afterwards the result is wiped.
 */
struct host_run *host_program_start(struct host_program *program, struct event_base *base,
				    struct cursor input, uint64_t timeout_ms,
				    void (*done)(void *context, const struct host_result *result),
				    void *context);

/* Kills a run that is not done, and frees it. Takes NULL. */
void host_program_cancel(struct host_run *run);

/* One run without input, for a caller that has no event loop yet. The caller wipes the result. */
void host_program_run(struct host_program *program, uint64_t timeout_ms,
		      struct host_result *result);
