/*
 * A fenced container. Its task's folder holds a note, by which the runtime's later commands, which
 * know only the container's ID, find the task: {task, pid, env, links}.
 */
#pragma once

#include "gateway/monitor/spawn/spawn.h"

/* The folder of a task, from the object of spawn_prepare(). The caller frees it. */
must_check char *container_folder(const json_t *task);

/*
 * Fences the container whose state a hook was given (runtime.md, "State"), and commits its task.
 * From then on the task and the container's first process end together.
 */
must_check int container_attach(struct spawn *spawn, const json_t *task, const json_t *state,
				struct error *err);

/* The note, or NULL if the container has no running task. */
must_check json_t *container_find(const char *id);

/* Refuses a container that has no task, or that was given a link after it was fenced. */
must_check int container_check(const char *id, struct error *err);

/* If the container's process has exited, ends its task and waits until that is gone. */
void container_await_end(const char *id);
