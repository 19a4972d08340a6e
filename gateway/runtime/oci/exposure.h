/*
 * `run` locks a task's policies and hides its credentials and logs. A container's mounts are its
 * operator's to choose, so here the mistake is refused instead. Otherwise a workload that shares a
 * folder with its policy could widen it for its next start.
 */
#pragma once

#include "gateway/monitor/task.h"

/* Refuses a container that is given what steering_files.h lists, or a wrapper to write.
 * `options_file` is its own, or NULL. Also fills options->writable. */
must_check int exposure_check(const json_t *spec, struct task_options *options,
			      const char *options_file, struct error *err);
