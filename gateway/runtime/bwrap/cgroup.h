/*
 * Limits on memory and processor time, as a child of the cgroup that outgate was started in, so
 * that every limit above still holds. A locked folder marks it as in use: the next task removes one
 * that a SIGKILL left.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct cgroup;

/* Call it before any child is started: on cgroup v2 the caller may have to move aside. */
must_check struct cgroup *cgroup_create(uint64_t bytes, struct error *err);

/* Adds a quota, in thousandths of a processor. Makes the cgroup if there is none yet. */
must_check int cgroup_limit_cpu(struct cgroup **cgroup, uint64_t thousandths, struct error *err);

/* Moves the calling process in. */
must_check int cgroup_join(const struct cgroup *cgroup, struct error *err);

/* Whether the kernel has killed a process for passing the limit. */
bool cgroup_has_killed(const struct cgroup *cgroup);

/* Once all children are gone. Takes NULL. */
void cgroup_free(struct cgroup *cgroup);
