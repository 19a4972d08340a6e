/* The client's side of a task's control socket, whose requests control.h lists. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/*
 * Sends one request to a running task of this user, and returns the reply. Whatever in it comes
 * from the worker is untrusted. On failure, errno is ENOENT if there is no such task, ECANCELED if
 * the task refused the request or failed at it, and anything else if it could not be asked.
 *
 * After `stop` and `wait` the monitor has exited too, so nothing of the task is left. `stop` wakes
 * a monitor that is suspended.
 */
must_check json_t *client_ask(const char *name, const json_t *request, struct error *err);

/* The same in two halves, so that many tasks can be asked at once. Both strings are borrowed. */
struct client_call {
	const char *name, *command;
	int fd, monitor;
};

/* `passed` is a descriptor that goes with the request, or -1. A call that began must be finished.
 */
must_check int client_begin(struct client_call *call, const char *name, const json_t *request,
			    int passed, struct error *err);
must_check json_t *client_finish(struct client_call *call, struct error *err);

/* The same, for a request that is only {"command": command}. */
must_check json_t *client_command(const char *name, const char *command, struct error *err);

/* Stops a task whose container has gone, which its `end` record then gives as the cause. */
must_check json_t *client_stop_gone(const char *name, struct error *err);
