/*
 * `run` locks a task's policies and hides its credentials. A container's mounts are its operator's
 * to choose, so here the mistake is refused instead. Otherwise a workload that shares a folder with
 * its policy could widen it for its next start.
 */
#pragma once

#include "gateway/task/task.h"

/* Refuses a container that could change a policy or a ceiling, or read a secret or a key. */
must_check int exposure_check(const json_t *spec, const struct task_options *options,
			      struct error *err);
