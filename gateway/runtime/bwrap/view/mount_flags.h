/* The flags of the sandbox's mounts. Both functions return -1 and set errno on failure. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * A detached copy of what open_tree(2) finds, given these `flags` besides. All its mounts are
 * nosuid, nodev and private. /proc must be that of the caller's PID namespace.
 */
must_check int mount_flags_clone(int folder, const char *path, unsigned int flags, bool read_only);

/* Makes one attached mount read-only, nosuid and nodev. */
must_check int mount_flags_freeze(const char *path);
