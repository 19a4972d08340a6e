/*
 * A pod's task runs in a cgroup below the pod's, so that its memory is the pod's and it outlives a
 * runtime whose unit kills all that stays in its own. `parent` is as the runtime names it.
 */
#pragma once

/* In each hierarchy that has the pod's cgroup, and lets the caller in. */
void pod_cgroup_join(const char *parent);

/* Once the task has ended. */
void pod_cgroup_remove(const char *parent);
