/* From the settings to a task's options: this is where policies are read, or the agent is asked. */
#pragma once

#include "gateway/monitor/task.h"
#include "gateway/options/command.h"
#include "gateway/runtime/cni/settings.h"

struct cni_options {
	struct args args; /* which `task` borrows from */
	json_t *terms; /* the agent's, likewise; or NULL */
	struct task_options task;
};

/* All but the task's name and container. The options must be freed either way. */
must_check enum cni_code cni_options_load(struct cni_options *options,
					  const struct cni_settings *settings, struct error *err);
/* Then, for a network with an agent: the pod's policy, ceilings and secrets. */
must_check enum cni_code cni_options_ask_agent(struct cni_options *options,
					       const struct cni_settings *settings,
					       struct error *err);
void cni_options_free(struct cni_options *options);
