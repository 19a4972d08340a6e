/* What the monitor and the worker both know of a task: how long its name is, and why it ends. */
#pragma once

#include <stdbool.h>

#define TASK_NAME_MAX 128

enum task_cause {
	TASK_RUNNING,
	TASK_EXIT,
	TASK_TIMEOUT,
	TASK_LIFETIME,
	TASK_STOPPED,
	TASK_CONTAINER_GONE,
	TASK_LOG_FULL,
	TASK_FAILURE,
};

/* Whether the sandbox went by itself. */
static inline bool task_has_left(enum task_cause cause)
{
	return cause == TASK_EXIT || cause == TASK_CONTAINER_GONE;
}
