/* What the worker process gives up before it reads a byte of the sandbox's. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* The uid and gid of a worker that root started. */
#define CONFINE_ID 65534

/* For the monitor. Refuses a kernel that lacks close_range(), the newest call with no stand-in. */
must_check int confine_check_kernel(struct error *err);

/* Stage 1: leaves the terminal, and drops the environment and every descriptor but those kept. */
must_check int confine_detach(const int *keep, size_t count, struct error *err);

/*
 * Stage 2: an empty root folder, a uid that is not root's, no capability, no core dump. From then
 * on the process outlives `monitor` by a few seconds at most.
 */
must_check int confine_drop_privilege(pid_t monitor, struct error *err);
/* The same for the worker, which also gets a network namespace of its own, with no link up. */
must_check int confine_drop_network_and_privilege(pid_t monitor, struct error *err);

/* Stage 3: no new privileges, and only the system calls that a worker makes. */
must_check int confine_system_calls(struct error *err);
