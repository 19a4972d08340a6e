/* From the settings to a task's options: this is where policies are read. */
#pragma once

#include "gateway/monitor/task.h"
#include "gateway/options/command.h"
#include "gateway/runtime/cni/settings.h"

struct cni_options {
	struct args args; /* which `task` borrows from */
	struct task_options task;
};

/* All but the task's name and container. The options must be freed either way. */
must_check enum cni_code cni_options_load(struct cni_options *options,
					  const struct cni_settings *settings, struct error *err);
void cni_options_free(struct cni_options *options);
