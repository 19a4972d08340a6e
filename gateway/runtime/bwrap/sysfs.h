/*
 * The sandbox's /sys has what programs size themselves by: the processors, the memory's layout and
 * the sandbox's own cgroup. The rest would tell of the host's devices, addresses and services.
 */
#pragma once

#include "gateway/runtime/bwrap/view/view.h"

void sysfs_add(struct view *view);

/*
 * Shows the caller's cgroup in the tree at MOUNTS_ROOT, read-only, if no other lies below it.
 * `limited` is whether outgate made it. The sandbox works without, so a failure is none.
 */
void sysfs_mount_cgroup(const struct view *view, bool limited);
