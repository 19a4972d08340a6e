/*
 * The keeper normally has the workload's uid and view of the files, and no capability, so that the
 * kernel checks each call as it would have. It takes the monitor's rights only to use the store and
 * to mount. Each of these keeps errno, and aborts rather than go on with the wrong rights.
 */
#pragma once

#include "gateway/runtime/bwrap/held/keeper/keeper.h"

/* The first step: afterwards the keeper is as the workload. */
must_check int rights_init(struct keeper *keeper);

void rights_raise(const struct keeper *keeper);
void rights_drop(const struct keeper *keeper);

/*
 * For good: into the namespaces of a process of the workload's, but for those of mounts and PIDs.
 * Keeps no capability, or only that to trace.
 */
must_check int rights_join(pid_t process, bool may_trace);

/* With raised rights: to the host's view of the files, and back. */
void rights_go_outside(const struct keeper *keeper);
void rights_go_inside(const struct keeper *keeper);

/* Both steps in their order: the rights and the view of the one, or of the other. */
void rights_become_monitor(const struct keeper *keeper);
void rights_become_workload(const struct keeper *keeper);
