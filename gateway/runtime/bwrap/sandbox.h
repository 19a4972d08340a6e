/*
 * The workload of `outgate run`, under bubblewrap. Its steps go between the task's (task.h):
 *
 *	sandbox_new()		checks what it can without a task
 *	task_open()
 *	sandbox_guard()		plans what to hide and to lock
 *	task_prepare()
 *	sandbox_start()		sets the sandbox up in another process, and holds the command back
 *	task_enclose()		meanwhile builds the fence
 *	sandbox_confirm()	waits for the search of the shares, and covers what that has found
 *	task_start()
 *	sandbox_release()	lets the command start, whose end stops the task
 *	task_serve()
 *	sandbox_end()		afterwards no process of the sandbox is left
 *	task_end()
 *	sandbox_free()		at any stage, before task_free()
 */
#pragma once

#include "gateway/monitor/task.h"
#include "gateway/runtime/bwrap/view/state.h"

/* All is borrowed, and must outlive the sandbox. */
struct sandbox_options {
	const struct strings *command;
	const struct strings *readable, *writable, *copied, *hidden, *environment;
	const struct strings *programs, *profile_files;
	const struct task_options *task;
	struct state_request state;
	uint64_t memory, pids, cpus; /* 0 for no limit; cpus in thousandths */
};

struct sandbox_result {
	int status; /* the command's, or 128+N; -1 if it never started */
	bool out_of_memory;
	struct error advice; /* on what a command that ran may have lacked; otherwise empty */
	struct error fault; /* why the command did not run; otherwise empty */
	struct error keeping; /* why its changes to files, or its output, were lost; or empty */
	struct strings held; /* closing lines, for the caller to free */
};

struct sandbox;

must_check struct sandbox *sandbox_new(const struct sandbox_options *options, struct error *err);
void sandbox_list_writable(const struct sandbox *sandbox, struct strings *paths);
/* Where its state lasts, or NULL. An agent may remember its placeholders there. */
const char *sandbox_state_folder(const struct sandbox *sandbox);
must_check int sandbox_guard(struct sandbox *sandbox, const struct task_options *options,
			     struct error *err);
must_check int sandbox_start(struct sandbox *sandbox, struct task *task, struct error *err);
must_check int sandbox_confirm(struct sandbox *sandbox, struct error *err);
/* `ready`, unless it is -1, gets task_describe() as a line once the command runs, and is closed. */
must_check int sandbox_release(struct sandbox *sandbox, int ready, struct error *err);

/* A command that still runs gets SIGTERM, and a moment later all get SIGKILL. */
void sandbox_end(struct sandbox *sandbox, struct sandbox_result *result);

/* Takes NULL. */
void sandbox_free(struct sandbox *sandbox);
