/*
 * A container's configuration must name the task's placeholders and files before the runtime
 * starts, but there is no namespace to fence until the runtime has made one. The waiter is a
 * process that spans that time:
 *
 *   1. It prepares the task (spawn.h), and listens in the task's folder.
 *   2. The configuration is edited and gets a hook. The runtime makes the namespaces, and runs it.
 *   3. The hook passes the container's state to the waiter, which has the fence built and the CA's
 *      files filled in, answers, and exits. Only a good answer lets the container go on.
 *
 * The waiter of a container with peers does not exit, but stays as its hub (peers.h).
 *
 * If the runtime ends before step 3, or takes too long, the waiter exits and the task with it.
 */
#pragma once

#include "gateway/monitor/task.h"

#define HOOK_WAITER_PATIENCE_SECONDS 600

/* Step 1. `runtime` is the process that will make the container. Returns the object of
 * spawn_prepare(), with the members of `facts` added. */
must_check json_t *hook_waiter_start(struct task_options *options, json_t *facts, pid_t runtime,
				     struct error *err);

/* The hook's part of step 3. */
must_check int hook_waiter_call(const char *folder, const json_t *state, struct error *err);
