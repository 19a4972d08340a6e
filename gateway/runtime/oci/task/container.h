/*
 * A fenced container. Its task's folder holds a note, by which the runtime's later commands, which
 * know only the container's ID, find the task: {task, pid, env, links, supplies}. The last is the
 * object of hook_waiter_start(). `joined` marks the note of a container that shares another's task.
 */
#pragma once

#include "gateway/monitor/spawn/spawn.h"

/* A second name for the note of the container that the task was made for. */
#define CONTAINER_OWNER_NOTE "owner.json"
/* In the same folder, the bundle of a container that shares the task, by its ID. */
#define CONTAINER_BUNDLE "bundle-%s"

/* The folder of a task, from the object of spawn_prepare(). The caller frees it. */
must_check char *container_folder(const json_t *task);

/*
 * Fences the container whose state a hook was given (runtime.md, "State"), and commits its task.
 * From then on the task and the container's first process end together.
 */
must_check int container_attach(struct spawn *spawn, const json_t *task, const json_t *state,
				struct error *err);

must_check int container_write_note(json_t *note, const char *id, struct error *err);

/* An array of what the running tasks' folders hold in a file of that name. */
must_check json_t *container_gather(const char *file);

/* The note, or NULL if the container has no running task. */
must_check json_t *container_find(const char *id);

/*
 * Before its start: refuses a container that has no task, or that was given a link after it was
 * fenced, and completes its /etc/hosts.
 */
must_check int container_check(const char *id, struct error *err);
must_check int container_check_links(const json_t *note, struct error *err);

/* If the container's process has exited, ends its task and waits until that is gone. A
 * container that shares another's task only loses its note. */
void container_await_end(const char *id);
