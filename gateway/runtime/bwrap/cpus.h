/*
 * --cpus. The sandbox runs on as many processors as the limit, rounded up, which is what nproc and
 * runtimes count. A cgroup's quota holds it to the limit itself. Where there is none to be had, a
 * whole number is held by keeping the workload on those processors.
 */
#pragma once

#include <sched.h>

#include "gateway/runtime/bwrap/cgroup.h"
#include "gateway/runtime/bwrap/view/view.h"

#define CPUS_MAX 8192 /* the kernel's own */

/* Zeroed is no limit. */
struct cpus {
	cpu_set_t chosen[CPUS_MAX / CPU_SETSIZE];
	bool limited, has_quota;
};

/* A number such as 2 or 0.5, in thousandths. */
must_check int cpus_parse(struct cursor text, uint64_t *thousandths, struct error *err);

/* May add to `cgroup`, or make it. */
must_check int cpus_plan(struct cpus *cpus, uint64_t thousandths, struct cgroup **cgroup,
			 struct view *view, struct error *err);

/* Binds the calling process, which has no_new_privs, and all that it starts. */
must_check int cpus_enter(const struct cpus *cpus, struct error *err);
